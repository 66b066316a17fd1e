//! Differential entropy: of stated densities, of samples, and along a rotation.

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

/// The entropy of a Gaussian, which is the greatest for its standard deviation.
pub fn gaussian_entropy(sigma: f64) -> f64 {
    0.5 * (TAU * E).ln() + sigma.ln()
}

/// The mean and the population standard deviation of some values.
pub fn mean_and_sigma<T: Copy + Into<f64>>(values: &[T]) -> (f64, f64) {
    let count = values.len() as f64;
    let mean = values.iter().map(|&x| x.into()).sum::<f64>() / count;
    let squares = values.iter().map(|&x| (x.into() - mean).powi(2));
    (mean, (squares.sum::<f64>() / count).sqrt())
}

/// The `n`th of a sequence that fills [0, 1) evenly, and falls in step with no periodic signal.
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

/// The least and the greatest of some finite values.
pub fn range(values: &[f32]) -> (f32, f32) {
    // Lanes of plain comparisons vectorise; one running `min` does not.
    let (mut lows, mut highs) = ([f32::INFINITY; 16], [f32::NEG_INFINITY; 16]);
    for chunk in values.chunks(16) {
        for ((low, high), &value) in lows.iter_mut().zip(&mut highs).zip(chunk) {
            *low = if value < *low { value } else { *low };
            *high = if value > *high { value } else { *high };
        }
    }
    (
        lows.into_iter().fold(f32::INFINITY, f32::min),
        highs.into_iter().fold(f32::NEG_INFINITY, f32::max),
    )
}
