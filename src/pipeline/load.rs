//! The samples that a fit sees.
//!
//! Binary files are decoded again on every pass. Tables cost too much to parse for that, so
//! their values are kept. Past the memory allowed, runs of chunks are taken at even intervals.

use anyhow::{Context, Result, bail};

use super::Recording;
use super::recording::complete_frames;
use super::relay::Stage;
use crate::formats::{Chunk, Pauses, Values};
use crate::numeric::quantile::{median, quantile};
use crate::recording::{Block, Finding, Progress, ReadError, Remedy, Scratch, Signals, Timeline};

/// The share of the memory allowed that samples may take. The rest is for the program, its
/// buffers, and the subsets that methods work on.
const SAMPLE_SHARE: f64 = 0.6;
/// A run of this many seconds holds many windows of a short-time spectrum, or many heartbeats.
const RUN_SECONDS: f64 = 4.0;
/// Runs are shortened until at least about this many fit.
const MIN_RUNS: u64 = 32;
/// The frames whose median is a channel's origin.
const MEDIAN_FRAMES: usize = 127;
/// A value this many times further out than nearly all others stays out of a mean.
const GLITCH: f32 = 100.0;

/// The chosen channels of one or more recordings, without their incomplete frames.
pub struct Loaded<'a> {
    recordings: &'a [Recording],
    pieces: Vec<Piece>,
    origin: Vec<f64>,
    /// What is really taken off each recording.
    centres: Vec<Vec<f64>>,
    /// The events and pauses, in the frame numbers of [`Block::start`] and at the first
    /// recording's rate. Each later recording starts with a resumption.
    pub timeline: Timeline,
    /// All the frames, loaded or not.
    pub length: u64,
    /// Whether the fit sees all the samples, as a model will later see them.
    pub exhaustive: bool,
    /// What reading the recordings gave reason to say.
    pub findings: Vec<Finding>,
}

/// A chunk that is part of the fit.
struct Piece {
    recording: usize,
    index: usize,
    start: u64,
    /// The frames that have all their values.
    frames: usize,
    /// The run that it belongs to.
    run: u64,
    values: Option<Values>,
}

impl Piece {
    /// Its values, and the `f32` copy that a method may make.
    fn bytes(&self, channels: usize) -> u64 {
        let kept = self.values.as_ref().map_or(0, Values::frames);
        (channels * (4 * self.frames + 8 * kept)) as u64
    }
}

/// Keeps every `stride`th run of the chunks that it is offered, and doubles the stride whenever
/// they outgrow the budget. It so spreads them evenly without knowing the length in advance.
#[derive(Default)]
struct Spread {
    pieces: Vec<Piece>,
    channels: usize,
    budget: u64,
    used: u64,
    stride: u64,
    run_frames: u64,
    run: u64,
    /// The frames and bytes offered in the current run.
    in_run: (u64, u64),
    /// The frames offered, and how many of them were complete.
    frames: u64,
    complete: u64,
    /// Of the current recording.
    pauses: Pauses,
    /// The values that each channel lacks.
    missing: Vec<u64>,
}

impl Spread {
    fn offer(
        &mut self,
        recording: usize,
        index: usize,
        frames: usize,
        complete: usize,
        values: Option<Values>,
    ) {
        if self.in_run.0 >= self.run_frames || self.in_run.1 >= self.budget / MIN_RUNS {
            (self.run, self.in_run) = (self.run + 1, (0, 0));
        }
        let start = self.frames;
        let piece = Piece {
            recording,
            index,
            start,
            frames: complete,
            run: self.run,
            values,
        };
        self.frames += frames as u64;
        self.complete += complete as u64;
        let bytes = piece.bytes(self.channels);
        if complete == 0 {
            return;
        }
        self.in_run = (self.in_run.0 + complete as u64, self.in_run.1 + bytes);
        if self.run.is_multiple_of(self.stride) {
            self.used += bytes;
            self.pieces.push(piece);
        }
        while self.used > self.budget && self.stride <= self.run {
            self.stride *= 2;
            self.pieces
                .retain(|piece| piece.run.is_multiple_of(self.stride));
            self.used = self
                .pieces
                .iter()
                .map(|piece| piece.bytes(self.channels))
                .sum();
        }
    }

