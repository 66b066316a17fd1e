//! `--sources auto`: of a fit at full rank, keep what is not sensor noise.
//!
//! Rules on the covariance's eigenvalues fail as soon as the channels are unequally noisy. But
//! whatever its levels, noise leaves outputs that are Gaussian, and weak.

use nalgebra::DMatrix;

/// A Gaussian direction is a source if it has this share of the weakest other source's variance...
const COMPARABLE: f64 = 0.25;
/// ...and this many times that of the typical Gaussian direction.
const ABOVE_NOISE: f64 = 4.0;

/// Turns the `featureless` outputs to their principal axes, and returns the outputs to keep.
/// `loadings` has each output's topography on the standardised channels.
pub fn sources(
    unmixing: &mut DMatrix<f64>,
    loadings: &DMatrix<f64>,
    featureless: &[usize],
) -> Vec<usize> {
    let mut kept: Vec<usize> = (0..loadings.ncols())
        .filter(|output| !featureless.contains(output))
        .collect();
    if featureless.is_empty() {
        return kept;
    }
    let weakest = kept
        .iter()
        .map(|&output| loadings.column(output).norm_squared())
        .reduce(f64::min);

    let noise = loadings.select_columns(featureless);
    let axes = (noise.transpose() * noise).symmetric_eigen();
    let turned = axes.eigenvectors.transpose() * unmixing.select_rows(featureless);
    let mut variances = axes.eigenvalues.as_slice().to_vec();
    variances.sort_by(f64::total_cmp);
    let floor = if variances.len() > 2 {
        ABOVE_NOISE * variances[(variances.len() - 1) / 2]
    } else {
        0.0
    };
    let strongest = variances[variances.len() - 1];
    // Something is always kept, for the warnings to be about.
    let least = weakest.map_or(floor.max(0.01 * strongest).min(strongest), |weakest| {
        floor.max(COMPARABLE * weakest)
    });
    for (axis, &output) in featureless.iter().enumerate() {
        unmixing.set_row(output, &turned.row(axis).normalize());
        if axes.eigenvalues[axis] >= least {
            kept.push(output);
        }
    }
    kept
}
