//! What to sum over the samples ([`Sum`]), apart from how they are visited ([`Samples`]).
//!
//! A sum projects one tile, applies its function and accumulates while the tile is in cache, so
//! nothing as large as the data is ever made. Tiles are `f32`; totals across tiles are [`Real`].

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd};

use super::contrast::Nonlinearity;
use super::kernels::{Affine, Part, constant, correlate, lanes, load, project_padded};
use super::real::Real;
use super::rows::{Rows, Tile};

/// Totals over all frames.
pub trait Sum: Sync {
    /// The rows of scratch that [`Self::add`] needs.
    fn scratch_rows(&self) -> usize;

    /// Adds one tile's share to `totals`. Implementations must be `#[inline(always)]`.
    fn add<S: Simd, R: Real>(&self, simd: S, tile: Rows, scratch: &mut Tile, totals: &mut [R]);
}

/// A recording that can be visited a tile at a time.
pub trait Samples {
    type Total: Real;
    type Error;

    fn level(&self) -> Level;

    /// Sets `means` to the totals of `sum`, divided by the number of frames.
    fn average(&mut self, sum: &impl Sum, means: &mut [Self::Total]) -> Result<(), Self::Error>;
}

/// With `y = map(x)`: the lower triangle of `y yᵀ`, then `y`.
pub struct Moments<'a>(pub Affine<'a>);

impl Sum for Moments<'_> {
    fn scratch_rows(&self) -> usize {
        self.0.outputs()
    }

    #[inline(always)]
    fn add<S: Simd, R: Real>(&self, simd: S, tile: Rows, scratch: &mut Tile, totals: &mut [R]) {
        let count = self.0.outputs();
        let frames = project_padded(simd, &self.0, tile, scratch);
        let y = scratch.rows(count, frames);
        let (products, sums) = totals.split_at_mut(count * count);
        correlate(simd.level(), y, y, Part::Lower, products);
        for (row, total) in sums.iter_mut().enumerate() {
            let mut sum = constant(simd, 0.0);
            for vector in 0..frames / lanes::<S>() {
                sum += load(simd, y.row(row), vector);
            }
            *total += sum.reduce_sum().into();
        }
    }
}

/// Turns the means of [`Moments`] of `count` outputs into their whole covariance matrix.
pub fn centre<R: Real>(moments: &mut [R], count: usize) {
    let (products, means) = moments.split_at_mut(count * count);
    for i in 0..count {
        for j in 0..=i {
            let covariance = products[i * count + j] - means[i] * means[j];
            (products[i * count + j], products[j * count + i]) = (covariance, covariance);
        }
    }
}

/// Which derivative of the contrast a [`Contrast`] sum measures.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// `g(y) yᵀ`, then `g′(y)`.
    Gradient,
    /// `g′(y) (y²)ᵀ`, then `g(y) y`.
    Curvature,
}

/// With `y = map(x)`: a square matrix and a vector, as `order` says.
pub struct Contrast<'a> {
    pub map: Affine<'a>,
    pub nonlinearity: Nonlinearity,
    pub order: Order,
}

impl Sum for Contrast<'_> {
    fn scratch_rows(&self) -> usize {
        2 * self.map.outputs()
    }

    #[inline(always)]
    fn add<S: Simd, R: Real>(&self, simd: S, tile: Rows, scratch: &mut Tile, totals: &mut [R]) {
        let (count, lanes) = (self.map.outputs(), lanes::<S>());
        let (mut right, mut left) = scratch.split(count);
        let frames = project_padded(simd, &self.map, tile, &mut right);
        let (products, sums) = totals.split_at_mut(count * count);
        let padding = match self.order {
            Order::Gradient => (frames - tile.frames) as f32 * self.nonlinearity.slope_at_zero(),
            Order::Curvature => 0.0,
        };
        for (row, total) in sums.iter_mut().enumerate() {
            let mut sum = constant(simd, 0.0);
            let rights = right.row_mut(row, frames).chunks_exact_mut(lanes);
            for (right, left) in rights.zip(left.row_mut(row, frames).chunks_exact_mut(lanes)) {
                let y = S::f32s::from_slice(simd, right);
                let (g, slope) = self.nonlinearity.evaluate(simd, y);
                if self.order == Order::Gradient {
                    g.store_slice(left);
                    sum += slope;
                } else {
                    slope.store_slice(left);
                    (y * y).store_slice(right);
                    sum = g.mul_add(y, sum);
                }
            }
            *total += (sum.reduce_sum() - padding).into();
        }
        let (left, right) = (left.rows(count, frames), right.rows(count, frames));
        correlate(simd.level(), left, right, Part::All, products);
    }
}
