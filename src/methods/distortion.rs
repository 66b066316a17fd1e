//! The distortion of each channel of a sound.
//!
//! Distortion acts on samples, and smears the spectrum: it fills the gaps between harmonics, and
//! takes the cells of a lone source off its line. Both make the covariances of small patches of
//! the spectrum larger. So the curves are those under which Gaussian patches are likeliest.

use nalgebra::{DMatrix, DVector};
use num_complex::Complex64;
use rayon::prelude::*;

use crate::dsp::stft::{Complex32, Spectra, Stft};
use crate::methods::compensation::{Readings, finished};
use crate::methods::excerpt::{block, subtract_mean};
use crate::model::Curve;
use crate::numeric::bhhh::{Assessment, Likelihood, Limits, maximise};
use crate::recording::Block;

/// The loudest pieces of the sound, which show the most of each curve, are fitted.
const PIECES: usize = 12;
/// The length of a piece, in frames of the spectrum.
const PIECE_FRAMES: usize = 4;
const WINDOW: usize = 1024;
/// Noise that every patch is taken to have, against its channel's power.
const FLOOR: f64 = 1e-6;
/// Curves gain up to a quarter of this on clean speech, in nats a frame and channel.
const LEAST_GAIN: f64 = 0.02;

/// The curves that undo the distortion of `samples`, if they show any.
pub fn learn(samples: &Block, limits: Limits) -> Option<Vec<Curve>> {
    let length = PIECE_FRAMES * WINDOW;
    let peak = |start: usize| {
        let values = samples
            .rows()
            .flat_map(|row| row[start..].iter().take(length));
        values.fold(0.0, |peak, x| x.abs().max(peak))
    };
    let mut pieces: Vec<(f32, usize)> = (0..samples.frames())
        .step_by(length)
        .map(|start| (peak(start), start))
        .collect();
    pieces.sort_by(|a, b| b.0.total_cmp(&a.0));
    let starts = pieces.iter().take(PIECES).map(|piece| piece.1);
    let frames: Vec<usize> = starts
        .flat_map(|start| start..samples.frames().min(start + length))
        .collect();
    let sample = |channel: usize, frame: usize| samples.row(channel)[frames[frame]].into();
    let patches = Patches {
        readings: Readings::new(DMatrix::from_fn(samples.channels(), frames.len(), sample)),
        stft: Stft::new(WINDOW),
    };
    let straight = patches.readings.straight_curves();
    let plain_loss = patches.assess(&straight).loss;
    let fitted = maximise(&patches, straight, limits);
    let curves = fitted.model.iter().map(|curve| finished(curve).0);
    patches
        .readings
        .justify(plain_loss - fitted.loss, LEAST_GAIN)
        .then(|| curves.collect())
}

struct Patches {
    readings: Readings,
    stft: Stft,
}

/// A patch is a run of bins in one frame, with several values for each channel.
fn patch_width(channels: usize) -> usize {
    2 * channels
}

/// The patches of one frame, each under its own covariance C.
struct Solved {
    /// The sums of log det C, and of the diagonal of C⁻¹.
    log_determinant: f64,
    precisions: DVector<f64>,
    /// Each channel's spectrum, times C⁻¹.
    cells: Vec<Vec<Complex32>>,
}

impl Solved {
    /// `floors` is added to the diagonal of each C.
    fn of(spectra: &Spectra, frame: usize, floors: &DVector<f64>) -> Self {
        let (channels, width) = (spectra.channels(), patch_width(spectra.channels()));
        let spectrum = |channel: usize| spectra.spectrum(channel, frame);
        let mut solved = Self {
            log_determinant: 0.0,
            precisions: DVector::zeros(channels),
            cells: (0..channels).map(|c| spectrum(c).to_vec()).collect(),
        };
        for first in (0..=WINDOW / 2 - width).step_by(width) {
            let patch = |channel: usize| &spectrum(channel)[first..first + width];
            let covariance = DMatrix::from_fn(channels, channels, |i, j| {
                let pairs = patch(i).iter().zip(patch(j));
                let sum: f64 = pairs.map(|(&a, &b)| (wide(a) * wide(b).conj()).re).sum();
                sum / width as f64 + floors[i] * f64::from(i == j)
            });
            let Some(factor) = covariance.cholesky() else {
                continue;
            };
            let inverse = factor.inverse();
            solved.log_determinant += factor.ln_determinant();
            for (channel, cells) in solved.cells.iter_mut().enumerate() {
                solved.precisions[channel] += inverse[(channel, channel)];
                for (bin, cell) in cells[first..first + width].iter_mut().enumerate() {
                    let term = |other| wide(patch(other)[bin]) * inverse[(other, channel)];
                    let sum: Complex64 = (0..channels).map(term).sum();
                    *cell = Complex32::new(sum.re as f32, sum.im as f32);
                }
            }
        }
        solved
    }
}

fn wide(cell: Complex32) -> Complex64 {
    Complex64::new(cell.re.into(), cell.im.into())
}

impl Likelihood for Patches {
    type Model = Vec<Curve>;

    fn assess(&self, curves: &Vec<Curve>) -> Assessment {
        let straight = self.readings.through(curves);
        let (channels, length) = straight.frames.shape();
        let floors = straight.frames.column_variance() * FLOOR;
        let mut spectra = self.stft.analyse(&block(&straight.frames));
        // Synthesis is the transpose of analysis, so it carries the gradient back to the samples.
        let weight = self.stft.hop() as f64 / (WINDOW / 2 / patch_width(channels)) as f64;
        let solved: Vec<Solved> = (0..spectra.frames())
            .into_par_iter()
            .map(|frame| Solved::of(&spectra, frame, &floors))
            .collect();
        let (mut loss, mut by_floors) = (0.0, DVector::zeros(channels));
        for (frame, solved) in solved.into_iter().enumerate() {
            loss += 0.5 * weight * solved.log_determinant;
            by_floors += solved.precisions * weight;
            for (channel, cells) in solved.cells.iter().enumerate() {
                spectra.spectrum_mut(channel, frame).copy_from_slice(cells);
            }
        }
        // Padding adds frames, so the patches stand for a little more than the samples.
        let share = length as f64 / (spectra.frames() * self.stft.hop()) as f64;
        let by_samples = self.stft.synthesise(spectra, length);
        let mut pull = straight.frames.map_with_location(|channel, frame, value| {
            let by_floor = by_floors[channel] * FLOOR * value / length as f64;
            share * (f64::from(by_samples.row(channel)[frame]) + by_floor)
        });
        subtract_mean(&mut pull);
        let mut assessment = self.readings.assess(curves, &straight, &pull, 0, |_, _| ());
        assessment.loss += share * loss;
        assessment
    }

    fn moved(&self, curves: &Vec<Curve>, step: &[f64]) -> Vec<Curve> {
        let mut steps = step.iter().copied();
        curves.iter().map(|curve| curve.bent(&mut steps)).collect()
    }
}
