//! Stretches of consecutive frames and their short-time spectra, for methods that work on sound.

use super::FitError;
use super::excerpt::Excerpt;
use crate::dsp::stft::{Spectra, Stft};
use crate::model::Curve;
use crate::recording::sampling::thinned;
use crate::recording::{Block, Signals};

/// Blocks that are analysed, from all over the recording.
const MOST_BLOCKS: usize = 48;

/// Stretches of a recording, joined, in standard units.
pub struct Stretches {
    pub samples: Block,
    pub spectra: Spectra,
    pub window: usize,
}

impl Stretches {
    /// The bytes that the samples and spectra take, of a recording of so many `frames`.
    pub fn memory(channels: usize, frames: usize) -> usize {
        16 * channels * frames.min(MOST_BLOCKS * Block::usual_frames(channels))
    }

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
}
