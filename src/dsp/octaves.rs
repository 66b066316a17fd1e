//! A stretch of signals as analytic octave bands, each sampled only as fast as it changes.
//!
//! A slow band sees seconds at a time and a fast one milliseconds, as suits events with a sharp
//! peak and a long tail. Neighbouring bands overlap as cosine and sine in log frequency, so
//! synthesis undoes analysis.

use std::f64::consts::FRAC_PI_2;
use std::ops::Range;
use std::sync::Arc;

use num_complex::Complex32;
use rayon::prelude::*;
use rustfft::Fft;

use super::filter::smoothed;
use super::spectrum::{Transform, complex_plans, fast_length};
use crate::recording::Block;

/// The centre of the first band in hertz. That band also holds all below it.
const LOWEST: f64 = 0.125;
/// The seconds mirrored on to each end, so that neither wraps round to the other.
const MARGIN: f64 = 8.0;
/// The fewest cells that a band has in a second.
const LEAST_RATE: f64 = 2.0;

/// The centre of `band`, in hertz. It reaches from half of that to twice that.
pub fn centre(band: usize) -> f64 {
    LOWEST * (1u64 << band) as f64
}

/// The band whose centre is `hertz`, a power of two.
pub const fn band_at(hertz: f64) -> usize {
    ((hertz / LOWEST) as usize).ilog2() as usize
}

/// A planned analysis. A band is a [`Block`] whose rows hold real and imaginary parts in turn,
/// so a real matrix applies to it as to any other.
pub struct Octaves {
    frames: usize,
    margin: usize,
    rate: f64,
    whole: Transform,
    bands: Vec<Band>,
}

struct Band {
    /// The weight of each bin, from 0 Hz.
    window: Vec<f32>,
    forward: Arc<dyn Fft<f32>>,
    inverse: Arc<dyn Fft<f32>>,
}

impl Octaves {
    /// For one or more `frames` at `rate`.
    pub fn new(frames: usize, rate: f64) -> Self {
        let margin = frames.min((MARGIN * rate) as usize);
        let whole = Transform::at_least(frames + 2 * margin);
        let seconds = whole.length() as f64 / rate;
        let count = (0..40)
            .take_while(|&band| centre(band) < 0.4 * rate)
            .count();
        let band = |band: usize| {
            let low = if band == 0 { 0.0 } else { -1.0 };
            let high = if band + 1 == count { 0.0 } else { 1.0 };
            let octave = |bin: usize| {
                (bin as f64 / seconds / centre(band))
                    .log2()
                    .clamp(low, high)
            };
            let octaves = (0..whole.bins()).map(octave).take_while(|&at| at < 1.0);
            let window = Vec::from_iter(octaves.map(|at| ((FRAC_PI_2 * at) as f32).cos()));
            let cells = fast_length(window.len().max((LEAST_RATE * seconds) as usize));
            let [forward, inverse] = complex_plans(cells);
            Band {
                window,
                forward,
                inverse,
            }
        };
        Self {
            bands: (0..count).map(band).collect(),
            frames,
            margin,
            rate,
            whole,
        }
    }

    pub fn count(&self) -> usize {
        self.bands.len()
    }

    pub fn rate(&self) -> f64 {
        self.rate
    }

    /// The complex values in a row of `band`.
    pub fn cells(&self, band: usize) -> usize {
        self.bands[band].forward.len()
    }

    /// Those cells of `band` that lie in the signal, and not in its mirror images.
    pub fn core(&self, band: usize) -> Range<usize> {
        let cell = |frame: usize| frame * self.cells(band) / self.whole.length();
        let first = cell(self.margin);
        first..cell(self.margin + self.frames).max(first + 1)
    }

    /// How many independent real values a cell of `band` is worth.
    pub fn freedom(&self, band: usize) -> f64 {
        2.0 * (centre(band) / self.cell_rate(band)).min(1.0)
    }

    fn cell_rate(&self, band: usize) -> f64 {
        self.rate * self.cells(band) as f64 / self.whole.length() as f64
    }

    /// The first `count` bands of `signals`.
    pub fn analyse(&self, signals: &Block, count: usize) -> Vec<Block> {
        let rows = Vec::from_iter(signals.rows());
        let spectrum = |row: &&[f32]| self.whole.forward(self.mirrored(row));
        let spectra: Vec<Vec<Complex32>> = rows.par_iter().map(spectrum).collect();
        let scale = (self.whole.length() as f32).recip();
        let split = |band: &Band| {
            let mut block = Block::zeros(rows.len(), 2 * band.inverse.len());
            let rows = Vec::from_iter(block.rows_mut()).into_par_iter();
            rows.zip(&spectra).for_each(|(row, spectrum)| {
                let mut cells = vec![Complex32::ZERO; band.inverse.len()];
                for ((cell, value), weight) in cells.iter_mut().zip(spectrum).zip(&band.window) {
                    *cell = value * (weight * scale);
                }
                band.inverse.process(&mut cells);
                for (parts, cell) in row.as_chunks_mut().0.iter_mut().zip(cells) {
                    *parts = [cell.re, cell.im];
                }
            });
            block
        };
        self.bands.iter().take(count).map(split).collect()
    }

