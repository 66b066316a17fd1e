//! How well each output is separated, by the estimator's own variance.
//!
//! The fit solves E[ψᵢ yⱼ] = 0 for every pair. How far that mean varies from piece to piece of the
//! recording, through the inverse of its slope, is the variance of each leak (Huber's sandwich).

use nalgebra::DMatrix;

use super::densities::Kernels;
use super::rate::{Filters, Work};
use crate::recording::Block;

const PIECES: usize = 24;
/// No figure is higher than `f32` samples allow.
const BEST_DECIBELS: f64 = 120.0;

/// The slopes of the equations of each pair of outputs.
pub struct Slopes {
    /// Of equation (i, j) by the leak of j into i.
    pub own: DMatrix<f64>,
    /// Of the equations of output i by its leaks into others.
    pub crossed: Vec<f64>,
}

impl Slopes {
    /// The leaks that explain `products`. The determinant of a pair is held to this `least` share
    /// of its diagonal's.
    pub fn leaks(&self, products: &DMatrix<f64>, least: f64) -> DMatrix<f64> {
        products.map_with_location(|i, j, product| {
            let (own, other) = (self.own[(i, j)], self.own[(j, i)]);
            let coupling = (self.crossed[i] * self.crossed[j] / (own * other)).max(1e-12);
            let held = (coupling.min(1.0 - least) / coupling).sqrt();
            let leak = (other * product - held * self.crossed[i] * products[(j, i)])
                / (own * other * (1.0 - coupling).max(least));
            if i != j && leak.is_finite() {
                leak
            } else {
                0.0
            }
        })
    }
}

/// Each output's signal-to-interference ratio in dB, from `passages` of them, if `frames` were
/// fitted. `spreads` are those of the `filters`, and noise changes the `crossed` slopes.
pub fn decibels(
    passages: &[Block],
    filters: &Filters,
    kernels: &Kernels,
    spreads: &DMatrix<f64>,
    crossed: Option<Vec<f64>>,
    frames: usize,
) -> Vec<f64> {
    let (size, lead) = (spreads.nrows(), filters.lead());
    let shares = filters.histograms(passages, &kernels.grids);
    let (scores, seen) = (kernels.estimate(&shares).1, shares[0].samples.max(1) as f64);
    let length = (seen as usize).div_ceil(PIECES);
    let (mut pieces, mut work, mut piece) = (
        Vec::<(usize, DMatrix<f64>)>::new(),
        Work::default(),
        Block::default(),
    );
    for passage in passages {
        for start in (lead..passage.frames()).step_by(length) {
            let end = passage.frames().min(start + length);
            if pieces.last().is_none_or(|last| 2 * last.0 > length) {
                pieces.push((0, DMatrix::zeros(size, size)));
            }
            let (count, sums) = pieces.last_mut().expect("there is a piece");
            piece.gather(passage, std::slice::from_ref(&(start - lead..end)));
            filters.add_products(
                &piece,
                &kernels.grids,
                &scores,
                sums.as_mut_slice(),
                &mut work,
            );
            *count += end - start;
        }
    }
    // The sums were by rows, and the matrices are by columns.
    pieces.iter_mut().for_each(|piece| piece.1.transpose_mut());
    let mean = pieces
        .iter()
        .fold(DMatrix::zeros(size, size), |sum, piece| sum + &piece.1)
        / seen;
    let slopes = Slopes {
        own: spreads
            .map_with_location(|i, _, spread| spread * scores[i].mean_slope.max(mean[(i, i)])),
        crossed: crossed.unwrap_or_else(|| {
            mean.diagonal()
                .iter()
                .map(|product| product.clamp(0.0, 1.0))
                .collect()
        }),
    };
    let mut variances = DMatrix::zeros(size, size);
    for (count, sums) in pieces {
        let leaks = slopes.leaks(&(sums - &mean * count as f64), 1e-3);
        variances += leaks.component_mul(&leaks) / (seen * frames as f64);
    }
    // A leak is at worst the whole of the other source.
    let variances = variances.map(|variance| variance.min(1.0));
    let typical = |output: usize| {
        // The interference is a sum of squares, which is more often under its mean than over it.
        // This is its median (Satterthwaite; Wilson and Hilferty).
        let (mean, squares) = (
            variances.row(output).sum(),
            variances.row(output).norm_squared(),
        );
        let median = mean * (1.0 - 2.0 / 9.0 * squares / (mean * mean)).powi(3);
        (-10.0 * median.log10()).min(BEST_DECIBELS)
    };
    (0..size).map(typical).collect()
}
