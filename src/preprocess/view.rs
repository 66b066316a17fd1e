//! A recording as screening leaves it: its valid frames, with the segments brought to one level.

use std::ops::Range;

use itertools::Itertools;
use nalgebra::DVector;

use super::{ChannelState, Screening};
use crate::dsp::filter::HighPass;
use crate::numeric::quantile::sum;
use crate::recording::sampling::Selection;
use crate::recording::{Block, ReadError, Scratch, Signals, Spans, Stored};

/// Some frames of a recording. Each segment has lost its own offset, and dead channels are flat.
pub struct View<'a> {
    /// Which frames of the recording these are.
    pub spans: Spans,
    offsets: Vec<Vec<f32>>,
    selection: Selection<'a>,
    /// The frames of this view that come before each block, and before each join.
    starts: Vec<u64>,
    joins: Vec<u64>,
    dead: Vec<usize>,
}

impl<'a> View<'a> {
    /// The frames `spans` of `recording`.
    pub fn new(recording: &'a dyn Signals, screening: &Screening, spans: Spans) -> Self {
        let selection = Selection::new(recording, &spans);
        let joins = screening.joins.iter().copied().map(spans.rank()).collect();
        Self {
            starts: (&selection as &dyn Signals).starts(),
            dead: screening.channels_that_are(ChannelState::Dead),
            joins,
            spans,
            offsets: screening.offsets.clone(),
            selection,
        }
    }

    fn is_as_read(&self) -> bool {
        self.offsets.is_empty() && self.dead.is_empty()
    }

    /// A copy of these frames, through their [`Self::filter`].
    pub fn highpassed(&self, cutoff: f64) -> Result<Stored, ReadError> {
        let (mut blocks, mut filter) = (
            (self as &dyn Signals).map(Clone::clone)?,
            self.filter(cutoff),
        );
        blocks.iter_mut().for_each(|block| filter.apply(block));
        let origin = self.origin().to_vec();
        Ok(Stored { origin, blocks })
    }

    /// A high-pass filter at `cutoff` for these frames, which starts afresh at each join and after
    /// each gap of over a period.
    pub fn filter(&self, cutoff: f64) -> Filter {
        let gaps = self.spans.iter().tuple_windows();
        let long = gaps.filter(|(a, b)| (b.start - a.end) as f64 * cutoff > 1.0);
        let resumed = long.map(|(_, after)| after.start).map(self.spans.rank());
        Filter {
            restarts: resumed.merge(self.joins.iter().copied()).collect(),
            filter: HighPass::new(cutoff),
            before: 0,
        }
    }
}

impl Signals for View<'_> {
    fn origin(&self) -> &[f64] {
        self.selection.origin()
    }

    fn blocks(&self) -> usize {
        self.selection.blocks()
    }

    fn length(&self, index: usize) -> usize {
        self.selection.length(index)
    }

    fn read<'a>(&'a self, index: usize, scratch: &'a mut Scratch) -> Result<&'a Block, ReadError> {
        if self.is_as_read() {
            return self.selection.read(index, scratch);
        }
        self.selection.copy(index, scratch)?;
        let block = &mut scratch.block;
        level(block, self.starts[index], &self.joins, &self.offsets);
        (self.dead.iter()).for_each(|&channel| block.row_mut(channel).fill(0.0));
        Ok(block)
    }

    fn pick(
        &self,
        index: usize,
        kept: &[Range<usize>],
        scratch: &mut Scratch,
    ) -> Result<(), ReadError> {
        match self.is_as_read() {
            true => self.selection.pick(index, kept, scratch),
            false => scratch.pick_from_whole(self, index, kept),
        }
    }
}

/// The [`Screening::offsets`] of the valid frames of `recording`.
pub fn offsets(recording: &dyn Signals, screening: &Screening) -> Result<Vec<Vec<f32>>, ReadError> {
    if screening.joins.is_empty() {
        return Ok(Vec::new());
    }
    let mut view = View::new(recording, screening, screening.valid());
    view.offsets.clear();
    let parts =
        (&view as &dyn Signals).fold(16, Vec::new, |parts, index, block, (): &mut ()| {
            for (segment, frames) in cut(&view.joins, view.starts[index], block.frames()) {
                let sums = block.rows().map(|row| sum(&row[frames.clone()]));
                parts.push((
                    segment,
                    frames.len(),
                    DVector::from_iterator(block.channels(), sums),
                ));
            }
        })?;
    let mut segments = vec![(0, DVector::zeros(recording.channels())); view.joins.len() + 1];
    for (segment, frames, sums) in parts.into_iter().flatten() {
        segments[segment].0 += frames;
        segments[segment].1 += sums;
    }
    let overall = segments.iter().map(|s| &s.1).sum::<DVector<f64>>() / view.frames() as f64;
    let offset = |(frames, sums): (usize, DVector<f64>)| {
        let offset = (sums - &overall * frames as f64) / frames.max(1) as f64;
        offset.iter().map(|&x| x as f32).collect()
    };
    Ok(segments.into_iter().map(offset).collect())
}

/// The pieces into which `cuts` divide `frames` frames from `start` on, each with the number of
/// cuts up to its first frame.
pub fn cut(cuts: &[u64], start: u64, frames: usize) -> impl Iterator<Item = (usize, Range<usize>)> {
    let first = cuts.partition_point(|&cut| cut <= start);
    let inside = cuts[first..].iter().map(move |cut| (cut - start) as usize);
    let edges = [0]
        .into_iter()
        .chain(inside.take_while(move |&cut| cut < frames));
    let pieces = edges.chain([frames]).tuple_windows();
    (first..).zip(pieces.map(|(from, to)| from..to))
}

/// Takes each segment's `levels` off `block`, whose first frame is `start`.
pub fn level(block: &mut Block, start: u64, joins: &[u64], levels: &[Vec<f32>]) {
    for (segment, frames) in cut(joins, start, block.frames()) {
        for (row, level) in block
            .rows_mut()
            .zip(levels.get(segment).into_iter().flatten())
        {
            row[frames.clone()].iter_mut().for_each(|x| *x -= level);
        }
    }
}

/// A high-pass filter for the frames of a [`View`], or for what is made of them.
#[derive(Clone)]
pub struct Filter {
    filter: HighPass,
    restarts: Vec<u64>,
    before: u64,
}

impl Filter {
    /// Filters the next frames.
    pub fn apply(&mut self, block: &mut Block) {
        for (_, frames) in cut(&self.restarts, self.before, block.frames()) {
            let first = self.before + frames.start as u64;
            if self.restarts.binary_search(&first).is_ok() {
                self.filter.restart();
            }
            self.filter.apply(block, frames);
        }
        self.before += block.frames() as u64;
    }
}
