//! Entropy from the gaps between order statistics (Vasicek, 1976).
//!
//! It needs no bandwidth and follows sharp edges and narrow modes, which suits a search for the
//! deepest of several minima.

use crate::numeric::quantile::range;

/// Samples are sorted as integers of two digits of this many bits: two passes of a radix sort.
const DIGIT_BITS: u32 = 11;
const DIGITS: usize = 1 << DIGIT_BITS;
const TOP_KEY: f32 = (DIGITS * DIGITS - 1) as f32;

/// No gap counts as less than this share of a typical one, so that ties cost a bounded amount.
const TIE_FLOOR: f64 = 0.01;

/// The m-spacing entropy of finite `samples` in nats, with m = √n. Made for a few thousand samples.
///
/// Values are resolved to 2⁻²² of their range. Only a constant sample gives −∞.
pub fn entropy(samples: &[f32]) -> f64 {
    let (low, high) = range(samples);
    let keys_per_unit = TOP_KEY / (high - low);
    if samples.len() < 2 || !keys_per_unit.is_finite() {
        return f64::NEG_INFINITY;
    }
    let keys = sorted_keys(samples, low, keys_per_unit);
    let n = keys.len();
    let reach = (n.isqrt() / 2).max(1);

    let sum = |keys: &[u32]| keys.iter().map(|&key| u64::from(key)).sum::<u64>();
    let deviation = (sum(&keys[n - n / 2..]) - sum(&keys[..n / 2])) as f64 / n as f64;
    let floor = (TIE_FLOOR * deviation / n as f64).max(0.5 / reach as f64);
    of_sorted(&keys, reach, floor) - f64::from(keys_per_unit).ln()
}

/// The entropy of ascending values, from the gap that spans `reach` neighbours on each side of
/// each. Unbiased for a uniform law. Neighbours count as at least `floor` apart on average.
///
/// `reach` is from 1 to half the length, and gaps must be within 10^±19.
pub fn of_sorted<T: Copy + Into<f64>>(sorted: &[T], reach: usize, floor: f64) -> f64 {
    let (n, width) = (sorted.len(), 2 * reach);
    let gap = |low: T, high: T, width: usize| (high.into() - low.into()).max(floor * width as f64);

    // One logarithm serves a product of 16 gaps.
    let runs = sorted[..n - width]
        .chunks(16)
        .zip(sorted[width..].chunks(16));
    let products = runs.map(|(lows, highs)| {
        let gaps = lows.iter().zip(highs);
        gaps.map(|(&low, &high)| gap(low, high, width))
            .product::<f64>()
    });
    let inner = products.map(f64::ln).sum::<f64>() - (n - width) as f64 * digamma(width);

    let cut_short = (reach..width).map(|width| {
        let first = gap(sorted[0], sorted[width], width);
        let last = gap(sorted[n - 1 - width], sorted[n - 1], width);
        (first * last).ln() - 2.0 * digamma(width)
    });
    (inner + cut_short.sum::<f64>()) / n as f64 + digamma(n + 1)
}

/// ψ(k), the mean logarithm of a sum of k unit exponentials, to within 1e-6.
pub fn digamma(k: usize) -> f64 {
    const SERIES_FROM: usize = 8;
    let x = k.max(SERIES_FROM) as f64;
    let steps_down: f64 = (k..SERIES_FROM).map(|j| 1.0 / j as f64).sum();
    x.ln() - 0.5 / x - 1.0 / (12.0 * x * x) + 1.0 / (120.0 * x.powi(4)) - steps_down
}

fn sorted_keys(samples: &[f32], low: f32, keys_per_unit: f32) -> Vec<u32> {
    // Adding 2²³ leaves the rounded integer in the mantissa, and vectorises where a cast does not.
    const ROUNDER: f32 = (1 << 23) as f32;
    let key = |x: &f32| ((x - low) * keys_per_unit + ROUNDER).to_bits() - ROUNDER.to_bits();
    let mut keys: Vec<u32> = samples.iter().map(|x| key(x).min(TOP_KEY as u32)).collect();
    let digit = |key: u32, place: usize| (key >> (place as u32 * DIGIT_BITS)) as usize % DIGITS;

    let mut starts = [[0u32; 2]; DIGITS];
    for &key in &keys {
        starts[digit(key, 0)][0] += 1;
        starts[digit(key, 1)][1] += 1;
    }
    let mut before = [0; 2];
    for start in &mut starts {
        (*start, before) = (before, [before[0] + start[0], before[1] + start[1]]);
    }
    let mut spare = vec![0; keys.len()];
    for place in 0..2 {
        for &key in &keys {
            let next = &mut starts[digit(key, place)][place];
            spare[*next as usize] = key;
            *next += 1;
        }
        std::mem::swap(&mut keys, &mut spare);
    }
    keys
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;
    use crate::numeric::Generator;

    #[test]
    fn uniform_and_gaussian_samples_give_their_entropies() {
        let mut rng = Generator::seed_from_u64(1);
        let uniform: Vec<f32> = (0..2000).map(|_| rng.random_range(5.0..9.0)).collect();
        let gaussian: Vec<f32> = (0..2000).map(|_| rng.sample(StandardNormal)).collect();
        assert!((entropy(&uniform) - 4f64.ln()).abs() < 0.01);
        assert!((entropy(&gaussian) - 1.419).abs() < 0.05);
    }

    #[test]
    fn ties_give_a_finite_value_that_follows_the_scale() {
        let binary: Vec<f32> = (0..2000).map(|n| (n % 2) as f32).collect();
        let doubled: Vec<f32> = binary.iter().map(|x| 2.0 * x).collect();
        assert!((-6.0..-2.0).contains(&entropy(&binary)));
        assert!((entropy(&doubled) - entropy(&binary) - 2f64.ln()).abs() < 1e-6);
        assert!(entropy(&[0.0, 1.0]).is_finite());
        assert_eq!(entropy(&[3.0; 9]), f64::NEG_INFINITY);
    }

    #[test]
    fn digamma_starts_at_minus_eulers_constant() {
        assert!((digamma(1) + std::f64::consts::EULER_GAMMA).abs() < 1e-6);
    }
}
