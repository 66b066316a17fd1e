//! A stretch of samples small enough to stay in cache.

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
    /// The frames that were dropped, counted from `start`, in order.
    dropped: Vec<usize>,
}

impl Default for Block {
    fn default() -> Self {
        Self {
            start: 0,
            channels: 0,
            frames: 0,
            stride: 0,
            samples: avec![],
            dropped: Vec::new(),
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
        self.dropped.clear();
    }

    pub fn channels(&self) -> usize {
        self.channels
    }

    pub fn frames(&self) -> usize {
        self.frames
    }

    /// The position of `frame` in its recording.
    pub fn position(&self, frame: usize) -> u64 {
        let skip = |place: usize, &dropped: &usize| place + usize::from(dropped <= place);
        self.start + self.dropped.iter().fold(frame, skip) as u64
    }

    /// Those of its frames that are at `positions`, which are in order.
    pub fn frames_at(&self, positions: &[u64]) -> Vec<usize> {
        let ahead = &positions[positions.partition_point(|&position| position < self.start)..];
        let places = ahead
            .iter()
            .map(|position| (position - self.start) as usize);
        places
            .take_while(|&place| place < self.frames + self.dropped.len())
            .filter_map(|place| Some(place - self.dropped.binary_search(&place).err()?))
            .collect()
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

    /// Drops the frames whose entry in `keep` is false.
    pub fn retain(&mut self, keep: &[bool]) {
        for row in self.rows_mut() {
            let mut kept = 0;
            for frame in 0..row.len() {
                row[kept] = row[frame];
                kept += usize::from(keep[frame]);
            }
        }
        let mut earlier = std::mem::take(&mut self.dropped).into_iter().peekable();
        let (mut place, mut kept) = (0, 0);
        for &keep in &keep[..self.frames] {
            while let Some(dropped) = earlier.next_if_eq(&place) {
                self.dropped.push(dropped);
                place += 1;
            }
            self.dropped.extend((!keep).then_some(place));
            (place, kept) = (place + 1, kept + usize::from(keep));
        }
        self.dropped.extend(earlier);
        self.frames = kept;
    }

    /// Drops `frames`.
    pub fn remove(&mut self, frames: impl IntoIterator<Item = usize>) {
        let mut keep = vec![true; self.frames];
        frames.into_iter().for_each(|frame| keep[frame] = false);
        self.retain(&keep);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_keep_their_positions_when_others_are_dropped() {
        let mut block = Block::from_rows(&[[10.0, 11.0, 12.0, 13.0, 14.0, 15.0, 16.0]]);
        block.start = 10;
        block.remove([1, 2, 6]);
        block.remove([0, 2]);
        assert_eq!(block.row(0), [13.0, 15.0]);
        assert_eq!([0, 1].map(|frame| block.position(frame)), [13, 15]);
        assert_eq!(block.frames_at(&[9, 10, 14, 15, 16, 17]), [1]);
    }
}
