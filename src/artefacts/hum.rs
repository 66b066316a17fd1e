//! Artefacts under mains hum.
//!
//! Strong hum takes two sources for itself. A blink that leaks into them hardly changes their
//! shape, so the fit leaves it there, spread thin. With the hum averaged out, a second separation
//! of those few sources gathers it into one. The hum itself stays in the recording.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::background::has_bursts;
use super::smoother::Smoother;
use super::{Correction, Match, Traces, mean};
use crate::dsp::stft::Stft;
use crate::dsp::welch::welch;
use crate::entropy::mean_and_sigma;
use crate::methods::linear::unmix;
use crate::model::{Kind, Linear};
use crate::recording::{Block, Projection};

/// The frequencies of the mains, in hertz.
const MAINS: [f64; 2] = [50.0, 60.0];
/// A source is hum if most of its power is within this many hertz of the mains.
const LINE_WIDTH: f64 = 2.5;
/// The seconds of a source in which that is measured.
const MOST_SECONDS: usize = 32;
/// A source that correlates this well with a channel has gathered its artefact.
const GATHERED: f64 = 0.9;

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

    /// The samples in a cycle of the hum that `source` is mostly made of, if it is.
    fn hum_cycle(&self, source: usize) -> Option<f64> {
        let trace = self.prepared(&self.rows[source..][..1], true);
        let (trace, stft) = (trace.row(0), Stft::new(Stft::fast_length(self.second)));
        let step = stft.length().max(trace.len() / MOST_SECONDS);
        let powers = welch(&stft, trace, step);
        let hertz = |bin: usize| bin as f64 * self.sample_rate / stft.length() as f64;
        let dominates = |mains: &f64| {
            let line = (0..powers.len()).filter(|&bin| (hertz(bin) - mains).abs() < LINE_WIDTH);
            2.0 * line.map(|bin| powers[bin]).sum::<f64>() > powers.iter().sum()
        };
        MAINS
            .into_iter()
            .find(dominates)
            .map(|mains| self.sample_rate / mains)
    }

    /// Whether `source` comes in bursts once its hum is averaged out.
    fn bursts_under_hum(&self, source: usize) -> bool {
        let trace = self.prepared(&self.rows[source..][..1], true);
        has_bursts(&self.without_hum(trace.row(0)), self.second)
    }
}

impl Correction {
    /// Sees to it that sources which follow a channel under hum leave that hum behind, and gathers
    /// their artefact if it is spread. `matches` has the closest first for each channel, and the
    /// sources that are `fixed` are not touched. Returns those that were separated again.
    pub fn spare_hum(
        &mut self,
        matches: &[Vec<Match>],
        fixed: &[usize],
        traces: &mut Traces,
    ) -> Vec<usize> {
        let followers = matches.iter().flatten().filter(|found| found.follows);
        let (mut hidden, plain): (Vec<&Match>, Vec<&Match>) =
            followers.partition(|found| found.under_hum);
        // What follows a channel hum and all is to go with its hum.
        let is_free = |source: &usize| {
            !fixed.contains(source) && plain.iter().all(|found| found.source != *source)
        };
        hidden.retain(|found| is_free(&found.source));
        let Some(closest) = hidden.first() else {
            return Vec::new();
        };
        let free = (0..traces.sources).filter(is_free);
        let hum = free.filter_map(|source| Some((source, traces.hum_cycle(source)?)));
        let (mut sources, cycles): (Vec<usize>, Vec<f64>) = hum.unzip();
        let Some(&cycle) = cycles.first() else {
            return Vec::new();
        };
        // Smoothing would blunt a heartbeat, so only what comes in bursts is separated again.
        let is_spread =
            closest.correlation.abs() < GATHERED && traces.bursts_under_hum(closest.source);
        if is_spread {
            sources.extend(hidden.iter().map(|found| found.source));
            sources.sort_unstable();
            sources.dedup();
        }
        let smoother = Smoother::new(cycle);
        for &source in &sources {
            traces.rows[source] = smoother.applied_to(traces.source(source));
        }
        self.smoothers = sources
            .iter()
            .map(|&source| (source, smoother.clone()))
            .collect();
        let gathered = is_spread && sources.len() > 1 && self.separate_again(&sources, traces);
        if gathered { sources } else { Vec::new() }
    }

    /// Separates `sources` again as `traces` has them, and tells whether it could. Each result
    /// takes the place of the source that it is most like.
    fn separate_again(&mut self, sources: &[usize], traces: &mut Traces) -> bool {
        let Kind::Linear(model) = &mut self.kind else {
            return false;
        };
        let rows = sources
            .iter()
            .map(|&source| traces.source(source).to_vec())
            .collect_vec();
        let levelled = traces.prepared(&rows, traces.drifts);
        let Ok(again) = unmix(&levelled, sources.len(), 0) else {
            return false;
        };
        let order = closest(&again, &levelled);
        let unmixing = again.unmixing.select_rows(&order);
        let weights = &unmixing * model.unmixing.select_rows(sources);
        let patterns = model.mixing.select_columns(sources) * again.mixing.select_columns(&order);
        let separated = Projection::new(&unmixing).of(&Block::from_rows(&rows));
        for (index, &source) in sources.iter().enumerate() {
            model.unmixing.set_row(source, &weights.row(index));
            model.mixing.set_column(source, &patterns.column(index));
            traces.rows[source].copy_from_slice(separated.row(index));
        }
        true
    }
}

/// For each of the signals that `model` was fitted to, a source of its own that correlates with
/// it, the clearest pairs first.
fn closest(model: &Linear, signals: &Block) -> Vec<usize> {
    let sigma = |row: &[f32]| mean_and_sigma(row).1;
    let sources = Projection::new(&model.unmixing).of(signals);
    let (old, new) = (
        signals.rows().map(sigma).collect_vec(),
        sources.rows().map(sigma).collect_vec(),
    );
    let size = signals.channels();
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
