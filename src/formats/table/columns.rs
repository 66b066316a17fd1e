//! What each column is for, judged by its name and by rows from all over the table.

use std::collections::HashSet;
use std::io;

use csv::ByteRecord;

use super::clock::{self, BURST_ROWS, DAY, Series};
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

/// The fewest rows in which a column can be seen to count.
pub const TREND_ROWS: usize = 4;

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

    /// Whether two columns hold the same cells.
    pub fn agree(&self, one: usize, other: usize) -> bool {
        self.columns[one] == self.columns[other]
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

    /// Whether `column` is zero but for a few whole values, as the codes of rare events are.
    pub fn has_rare_codes(&self, column: usize, notation: Notation) -> bool {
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
            .windows(2)
            .filter(|pair| pair[1].0 == pair[0].0 + 1)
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

/// Whether a column is an axis, which runs one way at one pace. Its name only sets by how many
/// steps it may stray from that, and whether it may start again.
fn is_axis(series: &Series, name: &str, is_first: bool) -> bool {
    let Some(series) = series.rising() else {
        return false;
    };
    let is_hinted = names::may_be_time(name) || series.is_whole() && names::may_be_index(name);
    let (slack, may_restart) = match () {
        _ if names::is_time(name) => return true,
        // The first rows of a live pipe show no trend yet.
        _ if series.0.len() < TREND_ROWS => return is_first && is_hinted,
        _ if series.epoch_unit().is_some() => return series.pace().is_some(),
        _ if is_hinted => (BURST_ROWS, true),
        _ if names::is_blank(name) => (10.0, is_first && fills_bits(&series)),
        // `T7` and `ch2` name sensors, whatever they hold.
        _ if !is_first && name.ends_with(char::is_numeric) => return false,
        _ => (0.5, false),
    };
    // A few rows of any smooth signal are nearly straight.
    let slack = slack.min(series.0[series.0.len() - 1].0 as f64 / 32.0);
    let lags = [1, series.0.len().div_ceil(8)];
    lags.iter().all(|&lag| series.keeps_pace(lag, slack))
        || may_restart && (series.counts() || series.keeps_pace(1, 0.0))
}

/// Whether an axis holds times. Any other is an index, which a model or the user can still claim.
fn is_time_axis(series: &Series, name: &str) -> bool {
    let is_plain = names::is_blank(name) || series.values().next() == Some(0.0);
    let is_other = series.counts() || names::may_be_index(name) || names::is_other_axis(name);
    names::is_time(name)
        || series.0.len() >= TREND_ROWS
            && (names::may_be_time(name) || series.epoch_unit().is_some() || is_plain && !is_other)
}

/// Whether it counts through all the values of some number of bits.
fn fills_bits(series: &Series) -> bool {
    let high = series.values().fold(0.0, f64::max) as u64;
    series.counts() && high >= 127 && high.saturating_add(1).is_power_of_two()
}

/// The unit of a time column in seconds, where its name, its size or its step leaves no doubt.
fn time_unit(series: &Series, name: &str) -> Option<f64> {
    let (step, _) = series.pace()?;
    let within = |days: std::ops::Range<f64>| series.values().all(|value| days.contains(&value));
    // MATLAB counts days from the year 0, and spreadsheets from 1900. As seconds, a step of under
    // two seconds' worth would mean over 40 kHz.
    let is_date = within(72e4..76e4) || within(35e3..60e3) && step < 1e-3;
    let guess = match () {
        _ if is_date => (step < 2.0 / DAY || names::is_date(name)).then_some(DAY),
        _ => (step < 1.0 && !names::is_other_axis(name)).then_some(1.0),
    };
    series.epoch_unit().or(names::seconds_in(name)).or(guess)
}
