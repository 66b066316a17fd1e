//! The one error of the public functions.

use std::io;

use crate::entropy::sample::Degenerate;
use crate::methods::{FitError, OptionError};
use crate::model::ModelError;
use crate::recording::Remedy;

/// Why a call failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options make no sense, or do not suit the method that was chosen.
    #[error(transparent)]
    Options(#[from] OptionError),
    /// The recording cannot be separated or cleaned as asked.
    #[error(transparent)]
    Fit(FitError),
    /// A model cannot be read or used.
    #[error(transparent)]
    Model(#[from] ModelError),
    /// The samples have no entropy.
    #[error("the signal {0}")]
    Entropy(Degenerate),
    /// The system could not read or write a file.
    #[error("{message}")]
    Io {
        /// What the system said.
        kind: io::ErrorKind,
        /// The file, and what happened.
        message: String,
    },
    /// A recording is malformed, lacks a channel, or does not suit the model or the output.
    #[error("{message}")]
    Invalid {
        /// The setting that may help, if there is one.
        remedy: Option<Remedy>,
        /// The recording, the place and the fault.
        message: String,
    },
}

impl Error {
    /// Sorts an error of the pipeline by its cause.
    pub(super) fn sorted(error: anyhow::Error) -> Self {
        let message = format!("{error:#}");
        let remedy = error
            .chain()
            .find_map(|cause| cause.downcast_ref().copied());
        let kind = error
            .chain()
            .find_map(|cause| cause.downcast_ref().map(io::Error::kind));
        match (error.downcast(), kind) {
            (Ok(FitError::Options(error)), _) => Self::Options(error),
            (Ok(error), _) => Self::Fit(error),
            (_, Some(kind)) if kind != io::ErrorKind::InvalidData => Self::Io { kind, message },
            _ => Self::Invalid { remedy, message },
        }
    }
}
