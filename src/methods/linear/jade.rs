//! JADE (Cardoso and Souloumiac, 1993): the rotation that diagonalises all fourth-order cumulant
//! matrices. It has no starting point and no contrast to choose.

use std::f64::consts::SQRT_2;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fearless_simd::dispatch;
use nalgebra::DMatrix;

use super::joint::{Matrices, pairs, triangle};
use super::white::White;
use crate::engine::kernels::{MAX_LANES, Part, correlate};
use crate::methods::FitError;
use crate::numeric::cpu;
use crate::recording::{Block, Instant, Progress};

/// Time and memory grow with the fourth power of the count.
const MAX_SOURCES: usize = 64;
/// The memory for the totals of all runs of blocks, where that allows more than two.
const TOTALS_BYTES: usize = 24 << 20;

/// The runs that are totalled apart, for `count` products of two sources.
fn runs(count: usize) -> usize {
    (TOTALS_BYTES / (8 * count * count)).clamp(2, 16)
}

/// The bytes that the totals add to a fit. Too many sources are refused before there are any.
pub fn memory(sources: usize) -> usize {
    let count = triangle(sources, 0);
    if sources > MAX_SOURCES {
        0
    } else {
        7 * runs(count) * count * count
    }
}

pub fn cumulants(white: &White, progress: &dyn Progress) -> Result<Matrices, FitError> {
    let (view, size) = (&white.all, white.size());
    if size > MAX_SOURCES {
        return Err(FitError::TooManyForJade {
            sources: size,
            most: MAX_SOURCES,
        });
    }
    let pairs = Vec::from_iter(pairs(size));
    let count = pairs.len();
    let projection = view.outputs(&DMatrix::identity(size, size));

    let done = AtomicU64::new(0);
    let zeros = || vec![0.0; count * count];
    let runs = view.signals.fold(runs(count), zeros, |totals, _, block, [z, products]: &mut [Block; 2]| {
        projection.apply(block, z);
        for tile in z.tiles() {
            products.reshape(count, tile.frames.next_multiple_of(MAX_LANES));
            dispatch!(cpu::level(), _simd => for (row, &(i, j)) in products.rows_mut().zip(&pairs) {
                let (row, padding) = row.split_at_mut(tile.frames);
                for (product, (a, b)) in row.iter_mut().zip(tile.row(i).iter().zip(tile.row(j))) {
                    *product = a * b;
                }
                padding.fill(0.0);
            });
            correlate(cpu::level(), products.as_rows(), products.as_rows(), Part::Lower, totals);
        }
        let blocks = view.signals.blocks() as u64;
        progress.report("summing cumulants", done.fetch_add(1, Relaxed), Some(blocks));
    })?;
    let moments = view.signals.average(runs);

    Ok(Matrices::new(size, count, |matrix, i, j| {
        let ((k, l), entry) = (pairs[matrix], triangle(i, j));
        let gaussian = [i == j && k == l, i == k && j == l, i == l && j == k].map(f64::from);
        // Off the diagonal one matrix stands for two, (k, l) and (l, k).
        let weight = if k == l { 1.0 } else { SQRT_2 };
        weight
            * (moments[entry.max(matrix) * count + entry.min(matrix)]
                - gaussian.iter().sum::<f64>())
    }))
}
