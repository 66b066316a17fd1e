//! The default: minimises the mutual information rate of the outputs, `Σ H(eᵢ) − log |det B|`,
//! where eᵢ is what linear prediction leaves of output i.
//!
//! Each output has its own predictor and its own density, which makes the estimate as accurate as
//! the data allow. Without memory there is nothing to predict, and the entropy is that of the
//! samples. From FastICA's rough answer the method [escapes](escape) spurious minima, then descends.
//!
//! Where the data [reject](Bands::have_lags) independent sources, as EEG and ECG do, spectra would
//! mislead. The samples' entropy is then minimised under a [prior](shrinkage).

mod deflation;
mod densities;
mod escape;
mod noise;
mod rate;
mod separation;
mod shrinkage;
mod spectra;

use nalgebra::DMatrix;

pub use self::deflation::refine as deflate;
use self::densities::Densities;
use self::escape::escape;
use self::noise::Sensors;
use self::rate::{Filters, Innovations, autocovariances, outputs};
use self::separation::Slopes;
use self::shrinkage::{Prior, Shrunk};
use self::spectra::Bands;
use super::binning::Binning;
use super::relative::{Cost, Relative, normalise};
use super::white::{View, White};
use super::{Limits, Solution};
use crate::recording::{Block, Progress, ReadError, Signals, Stored};

/// Times that the densities are chosen afresh for the outputs that a descent ended with.
const MAX_ROUNDS: usize = 3;
/// Descents after which the scan for spurious minima is repeated.
const ESCAPES: usize = 2;
/// A descent this short has not changed the outputs' densities.
const SHORT_DESCENT: usize = 3;

/// The frames on which predictors are fitted, for each output and at least, in passages this long.
const FRAMES_AN_OUTPUT: usize = 256;
const FEWEST_FRAMES: usize = 1 << 15;
const PASSAGE: usize = 2048;
/// The strongest dimensions show lags as well as all would.
const TESTED: usize = 8;
/// Passages in which an output has less than this share of its variance have missed its source.
const HEARD: f64 = 0.2;
/// Times that predictors are fitted afresh, and the steps after which they are out of date.
const MAX_REFITS: usize = 24;
const STEPS_A_REFIT: usize = 4;
/// The Newton decrement, in sampling variances, under which a refit has changed nothing.
const SETTLED: f64 = 0.3;
/// Under noise there is no loss to check a step by, so steps are short and few pairs flat.
const LONGEST_STEP: f64 = 0.3;
const LEAST_DETERMINANT: f64 = 0.1;

/// What the default found.
pub struct Fit {
    pub solution: Solution,
    /// Each output's predicted signal-to-interference ratio, in dB.
    pub separation: Vec<f64>,
    /// Whether spectra told sources apart.
    pub used_spectra: bool,
}

/// The default Newton decrement, in sampling variances, at which each of `size` outputs has settled.
///
/// Few outputs are left about a nat of likelihood to gain between them. Many must come closer, as
/// real ones then have long, flat valleys. Long recordings are already within 70 dB of their best
/// at a higher Newton decrement, and their passes cost more.
pub fn tolerance(frames: usize, size: usize) -> f64 {
    let by_size = (2.0 / (size * size) as f64).clamp(0.002, 0.03);
    (2e-7 * frames as f64).clamp(by_size, 0.5)
}

