//! Dequantisation: a density gives no equal samples, so ties are spread before an estimate.
//!
//! Rounding is undone by spreading each value over the step around it, which gives the entropy
//! from before the rounding. A value that holds more than rounding explains, such as the zero of
//! digital silence, is a point mass. Its true entropy is −∞, so it is reported, and given a
//! stated narrow width.

use std::ops::Range;

use rand::{RngExt, SeedableRng};
use rand_distr::Exp1;
use serde::Serialize;

use crate::numeric::Generator;
use crate::numeric::quantile::median;

/// The width given to a point mass, in standard deviations.
pub const POINT_MASS_WIDTH: f64 = 1e-3;

/// Values are equal if their gap is this share of an ordinary one: a computed periodic signal
/// repeats its values only to the last digit or so.
const NEARLY_EQUAL: f64 = 0.01;

/// A point mass holds this share of the samples or more,
const LEAST_SHARE: f64 = 0.005;
/// and this many times as many as the values next to it, give or take chance.
const LEAST_EXCESS: usize = 3;
const CHANCE: usize = 10;

/// So few values, all of them common, are the levels of a digital signal and not a coarse scale.
const MOST_LEVELS: usize = 8;
const COMMON: f64 = 0.02;

/// A value that a share of the samples take exactly.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PointMass {
    pub value: f64,
    pub share: f64,
}

/// What explains the ties in a sample.
#[derive(Clone, Debug, Default)]
pub struct Ties {
    /// The usual distance between values, if most samples were rounded onto the same value as
    /// another.
    pub step: Option<f64>,
    pub point_masses: Vec<PointMass>,
}

/// Equal samples, side by side in a sorted list.
struct Run {
    place: Range<usize>,
    value: f64,
    /// The distances to the next values down and up.
    gaps: [f64; 2],
    /// The most samples that either of those has.
    nearby: usize,
}

/// The runs of two or more `sorted` samples that are within `noise` of the next.
fn runs(sorted: &[f64], noise: f64) -> Vec<Run> {
    let level = |run: &[f64]| (run[run.len() / 2], run.len());
    let is_tie = |a: &f64, b: &f64| b - a <= noise;
    let (mut runs, mut end) = (Vec::new(), 0);
    while let Some(skipped) = sorted[end..]
        .array_windows()
        .position(|[a, b]| is_tie(a, b))
    {
        let start = end + skipped;
        let mut onward = sorted[start..].chunk_by(is_tie).map(level);
        let (value, count) = onward.next().expect("a tie starts here");
        let above = onward.next().unwrap_or((f64::INFINITY, 0));
        let below = sorted[..start].chunk_by(is_tie).next_back();
        let below = below.map_or((f64::NEG_INFINITY, 0), level);
        end = start + count;
        runs.push(Run {
            place: start..end,
            value,
            gaps: [value - below.0, above.0 - value],
            nearby: below.1.max(above.1),
        });
    }
    runs
}

/// Takes `origin` off ascending `samples`, which are not all equal, and spreads their ties: that
/// needs the precision which an offset would use up. `sigma` is their standard deviation.
/// The draws are seeded, so the result is repeatable.
pub fn dequantise(samples: &mut [f64], origin: f64, sigma: f64) -> Ties {
    let total = samples.len() as f64;
    let quartile = |n: usize| samples[n * samples.len() / 4];
    let runs = runs(samples, NEARLY_EQUAL * (quartile(3) - quartile(1)) / total);
    let common = |run: &Run| run.place.len() > CHANCE && run.place.len() as f64 >= COMMON * total;
    let tied: usize = runs.iter().map(|run| run.place.len()).sum();
    let digital = tied == samples.len() && runs.len() <= MOST_LEVELS && runs.iter().all(common);
    samples.iter_mut().for_each(|sample| *sample -= origin);

    let mut rng = Generator::seed_from_u64(0);
    let (mut ties, mut steps, mut rounded) = (Ties::default(), Vec::new(), 0);
    for run in runs {
        let (value, count) = (run.value, run.place.len());
        let (step, share) = (run.gaps[0].min(run.gaps[1]), count as f64 / total);
        // The steps of a companded scale double at most; a longer gap is a value that did not
        // occur.
        let side = |gap: f64| 0.5 * if gap <= 2.0 * step { gap } else { step };
        let [mut from, mut to] = run.gaps.map(side);
        if digital || (share >= LEAST_SHARE && count > LEAST_EXCESS * run.nearby + CHANCE) {
            ties.point_masses.push(PointMass { value, share });
            [from, to] = [0.5 * POINT_MASS_WIDTH * sigma; 2];
        } else {
            steps.push(step);
            rounded += count;
        }
        let low = value - origin - from;
        fill_in_order(&mut samples[run.place], low, from + to, &mut rng);
    }
    if !ties.point_masses.is_empty() {
        // Only a point mass can overlap its neighbours, so this sort has a few runs to merge.
        samples.sort_by(f64::total_cmp);
    }

    let outside_masses = samples.len() - (tied - rounded);
    if 2 * rounded > outside_masses {
        ties.step = Some(median(&mut steps));
    }
    ties
}

/// Fills `samples` with sorted draws from `low` up to `low + width`, whose gaps are exponential.
fn fill_in_order(samples: &mut [f64], low: f64, width: f64, rng: &mut Generator) {
    let mut reached = 0.0;
    let mut advance = || {
        reached += rng.sample::<f64, _>(Exp1);
        reached
    };
    samples.fill_with(&mut advance);
    let scale = width / advance();
    samples.iter_mut().for_each(|x| *x = low + *x * scale);
}

/// Makes spread samples strictly ascending, where the precision of `f64` has left ties.
pub fn make_strict(samples: &mut [f64]) {
    for n in 1..samples.len() {
        if samples[n] <= samples[n - 1] {
            samples[n] = samples[n - 1].next_up();
        }
    }
}
