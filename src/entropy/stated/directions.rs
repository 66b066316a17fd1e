//! Lemma 2: the directions along which modes of a blend coincide, and its entropy can dip.
//!
//! The modes of K sources form a lattice in K dimensions. A candidate is normal to K − 1
//! independent differences between its points.

use std::collections::BTreeMap;

use itertools::Itertools;
use nalgebra::DMatrix;

use super::{Error, Mixture, ascending};

/// The most sets of differences to try. Three sources of three modes need 14,535.
pub const MAX_CANDIDATES: usize = 50_000;

/// Unit vectors that agree to this are one direction, and smaller volumes are zero.
const ROUNDING: f64 = 1e-10;

/// The candidates for two or more sources, and every source's own axis. Each is a unit vector
/// whose first entry that is not zero is positive.
pub fn candidates(sources: &[Mixture]) -> Result<Vec<Vec<f64>>, Error> {
    let count = sources.len();
    let steps = sources.iter().map(|source| {
        let pairs = source.modes().iter().cartesian_product(source.modes());
        ascending(pairs.map(|(a, b)| a.mean - b.mean))
    });
    let differences = distinct(steps.multi_cartesian_product());

    let choose = |sets: f64, taken: usize| {
        sets * (differences.len() as f64 - taken as f64) / (taken + 1) as f64
    };
    if (0..count - 1).fold(1.0, choose) > MAX_CANDIDATES as f64 {
        return Err(Error::TooManyDirections);
    }
    let normals = differences
        .iter()
        .combinations(count - 1)
        .map(|set| normal(&set));
    let spanning = normals.filter(|normal| length(normal) > ROUNDING);
    let axes = (0..count).map(|axis| (0..count).map(|n| f64::from(n == axis)).collect());
    Ok(distinct(axes.chain(spanning)))
}

/// The generalised cross product of K − 1 vectors of K entries.
fn normal(vectors: &[&Vec<f64>]) -> Vec<f64> {
    let size = vectors.len();
    let cofactor = |left_out: usize| {
        let minor = DMatrix::from_fn(size, size, |i, j| {
            vectors[i][j + usize::from(j >= left_out)]
        });
        minor.determinant() * [1.0, -1.0][left_out % 2]
    };
    (0..=size).map(cofactor).collect()
}

fn length(vector: &[f64]) -> f64 {
    vector.iter().copied().fold(0.0, f64::hypot)
}

/// One unit vector for each line through the origin that `vectors` lie on.
fn distinct(vectors: impl Iterator<Item = Vec<f64>>) -> Vec<Vec<f64>> {
    let mut lines = BTreeMap::new();
    for vector in vectors {
        let length = length(&vector);
        let counts = |x: f64| x.abs() > ROUNDING * length;
        let Some(&first) = vector.iter().find(|&&x| counts(x)) else {
            continue;
        };
        let entry = |&x: &f64| {
            if counts(x) {
                x / length.copysign(first)
            } else {
                0.0
            }
        };
        let unit: Vec<f64> = vector.iter().map(entry).collect();
        let key: Vec<i64> = unit.iter().map(|x| (x / ROUNDING).round() as i64).collect();
        lines.entry(key).or_insert(unit);
    }
    lines.into_values().collect()
}
