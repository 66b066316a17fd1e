//! The landscape of two recorded signals.

use std::f64::consts::FRAC_PI_2;

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::{Contrast, Kind, Landscape, Minimum, Pair, minima, search_angles};
use crate::entropy::grid::{Grid, Histogram, Shares};
use crate::entropy::parzen::Density;
use crate::entropy::{golden, mean_and_sigma, quadrature};
use crate::numeric::cpu;

/// With fewer frames the parts below would hold too few to tell a minimum from noise.
const LEAST_FRAMES: usize = 64;
const SEARCH_STEPS: usize = 180;
/// Frames that choose each angle's grid.
const GRID_FRAMES: usize = 4096;
/// Frames that are blended at a time, in the first-level cache.
const TILE: usize = 1024;

/// A block jackknife leaves out each of this many parts in turn. A part is made of this many
/// stretches from all over the recording: long enough to hold whatever neighbouring samples
/// share, and spread enough that loud and quiet passages even out.
const PARTS: usize = 32;
const STRETCHES: usize = 8;
/// A minimum is deeper than this many standard errors, plus the ripple that a kernel estimate
/// has even where the entropy is level, which is this × N^(−0.9). With these, none of 600 scans
/// of Gaussian noise showed a minimum.
const SIGNIFICANT: f64 = 2.5;
const RIPPLE: f64 = 4.5;
/// A shallower dip, in nats, may come from the change of grid between angles.
const LEAST_DEPTH: f64 = 1e-3;

/// In radians: how well a minimum is located, and how near the best rotation it is a source.
const TOLERANCE: f64 = 1e-3;
const NEAR_SOURCE: f64 = 0.25;

/// Why two signals have no landscape.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum PairError {
    #[error("there are {0} samples, and a scan needs at least {LEAST_FRAMES}")]
    TooShort(usize),
    #[error("the {} is constant, so there is nothing to rotate", ["first", "second"][*.0])]
    Constant(usize),
    #[error("one is a multiple of the other, so there is nothing to rotate")]
    Collinear,
}

/// The kernel density behind each entropy.
#[derive(Clone, Copy)]
pub struct Smoothing {
    /// Whether the kernel widens in the tails, or is the paper's, the same everywhere.
    pub warped: bool,
    /// See [`Shares::bandwidth`].
    pub factor: f64,
}

/// Two signals, standardised and symmetrically whitened.
pub struct SampledPair {
    signals: [Vec<f32>; 2],
    grid_frames: Vec<[f32; 2]>,
    /// No blend exceeds this.
    peak: f32,
    smoothing: Smoothing,
}

impl SampledPair {
    /// `signals` are finite and equally long.
    pub fn new(mut signals: [Vec<f32>; 2], smoothing: Smoothing) -> Result<Self, PairError> {
        let frames = signals[0].len();
        if frames < LEAST_FRAMES {
            return Err(PairError::TooShort(frames));
        }
        let constant = |signal: &Vec<f32>| signal.iter().all(|&x| x == signal[0]);
        if let Some(which) = signals.iter().position(constant) {
            return Err(PairError::Constant(which));
        }
        let peak = whiten(&mut signals)?;
        let pick = |n: usize| (golden(n) * frames as f64) as usize;
        let picks =
            (0..GRID_FRAMES.min(frames)).map(|n| if frames > GRID_FRAMES { pick(n) } else { n });
        let grid_frames = picks.map(|n| [signals[0][n], signals[1][n]]).collect();
        Ok(Self {
            signals,
            grid_frames,
            peak,
            smoothing,
        })
    }

