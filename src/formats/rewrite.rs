//! A recording written back in its own format, with a correction subtracted and every other byte
//! as it was. The encoders here take the correction where others take sources.

use std::any::Any;
use std::io;
use std::sync::Arc;

use super::{Decoder, Encoder, Format, Store, edf, pcm, table};

/// The least and the greatest value of a channel.
pub type Extremes = [f64; 2];

/// All that a rewriting encoder is made from.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    pub format: Format,
    pub decoder: &'a dyn Decoder,
    /// The whole file.
    pub store: &'a Arc<Store>,
    pub frames: u64,
    /// The channel that each row of the correction is for.
    pub channels: &'a [usize],
    /// Measures those channels as they will be, which takes a pass.
    pub extremes: &'a dyn Fn() -> io::Result<Vec<Extremes>>,
}

impl<'a> Original<'a> {
    pub(super) fn decoder<T: Decoder>(&self) -> Option<&'a T> {
        (self.decoder as &dyn Any).downcast_ref()
    }

    /// The bytes of the file from `start` to `end`.
    pub(super) fn bytes(&self, start: u64, end: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; end.min(self.store.length()).saturating_sub(start) as usize];
        self.store.read_at(start, &mut bytes)?;
        Ok(bytes)
    }
}

/// The encoder that rewrites `original`, whose samples begin at `start` if they lie in one piece.
pub fn rewriter<'a>(
    original: Original<'a>,
    start: Option<u64>,
) -> io::Result<Box<dyn Encoder + 'a>> {
    match original.format {
        Format::Csv | Format::Tsv => table::rewriter(original),
        Format::Edf | Format::Bdf => edf::rewriter(original),
        Format::Wav | Format::Raw | Format::Npy => pcm::rewriter(original, start),
    }
}

/// What to subtract for a value of the correction, which is missing where any channel's value is.
#[inline(always)]
pub fn amount(correction: f32) -> f64 {
    if correction.is_nan() {
        0.0
    } else {
        correction.into()
    }
}
