//! The sources of an excerpt in octave bands, and the steady background of each.
//!
//! Everything that is judged or subtracted is measured against that background: an artefact is
//! what stands above it.

use std::ops::RangeInclusive;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::{mean, products, quantile};
use crate::dsp::octaves::{Octaves, band_at, centre, weigh};
use crate::numeric::quantile::median;
use crate::recording::{Block, Projection};

/// Where blinks and glances are.
pub const SLOW: RangeInclusive<usize> = band_at(0.5)..=band_at(4.0);
/// Where the brain is strongest against eyes and muscles.
pub const RHYTHMS: RangeInclusive<usize> = band_at(4.0)..=band_at(16.0);
/// Where EEG is read.
pub const BROAD: RangeInclusive<usize> = band_at(1.0)..=band_at(16.0);
/// Power is smoothed over this many cycles, within these bounds in seconds.
const CYCLES: f64 = 0.6;
const SMOOTHING: [f64; 2] = [0.12, 3.0];
/// The share of the time that is taken to be free of bursts. Smoothed power is then under half of
/// its mean.
const QUIET: f64 = 0.25;
/// The share of the time that a source is at its loudest.
const LOUDEST: f64 = 0.02;

/// The power in each cell of a `row` of `band`.
pub fn power(octaves: &Octaves, band: usize, row: &[f32]) -> Vec<f32> {
    let seconds = (CYCLES / centre(band)).clamp(SMOOTHING[0], SMOOTHING[1]);
    octaves.power(band, row, seconds)
}

/// The mean power that a `row` of `band` would have without its bursts.
pub fn background(octaves: &Octaves, band: usize, row: &[f32]) -> f64 {
    2.0 * f64::from(quantile(
        power(octaves, band, row)[octaves.core(band)].to_vec(),
        QUIET,
    ))
}

/// The sum of a source's `powers` over some `bands`.
pub fn total(powers: &DMatrix<f64>, bands: RangeInclusive<usize>, source: usize) -> f64 {
    bands.map(|band| powers[(band, source)]).sum()
}

pub struct Study {
    pub octaves: Octaves,
    pub bands: Vec<Block>,
    /// How the sources, each of unit variance, reach the channels, all in one unit.
    pub mixing: DMatrix<f64>,
    /// What each channel is multiplied by to be in that unit.
    pub units: DVector<f64>,
    /// Each source's mean power and its [`background`], a row a band.
    pub mean: DMatrix<f64>,
    pub own: DMatrix<f64>,
    /// The spectrum that the backgrounds of the larger sources share.
    pub shape: DVector<f64>,
}

impl Study {
    pub fn of(sources: &Block, mixing: DMatrix<f64>, units: DVector<f64>, second: f64) -> Self {
        let mixing = DMatrix::from_diagonal(&units) * mixing;
        let octaves = Octaves::new(sources.frames(), second);
        let bands = octaves.analyse(sources, octaves.count());
        let (count, size) = (bands.len(), sources.channels());
        let measure = |index: usize| {
            let (band, core) = (index % count, octaves.core(index % count));
            let row = bands[band].row(index / count);
            let squares = row[2 * core.start..2 * core.end].iter().map(|x| x * x);
            let own = background(&octaves, band, row);
            ((2.0 * mean(&squares.collect_vec())).max(1e-20), own)
        };
        let (mean, own): (Vec<_>, Vec<_>) = (0..count * size).into_par_iter().map(measure).unzip();
        let [mean, own] = [mean, own].map(|powers| DMatrix::from_vec(count, size, powers));

        let size_of =
            |&source: &usize| mixing.column(source).norm_squared() * total(&own, RHYTHMS, source);
        let by_size = (0..size).sorted_by(|a, b| size_of(b).total_cmp(&size_of(a)));
        let level = |source: usize| RHYTHMS.map(|band| own[(band, source)].ln()).sum::<f64>() / 3.0;
        let larger = by_size
            .take(size.div_ceil(2))
            .map(|source| (source, level(source).exp()));
        let larger = larger.collect_vec();
        let shape = DVector::from_fn(count, |band, _| {
            median(
                &mut larger
                    .iter()
                    .map(|&(source, level)| own[(band, source)] / level)
                    .collect_vec(),
            )
        });
        Self {
            octaves,
            bands,
            mixing,
            units,
            mean,
            own,
            shape,
        }
    }

