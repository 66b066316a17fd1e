//! JADE (Cardoso and Souloumiac, 1993): the rotation that diagonalises all fourth-order cumulant
//! matrices. It has no starting point and no contrast to choose.

use std::f64::consts::SQRT_2;

use fearless_simd::dispatch;
use nalgebra::DMatrix;

use super::joint::{Matrices, triangle};
use super::white::White;
use crate::engine::kernels::{Part, correlate, project_padded};
use crate::methods::FitError;
use crate::recording::{Progress, cpu};

/// Time and memory grow with the fourth power of the count.
const MAX_SOURCES: usize = 64;

pub fn cumulants(white: &White, progress: &dyn Progress) -> Result<Matrices, FitError> {
    let (view, size) = (&white.all, white.size());
    if size > MAX_SOURCES {
        return Err(FitError::Unsuitable(format!(
            "jade takes at most {MAX_SOURCES} sources, and there are {size}; add --sources {MAX_SOURCES} or use the default method"
        )));
    }
    let pairs: Vec<(usize, usize)> = (0..size)
        .flat_map(|i| (0..=i).map(move |j| (i, j)))
        .collect();
    let count = pairs.len();
    let projection = view.outputs(&DMatrix::identity(size, size));
    let runs = view.signals.fold_tiles(size + count, || vec![0.0; count * count], |totals, index, block, scratch| {
        let (mut outputs, mut products) = scratch.split(size);
        dispatch!(cpu::level(), simd => for tile in block.tiles() {
            let frames = project_padded(simd, &projection.affine(), tile, &mut outputs);
            let z = outputs.rows(size, frames);
            for (row, &(i, j)) in pairs.iter().enumerate() {
                for (product, (a, b)) in products.row_mut(row, frames).iter_mut().zip(z.row(i).iter().zip(z.row(j))) {
                    *product = a * b;
                }
            }
            let products = products.rows(count, frames);
            correlate(cpu::level(), products, products, Part::Lower, totals);
        });
        progress.report("summing cumulants", index as u64, None);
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
