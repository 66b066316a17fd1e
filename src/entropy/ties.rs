//! Equal samples, which no density can produce, made into samples of one.
//!
//! Rounding is undone by spreading each value over the step around it, which gives the entropy
//! from before the rounding. A value that holds more than rounding explains, such as the zero of
//! digital silence, is a point mass. Its true entropy is −∞, so it is reported, and given a
//! stated narrow width.

use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use serde::Serialize;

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
    /// The usual distance between values, if most samples were rounded onto the same value as another.
    pub step: Option<f64>,
    pub point_masses: Vec<PointMass>,
}

/// Makes ascending `samples`, which are not all equal, strictly ascending. `sigma` is their
/// standard deviation. The draws are seeded, so the result is repeatable.
pub fn spread(samples: &mut [f64], sigma: f64) -> Ties {
    let total = samples.len() as f64;
    let quartile = |n: usize| samples[n * samples.len() / 4];
    let noise = NEARLY_EQUAL * (quartile(3) - quartile(1)) / total;
    let runs = samples.chunk_by(|a, b| b - a <= noise);
    let levels: Vec<(f64, usize)> = runs.map(|run| (run[run.len() / 2], run.len())).collect();
    let common = |&(_, count): &(f64, usize)| count > CHANCE && count as f64 >= COMMON * total;
    let digital = levels.len() <= MOST_LEVELS && levels.iter().all(common);

    let mut rng = SmallRng::seed_from_u64(0);
    let (mut ties, mut steps, mut rounded) = (Ties::default(), Vec::new(), 0);
    let mut rest = &mut *samples;
    for (index, &(value, count)) in levels.iter().enumerate() {
        let run = rest
            .split_off_mut(..count)
            .expect("the runs cover the samples");
        if count == 1 {
            continue;
        }
        let neighbours = [index.wrapping_sub(1), index + 1].map(|n| levels.get(n));
        let [below, above] = neighbours.map(|n| n.map_or(f64::INFINITY, |n| (n.0 - value).abs()));
        let nearby = neighbours.iter().flatten().map(|n| n.1).max().unwrap_or(0);
        let (step, share) = (below.min(above), count as f64 / total);
        // The steps of a companded scale double at most; a longer gap is a value that did not occur.
        let side = |gap: f64| 0.5 * if gap <= 2.0 * step { gap } else { step };
        let (mut from, mut to) = (side(below), side(above));
        if digital || (share >= LEAST_SHARE && count > LEAST_EXCESS * nearby + CHANCE) {
            ties.point_masses.push(PointMass { value, share });
            [from, to] = [0.5 * POINT_MASS_WIDTH * sigma; 2];
        } else {
            steps.push(step);
            rounded += count;
        }
        run.fill_with(|| value - from + (from + to) * rng.random::<f64>());
        super::sort(run);
    }
    if levels.len() < samples.len() {
        // Only a point mass can overlap its neighbours, so this sort has a few runs to merge.
        samples.sort_by(f64::total_cmp);
    }
    // Only a step near the precision of f64 leaves any ties.
    for n in 1..samples.len() {
        samples[n] = samples[n].max(samples[n - 1].next_up());
    }

    let in_masses: f64 = ties
        .point_masses
        .iter()
        .map(|mass| mass.share * total)
        .sum();
    if rounded as f64 > 0.5 * (total - in_masses) && !steps.is_empty() {
        let middle = steps.len() / 2;
        ties.step = Some(*steps.select_nth_unstable_by(middle, f64::total_cmp).1);
    }
    ties
}