/// Fits `white`, whose dimensions have these `loadings` on the standardised channels. Without
/// them, its frames are taken to be in no order. `rough` gives a start.
pub fn fit(
    white: &White,
    loadings: Option<&DMatrix<f64>>,
    rough: impl FnOnce() -> Result<Solution, ReadError>,
    limits: Limits,
    progress: &dyn Progress,
) -> Result<Fit, ReadError> {
    let (size, frames) = (white.size(), white.all.frames());
    let has_memory = |passages: &[Block], rows: usize| {
        let covariances = autocovariances(passages, rows);
        loadings.is_some()
            && covariances
                .iter()
                .any(|covariance| covariance.predictor().len() > 1)
    };
    let enough = (FRAMES_AN_OUTPUT * size).max(FEWEST_FRAMES);
    let take = || {
        white
            .all
            .passages(if white.has_more() { enough } else { frames }, PASSAGE)
    };
    let passages = has_memory(&white.excerpt.blocks, size.min(TESTED))
        .then(take)
        .transpose()?;
    let bands = passages
        .as_ref()
        .and_then(|passages| Bands::new(passages, size.min(TESTED)));
    if let Some(loadings) = loadings.filter(|_| bands.is_some_and(|bands| bands.have_lags())) {
        let prior = Prior::new(loadings, frames);
        let start = Solution {
            unmixing: prior.target.clone(),
            iterations: 0,
            settled: vec![false; size],
        };
        return by_samples(white, start, Some(&prior), limits, progress);
    }

    let mut start = rough()?;
    escape(white, &mut start.unmixing);
    if !has_memory(&outputs(&white.excerpt, &start.unmixing), size) {
        return by_samples(white, start, None, limits, progress);
    }
    by_innovations(
        white,
        &passages.map_or_else(take, Ok)?,
        start,
        limits,
        progress,
    )
}

/// Minimises the entropy of the samples themselves.
fn by_samples(
    white: &White,
    mut solution: Solution,
    prior: Option<&Prior>,
    limits: Limits,
    progress: &dyn Progress,
) -> Result<Fit, ReadError> {
    let mut kernels = None;
    let mut round = 0;
    for (stage, (view, tolerance)) in white.stages(limits.tolerance).into_iter().enumerate() {
        let binning = Binning::new(view);
        loop {
            let mut cost = Densities::new(white, &solution.unmixing, &binning, round)?;
            cost.smooth = prior.is_some();
            if stage > 0 && prior.is_none() {
                cost.lag(white, &solution.unmixing)?;
            }
            let before = solution.iterations;
            let descent = Relative {
                cost: &Shrunk(&cost, prior),
                tolerance,
                progress,
            };
            descent.descend(&mut solution, limits.max_iterations)?;
            normalise(&mut solution.unmixing);
            round += 1;

            let moved = solution.iterations - before > SHORT_DESCENT;
            // The first densities were those of outputs still blurred by one another.
            let blurred = cost.kernels.coarse || round == 1 && !white.has_more();
            let spent = round == MAX_ROUNDS || solution.iterations >= limits.max_iterations;
            kernels = Some(cost.kernels);
            if stage > 0 || spent || !(moved || blurred) {
                break;
            }
            if moved && round <= ESCAPES && prior.is_none() {
                escape(white, &mut solution.unmixing);
            }
        }
    }
    let (size, kernels) = (white.size(), kernels.expect("there has been a round"));
    let passages = outputs(&white.excerpt, &solution.unmixing);
    let spreads = DMatrix::repeat(size, size, 1.0);
    Ok(Fit {
        separation: separation::decibels(
            &passages,
            &Filters::none(size),
            &kernels,
            &spreads,
            None,
            white.all.frames(),
        ),
        solution,
        used_spectra: false,
    })
}

