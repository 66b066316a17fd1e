//! The sources of a recording and some of its channels, in memory, to be judged.

use super::glitches::{self, Bridge};
use super::mean;
use crate::methods::FitError;
use crate::model::Model;
use crate::recording::Block;

/// The rate assumed where there is none, and the least that sets the time scale: on a slower
/// sensor, a "second" is this many samples.
const USUAL_RATE: f64 = 256.0;
const LEAST_RATE: f64 = 50.0;
/// A recording that does not fit is seen in this many runs.
const RUNS: u64 = 16;
/// The frequencies of the mains, in hertz.
const MAINS: [f64; 2] = [50.0, 60.0];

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
        let is_kept = |&frame: &usize| {
            (self.position + frame as u64) % self.period < self.run
                && !sources.row(0)[frame].is_nan()
        };
        let kept: Vec<usize> = (0..sources.frames()).filter(is_kept).collect();
        for (count, &frame) in kept.iter().enumerate() {
            if self.run < self.period && (self.position + frame as u64).is_multiple_of(self.period)
            {
                self.seams.push(self.rows[0].len() + count);
            }
        }
        self.position += sources.frames() as u64;
        let (source_rows, channel_rows) = self.rows.split_at_mut(self.sources);
        for (to, from) in source_rows.iter_mut().zip(sources.rows()) {
            to.extend(kept.iter().map(|&frame| from[frame]));
        }
        for ((to, from), known) in channel_rows
            .iter_mut()
            .zip(channels)
            .zip(&mut self.channels)
        {
            for value in kept.iter().map(|&frame| from[frame]) {
                if value.is_finite() {
                    let (origin, last) = known.get_or_insert((value, 0.0));
                    *last = (value - *origin) as f32;
                }
                to.push(known.map_or(0.0, |(_, last)| last));
            }
        }
    }

    /// The traces of a recording at `sample_rate`, whose sources came from `model`.
    pub fn finish(
        mut self,
        model: &Model,
        sample_rate: Option<f64>,
        audio: bool,
    ) -> Result<Traces, FitError> {
        if self.rows[0].is_empty() {
            return Err(FitError::Unsuitable(
                "it has no sample in which every channel of the model has a value".to_owned(),
            ));
        }
        let drifts = model.highpass().is_some();
        // Drift between two runs would pass for a step in every row.
        for &seam in self.seams.iter().filter(|&&seam| drifts && seam > 0) {
            for row in &mut self.rows {
                let step = row[seam] - row[seam - 1];
                row[seam..].iter_mut().for_each(|value| *value -= step);
            }
        }
        let mut rows = Block::from_rows(&self.rows);
        let limits = glitches::limits(&rows);
        let mended = !audio && Bridge::new(limits.clone()).apply(&mut rows);
        let sample_rate = sample_rate.or(model.sample_rate).unwrap_or(USUAL_RATE);
        Ok(Traces {
            sources: self.sources,
            rows,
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
    pub(super) rows: Block,
    sample_rate: f64,
    /// The samples in the time that a blink or a heartbeat takes.
    pub(super) second: f64,
    /// Whether the fit found drift.
    pub(super) drifts: bool,
    pub(super) audio: bool,
    pub(super) glitch_limits: Option<Vec<f32>>,
}

impl Traces {
    pub(super) fn source(&self, source: usize) -> &[f32] {
        self.rows.row(source)
    }

    /// `trace` averaged over a cycle of each mains frequency, which cancels hum and its
    /// harmonics and keeps blinks and heartbeats.
    pub(super) fn without_hum(&self, trace: &[f32]) -> Vec<f32> {
        let mut trace = trace.to_vec();
        for hertz in MAINS {
            let cycle = ((self.sample_rate / hertz).round() as usize).clamp(1, trace.len());
            let mut sum = mean(&trace[..cycle]) * cycle as f64;
            for at in 0..trace.len() - cycle {
                let average = sum / cycle as f64;
                sum += f64::from(trace[at + cycle]) - f64::from(trace[at]);
                trace[at] = average as f32;
            }
            trace.truncate((trace.len() - cycle).max(1));
        }
        trace
    }
}
