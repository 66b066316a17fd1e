//! A matrix that is saved as a list of rows, which numpy reads directly.

use std::ops::{Deref, DerefMut};

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

/// A matrix in a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Vec<f64>>", into = "Vec<Vec<f64>>")]
pub struct Matrix(pub DMatrix<f64>);

impl Matrix {
    /// Checks the shape and the values of the model's field `name`.
    pub fn check(&self, name: &str, rows: usize, columns: usize) -> Result<(), String> {
        super::check_range(name, self.iter())?;
        if self.shape() == (rows, columns) {
            return Ok(());
        }
        let (has_rows, has_columns) = self.shape();
        Err(format!(
            "`{name}` is {has_rows} by {has_columns}, where {rows} by {columns} is needed"
        ))
    }

    /// Checks a `mixing` matrix that is to be inverted in some way.
    pub fn check_mixing(&self, channels: usize, sources: usize) -> Result<(), String> {
        self.check("mixing", channels, sources)?;
        super::check_positive("mixing", self.column_iter().map(|column| column.norm()))
            .map_err(|_| "`mixing` needs sources, and each must reach a channel".to_owned())
    }

    /// The rows that are not all zero, as those of flat channels are, and their indices.
    pub fn rows_in_use(&self) -> (Vec<usize>, DMatrix<f64>) {
        let used: Vec<usize> = (0..self.nrows())
            .filter(|&row| self.row(row).amax() > 0.0)
            .collect();
        let rows = self.select_rows(&used);
        (used, rows)
    }
}

impl Deref for Matrix {
    type Target = DMatrix<f64>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Matrix {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

impl TryFrom<Vec<Vec<f64>>> for Matrix {
    type Error = &'static str;

    fn try_from(rows: Vec<Vec<f64>>) -> Result<Self, Self::Error> {
        let columns = rows.first().map_or(0, Vec::len);
        if rows.iter().any(|row| row.len() != columns) {
            return Err("a matrix has rows of unequal length");
        }
        Ok(Self(DMatrix::from_fn(rows.len(), columns, |i, j| {
            rows[i][j]
        })))
    }
}

impl From<Matrix> for Vec<Vec<f64>> {
    fn from(matrix: Matrix) -> Self {
        let rows = matrix.row_iter();
        rows.map(|row| row.iter().copied().collect()).collect()
    }
}
