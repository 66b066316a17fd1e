//! Tables of text: a row a sample, a column a channel.
//!
//! Opening one finds its separator and header in the first rows, then surveys rows from all over
//! it to learn how numbers are written and what each column is for. Nothing is guessed after
//! that: a cell that does not fit is an error.

mod axis;
mod clock;
mod columns;
mod digits;
pub mod event_cells;
mod header;
mod labview;
mod names;
mod number;
mod pauses;
mod rewrite;
mod rows;
mod separator;
pub mod start;
mod text;
mod transpose;
mod write;

use std::io;
use std::time::{Duration, Instant};

use csv::ByteRecord;
pub use names::{is_marker, may_be_marker};

pub use pauses::{Pauses, Stamps};
pub use write::escape_formula;

use super::rewrite::Original;
use super::{
    Body, Chunk, Content, Decimal, Decoder, Encoder, Format, Input, Layout, Opened, ReadOptions,
    Tags, Values, invalid,
};
use crate::recording::{Block, Description, Role};
use axis::TREND_ROWS;
use columns::{Column, Survey};
use header::Header;
use number::Notation;
use rows::{Row, SPACES};
use text::{MAX_HEAD_BYTES, MAX_ROW_BYTES, Text};
use transpose::Transposed;

pub const CSV: Format = Format {
    extensions: &["csv"],
    content: Content::Table,
    recognise: None,
    open,
    encoder: Some(|layout| Ok(write::encoder(layout, None))),
};

pub const TSV: Format = Format {
    extensions: &["tsv"],
    ..CSV
};

const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// How much text is searched for the header at first.
const HEAD_BYTES: usize = 1 << 16;

/// How much of a pipe is surveyed, and how long that is waited for once rows have come.
const PIPE_SURVEY_BYTES: usize = 1 << 20;
const PIPE_TIMEOUT: Duration = Duration::from_millis(200);

/// How a table is written.
#[derive(Clone, Copy, Debug)]
struct Dialect {
    separator: u8,
    notation: Notation,
    line_end: &'static [u8],
}

impl Dialect {
    /// Appends `cell`, in quotes if it needs them, and a separator.
    fn put(&self, cell: &[u8], text: &mut Vec<u8>) {
        let is_special = |byte: &u8| *byte == self.separator || b"\"\r\n".contains(byte);
        if cell.iter().any(is_special) {
            text.push(b'"');
            for piece in cell.split_inclusive(|&byte| byte == b'"') {
                text.extend_from_slice(piece);
                text.extend(piece.last().filter(|&&byte| byte == b'"'));
            }
            text.push(b'"');
        } else {
            text.extend_from_slice(cell);
        }
        text.push(self.separator);
    }
}

/// A table whose layout is known.
struct Table {
    dialect: Dialect,
    columns: Vec<Column>,
    /// Whether the file starts with a byte-order mark.
    has_mark: bool,
    /// Whether settings may stand among the rows.
    is_labview: bool,
    /// The text above the first row of data.
    head: Vec<u8>,
    header_rows: usize,
    /// The fewest cells that a row may have: only notes and markers can be left off its end.
    min_cells: usize,
    /// Whether every column is a signal, so that a row of bare separators is a missing sample.
    only_signals: bool,
    /// How the file itself is laid out, under `--transpose`.
    transposed: Option<Transposed>,
}

