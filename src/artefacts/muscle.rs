//! Muscle, which has too many motor units to be a few sources.
//!
//! A burst lifts the fast bands of most sources at once. Each band is turned to the components in
//! which bursts stand out most and least, and each of those is brought back to its usual power. A
//! source that is labelled muscle is then held to what its slower bands say is brain.

use itertools::Itertools;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::study::Study;
use super::{mean, quantile};
use crate::dsp::octaves::{Octaves, band_at, weigh};
use crate::recording::{Block, Projection};

/// Muscle shows in this band, goes from the one under it up, and is slight in the one under that.
pub const FAST: usize = band_at(32.0);
const FIRST: usize = FAST - 1;
const ALPHA: usize = FAST - 2;
/// Power is smoothed over this many seconds.
const SMOOTHING: f64 = 0.25;
/// A burst starts to count, and counts fully, at these times the usual fast power.
const BURST: [f32; 2] = [2.6, 4.0];
/// A component then keeps this many times its median power at rest, which is about its mean.
const KEPT: f32 = 1.3;
/// A muscle's source keeps this many times the brain's power.
const MARGIN: f64 = 4.0;

/// The components of one band, among all sources.
#[derive(Clone)]
struct Components {
    /// A row a component.
    filters: DMatrix<f64>,
    /// A column a component.
    patterns: DMatrix<f64>,
    /// The median power of each at rest.
    usual: Vec<f32>,
}

impl Components {
    /// The blends of `sources` that are uncorrelated in `band` both at rest and in bursts, of
    /// which each cell has this `activity`.
    fn learn(study: &Study, band: usize, sources: &[usize], activity: &[f32]) -> Option<Self> {
        let among = study.patterns(sources);
        let covariance = |weight: &dyn Fn(usize) -> f32| {
            let (all, values) = study.covariance(band, weight);
            let measured = among.tr_mul(&(all * &among));
            // Where there are few values, the fit's sources stay the components.
            let shrinkage = sources.len() as f64 / (sources.len() as f64 + values);
            DMatrix::from_diagonal(&measured.diagonal()) * shrinkage + measured * (1.0 - shrinkage)
        };
        let root = covariance(&|cell| f32::from(activity[cell] == 0.0))
            .cholesky()?
            .l();
        let whitening = root.clone().try_inverse()?;
        let bursts = &whitening * covariance(&|cell| activity[cell]) * whitening.transpose();
        let axes = bursts.symmetric_eigen().eigenvectors;
        let filters = axes.tr_mul(&whitening) * among.transpose();
        let resting = study
            .octaves
            .core(band)
            .filter(|&cell| activity[cell] == 0.0)
            .collect_vec();
        let usual = |row: &[f32]| {
            let powers = study.octaves.power(band, row, SMOOTHING);
            quantile(resting.iter().map(|&cell| powers[cell]).collect(), 0.5)
        };
        let waves = Projection::new(&filters).of(&study.bands[band]);
        Some(Self {
            usual: waves
                .rows()
                .collect_vec()
                .into_par_iter()
                .map(usual)
                .collect(),
            patterns: among * root * axes,
            filters,
        })
    }

    /// Takes the bursts out of `block`, which is `band` of all sources.
    fn calm(&self, octaves: &Octaves, band: usize, block: &mut Block, activity: &[f32]) {
        let mut waves = Projection::new(&self.filters).of(block);
        let rows = waves.rows_mut().collect_vec().into_par_iter();
        rows.zip(&self.usual).for_each(|(row, usual)| {
            let share =
                |(power, activity): (f32, &f32)| activity * (1.0 - KEPT * usual / power).max(0.0);
            let powers = octaves.power(band, row, SMOOTHING);
            weigh(row, powers.into_iter().zip(activity).map(share));
        });
        block.subtract(&Projection::new(&self.patterns).of(&waves));
    }
}

#[derive(Clone)]
pub struct Muscle {
    /// The sources that it may touch.
    sources: Vec<usize>,
    /// For each of them, the median power in [`ALPHA`] and in [`FAST`].
    usual: Vec<[f32; 2]>,
    /// Each tense source, and the most power that it keeps in each band from [`FIRST`] up.
    ceilings: Vec<(usize, Vec<f32>)>,
    /// Those of each band from [`FIRST`] up, if there are bursts.
    components: Vec<Option<Components>>,
    /// The median of [`Self::rise`], or none if bursts stay.
    resting: Option<f32>,
    /// The share of the excerpt that has bursts.
    pub share: f64,
}

