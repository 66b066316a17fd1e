//! The ways to fit a model, one module a method.

mod lbfgs;

use nalgebra::DMatrix;

use crate::model::Kind;
use crate::recording::{Finding, Progress, ReadError, Signals};

/// The recording that a method is asked to separate.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub signals: &'a dyn Signals,
    /// A name for each channel of `signals`.
    pub names: &'a [String],
    pub sample_rate: Option<f64>,
    pub audio: bool,
    pub progress: &'a dyn Progress,
}

/// How many sources to look for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    Exactly(usize),
    /// Estimate it from the data.
    Auto,
}

/// What a method found. Sources are in their final order, sign and natural level.
pub struct Outcome {
    pub kind: Kind,
    pub converged: bool,
    pub iterations: usize,
    /// The signed standard deviation of each source (a column) in each standardised channel
    /// (a row).
    pub loadings: DMatrix<f64>,
    pub findings: Vec<Finding>,
}

/// Why no model could be fitted.
#[derive(Debug, thiserror::Error)]
pub enum FitError {
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The data cannot be separated as asked. The message says why, and what to do.
    #[error("{0}")]
    Unsuitable(String),
}
