//! Pauses in a table, found from its time column.
//!
//! A stamp's lag is how far it lies behind even sampling. Jitter, rounding and bursts move the lag
//! about within a band. A pause or a restart moves it to another band for good.

use itertools::Itertools;

use super::clock::{BURST_ROWS, DAY, PAUSE_STEPS};
use crate::recording::Resumption;

/// The stamps on each side of a step forwards that give its bands: more than a burst holds.
const WINDOW: usize = BURST_ROWS as usize;

/// Bursts never step backwards, so fewer stamps do for a restart, and short epochs are found.
const RESTART_WINDOW: usize = 32;

/// What a time column holds for some frames.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stamps {
    /// In any unit. NaN marks a missing one.
    pub(super) times: Vec<f64>,
    /// Whether they are seconds since midnight.
    pub(super) of_day: bool,
}

/// A frame and its time, in any unit.
type Stamp = (u64, f64);

/// Takes the stamps of a table in order, and keeps only the latest.
#[derive(Default)]
pub struct Pauses {
    frames: u64,
    first: Option<Stamp>,
    /// Without those that are missing, or that repeat the one before.
    recent: Vec<Stamp>,
    /// The steps within `recent` that have been tested.
    tested: usize,
    /// The first stamp after the last gap, and the period of the last run that outlasted a burst.
    unbroken: Option<Stamp>,
    even: Option<f64>,
    /// The stamps before and after each pause.
    found: Vec<[Stamp; 2]>,
}

impl Pauses {
    /// Takes a stamp for each of the next frames.
    pub fn extend(&mut self, stamps: &Stamps) {
        for (frame, &time) in (self.frames..).zip(&stamps.times) {
            let last = self.recent.last().map_or(f64::NAN, |last| last.1);
            // A time of day starts again at midnight.
            let days = ((last - time) / DAY).round().max(0.0);
            let time = time + if stamps.of_day { days * DAY } else { 0.0 };
            if time.is_finite() && time != last {
                self.recent.push((frame, time));
            }
        }
        self.frames += stamps.times.len() as u64;
        self.first = self.first.or(self.recent.first().copied());
        self.test(WINDOW);
        let spent = self.tested.saturating_sub(WINDOW);
        self.recent.drain(..spent);
        self.tested -= spent;
    }

    /// Tests each step that has at least `ahead` stamps after it.
    fn test(&mut self, ahead: usize) {
        while self.tested + ahead < self.recent.len() {
            self.tested += 1;
            let (before, after) = self.recent.split_at(self.tested);
            let step = [before[self.tested - 1], after[0]];
            let is_restart = step[1].1 < step[0].1;
            let window = if is_restart { RESTART_WINDOW } else { WINDOW };
            let mut before = &before[before.len().saturating_sub(window)..];
            let mut after = &after[..window.min(after.len())];
            let (frames, time) = span(*self.unbroken.get_or_insert(step[0]), step[0]);
            if is_gap(&step[0], &step[1], time / frames) {
                self.unbroken = Some(step[1]);
            } else if frames >= WINDOW as f64 && time > 0.0 {
                self.even = Some(time / frames);
            }
            // Where stamps come evenly, another gap nearby is no burst, and must not widen a band.
            if let Some(period) = self
                .even
                .filter(|&period| is_gap(&step[0], &step[1], period))
            {
                let adjoin = |a: &Stamp, b: &Stamp| !is_gap(a, b, period);
                before = before.chunk_by(adjoin).next_back().unwrap_or(before);
                after = after.chunk_by(adjoin).next().unwrap_or(after);
            }
            if is_pause(before, after) {
                self.found.push(step);
            }
        }
    }

    /// Where the recording goes on, at `rate` frames a second. A restart takes no time.
    pub fn resumptions(mut self, rate: f64) -> Vec<Resumption> {
        self.test(1);
        let ends = (self.first.iter())
            .chain(self.found.as_flattened())
            .chain(self.recent.last());
        let segments = ends.tuples().map(|(&start, &end)| span(start, end));
        let (frames, time) = segments.fold((0.0, 0.0), |sum, segment| {
            (sum.0 + segment.0, sum.1 + segment.1)
        });
        let mut skipped = 0.0;
        let resumption = |&[before, after]: &[Stamp; 2]| {
            let step = span(before, after);
            skipped += (step.1 * frames / time - step.0).max(0.0);
            Resumption {
                frame: after.0,
                seconds: (after.0 as f64 + skipped) / rate,
            }
        };
        self.found.iter().map(resumption).collect()
    }
}