/// Reads the top of a table, and surveys the rest if it is stored.
fn open(mut input: Input, options: &ReadOptions) -> io::Result<Opened> {
    let has_mark = input.peek(3)? == BYTE_ORDER_MARK;
    let mut transposed = None;
    if options.transpose {
        let (text, layout) = transpose::transpose(input)?;
        (input, transposed) = (text, Some(layout));
    }
    let store = input.store().cloned();
    let mut text = Text::new(input);
    let (separator, mut header) = read_header(&mut text, store.is_none(), options.decimal)?;
    let head = text.ahead()[..header.offset].to_vec();
    let is_labview = labview::separator(&head).is_some();
    let body = |text: Text, rows| text.body(header.offset, header.line, separator, rows);
    let surveyed = store.map_or_else(
        || whole_lines(&text, usize::MAX).to_vec().into(),
        Input::from,
    );
    let length = surveyed.store().map_or(0, |store| store.length());
    let survey = Survey::of(
        body(Text::new(surveyed), 0),
        length,
        separator,
        header.names.len(),
        is_labview,
    )?;
    header.names.resize(survey.width(), String::new());
    header.units.resize(survey.width(), None);
    let settings = is_labview.then(|| header::decoded(&head));
    if let Some(settings) = &settings {
        let unit = |column| labview::unit(settings, separator, column);
        header.units = (0..survey.width()).map(unit).collect();
    }
    let notation = match options.decimal {
        Some(decimal) => Notation {
            decimal,
            stated: true,
        },
        None => survey.notation(separator)?,
    };

    let named_columns = header.names.iter().zip(&header.units).enumerate();
    let mut columns: Vec<Column> = named_columns
        .map(|(index, (name, unit))| survey.classify(index, name, unit.clone(), notation))
        .collect();
    // A separator at the end of each row makes no column.
    while columns.len() > 1
        && header.names[columns.len() - 1].is_empty()
        && survey.is_empty(columns.len() - 1)
    {
        columns.pop();
    }
    survey.judge_by_neighbours(&mut columns, header.rows > 0, notation);
    let preamble = transposed
        .as_ref()
        .map_or(&[][..], |transposed| &transposed.preamble);
    let stated_rate = stated_rate(
        &[preamble, &head[..header.start]].concat(),
        &head[header.start..],
    );
    let stated_rate = stated_rate.or_else(|| labview::rate(&settings?, separator));
    let sample_rate = stated_rate.or(columns.iter().find_map(|column| column.implied_rate));
    for Column { channel, .. } in &mut columns {
        channel.sample_rate = sample_rate.filter(|_| channel.role != Role::OtherRate);
    }
    let is_crlf = memchr::memmem::find(&text.ahead()[header.offset..], b"\r\n").is_some();
    let is_signal = |column: &Column| column.channel.role == Role::Signal;
    Ok(Opened {
        format: if separator == b'\t' { TSV } else { CSV },
        description: Description {
            channels: columns
                .iter()
                .map(|column| column.channel.clone())
                .collect(),
            named: header.rows > 0,
            audio: false,
            sample_rate,
            frames: None,
        },
        findings: Vec::new(),
        body: Body::Sequential(Box::new(body(text, Block::usual_frames(columns.len())))),
        decoder: Box::new(Table {
            dialect: Dialect {
                separator,
                notation,
                line_end: if is_crlf { b"\r\n" } else { b"\n" },
            },
            has_mark,
            is_labview,
            head,
            header_rows: header.rows,
            min_cells: columns
                .iter()
                .rposition(Column::is_measured)
                .map_or(0, |last| last + 1),
            only_signals: columns.iter().all(is_signal),
            columns,
            transposed,
        }),
    })
}

/// The sample rate that the text `above` the names gives, or a comment among the `names`. The
/// names themselves, such as `fs1`, state nothing.
fn stated_rate(above: &[u8], names: &[u8]) -> Option<f64> {
    let is_break = |byte: &u8| b"\r\n".contains(byte);
    let later = names.split(is_break).skip(1);
    let comments = later.filter(|line| rows::comment(line).is_some());
    let mut lines = above.split(is_break).chain(comments);
    lines.find_map(|line| names::stated_rate(&String::from_utf8_lossy(line)))
}

/// The whole lines within the first `limit` bytes that have been read.
fn whole_lines(text: &Text, limit: usize) -> &[u8] {
    match text.ahead() {
        all if text.ended() && all.len() <= limit => all,
        all => {
            let last = memchr::memrchr2(b'\n', b'\r', &all[..limit.min(all.len())]);
            &all[..last.map_or(0, |last| last + 1)]
        }
    }
}

