//! The unmixing of all frequencies at one window length.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use rayon::prelude::*;

use super::band::{Band, TINY};
use super::excerpt::Excerpt;
use crate::dsp::stft::{Spectra, Stft};
use crate::model::room::{Bands, Grid, Smoothing};
use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Phasors, Reals};
use crate::recording::Block;

/// Spectra are made this many cells at a time, and sorted into bands while still in cache.
const CELLS_A_TILE: usize = 1 << 16;

/// The least variance of an output, whose mean power is 1. Without it, the few frames in which
/// an output happens to vanish would decide the fit.
const FLOOR: f32 = 0.005;

/// The least variance of a spare output, which holds steady noise as well as echoes.
const SPARE_FLOOR: f32 = 0.3;

/// Sweeps that settle more than two outputs under fixed variances. Two need only one.
const SWEEPS: usize = 3;

/// Unmixing matrices, and the excerpt's spectra as they leave them.
pub struct Unmixer<'a> {
    pub excerpt: &'a Excerpt,
    pub stft: Stft,
    pub bands: Vec<Band>,
    /// The outputs' powers as last measured, a row an output and a column a frame.
    pub powers: Bands<Reals>,
}

impl<'a> Unmixer<'a> {
    /// Starts from outputs that are merely uncorrelated.
    pub fn new(excerpt: &'a Excerpt, window: usize) -> Self {
        let mut unmixer = Self::unmixed(excerpt, window);
        (unmixer.bands.par_iter_mut())
            .for_each(|band| dispatch!(cpu::level(), simd => band.decorrelate(simd)));
        unmixer
    }

    /// Starts from outputs that are the live microphones.
    pub fn unmixed(excerpt: &'a Excerpt, window: usize) -> Self {
        let stft = Stft::new(window);
        let (live, blends) = (&excerpt.microphones.live, &excerpt.microphones.blends);
        let (outputs, channels) = blends.shape();
        let frames = stft.frames(excerpt.samples.frames());
        let real = |value: f64| Phasors::splat(value as f32, 0.0);
        let start = |_| {
            let band = Band {
                outputs: Grid::filled(outputs, frames, Phasors::default()),
                unmixing: Grid::from_fn(outputs, channels, |row, channel| {
                    real((live[row] == channel).into())
                }),
                mixing: Grid::from_fn(outputs, channels, |row, channel| {
                    real(blends[(row, channel)])
                }),
            };
            (band, Grid::filled(outputs, frames, Reals::default()))
        };
        let count = window / 2 / LANES;
        let (mut bands, powers): (Vec<Band>, _) = (0..count).into_par_iter().map(start).unzip();

        let rows: Vec<&[f32]> = live
            .iter()
            .map(|&channel| excerpt.samples.row(channel))
            .collect();
        analyse(&stft, &rows, &mut bands, |band, spectra, index, first| {
            dispatch!(cpu::level(), simd => band.outputs.gather(simd, spectra, index, first, Phasors::store));
        });
        Self {
            excerpt,
            stft,
            bands,
            powers,
        }
    }

    pub fn outputs(&self) -> usize {
        self.excerpt.microphones.live.len()
    }

    /// The distance from one bin to the next.
    pub fn hertz_a_bin(&self) -> f32 {
        self.excerpt.rate as f32 / self.stft.length() as f32
    }

    /// Scales the outputs to a mean power of 1 in every bin, and fills [`Self::powers`].
    pub fn measure(&mut self) {
        let bands = (&mut self.bands, &mut self.powers).into_par_iter();
        bands
            .for_each(|(band, powers)| dispatch!(cpu::level(), simd => band.measure(simd, powers)));
    }

