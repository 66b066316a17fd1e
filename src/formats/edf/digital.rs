//! The integers that stand for physical values, and the ranges that relate the two.

use fearless_simd::dispatch;

use super::header::{Signal, in_field};
use crate::formats::rewrite::Extremes;
use crate::numeric::cpu;

/// The least and the greatest integer of `width` bytes.
pub fn digital_range(width: usize) -> [f64; 2] {
    let half = f64::from(1 << (8 * width - 1));
    [-half, half - 1.0]
}

/// A range that holds `extremes`, and that the header's fields can state exactly.
pub fn stated_range(extremes: Extremes) -> [f64; 2] {
    let outwards = |limit: f64, direction: f64| {
        let step = direction
            * (extremes[1] - extremes[0])
                .max(limit.abs() * 1e-6)
                .max(1e-20);
        // The first try is the limit itself, and each later one goes twice as far out.
        let tries = (0..64).map(|power| limit + step * 1e-6 * (2f64.powi(power) - 1.0));
        let mut stated = tries.filter_map(|number| in_field(number).parse().ok());
        let holds = |stated: &f64| (stated - limit) * direction >= 0.0;
        stated.find(holds).unwrap_or(limit)
    };
    // A flat signal needs a range all the same.
    let top = if extremes[0] < extremes[1] {
        extremes[1]
    } else {
        extremes[0] + 1.0
    };
    [outwards(extremes[0], -1.0), outwards(top, 1.0)]
}

/// Fills `bytes` with physical `values` as integers of `width` bytes, and counts the clipped and
/// the missing.
pub fn quantise(
    signal: &Signal,
    width: usize,
    values: impl Iterator<Item = f64>,
    bytes: &mut [u8],
) -> [u64; 2] {
    dispatch!(cpu::level(), _simd => match width {
        2 => quantise_to::<2>(signal, values, bytes),
        _ => quantise_to::<3>(signal, values, bytes),
    })
}

#[inline(always)]
fn quantise_to<const WIDTH: usize>(
    signal: &Signal,
    values: impl Iterator<Item = f64>,
    bytes: &mut [u8],
) -> [u64; 2] {
    // Adding this leaves the nearest integer in the low bits, with no call to round.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let ((gain, offset), [low, high]) = (signal.scale(), signal.digital);
    let (steps, mut clipped, mut missing) = (gain.recip(), 0, 0);
    let zero = Some(-offset * steps).filter(|zero| (low..=high).contains(zero));
    let neutral = zero.unwrap_or(low.midpoint(high));
    for (sample, value) in bytes.as_chunks_mut::<WIDTH>().0.iter_mut().zip(values) {
        let digital = if value.is_nan() {
            neutral
        } else {
            (value - offset) * steps
        };
        missing += u64::from(value.is_nan());
        clipped += u64::from(digital < low - 0.5 || digital > high + 0.5);
        let digital = if digital > low { digital } else { low };
        let word = (if digital < high { digital } else { high } + ROUNDER).to_bits() as u32;
        sample.copy_from_slice(&word.to_le_bytes()[..WIDTH]);
    }
    [clipped, missing]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_stated_range_holds_the_extremes_and_survives_the_header(
            centre in -1e5..1e5f64, width in 0.0..1e3f64, power in -12..6i32,
        ) {
            let extremes = [centre - width, centre + width].map(|x| x * 10f64.powi(power));
            let range = stated_range(extremes);
            prop_assert!(range[0] <= extremes[0] && extremes[1] <= range[1] && range[0] < range[1]);
            prop_assert_eq!(range.map(|limit| in_field(limit).parse::<f64>().unwrap()), range);
        }
    }
}
