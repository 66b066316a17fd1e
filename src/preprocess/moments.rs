//! Means and covariances that keep sources 120 dB apart, from sums in `f32`.
//!
//! A pilot estimate from the subset whitens the frames roughly. The products of whitened frames
//! lose nothing in `f32`, and a frame's length there says how far out it lies.

use fearless_simd::{dispatch, prelude::*};
use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::OUTLIER;
use super::survey::Survey;
use crate::engine::kernels::{Affine, lanes, load};
use crate::engine::rows::Tile;
use crate::engine::sums::{self, Sum, centre};
use crate::numeric::cpu;
use crate::numeric::quantile::quantile;
use crate::recording::{Block, Projection, ReadError, Signals, Stored};

/// Frames beyond this many times the 99th percentile of distance are large enough to spoil a fit.
const HUGE: f32 = OUTLIER as f32;
/// Those beyond this many are looked into, as they may be smaller events of the same source.
const FAR: f32 = HUGE / 2.0;
/// The frames whose power is averaged.
pub const STRETCH: usize = 256;
/// What is added to a pilot's correlation matrix, to stay positive despite `f32` sums.
const RIDGE: f64 = 1e-5;
/// Frames that are enough for a 99th percentile.
const PILOT_FRAMES: usize = 2048;

#[derive(Clone)]
pub struct Moments {
    /// Relative to the signals' origin.
    pub mean: DVector<f64>,
    pub covariance: DMatrix<f64>,
}

/// A frame that lies far from the rest.
pub struct FarFrame {
    /// Its place among the frames.
    pub position: u64,
    /// Its values, as the pilot whitens them.
    pub white: DVector<f64>,
}

/// A rough whitening, and the size of an ordinary frame under it.
pub struct Pilot {
    pub mean: DVector<f64>,
    /// Lower triangular.
    pub whitening: DMatrix<f64>,
    colouring: DMatrix<f64>,
    /// The 99th percentile of the length of whitened frames.
    pub radius: f32,
}

impl Pilot {
    /// From the frames of the subset in which no channel is far out.
    pub fn new(survey: &Survey) -> Result<Self, ReadError> {
        let channels = survey.ranges.len();
        let (mut medians, mut reaches) = (DVector::zeros(channels), DVector::zeros(channels));
        for (channel, &(low, high)) in survey.ranges.iter().enumerate() {
            let mut values = survey.values(channel, PILOT_FRAMES / 2);
            let median = quantile(&mut values, 0.5);
            values
                .iter_mut()
                .for_each(|value| *value = (*value - median).abs());
            let choices = [quantile(&mut values, 0.99), high - low, 1.0];
            medians[channel] = f64::from(median);
            reaches[channel] = choices
                .into_iter()
                .find(|&reach| reach > 0.0)
                .map_or(1.0, f64::from);
        }
        let scaled = Self::from_colouring(medians, DMatrix::from_diagonal(&reaches));

        let mut ordinary = Stored::split(&survey.subset.spread(PILOT_FRAMES.max(32 * channels)));
        for block in &mut ordinary.blocks {
            let mut keep = vec![true; block.frames()];
            for (channel, row) in block.rows().enumerate() {
                let (median, limit) = (scaled.mean[channel] as f32, HUGE * reaches[channel] as f32);
                (keep.iter_mut().zip(row))
                    .for_each(|(keep, x)| *keep &= (x - median).abs() <= limit);
            }
            if keep.contains(&false) && keep.contains(&true) {
                let kept = Vec::from_iter(keep.into_iter().positions(|keep| keep));
                block.pick(0, &block.clone(), &kept);
                block.truncate(kept.len());
            }
        }
        let (moments, ..) = scaled.measure(&ordinary)?;

        let mut pilot = Self::from_moments(moments, &reaches);
        let projection = Projection::centred(&pilot.whitening, &pilot.mean);
        let lengths = ordinary
            .blocks
            .iter()
            .flat_map(|block| powers(&projection.of(block)));
        let mut lengths: Vec<f32> = lengths.collect();
        // Where nearly every frame is silent, none of the others is an outlier.
        pilot.radius = Some(quantile(&mut lengths, 0.99).sqrt())
            .filter(|&radius| radius > 0.5)
            .unwrap_or(f32::INFINITY);
        Ok(pilot)
    }

    /// `scales` stands in for channels of no variance.
    fn from_moments(moments: Moments, scales: &DVector<f64>) -> Self {
        let mut covariance = moments.covariance;
        for (channel, scale) in scales.iter().enumerate() {
            let variance = &mut covariance[(channel, channel)];
            *variance += RIDGE * variance.max(0.01 * scale * scale);
        }
        let colouring = covariance
            .cholesky()
            .map_or_else(|| DMatrix::from_diagonal(scales), |root| root.l());
        Self::from_colouring(moments.mean, colouring)
    }

    fn from_colouring(mean: DVector<f64>, colouring: DMatrix<f64>) -> Self {
        let mut whitening = DMatrix::identity(mean.len(), mean.len());
        colouring.solve_lower_triangular_mut(&mut whitening);
        Self {
            mean,
            whitening,
            colouring,
            radius: f32::INFINITY,
        }
    }

