//! Linear mixtures with Gaussian noise of its own level on each channel.
//!
//! Whitening takes such noise for signal. Factor analysis does not: it finds each channel's noise,
//! the number of sources and the space that they span. ICA then finds the sources in that space,
//! and EM their densities.

mod densities;
mod factors;

use nalgebra::{DMatrix, DVector, DVectorView};

use self::densities::{Sources, first_prior};
use self::factors::{Factors, most_factors};
use super::excerpt::{Excerpt, block, subtract_mean};
use super::{Count, FitError, Options, Outcome, Problem, Unmix};
use crate::model::Kind;
use crate::model::noisy::Noisy;
use crate::numeric::bhhh::{Fitted, Limits};
use crate::numeric::lanes::LANES;
use crate::recording::Finding;
use crate::recording::sampling::thinned;

/// Counting takes an eigendecomposition or two dozen for each possible number of sources.
const MOST_CHANNELS: usize = 128;
/// Frames for the covariance, and of those, frames for EM. Errors from sampling them are over
/// 40 dB down, far below any noise that this method is for.
const MOST_FRAMES: usize = 100_000;
const EM_FRAMES: usize = 40_000;
/// EM gains nothing measurable after this many steps.
const EM_STEPS: usize = 80;
/// With many sources it takes fewer, to stay within this many multiplications: a second or so.
const EM_BUDGET: usize = 1 << 30;
/// A criterion above this, in nats, is not chance: a free covariance is plainly better.
const MISFIT: f64 = 10.0;

pub fn fit(problem: &Problem, options: &Options, unmix: Unmix) -> Result<Outcome, FitError> {
    // Three copies of the excerpt in `f64`, and the sums of EM.
    problem.afford(|frames| 28 * problem.excerpt_values(frames, MOST_FRAMES))?;
    let excerpt = Excerpt::take(problem, MOST_FRAMES, 3..=MOST_CHANNELS)?;
    let mut frames = excerpt.values.clone();
    let mean = subtract_mean(&mut frames);
    let covariance = &frames * frames.transpose() / frames.ncols() as f64;
    let mut findings = Vec::new();
    let (factors, variances) =
        count_factors(problem, options, &covariance, frames.ncols(), &mut findings)?;

    let start = first_guess(&factors, &variances.model, &frames, unmix)?;
    let all: Vec<usize> = (0..frames.ncols()).collect();
    let frames = frames.select_columns(&thinned(&all, all.len().min(EM_FRAMES) / LANES * LANES));
    let work = frames.ncols() * factors.count * (factors.count.pow(2) + frames.nrows());
    let steps = (EM_BUDGET / work).clamp(3, EM_STEPS);
    let sources = start.improved(&frames, steps, problem.progress);

    let (mixing, noise) = (sources.mixing, sources.noise.map(f64::sqrt));
    let mut outcome = excerpt.outcome(&mixing, noise.as_slice(), |mixing, order| {
        Kind::Noisy(Noisy {
            mean: excerpt.point(mean.as_slice()),
            mixing,
            noise: excerpt.for_all(noise.as_slice(), 0.0, |noise, scale| noise * scale),
            priors: order.iter().map(|&source| sources.priors[source]).collect(),
        })
    });
    outcome.findings.append(&mut findings);
    outcome
        .findings
        .push(excerpt.noise_note(problem, noise.as_slice()));
    outcome.iterations = steps;
    Ok(variances.stamp(outcome))
}

/// The factor model with as many factors as were asked for, or as the data supports.
fn count_factors<'a>(
    problem: &Problem,
    options: &Options,
    covariance: &'a DMatrix<f64>,
    frames: usize,
    findings: &mut Vec<Finding>,
) -> Result<(Factors<'a>, Fitted<DVector<f64>>), FitError> {
    let channels = covariance.nrows();
    let most = most_factors(channels);

    let factors = |count: usize| Factors {
        covariance,
        frames: frames as f64,
        count,
    };
    let criterion = |count: usize| {
        problem.progress.report("counting", count as u64, None);
        let factors = factors(count);
        factors.criterion(factors.fit(Limits::default()).loss)
    };
    let count = match options.count() {
        Count::Exactly(count) if count > most => {
            return Err(FitError::AboveFactors {
                asked: count,
                channels,
                most,
            });
        }
        Count::Exactly(count) if criterion(count) < criterion(count - 1) => count,
        asked => {
            let (mut found, mut least) = (0, criterion(0));
            while found < most {
                let next = criterion(found + 1);
                if next >= least {
                    break;
                }
                (found, least) = (found + 1, next);
            }
            if found == 0 {
                return Err(FitError::NothingInCommon);
            }
            if let Count::Exactly(count) = asked {
                return Err(FitError::UnderNoise {
                    asked: count,
                    found,
                });
            }
            findings.push(Finding::Counted { sources: found });
            found
        }
    };
    let fitted = factors(count).fit(options.limits());
    if factors(count).criterion(fitted.loss) > MISFIT {
        findings.push(Finding::MoreFactors {
            fitted: count,
            most,
        });
    }
    Ok((factors(count), fitted))
}

/// The sources that ICA finds in the space of the factors, given each channel's `noise` variance.
fn first_guess(
    factors: &Factors,
    noise: &DVector<f64>,
    frames: &DMatrix<f64>,
    unmix: Unmix,
) -> Result<Sources, FitError> {
    // In units of the noise, the first axes hold all that the channels say of the sources.
    let (count, (powers, axes)) = (factors.count, factors.axes(noise));
    let (axes, levels) = (axes.columns(0, count), noise.map(f64::sqrt));
    let scores = axes.transpose() * DMatrix::from_diagonal(&levels.map(f64::recip)) * frames;
    let unmixing = match count {
        1 => DMatrix::identity(1, 1),
        _ => unmix(&block(&scores))?,
    };
    // What an output has in common with the scores, but for their noise, is its column.
    let signal =
        DMatrix::from_diagonal(&powers.rows(0, count).map(|power| (power - 1.0).max(1e-3)));
    let columns = signal * unmixing.transpose();
    let to_unit_variance = (&unmixing * &columns)
        .diagonal()
        .map(|power| power.sqrt().recip());
    let prior = |estimate: DVectorView<f64>| first_prior(&estimate.into());
    Ok(Sources {
        mixing: DMatrix::from_diagonal(&levels)
            * axes
            * columns
            * DMatrix::from_diagonal(&to_unit_variance),
        noise: noise.clone(),
        priors: (unmixing * scores)
            .transpose()
            .column_iter()
            .map(prior)
            .collect(),
    })
}
