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
}
