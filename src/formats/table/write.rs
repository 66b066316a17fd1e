//! Writing sources as a table, beside the columns that pass through.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io;

use csv::ByteRecord;

use super::number::Notation;
use super::{Dialect, TSV, event_cells};
use crate::formats::{Chunk, Encoder, Layout, Values};
use crate::recording::{Block, Role};

/// The name of a time column that is made up.
const TIME: &str = "time";

/// The encoder of a table, with the dialect of the `input` if that is a table too.
pub fn encoder<'a>(layout: Layout<'a>, input: Option<Dialect>) -> Box<dyn Encoder + 'a> {
    let plain = Dialect {
        separator: if layout.format == TSV { b'\t' } else { b',' },
        notation: Notation::default(),
        line_end: b"\n",
    };
    let mut dialect = input.filter(|_| layout.own_dialect).unwrap_or(plain);
    if dialect.separator == b',' {
        dialect.notation = plain.notation;
    }
    let channels = &layout.input.channels;
    let is_signal = |channel: &usize| channels[*channel].role == Role::Signal;
    let passed: Vec<usize> = (0..channels.len())
        .filter(|channel| !is_signal(channel))
        .collect();
    let first_signal = (0..channels.len()).find(is_signal).unwrap_or(0);
    let has_time = channels.iter().any(|channel| channel.name == TIME);
    let source = input.map(|dialect| dialect.notation);
    let (frames, rate) = (
        layout.input.frames.unwrap_or(0),
        layout.sample_rate.unwrap_or(1.0),
    );
    Box::new(Writer {
        events: event_cells::by_frame(&layout.events(), frames, rate),
        clock: (layout.input.sample_rate)
            .filter(|_| input.is_none() && layout.input.named && !has_time),
        leading: passed.partition_point(|&channel| channel < first_signal),
        respelled: source.filter(|source| source.decimal != dialect.notation.decimal),
        passed,
        dialect,
        layout,
    })
}

struct Writer<'a> {
    layout: Layout<'a>,
    dialect: Dialect,
    /// The sample rate, if a time column has to be made from it, as for EEG.
    clock: Option<f64>,
    /// The cells of a last column, by frame, if the input has events beside its channels.
    events: BTreeMap<u64, String>,
    /// The input's channels that are not signals.
    passed: Vec<usize>,
    /// How many of those come before the sources, as they came before the signals.
    leading: usize,
    /// The input's notation, if its numbers have to change their decimal mark.
    respelled: Option<Notation>,
}

impl Writer<'_> {
    /// `cell` of the input's `channel`, with a decimal point if the output needs one.
    fn passed_cell<'c>(&self, channel: usize, cell: &'c [u8]) -> Cow<'c, [u8]> {
        let notation = self
            .respelled
            .filter(|_| self.layout.decoder.is_numeric(channel));
        if notation.is_some_and(|notation| notation.read(cell).is_some()) {
            let digits = cell.iter().filter(|&&byte| byte != b'.');
            return digits
                .map(|&byte| if byte == b',' { b'.' } else { byte })
                .collect();
        }
        cell.into()
    }

    /// Replaces `text` with a row for each frame of `sources`.
    fn put_rows<T: zmij::Float + Copy>(
        &self,
        chunk: &Chunk,
        sources: Vec<&[T]>,
        text: &mut Vec<u8>,
    ) -> io::Result<()> {
        let mut cells = ByteRecord::default();
        if !self.passed.is_empty() {
            self.layout.decoder.cells(chunk, &self.passed, &mut cells)?;
        }
        let mut cells = cells.iter();
        let (before, after) = self.passed.split_at(self.leading);
        let mut pass = |channels: &[usize], text: &mut Vec<u8>| {
            for (&channel, cell) in channels.iter().zip(&mut cells) {
                self.dialect.put(&self.passed_cell(channel, cell), text);
            }
        };
        text.clear();
        let frames = sources.first().map_or(0, |row| row.len());
        let times = self
            .clock
            .map(|rate| self.layout.decoder.times(chunk, frames, rate));
        for frame in 0..frames {
            if let Some(times) = &times {
                // Nanoseconds hide the rounding of a sum.
                (self.dialect.notation).write((times[frame] * 1e9).round() / 1e9, text);
                text.push(self.dialect.separator);
            }
            pass(before, text);
            for row in &sources {
                self.dialect.notation.write(row[frame], text);
                text.push(self.dialect.separator);
            }
            pass(after, text);
            if !self.events.is_empty() {
                let cell = self.events.get(&(chunk.position + frame as u64));
                self.dialect.put(cell.map_or(b"", String::as_bytes), text);
            }
            self.end_row(text);
        }
        Ok(())
    }

    /// Replaces the separator after the last cell with a line end.
    fn end_row(&self, text: &mut Vec<u8>) {
        text.pop();
        text.extend_from_slice(self.dialect.line_end);
    }
}

/// `text` with an apostrophe in front if a spreadsheet would take it for a formula.
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    match text.trim_start().starts_with(['=', '+', '-', '@']) {
        true => format!("'{text}").into(),
        false => text.into(),
    }
}

impl Encoder for Writer<'_> {
    fn header(&self, _: Option<u64>) -> io::Result<Vec<u8>> {
        let name = |&channel: &usize| &self.layout.input.channels[channel].name;
        let (before, after) = self.passed.split_at(self.leading);
        let names = before
            .iter()
            .map(name)
            .chain(self.layout.names)
            .chain(after.iter().map(name));
        let mut text = Vec::new();
        if self.clock.is_some() {
            self.dialect.put(TIME.as_bytes(), &mut text);
        }
        names.for_each(|name| self.dialect.put(escape_formula(name).as_bytes(), &mut text));
        if !self.events.is_empty() {
            self.dialect.put(event_cells::EVENTS.as_bytes(), &mut text);
        }
        self.end_row(&mut text);
        Ok(text)
    }

    fn encode(&self, chunk: &Chunk, sources: &Block, text: &mut Vec<u8>) -> io::Result<()> {
        self.put_rows(chunk, sources.rows().collect(), text)
    }

    fn encode_exact(&self, chunk: &Chunk, values: &Values, text: &mut Vec<u8>) -> io::Result<()> {
        self.put_rows(chunk, values.rows().collect(), text)
    }
}
