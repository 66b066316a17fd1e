//! Nonlinear recovery of sources, frame by frame and [`LANES`] frames at a time.

use fearless_simd::dispatch;

use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Lanes};
use crate::recording::{Block, Instant, Operator};

/// A way from channels to sources, frame by frame. A clone has working memory of its own.
pub trait Recovery: Clone + Send + Sync + 'static {
    /// Fills `sources`, which start at zero. `channels` are used up.
    fn recover(&mut self, channels: &mut [Lanes], sources: &mut [Lanes]);

    /// Applies this to some `channels` of each block.
    fn into_operator(self, channels: Vec<usize>, sources: usize) -> Operator {
        Operator::Instant(Box::new(InLanes {
            channels,
            sources,
            recovery: self,
        }))
    }
}

struct InLanes<R> {
    channels: Vec<usize>,
    sources: usize,
    recovery: R,
}

impl<R: Recovery> InLanes<R> {
    #[inline(always)]
    fn fill(&self, input: &Block, output: &mut Block) {
        let mut recovery = self.recovery.clone();
        let mut channels = vec![Lanes::ZERO; self.channels.len()];
        let mut sources = vec![Lanes::ZERO; self.sources];
        for first in (0..input.frames()).step_by(LANES) {
            // Zero, or NaN where a value is missing.
            let mut gaps = Lanes::ZERO;
            for (lanes, &channel) in channels.iter_mut().zip(&self.channels) {
                let values = Lanes::gather(input.row(channel)[first..].iter().map(|&x| x.into()));
                gaps += values * 0.0;
                *lanes = values.map(|x| if x.is_nan() { 0.0 } else { x });
            }
            sources.fill(Lanes::ZERO);
            recovery.recover(&mut channels, &mut sources);
            for (row, &lanes) in output.rows_mut().zip(&sources) {
                for (sample, value) in row[first..].iter_mut().zip((lanes + gaps).0) {
                    *sample = value as f32;
                }
            }
        }
    }
}

impl<R: Recovery> Instant for InLanes<R> {
    fn apply(&self, input: &Block, output: &mut Block) {
        output.reshape(self.sources, input.frames());
        output.start = input.start;
        dispatch!(cpu::level(), _simd => self.fill(input, output));
    }
}
