//! Finding what separates the cells of a table.

use super::number::Kind;
use super::rows::{self, SPACES};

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
pub fn find(text: &[u8]) -> u8 {
    let has_data =
        |line: &&[u8]| line.iter().any(u8::is_ascii_digit) && rows::comment(line).is_none();
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', text).chain([text.len()]);
    let lines = ends.map(|end| &text[std::mem::replace(&mut start, end + 1)..end]);
    let lines: Vec<&[u8]> = lines.filter(has_data).collect();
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