    /// For each band, [`Self::powers`] averaged over its bins.
    pub fn envelopes(&self) -> Bands<f32> {
        let mean = |powers: &Grid<Reals>| {
            let mut envelope = Grid::filled(powers.rows(), powers.columns(), 0.0);
            dispatch!(cpu::level(), simd => for (mean, power) in envelope.values.iter_mut().zip(&powers.values) {
                *mean = power.load(simd).reduce_sum() / LANES as f32;
            });
            envelope
        };
        self.powers.par_iter().map(mean).collect()
    }

    /// The weight of each band in the sources' overall envelopes. The weights sum to 1.
    ///
    /// The fourth root of the power lets every band of speech count, but not bands of mere hiss.
    pub fn band_weights(&self) -> Vec<f32> {
        let weight = |band: &Band| {
            band.mixing
                .values
                .iter()
                .map(Phasors::energy)
                .sum::<f32>()
                .sqrt()
                .sqrt()
        };
        let weights: Vec<f32> = self.bands.iter().map(weight).collect();
        let total: f32 = weights.iter().sum();
        weights.iter().map(|weight| weight / total).collect()
    }

    /// Steps of independent vector analysis: each output has one variance a frame for all
    /// frequencies, which draws the same source into it at each of them.
    pub fn fit_broadband(&mut self, steps: usize) {
        self.measure();
        let (weights, outputs) = (self.band_weights(), self.outputs());
        for _ in 0..steps {
            let variances = weighted_sum(&self.envelopes(), &weights);
            let precision =
                |row: usize, frame: usize| Reals::splat(1.0 / (variances[row][frame] + FLOOR));
            let precisions = Grid::from_fn(outputs, variances.columns(), precision);
            (&mut self.bands, &mut self.powers)
                .into_par_iter()
                .for_each(|(band, powers)| {
                    dispatch!(cpu::level(), simd => {
                        band.sweep(simd, &precisions, outputs);
                        band.measure(simd, powers);
                    });
                });
        }
    }

    /// Steps in which each output's variance is its own power, smoothed over frequency.
    pub fn fit_locally(&mut self, steps: usize, smoothing: Smoothing, sources: usize) {
        for _ in 0..steps {
            self.measure();
            let (powers, outputs) = (&self.powers, self.outputs());
            let bands = self.bands.par_iter_mut().enumerate();
            bands.for_each_init(Grid::default, |variances, (index, band)| {
                dispatch!(cpu::level(), simd => {
                    smoothing.apply(simd, powers, index, outputs, variances);
                    invert(simd, &mut variances.values, FLOOR);
                    band.sweep(simd, variances, sources);
                });
            });
        }
    }

    /// A step with the same variances, in which an output only loses those that `bleed` into it.
    pub fn cancel(&mut self, smoothing: Smoothing, bleeds: impl Fn(usize, usize) -> bool + Sync) {
        self.measure();
        let (powers, outputs) = (&self.powers, self.outputs());
        let bands = self.bands.par_iter_mut().enumerate();
        bands.for_each_init(Grid::default, |variances, (index, band)| {
            dispatch!(cpu::level(), simd => {
                smoothing.apply(simd, powers, index, outputs, variances);
                invert(simd, &mut variances.values, 2.0 * FLOOR);
                band.cancel(simd, variances, &bleeds);
            });
        });
    }

    /// Steers the first outputs to the sources of which `guides` are rough estimates.
    pub fn follow(&mut self, guides: &Block) {
        let rows: Vec<&[f32]> = guides.rows().collect();
        analyse(
            &self.stft,
            &rows,
            &mut self.powers,
            |powers, spectra, index, first| {
                dispatch!(cpu::level(), simd => powers.gather(simd, spectra, index, first, |cell, bins| cell.store(bins.power())));
            },
        );
        let sweeps = if self.outputs() == 2 { 1 } else { SWEEPS };
        (&mut self.bands, &mut self.powers)
            .into_par_iter()
            .for_each(|(band, powers)| {
                dispatch!(cpu::level(), simd => {
                    guided_precisions(simd, powers, rows.len());
                    for _ in 0..sweeps {
                        band.sweep(simd, powers, rows.len());
                    }
                });
            });
    }

