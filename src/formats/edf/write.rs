//! Writing sources as EDF or BDF.
//!
//! From an EDF or BDF input, the records keep their duration and every signal that was not
//! separated. From any other, records are made up, and numeric markers come along.

use std::convert::identity;
use std::io::{self, Write};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use itertools::Itertools;

use super::digital::{digital_range, quantise, stated_range};
use super::header::{Header, Signal, in_field, labels};
use super::{BDF, Edf};
use crate::formats::{Chunk, Encoder, Layout, Regroup, Values};
use crate::recording::{Block, Channel, Finding, Remedy, Role};

/// The encoder of an EDF or BDF file, with the `input` if that is one too.
pub fn encoder<'a>(
    layout: Layout<'a>,
    input: Option<&'a Edf>,
) -> io::Result<Box<dyn Encoder + 'a>> {
    let width = if layout.format == BDF { 3 } else { 2 };
    let (mut header, frames) = match (input, layout.sample_rate) {
        (Some(input), _) => (input.header.clone(), input.frames),
        (None, Some(rate)) => {
            let frames = record_frames(rate, layout.input.frames);
            (Header::anonymous(frames as f64 / rate), frames)
        }
        (None, None) => {
            return Err(Remedy::StateRate.after("EDF needs a sample rate, and the input has none"));
        }
    };
    let is_passed = |&channel: &usize| match layout.input.channels[channel].role {
        Role::Signal => false,
        role => input.is_some() || (role == Role::Marker && layout.decoder.is_numeric(channel)),
    };
    let passed: Vec<usize> = (0..layout.input.channels.len()).filter(is_passed).collect();

    let labels = labels(layout.names);
    let source = |index: usize| {
        let unit = layout.units[index].as_deref().unwrap_or("");
        let signal = Signal::new(&labels[index], unit, frames);
        if let Some(extremes) = layout.extremes {
            return signal.with_ranges(stated_range(extremes[index]), digital_range(width));
        }
        let (limit, top) = (
            physical_limit(layout.peaks[index], width),
            digital_range(width)[1],
        );
        // With symmetric ranges, zero is stored exactly.
        signal.with_ranges([-limit, limit], [-top, top])
    };
    let pass = |&channel: &usize| {
        let described = &layout.input.channels[channel];
        match input {
            Some(input) => converted(&input.header, channel, described.role, width),
            None => Signal::new(&described.name, "", frames)
                .with_ranges(digital_range(width), digital_range(width)),
        }
    };
    let sources = (0..layout.names.len()).map(source);
    header.signals = sources.chain(passed.iter().map(pass)).collect();
    let notes = header_notes(&layout, &passed, &labels);
    header.width = width;
    Ok(Box::new(Writer {
        layout,
        input,
        header,
        frames,
        passed,
        notes,
        clipped: AtomicU64::new(0),
        missing: AtomicU64::new(0),
        padded: AtomicU64::new(0),
    }))
}

/// What a header with these `labels` and `passed` channels does not hold of `layout`.
fn header_notes(layout: &Layout, passed: &[usize], labels: &[String]) -> Vec<Finding> {
    let mut notes = Vec::new();
    let is_lost = |&(index, channel): &(usize, &Channel)| {
        matches!(channel.role, Role::Marker | Role::Text) && !passed.contains(&index)
    };
    let lost = layout.input.channels.iter().enumerate().filter(is_lost);
    let lost = lost.map(|(_, channel)| channel.name.clone()).collect_vec();
    if !lost.is_empty() {
        notes.push(Finding::OnlyNumbers { lost });
    }
    let pairs = labels.iter().zip(layout.names);
    let shortened = pairs.filter(|(label, name)| label != name);
    let names = shortened
        .map(|(label, name)| (name.clone(), label.clone()))
        .collect_vec();
    if !names.is_empty() {
        notes.push(Finding::ShortenedNames { names });
    }
    notes
}

/// The full scale of a source. It leaves room for later recordings to peak higher than the
/// fitted one, at a cost of two bits in 16 or five in 24.
fn physical_limit(peak: f64, width: usize) -> f64 {
    let headroom = if width == 3 { 32.0 } else { 4.0 };
    let limit = (peak * headroom).clamp(1e-29, 1e29);
    format!("{limit:.1e}").parse().unwrap_or(1.0)
}

