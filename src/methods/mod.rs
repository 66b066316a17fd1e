//! The ways to fit a model, one module a method.

mod arrangement;
mod compensation;
pub mod excerpt;
pub mod finish;
pub mod linear;
pub mod noisy;
pub mod post_nonlinear;
pub mod room;
pub mod sparse;
pub mod statistics;

use nalgebra::DMatrix;

use crate::model::Kind;
use crate::recording::{Finding, Progress, ReadError, Signals, list};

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
    /// Each source's kurtosis, where the fit saw it more clearly than the recording shows it.
    pub kurtosis: Option<Vec<f64>>,
    /// The cutoff in cycles a sample, if the fit was on a high-passed copy.
    pub highpass: Option<f64>,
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

/// Tells how many sources `--sources auto` found.
fn counted(count: usize) -> Finding {
    let sources = crate::recording::counted(count, "source");
    Finding::note(
        "counted",
        format!("counted {sources}; --sources sets another number"),
    )
}

/// Names the flat channels, if there are any.
fn flat_note(names: &[&String]) -> Option<Finding> {
    let message = || format!("flat, and left out of the fit: {}", list(names));
    (!names.is_empty()).then(|| Finding::note("flat_channels", message()))
}

impl<M> crate::numeric::bhhh::Fitted<M> {
    /// Records in `outcome` how this fit ended.
    fn stamp(&self, mut outcome: Outcome) -> Outcome {
        outcome.converged = self.converged;
        outcome.iterations += self.iterations;
        if !self.converged {
            let message = "the fit had not converged when it was stopped; raise --max-iter";
            outcome
                .findings
                .push(Finding::warning("not_converged", message));
        }
        outcome
    }
}
