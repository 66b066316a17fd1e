//! FastICA's nonlinearities `g` and their derivatives, a vector at a time.

use core::f32::consts::LOG2_E;

use fearless_simd::Simd;
use fearless_simd::prelude::*;

use super::kernels::constant;

/// The derivative `g` of the contrast that FastICA makes extreme.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Nonlinearity {
    /// `tanh y`: a good choice for most sources.
    #[default]
    Tanh,
    /// `y exp(−y²/2)`: the best for heavy tails.
    Exp,
    /// `y³`: the best for light tails, and the most upset by outliers.
    Cube,
}

impl Nonlinearity {
    /// `g(y)` and `g′(y)`.
    #[inline(always)]
    pub(crate) fn evaluate<S: Simd>(self, simd: S, y: S::f32s) -> (S::f32s, S::f32s) {
        let one = constant(simd, 1.0);
        match self {
            Self::Tanh => {
                let g = tanh(simd, y);
                (g, one - g * g)
            }
            Self::Exp => {
                let square = y * y;
                let bell = exp::<S>(simd, square * constant(simd, -0.5));
                (y * bell, (one - square) * bell)
            }
            Self::Cube => (y * y * y, y * y * constant(simd, 3.0)),
        }
    }

    /// `g′(0)`, which is what each zero that pads a tile adds to a sum of slopes.
    pub(crate) fn slope_at_zero(self) -> f32 {
        if self == Self::Cube { 0.0 } else { 1.0 }
    }
}

/// Clamps `y` to `±bound`.
#[inline(always)]
fn limit<S: Simd>(simd: S, y: S::f32s, bound: f32) -> S::f32s {
    // On a Cortex-M4 `max` and `min` are library calls, and one test spares most values both.
    if simd.level().is_fallback() && (y * y).reduce_sum() < bound * bound {
        return y;
    }
    y.max(constant(simd, -bound)).min(constant(simd, bound))
}

/// One step of Horner's rule.
#[inline(always)]
fn horner<S: Simd>(simd: S, sum: S::f32s, x: S::f32s, term: f32) -> S::f32s {
    sum.mul_add(x, constant(simd, term))
}

/// Lambert's continued fraction to seven terms: within 1e-4 of `tanh`.
#[inline(always)]
fn tanh<S: Simd>(simd: S, y: S::f32s) -> S::f32s {
    // The fraction reaches 1 here, and would go on rising.
    const SATURATION: f32 = 4.97;
    let y = limit(simd, y, SATURATION);
    let square = y * y;
    let mut above = square + constant(simd, 378.0);
    above = horner(simd, above, square, 17_325.0);
    above = horner(simd, above, square, 135_135.0);
    let mut below = horner(simd, constant(simd, 28.0), square, 3_150.0);
    below = horner(simd, below, square, 62_370.0);
    below = horner(simd, below, square, 135_135.0);
    y * above / below
}

/// `eˣ` for `x ≤ 0`, within 1e-5 of its value down to e⁻⁴⁰, where it stays.
#[inline(always)]
pub fn exp<S: Simd>(simd: S, x: S::f32s) -> S::f32s {
    // Adding this leaves the nearest integer in the low bits of the mantissa.
    const ROUNDER: f32 = (3 << 22) as f32;
    // The Taylor series of 2ᶠ, highest power first.
    const SERIES: [f32; 6] = [
        0.001_333_356,
        0.009_618_129,
        0.055_504_11,
        0.240_226_5,
        core::f32::consts::LN_2,
        1.0,
    ];
    let octaves = limit(simd, x, 40.0) * constant(simd, LOG2_E);
    let rounded = octaves + constant(simd, ROUNDER);
    let fraction = octaves - (rounded - constant(simd, ROUNDER));
    let mut power = constant(simd, SERIES[0]);
    for &term in &SERIES[1..] {
        power = horner(simd, power, fraction, term);
    }
    S::f32s::from_bits(power.to_bits() + (rounded.to_bits() << 23))
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::*;
    use crate::numeric::cpu::levels;

    #[test]
    fn every_level_is_within_the_stated_error_of_f64() {
        for (name, level) in levels() {
            for step in -4000..4000 {
                let y = f64::from(step) / 400.0;
                let bell = (-y * y / 2.0).exp();
                for (nonlinearity, g, slope) in [
                    (Nonlinearity::Tanh, y.tanh(), y.cosh().powi(-2)),
                    (Nonlinearity::Exp, y * bell, (1.0 - y * y) * bell),
                    (Nonlinearity::Cube, y.powi(3), 3.0 * y * y),
                ] {
                    let found = fearless_simd::dispatch!(level, simd => at(simd, nonlinearity, y));
                    assert!(
                        (found.0 - g).abs() < 1e-4 * g.abs().max(1.0),
                        "{name}: g({y})"
                    );
                    assert!(
                        (found.1 - slope).abs() < 2e-4 * slope.max(1.0),
                        "{name}: g'({y})"
                    );
                }
                let x = -4.0 * y.abs();
                let found = fearless_simd::dispatch!(level, simd => exp_at(simd, x));
                assert!((found / x.exp() - 1.0).abs() < 1e-5, "{name}: exp({x})");
            }
        }
    }

    fn at<S: Simd>(simd: S, nonlinearity: Nonlinearity, y: f64) -> (f64, f64) {
        let (g, slope) = nonlinearity.evaluate(simd, S::f32s::splat(simd, y as f32));
        (g[0].into(), slope[0].into())
    }

    fn exp_at<S: Simd>(simd: S, x: f64) -> f64 {
        exp(simd, S::f32s::splat(simd, x as f32))[0].into()
    }
}
