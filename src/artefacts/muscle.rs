//! Muscle, which has too many motor units to be a few sources.
//!
//! A burst lifts the fast bands of most sources at once, and each is then brought back to its
//! usual power. A source that is labelled muscle is held to what its slower bands say is brain.

use itertools::Itertools;
use rayon::prelude::*;

use super::study::Study;
use super::{mean, quantile};
use crate::dsp::octaves::{Octaves, band_at, weigh};
use crate::recording::Block;

/// Muscle shows in this band, goes from the one under it up, and is slight in the one under that.
pub const FAST: usize = band_at(32.0);
const FIRST: usize = FAST - 1;
const ALPHA: usize = FAST - 2;
/// Power is smoothed over this many seconds.
const SMOOTHING: f64 = 0.25;
/// A burst starts to count, and counts fully, at these times the usual fast power.
const BURST: [f32; 2] = [2.6, 4.0];
/// A source then keeps this many times its median power, which is about its mean at rest.
const KEPT: f32 = 1.3;
/// A muscle's source keeps this many times the brain's power.
const MARGIN: f64 = 3.0;

#[derive(Clone)]
pub struct Muscle {
    /// The sources that it may touch.
    sources: Vec<usize>,
    /// For each of them, the median power in each band from [`ALPHA`] up.
    usual: Vec<Vec<f32>>,
    /// The same for the most power that stays at any time.
    ceilings: Vec<Vec<f32>>,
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
            (ALPHA..octaves.count()).map(median).collect()
        };
        let ceiling = |source: &usize| {
            let level = MARGIN * study.level_of(*source);
            let brain = |band: usize| match tense.contains(source) {
                true => (level * study.shape[band]) as f32,
                false => f32::INFINITY,
            };
            (ALPHA..octaves.count()).map(brain).collect()
        };
        let mut muscle = Self {
            usual: sources.par_iter().map(usual).collect(),
            ceilings: sources.iter().map(ceiling).collect(),
            resting: None,
            share: 0.0,
            sources,
        };
        if bursts && !muscle.sources.is_empty() {
            let rise = muscle.rise(octaves, &study.bands, FAST);
            muscle.resting = Some(quantile(rise[octaves.core(FAST)].to_vec(), 0.5));
            muscle.share = mean(&muscle.activity(octaves, &study.bands)[octaves.core(FAST)]);
        }
        (muscle.share > 0.0 || !tense.is_empty()).then_some(muscle)
    }

    /// The mean over the sources of their power in `band` against its usual value.
    fn rise(&self, octaves: &Octaves, bands: &[Block], band: usize) -> Vec<f32> {
        let mut sums = vec![0.0; 2 * octaves.cells(band)];
        for (&source, usual) in self.sources.iter().zip(&self.usual) {
            let weight = (usual[band - ALPHA] * self.sources.len() as f32).recip();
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
            let activity = octaves.resampled(&activity, band);
            let rows = block.rows_mut().collect_vec().into_par_iter();
            rows.enumerate().for_each(|(source, row)| {
                let Ok(index) = self.sources.binary_search(&source) else {
                    return;
                };
                let [usual, ceiling] =
                    [&self.usual, &self.ceilings].map(|all| all[index][band - ALPHA]);
                let gain = |(power, activity): (f32, &f32)| {
                    (1.0 - activity * (1.0 - KEPT * usual / power).max(0.0)).min(ceiling / power)
                };
                let powers = octaves.power(band, row, SMOOTHING);
                weigh(row, powers.into_iter().zip(&activity).map(gain));
            });
        }
    }
}
