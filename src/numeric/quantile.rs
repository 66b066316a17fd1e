//! Order statistics, found without sorting, and sums that vectorise.

use fearless_simd::dispatch;

use super::cpu;

/// The value that has `rank` of `values` below it. They are reordered.
pub fn ranked<T: Copy + Into<f64>>(values: &mut [T], rank: usize) -> T {
    let order = |a: &T, b: &T| (*a).into().total_cmp(&(*b).into());
    *values.select_nth_unstable_by(rank, order).1
}

/// The value that has `share` of `values` below it, or the greatest. There must be some.
pub fn quantile<T: Copy + Into<f64>>(values: &mut [T], share: f64) -> T {
    let rank = (values.len() as f64 * share) as usize;
    ranked(values, rank.min(values.len() - 1))
}

/// The middle one of `values`, or the upper of the middle two.
pub fn median<T: Copy + Into<f64>>(values: &mut [T]) -> T {
    quantile(values, 0.5)
}

/// The least and the greatest of `values`, passing over NaN. With none, they are +∞ and −∞.
pub fn range<T: Copy + PartialOrd + From<f32>>(values: &[T]) -> (T, T) {
    let lower = |a: T, b: T| if b < a { b } else { a };
    let higher = |a: T, b: T| if b > a { b } else { a };
    let (top, bottom) = (T::from(f32::INFINITY), T::from(f32::NEG_INFINITY));
    // Lanes of plain comparisons vectorise; one running `min` does not.
    let (mut lows, mut highs) = ([top; 8], [bottom; 8]);
    let mut widen = |values: &[T]| {
        for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(values) {
            (*low, *high) = (lower(*low, value), higher(*high, value));
        }
    };
    let (whole, rest) = values.as_chunks::<8>();
    whole.iter().for_each(|values| widen(values));
    widen(rest);
    (
        lows.into_iter().fold(top, lower),
        highs.into_iter().fold(bottom, higher),
    )
}

/// The sum of `term` over `values`, in lanes so that no addition waits for the one before.
#[inline(always)]
pub fn sum_of<T: Copy + Into<f64>>(values: &[T], term: impl Fn(f64) -> f64) -> f64 {
    let (mut sums, (whole, rest)) = ([0.0; 8], values.as_chunks::<8>());
    let mut add = |values: &[T]| {
        let lanes = sums.iter_mut().zip(values);
        lanes.for_each(|(sum, &value)| *sum += term(value.into()));
    };
    whole.iter().for_each(|values| add(values));
    add(rest);
    sums.iter().sum()
}

pub fn sum(values: &[f32]) -> f64 {
    sum_of(values, |value| value)
}

/// `Σ a b` over the shorter of the two, in `f32` lanes.
pub fn product_sum(a: &[f32], b: &[f32]) -> f64 {
    let (mut sums, length) = ([0.0f32; 32], a.len().min(b.len()));
    let [(a, a_rest), (b, b_rest)] = [a, b].map(|values| values[..length].as_chunks::<32>());
    dispatch!(cpu::level(), _simd => for (a, b) in a.iter().zip(b) {
        for lane in 0..32 {
            sums[lane] += a[lane] * b[lane];
        }
    });
    sum(&sums) + f64::from(a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f32>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_run_from_the_least_to_the_greatest() {
        let found = [0.0, 0.25, 0.5, 1.0].map(|share| quantile(&mut [4.0, -1.0, 9.0, 2.0], share));
        assert_eq!(found, [-1.0, 2.0, 4.0, 9.0]);
    }
}
