//! Artefacts under mains hum.
//!
//! Strong hum takes two sources for itself. A blink that leaks into them hardly changes their
//! shape, so the fit leaves it there, spread thin. With the hum averaged out, a second separation
//! of those few sources gathers it into one.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::background::has_bursts;
use super::{Correction, Traces, glitches, mean};
use crate::entropy::mean_and_sigma;
use crate::methods::linear::unmix;
use crate::model::{Kind, Linear};
use crate::recording::{Block, Projection};

/// The frequencies of the mains, in hertz.
const MAINS: [f64; 2] = [50.0, 60.0];
/// A source is hum if less than this share of its deviation is anything else.
const NOT_HUM: f64 = 0.5;

impl Traces {
    /// `trace` averaged over a cycle of each mains frequency, which cancels hum and its
    /// harmonics and keeps blinks and heartbeats.
    pub(super) fn without_hum(&self, trace: &[f32]) -> Vec<f32> {
        let mut trace = trace.to_vec();
        for hertz in MAINS {
            let cycle = ((self.sample_rate / hertz).round() as usize).clamp(1, trace.len());
            let (mut average, share) = (mean(&trace[..cycle]), (cycle as f64).recip());
            for at in 0..trace.len() - cycle {
                let change = (f64::from(trace[at + cycle]) - f64::from(trace[at])) * share;
                trace[at] = average as f32;
                average += change;
            }
            trace.truncate((trace.len() - cycle).max(1));
        }
        trace
    }

    /// Whether `source` comes in bursts once its hum is averaged out.
    pub fn bursts_under_hum(&self, source: usize) -> bool {
        let trace = self.prepared(&self.rows[source..][..1], true);
        has_bursts(&self.without_hum(trace.row(0)), self.second)
    }

    /// The sources that are mostly hum.
    pub fn humming(&self) -> Vec<usize> {
        let is_hum = |source: &usize| {
            let trace = self.prepared(&self.rows[*source..][..1], self.drifts);
            let sigma = |trace: &[f32]| mean_and_sigma(trace).1;
            sigma(&self.without_hum(trace.row(0))) < NOT_HUM * sigma(trace.row(0))
        };
        (0..self.sources).filter(is_hum).collect()
    }
}

impl Correction<'_> {
    /// Separates `sources` again without their hum, here and in `traces`, and tells whether it
    /// could. Each result takes the place of the source that it is most like. They all
    /// carry hum now, so only their bursts can be taken.
    pub fn separate_again(&mut self, sources: &[usize], traces: &mut Traces) -> bool {
        let Kind::Linear(model) = self.kind.to_mut() else {
            return false;
        };
        let rows = sources
            .iter()
            .map(|&source| traces.source(source).to_vec())
            .collect_vec();
        let levelled = traces.prepared(&rows, traces.drifts);
        let smooth = levelled
            .rows()
            .map(|row| traces.without_hum(row))
            .collect_vec();
        let Ok(again) = unmix(&Block::from_rows(&smooth), sources.len(), 0) else {
            return false;
        };
        let order = closest(&again, &smooth);
        let unmixing = again.unmixing.select_rows(&order);
        let weights = &unmixing * model.unmixing.select_rows(sources);
        let patterns = model.mixing.select_columns(sources) * again.mixing.select_columns(&order);
        let separated = Projection::new(&unmixing).of(&Block::from_rows(&rows));
        for (index, &source) in sources.iter().enumerate() {
            model.unmixing.set_row(source, &weights.row(index));
            model.mixing.set_column(source, &patterns.column(index));
            traces.rows[source].copy_from_slice(separated.row(index));
        }
        self.humming = sources.to_vec();
        if let Some(limits) = &mut traces.glitch_limits {
            *limits = glitches::limits(&traces.rows[..traces.sources]);
        }
        true
    }
}

/// For each of the signals that `model` was fitted to, a source of its own that correlates with
/// it, the clearest pairs first.
fn closest(model: &Linear, signals: &[Vec<f32>]) -> Vec<usize> {
    let sigma = |row: &[f32]| mean_and_sigma(row).1;
    let sources = Projection::new(&model.unmixing).of(&Block::from_rows(signals));
    let (old, new) = (
        signals.iter().map(|row| sigma(row)).collect_vec(),
        sources.rows().map(sigma).collect_vec(),
    );
    let size = signals.len();
    let weights = DMatrix::from_fn(size, size, |source, signal| {
        model.mixing[(signal, source)] * new[source] / old[signal]
    });
    let mut pairs = (0..size).cartesian_product(0..size).collect_vec();
    pairs.sort_by(|&a, &b| weights[a].abs().total_cmp(&weights[b].abs()));
    let mut rows = vec![0; size];
    while let Some((row, column)) = pairs.pop() {
        rows[column] = row;
        pairs.retain(|pair| pair.0 != row && pair.1 != column);
    }
    rows
}
