//! Rows of `f32` to binary frames, a tile at a time.

use fearless_simd::Simd;

use super::Sample;
use super::shuffle::{TILE, Tiles, scatter, unshuffle};
use crate::recording::Block;

/// Fills `bytes` with the interleaved frames of `block`.
#[inline(always)]
pub fn pack<S: Simd>(simd: S, block: &Block, sample: Sample, bytes: &mut [u8]) {
    if block.channels() == 1 {
        return convert(block.row(0), sample, bytes);
    }
    let mut tiles = Tiles::new(block.channels());
    let (tile, other) = tiles.pair();
    for (index, bytes) in bytes.chunks_mut(tile.len() * sample.bytes()).enumerate() {
        for channel in 0..block.channels() {
            let row = &block.row(channel)[index * TILE..];
            match row.first_chunk() {
                Some(run) => scatter(simd, run, tile, channel),
                None => {
                    let mut run = [0.0; TILE];
                    run[..row.len()].copy_from_slice(row);
                    scatter(simd, &run, tile, channel);
                }
            }
        }
        unshuffle(simd, tile, other);
        unshuffle(simd, other, tile);
        convert(tile, sample, bytes);
    }
}

#[inline(always)]
fn convert(values: &[f32], sample: Sample, bytes: &mut [u8]) {
    match sample {
        Sample::F32 => fill(values, bytes, f32::to_le_bytes),
        Sample::F64 => fill(values, bytes, |value| f64::from(value).to_le_bytes()),
        Sample::Signed(2) => fill(values, bytes, quantise::<2>),
        Sample::Signed(3) => fill(values, bytes, quantise::<3>),
        _ => unreachable!("no format writes {sample:?}"),
    }
}

#[inline(always)]
fn fill<const N: usize>(values: &[f32], bytes: &mut [u8], encode: impl Fn(f32) -> [u8; N]) {
    for (to, &value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
        *to = encode(value);
    }
}

/// The nearest integer of `N` bytes, with full scale at ±1.
#[inline(always)]
fn quantise<const N: usize>(value: f32) -> [u8; N] {
    // Adding 1.5 · 2⁵² rounds to an integer and leaves it in the low bits. Unlike a cast, which
    // saturates, this compiles to vector instructions.
    const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;
    let full_scale = (1u32 << (8 * N - 1)) as f32;
    let scaled = (value * full_scale).clamp(-full_scale, full_scale - 1.0);
    let word = (f64::from(scaled) + ROUNDER).to_le_bytes();
    std::array::from_fn(|index| word[index])
}
