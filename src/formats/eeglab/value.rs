//! MATLAB's version 5 arrays, written.

use std::io;

use nalgebra::DMatrix;

use super::mat::{CHAR, INT8, INT32, MATRIX, NUMBERS, STRUCT, UINT32, UTF8};
use crate::formats::invalid;
use crate::formats::pcm::Sample;

/// The start of a file.
pub fn file_header() -> Vec<u8> {
    let text = format!("{:116}", "MATLAB 5.0 MAT-file, written by ica");
    [text.as_bytes(), &[0; 8], b"\0\x01IM"].concat()
}

fn tag(kind: u32, size: u64) -> Vec<u8> {
    [kind, size as u32].map(u32::to_le_bytes).concat()
}

/// The zeros that follow `size` bytes.
pub fn padding(size: u64) -> Vec<u8> {
    vec![0; (size.next_multiple_of(8) - size) as usize]
}

pub fn element(kind: u32, content: &[u8]) -> Vec<u8> {
    let size = content.len() as u64;
    [&tag(kind, size), content, &padding(size)].concat()
}

/// What comes before the `size` bytes of an array's values.
pub fn head(flags: u32, shape: &[u64], name: &str, size: u64) -> Vec<u8> {
    let shape = shape.iter().flat_map(|&side| (side as u32).to_le_bytes());
    let header = [
        element(UINT32, &tag(flags, 0)),
        element(INT32, &Vec::from_iter(shape)),
        element(INT8, name.as_bytes()),
    ];
    let header = header.concat();
    [tag(MATRIX, header.len() as u64 + size), header].concat()
}

/// What comes before the samples of an array of numbers. [`padding`] follows them.
pub fn numbers_head(sample: Sample, shape: &[u64], name: &str) -> Vec<u8> {
    let known = NUMBERS.iter().find(|own| own.3 == sample);
    let (_, class, kind, _) = *known.expect("samples keep a type of MATLAB's, or become floats");
    let size = shape.iter().product::<u64>() * sample.bytes() as u64;
    [
        head(class, shape, name, 8 + size.next_multiple_of(8)),
        tag(kind, size),
    ]
    .concat()
}

/// Refuses an array whose `size` its tag cannot state.
pub fn check_size(size: u64) -> io::Result<()> {
    if size >= u64::from(u32::MAX - 1024) {
        return Err(invalid(
            "the dataset takes over 4 GiB, which one .set cannot hold. Write from a file to a file",
        ));
    }
    Ok(())
}

/// What comes before the values of a struct with these fields.
pub fn field_names<'a>(names: impl Iterator<Item = &'a str> + Clone) -> Vec<u8> {
    let width = names.clone().map(str::len).max().unwrap_or(0).max(31) + 1;
    let padded = names.flat_map(|name| name.bytes().chain(std::iter::repeat(0)).take(width));
    // MATLAB wants the width in the short form of an element.
    let width = tag(4 << 16 | INT32, width as u64);
    [width, element(INT8, &Vec::from_iter(padded))].concat()
}

/// An array in memory, apart from its name.
#[derive(Clone)]
pub struct Value {
    pub flags: u32,
    pub shape: Vec<u64>,
    pub body: Vec<u8>,
}

impl Value {
    /// As a variable, or with an empty `name` as part of another array.
    pub fn named(&self, name: &str) -> Vec<u8> {
        let mut bytes = head(self.flags, &self.shape, name, self.body.len() as u64);
        bytes.extend(&self.body);
        bytes
    }

    pub fn matrix(matrix: &DMatrix<f64>) -> Self {
        let (_, flags, kind, _) = NUMBERS[0];
        let bytes = Vec::from_iter(matrix.iter().flat_map(|value| value.to_le_bytes()));
        Self {
            flags,
            shape: vec![matrix.nrows() as u64, matrix.ncols() as u64],
            body: element(kind, &bytes),
        }
    }

    pub fn empty() -> Self {
        Self::matrix(&DMatrix::zeros(0, 0))
    }

    /// A row of structs, or an empty array if there are none.
    pub fn structs<const N: usize>(
        names: [&str; N],
        records: impl Iterator<Item = [Self; N]>,
    ) -> Self {
        let (mut body, mut count) = (field_names(names.into_iter()), 0);
        for record in records {
            body.extend(record.iter().flat_map(|value| value.named("")));
            count += 1;
        }
        match count {
            0 => Self::empty(),
            _ => Self {
                flags: STRUCT,
                shape: vec![1, count],
                body,
            },
        }
    }
}

impl From<f64> for Value {
    fn from(number: f64) -> Self {
        Self::matrix(&DMatrix::from_element(1, 1, number))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self {
            flags: CHAR,
            shape: vec![u64::from(!text.is_empty()), text.chars().count() as u64],
            body: element(UTF8, text.as_bytes()),
        }
    }
}

impl<T: Into<Self>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or_else(Self::empty, Into::into)
    }
}
