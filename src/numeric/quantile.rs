//! Order statistics, found without sorting.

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

/// The greatest of `peaks`, one for each short stretch of a signal, unless a few dwarf the rest.
/// Those are glitches, and a 16-bit range that held them would leave the signal a few steps.
pub fn usual_peak(peaks: &mut [f64]) -> f64 {
    const DWARFS: f64 = 128.0;
    let (count, greatest) = (peaks.len(), range(peaks).1.max(0.0));
    let few = (4 + count / 100).min(count / 2);
    let bulk = if few > 0 {
        ranked(peaks, count - 1 - few)
    } else {
        0.0
    };
    if bulk == 0.0 || greatest <= DWARFS * bulk {
        return greatest;
    }
    let usual = peaks.iter().filter(|&&peak| peak <= 16.0 * bulk);
    usual.copied().fold(bulk, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_run_from_the_least_to_the_greatest() {
        let found = [0.0, 0.25, 0.5, 1.0].map(|share| quantile(&mut [4.0, -1.0, 9.0, 2.0], share));
        assert_eq!(found, [-1.0, 2.0, 4.0, 9.0]);
    }

    #[test]
    fn only_a_few_huge_peaks_are_glitches() {
        let with = |odd: &[f64]| usual_peak(&mut [&[1.0; 20], odd].concat());
        assert_eq!(with(&[3.0, 1e4, 1e6]), 3.0);
        assert_eq!(with(&[3.0, 100.0]), 100.0);
        assert_eq!(with(&[1e4; 5]), 1e4);
    }
}
