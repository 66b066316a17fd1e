//! A rising curve through the origin: a sensor's distortion, or what undoes it.
//!
//! The logarithm of its slope is linear between knots and constant beyond them. So any
//! parameters give a smooth, monotone curve, which has an inverse in closed form.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::recording::Block;

/// Log slopes are kept within this, so that no curve overflows.
const STEEPEST: f64 = 30.0;
/// Points that a drawing of a curve has between two knots.
const POINTS_A_SEGMENT: usize = 8;

/// A curve, as a model's file holds it.
#[derive(Deserialize)]
struct Saved {
    knots: Vec<f64>,
    log_slopes: Vec<f64>,
}

/// A monotone curve with g(0) = 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Saved")]
pub struct Curve {
    knots: Vec<f64>,
    log_slopes: Vec<f64>,
    #[serde(skip)]
    slopes: Vec<f64>,
    /// How fast the log slope changes after each knot.
    #[serde(skip)]
    bends: Vec<f64>,
    #[serde(skip)]
    values: Vec<f64>,
}

impl Curve {
    /// `knots` must rise, and there must be at least one.
    pub fn new(knots: Vec<f64>, log_slopes: impl IntoIterator<Item = f64>) -> Self {
        let bounded = |log_slope: f64| log_slope.clamp(-STEEPEST, STEEPEST);
        let log_slopes: Vec<f64> = log_slopes.into_iter().map(bounded).collect();
        let segments = knots.windows(2).zip(log_slopes.windows(2));
        let bends = segments.map(|(x, y)| (y[1] - y[0]) / (x[1] - x[0]));
        let mut curve = Self {
            bends: bends.chain([0.0]).collect(),
            slopes: log_slopes.iter().map(|log_slope| log_slope.exp()).collect(),
            values: vec![0.0; knots.len()],
            knots,
            log_slopes,
        };
        for knot in 1..curve.knots.len() {
            let run = curve.knots[knot] - curve.knots[knot - 1];
            curve.values[knot] = curve.along(knot - 1, run);
        }
        let at_zero = curve.at(0.0);
        curve.values.iter_mut().for_each(|value| *value -= at_zero);
        curve
    }

    /// The identity, with these knots to bend at later.
    pub fn straight(knots: Vec<f64>) -> Self {
        let log_slopes = vec![0.0; knots.len()];
        Self::new(knots, log_slopes)
    }

    pub fn knots(&self) -> &[f64] {
        &self.knots
    }

    pub fn log_slopes(&self) -> &[f64] {
        &self.log_slopes
    }

    /// This curve with `steps` added to its log slopes.
    pub fn bent(&self, steps: impl IntoIterator<Item = f64>) -> Self {
        let log_slopes = self.log_slopes.iter().zip(steps).map(|(a, b)| a + b);
        Self::new(self.knots.clone(), log_slopes)
    }

    /// The same shape, with both axes multiplied by `scale`.
    pub fn scaled(&self, scale: f64) -> Self {
        let knots = self.knots.iter().map(|knot| knot * scale).collect();
        Self::new(knots, self.log_slopes.iter().copied())
    }

    pub fn at(&self, x: f64) -> f64 {
        let knot = last_not_above(&self.knots, x);
        self.along(knot, x - self.knots[knot])
    }

    /// The x at which the curve reaches `value`.
    pub fn inverse(&self, value: f64) -> f64 {
        let knot = last_not_above(&self.values, value);
        let run = (value - self.values[knot]) / self.slopes[knot];
        let bend = self.bend(knot, run);
        self.knots[knot]
            + match bend {
                0.0 => run,
                _ => (bend * run).max(f64::EPSILON - 1.0).ln_1p() / bend,
            }
    }

    /// The knots whose log slopes shape the curve between zero, `low` and `high`.
    pub fn shaping(&self, low: f64, high: f64) -> RangeInclusive<usize> {
        last_not_above(&self.knots, low.min(0.0))..=last_not_above(&self.knots, high.max(0.0)) + 1
    }

    /// Points (x, g(x)) that draw the curve from its first knot to its last.
    pub fn points(&self) -> Vec<(f64, f64)> {
        let share = |point: usize| point as f64 / POINTS_A_SEGMENT as f64;
        let inner = self.knots.windows(2).flat_map(|ends| {
            (0..POINTS_A_SEGMENT).map(|point| ends[0] + share(point) * (ends[1] - ends[0]))
        });
        let all = inner.chain(self.knots.last().copied());
        all.map(|x| (x, self.at(x))).collect()
    }

    /// Passes each row of `block` through its own of `curves`.
    pub fn apply(curves: &[Self], block: &mut Block) {
        for (row, curve) in block.rows_mut().zip(curves) {
            row.iter_mut()
                .for_each(|x| *x = curve.at(f64::from(*x)) as f32);
        }
    }

    /// The points of each of `curves` that has room to bend, with its index.
    pub fn drawn(curves: &[Self]) -> Vec<(usize, Vec<(f64, f64)>)> {
        let all = curves.iter().map(Self::points).enumerate();
        all.filter(|(_, points)| points.len() > 1).collect()
    }

    /// How fast the log slope changes at `run` past `knot`.
    fn bend(&self, knot: usize, run: f64) -> f64 {
        if run < 0.0 { 0.0 } else { self.bends[knot] }
    }

    fn along(&self, knot: usize, run: f64) -> f64 {
        self.values[knot] + self.slopes[knot] * run * exprel(self.bend(knot, run) * run)
    }
}

/// (eˣ − 1) / x to within 1e-13, in a third of the time that `exp_m1` takes.
pub fn exprel(x: f64) -> f64 {
    if x.abs() > 0.01 {
        return (x.exp() - 1.0) / x;
    }
    1.0 + x * (0.5 + x * (1.0 / 6.0 + x * (1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0)))))
}

/// The index of the last of some rising `values` that is not above `x`, or else 0.
fn last_not_above(values: &[f64], x: f64) -> usize {
    let not_above = values.partition_point(|&value| value <= x);
    not_above.saturating_sub(1)
}

/// The segment of two or more rising `knots` nearest to `x`, and how far along it `x` lies.
pub fn locate(knots: &[f64], x: f64) -> (usize, f64) {
    let segment = last_not_above(&knots[..knots.len() - 1], x);
    let (start, end) = (knots[segment], knots[segment + 1]);
    (segment, (x - start) / (end - start))
}

impl TryFrom<Saved> for Curve {
    type Error = String;

    fn try_from(Saved { knots, log_slopes }: Saved) -> Result<Self, Self::Error> {
        if knots.is_empty() || knots.len() != log_slopes.len() {
            return Err("a curve needs knots, and a log slope for each".into());
        }
        if !knots.is_sorted_by(|a, b| a < b) {
            return Err("a curve's knots must rise".into());
        }
        super::check_range("knots", &knots)?;
        super::check_range("log_slopes", &log_slopes)?;
        Ok(Self::new(knots, log_slopes))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_log_slope_of_x_gives_the_exponential() {
        let knots = vec![-2.0, -0.5, 1.0, 3.0];
        let curve = Curve::new(knots.clone(), knots);
        for (x, value) in curve.points() {
            assert!((value - x.exp_m1()).abs() < 1e-12);
        }
    }

    proptest! {
        #[test]
        fn the_inverse_undoes_any_curve(
            log_slopes in proptest::array::uniform4(-4.0..4.0f64),
            x in -5.0..5.0f64,
        ) {
            let curve = Curve::new(vec![-2.0, -0.5, 1.0, 3.0], log_slopes);
            prop_assert!((curve.inverse(curve.at(x)) - x).abs() < 1e-9);
        }
    }
}
