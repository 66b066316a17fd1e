//! The top of a table: what comes before the data, and the names of its columns.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;

use encoding_rs::WINDOWS_1252;

use super::number::Kind;
use super::rows::{self, SPACES};
use super::separator::probe;
use super::{labview, names};
use crate::formats::{MAX_CHANNELS, invalid};
use crate::recording::Remedy;

/// The most rows that a header may have: groups, names, the index's name and units.
const MAX_HEADER_ROWS: usize = 4;

/// The most rows of titles and settings that are passed over.
const MAX_PREAMBLE_ROWS: usize = 10_000;

/// A row at the top of the table that is not blank.
struct Line<'a> {
    number: u64,
    offset: usize,
    text: &'a [u8],
}

impl Line<'_> {
    fn is_comment(&self) -> bool {
        rows::comment(self.text).is_some()
    }

    fn cells(&self, separator: u8) -> Vec<String> {
        trimmed_cells(self.text, separator)
    }
}

/// `text` in UTF-8, or else in the encoding that Excel and most loggers write.
pub fn decoded(text: &[u8]) -> Cow<'_, str> {
    str::from_utf8(text).map_or_else(|_| WINDOWS_1252.decode(text).0, Cow::from)
}

fn trimmed_cells(text: &[u8], separator: u8) -> Vec<String> {
    let mut cells = Vec::new();
    // A fault in a row of data is reported when that row is decoded.
    let _ = rows::each(text, 1, separator, |row| {
        let trimmed = |cell: &&[u8]| decoded(rows::bare(cell)).trim().to_owned();
        cells = row.cells.iter().map(trimmed).collect();
        Ok(())
    });
    cells
}

/// The number of cells up to the last that is not empty.
fn filled_width(cells: &[String]) -> usize {
    cells
        .iter()
        .rposition(|cell| !cell.is_empty())
        .map_or(0, |last| last + 1)
}

/// Whether `cell` is empty, or a line drawn under a name.
fn is_rule(cell: &str) -> bool {
    cell.chars().all(|mark| "-=_".contains(mark))
}

fn check_width(columns: usize) -> io::Result<()> {
    if columns <= MAX_CHANNELS {
        return Ok(());
    }
    Err(Remedy::Transpose.after(format!(
        "there are {columns} columns, past the limit of {MAX_CHANNELS} channels"
    )))
}

/// What the rows of data look like.
struct Shape {
    /// Whether each column holds numbers or times.
    numeric: Vec<bool>,
    starts_with_date: bool,
    /// Whether each row starts with a word or a number from 1 up, of its own.
    has_row_names: bool,
}

impl Shape {
    fn of(rows: &[Vec<String>]) -> Self {
        let mut widths: Vec<usize> = rows.iter().map(Vec::len).collect();
        widths.sort_unstable();
        let is_numeric = |column: usize| {
            let cells = rows.iter().filter_map(|row| row.get(column));
            let vote = |cell: &String| match Kind::of(cell.as_bytes()) {
                Kind::Missing => 0,
                Kind::Word => -1,
                _ => 2,
            };
            cells.map(vote).sum::<i32>() > 0
        };
        let width = widths.get(widths.len() / 2).copied().unwrap_or(0);
        let firsts = Vec::from_iter(rows.iter().filter_map(|row| row.first()));
        // The rows come last first.
        let counts = |pair: &[&String]| match [0, 1].map(|row| pair[row].parse::<u64>()) {
            [Ok(later), Ok(earlier)] => later > earlier && earlier > 0,
            _ => pair[0] != pair[1] && Kind::of(pair[0].as_bytes()) == Kind::Word,
        };
        Self {
            has_row_names: firsts.len() > 1 && firsts.windows(2).all(counts),
            numeric: (0..width).map(is_numeric).collect(),
            starts_with_date: rows
                .iter()
                .filter_map(|row| row.first())
                .any(|cell| Kind::of(cell.as_bytes()) == Kind::DateTime),
        }
    }

