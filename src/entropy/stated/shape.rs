//! The shape of one mode: a kernel, or the sum of two independent ones, which is what a mode of
//! a rotated pair of sources is. Every shape is symmetric and peaks at zero.

use std::f64::consts::{FRAC_1_SQRT_2, PI, SQRT_2, TAU};

use libm::erfc;

use crate::entropy::gaussian_entropy;
use crate::entropy::quadrature::integrate;

const SQRT_3: f64 = 1.732_050_807_568_877_2;

/// A term narrower than this share of the other changes the entropy of a sum by less than 1e-6.
const NEGLIGIBLE: f64 = 1e-6;

/// A family of modes. A width is always a standard deviation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kernel {
    Gaussian,
    Uniform,
    Laplace,
}

/// A kernel of some width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Term {
    pub kernel: Kernel,
    pub sigma: f64,
}

impl Term {
    /// σ of a Gaussian, half the support of a uniform law, the decay length of a Laplace law.
    fn scale(self) -> f64 {
        self.sigma
            * match self.kernel {
                Kernel::Gaussian => 1.0,
                Kernel::Uniform => SQRT_3,
                Kernel::Laplace => FRAC_1_SQRT_2,
            }
    }

    /// Less than 1e-14 of the mass is further out.
    fn reach(self) -> f64 {
        self.scale()
            * match self.kernel {
                Kernel::Gaussian => 8.0,
                Kernel::Uniform => 1.0,
                Kernel::Laplace => 33.0,
            }
    }

    fn density(self, x: f64) -> f64 {
        let z = x.abs() / self.scale();
        let height = match self.kernel {
            Kernel::Gaussian => (-0.5 * z * z).exp() / TAU.sqrt(),
            Kernel::Uniform => 0.5 * f64::from(z < 1.0),
            Kernel::Laplace => 0.5 * (-z).exp(),
        };
        height / self.scale()
    }

    /// The mass above `x`.
    fn tail(self, x: f64) -> f64 {
        let z = x / self.scale();
        match self.kernel {
            Kernel::Gaussian => 0.5 * erfc(z / SQRT_2),
            Kernel::Uniform => (0.5 - 0.5 * z).clamp(0.0, 1.0),
            Kernel::Laplace if z < 0.0 => 1.0 - 0.5 * z.exp(),
            Kernel::Laplace => 0.5 * (-z).exp(),
        }
    }

    /// Where, from zero up, the density has a jump or a kink.
    fn corner(self) -> Option<f64> {
        match self.kernel {
            Kernel::Gaussian => None,
            Kernel::Uniform => Some(self.scale()),
            Kernel::Laplace => Some(0.0),
        }
    }
}

/// The density of a mode about its mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    One(Term),
    /// The wider term, then the narrower.
    Sum(Term, Term),
}

impl Shape {
    pub fn sum(a: Term, b: Term) -> Self {
        let (wide, narrow) = if a.sigma >= b.sigma { (a, b) } else { (b, a) };
        if [a.kernel, b.kernel] == [Kernel::Gaussian; 2] {
            let sigma = a.sigma.hypot(b.sigma);
            Self::One(Term { sigma, ..a })
        } else if narrow.sigma <= NEGLIGIBLE * wide.sigma {
            Self::One(wide)
        } else {
            Self::Sum(wide, narrow)
        }
    }

    fn terms(self) -> impl Iterator<Item = Term> {
        match self {
            Self::One(term) => [Some(term), None],
            Self::Sum(wide, narrow) => [Some(wide), Some(narrow)],
        }
        .into_iter()
        .flatten()
    }

    pub fn sigma(self) -> f64 {
        match self {
            Self::One(term) => term.sigma,
            Self::Sum(wide, narrow) => wide.sigma.hypot(narrow.sigma),
        }
    }

    /// Its width, if it is a Gaussian.
    pub fn gaussian(self) -> Option<f64> {
        matches!(self, Self::One(term) if term.kernel == Kernel::Gaussian).then(|| self.sigma())
    }

    pub fn reach(self) -> f64 {
        self.terms().map(Term::reach).sum()
    }

    /// Whether the two are the same but for rounding.
    pub fn matches(self, other: Self) -> bool {
        let same =
            |a: Term, b: Term| a.kernel == b.kernel && (a.sigma / b.sigma - 1.0).abs() < 1e-9;
        match (self, other) {
            (Self::One(a), Self::One(b)) => same(a, b),
            (Self::Sum(a, b), Self::Sum(c, d)) => same(a, c) && same(b, d),
            _ => false,
        }
    }

    pub fn density(self, x: f64) -> f64 {
        use Kernel::{Laplace, Uniform};
        let x = x.abs();
        let boxed = |uniform: Term, other: Term| {
            let half = uniform.scale();
            (other.tail(x - half) - other.tail(x + half)) / (2.0 * half)
        };
        match self {
            Self::One(term) => term.density(x),
            Self::Sum(a, b) => match (a.kernel, b.kernel) {
                (Uniform, _) => boxed(a, b),
                (_, Uniform) => boxed(b, a),
                (Laplace, Laplace) => two_laplace(a.scale(), b.scale(), x),
                (Laplace, _) => laplace_and_gaussian(a.scale(), b.sigma, x),
                _ => laplace_and_gaussian(b.scale(), a.sigma, x),
            },
        }
    }

