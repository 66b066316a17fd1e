//! Tables in which each row is a channel. A row can be longer than memory, so it is read in pieces.

use std::io::{self, Write};

use super::number::Kind;
use super::rows::{self, Row};
use super::separator;
use super::text::{self, Text};
use crate::formats::spool::Transposer;
use crate::formats::{Decimal, Input, MAX_CHANNELS, Spool, invalid};
use crate::recording::Remedy;

/// The most of a row that is parsed at once.
const PIECE_BYTES: usize = 1 << 18;

/// The most text above the first channel, which may name every sample.
const MAX_PREAMBLE_BYTES: usize = 16 << 20;

/// What a table's text does not show once its rows and columns are exchanged.
#[derive(Default)]
pub struct Transposed {
    /// The comments and titles above the first channel.
    pub preamble: Vec<u8>,
    /// The line of the file that each column came from.
    pub lines: Vec<u64>,
}

/// The text of `input` with a column for each of its rows.
pub fn transpose(input: Input) -> io::Result<(Input, Transposed)> {
    let store = input.stored(PIECE_BYTES as u64)?.store().cloned();
    let store = store.expect("the input has just been stored");
    let separator = separator::find(
        &line_starts(Text::new(store.clone().into()))?,
        Some(Decimal::Point),
    );
    let (mut text, mut cells) = (Text::new(store.into()), Transposer::default());
    let (mut found, mut line, mut width) = (Transposed::default(), 1, None);
    // Once a row has begun: whether it is a channel, and its cells so far.
    let (mut is_channel, mut count) = (None, 0);
    while let Some((piece, lines)) = next_piece(&mut text, separator, line)? {
        let parsed = &piece[..piece.len() - usize::from(lines == 0)];
        rows::each(parsed, line, separator, |row| {
            if is_channel.is_none() {
                is_channel = Some(holds_samples(&row, separator, width.is_none(), lines > 0));
                cells.start_row();
            }
            count += row.cells.len();
            let mut kept = row.cells.iter().filter(|_| is_channel == Some(true));
            kept.try_for_each(|cell| cells.push(cell))
        })?;
        if is_channel == Some(false) && width.is_none() {
            found.preamble.extend_from_slice(piece);
            if found.preamble.len() > MAX_PREAMBLE_BYTES {
                return Err(invalid(format!(
                    "there are no rows of numbers in the first {} MiB. Remove the text above them",
                    MAX_PREAMBLE_BYTES >> 20
                )));
            }
        }
        if lines > 0 {
            let count = std::mem::take(&mut count);
            if is_channel.take() == Some(true) {
                found.add_channel(line, count, *width.get_or_insert(count))?;
            }
            line += lines;
        }
    }
    let mut spool = Spool::default();
    let mut writer = csv::WriterBuilder::new()
        .delimiter(separator)
        .from_writer(&mut spool);
    cells.by_column(width.unwrap_or(0), |cell, is_last| {
        writer.write_field(cell)?;
        if is_last {
            writer.write_record(None::<&[u8]>)?;
        }
        Ok(())
    })?;
    writer
        .into_inner()
        .map_err(|error| error.into_error())?
        .flush()?;
    Ok((spool.into_store()?.into(), found))
}

impl Transposed {
    /// Notes a channel of `count` cells, where the first has `width`.
    fn add_channel(&mut self, line: u64, count: usize, width: usize) -> io::Result<()> {
        if count != width {
            return Err(invalid(format!(
                "line {line} has {count} cells, and line {} has {width}. Every channel needs the \
                 same number",
                self.lines[0]
            )));
        }
        if self.lines.len() == MAX_CHANNELS {
            return Err(Remedy::DoNotTranspose.after(format!(
                "there are more rows than the limit of {MAX_CHANNELS} channels"
            )));
        }
        self.lines.push(line);
        Ok(())
    }
}

/// Whether a row that starts with `row` is a channel. The first must have two numbers, or it is
/// a title.
fn holds_samples(row: &Row, separator: u8, is_first: bool, is_whole: bool) -> bool {
    let is_datum = |cell: &&&[u8]| !cell.trim_ascii().is_empty() && Kind::of(cell) != Kind::Word;
    let is_title = is_first && row.cells.iter().filter(is_datum).nth(1).is_none();
    let is_blank = is_whole && rows::is_blank(row.text, separator);
    !is_title && !is_blank && rows::comment(row.text).is_none()
}

/// The start of each line, which is enough to find the separator.
fn line_starts(mut text: Text) -> io::Result<Vec<u8>> {
    let (mut starts, mut room) = (Vec::new(), separator::PROBE_BYTES);
    while starts.len() < text::MAX_HEAD_BYTES && text.read_more(None)? {
        while let Some(last) = text.ahead().len().checked_sub(1) {
            let end = memchr::memchr2(b'\n', b'\r', text.ahead());
            let piece = text.consume(end.unwrap_or(last) + 1);
            starts.extend(piece.iter().take(room));
            starts.extend(end.map(|_| b'\n'));
            room = end.map_or(room.saturating_sub(piece.len()), |_| separator::PROBE_BYTES);
        }
    }
    Ok(starts)
}

/// The rest of the row on `line`, and the lines that it takes. If that is too long, some whole
/// cells with the separator after them, and no lines.
fn next_piece(text: &mut Text, separator: u8, line: u64) -> io::Result<Option<(&[u8], u64)>> {
    while text.ahead().len() <= PIECE_BYTES && text.read_more(None)? {}
    let (ahead, is_all) = (text.ahead(), text.ahead().len() <= PIECE_BYTES);
    let window = &ahead[..ahead.len().min(PIECE_BYTES)];
    let (length, lines) = match rows::extent(window, separator, is_all) {
        Some(row) => (row.length, row.lines),
        None if is_all => return Ok(None),
        None => {
            let marks = memchr::memchr2_iter(separator, b'"', window);
            let outside_quotes = |(quoted, cut): (bool, _), at: usize| match window[at] {
                b'"' => (!quoted, cut),
                _ => (quoted, Some(at).filter(|&at| at > 0 && !quoted).or(cut)),
            };
            // After a stray quote, any separator will do.
            let cut = marks.fold((false, None), outside_quotes).1;
            let cut = cut
                .or(memchr::memrchr(separator, window))
                .filter(|&at| at > 0);
            (cut.ok_or_else(|| text::too_long(line))? + 1, 0)
        }
    };
    Ok(Some((text.consume(length), lines)))
}