    /// The cells of `row` that stand in numeric columns.
    fn pick<'a>(&self, row: &'a [String]) -> impl Iterator<Item = (&'a str, Kind)> {
        let cells = row
            .iter()
            .zip(&self.numeric)
            .filter(|(_, numeric)| **numeric);
        cells.map(|(cell, _)| (cell.as_str(), Kind::of(cell.as_bytes())))
    }

    /// How many of them are data, and how many words.
    fn count(&self, row: &[String]) -> (usize, usize) {
        let add = |(data, words), (_, kind): (_, Kind)| {
            (
                data + usize::from(kind.is_datum()),
                words + usize::from(kind == Kind::Word),
            )
        };
        self.pick(row).fold((0, 0), add)
    }

    /// The number of columns up to the last numeric one.
    fn needed(&self) -> usize {
        self.numeric
            .iter()
            .rposition(|&numeric| numeric)
            .map_or(0, |last| last + 1)
    }

    /// Whether `row` is data beyond doubt.
    fn is_plain_data(&self, row: &[String]) -> bool {
        let (data, words) = self.count(row);
        row.len() >= self.needed()
            && words == 0
            && data * 2 > self.numeric.iter().filter(|&&numeric| numeric).count()
    }

    /// Whether `row`, just above data, is data too, though perhaps with a fault to report.
    fn is_data(&self, row: &[String], is_under_a_name: bool) -> bool {
        let (data, words) = self.count(row);
        let is_setting = filled_width(row) == 2
            && self.needed() > 2
            && Kind::of(row[0].as_bytes()) == Kind::Word;
        let is_whole = row.len() >= self.needed();
        let all_failed = self.pick(row).all(|(cell, _)| names::is_failure(cell));
        // In a lone column, no other cell shows that `about 1.5` is no name.
        let is_spoilt = matches!(row, [cell] if cell.rsplit_once(' ').is_some_and(|(_, end)| {
            end.contains(['.', ',']) && Kind::of(end.as_bytes()) == Kind::Number
        })) && is_under_a_name;
        match is_whole {
            true => !is_setting && (words == 0 || data > 0 || all_failed || is_spoilt),
            false => !is_setting && words == 0 && data > 0,
        }
    }

    /// Whether `row`, which has numbers but no header above it, names the columns all the same.
    fn is_numbered_header(&self, row: &[String], below: &[Vec<String>]) -> bool {
        let numbers = self.pick(row).filter(|(_, kind)| kind.is_datum());
        let whole: Option<Vec<u32>> = numbers.map(|(cell, _)| cell.parse().ok()).collect();
        let (data, words) = self.count(row);
        let counts_up = whole.as_ref().is_some_and(|whole| {
            data > 1
                && whole[0] <= 1
                && whole
                    .array_windows()
                    .all(|[a, b]| a.checked_add(1) == Some(*b))
        });
        // `0,1,2` is pandas' header, unless the rows below it hold such small whole numbers too.
        let is_like = |row: &Vec<String>| {
            self.pick(row).all(|(cell, _)| {
                cell.parse::<i32>()
                    .is_ok_and(|n| n.unsigned_abs() as usize <= 4 * row.len())
            })
        };
        let names_clock = names::is_time(&row[0]) || names::may_be_time(&row[0]);
        (counts_up && (words > 0 || !below.iter().any(is_like)))
            || (self.numeric[0] && names_clock)
            || (whole.is_some() && words > data && Kind::of(row[0].as_bytes()) == Kind::Word)
    }
}

/// What the text above the data says.
pub struct Header {
    /// Where the names start, or else the first row of data.
    pub start: usize,
    /// Where the first row of data starts.
    pub offset: usize,
    /// The line that it starts on.
    pub line: u64,
    /// How many rows the names came from.
    pub rows: usize,
    /// One for each column, and empty where there is none.
    pub names: Vec<String>,
    pub units: Vec<Option<String>>,
    /// The number of rows of data that were seen.
    pub data_rows: usize,
}

impl Header {
    /// Reads the top of a table. `None` if `text` has no row of numbers.
    pub fn find(text: &[u8], separator: u8) -> io::Result<Option<Self>> {
        let (mut lines, mut offset, mut number) = (Vec::new(), 0, 1);
        let is_labview = labview::separator(text).is_some();
        while let Some(extent) = rows::extent(&text[offset..], separator, true) {
            let text = &text[offset..][..extent.content];
            let are_names = lines.is_empty() && text.starts_with(b"X_Value");
            let is_setting = is_labview && labview::is_heading(text) && !are_names;
            if !rows::is_blank(text, separator) && !is_setting {
                lines.push(Line {
                    number,
                    offset,
                    text,
                });
            }
            offset += extent.length;
            number += extent.lines;
        }
        let table: Vec<&Line> = lines.iter().filter(|line| !line.is_comment()).collect();
        let cells = |index: usize| table[index].cells(separator);
        let usual: Vec<Vec<String>> = probe(&table).map(|line| line.cells(separator)).collect();
        let shape = Shape::of(&usual);
        if shape.needed() == 0 {
            return Ok(None);
        }
        check_width(shape.numeric.len())?;
        let last = MAX_PREAMBLE_ROWS.min(table.len() - 1);
        let mut first = (0..last)
            .find(|&index| shape.is_plain_data(&cells(index)))
            .unwrap_or(last);
        while first > 0 && shape.is_data(&cells(first - 1), first > 1) {
            first -= 1;
        }
        let header_row = |index: usize| shape.names_in(table[index].text, separator);
        let has_header = first > 0 && header_row(first - 1).is_some();
        if !has_header && first + 1 < table.len() && shape.is_numbered_header(&cells(first), &usual)
        {
            first += 1;
        }

        let above = (first.saturating_sub(MAX_HEADER_ROWS)..first).rev();
        let mut stack: Vec<Vec<String>> = above.map_while(header_row).collect();
        let line = lines.iter().rfind(|line| line.number < table[first].number);
        let is_in_table = !stack.is_empty();
        if !is_in_table {
            stack.extend(
                line.map(|line| shape.names_in_other(line, separator))
                    .transpose()?
                    .flatten(),
            );
        }
        let (names, units, rows) = shape.join(stack);
        check_width(names.len())?;
        Ok(Some(Self {
            start: match line.filter(|_| rows > 0 && !is_in_table) {
                Some(comment) => comment.offset,
                None => table[first - rows].offset,
            },
            offset: table[first].offset,
            line: table[first].number,
            rows,
            names,
            units,
            data_rows: table.len() - first,
        }))
    }
}

