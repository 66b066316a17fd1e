//! Numbers as tables spell them.

use std::io;

use super::{clock, names, rows};
use crate::formats::{Decimal, invalid};
use crate::recording::Remedy;

/// Marks that can only group thousands: spaces of three widths, and apostrophes.
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '\u{2019}'];

/// The cells of one column that settle which decimal mark it has.
const VOTES: usize = 16;

/// How the numbers of one table are written.
#[derive(Clone, Copy, Debug, Default)]
pub struct Notation {
    pub decimal: Decimal,
    /// Whether the other mark must group thousands: the user said so, or the table shows it.
    pub stated: bool,
}

impl Notation {
    const POINT: Self = Self::inferred(Decimal::Point);
    const COMMA: Self = Self::inferred(Decimal::Comma);

    const fn inferred(decimal: Decimal) -> Self {
        Self {
            decimal,
            stated: false,
        }
    }

    /// The notation that most of the cells agree with. `columns` come from a table with
    /// `separator`.
    pub fn of<'a, C>(columns: impl Iterator<Item = C>, separator: u8) -> io::Result<Self>
    where
        C: Iterator<Item = (u64, &'a [u8])>,
    {
        let (mut points, mut commas, mut doubt, mut grouped) = (0, 0, None, false);
        let mut lone_marks = Vec::new();
        for (column, cells) in columns.enumerate() {
            let (mut open, mut small_whole) = (None, false);
            let enough = points + commas + VOTES;
            for (line, cell) in cells {
                let cell = cell.trim_ascii();
                let has_both = cell.contains(&b'.') && cell.contains(&b',');
                grouped = grouped || has_both && Kind::of(cell) == Kind::Number;
                if points + commas == enough {
                    continue;
                }
                let is_number = |notation: Self| notation.read(cell).is_some_and(f64::is_finite);
                match cell.iter().rfind(|byte| b".,".contains(byte)) {
                    None => small_whole |= cell.len() <= 4 && is_number(Self::POINT),
                    Some(&mark) if could_be_thousands(cell) => {
                        open = open.or(Some((line, cell, mark)))
                    }
                    Some(b'.') => points += usize::from(is_number(Self::POINT)),
                    Some(_) => commas += usize::from(is_number(Self::COMMA)),
                }
            }
            // A column with no decimals of its own, such as `1,800`, follows the other columns.
            if points + commas + VOTES == enough {
                lone_marks.extend(open.map(|(.., mark)| mark));
            }
            // Semicolons go with decimal commas, and other separators with points.
            let usual = if separator == b';' { b',' } else { b'.' };
            let unusual = |mark| mark != usual || (separator == b';' && small_whole);
            if let Some((line, cell, _)) = open.filter(|open| unusual(open.2)) {
                doubt = doubt.or(Some((line, column + 1, cell)));
            }
        }
        match doubt {
            Some((line, column, cell)) if points + commas == 0 => {
                Err(Remedy::StateDecimal.after(format!(
                    "line {line}, column {column}: the mark in \"{}\" could set off decimals or \
                 thousands",
                    cell.escape_ascii()
                )))
            }
            _ => Ok(Self {
                decimal: match commas > points || (points == 0 && separator == b';') {
                    true => Decimal::Comma,
                    false => Decimal::Point,
                },
                stated: grouped
                    || points == 0 && commas > 0 && lone_marks.contains(&b'.')
                    || commas == 0 && points > 0 && lone_marks.contains(&b','),
            }),
        }
    }

    /// The finite value of a cell, NaN if it is missing, or `None` if it is neither.
    #[inline]
    pub fn read(self, cell: &[u8]) -> Option<f64> {
        let cell = rows::bare(cell);
        let mut copy;
        let plain = match self.decimal {
            Decimal::Point => cell,
            Decimal::Comma => {
                copy = [0; 32];
                for (to, &from) in copy.iter_mut().zip(cell) {
                    *to = swap_marks(from);
                }
                copy.get(..cell.len()).unwrap_or_default()
            }
        };
        match fast_float2::parse::<f64, _>(plain) {
            Ok(value) => (!value.is_infinite()).then_some(value),
            Err(_) if is_missing(cell) => Some(f64::NAN),
            Err(_) => self.read_typeset(cell),
        }
    }

    /// A number with a true minus sign, or with its thousands grouped beyond doubt.
    #[cold]
    fn read_typeset(self, cell: &[u8]) -> Option<f64> {
        let mut bytes = cell.to_vec();
        if self.decimal == Decimal::Comma {
            bytes.iter_mut().for_each(|byte| *byte = swap_marks(*byte));
        }
        if !self.stated && could_be_thousands(cell) {
            return None;
        }
        let text = String::from_utf8(bytes).ok()?.replace('\u{2212}', "-");
        let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
        let is_mark = |mark| mark == ',' || GROUP_MARKS.contains(&mark);
        let groups: Vec<&str> = whole.split(is_mark).collect();
        let regular = groups.len() == 1
            || (leads_groups(groups[0].as_bytes()) && groups[1..].iter().all(|g| g.len() == 3));
        let value: f64 = fast_float2::parse(groups.concat() + fraction).ok()?;
        (regular && value.is_finite()).then_some(value)
    }

    /// Appends the shortest text that reads back as `value`.
    #[inline]
    pub fn write(self, value: impl zmij::Float, text: &mut Vec<u8>) {
        let mut buffer = zmij::Buffer::new();
        let digits = buffer.format(value).as_bytes();
        match self.decimal {
            Decimal::Point => text.extend_from_slice(digits),
            Decimal::Comma => text.extend(digits.iter().copied().map(swap_marks)),
        }
    }

    /// What is wrong with a cell that cannot be read, and the remedy.
    pub fn complaint(self, place: String, cell: &[u8]) -> io::Error {
        let shown = String::from_utf8_lossy(cell.trim_ascii());
        let shown: String = shown.chars().take(40).collect();
        let (mark, other) = match self.decimal {
            Decimal::Point => ("point", Self::COMMA),
            Decimal::Comma => ("comma", Self::POINT),
        };
        let fault = if fast_float2::parse::<f64, _>(&shown).is_ok_and(f64::is_infinite) {
            format!("\"{shown}\" is not finite. Correct it, or empty the cell to mark it missing")
        } else if other.read(cell).is_some() {
            return Remedy::StateDecimal.after(format!(
                "{place}: \"{shown}\" is not a number in a table with a decimal {mark}"
            ));
        } else if is_dressed_number(cell) {
            format!(
                "\"{shown}\" is not a plain number. Write it with a leading minus sign if it is \
                 negative, and with no unit"
            )
        } else {
            format!("\"{shown}\" is not a number. Correct it, or empty the cell to mark it missing")
        };
        invalid(format!("{place}: {fault}"))
    }
}

fn swap_marks(byte: u8) -> u8 {
    match byte {
        b',' => b'.',
        b'.' => b',',
        _ => byte,
    }
}

fn is_missing(cell: &[u8]) -> bool {
    let spellings = ["", "na", "n/a", "#n/a", "<na>", "null"];
    let matches = |spelling: &&str| cell.eq_ignore_ascii_case(spelling.as_bytes());
    spellings.iter().any(matches)
}

/// Whether `text` is what stands before the first mark in a number grouped by thousands.
fn leads_groups(text: &[u8]) -> bool {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    (1..=3).contains(&digits.len()) && digits[0] != b'0' && digits.iter().all(u8::is_ascii_digit)
}

/// Whether `cell` is like `1,234` or `1.234`, whose value depends on the country.
fn could_be_thousands(cell: &[u8]) -> bool {
    matches!(cell, [lead @ .., b'.' | b',', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'] if leads_groups(lead))
}

/// Whether `cell` is a number with something added, like `(1.5)`, `1.5-` or `12 uV`.
fn is_dressed_number(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    let text = text.trim_start_matches([' ', '(', '+', '-', '\u{2013}', '－', '$', '€', '£']);
    let in_number = |mark: char| mark.is_numeric() || ".,．".contains(mark);
    let rest = text.trim_start_matches(in_number);
    let number = &text[..text.len() - rest.len()];
    let rest = rest.trim();
    number.starts_with(char::is_numeric)
        && number.matches('.').count() <= 1
        && (["", ")", "-"].contains(&rest) || names::is_unit(rest))
}

/// What a cell holds, whatever the table's notation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Missing,
    Number,
    /// Meant as a number, but not readable as one.
    Faulty,
    DateTime,
    Word,
}

impl Kind {
    pub fn of(cell: &[u8]) -> Self {
        let cell = cell.trim_ascii();
        let with_comma = || Notation::COMMA.read(cell).filter(|_| !cell.ends_with(b","));
        match Notation::POINT.read(cell) {
            Some(value) if value.is_nan() => Self::Missing,
            Some(_) => Self::Number,
            None if clock::is_date_time(cell) => Self::DateTime,
            None if with_comma().is_some() => Self::Number,
            None if is_dressed_number(cell)
                || rows::is_spreadsheet_error(cell)
                || fast_float2::parse::<f64, _>(cell).is_ok() =>
            {
                Self::Faulty
            }
            None => Self::Word,
        }
    }

    /// Whether this is a sample or its time, which no header would hold.
    pub fn is_datum(self) -> bool {
        matches!(self, Self::Number | Self::Faulty | Self::DateTime)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spellings_that_leave_no_doubt_are_read() {
        for text in ["-1,234.5", "\u{2212}1234.5", "-1'234.5", " -1.2345E+3 "] {
            assert_eq!(
                Notation::POINT.read(text.as_bytes()),
                Some(-1234.5),
                "{text}"
            );
        }
        for text in ["1234,5", "1.234,5", "1\u{a0}234,5", "1,2345e3"] {
            assert_eq!(
                Notation::COMMA.read(text.as_bytes()),
                Some(1234.5),
                "{text}"
            );
        }
    }

    #[test]
    fn doubtful_spellings_are_not_read() {
        for text in [
            "1,234", "1,5", "12,34.5", "(1.5)", "1.5-", "inf", "1e999", "1 2",
        ] {
            assert_eq!(Notation::POINT.read(text.as_bytes()), None, "{text}");
        }
        for text in ["1.234", "1.5", "0.125"] {
            assert_eq!(Notation::COMMA.read(text.as_bytes()), None, "{text}");
        }
    }

    proptest! {
        #[test]
        fn numbers_read_back_to_the_same_value(value in any::<f32>(), comma in any::<bool>()) {
            let notation = if comma { Notation::COMMA } else { Notation::POINT };
            let mut text = Vec::new();
            notation.write(value, &mut text);
            prop_assert_eq!(notation.read(&text).map(|read| read as f32), Some(value));
        }
    }
}
