//! A high-pass filter.

use std::f64::consts::{PI, SQRT_2};

use super::Block;

/// Channels filtered side by side, so that their recursions overlap in the processor.
const ABREAST: usize = 4;

/// A second-order Butterworth high-pass filter, alike on every channel.
pub struct HighPass {
    cutoff: f64,
    gain: f64,
    feedback: [f64; 2],
    /// For each channel, its last two inputs and outputs.
    states: Vec<[f64; 4]>,
    next_frame: Option<u64>,
}

impl HighPass {
    /// `cutoff` is in cycles a sample, under one half.
    pub fn new(cutoff: f64) -> Self {
        let warped = (PI * cutoff).tan();
        let gain = 1.0 / (1.0 + SQRT_2 * warped + warped * warped);
        let feedback = [
            2.0 * (1.0 - warped * warped),
            SQRT_2 * warped - 1.0 - warped * warped,
        ];
        Self {
            cutoff,
            gain,
            feedback: feedback.map(|term| term * gain),
            states: Vec::new(),
            next_frame: None,
        }
    }

    /// Filters the next block. At the start, and after a gap of more than a period of the cutoff,
    /// the filter acts as if the first frame had always been there, so no offset rings.
    pub fn apply(&mut self, block: &mut Block) {
        if block.frames() == 0 {
            return;
        }
        let gap = self
            .next_frame
            .map(|next| next.abs_diff(block.start) as f64);
        if gap.is_none_or(|frames| frames * self.cutoff > 1.0) {
            self.states = block
                .rows()
                .map(|row| [row[0].into(), row[0].into(), 0.0, 0.0])
                .collect();
        }
        self.next_frame = Some(block.start + block.frames() as u64);

        let frames = block.frames();
        let mut rows: Vec<&mut [f32]> = block.rows_mut().collect();
        for (rows, states) in rows
            .chunks_mut(ABREAST)
            .zip(self.states.chunks_mut(ABREAST))
        {
            for frame in 0..frames {
                for (row, state) in rows.iter_mut().zip(&mut *states) {
                    let (x, [x1, x2, y1, y2]) = (f64::from(row[frame]), *state);
                    let y = self.gain * (x - 2.0 * x1 + x2)
                        + self.feedback[1] * y2
                        + self.feedback[0] * y1;
                    *state = [x, x1, y, y1];
                    row[frame] = y as f32;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_gain_is_butterworths() {
        for ratio in [0.25, 1.0, 4.0] {
            let tone = |t: usize| 5.0 + (2.0 * PI * 0.005 * ratio * t as f64).sin() as f32;
            let mut block = Block::from_rows(&[(0..8000).map(tone).collect::<Vec<_>>()]);
            HighPass::new(0.005).apply(&mut block);
            let power = block.row(0)[4000..]
                .iter()
                .map(|&y| f64::from(y * y))
                .sum::<f64>()
                / 2000.0;
            assert!(
                (power * (1.0 + ratio.powi(-4)) - 1.0).abs() < 0.01,
                "{ratio}: {power}"
            );
        }
    }
}
