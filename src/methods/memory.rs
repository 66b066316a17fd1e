//! The one check of memory: each method states what it will need, before it takes it.
//!
//! The methods' figures are fitted to peaks of resident memory, and hold to about a tenth.

use super::{FitError, Problem};

/// What the program takes before any fit. No limit can cut that, so a job as small always runs.
const PROGRAM_BYTES: u64 = 6 << 20;

impl Problem<'_> {
    /// Refuses a fit whose working memory of so many `bytes` would pass the limit.
    pub(super) fn afford(&self, bytes: usize) -> Result<(), FitError> {
        let (needed, allowed) = (bytes as u64 + PROGRAM_BYTES, self.max_memory);
        if needed > allowed.max(2 * PROGRAM_BYTES) {
            return Err(FitError::Memory { needed, allowed });
        }
        Ok(())
    }

    /// The values in an excerpt that takes every so many frames, up to `most_frames`.
    pub(super) fn excerpt_values(&self, most_frames: usize) -> usize {
        let (channels, frames) = (self.signals.channels(), self.signals.frames());
        let most_frames = most_frames.min(super::excerpt::MOST_VALUES / channels.max(1));
        channels * (frames / frames.div_ceil(most_frames.max(1)).max(1))
    }
}
