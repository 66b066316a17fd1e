//! MATLAB's version 7.3 files, which are HDF5, translated to version 5.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use hdf5_pure::{AttrValue, DType, Dataset, File, FormatError, Group, Object, Source};

use super::Samples;
use super::mat::{CELL, CHAR, LOGICAL, NUMBERS, STRUCT, UNPACKED_IN_MEMORY, UTF8, UTF16};
use super::value::{Value, element, field_names, file_header};
use crate::formats::{Spool, Store, invalid};

/// The most that all but the samples may take, as version 5.
const MAX_BYTES: u64 = 256 << 20;
const MAX_DEPTH: usize = 32;
/// Samples are unpacked in batches of about this size.
const BATCH_BYTES: u64 = 1 << 20;
/// Deflate packs no tighter, so a file that claims more is damaged.
const MAX_PACKING: u64 = 1032;

struct Bytes(Arc<Store>);

impl Source for Bytes {
    fn len(&self) -> u64 {
        self.0.length()
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<(), FormatError> {
        let read = self.0.read_unchecked(offset, buffer);
        read.map_err(|error| FormatError::Source(error.to_string()))
    }
}

fn damaged(fault: impl std::fmt::Display) -> io::Error {
    invalid(format!(
        "the MATLAB 7.3 file is damaged: {fault}. Copy or save it again"
    ))
}

/// A translation, and what it has found so far.
pub struct Translation {
    /// The samples and their shape, if the file holds them. The translated `data` is then empty.
    pub samples: Option<(Samples, Vec<u64>)>,
    /// The classes of the values that became empty, such as objects and sparse arrays.
    pub dropped: Vec<String>,
    /// The bytes that the rest may take.
    room: u64,
    file_bytes: u64,
}

/// The file in `store` as version 5.
pub fn translate(store: &Arc<Store>) -> io::Result<(Arc<Store>, Translation)> {
    let file = File::from_source(Bytes(store.clone())).map_err(damaged)?;
    let most = store.length().saturating_mul(MAX_PACKING);
    let mut translation = Translation {
        samples: None,
        dropped: Vec::new(),
        room: MAX_BYTES.min(most),
        file_bytes: store.length(),
    };
    let mut spool = Spool::new(UNPACKED_IN_MEMORY);
    spool.write_all(&file_header())?;
    for (name, object) in members(&file.root())? {
        if !name.starts_with('#') {
            spool.write_all(&translation.value(&object, &name, 0)?.named(&name))?;
        }
    }
    store.check()?;
    Ok((spool.into_store()?, translation))
}

fn members(group: &Group) -> io::Result<Vec<(String, Object)>> {
    let datasets = group.iter_datasets().map_err(damaged)?;
    let datasets = datasets.map(|(name, dataset)| (name, Object::Dataset(Box::new(dataset))));
    let groups = group.iter_groups().map_err(damaged)?;
    Ok(datasets
        .chain(groups.map(|(name, group)| (name, Object::Group(group))))
        .collect())
}

fn class(attributes: &HashMap<String, AttrValue>) -> Option<&str> {
    attributes.get("MATLAB_class")?.as_str()
}

/// The shape that MATLAB sees, whose first axis is HDF5's last, and the bytes that it takes.
fn extent(dataset: &Dataset) -> io::Result<(Vec<u64>, u64)> {
    let mut shape = dataset.shape().map_err(damaged)?;
    shape.reverse();
    shape.resize(shape.len().max(2), 1);
    let size = dataset.element_size().map_err(damaged)?;
    let bytes = shape.iter().copied().fold(size, u64::saturating_mul);
    Ok((shape, bytes))
}

impl Translation {
    fn spend(&mut self, bytes: u64) -> io::Result<()> {
        self.room = self.room.checked_sub(bytes).ok_or_else(|| {
            let most = MAX_BYTES >> 20;
            invalid(format!(
                "all but the samples may take at most {most} MiB. Save it with less"
            ))
        })?;
        Ok(())
    }

    /// Refuses chunks that claim more room than they can have, before hdf5-pure allocates it.
    fn check_chunks(&self, dataset: &Dataset) -> io::Result<()> {
        let Some(shape) = dataset.chunk_shape().map_err(damaged)? else {
            return Ok(());
        };
        let size = dataset.element_size().map_err(damaged)?;
        let chunks = dataset.chunks().map_err(damaged)?;
        let stored = chunks.iter().map(|chunk| chunk.storage_size);
        if shape.into_iter().fold(size, u64::saturating_mul) > MAX_BYTES
            || stored.fold(0, u64::saturating_add) > self.file_bytes
        {
            return Err(damaged("an array claims too much room"));
        }
        Ok(())
    }

    fn drop_as(&mut self, class: &str) -> Value {
        if !self.dropped.iter().any(|own| own == class) {
            self.dropped.push(class.to_owned());
        }
        Value::empty()
    }

    /// `path` names it from the top, or is empty within a cell or a row of structs.
    fn value(&mut self, object: &Object, path: &str, depth: usize) -> io::Result<Value> {
        self.spend(64)?;
        match object {
            _ if depth > MAX_DEPTH => Err(damaged("its structs lie within themselves")),
            // The sources of an earlier decomposition are as large as the samples, and follow from them.
            _ if path.trim_start_matches("EEG.") == "icaact" => Ok(Value::empty()),
            Object::Group(group) => self.structs(group, path, depth + 1),
            Object::Dataset(dataset) => self.array(dataset, path, depth + 1),
            _ => Ok(Value::empty()),
        }
    }

