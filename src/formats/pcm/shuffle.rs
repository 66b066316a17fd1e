//! Frames to rows and back, for any number of channels, by perfect shuffles.
//!
//! A four-way perfect shuffle of N values moves the one at index i to 4i mod (N − 1). In a tile
//! of 16 frames of C channels, two of them therefore move fC + c to 16c + f: a transposition
//! whose vectors are nearly full, whatever C is. A shuffle draws on the four quarters of a tile,
//! 16 values at a time, and the last of those steps may run on into the next quarter.

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

/// The samples between the two shuffles are kept in this many floats of the first-level cache.
const BATCH: usize = 4096;

/// Fills `rows` from interleaved samples. There is a row for each channel: an empty one, or one
/// with room for `frames` rounded up to 16.
///
/// `load(at, phase)` gives the 16 samples from index `at` on, and anything past the end.
/// `phase` is under 4C, and leaves the same remainder as `at` when divided by C.
#[inline(always)]
pub fn to_rows<S: Simd>(
    simd: S,
    frames: usize,
    rows: &mut [&mut [f32]],
    load: impl Fn(usize, usize) -> f32x16<S>,
) {
    let (channels, tiles) = (rows.len(), frames.div_ceil(16));
    if let [row] = rows {
        let row = &mut **row;
        for tile in 0..tiles {
            put(load(16 * tile, 0), row, tile);
        }
    } else if let [left, right] = rows {
        let (left, right) = (&mut **left, &mut **right);
        for tile in 0..tiles {
            let (even, odd) = load(32 * tile, 0).deinterleave(load(32 * tile + 16, 0));
            put(even, left, tile);
            put(odd, right, tile);
        }
    } else {
        let ((steps, size, length), quarter) = (batch(channels), 4 * channels);
        let middle = &mut *aligned_vec::avec![0.0; size * length];
        for first in (0..tiles).step_by(length) {
            let count = length.min(tiles - first);
            for step in 0..steps {
                for tile in 0..count {
                    let (at, phase) = (16 * channels * (first + tile) + 16 * step, 16 * step);
                    let vectors = shuffle([
                        load(at, phase),
                        load(at + quarter, phase),
                        load(at + 2 * quarter, phase),
                        load(at + 3 * quarter, phase),
                    ]);
                    scatter(vectors, &mut middle[size * tile + 64 * step..], 16);
                }
            }
            for (step, four) in rows.chunks_mut(4).enumerate() {
                let mut four = four.iter_mut();
                let [a, b, c, d] =
                    std::array::from_fn(|_| four.next().map_or(&mut [][..], |row| &mut **row));
                for tile in 0..count {
                    let vectors =
                        shuffle(gather(simd, &middle[size * tile + 16 * step..], quarter));
                    put(vectors[0], a, first + tile);
                    put(vectors[1], b, first + tile);
                    put(vectors[2], c, first + tile);
                    put(vectors[3], d, first + tile);
                }
            }
        }
    }
}

/// Interleaves `rows`, each of which has room for `frames` rounded up to 16.
///
/// `store(at, vector)` takes the 16 samples from index `at` on. It may be given the wrong ones
/// first, and up to [`overrun`] samples past the end.
#[inline(always)]
pub fn to_frames<S: Simd>(
    simd: S,
    frames: usize,
    rows: &[&[f32]],
    mut store: impl FnMut(usize, f32x16<S>),
) {
    let (channels, tiles) = (rows.len(), frames.div_ceil(16));
    if let [row] = rows {
        for tile in 0..tiles {
            store(16 * tile, get(simd, row, tile));
        }
    } else if let [left, right] = rows {
        for tile in 0..tiles {
            let (early, late) = get(simd, left, tile).interleave(get(simd, right, tile));
            store(32 * tile, early);
            store(32 * tile + 16, late);
        }
    } else {
        let ((steps, size, length), quarter) = (batch(channels), 4 * channels);
        let middle = &mut *aligned_vec::avec![0.0; size * length];
        // The steps go backwards, so that what the last one spills is overwritten by the first.
        for first in (0..tiles).step_by(length) {
            let count = length.min(tiles - first);
            for step in (0..steps).rev() {
                let [a, b, c, d] =
                    std::array::from_fn(|lane| rows[(4 * step + lane).min(channels - 1)]);
                for tile in 0..count {
                    let at = first + tile;
                    let vectors = unshuffle([
                        get(simd, a, at),
                        get(simd, b, at),
                        get(simd, c, at),
                        get(simd, d, at),
                    ]);
                    scatter(vectors, &mut middle[size * tile + 16 * step..], quarter);
                }
            }
            for tile in 0..count {
                for step in (0..steps).rev() {
                    let vectors = unshuffle(gather(simd, &middle[size * tile + 64 * step..], 16));
                    let at = 16 * channels * (first + tile) + 16 * step;
                    store(at, vectors[0]);
                    store(at + quarter, vectors[1]);
                    store(at + 2 * quarter, vectors[2]);
                    store(at + 3 * quarter, vectors[3]);
                }
            }
        }
    }
}

/// How many samples past the last frame [`to_frames`] may store.
pub fn overrun(channels: usize) -> usize {
    16 * (channels + 1)
}

/// The steps of one shuffle, the floats that a tile takes with its padding, and the number of
/// tiles that go through one shuffle before any goes through the other.
fn batch(channels: usize) -> (usize, usize, usize) {
    let steps = channels.div_ceil(4);
    (steps, 64 * steps, BATCH.div_ceil(64 * steps))
}

#[inline(always)]
fn shuffle<S: Simd>([a, b, c, d]: [f32x16<S>; 4]) -> [f32x16<S>; 4] {
    let (even, odd) = (a.interleave(c), b.interleave(d));
    let (early, late) = (even.0.interleave(odd.0), even.1.interleave(odd.1));
    [early.0, early.1, late.0, late.1]
}

#[inline(always)]
fn unshuffle<S: Simd>([a, b, c, d]: [f32x16<S>; 4]) -> [f32x16<S>; 4] {
    let (early, late) = (a.deinterleave(b), c.deinterleave(d));
    let (even, odd) = (early.0.deinterleave(late.0), early.1.deinterleave(late.1));
    [even.0, odd.0, even.1, odd.1]
}

/// Four vectors that lie `apart`.
#[inline(always)]
fn gather<S: Simd>(simd: S, from: &[f32], apart: usize) -> [f32x16<S>; 4] {
    [
        get(simd, from, 0),
        get(simd, &from[apart..], 0),
        get(simd, &from[2 * apart..], 0),
        get(simd, &from[3 * apart..], 0),
    ]
}

#[inline(always)]
fn scatter<S: Simd>([a, b, c, d]: [f32x16<S>; 4], to: &mut [f32], apart: usize) {
    a.store_slice(&mut to[..16]);
    b.store_slice(&mut to[apart..][..16]);
    c.store_slice(&mut to[2 * apart..][..16]);
    d.store_slice(&mut to[3 * apart..][..16]);
}

#[inline(always)]
fn get<S: Simd>(simd: S, row: &[f32], tile: usize) -> f32x16<S> {
    f32x16::load_array_ref(simd, &row.as_chunks().0[tile])
}

/// Stores `vector`, unless `row` is an empty one.
#[inline(always)]
fn put<S: Simd>(vector: f32x16<S>, row: &mut [f32], tile: usize) {
    if let Some(to) = row.as_chunks_mut().0.get_mut(tile) {
        vector.store_array(to);
    }
}
