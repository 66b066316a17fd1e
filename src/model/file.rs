//! The model as a JSON file.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};
use serde_json::ser::Formatter;

use super::{FORMAT_VERSION, Model, check_positive, check_range};

/// A linear model of 1,024 channels takes 45 MB.
const MAX_BYTES: u64 = 1 << 30;

/// Why a file cannot be used as a model.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message explains it")]
pub enum ModelError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("this is not a model, which is a JSON file")]
    NotAModel,
    #[error("a model may take at most {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error(
        "the model has format version {0}, and this ica reads up to {FORMAT_VERSION}. Upgrade \
         ica, or fit the model again"
    )]
    Newer(u32),
    #[error("the model is damaged: {0}. Copy it again, or fit a new one")]
    Damaged(String),
}

impl Model {
    /// Reads a model, and checks it so that applying it cannot panic.
    pub fn read(mut file: impl Read) -> Result<Self, ModelError> {
        // A recording given by mistake is refused before all of it is read.
        let mut text = Vec::new();
        (&mut file).take(4096).read_to_end(&mut text)?;
        if !text.trim_ascii_start().starts_with(b"{") {
            return Err(ModelError::NotAModel);
        }
        file.take(MAX_BYTES).read_to_end(&mut text)?;
        if text.len() as u64 > MAX_BYTES {
            return Err(ModelError::TooLarge);
        }

        #[derive(Deserialize)]
        struct Version {
            format_version: u32,
        }
        let damaged = |error: serde_json::Error| ModelError::Damaged(error.to_string());
        let Version { format_version } = serde_json::from_slice(&text).map_err(damaged)?;
        if format_version > FORMAT_VERSION {
            return Err(ModelError::Newer(format_version));
        }
        let model: Self = serde_json::from_slice(&text).map_err(damaged)?;
        model.check().map_err(ModelError::Damaged)?;
        Ok(model)
    }

    pub(crate) fn check(&self) -> Result<(), String> {
        if self.channels.is_empty() || self.sources.is_empty() {
            return Err("`channels` or `sources` is empty".into());
        }
        if self.sample_rate.is_some() {
            check_positive("sample_rate", self.sample_rate.into_iter())?;
        }
        for source in &self.sources {
            check_range(
                "sources",
                [&source.variance_share, &source.kurtosis, &source.peak],
            )?;
        }
        if self
            .highpass
            .is_some_and(|cutoff| cutoff <= 0.0 || cutoff >= 0.5)
        {
            return Err("`highpass` is not between 0 and 0.5".into());
        }
        self.kind
            .separation()
            .check(self.channels.len(), self.sources.len())
    }

    /// The content of the model's file.
    pub fn to_json(&self) -> Vec<u8> {
        let mut text = Vec::new();
        let mut serializer = serde_json::Serializer::with_formatter(&mut text, RowALine::default());
        self.serialize(&mut serializer)
            .expect("a model has only lists, numbers and text");
        text.push(b'\n');
        text
    }
}

/// Indented JSON in which a list of numbers or names, such as a matrix's row, is one line.
#[derive(Default)]
struct RowALine {
    /// For each open list or object, whether its items have lines of their own.
    open: Vec<bool>,
    /// Whether the next value is a list's item that follows straight on the bracket.
    first_item: bool,
}

impl RowALine {
    fn new_line<W: Write + ?Sized>(&self, out: &mut W) -> io::Result<()> {
        write!(out, "\n{:1$}", "", 2 * self.open.len())
    }

    fn begin<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        bracket: &[u8],
        lines: bool,
    ) -> io::Result<()> {
        // A list is spread over lines if its first item is a list or an object.
        if let (true, Some(parent)) = (std::mem::take(&mut self.first_item), self.open.last_mut()) {
            *parent = true;
            self.new_line(out)?;
        }
        self.open.push(lines);
        out.write_all(bracket)
    }

    fn item<W: Write + ?Sized>(&self, out: &mut W, first: bool) -> io::Result<()> {
        match (self.open.last(), first) {
            (Some(true), true) => self.new_line(out),
            (Some(true), false) => out.write_all(b",").and_then(|()| self.new_line(out)),
            (_, true) => Ok(()),
            (_, false) => out.write_all(b", "),
        }
    }

    fn end<W: Write + ?Sized>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        if self.open.pop() == Some(true) {
            self.new_line(out)?;
        }
        out.write_all(bracket)
    }
}

impl Formatter for RowALine {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.begin(out, b"[", false)
    }

    fn begin_array_value<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.first_item = first;
        self.item(out, first)
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.first_item = false;
        self.end(out, b"]")
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.begin(out, b"{", true)
    }

    fn begin_object_key<W: Write + ?Sized>(&mut self, out: &mut W, first: bool) -> io::Result<()> {
        self.item(out, first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.end(out, b"}")
    }
}
