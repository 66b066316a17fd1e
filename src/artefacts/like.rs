//! The sources that follow a channel.
//!
//! A fitted channel is a sum of the sources, so some always correlate with it. A source counts
//! only if it also looks like an artefact, and the less it does, the closer it must follow.

use rayon::prelude::*;

use super::{Traces, mean};
use crate::dsp::filter::{ABREAST, HighPass};
use crate::entropy::mean_and_sigma;
use crate::methods::statistics::Statistics;
use crate::recording::Block;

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
    let [(mean_a, sigma_a), (mean_b, sigma_b)] = [a, b].map(mean_and_sigma);
    let (centre_a, centre_b) = (mean_a as f32, mean_b as f32);
    let (gain_a, gain_b) = (sigma_a.recip() as f32, sigma_b.recip() as f32);
    let product = |(a, b): (&f32, &f32)| (a - centre_a) * gain_a * ((b - centre_b) * gain_b);
    let correlation = mean(&Vec::from_iter(a.iter().zip(b).map(product)));
    if correlation.is_finite() {
        correlation
    } else {
        0.0
    }
}

impl Traces {
    /// Some `rows`, high-passed if there is `drift`.
    pub(super) fn prepared(&self, rows: &[Vec<f32>], drift: bool) -> Block {
        let mut block = Block::from_rows(rows);
        if drift {
            HighPass::new(self.second.recip()).apply(&mut block, 0..rows[0].len());
        }
        block
    }

    /// How each source follows `reference`, the closest first.
    pub fn matches(&self, reference: &Reference) -> Vec<Match> {
        let kurtosis = |trace: &[f32]| Statistics::of(trace).kurtosis();
        let lead = &self.rows[self.sources + reference.row..][..1];
        let filtered = self.prepared(lead, true);
        // A lead that was not fitted may drift alone, which shows once its events stand out.
        let drift = self.drifts
            || !reference.fitted && kurtosis(filtered.row(0)) > EVENTFUL.max(kurtosis(&lead[0]));
        let plain = if drift { filtered.row(0) } else { &lead[0] };
        let smooth = self.without_hum(plain);
        let under_hum = !self.audio && kurtosis(&smooth) > EVENTFUL.max(kurtosis(plain));
        let channel = if under_hum { &smooth } else { plain };

        let compare = |source: usize, trace: &[f32]| {
            let smooth = under_hum.then(|| self.without_hum(trace));
            let trace = smooth.as_deref().unwrap_or(trace);
            let (correlation, kurtosis) = (correlation(trace, channel), kurtosis(trace));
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
        let group = |(index, rows): (usize, &[Vec<f32>])| {
            let traces = self.prepared(rows, drift);
            let numbered = (index * ABREAST..).zip(traces.rows());
            Vec::from_iter(numbered.map(|(source, trace)| compare(source, trace)))
        };
        let groups = self.rows[..self.sources].par_chunks(ABREAST).enumerate();
        let mut matches: Vec<Match> = groups.flat_map_iter(group).collect();
        matches.sort_by(|a, b| b.correlation.abs().total_cmp(&a.correlation.abs()));
        matches
    }
}