impl Muscle {
    /// For the `tense` ones among `sources`, and for the `bursts` in them all. There is none
    /// if the rate is too low to show muscle, or there is nothing to take.
    pub fn learn(
        study: &Study,
        sources: Vec<usize>,
        tense: &[usize],
        bursts: bool,
    ) -> Option<Self> {
        let octaves = Some(&study.octaves).filter(|octaves| octaves.count() > FAST)?;
        let usual = |&source: &usize| {
            let median = |band: usize| {
                let powers = octaves.power(band, study.bands[band].row(source), SMOOTHING);
                quantile(powers[octaves.core(band)].to_vec(), 0.5)
            };
            [ALPHA, FAST].map(median)
        };
        let ceiling = |&source: &usize| {
            let brain = |band: usize| (MARGIN * study.level_of(source) * study.shape[band]) as f32;
            (source, (FIRST..octaves.count()).map(brain).collect())
        };
        let mut muscle = Self {
            usual: sources.par_iter().map(usual).collect(),
            ceilings: tense.iter().map(ceiling).collect(),
            components: Vec::new(),
            resting: None,
            share: 0.0,
            sources,
        };
        if bursts && !muscle.sources.is_empty() {
            let rise = muscle.rise(octaves, &study.bands, FAST);
            muscle.resting = Some(quantile(rise[octaves.core(FAST)].to_vec(), 0.5));
            let activity = muscle.activity(octaves, &study.bands);
            muscle.share = mean(&activity[octaves.core(FAST)]);
            let learn = |band| {
                Components::learn(
                    study,
                    band,
                    &muscle.sources,
                    &octaves.resampled(&activity, band),
                )
            };
            muscle.components = (FIRST..octaves.count())
                .filter(|_| muscle.share > 0.0)
                .map(learn)
                .collect();
        }
        (muscle.share > 0.0 || !tense.is_empty()).then_some(muscle)
    }

    /// The mean over the sources of their power in `band` against its usual value.
    fn rise(&self, octaves: &Octaves, bands: &[Block], band: usize) -> Vec<f32> {
        let mut sums = vec![0.0; 2 * octaves.cells(band)];
        for (&source, usual) in self.sources.iter().zip(&self.usual) {
            let weight = (usual[usize::from(band == FAST)] * self.sources.len() as f32).recip();
            let pairs = sums.iter_mut().zip(bands[band].row(source));
            pairs.for_each(|(sum, part)| *sum += weight * part * part);
        }
        let parts = sums
            .into_iter()
            .map(|sum| sum.min(1e30).sqrt())
            .collect_vec();
        octaves.power(band, &parts, SMOOTHING)
    }

    /// How surely each cell of [`FAST`] is in a burst, from 0 to 1. A spike or a step lifts the
    /// slower bands as much, and so does not count.
    fn activity(&self, octaves: &Octaves, bands: &[Block]) -> Vec<f32> {
        let Some(resting) = self.resting else {
            return vec![0.0; octaves.cells(FAST)];
        };
        let slower = octaves.resampled(&self.rise(octaves, bands, ALPHA), FAST);
        let [start, full] = BURST;
        let activity = |(fast, slower): (f32, f32)| {
            let rise = fast / resting.max(slower);
            ((rise - start) / (full - start)).clamp(0.0, 1.0)
        };
        self.rise(octaves, bands, FAST)
            .into_iter()
            .zip(slower)
            .map(activity)
            .collect()
    }

    /// Takes the muscle out of all the sources' `bands`.
    pub fn relax(&self, octaves: &Octaves, bands: &mut [Block]) {
        let activity = self.activity(octaves, bands);
        for (band, block) in bands.iter_mut().enumerate().skip(FIRST) {
            if let Some(Some(components)) = self.components.get(band - FIRST) {
                components.calm(octaves, band, block, &octaves.resampled(&activity, band));
            }
            for (source, ceilings) in &self.ceilings {
                let row = block.row_mut(*source);
                let powers = octaves.power(band, row, SMOOTHING).into_iter();
                weigh(
                    row,
                    powers.map(|power| (ceilings[band - FIRST] / power).min(1.0)),
                );
            }
        }
    }
}
