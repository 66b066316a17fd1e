//! Nonlinear compensation: curves that undo the sensors' distortion, learned by maximum likelihood.
//!
//! Whatever model the straightened channels g(x) are given, the loss of the readings x is that
//! model's loss less Σ log g′. This module adds that term, and carries the gradient back to g.

use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::excerpt::{sorted, subtract_mean};
use crate::model::{Curve, exprel, locate};
use crate::numeric::bhhh::{Assessment, roughness};

/// Knots lie at quantiles that a Gaussian has this many standard deviations apart.
const KNOT_SPACING: f64 = 0.33;
/// The weight of a log slope's roughness along that Gaussian axis, in nats.
const STIFFNESS: f64 = 3.0;
const FRAMES_A_JOB: usize = 2048;

/// Frames of distorted channels.
pub struct Readings {
    /// A column a frame.
    pub frames: DMatrix<f64>,
    axes: Vec<Axis>,
}

/// Readings through some curves.
pub struct Compensated {
    /// A column a frame, less `mean`.
    pub frames: DMatrix<f64>,
    pub mean: DVector<f64>,
}

impl Readings {
    pub fn new(frames: DMatrix<f64>) -> Self {
        let axes = frames
            .row_iter()
            .map(|row| Axis::new(sorted(row.iter().copied())));
        Self {
            axes: axes.collect(),
            frames,
        }
    }

    pub fn straight_curves(&self) -> Vec<Curve> {
        self.axes
            .iter()
            .map(|axis| Curve::straight(axis.knots.clone()))
            .collect()
    }

    /// Curves that make each channel Gaussian.
    pub fn gaussianising_curves(&self) -> Vec<Curve> {
        self.axes.iter().map(Axis::gaussianising).collect()
    }

    pub fn through(&self, curves: &[Curve]) -> Compensated {
        let mut frames = self.frames.clone();
        let jobs = frames
            .as_mut_slice()
            .par_chunks_mut(FRAMES_A_JOB * curves.len());
        jobs.for_each(|values| {
            let pairs = values.iter_mut().zip(curves.iter().cycle());
            pairs.for_each(|(x, curve)| *x = curve.at(*x));
        });
        let mean = subtract_mean(&mut frames);
        Compensated { frames, mean }
    }

    /// The curves' part of a loss, whose other part has the gradient `pull` by `straight`.
    /// The parameters are `others`, whose scores at a frame `score_others` fills in, and then each
    /// curve's log slopes.
    pub fn assess(
        &self,
        curves: &[Curve],
        straight: &Compensated,
        pull: &DMatrix<f64>,
        others: usize,
        score_others: impl Fn(usize, &mut [f64]) + Sync,
    ) -> Assessment {
        let slopes: Vec<Sensitivity> = curves.iter().map(Sensitivity::new).collect();
        let parameters = others + self.axes.iter().map(|axis| axis.knots.len()).sum::<usize>();
        let weights = vec![1.0; self.frames.ncols()];
        let mut assessment = Assessment::of_frames(parameters, &weights, |frames, scores, _| {
            let mut loss = 0.0;
            for (frame, mut score) in frames.zip(scores.column_iter_mut()) {
                let (of_others, mut rest) = score.as_mut_slice().split_at_mut(others);
                score_others(frame, of_others);
                for (channel, slopes) in slopes.iter().enumerate() {
                    let own;
                    (own, rest) = rest.split_at_mut(slopes.at_knots.len());
                    let at = (channel, frame);
                    let value = straight.frames[at] + straight.mean[channel];
                    loss -= slopes.score(self.frames[at], value, pull[at], own);
                }
            }
            loss
        });
        let mut first = others;
        for (axis, curve) in self.axes.iter().zip(curves) {
            assessment.penalise(
                first,
                curve.log_slopes(),
                &(roughness(&axis.normal) * STIFFNESS),
            );
            first += axis.knots.len();
        }
        assessment
    }

    /// Whether curves that lower the loss by `gain` nats are worth having. No model of real sources
    /// is exact, so they must also gain `least` nats a frame and channel, however many frames.
    pub fn justify(&self, gain: f64, least: f64) -> bool {
        let (channels, frames) = (self.axes.len() as f64, self.frames.ncols() as f64);
        // The Bayesian information criterion, with half of the knots taken as free.
        let by_chance = 0.25 * self.axes[0].knots.len() as f64 * frames.ln();
        gain / channels > by_chance.max(least * frames)
    }
}

