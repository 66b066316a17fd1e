//! The FastICA iteration (Hyvärinen, 1999).
//!
//! With whitening `K` and a rotation `W`, the outputs are `y = W K (x − mean)`. One pass sums
//! `M = E[g(y) yᵀ] − diag E[g′(y)]`, and the next `W` is `M W` made orthonormal again. Summing
//! against `y` means that whitened samples are never stored.

use core::f32::consts::FRAC_1_SQRT_2;

use fearless_simd::Level;

use super::contrast::Nonlinearity;
use super::decorrelate;
use super::eigen::rotate;
use super::kernels::{Affine, multiply};
use super::real::{Real, dot};
use super::rows::{Rows, carve};
use super::sums::{Contrast, Order, Samples};

/// A row that has moved less than this, in radians, cannot have reached a saddle.
const SAFE_TRAVEL: f32 = 0.3;
/// The shortest step that damping takes, as a share of FastICA's own.
const SHORTEST_STEP: f32 = 1.0 / 16.0;
/// The first steps turn back by chance. Damping them would double an easy fit's iterations.
const FREE_ITERATIONS: usize = 8;
/// The longest, which is for steps of under `CREEP` that keep their length and direction.
const LONGEST_STEP: f32 = 16.0;
const CREEP: f32 = 2e-3;
/// `E[g′] − E[g y]` is near 1 for a source that is nearly always silent, and 0.15 for a Laplace
/// one.
const SPARSE_EXCESS: f32 = 0.5;
/// A change this small is rounding.
const ROUNDING: f32 = 1e-11;

/// How the outputs are kept uncorrelated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum Approach {
    /// All sources are treated alike.
    #[default]
    Symmetric,
    /// Each source is sought among what the earlier ones leave (Gram-Schmidt). All rows advance
    /// in the same pass, which ends where taking them one at a time would.
    Deflation,
}

/// How to run FastICA.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    /// How the outputs are kept uncorrelated.
    pub approach: Approach,
    /// The contrast.
    pub nonlinearity: Nonlinearity,
    /// The most iterations to run.
    pub max_iterations: usize,
    /// A source has settled once `1 − cos` of its step, and of all steps still to come, is less.
    pub tolerance: f32,
    /// Picks the starting point.
    pub seed: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            approach: Approach::default(),
            nonlinearity: Nonlinearity::default(),
            max_iterations: 100,
            tolerance: 1e-4,
            seed: 0,
        }
    }
}

/// The map to white data: `matrix · (x − origin − mean)`.
#[derive(Clone, Copy)]
pub struct Whitening<'a> {
    pub matrix: Rows<'a>,
    /// Empty where the samples have lost their offsets already.
    pub origin: &'a [f32],
    pub mean: &'a [f32],
}

/// A fit in progress. It can be continued on other samples of the same recording.
pub struct FastIca<'a, R> {
    sources: usize,
    /// `W`.
    pub rotation: &'a mut [f32],
    /// For each source, `1 − cos` of the angle that it is judged still to move.
    pub changes: &'a mut [f32],
    /// The largest `1 − cos` of the last step itself, which is the usual test of convergence.
    pub last_change: f32,
    pub iterations: usize,
    /// `W K`, and scratch between passes.
    unmixing: &'a mut [f32],
    bias: &'a mut [f32],
    next: &'a mut [f32],
    spare: &'a mut [f32],
    means: &'a mut [R],
    /// The sum of the rows of the last step: enough to see the iteration swing to and fro.
    heading: &'a mut [f32],
    step_length: f32,
    /// The angle moved since the last look for saddles.
    travel: f32,
}

impl<'a, R: Real> FastIca<'a, R> {
    /// The length of `buffer` for [`Self::new`].
    pub const fn buffer_len(channels: usize, sources: usize) -> usize {
        sources * (channels + 3 * sources + 3)
    }

    /// The length of `means` for [`Self::new`].
    pub const fn means_len(sources: usize) -> usize {
        sources * (sources + 1)
    }

