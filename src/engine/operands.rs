//! What the vector and the scalar kernels both take as arguments.

use super::rows::Rows;

/// The map `x ↦ matrix · (x − origin) + bias`.
#[derive(Clone, Copy)]
pub struct Affine<'a> {
    /// A row an output.
    pub matrix: Rows<'a>,
    /// One value an input, or none. Unlike `bias`, it takes off a large offset without rounding.
    pub origin: &'a [f32],
    /// One value an output, or none.
    pub bias: &'a [f32],
    /// Whether the matrix is zero above its diagonal, which halves the work.
    pub lower: bool,
}

impl<'a> Affine<'a> {
    pub fn new(matrix: Rows<'a>, bias: &'a [f32]) -> Self {
        Self {
            matrix,
            origin: &[],
            bias,
            lower: false,
        }
    }

    pub fn outputs(&self) -> usize {
        self.matrix.count
    }

    #[inline(always)]
    pub(super) fn origin(&self, input: usize) -> f32 {
        self.origin.get(input).copied().unwrap_or(0.0)
    }

    #[inline(always)]
    pub(super) fn offset(&self, output: usize) -> f32 {
        self.bias.get(output).copied().unwrap_or(0.0)
    }
}

/// Which products a correlation sums.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    All,
    /// Those on and below the diagonal. The totals above it are unspecified.
    Lower,
}
