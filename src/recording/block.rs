//! A stretch of samples small enough to stay in cache.

use super::Aligned;

/// Some frames of some channels, a row a channel.
///
/// Samples are `f32` *less a per-channel origin* that was taken off in `f64`, so an offset a
/// million times the signal costs no precision. NaN marks a missing value.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Block {
    /// The position of the first frame in its recording.
    pub start: u64,
    channels: usize,
    frames: usize,
    stride: usize,
    samples: Aligned,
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
        self.samples.resize(channels * self.stride);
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
        f32::from_bits(fearless_simd::dispatch!(super::cpu::level(), _ => {
            let mut peak = 0;
            for channel in 0..self.channels {
                for value in self.row(channel) {
                    peak = peak.max(value.abs().to_bits());
                }
            }
            peak
        }))
    }

    /// Puts zero in place of each missing value.
    pub fn zero_missing(&mut self) {
        for value in self.samples_mut() {
            *value = if value.is_nan() { 0.0 } else { *value };
        }
    }

    /// Drops the frames whose entry in `keep` is false.
    pub fn retain(&mut self, keep: &[bool]) {
        for row in self.rows_mut() {
            let mut kept = 0;
            for frame in 0..row.len() {
                row[kept] = row[frame];
                kept += usize::from(keep[frame]);
            }
        }
        self.frames = keep[..self.frames].iter().filter(|&&kept| kept).count();
    }
}
