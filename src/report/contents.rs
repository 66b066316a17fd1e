//! What each channel of a recording holds, for `ica inspect`.

use fearless_simd::{dispatch, f64x8, prelude::*};
use itertools::Itertools;
use serde::Serialize;

use super::text::{Align, printable, table};
use crate::numeric::cpu;
use crate::numeric::quantile::range;
use crate::recording::{Channel, ChannelType, Event, Role};
use crate::wording::{counted, list};

/// The count, range and first two moments of a channel, gathered a stretch at a time.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Tally {
    /// The values that are there.
    samples: u64,
    missing: u64,
    mean: f64,
    /// The population's standard deviation.
    std: f64,
    min: f64,
    max: f64,
    /// The sum of squares about the mean.
    #[serde(skip)]
    squares: f64,
}

impl Tally {
    /// That of `values`, among which NaN marks a missing one.
    pub fn of(values: &[f64]) -> Self {
        dispatch!(cpu::level(), simd => Self::of_complete(simd, values)).unwrap_or_else(|| {
            let there = Vec::from_iter(values.iter().copied().filter(|value| !value.is_nan()));
            let (min, max) = if there.is_empty() {
                (0.0, 0.0)
            } else {
                range(&there)
            };
            Self {
                samples: there.len() as u64,
                missing: (values.len() - there.len()) as u64,
                ..dispatch!(cpu::level(), simd => Self::of_complete(simd, &there)).unwrap_or(Self {
                    min,
                    max,
                    ..Self::default()
                })
            }
        })
    }

    /// Nothing, unless there are values and all are finite. Sums about the first lose nothing to
    /// a large offset.
    #[inline(always)]
    fn of_complete<S: Simd>(simd: S, values: &[f64]) -> Option<Self> {
        let (&first, count) = (values.first()?, values.len() as f64);
        let (whole, rest) = values.as_chunks::<8>();
        let last = std::array::from_fn(|lane| rest.get(lane).copied().unwrap_or(first));
        let [mut sum, mut squares, mut low, mut high] =
            [0.0, 0.0, first, first].map(|x| f64x8::splat(simd, x));
        for groups in [whole, &[last]] {
            for group in groups {
                let x = f64x8::load_array_ref(simd, group);
                let deviation = x - first;
                (sum, squares) = (sum + deviation, deviation.mul_add(deviation, squares));
                (low, high) = (low.min(x), high.max(x));
            }
        }
        let shift = sum.reduce_sum() / count;
        shift.is_finite().then_some(Self {
            samples: values.len() as u64,
            squares: (squares.reduce_sum() - shift * shift * count).max(0.0),
            mean: first + shift,
            min: low.reduce_min(),
            max: high.reduce_max(),
            ..Self::default()
        })
    }

    /// Takes in the tally of further values.
    pub fn merge(&mut self, other: Self) {
        self.missing += other.missing;
        if other.samples == 0 {
            return;
        }
        if self.samples == 0 {
            (self.mean, self.min, self.max) = (other.mean, other.min, other.max);
        }
        let (before, shift) = (self.samples as f64, other.mean - self.mean);
        self.samples += other.samples;
        let share = other.samples as f64 / self.samples as f64;
        self.mean += shift * share;
        self.squares += other.squares + shift * shift * before * share;
        self.std = (self.squares / self.samples as f64).sqrt();
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }

    pub fn is_finite(&self) -> bool {
        self.min.is_finite() && self.max.is_finite()
    }
}

/// One channel as it is listed.
#[derive(Serialize)]
pub struct Entry<'a> {
    /// Its position, from 1.
    number: usize,
    name: &'a str,
    role: Role,
    #[serde(rename = "type")]
    kind: ChannelType,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<[f64; 3]>,
    bad: bool,
    /// Whether a fit would take it.
    used: bool,
    #[serde(skip)]
    chosen: bool,
    #[serde(skip)]
    aside: Option<&'static str>,
    unit: Option<&'a str>,
    sample_rate: Option<f64>,
    #[serde(flatten)]
    tally: Option<Tally>,
}

impl<'a> Entry<'a> {
    pub fn new(
        index: usize,
        channel: &'a Channel,
        chosen: bool,
        aside: Option<&'static str>,
        tally: Option<Tally>,
    ) -> Self {
        Self {
            number: index + 1,
            name: &channel.name,
            role: channel.role,
            kind: channel.kind(),
            position: channel.position().map(Into::into),
            bad: channel.sensor.bad,
            used: chosen && tally.is_some_and(|tally| tally.min < tally.max),
            chosen,
            aside,
            unit: channel.unit.as_deref(),
            sample_rate: channel.sample_rate,
            tally,
        }
    }

