//! The places of sounds in a mix, from the cells of its spectrum where one sounds alone.

use nalgebra::{DMatrix, DVector};

use super::lines::{self, Lines};
use crate::dsp::stft::Stft;
use crate::methods::Count;
use crate::methods::stretches::Stretches;
use crate::model::panned::{REACH, local_covariances};
use crate::recording::sampling::thinned;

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

impl Stretches {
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
