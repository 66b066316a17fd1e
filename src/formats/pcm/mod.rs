//! Arrays of binary samples, as WAV, raw audio and NPY hold them.

mod array;
mod epochs;
mod pack;
mod rewrite;
mod sample;
pub mod scaled;
mod shuffle;
mod unpack;

use std::cell::RefCell;

use fearless_simd::{Level, dispatch};

pub use sample::Sample;

use super::{Chunk, Values};
use crate::numeric::cpu;
use crate::recording::Block;

/// How the samples of a chunk are stored.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pcm {
    pub sample: Sample,
    pub big_endian: bool,
    pub channels: usize,
    /// Whether a chunk holds one channel after another, and not one frame after another.
    pub planar: bool,
    /// Whether this is sound, whose integers are scaled to ±1.
    pub audio: bool,
}

impl Pcm {
    pub fn frame_bytes(self) -> usize {
        self.channels * self.sample.bytes()
    }

    /// Runs `work` on this layout, in a copy compiled for its sample type if that is a usual one.
    /// The closure must be `#[inline(always)]`.
    #[inline(always)]
    fn specialised(self, mut work: impl FnMut(Self)) {
        let of = |sample| Self {
            sample,
            big_endian: false,
            ..self
        };
        match self.sample {
            _ if self.big_endian => work(self),
            Sample::Signed(2) => work(of(Sample::Signed(2))),
            Sample::Signed(3) => work(of(Sample::Signed(3))),
            Sample::F32 => work(of(Sample::F32)),
            Sample::F64 => work(of(Sample::F64)),
            _ => work(self),
        }
    }

    /// The value of one step of the stored number.
    #[inline(always)]
    fn scale(self) -> f64 {
        if self.audio {
            self.sample.full_scale().recip()
        } else {
            1.0
        }
    }

    /// The value of the sample in `bytes`.
    #[inline(always)]
    fn value(self, bytes: &[u8]) -> f64 {
        self.sample.read(bytes, self.big_endian) * self.scale() - self.silence()
    }

    /// Unsigned audio has its silence at half the range.
    #[inline(always)]
    fn silence(self) -> f64 {
        f64::from(self.audio && matches!(self.sample, Sample::Unsigned(_)))
    }

    /// The samples from one channel to the next, and from one frame to the next, in a chunk of
    /// `frames`.
    fn steps(self, frames: usize) -> (usize, usize) {
        if self.planar {
            (frames, 1)
        } else {
            (1, self.channels)
        }
    }

    fn decode(
        self,
        level: Level,
        bytes: &[u8],
        channels: &[usize],
        origin: &[f64],
        block: &mut Block,
    ) {
        block.reshape(channels.len(), bytes.len() / self.frame_bytes());
        let (mut rows, mut origins) = (Vec::new(), vec![0.0; self.channels]);
        rows.resize_with(self.channels, <&mut [f32]>::default);
        let stride = block.stride();
        for ((row, &channel), &origin) in block
            .samples_mut()
            .chunks_exact_mut(stride)
            .zip(channels)
            .zip(origin)
        {
            (rows[channel], origins[channel]) = (row, origin);
        }
        let unpack = |pcm, bytes: &[u8], origin: &[f64], rows: &mut [&mut [f32]]| {
            dispatch!(level, simd => unpack::unpack(simd, pcm, bytes, origin, rows));
        };
        if !self.planar {
            return unpack(self, bytes, &origins, &mut rows);
        }
        let (mono, size) = (
            Self {
                channels: 1,
                ..self
            },
            bytes.len() / self.channels,
        );
        for &channel in channels {
            let one = channel..channel + 1;
            unpack(
                mono,
                &bytes[channel * size..][..size],
                &origins[one.clone()],
                &mut rows[one],
            );
        }
    }

