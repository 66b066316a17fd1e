//! The two ways to make the rows of a square matrix orthonormal.

use fearless_simd::Level;

use super::kernels::multiply;
use super::real::{Real, add_scaled, dot, scale};
use super::rows::Rows;

/// Enough Newton-Schulz steps for a condition number of 1e7, past which `f32` sees no rank.
const MAX_STEPS: usize = 45;

/// Gram-Schmidt: each row loses its parts along the rows before it.
pub fn in_order(matrix: &mut [f32], size: usize) {
    for index in 0..size {
        let (earlier, rest) = matrix.split_at_mut(index * size);
        let row = &mut rest[..size];
        for axis in 0..=size {
            // The second round removes what rounding left of the first.
            for _ in 0..2 {
                for done in earlier.chunks_exact(size) {
                    add_scaled(row, -dot(row, done), done);
                }
            }
            let length = Real::sqrt(dot(row, row));
            if length > 1e-6 || axis == size {
                scale(row, 1.0 / length);
                break;
            }
            // Nothing was left of this row, so any free direction will do.
            row.fill(0.0);
            row[axis] = 1.0;
        }
    }
}

/// `(W Wᵀ)^(-1/2) W`, the nearest orthogonal matrix, which treats all rows alike.
///
/// Newton-Schulz steps `W ← (3/2 − W Wᵀ/2) W` need only matrix products. Stretching each by a
/// guess of the smallest singular value (Chen and Chow, 2014) halves their number.
/// `gram` and `spare` are scratch of the same size as `matrix`.
pub fn symmetrically(
    level: Level,
    matrix: &mut [f32],
    size: usize,
    gram: &mut [f32],
    spare: &mut [f32],
) {
    let mut smallest = 1.0;
    for step in 0..MAX_STEPS {
        for (i, row) in matrix.chunks_exact(size).enumerate() {
            row.iter()
                .enumerate()
                .for_each(|(j, &value)| spare[j * size + i] = value);
        }
        multiply(
            level,
            Rows::packed(matrix, size, size),
            Rows::packed(spare, size, size),
            gram,
        );

        let mut shrink = 1.0;
        if step == 0 {
            // No eigenvalue exceeds the largest absolute row sum.
            let sums = gram
                .chunks_exact(size)
                .map(|row| row.iter().map(|value| value.abs()).sum());
            shrink = 1.0 / sums.fold(f32::MIN_POSITIVE, f32::max);
            let weakest = gram
                .iter()
                .step_by(size + 1)
                .copied()
                .fold(f32::MAX, f32::min);
            smallest = (0.7 * Real::sqrt(weakest * shrink)).max(0.03);
        }
        // No singular value is above 1, so the trace says how far the lowest can be below.
        let shortfall: f32 = gram
            .iter()
            .step_by(size + 1)
            .map(|value| 1.0 - value * shrink)
            .sum();
        let last = shortfall < 5e-4;
        let stretch = if last {
            1.0
        } else {
            Real::sqrt(3.0 / (1.0 + smallest * (1.0 + smallest)))
        };
        smallest *= 0.5 * stretch * (3.0 - stretch * stretch * smallest * smallest);

        let factor = stretch * Real::sqrt(shrink);
        scale(gram, -0.5 * factor * factor * factor);
        gram.iter_mut()
            .step_by(size + 1)
            .for_each(|value| *value += 1.5 * factor);
        multiply(
            level,
            Rows::packed(gram, size, size),
            Rows::packed(matrix, size, size),
            spare,
        );
        matrix.copy_from_slice(spare);
        if last {
            return;
        }
    }
    in_order(matrix, size);
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use nalgebra::DMatrix;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_symmetric_way_gives_the_polar_factor() {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for size in [1, 2, 3, 17, 64] {
            let mut values: Vec<f32> = (0..size * size)
                .map(|_| rng.random_range(-1.0..1.0))
                .collect();
            let svd = DMatrix::from_row_slice(size, size, &values)
                .cast::<f64>()
                .svd(true, true);
            let (mut gram, mut spare) = (values.clone(), values.clone());
            symmetrically(Level::new(), &mut values, size, &mut gram, &mut spare);
            let found = DMatrix::from_row_slice(size, size, &values).cast::<f64>();
            assert!((found - svd.u.unwrap() * svd.v_t.unwrap()).amax() < 1e-4);
        }
    }

    #[test]
    fn a_singular_matrix_still_becomes_orthogonal() {
        for mut values in [[0.0; 4], [1.0, 2.0, 2.0, 4.0]] {
            symmetrically(Level::new(), &mut values, 2, &mut [0.0; 4], &mut [0.0; 4]);
            let found = DMatrix::from_row_slice(2, 2, &values);
            assert!((&found * found.transpose()).is_identity(1e-5));
        }
    }
}
