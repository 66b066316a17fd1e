//! Joint diagonalisation of symmetric matrices by Jacobi angles (Cardoso and Souloumiac, 1996).

use fearless_simd::{dispatch, prelude::*};
use nalgebra::DMatrix;

use super::{Limits, Solution};
use crate::engine::eigen::rotate;
use crate::engine::kernels::{MAX_LANES, lanes, load};
use crate::numeric::cpu;
use crate::recording::Progress;

/// The default for `1 − cos` of the largest turn in a sweep.
pub const TOLERANCE: f64 = 1e-8;

/// Symmetric matrices, stored so that a vector holds the same entry of many.
pub struct Matrices {
    size: usize,
    /// For each entry on and below the diagonal, its value in every matrix.
    entries: Vec<Vec<f32>>,
}

/// The entries of a lower triangle, in order.
pub fn pairs(size: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..size).flat_map(|i| (0..=i).map(move |j| (i, j)))
}

/// The place of entry (i, j) in a lower triangle.
pub fn triangle(i: usize, j: usize) -> usize {
    i.max(j) * (i.max(j) + 1) / 2 + i.min(j)
}

impl Matrices {
    /// `count` matrices whose entries are `value(matrix, i, j)`.
    pub fn new(size: usize, count: usize, value: impl Fn(usize, usize, usize) -> f64) -> Self {
        let entry = |(i, j)| {
            let mut values: Vec<f32> = (0..count)
                .map(|matrix| value(matrix, i, j) as f32)
                .collect();
            values.resize(count.next_multiple_of(MAX_LANES), 0.0);
            values
        };
        Self {
            size,
            entries: pairs(size).map(entry).collect(),
        }
    }

    /// The rotation that leaves the least off the diagonals. An iteration is a sweep of all pairs.
    pub fn diagonalise(mut self, limits: Limits, progress: &dyn Progress) -> Solution {
        let size = self.size;
        let mut rotation = DMatrix::<f64>::identity(size, size).as_slice().to_vec();
        let (mut settled, mut iterations) = (vec![false; size], 0);
        let least_turn = (2.0 * limits.tolerance).sqrt().max(1e-6);
        while settled.contains(&false) && iterations < limits.max_iterations {
            settled.fill(true);
            dispatch!(cpu::level(), simd => for j in 1..size {
                for i in 0..j {
                    let angle = self.best_angle(simd, i, j);
                    if angle.abs() > least_turn {
                        (settled[i], settled[j]) = (false, false);
                        self.turn(i, j, angle as f32);
                        rotate(&mut rotation, size, i, j, angle.cos(), angle.sin());
                    }
                }
            });
            iterations += 1;
            progress.report("diagonalising", iterations as u64, None);
        }
        Solution {
            unmixing: DMatrix::from_row_slice(size, size, &rotation),
            iterations,
            settled,
        }
    }

    #[inline(always)]
    fn best_angle<S: Simd>(&self, simd: S, i: usize, j: usize) -> f64 {
        let [first, second, between] =
            [(i, i), (j, j), (i, j)].map(|(i, j)| &self.entries[triangle(i, j)]);
        let (mut on, mut off) = (S::f32s::splat(simd, 0.0), S::f32s::splat(simd, 0.0));
        for vector in 0..first.len() / lanes::<S>() {
            let gap = load(simd, first, vector) - load(simd, second, vector);
            let twice = load(simd, between, vector) * 2.0;
            on += gap * gap - twice * twice;
            off = gap.mul_add(twice, off);
        }
        0.25 * f64::from(2.0 * off.reduce_sum()).atan2(on.reduce_sum().into())
    }

    #[inline(always)]
    fn turn(&mut self, i: usize, j: usize, angle: f32) {
        let (sin, cos) = angle.sin_cos();
        for other in (0..self.size).filter(|&other| other != i && other != j) {
            let places = [triangle(i, other), triangle(j, other)];
            let [first, second] = self
                .entries
                .get_disjoint_mut(places)
                .expect("i and j differ");
            for (a, b) in first.iter_mut().zip(second) {
                (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
            }
        }
        let places = [triangle(i, i), triangle(j, j), triangle(i, j)];
        let [first, second, between] = self
            .entries
            .get_disjoint_mut(places)
            .expect("i and j differ");
        for ((a, b), c) in first.iter_mut().zip(second).zip(between) {
            let shift = sin * (2.0 * cos * *c - sin * (*a - *b));
            *c = (cos * cos - sin * sin) * *c - sin * cos * (*a - *b);
            (*a, *b) = (*a + shift, *b - shift);
        }
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DVector;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::recording::Silent;

    #[test]
    fn finds_the_basis_that_matrices_share() {
        let mut rng = crate::numeric::Generator::seed_from_u64(1);
        let basis = DMatrix::from_fn(6, 6, |_, _| rng.random_range(-1.0..1.0))
            .qr()
            .q();
        let mut random =
            || DMatrix::from_diagonal(&DVector::from_fn(6, |_, _| rng.random_range(-1.0..1.0)));
        let all: Vec<DMatrix<f64>> = (0..5)
            .map(|_| &basis * random() * basis.transpose())
            .collect();
        let limits = Limits {
            max_iterations: 10,
            tolerance: 1e-12,
        };
        let found = Matrices::new(6, 5, |n, i, j| all[n][(i, j)]).diagonalise(limits, &Silent);
        assert!(!found.settled.contains(&false));
        assert!(
            (found.unmixing * basis)
                .row_iter()
                .all(|row| row.amax() > 1.0 - 1e-9)
        );
    }
}
