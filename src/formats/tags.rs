//! What a file says of its recording beside the samples, for the outputs that can hold it.

use super::wav::Broadcast;

/// Each field is empty where the file says nothing.
#[derive(Clone, Debug, Default)]
pub struct Tags {
    /// The depth of audio samples.
    pub bits: Option<u32>,
    /// The timecode and the slate of a take.
    pub broadcast: Broadcast,
    /// FLAC's blocks of comments and pictures.
    pub flac: Vec<Vec<u8>>,
    /// When the first frame was recorded.
    pub start: Option<Start>,
}

/// A moment, by the clock of the recorder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Start {
    /// The year, the month and the day, each from 1.
    pub date: Option<[u32; 3]>,
    /// Counted from midnight.
    pub second: u32,
}

impl Start {
    pub(super) const MONTHS: [&str; 12] = [
        "JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC",
    ];
}
