//! The variances that a room model gives its unmixed outputs.
//!
//! No filter of finite length cancels a source in a room, so each leaks into every output. Output
//! `m` is taken to have the variance `Σₙ leakage[n][m] · power[n] + noise[m]`. This is the jointly
//! diagonal model of FastMNMF (Sekiguchi and others, 2020), but a source's power is just that of
//! its own output, smoothed over frequency.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use super::Grid;
use crate::numeric::lanes::Reals;

/// Keeps variances positive in digital silence. Outputs have a mean power near 1.
const LEAST_POWER: f32 = 1e-12;

/// A triangular average over frequency, named by the distance in bins at which it falls to zero.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Smoothing {
    Two,
    Four,
    Sixteen,
}

impl Smoothing {
    /// Fills `smoothed` from the first `rows` rows of one band of `powers`.
    #[inline(always)]
    pub fn apply<S: Simd>(
        self,
        simd: S,
        powers: &[Grid<Reals>],
        band: usize,
        rows: usize,
        smoothed: &mut Grid<Reals>,
    ) {
        let (below, own) = (&powers[band.saturating_sub(1)], &powers[band]);
        let above = powers.get(band + 1).unwrap_or(own);
        smoothed.reshape(rows, own.columns());
        let cells = below.values.iter().zip(&own.values).zip(&above.values);
        for (to, ((below, own), above)) in smoothed.values.iter_mut().zip(cells) {
            let mut bins = widen::<S, 1, 15>([below.load(simd), own.load(simd), above.load(simd)]);
            if self >= Self::Four {
                bins = widen::<S, 2, 14>(bins);
            }
            if self >= Self::Sixteen {
                bins = widen::<S, 8, 8>(widen::<S, 4, 12>(bins));
            }
            to.store(bins[1] + LEAST_POWER);
        }
    }
}

/// Doubles the width of a triangle by blending each bin with those `STEP` away. `REST` is the
/// rest of a band. The outer ends come out wrong, but not far enough in to reach the middle band.
#[inline(always)]
fn widen<S: Simd, const STEP: usize, const REST: usize>(
    [below, own, above]: [f32x16<S>; 3],
) -> [f32x16<S>; 3] {
    [
        (below.slide::<REST>(below) + below.slide::<STEP>(own)).mul_add(0.25, below * 0.5),
        (below.slide::<REST>(own) + own.slide::<STEP>(above)).mul_add(0.25, own * 0.5),
        (own.slide::<REST>(above) + above.slide::<STEP>(above)).mul_add(0.25, above * 0.5),
    ]
}

/// The reciprocal of each output's variance in each frame.
///
/// `leakage` has a row for each of `sources` and a last row for the noise, and a column an output.
#[inline(always)]
pub fn predict<S: Simd>(
    simd: S,
    leakage: &Grid<Reals>,
    sources: &Grid<Reals>,
    precisions: &mut Grid<Reals>,
) {
    precisions.reshape(leakage.columns(), sources.columns());
    for output in 0..leakage.columns() {
        let variances = &mut precisions[output];
        variances.fill(leakage[sources.rows()][output]);
        for source in 0..sources.rows() {
            let leak = leakage[source][output].load(simd);
            for (variance, power) in variances.iter_mut().zip(&sources[source]) {
                variance.store(leak.mul_add(power.load(simd), variance.load(simd)));
            }
        }
        for variance in variances {
            variance.store(1.0 / variance.load(simd));
        }
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::numeric::{cpu, lanes::LANES};

    #[test]
    fn smoothing_spreads_one_bin_into_a_triangle_at_every_vector_width() {
        let widths = [
            (Smoothing::Two, 2.0),
            (Smoothing::Four, 4.0),
            (Smoothing::Sixteen, 16.0),
        ];
        for (_, level) in cpu::levels() {
            for (smoothing, width) in widths {
                for spike in 0..3 * LANES {
                    let mut powers = vec![Grid::<Reals>::filled(1, 1, Reals::default()); 3];
                    powers[spike / LANES][0][0].0[spike % LANES] = 1.0;
                    let mut smoothed = Grid::default();
                    dispatch!(level, simd => smoothing.apply(simd, &powers, 1, 1, &mut smoothed));
                    for (lane, value) in smoothed[0][0].0.iter().enumerate() {
                        let height = (width - spike.abs_diff(LANES + lane) as f32).max(0.0);
                        assert!((value - height / (width * width)).abs() < 1e-6);
                    }
                }
            }
        }
    }
}
