//! Instantaneous linear mixtures: `x = A s`.
//!
//! Every algorithm gets the same whitened data and finds a square matrix, whose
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
pub mod memory;
mod relative;
mod shared;
mod sobi;
mod white;

use nalgebra::DMatrix;

use self::doubts::Doubts;
use self::identifiability::Outputs;

use self::white::White;
use super::arrangement::Arrangement;
use super::statistics::measure;
use super::{Count, FitError, Outcome, Problem};
use crate::engine::{Approach, Nonlinearity, Settings};
use crate::model::{Kind, Linear, Matrix, sparse};
use crate::numeric::bhhh::Limits;
use crate::preprocess::{ChannelState, Conditions, Screening, screen};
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

    pub approach: Approach,
    /// FastICA's, also where it only provides the start.
    pub nonlinearity: Nonlinearity,
    pub max_iterations: Option<usize>,
    pub tolerance: Option<f64>,
    pub seed: u64,
    /// Whether the frames are in no order, and so have no spectra.
    pub scattered: bool,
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
    let (screened, axes) = (problem.screened, &problem.screened.axes);
    if axes.rank() < 2 {
        let live = axes.deviations.iter().filter(|&&d| d > 0.0).count();
        let flat = screened.named(problem.names, &[ChannelState::Flat, ChannelState::Dead]);
        return Err(FitError::NothingToSeparate { live, flat });
    }
    let (channels, frames) = (problem.signals.channels(), problem.frames());
    memory::check(
        channels,
        frames,
        options,
        Some(axes.rank()),
        problem.max_memory,
    )?;
    let size = match (options.sources, axes.rank()) {
        (Some(Count::Exactly(count)), rank) if count > rank => {
            return Err(FitError::AboveRank { asked: count, rank });
        }
        (Some(Count::Exactly(count)), _) => count,
        (Some(Count::Auto) | None, rank) => rank,
    };
    let mut findings = Vec::from_iter(screened.highpass_finding());
    let fitted = screened.fitted();
    let white = White::new(screened, &fitted, size)?;
    let deviations = axes.deviations.as_slice();
    let colouring = (&screened.moments.covariance * white.all.whitening.transpose())
        .map_with_location(|channel, _, weight| weight * f64::from(deviations[channel] > 0.0));
    let standardised =
        colouring.map_with_location(|c, _, weight| weight / deviations[c].max(f64::MIN_POSITIVE));
    let (mut solution, mut separation, used_spectra) =
        solve(&white, &standardised, options, problem.progress)?;
    let outputs = Outputs::new(&white, &solution.unmixing);
    let doubts = Doubts::new(
        &outputs,
        options.algorithm,
        used_spectra,
        separation.as_deref_mut(),
    )?;
    let mut kept: Vec<usize> = (0..size).collect();
    if options.sources == Some(Count::Auto) {
        if options.algorithm != Algorithm::Sobi && doubts.is_all_noise() {
            return Err(FitError::OnlyNoise);
        }
        let loadings = standardised * solution.inverse()?;
        kept = count::sources(&mut solution.unmixing, &loadings, &doubts.featureless);
        findings.push(Finding::AboveNoise {
            sources: kept.len(),
            rank: size,
        });
    }

    let mixing = (colouring * solution.inverse()?).select_columns(&kept);
    let unmixing = solution.unmixing.select_rows(&kept) * &white.all.whitening;
    let arrangement = match problem.reduction {
        Some(wide) => Arrangement::new(&(&wide.back * &mixing), wide.deviations.as_slice()),
        None => Arrangement::new(&mixing, deviations),
    };
    let outputs: Vec<usize> = arrangement
        .order
        .iter()
        .map(|&source| kept[source])
        .collect();
    findings.extend(doubts.findings(
        options.algorithm,
        &solution,
        separation.as_deref(),
        &outputs,
        white.all.frames(),
    ));

    if problem.audio && (2..=sparse::MOST_CHANNELS).contains(&kept.len()) {
        findings.extend(shared::warning(
            &white,
            &solution.unmixing.select_rows(&kept),
        )?);
    }
    findings.extend(doubts::unmixed(&arrangement.loadings));

    let model = Linear {
        mean: screened.mean.clone(),
        unmixing: Matrix(arrangement.unmixing(&unmixing)),
        mixing: Matrix(arrangement.mixing(&mixing)),
    };
    Ok(Outcome {
        kurtosis: screened
            .highpassed
            .as_ref()
            .map(|(_, copy)| kurtosis(copy, &model))
            .transpose()?,
        separation: separation.map(|all| outputs.iter().map(|&output| all[output]).collect()),
        kind: Kind::Linear(model),
        highpass: screened.highpassed.as_ref().map(|&(cutoff, _)| cutoff),
        converged: outputs.iter().all(|&output| solution.settled[output]),
        iterations: solution.iterations,
        loadings: arrangement.loadings,
        findings,
    })
}

/// The solution, each output's separation if the method predicts it, and whether spectra told
/// sources apart.
fn solve(
    white: &White,
    loadings: &DMatrix<f64>,
    options: &Options,
    progress: &dyn Progress,
) -> Result<(Solution, Option<Vec<f64>>, bool), FitError> {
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
    let solution = match options.algorithm {
        Algorithm::Entropy => {
            let limits = limits(entropy::tolerance(white.all.frames(), white.size()));
            if approach == Approach::Symmetric {
                let fit = entropy::fit(
                    white,
                    (!options.scattered).then_some(loadings),
                    start,
                    limits,
                    progress,
                )?;
                return Ok((fit.solution, Some(fit.separation), fit.used_spectra));
            }
            entropy::deflate(white, start()?, limits, progress)?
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
    };
    Ok((solution, None, options.algorithm == Algorithm::Sobi))
}

/// Each source's kurtosis in the frames as they were fitted, without drift and glitches.
fn kurtosis(fitted: &Stored, model: &Linear) -> Result<Vec<f64>, ReadError> {
    let uncentred = Linear {
        mean: fitted.origin.clone(),
        ..model.clone()
    };
    let statistics = measure(fitted, &uncentred, model.unmixing.nrows())?;
    Ok(statistics.iter().map(|source| source.kurtosis()).collect())
}

/// The default linear separation of frames in memory, for methods that build on one.
/// There are `sources` outputs, in their usual order and at their natural level.
pub fn unmix(frames: &Block, sources: usize, seed: u64) -> Result<Linear, FitError> {
    let names = vec![String::new(); frames.channels()];
    let signals = Stored::split(frames);
    let screened = screen(&signals, Screening::of(&signals), Conditions::default())?;
    let problem = Problem::new(&screened, &names, &Silent, u64::MAX);
    let options = Options {
        sources: Some(Count::Exactly(sources)),

        seed,
        scattered: true,
        ..Options::default()
    };
    match fit(&problem, &options)?.kind {
        Kind::Linear(model) => Ok(model),
        _ => unreachable!("a linear fit gives a linear model"),
    }
}
