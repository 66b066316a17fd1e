//! Maximum-likelihood factor analysis: correlations as Λ Λᵀ + Ψ, with Ψ diagonal.
//!
//! Given Ψ, the best Λ comes from the eigenvectors of Ψ^(−½) R Ψ^(−½), so only log Ψ is searched
//! for (Jöreskog, 1967).

use nalgebra::{DMatrix, DVector};

use crate::numeric::bhhh::{Assessment, Fitted, Likelihood, Limits, maximise};

/// Noise of a smaller variance than this, in standard units, is below single precision.
pub const LEAST_NOISE: f64 = 1e-12;

/// The covariance of some frames, to be explained by `count` factors.
pub struct Factors<'a> {
    pub covariance: &'a DMatrix<f64>,
    pub frames: f64,
    pub count: usize,
}

/// The most factors that `channels` identify: the model must not outnumber the covariances.
pub fn most_factors(channels: usize) -> usize {
    let identified = |&count: &usize| (channels - count).pow(2) >= channels + count;
    (0..=channels).take_while(identified).last().unwrap_or(0)
}

impl Factors<'_> {
    /// The variance of each channel's noise. The loss is measured from a perfect fit.
    pub fn fit(&self, limits: Limits) -> Fitted<DVector<f64>> {
        let channels = self.covariance.nrows();
        // What regression on the other channels leaves is an upper bound on each noise.
        let ridge = DMatrix::identity(channels, channels) * LEAST_NOISE;
        let unexplained = match (self.covariance + ridge).cholesky() {
            Some(factor) => factor.inverse().diagonal().map(f64::recip),
            None => self.covariance.diagonal(),
        };
        let share = 1.0 - 0.5 * self.count as f64 / channels as f64;
        maximise(self, unexplained * share, limits)
    }

    /// The Bayesian information criterion of a fit with this loss, measured from a perfect fit.
    pub fn criterion(&self, loss: f64) -> f64 {
        let channels = self.covariance.nrows();
        let spare = ((channels - self.count).pow(2) - channels - self.count) / 2;
        loss - 0.5 * spare as f64 * self.frames.ln()
    }

    /// The eigenvalues, largest first, and eigenvectors of the covariance in units of `noise`.
    pub fn axes(&self, noise: &DVector<f64>) -> (DVector<f64>, DMatrix<f64>) {
        let scaled = self.covariance.map_with_location(|row, column, value| {
            let floor = if row == column { LEAST_NOISE } else { 0.0 };
            (value + floor) / (noise[row] * noise[column]).sqrt()
        });
        let eigen = scaled.symmetric_eigen();
        let mut order: Vec<usize> = (0..noise.len()).collect();
        order.sort_by(|&a, &b| eigen.eigenvalues[b].total_cmp(&eigen.eigenvalues[a]));
        let values = eigen.eigenvalues.select_rows(&order);
        (
            values.map(|value| value.max(LEAST_NOISE)),
            eigen.eigenvectors.select_columns(&order),
        )
    }
}

impl Likelihood for Factors<'_> {
    type Model = DVector<f64>;

    fn assess(&self, noise: &DVector<f64>) -> Assessment {
        let (values, vectors) = self.axes(noise);
        let factors = values
            .iter()
            .take(self.count)
            .filter(|&&value| value > 1.0)
            .count();
        let values = values.rows_range(factors..);
        let vectors = vectors.columns_range(factors..);
        let (half, square) = (0.5 * self.frames, |x: f64| x * x);
        Assessment {
            loss: half * values.map(|value| value - value.ln() - 1.0).sum(),
            gradient: vectors.map(square) * values.add_scalar(-1.0) * -half,
            hessian: (vectors * vectors.transpose()).map(square) * half,
        }
    }

    fn moved(&self, noise: &DVector<f64>, step: &[f64]) -> DVector<f64> {
        let moved = |channel: usize, _, noise: f64| noise * step[channel].clamp(-2.0, 2.0).exp();
        noise
            .map_with_location(moved)
            .map(|noise| noise.max(0.1 * LEAST_NOISE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::bhhh::assert_gradient;

    #[test]
    fn the_noise_of_an_exact_covariance_is_found() {
        let loadings =
            DMatrix::from_fn(6, 2, |row, column| ((1 + row * (column + 1)) as f64).sin());
        let noise = DVector::from_fn(6, |row, _| 0.01 * 2f64.powi(row as i32));
        let factors = Factors {
            covariance: &(&loadings * loadings.transpose() + DMatrix::from_diagonal(&noise)),
            frames: 1e6,
            count: 2,
        };
        assert_gradient(&factors, &DVector::from_element(6, 0.1), 1e-6);
        let fitted = factors.fit(Limits {
            max_iterations: 30,
            tolerance: 1e-6,
        });
        assert!(fitted.converged);
        assert!((fitted.model - noise).amax() < 1e-5);
    }

    #[test]
    fn ledermanns_bound_holds() {
        assert_eq!(
            [2, 3, 4, 5, 6, 8, 10].map(most_factors),
            [0, 1, 1, 2, 3, 4, 6]
        );
    }
}
