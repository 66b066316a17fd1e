//! A recording written out with a correction subtracted.

use std::io;

use anyhow::{Context, Result, ensure};

use super::apply::beside;
use super::each::own_sample;
use super::events::Outline;
use super::spread::{Spread, check_steps, extremes, passed_extremes};
use super::{Recording, write_sources};
use crate::formats::output::Sink;
use crate::formats::rewrite::{Original, amount};
use crate::formats::{
    self, Carried, Chunk, Content, Decomposition, Encoder, Format, Layout, Regroup, Sample, Values,
};
use crate::model::Linear;
use crate::recording::{Block, Finding, Instant, Operator, Progress, Remedy, Role};

/// A stored recording, and what each of its chosen channels must lose.
pub struct Subtraction<'a> {
    pub recording: &'a Recording,
    pub origin: &'a [f64],
    /// The model that the correction comes from, if it is linear.
    pub linear: Option<&'a Linear>,
    /// Makes the work that gives the correction, once for each pass.
    pub correction: &'a dyn Fn() -> Operator,
    /// Whether the correction keeps sound within full scale, which then needs no measuring.
    pub bounded: bool,
    pub progress: &'a dyn Progress,
}

/// The correction that takes nothing.
struct Nothing;

impl Instant for Nothing {
    fn apply(&self, input: &Block, output: &mut Block) {
        output.reshape(input.channels(), input.frames());
        output.samples_mut().fill(0.0);
    }
}

/// Has `write` make a copy of stored `recording` from which nothing is taken, so that any
/// recording converts, whether or not it can be fitted.
pub fn copy<T>(
    recording: &Recording,
    progress: &dyn Progress,
    write: impl FnOnce(&Subtraction) -> Result<(T, Vec<Finding>)>,
) -> Result<(T, Vec<Finding>)> {
    ensure!(
        !recording.chosen.is_empty(),
        Remedy::Inspect.after(format!("{} holds no signals", recording.name))
    );
    let (output, mut findings) = write(&Subtraction {
        recording,
        origin: &vec![0.0; recording.chosen.len()],
        linear: None,
        correction: &|| Operator::Instant(Box::new(Nothing)),
        bounded: false,
        progress,
    })?;
    findings.retain(|finding| !matches!(finding, Finding::RowsNotCleaned { .. }));
    Ok((output, [recording.findings(), findings].concat()))
}

