//! PCA whitening: the matrix `D^(-1/2) Eᵀ` from a covariance `E D Eᵀ`.

use super::eigen::decompose;
use super::real::{Real, scale};

/// Fills `whitening` with a row for each principal axis of `covariance`, strongest first, and
/// `variances` with the variance along each. Keeping the first rows reduces the dimension.
///
/// A row gives unit variance unless the variance along it is under `floor`, which it is then
/// taken to be. `covariance` is destroyed; `spare` is as long as `variances`.
pub fn principal_axes<R: Real>(
    covariance: &mut [R],
    floor: R,
    variances: &mut [R],
    whitening: &mut [R],
    spare: &mut [R],
) {
    decompose(covariance, variances, whitening, spare);
    for (axis, &variance) in whitening.chunks_exact_mut(variances.len()).zip(&*variances) {
        let deviation = if variance > floor { variance } else { floor }.sqrt();
        // A fixed sign, so that every precision starts FastICA from the same place.
        let first = if axis[0] < R::ZERO { -R::ONE } else { R::ONE };
        scale(axis, first / deviation);
    }
}