/// The curve as it is saved, and what its values were divided by to give it a slope of 1 at 0.
///
/// It gets a gentle slope beyond its knots. A saturated sensor's inverse ends very steeply, and
/// would blow up any later reading that falls just outside the fitted ones.
pub fn finished(curve: &Curve) -> (Curve, f64) {
    let (knots, log_slopes) = (curve.knots(), curve.log_slopes());
    let last = knots.len() - 1;
    let ends = [
        2.0 * knots[0] - knots[1],
        2.0 * knots[last] - knots[last - 1],
    ];
    let overall = ((curve.at(knots[last]) - curve.at(knots[0])) / (knots[last] - knots[0])).ln();
    let beyond = [log_slopes[0].min(overall), log_slopes[last].min(overall)];
    let (knot, along) = locate(knots, 0.0);
    let at_zero = log_slopes[knot] + along * (log_slopes[knot + 1] - log_slopes[knot]);
    let log_slopes = [&beyond[..1], log_slopes, &beyond[1..]].concat();
    let levelled = log_slopes.iter().map(|log_slope| log_slope - at_zero);
    (
        Curve::new([&ends[..1], knots, &ends[1..]].concat(), levelled),
        at_zero.exp(),
    )
}

/// Where one channel's curve may bend.
struct Axis {
    knots: Vec<f64>,
    /// The value of a unit Gaussian at each knot's quantile.
    normal: Vec<f64>,
}

impl Axis {
    fn new(readings: Vec<f64>) -> Self {
        let last = (readings.len() - 1) as f64;
        let share = |z: f64| 0.5 * libm::erfc(-z / std::f64::consts::SQRT_2);
        let reach = (1..)
            .find(|&k| share(-f64::from(k) * KNOT_SPACING) * last < 1.0)
            .unwrap_or(1);
        let mut points: Vec<(f64, f64)> = (-reach..=reach)
            .map(|knot| f64::from(knot) * KNOT_SPACING)
            .map(|z| (readings[(share(z) * last).round() as usize], z))
            .collect();
        points.dedup_by_key(|point| point.0);
        if let [(only, z)] = points[..] {
            points.push((only + 1.0, z + 1.0));
        }
        let (knots, normal) = points.into_iter().unzip();
        Self { knots, normal }
    }

    fn gaussianising(&self) -> Curve {
        let chord = |k: usize| {
            ((self.normal[k + 1] - self.normal[k]) / (self.knots[k + 1] - self.knots[k])).ln()
        };
        let last = self.knots.len() - 1;
        let log_slopes =
            (0..=last).map(|k| 0.5 * (chord(k.saturating_sub(1)) + chord(k.min(last - 1))));
        Curve::new(self.knots.clone(), log_slopes)
    }
}

/// How a curve's values change with its log slopes.
struct Sensitivity<'a> {
    curve: &'a Curve,
    /// The curve at each knot, and there its derivative by each log slope.
    at_knots: Vec<(f64, Vec<f64>)>,
}

impl<'a> Sensitivity<'a> {
    fn new(curve: &'a Curve) -> Self {
        const NUDGE: f64 = 1e-6;
        let count = curve.knots().len();
        let nudged = |knot: usize| curve.bent((0..count).map(|k| NUDGE * f64::from(k == knot)));
        let nudged: Vec<Curve> = (0..count).map(nudged).collect();
        let at_knot = |&x: &f64| {
            let value = curve.at(x);
            (
                value,
                nudged
                    .iter()
                    .map(|other| (other.at(x) - value) / NUDGE)
                    .collect(),
            )
        };
        Self {
            curve,
            at_knots: curve.knots().iter().map(at_knot).collect(),
        }
    }

    /// Fills `scores` with the gradient of `weight` · g − log g′ at `x`, where g is `value`, and
    /// returns log g′.
    fn score(&self, x: f64, value: f64, weight: f64, scores: &mut [f64]) -> f64 {
        let (knot, along) = locate(self.curve.knots(), x);
        let (at_knot, slopes) = &self.at_knots[knot];
        for (score, slope) in scores.iter_mut().zip(slopes) {
            *score = weight * slope;
        }
        // The rise since the knot is shared between two log slopes, about its centre of mass.
        let log_slopes = &self.curve.log_slopes()[knot..];
        let growth = along * (log_slopes[1] - log_slopes[0]);
        let middle = if growth.abs() < 1e-4 {
            0.5
        } else {
            (exprel(-growth).recip() - 1.0) / growth
        };
        let rise = weight * (value - at_knot);
        scores[knot] += rise * (1.0 - along * middle) - (1.0 - along);
        scores[knot + 1] += rise * along * middle - along;
        log_slopes[0] + growth
    }
}
