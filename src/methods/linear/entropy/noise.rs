//! Sensor noise, as a nuisance in the entropy rate.
//!
//! Prediction lifts the bands that hold only noise, and there the outputs correlate because they
//! share sensors. So each channel is taken to have white noise of its own, measured in the
//! cross-spectra (compare SMICA: Ablin, Cardoso and Gramfort, 2021). Its part is taken off the
//! gradient, and each output enters the gradient through its Wiener filter, as an instrument.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector, Matrix2, RowDVector, Vector2};

use super::rate::Filters;
use super::spectra::{Bands, WINDOW, cross_spectrum, inverse_root};
use crate::dsp::prediction::self_products;
use crate::methods::linear::relative::Evaluation;
use crate::numeric::quantile::median;
use crate::recording::Block;

/// The estimate's work grows with the fourth power of the channels.
pub const MOST_CHANNELS: usize = 64;
/// The nats by which noise must improve the fit of the cross-spectra.
pub const EVIDENCE: f64 = 4.0;
/// Leaks that were fitted without noise hide much of it, so this much is worth following up.
const HINT: f64 = 1.0;
/// Noise is steady, so it shows in most of this many parts of a recording, to within this factor.
const PARTS: usize = 5;
const STEADY: f64 = 2.0;
/// The taps of a Wiener filter on each side of its middle.
const REACH: usize = 15;
/// An output that is mostly noise is no source, and serves the others by cancelling theirs.
const MOSTLY: f64 = 2.0 / 3.0;
/// The precision of a prior on leaks, which matters only where two spectra are alike.
const LEAK_PRECISION: f64 = 10.0;

/// What the cross-spectra say of the sensors.
pub struct Sensors {
    /// Each band's bins, its independent samples, and its cross-spectrum of the white channels.
    bands: Vec<(Range<usize>, f64, DMatrix<f64>)>,
    /// A column a sensor: the most noise that it can have, whitened. No band holds less.
    loudest: DMatrix<f64>,
}

/// The noise in the outputs of one unmixing matrix.
pub struct Noise {
    /// The nats by which it improves the fit of the cross-spectra.
    pub evidence: f64,
    covariance: DMatrix<f64>,
    /// Each output's Wiener filter.
    pub instruments: Vec<Vec<f64>>,
}

impl Sensors {
    /// For `bands` of the white channels, which `whitening` makes of the sensors.
    pub fn new(bands: &Bands, whitening: &DMatrix<f64>) -> Self {
        let band = |(bins, cells): &(Range<usize>, Block)| {
            // Frames overlap by half.
            (
                bins.clone(),
                cells.frames() as f64 / 2.0,
                cross_spectrum(cells),
            )
        };
        let seen = |spectrum: DMatrix<f64>| {
            (inverse_root(spectrum) * whitening)
                .map(|x| x * x)
                .row_sum()
        };
        let (_, highest) = &bands.bands[bands.bands.len() - 1];
        let parts = Vec::from_iter((0..PARTS).map(|part| {
            let [start, end] = [part, part + 1].map(|edge| edge * highest.frames() / PARTS);
            seen(cross_spectrum(&highest.part(start..end)))
        }));
        let usual = |c: usize| median(&mut Vec::from_iter(parts.iter().map(|part| part[c])));
        let mut precisions = RowDVector::from_fn(whitening.ncols(), |_, c| {
            usual(c) / STEADY + f64::MIN_POSITIVE
        });
        let bands: Vec<_> = bands.bands.iter().map(band).collect();
        // The lowest bands have too few cells, and a high-pass filter may have emptied them.
        for (.., spectrum) in &bands[bands.len() / 3..] {
            precisions = precisions.sup(&seen(spectrum.clone()));
        }
        let loudest = whitening.map_with_location(|_, c, weight| weight / precisions[c].sqrt());
        Self { bands, loudest }
    }

    /// The noise in the outputs of `unmixing`, if there is a hint of any.
    pub fn noise(&self, unmixing: &DMatrix<f64>) -> Option<Noise> {
        let (size, paths) = (unmixing.nrows(), unmixing * &self.loudest);
        let spectra = (self.bands.iter())
            .map(|band| unmixing * &band.2 * unmixing.transpose())
            .collect_vec();
        let mut covariance = DMatrix::zeros(size, size);
        let mut evidence = 0.0;
        // The sources' own spectra are what the noise leaves, so the estimate is repeated.
        for _ in 0..3 {
            let shares;
            (shares, evidence) = self.regress(&spectra, &paths, &covariance);
            covariance = &paths * DMatrix::from_diagonal(&shares) * paths.transpose();
        }
        let mut instruments = vec![vec![1.0]; size];
        for output in 0..size {
            let noise = covariance[(output, output)];
            if noise > MOSTLY {
                covariance.column_mut(output).fill(0.0);
            } else {
                let gains = spectra
                    .iter()
                    .map(|band| (1.0 - noise / band[(output, output)]).max(0.0));
                instruments[output] = self.filter(gains);
            }
        }
        (evidence > HINT).then_some(Noise {
            evidence,
            covariance,
            instruments,
        })
    }