/// Minimises the entropy rate, by turns with fitting the predictors to `passages`.
fn by_innovations(
    white: &White,
    passages: &Stored,
    mut solution: Solution,
    limits: Limits,
    progress: &dyn Progress,
) -> Result<Fit, ReadError> {
    let size = white.size();
    let covariances = autocovariances(&outputs(passages, &solution.unmixing), size);
    let mut views = vec![View::of(passages), white.all.clone()];
    if passages.frames() == white.all.frames() {
        views.pop();
    } else if covariances.iter().any(|output| output.variance() < HEARD) {
        views.remove(0);
    }
    let suited = |solution: &Solution, view: usize, round: usize| {
        Innovations::new(
            white,
            passages,
            &solution.unmixing,
            views[view].clone(),
            round,
        )
    };
    let descend = |cost: &Innovations, solution: &mut Solution, tolerance: f64, steps: usize| {
        let (before, descent) = (
            solution.iterations,
            Relative {
                cost,
                tolerance,
                progress,
            },
        );
        descent.descend(
            solution,
            limits.max_iterations.min(before.saturating_add(steps)),
        )?;
        normalise(&mut solution.unmixing);
        Ok::<_, ReadError>(solution.iterations - before)
    };
    let mut quiet = false;
    for round in 0..MAX_REFITS {
        let cost = suited(&solution, 0, round)?;
        let steps = descend(
            &cost,
            &mut solution,
            SETTLED.max(limits.tolerance),
            STEPS_A_REFIT,
        )?;
        // One step can be a long one, so it takes a second such round to be sure.
        if (steps == 0 || steps == 1 && quiet) && !cost.kernels.coarse {
            break;
        }
        quiet = steps <= 1;
    }

    let last = views.len() - 1;
    let bands =
        (white.all.whitening.ncols() <= noise::MOST_CHANNELS).then(|| Bands::new(passages, size));
    let sensors = bands
        .flatten()
        .map(|bands| Sensors::new(&bands, &white.all.whitening));
    let mut cost = None;
    for view in 0..=last {
        let suited = |solution: &Solution| suited(solution, view, MAX_REFITS);
        cost = match &sensors {
            Some(sensors) => through_noise(sensors, &mut solution, suited, limits)?,
            None => None,
        };
    }
    let (cost, crossed) = match cost {
        Some((cost, slopes)) => (cost, Some(slopes.crossed)),
        None => {
            let cost = suited(&solution, last, MAX_REFITS)?;
            descend(&cost, &mut solution, limits.tolerance, usize::MAX)?;
            (cost, None)
        }
    };
    let (passages, spreads) = (
        outputs(passages, &solution.unmixing),
        cost.filters.spreads(&cost.covariances),
    );
    Ok(Fit {
        separation: separation::decibels(
            &passages,
            &cost.filters,
            &cost.kernels,
            &spreads,
            crossed,
            white.all.frames(),
        ),
        solution,
        used_spectra: true,
    })
}

/// If the sensors are noisy, solves the equations that allow for it by damped Newton steps, and
/// returns the last cost and its slopes.
fn through_noise<'a>(
    sensors: &Sensors,
    solution: &mut Solution,
    suited: impl Fn(&Solution) -> Result<Innovations<'a>, ReadError>,
    limits: Limits,
) -> Result<Option<(Innovations<'a>, Slopes)>, ReadError> {
    let size = solution.unmixing.nrows();
    let (mut last, mut before, mut damping) = (None, DMatrix::zeros(size, size), 1.0);
    let (start, mut evidence) = (solution.unmixing.clone(), 0.0);
    for _ in 0..MAX_REFITS.min(limits.max_iterations.saturating_sub(solution.iterations)) {
        let noise = sensors.noise(&solution.unmixing);
        evidence = noise.as_ref().map_or(0.0, |noise| noise.evidence);
        let Some(noise) = noise else {
            break;
        };
        let mut cost = suited(solution)?;
        cost.filters.instruments = Some(noise.instruments.clone());
        let mut evaluation = cost.evaluate(&solution.unmixing)?;
        noise.correct(&mut evaluation, &cost.filters);
        let (products, spreads) = (
            &evaluation.products,
            evaluation.spreads.expect("there are filters"),
        );
        let slopes = Slopes {
            own: spreads.map_with_location(|i, _, spread| spread * evaluation.slopes[i].max(1.0)),
            crossed: products
                .diagonal()
                .iter()
                .map(|product| product.clamp(0.0, 1.0))
                .collect(),
        };
        let leaks = slopes.leaks(products, LEAST_DETERMINANT);
        // A step that turns back on the last has overshot.
        damping *= if before.dot(products) < 0.0 { 0.7 } else { 1.0 };
        let length = (LONGEST_STEP / leaks.amax()).min(damping);
        solution.unmixing -= &leaks * &solution.unmixing * length;
        normalise(&mut solution.unmixing);
        solution.iterations += 1;
        let decrement =
            leaks.dot(products).abs() * cost.frames() as f64 / (size * (size - 1)) as f64;
        (last, before) = (Some((cost, slopes)), leaks);
        if decrement * damping * damping < 0.1 * SETTLED {
            solution.settled.fill(true);
            break;
        }
    }
    if evidence < noise::EVIDENCE {
        solution.unmixing = start;
        return Ok(None);
    }
    Ok(last)
}
