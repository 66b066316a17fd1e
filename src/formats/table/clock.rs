//! The pace of a column that counts, the sample rate that it implies, and times of day.

use super::names;
use crate::formats::Start;
use crate::numeric::quantile::ranked;

/// A step this many times the usual one is a pause or a restart, and not jitter.
pub const PAUSE_STEPS: f64 = 20.0;

/// The most by which a measured rate is moved to reach a round one.
const MAX_ROUNDING: f64 = 0.01;

/// Jittery times come from another clock than the samples, and two crystals differ by this much.
const CLOCK_DRIFT: f64 = 2e-4;

pub const DAY: f64 = 86_400.0;

/// The most rows that arrive in one burst.
pub const BURST_ROWS: f64 = 256.0;

/// The values of a column at some of its rows, in order.
pub struct Series(pub Vec<(u64, f64)>);

impl Series {
    /// The rows and the change from each value to the one `lag` places later.
    fn intervals(&self, lag: usize) -> impl Iterator<Item = (f64, f64)> {
        let pairs = self.0.iter().zip(self.0.iter().skip(lag));
        let all = pairs.map(|(from, to)| ((to.0 - from.0) as f64, to.1 - from.1));
        all.filter(|(_, change)| change.is_finite())
    }

    /// The changes from one row to the very next.
    fn steps(&self) -> impl Iterator<Item = f64> {
        self.intervals(1)
            .filter_map(|(rows, change)| (rows == 1.0).then_some(change))
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.0.iter().map(|&(_, value)| value)
    }

    pub fn is_whole(&self) -> bool {
        self.values().all(|value| value.fract() == 0.0)
    }

    /// Whether nine in ten of its steps are 1.
    pub fn counts(&self) -> bool {
        let ones = self.steps().filter(|&step| step == 1.0).count();
        self.is_whole() && ones * 10 > self.steps().count() * 9
    }

    /// Itself or its negative, whichever rises in nine of ten of its changes.
    pub fn rising(&self) -> Option<Self> {
        let count = |sign: f64| self.intervals(1).filter(|step| step.1 * sign > 0.0).count();
        let mut signs = [1.0, -1.0].into_iter();
        let sign = signs.find(|&sign| count(-sign) * 9 <= count(sign))?;
        Some(Self(
            self.0.iter().map(|&(row, x)| (row, sign * x)).collect(),
        ))
    }

    /// Whether, over `lag` values, it mostly keeps within `slack` steps and 2% of its pace.
    pub fn keeps_pace(&self, lag: usize, slack: f64) -> bool {
        self.pace().is_some_and(|(pace, _)| {
            let is_near =
                |&(rows, change): &(f64, f64)| (change / pace - rows).abs() <= slack + 0.02 * rows;
            self.intervals(lag).filter(is_near).count() * 4 >= self.intervals(lag).count() * 3
        })
    }

    /// The unit in seconds, if these are Unix times between 2001 and 2065.
    pub fn epoch_unit(&self) -> Option<f64> {
        let in_range = |unit: &f64| {
            self.values()
                .all(|value| (1e9..3e9).contains(&(value * unit)))
        };
        [1.0, 1e-3, 1e-6, 1e-9].into_iter().find(in_range)
    }

    /// The rise from one row to the next, without pauses and restarts, and the share of it that
    /// is in doubt. It is the slope of a line, since the median of rounded or bunched steps is biased.
    pub fn pace(&self) -> Option<(f64, f64)> {
        let mut slack = PAUSE_STEPS * median(self.steps().filter(|&step| step > 0.0).collect())?;
        let steps: Vec<f64> = self.steps().filter(|step| step.abs() <= slack).collect();
        let mut rough = steps.iter().sum::<f64>() / steps.len() as f64;
        // If every long stretch rises far faster than its steps, they lie within bursts.
        let stretches = self.intervals(self.0.len().min(BURST_ROWS as usize) - 1);
        let slopes: Vec<f64> = stretches.map(|(rows, change)| change / rows).collect();
        if self.0.len() as f64 >= BURST_ROWS && slopes.iter().all(|&slope| slope > 4.0 * rough) {
            rough = median(slopes)?;
            slack = BURST_ROWS * rough;
        }
        let excess = |(rows, change): (f64, f64), pace: f64| (change - pace * rows).abs();
        let unbroken = |&step: &_| excess(step, rough) <= slack + 0.1 * rough * (step.0 - 1.0);
        let kept: Vec<_> = self.intervals(1).filter(unbroken).collect();
        let mut points = vec![(0.0, 0.0)];
        for (index, (rows, change)) in kept.iter().enumerate() {
            points.push((points[index].0 + rows, points[index].1 + change));
        }
        let centre = points.iter().map(|point| point.0).sum::<f64>() / points.len() as f64;
        let moment =
            |of: fn(&(f64, f64)) -> f64| points.iter().map(move |p| (p.0 - centre) * of(p));
        let pace = moment(|point| point.1).sum::<f64>() / moment(|point| point.0).sum::<f64>();
        let single = kept.iter().filter(|step| step.0 == 1.0);
        let jitter = single.map(|&step| excess(step, pace)).fold(0.0, f64::max);
        let floor = if jitter > 0.1 * pace {
            CLOCK_DRIFT
        } else {
            1e-9
        };
        (pace.is_normal() && pace > 0.0).then(|| (pace, floor.max(jitter / points[kept.len()].1)))
    }

