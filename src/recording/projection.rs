//! A matrix applied to every frame.

use nalgebra::{DMatrix, DVector};

use super::{Block, Instant};
use crate::engine::kernels::{Affine, project};
use crate::engine::rows::{Rows, Tile};
use crate::numeric::cpu;

/// Multiplies blocks by a matrix.
pub struct Projection {
    /// Row-major.
    weights: Vec<f32>,
    bias: Vec<f32>,
    inputs: usize,
}

impl Projection {
    /// `matrix` has a row an output and a column an input channel.
    pub fn new(matrix: &DMatrix<f64>) -> Self {
        Self::centred(matrix, &DVector::zeros(matrix.ncols()))
    }

    /// `matrix · (x − mean)`.
    pub fn centred(matrix: &DMatrix<f64>, mean: &DVector<f64>) -> Self {
        Self {
            weights: matrix
                .transpose()
                .iter()
                .map(|&weight| weight as f32)
                .collect(),
            bias: (matrix * mean).iter().map(|&shift| -shift as f32).collect(),
            inputs: matrix.ncols(),
        }
    }

    /// The same map, as the engine takes it.
    pub fn affine(&self) -> Affine<'_> {
        Affine::new(
            Rows::packed(&self.weights, self.bias.len(), self.inputs),
            &self.bias,
        )
    }

    pub fn of(&self, input: &Block) -> Block {
        let mut output = Block::default();
        self.apply(input, &mut output);
        output
    }
}

impl Instant for Projection {
    fn apply(&self, input: &Block, output: &mut Block) {
        output.reshape(self.bias.len(), input.frames());
        output.start = input.start;
        // Running on into the padding keeps every frame on the vector path, so that its rounding
        // does not depend on where the block was cut.
        let frames = input.frames().next_multiple_of(16);
        let stride = output.stride();
        let mut tile = Tile {
            values: output.samples_mut(),
            stride,
        };
        project(
            cpu::level(),
            &self.affine(),
            Rows {
                frames,
                ..input.as_rows()
            },
            &mut tile,
        );
    }
}
