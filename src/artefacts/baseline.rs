//! The drift under a source, which belongs to the electrodes and stays in the recording.
//!
//! The source is averaged in short cells. A line through the cells around each one gives the
//! baseline there, also at the ends, where a filter would ring.

use std::f64::consts::PI;

use itertools::Itertools;

use super::stages::Chain;
use super::{mean, quantile};
use crate::dsp::stft::Stft;
use crate::dsp::welch::welch;
use crate::numeric::quantile::median;
use crate::recording::sampling::thinned;
use crate::recording::{Block, Stream};

/// The length of a cell, in seconds.
const CELL: f64 = 0.25;
/// The cells on each side of a line's centre, under bursts and under a steady source.
const BURST_REACH: usize = 12;
const STEADY_REACH: usize = 24;
/// The same under a glance, which may be held for seconds.
const GLANCE_REACH: usize = 20;
/// Cells this many times shorter resolve a blink.
const FINER: usize = 8;
/// A slow wave is the source's own if it has this many cycles, and its power stands this far above
/// that of the frequencies beside it.
const FEWEST_CYCLES: usize = 6;
const PROMINENT: f64 = 50.0;
/// The longest stretch, in cells, that is searched for such a wave.
const MOST_CELLS: usize = 1 << 12;
/// A switch has up to this many steps between its levels, which make up this share of its range.
const MOST_STEPS: usize = 3;
const STEPPED: f32 = 0.85;

/// How to find a baseline.
#[derive(Clone, Copy)]
pub struct Baseline {
    /// The samples in a cell.
    cell: usize,
    reach: usize,
    /// The cells from one knot of the baseline to the next.
    hop: usize,
    /// Whether the line passes through the middle cells, so that bursts do not lift it.
    robust: bool,
}

impl Baseline {
    pub fn under_bursts(second: f64) -> Self {
        Self {
            cell: (CELL * second) as usize,
            reach: BURST_REACH,
            hop: 1,
            robust: true,
        }
    }

    /// Slower, and through cells so short that a blink lifts none beside it.
    pub fn under_glances(second: f64) -> Self {
        let long = (CELL * second) as usize;
        let cell = (long / FINER).max(1);
        Self {
            cell,
            reach: GLANCE_REACH * long / cell,
            hop: long / cell,
            robust: true,
        }
    }

    /// A baseline too slow to follow any regular wave in `trace`, such as breathing.
    pub fn under_steady(trace: &[f32], second: f64) -> Self {
        let cell = (CELL * second) as usize;
        let cells: Vec<f64> = trace
            .chunks_exact(cell)
            .map(mean)
            .take(MOST_CELLS)
            .collect();
        // A Hann window that is a whole number of periods long averages a wave away.
        let reach = slowest_period(&cells).map_or(0, |period| (2.0 * period).round() as usize);
        Self {
            cell,
            reach: reach.max(STEADY_REACH),
            hop: 1,
            robust: false,
        }
    }

    /// Whether it was made slower for a wave.
    pub fn spans_a_wave(self) -> bool {
        self.reach > STEADY_REACH
    }

    /// The stream that takes it off one row.
    pub fn stream(self) -> Box<dyn Stream> {
        Box::new(Leveller {
            baseline: self,
            means: Vec::new(),
            waiting: Vec::new(),
            done: 0,
        })
    }

    pub fn subtracted_from(self, trace: &[f32]) -> Vec<f32> {
        Chain::new(vec![self.stream()]).run(trace.to_vec(), true)
    }

    /// Its level at the start of cell `knot`, from the `means` of the cells so far.
    fn level(self, means: &[f64], knot: usize) -> f64 {
        let width = means.len().min(2 * self.reach);
        let first = knot.saturating_sub(self.reach).min(means.len() - width);
        let cells = &means[first..][..width];
        let (centre, half) = ((width - 1) as f64 / 2.0, width / 2);
        let at = (knot - first) as f64 - 0.5 - centre;
        let points = (0..).map(|index| f64::from(index) - centre).zip(cells);
        if half == 0 {
            cells[0]
        } else if self.robust {
            let rises = cells
                .iter()
                .zip(&cells[half..])
                .map(|(a, b)| (b - a) as f32);
            let slope = f64::from(quantile(rises.collect(), 0.5)) / half as f64;
            let levels = points.map(|(x, y)| (y + slope * (at - x)) as f32);
            quantile(levels.collect(), 0.5).into()
        } else {
            let mut sums = [0.0; 4];
            for (x, y) in points {
                let weight = (PI * x / width as f64).cos().powi(2);
                let terms = [1.0, *y, x * x, x * y];
                sums.iter_mut()
                    .zip(terms)
                    .for_each(|(sum, term)| *sum += weight * term);
            }
            sums[1] / sums[0] + at * sums[3] / sums[2]
        }
    }
}

