//! Dense sources behind distorting sensors, as many of each: x = f(A s).
//!
//! The mutual information of y = W g(x) is Σ H(y) − log|det W| − Σ E log g′, but for a constant
//! (Taleb and Jutten, 1999). It is minimised over W and a monotone g for each channel.

use fearless_simd::dispatch;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::compensation::{Readings, finished};
use super::excerpt::{Excerpt, block};
use super::stretches::Stretches;
use super::{Count, FitError, Options, Outcome, Problem, Unmix, distortion};
use crate::entropy::grid::{Grid, Histogram};
use crate::entropy::parzen::Density;
use crate::model::apply::Shift;
use crate::model::post_nonlinear::PostNonlinear;
use crate::model::{Curve, Kind, Linear, Matrix};
use crate::numeric::bhhh::{Assessment, Fitted, Likelihood, Limits, maximise};
use crate::numeric::cpu;
use crate::preprocess::{Conditions, Screening, screen};
use crate::recording::{Block, ReadError, Scratch, Signals};

/// The Hessian has a row for each knot of each channel, and its cost is their square.
const MOST_CHANNELS: usize = 16;
const MOST_FRAMES: usize = 30_000;
/// Enough steps to tell the better of two starts.
const TRIAL: Limits = Limits {
    max_iterations: 10,
    tolerance: 1.0,
};
/// Half of a linear fit's kernel width, as curves could otherwise hide dependence in the blur.
const BANDWIDTH: f64 = 0.32;
/// The mutual information that curves must remove, in nats a frame and channel.
const LEAST_GAIN: f64 = 0.004;
/// In frames of this length, speech has well under this spectral fullness, and white sources more.
const WINDOW: usize = 1024;
const GAPPY: f64 = 0.7;

/// Separates with curves, unless they do not help.
pub fn fit(
    problem: &Problem,
    options: &Options,
    unmix: Unmix,
) -> Result<Option<Outcome>, FitError> {
    // Each job has a Hessian, over about 26 knots a channel and the matrix.
    let channels = problem.signals.channels().min(MOST_CHANNELS);
    let hessians = 86 * (channels * (26 + channels)).pow(2);
    problem.afford(|frames| {
        let spectra = Stretches::memory(problem.signals.channels(), frames);
        90 * problem.excerpt_values(frames, MOST_FRAMES) + hessians + spectra
    })?;
    let excerpt = Excerpt::take(problem, MOST_FRAMES, 2..=MOST_CHANNELS)?;
    let readings = Readings::new(unclipped(&excerpt.values));
    let channels = excerpt.live.len();
    if matches!(options.sources, Some(Count::Exactly(count)) if count != channels) {
        return Err(FitError::NotSquare { channels });
    }
    let limits = options.limits();
    let start = |curves: Vec<Curve>| -> Result<Unmixing, FitError> {
        let matrix = unmix(&block(&readings.through(&curves).frames))?;
        Ok(Unmixing { curves, matrix })
    };

    // Voices that pause together are not independent, and false curves can make them more so.
    // Distortion fills the gaps of a sparse spectrum, so such signals are judged by that instead.
    let stretches = Stretches::take(problem.signals, &excerpt, WINDOW)?;
    if stretches.spectral_fullness() < GAPPY {
        let Some(curves) = distortion::learn(&stretches.samples, limits) else {
            return Ok(None);
        };
        if problem.audio {
            let fitted = Fitted {
                model: start(curves)?,
                loss: 0.0,
                iterations: 0,
                converged: true,
            };
            return outcome(&excerpt, &readings, &fitted).map(Some);
        }
    }

    let contrast = |model: &Unmixing| Contrast::new(&readings, model);
    let loss = |model: &Unmixing| contrast(model).assess(model).loss;
    let descend = |model: Unmixing, limits| maximise(&contrast(&model), model, limits);

    // Mixtures are nearer Gaussian than their sources, so curves that make the channels Gaussian
    // are close under heavy distortion. Under light distortion, no curves are closer.
    let plain = start(readings.straight_curves())?;
    let gaussian = start(readings.gaussianising_curves())?;
    let plain_loss = loss(&plain);
    problem.progress.report("fitting", 0, None);
    let [plain, gaussian] = [plain, gaussian].map(|model| descend(model, TRIAL).model);
    let best = if loss(&plain) < loss(&gaussian) {
        plain
    } else {
        gaussian
    };
    let mut fitted = descend(best, limits);
    fitted.iterations += TRIAL.max_iterations;

    if readings.justify(plain_loss - loss(&fitted.model), LEAST_GAIN) {
        return outcome(&excerpt, &readings, &fitted).map(Some);
    }
    Ok(None)
}

