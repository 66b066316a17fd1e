//! Instantaneous linear mixtures: `x = A s`.
//!
//! Every algorithm gets the same whitened data from [`prepare`] and finds a square matrix, whose
//! outputs are then questioned in the same way ([`identifiability`]).

mod binning;
mod count;
mod doubts;
mod entropy;
mod fastica;
mod identifiability;
mod infomax;
mod jade;
mod joint;
mod memory;
mod prepare;
mod relative;
mod shared;
mod sobi;
mod white;

use nalgebra::DMatrix;

use self::doubts::Doubts;
use self::identifiability::Outputs;
pub use self::prepare::Highpass;
use self::prepare::Prepared;
use self::prepare::silence::Sounding;
use self::white::White;
use super::arrangement::Arrangement;
use super::statistics::measure;
use super::{Count, FitError, Outcome, Problem};
use crate::engine::{Approach, Nonlinearity, Settings};
use crate::model::{Kind, Linear, Matrix, sparse};
use crate::numeric::bhhh::Limits;
use crate::recording::{Block, Finding, Progress, ReadError, Silent, Stored};

const MAX_ITERATIONS: usize = 1000;

/// What makes the outputs independent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Algorithm {
    #[default]
    Entropy,
    FastIca,
    Infomax,
    Jade,
    Sobi,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub algorithm: Algorithm,
    /// The rank of the data if none.
    pub sources: Option<Count>,
    pub highpass: Highpass,
    pub approach: Approach,
    /// FastICA's, also where it only provides the start.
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

impl Solution {
    fn moving(&self) -> Vec<usize> {
        (0..self.settled.len())
            .filter(|&output| !self.settled[output])
            .collect()
    }

    fn inverse(&self) -> Result<DMatrix<f64>, FitError> {
        self.unmixing
            .clone()
            .try_inverse()
            .ok_or(FitError::Collapsed {
                post_nonlinear: false,
            })
    }
}

pub fn fit(problem: &Problem, options: &Options) -> Result<Outcome, FitError> {
    memory::check(problem, options, None)?;
    let mut prepared = Prepared::new(problem, options.highpass)?;
    memory::check(problem, options, Some(prepared.rank()))?;
    let size = match (options.sources, prepared.rank()) {
        (Some(Count::Exactly(count)), rank) if count > rank => {
            return Err(FitError::AboveRank { asked: count, rank });
        }
        (Some(Count::Exactly(count)), _) => count,
        (Some(Count::Auto) | None, rank) => rank,
    };
    let (colouring, deviations) = (prepared.colouring(size), prepared.deviations());
    let mut findings = std::mem::take(&mut prepared.findings);

    let white = prepared.whiten(size)?;
    let sounding = match options.algorithm {
        Algorithm::Entropy => Sounding::of(&white, problem.audio)?,
        _ => None,
    };
    let heard = sounding
        .as_ref()
        .map(|sounding| sounding.white(&white))
        .transpose()?;
    let heard = heard.as_ref().unwrap_or(&white);
    let mut solution = solve(&white, heard, options, problem.progress)?;
    let doubts = Doubts::new(&Outputs::new(heard, &solution.unmixing)?, options.algorithm)?;
    let mut kept: Vec<usize> = (0..size).collect();
    if options.sources == Some(Count::Auto) {
        let standardised = colouring
            .map_with_location(|c, _, weight| weight / deviations[c].max(f64::MIN_POSITIVE));
        let loadings = standardised * solution.inverse()?;
        kept = count::sources(&mut solution.unmixing, &loadings, &doubts.featureless);
        findings.push(Finding::AboveNoise {
            sources: kept.len(),
            rank: size,
        });
    }

    let mixing = (colouring * solution.inverse()?).select_columns(&kept);
    let unmixing = solution.unmixing.select_rows(&kept) * &white.all.whitening;
    let arrangement = Arrangement::new(&mixing, &deviations);
    let outputs: Vec<usize> = arrangement
        .order
        .iter()
        .map(|&source| kept[source])
        .collect();
    findings.extend(doubts.findings(options.algorithm, &solution, &outputs, white.all.frames()));

    if problem.audio && (2..=sparse::MOST_CHANNELS).contains(&kept.len()) {
        findings.extend(shared::warning(
            &white,
            &solution.unmixing.select_rows(&kept),
        )?);
    }
    findings.extend(doubts::unmixed(&arrangement.loadings));

    let model = Linear {
        mean: prepared.mean.clone(),
        unmixing: Matrix(arrangement.unmixing(&unmixing)),
        mixing: Matrix(arrangement.mixing(&mixing)),
    };
    Ok(Outcome {
        kurtosis: prepared
            .copy()
            .map(|copy| kurtosis(copy, &model))
            .transpose()?,
        kind: Kind::Linear(model),
        highpass: prepared.highpass,
        converged: outputs.iter().all(|&output| solution.settled[output]),
        iterations: solution.iterations,
        loadings: arrangement.loadings,
        findings,
    })
}

/// `heard` is `white`, less any silence that would mislead the algorithm.
fn solve(
    white: &White,
    heard: &White,
    options: &Options,
    progress: &dyn Progress,
) -> Result<Solution, FitError> {
    let limits = |tolerance: f64| Limits {
        max_iterations: options.max_iterations.unwrap_or(MAX_ITERATIONS),
        tolerance: options.tolerance.unwrap_or(tolerance),
    };
    let Limits {
        max_iterations,
        tolerance,
    } = limits(fastica::TOLERANCE_A_SOURCE * white.size() as f64);
    let Options {
        approach,
        nonlinearity,
        seed,
        ..
    } = *options;
    let settings = Settings {
        approach,
        nonlinearity,
        max_iterations,
        tolerance: tolerance as f32,
        seed,
    };
    let start = || {
        fastica::rough(
            white,
            &Settings {
                approach: Approach::Symmetric,
                ..settings
            },
            progress,
        )
    };
    Ok(match options.algorithm {
        Algorithm::Entropy => {
            let limits = limits(entropy::tolerance(heard.all.frames(), heard.size()));
            entropy::refine(heard, start()?, approach, limits, progress)?
        }
        Algorithm::FastIca => fastica::fit(white, &settings, progress)?,
        Algorithm::Infomax => infomax::refine(
            white,
            start()?,
            limits(infomax::tolerance(white.all.frames())),
            progress,
        )?,
        Algorithm::Jade => {
            jade::cumulants(white, progress)?.diagonalise(limits(joint::TOLERANCE), progress)
        }
        Algorithm::Sobi => {
            sobi::lagged_covariances(white)?.diagonalise(limits(joint::TOLERANCE), progress)
        }
    })
}

/// Each source's kurtosis in the frames as they were fitted, without drift and glitches.
fn kurtosis(fitted: &Stored, model: &Linear) -> Result<Vec<f64>, ReadError> {
    let uncentred = Linear {
        mean: fitted.origin.clone(),
        ..model.clone()
    };
    let statistics = measure(fitted, &uncentred, model.unmixing.nrows(), &[])?;
    Ok(statistics.iter().map(|source| source.kurtosis()).collect())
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
        max_memory: u64::MAX,
    };
    let options = Options {
        sources: Some(Count::Exactly(sources)),
        highpass: Highpass::Off,
        seed,
        ..Options::default()
    };
    match fit(&problem, &options)?.kind {
        Kind::Linear(model) => Ok(model),
        _ => unreachable!("a linear fit gives a linear model"),
    }
}
