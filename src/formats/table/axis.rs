//! Telling an axis, such as time or wavenumber, from a signal.

use super::clock::{BURST_ROWS, DAY, Series};
use super::names;

/// The fewest rows in which a column can be seen to count.
pub const TREND_ROWS: usize = 4;

/// Whether a column is an axis, which runs one way at one pace. Its name only sets by how many
/// steps it may stray from that, and whether it may start again.
pub fn is_axis(series: &Series, name: &str, is_first: bool) -> bool {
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
pub fn is_time_axis(series: &Series, name: &str) -> bool {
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
pub fn time_unit(series: &Series, name: &str) -> Option<f64> {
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