    /// Offers every chunk of `recording`, which is number `number`.
    fn survey(
        &mut self,
        number: usize,
        recording: &Recording,
        progress: &dyn Progress,
    ) -> Result<()> {
        let never_missing = recording.description.audio || recording.decoder.always_finite();
        if let Some(body) = recording.indexed().filter(|_| never_missing) {
            let length = body.chunk_frames() as u64;
            for index in 0..body.chunks() {
                let frames = length.min(body.frames() - index as u64 * length) as usize;
                self.offer(number, index, frames, frames, None);
            }
            return Ok(());
        }
        let (zeros, before) = (vec![0.0; self.channels], self.frames);
        let stage = Stage::new(self);
        recording.stream(|chunk, turn, (block, values): &mut (Block, Values)| {
            let gaps = recording.decode(turn.index, chunk, &zeros, block, values)?;
            let stamps = std::mem::take(&mut values.stamps);
            let kept = (recording.indexed().is_none() && values.frames() > 0)
                .then(|| std::mem::take(values));
            let frames = block.frames();
            let complete = if gaps {
                complete_frames(block)
                    .iter()
                    .filter(|&&whole| whole)
                    .count()
            } else {
                frames
            };
            turn.in_order(&stage, |spread| {
                for (missing, row) in spread.missing.iter_mut().zip(block.rows()).filter(|_| gaps) {
                    *missing += row.iter().filter(|value| value.is_nan()).count() as u64;
                }
                spread.pauses.extend(&stamps);
                spread.offer(number, turn.index, frames, complete, kept);
                progress.report(
                    "reading",
                    spread.frames - before,
                    recording.description.frames,
                );
                Ok(())
            })
        })?;
        Ok(())
    }

    /// What the user should know about the frames that the fit will not see.
    fn findings(&self, first: &Recording) -> Result<Vec<Finding>> {
        let (name, frames, lacking) = (&first.name, self.frames, self.frames - self.complete);
        let mut findings = Vec::new();
        if frames == 0 {
            bail!("{name} holds no samples");
        }
        if frames < self.channels as u64 && !first.description.audio {
            bail!(Remedy::Transpose.after(format!(
                "{name}: too few samples: it has {frames}, for {} channels",
                self.channels
            )));
        }
        if lacking > 0 {
            let (count, worst) = self
                .missing
                .iter()
                .zip(first.names())
                .max()
                .context("no channels")?;
            let (rows, of) = (lacking, frames);
            findings.push(match self.complete {
                0 => bail!(Remedy::LeaveChannelOut.after(format!(
                    "{name}: every row has a missing value. {worst} lacks {count} values"
                ))),
                complete if complete < lacking => Finding::MostlyMissing {
                    rows,
                    of,
                    worst,
                    lacks: *count,
                },
                _ => Finding::MissingValues { rows, of },
            });
        }
        if self.stride > 1 {
            let used: usize = self.pieces.iter().map(|piece| piece.frames).sum();
            let runs = self.pieces.chunk_by(|a, b| a.run == b.run).count();
            findings.push(Finding::Sampled {
                used,
                of: frames,
                blocks: runs,
            });
        }
        Ok(findings)
    }
}

/// Prepares stored `recordings`, which have the same channels, for a fit in `memory` bytes.
pub fn load<'a>(
    recordings: &'a mut [Recording],
    memory: u64,
    progress: &dyn Progress,
) -> Result<Loaded<'a>> {
    let channels = recordings[0].chosen.len();
    if channels == 0 {
        bail!(Remedy::Inspect.after(format!("{} holds no signals", recordings[0].name)));
    }
    let mut spread = Spread {
        channels,
        budget: (memory as f64 * SAMPLE_SHARE) as u64,
        stride: 1,
        run_frames: recordings[0]
            .description
            .sample_rate
            .map_or(1, |rate| (rate * RUN_SECONDS).ceil() as u64),
        missing: vec![0; channels],
        ..Spread::default()
    };
    let (mut findings, pooled) = (Vec::new(), recordings.len() > 1);
    let rate = recordings[0].description.sample_rate.unwrap_or(1.0);
    let mut timeline = Timeline::default();
    for (number, recording) in recordings.iter_mut().enumerate() {
        // What an earlier load kept would stand in for the values that the survey must read.
        recording.parsed.clear();
        let before = spread.frames;
        spread.survey(number, recording, progress)?;
        recording.description.frames = Some(spread.frames - before);
        let own = recording.timeline(std::mem::take(&mut spread.pauses))?;
        let own_rate = recording.description.sample_rate.unwrap_or(1.0);
        timeline.append(own, own_rate, before..spread.frames, rate);
        for finding in recording.findings() {
            findings.push(if pooled {
                finding.of(&recording.name)
            } else {
                finding
            });
        }
    }
    findings.extend(spread.findings(&recordings[0])?);

    for piece in &mut spread.pieces {
        let parsed = &mut recordings[piece.recording].parsed;
        parsed.resize(piece.index + 1, None);
        parsed[piece.index] = piece.values.take();
    }
    let mut loaded = Loaded {
        centres: vec![vec![0.0; channels]; recordings.len()],
        recordings,
        pieces: spread.pieces,
        origin: Vec::new(),
        timeline,
        length: spread.frames,
        exhaustive: spread.stride == 1 && !pooled,
        findings,
    };
    loaded.centre()?;
    Ok(loaded)
}

