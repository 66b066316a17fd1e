//! Text as rows of cells.

use std::collections::VecDeque;
use std::io;

use memchr::{memchr, memchr2, memchr2_iter, memchr3};

use crate::formats::invalid;

/// The separator that stands for any run of spaces and tabs.
pub const SPACES: u8 = b' ';

/// Where the row at the start of some text ends.
#[derive(Clone, Copy)]
pub struct Extent {
    /// Its length without the line end.
    pub content: usize,
    /// Its length with the line end.
    pub length: usize,
    /// More than one if quoted cells hold line breaks.
    pub lines: u64,
    quoted: bool,
}

/// Finds the end of the first row, which lets text be shared among threads before it is parsed.
/// `None` if there is no row, or if `text` is not `complete` and the row may go on.
pub fn extent(text: &[u8], separator: u8, complete: bool) -> Option<Extent> {
    let (mut from, mut closed) = (0, 0);
    let (content, length) = loop {
        let Some(at) = memchr3(b'\n', b'\r', b'"', &text[from..]).map(|at| from + at) else {
            let ended = complete && !text.is_empty();
            break ended.then_some((text.len(), text.len()))?;
        };
        from = at + 1;
        match (text[at], text.get(from)) {
            (b'"', _) => {
                // As in the csv crate, a quote counts at the start of a cell or when doubled.
                if at == closed || text[at - 1] == separator {
                    from = memchr(b'"', &text[from..]).map_or(text.len(), |at| from + at + 1);
                    closed = from;
                }
            }
            (b'\r', Some(b'\n')) => break (at, from + 1),
            (b'\r', None) if !complete => return None,
            _ => break (at, from),
        }
    };
    let quoted = closed > 0;
    Some(Extent {
        content,
        length,
        lines: 1 + if quoted {
            count_lines(&text[..content])
        } else {
            0
        },
        quoted,
    })
}

/// The number of line ends in `text`.
pub fn count_lines(text: &[u8]) -> u64 {
    let ends_line = |&at: &usize| text[at] == b'\n' || text.get(at + 1) != Some(&b'\n');
    memchr2_iter(b'\n', b'\r', text).filter(ends_line).count() as u64
}

/// What follows the mark, if `text` is a comment. A spreadsheet's `#N/A` or `#DIV/0!` is none.
pub fn comment(text: &[u8]) -> Option<&[u8]> {
    match text.trim_ascii_start() {
        cell if is_spreadsheet_error(cell) => None,
        [b'#' | b'%', rest @ ..] | [b'/', b'/', rest @ ..] | [b'`', b'`', b'`', rest @ ..] => {
            Some(rest)
        }
        _ => None,
    }
}

/// Whether `text` starts with what a spreadsheet shows for a failed formula.
pub fn is_spreadsheet_error(text: &[u8]) -> bool {
    let errors = ["N/A", "DIV/0!", "VALUE!", "REF!", "NAME?", "NUM!", "NULL!"];
    let names_error = |rest: &[u8]| errors.iter().any(|name| rest.starts_with(name.as_bytes()));
    text.strip_prefix(b"#").is_some_and(names_error)
}

/// Whether `text` holds nothing but separators and spaces.
pub fn is_blank(text: &[u8], separator: u8) -> bool {
    text.iter()
        .all(|&byte| byte == separator || byte.is_ascii_whitespace())
}

/// `cell` without the spaces around it, or the quotes that a leading space hid from the parser.
pub fn bare(cell: &[u8]) -> &[u8] {
    match cell.trim_ascii() {
        [b'"', inside @ .., b'"'] => inside,
        trimmed => trimmed,
    }
}

/// One row, which may be blank or a comment.
pub struct Row<'a> {
    /// The line that it starts on, from 1.
    pub line: u64,
    /// Where it starts in the text.
    pub offset: usize,
    /// As it was written, without its line end.
    pub text: &'a [u8],
    /// Without their quotes, but with any spaces around them.
    pub cells: &'a [&'a [u8]],
}

/// Visits every row of `text`, which starts on `line`.
pub fn each(
    text: &[u8],
    mut line: u64,
    separator: u8,
    mut visit: impl FnMut(Row) -> io::Result<()>,
) -> io::Result<()> {
    let (mut offset, mut plain, mut unquoter) = (0, Vec::new(), None);
    while let Some(extent) = extent(&text[offset..], separator, true) {
        let text = &text[offset..][..extent.content];
        let unquoted;
        let cells = if extent.quoted {
            let unquoter = unquoter.get_or_insert_with(|| Unquoter::new(separator));
            unquoted = unquoter.split(text, line)?;
            &unquoted
        } else {
            split(text, separator, &mut plain);
            &plain
        };
        visit(Row {
            line,
            offset,
            text,
            cells,
        })?;
        offset += extent.length;
        line += extent.lines;
    }
    Ok(())
}

