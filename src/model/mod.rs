//! What a fit yields: the separation itself, what is known of each source, and its file.

pub mod apply;
mod cleaning;
mod curve;
mod file;
pub mod least_l1;
mod linear;
mod matrix;
pub mod noisy;
pub mod panned;
pub mod post_nonlinear;
pub mod recovery;
pub mod room;
pub mod sensor;
pub mod sparse;
pub mod tracked;

use serde::{Deserialize, Serialize};

pub use cleaning::{Change, Choice, Followed, Label, Provenance, Removal, Treatment};
pub use curve::{Curve, exprel, locate};
pub use file::ModelError;
pub use linear::Linear;
pub use matrix::Matrix;

use crate::preprocess::Screening;
use crate::recording::{Finding, Operator, Severity};

/// The version of the model file that this build writes.
pub const FORMAT_VERSION: u32 = 1;

/// A fitted model, exactly as its file holds it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Model {
    pub(crate) format_version: u32,
    /// The names of the channels that the model reads, in order.
    pub channels: Vec<String>,
    /// Whether those names came from the recording, and are not just positions.
    pub(crate) named_channels: bool,
    /// How many channels the recording had, if some of them were picked by position.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) picked_from: Option<usize>,
    /// The type, unit and position of each channel, where any were stated. In a file, `sensors`
    /// belongs to the sparse kind.
    #[serde(
        default,
        rename = "channel_info",
        skip_serializing_if = "Vec::is_empty"
    )]
    pub(crate) sensors: Vec<sensor::Stated>,
    /// That of the fitted recording, if it had one.
    pub sample_rate: Option<f64>,
    /// The cutoff in cycles a sample, if the fit was on a high-passed copy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub highpass: Option<f64>,
    /// Whether the sources have unit variance, and so not the units of the channels.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unit_variance: bool,
    /// What was left out of the recording, and where it breaks. Early files lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub screening: Option<Screening>,
    /// The method that fitted it, which is never `auto`.
    pub method: String,
    /// Whether the fit settled before its last iteration.
    pub converged: bool,
    /// The iterations that it took.
    pub iterations: usize,
    /// The sources, strongest first.
    pub sources: Vec<Source>,
    /// Reasons to doubt the result.
    pub warnings: Vec<Finding>,
    /// Decisions that were taken on the way.
    pub notes: Vec<Finding>,
    /// The name of the file whose outputs these are, in a folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) input: Option<String>,
    /// What was taken out, if a cleaning saved this model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cleaning: Option<Provenance>,
    /// The names of the files written beside this model by the run that made it.
    pub(crate) outputs: Vec<String>,
    #[serde(flatten)]
    pub(crate) kind: Kind,
}

impl Model {
    /// Gives the first sources these labels, each with its confidence.
    pub(crate) fn set_labels(&mut self, labels: &[(Label, f64)]) {
        for (source, &(label, confidence)) in self.sources.iter_mut().zip(labels) {
            (source.label, source.confidence) = (Some(label), Some(confidence));
        }
    }

    /// For a linear model, the weights that give the sources: a row a source, a column a channel.
    pub fn unmixing(&self) -> Option<Vec<Vec<f64>>> {
        Some(self.linear()?.unmixing.clone().into())
    }

    pub(crate) fn linear(&self) -> Option<&Linear> {
        match &self.kind {
            Kind::Linear(linear) => Some(linear),
            _ => None,
        }
    }

    /// This model as a later run sees it: what the fit had to say, it said then.
    pub(crate) fn rerun(&self) -> Self {
        Self {
            warnings: Vec::new(),
            notes: Vec::new(),
            cleaning: None,
            ..self.clone()
        }
    }

    /// The codes, in words, of the warnings about source `number`, counted from 1.
    pub(crate) fn doubts(&self, number: usize) -> Vec<String> {
        let about = |warning: &&Finding| warning.doubted().contains(&(number - 1));
        let warnings = self.warnings.iter().filter(about);
        warnings
            .map(|warning| warning.code().replace('_', " "))
            .collect()
    }

    /// Files each of `findings` as a note or a warning, unless it is there already.
    pub(crate) fn add_findings(&mut self, findings: impl IntoIterator<Item = Finding>) {
        for finding in findings {
            let list = match finding.severity() {
                Severity::Note => &mut self.notes,
                Severity::Warning => &mut self.warnings,
            };
            let message = finding.to_string();
            if !list.iter().any(|known| known.to_string() == message) {
                list.push(finding);
            }
        }
    }
}

