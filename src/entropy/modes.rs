//! Gaussian modes fitted to a sample by EM, as many as the Bayesian information criterion asks for.

use super::stated::{Kernel, Mixture, Mode};

const MOST_MODES: usize = 12;
/// The search ends after this many further modes have not helped.
const PATIENCE: usize = 2;
/// EM steps that choose which mode to split, and the most that then refine it.
const TRIAL_STEPS: usize = 20;
const FINAL_STEPS: usize = 300;
/// EM stops when a step gains fewer nats a sample.
const TOLERANCE: f64 = 1e-7;

/// Neighbouring samples are binned, so that EM costs the same for any length: into about this
/// many bins, none wider than this many standard deviations.
const BINS: usize = 400;
const BIN_WIDTH: f64 = 0.05;

/// The share, mean and variance of a bin or a mode.
#[derive(Clone, Copy, Default)]
struct Moments {
    weight: f64,
    mean: f64,
    variance: f64,
}

/// The modes of a standardised, strictly ascending sample, back at its `mean` and `sigma`.
pub fn fit(sorted: &[f64], mean: f64, sigma: f64) -> Mixture {
    let (bins, samples) = (bin(sorted), sorted.len() as f64);
    // Each mode has three parameters.
    let penalty = 1.5 * samples.ln() / samples;
    let whole = Moments {
        weight: 1.0,
        mean: 0.0,
        variance: 1.0,
    };
    let mut best = em(&bins, vec![whole], FINAL_STEPS, samples);
    let mut last = best.clone();
    while last.1.len() < MOST_MODES.min(best.1.len() + PATIENCE) {
        let splits = (0..last.1.len()).map(|mode| split(&last.1, mode));
        let trials = splits.map(|modes| em(&bins, modes, TRIAL_STEPS, samples));
        let (_, modes) = trials
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .expect("there is a mode");
        last = em(&bins, modes, FINAL_STEPS, samples);
        if last.0 - best.0 > penalty * (last.1.len() - best.1.len()) as f64 {
            best = last.clone();
        }
    }
    let mode = |m: &Moments| {
        let width = sigma * m.variance.sqrt();
        Mode::new(mean + sigma * m.mean, m.weight, Kernel::Gaussian, width)
    };
    Mixture::merged(best.1.iter().map(mode).collect())
}

fn bin(sorted: &[f64]) -> Vec<Moments> {
    let mut bins = Vec::new();
    for mut rest in sorted.chunks(sorted.len().div_ceil(BINS)) {
        while let Some(&first) = rest.first() {
            let binned;
            (binned, rest) = rest.split_at(rest.partition_point(|&y| y <= first + BIN_WIDTH));
            let (mean, sigma) = super::mean_and_sigma(binned);
            let weight = binned.len() as f64 / sorted.len() as f64;
            bins.push(Moments {
                weight,
                mean,
                variance: sigma * sigma,
            });
        }
    }
    bins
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
fn em(
    bins: &[Moments],
    mut modes: Vec<Moments>,
    steps: usize,
    samples: f64,
) -> (f64, Vec<Moments>) {
    let mut likelihood = f64::NEG_INFINITY;
    let mut posteriors = vec![0.0; modes.len()];
    for _ in 0..steps {
        let heights: Vec<f64> = modes
            .iter()
            .map(|m| m.weight.ln() - 0.5 * m.variance.ln())
            .collect();
        let (mut sums, mut reached) = (vec![Moments::default(); modes.len()], 0.0);
        let spread = |bin: &Moments, mode: &Moments| (bin.mean - mode.mean).powi(2) + bin.variance;
        for bin in bins {
            for ((posterior, mode), height) in posteriors.iter_mut().zip(&modes).zip(&heights) {
                *posterior = height - 0.5 * spread(bin, mode) / mode.variance;
            }
            let top = posteriors.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            posteriors
                .iter_mut()
                .for_each(|posterior| *posterior = (*posterior - top).exp());
            let total: f64 = posteriors.iter().sum();
            reached += bin.weight * (top + total.ln());
            for ((sum, mode), posterior) in sums.iter_mut().zip(&modes).zip(&posteriors) {
                let weight = bin.weight * posterior / total;
                sum.weight += weight;
                sum.mean += weight * (bin.mean - mode.mean);
                sum.variance += weight * spread(bin, mode);
            }
        }
        for (mode, sum) in modes.iter_mut().zip(&sums) {
            let weight = sum.weight.max(f64::MIN_POSITIVE);
            let shift = sum.mean / weight;
            // A mode is no narrower than its samples are far apart, or it would collapse onto one.
            let least = (weight * samples).max(1.0).powi(-2).max(1e-12);
            let variance = (sum.variance / weight - shift * shift).max(least);
            *mode = Moments {
                weight,
                mean: mode.mean + shift,
                variance,
            };
        }
        let gain = reached - std::mem::replace(&mut likelihood, reached);
        if gain.abs() < TOLERANCE {
            break;
        }
    }
    (likelihood, modes)
}
