//! The one check of memory: each method states what it will need, before it takes it.
//!
//! The methods' figures are fitted to peaks of resident memory, and hold to about a fifth.

use super::{FitError, Problem};

/// What the program takes before any fit. No limit can cut that, so a job as small always runs.
const PROGRAM_BYTES: u64 = 6 << 20;

/// Refuses a fit whose working memory, so many `bytes` for so many frames, would pass the limit
/// `allowed`. That limit thins `all` frames to those `fitted`, and a higher one would bring them back.
pub fn afford(
    bytes: impl Fn(usize) -> usize,
    [fitted, all]: [usize; 2],
    allowed: u64,
) -> Result<(), FitError> {
    let needed = |frames: usize| bytes(frames) as u64 + PROGRAM_BYTES;
    if needed(fitted) <= allowed.max(2 * PROGRAM_BYTES) {
        return Ok(());
    }
    let needed = needed(all).max(needed(fitted));
    Err(FitError::Memory { needed, allowed })
}

impl Problem<'_> {
    pub(super) fn afford(&self, bytes: impl Fn(usize) -> usize) -> Result<(), FitError> {
        afford(bytes, self.frames(), self.max_memory)
    }

    /// The frames that are fitted, and all that are valid.
    pub(super) fn frames(&self) -> [usize; 2] {
        [
            self.signals.frames(),
            self.screened.screening.valid().frames() as usize,
        ]
    }

    /// The values in an excerpt that takes every so many of `frames`, up to `most_frames`.
    pub(super) fn excerpt_values(&self, frames: usize, most_frames: usize) -> usize {
        let channels = self.signals.channels();
        let most_frames = most_frames.min(super::excerpt::MOST_VALUES / channels.max(1));
        channels * (frames / frames.div_ceil(most_frames.max(1)).max(1))
    }
}
