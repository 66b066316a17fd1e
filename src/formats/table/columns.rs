//! What each column is for, judged by its name and by rows from all over the table.

use std::collections::HashSet;
use std::io;

use csv::ByteRecord;

use super::axis::{is_axis, is_time_axis, time_unit};
use super::clock::{self, Series};
use super::number::{Kind, Notation};
use super::text::Body;
use super::{labview, names, rows, start};
use crate::formats::{MAX_CHANNELS, Start, positional_name};
use crate::recording::{Channel, Role};

/// The first rows, all of which are surveyed.
const HEAD_ROWS: usize = 256;

/// The rows below those are surveyed in about this many runs, each of [`RUN_ROWS`].
const RUNS: u64 = 64;
const RUN_ROWS: usize = 8;

/// The most values that a marker may have: those of an 8-bit trigger port.
const MAX_MARKER_VALUES: usize = 256;

/// With fewer rows than this, a few missing values can look like a slower sensor.
const SPARSE_ROWS: usize = 64;

/// Some rows of a table, a list of cells a column.
pub struct Survey {
    columns: Vec<ByteRecord>,
    /// The columns that every row has. Some rows may add more.
    width: usize,
    /// The number of each row among the rows of data.
    rows: Vec<u64>,
    lines: Vec<u64>,
}

impl Survey {
    /// Samples the `width` columns of `body`, whose text is about `length` bytes long.
    pub fn of(
        mut body: Body,
        length: u64,
        separator: u8,
        width: usize,
        is_labview: bool,
    ) -> io::Result<Self> {
        let mut survey = Self {
            columns: vec![ByteRecord::default(); width],
            width,
            rows: Vec::new(),
            lines: Vec::new(),
        };
        let (mut next, mut wanted, mut stride) = (0, HEAD_ROWS, None);
        let mut extras = Vec::new();
        while let Some(run) = body.take(wanted)? {
            rows::each(run.text, run.line, separator, |row| {
                if !rows::is_blank(row.text, separator)
                    && rows::comment(row.text).is_none()
                    && !(is_labview && labview::is_heading(row.text))
                {
                    if let Some(cells) = extra_cells(&row, width) {
                        let may_be_split = separator == b',' && has_split_number(row.cells);
                        extras.push((survey.rows.len(), cells, may_be_split));
                    }
                    for (column, cells) in survey.columns.iter_mut().enumerate() {
                        cells.push_field(row.cells.get(column).copied().unwrap_or_default());
                    }
                    survey.rows.push(next);
                    survey.lines.push(row.line);
                    next += 1;
                }
                Ok(())
            })?;
            let expected_rows = length * run.rows.max(1) as u64 / run.text.len() as u64;
            let mut left = *stride.get_or_insert(expected_rows / RUNS) as usize;
            while let Some(skipped) = body.take(left.min(HEAD_ROWS))? {
                next += skipped.rows as u64;
                left -= skipped.rows;
            }
            wanted = RUN_ROWS;
        }
        survey.widen(&extras);
        Ok(survey)
    }

    /// Adds columns for `extras`, if they recur in one shape, as a slower sensor's do. Any others
    /// are damage, as from a lost line end or a comma within a number.
    fn widen(&mut self, extras: &[(usize, ByteRecord, bool)]) {
        let count = extras.first().map_or(0, |extra| extra.1.len());
        if extras.len() < 3
            || extras.iter().any(|extra| extra.1.len() != count)
            || count == 1 && extras.iter().all(|extra| extra.2)
            || self.width + count > MAX_CHANNELS
        {
            return;
        }
        for column in 0..count {
            let mut cells = vec![&b""[..]; self.rows.len()];
            for (row, extra, _) in extras {
                cells[*row] = &extra[column];
            }
            self.columns.push(cells.into());
        }
    }

    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn notation(&self, separator: u8) -> io::Result<Notation> {
        let columns = self.columns.iter();
        Notation::of(
            columns.map(|cells| self.lines.iter().copied().zip(cells.iter())),
            separator,
        )
    }

    pub fn is_empty(&self, column: usize) -> bool {
        self.columns[column]
            .iter()
            .all(|cell| cell.trim_ascii().is_empty())
    }

