//! The desktop's way to visit samples for the engine: blocks on threads, tiles in cache.

use std::cell::RefCell;

use aligned_vec::{AVec, avec};
use fearless_simd::{Level, dispatch};

use super::{Block, Progress, ReadError, Signals};
use crate::engine::kernels::{MAX_LANES, Part, correlate};
use crate::engine::rows::{Rows, Tile};
use crate::engine::sums::{Samples, Sum};
use crate::numeric::cpu;

/// Frames in a tile: enough that folding vectors into totals costs under a tenth.
pub const TILE: usize = 512;
/// An odd number of cache lines, which keeps the rows out of each other's cache sets.
const STRIDE: usize = TILE + 16;
/// Less work than this, in multiplications, is not worth waking a thread for.
const WORK_A_RUN: usize = 1 << 20;
/// What a nonlinearity or a table look-up costs, in multiplications.
const WORK_A_VALUE: usize = 32;

impl Block {
    pub fn as_rows(&self) -> Rows<'_> {
        Rows {
            values: self.samples(),
            count: self.channels(),
            frames: self.frames(),
            stride: self.stride(),
        }
    }

    /// The block in pieces of at most [`TILE`] frames.
    pub fn tiles(&self) -> impl Iterator<Item = Rows<'_>> {
        (0..self.frames())
            .step_by(TILE)
            .map(|start| self.as_rows().tile(start, TILE))
    }

    /// Adds to `totals`, row by row, the products of its rows with those of `other`. Both must
    /// have [zero padding](Self::zero_padding).
    pub fn add_products(&self, other: &Self, totals: &mut [f64]) {
        for (left, right) in self.tiles().zip(other.tiles()) {
            let frames = left.frames.next_multiple_of(MAX_LANES);
            let [left, right] = [left, right].map(|tile| Rows { frames, ..tile });
            correlate(cpu::level(), left, right, Part::All, totals);
        }
    }
}

impl dyn Signals + '_ {
    /// Like `fold`, in as many runs as the work is worth, and with `rows` rows of scratch.
    pub fn fold_tiles<T: Send>(
        &self,
        rows: usize,
        start: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, usize, &Block, &mut Tile) + Sync,
    ) -> Result<Vec<T>, ReadError> {
        thread_local!(static SCRATCH: RefCell<AVec<f32>> = RefCell::new(avec![]));
        let work = self.frames() * self.channels() * (self.channels() + WORK_A_VALUE);
        let runs = (work / WORK_A_RUN).next_power_of_two().min(16);
        self.fold(runs, start, |total, index, block, (): &mut ()| {
            SCRATCH.with_borrow_mut(|scratch| {
                scratch.resize(scratch.len().max(rows * STRIDE), 0.0);
                visit(
                    total,
                    index,
                    block,
                    &mut Tile {
                        values: scratch,
                        stride: STRIDE,
                    },
                );
            });
        })
    }

    /// Adds up the totals of each run, in order, and divides by the number of frames.
    pub fn average(&self, runs: impl IntoIterator<Item = Vec<f64>>) -> Vec<f64> {
        let mut runs = runs.into_iter();
        let mut totals = runs.next().unwrap_or_default();
        for run in runs {
            totals
                .iter_mut()
                .zip(run)
                .for_each(|(total, part)| *total += part);
        }
        let share = 1.0 / self.frames() as f64;
        totals.iter_mut().for_each(|total| *total *= share);
        totals
    }
}

/// Signals as the engine's [`Samples`].
pub struct Threaded<'a> {
    signals: &'a dyn Signals,
    progress: &'a dyn Progress,
    passes: u64,
}

impl<'a> Threaded<'a> {
    pub fn new(signals: &'a dyn Signals, progress: &'a dyn Progress) -> Self {
        Self {
            signals,
            progress,
            passes: 0,
        }
    }
}

impl Samples for Threaded<'_> {
    type Total = f64;
    type Error = ReadError;

    fn level(&self) -> Level {
        cpu::level()
    }

    fn average(&mut self, sum: &impl Sum, means: &mut [f64]) -> Result<(), ReadError> {
        let zeros = || vec![0.0; means.len()];
        let runs =
            self.signals
                .fold_tiles(sum.scratch_rows(), zeros, |totals, _, block, scratch| {
                    dispatch!(cpu::level(), simd => for tile in block.tiles() {
                        sum.add(simd, tile, scratch, totals);
                    });
                })?;
        means.copy_from_slice(&self.signals.average(runs));
        self.passes += 1;
        self.progress.report("fitting", self.passes, None);
        Ok(())
    }
}