    /// Finds how the outputs sound in the channels that the fit passed over, by regression.
    pub fn reach_spare_channels(&mut self) {
        let frames = self.powers[0].columns();
        let mut heard = vec![Grid::filled(1, frames, Phasors::default()); self.bands.len()];
        for &channel in &self.excerpt.microphones.spare {
            let rows = [self.excerpt.samples.row(channel)];
            analyse(
                &self.stft,
                &rows,
                &mut heard,
                |heard, spectra, index, first| {
                    dispatch!(cpu::level(), simd => heard.gather(simd, spectra, index, first, Phasors::store));
                },
            );
            (&mut self.bands, &mut heard).into_par_iter().for_each(|(band, heard)| {
                dispatch!(cpu::level(), simd => band.regress(simd, channel, &mut heard.values, SWEEPS));
            });
        }
    }

    /// Moves the outputs into this order.
    pub fn reorder(&mut self, order: &[usize]) {
        let mut held: Vec<usize> = (0..self.outputs()).collect();
        for (to, wanted) in order.iter().enumerate() {
            let from = held
                .iter()
                .position(|output| output == wanted)
                .expect("the order names outputs");
            if from != to {
                held.swap(from, to);
                self.bands
                    .par_iter_mut()
                    .for_each(|band| band.swap(from, to));
            }
        }
    }
}

/// The sum of the bands' grids, each times its weight.
pub fn weighted_sum(bands: &[Grid<f32>], weights: &[f32]) -> Grid<f32> {
    let mut sums = Grid::filled(bands[0].rows(), bands[0].columns(), 0.0);
    for (band, weight) in bands.iter().zip(weights) {
        for (sum, value) in sums.values.iter_mut().zip(&band.values) {
            *sum += weight * value;
        }
    }
    sums
}

/// Shows each of `bands` the spectra of `rows`, a tile at a time, with its own index and that of
/// the tile's first frame.
fn analyse<T: Send>(
    stft: &Stft,
    rows: &[&[f32]],
    bands: &mut [T],
    take: impl Fn(&mut T, &Spectra, usize, usize) + Sync,
) {
    let frames = stft.frames(rows[0].len());
    let tile = (CELLS_A_TILE / (rows.len() * stft.bins())).max(4);
    let mut spectra = Spectra::default();
    for first in (0..frames).step_by(tile) {
        spectra.reshape(rows.len(), tile.min(frames - first), stft.bins());
        stft.analyse_rows(rows, stft.start(first), &mut spectra);
        let bands = bands.par_iter_mut().enumerate();
        bands.for_each(|(index, band)| take(band, &spectra, index, first));
    }
}

/// Turns the guides' powers, in the first rows, into a precision for every output. Spare outputs
/// get the echoes, which follow all the guides.
#[inline(always)]
fn guided_precisions<S: Simd>(simd: S, powers: &mut Grid<Reals>, sources: usize) {
    let frames = powers.columns();
    let (guides, spare) = powers.values.split_at_mut(sources * frames);
    spare.fill(Reals::default());
    for guide in guides.chunks_mut(frames) {
        let mut sum = f32x16::splat(simd, TINY);
        for power in &*guide {
            sum += power.load(simd);
        }
        let gain = frames as f32 / sum;
        for power in &mut *guide {
            power.store(power.load(simd) * gain);
        }
        for (echo, power) in spare.iter_mut().zip(guide.iter().cycle()) {
            echo.store(echo.load(simd) + power.load(simd));
        }
    }
    invert(simd, guides, FLOOR);
    invert(simd, spare, SPARE_FLOOR);
}

/// Turns powers into precisions.
#[inline(always)]
fn invert<S: Simd>(simd: S, powers: &mut [Reals], floor: f32) {
    for power in powers {
        power.store(1.0 / (power.load(simd) + floor));
    }
}