    /// Finds the role of the column at `index`, whose name is empty if it has none.
    pub fn classify(
        &self,
        index: usize,
        name: &str,
        unit: Option<String>,
        notation: Notation,
    ) -> Column {
        let cells = || self.rows.iter().copied().zip(self.columns[index].iter());
        let (mut series, mut kinds) = (Series(Vec::new()), Vec::new());
        for (row, cell) in cells() {
            match notation.read(cell) {
                Some(value) if value.is_nan() => {}
                Some(value) => series.0.push((row, value)),
                None => kinds.push(Kind::of(cell)),
            }
        }
        let count = |kind| kinds.iter().filter(|&&other| other == kind).count();
        let (words, times) = (count(Kind::Word), count(Kind::DateTime));
        let numeric = self.is_numeric(
            index,
            &series,
            count(Kind::Faulty) + count(Kind::Number),
            words + times,
        );
        let mut seconds = None;
        let (role, rate) = if !numeric && times > words {
            (Role::Time, clock::seconds_of(cells()).rate(1.0))
        } else if names::may_be_marker(name) && is_marker(&series) {
            (Role::Marker, None)
        } else if series.0.is_empty() && kinds.is_empty() {
            (Role::Empty, None)
        } else if !numeric {
            (Role::Text, None)
        } else if index >= self.width || self.is_sparse(&series) {
            (Role::OtherRate, None)
        } else if !is_axis(&series, name, index == 0) {
            (Role::Signal, None)
        } else if is_time_axis(&series, name) {
            seconds = time_unit(&series, unit.as_deref().unwrap_or(name));
            (Role::Time, seconds.and_then(|unit| series.rate(unit)))
        } else {
            (Role::Index, None)
        };
        let start = match series.0.first().zip(seconds) {
            Some((&(_, first), unit)) => start::of_number(first, unit),
            None => cells().next().and_then(|(_, cell)| start::of_text(cell)),
        };
        Column {
            start: start.filter(|_| role == Role::Time),
            // Words and codes may share a marker column.
            numeric: numeric && (role != Role::Marker || kinds.is_empty()),
            implied_rate: rate,
            channel: Channel {
                name: if name.is_empty() {
                    positional_name(index)
                } else {
                    name.to_owned()
                },
                role,
                unit,
                sample_rate: None,
                sensor: Default::default(),
            },
        }
    }

    /// Whether a column is meant to hold numbers, so that anything else in it is an error. Beside
    /// the numbers in `series` it has some `faulty` ones and some `others`.
    fn is_numeric(&self, column: usize, series: &Series, faulty: usize, others: usize) -> bool {
        let numbers = series.0.len() + faulty;
        let distinct = || self.columns[column].iter().collect::<HashSet<_>>().len();
        // Labels such as `1a` or `5 mg` repeat, and notes are few and far between.
        let is_label = series.0.is_empty() && distinct() * 4 < faulty;
        let is_note = others > 0 && (numbers + others) * 10 < self.rows.len();
        // Fractions are unlikely to be labels, so each outweighs ten words.
        let weight = if series.is_whole() { 1 } else { 10 };
        numbers * weight > others && !is_label && !is_note
    }

    /// Gives their roles to those of `columns` that look like signals when they are seen alone.
    pub fn judge_by_neighbours(&self, columns: &mut [Column], named: bool, notation: Notation) {
        // Some programs repeat the axis before each channel.
        for later in 1..columns.len() {
            let roles = [0, later].map(|column| columns[column].channel.role);
            if matches!(roles, [Role::Time | Role::Index, Role::Signal])
                && self.columns[0] == self.columns[later]
            {
                columns[later].channel.role = Role::Index;
            }
        }
        // EEG boards write no names, and end a row with its time and then a marker.
        let end = columns.len().saturating_sub(1);
        if let [_, .., time, last] = columns
            && !named
            && [time.channel.role, last.channel.role] == [Role::Time, Role::Signal]
            && self.has_rare_codes(end, notation)
        {
            last.channel.role = Role::Marker;
        }
    }

    /// Whether `column` is zero but for a few whole values, as the codes of rare events are.
    fn has_rare_codes(&self, column: usize, notation: Notation) -> bool {
        let values = self.columns[column].iter().map(|cell| notation.read(cell));
        let mut codes = values.filter(|&value| value != Some(0.0)).enumerate();
        codes.all(|(count, code)| {
            count < self.rows.len() / 20 && code.is_some_and(|code| code.fract() == 0.0)
        })
    }

    /// Whether values come only now and then, as from a slower sensor in the same log.
    fn is_sparse(&self, series: &Series) -> bool {
        let adjoining = series
            .0
            .array_windows()
            .filter(|[a, b]| b.0 == a.0 + 1)
            .count();
        series.0.len() * 2 <= self.rows.len()
            && adjoining * 4 < series.0.len()
            && self.rows.len() >= SPARSE_ROWS
    }
}

/// What the survey says of one column.
pub struct Column {
    pub channel: Channel,
    /// Whether its cells are numbers.
    pub numeric: bool,
    /// The sample rate, if these are times in a known unit.
    pub implied_rate: Option<f64>,
    /// When the first row was recorded, if these are dates or times of day.
    pub start: Option<Start>,
}

impl Column {
    /// Whether every row needs a number here, or a cell that says it is missing.
    pub fn is_measured(&self) -> bool {
        self.numeric && matches!(self.channel.role, Role::Signal | Role::Time | Role::Index)
    }
}

/// The cells of `row` past `width`, up to the last that is filled.
fn extra_cells(row: &rows::Row, width: usize) -> Option<ByteRecord> {
    let extra = row.cells.get(width..)?;
    let last = extra
        .iter()
        .rposition(|cell| !cell.trim_ascii().is_empty())?;
    Some(extra[..=last].iter().collect())
}

/// Whether two neighbours among `cells` could be the halves of `1,5` or `1,234.5`.
fn has_split_number(cells: &[&[u8]]) -> bool {
    cells
        .windows(2)
        .any(|pair| !pair[0].contains(&b'.') && Kind::of(&pair.join(&b","[..])) == Kind::Number)
}

/// Whether these are few whole values, and not a measurement that happens to be whole.
fn is_marker(series: &Series) -> bool {
    let distinct = series
        .values()
        .map(f64::to_bits)
        .collect::<HashSet<_>>()
        .len();
    series.is_whole() && distinct <= MAX_MARKER_VALUES.min(series.0.len() / 2 + 4)
}
