//! The values of `tiny_error_t`.

use crate::engine::Error;

/// How a call ended. Firmware is compiled against these numbers, so they never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    Ok = 0,
    NullPointer = 1,
    InvalidSize = 2,
    TooManySources = 3,
    ShortWorkspace = 4,
    Misaligned = 5,
    NotFinite = 6,
    RankLoss = 7,
    NotFitted = 8,
    NotConverged = 9,
    NoMemory = 10,
    InvalidArg = 11,
    NotInitialized = 12,
    Overlap = 13,
}

impl Status {
    /// Runs the body of a C function, so that it can use `?`.
    pub fn of(body: impl FnOnce() -> Result<(), Self>) -> Self {
        body().err().unwrap_or(Self::Ok)
    }

    pub fn result(self) -> Result<(), Self> {
        if self == Self::Ok { Ok(()) } else { Err(self) }
    }
}

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        match error {
            Error::Size => Self::InvalidSize,
            Error::TooManySources => Self::TooManySources,
            Error::ShortWorkspace => Self::ShortWorkspace,
            Error::NotFinite => Self::NotFinite,
            Error::RankLoss => Self::RankLoss,
            Error::NotFitted => Self::NotFitted,
            Error::NotConverged => Self::NotConverged,
        }
    }
}
