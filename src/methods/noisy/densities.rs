//! EM for the mixing, the noise and the sources' densities (Attias, 1999).
//!
//! Covariances alone often leave a quiet channel's noise uncertain by a factor of five. The shapes
//! of the densities settle it, but along a direction in which plain EM takes thousands of steps.
//! With Nesterov's momentum it takes about a hundred.

use fearless_simd::dispatch;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::factors::LEAST_NOISE;
use crate::model::noisy::{Mode, Posterior, Prior};
use crate::model::recovery::Recovery;
use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Lanes};
use crate::recording::Progress;

/// Frames that one thread sums at a time: a whole number of lanes.
const RUN: usize = 64 * LANES;
/// No mode of a unit-variance source gets narrower or rarer than these.
const LEAST_VARIANCE: f64 = 1e-3;
const LEAST_WEIGHT: f64 = 1e-4;

/// The mixing of sources of unit variance, the variance of each channel's noise, and each
/// source's density.
#[derive(Clone)]
pub struct Sources {
    pub mixing: DMatrix<f64>,
    pub noise: DVector<f64>,
    pub priors: Vec<Prior>,
}

/// A first density for a source of unit variance, from a noisy estimate of it.
pub fn first_prior(estimate: &DVector<f64>) -> Prior {
    let moment = |order: i32| estimate.map(|y| y.powi(order)).mean();
    let lean = (moment(3) / moment(2).powf(1.5)).clamp(-2.0, 2.0);
    let modes = if moment(4) > 3.0 * moment(2).powi(2) {
        [
            (0.4, -0.3 * lean, 0.2),
            (0.45, 0.05 * lean, 0.8),
            (0.15, 0.65 * lean, 2.5),
        ]
    } else {
        [(0.35, -1.1, 0.15), (0.3, 0.0, 0.15), (0.35, 1.1, 0.15)]
    };
    modes.map(|(weight, mean, variance)| Mode {
        weight,
        mean,
        variance,
    })
}

/// Expected sums over frames.
struct Sums {
    /// Of x sᵀ.
    cross: DMatrix<f64>,
    /// Of s sᵀ.
    square: DMatrix<f64>,
    /// Of 1, s and s², in each mode of each source.
    modes: DMatrix<f64>,
}

impl Sources {
    /// Takes `steps` steps on centred `frames`, a whole number of lanes of columns.
    pub fn improved(
        mut self,
        frames: &DMatrix<f64>,
        steps: usize,
        progress: &dyn Progress,
    ) -> Self {
        let powers = frames.map(|x| x * x).column_mean();
        let mut ahead = self.clone();
        for step in 0..steps {
            progress.report("fitting", step as u64, Some(steps as u64));
            let Some(next) = ahead.step(frames, &powers) else {
                break;
            };
            ahead = next.beyond(&self, step as f64 / (step + 3) as f64);
            self = next;
        }
        self
    }

    /// One step of EM, where `powers` are the channels' mean squares.
    fn step(&self, frames: &DMatrix<f64>, powers: &DVector<f64>) -> Option<Self> {
        let channels = frames.nrows();
        let posterior = Posterior::new(&self.mixing, &self.noise.map(f64::sqrt), &self.priors);
        let run = |frames: &[f64]| dispatch!(cpu::level(), _simd => sum(posterior.clone(), frames, channels));
        let runs: Vec<Sums> = frames
            .as_slice()
            .par_chunks(RUN * channels)
            .map(run)
            .collect();
        let mean = |part: fn(&Sums) -> &DMatrix<f64>| {
            runs.iter().map(part).sum::<DMatrix<f64>>() / frames.ncols() as f64
        };
        let (cross, square, modes) = (mean(|s| &s.cross), mean(|s| &s.square), mean(|s| &s.modes));

        // Rescaling the sources to unit variance changes no likelihood.
        let levels = square.diagonal().map(f64::sqrt);
        let mode = |source: usize, mode: usize| {
            let (sums, level) = (modes.column(3 * source + mode), levels[source]);
            let weight = sums[0].max(LEAST_WEIGHT);
            let mean = sums[1] / weight / level;
            let variance = (sums[2] / weight / (level * level) - mean * mean).max(LEAST_VARIANCE);
            Mode {
                weight,
                mean,
                variance,
            }
        };
        let mixing = &cross * square.cholesky()?.inverse();
        let noise = powers - mixing.component_mul(&cross).column_sum();
        Some(Self {
            mixing: mixing * DMatrix::from_diagonal(&levels),
            noise: noise.map(|variance| variance.max(LEAST_NOISE)),
            priors: (0..levels.len())
                .map(|source| [0, 1, 2].map(|index| mode(source, index)))
                .collect(),
        })
    }

    /// These parameters, carried on by `momentum` times their change since `before`.
    fn beyond(&self, before: &Self, momentum: f64) -> Self {
        let linear = |now: f64, before: f64| now + momentum * (now - before);
        let positive = |now: f64, before: f64| now * (now / before).powf(momentum);
        let prior = |(now, before): (&Prior, &Prior)| {
            [0, 1, 2].map(|index| Mode {
                weight: positive(now[index].weight, before[index].weight),
                mean: linear(now[index].mean, before[index].mean),
                variance: positive(now[index].variance, before[index].variance),
            })
        };
        Self {
            mixing: self.mixing.zip_map(&before.mixing, linear),
            noise: self.noise.zip_map(&before.noise, positive),
            priors: self.priors.iter().zip(&before.priors).map(prior).collect(),
        }
    }
}

#[inline(always)]
fn sum(mut posterior: Posterior, frames: &[f64], channels: usize) -> Sums {
    let size = posterior.beliefs.len();
    let (mut seen, mut means) = (vec![Lanes::ZERO; channels], vec![Lanes::ZERO; size]);
    let (mut cross, mut square) = (
        vec![Lanes::ZERO; channels * size],
        vec![Lanes::ZERO; size * size],
    );
    let mut modes = vec![[Lanes::ZERO; 3]; 3 * size];
    for batch in frames.chunks_exact(channels * LANES) {
        for (row, lanes) in seen.iter_mut().enumerate() {
            *lanes = Lanes::gather(batch[row..].iter().step_by(channels).copied());
        }
        posterior.recover(&mut seen, &mut means);
        posterior.widen();
        for (column, &mean) in means.iter().enumerate() {
            for row in 0..channels {
                cross[column * channels + row] += seen[row] * mean;
            }
            for (row, &other) in means.iter().enumerate() {
                let entry = column * size + row;
                square[entry] += other * mean + posterior.covariance[entry];
            }
        }
        for (sums, belief) in modes.iter_mut().zip(posterior.beliefs.iter().flatten()) {
            sums[0] += belief.probability;
            sums[1] += belief.probability * belief.mean;
            sums[2] += belief.probability * (belief.mean * belief.mean + belief.variance);
        }
    }
    let summed = |rows: usize, lanes: &[Lanes]| {
        DMatrix::from_iterator(
            rows,
            lanes.len() / rows,
            lanes.iter().map(|lanes| lanes.sum()),
        )
    };
    Sums {
        cross: summed(channels, &cross),
        square: summed(size, &square),
        modes: summed(3, modes.as_flattened()),
    }
}
