//! The unmixing of one band of frequencies, and the steps that improve it.
//!
//! Every step replaces two outputs by blends of the two, in the spectra and the matrices alike.
//! Working on the outputs themselves needs no matrix inverse, and keeps `f32` accurate even where
//! close microphones hear nearly the same thing.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use crate::model::room::Grid;
use crate::numeric::lanes::{Complex, Phasors, Reals};

/// Rounding leaves this share of a power where two outputs cancel.
const ROUNDING: f32 = 1e-6;

/// Holds back the cancelling of an output that is mostly faint, as a rare talker's is. It is in
/// units of an output's mean power.
const RIDGE: f32 = 0.03;

/// Keeps divisions finite.
pub const TINY: f32 = 1e-30;

/// One band's outputs and the matrices that give them. Each has a row an output.
#[derive(Clone)]
pub struct Band {
    /// A column a frame.
    pub outputs: Grid<Phasors>,
    /// A column a channel.
    pub unmixing: Grid<Phasors>,
    /// A column a channel.
    pub mixing: Grid<Phasors>,
}

/// The weighted covariance matrix of two outputs.
#[derive(Clone, Copy)]
struct Covariance<S: Simd> {
    first: f32x16<S>,
    second: f32x16<S>,
    /// The sum of first · conj(second).
    cross: Complex<S>,
}

impl<S: Simd> Covariance<S> {
    #[inline(always)]
    fn zero(simd: S) -> Self {
        let tiny = f32x16::splat(simd, TINY);
        Self {
            first: tiny,
            second: tiny,
            cross: Complex::splat(simd, 0.0),
        }
    }

    #[inline(always)]
    fn of(first: Complex<S>, second: Complex<S>) -> Self {
        Self {
            first: first.power(),
            second: second.power(),
            cross: first * second.conj(),
        }
    }

    /// `self · weight + sum`.
    #[inline(always)]
    fn scale_add(self, weight: f32x16<S>, sum: Self) -> Self {
        Self {
            first: self.first.mul_add(weight, sum.first),
            second: self.second.mul_add(weight, sum.second),
            cross: self.cross.scale_add(weight, sum.cross),
        }
    }

    /// The multiple of the first output that, added to the second, leaves them uncorrelated.
    #[inline(always)]
    fn cancelling(self) -> Complex<S> {
        -self.cross.conj().scale(1.0 / self.first)
    }
}

impl Band {
    /// Makes the outputs uncorrelated, by Gram-Schmidt.
    #[inline(always)]
    pub fn decorrelate<S: Simd>(&mut self, simd: S) {
        let (zero, one) = (Complex::splat(simd, 0.0), Complex::splat(simd, 1.0));
        for second in 1..self.outputs.rows() {
            for first in 0..second {
                let mut sum = Covariance::zero(simd);
                for (a, b) in self.outputs[first].iter().zip(&self.outputs[second]) {
                    sum = Covariance::of(a.load(simd), b.load(simd)).scale_add(one.re, sum);
                }
                self.blend(simd, first, second, [[one, zero], [sum.cancelling(), one]]);
            }
        }
    }

    /// Raises the likelihood of outputs with these reciprocal variances, a pair at a time.
    /// Pairs that include none of the first `sources` outputs are left alone.
    #[inline(always)]
    pub fn sweep<S: Simd>(&mut self, simd: S, precisions: &Grid<Reals>, sources: usize) {
        for first in 0..sources {
            for second in first + 1..self.outputs.rows() {
                let mut sums = [Covariance::zero(simd); 2];
                let weights = precisions[first].iter().zip(&precisions[second]);
                for ((a, b), weights) in self.outputs[first]
                    .iter()
                    .zip(&self.outputs[second])
                    .zip(weights)
                {
                    let cell = Covariance::of(a.load(simd), b.load(simd));
                    sums[0] = cell.scale_add(weights.0.load(simd), sums[0]);
                    sums[1] = cell.scale_add(weights.1.load(simd), sums[1]);
                }
                self.blend(simd, first, second, diagonaliser(simd, sums));
            }
        }
    }

