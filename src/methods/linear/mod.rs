//! Instantaneous linear mixtures: `x = A s`.
//!
//! Every algorithm gets the same whitened data from [`prepare`], and finds a square matrix.

mod fastica;
mod prepare;
mod white;

use nalgebra::DMatrix;

pub use self::prepare::Highpass;
use self::prepare::Prepared;
use super::arrangement::Arrangement;
use super::statistics::measure;
use super::{Count, FitError, Outcome, Problem, list};
use crate::engine::{Approach, Nonlinearity, Settings};
use crate::model::{Kind, Linear, Matrix};
use crate::recording::{Block, Finding, Silent, Stored};

const MAX_ITERATIONS: usize = 1000;
/// FastICA's default tolerance for each source that a row can turn towards.
const TOLERANCE_A_SOURCE: f32 = 5e-7;

/// What makes the outputs independent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    #[default]
    FastIca,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub algorithm: Algorithm,
    /// The rank of the data if none.
    pub sources: Option<Count>,
    pub highpass: Highpass,
    pub approach: Approach,
    pub nonlinearity: Nonlinearity,
    pub max_iterations: Option<usize>,
    pub tolerance: Option<f64>,
    pub seed: u64,
}

/// What an algorithm found.
struct Solution {
    /// Square, acting on white data. Its rows have unit length, and so its outputs unit variance.
    unmixing: DMatrix<f64>,
    iterations: usize,
    /// Whether each output had stopped moving.
    settled: Vec<bool>,
}

pub fn fit(problem: &Problem, options: &Options) -> Result<Outcome, FitError> {
    let mut prepared = Prepared::new(problem, options.highpass)?;
    let rank = prepared.rank();
    let count = match options.sources {
        Some(Count::Exactly(count)) if count > rank => {
            return Err(FitError::Unsuitable(format!(
                "{count} sources were asked for, but the channels have rank {rank}; ask for at most {rank}"
            )));
        }
        Some(Count::Exactly(count)) => count,
        Some(Count::Auto) | None => rank,
    };

    let white = prepared.whiten(count)?;
    let settings = Settings {
        approach: options.approach,
        nonlinearity: options.nonlinearity,
        max_iterations: options.max_iterations.unwrap_or(MAX_ITERATIONS),
        tolerance: options
            .tolerance
            .map_or(TOLERANCE_A_SOURCE * count as f32, |tolerance| {
                tolerance as f32
            }),
        seed: options.seed,
    };
    let solution = match options.algorithm {
        Algorithm::FastIca => {
            fastica::fit(&white, &settings, fastica::Extent::All, problem.progress)?
        }
    };
    let whitening = white.all.whitening;

    let inverse = solution.unmixing.clone().try_inverse().ok_or_else(|| {
        FitError::Unsuitable(
            "two outputs became the same signal; ask for fewer --sources".to_owned(),
        )
    })?;
    let deviations = prepared.deviations();
    let mixing = (prepared.covariance() * whitening.transpose() * inverse).map_with_location(
        |channel, _, weight| {
            if deviations[channel] > 0.0 {
                weight
            } else {
                0.0
            }
        },
    );
    let arrangement = Arrangement::new(&mixing, deviations.as_slice());
    let mut model = Linear {
        mean: prepared.mean.clone(),
        unmixing: Matrix(arrangement.unmixing(&(&solution.unmixing * whitening))),
        mixing: Matrix(arrangement.mixing(&mixing)),
    };

    let kurtosis = match prepared.copy() {
        Some(copy) => {
            let mean = std::mem::replace(&mut model.mean, copy.origin.clone());
            let statistics = measure(copy, &model, count)?;
            model.mean = mean;
            Some(statistics.iter().map(|source| source.kurtosis()).collect())
        }
        None => None,
    };
    let mut findings = prepared.findings;
    let moving: Vec<usize> = (0..count)
        .filter(|&place| !solution.settled[arrangement.order[place]])
        .collect();
    if !moving.is_empty() {
        let (numbers, iterations) = (
            list(moving.iter().map(|place| place + 1)),
            solution.iterations,
        );
        let message = format!(
            "sources {numbers} had not converged after {iterations} iterations; raise --max-iter"
        );
        findings.push(Finding::warning("not_converged", message).about(&moving));
    }
    Ok(Outcome {
        kind: Kind::Linear(model),
        converged: moving.is_empty(),
        iterations: solution.iterations,
        loadings: arrangement.loadings,
        kurtosis,
        findings,
    })
}

/// The default linear separation of frames in memory, for methods that build on one.
/// There are `sources` outputs, in their usual order and at their natural level.
pub fn unmix(frames: &Block, sources: usize, seed: u64) -> Result<Linear, FitError> {
    let names = vec![String::new(); frames.channels()];
    let problem = Problem {
        signals: &Stored::split(frames),
        names: &names,
        sample_rate: None,
        audio: false,
        progress: &Silent,
    };
    let options = Options {
        sources: Some(Count::Exactly(sources)),
        highpass: Highpass::Off,
        seed,
        ..Options::default()
    };
    #[allow(unreachable_patterns)]
    match fit(&problem, &options)?.kind {
        Kind::Linear(model) => Ok(model),
        _ => unreachable!("a linear fit gives a linear model"),
    }
}