    /// The sample rate, if the values are times in units of `seconds`.
    pub fn rate(&self, seconds: f64) -> Option<f64> {
        let (pace, doubt) = self.pace()?;
        rate_of(pace * seconds, doubt)
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(ranked(&mut values, middle))
}

/// The roundest rate that has this `period`, of which a share `doubt` may be wrong.
pub fn rate_of(period: f64, doubt: f64) -> Option<f64> {
    let rate = Some(period.recip()).filter(|rate| rate.is_normal() && *rate > 0.0)?;
    // Converters run at powers of two and at multiples of 50.
    let usual = [rate.log2().round().exp2(), (rate / 50.0).round() * 50.0];
    let rounded = (0..12).flat_map(|decimals| format!("{rate:.decimals$}").parse());
    let mut candidates = usual.into_iter().chain(rounded);
    let near = |round: &f64| (round - rate).abs() <= doubt.min(MAX_ROUNDING) * rate;
    candidates.find(near).or(Some(rate))
}

/// Whether `cell` is a date, a time of day or both.
pub fn is_date_time(cell: &[u8]) -> bool {
    let Ok(text) = str::from_utf8(cell) else {
        return false;
    };
    is_date(text) || time_of_day(text).is_some()
}

/// Whether `text` is like `2024-01-31`, `1/31/24`, `31.01.2024` or `31 Jan 2024`.
fn is_date(text: &str) -> bool {
    let is_number = |part: &&str| part.len() <= 4 && part.bytes().all(|byte| byte.is_ascii_digit());
    let is_month = |part: &&str| {
        Start::MONTHS
            .iter()
            .any(|month| part.to_uppercase().starts_with(month))
    };
    let parts = text.split(['-', '/', '.', ',', ' ']);
    let parts: Vec<&str> = parts.filter(|part| !part.is_empty()).collect();
    let numbers = parts.iter().copied().filter(is_number).count();
    let thrice = |mark| {
        text.split(mark)
            .filter(|part| (1..=4).contains(&part.len()))
            .count()
            == 3
    };
    match (numbers, parts.len()) {
        (3, 3) => ['-', '/', '.'].into_iter().any(thrice) && parts[1].len() <= 2,
        (2, 3 | 4) => parts.iter().any(is_month),
        _ => false,
    }
}

/// The date as it is written, and the seconds since its midnight in UTC.
///
/// The date is never interpreted, so it does not matter whether its day or its month is first.
pub fn time_of_day(text: &str) -> Option<(&str, f64)> {
    // MATLAB writes a duration as `0.001 sec`.
    if let Some((number, unit @ ("sec" | "min" | "hr" | "days"))) = text.split_once(' ') {
        return Some(("", number.parse::<f64>().ok()? * names::seconds_in(unit)?));
    }
    let is_digit = |character: char| character.is_ascii_digit();
    let date = text[..text.find(':')?].trim_end_matches(is_digit);
    let zone = text[date.len()..].trim_start_matches(|c| is_digit(c) || ":.,".contains(c));
    let time = text[date.len()..text.len() - zone.len()].replace(',', ".");
    let fields: Vec<f64> = time
        .split(':')
        .map(str::parse)
        .collect::<Result<_, _>>()
        .ok()?;
    let (mut hours, seconds) = match fields[..] {
        [minutes, seconds] if time.contains('.') => (0.0, minutes * 60.0 + seconds),
        [hours, minutes] => (hours, minutes * 60.0),
        [hours, minutes, seconds] => (hours, minutes * 60.0 + seconds),
        [hours, minutes, seconds, milli] => (hours, minutes * 60.0 + seconds + milli * 1e-3),
        _ => return None,
    };
    let zone = zone.trim().to_lowercase().replace(':', "");
    match zone.as_str() {
        "am" => hours %= 12.0,
        "pm" => hours = hours % 12.0 + 12.0,
        offset if offset.starts_with(['+', '-']) => {
            let offset: f64 = format!("{offset:0<5}").get(..5)?.parse().ok()?;
            hours -= (offset / 100.0).trunc() + offset % 100.0 / 60.0;
        }
        name if name.len() > 4 => return None,
        _ => {}
    }
    let day = date.trim_end_matches([' ', 'T', '_', ',', '-']);
    let known = day.is_empty()
        || is_date(day)
        || day.ends_with("days")
        || day.bytes().all(|b| b.is_ascii_digit());
    known.then_some((day, hours * 3600.0 + seconds))
}

/// Reads date-time cells in order, in full only where more than the seconds have changed.
#[derive(Default)]
pub struct TimeOfDay {
    /// The last cell up to its seconds, and the time at which that minute starts.
    minute: (Vec<u8>, f64),
}

impl TimeOfDay {
    /// The seconds since midnight, or NaN.
    pub fn read(&mut self, cell: &[u8]) -> f64 {
        let second_colon = memchr::memchr_iter(b':', cell).nth(1);
        let (minute, rest) = cell.split_at(second_colon.map_or(0, |at| at + 1));
        let seconds = match fast_float2::parse_partial::<f64, _>(rest) {
            Ok((seconds, end)) if !matches!(rest.get(end), Some(b':' | b',')) => seconds,
            _ => f64::NAN,
        };
        if !minute.is_empty() && minute == self.minute.0 && !(self.minute.1 + seconds).is_nan() {
            return self.minute.1 + seconds;
        }
        let time = str::from_utf8(cell.trim_ascii()).ok().and_then(time_of_day);
        let time = time.map_or(f64::NAN, |(_, time)| time);
        self.minute = (minute.to_vec(), (time - seconds).round());
        time
    }
}

/// The seconds that date-time cells show, with a NaN wherever the date changes.
pub fn seconds_of<'a>(cells: impl Iterator<Item = (u64, &'a [u8])>) -> Series {
    let (mut series, mut today) = (Vec::new(), "");
    for (row, cell) in cells {
        if let Some((day, seconds)) = str::from_utf8(cell.trim_ascii()).ok().and_then(time_of_day) {
            if std::mem::replace(&mut today, day) != day {
                series.push((row, f64::NAN));
            }
            series.push((row, seconds));
        }
    }
    Series(series)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rate(time: impl Fn(f64) -> f64) -> Option<f64> {
        Series((0..2000).map(|row| (row, time(row as f64))).collect()).rate(1.0)
    }

    #[test]
    fn the_rate_survives_rounding_bunching_pauses_and_restarts() {
        assert_eq!(rate(|row| (row / 0.256).round() / 1e3), Some(256.0));
        assert_eq!(rate(|row| (row / 12.0).floor() * 12.0 / 250.0), Some(250.0));
        assert_eq!(
            rate(|row| row / 512.0 + 60.0 * (row / 700.0).floor()),
            Some(512.0)
        );
        assert_eq!(rate(|row| row % 300.0 / 102.4), Some(102.4));
        let bursts = |row: f64| (row / 120.0).floor() * 0.48 + row % 120.0 * 1e-5;
        assert_eq!(rate(bursts), Some(250.0));
        assert_eq!(rate(|_| 5.0), None);
    }

    #[test]
    fn ordinary_spellings_of_a_time_agree() {
        for text in [
            "13:00:01.5",
            "13:00:01:500",
            "2024-01-31T13:00:01.500Z",
            "2024-01-31 18:30:01.5+05:30",
            "2024/01/31 08:00:01.5 -0500",
            "31.01.2024 13:00:01,5",
            "1/31/2024 1:00:01.5 PM",
            "31 Jan 2024 13:00:01.5",
            "0 days 13:00:01.500000",
        ] {
            assert_eq!(
                time_of_day(text).map(|time| time.1),
                Some(46_801.5),
                "{text}"
            );
            let mut clock = TimeOfDay::default();
            clock.read(text.replace(":01", ":00").as_bytes());
            assert_eq!(clock.read(text.as_bytes()), 46_801.5, "{text}");
        }
        for text in ["1.234.567", "-1.5", "ratio 1:2", "a:b"] {
            assert!(!is_date_time(text.as_bytes()), "{text}");
        }
    }
}
