//! The one check of memory: each method states what it will need, before it takes it.
//!
//! The methods' figures are fitted to peaks of resident memory, and hold to about a fifth.

use super::{FitError, Problem};

/// What the program takes before any fit. No limit can cut that, so a job as small always runs.
const PROGRAM_BYTES: u64 = 6 << 20;

impl Problem<'_> {
    /// Refuses a fit whose working memory, so many `bytes` for so many frames, would pass the limit.
    pub(super) fn afford(&self, bytes: impl Fn(usize) -> usize) -> Result<(), FitError> {
        let (signals, allowed) = (self.signals, self.max_memory);
        let needed = |frames: usize| bytes(frames) as u64 + PROGRAM_BYTES;
        if needed(signals.frames()) <= allowed.max(2 * PROGRAM_BYTES) {
            return Ok(());
        }
        // A low limit thins the recording, and a higher one would bring the rest of it back.
        let mut scratch = Default::default();
        let last = signals.read(signals.blocks() - 1, &mut scratch)?;
        let needed = needed(last.start as usize + last.frames()).max(needed(signals.frames()));
        Err(FitError::Memory { needed, allowed })
    }

    /// The values in an excerpt that takes every so many of `frames`, up to `most_frames`.
    pub(super) fn excerpt_values(&self, frames: usize, most_frames: usize) -> usize {
        let channels = self.signals.channels();
        let most_frames = most_frames.min(super::excerpt::MOST_VALUES / channels.max(1));
        channels * (frames / frames.div_ceil(most_frames.max(1)).max(1))
    }
}
