//! The white channels' short-time spectra in bands, and a test of the model on them.

use std::ops::Range;

use itertools::Itertools;
use nalgebra::DMatrix;

use crate::dsp::stft::{Complex32, Stft, Workspace};
use crate::numeric::cpu::each;
use crate::recording::{Block, Projection, Stored};

pub const WINDOW: usize = 256;
/// Bands widen with frequency, since the spectra of real signals change fastest near zero.
const BANDS: usize = 24;
/// Overlapping frames raise the statistic of [`Bands::have_lags`] to about this.
const EXPECTED: f64 = 1.2;
/// The standard deviations above that at which the model is rejected.
const SIGNIFICANT: f64 = 3.5;

/// The spectra of some signals, band by band.
pub struct Bands {
    /// Each band's bins, and its cells: a row a signal, and in it for each frame the real parts
    /// and then the imaginary ones.
    pub bands: Vec<(Range<usize>, Block)>,
}

impl Bands {
    /// Of the first `rows` rows of `passages`. None if they are too short.
    pub fn new(passages: &Stored, rows: usize) -> Option<Self> {
        let stft = Stft::with_hop(WINDOW, WINDOW / 2);
        let starts = |block| {
            let ends = (WINDOW..=Block::frames(block)).step_by(stft.hop());
            ends.map(move |end| (block, end - WINDOW))
        };
        let frames: Vec<(&Block, usize)> = passages.blocks.iter().flat_map(starts).collect();
        if frames.len() < 4 {
            return None;
        }
        let spectra = each(rows, |row| {
            let (mut cells, mut work) = (
                vec![Complex32::ZERO; frames.len() * stft.bins()],
                Workspace::default(),
            );
            for (&(block, start), spectrum) in frames.iter().zip(cells.chunks_mut(stft.bins())) {
                stft.analyse_frame(block.row(row), start as isize, spectrum, &mut work);
            }
            cells
        });
        // The first and last bins are real.
        let edge = |band: usize| {
            1 + ((band as f64 / BANDS as f64).powf(1.5) * (stft.bins() - 2) as f64) as usize
        };
        let band = |(low, high): (usize, usize)| {
            let mut block = Block::zeros(rows, 2 * (high - low) * frames.len());
            for (row, cells) in block.rows_mut().zip(&spectra) {
                for (to, from) in row
                    .chunks_mut(2 * (high - low))
                    .zip(cells.chunks(stft.bins()))
                {
                    for (bin, cell) in from[low..high].iter().enumerate() {
                        (to[bin], to[high - low + bin]) = (cell.re, cell.im);
                    }
                }
            }
            (low..high, block)
        };
        let bands = (0..=BANDS).map(edge).dedup().tuple_windows().map(band);
        Some(Self {
            bands: bands.collect(),
        })
    }

    /// Whether some signals lag behind others. Independent sources that mix instantaneously have
    /// real cross-spectra, whatever the mixing and the noise; the rhythms of a brain and the turning
    /// dipole of a heart do not (Nolte and others, 2004).
    ///
    /// In each band the imaginary parts are summed over the frames, and set against their own
    /// squares. Cells are first whitened and brought to unit length, so that no burst decides.
    pub fn have_lags(&self) -> bool {
        let size = self.bands[0].1.channels();
        let pairs: Vec<[usize; 2]> = (0..size).array_combinations().collect();
        let ratios = each(self.bands.len(), |band| {
            let (bins, cells) = &self.bands[band];
            let mut cells = Projection::new(&inverse_root(cross_spectrum(cells))).of(cells);
            let (width, mut lengths) = (bins.len(), vec![f32::MIN_POSITIVE; cells.frames()]);
            for row in cells.rows() {
                lengths
                    .iter_mut()
                    .zip(row)
                    .for_each(|(sum, x)| *sum += x * x);
            }
            for frame in lengths.chunks_mut(2 * width) {
                for bin in 0..width {
                    frame[bin] = (frame[bin] + frame[width + bin]).sqrt().recip();
                    frame[width + bin] = frame[bin];
                }
            }
            for row in cells.rows_mut() {
                row.iter_mut()
                    .zip(&lengths)
                    .for_each(|(x, gain)| *x *= gain);
            }
            let (mut together, mut apart) = (0.0, f32::MIN_POSITIVE);
            for &[i, j] in &pairs {
                let frames = cells
                    .row(i)
                    .chunks(2 * width)
                    .zip(cells.row(j).chunks(2 * width));
                let part = |(a, b): (&[f32], &[f32])| {
                    (0..width)
                        .map(|n| a[width + n] * b[n] - a[n] * b[width + n])
                        .sum::<f32>()
                };
                let (sum, squares) = frames
                    .map(part)
                    .fold((0.0, 0.0), |(s, q), x| (s + x, q + x * x));
                (together, apart) = (together + sum * sum, apart + squares);
            }
            f64::from(together / apart)
        });
        let mean = ratios.iter().sum::<f64>() / ratios.len() as f64;
        mean > EXPECTED + SIGNIFICANT * (2.0 / (ratios.len() * pairs.len()) as f64).sqrt()
    }
}

/// The real part of the mean cross-spectrum of a band's `cells`.
pub fn cross_spectrum(cells: &Block) -> DMatrix<f64> {
    let mut sums = DMatrix::<f64>::zeros(cells.channels(), cells.channels());
    cells.add_products(cells, sums.as_mut_slice());
    sums * 2.0 / cells.frames() as f64
}

/// A matrix that whitens a band, as far as sums in `f32` resolve it.
pub fn inverse_root(spectrum: DMatrix<f64>) -> DMatrix<f64> {
    let eigen = spectrum.symmetric_eigen();
    let least = 1e-6 * eigen.eigenvalues.max() + 1e-30;
    let gains = eigen
        .eigenvalues
        .map(|power| power.max(least).sqrt().recip());
    DMatrix::from_diagonal(&gains) * eigen.eigenvectors.transpose()
}
