//! Eigenvalues of a symmetric matrix: Householder tridiagonalisation, then implicit QL steps
//! (Golub and Van Loan, *Matrix Computations*, section 8.3). Matrices are packed and row-major.

use super::real::{Real, add_scaled, dot, scale};

/// QL steps allowed for one eigenvalue. Two or three are usual; only NaN needs the limit.
const MAX_STEPS: usize = 40;

/// Finds the `values`, largest first, and the matching unit rows of `vectors`.
///
/// `matrix` is destroyed. `spare` is as long as `values`.
pub fn decompose<R: Real>(matrix: &mut [R], values: &mut [R], vectors: &mut [R], spare: &mut [R]) {
    let size = values.len();
    for (index, value) in vectors.iter_mut().enumerate() {
        *value = if index % (size + 1) == 0 {
            R::ONE
        } else {
            R::ZERO
        };
    }
    tridiagonalise(matrix, size, vectors, spare);
    for i in 0..size {
        values[i] = matrix[i * size + i];
        spare[i] = if i + 1 < size {
            matrix[i * size + i + 1]
        } else {
            R::ZERO
        };
    }
    diagonalise(values, spare, vectors);
    for i in 0..size {
        let largest = (i..size).fold(i, |best, j| if values[j] > values[best] { j } else { best });
        values.swap(i, largest);
        (0..size).for_each(|column| vectors.swap(i * size + column, largest * size + column));
    }
}

/// Reflects `matrix` until its diagonal and the one above hold a tridiagonal matrix, and reflects
/// the rows of `basis` alike.
fn tridiagonalise<R: Real>(matrix: &mut [R], size: usize, basis: &mut [R], spare: &mut [R]) {
    for next in 1..size.saturating_sub(1) {
        let (done, rest) = matrix.split_at_mut(next * size);
        let mirror = &mut done[(next - 1) * size + next..];
        let length = dot(mirror, mirror).sqrt();
        if length == R::ZERO {
            continue;
        }
        let image = if mirror[0] < R::ZERO { length } else { -length };
        mirror[0] += -image;
        // With this scale the reflection is I − v vᵀ.
        let factor = R::ONE / (length.sqrt() * mirror[0].abs().sqrt());
        scale(mirror, factor);

        let product = &mut spare[next..];
        product.fill(R::ZERO);
        for (row, &weight) in rest.chunks_exact(size).zip(&*mirror) {
            add_scaled(product, weight, &row[next..]);
        }
        add_scaled(product, dot(mirror, product) * R::from(-0.5), mirror);
        for (i, row) in rest.chunks_exact_mut(size).enumerate() {
            add_scaled(&mut row[next..], -mirror[i], product);
            add_scaled(&mut row[next..], -product[i], mirror);
        }

        spare.fill(R::ZERO);
        for (row, &weight) in basis[next * size..].chunks_exact(size).zip(&*mirror) {
            add_scaled(spare, weight, row);
        }
        for (row, &weight) in basis[next * size..].chunks_exact_mut(size).zip(&*mirror) {
            add_scaled(row, -weight, spare);
        }
        mirror[0] = image;
    }
}

/// Rotates the `off`-diagonal away, and the rows of `basis` alike.
fn diagonalise<R: Real>(diagonal: &mut [R], off: &mut [R], basis: &mut [R]) {
    let size = diagonal.len();
    let two = R::from(2.0);
    let largest = diagonal
        .iter()
        .fold(R::ZERO, |top, &d| if d.abs() > top { d.abs() } else { top });
    let negligible = largest * R::EPSILON * R::from(0.25);
    for top in 0..size {
        for _ in 0..MAX_STEPS {
            let end = (top..size - 1)
                .find(|&i| off[i].abs() <= negligible)
                .unwrap_or(size - 1);
            if end == top {
                break;
            }
            // Wilkinson's shift: the eigenvalue of the leading 2 × 2 block nearer its corner.
            let gap = (diagonal[top + 1] - diagonal[top]) / (two * off[top]);
            let root = (gap * gap + R::ONE).sqrt();
            let shift = diagonal[top] - off[top] / (gap + if gap < R::ZERO { -root } else { root });
            let (mut lead, mut bulge) = (diagonal[end] - shift, off[end - 1]);
            for i in (top..end).rev() {
                let length = (lead * lead + bulge * bulge).sqrt();
                if length == R::ZERO {
                    break;
                }
                let (cos, sin) = (lead / length, bulge / length);
                if i + 1 < end {
                    off[i + 1] = length;
                }
                let turn = (diagonal[i] - diagonal[i + 1]) * sin + two * cos * off[i];
                diagonal[i + 1] += sin * turn;
                diagonal[i] += -sin * turn;
                off[i] = cos * turn - off[i];
                if i > top {
                    (lead, bulge) = (off[i], sin * off[i - 1]);
                    off[i - 1] *= cos;
                }
                rotate(basis, size, i, i + 1, cos, -sin);
            }
        }
    }
}

/// Turns row `i` of a matrix `size` wide towards its later row `j`.
pub fn rotate<R: Real>(matrix: &mut [R], size: usize, i: usize, j: usize, cos: R, sin: R) {
    let (before, after) = matrix.split_at_mut(j * size);
    for (a, b) in before[i * size..][..size].iter_mut().zip(after) {
        (*a, *b) = (cos * *a + sin * *b, cos * *b - sin * *a);
    }
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn agrees_with_nalgebra_at_any_rank() {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        for (size, rank) in [
            (1, 1),
            (2, 2),
            (2, 1),
            (3, 0),
            (5, 5),
            (12, 4),
            (40, 40),
            (40, 39),
        ] {
            let factor = DMatrix::from_fn(size, rank, |_, _| rng.random_range(-1.0..1.0));
            let matrix: DMatrix<f64> = &factor * factor.transpose();
            let (mut values, mut vectors) = (vec![0.0; size], vec![0.0; size * size]);
            decompose(
                matrix.clone().as_mut_slice(),
                &mut values,
                &mut vectors,
                &mut vec![0.0; size],
            );

            let mut expected = matrix.symmetric_eigenvalues().as_slice().to_vec();
            expected.sort_by(|a, b| b.total_cmp(a));
            let values = DVector::from_vec(values);
            assert!((&values - DVector::from_vec(expected)).amax() < 1e-12);
            let vectors = DMatrix::from_row_slice(size, size, &vectors);
            assert!((&vectors * vectors.transpose()).is_identity(1e-12));
            let rebuilt = vectors.transpose() * DMatrix::from_diagonal(&values) * vectors;
            assert!((rebuilt - matrix).amax() < 1e-12);
        }
    }
}