    /// The values that a `dataset` of references leads to.
    fn referred(&mut self, dataset: &Dataset, depth: usize) -> io::Result<Vec<Vec<u8>>> {
        self.spend(extent(dataset)?.1.saturating_mul(8))?;
        self.check_chunks(dataset)?;
        let objects = dataset.dereference().map_err(damaged)?.into_iter();
        objects
            .map(|object| Ok(self.value(&object, "", depth)?.named("")))
            .collect()
    }

    fn structs(&mut self, group: &Group, path: &str, depth: usize) -> io::Result<Value> {
        let attributes = group.attrs().map_err(damaged)?;
        match class(&attributes) {
            Some("struct") => {}
            _ if attributes.contains_key("MATLAB_sparse") => return Ok(self.drop_as("sparse")),
            other => return Ok(self.drop_as(other.unwrap_or("unknown"))),
        }
        let mut members = members(group)?;
        let order = attributes
            .get("MATLAB_fields")
            .and_then(AttrValue::as_strings);
        members.sort_by_cached_key(|(name, _)| order?.iter().position(|own| own == name));
        // In a row of structs, each field is an array of references that has no class.
        let (mut shape, mut columns) = (vec![1, 1], Vec::new());
        for (name, member) in &members {
            columns.push(match member {
                Object::Dataset(dataset) if class(&dataset.attrs().map_err(damaged)?).is_none() => {
                    shape = extent(dataset)?.0;
                    self.referred(dataset, depth)?
                }
                _ => vec![
                    self.value(member, &format!("{path}.{name}"), depth)?
                        .named(""),
                ],
            });
        }
        let count = shape.iter().product::<u64>() as usize;
        if columns.iter().any(|column| column.len() != count) {
            return Err(damaged("the fields of a struct differ in length"));
        }
        let mut body = field_names(members.iter().map(|(name, _)| &**name));
        for index in 0..count {
            columns
                .iter()
                .for_each(|column| body.extend(&column[index]));
        }
        Ok(Value {
            flags: STRUCT,
            shape,
            body,
        })
    }

    fn array(&mut self, dataset: &Dataset, path: &str, depth: usize) -> io::Result<Value> {
        let attributes = dataset.attrs().map_err(damaged)?;
        let class = class(&attributes).unwrap_or("unknown");
        if attributes.contains_key("MATLAB_empty") {
            return Ok((class == "char").then_some("").into());
        }
        let ((shape, size), stored) = (extent(dataset)?, dataset.dtype().map_err(damaged)?);
        if class == "cell" {
            let (flags, body) = (CELL, self.referred(dataset, depth)?.concat());
            return Ok(Value { flags, shape, body });
        }
        self.check_chunks(dataset)?;
        let stored = match stored {
            DType::F64 => "double".to_owned(),
            DType::F32 => "single".to_owned(),
            DType::Compound(_) => return Ok(self.drop_as("complex")),
            integer => integer
                .to_string()
                .replacen('i', "int", 1)
                .replacen('u', "uint", 1),
        };
        let is_plain = class == stored || ["char", "logical"].contains(&class);
        let number = NUMBERS.iter().find(|own| own.0 == stored && is_plain);
        let Some(&(_, flags, kind, sample)) = number else {
            return Ok(self.drop_as(class));
        };
        if class == stored && path.trim_start_matches("EEG.") == "data" {
            let store = self.unpacked(dataset, size)?;
            let samples = Samples {
                place: 0..store.length(),
                store,
                sample,
            };
            self.samples = Some((samples, shape));
            return Ok(Value::empty());
        }
        self.spend(size)?;
        let bytes = dataset.read_raw().map_err(damaged)?;
        let (flags, body) = match class {
            "char"
                if bytes.iter().skip(1).step_by(2).all(|&high| high == 0) && bytes.is_ascii() =>
            {
                (
                    CHAR,
                    element(UTF8, &Vec::from_iter(bytes.into_iter().step_by(2))),
                )
            }
            "char" => (CHAR, element(UTF16, &bytes)),
            "logical" => (flags | LOGICAL, element(kind, &bytes)),
            _ => (flags, element(kind, &bytes)),
        };
        Ok(Value { flags, shape, body })
    }

    /// The `size` bytes of `dataset`, which need not fit in memory.
    fn unpacked(&self, dataset: &Dataset, size: u64) -> io::Result<Arc<Store>> {
        let rows = (dataset.shape().map_err(damaged)?.first()).map_or(1, |&rows| rows.max(1));
        let chunk = dataset.chunk_shape().map_err(damaged)?;
        let chunk = chunk.and_then(|shape| shape.first().copied()).unwrap_or(1);
        // Whole chunks, so that none is unpacked twice.
        let batch = (BATCH_BYTES / (size / rows).max(1)).max(1);
        let batch = batch.next_multiple_of(chunk.clamp(1, rows)).min(rows);
        if size / MAX_PACKING > self.file_bytes || batch * (size / rows) > MAX_BYTES {
            return Err(damaged("its samples claim too much room"));
        }
        let mut spool = Spool::new(UNPACKED_IN_MEMORY);
        for first in (0..rows).step_by(batch as usize).filter(|_| size > 0) {
            let bytes = dataset.read_raw_rows(first, batch.min(rows - first));
            spool.write_all(&bytes.map_err(damaged)?)?;
        }
        spool.into_store()
    }
}
