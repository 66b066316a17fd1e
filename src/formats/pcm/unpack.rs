//! Binary samples to `f32`, 16 at a time.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, i16x16, i32x16, u8x16, u8x32, u8x64};

use super::shuffle::to_rows;
use super::{Pcm, Sample};

/// The most bytes that 16 samples take.
const WINDOW: usize = 128;

/// Bytes that can be read past their end, where they are zero.
#[derive(Clone, Copy)]
struct Padded<'a> {
    bytes: &'a [u8],
    /// The last bytes, from `tail_start` on, then zeros.
    tail: &'a [u8; 2 * WINDOW],
    tail_start: usize,
}

impl<'a> Padded<'a> {
    #[inline(always)]
    fn new(bytes: &'a [u8], tail: &'a mut [u8; 2 * WINDOW]) -> Self {
        let tail_start = bytes.len().saturating_sub(WINDOW);
        tail[..bytes.len() - tail_start].copy_from_slice(&bytes[tail_start..]);
        Self {
            bytes,
            tail,
            tail_start,
        }
    }

    #[inline(always)]
    fn window<const N: usize>(self, at: usize) -> &'a [u8; N] {
        let rest = if at < self.tail_start {
            &self.bytes[at..]
        } else {
            &self.tail[(at - self.tail_start).min(WINDOW)..]
        };
        rest.first_chunk().expect("a window follows either place")
    }
}

/// Fills `rows` from the interleaved frames in `bytes`, each channel less its origin. There is a
/// row for each channel, which is empty if the channel is not wanted.
#[inline(always)]
pub fn unpack<S: Simd>(simd: S, pcm: Pcm, bytes: &[u8], origin: &[f64], rows: &mut [&mut [f32]]) {
    let (frames, scale) = (bytes.len() / pcm.frame_bytes(), pcm.scale());
    let mut tail = [0; 2 * WINDOW];
    let bytes = Padded::new(bytes, &mut tail);
    // The origins as the samples come, from each phase that a load can have.
    let origins: Vec<f64> = origin
        .iter()
        .cycle()
        .take(4 * pcm.channels + 16)
        .copied()
        .collect();

    // Samples that an f32 holds exactly lose their origin in two f32 halves. Wider ones must lose
    // it in f64, before they are narrowed.
    let high: Vec<f32> = origins.iter().map(|&origin| origin as f32).collect();
    let low: Vec<f32> = origins
        .iter()
        .map(|&origin| (origin - f64::from(origin as f32)) as f32)
        .collect();
    let halves = (high.as_chunks().0, low.as_chunks().0);
    let origins = origins.as_chunks().0;

    match (pcm.sample, pcm.big_endian) {
        (Sample::Signed(2), false) => to_rows(
            simd,
            frames,
            rows,
            #[inline(always)]
            move |at, phase| {
                let samples: i16x16<S> =
                    u8x32::load_array_ref(simd, bytes.window(2 * at)).bitcast();
                let (early, late) = samples.widen();
                centred(
                    early.combine(late).to_float::<f32x16<S>>() * scale as f32,
                    halves,
                    phase,
                )
            },
        ),
        (Sample::Signed(3), false) => to_rows(
            simd,
            frames,
            rows,
            #[inline(always)]
            move |at, phase| {
                let samples = signed_24(simd, bytes.window(3 * at));
                centred(
                    samples.to_float::<f32x16<S>>() * scale as f32,
                    halves,
                    phase,
                )
            },
        ),
        (Sample::F32, false) => to_rows(
            simd,
            frames,
            rows,
            #[inline(always)]
            move |at, phase| {
                centred(
                    u8x64::load_array_ref(simd, bytes.window(4 * at)).bitcast(),
                    halves,
                    phase,
                )
            },
        ),
        (Sample::F64, false) => to_rows(
            simd,
            frames,
            rows,
            #[inline(always)]
            move |at, phase| {
                let window: &[u8; WINDOW] = bytes.window(8 * at);
                let early = u8x64::from_slice(simd, &window[..64]).bitcast();
                narrowed(
                    early,
                    u8x64::from_slice(simd, &window[64..]).bitcast(),
                    &origins[phase / 16],
                )
            },
        ),
        (Sample::Signed(4), false) => to_rows(
            simd,
            frames,
            rows,
            #[inline(always)]
            move |at, phase| {
                // The top 24 bits and the rest are each exact in an f32.
                let samples: i32x16<S> =
                    u8x64::load_array_ref(simd, bytes.window(4 * at)).bitcast();
                let top = (samples & !0xFF).to_float::<f32x16<S>>() * scale as f32;
                centred(top, halves, phase)
                    + (samples & 0xFF).to_float::<f32x16<S>>() * scale as f32
            },
        ),
        _ => to_rows(
            simd,
            frames,
            rows,
            #[inline(always)]
            move |at, phase| {
                let values = any_samples(pcm, bytes.window(pcm.sample.bytes() * at));
                narrowed(
                    f64x8::from_slice(simd, &values[..8]),
                    f64x8::from_slice(simd, &values[8..]),
                    &origins[phase / 16],
                )
            },
        ),
    }
}

#[inline(always)]
fn centred<S: Simd>(
    samples: f32x16<S>,
    (high, low): (&[[f32; 16]], &[[f32; 16]]),
    phase: usize,
) -> f32x16<S> {
    let simd = samples.token();
    samples
        - f32x16::load_array_ref(simd, &high[phase / 16])
        - f32x16::load_array_ref(simd, &low[phase / 16])
}

#[inline(always)]
fn narrowed<S: Simd>(early: f64x8<S>, late: f64x8<S>, origins: &[f64; 16]) -> f32x16<S> {
    let simd = early.token();
    (early - f64x8::from_slice(simd, &origins[..8]))
        .narrow(late - f64x8::from_slice(simd, &origins[8..]))
}

#[inline(always)]
fn signed_24<S: Simd>(simd: S, bytes: &[u8; 52]) -> i32x16<S> {
    // Each sample goes to the top of its lane, and a shift extends its sign.
    const SPREAD: [u8; 16] = [0, 0, 1, 2, 3, 3, 4, 5, 6, 6, 7, 8, 9, 9, 10, 11];
    let early =
        u8x16::from_slice(simd, &bytes[..16]).combine(u8x16::from_slice(simd, &bytes[12..28]));
    let late =
        u8x16::from_slice(simd, &bytes[24..40]).combine(u8x16::from_slice(simd, &bytes[36..]));
    let spread = u8x64::block_splat(u8x16::load_array(simd, SPREAD));
    early
        .combine(late)
        .swizzle_dyn_within_blocks(spread)
        .bitcast::<i32x16<S>>()
        >> 8
}

/// The first 16 samples, of one of the rarer types.
#[inline(never)]
fn any_samples(pcm: Pcm, bytes: &[u8; WINDOW]) -> [f64; 16] {
    let size = pcm.sample.bytes();
    std::array::from_fn(|index| pcm.value(&bytes[size * index..][..size]))
}
