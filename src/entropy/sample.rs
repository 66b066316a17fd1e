//! What the samples of one channel say about its density.

use super::grid::Grid;
use super::parzen::Density;
use super::stated::Mixture;
use super::ties::{self, Ties};
use super::{gaussian_entropy, mean_and_sigma, modes, partition, sort, spacing};

/// Fewer samples say nothing about a density.
pub const LEAST_SAMPLES: usize = 10;

/// The paper's kernel width is this × σ × N^(−1/5).
pub const PAPER_BANDWIDTH: f64 = 0.5;

/// Smoothing by h raises the entropy by about h²J/2 and lowers J by the share h²J, so a kernel
/// that costs this many nats leaves J within a few per cent.
const SMOOTHING_COST: f64 = 0.02;

/// Values that choose a grid.
const GRID_SAMPLES: usize = 1 << 14;

/// How to estimate an entropy from samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Estimator {
    /// Spacings that adapt to the density: see [`partition`].
    Auto,
    /// A Gaussian kernel of this × σ × N^(−1/5).
    Parzen(f64),
    /// Spacings of √N samples.
    Spacing,
    /// The entropy of fitted Gaussian modes.
    Mixture,
}

/// Why samples have no entropy.
#[derive(Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message explains it")]
pub enum Degenerate {
    #[error("has {0} samples, and an entropy needs at least {LEAST_SAMPLES}")]
    TooShort(usize),
    #[error("is constant, so it has no density and no finite entropy")]
    Constant,
}

/// A channel made ready for any estimator.
pub struct Sample {
    mean: f64,
    /// The standard deviation, after dequantising.
    sigma: f64,
    /// Standardised and strictly ascending.
    sorted: Vec<f64>,
    /// Their entropy, by the default estimator.
    standard_entropy: f64,
    pub ties: Ties,
}

/// An entropy in nats.
pub struct Estimate {
    pub entropy: f64,
    /// How far below a Gaussian of the same variance it is. Never negative.
    pub negentropy: f64,
    /// The modes, if they were fitted.
    pub mixture: Option<Mixture>,
}

impl Sample {
    /// `values` are finite.
    pub fn new(mut values: Vec<f64>) -> Result<Self, Degenerate> {
        if values.len() < LEAST_SAMPLES {
            return Err(Degenerate::TooShort(values.len()));
        }
        sort(&mut values);
        if values[0] == values[values.len() - 1] {
            return Err(Degenerate::Constant);
        }
        let (median, sigma) = (values[values.len() / 2], mean_and_sigma(&values).1);
        let mut sorted = values;
        let ties = ties::dequantise(&mut sorted, median, sigma);
        let (mean, sigma) = mean_and_sigma(&sorted);
        let gain = sigma.recip();
        sorted.iter_mut().for_each(|y| *y = (*y - mean) * gain);
        ties::make_strict(&mut sorted);
        Ok(Self {
            mean: median + mean,
            sigma,
            standard_entropy: partition::entropy(&sorted),
            sorted,
            ties,
        })
    }

    pub fn estimate(&self, estimator: Estimator) -> Estimate {
        let (sorted, mut mixture) = (&self.sorted, None);
        let standard = match estimator {
            Estimator::Auto => self.standard_entropy,
            Estimator::Spacing => spacing::of_sorted(sorted, sorted.len().isqrt() / 2, 1e-18),
            Estimator::Parzen(factor) => {
                let grid =
                    Grid::for_kernel(sorted[0], sorted[sorted.len() - 1], factor, sorted.len());
                let shares = grid.bin(&self.as_f32());
                Density::new(&grid, &shares, shares.bandwidth(factor)).entropy()
            }
            Estimator::Mixture => {
                let fitted = modes::fit(sorted, self.mean, self.sigma);
                mixture.insert(fitted).bounds().entropy - self.sigma.ln()
            }
        };
        Estimate {
            entropy: standard + self.sigma.ln(),
            negentropy: (gaussian_entropy(1.0) - standard).max(0.0),
            mixture,
        }
    }

    fn as_f32(&self) -> Vec<f32> {
        self.sorted.iter().map(|&y| y as f32).collect()
    }

    /// A kernel density of the standardised samples, as smooth as it can be without blurring them.
    pub fn smoothed(&self) -> Smoothed {
        let values = self.as_f32();
        // Every nth sorted value, and the last, give the quantiles and range that a grid needs.
        let some = values.iter().step_by(values.len().div_ceil(GRID_SAMPLES));
        let grid = Grid::warped(&mut Vec::from_iter(some.chain(values.last()).copied()), 0.0);
        let shares = grid.bin(&values);
        let limit = self.standard_entropy + SMOOTHING_COST;
        // Noise adds about 1/(N h³) to J, so the widest kernel can shrink as N^(−0.3).
        let mut bandwidth = shares.bandwidth(2.0 * (values.len() as f64).powf(-0.1));
        while bandwidth > 1.0 && Density::new(&grid, &shares, bandwidth).entropy() > limit {
            bandwidth *= 0.85;
        }
        let density = Density::new(&grid, &shares, bandwidth);
        Smoothed {
            curve: density.curve(),
            curvature: (density.score().fisher - 1.0).max(0.0),
        }
    }
}

