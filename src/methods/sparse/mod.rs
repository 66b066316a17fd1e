//! More sources than channels, which can be parted if they are seldom active together.
//!
//! Frames in which one source is active lie on that source's line. Sound is sparse in its
//! short-time spectrum and has its lines found there; other signals, in their samples.

pub mod cluster_mlp;
mod likelihood;
mod lines;
mod noise_floor;
mod search;
mod spectrum;

use nalgebra::DMatrix;

use self::lines::{levels, unit_columns};
use self::noise_floor::WeightedFrames;
use self::search::{Search, activity};

use super::excerpt::Excerpt;
use super::stretches::Stretches;
use super::{Count, FitError, Options, Outcome, Problem, distortion};
use crate::model::panned::Panned;
use crate::model::sparse::{Level, MOST_CHANNELS, MOST_SOURCES, Sensor, Sparse};
use crate::model::{Kind, Separation};
use crate::numeric::bhhh::{Fitted, Limits};
use crate::recording::Finding;

/// Frames searched for loud ones: enough even if one in a thousand is.
const MOST_FRAMES: usize = 1 << 18;

/// With more active sources a channel than this, on average, under 6 dB of separation is left.
const CROWDED: f64 = 0.6;

pub fn fit(problem: &Problem, options: &Options) -> Result<Outcome, FitError> {
    let excerpt = excerpt(problem, options.count(), 0)?;
    if let (true, Some(rate)) = (problem.audio, problem.sample_rate) {
        let window = spectrum::window(rate);
        let stretches = Stretches::take(problem.signals, &excerpt, window)?;
        if stretches.spectral_fullness() < 1.0 {
            return fit_spectrum(options, &excerpt, stretches);
        }
    }
    let data = WeightedFrames::new(&excerpt.values);
    let (fitted, mut findings) = identify(problem, options, &data)?;
    let model = &fitted.model;
    let noise: Vec<f64> = model.sensors.iter().map(|sensor| sensor.noise).collect();
    let mut outcome = excerpt.outcome(&model.mixing, &noise, |mixing, order| {
        let flat = Sensor {
            noise: 0.0,
            spread: 0.0,
            response: None,
        };
        Kind::Sparse(Sparse {
            mean: excerpt.point(&model.mean),
            mixing,
            levels: order.iter().map(|&k| model.levels[k].clone()).collect(),
            sensors: excerpt.for_all(&model.sensors, flat, Sensor::scaled),
        })
    });
    if let Kind::Sparse(model) = &outcome.kind {
        let shares = model.levels.iter().map(|levels| activity(levels)).collect();
        findings.push(Finding::Activity { shares });
    }
    findings.push(excerpt.noise_note(problem, &noise));
    if options.post_nonlinear && model.curves().is_empty() {
        findings.push(Finding::Undistorted);
    }
    outcome.findings.append(&mut findings);
    Ok(fitted.stamp(outcome))
}

/// The frames to fit, if the recording and the count are within this method's limits.
/// The caller needs `more` bytes of its own.
fn excerpt(problem: &Problem, sources: Count, more: usize) -> Result<Excerpt, FitError> {
    if matches!(sources, Count::Exactly(count) if count > MOST_SOURCES) {
        return Err(FitError::TooManyForSparse { most: MOST_SOURCES });
    }

    problem.afford(|frames| {
        let spectra =
            usize::from(problem.audio) * Stretches::memory(problem.signals.channels(), frames);
        26 * problem.excerpt_values(frames, MOST_FRAMES) + spectra + more
    })?;
    Excerpt::take(problem, MOST_FRAMES, 2..=MOST_CHANNELS)
}