/// The samples in a record: as near a second's worth as gives a duration that the header can
/// state exactly and, if the `total` is known, needs no padding.
fn record_frames(rate: f64, total: Option<u64>) -> usize {
    const MAX_FRAMES: usize = 1 << 16;
    let second = (rate.round() as usize).clamp(1, MAX_FRAMES);
    let candidates = || {
        (1..=second)
            .rev()
            .chain(second + 1..=(100 * second).min(MAX_FRAMES))
    };
    let is_exact = |&frames: &usize| {
        let duration = frames as f64 / rate;
        // A field holds six decimals at most; most candidates fail that cheaper test.
        let is_near = |other: f64| (other - duration).abs() <= 1e-12 * duration;
        is_near((duration * 1e6).round() / 1e6) && in_field(duration).parse().is_ok_and(is_near)
    };
    let divides = |&frames: &usize| total.is_some_and(|total| total % frames as u64 == 0);
    let whole = candidates().filter(divides).find(is_exact);
    whole
        .or_else(|| candidates().take(10 * second).find(is_exact))
        .unwrap_or(second)
}

/// A signal of the file with `header`, as one with samples of `width` bytes must describe it.
fn converted(header: &Header, channel: usize, role: Role, width: usize) -> Signal {
    let (mut signal, range) = (header.signals[channel].clone(), digital_range(width));
    let fits = signal
        .digital
        .iter()
        .all(|limit| (range[0]..=range[1]).contains(limit));
    if width == header.width {
        signal
    } else if signal.is_annotations() {
        signal.samples = (signal.samples * header.width).div_ceil(width);
        signal.with_ranges([-1.0, 1.0], range)
    } else if fits {
        signal
    } else if role == Role::Marker {
        // A BioSemi status word has the trigger codes in its low 16 bits.
        signal.with_ranges([0.0, 65_535.0], range)
    } else {
        let physical = signal.physical;
        signal.with_ranges(physical, range)
    }
}

struct Writer<'a> {
    layout: Layout<'a>,
    input: Option<&'a Edf>,
    header: Header,
    /// The samples of each source in a record.
    frames: usize,
    /// The input's channels that follow the sources.
    passed: Vec<usize>,
    /// What the header could not hold.
    notes: Vec<Finding>,
    clipped: AtomicU64,
    missing: AtomicU64,
    padded: AtomicU64,
}

impl Writer<'_> {
    /// Appends `values` as the samples of output signal `signal`.
    fn put(&self, signal: usize, values: impl ExactSizeIterator<Item = f64>, bytes: &mut Vec<u8>) {
        let start = bytes.len();
        bytes.resize(start + values.len() * self.header.width, 0);
        let described = &self.header.signals[signal];
        let [clipped, missing] =
            quantise(described, self.header.width, values, &mut bytes[start..]);
        if clipped > 0 {
            self.clipped.fetch_add(clipped, Relaxed);
        }
        // An empty marker cell only means that nothing happened.
        if missing > 0 && signal < self.layout.names.len() {
            self.missing.fetch_add(missing, Relaxed);
        }
    }

    /// Encodes a chunk. From an EDF input that gives whole records. From any other it gives each
    /// signal's samples in turn, which [`Regrouper`] cuts into records.
    fn put_chunk<T: Copy + Into<f64>>(
        &self,
        chunk: &Chunk,
        sources: Vec<&[T]>,
        bytes: &mut Vec<u8>,
    ) -> io::Result<()> {
        bytes.clear();
        let put_sources = |start: usize, frames: usize, bytes: &mut Vec<u8>| {
            for (signal, row) in sources.iter().enumerate() {
                self.put(
                    signal,
                    row[start..][..frames].iter().map(|&value| value.into()),
                    bytes,
                );
            }
        };
        let passed = self.passed.iter().copied().zip(sources.len()..);
        if let Some(input) = self.input {
            for (index, record) in input.records(chunk).enumerate() {
                put_sources(index * self.frames, self.frames, bytes);
                for (channel, signal) in passed.clone() {
                    self.carry(input, record, channel, signal, bytes);
                }
            }
            return Ok(());
        }
        put_sources(0, sources.first().map_or(0, |row| row.len()), bytes);
        if !self.passed.is_empty() {
            let mut markers = Values::default();
            self.layout
                .decoder
                .values(chunk, &self.passed, &mut markers)?;
            for (row, (_, signal)) in markers.rows().zip(passed) {
                self.put(signal, row.iter().copied(), bytes);
            }
        }
        Ok(())
    }

    /// Appends what the input's `record` holds of `channel`, as output signal `signal`.
    fn carry(
        &self,
        input: &Edf,
        record: &[u8],
        channel: usize,
        signal: usize,
        bytes: &mut Vec<u8>,
    ) {
        let (from, to) = (&input.header.signals[channel], &self.header.signals[signal]);
        if input.header.width == self.header.width || from.is_annotations() {
            let end = bytes.len() + to.samples * self.header.width;
            bytes.extend_from_slice(&record[input.spans[channel].clone()]);
            return bytes.resize(end, 0);
        }
        let mut values = vec![0.0; from.samples];
        if from.physical == to.physical {
            input.decode(record, channel, from.scale(), &mut values, identity);
        } else {
            input.decode(record, channel, (1.0, 0.0), &mut values, identity);
            values
                .iter_mut()
                .for_each(|word| *word = word.rem_euclid(65_536.0));
        }
        self.put(signal, values.into_iter(), bytes);
    }
}