/// See [`Sample::smoothed`].
pub struct Smoothed {
    /// Points (y, p(y)).
    pub curve: Vec<(f64, f64)>,
    /// σ²J − 1 of equation (4): how fast the entropy rises as anything is mixed in.
    pub curvature: f64,
}

#[cfg(test)]
mod tests {
    use std::f64::consts::{LN_2, PI};

    use rand::{RngExt, SeedableRng};
    use rand_distr::{Exp1, StandardNormal};

    use super::*;
    use crate::numeric::Generator;

    type Law = fn(&mut Generator) -> f64;
    const GAUSSIAN: f64 = 1.418_938_5;

    fn normal(rng: &mut Generator) -> f64 {
        rng.sample(StandardNormal)
    }

    fn laplace(rng: &mut Generator) -> f64 {
        rng.sample::<f64, _>(Exp1) - rng.sample::<f64, _>(Exp1)
    }

    fn bimodal(rng: &mut Generator) -> f64 {
        normal(rng) + 20.0 * f64::from(rng.random_bool(0.5))
    }

    fn draw(seed: u64, count: usize, law: impl Fn(&mut Generator) -> f64) -> Sample {
        let mut rng = Generator::seed_from_u64(seed);
        Sample::new((0..count).map(|_| law(&mut rng)).collect()).unwrap()
    }

    #[test]
    fn the_default_is_nearly_unbiased_for_bounded_skewed_heavy_and_multimodal_laws() {
        let laws: [(Law, f64); 6] = [
            (normal, GAUSSIAN),
            (|rng| rng.random(), 0.0),
            (|rng| rng.sample(Exp1), 1.0),
            (laplace, 1.0 + LN_2),
            (|rng| normal(rng) / normal(rng), (4.0 * PI).ln()),
            (bimodal, GAUSSIAN + LN_2),
        ];
        for (law, truth) in laws {
            let estimates = (0..200).map(|seed| draw(seed, 2000, law).estimate(Estimator::Auto));
            let mean = estimates.map(|estimate| estimate.entropy).sum::<f64>() / 200.0;
            assert!((mean - truth).abs() < 0.008, "{mean} for {truth}");
        }
    }

    #[test]
    fn rounding_to_any_step_leaves_the_entropy_of_a_gaussian() {
        for step in [1e-5, 1e-4, 3e-4, 1e-3, 0.01, 0.1, 0.5] {
            let sample = draw(1, 20_000, |rng| 1e6 + (normal(rng) / step).round() * step);
            assert!(sample.ties.point_masses.is_empty());
            assert!(step < 1e-3 || (sample.ties.step.unwrap() / step - 1.0).abs() < 1e-3);
            for estimator in [
                Estimator::Auto,
                Estimator::Spacing,
                Estimator::Parzen(0.5),
                Estimator::Mixture,
            ] {
                let entropy = sample.estimate(estimator).entropy;
                assert!(
                    (entropy - GAUSSIAN).abs() < 0.025,
                    "{step} {estimator:?} {entropy}"
                );
            }
        }
    }

    #[test]
    fn silence_is_a_point_mass_of_the_stated_width() {
        let sample = draw(2, 20_000, |rng| {
            (3.0 + normal(rng)) * f64::from(rng.random_bool(0.5))
        });
        let [mass] = sample.ties.point_masses[..] else {
            panic!("one point mass")
        };
        assert!(mass.value == 0.0 && (mass.share - 0.5).abs() < 0.01);
        let expected = LN_2 + 0.5 * (GAUSSIAN + (ties::POINT_MASS_WIDTH * sample.sigma).ln());
        assert!((sample.estimate(Estimator::Auto).entropy - expected).abs() < 0.05);
    }

    #[test]
    fn a_binary_signal_is_two_point_masses_and_far_from_gaussian() {
        let sample = draw(3, 1000, |rng| f64::from(rng.random_bool(0.5)));
        assert_eq!(sample.ties.point_masses.len(), 2);
        assert!(sample.estimate(Estimator::Auto).negentropy > 5.0);
    }

    #[test]
    fn the_curvature_is_that_of_the_law() {
        let laws: [(Law, f64); 3] = [(normal, 0.0), (laplace, 1.0), (bimodal, 100.0)];
        for (law, truth) in laws {
            let curvature = draw(4, 50_000, law).smoothed().curvature;
            assert!(
                ((curvature + 1.0) / (truth + 1.0) - 1.0).abs() < 0.12,
                "{curvature} for {truth}"
            );
        }
    }

    #[test]
    fn the_modes_of_example_4_are_found() {
        let law = |rng: &mut Generator| normal(rng) + [0.0, 5.0, 5.0, 10.0][rng.random_range(0..4)];
        let mixture = draw(5, 5000, law)
            .estimate(Estimator::Mixture)
            .mixture
            .unwrap();
        let means: Vec<f64> = mixture
            .modes()
            .iter()
            .map(|mode| mode.mean.round())
            .collect();
        assert_eq!(means, [0.0, 5.0, 10.0]);
        assert!((mixture.bounds().upper - 2.4587).abs() < 0.03);
    }
}
