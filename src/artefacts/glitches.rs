//! A glitch shows in every source. Subtracting one of them would copy it into every channel, so
//! the sources are held steady across it.

use std::ops::Range;

use super::quantile;
use crate::recording::tiles::TILE;

/// A jump this many times a source's 99th percentile is far out.
const FAR: f32 = 12.0;
/// Jumps that are sampled for that percentile.
const SAMPLED: usize = 4096;
/// A change that lasts longer than this is a step, and is followed.
const LONGEST: usize = 8;

/// The far jump of each of `sources`.
pub fn limits(sources: &[Vec<f32>]) -> Vec<f32> {
    let limit = |row: &Vec<f32>| {
        let pairs = row.windows(2).step_by(row.len().div_ceil(SAMPLED));
        let jumps = pairs.map(|pair| (pair[1] - pair[0]).abs());
        FAR * quantile(jumps.chain([0.0]).collect(), 0.99)
    };
    sources.iter().map(limit).collect()
}

/// Repeats the last sound frame in place of one in which most sources jump far. A real event,
/// however sharp, belongs to one source or a few.
pub struct Bridge {
    limits: Vec<f32>,
    /// The last frame given out, and how often it has been repeated.
    last: Vec<f32>,
    held: usize,
}

impl Bridge {
    pub fn new(limits: Vec<f32>) -> Self {
        Self {
            limits,
            last: Vec::new(),
            held: 0,
        }
    }

    /// Mends the next frames of each source, and tells whether there was anything to mend.
    pub fn apply(&mut self, mut rows: Vec<&mut [f32]>) -> bool {
        let (frames, mut mended) = (rows.first().map_or(0, |row| row.len()), false);
        for start in (0..frames).step_by(TILE) {
            let end = frames.min(start + TILE);
            mended |= self.step(&mut rows, start);
            if self.held == 0 && self.is_calm(&rows, start..end) {
                self.follow(&rows, end - 1);
            } else {
                (start + 1..end).for_each(|frame| mended |= self.step(&mut rows, frame));
            }
        }
        mended
    }

    /// The number of sources that must jump together.
    fn most(&self) -> usize {
        (self.limits.len() / 2).max(3)
    }

    /// Whether too few sources jump anywhere in `frames` for a glitch to be there.
    fn is_calm(&self, rows: &[&mut [f32]], frames: Range<usize>) -> bool {
        let jumps = |(row, limit): &(&&mut [f32], &f32)| {
            let row = &row[frames.clone()];
            let pairs = row.iter().zip(&row[1..]);
            pairs.fold(false, |any, (a, b)| any | ((b - a).abs() > **limit))
        };
        rows.iter().zip(&self.limits).filter(jumps).count() < self.most()
    }

    /// Mends one frame if it needs it, and tells whether it did.
    fn step(&mut self, rows: &mut [&mut [f32]], frame: usize) -> bool {
        let jumps = rows.iter().zip(&self.last).zip(&self.limits);
        let far = jumps.filter(|((row, last), limit)| (row[frame] - **last).abs() > **limit);
        if far.count() < self.most() || self.held == LONGEST {
            self.follow(rows, frame);
            return false;
        }
        for (row, &last) in rows.iter_mut().zip(&self.last) {
            row[frame] = last;
        }
        self.held += 1;
        true
    }

    fn follow(&mut self, rows: &[&mut [f32]], frame: usize) {
        self.last.clear();
        self.last.extend(rows.iter().map(|row| row[frame]));
        self.held = 0;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::Block;

    #[test]
    fn a_spike_in_every_source_is_bridged_and_a_click_in_one_is_not() {
        let mut block = Block::from_rows(&[
            [1.0, 90.0, 2.0, 90.0],
            [3.0, 90.0, 4.0, 5.0],
            [6.0, 90.0, 7.0, 8.0],
        ]);
        assert!(Bridge::new(vec![10.0; 3]).apply(block.rows_mut().collect()));
        assert_eq!(block.row(0), [1.0, 1.0, 2.0, 90.0]);
        assert_eq!(block.row(2), [6.0, 6.0, 7.0, 8.0]);
    }
}
