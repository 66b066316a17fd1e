//! Mixture densities that are stated rather than sampled, their entropy, and its bounds.
//!
//! Equations and lemmas are those of "Mixing and non-mixing local minima of the entropy contrast
//! for blind source separation".

pub mod directions;
mod gaussians;
mod shape;

use std::f64::consts::LN_2;

use serde::Serialize;

pub use shape::{Kernel, Shape, Term};

use super::quadrature::{add, integrate};
use crate::numeric::quantile::range;

/// The most modes that a density, or a blend of sources, may have.
pub const MAX_MODES: usize = 256;

/// Widths and the span of the means may differ by this factor. Beyond it, rounding a mean would
/// move its mode by a noticeable part of a width.
const MAX_RATIO: f64 = 1e9;

/// Why modes make no density that can be worked with.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("mode {0} has a negative weight; a weight is 0 or more")]
    NegativeWeight(usize),
    #[error("every weight is 0; at least one must be positive")]
    NoWeight,
    #[error("mode {0} has a width of {1}; a width is a standard deviation, from 1e-100 to 1e100")]
    Width(usize, f64),
    #[error("the narrowest mode is over {MAX_RATIO:e} times narrower than the whole; widen it")]
    TooNarrow,
    #[error("that makes {0} modes, and the limit is {MAX_MODES}; use fewer")]
    TooManyModes(usize),
    #[error(
        "these modes give more than {} directions to try; use fewer modes or sources",
        directions::MAX_CANDIDATES
    )]
    TooManyDirections,
    #[error("three or more sources need Gaussian modes")]
    NotGaussian,
}

/// One term of equation (5).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Mode {
    pub mean: f64,
    pub weight: f64,
    pub shape: Shape,
}

impl Mode {
    pub fn new(mean: f64, weight: f64, kernel: Kernel, sigma: f64) -> Self {
        let shape = Shape::One(Term { kernel, sigma });
        Self {
            mean,
            weight,
            shape,
        }
    }
}

/// Distinct modes in order of their means, with positive weights that sum to 1.
#[derive(Clone, Debug, PartialEq)]
pub struct Mixture(Vec<Mode>);

/// An entropy between its two pairs of bounds, in nats.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bounds {
    pub entropy: f64,
    /// The approximator (7).
    pub upper: f64,
    /// Lemma 1's (11).
    pub lower: f64,
    /// The chance that the best guess at the mode of a sample is wrong.
    pub bayes_error: f64,
    pub bayes_upper: f64,
    pub bayes_lower: f64,
}

impl Mixture {
    /// Checks modes of finite numbers, and normalises their weights.
    pub fn new(mut modes: Vec<Mode>) -> Result<Self, Error> {
        if modes.len() > MAX_MODES {
            return Err(Error::TooManyModes(modes.len()));
        }
        for (number, mode) in (1..).zip(&modes) {
            if mode.weight < 0.0 {
                return Err(Error::NegativeWeight(number));
            }
            if let Shape::One(Term { sigma, .. }) = mode.shape
                && !(1e-100..=1e100).contains(&sigma)
            {
                return Err(Error::Width(number, sigma));
            }
        }
        let heaviest = modes.iter().map(|mode| mode.weight).fold(0.0, f64::max);
        modes.iter_mut().for_each(|mode| mode.weight /= heaviest);
        let total: f64 = modes.iter().map(|mode| mode.weight).sum();
        modes.iter_mut().for_each(|mode| mode.weight /= total);
        modes.retain(|mode| mode.weight > 0.0);
        if modes.is_empty() {
            return Err(Error::NoWeight);
        }
        let (narrowest, widest) = range(&Vec::from_iter(modes.iter().map(|m| m.shape.sigma())));
        let (first, last) = range(&Vec::from_iter(modes.iter().map(|m| m.mean)));
        if last - first + widest > MAX_RATIO * narrowest {
            return Err(Error::TooNarrow);
        }
        Ok(Self::merged(modes))
    }

    /// The standard Gaussian.
    pub fn standard() -> Self {
        Self(vec![Mode::new(0.0, 1.0, Kernel::Gaussian, 1.0)])
    }

