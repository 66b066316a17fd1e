//! The European Data Format, its 24-bit twin BDF, and their "plus" forms with annotations.
//!
//! After the header come data records of equal duration. Each holds some samples of the first
//! signal, then some of the second, and so on, so every signal has a rate of its own.

mod annotations;
mod digital;
mod header;
mod regroup;
mod rewrite;
mod write;

use std::collections::BTreeMap;
use std::convert::identity;
use std::io;
use std::ops::Range;

use super::records::Records;
use super::rewrite::Original;
use super::table::{is_marker, may_be_marker};
use super::{
    Chunk, Content, Decoder, Encoder, Format, Indexed, Input, Layout, Opened, ReadOptions, Values,
    positional_name,
};
use crate::numeric::cpu;
use crate::recording::{Block, Channel, Description, Resumption, Role, Timeline};
use csv::ByteRecord;
use fearless_simd::dispatch;
use header::{Header, Signal};
use itertools::Itertools;

/// Small records are read this many bytes at a time when only their annotations are wanted.
const BATCH_BYTES: usize = 1 << 15;

pub const EDF: Format = Format {
    extensions: &["edf"],
    content: Content::Records { bytes: 2 },
    recognise: Some(|input| {
        Ok(input.peek(8)? == header::EDF_MAGIC
            && header::is_header(input.peek(header::PART_BYTES)?))
    }),
    open,
    encoder: Some(|layout| write::encoder(layout, None)),
};

pub const BDF: Format = Format {
    extensions: &["bdf"],
    content: Content::Records { bytes: 3 },
    recognise: Some(|input| Ok(input.peek(8)? == header::BDF_MAGIC)),
    ..EDF
};

/// A file whose header has been read.
struct Edf {
    header: Header,
    spans: Vec<Range<usize>>,
    /// The samples in a record of each signal that is at the recording's rate.
    frames: usize,
}

/// Reads the header.
fn open(mut input: Input, _: &ReadOptions) -> io::Result<Opened> {
    let header = Header::read(&mut input)?;
    let frames = main_samples(&header.signals);
    let rate = |samples: usize| (header.duration > 0.0).then(|| samples as f64 / header.duration);
    let channel = |(index, signal): (usize, &Signal)| {
        let role = match role_by_label(signal) {
            Role::Signal | Role::Marker if Some(signal.samples) != frames => Role::OtherRate,
            role => role,
        };
        let filled = |text: String| (!text.is_empty()).then_some(text);
        Channel {
            name: filled(signal.label()).unwrap_or_else(|| positional_name(index)),
            role,
            unit: filled(signal.unit()),
            sample_rate: rate(signal.samples).filter(|_| role != Role::Text),
            sensor: Default::default(),
        }
    };
    let records = Records {
        bytes: header.record_bytes(),
        frames: frames.unwrap_or(1),
        channels: header.signals.len(),
        count: header.records,
    };
    let located = records.locate(input);
    Ok(Opened {
        format: if header.width == 3 { BDF } else { EDF },
        description: Description {
            channels: header.signals.iter().enumerate().map(channel).collect(),
            named: true,
            audio: false,
            sample_rate: frames.and_then(rate),
            frames: located.frames,
        },
        findings: located.findings,
        body: located.body,
        decoder: Box::new(Edf {
            spans: header.spans(),
            frames: records.frames,
            header,
        }),
    })
}

/// Exporters give every signal a voltage, triggers too, so a unit only decides a label like `EMG Stim`.
fn role_by_label(signal: &Signal) -> Role {
    let label = signal.label();
    if signal.is_annotations() {
        Role::Text
    } else if is_marker(&label) || may_be_marker(&label) && !signal.unit().ends_with('V') {
        Role::Marker
    } else {
        Role::Signal
    }
}

/// The samples in a record at the rate that carries the most data, preferring one that several
/// signals share: a lone fast signal cannot be separated.
fn main_samples(signals: &[Signal]) -> Option<usize> {
    let mut counts = BTreeMap::new();
    for signal in signals
        .iter()
        .filter(|signal| role_by_label(signal) == Role::Signal)
    {
        *counts.entry(signal.samples).or_insert(0) += 1;
    }
    let weight = |&(samples, count): &(usize, usize)| (count > 1, samples * count);
    counts
        .into_iter()
        .max_by_key(weight)
        .map(|(samples, _)| samples)
}

