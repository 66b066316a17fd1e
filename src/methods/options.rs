//! What to fit, and the rules for what goes together.

use std::fmt;
use std::ops::Range;

use super::FitError;
use crate::engine::{Approach, Nonlinearity};
use crate::numeric::bhhh::Limits;

/// How to separate.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Method {
    /// Choose from the recording
    #[default]
    Auto,
    /// Each source's own spectrum and density: the most accurate for instantaneous mixing
    Entropy,
    /// A fixed contrast, and the fastest
    Fastica,
    /// Extended Infomax, as in EEGLAB and Picard
    Infomax,
    /// Fourth-order cumulants, up to 64 sources
    Jade,
    /// Lagged covariances: parts Gaussian sources whose spectra differ
    Sobi,
    /// Microphones in a room: sound with delays and echoes
    Room,
    /// Noise of its own level on each channel
    Noisy,
    /// More sources than channels, seldom active together
    Sparse,
    /// Sparse sources behind distorting sensors, by clustering and perceptrons
    ClusterMlp,
}

impl fmt::Display for Method {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ClusterMlp => out.write_str("cluster-mlp"),
            one_word => out.write_str(&format!("{one_word:?}").to_lowercase()),
        }
    }
}

/// How many sources to look for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Count {
    /// This many, from 1 up.
    Exactly(usize),
    /// Estimate it from the data.
    Auto,
}

/// The level of the sources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Scale {
    /// As in the channel where each is strongest
    #[default]
    Natural,
    /// Unit variance
    Unit,
}

/// Whether to follow sources that move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Track {
    /// If one model clearly does not hold throughout
    #[default]
    Auto,
    /// Even on slight evidence
    On,
    /// Fit one model
    Off,
}

/// What to fit. The defaults suit most recordings, and every fit starts with [`Self::check`].
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Options {
    /// How to separate.
    pub method: Method,
    /// If none, the rank of the data for the linear methods, and an estimate for the others.
    pub sources: Option<Count>,
    /// Also learn and undo each sensor's distortion.
    pub post_nonlinear: bool,
    /// Also take the room's echoes off the sources. This implies the room method.
    pub dereverb: bool,
    /// Expect close microphones, whose bleed is to be cleaned. Some may then have no talker.
    pub bleed: bool,
    /// Find all sources together, or each among what the earlier ones leave.
    pub approach: Approach,
    /// FastICA's contrast, also where it gives entropy or infomax their start.
    pub nonlinearity: Nonlinearity,
    /// Fit on a copy high-passed at so many hertz, or never if 0. If none, 1 where channels drift.
    pub highpass: Option<f64>,
    /// Spans, in seconds from the start, that steer no fit. An end may be infinite.
    pub skip: Vec<Range<f64>>,
    /// Whether to follow sources that move. The linear methods and the room method can.
    pub track: Track,
    /// The level of the sources.
    pub scale: Scale,
    /// Give up after this many iterations. If none, the method decides.
    pub max_iterations: Option<usize>,
    /// Stop once the steps are smaller than this. If none, the method decides.
    pub tolerance: Option<f64>,
    /// Picks the random starting point.
    pub seed: u64,
}

/// The part of [`Options`] that an error is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is a field of `Options`")]
pub enum Setting {
    Sources,
    PostNonlinear,
    Dereverb,
    Deflation,
    Nonlinearity,
    Highpass,
    Skip,
    Track,
    MaxIterations,
    Tolerance,
}

/// Why options cannot be used, whatever the recording.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", self.worded(|setting| format!("{setting:?}")))]
pub enum OptionError {
    /// A value outside the setting's range.
    OutOfRange(Setting),
    /// A setting that the method has no use for.
    Unsuited(Setting, Method),
    /// A high-pass filter together with a post-nonlinear fit.
    FilteredDistortion,
}

