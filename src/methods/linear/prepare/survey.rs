//! The first look at every sample: ranges, slow means, and a subset spread over the recording.

use fearless_simd::{dispatch, prelude::*};

use crate::engine::kernels::lanes;
use crate::numeric::cpu;
use crate::recording::{Block, ReadError, Signals, Stored};

/// Frames in a block of the subset.
const SUBSET_BLOCK: usize = 1024;

/// What one pass over the raw channels shows.
pub struct Survey {
    /// Each channel's least and greatest value.
    pub ranges: Vec<(f32, f32)>,
    /// Each channel's mean over consecutive windows, a row a window.
    pub slow: Vec<Vec<f64>>,
    /// Frames from all parts of the recording, or every frame of a short one.
    pub subset: Stored,
}

/// The sums of each channel over one window.
struct Window {
    number: u64,
    frames: usize,
    sums: Vec<f64>,
}

/// The survey of one run of blocks.
struct Part {
    ranges: Vec<(f32, f32)>,
    windows: Vec<Window>,
    subset: Vec<Block>,
    /// Frames so far in the subset's last block.
    filled: usize,
}

impl Survey {
    /// Surveys `signals`, with slow means over `window` frames.
    pub fn new(signals: &dyn Signals, window: usize) -> Result<Self, ReadError> {
        let channels = signals.channels();
        // Enough for FastICA to find every source, and worth it only if it is a small share.
        let enough = (256 * channels).max(16_384);
        let step = Some(signals.frames() / enough)
            .filter(|&step| step >= 3)
            .unwrap_or(1);
        let start = || Part {
            ranges: vec![(f32::INFINITY, f32::NEG_INFINITY); channels],
            windows: Vec::new(),
            subset: Vec::new(),
            filled: SUBSET_BLOCK,
        };
        let parts = signals.fold_tiles(0, start, |part, _, block, _| {
            dispatch!(cpu::level(), simd => part.summarise(simd, block, window));
            part.pick(block, step);
        })?;

        let mut whole = start();
        for mut part in parts {
            for (range, (low, high)) in whole.ranges.iter_mut().zip(part.ranges) {
                *range = (range.0.min(low), range.1.max(high));
            }
            part.windows
                .into_iter()
                .for_each(|window| whole.append(window));
            if let Some(last) = part.subset.last_mut() {
                last.truncate(part.filled);
            }
            whole.subset.append(&mut part.subset);
        }
        let means = |window: Window| {
            window
                .sums
                .iter()
                .map(|sum| sum / window.frames as f64)
                .collect()
        };
        // The mean of a few frames is mostly their noise.
        let full = whole
            .windows
            .into_iter()
            .filter(|part| 2 * part.frames >= window);
        Ok(Self {
            ranges: whole.ranges,
            slow: full.map(means).collect(),
            subset: Stored {
                origin: signals.origin().to_vec(),
                blocks: whole.subset,
            },
        })
    }

    pub fn is_flat(&self, channel: usize) -> bool {
        self.ranges[channel].0 >= self.ranges[channel].1
    }

    /// About `count` values of one channel, spread over the subset, or all if there are fewer.
    pub fn values(&self, channel: usize, count: usize) -> Vec<f32> {
        let length = count.div_ceil(self.subset.blocks.len().max(1));
        let mut values = Vec::with_capacity(2 * count);
        for row in self.subset.blocks.iter().map(|block| block.row(channel)) {
            // An odd stride does not fall in step with tones and blocks of even length.
            values.extend(row.iter().step_by((row.len() / length) | 1));
        }
        values
    }
}

impl Part {
    #[inline(always)]
    fn summarise<S: Simd>(&mut self, simd: S, block: &Block, window: usize) {
        let mut start = 0;
        while start < block.frames() {
            let position = block.start + start as u64;
            let frames = (window - (position % window as u64) as usize).min(block.frames() - start);
            let mut sums = Vec::with_capacity(block.channels());
            for (row, range) in block.rows().zip(&mut self.ranges) {
                sums.push(sum_and_widen(simd, &row[start..][..frames], range).into());
            }
            self.append(Window {
                number: position / window as u64,
                frames,
                sums,
            });
            start += frames;
        }
    }

    /// Adds the next window, or the rest of one that a block boundary cut.
    fn append(&mut self, window: Window) {
        match self.windows.last_mut() {
            Some(last) if last.number == window.number => {
                last.frames += window.frames;
                last.sums
                    .iter_mut()
                    .zip(window.sums)
                    .for_each(|(sum, part)| *sum += part);
            }
            _ => self.windows.push(window),
        }
    }

    /// Takes one frame from each `step`, at a scattered place so that no tone is aliased.
    fn pick(&mut self, block: &Block, step: usize) {
        let (start, step) = (block.start, step as u64);
        let strata = start / step..(start + block.frames() as u64).div_ceil(step);
        let picks = strata.filter_map(|stratum| {
            let hash = stratum.wrapping_mul(0x9E37_79B9_7F4A_7C15);
            let scatter = (hash ^ (hash >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32;
            let frame = (stratum * step + ((scatter * step) >> 32)).checked_sub(start)? as usize;
            (frame < block.frames()).then_some(frame)
        });
        let picks: Vec<usize> = picks.collect();
        let mut picks = picks.as_slice();
        while !picks.is_empty() {
            if self.filled == SUBSET_BLOCK {
                self.subset
                    .push(Block::zeros(block.channels(), SUBSET_BLOCK));
                self.filled = 0;
            }
            let (now, later) = picks.split_at(picks.len().min(SUBSET_BLOCK - self.filled));
            let last = self.subset.last_mut().expect("a block was just added");
            for (to, from) in last.rows_mut().zip(block.rows()) {
                to[self.filled..]
                    .iter_mut()
                    .zip(now)
                    .for_each(|(to, &frame)| *to = from[frame]);
            }
            self.filled += now.len();
            picks = later;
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
