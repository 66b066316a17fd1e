//! Tables in which each row is a channel.

use std::io::{self, Read};

use super::number::Kind;
use super::{rows, separator, text};
use crate::formats::{Cells, Input, MAX_CHANNELS, invalid};

/// The largest table that is transposed, which has to be done in memory.
const MAX_BYTES: u64 = 1 << 30;

/// A table with its rows and columns exchanged.
pub struct Transposed {
    pub text: Vec<u8>,
    /// The comments and titles above the first channel.
    pub preamble: Vec<u8>,
    /// The line of the file that each column came from.
    pub lines: Vec<u64>,
}

pub fn transpose(input: Input) -> io::Result<Transposed> {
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
        let mut cells = Cells::default();
        row.cells.iter().for_each(|cell| cells.push(cell));
        channels.push(cells);
        lines.push(row.line);
        Ok(())
    })?;
    let preamble = text[..start].to_vec();

    text.clear();
    let mut writer = csv::WriterBuilder::new()
        .delimiter(separator)
        .from_writer(&mut text);
    let mut cursors: Vec<_> = channels.iter().map(Cells::iter).collect();
    for _ in 0..length {
        writer.write_record(cursors.iter_mut().filter_map(Iterator::next))?;
    }
    writer.flush()?;
    drop(writer);
    Ok(Transposed {
        text,
        preamble,
        lines,
    })
}