/// The likeliest model of `data`, with sources of unit variance.
fn identify(
    problem: &Problem,
    options: &Options,
    data: &WeightedFrames,
) -> Result<(Fitted<Sparse>, Vec<Finding>), FitError> {
    let mut search = Search::new(data, options.limits(), problem.progress)?;
    let best = search.identify(options.count(), options.post_nonlinear)?;

    let (count, finding) = agree(options.count(), best.levels.len(), !options.post_nonlinear)?;
    let overlap = overlap_warning(&best);
    let suspect = !options.post_nonlinear && search.has_close_lines(&best);
    let bent = suspect.then(|| distortion_warning(problem, data, best.levels.len()));
    let mut fitted = search.settle(best, count);
    let to_unit_variance = |levels: &Vec<Level>| {
        let power: f64 = levels.iter().map(|level| level.odds * level.variance).sum();
        (power * (1.0 - activity(levels))).sqrt().recip()
    };
    let gains: Vec<f64> = fitted.model.levels.iter().map(to_unit_variance).collect();
    fitted.model.amplify(&gains);
    let findings = [finding, overlap, bent.flatten()];
    Ok((fitted, findings.into_iter().flatten().collect()))
}

fn fit_spectrum(
    options: &Options,
    excerpt: &Excerpt,
    stretches: Stretches,
) -> Result<Outcome, FitError> {
    let learned = options
        .post_nonlinear
        .then(|| distortion::learn(&stretches.samples, options.limits()))
        .flatten();
    let stretches = match &learned {
        Some(curves) => stretches.through(curves),
        None => stretches,
    };
    let lines = stretches
        .lines(options.count())
        .filter(|lines| lines.peaks > 0)
        .ok_or(FitError::NotSparse)?;
    let (count, finding) = agree(options.count(), lines.peaks, false)?;
    let directions: DMatrix<f64> = lines.directions.columns(0, count).into();
    let mixing = &directions * DMatrix::from_diagonal(&levels(&directions, &stretches.cells()));
    let silence = vec![0.0; mixing.nrows()];
    let mut outcome = excerpt.outcome(&mixing, &silence, |mixing, _| {
        Kind::Panned(Panned {
            mean: excerpt.point(&[]),
            mixing,
            window: stretches.window,
            curves: learned
                .as_ref()
                .map_or(Vec::new(), |curves| excerpt.curves(curves)),
        })
    });
    outcome.findings.extend(finding);
    if options.post_nonlinear && learned.is_none() {
        outcome.findings.push(Finding::Undistorted);
    }
    Ok(outcome)
}

/// The number of sources to give, if `asked` can be met by data that shows `found`.
fn agree(
    asked: Count,
    found: usize,
    may_distort: bool,
) -> Result<(usize, Option<Finding>), FitError> {
    match asked {
        Count::Auto if found > MOST_SOURCES => {
            Err(FitError::TooManyForSparse { most: MOST_SOURCES })
        }
        Count::Auto => Ok((found, Some(Finding::Counted { sources: found }))),
        Count::Exactly(count) if count > found => Err(FitError::Unidentified {
            asked: count,
            found,
        }),
        Count::Exactly(count) => {
            let more = Finding::MoreLines {
                fitted: count,
                found,
                may_distort,
            };
            Ok((count, (count < found).then_some(more)))
        }
    }
}

/// A warning if fewer curves explain `data` than the `lines` that it took.
fn distortion_warning(problem: &Problem, data: &WeightedFrames, lines: usize) -> Option<Finding> {
    let mut search = Search::new(data, Limits::default(), problem.progress).ok()?;
    let curved = search.identify(Count::Auto, true).ok()?;
    let sources = curved.levels.len();

    (sources < lines && !curved.curves().is_empty())
        .then_some(Finding::Distorted { sources, lines })
}

/// A warning if as many sources as channels are often active, which leaves no way to part them.
fn overlap_warning(model: &Sparse) -> Option<Finding> {
    let active: f64 = model.levels.iter().map(|levels| activity(levels)).sum();
    let (channels, sources) = model.mixing.shape();

    (sources > channels && active > CROWDED * channels as f64)
        .then_some(Finding::Crowded { active, channels })
}