/// The digital value of a little-endian sample of `WIDTH` bytes.
#[inline(always)]
fn digital<const WIDTH: usize>(sample: &[u8; WIDTH]) -> i32 {
    let mut word = [0; 4];
    word[4 - WIDTH..].copy_from_slice(sample);
    i32::from_le_bytes(word) >> (32 - 8 * WIDTH)
}

impl Edf {
    fn records<'a>(&self, chunk: &'a Chunk) -> std::slice::ChunksExact<'a, u8> {
        chunk
            .bytes
            .chunks_exact(self.spans.last().map_or(1, |last| last.end))
    }

    /// Fills `row` with the physical values of `signal` in every record of `chunk`.
    fn decode_row<T>(
        &self,
        chunk: &Chunk,
        signal: usize,
        row: &mut [T],
        convert: impl Fn(f64) -> T,
    ) {
        let described = &self.header.signals[signal];
        let pieces = self
            .records(chunk)
            .zip(row.chunks_exact_mut(described.samples));
        let scale = described.scale();
        dispatch!(cpu::level(), _simd => for (record, values) in pieces {
            self.decode(record, signal, scale, values, &convert);
        });
    }

    /// Fills `values` with what `record` holds of `signal`, as `gain · digital + offset`.
    #[inline(always)]
    fn decode<T>(
        &self,
        record: &[u8],
        signal: usize,
        (gain, offset): (f64, f64),
        values: &mut [T],
        convert: impl Fn(f64) -> T,
    ) {
        let bytes = &record[self.spans[signal].clone()];
        let scale =
            |(value, digital): (&mut T, i32)| *value = convert(gain * f64::from(digital) + offset);
        match self.header.width {
            2 => values
                .iter_mut()
                .zip(bytes.as_chunks().0.iter().map(digital::<2>))
                .for_each(scale),
            _ => values
                .iter_mut()
                .zip(bytes.as_chunks().0.iter().map(digital::<3>))
                .for_each(scale),
        }
    }

    /// What `record` holds of a `channel` that passes through.
    fn carried(&self, record: &[u8], channel: usize) -> Vec<f64> {
        let signal = &self.header.signals[channel];
        let mut values = vec![0.0; signal.samples];
        if self.header.is_status_word(channel) {
            // BioSemi has the trigger codes in the low 16 bits, whatever the stated range.
            let code = |word: f64| word.rem_euclid(65_536.0);
            self.decode(record, channel, (1.0, 0.0), &mut values, code);
        } else {
            self.decode(record, channel, signal.scale(), &mut values, identity);
        }
        values
    }

    /// When `record` starts, if annotations say so.
    fn record_start(&self, record: &[u8]) -> Option<f64> {
        let first = self
            .header
            .signals
            .iter()
            .position(Signal::is_annotations)?;
        annotations::record_start(&record[self.spans[first].clone()])
    }

    /// A cell for each frame of `record`. A slower signal leaves cells empty between its samples.
    fn column(&self, record: &[u8], channel: usize) -> BTreeMap<usize, String> {
        let signal = &self.header.signals[channel];
        if signal.is_annotations() {
            let (duration, frames) = (self.header.duration, self.frames);
            return annotations::by_frame(
                &record[self.spans[channel].clone()],
                self.record_start(record).unwrap_or(f64::NAN),
                duration,
                frames,
            );
        }
        let values = self.carried(record, channel);
        let mut cells = BTreeMap::<usize, String>::new();
        for (sample, value) in values.iter().enumerate() {
            // A faster signal has several samples to a cell.
            let cell = cells
                .entry(sample * self.frames / signal.samples)
                .or_default();
            *cell += if cell.is_empty() { "" } else { " " };
            *cell += &value.to_string();
        }
        cells
    }
}

impl Decoder for Edf {
    /// The `channels` must share a rate, which need not be the recording's.
    fn values(&self, chunk: &Chunk, channels: &[usize], values: &mut Values) -> io::Result<()> {
        let signals = &self.header.signals;
        let samples = channels
            .first()
            .map_or(self.frames, |&first| signals[first].samples);
        values.reshape(channels.len(), self.records(chunk).len() * samples);
        for (row, &channel) in channels.iter().enumerate() {
            self.decode_row(chunk, channel, values.row_mut(row), identity);
        }
        Ok(())
    }

    fn block(
        &self,
        chunk: &Chunk,
        channels: &[usize],
        origin: &[f64],
        block: &mut Block,
        _: &mut Values,
    ) -> io::Result<()> {
        block.reshape(channels.len(), self.records(chunk).len() * self.frames);
        for ((row, &channel), origin) in block.rows_mut().zip(channels).zip(origin) {
            self.decode_row(chunk, channel, row, |value| (value - origin) as f32);
        }
        Ok(())
    }