    /// Regresses each output on those that `bleed` into it, weighted by its reciprocal variances.
    /// This raises the same likelihood as [`Self::sweep`], and never exchanges two outputs.
    #[inline(always)]
    pub fn cancel<S: Simd>(
        &mut self,
        simd: S,
        precisions: &Grid<Reals>,
        bleeds: impl Fn(usize, usize) -> bool,
    ) {
        let (zero, one) = (Complex::splat(simd, 0.0), Complex::splat(simd, 1.0));
        let ridge = RIDGE * self.outputs.columns() as f32;
        for to in 0..self.outputs.rows() {
            for from in (0..self.outputs.rows()).filter(|&from| bleeds(from, to)) {
                let mut sum = Covariance::zero(simd);
                sum.first += ridge;
                let cells = self.outputs[from].iter().zip(&self.outputs[to]);
                for ((a, b), weight) in cells.zip(&precisions[to]) {
                    sum = Covariance::of(a.load(simd), b.load(simd))
                        .scale_add(weight.load(simd), sum);
                }
                self.blend(simd, from, to, [[one, zero], [sum.cancelling(), one]]);
            }
        }
    }

    /// Fits the mixing into `channel`, whose spectra are `rest`, by Gauss-Seidel `sweeps`.
    #[inline(always)]
    pub fn regress<S: Simd>(
        &mut self,
        simd: S,
        channel: usize,
        rest: &mut [Phasors],
        sweeps: usize,
    ) {
        let (one, outputs) = (Complex::splat(simd, 1.0), self.outputs.rows());
        (0..outputs).for_each(|output| self.mixing[output][channel] = Phasors::default());
        for output in (0..outputs).cycle().take(sweeps * outputs) {
            let mut sum = Covariance::zero(simd);
            for (y, x) in self.outputs[output].iter().zip(&*rest) {
                sum = Covariance::of(y.load(simd), x.load(simd)).scale_add(one.re, sum);
            }
            let (step, weight) = (sum.cancelling(), &mut self.mixing[output][channel]);
            weight.store(weight.load(simd) - step);
            for (y, x) in self.outputs[output].iter().zip(&mut *rest) {
                x.store(y.load(simd).mul_add(step, x.load(simd)));
            }
        }
    }

    /// Scales each output to a mean power of 1, and writes out its power in each frame.
    #[inline(always)]
    pub fn measure<S: Simd>(&mut self, simd: S, powers: &mut Grid<Reals>) {
        let frames = self.outputs.columns();
        powers.reshape(self.outputs.rows(), frames);
        for row in 0..self.outputs.rows() {
            let mut sum = f32x16::splat(simd, TINY);
            for y in &self.outputs[row] {
                sum += y.load(simd).power();
            }
            let level = (sum / frames as f32).sqrt();
            let gain = 1.0 / level;
            for (y, power) in self.outputs[row].iter_mut().zip(&mut powers[row]) {
                let scaled = y.load(simd).scale(gain);
                y.store(scaled);
                power.store(scaled.power());
            }
            for (w, a) in self.unmixing[row].iter_mut().zip(&mut self.mixing[row]) {
                w.store(w.load(simd).scale(gain));
                a.store(a.load(simd).scale(level));
            }
        }
    }

    /// The power that one unit of `output` has in all channels together.
    #[inline(always)]
    pub fn loudness<S: Simd>(&self, simd: S, output: usize) -> f32x16<S> {
        let mut sum = f32x16::splat(simd, 0.0);
        for a in &self.mixing[output] {
            sum += a.load(simd).power();
        }
        sum
    }

    /// Exchanges two outputs at all frequencies.
    pub fn swap(&mut self, first: usize, second: usize) {
        for grid in [&mut self.outputs, &mut self.unmixing, &mut self.mixing] {
            grid.swap_rows(first, second);
        }
    }

