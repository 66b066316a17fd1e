//! The level, peak and kurtosis of each output of a model.

use fearless_simd::{dispatch, prelude::*};

use crate::engine::kernels::{MAX_LANES, lanes};
use crate::model::Separation;
use crate::model::apply::{Shift, each_block};
use crate::numeric::cpu;

use crate::recording::tiles::TILE;
use crate::recording::{Block, Operator, ReadError, Signals};

/// Running sums over one signal.
#[derive(Clone, Debug, Default)]
pub struct Statistics {
    count: f64,
    /// The sums of its first four powers.
    powers: [f64; 4],
    peak: f32,
}

impl Statistics {
    pub fn of(values: &[f32]) -> Self {
        let mut statistics = Self::default();
        dispatch!(cpu::level(), simd => for tile in values.chunks(TILE) {
            statistics.add(simd, tile);
        });
        statistics
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, values: &[f32]) {
        let whole = values.chunks_exact(lanes::<S>());
        let mut padded = [0.0; MAX_LANES];
        padded[..whole.remainder().len()].copy_from_slice(whole.remainder());
        let last = S::f32s::from_slice(simd, &padded[..lanes::<S>()]);

        let mut peaks = last.abs();
        for vector in whole.clone() {
            peaks = peaks.max(S::f32s::from_slice(simd, vector).abs());
        }
        // Fourth powers of raw values could leave the range of `f32`.
        let peak = peaks.reduce_max().max(f32::MIN_POSITIVE);
        let y = last * peak.recip();
        let mut sums = [y, y * y, y * y * y, y * y * y * y];
        for vector in whole {
            let y = S::f32s::from_slice(simd, vector) * peak.recip();
            let square = y * y;
            sums = [
                sums[0] + y,
                sums[1] + square,
                square.mul_add(y, sums[2]),
                square.mul_add(square, sums[3]),
            ];
        }
        let mut unit = 1.0;
        for (total, sum) in self.powers.iter_mut().zip(sums) {
            unit *= f64::from(peak);
            *total += f64::from(sum.reduce_sum()) * unit;
        }
        self.count += values.len() as f64;
        self.peak = self.peak.max(peak);
    }

    fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.powers
            .iter_mut()
            .zip(other.powers)
            .for_each(|(total, part)| *total += part);
        self.peak = self.peak.max(other.peak);
    }

    /// The largest absolute value.
    pub fn peak(&self) -> f64 {
        self.peak.into()
    }

    fn moments(&self) -> [f64; 4] {
        self.powers.map(|sum| sum / self.count.max(1.0))
    }

    pub fn deviation(&self) -> f64 {
        let [mean, square, ..] = self.moments();
        (square - mean * mean).max(0.0).sqrt()
    }

    /// Excess kurtosis, or zero for a constant.
    pub fn kurtosis(&self) -> f64 {
        let [m1, m2, m3, m4] = self.moments();
        let fourth = m4 - 4.0 * m1 * m3 + 6.0 * m1 * m1 * m2 - 3.0 * m1.powi(4);
        let kurtosis = fourth / self.deviation().powi(4) - 3.0;
        if kurtosis.is_finite() { kurtosis } else { 0.0 }
    }
}

fn absorb(totals: &mut [Statistics], block: &Block) {
    for (total, row) in totals.iter_mut().zip(block.rows()) {
        total.merge(&Statistics::of(row));
    }
}

/// Applies `model`, which has `sources` outputs, to `signals`.
pub fn measure(
    signals: &dyn Signals,
    model: &dyn Separation,
    sources: usize,
) -> Result<Vec<Statistics>, ReadError> {
    let shift = Shift::new(signals, model.origin());
    let start = || vec![Statistics::default(); sources];
    let mut totals = start();
    match model.operator() {
        Operator::Instant(work) => {
            let runs = signals.fold(
                16,
                start,
                |totals, _, block, [input, output]: &mut [Block; 2]| {
                    shift.apply(block, input);
                    work.apply(input, output);
                    absorb(totals, output);
                },
            )?;
            for run in runs {
                totals
                    .iter_mut()
                    .zip(&run)
                    .for_each(|(total, part)| total.merge(part));
            }
        }
        stream => each_block(signals, model.origin(), stream, |block| {
            absorb(&mut totals, block)
        })?,
    }
    Ok(totals)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sine_has_its_closed_forms_at_any_level() {
        for level in [1e-15, 1.0, 1e15] {
            let sine = |t| level * (1.0 + (std::f32::consts::TAU * (t % 100) as f32 / 100.0).sin());
            let statistics = Statistics::of(&(0..1100).map(sine).collect::<Vec<_>>());
            let level = f64::from(level);
            assert!((statistics.deviation() / level - 0.5f64.sqrt()).abs() < 1e-5);
            assert!((statistics.peak() / level - 2.0).abs() < 1e-5);
            assert!((statistics.kurtosis() + 1.5).abs() < 1e-4);
        }
    }
}