    fn verdict(&self) -> String {
        let reason = match (self.role, self.sample_rate) {
            _ if self.used => return "yes".to_owned(),
            (Role::Signal, _) if self.chosen => "flat",
            (Role::Signal, _) => self.aside.unwrap_or("not chosen"),
            (Role::OtherRate, Some(rate)) => return format!("no: at {} Hz", figure(rate)),
            (role, _) => role.reason(),
        };
        format!("no: {reason}")
    }
}

/// `value` to six significant digits, or to a whole number if it is a large one.
fn figure(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    match value.abs() {
        0.0 => "0".to_owned(),
        1e-4..1e6 => rounded.to_string(),
        1e6..1e13 => format!("{value:.0}"),
        _ => format!("{rounded:e}"),
    }
}

/// A line on the whole recording, and a table of its channels.
pub fn listing(entries: &[Entry], frames: u64, sample_rate: Option<f64>) -> String {
    let timing = match sample_rate {
        Some(rate) => format!(
            " at {} Hz ({} s)",
            figure(rate),
            figure(frames as f64 / rate)
        ),
        None => ", rate not given".to_owned(),
    };
    let used = entries.iter().filter(|entry| entry.used).count();
    let (channels, samples) = (
        counted(entries.len(), "channel"),
        counted(frames as usize, "sample"),
    );

    // Types say nothing of sound, or of a table of other sensors.
    let typed = entries
        .iter()
        .any(|entry| !matches!(entry.kind, ChannelType::Misc | ChannelType::Stim));
    let row = |entry: &Entry| {
        let millimetres = |at: [f64; 3]| at.map(|metres| (metres * 1e3).round() as i64);
        let position = entry.position.map(millimetres);
        let unit = entry.unit.unwrap_or_default().to_owned();
        let mut cells = vec![
            entry.number.to_string(),
            entry.name.to_owned(),
            entry.verdict(),
            if typed { entry.kind.name() } else { "" }.to_owned(),
            position.map_or(String::new(), |[x, y, z]| format!("{x:3} {y:4} {z:3}")),
            unit,
        ];
        if let Some(tally) = entry.tally {
            cells.extend([tally.mean, tally.std, tally.min, tally.max].map(figure));
            cells.extend((tally.missing > 0).then(|| tally.missing.to_string()));
        }
        cells.resize(11, String::new());
        cells
    };
    let mut rows: Vec<Vec<String>> = entries.iter().map(row).collect();
    let mut columns = vec![("#", Align::Right)];
    columns.extend(["name", "used", "type", "x y z (mm)", "unit"].map(|name| (name, Align::Left)));
    columns.extend(["mean", "std", "min", "max", "missing"].map(|name| (name, Align::Right)));
    for column in (0..columns.len()).rev() {
        if rows.iter().all(|row| row[column].is_empty()) {
            columns.remove(column);
            rows.iter_mut().for_each(|row| drop(row.remove(column)));
        }
    }
    format!(
        "{channels} ({used} used), {samples}{timing}\n\n{}",
        table(&columns, &rows)
    )
}

/// A paragraph that counts each kind of event, if there are any.
pub fn event_counts(events: &[Event]) -> String {
    if events.is_empty() {
        return String::new();
    }
    let counts = events.iter().map(|event| &event.text).counts();
    let kinds = (counts.into_iter().sorted()).map(|(text, count)| format!("{text} ({count})"));
    let kinds = printable(&list(kinds), false).to_string();
    format!("\n{}: {kinds}\n", counted(events.len(), "event"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tally_in_pieces_is_exact_beside_a_large_offset() {
        let mut tally = Tally::default();
        for piece in [
            &[f64::NAN][..],
            &[2.0, 4.0, 4.0],
            &[4.0, 5.0, 5.0, 7.0, 9.0],
        ] {
            tally.merge(Tally::of(&Vec::from_iter(
                piece.iter().map(|value| value + 1e9),
            )));
        }
        assert_eq!((tally.samples, tally.missing), (8, 1));
        assert!((tally.mean - 1e9 - 5.0).abs() < 1e-6 && (tally.std - 2.0).abs() < 1e-6);
    }
}
