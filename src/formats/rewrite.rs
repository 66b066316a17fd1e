//! A recording written back in its own format, with a correction subtracted and every other byte
//! as it was. The encoders here take the correction where others take sources.

use std::io;
use std::sync::Arc;

use super::{Decomposition, Store};

/// The least and the greatest value of a channel.
pub type Extremes = [f64; 2];

/// All that a rewriting encoder is made from.
#[derive(Clone, Copy)]
pub struct Original<'a> {
    /// The whole file.
    pub store: &'a Arc<Store>,
    /// Where its samples start, if they lie in one piece.
    pub start: Option<u64>,
    pub frames: u64,
    /// The channel that each row of the correction is for.
    pub channels: &'a [usize],
    pub decomposition: Option<Decomposition<'a>>,
    /// Measures those channels as they will be, which takes a pass.
    pub extremes: &'a dyn Fn() -> io::Result<Vec<Extremes>>,
}

impl Original<'_> {
    /// The bytes of the file from `start` to `end`.
    pub(super) fn bytes(&self, start: u64, end: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; end.min(self.store.length()).saturating_sub(start) as usize];
        self.store.read_at(start, &mut bytes)?;
        Ok(bytes)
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
