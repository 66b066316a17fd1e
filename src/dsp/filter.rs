//! A high-pass filter, sliding sums, fades and a smoother.

use std::array::from_fn;
use std::f32::consts::FRAC_PI_2;
use std::f64::consts::{PI, SQRT_2};
use std::iter::repeat_n;
use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x4};
use itertools::izip;

use crate::numeric::cpu;
use crate::recording::Block;

/// Channels filtered side by side, in one vector.
pub const ABREAST: usize = 4;

/// A second-order Butterworth high-pass filter, alike on every channel.
#[derive(Clone)]
pub struct HighPass {
    gain: f64,
    feedback: [f64; 2],
    /// For each group of channels, the last two inputs and outputs.
    states: Vec<[[f64; ABREAST]; 4]>,
}

impl HighPass {
    /// `cutoff` is in cycles a sample, under one half.
    pub fn new(cutoff: f64) -> Self {
        let warped = (PI * cutoff).tan();
        let gain = 1.0 / (1.0 + SQRT_2 * warped + warped * warped);
        let feedback = [
            2.0 * (1.0 - warped * warped),
            SQRT_2 * warped - 1.0 - warped * warped,
        ];
        Self {
            gain,
            feedback: feedback.map(|term| term * gain),
            states: Vec::new(),
        }
    }

    /// Forgets the frames so far.
    pub fn restart(&mut self) {
        self.states.clear();
    }

    /// Filters the next `frames`, which are in `block`. At a start the filter acts as if the first
    /// frame had always been there, so no offset rings.
    pub fn apply(&mut self, block: &mut Block, frames: Range<usize>) {
        if frames.is_empty() {
            return;
        }
        if self.states.is_empty() {
            let firsts: Vec<f64> = block.rows().map(|row| row[frames.start].into()).collect();
            let at_rest = |firsts: &[f64]| {
                let inputs = from_fn(|lane| firsts.get(lane).copied().unwrap_or(0.0));
                [inputs, inputs, [0.0; ABREAST], [0.0; ABREAST]]
            };
            self.states = firsts.chunks(ABREAST).map(at_rest).collect();
        }

        let mut spare = vec![0.0; (ABREAST - 1) * frames.len()];
        let mut spares = spare.chunks_exact_mut(frames.len());
        let mut rows = block.rows_mut().map(|row| &mut row[frames.clone()]);
        let (gain, [near, far]) = (self.gain, self.feedback);
        for state in &mut self.states {
            let rows: [_; ABREAST] = from_fn(|_| rows.next().or_else(|| spares.next()));
            let [a, b, c, d] = rows.map(|row| row.expect("spare rows fill the last group"));
            dispatch!(cpu::level(), simd => {
                let [mut x1, mut x2, mut y1, mut y2] = state.map(|lanes| f64x4::load_array(simd, lanes));
                for (((a, b), c), d) in a.iter_mut().zip(b).zip(c).zip(d) {
                    let x = f64x4::load_array(simd, [*a, *b, *c, *d].map(f64::from));
                    let y = y1.mul_add(near, y2.mul_add(far, (x - x1 - x1 + x2) * gain));
                    (x1, x2, y1, y2) = (x, x1, y, y1);
                    [*a, *b, *c, *d] = [y[0] as f32, y[1] as f32, y[2] as f32, y[3] as f32];
                }
                *state = [x1, x2, y1, y2].map(Into::into);
            });
        }
    }
}

/// Fills `sums` with `Σ taps[k] values[n + k]`.
pub fn correlate_into(values: &[f32], taps: &[f32], sums: &mut [f32]) {
    #[inline(always)]
    fn narrow<S: Simd>(simd: S, values: &[f32], taps: &[f32], sums: &mut [f32]) {
        slide::<S, S::f32s>(simd, values, taps, sums);
    }
    dispatch!(cpu::level(), simd => narrow(simd, values, taps, sums));
}

/// The same in `f64`, for each full window of `values`.
pub fn correlate_wide(values: &[f64], taps: &[f64]) -> Vec<f64> {
    #[inline(always)]
    fn wide<S: Simd>(simd: S, values: &[f64], taps: &[f64], sums: &mut [f64]) {
        slide::<S, S::f64s>(simd, values, taps, sums);
    }
    let mut sums = vec![0.0; values.len() + 1 - taps.len()];
    dispatch!(cpu::level(), simd => wide(simd, values, taps, &mut sums));
    sums
}