/// Reads until the separator and the header are clear.
fn read_header(
    text: &mut Text,
    is_pipe: bool,
    decimal: Option<Decimal>,
) -> io::Result<(u8, Header)> {
    let mut limit = HEAD_BYTES;
    loop {
        text.read_more(None)?;
        let deadline = Some(Instant::now() + PIPE_TIMEOUT);
        let wanted = if is_pipe {
            limit.max(PIPE_SURVEY_BYTES)
        } else {
            limit
        };
        while text.ahead().len() <= wanted && text.read_more(deadline)? {}
        let is_waiting = !text.ended() && text.ahead().len() <= limit;
        let head = whole_lines(text, limit);
        let separator = separator::find(head, decimal);
        let is_all = (text.ended() && text.ahead().len() <= limit) || limit >= MAX_HEAD_BYTES;
        match Header::find(head, separator)? {
            Some(header)
                if is_all || header.data_rows >= TREND_ROWS || (is_waiting && header.rows > 0) =>
            {
                return Ok((separator, header));
            }
            None if is_all => return Err(no_data(text.ahead())),
            _ if text.ahead().len() > limit => limit *= 4,
            _ => {}
        }
    }
}

fn no_data(text: &[u8]) -> io::Error {
    let mut lines = text.split(|byte| b"\r\n".contains(byte));
    if text.contains(&0) {
        invalid("this is not WAV, EDF, BDF, NPY or a table of text. Export it as one of those")
    } else if let Some(line) = lines.position(|line| line.len() > MAX_ROW_BYTES) {
        text::too_long(line as u64 + 1)
    } else {
        invalid(
            "there are no rows of numbers. A table needs a row for each sample and a column for \
             each channel",
        )
    }
}

impl Table {
    /// Visits the rows of `chunk` that are samples.
    fn each_sample(
        &self,
        chunk: &Chunk,
        mut visit: impl FnMut(Row) -> io::Result<()>,
    ) -> io::Result<()> {
        let (separator, width) = (self.dialect.separator, self.columns.len());
        rows::each(&chunk.bytes, chunk.position, separator, |row| {
            let cells = row.cells.len();
            let is_sample = if rows::is_blank(row.text, separator) {
                self.only_signals && cells >= width.max(2)
            } else if self.is_labview {
                !labview::is_heading(row.text)
            } else {
                // A label such as `#3` can start a row.
                rows::comment(row.text).is_none()
                    || (self.columns[0].channel.role == Role::Text && cells == width)
            };
            if !is_sample {
                return Ok(());
            }
            let is_filled = |cell: &&[u8]| !cell.trim_ascii().is_empty();
            if cells < self.min_cells || row.cells.iter().skip(width).any(is_filled) {
                return Err(invalid(format!(
                    "line {} has {cells} {}, where the table has {width} columns. Correct the \
                     row, or start it with # to skip it",
                    row.line,
                    if cells == 1 { "cell" } else { "cells" }
                )));
            }
            if !self.columns[0].numeric && names::is_summary(row.cells[0]) {
                return Err(invalid(format!(
                    "line {} sums up the others, and is no sample. Remove it, or start it with #",
                    row.line
                )));
            }
            visit(row)
        })
    }

    #[inline]
    fn number(&self, row: &Row, column: usize) -> io::Result<f64> {
        let cell = row.cells.get(column).copied().unwrap_or_default();
        match self.dialect.notation.read(cell) {
            Some(value) => Ok(value),
            None => self.not_a_number(row.line, column, cell),
        }
    }

    #[cold]
    fn not_a_number(&self, line: u64, column: usize, cell: &[u8]) -> io::Result<f64> {
        let channel = &self.columns[column].channel;
        let (line, column) = match self
            .transposed
            .as_ref()
            .and_then(|transposed| transposed.lines.get(column))
        {
            Some(&source) => (source, line),
            None => (line, column as u64 + 1),
        };
        let place = format!("line {line}, column {column} ({})", channel.name);
        Err(self.dialect.notation.complaint(place, cell))
    }
}

