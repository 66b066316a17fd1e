//! The sources of a recording and some of its channels, in memory, to be judged.

use itertools::Itertools;

use super::mean;
use crate::methods::FitError;
use crate::model::Model;
use crate::preprocess::Screening;
use crate::recording::sampling::passages;
use crate::recording::{Block, Description, Spans};

/// The rate assumed where there is none, and the least that sets the time scale: on a slower
/// sensor, a "second" is this many samples.
const USUAL_RATE: f64 = 256.0;
const LEAST_RATE: f64 = 50.0;
/// A recording that does not fit is seen in this many runs.
const RUNS: usize = 16;

/// Collects frames for [`Traces`]: all the valid ones, or else runs spread over the recording.
pub struct Gatherer<'a> {
    screening: &'a Screening,
    kept: Spans,
    sources: usize,
    rows: Vec<Vec<f32>>,
    /// What is taken off each channel before it is narrowed, and its last known value.
    channels: Vec<Option<(f64, f32)>>,
    position: u64,
}

impl<'a> Gatherer<'a> {
    /// For `sources` and `channels` of a recording with this `screening`, in `memory` bytes.
    pub fn new(sources: usize, channels: usize, screening: &'a Screening, memory: u64) -> Self {
        let room = memory as usize / (size_of::<f32>() * (sources + channels));
        let valid = screening.valid();
        let kept = valid.select(&passages(valid.frames() as usize, room, room / RUNS));
        let row = |_| Vec::with_capacity(kept.frames() as usize);
        Self {
            screening,
            sources,
            rows: (0..sources + channels).map(row).collect(),
            channels: vec![None; channels],
            kept,
            position: 0,
        }
    }

    /// Takes the next frames. A channel's gaps repeat the value before them.
    pub fn push<'v>(&mut self, sources: &Block, channels: impl Iterator<Item = &'v [f64]>) {
        let kept = self
            .kept
            .in_block(self.position, sources.frames())
            .collect_vec();
        self.position += sources.frames() as u64;
        let (source_rows, channel_rows) = self.rows.split_at_mut(self.sources);
        for (to, from) in source_rows.iter_mut().zip(sources.rows()) {
            kept.iter()
                .for_each(|frames| to.extend_from_slice(&from[frames.clone()]));
        }
        for ((to, from), known) in channel_rows
            .iter_mut()
            .zip(channels)
            .zip(&mut self.channels)
        {
            for &value in kept.iter().flat_map(|frames| &from[frames.clone()]) {
                if value.is_finite() {
                    let (origin, last) = known.get_or_insert((value, 0.0));
                    *last = (value - *origin) as f32;
                }
                to.push(known.map_or(0.0, |(_, last)| last));
            }
        }
    }

    /// The traces of a recording of this `description`, whose sources came from `model`.
    pub fn finish(mut self, model: &Model, description: &Description) -> Result<Traces, FitError> {
        if self.rows[0].is_empty() {
            return Err(FitError::NoCompleteFrame);
        }
        let drifts = model.highpass.is_some();
        let (rank, length) = (self.kept.rank(), self.rows[0].len());
        let joins = self.screening.joins.iter().map(|&join| rank(join) as usize);
        if drifts {
            // Drift between two runs or segments would pass for a step in every row.
            let between_runs = self.screening.valid().without(&self.kept);
            let seams = between_runs
                .iter()
                .map(|gap| rank(gap.start) as usize)
                .merge(joins);
            let edges = seams
                .filter(|seam| (1..length).contains(seam))
                .dedup()
                .chain([length]);
            for (seam, end) in edges.tuple_windows() {
                for row in &mut self.rows {
                    let step = row[seam] - row[seam - 1];
                    row[seam..end].iter_mut().for_each(|value| *value -= step);
                }
            }
        } else if joins.len() > 0 {
            // The sources come with their segments level already, but not the channels.
            for (start, end) in [0].into_iter().chain(joins).chain([length]).tuple_windows() {
                for row in self.rows[self.sources..].iter_mut().filter(|_| start < end) {
                    let level = mean(&row[start..end]) as f32;
                    row[start..end].iter_mut().for_each(|value| *value -= level);
                }
            }
        }
        let sample_rate = description
            .sample_rate
            .or(model.sample_rate)
            .unwrap_or(USUAL_RATE);
        Ok(Traces {
            sources: self.sources,
            rows: self.rows,
            sample_rate,
            second: sample_rate.max(LEAST_RATE),
            drifts,
            audio: description.is_sound(),
        })
    }
}

/// At least one valid frame of all sources and some channels.
pub struct Traces {
    pub(super) sources: usize,
    /// The sources, then the channels.
    pub(super) rows: Vec<Vec<f32>>,
    pub(super) sample_rate: f64,
    /// The samples in the time that a blink or a heartbeat takes.
    pub(super) second: f64,
    /// Whether the fit found drift.
    pub(super) drifts: bool,
    pub(super) audio: bool,
}

impl Traces {
    pub(super) fn source(&self, source: usize) -> &[f32] {
        &self.rows[source]
    }
}