    /// Sorts modes and joins those that coincide, which the bounds need to show Lemma 2's minima.
    pub(super) fn merged(mut modes: Vec<Mode>) -> Self {
        modes.sort_by(|a, b| a.mean.total_cmp(&b.mean));
        let rounding = 1e-13 * (modes[modes.len() - 1].mean - modes[0].mean);
        let mut distinct: Vec<Mode> = Vec::with_capacity(modes.len());
        for mode in modes {
            let tolerance = rounding + 1e-9 * mode.shape.sigma();
            let before = distinct.iter_mut().rev();
            let mut coincident = before.take_while(|other| mode.mean - other.mean <= tolerance);
            match coincident.find(|other| other.shape.matches(mode.shape)) {
                Some(twin) => twin.weight += mode.weight,
                None => distinct.push(mode),
            }
        }
        Self(distinct)
    }

    /// The density of Σ weight · source, for independent sources and weights of unit norm.
    ///
    /// Check the sources with [`check_blend`] first.
    pub fn blend(sources: &[Self], weights: &[f64]) -> Self {
        let mut modes = vec![Mode::new(0.0, 1.0, Kernel::Gaussian, 0.0)];
        for (source, &weight) in sources.iter().zip(weights) {
            let join = |a: &Mode, b: &Mode| {
                let (Shape::One(so_far), Shape::One(mut term)) = (a.shape, b.shape) else {
                    unreachable!("only the last source can make a sum of kernels")
                };
                term.sigma *= weight.abs();
                Mode {
                    mean: a.mean + weight * b.mean,
                    weight: a.weight * b.weight,
                    shape: Shape::sum(term, so_far),
                }
            };
            let pairs = itertools::iproduct!(&modes, &source.0);
            modes = pairs.map(|(a, b)| join(a, b)).collect();
        }
        modes.retain(|mode| mode.weight > 0.0);
        Self::merged(modes)
    }

    pub fn modes(&self) -> &[Mode] {
        &self.0
    }

    /// The same density with a mean of zero, which keeps an offset from costing precision.
    pub fn centred(&self) -> Self {
        let (mean, mut modes) = (self.mean(), self.0.clone());
        modes.iter_mut().for_each(|mode| mode.mean -= mean);
        Self(modes)
    }

    /// The sum over the modes of weight × `value`.
    fn weighted(&self, value: impl Fn(&Mode) -> f64) -> f64 {
        self.0.iter().map(|mode| mode.weight * value(mode)).sum()
    }

    pub fn mean(&self) -> f64 {
        self.weighted(|mode| mode.mean)
    }

    /// The standard deviation.
    pub fn sigma(&self) -> f64 {
        let mean = self.mean();
        let square = |mode: &Mode| (mode.mean - mean).hypot(mode.shape.sigma()).powi(2);
        self.weighted(square).sqrt()
    }

    /// Points (y, p(y)) that trace every mode, however narrow.
    pub fn curve(&self) -> Vec<(f64, f64)> {
        const WIDTHS: f64 = 5.0;
        const POINTS_A_WIDTH: f64 = 20.0;
        let around = |mode: &Mode| {
            let sigma = mode.shape.sigma();
            let step = (sigma / POINTS_A_WIDTH).log2().round().exp2();
            let (centre, count) = ((mode.mean / step).round(), (WIDTHS * sigma / step) as i32);
            (-count..=count).map(move |n| (centre + f64::from(n)) * step)
        };
        let height = |y: f64| self.weighted(|mode| mode.shape.density(y - mode.mean));
        let points = ascending(self.0.iter().flat_map(around));
        points.into_iter().map(|y| (y, height(y))).collect()
    }

    /// Integrates over y a function of y less the mean, and of the modes that reach it, each
    /// with its distance from y. Stretches that fewer than `least_modes` reach are skipped.
    fn integral<const N: usize>(
        &self,
        least_modes: usize,
        f: impl Fn(f64, &mut dyn Iterator<Item = (&Mode, f64)>) -> [f64; N],
    ) -> [f64; N] {
        let modes = self.centred().0;
        let cuts = ascending(modes.iter().flat_map(|mode| mode.shape.cuts(mode.mean)));
        let panel = |ends: &[f64]| {
            let (start, length) = (ends[0], ends[1] - ends[0]);
            let reaches = |mode: &&Mode| {
                (start + 0.5 * length - mode.mean).abs() < mode.shape.reach() + 0.5 * length
            };
            let near: Vec<&Mode> = modes.iter().filter(reaches).collect();
            if near.len() < least_modes {
                return [0.0; N];
            }
            // Measuring from the start of the panel keeps narrow, distant modes smooth.
            integrate(&[0.0, length], &|t| {
                let mut modes = near.iter().map(|&mode| (mode, start - mode.mean + t));
                f(start + t, &mut modes)
            })
        };
        cuts.windows(2).map(panel).fold([0.0; N], add)
    }

