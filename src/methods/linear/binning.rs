//! The two passes that a density of each output takes: its histogram, and then the products of its
//! score with the outputs.

use std::sync::{Mutex, MutexGuard};

use fearless_simd::dispatch;
use nalgebra::DMatrix;

use super::white::View;
use crate::engine::kernels::{MAX_LANES, Part, correlate, project_padded};
use crate::engine::rows::Rows;
use crate::entropy::grid::{Grid, Histogram, Place, Shares};
use crate::entropy::parzen::Score;
use crate::numeric::cpu;
use crate::numeric::cpu::each;
use crate::recording::ReadError;
use crate::recording::tiles::TILE;

/// More places than these would leave the cache, and cost as much to keep as to find again.
const MOST_KEPT: usize = 1 << 21;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("no thread panics holding the lock")
}

/// Sets of a histogram for each grid. Counts are whole numbers, so any thread may add any block
/// to any set.
struct Counts<'a> {
    grids: &'a [Grid],
    sets: Mutex<Vec<Vec<Histogram>>>,
}

impl<'a> Counts<'a> {
    fn new(grids: &'a [Grid]) -> Self {
        let sets = Mutex::default();
        Self { grids, sets }
    }

    fn take(&self) -> Vec<Histogram> {
        let spare = lock(&self.sets).pop();
        spare.unwrap_or_else(|| self.grids.iter().map(Histogram::new).collect())
    }

    fn put(&self, set: Vec<Histogram>) {
        lock(&self.sets).push(set);
    }

    fn shares(self) -> Vec<Shares> {
        let sets: &[Vec<Histogram>] = &lock(&self.sets);
        each(self.grids.len(), |output| {
            Histogram::total(&self.grids[output], sets.iter().map(|set| &set[output]))
        })
    }
}

/// Passes over one view.
pub struct Binning<'a> {
    pub view: View<'a>,
    /// For each block, where the last histograms put its samples, tile by tile and row by row.
    /// Empty if the second pass is to find them again.
    kept: Vec<Mutex<Vec<Place>>>,
}

impl<'a> Binning<'a> {
    /// For histograms alone.
    pub fn once(view: View<'a>) -> Self {
        let kept = Vec::new();
        Self { view, kept }
    }

    /// For many passes of both kinds.
    pub fn new(view: View<'a>) -> Self {
        let keeps = view.is_white && view.frames() * view.signals.channels() <= MOST_KEPT;
        let blocks = if keeps { view.signals.blocks() } else { 0 };
        let kept = (0..blocks).map(|_| Mutex::default()).collect();
        Self { view, kept }
    }

    /// The histogram of each of the first outputs of `unmixing`, on its own of `grids`.
    pub fn histograms(
        &self,
        unmixing: &DMatrix<f64>,
        grids: &[Grid],
    ) -> Result<Vec<Shares>, ReadError> {
        let count = grids.len();
        let projection = self.view.outputs(&unmixing.rows(0, count).into_owned());
        let counts = Counts::new(grids);
        let signals = self.view.signals;
        signals.fold_tiles(
            count,
            || (),
            |(), index, block, outputs| {
                let mut set = counts.take();
                let (mut kept, mut passing) = (self.kept.get(index).map(lock), [0; TILE]);
                if let Some(kept) = &mut kept {
                    kept.resize(count * block.frames().next_multiple_of(TILE), 0);
                }
                let mut rows = kept.iter_mut().flat_map(|kept| kept.chunks_mut(TILE));
                dispatch!(cpu::level(), simd => for tile in block.tiles() {
                    let padded = project_padded(simd, &projection.affine(), tile, outputs);
                    for (row, (grid, histogram)) in grids.iter().zip(&mut set).enumerate() {
                        let places = rows.next().unwrap_or(&mut passing);
                        grid.locate(simd, outputs.row_mut(row, padded), &mut places[..padded]);
                        histogram.add(&places[..tile.frames]);
                    }
                });
                counts.put(set);
            },
        )?;
        Ok(counts.shares())
    }

    /// `E[ψᵢ(yᵢ) yⱼ]`, with a row for each of `scores` and a column for each output. `unmixing` and
    /// `grids` are those of the last [`Self::histograms`].
    pub fn products(
        &self,
        unmixing: &DMatrix<f64>,
        grids: &[Grid],
        scores: &[Score],
    ) -> Result<DMatrix<f64>, ReadError> {
        if !self.kept.is_empty() {
            return Ok(self.with_frames(scores)? * unmixing.transpose());
        }
        self.score(unmixing, grids, scores, None)
    }

    /// Both in one pass, for `scores` that an earlier pass gave.
    pub fn both(
        &self,
        unmixing: &DMatrix<f64>,
        grids: &[Grid],
        scores: &[Score],
    ) -> Result<(Vec<Shares>, DMatrix<f64>), ReadError> {
        let counts = Counts::new(grids);
        let products = self.score(unmixing, grids, scores, Some(&counts))?;
        Ok((counts.shares(), products))
    }

    fn score(
        &self,
        unmixing: &DMatrix<f64>,
        grids: &[Grid],
        scores: &[Score],
        counts: Option<&Counts>,
    ) -> Result<DMatrix<f64>, ReadError> {
        let (signals, scored, size) = (self.view.signals, scores.len(), unmixing.nrows());
        let projection = self.view.outputs(unmixing);
        let zeros = || vec![0.0; scored * size];
        let runs = signals.fold_tiles(size + scored, zeros, |totals, _, block, scratch| {
            let ((mut outputs, mut psi), mut places) = (scratch.split(size), [0; TILE]);
            let mut set = counts.map(Counts::take);
            dispatch!(cpu::level(), simd => for tile in block.tiles() {
                let frames = project_padded(simd, &projection.affine(), tile, &mut outputs);
                for (row, (grid, score)) in grids.iter().zip(scores).enumerate() {
                    grid.locate(simd, outputs.row_mut(row, frames), &mut places[..frames]);
                    score.look_up(&places[..frames], psi.row_mut(row, frames));
                    if let Some(set) = &mut set {
                        set[row].add(&places[..tile.frames]);
                    }
                }
                let (psi, outputs) = (psi.rows(scored, frames), outputs.rows(size, frames));
                correlate(cpu::level(), psi, outputs, Part::All, totals);
            });
            if let Some((counts, set)) = counts.zip(set) {
                counts.put(set);
            }
        })?;
        Ok(DMatrix::from_row_slice(
            scored,
            size,
            &signals.average(runs),
        ))
    }

    /// `E[ψᵢ(yᵢ) zⱼ]` for the white frames z, from the kept places: the outputs are not needed.
    fn with_frames(&self, scores: &[Score]) -> Result<DMatrix<f64>, ReadError> {
        let (signals, scored) = (self.view.signals, scores.len());
        let zeros = || vec![0.0; scored * signals.channels()];
        let runs = signals.fold_tiles(scored, zeros, |totals, index, block, psi| {
            let kept = lock(&self.kept[index]);
            for (tile, places) in block.tiles().zip(kept.chunks(scored * TILE)) {
                let frames = tile.frames.next_multiple_of(MAX_LANES);
                for (row, (score, places)) in scores.iter().zip(places.chunks(TILE)).enumerate() {
                    score.look_up(places, psi.row_mut(row, frames));
                }
                let white = Rows { frames, ..tile };
                correlate(
                    cpu::level(),
                    psi.rows(scored, frames),
                    white,
                    Part::All,
                    totals,
                );
            }
        })?;
        Ok(DMatrix::from_row_slice(
            scored,
            signals.channels(),
            &signals.average(runs),
        ))
    }
}
