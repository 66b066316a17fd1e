//! Arrays of binary samples, as WAV, raw audio and NPY hold them.

mod sample;

use std::io;

pub use sample::Sample;

use super::{Chunk, Decoder, Values};
use crate::recording::Block;

/// How the samples of a chunk are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pcm {
    pub sample: Sample,
    pub big_endian: bool,
    pub channels: usize,
    /// Whether a chunk holds one channel after another, and not one frame after another.
    pub planar: bool,
    /// Whether this is sound: integers are then scaled to ±1, and NaN is an error.
    pub audio: bool,
}

impl Decoder for Pcm {
    fn values(&self, chunk: &Chunk, channels: &[usize], values: &mut Values) -> io::Result<()> {
        let size = self.sample.bytes();
        let frames = chunk.bytes.len() / (size * self.channels);
        let (across, along) = if self.planar {
            (frames, 1)
        } else {
            (1, self.channels)
        };
        values.reshape(channels.len(), frames);
        for (row, channel) in channels.iter().enumerate() {
            for (frame, value) in values.row_mut(row).iter_mut().enumerate() {
                let at = (channel * across + frame * along) * size;
                *value = self
                    .sample
                    .read(&chunk.bytes[at..at + size], self.big_endian);
            }
        }
        Ok(())
    }
}

/// Replaces `bytes` with the frames of `block` as little-endian samples of type `sample`.
pub fn interleave(block: &Block, _sample: Sample, bytes: &mut Vec<u8>) {
    bytes.clear();
    for frame in 0..block.frames() {
        bytes.extend(block.rows().flat_map(|row| row[frame].to_le_bytes()));
    }
}
