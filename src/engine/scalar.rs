//! The two matrix products of [`kernels`](super::kernels), for a processor with no vector unit.
//!
//! Firmware is compiled for size, which unrolls no loop, so the blocks here are written out.

use super::operands::{Affine, Part};
use super::real::Real;
use super::rows::{Rows, Tile};

/// The frames that [`project`] takes at once, and the fewest that it can be given. Two outputs'
/// sums and an input take 24 of a Cortex-M4's 32 registers.
pub const STRIP: usize = 8;

#[inline(always)]
fn strip(f: impl Fn(usize) -> f32) -> [f32; STRIP] {
    [f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)]
}

/// Two outputs at a time. An odd last one is computed twice, as are frames before a short end.
pub fn project(map: &Affine, input: Rows, output: &mut Tile) {
    for upper in (0..map.outputs()).step_by(2) {
        let lower = (upper + 1).min(map.outputs() - 1);
        let weights = map.matrix.row(upper).iter().zip(map.matrix.row(lower));
        let offsets = (map.offset(upper), map.offset(lower));
        for start in (0..input.frames).step_by(STRIP) {
            let start = start.min(input.frames - STRIP);
            let mut sums = (strip(|_| offsets.0), strip(|_| offsets.1));
            for (column, (a, b)) in weights.clone().enumerate() {
                let frames = &input.values[column * input.stride + start..][..STRIP];
                let origin = map.origin(column);
                let x = strip(|t| frames[t] - origin);
                sums = (
                    strip(|t| sums.0[t] + a * x[t]),
                    strip(|t| sums.1[t] + b * x[t]),
                );
            }
            output.values[upper * output.stride + start..][..STRIP].copy_from_slice(&sums.0);
            output.values[lower * output.stride + start..][..STRIP].copy_from_slice(&sums.1);
        }
    }
}

/// Two rows of each side at a time. Their length must be a multiple of four.
pub fn correlate<R: Real>(left: Rows, right: Rows, part: Part, totals: &mut [R]) {
    for (i, totals) in (0..left.count)
        .step_by(2)
        .zip(totals.chunks_mut(2 * right.count))
    {
        let lefts = two_rows(left, i);
        let end = if part == Part::Lower {
            i + 1
        } else {
            right.count
        };
        for j in (0..end.min(right.count)).step_by(2) {
            let (mut ac, mut ad, mut bc, mut bd) = (0.0, 0.0, 0.0, 0.0);
            for ((a, b), (c, d)) in lefts.clone().zip(two_rows(right, j)) {
                (ac, ad) = (add_products(ac, a, c), add_products(ad, a, d));
                (bc, bd) = (add_products(bc, b, c), add_products(bd, b, d));
            }
            let mut add = |place: usize, first: f32, second: f32| {
                totals[place] += first.into();
                if j + 1 < right.count {
                    totals[place + 1] += second.into();
                }
            };
            add(j, ac, ad);
            if i + 1 < left.count {
                add(right.count + j, bc, bd);
            }
        }
    }
}

/// Row `first` beside the next, or beside itself if it is the last.
#[inline(always)]
fn two_rows(rows: Rows<'_>, first: usize) -> impl Iterator<Item = (&[f32; 4], &[f32; 4])> + Clone {
    let second = (first + 1).min(rows.count - 1);
    rows.row(first)
        .as_chunks()
        .0
        .iter()
        .zip(rows.row(second).as_chunks().0)
}

#[inline(always)]
fn add_products(sum: f32, a: &[f32; 4], b: &[f32; 4]) -> f32 {
    sum + a[0] * b[0] + a[1] * b[1] + a[2] * b[2] + a[3] * b[3]
}
