//! Reading and writing recordings, one module a format.
//!
//! A format cuts its input into [`Chunk`]s, which is cheap. The costly halves, a [`Decoder`]
//! and an [`Encoder`], work on one chunk at a time and so run on all cores.

mod brainvision;
mod codecs;
mod decode;
mod edf;
mod eeglab;
mod encode;
pub mod fif;
mod floats;
mod foreign;
mod format;
pub mod input;
pub mod montage;
mod npy;
pub mod output;
pub mod pcm;
pub mod records;
pub mod rewrite;
mod sibling;
mod splice;
mod spool;
pub mod system;
mod table;
mod tags;
mod wav;
mod window;

use std::io;

pub use decode::{Body, Chunk, Decimal, Decoder, Indexed, Opened, ReadOptions, Reader, Values};
pub use encode::{Carried, Decomposition, Encoder, Layout, Regroup};
pub use format::{Content, Format, encoder, open};
pub use input::{Input, Store};
pub use npy::NPY;
pub use pcm::Sample;
pub use pcm::scaled::MAX_EVENTS;
pub use spool::Spool;
pub use table::{Pauses, Stamps, escape_formula, event_cells};
pub use tags::{Start, Tags};
pub use wav::WAV;

/// The most channels that a recording may have. Spectra and images have thousands.
pub const MAX_CHANNELS: usize = 20_000;

/// An error for content that cannot be read or written. `message` gives the place and the
/// remedy; the caller adds the file's name.
fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

/// The name of the channel at `index` (from 0) in a file that names none.
fn positional_name(index: usize) -> String {
    format!("channel_{}", index + 1)
}
