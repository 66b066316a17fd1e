//! The options that `separate`, `fit` and `clean` share, and the fit that they ask for.

use clap::{Args, ValueEnum};

use super::UsageError;
use crate::engine;
use crate::methods::finish::{self, finish};
use crate::methods::linear::{self, Algorithm, Highpass};
use crate::methods::sparse::cluster_mlp;
use crate::methods::{Count, Problem, noisy, post_nonlinear, room, sparse};
use crate::model::Model;
use crate::numeric::bhhh::Limits;
use crate::recording::Finding;

#[derive(Args, Clone)]
#[command(next_help_heading = "Fitting")]
pub struct FitArgs {
    /// How to separate
    #[arg(long, value_enum, default_value_t = Method::Auto)]
    method: Method,

    /// Sources to find: a count, or `auto` to estimate it
    ///
    /// The default is the rank of the data, but `auto` for room, noisy, sparse and cluster-mlp.
    #[arg(short = 'n', long, value_name = "N", value_parser = count)]
    sources: Option<Count>,

    /// Also learn and undo each sensor's distortion
    #[arg(long, hide_short_help = true)]
    post_nonlinear: bool,

    /// Find all sources together, or each among what the earlier ones leave
    #[arg(long, value_enum, default_value_t = Approach::Symmetric, hide_short_help = true)]
    approach: Approach,

    /// FastICA's contrast, also where it gives entropy or infomax their start
    #[arg(long, value_enum, default_value_t = Nonlinearity::Tanh, hide_short_help = true)]
    nonlinearity: Nonlinearity,

    /// Fit on a high-passed copy; 0 for never [default: 1 if the channels drift]
    #[arg(long, value_name = "HZ", value_parser = not_negative, hide_short_help = true)]
    highpass: Option<f64>,

    /// The level of the sources
    #[arg(long, value_enum, default_value_t = Scale::Natural, hide_short_help = true)]
    scale: Scale,

