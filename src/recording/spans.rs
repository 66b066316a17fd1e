//! Sets of frames.

use std::ops::Range;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

/// Frames, as ranges that are in order and neither empty nor adjoining.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<[u64; 2]>", into = "Vec<[u64; 2]>")]
pub struct Spans(Vec<Range<u64>>);

impl Spans {
    /// The first `count` frames.
    pub fn first(count: u64) -> Self {
        std::iter::once(0..count).collect()
    }

    /// The ranges, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Range<u64>> + Clone {
        self.0.iter().cloned()
    }

    /// Whether there are no frames.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of frames.
    pub fn frames(&self) -> u64 {
        self.iter().map(|span| span.end - span.start).sum()
    }

    /// The parts of the ranges that lie in `window`.
    pub fn within(&self, window: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let ahead = &self.0[self.0.partition_point(|span| span.end <= window.start)..];
        let cut = move |span: &Range<u64>| span.start.max(window.start)..span.end.min(window.end);
        ahead.iter().map(cut).take_while(|span| !span.is_empty())
    }

    /// The same, as indices into a block of `frames` frames that begins at `start`.
    pub fn in_block(&self, start: u64, frames: usize) -> impl Iterator<Item = Range<usize>> {
        let spans = self.within(start..start + frames as u64);
        spans.map(move |span| (span.start - start) as usize..(span.end - start) as usize)
    }

    /// These frames, less those of `other`.
    pub fn without(&self, other: &Self) -> Self {
        let edges = other.iter().flat_map(|span| [span.start, span.end]);
        let gaps = [0].into_iter().chain(edges).chain([u64::MAX]).tuples();
        gaps.flat_map(|(start, end)| self.within(start..end))
            .collect()
    }

    /// A function that tells how many of these frames come before a position.
    pub fn rank(&self) -> impl Fn(u64) -> u64 {
        let mut before = vec![0];
        for span in self.iter() {
            before.push(before[before.len() - 1] + span.end - span.start);
        }
        move |position| {
            let index = self.0.partition_point(|span| span.end <= position);
            let inside = |span: &Range<u64>| position.saturating_sub(span.start);
            before[index] + self.0.get(index).map_or(0, inside)
        }
    }

    /// The [ranks](Self::rank) of `some` of these frames.
    pub fn ranks(&self, some: &Self) -> Self {
        let rank = self.rank();
        some.iter()
            .map(|span| rank(span.start)..rank(span.end))
            .collect()
    }

    /// Those of these frames whose [ranks](Self::rank) are `ranks`.
    pub fn select(&self, ranks: &Self) -> Self {
        let (mut chosen, mut before) = (Vec::new(), 0);
        for Range { start, end } in self.iter() {
            let placed = |part: Range<u64>| part.start - before + start..part.end - before + start;
            chosen.extend(ranks.within(before..before + end - start).map(placed));
            before += end - start;
        }
        Self(chosen)
    }
}

impl FromIterator<Range<u64>> for Spans {
    /// The union of ranges in any order.
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let ranges = ranges.into_iter().filter(|range| !range.is_empty());
        let join = |a: Range<u64>, b: Range<u64>| match b.start <= a.end {
            true => Ok(a.start..a.end.max(b.end)),
            false => Err((a, b)),
        };
        let ranges = ranges.sorted_by_key(|range| range.start);
        Self(ranges.coalesce(join).collect())
    }
}

impl From<Vec<[u64; 2]>> for Spans {
    fn from(pairs: Vec<[u64; 2]>) -> Self {
        pairs.into_iter().map(|[start, end]| start..end).collect()
    }
}

impl From<Spans> for Vec<[u64; 2]> {
    fn from(spans: Spans) -> Self {
        spans.iter().map(|span| [span.start, span.end]).collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn spans_act_as_lists_of_frames(a: [[u8; 2]; 6], b: [[u8; 2]; 6], position: u8) {
            let spans = |pairs: [[u8; 2]; 6]| Spans::from(pairs.map(|pair| pair.map(u64::from)).to_vec());
            let list = |spans: &Spans| spans.iter().flatten().collect_vec();
            let (a, b) = (spans(a), spans(b));
            let (all, others) = (list(&a), list(&b));
            let rest = all.iter().copied().filter(|frame| !others.contains(frame));
            prop_assert_eq!(list(&a.without(&b)), rest.collect_vec());
            let chosen = others.iter().filter_map(|&rank| all.get(rank as usize).copied());
            prop_assert_eq!(list(&a.select(&b)), chosen.collect_vec());
            let before = all.partition_point(|&frame| frame < position.into());
            prop_assert_eq!(a.rank()(position.into()), before as u64);
        }
    }
}