    /// Starts from a random rotation.
    pub fn new(
        channels: usize,
        sources: usize,
        seed: u64,
        mut buffer: &'a mut [f32],
        means: &'a mut [R],
    ) -> Self {
        let mut take = |length| carve(&mut buffer, length);
        let rotation = take(sources * sources);
        // A linear congruential generator is random enough for a starting point.
        let mut state = (seed ^ (seed >> 32)) as u32 ^ 0x9E37_79B9;
        rotation.fill_with(|| {
            state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
            (state ^ (state << 13 >> 7)) as i32 as f32 / i32::MAX as f32
        });
        decorrelate::in_order(rotation, sources);
        let (changes, heading) = (take(sources), take(sources));
        changes.fill(1.0);
        heading.fill(0.0);
        Self {
            sources,
            rotation,
            changes,
            last_change: f32::MAX,
            iterations: 0,
            unmixing: take(sources * channels),
            bias: take(sources),
            next: take(sources * sources),
            spare: take(sources * sources),
            means: &mut means[..Self::means_len(sources)],
            heading,
            step_length: 1.0,
            travel: f32::MAX,
        }
    }

    /// Iterates until every source has settled somewhere that is not a saddle, which it reports,
    /// or until the iterations are used up, counting those of earlier runs.
    pub fn run<X: Samples<Total = R>>(
        &mut self,
        samples: &mut X,
        whitening: Whitening,
        settings: &Settings,
    ) -> Result<bool, X::Error> {
        self.last_change = f32::MAX;
        let mut saddle_free = false;
        while self.iterations < settings.max_iterations {
            self.measure(samples, whitening, settings.nonlinearity, Order::Gradient)?;
            let stride = self.step_length.max(1.0);
            let change = self.step(samples.level(), settings.approach);
            self.iterations += 1;

            // Steps that shrink by a ratio ρ still have ρ / (1 − ρ) of the last one to go. The very
            // first shows no ratio, and may be short only because the iteration is slow.
            let before = if self.iterations == 1 {
                change
            } else {
                self.last_change
            };
            let ratio = Real::sqrt(change / before).min(0.95);
            let to_go = if change > ROUNDING {
                (stride * ratio / (1.0 - ratio)).max(1.0)
            } else {
                1.0
            };
            self.changes
                .iter_mut()
                .for_each(|change| *change *= to_go * to_go);
            self.last_change = change;
            saddle_free = false;
            if self
                .changes
                .iter()
                .all(|&change| change < settings.tolerance.max(ROUNDING))
            {
                saddle_free = self.travel < SAFE_TRAVEL
                    || !self.leave_saddles(samples, whitening, settings)?;
                if saddle_free {
                    break;
                }
            }
        }
        Ok(saddle_free)
    }