    /// Give up after this many iterations [default: by method]
    #[arg(
        long,
        value_name = "N",
        value_parser = clap::value_parser!(u32).range(1..),
        hide_short_help = true
    )]
    max_iter: Option<u32>,

    /// Stop once the steps are smaller than this [default: by method]
    #[arg(long, value_name = "T", value_parser = positive, hide_short_help = true)]
    tolerance: Option<f64>,

    /// Picks the random starting point
    #[arg(long, value_name = "N", default_value_t = 0, hide_short_help = true)]
    seed: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Method {
    /// Choose from the recording
    Auto,
    /// Each source's own density: the most accurate for instantaneous mixing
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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Approach {
    Symmetric,
    Deflation,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Nonlinearity {
    /// Good for most sources
    Tanh,
    /// Best for heavy tails
    Exp,
    /// Best for light tails
    Cube,
}

#[derive(Clone, Copy, ValueEnum)]
enum Scale {
    /// As in the channel where each is strongest
    Natural,
    /// Unit variance
    Unit,
}

impl Method {
    fn name(self) -> String {
        let value = self.to_possible_value().expect("no method is hidden");
        value.get_name().to_owned()
    }
}

impl FitArgs {
    /// Refuses, before anything is read, options that make no sense together.
    pub fn check(&self) -> Result<(), UsageError> {
        if self.post_nonlinear && self.highpass.is_some_and(|hertz| hertz > 0.0) {
            let fault = "--highpass cannot go with --post-nonlinear";
            return Err(UsageError(format!(
                "{fault}: a filter would smear the distortion"
            )));
        }
        match self.method {
            Method::Auto => Ok(()),
            stated => self.check_for(stated),
        }
    }

    fn check_for(&self, method: Method) -> Result<(), UsageError> {
        let refusal = |option| Err(UsageError(format!("{option}, not {}", method.name())));
        self.unsuited_option(method).map_or(Ok(()), refusal)
    }

    /// Fits a model. `named_channels` says whether the problem's names come from the file.
    pub fn fit(
        &self,
        problem: Problem,
        named_channels: bool,
        max_memory: u64,
    ) -> anyhow::Result<Model> {
        let (method, choice) = match self.method {
            Method::Auto => self.choose(&problem)?,
            stated => (stated, None),
        };
        self.check_for(method)?;
        let linear = |algorithm| match self.post_nonlinear {
            true => post_nonlinear::fit(&problem, &self.linear(algorithm)),
            false => linear::fit(&problem, &self.linear(algorithm)),
        };
        let (sources, seed) = (self.sources.unwrap_or(Count::Auto), self.seed);
        let limits = Limits::new(self.max_iter.map(|count| count as usize), self.tolerance);
        let mut outcome = match method {
            Method::Auto => unreachable!("a method has been chosen"),
            Method::Entropy => linear(Algorithm::Entropy)?,
            Method::Fastica => linear(Algorithm::FastIca)?,
            Method::Infomax => linear(Algorithm::Infomax)?,
            Method::Jade => linear(Algorithm::Jade)?,
            Method::Sobi => linear(Algorithm::Sobi)?,
            Method::Room => room::fit(
                &problem,
                &room::Options {
                    sources,
                    max_memory,
                },
            )?,
            Method::Noisy => noisy::fit(
                &problem,
                &noisy::Options {
                    sources,
                    limits,
                    seed,
                },
            )?,
            Method::Sparse => sparse::fit(
                &problem,
                &sparse::Options {
                    sources,
                    post_nonlinear: self.post_nonlinear,
                    limits,
                },
            )?,
            Method::ClusterMlp => {
                cluster_mlp::fit(&problem, &cluster_mlp::Options { sources, limits })?
            }
        };
        outcome.findings.splice(0..0, choice);

        let scale = match self.scale {
            Scale::Natural => finish::Scale::Natural,
            Scale::Unit => finish::Scale::UnitVariance,
        };
        Ok(finish(
            &problem,
            &method.name(),
            outcome,
            scale,
            named_channels,
        )?)
    }

    /// What an option is for, if one was given that `method` has no use for.
    fn unsuited_option(&self, method: Method) -> Option<&'static str> {
        use Method::*;
        if self.approach == Approach::Deflation && !matches!(method, Entropy | Fastica) {
            Some("--approach deflation is for entropy and fastica")
        } else if self.nonlinearity != Nonlinearity::Tanh
            && !matches!(method, Entropy | Fastica | Infomax)
        {
            Some("--nonlinearity is for fastica, entropy and infomax")
        } else if self.post_nonlinear && matches!(method, Room | Noisy) {
            Some("--post-nonlinear is for the linear and sparse methods")
        } else if self.highpass.is_some_and(|hertz| hertz > 0.0)
            && matches!(method, Room | Noisy | Sparse | ClusterMlp)
        {
            Some("--highpass is for entropy, fastica, infomax, jade and sobi")
        } else {
            None
        }
    }

    /// The method that `auto` stands for, and a note saying why.
    fn choose(&self, problem: &Problem) -> anyhow::Result<(Method, Option<Finding>)> {
        let channels = problem.signals.channels();
        let (method, reason) = if matches!(self.sources, Some(Count::Exactly(count)) if count > channels)
        {
            (
                Method::Sparse,
                "auto chose sparse, because there are more sources than channels",
            )
        } else if !self.post_nonlinear && room::has_delays(problem)? {
            (
                Method::Room,
                "auto chose room, because the channels differ by delays or echoes",
            )
        } else {
            (
                Method::Entropy,
                "auto chose entropy, the most accurate for channels that mix without delay",
            )
        };
        Ok((method, Some(Finding::note("method", reason))))
    }

    fn linear(&self, algorithm: Algorithm) -> linear::Options {
        linear::Options {
            algorithm,
            sources: self.sources,
            highpass: match self.highpass {
                None => Highpass::Auto,
                Some(0.0) => Highpass::Off,
                Some(hertz) => Highpass::Hertz(hertz),
            },
            approach: match self.approach {
                Approach::Symmetric => engine::Approach::Symmetric,
                Approach::Deflation => engine::Approach::Deflation,
            },
            nonlinearity: self.nonlinearity.into(),
            max_iterations: self.max_iter.map(|count| count as usize),
            tolerance: self.tolerance,
            seed: self.seed,
        }
    }
}

impl From<Nonlinearity> for engine::Nonlinearity {
    fn from(nonlinearity: Nonlinearity) -> Self {
        match nonlinearity {
            Nonlinearity::Tanh => Self::Tanh,
            Nonlinearity::Exp => Self::Exp,
            Nonlinearity::Cube => Self::Cube,
        }
    }
}

fn count(text: &str) -> Result<Count, &'static str> {
    match text.parse() {
        Ok(count @ 1..) => Ok(Count::Exactly(count)),
        _ if text == "auto" => Ok(Count::Auto),
        _ => Err("expected a count from 1 up, or `auto`"),
    }
}

fn not_negative(text: &str) -> Result<f64, &'static str> {
    let number = text
        .parse()
        .ok()
        .filter(|number| (0.0..f64::INFINITY).contains(number));
    number.ok_or("expected a number from 0 up")
}

fn positive(text: &str) -> Result<f64, &'static str> {
    let number = not_negative(text).ok().filter(|&number| number > 0.0);
    number.ok_or("expected a number above 0")
}
