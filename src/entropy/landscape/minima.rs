//! Finding the minima of a function of an angle, with period π.

use std::f64::consts::PI;

use rayon::prelude::*;

use super::{Kind, Minimum};

/// The minima of `entropy`, which has `values` at `angles`, all marked as mixing.
/// `significant` is given the indices of each minimum and of its saddle.
pub fn find(
    angles: &[f64],
    values: &[f64],
    tolerance: f64,
    significant: impl Fn(usize, usize) -> bool + Sync,
    entropy: impl Fn(f64) -> f64 + Sync,
) -> Vec<Minimum> {
    let minimum = |(lowest, saddle): (usize, usize)| {
        let (theta, entropy) = refine(angles, lowest, values[lowest], tolerance, &entropy);
        Minimum {
            theta,
            entropy,
            kind: Kind::Mixing,
            depth: values[saddle] - entropy,
        }
    };
    let all = with_saddles(values).into_par_iter();
    all.filter(|&(a, b)| significant(a, b))
        .map(minimum)
        .collect()
}

/// Every local minimum of a periodic scan, with its saddle: the highest point on the easiest way
/// to a lower minimum, or for the lowest, the highest of all.
fn with_saddles(values: &[f64]) -> Vec<(usize, usize)> {
    let count = values.len();
    // Ties go to the earlier index, so that a plateau is one minimum.
    let lower = |a: usize, b: usize| (values[a], a) < (values[b], b);
    let minimum = |lowest: usize| {
        let climb = |stride: usize| {
            let path = (1..count).map(|step| (lowest + step * stride) % count);
            let above = path.take_while(|&index| lower(lowest, index));
            above.max_by(|&a, &b| values[a].total_cmp(&values[b]))
        };
        let (ahead, behind) = (climb(1)?, climb(count - 1)?);
        Some((lowest, if lower(ahead, behind) { ahead } else { behind }))
    };
    (0..count).filter_map(minimum).collect()
}

/// Golden-section search from the scanned minimum `index` of ascending `angles`, until it is
/// known to `tolerance`. Returns an angle in [0, π) and its value, which is never above `value`.
fn refine(
    angles: &[f64],
    index: usize,
    mut value: f64,
    tolerance: f64,
    f: impl Fn(f64) -> f64,
) -> (f64, f64) {
    const GOLDEN: f64 = 0.381_966_011_250_105;
    let mut best = angles[index];
    let before = angles.get(index.wrapping_sub(1));
    let mut low = before.copied().unwrap_or(angles[angles.len() - 1] - PI);
    let mut high = angles.get(index + 1).copied().unwrap_or(angles[0] + PI);
    while high - low > tolerance {
        let far_end = if high - best > best - low { high } else { low };
        let mut trial = best + GOLDEN * (far_end - best);
        let found = f(trial);
        // A gain within rounding must not move a minimum off an exact angle.
        if found < value - 1e-11 {
            (best, trial, value) = (trial, best, found);
        }
        if trial > best {
            high = trial
        } else {
            low = trial
        }
    }
    (best.rem_euclid(PI), value)
}

/// The distance between two directions.
pub fn apart(a: f64, b: f64) -> f64 {
    let turn = (a - b).rem_euclid(PI);
    turn.min(PI - turn)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minimum_is_measured_against_its_lowest_way_out() {
        let found = with_saddles(&[0.0, 9.0, 3.0, 3.0, 5.0, 1.0, 7.0]);
        assert_eq!(found, [(0, 1), (2, 4), (5, 6)]);
    }

    #[test]
    fn refining_crosses_the_end_of_the_period() {
        let f = |theta: f64| apart(theta, -0.1).powi(2);
        let (theta, _) = refine(&[0.0, 1.0, 2.0], 0, f(0.0), 1e-6, f);
        assert!((theta - (PI - 0.1)).abs() < 1e-5);
    }
}
