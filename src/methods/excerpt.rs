//! A bounded number of frames from all over a recording, in standard units.

use std::ops::RangeInclusive;

use nalgebra::{DMatrix, DVector};

use super::arrangement::Arrangement;
use super::{FitError, Outcome, Problem};
use crate::model::{Curve, Kind, Matrix};

use crate::numeric::quantile;
use crate::preprocess::ChannelState;
use crate::recording::{Block, Finding};

/// No density or curve can be learned from fewer frames.
const LEAST_FRAMES: usize = 200;
/// Bounds the memory, however many channels there are.
pub const MOST_VALUES: usize = 1 << 22;

/// Frames of the channels that are live, less their medians and over their scales.
pub struct Excerpt {
    /// A row a live channel, and a column a frame.
    pub values: DMatrix<f64>,
    /// The position of each live channel among all channels.
    pub live: Vec<usize>,
    pub scales: Vec<f64>,
    /// The median of every channel, in its own units.
    medians: Vec<f64>,
}

impl Excerpt {
    /// Takes about `most_frames` scattered frames. The number of live channels must be `allowed`.
    pub fn take(
        problem: &Problem,
        most_frames: usize,
        allowed: RangeInclusive<usize>,
    ) -> Result<Self, FitError> {
        let (signals, states) = (problem.signals, &problem.screened.screening.channels);
        let block = signals.scattered(most_frames.min(MOST_VALUES / states.len()))?;
        let frames = block.frames();
        if frames < LEAST_FRAMES {
            return Err(FitError::TooShort {
                frames,
                needed: LEAST_FRAMES,
            });
        }
        let mut all = DMatrix::from_fn(states.len(), frames, |c, frame| {
            f64::from(block.row(c)[frame])
        });
        let (mut live, mut scales, mut medians) = (Vec::new(), Vec::new(), Vec::new());
        for (channel, mut row) in all.row_iter_mut().enumerate() {
            let median = ranked(row.iter().copied(), frames / 2);
            row.add_scalar_mut(-median);
            medians.push(signals.origin()[channel] + median);
            let scale = row.norm() / (frames as f64).sqrt();
            if scale > 0.0 && states[channel] != ChannelState::Copy {
                row /= scale;
                live.push(channel);
                scales.push(scale);
            }
        }
        if !allowed.contains(&live.len()) {
            let (count, (least, most)) = (live.len(), allowed.into_inner());
            return Err(FitError::LiveChannels {
                live: count,
                least,
                most,
            });
        }
        Ok(Self {
            values: all.select_rows(&live),
            live,
            scales,
            medians,
        })
    }

    /// Puts sources in their order and at their natural level. `mixing` is for sources of unit
    /// variance and, like `noise`, in standard units. `build` gets it in the recording's units,
    /// with its columns in the new order, and that order.
    pub fn outcome(
        &self,
        mixing: &DMatrix<f64>,
        noise: &[f64],
        build: impl FnOnce(Matrix, &[usize]) -> Kind,
    ) -> Outcome {
        let deviation = |(row, noise): (usize, &f64)| noise.hypot(mixing.row(row).norm());
        let deviations: Vec<f64> = noise.iter().enumerate().map(deviation).collect();
        let deviations = self.for_all(&deviations, 0.0, |deviation, scale| deviation * scale);
        let mixing =
            self.with_flat_rows(&mixing.map_with_location(|row, _, x| x * self.scales[row]));
        let Arrangement {
            order,
            gains,
            loadings,
        } = Arrangement::new(&mixing, &deviations);
        let mut kind = build(Matrix(mixing.select_columns(&order)), &order);
        kind.separation_mut().amplify(&gains);
        Outcome {
            kind,
            converged: true,
            iterations: 0,
            loadings,
            kurtosis: None,
            separation: None,
            highpass: None,
            findings: Vec::new(),
        }
    }

    /// Tells each channel's noise, given in standard units.
    pub fn noise_note(&self, problem: &Problem, noise: &[f64]) -> Finding {
        let level = |((noise, scale), &channel): ((&f64, &f64), &usize)| {
            let (name, decibels) = (&problem.names[channel], 20.0 * noise.log10());
            (name.clone(), noise * scale, decibels)
        };
        let levels = noise.iter().zip(&self.scales).zip(&self.live).map(level);
        Finding::Noise {
            levels: levels.collect(),
        }
    }

    /// A list for all channels: `convert` of each live one's entry and scale, and `flat` elsewhere.
    pub fn for_all<T, U: Clone>(
        &self,
        entries: &[T],
        flat: U,
        convert: impl Fn(&T, f64) -> U,
    ) -> Vec<U> {
        let mut all = vec![flat; self.medians.len()];
        for ((entry, &channel), &scale) in entries.iter().zip(&self.live).zip(&self.scales) {
            all[channel] = convert(entry, scale);
        }
        all
    }

    /// A point given in standard units, in those of the recording.
    pub fn point(&self, standard: &[f64]) -> Vec<f64> {
        let offsets = self.for_all(standard, 0.0, |x, scale| x * scale);
        offsets
            .iter()
            .zip(&self.medians)
            .map(|(a, b)| a + b)
            .collect()
    }

    /// Curves given in standard units, in those of the recording.
    pub fn curves(&self, standard: &[Curve]) -> Vec<Curve> {
        self.for_all(standard, Curve::straight(vec![0.0]), Curve::scaled)
    }

    /// A row for each live channel, and zeros for the others.
    pub fn with_flat_rows(&self, rows: &DMatrix<f64>) -> DMatrix<f64> {
        let mut all = DMatrix::zeros(self.medians.len(), rows.ncols());
        for (row, &channel) in rows.row_iter().zip(&self.live) {
            all.set_row(channel, &row);
        }
        all
    }
}

/// Takes their mean off `frames`, a column each, and returns it.
pub fn subtract_mean(frames: &mut DMatrix<f64>) -> DVector<f64> {
    let mean = frames.column_mean();
    (frames.column_iter_mut()).for_each(|mut frame| frame -= &mean);
    mean
}

/// A matrix with a column a frame, as a block.
pub fn block(frames: &DMatrix<f64>) -> Block {
    let rows = frames
        .row_iter()
        .map(|row| row.iter().map(|&x| x as f32).collect());
    Block::from_rows(&rows.collect::<Vec<Vec<f32>>>())
}

/// The value that has `rank` of `values` below it.
pub fn ranked(values: impl IntoIterator<Item = f64>, rank: usize) -> f64 {
    quantile::ranked(&mut Vec::from_iter(values), rank)
}

pub fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values: Vec<f64> = values.into_iter().collect();
    values.sort_unstable_by(f64::total_cmp);
    values
}
