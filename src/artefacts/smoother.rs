//! Mains hum averaged out of one source, with no delay and no ringing at the ends.

use super::stages::Chain;
use crate::recording::{Block, Stream};

/// Moving averages a little shorter and a little longer than a cycle of the hum, two of each.
#[derive(Clone)]
pub struct Smoother {
    widths: [usize; 4],
    /// The samples that the next outputs still need.
    waiting: Vec<f32>,
    /// The latest output. The ends, where no window fits, repeat the nearest one.
    last: Option<f32>,
}

impl Smoother {
    /// For hum with `cycle` samples in a period.
    pub fn new(cycle: f64) -> Self {
        let (short, long) = (cycle.floor() as usize, cycle.ceil() as usize);
        Self {
            widths: [short, long, short, long],
            waiting: Vec::new(),
            last: None,
        }
    }

    pub fn applied_to(&self, trace: &[f32]) -> Vec<f32> {
        Chain::new(vec![Box::new(self.clone())]).run(trace.to_vec(), true)
    }

    /// The samples that an output needs on each side.
    fn reach(&self) -> usize {
        self.widths[0] + self.widths[1] - 2
    }
}

impl Stream for Smoother {
    fn push(&mut self, input: &Block, output: &mut Block) {
        self.waiting.extend_from_slice(input.row(0));
        let mut values: Vec<f64> = self.waiting.iter().copied().map(f64::from).collect();
        for width in self.widths {
            let mean = |window: &[f64]| window.iter().sum::<f64>() / width as f64;
            values = values.windows(width).map(mean).collect();
        }
        self.waiting.drain(..values.len());
        let start = values.first().filter(|_| self.last.is_none());
        let start = start.into_iter().cycle().take(self.reach());
        let values: Vec<f32> = start.chain(&values).map(|&value| value as f32).collect();
        self.last = values.last().copied().or(self.last);
        *output = Block::from_rows(&[values]);
    }

    fn finish(&mut self, output: &mut Block) {
        let rest = match self.last {
            Some(last) => vec![last; self.reach()],
            None => std::mem::take(&mut self.waiting),
        };
        *output = Block::from_rows(&[rest]);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hum_goes_and_a_slope_stays_in_place_wherever_the_blocks_are_cut() {
        let hum = |t: usize| 1000.0 * (std::f64::consts::TAU * 0.24 * t as f64).sin() as f32;
        let trace: Vec<f32> = (0..500).map(|t| t as f32 + hum(t)).collect();
        let smoother = Smoother::new(250.0 / 60.0);
        let whole = smoother.applied_to(&trace);
        assert_eq!(whole.len(), 500);
        assert!((0..500).all(|t| (whole[t] - t.clamp(7, 492) as f32).abs() < 0.1));

        let mut chain = Chain::new(vec![Box::new(smoother)]);
        let pieces = trace
            .chunks(5)
            .flat_map(|piece| chain.run(piece.to_vec(), false));
        let mut cut: Vec<f32> = pieces.collect();
        cut.extend(chain.run(Vec::new(), true));
        assert_eq!(cut, whole);
    }
}
