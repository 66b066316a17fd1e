//! A recording written out with a correction subtracted.

use std::io;

use anyhow::{Context, Result};

use super::apply::beside;
use super::{Recording, write_sources};
use crate::formats::output::Sink;
use crate::formats::rewrite::{Extremes, Original, amount};
use crate::formats::{self, Chunk, Content, Encoder, Format, Layout, Regroup, Sample, Values};
use crate::numeric::quantile::range;
use crate::preprocess::{Cause, Screening};

use crate::recording::{Block, Finding, Operator, Progress, Role};

/// A stored recording, and what each of its chosen channels must lose.
pub struct Subtraction<'a> {
    pub recording: &'a Recording,
    pub origin: &'a [f64],
    pub screening: &'a Screening,
    /// Makes the work that gives the correction, once for each pass.
    pub correction: &'a dyn Fn() -> Operator,
    pub progress: &'a dyn Progress,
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
        let extremes = || {
            // The error gets the recording's name below.
            let measured = self.extremes(&recording.chosen, false);
            measured.map_err(|error| io::Error::other(error.root_cause().to_string()))
        };
        let store = recording.store.as_ref().filter(|_| converted.is_none());
        let rewriter = store.and_then(|store| {
            recording.decoder.rewriter(Original {
                store,
                start: recording.indexed().and_then(|body| Some(body.start()?.1)),
                frames: recording.description.frames.unwrap_or(0),
                channels: &recording.chosen,
                extremes: &extremes,
            })
        });
        match rewriter {
            Some(encoder) => self.stream(sink, encoder.with_context(|| recording.name.clone())?),
            None => self.convert(sink, converted.unwrap_or((recording.format, Sample::F32))),
        }
    }

    /// Writes all signals through the encoder of `format`, with what else that can carry.
    fn convert(
        &self,
        sink: Sink,
        (format, sample): (Format, Sample),
    ) -> Result<(Sink, Vec<Finding>)> {
        let recording = self.recording;
        let mut input = recording.description.clone();
        input.frames = recording.length(self.progress)?;
        let all = &input.channels;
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
        let extremes = self.extremes(&signals, format.content == Content::Records { bytes: 2 })?;
        let peaks: Vec<f64> = extremes.iter().map(|[low, high]| high.max(-low)).collect();
        let layout = Layout {
            format,
            own_dialect: false,
            input: &input,
            decoder: &*recording.decoder,
            names: &names,
            units: &units,
            peaks: &peaks,
            extremes: Some(&extremes),
            sample_rate: input.sample_rate,
            sample,
        };
        let encoder = Box::new(Converter {
            inner: formats::encoder(layout).with_context(|| recording.name.clone())?,
            exact: layout.needs_f64(),
            recording,
            signals: &signals,
        });
        let (sink, mut findings) = self.stream(sink, encoder)?;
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
        let (recording, channels) = (self.recording, self.recording.chosen());
        let mut rows = vec![Vec::new(); channels.len()];
        let mut visit = |correction: &Block, values: &mut Values| {
            subtract(recording, correction, channels, values);
            (rows.iter_mut().zip(values.rows())).for_each(|(row, more)| row.extend(more));
        };
        let correction = (self.correction)();
        let left = beside(
            recording,
            self.origin,
            correction,
            channels,
            self.progress,
            &mut visit,
        )?;
        Ok((
            rows,
            Vec::from_iter((left > 0).then_some(Finding::RowsNotCleaned { rows: left })),
        ))
    }

    /// The extremes that `channels` have once they are cleaned, or only the `usual` ones, which
    /// leave out glitches: a 16-bit range that held those would leave the signal a few steps.
    fn extremes(&self, channels: &[usize], usual: bool) -> Result<Vec<Extremes>> {
        let mut all = vec![[f64::INFINITY, f64::NEG_INFINITY]; channels.len()];
        let (counted, mut position) = (
            self.screening
                .without(|cause| usual && cause == Cause::Glitch),
            0,
        );
        let (recording, correction) = (self.recording, (self.correction)());
        let mut visit = |correction: &Block, values: &mut Values| {
            subtract(recording, correction, channels, values);
            for ([low, high], row) in all.iter_mut().zip(values.rows()) {
                for frames in counted.in_block(position, row.len()) {
                    let ends = range(&row[frames]);
                    (*low, *high) = (low.min(ends.0), high.max(ends.1));
                }
            }
            position += correction.frames() as u64;
        };
        beside(
            recording,
            self.origin,
            correction,
            channels,
            self.progress,
            &mut visit,
        )?;
        let or_zero = |[low, high]: Extremes| if low <= high { [low, high] } else { [0.0; 2] };
        Ok(all.into_iter().map(or_zero).collect())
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
