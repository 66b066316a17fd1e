//! Axes and their ticks.

use std::f64::consts::PI;

use itertools::Itertools;
use plotters::coord::ranged1d::{DefaultFormatting, KeyPointHint, Ranged};
use plotters::coord::types::RangedCoordf64;

use crate::numeric::quantile::range;

/// How values are laid along an axis.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    Linear,
    /// For positive values.
    Log,
    /// From 0 to π, marked in quarters.
    HalfTurn,
}

/// An axis with its limits and ticks, as a coordinate for plotters.
#[derive(Clone)]
pub struct Axis {
    scale: Scale,
    low: f64,
    high: f64,
    /// The value and the label of each tick.
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    fn apply(self, value: f64) -> f64 {
        match self {
            Self::Log => value.log10(),
            _ => value,
        }
    }
}

impl Axis {
    /// An axis with about `ticks` ticks that holds `values`, and a `margin` of their range more.
    pub fn new(scale: Scale, values: impl Iterator<Item = f64>, margin: f64, ticks: usize) -> Self {
        let values = values.map(|value| scale.apply(value));
        let (low, high) = match range(&values.filter(|x| x.is_finite()).collect_vec()) {
            _ if scale == Scale::HalfTurn => (0.0, PI),
            (low, high) if low > high => (0.0, 0.0),
            limits => limits,
        };
        // What varies only by rounding is drawn flat.
        let size = low.abs().max(high.abs());
        let room = match high - low {
            span if span > 1e-9 * size => margin * span,
            _ if size == 0.0 => 0.1,
            _ => 0.1 * size,
        };
        let (low, high) = (low - room, high + room);
        let quarters = (0..).map(|n| f64::from(n) * PI / 4.0);
        let ticks = match scale {
            Scale::Linear => round_numbers(low, high, ticks),
            Scale::Log => decades(low, high, ticks),
            Scale::HalfTurn => quarters
                .zip(["0", "π/4", "π/2", "3π/4", "π"].map(String::from))
                .collect(),
        };
        Self {
            scale,
            low,
            high,
            ticks,
        }
    }

    /// How far along `value` is, from 0 to 1.
    pub fn fraction(&self, value: f64) -> f64 {
        let fraction = (self.scale.apply(value) - self.low) / (self.high - self.low);
        fraction.clamp(0.0, 1.0)
    }

    /// The label of the tick at `value`.
    pub fn label(&self, value: f64) -> String {
        let tick = self.ticks.iter().find(|tick| tick.0 == value);
        tick.map(|tick| tick.1.clone()).unwrap_or_default()
    }

    /// The characters in the longest label.
    pub fn label_length(&self) -> usize {
        let lengths = self.ticks.iter().map(|tick| tick.1.chars().count());
        lengths.max().unwrap_or(0)
    }
}

impl Ranged for Axis {
    type FormatOption = DefaultFormatting;
    type ValueType = f64;

    fn map(&self, value: &f64, (start, end): (i32, i32)) -> i32 {
        start + (self.fraction(*value) * f64::from(end - start)).round() as i32
    }

    fn key_points<H: KeyPointHint>(&self, hint: H) -> Vec<f64> {
        let ticks = self.ticks.iter().take(hint.max_num_points());
        ticks.map(|tick| tick.0).collect()
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.low..self.high
    }
}

/// Multiples of 1, 2 or 5 times a power of ten: at most `count`, unless that would leave one.
fn round_numbers(low: f64, high: f64, count: usize) -> Vec<(f64, String)> {
    // plotters' tolerances are absolute, so it is given a range of the order of 1.
    let unit = 10f64.powf((high - low).log10().floor());
    if !unit.is_normal() {
        return Vec::new();
    }
    let scaled = RangedCoordf64::from(low / unit - 1e-6..high / unit + 1e-6);
    let tries = (count.max(2)..).map(|count| scaled.key_points(count));
    let values = tries
        .take(5)
        .find(|values| values.len() > 1)
        .unwrap_or_default();
    let tick = |&value: &f64| {
        let step = values[1] - values[0];
        let (value, power) = ((value / step).round() * step * unit, (step * unit).log10());
        (
            value,
            label(value, (power + 0.1).floor() as i32, high.max(-low)),
        )
    };
    values.iter().map(tick).collect()
}

/// Ticks between two common logarithms.
fn decades(low: f64, high: f64, count: usize) -> Vec<(f64, String)> {
    if high - low < 1.0 {
        return round_numbers(10f64.powf(low), 10f64.powf(high), count);
    }
    let roomy = 3.0 * (high - low) <= count as f64;
    let digits: &[f64] = if roomy { &[1.0, 2.0, 5.0] } else { &[1.0] };
    let stride = ((high - low) / count.max(1) as f64).ceil() as usize;
    let powers = (low.floor() as i32..=high.ceil() as i32).step_by(stride);
    let values =
        powers.flat_map(|power| digits.iter().map(move |d| (d * 10f64.powi(power), power)));
    values
        .filter(|(value, _)| (low - 1e-9..=high + 1e-9).contains(&value.log10()))
        .map(|(value, power)| (value, label(value, power, value)))
        .collect()
}

/// `value` down to the digit of 10^`power`, in the notation that suits values of `size`.
fn label(value: f64, power: i32, size: f64) -> String {
    let text = if value == 0.0 {
        "0".to_owned()
    } else if (1e-3..1e6).contains(&size) {
        format!("{value:.*}", (-power).max(0) as usize)
    } else {
        format!(
            "{value:.*e}",
            ((value.abs().log10() + 1e-9).floor() as i32 - power).max(0) as usize
        )
    };
    text.replace('-', "−")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ticks_are_round_numbers() {
        let labels = |scale, limits: [f64; 2], count| {
            let ticks = Axis::new(scale, limits.into_iter(), 0.0, count).ticks;
            ticks.iter().map(|tick| &tick.1).join(" ")
        };
        assert_eq!(labels(Scale::Linear, [-0.25, 0.6], 5), "−0.2 0 0.2 0.4 0.6");
        assert_eq!(
            labels(Scale::Linear, [1e-5, 2e-5], 3),
            "1.0e−5 1.5e−5 2.0e−5"
        );
        assert_eq!(labels(Scale::Linear, [0.0, 2e-30], 3), "0 1e−30 2e−30");
        assert_eq!(labels(Scale::Log, [0.1, 100.0], 4), "0.1 1 10 100");
    }
}
