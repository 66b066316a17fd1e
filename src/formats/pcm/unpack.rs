//! Binary frames to rows of `f32`, a tile at a time.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i16x16, i32x16, u8x16, u8x32, u8x64};

use super::shuffle::{TILE, Tiles, gather, shuffle, store};
use super::{Pcm, Sample};

/// The last vector of 24-bit samples is loaded with this many bytes past its end.
const OVERREAD: usize = 4;

/// A row to fill with one channel of the frames, less its origin.
pub struct Target<'a> {
    pub channel: usize,
    pub origin: f64,
    pub row: &'a mut [f32],
}

/// Fills `targets` from `bytes`, which hold interleaved frames.
#[inline(always)]
pub fn unpack<S: Simd>(simd: S, pcm: Pcm, bytes: &[u8], targets: &mut [Target]) {
    // Samples that an f32 holds exactly can lose their origin late, in two f32 halves. Wider
    // ones must lose it in f64, before they are narrowed.
    let exact = !pcm.big_endian && matches!(pcm.sample, Sample::Signed(2 | 3) | Sample::F32);
    let mut early = vec![0.0; if exact { 0 } else { TILE * pcm.channels }];
    let mut late = Vec::with_capacity(targets.len());
    for target in targets.iter() {
        let frames = early.iter_mut().skip(target.channel).step_by(pcm.channels);
        frames.for_each(|origin| *origin = target.origin);
        let origin = if exact { target.origin } else { 0.0 };
        late.push((origin as f32, (origin - f64::from(origin as f32)) as f32));
    }

    let mut tiles = Tiles::new(pcm.channels);
    let (tile, other) = tiles.pair();
    let size = TILE * pcm.frame_bytes();
    let mut padded = Vec::new();
    for index in 0..bytes.len().div_ceil(size) {
        let mut source = &bytes[index * size..];
        if source.len() < size + OVERREAD {
            padded.clear();
            padded.extend_from_slice(source);
            padded.resize(size + OVERREAD, 0);
            source = &padded;
        }
        if exact {
            convert_exact(simd, pcm, source, tile);
        } else {
            convert_wide(pcm, source, &early, tile);
        }
        shuffle(simd, tile, other);
        shuffle(simd, other, tile);
        for (target, &(high, low)) in targets.iter_mut().zip(&late) {
            let [a, b, c, d] = gather(simd, tile, target.channel);
            let vectors = [
                a - high - low,
                b - high - low,
                c - high - low,
                d - high - low,
            ];
            let row = &mut target.row[index * TILE..];
            match row.first_chunk_mut() {
                Some(run) => store(vectors, run),
                None => {
                    let mut run = [0.0; TILE];
                    store(vectors, &mut run);
                    row.copy_from_slice(&run[..row.len()]);
                }
            }
        }
    }
}

#[inline(always)]
fn convert_exact<S: Simd>(simd: S, pcm: Pcm, bytes: &[u8], tile: &mut [f32]) {
    let scale = pcm.scale() as f32;
    let runs = tile.as_chunks_mut::<16>().0;
    match pcm.sample {
        Sample::Signed(2) => {
            for (run, bytes) in runs.iter_mut().zip(bytes.as_chunks::<32>().0) {
                let (low, high) = u8x32::load_array_ref(simd, bytes)
                    .bitcast::<i16x16<S>>()
                    .widen();
                (low.combine(high).to_float::<f32x16<S>>() * scale).store_array(run);
            }
        }
        Sample::Signed(3) => {
            // Each sample goes to the top of its lane, and a shift extends its sign.
            let spread = [0, 0, 1, 2, 3, 3, 4, 5, 6, 6, 7, 8, 9, 9, 10, 11];
            let spread = u8x64::block_splat(u8x16::load_array(simd, spread));
            for (index, run) in runs.iter_mut().enumerate() {
                let bytes = &bytes[48 * index..][..48 + OVERREAD];
                let low = u8x16::from_slice(simd, &bytes[..16])
                    .combine(u8x16::from_slice(simd, &bytes[12..28]));
                let high = u8x16::from_slice(simd, &bytes[24..40])
                    .combine(u8x16::from_slice(simd, &bytes[36..]));
                let lanes: i32x16<S> = low
                    .combine(high)
                    .swizzle_dyn_within_blocks(spread)
                    .bitcast();
                ((lanes >> 8).to_float::<f32x16<S>>() * scale).store_array(run);
            }
        }
        _ => {
            for (run, bytes) in runs.iter_mut().zip(bytes.as_chunks::<64>().0) {
                u8x64::load_array_ref(simd, bytes)
                    .bitcast::<f32x16<S>>()
                    .store_array(run);
            }
        }
    }
}

#[inline(always)]
fn convert_wide(pcm: Pcm, bytes: &[u8], origins: &[f64], tile: &mut [f32]) {
    let scale = pcm.scale();
    let places = tile.iter_mut().zip(origins);
    match (pcm.sample, pcm.big_endian) {
        (Sample::F64, false) => {
            for ((to, origin), &bytes) in places.zip(bytes.as_chunks().0) {
                *to = (f64::from_le_bytes(bytes) - origin) as f32;
            }
        }
        (Sample::Signed(4), false) => {
            for ((to, origin), &bytes) in places.zip(bytes.as_chunks().0) {
                *to = (f64::from(i32::from_le_bytes(bytes)) * scale - origin) as f32;
            }
        }
        _ => {
            for ((to, origin), bytes) in places.zip(bytes.chunks_exact(pcm.sample.bytes())) {
                *to = (pcm.value(bytes) - origin) as f32;
            }
        }
    }
}
