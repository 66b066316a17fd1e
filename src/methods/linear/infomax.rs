//! Extended Infomax (Lee, Girolami and Sejnowski, 1999): maximum likelihood with the score
//! `ψ(y) = y ± tanh y`, plus for a source with heavy tails and minus for one with light tails.

use std::f64::consts::LN_2;

use fearless_simd::prelude::*;
use nalgebra::{DMatrix, DVector};

use super::relative::{Cost, Evaluation, Relative, normalise};
use super::white::{View, White};
use super::{Limits, Solution};
use crate::engine::contrast::exp;
use crate::engine::kernels::{Affine, Part, correlate, lanes, project_padded};
use crate::engine::real::Real;
use crate::engine::rows::{Rows, Tile};
use crate::engine::sums::{Samples, Sum};
use crate::recording::tiles::Threaded;
use crate::recording::{Progress, ReadError, Silent};

/// A source on the border between the two scores could flip for ever, so signs are then kept.
const SIGN_CHOICES: usize = 20;

/// The default Newton decrement, in sampling variances, at which an output has settled. On real EEG the
/// likelihood has long flat valleys, which are cheap to follow to their end in a short recording.
pub fn tolerance(frames: usize) -> f64 {
    (1e-7 * frames as f64).powi(2).clamp(1e-5, 0.1)
}

pub fn refine(
    white: &White,
    mut solution: Solution,
    limits: Limits,
    progress: &dyn Progress,
) -> Result<Solution, ReadError> {
    let mut cost = Infomax {
        view: white.subset(),
        signs: vec![1.0; white.size()],
        provisional: true,
    };
    for (view, tolerance) in white.stages(limits.tolerance) {
        cost.view = view;
        for choice in 1..=SIGN_CHOICES {
            cost.provisional = choice < SIGN_CHOICES;
            let descent = Relative {
                cost: &cost,
                tolerance,
                progress,
            };
            let evaluation = descent.descend(&mut solution, limits.max_iterations)?;
            if !cost.is_stale(&evaluation) {
                break;
            }
            cost.signs = cost.wanted_signs(&evaluation);
        }
    }
    normalise(&mut solution.unmixing);
    Ok(solution)
}

struct Infomax<'a> {
    view: View<'a>,
    signs: Vec<f64>,
    /// Whether to stop as soon as another sign would suit a source better.
    provisional: bool,
}

impl Infomax<'_> {
    /// A source is stable under its sign if `E[ψ′] E[y²] > E[ψ y]`.
    fn wanted_signs(&self, evaluation: &Evaluation) -> Vec<f64> {
        let Evaluation {
            products,
            slopes,
            variances,
            ..
        } = evaluation;
        let stable = |i: usize| slopes[i] * variances[i] >= products[(i, i)];
        self.signs
            .iter()
            .enumerate()
            .map(|(i, &sign)| if stable(i) { sign } else { -sign })
            .collect()
    }
}

impl Cost for Infomax<'_> {
    const UNIT_VARIANCE: bool = false;

    fn frames(&self) -> usize {
        self.view.frames()
    }

    fn evaluate(&self, unmixing: &DMatrix<f64>) -> Result<Evaluation, ReadError> {
        let (view, size) = (&self.view, unmixing.nrows());
        let mut means = vec![0.0; size * (size + 2)];
        let outputs = view.outputs(unmixing);
        Threaded::new(view.signals, &Silent).average(&LogCosh(outputs.affine()), &mut means)?;
        let (products, rest) = means.split_at(size * size);
        let (squares, log_coshes) = rest.split_at(size);

        // The data are white, so the terms in `y` alone need no pass.
        let covariance = unmixing * unmixing.transpose();
        let signed = log_coshes
            .iter()
            .zip(&self.signs)
            .map(|(log_cosh, sign)| sign * log_cosh);
        Ok(Evaluation {
            cost: 0.5 * covariance.trace() + signed.sum::<f64>(),
            products: covariance
                .map_with_location(|i, j, value| value + self.signs[i] * products[i * size + j]),
            slopes: DVector::from_fn(size, |i, _| 1.0 + self.signs[i] * (1.0 - squares[i])),
            variances: covariance.diagonal(),
            spreads: None,
        })
    }

    fn is_stale(&self, evaluation: &Evaluation) -> bool {
        self.provisional && self.wanted_signs(evaluation) != self.signs
    }
}

/// With `y = map(x)`: `tanh(y) yᵀ`, then `tanh² y`, then `log cosh y`.
struct LogCosh<'a>(Affine<'a>);

impl Sum for LogCosh<'_> {
    fn scratch_rows(&self) -> usize {
        2 * self.0.outputs()
    }

    #[inline(always)]
    fn add<S: Simd, R: Real>(&self, simd: S, tile: Rows, scratch: &mut Tile, totals: &mut [R]) {
        let (size, lanes) = (self.0.outputs(), lanes::<S>());
        let (mut outputs, mut tanhs) = scratch.split(size);
        let frames = project_padded(simd, &self.0, tile, &mut outputs);
        let (products, rest) = totals.split_at_mut(size * size);
        let (squares, log_coshes) = rest.split_at_mut(size);
        for row in 0..size {
            // cosh y = e^|y| (1 + e^(−2|y|)) / 2, and one logarithm serves a product of many.
            let [mut square, mut size, mut product] =
                [0.0, 0.0, 1.0].map(|x| S::f32s::splat(simd, x));
            let ys = outputs.row_mut(row, frames).chunks_exact(lanes);
            for (y, to) in ys.zip(tanhs.row_mut(row, frames).chunks_exact_mut(lanes)) {
                let y = S::f32s::from_slice(simd, y);
                let decay = exp(simd, y.abs() * -2.0);
                let tanh = ((-decay + 1.0) / (decay + 1.0)).copysign(y);
                tanh.store_slice(to);
                square = tanh.mul_add(tanh, square);
                size += y.abs();
                product *= decay.mul_add(0.7, 0.7);
            }
            let product: f64 = product
                .as_slice()
                .iter()
                .map(|&lane| f64::from(lane))
                .product();
            let logarithm = product.ln() - frames as f64 * (f64::from(0.7f32).ln() + LN_2);
            squares[row] += square.reduce_sum().into();
            log_coshes[row] += ((f64::from(size.reduce_sum()) + logarithm) as f32).into();
        }
        correlate(
            simd.level(),
            tanhs.rows(size, frames),
            outputs.rows(size, frames),
            Part::All,
            products,
        );
    }
}
