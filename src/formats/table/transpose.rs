//! Tables in which each row is a channel.

use std::io::{self, Read, Write};

use super::number::Kind;
use super::{rows, separator, text};
use crate::formats::{Cells, Input, MAX_CHANNELS, invalid};

/// The largest table that is transposed, which has to be done in memory.
const MAX_BYTES: u64 = 1 << 30;

/// What a table's text does not show once its rows and columns are exchanged.
pub struct Turned {
    /// The comments and titles above the first channel.
    pub preamble: Vec<u8>,
    /// The line of the file that each column came from.
    pub lines: Vec<u64>,
}

/// The text of `input` with a column for each of its rows.
pub fn transpose(input: Input) -> io::Result<(Vec<u8>, Turned)> {
    let mut text = Vec::new();
    if text::decoded(input)
        .take(MAX_BYTES + 1)
        .read_to_end(&mut text)? as u64
        > MAX_BYTES
    {
        return Err(invalid(
            "--transpose takes tables of up to 1 GiB. Save it with a column a channel, or as NPY",
        ));
    }
    let separator = separator::find(&text);
    let (mut channels, mut lines, mut start) = (Vec::new(), Vec::new(), 0);
    let mut length = 0;
    rows::each(&text, 1, separator, |row| {
        let is_title = || {
            row.cells
                .iter()
                .filter(|cell| !cell.trim_ascii().is_empty() && Kind::of(cell) != Kind::Word)
                .take(2)
                .count()
                < 2
        };
        if rows::is_blank(row.text, separator)
            || rows::comment(row.text).is_some()
            || (lines.is_empty() && is_title())
        {
            return Ok(());
        }
        if lines.is_empty() {
            (start, length) = (row.offset, row.cells.len());
        } else if row.cells.len() != length {
            return Err(invalid(format!(
                "line {} has {} cells, and line {} has {length}. Every channel needs the same number",
                row.line,
                row.cells.len(),
                lines[0]
            )));
        } else if lines.len() == MAX_CHANNELS {
            return Err(invalid(format!(
                "there are more rows than the limit of {MAX_CHANNELS} channels. If each column \
                 is a channel, leave out --transpose"
            )));
        }
        channels.push(copied(row.cells));
        lines.push(row.line);
        Ok(())
    })?;
    let preamble = text[..start].to_vec();

    text.clear();
    write_columns(&channels, separator, &mut text)?;
    Ok((text, Turned { preamble, lines }))
}

/// Undoes [`transpose`].
pub fn turn_back(text: &[u8], separator: u8, file: &mut dyn Write) -> io::Result<()> {
    let mut columns = Vec::new();
    rows::each(text, 1, separator, |row| {
        columns.push(copied(row.cells));
        Ok(())
    })?;
    write_columns(&columns, separator, file)
}

fn copied(row: &[&[u8]]) -> Cells {
    let mut cells = Cells::default();
    row.iter().for_each(|cell| cells.push(cell));
    cells
}

/// Writes a row for each cell of the first of `columns`.
fn write_columns(columns: &[Cells], separator: u8, file: &mut dyn Write) -> io::Result<()> {
    let mut writer = csv::WriterBuilder::new()
        .delimiter(separator)
        .from_writer(file);
    let mut cursors: Vec<_> = columns.iter().map(Cells::iter).collect();
    for _ in columns.iter().take(1).flat_map(Cells::iter) {
        writer.write_record(
            cursors
                .iter_mut()
                .map(|cells| cells.next().unwrap_or_default()),
        )?;
    }
    writer.flush()
}
