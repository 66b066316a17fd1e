//! The sources that follow a channel.
//!
//! A fitted channel is a sum of the sources, so some always correlate with it. What counts is the
//! share of the channel that a source explains and that Gaussian noise could not: the square of
//! their correlation, times the part of the source's variance that its entropy power falls short by.

use itertools::Itertools;
use rayon::prelude::*;

use super::hum::Hum;
use super::{Examined, Lead, mean};
use crate::dsp::filter::HighPass;
use crate::entropy::{gaussian_entropy, mean_and_sigma, spacing};
use crate::methods::statistics::Statistics;
use crate::model::Label;
use crate::recording::Block;
use crate::recording::sampling::stratified;

/// For a fitted channel and for any other: the share that is needed, and the correlation that is
/// enough even for a Gaussian source.
const FITTED: (f64, f64) = (0.1, 0.95);
const UNFITTED: (f64, f64) = (0.04, 0.7);
/// The least correlation that counts.
const LEAST: f64 = 0.35;
/// A channel has events, as blinks and heartbeats give it, from this [`oddness`].
const EVENTFUL: f64 = 0.2;
/// The samples from which an entropy is estimated.
const MOST_SAMPLES: u64 = 16_384;

/// How one source follows a channel.
#[derive(Clone, Copy)]
pub struct Match {
    pub source: usize,
    pub correlation: f64,
    pub kurtosis: f64,
    /// Whether it carries the channel's artefact.
    pub follows: bool,
    /// Whether the two were compared without their mains hum.
    pub under_hum: bool,
}

/// The share of the variance of `trace` that Gaussian noise cannot account for.
fn oddness(trace: &[f32]) -> f64 {
    let frames = trace.len() as u64;
    let picks = stratified(0..frames, frames.div_ceil(MOST_SAMPLES));
    let sample = picks.map(|frame| trace[frame as usize]).collect_vec();
    let negentropy = gaussian_entropy(mean_and_sigma(&sample).1) - spacing::entropy(&sample);
    (1.0 - (-2.0 * negentropy).exp()).max(0.0)
}

/// `rows` with zero mean and unit variance, high-passed at 1 Hz if a `second` is given.
pub(super) fn standardised(rows: &Block, second: Option<f64>) -> Block {
    let mut rows = rows.clone();
    if let Some(second) = second {
        let frames = 0..rows.frames();
        HighPass::new(second.recip()).apply(&mut rows, frames);
    }
    for row in rows.rows_mut() {
        let (mean, sigma) = mean_and_sigma(row);
        let gain = Some(sigma.recip() as f32)
            .filter(|gain| gain.is_finite())
            .unwrap_or(0.0);
        row.iter_mut()
            .for_each(|value| *value = (*value - mean as f32) * gain);
    }
    rows
}

/// That of two [`standardised`] traces.
pub(super) fn correlation(a: &[f32], b: &[f32]) -> f64 {
    mean(&Vec::from_iter(a.iter().zip(b).map(|(a, b)| a * b)))
}

impl Examined<'_> {
    /// How the sources follow `lead`: those that do, and else the closest. `labels` are those of
    /// the sources, in EEG.
    pub fn matches(&self, lead: &Lead, labels: &[Label]) -> Vec<Match> {
        let (second, mut trace) = (self.excerpt.second, Block::from_rows(&[&lead.trace]));
        let odd = |trace: &Block, drift: bool| {
            oddness(standardised(trace, drift.then_some(second)).row(0))
        };
        // Hum is what the channel shows only if it has no events under it.
        let mut under_hum = false;
        if let Some(hum) =
            Hum::find(&trace, second).filter(|_| self.excerpt.timed && !self.is_sound)
        {
            let mut rest = trace.clone();
            rest.subtract(&hum.within(&trace));
            under_hum = odd(&rest, true) > EVENTFUL && self.hum().is_some();
            trace = if under_hum { rest } else { trace };
        }
        // A lead that was not fitted may drift alone, which shows once its events stand out.
        let drift = self.excerpt.drifts
            || !lead.fitted && odd(&trace, true) > EVENTFUL.max(odd(&trace, false));
        let sources = if under_hum {
            self.without_hum()
        } else {
            &self.sources
        };
        let [sources, mut rest] =
            [sources, &trace].map(|rows| standardised(rows, drift.then_some(second)));

        // A lead comes back as it was, so a source that is only that lead would take nothing.
        let on_scalp = self.living_scalp().map(|(scalp, _)| self.on_scalp(scalp));
        let is_lead = |source: usize| {
            let is_own = on_scalp
                .as_ref()
                .is_some_and(|all| !all[source] && all.contains(&true));
            is_own && labels.get(source).is_some_and(|label| !label.is_artefact())
        };
        let mut found: Vec<Match> = Vec::new();
        while found.len() < sources.channels() {
            let with_rest = |source| (source, correlation(sources.row(source), rest.row(0)));
            let is_free = |&source: &usize| {
                !is_lead(source) && found.iter().all(|found| found.source != source)
            };
            let all: Vec<_> = (0..sources.channels())
                .into_par_iter()
                .filter(is_free)
                .map(with_rest)
                .collect();
            let closest = all
                .into_iter()
                .max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()));
            let Some((source, correlation)) =
                closest.filter(|best| found.is_empty() || best.1.abs() >= LEAST)
            else {
                break;
            };
            let row = sources.row(source);
            let needed =
                |(share, enough): (f64, f64)| (share / oddness(row)).sqrt().clamp(LEAST, enough);
            let needed = match labels.get(source) {
                // Every sound is peaked, so that says nothing.
                _ if self.is_sound => UNFITTED.1,
                Some(Label::Brain) => f64::INFINITY,
                Some(label) if label.is_artefact() => LEAST,
                _ => needed(if lead.fitted { FITTED } else { UNFITTED }),
            };
            found.push(Match {
                source,
                correlation,
                kurtosis: Statistics::of(row).kurtosis(),
                follows: correlation.abs() >= needed,
                under_hum,
            });
            // Without their hum, several sources can be one and the same.
            let pairs = rest.row_mut(0).iter_mut().zip(row);
            pairs.for_each(|(rest, value)| *rest -= correlation as f32 * value);
        }
        found
    }
}
