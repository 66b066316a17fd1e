//! The places of sounds in a mix, from the cells of its spectrum where one sounds alone.

use nalgebra::{DMatrix, DVector};

use super::lines::{self, Lines};
use crate::methods::excerpt::{Excerpt, thinned};
use crate::methods::{Count, FitError};
use crate::model::panned::{REACH, local_covariances};

use crate::dsp::stft::{Spectra, Stft};
use crate::model::Curve;
use crate::recording::{Block, Signals};

/// Blocks that are analysed, from all over the recording.
const MOST_BLOCKS: usize = 48;
/// Lines are no narrower than this, in radians.
const LEAST_WIDTH: f64 = 0.003;
const WINDOW_SECONDS: f64 = 0.096;
/// A cell with less impurity than this counts for no more.
const PURE: f64 = 1e-3;
/// A source that is known to be there need gain only this, in nats a cell.
const FAINT_GAIN: f64 = 0.005;
/// Cells whose directions are clustered.
const POINTS: usize = 2000;

/// The frame length that is sparsest for speech and music.
pub fn window(sample_rate: f64) -> usize {
    Stft::fast_length((WINDOW_SECONDS * sample_rate).min(16_384.0))
}

/// Stretches of a recording, joined, in standard units.
pub struct Stretches {
    pub samples: Block,
    spectra: Spectra,
    pub window: usize,
}

impl Stretches {
    pub fn take(signals: &dyn Signals, excerpt: &Excerpt, window: usize) -> Result<Self, FitError> {
        let all: Vec<usize> = (0..signals.blocks()).collect();
        let centre = excerpt.point(&[]);
        let mut rows = vec![Vec::new(); excerpt.live.len()];
        let mut scratch = Default::default();
        for index in thinned(&all, MOST_BLOCKS) {
            let block = signals.read(index, &mut scratch)?;
            for ((row, &channel), scale) in rows.iter_mut().zip(&excerpt.live).zip(&excerpt.scales)
            {
                let offset = centre[channel] - signals.origin()[channel];
                row.extend(
                    block
                        .row(channel)
                        .iter()
                        .map(|&x| ((f64::from(x) - offset) / scale) as f32),
                );
            }
        }
        Ok(Self::new(Block::from_rows(&rows), window))
    }

    fn new(samples: Block, window: usize) -> Self {
        let spectra = Stft::with_hop(window, window / 2).analyse(&samples);
        Self {
            samples,
            spectra,
            window,
        }
    }

    /// These stretches through a curve for each channel.
    pub fn through(mut self, curves: &[Curve]) -> Self {
        Curve::apply(curves, &mut self.samples);
        Self::new(self.samples, self.window)
    }

    /// The mean magnitude of the spectrum over that of the samples. It is 1 for Gaussian white
    /// noise, less for all sounds but clicks, and more for those.
    pub fn spectral_fullness(&self) -> f64 {
        let mean = |sum: f64, count: usize| sum / count as f64;
        let (channels, frames) = (self.spectra.channels(), self.spectra.frames());
        let spectra = (0..channels * frames).map(|i| self.spectra.spectrum(i / frames, i % frames));
        let of_cells = spectra
            .flatten()
            .map(|x| f64::from(x.re.abs() + x.im.abs()) / 2f64.sqrt());
        let of_samples = self.samples.rows().flatten().map(|x| f64::from(x.abs()));
        mean(of_cells.sum(), frames * self.spectra.bins())
            / mean(of_samples.sum(), self.samples.frames())
    }

    /// The lines that cells gather around, if there are cells enough.
    pub fn lines(&self, asked: Count) -> Option<Lines> {
        let find = |points, least_gain: f64| lines::find(&points, LEAST_WIDTH, least_gain, |_| 1);
        let clear = find(self.directions(f64::sqrt)?, lines::CLEAR_GAIN);
        match asked {
            Count::Exactly(count) if count > clear.peaks => {
                // Loud cells are surer, but a quiet source needs its share.
                let faint = find(self.directions(|power| power.sqrt().sqrt())?, FAINT_GAIN);
                let peaks = faint.peaks.min(count);
                Some(Lines { peaks, ..faint })
            }
            _ => Some(clear),
        }
    }

    /// The directions of cells drawn by their purity, and by `emphasis` of their power.
    fn directions(&self, emphasis: fn(f64) -> f64) -> Option<DMatrix<f64>> {
        let size = self.spectra.channels();
        let channels: Vec<usize> = (0..size).collect();
        let frames = REACH..self.spectra.frames().saturating_sub(REACH);
        let mut weights = Vec::new();
        for frame in frames.clone() {
            let entries = local_covariances(&self.spectra, &channels, frame);
            weights.extend((0..self.spectra.bins()).map(|bin| {
                let power: f64 = entries
                    .iter()
                    .step_by(size + 1)
                    .map(|entry| entry[bin])
                    .sum();
                let square: f64 = entries.iter().map(|entry| entry[bin].powi(2)).sum();
                // Zero where one source sounds alone, for its covariance has rank one.
                let impurity = 1.0 - square / (power * power + f64::MIN_POSITIVE);
                emphasis(power) / (impurity + PURE)
            }));
        }
        // Cells are drawn in proportion to their weights.
        let step = weights.iter().sum::<f64>() / POINTS as f64;
        let (mut owed, mut points) = (0.5 * step, Vec::new());
        for (frame, weights) in frames.zip(weights.chunks(self.spectra.bins())) {
            let entries = local_covariances(&self.spectra, &channels, frame);
            for (bin, weight) in weights.iter().enumerate() {
                owed += weight;
                if owed > step {
                    owed %= step;
                    let covariance =
                        DMatrix::from_iterator(size, size, entries.iter().map(|e| e[bin]));
                    points.push(main_axis(&covariance));
                }
            }
        }
        (points.len() >= POINTS / 20).then(|| DMatrix::from_columns(&points))
    }

    /// The real parts of some cells from all over, a column a cell, at the level of the samples.
    pub fn cells(&self) -> DMatrix<f64> {
        let all: Vec<usize> = (0..self.spectra.frames()).collect();
        let (frames, bins) = (thinned(&all, 100), self.spectra.bins());
        DMatrix::from_fn(
            self.spectra.channels(),
            frames.len() * bins,
            |channel, cell| {
                let spectrum = self.spectra.spectrum(channel, frames[cell / bins]);
                f64::from(spectrum[cell % bins].re) * 2f64.sqrt()
            },
        )
    }
}

/// The first eigenvector of a covariance that is near rank one, by a step of the power method.
fn main_axis(covariance: &DMatrix<f64>) -> DVector<f64> {
    (covariance * covariance.column(covariance.diagonal().imax())).normalize()
}
