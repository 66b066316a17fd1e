//! The firmware's way to visit samples: borrowed, from first to last, on one thread.

use core::convert::Infallible;

use fearless_simd::{Level, dispatch};

use super::kernels::MAX_LANES;
use super::real::add_scaled;
use super::rows::{Rows, Tile};
use super::sums::{Samples, Sum};

/// Frames in a tile, in the least workspace.
pub const SHORT_TILE: usize = 2 * MAX_LANES;
/// Frames in a tile where there is room: enough that folding vectors into totals costs little.
pub const LONG_TILE: usize = 512;
/// An odd number of cache lines, which keeps long rows out of each other's cache sets.
pub const LONG_STRIDE: usize = LONG_TILE + MAX_LANES;
/// Tiles in a subtotal. One running `f32` total would drown the tiles of a long recording.
const TILES_A_RUN: usize = 256;

/// The scratch that holds `rows` rows of the longest tile, each starting on a cache line.
pub const fn fastest_scratch_len(rows: usize) -> usize {
    rows * (LONG_STRIDE + MAX_LANES)
}

pub struct InOrder<'a> {
    pub level: Level,
    pub mixed: Rows<'a>,
    /// Holds the subtotals, then as long a tile as fits.
    pub scratch: &'a mut [f32],
}

impl Samples for InOrder<'_> {
    type Total = f32;
    type Error = Infallible;

    fn level(&self) -> Level {
        self.level
    }

    #[inline(never)]
    fn average(&mut self, sum: &impl Sum, means: &mut [f32]) -> Result<(), Infallible> {
        let (subtotals, values) = self.scratch.split_at_mut(means.len());
        let rows = sum.scratch_rows();
        let (skip, stride) = if values.len() >= fastest_scratch_len(rows) {
            let line = MAX_LANES * size_of::<f32>();
            (
                values.as_ptr().align_offset(line).min(MAX_LANES),
                LONG_STRIDE,
            )
        } else {
            (0, values.len() / rows / MAX_LANES * MAX_LANES)
        };
        let length = stride.min(LONG_TILE);
        let mut scratch = Tile {
            values: &mut values[skip..],
            stride,
        };

        means.fill(0.0);
        for first in (0..self.mixed.frames).step_by(length * TILES_A_RUN) {
            let run = self.mixed.tile(first, length * TILES_A_RUN);
            subtotals.fill(0.0);
            dispatch!(self.level, simd => for start in (0..run.frames).step_by(length) {
                sum.add(simd, run.tile(start, length), &mut scratch, subtotals);
            });
            add_scaled(means, 1.0 / self.mixed.frames as f32, subtotals);
        }
        Ok(())
    }
}
