//! The samples that a fit sees, and passes over them on all cores.
//!
//! Reading a block again from the page cache is several times cheaper than faulting in fresh
//! memory to keep it, so a fit does not assume that its samples are stored.

use std::ops::Range;
use std::sync::Mutex;

use rayon::prelude::*;

use super::Block;

/// A block could not be read. The message names the file, the place and the remedy.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct ReadError(pub Box<dyn std::error::Error + Send + Sync>);

/// Buffers that one thread reuses from block to block.
#[derive(Default)]
pub struct Scratch {
    pub bytes: Vec<u8>,
    pub block: Block,
    pub spare: Block,
}

/// Samples of the chosen channels, in blocks that can be read in any order.
///
/// Blocks are in time order, but need not adjoin. Those that a method sees hold only finite values.
pub trait Signals: Sync {
    /// What has been taken off each channel's values: roughly its centre.
    fn origin(&self) -> &[f64];

    /// The number of frames in all blocks.
    fn frames(&self) -> usize {
        (0..self.blocks()).map(|index| self.length(index)).sum()
    }

    fn blocks(&self) -> usize;

    /// The number of frames in block `index`.
    fn length(&self, index: usize) -> usize;

    /// Block `index`, borrowed from storage or decoded into `scratch`.
    fn read<'a>(&'a self, index: usize, scratch: &'a mut Scratch) -> Result<&'a Block, ReadError>;

    /// Puts the `kept` frames of block `index` in `scratch.block`, where they may be changed.
    fn pick(
        &self,
        index: usize,
        kept: &[Range<usize>],
        scratch: &mut Scratch,
    ) -> Result<(), ReadError> {
        scratch.pick_from_whole(self, index, kept)
    }
}

impl Scratch {
    /// [`Signals::pick`], by reading all of the block.
    pub fn pick_from_whole(
        &mut self,
        signals: &(impl Signals + ?Sized),
        index: usize,
        kept: &[Range<usize>],
    ) -> Result<(), ReadError> {
        let mut block = std::mem::take(&mut self.spare);
        block.gather(signals.read(index, self)?, kept);
        self.spare = std::mem::replace(&mut self.block, block);
        Ok(())
    }
}

impl dyn Signals + '_ {
    pub fn channels(&self) -> usize {
        self.origin().len()
    }

    /// The number of frames before each block.
    pub fn starts(&self) -> Vec<u64> {
        let next = |before: &mut u64, index: usize| {
            Some(std::mem::replace(
                before,
                *before + self.length(index) as u64,
            ))
        };
        (0..self.blocks()).scan(0, next).collect()
    }

    /// Folds every block into one of at most `runs` totals, which come back in time order.
    ///
    /// Each total covers a fixed run of blocks, so the result does not depend on the threads.
    /// `visit` also gets the block's index, and a work area that its thread reuses.
    pub fn fold<T: Send, W: Default + Send>(
        &self,
        runs: usize,
        start: impl Fn() -> T + Sync,
        visit: impl Fn(&mut T, usize, &Block, &mut W) + Sync,
    ) -> Result<Vec<T>, ReadError> {
        let blocks = self.blocks();
        let runs = runs.min(blocks).max(1);
        let spare = Mutex::new(Vec::<(Scratch, W)>::new());
        let lock = || spare.lock().expect("no thread panics holding the lock");
        let run = |run: usize| {
            let (mut scratch, mut work) = lock().pop().unwrap_or_default();
            let mut total = start();
            for index in run * blocks / runs..(run + 1) * blocks / runs {
                visit(
                    &mut total,
                    index,
                    self.read(index, &mut scratch)?,
                    &mut work,
                );
            }
            lock().push((scratch, work));
            Ok(total)
        };
        // One run needs no thread pool, which a small file then never pays for.
        if runs == 1 {
            return Ok(vec![run(0)?]);
        }
        (0..runs).into_par_iter().with_max_len(1).map(run).collect()
    }

    /// `visit` of each block, in time order.
    pub fn map<T: Send>(&self, visit: impl Fn(&Block) -> T + Sync) -> Result<Vec<T>, ReadError> {
        let runs = self.fold(16, Vec::new, |results, _, block, (): &mut ()| {
            results.push(visit(block));
        })?;
        Ok(runs.into_iter().flatten().collect())
    }

    /// Shows `visit` each block in turn, on this thread.
    pub fn in_order(&self, mut visit: impl FnMut(&Block)) -> Result<(), ReadError> {
        let mut scratch = Scratch::default();
        (0..self.blocks()).try_for_each(|index| self.read(index, &mut scratch).map(&mut visit))
    }

    /// All frames joined into one block.
    pub fn joined(&self) -> Result<Block, ReadError> {
        let mut whole = Block::zeros(self.channels(), self.frames());
        let mut filled = 0;
        self.in_order(|block| {
            whole.place(filled, block);
            filled += block.frames();
        })?;
        Ok(whole)
    }
}

/// Signals held in memory.
#[derive(Clone, Debug, Default)]
pub struct Stored {
    pub origin: Vec<f64>,
    pub blocks: Vec<Block>,
}

impl Stored {
    /// Cuts `whole` into blocks of the usual length, with an origin of zero.
    pub fn split(whole: &Block) -> Self {
        Self::split_every(whole, Block::usual_frames(whole.channels()))
    }

    /// The same, in blocks of `length` frames.
    pub fn split_every(whole: &Block, length: usize) -> Self {
        let piece = |start: usize| whole.part(start..whole.frames().min(start + length));
        Self {
            origin: vec![0.0; whole.channels()],
            blocks: (0..whole.frames()).step_by(length).map(piece).collect(),
        }
    }
}

impl Signals for Stored {
    fn origin(&self) -> &[f64] {
        &self.origin
    }

    fn length(&self, index: usize) -> usize {
        self.blocks[index].frames()
    }

    fn blocks(&self) -> usize {
        self.blocks.len()
    }

    fn read<'a>(&'a self, index: usize, _: &'a mut Scratch) -> Result<&'a Block, ReadError> {
        Ok(&self.blocks[index])
    }
}
