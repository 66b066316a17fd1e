//! A glitch shows in every source. Subtracting one of them would copy it into every channel, so
//! the sources are held steady across it.

use super::quantile;
use crate::recording::Block;

/// A jump this many times a source's 99th percentile is far out.
const FAR: f32 = 12.0;
/// Jumps that are sampled for that percentile.
const SAMPLED: usize = 4096;
/// A change that lasts longer than this is a step, and is followed.
const LONGEST: usize = 8;

/// The far jump of each of `sources`.
pub fn limits(sources: &Block) -> Vec<f32> {
    let limit = |row: &[f32]| {
        let pairs = row.windows(2).step_by(row.len().div_ceil(SAMPLED));
        let jumps = pairs.map(|pair| (pair[1] - pair[0]).abs());
        FAR * quantile(jumps.chain([0.0]).collect(), 0.99)
    };
    sources.rows().map(limit).collect()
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

    /// Mends the next block, and tells whether there was anything to mend.
    pub fn apply(&mut self, block: &mut Block) -> bool {
        let (count, mut mended) = (self.limits.len(), false);
        let mut rows: Vec<&mut [f32]> = block.rows_mut().collect();
        for frame in 0..rows.first().map_or(0, |row| row.len()) {
            let jumps = rows.iter().zip(&self.last).zip(&self.limits);
            let far = jumps.filter(|((row, last), limit)| (row[frame] - **last).abs() > **limit);
            if far.count() >= (count / 2).max(3) && self.held < LONGEST {
                for (row, &last) in rows.iter_mut().zip(&self.last) {
                    row[frame] = last;
                }
                (self.held, mended) = (self.held + 1, true);
            } else {
                self.last.clear();
                self.last.extend(rows.iter().map(|row| row[frame]));
                self.held = 0;
            }
        }
        mended
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_spike_in_every_source_is_bridged_and_a_click_in_one_is_not() {
        let mut block = Block::from_rows(&[
            [1.0, 90.0, 2.0, 90.0],
            [3.0, 90.0, 4.0, 5.0],
            [6.0, 90.0, 7.0, 8.0],
        ]);
        assert!(Bridge::new(vec![10.0; 3]).apply(&mut block));
        assert_eq!(block.row(0), [1.0, 1.0, 2.0, 90.0]);
        assert_eq!(block.row(2), [6.0, 6.0, 7.0, 8.0]);
    }
}