    /// −d ln K / dx, for the shapes whose Fisher information is finite and simple.
    pub fn score(self, x: f64) -> Option<f64> {
        let Self::One(term) = self else { return None };
        match term.kernel {
            Kernel::Gaussian => Some(x / term.sigma / term.sigma),
            Kernel::Uniform => None,
            Kernel::Laplace => Some(x.signum() / term.scale()),
        }
    }

    pub fn entropy(self) -> f64 {
        match self {
            Self::One(term) => match term.kernel {
                Kernel::Gaussian => gaussian_entropy(term.sigma),
                Kernel::Uniform => (2.0 * term.scale()).ln(),
                Kernel::Laplace => (2.0 * term.scale()).ln() + 1.0,
            },
            Self::Sum(..) => self.beyond(0.0)[1] - self.density(0.0).ln(),
        }
    }

    /// Lemma 1's ε and ε′: the integrals of K and of K ln(sup K / K) outside ±`distance`.
    pub fn beyond(self, distance: f64) -> [f64; 2] {
        if let Some(z) = self.gaussian().map(|sigma| (distance / sigma).min(40.0)) {
            let outside = erfc(z / SQRT_2);
            return [
                outside,
                0.5 * outside + z * (-0.5 * z * z).exp() / TAU.sqrt(),
            ];
        }
        let mut cuts: Vec<f64> = self.cuts(0.0).filter(|&cut| cut > distance).collect();
        cuts.push(distance);
        cuts.sort_by(f64::total_cmp);
        let peak = self.density(0.0);
        integrate(&cuts, &|x| match self.density(x) {
            height if height > 0.0 => [2.0 * height, 2.0 * height * (peak.ln() - height.ln())],
            _ => [0.0; 2],
        })
    }

    /// Where to cut an integral over a mode at `mean`: at its corners, and every few widths.
    ///
    /// The latter are multiples of a power of two, so that overlapping modes share them.
    pub fn cuts(self, mean: f64) -> impl Iterator<Item = f64> {
        let step = (2.0 * self.sigma()).log2().ceil().exp2();
        let first = ((mean - self.reach()) / step).floor();
        let count = (2.0 * self.reach() / step).ceil() as u32 + 1;
        let regular = (0..=count).map(move |n| (first + f64::from(n)) * step);
        // The other term rounds a corner off over its own reach.
        let corners = self.terms().filter_map(move |term| {
            let (corner, rounding) = (term.corner()?, self.reach() - term.reach());
            Some([corner - rounding, corner, corner + rounding])
        });
        regular.chain(corners.flatten().flat_map(move |x| [mean - x, mean + x]))
    }
}

/// (a e^(−x/a) − b e^(−x/b)) / 2(a² − b²), in a form that holds as b nears a.
fn two_laplace(a: f64, b: f64, x: f64) -> f64 {
    let lag = x / b - x / a;
    let ratio = if lag > 0.0 {
        -(-lag).exp_m1() / lag
    } else {
        1.0
    };
    (-x / a).exp() * (1.0 + ratio * x / a) / (2.0 * (a + b))
}

fn laplace_and_gaussian(decay: f64, sigma: f64, x: f64) -> f64 {
    /// Past this, erfc nears underflow and its asymptotic series is good to 1e-8.
    const FAR: f64 = 25.0;
    let side = |x: f64| match (sigma / decay + x / sigma) / SQRT_2 {
        z if z < FAR => (0.5 * (sigma / decay).powi(2) + x / decay).exp() * erfc(z),
        z => {
            let series = 1.0 - 0.5 / z.powi(2) + 0.75 / z.powi(4);
            (-0.5 * (x / sigma).powi(2)).exp() * series / (z * PI.sqrt())
        }
    };
    (side(x) + side(-x)) / (4.0 * decay)
}

#[cfg(test)]
mod tests {
    use super::Kernel::{Gaussian, Laplace, Uniform};
    use super::*;

    #[test]
    fn every_sum_is_the_convolution_of_its_terms() {
        for first in [Gaussian, Uniform, Laplace] {
            for second in [Gaussian, Uniform, Laplace] {
                for sigma in [0.01, 0.6, 1.0] {
                    let a = Term {
                        kernel: first,
                        sigma: 1.0,
                    };
                    let b = Term {
                        kernel: second,
                        sigma,
                    };
                    for x in [0.0, 0.7, 1.73, 4.0] {
                        let cuts = Shape::One(a).cuts(x).chain(Shape::One(b).cuts(0.0));
                        let mut cuts: Vec<f64> = cuts.collect();
                        cuts.sort_by(f64::total_cmp);
                        let [direct] = integrate(&cuts, &|t| [a.density(x - t) * b.density(t)]);
                        let error = Shape::sum(a, b).density(x) - direct;
                        assert!(error.abs() < 1e-8, "{a:?} {b:?} {x}");
                    }
                }
            }
        }
    }

    #[test]
    fn two_equal_uniform_terms_have_the_entropy_of_a_triangle() {
        let term = Term {
            kernel: Uniform,
            sigma: 0.5 / SQRT_3,
        };
        assert!((Shape::sum(term, term).entropy() - 0.5).abs() < 1e-8);
    }
}
