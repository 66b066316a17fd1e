//! Parts of a recording that stand for the whole: single frames, or passages.

use std::ops::Range;

use super::{Block, ReadError, Scratch, Signals, Spans, Stored};

/// Frames in a block of scattered ones.
const SCATTERED_BLOCK: usize = 1024;

/// At most `most` of `items`, evenly spaced.
pub fn thinned<T: Copy>(items: &[T], most: usize) -> Vec<T> {
    let count = most.min(items.len());
    let place = |index: usize| (2 * index + 1) * items.len() / (2 * count);
    (0..count).map(|index| items[place(index)]).collect()
}

/// About `most` of `frames` frames, in evenly spaced passages of `length`; all if they fit.
pub fn passages(frames: usize, most: usize, length: usize) -> Spans {
    if frames <= most {
        return Spans::first(frames as u64);
    }
    let (frames, length) = (frames as u64, length.clamp(1, most.max(1)) as u64);
    let count = (most as u64 / length).max(1);
    let start =
        |index: u64| (2 * index + 1) * (frames - count * length) / (2 * count) + index * length;
    (0..count).map(start).map(|at| at..at + length).collect()
}

/// One frame from each stratum of `step` frames, at a hashed place so that no tone is aliased.
pub fn stratified(frames: Range<u64>, step: u64) -> impl Iterator<Item = u64> {
    let pick = move |stratum: u64| {
        let hash = stratum.wrapping_mul(0x9E37_79B9_7F4A_7C15);
        let scatter = (hash ^ (hash >> 29)).wrapping_mul(0xBF58_476D_1CE4_E5B9) >> 32;
        stratum * step + ((scatter * step) >> 32)
    };
    let strata = frames.start / step..frames.end.div_ceil(step);
    strata.map(pick).filter(move |frame| frames.contains(frame))
}

/// Collects the [`stratified`] frames of blocks as they go by.
#[derive(Default)]
pub struct Scatter {
    blocks: Vec<Block>,
    /// Frames yet to come in the last block.
    room: usize,
}

impl Scatter {
    /// Takes its share of `block`, which has `before` frames ahead of it.
    pub fn push(&mut self, block: &Block, before: u64, step: usize) {
        let picks = stratified(before..before + block.frames() as u64, step as u64);
        let picks: Vec<usize> = picks.map(|frame| (frame - before) as usize).collect();
        let mut picks = picks.as_slice();
        while !picks.is_empty() {
            if self.room == 0 {
                self.room = SCATTERED_BLOCK;
                self.blocks.push(Block::zeros(block.channels(), self.room));
            }
            let now;
            (now, picks) = picks.split_at(picks.len().min(self.room));
            let last = self.blocks.last_mut().expect("there is a block with room");
            last.pick(SCATTERED_BLOCK - self.room, block, now);
            self.room -= now.len();
        }
    }

    /// The frames that `parts` took from `signals`, in order.
    pub fn gather(parts: impl IntoIterator<Item = Self>, signals: &dyn Signals) -> Stored {
        let blocks = |mut part: Self| {
            if let Some(last) = part.blocks.last_mut() {
                last.truncate(SCATTERED_BLOCK - part.room);
            }
            part.blocks
        };
        Stored {
            origin: signals.origin().to_vec(),
            blocks: parts.into_iter().flat_map(blocks).collect(),
        }
    }
}

impl Stored {
    /// Up to `frames` frames, picked evenly from the whole length.
    pub fn spread(&self, frames: usize) -> Block {
        let available = self.frames();
        let wanted = frames.min(available);
        let mut sample = Block::zeros(self.origin.len(), wanted);
        let (mut before, mut taken) = (0, 0);
        for block in &self.blocks {
            let picks = (taken..wanted).map(|n| n * available / wanted - before);
            let picks: Vec<usize> = picks.take_while(|&frame| frame < block.frames()).collect();
            sample.pick(taken, block, &picks);
            (before, taken) = (before + block.frames(), taken + picks.len());
        }
        sample
    }
}

impl dyn Signals + '_ {
    /// Up to `frames` [`stratified`] frames.
    pub fn scattered(&self, frames: usize) -> Result<Block, ReadError> {
        let (step, starts) = (self.frames().div_ceil(frames).max(1), self.starts());
        let parts = self.fold(16, Scatter::default, |part, index, block, (): &mut ()| {
            part.push(block, starts[index], step);
        })?;
        (&Scatter::gather(parts, self) as &dyn Signals).joined()
    }

    /// The frames of `spans`, end to end.
    pub fn take(&self, spans: &Spans) -> Result<Block, ReadError> {
        (&Selection::new(self, spans) as &dyn Signals).joined()
    }
}

/// Some frames of other signals, as signals. Nothing is stored.
pub struct Selection<'a> {
    source: &'a dyn Signals,
    /// Each block of the source that has frames to give, and which they are.
    pieces: Vec<(usize, Vec<Range<usize>>)>,
}

impl<'a> Selection<'a> {
    /// `spans` count the frames of `source`, from 0 and without its gaps.
    pub fn new(source: &'a dyn Signals, spans: &Spans) -> Self {
        let starts = source.starts();
        let kept = |index: usize| spans.in_block(starts[index], source.length(index));
        let pieces = (0..source.blocks()).map(|index| (index, Vec::from_iter(kept(index))));
        Self {
            source,
            pieces: pieces.filter(|(_, kept)| !kept.is_empty()).collect(),
        }
    }

    /// Reads block `index` into `scratch.block`, where it may be changed.
    pub fn copy(&self, index: usize, scratch: &mut Scratch) -> Result<(), ReadError> {
        let (index, kept) = &self.pieces[index];
        self.source.pick(*index, kept, scratch)
    }
}

impl Signals for Selection<'_> {
    fn origin(&self) -> &[f64] {
        self.source.origin()
    }

    fn blocks(&self) -> usize {
        self.pieces.len()
    }

    fn length(&self, index: usize) -> usize {
        self.pieces[index].1.iter().map(Range::len).sum()
    }

    fn read<'a>(&'a self, index: usize, scratch: &'a mut Scratch) -> Result<&'a Block, ReadError> {
        let block = self.pieces[index].0;
        if self.length(index) == self.source.length(block) {
            return self.source.read(block, scratch);
        }
        self.copy(index, scratch)?;
        Ok(&scratch.block)
    }

    fn pick(
        &self,
        index: usize,
        kept: &[Range<usize>],
        scratch: &mut Scratch,
    ) -> Result<(), ReadError> {
        match self.pieces[index].0 {
            block if self.length(index) == self.source.length(block) => {
                self.source.pick(block, kept, scratch)
            }
            _ => scratch.pick_from_whole(self, index, kept),
        }
    }
}
