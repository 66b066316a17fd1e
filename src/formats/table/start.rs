//! When a table starts, from the first cell of its time column.

use super::clock::{DAY, time_of_day};
use crate::formats::Start;

/// The days from 1 March of the year 0 to 1 January 1970.
const UNIX_DAYS: i64 = 719_468;

/// From a Unix time in UTC, or a date number of MATLAB or a spreadsheet, in units of `seconds`.
pub fn of_number(value: f64, seconds: f64) -> Option<Start> {
    let unix = match value * seconds {
        _ if seconds == DAY && value > 7e5 => (value - 719_529.0) * DAY,
        _ if seconds == DAY => (value - 25_569.0) * DAY,
        unix => unix,
    };
    // Days hold a time to some microseconds only.
    let unix = (5e8..4e9).contains(&unix).then_some((unix + 1e-3) as i64)?;
    // Years that start in March have their leap day last, and months of 153 days in five.
    let days = unix / 86_400 + UNIX_DAYS;
    let first_day = |year: i64| 365 * year + year / 4 - year / 100 + year / 400;
    let year = (1900..).find(|&year| first_day(year + 1) > days)?;
    let day = days - first_day(year);
    let month = (5 * day + 2) / 153;
    let date = [
        year + month / 10,
        (month + 2) % 12 + 1,
        day - (153 * month + 2) / 5 + 1,
    ];
    Some(Start {
        date: Some(date.map(|part| part as u32)),
        second: (unix % 86_400) as u32,
    })
}

/// From a time of day as the clock showed it, with any date whose day and month are beyond doubt.
pub fn of_text(cell: &[u8]) -> Option<Start> {
    let text = str::from_utf8(cell.trim_ascii()).ok()?;
    let colon = text.find(':')?;
    let zone = text[colon..].find(['+', '-']);
    let local = zone.map_or(text, |zone| &text[..colon + zone]);
    let (day, second) = time_of_day(local).filter(|(_, second)| (0.0..DAY).contains(second))?;
    Some(Start {
        date: date(day),
        second: second as u32,
    })
}

fn date(text: &str) -> Option<[u32; 3]> {
    let parts = text.split(['-', '/', '.', ',', ' ']);
    let numbers = Vec::from_iter(parts.clone().filter_map(|part| part.parse::<u32>().ok()));
    let is_named = |name: &&str| {
        parts
            .clone()
            .any(|part| part.to_uppercase().starts_with(name))
    };
    let named = Start::MONTHS.iter().position(is_named);
    let [year, month, day] = match (&numbers[..], named) {
        (&[year @ (1000..), day] | &[day, year], Some(month)) => [year, month as u32 + 1, day],
        (&[year @ (1000..), month, day], _) => [year, month, day],
        (&[day, month, year], _) if text.contains('.') || day > 12 || day == month => {
            [year, month, day]
        }
        (&[month, day @ (13..), year], _) => [year, month, day],
        _ => return None,
    };
    (year >= 1000 && (1..=12).contains(&month) && (1..=31).contains(&day))
        .then_some([year, month, day])
}