    fn values(&self, chunk: &Chunk, channels: &[usize], values: &mut Values) {
        let frames = chunk.bytes.len() / self.frame_bytes();
        let (across, along) = self.steps(frames);
        values.reshape(channels.len(), frames);
        // An `f32` holds these exactly, and blocks are decoded in vectors.
        let is_narrow = matches!(self.sample, Sample::Signed(2 | 3) | Sample::F32);
        if is_narrow
            && !self.big_endian
            && 4 * channels.len() > self.channels
            && channels.is_sorted_by(|a, b| a < b)
        {
            thread_local!(static NARROW: RefCell<Block> = RefCell::default());
            return NARROW.with_borrow_mut(|block| {
                let origin = vec![0.0; channels.len()];
                self.decode(cpu::level(), &chunk.bytes, channels, &origin, block);
                dispatch!(cpu::level(), _simd => for (row, from) in block.rows().enumerate() {
                    (values.row_mut(row).iter_mut().zip(from)).for_each(|(to, &from)| *to = from.into());
                });
            });
        }
        self.specialised(
            #[inline(always)]
            |pcm| {
                let size = pcm.sample.bytes();
                for (row, channel) in channels.iter().enumerate() {
                    for (frame, value) in values.row_mut(row).iter_mut().enumerate() {
                        let at = (channel * across + frame * along) * size;
                        *value = pcm.value(&chunk.bytes[at..][..size]);
                    }
                }
            },
        );
    }
}

/// Replaces `bytes` with the frames of `block` as little-endian `f32`, or as 16-bit or 24-bit
/// integers with full scale at ±1.
pub fn interleave(block: &Block, sample: Sample, bytes: &mut Vec<u8>) {
    encode(cpu::level(), block, sample, bytes);
}

fn encode(level: Level, block: &Block, sample: Sample, bytes: &mut Vec<u8>) {
    dispatch!(level, simd => pack::pack(simd, block, sample, bytes));
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rand::{RngExt, SeedableRng};

    use super::Sample::*;
    use super::*;
    use crate::numeric::Generator;

    proptest! {
        #[test]
        fn every_vector_level_decodes_as_plain_f64_does(
            sample in prop::sample::select(vec![Unsigned(1), Signed(2), Signed(3), Signed(4), F32, F64, ALaw]),
            (big_endian, planar, audio, seed) in any::<(bool, bool, bool, u64)>(),
            channels in 1..40usize,
            frames in 0..300usize,
        ) {
            let pcm = Pcm { sample, big_endian, channels, planar, audio };
            let mut rng = Generator::seed_from_u64(seed);
            let bytes = (0..frames * pcm.frame_bytes()).map(|_| rng.random()).collect();
            let chunk = Chunk { bytes, position: 0 };
            let chosen: Vec<usize> = (0..channels).rev().filter(|_| rng.random_bool(0.8)).collect();
            let origin: Vec<f64> = chosen.iter().map(|_| rng.random()).collect();
            let (mut values, mut expected, mut block) = <(Values, Block, Block)>::default();
            pcm.values(&chunk, &chosen, &mut values);
            values.narrow(&origin, &mut expected);
            for (_, level) in cpu::levels() {
                pcm.decode(level, &chunk.bytes, &chosen, &origin, &mut block);
                for (&x, &y) in block.rows().flatten().zip(expected.rows().flatten()) {
                    prop_assert!(x == y || (x - y).abs() <= 3e-7 * y.abs() + 1e-13 || x.is_nan() && y.is_nan());
                }
            }
        }

        #[test]
        fn every_vector_level_encodes_the_nearest_sample(
            sample in prop::sample::select(vec![Signed(2), Signed(3), F32]),
            seed: u64,
            channels in 1..40usize,
            frames in 0..300usize,
        ) {
            let mut rng = Generator::seed_from_u64(seed);
            let mut block = Block::zeros(channels, frames);
            block.samples_mut().fill_with(|| rng.random_range(-1.2..1.2));
            let (mut bytes, full) = (Vec::new(), sample.full_scale());
            for (_, level) in cpu::levels() {
                encode(level, &block, sample, &mut bytes);
                prop_assert_eq!(bytes.len(), channels * frames * sample.bytes());
                for (index, bytes) in bytes.chunks(sample.bytes()).enumerate() {
                    let value = f64::from(block.row(index % channels)[index / channels]);
                    let expected = match sample {
                        Signed(_) => (value * full).round_ties_even().clamp(-full, full - 1.0),
                        _ => value,
                    };
                    prop_assert_eq!(sample.read(bytes, false), expected);
                }
            }
        }
    }

    #[test]
    fn g711_codes_expand_to_the_values_of_the_standard() {
        let expand = |law: Sample, codes: [u8; 4]| codes.map(|code| law.read(&[code], false));
        assert_eq!(
            expand(ALaw, [0xD5, 0x55, 0xAA, 0x2A]),
            [8.0, -8.0, 32256.0, -32256.0]
        );
        assert_eq!(
            expand(MuLaw, [0xFF, 0xFE, 0x80, 0x00]),
            [0.0, 8.0, 32124.0, -32124.0]
        );
    }
}
