//! Differential entropy: of stated densities, of samples, and along a rotation.

pub mod dependence;
pub mod grid;
pub mod landscape;
mod modes;
mod partition;
pub mod parzen;
mod quadrature;
pub mod sample;
pub mod spacing;
pub mod stated;
pub mod ties;

use std::f64::consts::{E, TAU};

use crate::numeric::quantile::sum_of;

/// The entropy of a Gaussian, which is the greatest for its standard deviation.
pub fn gaussian_entropy(sigma: f64) -> f64 {
    0.5 * (TAU * E).ln() + sigma.ln()
}

/// The mean and the population standard deviation of some values.
pub fn mean_and_sigma<T: Copy + Into<f64>>(values: &[T]) -> (f64, f64) {
    let mean = average(values, |x| x);
    (mean, average(values, |x| (x - mean).powi(2)).sqrt())
}

/// The mean of `term` over `values`.
#[inline]
pub fn average<T: Copy + Into<f64>>(values: &[T], term: impl Fn(f64) -> f64) -> f64 {
    sum_of(values, term) / values.len() as f64
}

/// The `n`th of the golden-ratio low-discrepancy sequence in [0, 1), which aliases no period.
pub fn golden(n: usize) -> f64 {
    (n as f64 * 0.618_033_988_749_895).fract()
}

/// Sorts finite values, as integers: they compare several times faster.
fn sort(values: &mut [f64]) {
    // Flipping all but the sign of a negative number's bits makes them order as it does.
    let flip = |bits: &mut i64| *bits ^= (*bits >> 63) & i64::MAX;
    let keys: &mut [i64] = bytemuck::cast_slice_mut(values);
    keys.iter_mut().for_each(flip);
    keys.sort_unstable();
    keys.iter_mut().for_each(flip);
}