    /// Multiplies the channels by these `gains`.
    pub fn amplify(&mut self, gains: &DVector<f64>) {
        self.mixing = DMatrix::from_diagonal(gains) * &self.mixing;
        self.units.component_mul_assign(gains);
    }

    pub fn sources(&self) -> usize {
        self.own.ncols()
    }

    /// The patterns of some `sources` among the sources.
    pub fn patterns(&self, sources: &[usize]) -> DMatrix<f64> {
        DMatrix::identity(self.sources(), self.sources()).select_columns(sources)
    }

    /// The most of [`Self::shape`] that fits under a background, which `own` gives for a band.
    /// That much can be brain. An artefact that never pauses lifts a source's own background, but
    /// not in all of these bands.
    pub fn level(&self, own: impl Fn(usize) -> f64) -> f64 {
        RHYTHMS
            .map(|band| own(band) / self.shape[band])
            .fold(f64::MAX, f64::min)
    }

    pub fn level_of(&self, source: usize) -> f64 {
        self.level(|band| self.own[(band, source)])
    }

    /// The covariance of the sources in `band`, with a weight for each cell, and how many
    /// independent values it rests on.
    pub fn covariance(&self, band: usize, weight: impl Fn(usize) -> f32) -> (DMatrix<f64>, f64) {
        let core = self.octaves.core(band);
        let within = |cell| {
            if core.contains(&cell) {
                weight(cell)
            } else {
                0.0
            }
        };
        let weights = (0..self.octaves.cells(band)).map(within).collect_vec();
        let mut weighted = self.bands[band].clone();
        (weighted.rows_mut()).for_each(|row| weigh(row, weights.iter().copied()));
        let sum = (mean(&weights) * weights.len() as f64).max(f64::MIN_POSITIVE);
        (
            products(&weighted, &self.bands[band]) / sum,
            sum * self.octaves.freedom(band),
        )
    }

    /// The covariance of the channels where EEG is read.
    pub fn channel_covariance(&self) -> DMatrix<f64> {
        let sources: DMatrix<f64> = BROAD.map(|band| self.covariance(band, |_| 1.0).0).sum();
        &self.mixing * sources * self.mixing.transpose()
    }

    /// The background power of each channel in some `bands`.
    pub fn backgrounds(&self, bands: RangeInclusive<usize>) -> DVector<f64> {
        let own = |source: usize, _| total(&self.own, bands.clone(), source);
        self.mixing.map(|weight| weight * weight) * DVector::from_fn(self.sources(), own)
    }

    /// That of the usual one among the channels in `rows`.
    pub fn usual(&self, rows: &[usize]) -> f64 {
        median(self.backgrounds(BROAD).select_rows(rows).as_mut_slice())
    }

    /// The power of `source` in some `bands` when it is at its loudest, at that channel among
    /// `rows` where it is strongest.
    pub fn peak(&self, source: usize, bands: RangeInclusive<usize>, rows: &[usize]) -> f64 {
        let reach = self.mixing.column(source).select_rows(rows).amax();
        reach * reach * self.loudest(bands, |band| self.bands[band].row(source).to_vec())
    }

    /// The same for the blend of the sources that has one row of `weights`.
    pub fn blend_peak(&self, weights: DMatrix<f64>, bands: RangeInclusive<usize>) -> f64 {
        let size = weights.norm().max(f64::MIN_POSITIVE);
        let blend = Projection::new(&(weights / size));
        size * size * self.loudest(bands, |band| blend.of(&self.bands[band]).row(0).to_vec())
    }

    fn loudest(&self, bands: RangeInclusive<usize>, row: impl Fn(usize) -> Vec<f32>) -> f64 {
        let (last, mut sums) = (*bands.end(), vec![0.0; self.octaves.cells(*bands.end())]);
        for band in bands {
            let powers = self
                .octaves
                .resampled(&power(&self.octaves, band, &row(band)), last);
            sums.iter_mut()
                .zip(powers)
                .for_each(|(sum, power)| *sum += power);
        }
        quantile(sums[self.octaves.core(last)].to_vec(), 1.0 - LOUDEST).into()
    }
}