/// Keeps the curves of `learned`, and has the method `linear` unmix the channels that they give.
pub fn refit(
    problem: &Problem,
    learned: Outcome,
    linear: impl FnOnce(&Problem) -> Result<Outcome, FitError>,
) -> Result<Outcome, FitError> {
    let Kind::PostNonlinear(mut model) = learned.kind else {
        unreachable!("the outcome is that of `fit`")
    };
    let signals = &Undistorted {
        signals: problem.signals,
        origin: vec![0.0; model.curves.len()],
        model: &model,
    };
    let screened = screen(signals, Screening::of(signals), Conditions::default())?;
    let mut outcome = linear(&Problem::new(
        &screened,
        problem.names,
        problem.progress,
        problem.max_memory,
    ))?;
    let Kind::Linear(found) = outcome.kind else {
        unreachable!("a linear fit gives a linear model")
    };
    (model.linear.unmixing, model.linear.mixing, model.centre) =
        (found.unmixing, found.mixing, found.mean);
    outcome.kind = Kind::PostNonlinear(model);
    outcome.converged &= learned.converged;
    outcome.findings.splice(0..0, learned.findings);
    Ok(outcome)
}

/// A recording through the curves of a model. Channels that the model does not use are zero.
struct Undistorted<'a> {
    signals: &'a dyn Signals,
    model: &'a PostNonlinear,
    origin: Vec<f64>,
}

impl Signals for Undistorted<'_> {
    fn origin(&self) -> &[f64] {
        &self.origin
    }

    fn length(&self, index: usize) -> usize {
        self.signals.length(index)
    }

    fn blocks(&self) -> usize {
        self.signals.blocks()
    }

    fn read<'a>(&'a self, index: usize, scratch: &'a mut Scratch) -> Result<&'a Block, ReadError> {
        let (linear, mut block) = (&self.model.linear, Block::default());
        Shift::new(self.signals, &linear.mean)
            .apply(self.signals.read(index, scratch)?, &mut block);
        Curve::apply(&self.model.curves, &mut block);
        for (row, weights) in block.rows_mut().zip(linear.unmixing.column_iter()) {
            if weights.amax() == 0.0 {
                row.fill(0.0);
            }
        }
        scratch.block = block;
        Ok(&scratch.block)
    }
}

fn outcome(
    excerpt: &Excerpt,
    readings: &Readings,
    fitted: &Fitted<Unmixing>,
) -> Result<Outcome, FitError> {
    let (curves, factors): (Vec<Curve>, Vec<f64>) =
        fitted.model.curves.iter().map(finished).unzip();
    let straight = readings.through(&curves);
    let unmixing = fitted
        .model
        .matrix
        .map_with_location(|_, channel, weight| weight * factors[channel]);
    let unmixing = normalised(&unmixing, &straight.frames);
    let mixing = unmixing.clone().try_inverse().ok_or(FitError::Collapsed {
        post_nonlinear: true,
    })?;

    let outcome = excerpt.outcome(&mixing, &vec![0.0; curves.len()], |mixing, order| {
        let by_channel = unmixing.select_rows(order).transpose();
        let by_channel = by_channel.map_with_location(|channel, _, w| w / excerpt.scales[channel]);
        Kind::PostNonlinear(PostNonlinear {
            linear: Linear {
                mean: excerpt.point(&[]),
                unmixing: Matrix(excerpt.with_flat_rows(&by_channel).transpose()),
                mixing,
            },
            curves: excerpt.curves(&curves),
            centre: excerpt.for_all(straight.mean.as_slice(), 0.0, |centre, scale| {
                centre * scale
            }),
        })
    });
    Ok(fitted.stamp(outcome))
}

/// The frames in which no channel is clipped: no curve can undo that.
fn unclipped(frames: &DMatrix<f64>) -> DMatrix<f64> {
    let ends: Vec<[f64; 2]> = frames
        .row_iter()
        .map(|row| [row.min(), row.max()])
        .collect();
    let inside = |&frame: &usize| {
        frames
            .column(frame)
            .iter()
            .zip(&ends)
            .all(|(x, ends)| !ends.contains(x))
    };
    let kept: Vec<usize> = (0..frames.ncols()).filter(inside).collect();
    // A channel of only a few levels is often at its extremes, without being clipped.
    if 2 * kept.len() < frames.ncols() {
        frames.clone()
    } else {
        frames.select_columns(&kept)
    }
}

