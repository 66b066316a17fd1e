//! The settings that may mend an error in reading or writing.

use std::io;

/// What the caller can change so that a recording is read or written after all.
///
/// It travels as the last cause of an error, where the command line finds it and names a flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant's message explains it")]
pub enum Remedy {
    #[error("if each row is a channel, read it transposed")]
    Transpose,
    #[error("if each column is a channel, do not read it transposed")]
    DoNotTranspose,
    #[error("state the sample rate")]
    StateRate,
    #[error("state the decimal mark; the other mark then groups thousands")]
    StateDecimal,
    #[error("repair the channel, or select the others")]
    LeaveChannelOut,
    #[error("select the right channels, in order")]
    SelectChannels,
    #[error("check how its channels are read and numbered")]
    Inspect,
    #[error("write floats")]
    WriteFloats,
    #[error("allow it to be replaced, or choose another name")]
    Replace,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Fault(String, #[source] Remedy);

impl Remedy {
    /// The error that `message` describes, and that this may mend.
    pub(crate) fn after(self, message: impl Into<String>) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, Fault(message.into(), self))
    }
}
