//! Writing sources as EDF or BDF.
//!
//! From an EDF or BDF input, the records keep their duration and every signal that was not
//! separated. From any other, records are made up, and numeric markers and events come along.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use itertools::Itertools;

use super::annotations::Lists;
use super::digital::{digital_range, quantise, stated_range};
use super::header::{Header, Signal, in_field, labels};
use super::regroup::Regrouper;
use super::{BDF, Edf};
use crate::formats::rewrite::Extremes;
use crate::formats::{Chunk, Encoder, Layout, Regroup, Values, invalid};
use crate::recording::{Block, Channel, Finding, Remedy, Role};

/// The largest record that is made up: EDFlib refuses more.
const MAX_RECORD_BYTES: usize = 10_000_000;

/// The encoder of an EDF or BDF file, with the `input` if that is one too.
pub fn encoder<'a>(
    layout: Layout<'a>,
    input: Option<&'a Edf>,
) -> io::Result<Box<dyn Encoder + 'a>> {
    let width = if layout.format == BDF { 3 } else { 2 };
    let channels = &layout.input.channels;
    let is_passed = |&channel: &usize| match channels[channel].role {
        Role::Signal => false,
        role => input.is_some() || (role == Role::Marker && layout.decoder.is_numeric(channel)),
    };
    let passed: Vec<usize> = (0..channels.len()).filter(is_passed).collect();
    let (mut header, frames) = match (input, layout.sample_rate) {
        (Some(input), _) => (input.header.clone(), input.frames),
        (None, Some(rate)) => {
            let most = MAX_RECORD_BYTES / (width * (layout.names.len() + passed.len()).max(1));
            let frames = record_frames(rate, layout.input.frames, most);
            let start = layout.decoder.tags().start;
            (Header::anonymous(frames as f64 / rate, start), frames)
        }
        (None, None) => {
            return Err(Remedy::StateRate.after("EDF needs a sample rate, and the input has none"));
        }
    };

    let labels = labels(layout.names);
    // A copy has the input's signals in their order, and keeps what the header says of each.
    let signals = (0..channels.len()).filter(|&channel| channels[channel].role == Role::Signal);
    let originals = signals
        .filter_map(|channel| Some(&input?.header.signals[channel]))
        .collect_vec();
    let source = |index: usize| {
        let unit = layout.units[index].as_deref().unwrap_or("");
        let signal = Signal::new(&labels[index], unit, frames);
        match (layout.extremes, originals.get(index)) {
            (Some(all), Some(original)) => holding(original, all[index], width),
            (Some(all), None) => signal.with_ranges(stated_range(all[index]), digital_range(width)),
            (None, _) => {
                let limit = physical_limit(layout.peaks[index], width);
                let top = digital_range(width)[1];
                // With symmetric ranges, zero is stored exactly.
                signal.with_ranges([-limit, limit], [-top, top])
            }
        }
    };
    let pass = |&channel: &usize| {
        let extremes = layout.passed.get(channel).copied().flatten();
        match input {
            Some(input) => converted(
                &input.header,
                channel,
                channels[channel].role,
                extremes,
                width,
            ),
            None => {
                let signal = Signal::marker(&channels[channel].name, frames);
                // A trigger line may be recorded as a voltage, whose levels are no whole numbers.
                match extremes.filter(|ends| ends.iter().any(|end| end.fract() != 0.0)) {
                    Some(ends) => signal.with_ranges(stated_range(ends), digital_range(width)),
                    None => with_codes(signal, extremes, width),
                }
            }
        }
    };
    let sources = (0..layout.names.len()).map(source);
    header.signals = sources.chain(passed.iter().map(pass)).collect();
    let notes = header_notes(&layout, &passed, &labels);
    header.width = width;
    let events = layout.events();
    let lists = layout
        .sample_rate
        .filter(|_| !events.is_empty())
        .map(|rate| {
            let records = layout.input.frames.unwrap_or(0).div_ceil(frames as u64);
            let duration = in_field(header.duration).parse().unwrap_or(header.duration);
            let lists = Lists::new(&events, records, frames, rate, duration);
            header.add_annotations(lists.bytes);
            lists
        });
    Ok(Box::new(Writer {
        layout,
        input,
        header,
        frames,
        passed,
        lists,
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
        let is_left = !passed.contains(&index) && !layout.carried.worded.contains(&index);
        matches!(channel.role, Role::Marker | Role::Text) && is_left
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
/// state exactly and, if the `total` is known, needs no padding. There are at `most` so many.
fn record_frames(rate: f64, total: Option<u64>, most: usize) -> usize {
    let most = most.min(1 << 16);
    let second = (rate.round() as usize).clamp(1, most);
    let candidates = || {
        (1..=second)
            .rev()
            .chain(second + 1..=(100 * second).min(most))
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

/// `signal` for values between `extremes` in samples of `width` bytes. If it can, it keeps its
/// ranges, and with them every value exactly.
fn holding(signal: &Signal, extremes: Extremes, width: usize) -> Signal {
    let (signal, range) = (signal.clone(), digital_range(width));
    let fits = |limit: &f64| (range[0]..=range[1]).contains(limit);
    if signal.digital.iter().all(fits) && signal.holds(extremes) {
        return signal;
    }
    signal.with_ranges(stated_range(extremes), range)
}

/// `signal` for whole numbers, a step each. MNE ignores the range of a trigger channel, so the
/// numbers are stored as they are unless their `extremes` need an offset.
fn with_codes(signal: Signal, extremes: Option<Extremes>, width: usize) -> Signal {
    let range = digital_range(width);
    let offset = match extremes {
        Some([low, high]) if high > range[1] => {
            low.min(0.0).max(high - 2.0 * range[1] - 1.0) - range[0]
        }
        _ => 0.0,
    };
    let physical = range.map(|limit| limit + offset);
    let is_stated = physical
        .iter()
        .all(|&limit| in_field(limit).parse() == Ok(limit));
    signal.with_ranges(if is_stated { physical } else { range }, range)
}

/// A signal of the file with `header`, as one with samples of `width` bytes must describe it.
fn converted(
    header: &Header,
    channel: usize,
    role: Role,
    extremes: Option<Extremes>,
    width: usize,
) -> Signal {
    let mut signal = header.signals[channel].clone();
    if width == header.width {
        signal
    } else if signal.is_annotations() {
        signal.samples = (signal.samples * header.width).div_ceil(width);
        signal.with_ranges([-1.0, 1.0], digital_range(width))
    } else if width > header.width {
        signal
    } else if header.is_status_word(channel) || role == Role::Marker && signal.scale().0 == 1.0 {
        with_codes(signal, extremes, width)
    } else {
        let [a, b] = signal.physical;
        holding(&signal, extremes.unwrap_or([a.min(b), a.max(b)]), width)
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
    /// The events of an input that is not EDF.
    lists: Option<Lists>,
    /// What the header could not hold.
    notes: Vec<Finding>,
    clipped: AtomicU64,
    missing: AtomicU64,
    padded: AtomicU64,
}

impl Writer<'_> {
    /// Appends `values` as the samples of output signal `signal`.
    fn put(
        &self,
        signal: usize,
        values: impl ExactSizeIterator<Item = f64>,
        bytes: &mut Vec<u8>,
    ) -> io::Result<()> {
        let start = bytes.len();
        bytes.resize(start + values.len() * self.header.width, 0);
        let described = &self.header.signals[signal];
        let [clipped, missing] =
            quantise(described, self.header.width, values, &mut bytes[start..]);
        if clipped > 0 && signal >= self.layout.names.len() {
            return Err(invalid(format!(
                "{} has values that {} bits cannot hold. Write {}.csv",
                described.label(),
                8 * self.header.width,
                if self.header.width < 3 {
                    ".bdf or "
                } else {
                    ""
                }
            )));
        }
        if clipped > 0 {
            self.clipped.fetch_add(clipped, Relaxed);
        }
        // An empty marker cell only means that nothing happened.
        if missing > 0 && signal < self.layout.names.len() {
            self.missing.fetch_add(missing, Relaxed);
        }
        Ok(())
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
            sources.iter().enumerate().try_for_each(|(signal, row)| {
                let values = row[start..][..frames].iter().map(|&value| value.into());
                self.put(signal, values, bytes)
            })
        };
        let passed = self.passed.iter().copied().zip(sources.len()..);
        if let Some(input) = self.input {
            for (index, record) in input.records(chunk).enumerate() {
                put_sources(index * self.frames, self.frames, bytes)?;
                for (channel, signal) in passed.clone() {
                    self.carry(input, record, channel, signal, bytes)?;
                }
            }
            return Ok(());
        }
        put_sources(0, sources.first().map_or(0, |row| row.len()), bytes)?;
        if !self.passed.is_empty() {
            let mut markers = Values::default();
            self.layout
                .decoder
                .passed(chunk, &self.passed, &mut markers)?;
            for (row, (_, signal)) in markers.rows().zip(passed) {
                self.put(signal, row.iter().copied(), bytes)?;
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
    ) -> io::Result<()> {
        let (from, to) = (&input.header.signals[channel], &self.header.signals[signal]);
        if input.header.width == self.header.width || from.is_annotations() {
            let end = bytes.len() + to.samples * self.header.width;
            bytes.extend_from_slice(&record[input.spans[channel].clone()]);
            bytes.resize(end, 0);
            return Ok(());
        }
        self.put(signal, input.carried(record, channel).into_iter(), bytes)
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
            Box::new(Regrouper::new(
                &self.header,
                self.lists.as_ref(),
                &self.padded,
            )) as _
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_state_the_rate_exactly_and_avoid_padding() {
        assert_eq!(record_frames(44_100.0, None, 1200), 882);
        let record_frames = |rate, total| record_frames(rate, total, usize::MAX);
        assert_eq!(record_frames(250.0, None), 250);
        assert_eq!(record_frames(250.0, Some(2501)), 61);
        assert_eq!(record_frames(256.0, Some(30_732)), 156);
        assert_eq!(record_frames(256.0, Some(1001)), 256);
        assert_eq!(record_frames(0.1, None), 1);
    }
}