/// `matrix`, scaled to give outputs of unit variance from `centred` frames.
fn normalised(matrix: &DMatrix<f64>, centred: &DMatrix<f64>) -> DMatrix<f64> {
    let variances = (matrix * centred).column_variance();
    matrix.map_with_location(|source, _, weight| weight / variances[source].sqrt())
}

struct Unmixing {
    curves: Vec<Curve>,
    matrix: DMatrix<f64>,
}

/// The mutual information of the outputs over all frames. Its parameters are the E of
/// W ← (I + E) W by columns, and then each curve's log slopes.
struct Contrast<'a> {
    readings: &'a Readings,
    /// Each output's grid and bandwidth, which stay as they are so that the loss is smooth.
    kernels: Vec<(Grid, f64)>,
}

impl<'a> Contrast<'a> {
    fn new(readings: &'a Readings, near: &Unmixing) -> Self {
        let straight = readings.through(&near.curves).frames;
        let outputs = block(&(normalised(&near.matrix, &straight) * straight));
        let kernel = |output: &[f32]| {
            let grid = Grid::warped(&mut output.to_vec(), 0.0);
            let bandwidth = grid.bin(output).bandwidth(BANDWIDTH);
            (grid, bandwidth)
        };
        Self {
            readings,
            kernels: outputs.rows().map(kernel).collect(),
        }
    }

    /// The entropy of an output of unit variance, and its score at each frame. Outputs are
    /// centred and rescaled after every step, which the score allows for.
    fn entropy(&self, source: usize, output: &[f32]) -> (f64, DVector<f64>) {
        let (grid, bandwidth) = &self.kernels[source];
        let (mut places, mut histogram) = (vec![0; output.len()], Histogram::new(grid));
        dispatch!(cpu::level(), simd => grid.locate(simd, output, &mut places));
        histogram.add(&places);
        let shares = histogram.shares();
        let density = Density::new(grid, &shares, *bandwidth);
        let mut scores = vec![0.0; output.len()];
        density.score().look_up(&places, &mut scores);
        let [scores, output] =
            [&scores, output].map(|values| DVector::from_column_slice(values).cast::<f64>());
        let excess = scores.dot(&output) / output.len() as f64 - 1.0;
        (
            density.entropy(),
            scores.add_scalar(-scores.mean()) - output * excess,
        )
    }
}

impl Likelihood for Contrast<'_> {
    type Model = Unmixing;

    fn assess(&self, model: &Unmixing) -> Assessment {
        let (channels, length) = self.readings.frames.shape();
        let straight = self.readings.through(&model.curves);
        let matrix = normalised(&model.matrix, &straight.frames);
        let outputs = &matrix * &straight.frames;
        let narrowed = block(&outputs);
        let (entropies, scores): (Vec<f64>, Vec<DVector<f64>>) = (0..channels)
            .into_par_iter()
            .map(|k| self.entropy(k, narrowed.row(k)))
            .unzip();
        let scores = DMatrix::from_columns(&scores).transpose();
        let score_matrix = |frame: usize, entries: &mut [f64]| {
            for (index, entry) in entries.iter_mut().enumerate() {
                let (row, column) = (index % channels, index / channels);
                if row != column {
                    *entry = scores[(row, frame)] * outputs[(column, frame)];
                }
            }
        };
        let pull = matrix.tr_mul(&scores);
        let mut assessment =
            self.readings
                .assess(&model.curves, &straight, &pull, matrix.len(), score_matrix);
        assessment.loss +=
            length as f64 * (entropies.iter().sum::<f64>() - matrix.determinant().abs().ln());
        assessment
    }

    fn moved(&self, model: &Unmixing, step: &[f64]) -> Unmixing {
        let channels = model.curves.len();
        let matrix = normalised(&model.matrix, &self.readings.through(&model.curves).frames);
        let mut steps = step.iter().copied();
        let relative =
            DMatrix::from_iterator(channels, channels, steps.by_ref().take(matrix.len()));
        Unmixing {
            matrix: &matrix + relative * &matrix,
            curves: model
                .curves
                .iter()
                .map(|curve| curve.bent(&mut steps))
                .collect(),
        }
    }
}
