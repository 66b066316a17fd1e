//! FastICA's contrast, on the scale of an entropy.

use crate::engine::Nonlinearity;
use crate::entropy::gaussian_entropy;
use crate::entropy::stated::Mixture;

/// Approximates negentropy by (E G(y) − E G(ν))² / 2δ², for standardised y and Gaussian ν, where
/// δ² is the variance of G(ν) that ν² does not explain (Hyvärinen, 1998).
pub struct Contrast {
    nonlinearity: Nonlinearity,
    gaussian_mean: f64,
    unexplained: f64,
}

impl Contrast {
    pub fn new(nonlinearity: Nonlinearity) -> Self {
        let gaussian = Mixture::standard();
        let g = |y: f64| primitive(nonlinearity, y);
        let gaussian_mean = gaussian.expect(g);
        let variance = gaussian.expect(|y| (g(y) - gaussian_mean).powi(2));
        let along_square = gaussian.expect(|y| g(y) * (y * y - 1.0));
        Self {
            nonlinearity,
            gaussian_mean,
            unexplained: variance - 0.5 * along_square * along_square,
        }
    }

    /// G(y).
    pub fn of(&self, y: f64) -> f64 {
        primitive(self.nonlinearity, y)
    }

    /// The entropy that it implies for a variable of deviation `sigma`, given the `mean` of G.
    pub fn entropy(&self, mean: f64, sigma: f64) -> f64 {
        gaussian_entropy(sigma) - 0.5 * (mean - self.gaussian_mean).powi(2) / self.unexplained
    }
}

/// The G whose derivative the nonlinearity is, but for a constant.
fn primitive(nonlinearity: Nonlinearity, y: f64) -> f64 {
    match nonlinearity {
        Nonlinearity::Tanh => y.abs() + (-2.0 * y.abs()).exp().ln_1p(),
        Nonlinearity::Exp => -(-0.5 * y * y).exp(),
        Nonlinearity::Cube => 0.25 * y.powi(4),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cube_gives_the_squared_kurtosis_over_48() {
        let negentropy =
            gaussian_entropy(1.0) - Contrast::new(Nonlinearity::Cube).entropy(1.8 / 4.0, 1.0);
        assert!((negentropy - 1.2 * 1.2 / 48.0).abs() < 1e-7);
    }
}