    /// The blend at `theta` on a grid that suits it, split into `parts` histograms.
    fn bin(&self, theta: f64, parts: usize) -> (Grid, Vec<Histogram>) {
        let (sin, cos) = (theta.sin() as f32, theta.cos() as f32);
        let [first, second] = &self.signals;
        let grid = if self.smoothing.warped {
            let blends = self.grid_frames.iter().map(|[a, b]| sin * a + cos * b);
            Grid::warped(&mut blends.collect::<Vec<f32>>(), self.peak)
        } else {
            let peak = f64::from(self.peak);
            Grid::for_kernel(-peak, peak, self.smoothing.factor, first.len())
        };
        let mut histograms = vec![Histogram::new(&grid); parts];
        let stretches = if parts > 1 { parts * STRETCHES } else { 1 };
        let (mut blends, mut places) = ([0.0; TILE], [0; TILE]);
        dispatch!(cpu::level(), simd => {
            for stretch in 0..stretches {
                let frames = stretch * first.len() / stretches..(stretch + 1) * first.len() / stretches;
                for (a, b) in first[frames.clone()].chunks(TILE).zip(second[frames].chunks(TILE)) {
                    for ((blend, a), b) in blends.iter_mut().zip(a).zip(b) {
                        *blend = sin * a + cos * b;
                    }
                    grid.locate(simd, &blends[..a.len()], &mut places[..a.len()]);
                    histograms[stretch % parts].add(&places[..a.len()]);
                }
            }
        });
        (grid, histograms)
    }

    fn shares(&self, theta: f64) -> (Grid, Shares) {
        let (grid, histograms) = self.bin(theta, 1);
        (grid, histograms[0].shares())
    }

    fn smooth<'a>(&self, grid: &'a Grid, shares: &'a Shares) -> Density<'a> {
        Density::new(grid, shares, shares.bandwidth(self.smoothing.factor))
    }

    fn entropy(&self, theta: f64) -> f64 {
        let (grid, shares) = self.shares(theta);
        self.smooth(&grid, &shares).entropy()
    }

    /// The negentropy at `theta` without each part in turn. Unlike the entropy, it does not move
    /// with the variance of what is left, which whitening has fixed for the whole.
    fn replicates(&self, theta: f64) -> Vec<f64> {
        let (grid, parts) = self.bin(theta, PARTS);
        let without = |left_out: usize| {
            let mut rest = Histogram::new(&grid);
            let others = parts[..left_out].iter().chain(&parts[left_out + 1..]);
            others.for_each(|part| rest.merge(part));
            let shares = rest.shares();
            let square = grid.expect(&shares, |y| y * y).max(f64::MIN_POSITIVE);
            0.5 * square.ln() - self.smooth(&grid, &shares).entropy()
        };
        (0..PARTS).map(without).collect()
    }

    /// The jackknife standard error of the difference in entropy between two angles.
    fn standard_error(&self, a: f64, b: f64) -> f64 {
        let (at_a, at_b) = rayon::join(|| self.replicates(a), || self.replicates(b));
        let differences: Vec<f64> = at_a.iter().zip(at_b).map(|(a, b)| a - b).collect();
        mean_and_sigma(&differences).1 * ((PARTS - 1) as f64).sqrt()
    }
}

impl Pair for SampledPair {
    fn scan(&self, steps: usize, contrast: Option<&Contrast>) -> Landscape {
        let (angles, stride) = search_angles(steps, SEARCH_STEPS);
        let measure = |&theta: &f64| {
            let (grid, shares) = self.shares(theta);
            let implied = contrast.map(|g| g.entropy(grid.expect(&shares, |y| g.of(y)), 1.0));
            (self.smooth(&grid, &shares).entropy(), implied)
        };
        let (entropies, implied): (Vec<f64>, Vec<Option<f64>>) =
            angles.par_iter().map(measure).unzip();

        let ripple = RIPPLE * (self.signals[0].len() as f64).powf(-0.9);
        let significant = |lowest: usize, saddle: usize| {
            let depth = entropies[saddle] - entropies[lowest];
            let noise = || SIGNIFICANT * self.standard_error(angles[lowest], angles[saddle]);
            depth >= LEAST_DEPTH.max(ripple) && depth >= ripple + noise()
        };
        let entropy = |theta| self.entropy(theta);
        let mut minima = minima::find(&angles, &entropies, TOLERANCE, significant, entropy);
        minima.sort_by(|a, b| a.theta.total_cmp(&b.theta));

        // The signals may be mixed already, so the sources are where equation (1) is least.
        let half = angles.len() / 2;
        let total = |n: usize| entropies[n] + entropies[n + half];
        let best = (0..half)
            .min_by(|&a, &b| total(a).total_cmp(&total(b)))
            .map_or(0.0, |n| angles[n]);
        for source in [best, best + FRAC_PI_2] {
            let distance = |minimum: &Minimum| minima::apart(minimum.theta, source);
            let near = minima
                .iter_mut()
                .filter(|minimum| distance(minimum) < NEAR_SOURCE);
            if let Some(nearest) = near.min_by(|a, b| distance(a).total_cmp(&distance(b))) {
                nearest.kind = Kind::NonMixing;
            }
        }
        Landscape {
            theta: angles.into_iter().step_by(stride).collect(),
            entropy: entropies.into_iter().step_by(stride).collect(),
            contrast: implied.into_iter().step_by(stride).collect(),
            minima,
            ..Landscape::default()
        }
    }

