//! Gaussian modes fitted to a sample by EM, as many as the Bayesian information criterion asks for.

use super::stated::{Kernel, Mode};

const MOST_MODES: usize = 12;
/// The search ends after this many further modes have not helped.
const PATIENCE: usize = 2;
/// EM steps that choose which mode to split, and the most that then settle the choice.
const TRIAL_STEPS: usize = 20;
const FINAL_STEPS: usize = 300;
/// EM stops when a step gains fewer nats a sample.
const SETTLED: f64 = 1e-7;

/// Neighbouring samples are pooled, so that EM costs the same for any length: into about this
/// many pools, none wider than this many standard deviations.
const POOLS: usize = 400;
const POOL_WIDTH: f64 = 0.05;

/// The share, mean and variance of a pool or a mode.
#[derive(Clone, Copy, Default)]
struct Moments {
    weight: f64,
    mean: f64,
    variance: f64,
}

/// The modes of a standardised, strictly ascending sample.
pub fn fit(sorted: &[f64]) -> Vec<Mode> {
    let (pools, samples) = (pool(sorted), sorted.len() as f64);
    // Each mode has three parameters.
    let penalty = 1.5 * samples.ln() / samples;
    let whole = Moments {
        weight: 1.0,
        mean: 0.0,
        variance: 1.0,
    };
    let mut best = settle(&pools, vec![whole], FINAL_STEPS, samples);
    let mut last = best.clone();
    while last.1.len() < MOST_MODES.min(best.1.len() + PATIENCE) {
        let splits = (0..last.1.len()).map(|mode| split(&last.1, mode));
        let trials = splits.map(|modes| settle(&pools, modes, TRIAL_STEPS, samples));
        let (_, modes) = trials
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .expect("there is a mode");
        last = settle(&pools, modes, FINAL_STEPS, samples);
        if last.0 - best.0 > penalty * (last.1.len() - best.1.len()) as f64 {
            best = last.clone();
        }
    }
    let mode = |m: &Moments| Mode::new(m.mean, m.weight, Kernel::Gaussian, m.variance.sqrt());
    best.1.iter().map(mode).collect()
}

fn pool(sorted: &[f64]) -> Vec<Moments> {
    let mut pools = Vec::new();
    for mut rest in sorted.chunks(sorted.len().div_ceil(POOLS)) {
        while let Some(&first) = rest.first() {
            let pooled;
            (pooled, rest) = rest.split_at(rest.partition_point(|&y| y <= first + POOL_WIDTH));
            let (mean, sigma) = super::mean_and_sigma(pooled);
            let weight = pooled.len() as f64 / sorted.len() as f64;
            pools.push(Moments {
                weight,
                mean,
                variance: sigma * sigma,
            });
        }
    }
    pools
}

/// `modes` with one of them halved, keeping its mean and variance.
fn split(modes: &[Moments], index: usize) -> Vec<Moments> {
    let mode = modes[index];
    let half = |shift: f64| Moments {
        weight: 0.5 * mode.weight,
        mean: mode.mean + shift * mode.variance.sqrt(),
        variance: (1.0 - shift * shift) * mode.variance,
    };
    [
        &modes[..index],
        &[half(-0.85), half(0.85)],
        &modes[index + 1..],
    ]
    .concat()
}

/// Runs EM. Returns the mean log likelihood, but for a constant, and the modes.
fn settle(
    pools: &[Moments],
    mut modes: Vec<Moments>,
    steps: usize,
    samples: f64,
) -> (f64, Vec<Moments>) {
    let mut likelihood = f64::NEG_INFINITY;
    let mut shares = vec![0.0; modes.len()];
    for _ in 0..steps {
        let heights: Vec<f64> = modes
            .iter()
            .map(|m| m.weight.ln() - 0.5 * m.variance.ln())
            .collect();
        let (mut sums, mut reached) = (vec![Moments::default(); modes.len()], 0.0);
        let spread =
            |pool: &Moments, mode: &Moments| (pool.mean - mode.mean).powi(2) + pool.variance;
        for pool in pools {
            for ((share, mode), height) in shares.iter_mut().zip(&modes).zip(&heights) {
                *share = height - 0.5 * spread(pool, mode) / mode.variance;
            }
            let top = shares.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            shares
                .iter_mut()
                .for_each(|share| *share = (*share - top).exp());
            let total: f64 = shares.iter().sum();
            reached += pool.weight * (top + total.ln());
            for ((sum, mode), share) in sums.iter_mut().zip(&modes).zip(&shares) {
                let weight = pool.weight * share / total;
                sum.weight += weight;
                sum.mean += weight * (pool.mean - mode.mean);
                sum.variance += weight * spread(pool, mode);
            }
        }
        for (mode, sum) in modes.iter_mut().zip(&sums) {
            let weight = sum.weight.max(f64::MIN_POSITIVE);
            let shift = sum.mean / weight;
            // A mode is no narrower than its samples are far apart, or it would close on one.
            let least = (weight * samples).max(1.0).powi(-2).max(1e-12);
            let variance = (sum.variance / weight - shift * shift).max(least);
            *mode = Moments {
                weight,
                mean: mode.mean + shift,
                variance,
            };
        }
        let gain = reached - std::mem::replace(&mut likelihood, reached);
        if gain.abs() < SETTLED {
            break;
        }
    }
    (likelihood, modes)
}