    /// Each sensor's noise as a share of its most, and the nats that it explains. Every pair's
    /// cross-spectrum is regressed on that noise and, as nuisances, on its two leaks.
    fn regress(
        &self,
        spectra: &[DMatrix<f64>],
        paths: &DMatrix<f64>,
        noise: &DMatrix<f64>,
    ) -> (DVector<f64>, f64) {
        let sensors = paths.ncols();
        let (mut normal, mut target) =
            (DMatrix::identity(sensors, sensors), DVector::zeros(sensors));
        for [i, j] in (0..paths.nrows()).array_combinations() {
            let mut leaks = Matrix2::identity() * LEAK_PRECISION;
            let (mut with_noise, mut with_seen) = (Vector2::zeros(), Vector2::zeros());
            let (mut weights, mut seen) = (0.0, 0.0);
            for (spectrum, (_, samples, _)) in spectra.iter().zip(&self.bands) {
                let power = |k: usize| spectrum[(k, k)].max(1e-12);
                let own = Vector2::from([i, j].map(|k| (power(k) - noise[(k, k)]).max(0.0)));
                let weight = samples / (power(i) * power(j));
                leaks += own * own.transpose() * weight;
                with_noise += own * weight;
                with_seen += own * (weight * spectrum[(i, j)]);
                (weights, seen) = (weights + weight, seen + weight * spectrum[(i, j)]);
            }
            leaks.set_diagonal(&(leaks.diagonal() * (1.0 + 1e-6)));
            let Some(explained) = leaks.lu().solve(&with_noise) else {
                continue;
            };
            let shared = paths.row(i).component_mul(&paths.row(j)).transpose();
            normal.ger(
                (weights - with_noise.dot(&explained)).max(0.0),
                &shared,
                &shared,
                1.0,
            );
            target.axpy(seen - explained.dot(&with_seen), &shared, 1.0);
        }
        // Least squares within 0 to 1, a coordinate at a time.
        let mut shares = DVector::zeros(sensors);
        for c in (0..sensors).cycle().take(200 * sensors) {
            let step = (target[c] - normal.column(c).dot(&shares)) / normal[(c, c)];
            shares[c] = (shares[c] + step).clamp(0.0, 1.0);
        }
        let evidence = shares.dot(&(target - 0.5 * normal * &shares));
        (shares, evidence)
    }

    /// The symmetric filter that has these `gains` in the bands, smoothed by a Hann window.
    fn filter(&self, gains: impl Iterator<Item = f64>) -> Vec<f64> {
        let (mut taps, last) = (vec![0.0; 2 * REACH + 1], self.bands.len() - 1);
        for (band, gain) in gains.enumerate() {
            let (bins, edge) = (&self.bands[band].0, |bin: usize| {
                TAU * (bin as f64 - 0.5) / WINDOW as f64
            });
            let low = if band == 0 { 0.0 } else { edge(bins.start) };
            let high = if band == last { PI } else { edge(bins.end) };
            for (tap, lag) in taps
                .iter_mut()
                .zip((0..).map(|n| f64::from(n) - REACH as f64))
            {
                let area = if lag == 0.0 {
                    high - low
                } else {
                    ((high * lag).sin() - (low * lag).sin()) / lag
                };
                *tap += gain * area / PI * (0.5 * PI * lag / (REACH + 1) as f64).cos().powi(2);
            }
        }
        taps
    }
}

impl Noise {
    /// Takes the noise's part off the products of `evaluation`, which `filters` gave. For Gaussian
    /// noise it is E[ψ′] times the covariance after the filters, by Stein's lemma.
    pub fn correct(&self, evaluation: &mut Evaluation, filters: &Filters) {
        for (i, taps) in filters.taps.iter().enumerate() {
            let products = self_products(taps);
            for (j, instrument) in self.instruments.iter().enumerate() {
                let lags = (0..instrument.len()).map(|tap| tap.abs_diff(instrument.len() / 2));
                let terms = lags
                    .zip(instrument)
                    .map(|(lag, tap)| tap * products.get(lag).unwrap_or(&0.0));
                evaluation.products[(i, j)] -=
                    evaluation.slopes[i] * self.covariance[(i, j)] * terms.sum::<f64>();
            }
        }
    }
}
