//! The part of a recording, in memory, from which a cleaning learns.

use itertools::Itertools;
use nalgebra::DVector;

use super::hum::MAINS;
use super::mean;
use crate::methods::FitError;
use crate::model::Model;
use crate::preprocess::{Cause, Screening};
use crate::recording::sampling::passages;
use crate::recording::{Block, Channel, Description, Spans, common_unit};

/// The rate assumed where there is none, and the least that sets the time scale: on a slower
/// sensor, a "second" is this many samples.
const USUAL_RATE: f64 = 256.0;
pub(super) const LEAST_RATE: f64 = 50.0;
/// A recording that does not fit is seen in this many runs.
const RUNS: usize = 16;
/// Its study holds about this many copies of an excerpt.
const COPIES: usize = 12;
/// Up to this many frames in a row that lack a value stay in it, as copies of the one before. To cut
/// them out would break the phase of the mains.
const HELD: u64 = 4;
/// Levels are compared over this many seconds, in which any mains hum averages out.
const SEAM: f64 = 0.1;

/// The samples in the time that a blink or a heartbeat takes.
pub fn second(model: &Model, description: &Description) -> f64 {
    let rate = description.sample_rate.or(model.sample_rate);
    rate.unwrap_or(USUAL_RATE).max(LEAST_RATE)
}

/// A channel that may show an artefact, at the recording's rate.
pub struct Lead {
    /// Its place among the recording's channels.
    pub index: usize,
    pub channel: Channel,
    /// Whether the model reads it.
    pub fitted: bool,
    pub trace: Vec<f32>,
}

/// Valid frames of a recording, end to end. There is at least one.
pub struct Excerpt {
    /// The model's channels, less its origin.
    pub(super) channels: Block,
    /// What puts each of them in one unit, in which alone their sizes can be compared.
    pub(super) units: DVector<f64>,
    pub leads: Vec<Lead>,
    /// Which frames of the recording they are.
    pub(super) kept: Spans,
    pub(super) second: f64,
    /// Whether that is the true sample rate.
    pub(super) timed: bool,
    /// The frames that memory allows to be studied at once.
    pub(super) room: usize,
    /// Whether the fit found drift.
    pub(super) drifts: bool,
}

/// Narrows the exact values of a lead. A gap repeats the value before it.
#[derive(Clone, Default)]
pub struct Narrower(Option<(f64, f32)>);

impl Narrower {
    pub fn next(&mut self, value: f64) -> f32 {
        if value.is_finite() {
            let (origin, last) = self.0.get_or_insert((value, 0.0));
            *last = (value - *origin) as f32;
        }
        self.0.map_or(0.0, |(_, last)| last)
    }
}

/// Collects an [`Excerpt`]: all the valid frames, or else runs spread over the recording.
pub struct Gatherer<'a> {
    screening: &'a Screening,
    kept: Spans,
    /// The channels, then the leads.
    rows: Vec<Vec<f32>>,
    narrowers: Vec<Narrower>,
    position: u64,
    room: usize,
}

impl<'a> Gatherer<'a> {
    /// For some `channels` and `leads` of a recording with this `screening` and `sample_rate`: up to
    /// `most` of its first `frames`, and as many as can be studied in `memory` bytes.
    pub fn new(
        screening: &'a Screening,
        [channels, leads]: [usize; 2],
        [frames, most]: [u64; 2],
        sample_rate: Option<f64>,
        memory: u64,
    ) -> Self {
        let rows = channels + leads;
        let room = memory as usize / (size_of::<f32>() * rows * COPIES);
        let most = room.clamp(1, most as usize);
        let may_hum = sample_rate.is_some_and(|rate| rate > 2.0 * MAINS[0]);
        let brief = screening.spans(|cause| may_hum && cause == Cause::Missing);
        let brief = brief.iter().filter(|span| span.end - span.start <= HELD);
        let valid: Spans = screening.valid().iter().chain(brief).collect();
        let valid: Spans = valid.within(0..frames).collect();
        let kept = valid.select(&passages(valid.frames() as usize, most, most / RUNS));
        Self {
            screening,
            rows: Vec::from_iter((0..rows).map(|_| Vec::with_capacity(kept.frames() as usize))),
            narrowers: vec![Narrower::default(); leads],
            kept,
            position: 0,
            room,
        }
    }

