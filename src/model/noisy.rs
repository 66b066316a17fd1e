//! Linear mixing with Gaussian noise on each channel, recovered as the posterior mean.
//!
//! Each source is a mixture of Gaussians. Summing over every combination of their modes would
//! take exponential time, so the posterior comes from expectation propagation (Minka, 2001),
//! which is cubic in the number of sources.

use nalgebra::{DMatrix, DVector};
use serde::{Deserialize, Serialize};

use super::{Matrix, Separation, check_count, check_positive, check_range};
use crate::model::recovery::Recovery;
use crate::numeric::lanes::{Lanes, dot};
use crate::recording::Operator;

/// Passes over the sources. Two come within 0.01 dB of the exact sum.
const SWEEPS: usize = 2;
/// The least precision of a source's Gaussian site, over that of its prior. Between two
/// modes the exact one is negative, which could leave no proper posterior.
const LEAST_PRECISION: f64 = 0.1;

/// One Gaussian of a source's density.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mode {
    pub weight: f64,
    pub mean: f64,
    pub variance: f64,
}

/// A source's density.
pub type Prior = [Mode; 3];

/// The parameters of x − `mean` = `mixing` · sources + noise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Noisy {
    pub mean: Vec<f64>,
    /// A row a channel.
    pub mixing: Matrix,
    /// The standard deviation of each channel's noise.
    pub noise: Vec<f64>,
    pub priors: Vec<Prior>,
}

impl Separation for Noisy {
    fn origin(&self) -> &[f64] {
        &self.mean
    }

    fn operator(&self) -> Operator {
        let (channels, mixing) = self.mixing.rows_in_use();
        let noise = DVector::from_column_slice(&self.noise).select_rows(&channels);
        let recovery = Posterior::new(&mixing, &noise, &self.priors);
        recovery.into_operator(channels, self.mixing.ncols())
    }

    fn amplify(&mut self, gains: &[f64]) {
        for (source, &gain) in gains.iter().enumerate() {
            self.mixing.column_mut(source).unscale_mut(gain);
            for mode in &mut self.priors[source] {
                mode.mean *= gain;
                mode.variance *= gain * gain;
            }
        }
    }

    fn check(&self, channels: usize, sources: usize) -> Result<(), String> {
        check_count("mean", &self.mean, channels)?;
        check_count("noise", &self.noise, channels)?;
        check_count("priors", &self.priors, sources)?;
        self.mixing.check_mixing(channels, sources)?;
        let in_use = self.mixing.rows_in_use().0.into_iter();
        check_positive("noise", in_use.map(|channel| self.noise[channel]))?;
        let modes = self.priors.iter().flatten();
        check_range("priors", modes.clone().map(|mode| &mode.mean))?;
        check_positive("priors", modes.flat_map(|m| [m.weight, m.variance]))
    }
}

/// The posterior of one mode of one source.
#[derive(Clone, Copy, Default)]
pub struct Belief {
    pub probability: Lanes,
    pub mean: Lanes,
    pub variance: Lanes,
}

/// The posterior of the sources at the latest frames.
#[derive(Clone)]
pub struct Posterior {
    priors: Vec<Prior>,
    /// Σ Aᵀ Ψ⁻¹, transposed: the best linear estimate of the sources.
    linear_filter: DMatrix<f64>,
    /// Σ, the covariance of that estimate's error.
    linear_covariance: DMatrix<f64>,
    pub covariance: Vec<Lanes>,
    pub beliefs: Vec<[Belief; 3]>,
    /// The precision, and precision times mean, of the Gaussian that stands in for each prior.
    sites: Vec<(Lanes, Lanes)>,
    /// The variance of each source that its site is too narrow to give.
    shortfalls: Vec<Lanes>,
    column: Vec<Lanes>,
}

fn second_moment(prior: &Prior) -> f64 {
    let moment = |mode: &Mode| mode.weight * (mode.variance + mode.mean * mode.mean);
    prior.iter().map(moment).sum()
}

impl Posterior {
    pub fn new(mixing: &DMatrix<f64>, noise: &DVector<f64>, priors: &[Prior]) -> Self {
        let sources = priors.len();
        let weighted = DMatrix::from_diagonal(&noise.map(|level| level.powi(-2))) * mixing;
        let mut precision = weighted.tr_mul(mixing);
        for (source, prior) in priors.iter().enumerate() {
            precision[(source, source)] += second_moment(prior).recip();
        }
        // The priors make it positive definite, short of overflow.
        let inverse = precision.try_inverse();
        let linear_covariance = inverse.unwrap_or_else(|| DMatrix::identity(sources, sources));

        Self {
            priors: priors.to_vec(),
            linear_filter: weighted * &linear_covariance,
            linear_covariance,
            covariance: vec![Lanes::ZERO; sources * sources],
            beliefs: vec![Default::default(); sources],
            sites: vec![(Lanes::ZERO, Lanes::ZERO); sources],
            shortfalls: vec![Lanes::ZERO; sources],
            column: vec![Lanes::ZERO; sources],
        }
    }