#[inline(always)]
fn slide<S: Simd, V: SimdFloat<S, Element: Default>>(
    simd: S,
    values: &[V::Element],
    taps: &[V::Element],
    sums: &mut [V::Element],
) {
    /// Vectors of sums that stay in registers while the taps slide past.
    const VECTORS: usize = 8;
    let (run, zero) = (VECTORS * V::LEN, V::Element::default());
    let mut padded = Vec::new();
    for (index, sums) in sums.chunks_mut(run).enumerate() {
        let mut values = &values[index * run..];
        if sums.len() < run {
            padded.extend_from_slice(values);
            padded.resize(run + taps.len(), zero);
            values = &padded;
        }
        let mut totals = [V::splat(simd, zero); VECTORS];
        for (tap, &weight) in taps.iter().enumerate() {
            let (window, weight) = (&values[tap..][..run], V::splat(simd, weight));
            for (vector, total) in totals.iter_mut().enumerate() {
                *total = V::from_slice(simd, &window[vector * V::LEN..][..V::LEN])
                    .mul_add(weight, *total);
            }
        }
        for (total, part) in totals.iter().zip(sums.chunks_mut(V::LEN)) {
            match part.len() == V::LEN {
                true => total.store_slice(part),
                false => part.copy_from_slice(&total.as_slice()[..part.len()]),
            }
        }
    }
}

/// Fades `values` in and out, each over `length` of them, which is at most half.
pub fn fade_ends(values: &mut [f32], length: usize) {
    for at in 0..length {
        let gain = (FRAC_PI_2 * at as f32 / length as f32).sin().powi(2);
        values[at] *= gain;
        values[values.len() - 1 - at] *= gain;
    }
}

/// `values` averaged twice over `width` samples, which need not be whole. There is no delay, and
/// the ends repeat.
pub fn smoothed(values: &[f32], width: f64) -> Vec<f32> {
    let reach = (width.max(1.0) - 1.0) / 2.0;
    let (whole, edge, scale) = (reach as usize, reach.fract(), (2.0 * reach + 1.0).recip());
    let (mut smooth, mut sums) = (values.to_vec(), Vec::new());
    for _ in 0..2 {
        running_sums(&smooth, whole + 1, &mut sums);
        let [far_left, left, right, far_right] =
            [0, 1, 2 * whole + 2, 2 * whole + 3].map(|at| &sums[at..]);
        dispatch!(cpu::level(), _simd => for (value, a, b, c, d) in izip!(&mut smooth, far_left, left, right, far_right) {
            *value = (((1.0 - edge) * (c - b) + edge * (d - a)) * scale) as f32;
        });
    }
    smooth
}

/// Fills `sums` with the total before each of `values` and after the last, once each end has been
/// repeated `margin` times.
fn running_sums(values: &[f32], margin: usize, sums: &mut Vec<f64>) {
    let [first, last] =
        [values.first(), values.last()].map(|end| end.map_or(0.0, |&end| f64::from(end)));
    sums.clear();
    sums.reserve(values.len() + 2 * margin + 1);
    sums.extend((0..=margin).map(|count| count as f64 * first));
    let (mut total, (fours, rest)) = (margin as f64 * first, values.as_chunks::<4>());
    // Only one addition in four waits for the one before.
    sums.extend(fours.iter().flat_map(|four| {
        let [a, b, c, d] = four.map(f64::from);
        let before = total;
        total += (a + b) + (c + d);
        [before + a, before + (a + b), before + (a + b + c), total]
    }));
    for value in rest
        .iter()
        .copied()
        .map(f64::from)
        .chain(repeat_n(last, margin))
    {
        total += value;
        sums.push(total);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn smoothing_turns_a_spike_into_a_triangle_and_leaves_a_level() {
        let spike = Vec::from_iter((0..11).map(|at| if at == 5 { 11.0 } else { 2.0 }));
        let triangle = [2.0, 2.0, 2.0, 3.0, 4.0, 5.0, 4.0, 3.0, 2.0, 2.0, 2.0];
        assert_eq!(smoothed(&spike, 3.0), triangle);
        assert_eq!(
            smoothed(&spike, 2.0)[3..8],
            [2.5625, 4.25, 5.375, 4.25, 2.5625]
        );
    }

    #[test]
    fn the_gain_is_butterworths() {
        for ratio in [0.25, 1.0, 4.0] {
            let tone = |t: usize| 5.0 + (2.0 * PI * 0.005 * ratio * t as f64).sin() as f32;
            let mut block = Block::from_rows(&[(0..8000).map(tone).collect::<Vec<_>>()]);
            HighPass::new(0.005).apply(&mut block, 0..8000);
            let power = block.row(0)[4000..]
                .iter()
                .map(|&y| f64::from(y * y))
                .sum::<f64>()
                / 2000.0;
            assert!(
                (power * (1.0 + ratio.powi(-4)) - 1.0).abs() < 0.01,
                "{ratio}: {power}"
            );
        }
    }
}