    /// Takes the next frames of the `channels` and the `leads`.
    pub fn push<'v>(&mut self, channels: &Block, leads: impl Iterator<Item = &'v [f64]>) {
        let kept = self
            .kept
            .in_block(self.position, channels.frames())
            .collect_vec();
        self.position += channels.frames() as u64;
        let (channel_rows, lead_rows) = self.rows.split_at_mut(channels.channels());
        for (to, from) in channel_rows.iter_mut().zip(channels.rows()) {
            (kept.iter()).for_each(|frames| to.extend_from_slice(&from[frames.clone()]));
        }
        for ((to, from), narrower) in lead_rows.iter_mut().zip(leads).zip(&mut self.narrowers) {
            let values = kept.iter().flat_map(|frames| &from[frames.clone()]);
            to.extend(values.map(|&value| narrower.next(value)));
        }
    }

    /// The excerpt of a recording of this `description`. `leads` are the indices of its leads,
    /// and `chosen` those of `model`'s channels.
    pub fn finish(
        mut self,
        model: &Model,
        description: &Description,
        [leads, chosen]: [&[usize]; 2],
    ) -> Result<Excerpt, FitError> {
        if self.rows[0].is_empty() {
            return Err(FitError::NoCompleteFrame);
        }
        let (drifts, second) = (model.highpass.is_some(), second(model, description));
        self.close_seams(drifts, (SEAM * second).round() as usize);
        let lead = |(trace, &index): (Vec<f32>, &usize)| Lead {
            index,
            channel: description.channels[index].clone(),
            fitted: chosen.contains(&index),
            trace,
        };
        let traces = self.rows.split_off(chosen.len()).into_iter();
        Ok(Excerpt {
            leads: traces.zip(leads).map(lead).collect(),
            channels: Block::from_rows(&self.rows),
            units: common_unit(chosen.iter().map(|&index| &description.channels[index])),
            kept: self.kept,
            room: self.room,
            timed: description.sample_rate.or(model.sample_rate) == Some(second),
            second,
            drifts,
        })
    }

    /// Levels the rows where two runs or segments meet, judging by `reach` frames on each side.
    fn close_seams(&mut self, drifts: bool, reach: usize) {
        let (rank, length) = (self.kept.rank(), self.rows[0].len());
        let joins = self.screening.joins.iter().map(|&join| rank(join) as usize);
        if drifts {
            // Drift in what was left out would pass for a step in every row.
            let gaps = Spans::first(self.screening.frames).without(&self.kept);
            let long = gaps.iter().filter(|gap| gap.end - gap.start > reach as u64);
            let seams = long.map(|gap| rank(gap.start) as usize).merge(joins);
            let edges = seams.filter(|seam| (1..length).contains(seam)).dedup();
            for (seam, end) in edges.chain([length]).tuple_windows() {
                for row in &mut self.rows {
                    let before = mean(&row[seam.saturating_sub(reach)..seam]);
                    let step = (mean(&row[seam..end.min(seam + reach)]) - before) as f32;
                    row[seam..end].iter_mut().for_each(|value| *value -= step);
                }
            }
        } else if joins.len() > 0 {
            // The channels come with their segments level already, but not the leads.
            let first = self.rows.len() - self.narrowers.len();
            let leads = &mut self.rows[first..];
            for (start, end) in [0].into_iter().chain(joins).chain([length]).tuple_windows() {
                for row in leads.iter_mut().filter(|_| start < end) {
                    let level = mean(&row[start..end]) as f32;
                    row[start..end].iter_mut().for_each(|value| *value -= level);
                }
            }
        }
    }
}