impl OptionError {
    /// The message, in which `name` says what each setting is called.
    pub(crate) fn worded<T: fmt::Display>(&self, name: impl Fn(Setting) -> T) -> String {
        match *self {
            Self::OutOfRange(setting) => {
                let range = match setting {
                    Setting::Skip => "spans that start at 0 or later and end after they start",
                    Setting::Highpass => "a number from 0 up",
                    _ => "a number above 0",
                };
                format!("{} takes {range}", name(setting))
            }
            Self::Unsuited(setting, method) => {
                let suited = match setting {
                    Setting::Deflation => "entropy and fastica",
                    Setting::Nonlinearity => "fastica, entropy and infomax",
                    Setting::PostNonlinear => "the linear and sparse methods",
                    Setting::Track => "the linear and room methods",
                    Setting::Dereverb => "the room method",
                    _ => "entropy, fastica, infomax, jade and sobi",
                };
                format!("{} is for {suited}, not {method}", name(setting))
            }
            Self::FilteredDistortion => format!(
                "{} cannot go with {}: a filter would smear the distortion",
                name(Setting::Highpass),
                name(Setting::PostNonlinear)
            ),
        }
    }
}

impl Options {
    /// Refuses values out of range, and settings that make no sense together.
    pub fn check(&self) -> Result<(), OptionError> {
        let is_size = |number: f64| (0.0..f64::INFINITY).contains(&number);
        let is_span = |span: &Range<f64>| is_size(span.start) && span.start < span.end;
        let is_step = |step| is_size(step) && step > 0.0;
        let in_range = [
            (Setting::Sources, self.sources != Some(Count::Exactly(0))),
            (Setting::Highpass, self.highpass.is_none_or(is_size)),
            (Setting::Skip, self.skip.iter().all(is_span)),
            (Setting::MaxIterations, self.max_iterations != Some(0)),
            (Setting::Tolerance, self.tolerance.is_none_or(is_step)),
        ];
        match in_range.into_iter().find(|(_, holds)| !holds) {
            Some((setting, _)) => Err(OptionError::OutOfRange(setting)),
            None => self.check_for(self.method),
        }
    }

    /// These options, with tracking off if one of the `obstacles` holds. Each has its reason.
    pub(crate) fn tracking_unless(
        &self,
        obstacles: &[(bool, &'static str)],
    ) -> Result<Self, FitError> {
        let track = match obstacles.iter().find(|(holds, _)| *holds) {
            Some((_, reason)) if self.track == Track::On => {
                return Err(FitError::CannotTrack(reason));
            }
            Some(_) => Track::Off,
            None => self.track,
        };
        Ok(Self {
            track,
            ..self.clone()
        })
    }

    /// Whether `auto` can only mean the room method.
    pub(super) fn is_for_room(&self) -> bool {
        self.bleed || self.dereverb
    }

    /// The count for a method that estimates it unless told.
    pub(super) fn count(&self) -> Count {
        self.sources.unwrap_or(Count::Auto)
    }

    /// When a fit by maximum likelihood ends.
    pub(super) fn limits(&self) -> Limits {
        Limits::new(self.max_iterations, self.tolerance)
    }

    pub(super) fn check_for(&self, method: Method) -> Result<(), OptionError> {
        use Method::*;
        let method = if self.is_for_room() && method == Auto {
            Room
        } else {
            method
        };
        let filters = self.highpass.is_some_and(|hertz| hertz > 0.0);
        let unsuited = if filters && self.post_nonlinear {
            return Err(OptionError::FilteredDistortion);
        } else if self.approach == Approach::Deflation
            && !matches!(method, Auto | Entropy | Fastica)
        {
            Setting::Deflation
        } else if self.nonlinearity != Nonlinearity::Tanh
            && !matches!(method, Auto | Entropy | Fastica | Infomax)
        {
            Setting::Nonlinearity
        } else if self.dereverb && method != Room {
            Setting::Dereverb
        } else if self.post_nonlinear && matches!(method, Room | Noisy) {
            Setting::PostNonlinear
        } else if filters && matches!(method, Room | Noisy | Sparse | ClusterMlp) {
            Setting::Highpass
        } else if self.track == Track::On && matches!(method, Noisy | Sparse | ClusterMlp) {
            Setting::Track
        } else {
            return Ok(());
        };
        Err(OptionError::Unsuited(unsuited, method))
    }
}