    /// `W K`.
    pub fn unmixing(&mut self, level: Level, whitening: Rows) -> Rows<'_> {
        let rotation = Rows::packed(self.rotation, self.sources, self.sources);
        multiply(level, rotation, whitening, self.unmixing);
        Rows::packed(self.unmixing, self.sources, whitening.frames)
    }

    /// One pass over the samples, at the present rotation.
    fn measure<X: Samples<Total = R>>(
        &mut self,
        samples: &mut X,
        whitening: Whitening,
        nonlinearity: Nonlinearity,
        order: Order,
    ) -> Result<(), X::Error> {
        self.unmixing(samples.level(), whitening.matrix);
        let unmixing = Rows::packed(self.unmixing, self.sources, whitening.mean.len());
        for (source, bias) in self.bias.iter_mut().enumerate() {
            *bias = -dot(unmixing.row(source), whitening.mean);
        }
        let map = Affine {
            origin: whitening.origin,
            ..Affine::new(unmixing, self.bias)
        };
        samples.average(
            &Contrast {
                map,
                nonlinearity,
                order,
            },
            self.means,
        )
    }

    /// Takes the fixed-point step, and returns the largest change.
    fn step(&mut self, level: Level, approach: Approach) -> f32 {
        let size = self.sources;
        let (gradient, slopes) = self.means.split_at(size * size);
        let mut sparse = false;
        for (i, row) in self.spare.chunks_exact_mut(size).enumerate() {
            let gradient = &gradient[i * size..][..size];
            let excess = (gradient[i] - slopes[i]).narrow();
            // The sign keeps each row pointing the same way from step to step.
            let factor = self.step_length.copysign(excess);
            row.iter_mut()
                .zip(gradient)
                .for_each(|(to, from)| *to = from.narrow() * factor);
            row[i] = excess.abs();
            sparse |= excess < -SPARSE_EXCESS;
        }
        let (update, rotation) = (
            Rows::packed(self.spare, size, size),
            Rows::packed(self.rotation, size, size),
        );
        multiply(level, update, rotation, self.next);
        match approach {
            Approach::Symmetric => {
                decorrelate::symmetrically(
                    level,
                    self.next,
                    size,
                    self.spare,
                    &mut self.unmixing[..size * size],
                );
            }
            Approach::Deflation => decorrelate::in_order(self.next, size),
        }

        let heading = &mut self.spare[..size];
        heading.fill(0.0);
        let mut largest: f32 = 0.0;
        let rows = self
            .rotation
            .chunks_exact_mut(size)
            .zip(self.next.chunks_exact(size));
        for ((row, next), change) in rows.zip(&mut *self.changes) {
            let mut squares = 0.0;
            for ((old, &new), heading) in row.iter_mut().zip(next).zip(&mut *heading) {
                squares += (new - *old) * (new - *old);
                *heading += new - *old;
                *old = new;
            }
            // The change is that of FastICA's own step, however long a one was taken.
            *change = 0.5 * squares / (self.step_length * self.step_length);
            largest = largest.max(*change);
        }
        self.travel += Real::sqrt(2.0 * largest) * self.step_length;

        // FastICA overshoots where sources are not quite independent, and can swing for ever.
        let (along, before) = (dot(heading, self.heading), dot(self.heading, self.heading));
        let creeping = sparse && largest < CREEP && (0.8 * before..1.2 * before).contains(&along);
        if creeping && self.step_length >= 1.0 {
            // It falls short for very sparse sources, whose g′ is near 1 almost everywhere.
            self.step_length = (self.step_length * 1.5).min(LONGEST_STEP);
        } else if self.step_length > 1.0 {
            self.step_length = (self.step_length * 0.5).max(1.0);
        } else if along < -0.7 * before && self.iterations >= FREE_ITERATIONS {
            self.step_length = (self.step_length * 0.5).max(SHORTEST_STEP);
        } else if along > 0.4 * before {
            self.step_length = (self.step_length * 1.15).min(1.0);
        }
        self.heading.copy_from_slice(heading);
        largest
    }

    /// Turns by 45° each pair of outputs whose contrast would gain from turning, and reports
    /// whether there was one. The iteration slows near such a saddle as it does near a solution.
    fn leave_saddles<X: Samples<Total = R>>(
        &mut self,
        samples: &mut X,
        whitening: Whitening,
        settings: &Settings,
    ) -> Result<bool, X::Error> {
        let size = self.sources;
        // E[g y] − E[g′] tells whether a source is a maximum or a minimum of its contrast.
        for i in 0..size {
            let excess = self.means[i * size + i] - self.means[size * size + i];
            self.next[i] = excess.narrow();
        }
        self.measure(samples, whitening, settings.nonlinearity, Order::Curvature)?;
        let (excess, means) = (&self.next[..size], &*self.means);
        // The second derivative of output i's contrast as it turns to j; negative at a solution.
        let bend = |i: usize, j: usize| {
            (means[i * size + j] - means[size * size + i]).narrow() * 1f32.copysign(excess[i])
        };
        self.travel = 0.0;
        for i in 0..size {
            for j in i + 1..size {
                let (curvature, expected) = match settings.approach {
                    Approach::Symmetric => {
                        (bend(i, j) + bend(j, i), excess[i].abs() + excess[j].abs())
                    }
                    Approach::Deflation => (bend(i, j), excess[i].abs()),
                };
                let unturned = self.changes[i] < 1.0 && self.changes[j] < 1.0;
                if curvature > 0.1 * expected && unturned {
                    rotate(self.rotation, size, i, j, FRAC_1_SQRT_2, FRAC_1_SQRT_2);
                    (self.changes[i], self.changes[j]) = (1.0, 1.0);
                    (self.last_change, self.travel) = (f32::MAX, f32::MAX);
                }
            }
        }
        Ok(self.travel > 0.0)
    }
}