/// The frames and the time from one stamp to another.
fn span(from: Stamp, to: Stamp) -> (f64, f64) {
    ((to.0 - from.0) as f64, to.1 - from.1)
}

/// Whether the step between two stamps is too long for sampling at this `period`.
fn is_gap(from: &Stamp, to: &Stamp, period: f64) -> bool {
    let (frames, time) = span(*from, *to);
    time > (frames + PAUSE_STEPS) * period
}

/// Whether the bands of lag `before` and `after` a step lie further apart than either is wide,
/// and than [`PAUSE_STEPS`] samples.
fn is_pause(before: &[Stamp], after: &[Stamp]) -> bool {
    let period = |side: &[Stamp]| {
        let (frames, time) = span(side[0], side[side.len() - 1]);
        time / frames
    };
    let period = period(before).max(period(after));
    let lag = |&stamp: &Stamp| {
        let (frames, time) = span(before[0], stamp);
        time - frames * period
    };
    let band = |side: &[Stamp]| {
        let widen = |(low, high): (f64, f64), lag: f64| (low.min(lag), high.max(lag));
        side.iter().map(lag).fold((f64::MAX, f64::MIN), widen)
    };
    let jump = lag(&after[0]) - lag(&before[before.len() - 1]);
    period > 0.0 && jump.abs() > PAUSE_STEPS * period && {
        let (old, new) = (band(before), band(after));
        (new.0 - old.1).max(old.0 - new.1) > (old.1 - old.0).max(new.1 - new.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The frame and the whole seconds of each resumption in 3000 rows at 250 Hz.
    fn found(time: impl Fn(f64) -> f64) -> Vec<(u64, f64)> {
        let stamps: Vec<f64> = (0..3000).map(|row| time(f64::from(row))).collect();
        let mut pauses = Pauses::default();
        for times in stamps.chunks(97).map(Vec::from) {
            pauses.extend(&Stamps {
                times,
                of_day: false,
            });
        }
        let segments = pauses.resumptions(250.0).into_iter();
        segments
            .map(|segment| (segment.frame, segment.seconds.round()))
            .collect()
    }

    #[test]
    fn pauses_are_found_through_jitter_rounding_bursts_and_stalls() {
        let clocks: [fn(f64) -> f64; 5] = [
            |row| row * 4.0,
            |row| row * 4.0 + 30.0 * (row / 12.0).floor().sin(),
            |row| (row / 250.0).floor() * 1e3,
            |row| (row / 120.0).floor() * 480.0 + row % 120.0 * 0.01,
            |row| {
                4.0 * if (500.0..700.0).contains(&row) {
                    700.0
                } else {
                    row
                } + row * 1e-3
            },
        ];
        for clock in clocks {
            assert_eq!(found(clock), []);
            let paused = |row| clock(row) + if row < 1500.0 { 0.0 } else { 5e3 };
            assert_eq!(found(paused), [(1500, 11.0)]);
        }
    }

    #[test]
    fn pauses_that_follow_closely_are_each_found() {
        let starts = [1500.0, 1540.0, 1700.0];
        let paused =
            |row: f64| 4.0 * row + 5e3 * starts.iter().filter(|&&at| row >= at).count() as f64;
        assert_eq!(found(paused), [(1500, 11.0), (1540, 16.0), (1700, 22.0)]);
    }

    #[test]
    fn a_restart_takes_no_time_and_one_wrong_stamp_is_none() {
        let epochs: Vec<_> = (1..12).map(|n| (250 * n, n as f64)).collect();
        assert_eq!(found(|row| row % 250.0), epochs);
        assert_eq!(found(|row| if row == 900.0 { 0.0 } else { row }), []);
    }
}
