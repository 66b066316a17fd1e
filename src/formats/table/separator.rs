//! Finding what separates the cells of a table.

use super::labview;
use super::number::Kind;
use super::rows::{self, SPACES};
use crate::formats::Decimal;

/// The separators that are tried. Of two that fit equally well, the earlier is taken.
const SEPARATORS: [u8; 4] = *b"\t;|,";

/// How many rows show what the data looks like.
const PROBE_ROWS: usize = 24;
/// How much of each is looked at.
pub const PROBE_BYTES: usize = 1 << 12;

/// Some rows spread over the second half of `rows`, which is past any title.
pub fn probe<T>(rows: &[T]) -> impl Iterator<Item = &T> + Clone {
    let half = &rows[rows.len() / 2..];
    half.iter()
        .rev()
        .step_by(half.len().div_ceil(PROBE_ROWS).max(1))
}

/// The separator that leaves the least of the rows of `text` unexplained as numbers or times.
pub fn find(text: &[u8], decimal: Option<Decimal>) -> u8 {
    if let Some(separator) = labview::separator(text) {
        return separator;
    }
    let has_data =
        |line: &&[u8]| line.iter().any(u8::is_ascii_digit) && rows::comment(line).is_none();
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]);
    let lines = ends.map(|end| &text[std::mem::replace(&mut start, end + 1)..end]);
    let lines: Vec<&[u8]> = lines.filter(has_data).collect();
    if is_one_column(text, &lines, decimal) {
        return b';';
    }
    let is_datum = |cell: &[u8]| Kind::of(cell).is_datum();
    let fit = |separator: u8| {
        let (mut divided, mut unexplained) = (0, 0);
        for line in probe(&lines) {
            let line = &line[..line.len().min(PROBE_BYTES)];
            // A line that is part of a quoted cell may not parse, and then does not count.
            let _ = rows::each(line, 1, separator, |row| {
                let words = row.cells.iter().filter(|cell| !is_datum(cell));
                // In `1,5 2,5` it is the spaces that separate, which `5 2` gives away.
                let joins_numbers = |cell: &&[u8]| {
                    let mut parts = Vec::new();
                    rows::split(cell, SPACES, &mut parts);
                    parts.len() > 1 && parts.iter().all(|part| Kind::of(part) == Kind::Number)
                };
                let splits = row.cells.len() > 1 && row.cells.iter().any(|cell| is_datum(cell));
                divided += usize::from(splits && !words.clone().any(joins_numbers));
                unexplained += words.map(|cell| cell.trim_ascii().len()).sum::<usize>();
                Ok(())
            });
        }
        (divided * 2 > probe(&lines).count()).then_some((unexplained, separator))
    };
    let best = SEPARATORS
        .into_iter()
        .filter_map(fit)
        .min_by_key(|fit| fit.0);
    // What nothing divides is one column, whose name may hold spaces.
    best.or_else(|| fit(SPACES)).map_or(b',', |fit| fit.1)
}

/// Whether `lines` such as `1,5` are one number each, and not two. A whole number is never spelled
/// `05` or `-0`, and two columns would have two names and no row with one cell.
fn is_one_column(text: &[u8], lines: &[&[u8]], decimal: Option<Decimal>) -> bool {
    let has_comma = |line: &[u8]| line.contains(&b',');
    let is_single = |line: &&[u8]| {
        let mut marks = line.iter().filter(|byte| !byte.is_ascii_digit());
        Kind::of(line) == Kind::Number && marks.all(|mark| b",+-eE".contains(mark))
    };
    let shows_it = |line: &&[u8]| {
        let comma = line.iter().position(|&byte| byte == b',');
        match line.split_at(comma.unwrap_or(line.len())) {
            ([b'0', _, ..], _) => false,
            (whole, fraction) => whole == b"-0" || matches!(fraction, [] | [_, b'0', _, ..]),
        }
    };
    let half = &lines[lines.len() / 2..];
    let mut top = text.split(|byte| b"\r\n".contains(byte));
    let name = top.find(|line| !line.is_empty() && rows::comment(line).is_none());
    // With more digits, some would have shown it, and the name is a title.
    let is_terse = half.len() < 32 || half.iter().all(|line| matches!(line, [.., b',', _]));
    let is_named = is_terse && name.is_some_and(|name| !has_comma(name));
    half.iter().all(is_single)
        && half.iter().any(|line| has_comma(line))
        && match decimal {
            Some(decimal) => decimal == Decimal::Comma,
            None => is_named || half.iter().filter(|line| shows_it(line)).count() * 50 > half.len(),
        }
}