/// Whether `trace` goes to and fro between a few levels, as a slow switch does and drift does not.
pub fn is_switched(trace: &[f32], second: f64) -> bool {
    let stretches = trace.chunks_exact(BURST_REACH * (CELL * second) as usize);
    let levels = stretches
        .map(|stretch| quantile(thinned(stretch, 64), 0.5))
        .collect_vec();
    let sorted = levels.iter().copied().sorted_by(f32::total_cmp);
    let gaps = sorted.tuple_windows().map(|(low, high)| (high - low, low));
    let gaps = gaps.sorted_by(|a, b| b.0.total_cmp(&a.0)).collect_vec();
    let width = |gaps: &[(f32, f32)]| gaps.iter().map(|gap| gap.0).sum::<f32>();
    // A single step may as well be an electrode's.
    let sides = || {
        levels
            .iter()
            .map(|&level| level > gaps[0].1)
            .dedup()
            .count()
    };
    gaps.len() > 4 * MOST_STEPS
        && width(&gaps[..MOST_STEPS]) > STEPPED * width(&gaps)
        && sides() > 2
}

/// The period, in cells, of the slowest regular wave in `cells`.
fn slowest_period(cells: &[f64]) -> Option<f64> {
    // The steps of a random walk have a flat spectrum, from which a wave stands out.
    let steps: Vec<f32> = cells.array_windows().map(|[a, b]| (b - a) as f32).collect();
    let length = steps.len() & !1;
    if length < 8 * FEWEST_CYCLES {
        return None;
    }
    let powers = welch(&Stft::new(length), &steps[..length], length);
    let is_wave = |&bin: &usize| {
        let around = &powers[bin / 2..powers.len().min(2 * bin + 2 * FEWEST_CYCLES)];
        powers[bin] >= powers[bin + 1] && powers[bin] > PROMINENT * median(&mut around.to_vec())
    };
    let bin = (FEWEST_CYCLES..powers.len() - 1).find(is_wave)?;
    Some(length as f64 / bin as f64)
}

struct Leveller {
    baseline: Baseline,
    /// The mean of every whole cell so far.
    means: Vec<f64>,
    /// The samples from cell `done` on.
    waiting: Vec<f32>,
    done: usize,
}

impl Leveller {
    /// Gives out the samples of the cells before `end`.
    fn release(&mut self, end: usize, output: &mut Block) {
        let Baseline { cell, hop, .. } = self.baseline;
        let length = cell * hop;
        let count = (self.waiting.len()).min(end.saturating_sub(self.done) / hop * length);
        output.reshape(1, count);
        let mut reached = None;
        for (to, from) in output
            .row_mut(0)
            .chunks_mut(length)
            .zip(self.waiting.chunks(length))
        {
            let level = |knot: usize| self.baseline.level(&self.means, knot);
            let start = reached.unwrap_or_else(|| level(self.done));
            let slope = (*reached.insert(level(self.done + hop)) - start) / length as f64;
            for (index, (to, &from)) in to.iter_mut().zip(from).enumerate() {
                *to = (f64::from(from) - start - slope * (index as f64 + 0.5)) as f32;
            }
            self.done += hop;
        }
        self.waiting.drain(..count);
    }
}

impl Stream for Leveller {
    fn push(&mut self, input: &Block, output: &mut Block) {
        let Baseline { cell, reach, .. } = self.baseline;
        self.waiting.extend_from_slice(input.row(0));
        let fresh = &self.waiting[(self.means.len() - self.done) * cell..];
        self.means.extend(fresh.chunks_exact(cell).map(mean));
        let known = self.means.len();
        self.release(if known < 2 * reach { 0 } else { known - reach }, output);
    }

    fn finish(&mut self, output: &mut Block) {
        if self.means.is_empty() {
            self.means.push(mean(&self.waiting));
        }
        self.release(self.means.len() + self.baseline.hop, output);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bursts_on_a_slope_come_out_exactly_wherever_the_blocks_are_cut() {
        let burst = |t: usize| if t % 400 < 30 { 50.0 } else { 0.0 };
        let trace: Vec<f32> = (0..3010)
            .map(|t| 900.0 - 0.25 * t as f32 + burst(t))
            .collect();
        let baseline = Baseline::under_bursts(100.0);
        let whole = baseline.subtracted_from(&trace);
        assert!((0..3010).all(|t| (whole[t] - burst(t)).abs() < 1e-3));

        let mut chain = Chain::new(vec![baseline.stream()]);
        let pieces = trace
            .chunks(37)
            .flat_map(|piece| chain.run(piece.to_vec(), false));
        let mut cut: Vec<f32> = pieces.collect();
        cut.extend(chain.run(Vec::new(), true));
        assert_eq!(cut, whole);
    }

    #[test]
    fn a_slow_wave_is_not_taken_for_drift() {
        let wave = |t: usize| (2.0 * PI * 0.1 * t as f64 / 100.0).sin() as f32;
        let trace: Vec<f32> = (0..20_000).map(|t| 1e-3 * t as f32 + wave(t)).collect();
        let levelled = Baseline::under_steady(&trace, 100.0).subtracted_from(&trace);
        assert!((0..20_000).all(|t| (levelled[t] - wave(t)).abs() < 0.1));
    }
}