impl Subtraction<'_> {
    /// Writes the recording as it was but for the correction, unless it is to be `converted` to a
    /// format and a type of audio sample. Returns the sink, and what there is to say.
    pub fn write(
        &self,
        sink: Sink,
        converted: Option<(Format, Sample)>,
    ) -> Result<(Sink, Vec<Finding>)> {
        let recording = self.recording;
        if !recording.is_stored() {
            return self.write_passing(sink, converted);
        }
        let extremes = || {
            // The error gets the recording's name below.
            let measured = self
                .measure(&recording.chosen)
                .map(|(all, _)| extremes(&all));
            measured.map_err(|error| io::Error::other(error.root_cause().to_string()))
        };
        let store = recording.store.as_ref().filter(|_| converted.is_none());
        let rewriter = store.and_then(|store| {
            recording.decoder.rewriter(Original {
                store,
                start: recording.indexed().and_then(|body| Some(body.start()?.1)),
                frames: recording.description.frames.unwrap_or(0),
                channels: &recording.chosen,
                decomposition: self.decomposition(),
                extremes: &extremes,
            })
        });
        match rewriter {
            Some(encoder) => self.stream(sink, encoder.with_context(|| recording.name.clone())?),
            None => self.convert(
                sink,
                converted.unwrap_or((recording.format.or_wav(), Sample::F32)),
            ),
        }
    }

    /// The same for a pipe, whose values cannot be measured first.
    fn write_passing(
        &self,
        sink: Sink,
        converted: Option<(Format, Sample)>,
    ) -> Result<(Sink, Vec<Finding>)> {
        let recording = self.recording;
        let rewriter = recording.decoder.passing_rewriter(&recording.chosen);
        if let Some(encoder) = rewriter.filter(|_| converted.is_none()) {
            return self.stream(sink, encoder);
        }
        let (format, sample) =
            converted.unwrap_or((recording.format.or_wav(), own_sample(recording, 0.0)));
        ensure!(
            !matches!(format.content, Content::Records { .. } | Content::Annotated),
            "{}: a pipe that is cleaned live cannot become {}, which needs all of it first. Write a table, NPY or WAV",
            recording.name,
            format.extension()
        );
        self.convert(sink, (format, sample))
    }

    fn decomposition(&self) -> Option<Decomposition<'_>> {
        let channels = self.recording.chosen();
        self.linear.map(|linear| Decomposition { linear, channels })
    }

    /// Writes all signals through the encoder of `format`, with what else that can carry.
    fn convert(
        &self,
        sink: Sink,
        (format, sample): (Format, Sample),
    ) -> Result<(Sink, Vec<Finding>)> {
        let recording = self.recording;
        let mut input = recording.description.clone();
        let all = &recording.description.channels;
        let (signals, others): (Vec<usize>, Vec<usize>) =
            (0..all.len()).partition(|&index| all[index].role == Role::Signal);
        let names: Vec<_> = signals
            .iter()
            .map(|&index| all[index].name.clone())
            .collect();
        let units: Vec<_> = signals
            .iter()
            .map(|&index| all[index].unit.clone())
            .collect();
        let (mut known, mut coarse) = (None, None);
        if recording.is_stored() {
            // Records are scaled to the range that they are given, so theirs must be exact.
            let bounded = self.bounded && !matches!(format.content, Content::Records { .. });
            let (spreads, frames) = Self { bounded, ..*self }.measure(&signals)?;
            ensure!(frames > 0, "{} holds no samples", recording.name);
            (known, input.frames) = (Some(extremes(&spreads)), Some(frames));
            if let Content::Records { bytes } = format.content {
                coarse =
                    check_steps(spreads, &names, bytes).with_context(|| recording.name.clone())?;
            }
        }
        let peak = |signal: usize| {
            known
                .as_ref()
                .map_or(0.0, |all| all[signal][1].max(-all[signal][0]))
        };
        let peaks: Vec<f64> = (0..signals.len()).map(peak).collect();
        let outline = recording.outline(format, self.progress)?;
        let layout = Layout {
            format,
            own_dialect: false,
            input: &input,
            decoder: &*recording.decoder,
            names: &names,
            units: &units,
            peaks: &peaks,
            extremes: known.as_deref(),
            passed: &passed_extremes(recording, format)?,
            sample_rate: input.sample_rate,
            sample,
            carried: Carried {
                signals: Some(&signals),
                decomposition: self.decomposition(),
                ..outline.as_ref().map(Outline::carried).unwrap_or_default()
            },
        };
        let encoder = Box::new(Converter {
            inner: formats::encoder(layout).with_context(|| recording.name.clone())?,
            exact: layout.needs_f64(),
            recording,
            signals: &signals,
        });
        let (sink, mut findings) = self.stream(sink, encoder)?;
        findings.extend(coarse);
        if !others.is_empty() && matches!(format.content, Content::Audio | Content::Array) {
            let lost = others
                .iter()
                .map(|&index| all[index].name.clone())
                .collect();
            let format = format.extension().to_owned();
            findings.push(Finding::OnlySignals { format, lost });
        }
        Ok((sink, findings))
    }

    fn stream(&self, sink: Sink, encoder: Box<dyn Encoder + '_>) -> Result<(Sink, Vec<Finding>)> {
        let (outputs, correction) = ([(sink, encoder)], (self.correction)());
        let incomplete = write_sources(
            self.recording,
            self.origin,
            correction,
            &outputs,
            self.progress,
        )?;
        let [(sink, encoder)] = outputs;
        let mut findings = encoder.findings();
        if incomplete > 0 {
            findings.push(Finding::RowsNotCleaned { rows: incomplete });
        }
        Ok((sink, findings))
    }

    /// The cleaned values of the channels in use, a row each.
    pub fn values(&self) -> Result<(Vec<Vec<f64>>, Vec<Finding>)> {
        let channels = self.recording.chosen();
        let mut rows = vec![Vec::new(); channels.len()];
        let left = self.each_cleaned(channels, |values| {
            (rows.iter_mut().zip(values.rows())).for_each(|(row, more)| row.extend(more));
        })?;
        Ok((
            rows,
            Vec::from_iter((left > 0).then_some(Finding::RowsNotCleaned { rows: left })),
        ))
    }

    /// How `channels` are spread once they are cleaned, and how many frames they have.
    pub(super) fn measure(&self, channels: &[usize]) -> Result<(Vec<Spread>, u64)> {
        let (mut all, mut frames) = (vec![Spread::default(); channels.len()], 0);
        if let Some(frames) = self.recording.description.frames.filter(|_| self.bounded) {
            // The widest range that integers of every depth hold.
            (all.iter_mut()).for_each(|spread| spread.add(&[-1.0, 127.0 / 128.0], 0));
            return Ok((all, frames));
        }
        self.each_cleaned(channels, |values| {
            for (spread, row) in all.iter_mut().zip(values.rows()) {
                spread.add(row, frames);
            }
            frames += values.frames() as u64;
        })?;
        Ok((all, frames))
    }

    /// Shows `visit` the cleaned values of `channels` in order, and counts the incomplete frames.
    fn each_cleaned(
        &self,
        channels: &[usize],
        mut visit: impl FnMut(&Values) + Send,
    ) -> Result<u64> {
        let (recording, correction) = (self.recording, (self.correction)());
        let mut visit = |correction: &Block, values: &mut Values| {
            subtract(recording, correction, channels, values);
            visit(values);
        };
        beside(
            recording,
            self.origin,
            correction,
            channels,
            self.progress,
            &mut visit,
        )
    }
}

