//! How long work tells its caller where it is.

/// A receiver of progress reports. Reporting is cheap enough to do once a block or iteration.
pub trait Progress: Sync {
    /// `done` steps of `stage` are finished, out of `total` if that is known.
    fn report(&self, stage: &'static str, done: u64, total: Option<u64>);
}

/// Ignores all progress.
pub struct Silent;

impl Progress for Silent {
    fn report(&self, _: &'static str, _: u64, _: Option<u64>) {}
}
