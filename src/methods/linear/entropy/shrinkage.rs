//! A prior that holds what the data does not decide.
//!
//! Among dependent sources with memory, as in EEG, most rotations lower the entropy only by chance,
//! and which is found turns on the last bit. So each output is drawn towards one channel of the
//! symmetric whitening, which is the white basis nearest to the channels themselves.

use nalgebra::{DMatrix, DVector};

use crate::methods::linear::relative::{Cost, Evaluation};
use crate::recording::ReadError;

/// The prior's precision for each output, in independent samples. A random rotation has 1, and
/// EEG renews itself about once in this many samples. From 10 to 30 serve about equally on
/// held-out halves.
const PRECISION: f64 = 20.0;

/// The prior: a loss of −½ `weight` Σ (bᵢ · tᵢ)² on rows bᵢ of unit length.
pub struct Prior {
    /// The rotation T, with a row an output.
    pub target: DMatrix<f64>,
    weight: f64,
}

impl Prior {
    /// For `frames` frames, with `loadings` of the white dimensions on the standardised channels.
    pub fn new(loadings: &DMatrix<f64>, frames: usize) -> Self {
        let size = loadings.ncols();
        // Of more channels than dimensions, take those that span the most (pivoted Gram-Schmidt).
        let (mut rest, mut chosen) = (loadings.clone(), Vec::new());
        while chosen.len() < size && loadings.nrows() > size {
            // Standardised channels tie at first, and rounding must not decide.
            let lengths = rest.map(|x| x * x).column_sum();
            let longest = lengths
                .iter()
                .position(|&length| length >= 0.99 * lengths.max());
            let channel = longest.unwrap_or(0);
            let axis = rest.row(channel).normalize();
            rest -= &rest * axis.transpose() * axis;
            chosen.push(channel);
        }
        let square = if chosen.is_empty() {
            loadings.clone()
        } else {
            loadings.select_rows(&chosen)
        };
        let parts = square.svd(true, true);
        Self {
            target: holding_strongest(
                parts.u.expect("it was asked for") * parts.v_t.expect("it was asked for"),
            ),
            weight: PRECISION * size as f64 / frames as f64,
        }
    }
}

/// The least turn of `rotation` that makes an output of the strongest principal component.
///
/// Frequent blinks are often that component, and not far from Gaussian. Were the target to spread
/// them over many outputs, gathering them would cost more than it gained.
fn holding_strongest(mut rotation: DMatrix<f64>) -> DMatrix<f64> {
    let nearest = rotation.row(rotation.column(0).iamax()).transpose();
    let mut strongest = DVector::zeros(nearest.len());
    strongest[0] = nearest[0].signum();
    // Two reflections make the rotation in the plane of the two.
    for normal in [(&nearest + &strongest).normalize(), strongest] {
        rotation -= &rotation * &normal * normal.transpose() * 2.0;
    }
    rotation
}

/// A cost with a prior, if there is one.
pub struct Shrunk<'a, C>(pub &'a C, pub Option<&'a Prior>);

impl<C: Cost> Cost for Shrunk<'_, C> {
    const UNIT_VARIANCE: bool = true;

    fn frames(&self) -> usize {
        self.0.frames()
    }

    fn evaluate(&self, unmixing: &DMatrix<f64>) -> Result<Evaluation, ReadError> {
        let mut evaluation = self.0.evaluate(unmixing)?;
        if let Some(Prior { target, weight }) = self.1 {
            let cosines = target * unmixing.transpose();
            evaluation.cost -= 0.5 * weight * cosines.diagonal().norm_squared();
            evaluation.products -=
                cosines.map_with_location(|i, _, cosine| weight * cosines[(i, i)] * cosine);
        }
        Ok(evaluation)
    }
}
