//! Joined files written out again, a file for each, with a correction subtracted.

use std::io;

use anyhow::{Context, Result};

use super::join::Part;
use super::recorders::Track;
use super::spread::extremes;
use super::{Recording, Subtraction, write_sources};
use crate::formats::output::Sink;
use crate::formats::rewrite::{Extremes, Original, amount};
use crate::formats::{self, Chunk, Encoder, Format, Layout, Regroup, Sample, Values};
use crate::recording::{Block, Finding, Operator, Stream};

/// An output, and the format and type of sample that it is converted to, if any.
pub type Output = (Sink, Option<(Format, Option<Sample>)>);

impl Subtraction<'_> {
    /// Writes each of the joined files to its own output, all in one pass.
    pub fn write_each(&self, outputs: Vec<Output>) -> Result<(Vec<Sink>, Vec<Finding>)> {
        let (joined, count) = (self.recording, outputs.len());
        let all = Vec::from_iter(0..count);
        let ranges = extremes(&self.measure(&all)?.0);
        let names = Vec::from_iter(
            joined
                .description
                .channels
                .iter()
                .map(|channel| channel.name.clone()),
        );
        let peaks = Vec::from_iter(ranges.iter().map(|[low, high]| high.max(-low)));
        let measured = Vec::from_iter(ranges.iter().map(|&range| move || Ok(vec![range])));
        let mut encoders = Vec::new();
        for (index, (part, (sink, converted))) in joined.parts.iter().zip(outputs).enumerate() {
            let own = &part.recording;
            let encoder = match rewriter(part, &measured[index]).filter(|_| converted.is_none()) {
                Some(rewriter) => rewriter,
                None => {
                    let (format, sample) = converted.unwrap_or((own.format.or_wav(), None));
                    // A file that has moved takes the timecode of the timeline.
                    let decoder = if part.intact {
                        &own.decoder
                    } else {
                        &joined.decoder
                    };
                    let inner = formats::encoder(Layout {
                        format,
                        own_dialect: false,
                        input: &joined.description,
                        decoder: &**decoder,
                        names: &names[index..=index],
                        units: &[None],
                        passed: &[],
                        carried: Default::default(),
                        peaks: &peaks[index..=index],
                        extremes: Some(&ranges[index..=index]),
                        sample_rate: joined.description.sample_rate,
                        sample: sample.unwrap_or(own_sample(own, peaks[index])),
                    });
                    inner.map(|inner| One {
                        inner,
                        from: Taken::Joined(joined, index),
                    })
                }
            };
            let encoder = encoder.with_context(|| own.name.clone())?;
            encoders.push((sink, Box::new(encoder) as Box<dyn Encoder>));
        }
        let rows = all
            .iter()
            .map(|channel| joined.chosen.iter().position(|chosen| chosen == channel));
        let widened = Box::new(Widened(rows.collect()));
        let correction = (Box::new((self.correction)()) as Box<dyn Stream>).then(widened);
        write_sources(
            joined,
            self.origin,
            Operator::Stream(correction),
            &encoders,
            self.progress,
        )?;
        let (mut sinks, mut findings) = (Vec::new(), Vec::new());
        for (sink, encoder) in encoders {
            findings.extend(
                encoder
                    .findings()
                    .into_iter()
                    .map(|finding| finding.of(&sink.name)),
            );
            sinks.push(sink);
        }
        Ok((sinks, findings))
    }
}

/// The encoder that keeps every other byte of `part`, whose cleaned samples have these `extremes`.
fn rewriter<'a>(
    part: &'a Part,
    extremes: &'a dyn Fn() -> io::Result<Vec<Extremes>>,
) -> Option<io::Result<One<'a>>> {
    let (own, track) = (
        &part.recording,
        part.track.as_deref().filter(|_| part.intact)?,
    );
    let inner = own.decoder.rewriter(Original {
        store: own.store.as_ref()?,
        start: Some(own.indexed()?.start()?.1),
        frames: track.frames,
        channels: &[0],
        decomposition: None,
        extremes,
    })?;
    Some(inner.map(|inner| One {
        inner,
        from: Taken::Own(track),
    }))
}

/// The type of sample that holds what `recording`'s does, and a cleaned `peak`.
pub(super) fn own_sample(recording: &Recording, peak: f64) -> Sample {
    match recording.depth() {
        Some(..=16) if peak <= 1.0 => Sample::Signed(2),
        Some(..=24) if peak <= 1.0 => Sample::Signed(3),
        _ => Sample::F32,
    }
}

/// Puts the rows of a correction at their channels, with zeros for the channels not in use.
struct Widened(Vec<Option<usize>>);

impl Stream for Widened {
    fn push(&mut self, input: &Block, output: &mut Block) {
        output.reshape(self.0.len(), input.frames());
        for (to, row) in output.rows_mut().zip(&self.0) {
            match row.filter(|_| !to.is_empty()) {
                Some(row) => to.copy_from_slice(input.row(row)),
                None => to.fill(0.0),
            }
        }
    }

    fn finish(&mut self, output: &mut Block) {
        output.reshape(self.0.len(), 0);
    }
}

/// Hands the encoder of one file its part of a joined chunk.
struct One<'a> {
    inner: Box<dyn Encoder + 'a>,
    from: Taken<'a>,
}

enum Taken<'a> {
    /// A rewriter takes the file's own bytes, and the correction.
    Own(&'a Track),
    /// Any other encoder takes this channel, cleaned.
    Joined(&'a Recording, usize),
}

impl Encoder for One<'_> {
    fn header(&self, frames: Option<u64>) -> io::Result<Vec<u8>> {
        self.inner.header(frames)
    }

    fn encode(&self, chunk: &Chunk, correction: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        match self.from {
            Taken::Own(track) => {
                let own = track.chunk(chunk.position, correction.frames())?;
                self.inner.encode(&own, correction, bytes)
            }
            Taken::Joined(joined, channel) => {
                let mut cleaned = Block::default();
                (joined.decoder).block(
                    chunk,
                    &[channel],
                    &[0.0],
                    &mut cleaned,
                    &mut Values::default(),
                )?;
                let pairs = cleaned.row_mut(0).iter_mut().zip(correction.row(0));
                pairs.for_each(|(value, &taken)| *value -= amount(taken) as f32);
                self.inner.encode(chunk, &cleaned, bytes)
            }
        }
    }

    fn trailer(&self, frames: u64) -> Vec<u8> {
        self.inner.trailer(frames)
    }

    fn frame_bytes(&self) -> Option<usize> {
        self.inner.frame_bytes()
    }

    fn regroup(&self) -> Option<Box<dyn Regroup + '_>> {
        self.inner.regroup()
    }

    fn findings(&self) -> Vec<Finding> {
        self.inner.findings()
    }
}