/// What the fit learned about one source.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// Its share of the variance of the standardised channels.
    pub variance_share: f64,
    /// Excess kurtosis: 0 for a Gaussian.
    pub kurtosis: f64,
    /// Its predicted signal-to-interference ratio in dB. Only the default linear method gives one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub separation: Option<f64>,
    /// Its largest absolute value in the recording. Only in audio do glitches count.
    pub peak: f64,
    /// The channels where it is strongest, best first.
    pub strongest_channels: Vec<String>,
    /// What it comes from, in EEG whose electrodes are known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    /// How clearly it has that label, from 0.5 to 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confidence: Option<f64>,
}

/// The mixing model and its parameters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Kind {
    Linear(Linear),
    Room(room::Room),
    Noisy(noisy::Noisy),
    PostNonlinear(post_nonlinear::PostNonlinear),
    Sparse(sparse::Sparse),
    Panned(panned::Panned),
    LeastL1(least_l1::LeastL1),
    Tracked(tracked::Tracked),
}

/// What every kind of model can do.
pub trait Separation {
    /// What to take off each channel before its samples reach [`Self::operator`].
    fn origin(&self) -> &[f64];

    /// The work that turns channels into sources.
    fn operator(&self) -> Operator;

    /// Multiplies each source by its gain.
    fn amplify(&mut self, gains: &[f64]);

    /// Whether the parameters hold only at the sample rate of the fit, as those of filters do.
    fn depends_on_rate(&self) -> bool {
        false
    }

    /// The curves that undo the sensors' distortion. Each is a channel's index, and points
    /// (reading, undistorted value) in that channel's units, less [`Self::origin`].
    fn curves(&self) -> Vec<(usize, Vec<(f64, f64)>)> {
        Vec::new()
    }

    /// Checks parameters read from a file, so that applying them cannot panic.
    /// The error says which field is wrong and how.
    fn check(&self, channels: usize, sources: usize) -> Result<(), String>;
}

impl Kind {
    /// The channel of each source, if each has a close microphone.
    pub fn close_microphones(&self) -> Option<&[usize]> {
        match self {
            Self::Room(room) if room.bleed.is_some() => Some(&room.references),
            _ => None,
        }
    }

    pub fn separation(&self) -> &dyn Separation {
        match self {
            Self::Linear(model) => model,
            Self::Room(model) => model,
            Self::Noisy(model) => model,
            Self::PostNonlinear(model) => model,
            Self::Sparse(model) => model,
            Self::Panned(model) => model,
            Self::LeastL1(model) => model,
            Self::Tracked(model) => model,
        }
    }

    pub fn separation_mut(&mut self) -> &mut dyn Separation {
        match self {
            Self::Linear(model) => model,
            Self::Room(model) => model,
            Self::Noisy(model) => model,
            Self::PostNonlinear(model) => model,
            Self::Sparse(model) => model,
            Self::Panned(model) => model,
            Self::LeastL1(model) => model,
            Self::Tracked(model) => model,
        }
    }
}

/// Checks that the model's field `name` has `count` entries.
fn check_count<T>(name: &str, entries: &[T], count: usize) -> Result<(), String> {
    match entries.len() {
        length if length == count => Ok(()),
        length => Err(format!(
            "`{name}` has {length} values, where {count} are needed"
        )),
    }
}

/// Checks that the model's field `name` has `values`, and that they are positive and no further
/// from 1 than the squares of any samples are.
fn check_positive(name: &str, values: impl Iterator<Item = f64>) -> Result<(), String> {
    let mut values = values.peekable();
    if values.peek().is_some() && values.all(|value| (1e-200..1e100).contains(&value)) {
        return Ok(());
    }
    Err(format!(
        "`{name}` must hold positive values, from 1e-200 to 1e100"
    ))
}

/// Checks that `values`, from the model's field `name`, are within the range of a sample.
fn check_range<'a>(name: &str, values: impl IntoIterator<Item = &'a f64>) -> Result<(), String> {
    match values
        .into_iter()
        .find(|&&value| !(value as f32).is_finite())
    {
        Some(value) => Err(format!("`{name}` has a value out of range: {value:e}")),
        None => Ok(()),
    }
}
