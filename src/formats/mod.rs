//! Reading and writing recordings, one module a format.
//!
//! A format cuts its input into [`Chunk`]s, which is cheap. The costly halves, a [`Decoder`]
//! and an [`Encoder`], work on one chunk at a time and so run on all cores.

mod decode;
mod detect;
mod edf;
mod encode;
pub mod input;
mod npy;
pub mod output;
pub mod pcm;
pub mod records;
pub mod rewrite;
mod table;
mod wav;

use std::io;

pub use decode::{
    Body, Cells, Chunk, Decimal, Decoder, Indexed, Opened, ReadOptions, Reader, Values,
};
pub use encode::{Encoder, Layout, Regroup};
pub use input::{Input, Store};
pub use pcm::Sample;
pub use table::{Pauses, Stamps, defused};

/// The most channels that a recording may have. Dense EEG and electrode arrays have 256 to 384.
pub const MAX_CHANNELS: usize = 4096;

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Wav,
    Raw,
    Csv,
    Tsv,
    Npy,
    Edf,
    Bdf,
}

impl Format {
    pub const ALL: [Self; 7] = [
        Self::Wav,
        Self::Raw,
        Self::Csv,
        Self::Tsv,
        Self::Npy,
        Self::Edf,
        Self::Bdf,
    ];

    /// Its file name extension, which is also what users call it.
    pub fn extension(self) -> &'static str {
        match self {
            Self::Wav => "wav",
            Self::Raw => "raw",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::Npy => "npy",
            Self::Edf => "edf",
            Self::Bdf => "bdf",
        }
    }

    /// The format with this extension, in small letters or capitals.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL
            .into_iter()
            .find(|format| name.eq_ignore_ascii_case(format.extension()))
    }

    pub fn is_table(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }

    pub fn is_audio(self) -> bool {
        matches!(self, Self::Wav | Self::Raw)
    }
}

/// An error for content that cannot be read or written. `message` gives the place and the
/// remedy; the caller adds the file's name.
fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// The name of the channel at `index` (from 0) in a file that names none.
fn positional_name(index: usize) -> String {
    format!("channel_{}", index + 1)
}

/// Reads the header of a recording, telling its format from the first bytes.
pub fn open(input: Input, options: &ReadOptions) -> io::Result<Opened> {
    let mut opened = open_by_content(input, options)?;
    if let Some(rate) = options.rate {
        opened.assume_rate(rate);
    }
    Ok(opened)
}

fn open_by_content(mut input: Input, options: &ReadOptions) -> io::Result<Opened> {
    if let Some((sample, channels)) = options.raw {
        return wav::open_raw(input, sample, channels);
    }
    let head = input.peek(12)?;
    if head.is_empty() {
        return Err(invalid("it is empty"));
    }
    if let Some(error) = detect::foreign(head) {
        return Err(error);
    }
    if wav::recognise(head) {
        return wav::open(input);
    }
    if head.starts_with(npy::MAGIC) {
        return npy::open(input, options);
    }
    if edf::recognise(&mut input)? {
        return edf::open(input);
    }
    table::open(input, options)
}

/// The encoder of `layout.format`.
pub fn encoder<'a>(layout: Layout<'a>) -> io::Result<Box<dyn Encoder + 'a>> {
    match layout.format {
        Format::Csv | Format::Tsv => Ok(table::encoder(layout)),
        Format::Npy => Ok(npy::encoder(layout)),
        Format::Wav | Format::Raw => wav::encoder(layout),
        Format::Edf | Format::Bdf => edf::encoder(layout),
    }
}
