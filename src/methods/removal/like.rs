//! The sources that follow a channel.
//!
//! A fitted channel is a sum of the sources, so some always correlate with it. A source counts
//! only if it also looks like an artefact, and the less it does, the closer it must follow.

use rayon::prelude::*;

use super::{Traces, mean};
use crate::methods::statistics::Statistics;
use crate::recording::Block;
use crate::recording::filter::HighPass;

/// The excess kurtosis from which a channel has events, as blinks and heartbeats give it.
const EVENTFUL: f64 = 2.0;

/// A channel that shows an artefact.
pub struct Reference {
    /// Its place among the channels of the traces.
    pub row: usize,
    /// Whether the model reads it.
    pub fitted: bool,
}

/// How one source follows a channel.
#[derive(Clone, Copy)]
pub struct Match {
    pub source: usize,
    pub correlation: f64,
    pub kurtosis: f64,
    /// Whether it carries the channel's artefact.
    pub follows: bool,
    /// Whether the two were compared with mains hum averaged out.
    pub under_hum: bool,
}

/// The correlation that a source of this `kurtosis` needs. Brain sources reach 0.6 with the
/// channel above them at a kurtosis of 4, and 0.85 when they are close to Gaussian.
fn needed(kurtosis: f64, fitted: bool) -> f64 {
    match fitted {
        _ if kurtosis >= 7.0 => 0.35,
        // A hum, a motor or a switch.
        _ if kurtosis <= -1.0 => 0.5,
        true if kurtosis < EVENTFUL => 0.95,
        true => 0.65,
        false if kurtosis < EVENTFUL => 0.7,
        false => 0.35,
    }
}

fn correlation(a: &[f32], b: &[f32]) -> f64 {
    let (mean_a, mean_b, mut sums) = (mean(a), mean(b), [0.0; 3]);
    for (&a, &b) in a.iter().zip(b) {
        let (a, b) = (f64::from(a) - mean_a, f64::from(b) - mean_b);
        sums = [sums[0] + a * b, sums[1] + a * a, sums[2] + b * b];
    }
    let correlation = sums[0] / (sums[1] * sums[2]).sqrt();
    if correlation.is_finite() {
        correlation
    } else {
        0.0
    }
}

impl Traces {
    /// Row `row`, high-passed if there is `drift`.
    fn prepared(&self, row: usize, drift: bool) -> Vec<f32> {
        let mut block = Block::from_rows(&[self.rows.row(row)]);
        if drift {
            HighPass::new(self.second.recip()).apply(&mut block);
        }
        block.row(0).to_vec()
    }

    /// How each source follows `reference`, the closest first.
    pub fn matches(&self, reference: &Reference) -> Vec<Match> {
        let kurtosis = |trace: &[f32]| Statistics::of(trace).kurtosis();
        let row = self.sources + reference.row;
        // A lead that was not fitted may drift alone, which shows once its events stand out.
        let drift = self.drifts
            || !reference.fitted
                && kurtosis(&self.prepared(row, true)) > EVENTFUL.max(kurtosis(self.rows.row(row)));
        let plain = self.prepared(row, drift);
        let smooth = self.without_hum(&plain);
        let under_hum = !self.audio && kurtosis(&smooth) > EVENTFUL.max(kurtosis(&plain));
        let channel = if under_hum { smooth } else { plain };

        let compare = |source: usize| {
            let mut trace = self.prepared(source, drift);
            if under_hum {
                trace = self.without_hum(&trace);
            }
            let (correlation, kurtosis) = (correlation(&trace, &channel), kurtosis(&trace));
            // Every sound is peaked, so that says nothing.
            let needed = match self.audio {
                true => needed(0.0, false),
                false => needed(kurtosis, reference.fitted),
            };
            Match {
                source,
                correlation,
                kurtosis,
                follows: correlation.abs() >= needed,
                under_hum,
            }
        };
        let mut matches: Vec<Match> = (0..self.sources).into_par_iter().map(compare).collect();
        matches.sort_by(|a, b| b.correlation.abs().total_cmp(&a.correlation.abs()));
        matches
    }
}