    /// Exchanges two outputs at the frequencies of `mask`.
    #[inline(always)]
    pub fn exchange<S: Simd>(&mut self, simd: S, first: usize, second: usize, mask: mask32x16<S>) {
        for grid in [&mut self.outputs, &mut self.unmixing, &mut self.mixing] {
            let [a, b] = grid.pair_mut(first, second);
            exchange(
                simd,
                bytemuck::cast_slice_mut(a),
                bytemuck::cast_slice_mut(b),
                mask,
            );
        }
    }

    /// Multiplies two outputs by a 2 × 2 matrix.
    #[inline(always)]
    fn blend<S: Simd>(
        &mut self,
        simd: S,
        first: usize,
        second: usize,
        matrix: [[Complex<S>; 2]; 2],
    ) {
        let [[a, b], [c, d]] = matrix;
        let determinant = a * d - b * c;
        let over = determinant.conj().scale(1.0 / determinant.power());
        let inverse_transposed = [[d * over, -c * over], [-b * over, a * over]];
        for (grid, [[a, b], [c, d]]) in [
            (&mut self.outputs, matrix),
            (&mut self.unmixing, matrix),
            (&mut self.mixing, inverse_transposed),
        ] {
            let [upper, lower] = grid.pair_mut(first, second);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let (x, y) = (upper.load(simd), lower.load(simd));
                upper.store(x.mul_add(a, y * b));
                lower.store(x.mul_add(c, y * d));
            }
        }
    }
}

/// Exchanges two rows at the frequencies of `mask`.
#[inline(always)]
pub fn exchange<S: Simd>(simd: S, first: &mut [Reals], second: &mut [Reals], mask: mask32x16<S>) {
    for (first, second) in first.iter_mut().zip(second) {
        let (a, b) = (first.load(simd), second.load(simd));
        first.store(mask.select(b, a));
        second.store(mask.select(a, b));
    }
}

/// The matrix that diagonalises both covariances, with each output least under its own weights.
///
/// This is the exact minimum over the pair (as in Ono's IP2). Whitening by the sum and then
/// rotating stays well conditioned when the two are alike, as they are for spare microphones.
#[inline(always)]
fn diagonaliser<S: Simd>(simd: S, [own, other]: [Covariance<S>; 2]) -> [[Complex<S>; 2]; 2] {
    let own = own.scale_add(1.0 / own.first, Covariance::zero(simd));
    let sum = other.scale_add(1.0 / other.second, own);

    // Whitened: u = p · first, and v = q · (second + k · first).
    let k = sum.cancelling();
    let left = (sum.second - sum.cross.power() / sum.first).max(sum.second * ROUNDING);
    let (p, q) = (1.0 / sum.first.sqrt(), 1.0 / left.sqrt());
    let uu = own.first * p * p;
    let vv = (own.second + (k * own.cross).re * 2.0 + k.power() * own.first) * q * q;
    let mut uv = k.conj().scale_add(own.first, own.cross).scale(p * q);
    // Where both covariances are diagonal already, any phase will do, but there must be one.
    uv.re += f32x16::splat(simd, 1e-12).copysign(uv.re);

    let half_gap = (vv - uu) * 0.5;
    let tilt = half_gap / half_gap.mul_add(half_gap, uv.power()).sqrt();
    let cosine = tilt.mul_add(0.5, 0.5).max(0.0).sqrt();
    let sine = uv.scale((tilt.mul_add(-0.5, 0.5).max(0.0) / uv.power()).sqrt());
    let cosine = Complex::splat(simd, 1.0).scale(cosine);
    let (upper, lower) = (-sine.scale(q), cosine.scale(q));
    [
        [k.mul_add(upper, cosine.scale(p)), upper],
        [k.mul_add(lower, sine.conj().scale(p)), lower],
    ]
}
