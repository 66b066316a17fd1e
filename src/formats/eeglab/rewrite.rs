//! A dataset written back with new samples and a new decomposition, and every other field as it was.

use std::io;
use std::sync::Arc;

use super::MAX_EMBEDDED_BYTES;
use super::mat::{Array, HEADER_BYTES, Mat, Record, STRUCT, SUBSYSTEM, field};
use super::value::{Value, check_size, field_names, head, numbers_head, padding};
use super::write::decomposition_fields;
use crate::formats::Store;
use crate::formats::pcm::Sample;
use crate::formats::pcm::scaled::{Container, Rewritten};
use crate::formats::splice::{Part, Piece, Stem};
use crate::formats::window::Window;

/// What describes the sources of an earlier decomposition, and would mislabel those of a new one.
const STALE: [(&str, &str); 3] = [
    ("etc", "ic_classification"),
    ("reject", "gcompreject"),
    ("dipfit", "model"),
];

pub struct Dataset {
    /// The file as uncompressed version 5.
    pub store: Arc<Store>,
    pub variables: Record,
    /// The fields of the variable `EEG`, if the variables are not the fields themselves.
    pub nested: Option<Record>,
    pub fdt: Option<Arc<Store>>,
    /// Channels, samples in an epoch, and epochs.
    pub shape: [u64; 3],
    pub version: &'static str,
}

/// Arrays by name, each as a whole element.
type Fields = Vec<(String, Vec<Piece>)>;

fn set(fields: &mut Fields, name: &str, pieces: Vec<Piece>) {
    match fields.iter_mut().find(|(own, _)| own == name) {
        Some((_, old)) => *old = pieces,
        None => fields.push((name.to_owned(), pieces)),
    }
}

fn length(fields: &[(String, Vec<Piece>)]) -> u64 {
    fields
        .iter()
        .flat_map(|(_, pieces)| pieces)
        .map(Piece::length)
        .sum()
}

/// One struct of `fields`.
fn joined(name: &str, fields: Fields) -> io::Result<Vec<Piece>> {
    let names = field_names(fields.iter().map(|(name, _)| &**name));
    let size = names.len() as u64 + length(&fields);
    check_size(size)?;
    let start = Piece::Bytes([head(STRUCT, &[1, 1], name, size), names].concat());
    Ok([start]
        .into_iter()
        .chain(fields.into_iter().flat_map(|(_, pieces)| pieces))
        .collect())
}

impl Dataset {
    fn copied(&self, record: &Record) -> Fields {
        let copy = |array: &Array| {
            let whole = Piece::Copy(self.store.clone(), array.whole.clone());
            let padding = Piece::Bytes(padding(whole.length()));
            vec![whole, padding]
        };
        record
            .iter()
            .map(|(name, array)| (name.clone(), copy(array)))
            .collect()
    }

    /// The name that the field `name` carries in its own element.
    fn label<'a>(&self, name: &'a str) -> &'a str {
        if self.nested.is_some() { "" } else { name }
    }

    /// The fields of a copy, whose samples are in the file `fdt` or else among them.
    fn fields(
        &self,
        mat: &mut Mat,
        copy: Rewritten,
        stem: Stem,
        fdt: Option<&str>,
    ) -> io::Result<Fields> {
        let record = self.nested.as_ref().unwrap_or(&self.variables);
        let mut fields = self.copied(record);
        let mut values = Vec::new();
        if let Ok(name) = stem.with(".set") {
            values.extend(field(record, "filename").map(|_| ("filename", Value::from(&*name))));
        }
        if fdt.is_some() || self.fdt.is_some() {
            values.extend(["data", "datfile"].map(|name| (name, fdt.unwrap_or_default().into())));
        }
        if let Some(decomposition) = copy.decomposition {
            let gains = vec![1.0; decomposition.channels.len()];
            values.extend(decomposition_fields(
                decomposition.linear,
                decomposition.channels,
                &gains,
            ));
            for (parent, child) in STALE {
                let inner = field(record, parent).map_or(Ok(None), |array| mat.record(array))?;
                if let Some(inner) = inner.filter(|inner| field(inner, child).is_some()) {
                    let mut inner = self.copied(&inner);
                    set(
                        &mut inner,
                        child,
                        vec![Piece::Bytes(Value::empty().named(""))],
                    );
                    set(&mut fields, parent, joined(self.label(parent), inner)?);
                }
            }
        }
        for (name, value) in values {
            set(
                &mut fields,
                name,
                vec![Piece::Bytes(value.named(self.label(name)))],
            );
        }
        if fdt.is_none() {
            let size = self.size(copy.sample);
            check_size(size)?;
            let shape = &self.shape[..if self.shape[2] > 1 { 3 } else { 2 }];
            let start = Piece::Bytes(numbers_head(copy.sample, shape, self.label("data")));
            set(
                &mut fields,
                "data",
                vec![start, Piece::Samples(size), Piece::Bytes(padding(size))],
            );
        }
        Ok(fields)
    }

    fn size(&self, sample: Sample) -> u64 {
        self.shape.iter().product::<u64>() * sample.bytes() as u64
    }
}

impl Container for Dataset {
    fn parts(&self, copy: Rewritten, stem: Stem) -> io::Result<Vec<Part>> {
        let is_large = self.size(copy.sample) > MAX_EMBEDDED_BYTES && copy.sample == Sample::F32;
        // A stream gets its samples within the one file that it is.
        let fdt = stem
            .with(".fdt")
            .ok()
            .filter(|_| self.fdt.is_some() || is_large);
        let mut mat = Mat(Window::new(self.store.clone()));
        let mut variables = self.fields(&mut mat, copy, stem, fdt.as_deref())?;
        if self.nested.is_some() {
            let eeg = joined(
                "EEG",
                std::mem::replace(&mut variables, self.copied(&self.variables)),
            )?;
            set(&mut variables, "EEG", eeg);
        }
        let mut header = mat.0.get(0..HEADER_BYTES)?.to_vec();
        let is_subsystem =
            |(_, array): &(_, Array)| header[SUBSYSTEM] == array.whole.start.to_le_bytes();
        if let Some(index) = self.variables.iter().position(is_subsystem) {
            // It has to stay last.
            variables[index..].rotate_left(1);
            let start = HEADER_BYTES + length(&variables[..variables.len() - 1]);
            header[SUBSYSTEM].copy_from_slice(&start.to_le_bytes());
        }
        let pieces = variables.into_iter().flat_map(|(_, pieces)| pieces);
        let main = Part::main([Piece::Bytes(header)].into_iter().chain(pieces).collect());
        let samples = fdt.map(|name| Part::beside(name, vec![Piece::ALL_SAMPLES]));
        Ok([main].into_iter().chain(samples).collect())
    }

    fn siblings(&self) -> Vec<Arc<Store>> {
        self.fdt.iter().cloned().collect()
    }

    fn arrangement(&self) -> String {
        let mut text = format!("EEGLAB, MATLAB {}", self.version);
        text.extend(self.fdt.as_ref().map(|_| ", samples in an .fdt file"));
        if let [_, length, epochs @ (2..)] = self.shape {
            text += &format!(", {epochs} epochs of {length} samples");
        }
        text
    }
}