impl Shape {
    /// The cells of `text`, if they could be a row of the header.
    fn names_in(&self, text: &[u8], separator: u8) -> Option<Vec<String>> {
        let mut cells = trimmed_cells(text, separator);
        let width = self.numeric.len();
        if separator == SPACES && cells.len() != width {
            // Names with spaces in them are told apart by wider gaps, or end in a unit.
            let text = decoded(text);
            let by_gaps = text
                .split('\t')
                .flat_map(|part| part.split("  "))
                .map(str::trim);
            let by_gaps: Vec<String> = by_gaps
                .filter(|name| !name.is_empty())
                .map(str::to_owned)
                .collect();
            let with_units = cells.chunk_by(|_, next| names::bracketed(next).is_some());
            cells = if by_gaps.len() == width {
                by_gaps
            } else {
                with_units.map(|parts| parts.join(" ")).collect()
            };
        }
        // R writes no name over its row names, and spaces part a date from its time.
        let names_them = |first: &String| {
            names::may_be_index(first) || names::is_time(first) || names::may_be_time(first)
        };
        let is_from_r = self.has_row_names
            && !cells.first().is_some_and(names_them)
            && !cells
                .iter()
                .any(|cell| Kind::of(cell.as_bytes()).is_datum());
        if cells.len() + 1 == width
            && (text.starts_with(b"\"")
                || is_from_r
                || self.starts_with_date && separator == SPACES)
        {
            cells.insert(0, String::new());
        }
        let fits = cells.len() == width || (separator != SPACES && cells.len() >= self.needed());
        fits.then_some(cells)
    }

    /// The names in the line just above the data, which is a comment or has too few cells.
    fn names_in_other(&self, line: &Line, separator: u8) -> io::Result<Option<Vec<String>>> {
        let width = self.numeric.len();
        if let Some(comment) = rows::comment(line.text) {
            // numpy writes its header as a comment.
            let is_setting = comment.iter().any(|byte| b":=".contains(byte));
            let names = self.names_in(comment, separator);
            return Ok(names
                .filter(|names| !is_setting && names.len() == width && self.count(names).0 == 0));
        }
        let cells = line.cells(separator);
        if separator != SPACES
            && cells.len() > 1
            && !cells
                .iter()
                .any(|cell| Kind::of(cell.as_bytes()).is_datum())
        {
            return Err(invalid(format!(
                "line {} has {} names, but the rows below it have {width} cells. Name every \
                 column, or start the line with # to skip it",
                line.number,
                cells.len()
            )));
        }
        Ok(None)
    }

    /// The names, the units and the rows used, from the rows above the data, nearest first.
    fn join(&self, mut stack: Vec<Vec<String>>) -> (Vec<String>, Vec<Option<String>>, usize) {
        let is_unit = |cell: &String| {
            is_rule(cell) || names::bracketed(cell).is_some() || names::is_unit(cell)
        };
        let mostly_units =
            |row: &[String]| row.iter().filter(|cell| is_unit(cell)).count() * 3 > row.len() * 2;
        let has_units = stack.len() > 1
            && mostly_units(&stack[0])
            && filled_width(&stack[0]) > 1
            && filled_width(&stack[1]) >= self.needed();
        let unit_row = if has_units {
            stack.remove(0)
        } else {
            Vec::new()
        };

        let width = stack
            .iter()
            .map(Vec::len)
            .fold(self.numeric.len(), usize::max);
        let (mut names, mut rows) = (vec![String::new(); width], 0);
        for row in stack {
            // The index often has no name, so the first column is not asked for one.
            let needed = self.needed().min(2) - 1..self.needed();
            let mut seen = HashSet::new();
            let settled = names[needed.clone()]
                .iter()
                .all(|name| !name.is_empty() && seen.insert(name));
            let is_full = row
                .get(needed)
                .is_some_and(|cells| cells.iter().all(|cell| !cell.is_empty()));
            let is_title = filled_width(&row) == 1 && self.needed() > 1;
            if rows > 0 && (is_title || self.count(&row).0 > 0 || (settled && !is_full)) {
                break;
            }
            // A merged cell is saved as its name and then empty cells.
            let mut group = "";
            for (name, cell) in names.iter_mut().zip(&row) {
                if !cell.is_empty() || name.is_empty() {
                    group = cell;
                }
                *name = format!("{group} {name}").trim().to_owned();
            }
            rows += 1;
        }
        let unit = |(column, name): (usize, &String)| {
            let given = unit_row
                .get(column)
                .map(|cell| names::bracketed(cell).unwrap_or(cell));
            let given = given.filter(|unit| !is_rule(unit));
            given.or(names::unit_in(name)).map(str::to_owned)
        };
        let units = names.iter().enumerate().map(unit).collect();
        (names, units, rows + usize::from(has_units))
    }
}
