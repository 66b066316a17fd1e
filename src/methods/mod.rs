//! The ways to fit a model, one module a method.

mod arrangement;
mod choice;
mod compensation;
mod dispatch;
mod distortion;
mod error;
pub mod excerpt;
pub mod finish;
mod identity;
pub mod linear;
pub mod live;
mod memory;
pub mod noisy;
mod options;
pub mod post_nonlinear;
mod reduction;
pub mod room;
pub mod sparse;
pub mod statistics;
mod stretches;
mod track;
mod window;

use nalgebra::DMatrix;

pub use dispatch::{admit, fit, highpass, is_wide, reduce};
pub use error::FitError;
pub use options::{Count, Method, OptionError, Options, Scale, Setting, Track};

pub use reduction::Reduction;
pub use window::screen_window;

use crate::model::Kind;
use crate::numeric::bhhh::Fitted;
use crate::preprocess::Screened;
use crate::recording::{Block, Finding, Progress, Signals};

/// The recording that a method is asked to separate.
#[derive(Clone, Copy)]
pub struct Problem<'a> {
    pub screened: &'a Screened<'a>,
    /// Its valid frames.
    pub signals: &'a dyn Signals,
    /// A name for each channel of `signals`.
    pub names: &'a [String],
    pub sample_rate: Option<f64>,
    /// Whether it is sound, whatever the file.
    pub audio: bool,
    pub progress: &'a dyn Progress,
    /// The bytes that the whole run may take.
    pub max_memory: u64,
    /// What made `signals` of the channels, if there were too many. `names` are then the channels'.
    reduction: Option<&'a Reduction>,
    /// See [`window::Fitter::owned`].
    owned: &'a [usize],
}

impl<'a> Problem<'a> {
    pub fn new(
        screened: &'a Screened,
        names: &'a [String],
        progress: &'a dyn Progress,
        max_memory: u64,
    ) -> Self {
        Self {
            screened,
            signals: &screened.valid,
            names,
            sample_rate: screened.conditions.sample_rate,
            audio: screened.conditions.sound,
            progress,
            max_memory,
            reduction: None,
            owned: &[],
        }
    }
}

/// The square unmixing matrix of some frames by the default method, for methods that build on it.
type Unmix<'a> = &'a dyn Fn(&Block) -> Result<DMatrix<f64>, FitError>;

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
    /// Each source's predicted signal-to-interference ratio in dB, if the method knows it.
    pub separation: Option<Vec<f64>>,
    /// The cutoff in cycles a sample, if the fit was on a high-passed copy.
    pub highpass: Option<f64>,
    pub findings: Vec<Finding>,
}

impl<M> Fitted<M> {
    /// Records in `outcome` how this fit ended.
    fn stamp(&self, mut outcome: Outcome) -> Outcome {
        outcome.converged = self.converged;
        outcome.iterations += self.iterations;
        outcome
            .findings
            .extend((!self.converged).then_some(Finding::NotConverged));
        outcome
    }
}
