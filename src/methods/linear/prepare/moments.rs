//! Means and covariances that keep sources 120 dB apart, from sums in `f32`.
//!
//! A pilot estimate from the subset whitens the frames roughly. The products of whitened frames
//! lose nothing in `f32`, and a frame's length there says how far out it lies.

use fearless_simd::{dispatch, prelude::*};
use nalgebra::{DMatrix, DVector};

use super::silence::powers;
use super::survey::Survey;
use crate::engine::kernels::{Affine, lanes, load};
use crate::engine::rows::Tile;
use crate::engine::sums::{self, Sum, centre};
use crate::numeric::cpu;
use crate::numeric::quantile::quantile;
use crate::recording::{Block, Projection, ReadError, Signals, Stored};

/// Frames beyond this many times the 99th percentile of distance are looked into. Blinks and speech
/// stay under 2.
const FAR: f32 = 2.5;
/// Frames beyond this many are large enough to spoil a fit.
const HUGE: f32 = 5.0;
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
    pub block: usize,
    pub index: usize,
    /// Its place in the recording.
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
                keep.iter_mut()
                    .zip(row)
                    .for_each(|(keep, x)| *keep &= (x - median).abs() <= limit);
            }
            if keep.contains(&false) && keep.contains(&true) {
                block.retain(&keep);
            }
        }
        let (moments, _) = scaled.measure(&ordinary)?;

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

    /// The moments of all frames, and those frames that are far out.
    pub fn measure(&self, signals: &dyn Signals) -> Result<(Moments, Vec<FarFrame>), ReadError> {
        let count = signals.channels();
        let projection = Projection::centred(&self.whitening, &self.mean);
        let sum = sums::Moments(Affine {
            lower: true,
            ..projection.affine()
        });
        let start = || (vec![0.0; count * (count + 1)], Vec::new());
        let runs = signals.fold_tiles(count, start, |(totals, far), index, block, scratch| {
            let frames =
                dispatch!(cpu::level(), simd => self.add(simd, &sum, block, scratch, totals));
            far.extend(frames.into_iter().map(|frame| FarFrame {
                block: index,
                index: frame,
                position: block.position(frame),
                white: &self.whitening
                    * DVector::from_fn(count, |c, _| f64::from(block.row(c)[frame]) - self.mean[c]),
            }));
        })?;
        let (totals, far): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let mut means = signals.average(totals);
        centre(&mut means, count);
        let white = DMatrix::from_column_slice(count, count, &means[..count * count]);
        let moments = Moments {
            mean: &self.mean
                + &self.colouring * DVector::from_column_slice(&means[count * count..]),
            covariance: &self.colouring * white * self.colouring.transpose(),
        };
        Ok((moments, far.into_iter().flatten().collect()))
    }

    /// Sums one block, and returns its far frames.
    #[inline(always)]
    fn add<S: Simd>(
        &self,
        simd: S,
        sum: &sums::Moments,
        block: &Block,
        scratch: &mut Tile,
        totals: &mut [f64],
    ) -> Vec<usize> {
        let (lanes, limit) = (lanes::<S>(), (FAR * self.radius).powi(2));
        let (mut far, mut start) = (Vec::new(), 0);
        for tile in block.tiles() {
            sum.add(simd, tile, scratch, totals);
            let white = scratch.rows(block.channels(), tile.frames.next_multiple_of(lanes));
            for vector in 0..white.frames / lanes {
                let mut square = S::f32s::splat(simd, 0.0);
                for row in 0..white.count {
                    let z = load(simd, white.row(row), vector);
                    square = z.mul_add(z, square);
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
    /// Measures again where far frames made these, the first estimate, too coarse.
    pub fn refined(self, signals: &dyn Signals) -> Result<Self, ReadError> {
        let scales = self
            .deviations()
            .map(|deviation| if deviation > 0.0 { deviation } else { 1.0 });
        Ok(Pilot::from_moments(self, &scales).measure(signals)?.0)
    }

    pub fn deviations(&self) -> DVector<f64> {
        self.covariance
            .diagonal()
            .map(|variance| variance.max(0.0).sqrt())
    }
}