fn some_of(row: &[f32]) -> Vec<f32> {
    row.iter()
        .step_by(row.len().div_ceil(MEDIAN_FRAMES))
        .copied()
        .collect()
}

/// The sum of `row`, with its median in place of each glitch.
fn steady_sum(row: &[f32]) -> f64 {
    let mut some = some_of(row);
    let centre = median(&mut some);
    some.iter_mut().for_each(|x| *x = (*x - centre).abs());
    let reach = GLITCH * quantile(&mut some, 0.95);
    let is_glitch = |x: f32| reach > 0.0 && (x - centre).abs() > reach;
    row.iter()
        .map(|&x| f64::from(if is_glitch(x) { centre } else { x }))
        .sum()
}

impl Loaded<'_> {
    /// Sets the origin to a median, which a glitch cannot drag away.
    ///
    /// Pooled recordings each lose their own mean: electrode offsets differ from one to the next,
    /// and the steps between them would pass for a source.
    fn centre(&mut self) -> Result<()> {
        let median = |row: &[f32]| f64::from(median(&mut some_of(row)));
        // An offset can be too large for an f32 to resolve the signal on it. The second round
        // finds what the first one rounded away.
        let mut scratch = Scratch::default();
        self.origin = self.centres[0].clone();
        for _ in 0..2 {
            let block = self.read(self.pieces.len() / 2, &mut scratch)?;
            self.origin = block
                .rows()
                .zip(&self.origin)
                .map(|(row, origin)| origin + median(row))
                .collect();
            self.centres.fill(self.origin.clone());
        }
        if self.recordings.len() == 1 {
            return Ok(());
        }
        let sums =
            (self as &dyn Signals).map(|block| Vec::from_iter(block.rows().map(steady_sum)))?;
        let mut frames = vec![0.0; self.recordings.len()];
        self.pieces
            .iter()
            .for_each(|piece| frames[piece.recording] += piece.frames as f64);
        let all: f64 = frames.iter().sum();
        for (piece, sums) in self.pieces.iter().zip(sums) {
            for (channel, sum) in sums.into_iter().enumerate() {
                self.centres[piece.recording][channel] += sum / frames[piece.recording];
                self.origin[channel] += sum / all;
            }
        }
        Ok(())
    }

    fn decode(&self, piece: &Piece, scratch: &mut Scratch) -> Result<()> {
        let (recording, centre) = (
            &self.recordings[piece.recording],
            &self.centres[piece.recording],
        );
        let mut chunk = Chunk {
            bytes: std::mem::take(&mut scratch.bytes),
            position: 0,
        };
        if let Some(body) = recording.indexed() {
            body.read(piece.index, &mut chunk)
                .with_context(|| recording.name.clone())?;
        }
        let block = &mut scratch.block;
        if recording.decode(piece.index, &chunk, centre, block, &mut Values::default())? {
            block.retain(&complete_frames(block));
        }
        if block.frames() != piece.frames {
            bail!("{} changed while it was being read", recording.name);
        }
        (block.start, scratch.bytes) = (piece.start, chunk.bytes);
        Ok(())
    }
}

impl Signals for Loaded<'_> {
    fn origin(&self) -> &[f64] {
        &self.origin
    }

    fn frames(&self) -> usize {
        self.pieces.iter().map(|piece| piece.frames).sum()
    }

    fn blocks(&self) -> usize {
        self.pieces.len()
    }

    fn read<'a>(&'a self, index: usize, scratch: &'a mut Scratch) -> Result<&'a Block, ReadError> {
        self.decode(&self.pieces[index], scratch)
            .map_err(|error| ReadError(error.into()))?;
        Ok(&scratch.block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runs_are_spread_evenly_over_any_length_and_fill_half_the_budget_or_more() {
        for chunks in [401, 1000, 12_345] {
            let mut spread = Spread {
                channels: 1,
                budget: 160_000,
                stride: 1,
                run_frames: 300,
                ..Spread::default()
            };
            (0..chunks).for_each(|index| spread.offer(0, index, 100, 100, None));
            assert!((79_000..=160_000).contains(&spread.used));
            let period = 3 * spread.stride as usize;
            let expected: Vec<usize> = (0..chunks).filter(|index| index % period < 3).collect();
            let kept: Vec<usize> = spread.pieces.iter().map(|piece| piece.index).collect();
            assert_eq!(kept, expected);
        }
    }
}
