//! The distortion of each channel of a sound.
//!
//! Distortion acts on samples, and smears the spectrum: it fills the gaps between harmonics, and
//! takes the cells of a lone source off its line. Both make the covariances of small patches of
//! the spectrum larger. So the curves are those under which Gaussian patches are likeliest.

use nalgebra::{DMatrix, DVector};

use crate::methods::excerpt::block;
use crate::methods::scoring::{Assessment, Likelihood, Limits, maximise};
use crate::methods::straightening::{Readings, finished};
use crate::model::Curve;
use crate::recording::Block;
use crate::recording::stft::{Complex32, Stft};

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

impl Likelihood for Patches {
    type Model = Vec<Curve>;

    fn assess(&self, curves: &Vec<Curve>) -> Assessment {
        let straight = self.readings.through(curves);
        let (channels, length) = straight.frames.shape();
        let floors = straight.frames.column_variance() * FLOOR;
        let mut spectra = self.stft.analyse(&block(&straight.frames));
        // A patch is a run of bins in one frame, with several values for each channel.
        let width = 2 * channels;
        // Synthesis is the transpose of analysis, so it carries the gradient back to the samples.
        let weight = self.stft.hop() as f64 / (WINDOW / 2 / width) as f64;
        let (mut loss, mut by_floors) = (0.0, DVector::zeros(channels));
        let (mut patch, mut covariance) = (
            DMatrix::zeros(channels, 2 * width),
            DMatrix::zeros(channels, channels),
        );
        for frame in 0..spectra.frames() {
            for first in (0..=WINDOW / 2 - width).step_by(width) {
                for (channel, mut row) in patch.row_iter_mut().enumerate() {
                    let parts = spectra.spectrum(channel, frame)[first..]
                        .iter()
                        .flat_map(|x| [x.re, x.im]);
                    row.iter_mut()
                        .zip(parts)
                        .for_each(|(to, from)| *to = from.into());
                }
                covariance.gemm(1.0 / width as f64, &patch, &patch.transpose(), 0.0);
                covariance.set_diagonal(&(covariance.diagonal() + &floors));
                let Some(factor) = covariance.clone().cholesky() else {
                    continue;
                };
                loss += 0.5 * weight * factor.ln_determinant();
                by_floors += factor.inverse().diagonal() * weight;
                factor.solve_mut(&mut patch);
                for (channel, row) in patch.row_iter().enumerate() {
                    let cells = &mut spectra.spectrum_mut(channel, frame)[first..first + width];
                    for (bin, cell) in cells.iter_mut().enumerate() {
                        *cell = Complex32::new(row[2 * bin] as f32, row[2 * bin + 1] as f32);
                    }
                }
            }
        }
        // Padding adds frames, so the patches stand for a little more than the samples.
        let share = length as f64 / (spectra.frames() * self.stft.hop()) as f64;
        let by_samples = self.stft.synthesise(spectra, length);
        let mut pull = straight.frames.map_with_location(|channel, frame, value| {
            let by_floor = by_floors[channel] * FLOOR * value / length as f64;
            share * (f64::from(by_samples.row(channel)[frame]) + by_floor)
        });
        let mean = pull.column_mean();
        pull.column_iter_mut().for_each(|mut frame| frame -= &mean);
        let mut assessment = self.readings.assess(curves, &straight, &pull, 0, |_, _| ());
        assessment.loss += share * loss;
        assessment
    }

    fn moved(&self, curves: &Vec<Curve>, step: &[f64]) -> Vec<Curve> {
        let mut steps = step.iter().copied();
        curves.iter().map(|curve| curve.bent(&mut steps)).collect()
    }
}
