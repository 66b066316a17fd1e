//! A stretch of samples small enough to stay in cache.

use std::ops::Range;

use aligned_vec::{AVec, avec};

/// Some frames of some channels, a row a channel.
///
/// Samples are `f32` *less a per-channel origin* that was taken off in `f64`, so an offset a
/// million times the signal costs no precision. NaN marks a missing value.
#[derive(Clone, Debug, PartialEq)]
pub struct Block {
    /// The position of the first frame in its recording.
    pub start: u64,
    channels: usize,
    frames: usize,
    stride: usize,
    /// Starts a cache line: a 512-bit load or store that straddles two costs double.
    samples: AVec<f32>,
}

impl Default for Block {
    fn default() -> Self {
        Self {
            start: 0,
            channels: 0,
            frames: 0,
            stride: 0,
            samples: avec![],
        }
    }
}

impl Block {
    /// The length of block that keeps `channels` rows in the second-level cache.
    ///
    /// It depends on nothing else, so sums taken block by block do not depend on the threads.
    pub fn usual_frames(channels: usize) -> usize {
        ((1 << 16) / channels.max(1))
            .next_power_of_two()
            .clamp(512, 16_384)
    }

    pub fn zeros(channels: usize, frames: usize) -> Self {
        let mut block = Self::default();
        block.reshape(channels, frames);
        block
    }

    /// Copies rows of equal length.
    pub fn from_rows(rows: &[impl AsRef<[f32]>]) -> Self {
        let frames = rows.first().map_or(0, |row| row.as_ref().len());
        let mut block = Self::zeros(rows.len(), frames);
        for (to, from) in block.rows_mut().zip(rows) {
            to.copy_from_slice(from.as_ref());
        }
        block
    }

    /// Changes the shape, keeping the allocation. The samples are then unspecified.
    pub fn reshape(&mut self, channels: usize, frames: usize) {
        // An odd number of cache lines a row keeps the rows out of each other's cache sets.
        self.stride = (frames.div_ceil(16) | 1) * 16;
        (self.channels, self.frames) = (channels, frames);
        let more = (channels * self.stride).saturating_sub(self.samples.len());
        self.samples.reserve_exact(more);
        self.samples.resize(channels * self.stride, 0.0);
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    pub fn frames(&self) -> usize {
        self.frames
    }

    /// The distance from one row to the next in [`Self::samples`]: a multiple of 16.
    pub fn stride(&self) -> usize {
        self.stride
    }

    /// All rows, each followed by unspecified padding up to the stride.
    pub fn samples(&self) -> &[f32] {
        &self.samples
    }

    pub fn samples_mut(&mut self) -> &mut [f32] {
        &mut self.samples
    }

    pub fn row(&self, channel: usize) -> &[f32] {
        &self.samples[channel * self.stride..][..self.frames]
    }

    pub fn row_mut(&mut self, channel: usize) -> &mut [f32] {
        &mut self.samples[channel * self.stride..][..self.frames]
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f32]> {
        (0..self.channels).map(|channel| self.row(channel))
    }

    pub fn rows_mut(&mut self) -> impl ExactSizeIterator<Item = &mut [f32]> {
        let frames = self.frames;
        let rows = self.samples.chunks_exact_mut(self.stride.max(1));
        rows.map(move |row| &mut row[..frames])
    }

    /// Keeps only the first `frames`.
    pub fn truncate(&mut self, frames: usize) {
        self.frames = self.frames.min(frames);
    }

    /// The largest magnitude, or NaN if any value is missing.
    pub fn peak(&self) -> f32 {
        // Without their sign, floats are ordered as their bits are, with NaN above the rest.
        f32::from_bits(
            fearless_simd::dispatch!(crate::numeric::cpu::level(), _ => {
                let mut peak = 0;
                for channel in 0..self.channels {
                    for value in self.row(channel) {
                        peak = peak.max(value.abs().to_bits());
                    }
                }
                peak
            }),
        )
    }

    /// Puts zero in place of each missing value.
    pub fn zero_missing(&mut self) {
        for value in self.samples_mut() {
            *value = if value.is_nan() { 0.0 } else { *value };
        }
    }

    /// Puts zeros after each row, so that sums can run on to a whole number of vectors.
    pub fn zero_padding(&mut self) {
        for row in self.samples.chunks_exact_mut(self.stride.max(1)) {
            row[self.frames..].fill(0.0);
        }
    }

    /// Becomes the `kept` frames of `source`.
    pub fn gather(&mut self, source: &Self, kept: &[Range<usize>]) {
        self.reshape(source.channels, kept.iter().map(Range::len).sum());
        self.start = source.start + kept.first().map_or(0, |first| first.start as u64);
        for (mut to, from) in self.rows_mut().zip(source.rows()) {
            for frames in kept {
                let part = to
                    .split_off_mut(..frames.len())
                    .expect("the lengths add up");
                part.copy_from_slice(&from[frames.clone()]);
            }
        }
    }

    /// Takes off each row that of `taken`.
    pub fn subtract(&mut self, taken: &Self) {
        for (row, taken) in self.rows_mut().zip(taken.rows()) {
            row.iter_mut().zip(taken).for_each(|(x, taken)| *x -= taken);
        }
    }

    /// The means of each `step` frames, in some `channels`.
    pub fn decimated(&self, channels: &[usize], step: usize) -> Self {
        let (mut means, share) = (
            Self::zeros(channels.len(), self.frames / step),
            (step as f32).recip(),
        );
        for (means, &channel) in means.rows_mut().zip(channels) {
            let pairs = means.iter_mut().zip(self.row(channel).chunks_exact(step));
            pairs.for_each(|(mean, values)| *mean = share * values.iter().sum::<f32>());
        }
        means
    }

    /// A copy of these `frames`.
    pub fn part(&self, frames: Range<usize>) -> Self {
        let mut part = Self::default();
        part.gather(self, &[frames]);
        part
    }

    /// Copies these `frames` of `source` to its own, from frame `at` on.
    pub fn pick(&mut self, at: usize, source: &Self, frames: &[usize]) {
        for (to, from) in self.rows_mut().zip(source.rows()) {
            let pairs = to[at..].iter_mut().zip(frames);
            pairs.for_each(|(to, &frame)| *to = from[frame]);
        }
    }

    /// Copies all of `source` to its own frames, from frame `at` on.
    pub fn place(&mut self, at: usize, source: &Self) {
        for (to, from) in self.rows_mut().zip(source.rows()) {
            to[at..][..from.len()].copy_from_slice(from);
        }
    }

    /// `blocks`, end to end.
    pub fn joined(blocks: &[Self]) -> Self {
        let channels = blocks.iter().map(Self::channels).max().unwrap_or(0);
        let mut whole = Self::zeros(channels, blocks.iter().map(Self::frames).sum());
        blocks.iter().fold(0, |at, block| {
            whole.place(at, block);
            at + block.frames
        });
        whole
    }
}