/// Takes `correction` off the `values` of those `channels` that it is for.
fn subtract(recording: &Recording, correction: &Block, channels: &[usize], values: &mut Values) {
    for (channel, taken) in recording.chosen.iter().zip(correction.rows()) {
        if let Some(row) = channels.iter().position(|other| other == channel) {
            let pairs = values.row_mut(row).iter_mut().zip(taken);
            pairs.for_each(|(value, &taken)| *value -= amount(taken));
        }
    }
}

/// Hands an ordinary encoder the cleaned signals, where it expects sources.
struct Converter<'a> {
    inner: Box<dyn Encoder + 'a>,
    exact: bool,
    recording: &'a Recording,
    signals: &'a [usize],
}

impl Encoder for Converter<'_> {
    fn header(&self, frames: Option<u64>) -> io::Result<Vec<u8>> {
        self.inner.header(frames)
    }

    fn encode(&self, chunk: &Chunk, correction: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        let mut values = Values::default();
        self.recording
            .decoder
            .values(chunk, self.signals, &mut values)?;
        subtract(self.recording, correction, self.signals, &mut values);
        if self.exact {
            self.inner.encode_exact(chunk, &values, bytes)
        } else {
            self.inner.encode(chunk, &values.to_block(), bytes)
        }
    }

    fn trailer(&self, frames: u64) -> Vec<u8> {
        self.inner.trailer(frames)
    }

    fn frame_bytes(&self) -> Option<usize> {
        self.inner.frame_bytes()
    }

    fn needs_length(&self) -> bool {
        self.inner.needs_length()
    }

    fn regroup(&self) -> Option<Box<dyn Regroup + '_>> {
        self.inner.regroup()
    }

    fn findings(&self) -> Vec<Finding> {
        self.inner.findings()
    }
}