    /// One site update of expectation propagation: removes the source's Gaussian site, multiplies
    /// the cavity by the true prior, and matches the site to the mean and variance that result.
    #[inline(always)]
    fn refine(&mut self, source: usize, means: &mut [Lanes]) {
        let (sources, prior) = (means.len(), &self.priors[source]);
        self.column
            .copy_from_slice(&self.covariance[source * sources..][..sources]);
        let (precision, (old_precision, old_pull)) =
            (Lanes::ONE / self.column[source], self.sites[source]);
        let rest = (precision - old_precision).max(precision * 1e-9);
        let rest_pull = means[source] * precision - old_pull;
        let (mean, variance) = weigh_modes(prior, rest, rest_pull, &mut self.beliefs[source]);

        let least = Lanes::splat(LEAST_PRECISION / second_moment(prior));
        let site = (Lanes::ONE / variance - rest).max(least);
        self.sites[source] = (site, mean * (site + rest) - rest_pull);
        self.shortfalls[source] = variance - Lanes::ONE / (site + rest);
        let shift = (mean - means[source]) * precision;
        for (mean, &link) in means.iter_mut().zip(&self.column) {
            *mean += link * shift;
        }
        self.add_variance(source, Lanes::ONE / (site + rest) - self.column[source]);
    }

    /// Changes one source's variance, and the others' as far as they follow it.
    #[inline(always)]
    fn add_variance(&mut self, source: usize, change: Lanes) {
        let sources = self.column.len();
        self.column
            .copy_from_slice(&self.covariance[source * sources..][..sources]);
        let change = change / (self.column[source] * self.column[source]);
        for (row, &own) in self.covariance.chunks_mut(sources).zip(&self.column) {
            let factor = own * change;
            for (entry, &link) in row.iter_mut().zip(&self.column) {
                *entry += factor * link;
            }
        }
    }

    /// Gives the covariance what [`LEAST_PRECISION`] kept from it. Means are right without that,
    /// but EM would drift.
    #[inline(always)]
    pub fn widen(&mut self) {
        for source in 0..self.column.len() {
            self.add_variance(source, self.shortfalls[source]);
        }
    }
}

/// The mean and variance of `prior` times a Gaussian of this `precision`, and `pull` = precision
/// times mean. Fills in what that says of each mode.
#[inline(always)]
fn weigh_modes(
    prior: &Prior,
    precision: Lanes,
    pull: Lanes,
    beliefs: &mut [Belief; 3],
) -> (Lanes, Lanes) {
    let mut exponents = [Lanes::ZERO; 3];
    let seen = pull / precision;
    for ((mode, belief), exponent) in prior.iter().zip(&mut *beliefs).zip(&mut exponents) {
        let kept = Lanes::ONE / (precision * mode.variance + 1.0);
        let miss = seen - mode.mean;
        *exponent = miss * miss * precision * kept * -0.5;
        *belief = Belief {
            probability: kept.map(f64::sqrt) * mode.weight,
            mean: (pull * mode.variance + mode.mean) * kept,
            variance: kept * mode.variance,
        };
    }
    let highest = exponents[0].max(exponents[1]).max(exponents[2]);
    let (mut total, mut mean, mut variance) = (Lanes::ZERO, Lanes::ZERO, Lanes::ZERO);
    for (belief, exponent) in beliefs.iter_mut().zip(exponents) {
        belief.probability = belief.probability * (exponent - highest).decay();
        total += belief.probability;
    }
    for belief in &mut *beliefs {
        belief.probability = belief.probability / total;
        mean += belief.probability * belief.mean;
    }
    for belief in &*beliefs {
        let apart = belief.mean - mean;
        variance += belief.probability * (belief.variance + apart * apart);
    }
    (mean, variance)
}

impl Recovery for Posterior {
    #[inline(always)]
    fn recover(&mut self, channels: &mut [Lanes], sources: &mut [Lanes]) {
        for (source, prior) in self.priors.iter().enumerate() {
            sources[source] = dot(channels, self.linear_filter.column(source).as_slice());
            self.sites[source] = (Lanes::splat(second_moment(prior).recip()), Lanes::ZERO);
        }
        for (entry, &value) in self.covariance.iter_mut().zip(&self.linear_covariance) {
            *entry = Lanes::splat(value);
        }
        for turn in 0..SWEEPS * sources.len() {
            self.refine(turn % sources.len(), sources);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_source_in_noise_is_estimated_by_tanh() {
        let prior = [(0.5, -1.0), (0.25, 1.0), (0.25, 1.0)].map(|(weight, mean)| Mode {
            weight,
            mean,
            variance: 1e-9,
        });
        let noise = DVector::from_element(1, 0.8);
        let mut posterior = Posterior::new(&DMatrix::identity(1, 1), &noise, &[prior]);
        let mut source = [Lanes::ZERO];
        posterior.recover(&mut [Lanes::splat(0.3)], &mut source);
        assert!((source[0].0[0] - (0.3f64 / 0.64).tanh()).abs() < 1e-6);
    }
}