    /// The signals whose first `bands` these are.
    pub fn synthesise(&self, bands: &[Block]) -> Block {
        let mut signals = Block::zeros(bands[0].channels(), self.frames);
        let rows = Vec::from_iter(signals.rows_mut()).into_par_iter();
        rows.enumerate().for_each(|(index, row)| {
            let mut spectrum = vec![Complex32::ZERO; self.whole.bins()];
            for (band, block) in self.bands.iter().zip(bands) {
                let parts = block.row(index).as_chunks().0.iter();
                let mut cells = Vec::from_iter(parts.map(|&[re, im]| Complex32::new(re, im)));
                band.forward.process(&mut cells);
                let scale = self.whole.length() as f32 / cells.len() as f32;
                for ((sum, cell), weight) in spectrum.iter_mut().zip(cells).zip(&band.window) {
                    *sum += cell * (weight * scale);
                }
            }
            row.copy_from_slice(&self.whole.inverse(spectrum)[self.margin..][..self.frames]);
        });
        signals
    }

    /// `row` between its mirror images. The far ends of those bend to meet.
    fn mirrored(&self, row: &[f32]) -> Vec<f32> {
        let mut all = Vec::with_capacity(self.whole.length());
        all.extend(row[..self.margin].iter().rev());
        while all.len() < self.whole.length() {
            all.extend(row.iter().take(self.whole.length() - all.len()));
            all.extend(row.iter().rev().take(self.whole.length() - all.len()));
        }
        let half_step = (all[all.len() - 1] - all[0]) / 2.0;
        let (reach, last) = (self.margin.div_ceil(2), all.len() - 1);
        for at in 0..reach {
            let bend = half_step * (1.0 - at as f32 / reach as f32).powi(2);
            all[at] += bend;
            all[last - at] -= bend;
        }
        all
    }

    /// The power in each cell of a `row` of `band`, smoothed over `seconds`.
    pub fn power(&self, band: usize, row: &[f32], seconds: f64) -> Vec<f32> {
        let powers = row.as_chunks().0.iter().map(|[re, im]| re * re + im * im);
        let mut powers = smoothed(&Vec::from_iter(powers), seconds * self.cell_rate(band));
        // Rounding must not leave a power that cannot divide.
        powers
            .iter_mut()
            .for_each(|power| *power = power.max(1e-20));
        powers
    }

    /// `values`, one for each cell of some band, at the cells of `band`.
    pub fn resampled(&self, values: &[f32], band: usize) -> Vec<f32> {
        let step = values.len() as f64 / self.cells(band) as f64;
        let at = |cell: usize| {
            let place = cell as f64 * step;
            let index = place as usize;
            let (low, high) = (values[index], values.get(index + 1).unwrap_or(&values[0]));
            low + (high - low) * (place - index as f64) as f32
        };
        (0..self.cells(band)).map(at).collect()
    }
}

/// Multiplies each cell of a band's `row` by its gain.
pub fn weigh(row: &mut [f32], gains: impl IntoIterator<Item = f32>) {
    for (parts, gain) in row.as_chunks_mut::<2>().0.iter_mut().zip(gains) {
        *parts = parts.map(|part| part * gain);
    }
}

/// The rows of `band`, and then the same a quarter of a cycle later. Real weights on those are
/// complex weights on the band.
pub fn with_quadrature(band: &Block) -> Block {
    let turned = |row: &[f32]| Vec::from_iter(row.chunks(2).flat_map(|cell| [-cell[1], cell[0]]));
    let rows = band
        .rows()
        .map(<[f32]>::to_vec)
        .chain(band.rows().map(turned));
    Block::from_rows(&Vec::from_iter(rows))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn synthesis_undoes_analysis_at_any_length() {
        for frames in [1, 7, 3001] {
            let row = Vec::from_iter((0..frames).map(|t| (t * t % 17) as f32 + 0.01 * t as f32));
            let octaves = Octaves::new(frames, 100.0);
            let bands = octaves.analyse(&Block::from_rows(&[&row]), octaves.count());
            let back = octaves.synthesise(&bands);
            assert!(
                back.row(0)
                    .iter()
                    .zip(row)
                    .all(|(a, b)| (a - b).abs() < 1e-3)
            );
        }
    }
}
