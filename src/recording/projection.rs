//! A matrix applied to every frame.

use nalgebra::DMatrix;

use super::{Block, Instant};

/// Multiplies blocks by a matrix.
pub struct Projection {
    matrix: DMatrix<f32>,
}

impl Projection {
    /// `matrix` has a row an output and a column an input channel.
    pub fn new(matrix: &DMatrix<f64>) -> Self {
        Self {
            matrix: matrix.clone().cast(),
        }
    }
}

impl Instant for Projection {
    fn apply(&self, input: &Block, output: &mut Block) {
        output.reshape(self.matrix.nrows(), input.frames());
        output.start = input.start;
        for (sums, weights) in output.rows_mut().zip(self.matrix.row_iter()) {
            sums.fill(0.0);
            for (row, weight) in input.rows().zip(&weights) {
                sums.iter_mut()
                    .zip(row)
                    .for_each(|(sum, x)| *sum += weight * x);
            }
        }
    }
}
