//! What each column is for, judged by its name and by rows from all over the table.

use std::collections::HashSet;
use std::io;

use csv::ByteRecord;

use super::clock::{self, Series};
use super::number::{Kind, Notation};
use super::text::Body;
use super::{names, rows};
use crate::formats::positional_name;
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

/// With fewer rows than this, a smooth signal can look like a jittery clock.
const CLOCK_ROWS: usize = 64;

/// Some rows of a table, a list of cells a column.
pub struct Survey {
    columns: Vec<ByteRecord>,
    /// The number of each row among the rows of data.
    rows: Vec<u64>,
    lines: Vec<u64>,
}

impl Survey {
    /// Samples the `width` columns of `body`, whose text is about `length` bytes long.
    pub fn of(mut body: Body, length: u64, separator: u8, width: usize) -> io::Result<Self> {
        let mut survey = Self {
            columns: vec![ByteRecord::default(); width],
            rows: Vec::new(),
            lines: Vec::new(),
        };
        let (mut next, mut wanted, mut stride) = (0, HEAD_ROWS, None);
        while let Some(run) = body.take(wanted)? {
            rows::each(run.text, run.line, separator, |row| {
                if !rows::is_blank(row.text, separator) && rows::comment(row.text).is_none() {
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
        Ok(survey)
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
        let numeric = self.is_numeric(index, &series, count(Kind::Faulty), words + times);
        let (role, rate) = if !numeric && times > words {
            (Role::Time, clock::seconds_of(cells()).rate(1.0))
        } else if names::may_be_marker(name) && is_marker(&series) {
            (Role::Marker, None)
        } else if series.0.is_empty() && kinds.is_empty() {
            (Role::Empty, None)
        } else if !numeric {
            (Role::Text, None)
        } else if self.is_sparse(&series) {
            (Role::OtherRate, None)
        } else {
            let role = counting_role(&series, name, index == 0);
            let unit = unit.as_deref().unwrap_or(name);
            let rate = || series.rate(time_unit(&series, unit)?);
            (role, (role == Role::Time).then(rate).flatten())
        };
        Column {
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

    /// Whether values come only now and then, as from a slower sensor in the same log.
    fn is_sparse(&self, series: &Series) -> bool {
        let adjoining = series
            .0
            .windows(2)
            .filter(|pair| pair[1].0 == pair[0].0 + 1)
            .count();
        series.0.len() * 2 <= self.rows.len()
            && adjoining * 4 < series.0.len()
            && self.rows.len() >= CLOCK_ROWS
    }
}

/// What the survey says of one column.
pub struct Column {
    pub channel: Channel,
    /// Whether its cells are numbers.
    pub numeric: bool,
    /// The sample rate, if these are times in a known unit.
    pub implied_rate: Option<f64>,
}

impl Column {
    /// Whether every row needs a number here, or a cell that says it is missing.
    pub fn is_measured(&self) -> bool {
        self.numeric && matches!(self.channel.role, Role::Signal | Role::Time | Role::Index)
    }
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

/// Whether a numeric column is a time, an index or a signal. A column with a telling name, or
/// the first one, passes as a clock with more jitter than the others.
fn counting_role(series: &Series, name: &str, is_first: bool) -> Role {
    let is_whole = series.is_whole();
    let counts = is_whole && series.share(|step| step == 1.0) > 0.9;
    // pandas numbers the columns that it was given no names for.
    let unnamed = name.bytes().all(|byte| byte.is_ascii_digit()) || name.starts_with("channel_");
    if names::is_time(name) && series.is_monotonic() {
        return Role::Time;
    }
    // The first rows of a live pipe show no trend yet. A guess of `Index` is safe, because a model
    // that names the column can still use it.
    if series.0.len() < TREND_ROWS {
        let is_named =
            is_first && (names::may_be_time(name) || (is_whole && names::may_be_index(name)));
        return if is_named { Role::Index } else { Role::Signal };
    }
    if counts && (names::may_be_index(name) || (is_first && unnamed && wraps_in_binary(series))) {
        return Role::Index;
    }
    if !series.is_monotonic() || !series.has_steady_slope() || series.wraps_around() {
        let is_epoch =
            series.is_monotonic() && series.epoch_unit().is_some() && series.usual_step().is_some();
        let restarts = is_first && names::may_be_time(name) && series.is_even(0.01);
        return if is_epoch || restarts {
            Role::Time
        } else {
            Role::Signal
        };
    }
    let is_long = series.0.len() >= CLOCK_ROWS;
    let is_exact = series.is_even(1e-6);
    let from_zero = series.values().all(|value| value >= 0.0);
    let is_clock = if names::may_be_time(name) || series.epoch_unit().is_some() {
        true
    } else if names::may_be_index(name) && is_whole {
        return Role::Index;
    } else if is_first && unnamed {
        is_exact || series.is_even(0.02) || (is_long && (series.is_even(0.5) || is_rounded(series)))
    } else if is_first {
        is_exact
            && from_zero
            && series
                .values()
                .next()
                .is_some_and(|start| start == 0.0 || counts)
    } else {
        unnamed && from_zero && (is_exact || (is_long && is_whole && series.is_even(0.5)))
    };
    match (is_clock, counts && !names::may_be_time(name)) {
        (false, _) => Role::Signal,
        (true, true) => Role::Index,
        (true, false) => Role::Time,
    }
}

/// Whether a counter starts again after filling some number of bits.
fn wraps_in_binary(series: &Series) -> bool {
    let (low, high) = series.values().fold((f64::MAX, 0.0), |(low, high), value| {
        (value.min(low), value.max(high))
    });
    low == 0.0 && high >= 127.0 && (high as u64).saturating_add(1).is_power_of_two()
}

/// Whether these are even times, printed with too few digits to tell every row from the next.
fn is_rounded(series: &Series) -> bool {
    let ticks = |tick: f64| series.share(|step| step == 0.0 || (step - tick).abs() < 0.01 * tick);
    series.usual_step().is_some_and(|tick| ticks(tick) > 0.99)
        && series.share(|step| step > 0.0) > 0.1
}

/// The unit of a time column in seconds, where its name, its size or its step leaves no doubt.
fn time_unit(series: &Series, name: &str) -> Option<f64> {
    let step = series.usual_step()?;
    // Spreadsheets count days from 1900, and these are the years 1995 to 2065.
    let could_be_days = step < 1e-3 && series.values().all(|value| (35e3..60e3).contains(&value));
    let is_seconds = step < 1.0 && !could_be_days;
    (series.epoch_unit())
        .or(names::seconds_in(name))
        .or(is_seconds.then_some(1.0))
}