    /// The mean of `g` of the standardised variable.
    pub fn expect(&self, g: impl Fn(f64) -> f64) -> f64 {
        let sigma = self.sigma();
        self.integral(1, |y, modes| {
            let heights = modes.map(|(mode, x)| mode.weight * mode.shape.density(x));
            [heights.sum::<f64>() * g(y / sigma)]
        })[0]
    }

    /// σ²J − 1 of equation (4). Uniform modes have none: their edges make J infinite.
    pub fn curvature(&self) -> Option<f64> {
        self.0[0].shape.score(0.0)?;
        let sigma = self.sigma();
        let [information] = self.integral(1, |_, modes| {
            let (mut height, mut fall) = (f64::MIN_POSITIVE, 0.0);
            for (mode, x) in modes {
                let part = mode.weight * mode.shape.density(x);
                height += part;
                fall += part * sigma * mode.shape.score(x).unwrap_or_default();
            }
            [fall * (fall / height)]
        });
        Some((information - 1.0).max(0.0))
    }

    /// h(π): the entropy of which mode a sample comes from.
    pub fn mode_entropy(&self) -> f64 {
        self.weighted(|mode| -mode.weight.ln()).max(0.0)
    }

    pub fn entropy(&self) -> f64 {
        gaussians::entropy(&self.0).unwrap_or_else(|| self.bounds().entropy)
    }

    /// Lemma 1's lower bound (11) and the approximator (7), which need no integral over the mixture.
    pub fn limits(&self) -> [f64; 2] {
        let upper = self.weighted(|mode| mode.shape.entropy()) + self.mode_entropy();
        [upper - self.lemma_1_slack(), upper]
    }

    /// The entropy and its bounds.
    ///
    /// What is integrated is the approximator's excess, h(mode | y), which vanishes wherever
    /// modes do not overlap. So the entropy is exact where the bounds meet.
    pub fn bounds(&self) -> Bounds {
        let ([lower, upper], sigma) = (self.limits(), self.sigma());
        let [excess, bayes_error] = self.integral(2, |_, modes| {
            let (mut height, mut tallest, mut logs) = (0.0, 0.0, 0.0);
            for (mode, x) in modes {
                let part = sigma * mode.weight * mode.shape.density(x);
                if part > 0.0 {
                    height += part;
                    tallest = part.max(tallest);
                    logs += part * part.ln();
                }
            }
            if height <= tallest {
                return [0.0; 2];
            }
            [(height * height.ln() - logs).max(0.0), height - tallest].map(|x| x / sigma)
        });
        // The paper's Bayes bounds are in bits: hence ln 2.
        let others = (self.0.len() - 1) as f64;
        Bounds {
            entropy: upper - excess,
            upper,
            lower,
            bayes_error,
            bayes_upper: upper - 2.0 * LN_2 * bayes_error,
            bayes_lower: upper - 2.0 * LN_2 * (others * bayes_error).sqrt(),
        }
    }

    /// What (11) takes off the approximator, with the intervals of (16).
    fn lemma_1_slack(&self) -> f64 {
        let peak = |mode: &Mode| mode.shape.density(0.0);
        let highest = self.0.iter().map(peak).fold(0.0, f64::max);
        let slack = |(index, mode): (usize, &Mode)| {
            let neighbours = [index.wrapping_sub(1), index + 1].map(|n| self.0.get(n));
            let gaps = neighbours
                .into_iter()
                .flatten()
                .map(|other| (other.mean - mode.mean).abs());
            let [outside, outside_log] = mode.shape.beyond(0.5 * gaps.fold(f64::MAX, f64::min));
            let log_ratio = (highest / peak(mode)).ln() - mode.weight.ln();
            mode.weight * (outside_log + (log_ratio + 1.0) * outside)
        };
        self.0.iter().enumerate().map(slack).sum()
    }
}

/// Checks that every [`Mixture::blend`] of `sources` can be worked with.
pub fn check_blend(sources: &[Mixture]) -> Result<(), Error> {
    let counts = sources.iter().map(|source| source.0.len());
    let modes = counts.fold(1, usize::saturating_mul);
    let gaussian = |source: &Mixture| source.0[0].shape.gaussian().is_some();
    if modes > MAX_MODES {
        Err(Error::TooManyModes(modes))
    } else if sources.len() > 2 && !sources.iter().all(gaussian) {
        Err(Error::NotGaussian)
    } else {
        Ok(())
    }
}

fn ascending(values: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values.dedup();
    values
}

#[cfg(test)]
mod tests;