    fn density(&self, theta: f64) -> Vec<(f64, f64)> {
        let (grid, shares) = self.shares(theta);
        self.smooth(&grid, &shares).curve()
    }
}

/// Standardises two signals that vary, and applies the inverse square root of their correlation
/// matrix. Returns the length of the longest frame.
fn whiten([first, second]: &mut [Vec<f32>; 2]) -> Result<f32, PairError> {
    /// A correlation nearer ±1 leaves only the rounding of f32.
    const LEAST_INDEPENDENCE: f64 = 1e-12;
    let [(mean_a, sigma_a), (mean_b, sigma_b)] = [&first, &second].map(|x| mean_and_sigma(x));
    let (gain_a, gain_b) = (sigma_a.recip(), sigma_b.recip());
    // The sum and the difference are uncorrelated: they are the eigenvectors.
    let turn = |a: f32, b: f32| {
        let a = (f64::from(a) - mean_a) * gain_a;
        let b = (f64::from(b) - mean_b) * gain_b;
        [a + b, a - b]
    };
    let mut powers = [0.0; 2];
    for (&a, &b) in first.iter().zip(&*second) {
        powers = quadrature::add(powers, turn(a, b).map(|x| x * x));
    }
    let powers = powers.map(|power| power / first.len() as f64);
    if powers[0].min(powers[1]) < LEAST_INDEPENDENCE {
        return Err(PairError::Collinear);
    }
    let gains = powers.map(|power| (2.0 * power).sqrt().recip());
    let mut peak = 0f32;
    for (a, b) in first.iter_mut().zip(second) {
        let [sum, difference] = turn(*a, *b);
        let (sum, difference) = (sum * gains[0], difference * gains[1]);
        (*a, *b) = ((sum + difference) as f32, (sum - difference) as f32);
        peak = peak.max(*a * *a + *b * *b);
    }
    Ok(peak.sqrt())
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;
    use crate::numeric::Generator;

    fn minima(
        seed: u64,
        frames: usize,
        warped: bool,
        mut law: impl FnMut(&mut Generator) -> f32,
    ) -> Vec<Minimum> {
        let mut rng = Generator::seed_from_u64(seed);
        let signals = [(); 2].map(|()| (0..frames).map(|_| law(&mut rng)).collect());
        let factor = 0.5;
        let pair = SampledPair::new(signals, Smoothing { warped, factor });
        pair.unwrap().scan(180, None).minima
    }

    #[test]
    fn a_thousand_samples_of_two_uniform_sources_give_exactly_two_minima() {
        for seed in 0..20 {
            let found = minima(seed, 1000, seed % 2 == 0, |rng| rng.random());
            assert_eq!(found.len(), 2, "seed {seed}");
            for minimum in found {
                assert!((2.0 * minimum.theta).sin().abs() < 0.2 && minimum.kind == Kind::NonMixing);
            }
        }
    }

    #[test]
    fn gaussian_noise_has_no_minima_even_when_its_samples_are_correlated() {
        for (seed, memory) in (0..10).zip([0.0, 0.95].into_iter().cycle()) {
            let mut last = 0.0;
            let law = |rng: &mut Generator| {
                last = memory * last + rng.sample::<f32, _>(StandardNormal);
                last
            };
            assert!(minima(seed, 5000, true, law).is_empty(), "seed {seed}");
        }
    }
}