    pub fn is_huge(&self, frame: &FarFrame) -> bool {
        frame.white.norm() > f64::from(HUGE * self.radius)
    }

    /// A whitened frame in each channel's usual standard deviations.
    pub fn standardised(&self, white: &DVector<f64>) -> DVector<f64> {
        (&self.colouring * white)
            .map_with_location(|channel, _, value| value / self.colouring.row(channel).norm())
    }

    /// The moments of all frames, those frames that are far out, and the whitened power of each
    /// [`STRETCH`].
    pub fn measure(
        &self,
        signals: &dyn Signals,
    ) -> Result<(Moments, Vec<FarFrame>, Vec<f32>), ReadError> {
        let starts = signals.starts();
        let count = signals.channels();
        let projection = Projection::centred(&self.whitening, &self.mean);
        let sum = sums::Moments(Affine {
            lower: true,
            ..projection.affine()
        });
        let start = || (vec![0.0; count * (count + 1)], Vec::new(), Vec::new());
        let runs = signals.fold_tiles(count, start, |(totals, far, energies), index, block, scratch| {
            let mut note = |frame: usize, energy: f32| {
                energies.push(((starts[index] as usize + frame) / STRETCH, energy));
            };
            let frames = dispatch!(cpu::level(), simd => self.add(simd, &sum, block, scratch, totals, &mut note));
            far.extend(frames.into_iter().map(|frame| FarFrame {
                position: starts[index] + frame as u64,
                white: &self.whitening
                    * DVector::from_fn(count, |c, _| f64::from(block.row(c)[frame]) - self.mean[c]),
            }));
        })?;
        let (totals, far, energies): (Vec<_>, Vec<_>, Vec<_>) = runs.into_iter().multiunzip();
        let mut means = signals.average(totals);
        centre(&mut means, count);
        let white = DMatrix::from_column_slice(count, count, &means[..count * count]);
        let moments = Moments {
            mean: &self.mean
                + &self.colouring * DVector::from_column_slice(&means[count * count..]),
            covariance: &self.colouring * white * self.colouring.transpose(),
        };
        let mut powers = vec![(0.0, 0.0); signals.frames().div_ceil(STRETCH)];
        for (stretch, power) in energies.into_iter().flatten() {
            powers[stretch] = (powers[stretch].0 + power, powers[stretch].1 + 1.0);
        }
        // The last few frames may have been counted with the stretch before.
        powers.retain(|power| power.1 > 0.0);
        let powers = powers.iter().map(|(sum, count)| sum / count);
        Ok((
            moments,
            far.into_iter().flatten().collect(),
            powers.collect(),
        ))
    }

    /// Sums one block, and returns its far frames. `note` gets the first frame and the mean power of
    /// each half of a stretch.
    #[inline(always)]
    fn add<S: Simd>(
        &self,
        simd: S,
        sum: &sums::Moments,
        block: &Block,
        scratch: &mut Tile,
        totals: &mut [f64],
        note: &mut impl FnMut(usize, f32),
    ) -> Vec<usize> {
        let (lanes, limit) = (lanes::<S>(), (FAR * self.radius).powi(2));
        let (mut far, mut start) = (Vec::new(), 0);
        for tile in block.tiles() {
            sum.add(simd, tile, scratch, totals);
            let white = scratch.rows(block.channels(), tile.frames.next_multiple_of(lanes));
            let (mut energy, mut first) = (S::f32s::splat(simd, 0.0), 0);
            for vector in 0..white.frames / lanes {
                let mut square = S::f32s::splat(simd, 0.0);
                for row in 0..white.count {
                    let z = load(simd, white.row(row), vector);
                    square = z.mul_add(z, square);
                }
                energy += square;
                let end = tile.frames.min((vector + 1) * lanes);
                if end == first + STRETCH / 2 || end == tile.frames {
                    note(start + first, energy.reduce_sum() / (end - first) as f32);
                    (energy, first) = (S::f32s::splat(simd, 0.0), end);
                }
                // An overflow to NaN is far out too.
                let near = square.simd_le(limit);
                if near.any_false() {
                    let frames = (0..lanes).filter(|&lane| !near.test(lane));
                    far.extend(frames.map(|lane| start + vector * lanes + lane));
                }
            }
            start += tile.frames;
        }
        far
    }
}

impl Moments {
    /// The moments of `signals`, measured with these as the pilot.
    pub fn refined(&self, signals: &dyn Signals) -> Result<Self, ReadError> {
        let scales = self
            .deviations()
            .map(|deviation| if deviation > 0.0 { deviation } else { 1.0 });
        Ok(Pilot::from_moments(self.clone(), &scales)
            .measure(signals)?
            .0)
    }

    pub fn deviations(&self) -> DVector<f64> {
        self.covariance
            .diagonal()
            .map(|variance| variance.max(0.0).sqrt())
    }
}

/// The squared length of each frame.
fn powers(block: &Block) -> Vec<f32> {
    let mut powers = vec![0.0; block.frames()];
    for row in block.rows() {
        (powers.iter_mut().zip(row)).for_each(|(power, z)| *power += z * z);
    }
    powers
}
