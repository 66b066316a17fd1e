//! Frames to rows and back, for any number of channels, by perfect shuffles.
//!
//! A four-way perfect shuffle of N values moves the one at index i to 4i mod (N − 1). In a tile
//! of 64 frames of C channels, three of them therefore move fC + c to 64c + f: a transposition
//! in which every vector is full, whatever C is.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

/// The frames in a tile: 4³.
pub const TILE: usize = 64;

/// Room for two tiles, which start on cache lines.
pub struct Tiles(Vec<f32>);

impl Tiles {
    pub fn new(channels: usize) -> Self {
        Self(vec![0.0; 2 * TILE * channels + 16])
    }

    pub fn pair(&mut self) -> (&mut [f32], &mut [f32]) {
        let length = self.0.len() - 16;
        let skip = self.0.as_ptr().align_offset(64).min(16);
        self.0[skip..][..length].split_at_mut(length / 2)
    }
}

/// One whole shuffle.
#[inline(always)]
pub fn shuffle<S: Simd>(simd: S, from: &[f32], to: &mut [f32]) {
    for (index, run) in to.as_chunks_mut().0.iter_mut().enumerate() {
        store(gather(simd, from, index), run);
    }
}

#[inline(always)]
pub fn store<S: Simd>([a, b, c, d]: [f32x16<S>; 4], run: &mut [f32; TILE]) {
    a.store_slice(&mut run[..16]);
    b.store_slice(&mut run[16..32]);
    c.store_slice(&mut run[32..48]);
    d.store_slice(&mut run[48..]);
}

/// Run `index` of what [`shuffle`] would make. In the third shuffle, that is channel `index`.
#[inline(always)]
pub fn gather<S: Simd>(simd: S, tile: &[f32], index: usize) -> [f32x16<S>; 4] {
    let vectors = tile.as_chunks::<16>().0;
    let quarter = vectors.len() / 4;
    let a = f32x16::load_array_ref(simd, &vectors[index]);
    let b = f32x16::load_array_ref(simd, &vectors[index + quarter]);
    let c = f32x16::load_array_ref(simd, &vectors[index + 2 * quarter]);
    let d = f32x16::load_array_ref(simd, &vectors[index + 3 * quarter]);
    let (even, odd) = (a.interleave(c), b.interleave(d));
    let (early, late) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
    [early.0, early.1, late.0, late.1]
}

/// The inverse of [`shuffle`].
#[inline(always)]
pub fn unshuffle<S: Simd>(simd: S, from: &[f32], to: &mut [f32]) {
    for (index, run) in from.as_chunks::<TILE>().0.iter().enumerate() {
        scatter(simd, run, to, index);
    }
}

/// The inverse of [`gather`].
#[inline(always)]
pub fn scatter<S: Simd>(simd: S, run: &[f32; TILE], tile: &mut [f32], index: usize) {
    let early =
        f32x16::from_slice(simd, &run[..16]).deinterleave(f32x16::from_slice(simd, &run[16..32]));
    let late =
        f32x16::from_slice(simd, &run[32..48]).deinterleave(f32x16::from_slice(simd, &run[48..]));
    let (a, c) = early.0.deinterleave(late.0);
    let (b, d) = early.1.deinterleave(late.1);
    let vectors = tile.as_chunks_mut::<16>().0;
    let quarter = vectors.len() / 4;
    a.store_array(&mut vectors[index]);
    b.store_array(&mut vectors[index + quarter]);
    c.store_array(&mut vectors[index + 2 * quarter]);
    d.store_array(&mut vectors[index + 3 * quarter]);
}
