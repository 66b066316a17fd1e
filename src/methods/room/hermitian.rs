//! Positive definite systems of equations, one for each frequency of a band.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::model::room::Grid;
use crate::numeric::lanes::{Complex, Phasors};

/// The share of its mean that is added to a covariance's diagonal, to outweigh rounding.
const LOADING: f32 = 1e-5;

/// The sum of `a` times the conjugate of `b`, as far as both go.
#[inline(always)]
pub fn inner<S: Simd>(simd: S, a: &[Phasors], b: &[Phasors]) -> Complex<S> {
    let mut sum = Complex::splat(simd, 0.0);
    for (a, b) in a.iter().zip(b) {
        sum = a.load(simd).mul_add(b.load(simd).conj(), sum);
    }
    sum
}

/// The Cholesky factor of the rows and columns `used` of a Hermitian matrix, given its `lower`
/// triangle. The diagonal holds reciprocals.
#[inline(always)]
pub fn cholesky<S: Simd>(simd: S, lower: &Grid<Phasors>, used: &[usize]) -> Grid<Phasors> {
    let mut loading = f32x16::splat(simd, f32::MIN_POSITIVE.sqrt());
    let share = LOADING / used.len() as f32;
    for &index in used {
        loading = lower[index][index].re.load(simd).mul_add(share, loading);
    }
    let mut factor = Grid::filled(used.len(), used.len(), Phasors::default());
    let mut row = vec![Phasors::default(); used.len()];
    for (own, &index) in used.iter().enumerate() {
        for (cell, &other) in row.iter_mut().zip(&used[..own]) {
            cell.store(match other > index {
                true => lower[other][index].load(simd),
                false => lower[index][other].load(simd).conj(),
            });
        }
        solve_lower(simd, &factor, own, &mut row);
        let rest = lower[index][index].re.load(simd) - inner(simd, &row[..own], &row).re;
        for (to, from) in factor[own].iter_mut().zip(&row[..own]) {
            to.store(from.load(simd).conj());
        }
        let pivot = (rest.max(0.0) + loading).sqrt();
        factor[own][own].re.store(f32x16::splat(simd, 1.0) / pivot);
    }
    factor
}

/// Divides the first `rows` entries of `column` by that much of `factor`.
#[inline(always)]
pub fn solve_lower<S: Simd>(simd: S, factor: &Grid<Phasors>, rows: usize, column: &mut [Phasors]) {
    for row in 0..rows {
        let mut rest = -column[row].load(simd);
        for (entry, known) in factor[row].iter().zip(&column[..row]) {
            rest = entry.load(simd).mul_add(known.load(simd), rest);
        }
        column[row].store(rest.scale(-factor[row][row].re.load(simd)));
    }
}

/// Divides `column` by the conjugate transpose of `factor`.
#[inline(always)]
pub fn solve_adjoint<S: Simd>(simd: S, factor: &Grid<Phasors>, column: &mut [Phasors]) {
    for row in (0..column.len()).rev() {
        let known = column[row].load(simd).scale(factor[row][row].re.load(simd));
        column[row].store(known);
        for (cell, entry) in column[..row].iter_mut().zip(&factor[row]) {
            cell.store(entry.load(simd).conj().mul_add(-known, cell.load(simd)));
        }
    }
}
