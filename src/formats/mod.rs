//! Reading and writing recordings, one module a format.
//!
//! A format cuts its input into [`Chunk`]s, which is cheap. The costly halves, a [`Decoder`]
//! and an [`Encoder`], work on one chunk at a time and so run on all cores.

mod decode;
mod encode;
mod input;
mod npy;
mod pcm;
mod records;
mod table;

use std::io;

pub use decode::{
    Body, Cells, Chunk, Decimal, Decoder, Indexed, Opened, ReadOptions, Reader, Values,
};
pub use encode::{Encoder, Layout, Regroup};
pub use input::Input;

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
pub fn open(mut input: Input, options: &ReadOptions) -> io::Result<Opened> {
    match input.peek(8)? {
        magic if magic.starts_with(npy::MAGIC) => npy::open(input, options),
        _ => table::open(input, options),
    }
}

/// The encoder of `layout.format`.
pub fn encoder<'a>(layout: Layout<'a>) -> io::Result<Box<dyn Encoder + 'a>> {
    match layout.format {
        Format::Csv | Format::Tsv => Ok(table::encoder(layout)),
        Format::Npy => Ok(npy::encoder(layout)),
        other => Err(invalid(format!("{other:?} cannot be written"))),
    }
}
