//! `f32` to binary samples, 16 at a time.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u8x16, u8x64};

use super::Sample;
use super::shuffle::{overrun, to_frames};
use crate::recording::Block;

/// Replaces `bytes` with the interleaved frames of `block`.
#[inline(always)]
pub fn pack<S: Simd>(simd: S, block: &Block, sample: Sample, bytes: &mut Vec<u8>) {
    let (frames, samples) = (block.frames(), block.channels() * block.frames());
    let rows: Vec<&[f32]> = block
        .samples()
        .chunks_exact(block.stride().max(1))
        .collect();
    bytes.resize((samples + overrun(rows.len())) * sample.bytes(), 0);
    let to = bytes.as_mut_slice();
    match sample {
        Sample::F32 => to_frames(
            simd,
            frames,
            &rows,
            #[inline(always)]
            move |at, values| {
                values.to_bytes().store_slice(&mut to[4 * at..][..64]);
            },
        ),
        Sample::Signed(2) => to_frames(
            simd,
            frames,
            &rows,
            #[inline(always)]
            move |at, values| {
                let (early, late) = quantise(values, 16).split();
                early
                    .narrow(late)
                    .to_bytes()
                    .store_slice(&mut to[2 * at..][..32]);
            },
        ),
        Sample::Signed(3) => to_frames(
            simd,
            frames,
            &rows,
            #[inline(always)]
            move |at, values| {
                const CLOSE_UP: [u8; 16] = [0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0];
                let close_up = u8x64::block_splat(u8x16::load_array(simd, CLOSE_UP));
                let packed = quantise(values, 24)
                    .to_bytes()
                    .swizzle_dyn_within_blocks(close_up);
                let ((a, b), (c, d)) = (packed.split().0.split(), packed.split().1.split());
                let to = &mut to[3 * at..][..48];
                a.store_slice(&mut to[..16]);
                b.store_slice(&mut to[12..28]);
                c.store_slice(&mut to[24..40]);
                to[36..].copy_from_slice(&d.as_slice()[..12]);
            },
        ),
        _ => unreachable!("no format writes {sample:?}"),
    }
    bytes.truncate(samples * sample.bytes());
}

/// The nearest integers of `bits`, with full scale at ±1.
#[inline(always)]
fn quantise<S: Simd>(values: f32x16<S>, bits: u32) -> i32x16<S> {
    let full_scale = (1u32 << (bits - 1)) as f32;
    (values * full_scale)
        .max(-full_scale)
        .min(full_scale - 1.0)
        .round_ties_even()
        .to_int()
}