/// Splits a row that has no quoted cell, which needs no copy and no state machine.
pub fn split<'a>(text: &'a [u8], separator: u8, cells: &mut Vec<&'a [u8]>) {
    cells.clear();
    if separator == SPACES {
        let pieces = text.split(u8::is_ascii_whitespace);
        return cells.extend(pieces.filter(|piece| !piece.is_empty()));
    }
    let mut start = 0;
    let mut cut = |end: usize| cells.push(&text[std::mem::replace(&mut start, end + 1)..end]);
    // Cells are too short for memchr to pay, so this tests eight bytes at a time in a word.
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let (words, rest) = text.as_chunks();
    for (index, &word) in words.iter().enumerate() {
        let differs = u64::from_le_bytes(word) ^ u64::from_ne_bytes([separator; 8]);
        let mut found = !(((differs & LOW_BITS) + LOW_BITS) | differs | LOW_BITS);
        while found != 0 {
            cut(8 * index + found.trailing_zeros() as usize / 8);
            found &= found - 1;
        }
    }
    (text.len() - rest.len()..text.len())
        .filter(|&at| text[at] == separator)
        .for_each(cut);
    cells.push(&text[start..]);
}

/// A CSV reader that is fed one row at a time.
struct Unquoter {
    reader: csv::Reader<VecDeque<u8>>,
    record: csv::ByteRecord,
    separator: u8,
}

impl Unquoter {
    fn new(separator: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(separator).flexible(true);
        Self {
            reader: builder.has_headers(false).from_reader(VecDeque::new()),
            record: csv::ByteRecord::new(),
            separator,
        }
    }

    fn split(&mut self, text: &[u8], line: u64) -> io::Result<Vec<&[u8]>> {
        self.reader.get_mut().extend(text);
        self.reader.get_mut().push_back(b'\n');
        self.reader.read_byte_record(&mut self.record)?;
        // A stray quote would swallow the rows after it, and their samples with them.
        let runs_on = |cell: &[u8]| {
            memchr2(b'\n', b'\r', cell).is_some() && {
                let pieces: Vec<&[u8]> = cell.split(|&byte| byte == b'"').collect();
                let closed = [b"\"", &pieces.join(&b"\"\""[..])[..], b"\""].concat();
                memchr::memmem::find(text, &closed).is_none()
            }
        };
        if let Some(column) = self.record.iter().position(runs_on) {
            return Err(invalid(format!(
                "line {line}, column {}: a quote is opened and not closed. Close it or remove it",
                column + 1
            )));
        }
        let counts = |cell: &&[u8]| self.separator != SPACES || !cell.is_empty();
        Ok(self.record.iter().filter(counts).collect())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn rows(text: &[u8]) -> io::Result<Vec<(u64, Vec<Vec<u8>>)>> {
        let mut rows = Vec::new();
        each(text, 1, b',', |row| {
            let cells = row.cells.iter().map(|cell| cell.to_vec()).collect();
            rows.extend((!row.text.is_empty()).then_some((row.line, cells)));
            Ok(())
        })?;
        Ok(rows)
    }

    #[test]
    fn lines_are_counted_through_quoted_breaks_and_every_line_end() {
        let rows = rows(b"a\r\n\r\n\"b\r\nc\"\rd\ne").unwrap();
        let lines: Vec<u64> = rows.iter().map(|row| row.0).collect();
        assert_eq!(lines, [1, 3, 5, 6]);
    }

    #[test]
    fn quotes_later_in_a_cell_are_plain_text() {
        let rows = rows(b"\"\"a\"\"\nb\n").unwrap();
        assert_eq!(
            rows,
            [(1, vec![b"a\"\"".to_vec()]), (2, vec![b"b".to_vec()])]
        );
    }

    #[test]
    fn a_stray_quote_cannot_swallow_rows() {
        for text in ["1,\"a\n2,b\n3,c\n", "1,\"a\n2,b\n3,\"c\n"] {
            let error = rows(text.as_bytes()).unwrap_err().to_string();
            assert!(error.starts_with("line 1, column 2"), "{error}");
        }
    }

    proptest! {
        #[test]
        fn rows_are_those_of_the_csv_crate(text in "([a,]{0,12}|[a,\"\r\n]){0,16}\n") {
            let mut builder = csv::ReaderBuilder::new();
            let reader = builder.has_headers(false).flexible(true).from_reader(text.as_bytes());
            let expected: Vec<Vec<Vec<u8>>> = reader
                .into_byte_records()
                .map(|record| record.unwrap().iter().map(<[u8]>::to_vec).collect())
                .collect();
            if let Ok(rows) = rows(text.as_bytes()) {
                prop_assert_eq!(rows.into_iter().map(|row| row.1).collect::<Vec<_>>(), expected);
            }
        }
    }
}
