//! The entropy of Gaussian modes of like widths, by the trapezoid rule.
//!
//! The integrand is analytic and dies away, so the rule's error falls exponentially with its
//! step. On an even grid, each height of a Gaussian follows from the last by two products.

use std::f64::consts::TAU;

use super::Mode;
use crate::numeric::quantile::range;

/// The error is then about 1e-11 nats, at its worst where modes are eight widths apart.
const STEPS_A_WIDTH: f64 = 7.0;
/// Less than 1e-14 of a mode's mass is more widths than this from its mean.
const REACH: f64 = 8.0;
/// Where widths differ by more than this factor, an adaptive rule is quicker.
const MOST_RATIO: f64 = 4.0;
/// The heights that are worked out side by side.
const LANES: usize = 8;

/// The entropy of `modes`, which are in order of their means, unless they do not suit the rule.
pub fn entropy(modes: &[Mode]) -> Option<f64> {
    let widths: Option<Vec<f64>> = modes.iter().map(|mode| mode.shape.gaussian()).collect();
    let (narrowest, widest) = range(&widths?);
    let (step, reach) = (narrowest / STEPS_A_WIDTH, REACH * widest);
    let of_cluster = |modes: &[Mode]| {
        let place = |mode: &Mode| (mode.mean - modes[0].mean + reach) / step;
        let length = (place(&modes[modes.len() - 1]) + reach / step) as usize;
        let mut masses = vec![0.0; length + LANES + 1];
        for mode in modes {
            add(
                &mut masses,
                place(mode),
                mode.shape.sigma() / step,
                mode.weight,
            );
        }
        let held = masses.iter().filter(|&&mass| mass > 0.0);
        held.map(|mass| -mass * mass.ln()).sum::<f64>()
    };
    let clusters = modes.chunk_by(|a, b| b.mean - a.mean < 2.0 * reach);
    (widest <= MOST_RATIO * narrowest).then(|| clusters.map(of_cluster).sum::<f64>() + step.ln())
}

/// Adds a Gaussian of this `weight` to `masses`. Its `mean` and `width` are in steps.
fn add(masses: &mut [f64], mean: f64, width: f64, weight: f64) {
    let (first, precision) = ((mean - REACH * width) as usize, (width * width).recip());
    let from = first as f64 - mean;
    let stride = LANES as f64;
    let mut height = weight / (TAU.sqrt() * width) * (-0.5 * precision * from * from).exp();
    let (mut rise, bend) = ((-precision * (from + 0.5)).exp(), (-precision).exp());
    // Each lane takes strides, with its own ratio from one height to the next.
    let (mut leap, slowing) = (
        (-precision * stride * (from + 0.5 * stride)).exp(),
        bend.powi(LANES as i32),
    );
    let (mut heights, mut leaps) = ([0.0; LANES], [0.0; LANES]);
    for lane in 0..LANES {
        (heights[lane], leaps[lane]) = (height, leap);
        (height, rise, leap) = (height * rise, rise * bend, leap * slowing);
    }
    let (slowing, strides) = (
        slowing.powi(LANES as i32),
        (2.0 * REACH * width / stride) as usize + 1,
    );
    for masses in masses[first..]
        .as_chunks_mut::<LANES>()
        .0
        .iter_mut()
        .take(strides)
    {
        for lane in 0..LANES {
            masses[lane] += heights[lane];
            heights[lane] *= leaps[lane];
            leaps[lane] *= slowing;
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::entropy::stated::{Kernel, Mixture, Mode};

    proptest! {
        #[test]
        fn it_agrees_with_adaptive_integration(
            modes in proptest::collection::vec((-20.0..20.0f64, 0.01..1.0f64, 0.3..1.1f64), 1..8),
        ) {
            let mode = |&(mean, weight, width): &_| Mode::new(mean, weight, Kernel::Gaussian, width);
            let mixture = Mixture::new(modes.iter().map(mode).collect()).unwrap();
            let quick = super::entropy(mixture.modes()).unwrap();
            prop_assert!((quick - mixture.bounds().entropy).abs() < 1e-8);
        }
    }
}
