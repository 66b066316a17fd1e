//! What is locked to the heartbeat in each channel.
//!
//! The heart's field turns during a beat, so no one source holds it, and subtracting one puts a
//! beat into channels that had none. Here the beats are averaged in each channel, and only what
//! stands above the average of noise is kept.

use std::sync::Arc;

use itertools::Itertools;
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::pulse::FEWEST;
use super::quantile;
use crate::dsp::filter::smoothed;
use crate::recording::Block;

/// The seconds of the QRS complex on each side of a beat, and half of those in which one part of
/// the beat fades into the next.
const QRS: f64 = 0.05;
const FADE: f64 = 0.02;
/// A beat starts and ends at these times, or at these shares of the interval if that is short.
const SECONDS: [f64; 2] = [0.25, 0.45];
const SHARES: [f64; 2] = [0.35, 0.65];
/// What is left by smoothing over this many seconds is not the heart's. EEG has so much slow
/// power that an average of it is mostly brain.
const SLOW: f64 = 0.4;
const SLOW_IN_EEG: f64 = 0.08;
/// A singular vector counts from this many times the power that chance gives the first.
const MARGIN: f64 = 1.5;
/// Chance is measured this many times.
const DRAWS: usize = 4;

#[derive(Clone)]
pub struct Heart {
    /// The frames of the beats in the whole recording.
    pub beats: Arc<[u64]>,
    pub rate: f64,
    /// Whether the channels are EEG. Then only the QRS complex goes, since the brain's own
    /// response to the beat lies under the T wave.
    pub in_eeg: bool,
}

impl Heart {
    /// The heartbeat in a window of `channels`.
    pub fn within(&self, channels: &Block) -> Block {
        let mut heart = Block::zeros(channels.channels(), channels.frames());
        let [first, end] = [0, channels.frames()].map(|frame| {
            self.beats
                .partition_point(|&beat| beat < channels.start + frame as u64)
        });
        let beats = self.beats[first..end]
            .iter()
            .map(|beat| (beat - channels.start) as isize);
        let beats = beats.collect_vec();
        if beats.len() < FEWEST {
            return heart;
        }
        let intervals = beats.iter().tuple_windows().map(|(a, b)| (b - a) as f32);
        let interval = f64::from(quantile(intervals.collect(), 0.5)) / self.rate;
        let [before, after] = [0, 1].map(|side| {
            SECONDS[side]
                .min(SHARES[side] * interval)
                .max(QRS + 2.0 * FADE)
        });

        let slow = if self.in_eeg { SLOW_IN_EEG } else { SLOW };
        let quick = |row: &[f32]| {
            let pairs = row.iter().zip(smoothed(row, slow * self.rate));
            let quick = pairs.map(|(value, slow)| value - slow).collect_vec();
            let size = quantile(quick.iter().map(|value| value.abs()).collect(), 0.5);
            (
                quick,
                if size.is_normal() {
                    size
                } else {
                    f32::INFINITY
                },
            )
        };
        let rows = channels.rows().map(quick).collect_vec();
        for (start, end) in [-before, -QRS, QRS, after].into_iter().tuple_windows() {
            let is_qrs = start == -QRS;
            if self.in_eeg && !is_qrs {
                continue;
            }
            let lags = (((start - FADE) * self.rate) as isize
                ..=((end + FADE) * self.rate) as isize)
                .collect_vec();
            // A column a beat, which holds each channel's lags in turn.
            let epochs = |shift: isize| {
                DMatrix::from_fn(rows.len() * lags.len(), beats.len(), |index, beat| {
                    let (row, size) = &rows[index / lags.len()];
                    let at = beats[beat] + lags[index % lags.len()] + shift;
                    row.get(at as usize)
                        .map_or(0.0, |value| f64::from(value / size))
                })
            };
            let between = (is_qrs && !self.in_eeg)
                .then(|| epochs(-((SHARES[0] * interval * self.rate) as isize)));
            let locked = locked(epochs(0), between, lags.len());
            let ramp = |seconds: f64| (seconds / (2.0 * FADE) + 0.5).clamp(0.0, 1.0);
            let fade = |&lag: &isize| {
                ramp(lag as f64 / self.rate - start) * ramp(end - lag as f64 / self.rate)
            };
            let fades = lags.iter().map(fade).collect_vec();
            for (channel, row) in heart.rows_mut().enumerate() {
                let size = Some(rows[channel].1)
                    .filter(|size| size.is_finite())
                    .unwrap_or(0.0);
                for (beat, values) in beats.iter().zip(locked.column_iter()) {
                    for (index, lag) in lags.iter().enumerate() {
                        if let Some(sum) = row.get_mut((beat + lag) as usize) {
                            *sum +=
                                size * (fades[index] * values[channel * lags.len() + index]) as f32;
                        }
                    }
                }
            }
        }
        heart
    }
}

/// What in the `epochs`, of so many `lags` a channel, is the heart's: their average, and how
/// they vary beyond what epochs `between` the beats do. Breathing turns the heart.
fn locked(mut epochs: DMatrix<f64>, between: Option<DMatrix<f64>>, lags: usize) -> DMatrix<f64> {
    let centre = |epochs: &mut DMatrix<f64>| {
        let average = epochs.column_mean();
        epochs
            .column_iter_mut()
            .for_each(|mut epoch| epoch -= &average);
        average
    };
    let (average, beats) = (centre(&mut epochs), epochs.ncols());
    let folded = |values: &[f64]| DMatrix::from_column_slice(lags, values.len() / lags, values);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let by_chance = |_| {
        let signs = DMatrix::from_fn(beats, 1, |_, _| if rng.random() { 1.0 } else { -1.0 });
        strongest(&folded((&epochs * signs / beats as f64).as_slice()))
    };
    let chance = (0..DRAWS).map(by_chance).sum::<f64>() / DRAWS as f64;
    let average = shrunk(&folded(average.as_slice()), MARGIN * chance);
    let mut locked = match between {
        Some(mut between) => {
            centre(&mut between);
            shrunk(&epochs, MARGIN * strongest(&between))
        }
        None => 0.0 * epochs,
    };
    for mut epoch in locked.column_iter_mut() {
        epoch
            .iter_mut()
            .zip(&average)
            .for_each(|(sum, value)| *sum += value);
    }
    locked
}

/// The square of the first singular value of `matrix`.
fn strongest(matrix: &DMatrix<f64>) -> f64 {
    (matrix.transpose() * matrix).symmetric_eigenvalues().max()
}

/// `matrix` with only the singular vectors whose power passes `floor`, each by how far it does.
fn shrunk(matrix: &DMatrix<f64>, floor: f64) -> DMatrix<f64> {
    let mut gram = (matrix.transpose() * matrix).symmetric_eigen();
    gram.eigenvalues.apply(|power| {
        *power = if *power > floor {
            1.0 - (floor / *power).powi(2)
        } else {
            0.0
        }
    });
    matrix * gram.recompose()
}
