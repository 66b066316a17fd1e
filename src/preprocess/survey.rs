//! The first pass over every sample: ranges, slow means, repeats, and a subset of the frames.

use fearless_simd::{dispatch, prelude::*};
use itertools::Itertools;
use nalgebra::DMatrix;

use super::stuck::Repeats;
use crate::engine::kernels::lanes;
use crate::numeric::cpu;
use crate::recording::sampling::Scatter;
use crate::recording::{Block, ReadError, Signals, Stored};

/// Windows are shortened until there are this many, and lengthened to stay within these bytes.
const FEWEST_WINDOWS: usize = 32;
const WINDOW_BYTES: usize = 4 << 20;

/// What one pass over the channels shows. Frames count from 0, without gaps.
pub struct Survey {
    /// Each channel's least and greatest value.
    pub ranges: Vec<(f32, f32)>,
    /// Each channel's mean (a column) over consecutive windows (a row each).
    pub means: DMatrix<f64>,
    /// The frames in a window.
    pub window: usize,
    pub repeats: Repeats,
    /// Frames from all parts of the recording, or every frame of a short one.
    pub subset: Stored,
}

/// The survey of one run of blocks.
struct Part {
    ranges: Vec<(f32, f32)>,
    /// The number of each window or piece of one, and each channel's sum over it.
    windows: Vec<usize>,
    sums: Vec<f32>,
    repeats: Repeats,
    subset: Scatter,
}

impl Survey {
    /// Surveys `signals`, with means over about `window` frames. Its subset has at `most` so many.
    pub fn new(
        signals: &dyn Signals,
        window: usize,
        most: Option<usize>,
    ) -> Result<Self, ReadError> {
        let (channels, frames, starts) = (signals.channels(), signals.frames(), signals.starts());
        let parts = (FEWEST_WINDOWS * window).div_ceil(frames.max(1));
        let window = (window / parts)
            .max(16)
            .max(frames * channels * 12 / WINDOW_BYTES);
        // Enough for FastICA to find every source, and worth it only if it is a small share.
        let step = frames / (256 * channels).max(16_384);
        let step = if step >= 3 { step } else { 1 };
        let step = step.max(most.map_or(1, |most| frames.div_ceil(most)));
        let start = || Part {
            ranges: vec![(f32::INFINITY, f32::NEG_INFINITY); channels],
            windows: Vec::new(),
            sums: Vec::new(),
            repeats: Repeats::new(channels),
            subset: Scatter::default(),
        };
        let parts = signals.fold_tiles(0, start, |part, index, block, _| {
            dispatch!(cpu::level(), simd => {
                part.summarise(simd, block, starts[index] as usize, window);
                part.repeats.scan(block, starts[index]);
            });
            part.subset.push(block, starts[index], step);
        })?;

        // The mean of the last few frames would be mostly their noise.
        let mut means = DMatrix::zeros((frames + window / 2) / window, channels);
        let (mut whole, mut subsets) = (start(), Vec::new());
        for part in parts {
            for (range, (low, high)) in whole.ranges.iter_mut().zip(part.ranges) {
                *range = (range.0.min(low), range.1.max(high));
            }
            for (&number, sums) in part.windows.iter().zip(part.sums.chunks(channels)) {
                let length = window.min(frames - number * window) as f64;
                if number < means.nrows() {
                    let pairs = sums.iter().enumerate();
                    pairs.for_each(|(c, &sum)| means[(number, c)] += f64::from(sum) / length);
                }
            }
            whole.repeats.append(part.repeats);
            subsets.push(part.subset);
        }
        Ok(Self {
            ranges: whole.ranges,
            means,
            window,
            repeats: whole.repeats,
            subset: Scatter::gather(subsets, signals),
        })
    }

    pub fn is_flat(&self, channel: usize) -> bool {
        self.ranges[channel].0 >= self.ranges[channel].1
    }

    /// About `count` values of one channel, spread over the subset, or all if there are fewer.
    pub fn values(&self, channel: usize, count: usize) -> Vec<f32> {
        let length = count.div_ceil(self.subset.blocks.len().max(1));
        let rows = self.subset.blocks.iter().map(|block| block.row(channel));
        // An odd stride does not fall in step with tones and blocks of even length.
        let some = rows.flat_map(|row| row.iter().step_by((row.len() / length) | 1));
        some.copied().collect_vec()
    }
}

impl Part {
    #[inline(always)]
    fn summarise<S: Simd>(&mut self, simd: S, block: &Block, before: usize, window: usize) {
        let mut start = 0;
        while start < block.frames() {
            let frames = (window - (before + start) % window).min(block.frames() - start);
            self.windows.push((before + start) / window);
            for (row, range) in block.rows().zip(&mut self.ranges) {
                self.sums
                    .push(sum_and_widen(simd, &row[start..][..frames], range));
            }
            start += frames;
        }
    }
}

/// The sum of `values`, widening `range` to hold them.
#[inline(always)]
fn sum_and_widen<S: Simd>(simd: S, values: &[f32], range: &mut (f32, f32)) -> f32 {
    let vectors = values.chunks_exact(lanes::<S>());
    let rest = vectors.remainder();
    let [mut sum, mut low, mut high] = [0.0, range.0, range.1].map(|x| S::f32s::splat(simd, x));
    for vector in vectors {
        let x = S::f32s::from_slice(simd, vector);
        (sum, low, high) = (sum + x, low.min(x), high.max(x));
    }
    *range = (low.reduce_min(), high.reduce_max());
    for &x in rest {
        *range = (range.0.min(x), range.1.max(x));
    }
    sum.reduce_sum() + rest.iter().sum::<f32>()
}
