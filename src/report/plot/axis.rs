//! Axes and their ticks.

use std::f64::consts::PI;

use itertools::Itertools;

/// How values are laid along an axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    Linear,
    /// For positive values.
    Log,
    /// From 0 to π, marked in quarters.
    HalfTurn,
}

/// An axis as a figure asks for it.
#[derive(Clone, Debug)]
pub struct Axis {
    pub label: String,
    pub scale: Scale,
    /// The ends, if they are not those of the points. Points beyond are drawn at the edge.
    pub range: Option<(f64, f64)>,
}

/// An axis with its ends and ticks settled.
pub struct Ruler {
    scale: Scale,
    low: f64,
    high: f64,
    /// The share of the way along, and the label, of each tick.
    pub ticks: Vec<(f64, String)>,
}

impl Scale {
    fn apply(self, value: f64) -> f64 {
        if self == Self::Log {
            value.log10()
        } else {
            value
        }
    }
}

impl Axis {
    pub fn new(label: impl Into<String>) -> Self {
        Self {
            label: label.into(),
            scale: Scale::Linear,
            range: None,
        }
    }

    pub fn scaled(self, scale: Scale) -> Self {
        Self { scale, ..self }
    }

    pub fn between(self, low: f64, high: f64) -> Self {
        Self {
            range: Some((low, high)),
            ..self
        }
    }

    pub(super) fn ruler(
        &self,
        values: impl Iterator<Item = f64>,
        margin: f64,
        ticks: usize,
    ) -> Ruler {
        let scale = self.scale;
        let (low, high) = match (scale, self.range) {
            (Scale::HalfTurn, _) => (0.0, PI),
            (_, Some((low, high))) => (scale.apply(low), scale.apply(high)),
            _ => {
                let finite = values
                    .map(|value| scale.apply(value))
                    .filter(|value| value.is_finite());
                let ends = finite
                    .map(|x| (x, x))
                    .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)));
                ends.unwrap_or_default()
            }
        };
        // What varies only by rounding is drawn flat.
        let size = low.abs().max(high.abs());
        let flat = high - low <= 1e-9 * size;
        let room = if flat {
            (0.1 * size).max(0.1 * f64::from(size == 0.0))
        } else {
            margin * (high - low)
        };
        let mut ruler = Ruler {
            scale,
            low: low - room,
            high: high + room,
            ticks: Vec::new(),
        };
        let marks = match scale {
            Scale::Linear => {
                // One tick gives no scale. Five or more asked for always give two.
                let tries =
                    (ticks..=ticks.max(5)).map(|count| round_numbers(ruler.low, ruler.high, count));
                tries
                    .find_or_last(|marks| marks.len() > 1)
                    .unwrap_or_default()
            }
            Scale::Log => decades(ruler.low, ruler.high, ticks),
            Scale::HalfTurn => {
                let labels = (0..).zip(["0", "π/4", "π/2", "3π/4", "π"]);
                labels
                    .map(|(n, label)| (f64::from(n) * PI / 4.0, label.to_owned()))
                    .collect()
            }
        };
        ruler.ticks = marks
            .into_iter()
            .map(|(value, label)| (ruler.share(value), label))
            .collect();
        ruler
    }
}

impl Ruler {
    /// How far along `value` is, from 0 to 1.
    pub fn share(&self, value: f64) -> f64 {
        let share = (self.scale.apply(value) - self.low) / (self.high - self.low);
        if share > 0.0 { share.min(1.0) } else { 0.0 }
    }

    /// The characters in the longest label.
    pub fn label_length(&self) -> usize {
        self.ticks
            .iter()
            .map(|(_, label)| label.chars().count())
            .max()
            .unwrap_or(0)
    }
}

/// At most about `count` multiples of 1, 2 or 5 times a power of ten.
fn round_numbers(low: f64, high: f64, count: usize) -> Vec<(f64, String)> {
    let least = (high - low) / count.max(2) as f64;
    let power = least.log10().floor() as i32;
    let steps = [(1.0, power), (2.0, power), (5.0, power), (1.0, power + 1)];
    let fits = |&(digit, power): &(f64, i32)| digit * 10f64.powi(power) >= least;
    let (digit, power) = steps.into_iter().find(fits).unwrap_or(steps[3]);
    let step = digit * 10f64.powi(power);
    let multiples = (low / step - 1e-9).ceil() as i64..=(high / step + 1e-9).floor() as i64;
    let size = low.abs().max(high.abs());
    let tick = |n: i64| (n as f64 * step, label(n as f64 * step, power, size));
    multiples.take(2 * count + 2).map(tick).collect()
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

    fn labels(axis: Axis, count: usize) -> Vec<String> {
        let ticks = axis.ruler(std::iter::empty(), 0.0, count).ticks;
        ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_numbers() {
        let axis = || Axis::new("");
        assert_eq!(
            labels(axis().between(-0.25, 0.6), 5),
            ["−0.2", "0", "0.2", "0.4", "0.6"]
        );
        assert_eq!(
            labels(axis().between(1e-5, 2e-5), 3),
            ["1.0e−5", "1.5e−5", "2.0e−5"]
        );
        assert_eq!(
            labels(axis().scaled(Scale::Log).between(0.1, 100.0), 4),
            ["0.1", "1", "10", "100"]
        );
    }
}