impl Decoder for Table {
    fn values(&self, chunk: &Chunk, channels: &[usize], values: &mut Values) -> io::Result<()> {
        // A word in the time column is as much a sign of damage as one among the samples.
        let is_clock = |&column: &usize| {
            self.columns[column].is_measured() && self.columns[column].channel.role != Role::Signal
        };
        let clocks: Vec<usize> = (0..self.columns.len()).filter(is_clock).collect();
        let mut numbers =
            Vec::with_capacity(Block::usual_frames(self.columns.len()) * channels.len());
        let time = (0..self.columns.len())
            .filter(|&column| self.columns[column].channel.role == Role::Time)
            .min_by_key(|&column| !self.columns[column].numeric);
        let of_day = time.filter(|&column| !self.columns[column].numeric);
        let (mut frames, mut times, mut day) = (0, Vec::new(), clock::TimeOfDay::default());
        self.each_sample(chunk, |row| {
            for &column in &clocks {
                let value = self.number(&row, column)?;
                times.extend((time == Some(column)).then_some(value));
            }
            times.extend(of_day.map(|column| day.read(row.cells.get(column).unwrap_or(&&[][..]))));
            for &column in channels {
                numbers.push(self.number(&row, column)?);
            }
            frames += 1;
            Ok(())
        })?;
        values.reshape(channels.len(), frames);
        values.stamps = Stamps {
            times,
            of_day: of_day.is_some(),
        };
        for channel in 0..channels.len() {
            let column = numbers.iter().skip(channel).step_by(channels.len());
            values
                .row_mut(channel)
                .iter_mut()
                .zip(column)
                .for_each(|(to, from)| *to = *from);
        }
        Ok(())
    }

    fn cells(&self, chunk: &Chunk, channels: &[usize], cells: &mut ByteRecord) -> io::Result<()> {
        cells.clear();
        self.each_sample(chunk, |row| {
            for &column in channels {
                cells.push_field(row.cells.get(column).copied().unwrap_or_default());
            }
            Ok(())
        })
    }

    fn encoder<'a>(&'a self, layout: Layout<'a>) -> Option<io::Result<Box<dyn Encoder + 'a>>> {
        layout
            .format
            .is_table()
            .then(|| Ok(write::encoder(layout, Some(self.dialect))))
    }

    fn rewriter<'a>(&'a self, original: Original<'a>) -> Option<io::Result<Box<dyn Encoder + 'a>>> {
        Some(Ok(rewrite::rewriter(self, original.channels)))
    }

    fn passing_rewriter<'a>(&'a self, channels: &'a [usize]) -> Option<Box<dyn Encoder + 'a>> {
        Some(rewrite::rewriter(self, channels))
    }

    fn tags(&self) -> Tags {
        let starts = self.columns.iter().filter_map(|column| column.start);
        Tags {
            start: starts.min_by_key(|start| start.date.is_none()),
            ..Tags::default()
        }
    }

    fn is_numeric(&self, channel: usize) -> bool {
        self.columns[channel].numeric
    }

    fn suits_its_format(&self) -> bool {
        b",;\t".contains(&self.dialect.separator)
    }

    fn arrangement(&self) -> Option<String> {
        let mut parts = vec![
            match self.dialect.separator {
                b'\t' => "tabs",
                b';' => "semicolons",
                b'|' => "bars",
                SPACES => "spaces",
                _ => "commas",
            }
            .to_owned(),
        ];
        if self.dialect.notation.decimal == Decimal::Comma {
            parts.push("decimal commas".to_owned());
        }
        parts.push(match self.header_rows {
            0 => "no header".to_owned(),
            1 => "a header row".to_owned(),
            rows => format!("{rows} header rows"),
        });
        parts.push(match self.transposed {
            Some(_) => "a row a channel".to_owned(),
            None => format!("data from line {}", rows::count_lines(&self.head) + 1),
        });
        Some(parts.join(", "))
    }
}