impl Encoder for Writer<'_> {
    fn header(&self, frames: Option<u64>) -> io::Result<Vec<u8>> {
        self.header
            .bytes(frames.map(|frames| frames.div_ceil(self.frames as u64)))
    }

    fn encode(&self, chunk: &Chunk, sources: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.put_chunk(chunk, sources.rows().collect(), bytes)
    }

    fn encode_exact(&self, chunk: &Chunk, values: &Values, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.put_chunk(chunk, values.rows().collect(), bytes)
    }

    fn regroup(&self) -> Option<Box<dyn Regroup + '_>> {
        self.input.is_none().then(|| {
            Box::new(Regrouper {
                writer: self,
                record: vec![0; self.header.record_bytes()],
                filled: 0,
            }) as _
        })
    }

    fn findings(&self) -> Vec<Finding> {
        let count = |counter: &AtomicU64| Some(counter.load(Relaxed)).filter(|&count| count > 0);
        let clipped = count(&self.clipped).map(|samples| Finding::ClippedToRange { samples });
        let missing = count(&self.missing).map(|samples| Finding::MissingAsZero { samples });
        let padded = count(&self.padded).map(|samples| Finding::Padded { samples });
        let counts = [clipped, missing, padded].into_iter().flatten();
        self.notes.iter().cloned().chain(counts).collect()
    }
}

/// Gathers runs of samples into records in which all signals have the same rate.
struct Regrouper<'a> {
    writer: &'a Writer<'a>,
    record: Vec<u8>,
    /// The bytes that each signal has in the record so far.
    filled: usize,
}

impl Regroup for Regrouper<'_> {
    fn push(&mut self, bytes: &[u8], file: &mut dyn Write) -> io::Result<()> {
        let signals = self.writer.header.signals.len();
        let (run, span) = (bytes.len() / signals, self.record.len() / signals);
        let (mut done, mut records) = (0, Vec::with_capacity(bytes.len()));
        while done < run {
            let count = (run - done).min(span - self.filled);
            for (to, from) in self
                .record
                .chunks_exact_mut(span)
                .zip(bytes.chunks_exact(run))
            {
                to[self.filled..][..count].copy_from_slice(&from[done..][..count]);
            }
            done += count;
            self.filled = (self.filled + count) % span;
            if self.filled == 0 {
                records.extend_from_slice(&self.record);
            }
        }
        file.write_all(&records)
    }

    fn finish(&mut self, file: &mut dyn Write) -> io::Result<()> {
        let header = &self.writer.header;
        let span = self.writer.frames * header.width;
        let lacking = (span - self.filled) % span;
        self.writer
            .padded
            .store((lacking / header.width) as u64, Relaxed);
        self.push(&vec![0; lacking * header.signals.len()], file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_state_the_rate_exactly_and_avoid_padding() {
        assert_eq!(record_frames(250.0, None), 250);
        assert_eq!(record_frames(250.0, Some(2501)), 61);
        assert_eq!(record_frames(256.0, Some(30_732)), 156);
        assert_eq!(record_frames(256.0, Some(1001)), 256);
        assert_eq!(record_frames(0.1, None), 1);
    }
}