    fn cells(&self, chunk: &Chunk, channels: &[usize], cells: &mut ByteRecord) -> io::Result<()> {
        cells.clear();
        for record in self.records(chunk) {
            let columns: Vec<_> = channels
                .iter()
                .map(|&channel| self.column(record, channel))
                .collect();
            for frame in 0..self.frames {
                for column in &columns {
                    cells.push_field(column.get(&frame).map_or(b"", String::as_bytes));
                }
            }
        }
        Ok(())
    }

    fn passed(&self, chunk: &Chunk, channels: &[usize], values: &mut Values) -> io::Result<()> {
        self.values(chunk, channels, values)?;
        for (row, &channel) in channels.iter().enumerate() {
            if self.header.is_status_word(channel) {
                let codes = self
                    .records(chunk)
                    .flat_map(|record| self.carried(record, channel));
                values.row_mut(row).copy_from_slice(&codes.collect_vec());
            }
        }
        Ok(())
    }

    fn times(&self, chunk: &Chunk, _: usize, rate: f64) -> Vec<f64> {
        let firsts = (chunk.position..).step_by(self.frames);
        let of_record = |(record, first): (&[u8], u64)| {
            let start = self.record_start(record).unwrap_or(first as f64 / rate);
            (0..self.frames).map(move |frame| start + frame as f64 / rate)
        };
        self.records(chunk)
            .zip(firsts)
            .flat_map(of_record)
            .collect()
    }

    fn timeline(&self, body: &dyn Indexed) -> io::Result<Timeline> {
        let signals = self.header.signals.iter().positions(Signal::is_annotations);
        let spans: Vec<_> = signals.map(|signal| &self.spans[signal]).collect();
        let mut timeline = Timeline::default();
        let (Some(first), Some(last), Some((store, offset))) =
            (spans.first(), spans.last(), body.start())
        else {
            return Ok(timeline);
        };
        let (size, duration) = (self.header.record_bytes(), self.header.duration);
        let may_pause = self.header.continuity() == Some('D') && duration > 0.0;
        let (count, batch) = (
            body.frames() / self.frames as u64,
            BATCH_BYTES.div_ceil(size),
        );
        let (mut bytes, mut origin, mut due) = (Vec::new(), None, 0.0);
        for top in (0..count).step_by(batch) {
            let more = (count - top).min(batch as u64) as usize - 1;
            bytes.resize(more * size + last.end, 0);
            let from = offset + top * size as u64 + first.start as u64;
            store.read_at(from, &mut bytes[first.start..])?;
            for (index, record) in (top..).zip(bytes.chunks(size)) {
                let stated = annotations::record_start(&record[first.start..first.end]);
                let origin = *origin.get_or_insert(stated.unwrap_or(0.0));
                let start = stated.map_or(due, |stated| (stated - origin).max(due));
                if may_pause && start - due > 0.5 * duration / self.frames as f64 {
                    let frame = index * self.frames as u64;
                    timeline.resumptions.push(Resumption {
                        frame,
                        seconds: start,
                    });
                }
                due = start + duration;
                for &span in &spans {
                    timeline
                        .events
                        .extend(annotations::events(&record[span.clone()], origin));
                }
            }
        }
        Ok(timeline)
    }

    fn encoder<'a>(&'a self, layout: Layout<'a>) -> Option<io::Result<Box<dyn Encoder + 'a>>> {
        [EDF, BDF]
            .contains(&layout.format)
            .then(|| write::encoder(layout, Some(self)))
    }

    fn rewriter<'a>(&'a self, original: Original<'a>) -> Option<io::Result<Box<dyn Encoder + 'a>>> {
        Some(
            (original.extremes)()
                .map(|extremes| rewrite::rewriter(self, original.channels, extremes)),
        )
    }

    fn passing_rewriter<'a>(&'a self, channels: &'a [usize]) -> Option<Box<dyn Encoder + 'a>> {
        Some(rewrite::rewriter(self, channels, Vec::new()))
    }

    fn always_finite(&self) -> bool {
        true
    }

    fn is_numeric(&self, channel: usize) -> bool {
        !self.header.signals[channel].is_annotations()
    }

    fn arrangement(&self) -> Option<String> {
        let plus = match self.header.continuity() {
            Some('C') => ", with annotations",
            Some(_) => ", with annotations and gaps",
            None => "",
        };
        Some(format!("records of {} s{plus}", self.header.duration))
    }
}
