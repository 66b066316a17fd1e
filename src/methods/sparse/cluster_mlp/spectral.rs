//! Self-tuning spectral clustering (Zelnik-Manor and Perona, 2004).

use nalgebra::{DMatrix, DVector};

use crate::methods::excerpt::ranked;
use crate::methods::sparse::unit_columns;

/// Steps of inverse iteration, and of k-means. Both settle in a handful.
const ROUNDS: usize = 15;
/// This keeps a stray point from becoming a cluster.
const LEAST_AFFINITY: f64 = 1e-5;

/// The distance from each column of `points` to its `neighbour`-th nearest.
pub fn local_scales(points: &DMatrix<f64>, neighbour: usize) -> Vec<f64> {
    let scale = |point: usize| {
        let distances = (0..points.ncols()).map(|other| squared_distance(points, point, other));
        ranked(distances, neighbour.min(points.ncols() - 1))
            .sqrt()
            .max(1e-9)
    };
    (0..points.ncols()).map(scale).collect()
}

fn squared_distance(points: &DMatrix<f64>, first: usize, second: usize) -> f64 {
    let pairs = points.column(first).into_iter().zip(points.column(second));
    pairs.map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Sorts the columns of `points` into `count` clusters, by the affinity exp(−d² / σᵢσⱼ).
pub fn cluster(points: &DMatrix<f64>, scales: &[f64], count: usize) -> Vec<Vec<usize>> {
    let size = points.ncols();
    if size < count {
        return vec![Vec::new(); count];
    }
    let affinity = DMatrix::from_fn(size, size, |i, j| {
        let exponent = squared_distance(points, i, j) / (scales[i] * scales[j]);

        if exponent < 20.0 {
            (-exponent).exp()
        } else {
            0.0
        }
    })
    .add_scalar(LEAST_AFFINITY);
    let degrees = affinity.row_sum().map(f64::sqrt);
    let shifted_laplacian = affinity.map_with_location(|i, j, value| {
        f64::from(i == j) * (1.0 + 1e-6) - value / (degrees[i] * degrees[j])
    });
    let solver = shifted_laplacian
        .cholesky()
        .expect("a Laplacian has no negative eigenvalue");

    // Only the span of the lowest eigenvectors matters, and inverse iteration finds it cheaply.
    let mut basis = DMatrix::from_fn(size, count, |i, k| ((i * i * (k + 1) + k) as f64).sin());
    for _ in 0..ROUNDS {
        basis = solver.solve(&basis).qr().q();
    }
    k_means(&unit_columns(basis.transpose()))
}

/// As many clusters of unit columns as they have rows, started from nearly orthogonal columns.
fn k_means(points: &DMatrix<f64>) -> Vec<Vec<usize>> {
    let count = points.nrows();
    let mut centres = DMatrix::zeros(count, count);
    let mut likeness = DVector::zeros(points.ncols());
    for mut centre in centres.column_iter_mut() {
        centre.copy_from(&points.column(likeness.imin()));
        likeness = likeness.sup(&points.tr_mul(&centre).abs());
    }
    let mut clusters = Vec::new();
    for _ in 0..ROUNDS {
        clusters = vec![Vec::new(); count];
        for (point, cosines) in centres.tr_mul(points).column_iter().enumerate() {
            clusters[cosines.imax()].push(point);
        }
        for (mut centre, members) in centres.column_iter_mut().zip(&clusters) {
            centre.copy_from(&points.select_columns(members).column_sum());
            centre.try_normalize_mut(0.0);
        }
    }
    clusters
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_rings_around_one_centre_are_parted() {
        let points = DMatrix::from_fn(2, 200, |axis, point| {
            let angle = 0.0628 * point as f64 + 1.571 * axis as f64;
            angle.sin() * if point < 100 { 1.0 } else { 4.0 }
        });
        let mut clusters = cluster(&points, &local_scales(&points, 7), 2);
        clusters.sort();
        assert_eq!(clusters, [Vec::from_iter(0..100), Vec::from_iter(100..200)]);
    }
}
