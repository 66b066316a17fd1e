//! The sources of a recording and some of its channels, in memory, to be judged.

use std::ops::Range;

use super::glitches::{self, Bridge};
use crate::methods::FitError;
use crate::model::Model;
use crate::recording::Block;

/// The rate assumed where there is none, and the least that sets the time scale: on a slower
/// sensor, a "second" is this many samples.
const USUAL_RATE: f64 = 256.0;
const LEAST_RATE: f64 = 50.0;
/// A recording that does not fit is seen in this many runs.
const RUNS: u64 = 16;

/// Collects frames for [`Traces`]: all of them, or else runs spread over the recording.
pub struct Gatherer {
    sources: usize,
    rows: Vec<Vec<f32>>,
    /// What is taken off each channel before it is narrowed, and its last known value.
    channels: Vec<Option<(f64, f32)>>,
    /// Of every `period` frames, the first `run` are kept.
    run: u64,
    period: u64,
    position: u64,
    /// Where frames that did not adjoin were joined.
    seams: Vec<usize>,
}

impl Gatherer {
    /// For `frames` of `sources` and of `channels`, in `memory` bytes.
    pub fn new(sources: usize, channels: usize, frames: u64, memory: u64) -> Self {
        let room = memory / (size_of::<f32>() * (sources + channels)) as u64;
        let period = frames.div_ceil(RUNS).max(1);
        let run = (room / RUNS).clamp(1, period);
        let row = |_| Vec::with_capacity((run * RUNS) as usize);
        Self {
            sources,
            rows: (0..sources + channels).map(row).collect(),
            channels: vec![None; channels],
            run,
            period,
            position: 0,
            seams: Vec::new(),
        }
    }

    /// Takes the next frames. Those without sources are dropped, and a channel's gaps repeat the
    /// value before them.
    pub fn push<'a>(&mut self, sources: &Block, channels: impl Iterator<Item = &'a [f64]>) {
        let kept = self.kept(sources);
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

    /// The stretches to keep of the next `sources`. It notes the seams among them.
    fn kept(&mut self, sources: &Block) -> Vec<Range<usize>> {
        let (mut kept, mut start, mut length) = (Vec::new(), 0, self.rows[0].len());
        while start < sources.frames() {
            let phase = (self.position + start as u64) % self.period;
            let reach = |end: u64| {
                sources
                    .frames()
                    .min(start + end.saturating_sub(phase) as usize)
            };
            if phase == 0 && self.run < self.period {
                self.seams.push(length);
            }
            let mut first = start;
            for stretch in sources.row(0)[start..reach(self.run)].split(|value| value.is_nan()) {
                kept.push(first..first + stretch.len());
                (first, length) = (first + stretch.len() + 1, length + stretch.len());
            }
            start = reach(self.period);
        }
        kept
    }

    /// The traces of a recording at `sample_rate`, whose sources came from `model`.
    pub fn finish(
        mut self,
        model: &Model,
        sample_rate: Option<f64>,
        audio: bool,
    ) -> Result<Traces, FitError> {
        if self.rows[0].is_empty() {
            return Err(FitError::NoCompleteFrame);
        }
        let drifts = model.highpass.is_some();
        // Drift between two runs would pass for a step in every row.
        let inside = 1..self.rows[0].len();
        for &seam in self
            .seams
            .iter()
            .filter(|&seam| drifts && inside.contains(seam))
        {
            for row in &mut self.rows {
                let step = row[seam] - row[seam - 1];
                row[seam..].iter_mut().for_each(|value| *value -= step);
            }
        }
        let limits = glitches::limits(&self.rows);
        let rows = self.rows.iter_mut().map(Vec::as_mut_slice);
        let mended = !audio && Bridge::new(limits.clone()).apply(rows.collect());
        let sample_rate = sample_rate.or(model.sample_rate).unwrap_or(USUAL_RATE);
        Ok(Traces {
            sources: self.sources,
            rows: self.rows,
            sample_rate,
            second: sample_rate.max(LEAST_RATE),
            drifts,
            audio,
            glitch_limits: mended.then(|| limits[..self.sources].to_vec()),
        })
    }
}

/// At least one frame of all sources and some channels, without glitches.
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
    pub(super) glitch_limits: Option<Vec<f32>>,
}

impl Traces {
    pub(super) fn source(&self, source: usize) -> &[f32] {
        &self.rows[source]
    }
}
