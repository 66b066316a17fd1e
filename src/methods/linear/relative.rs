//! Descent on `Σ cost(yᵢ) − log |det B|` by relative steps `B ← (I + E) B`.
//!
//! Where the outputs are independent the Hessian falls apart into 2 × 2 blocks, one for each pair
//! of outputs. They precondition L-BFGS, which learns the rest (Ablin, Cardoso and Gramfort, 2018).

use nalgebra::{DMatrix, DVector};

use super::Solution;
use crate::numeric::lbfgs::{self, Descent, Objective, Stop};
use crate::recording::{Progress, ReadError};

/// Blocks are shifted to this least eigenvalue: two Gaussian outputs have none.
pub const LEAST_CURVATURE: f64 = 0.05;
/// The most of one output that a step adds to another.
const LONGEST_STEP: f64 = 0.5;
/// The Hessian is never trusted to do better than this in one step.
const BEST_CONTRACTION: f64 = 0.003;

/// A cost for each output, over some frames.
pub trait Cost {
    /// Whether outputs are held at unit variance.
    const UNIT_VARIANCE: bool;

    fn frames(&self) -> usize;

    fn evaluate(&self, unmixing: &DMatrix<f64>) -> Result<Evaluation, ReadError>;

    /// Whether the cost was chosen for outputs too unlike these to go on with.
    fn is_stale(&self, _evaluation: &Evaluation) -> bool {
        false
    }
}

/// The costs at one unmixing matrix, with ψ their derivative.
pub struct Evaluation {
    pub cost: f64,
    /// `E[ψᵢ(yᵢ) yⱼ]`.
    pub products: DMatrix<f64>,
    /// `E[ψᵢ′(yᵢ)]`.
    pub slopes: DVector<f64>,
    /// `E[yᵢ²]`.
    pub variances: DVector<f64>,
    /// The variance of yⱼ as the cost of output i sees it, if that is through a filter.
    pub spreads: Option<DMatrix<f64>>,
}

pub struct Point {
    unmixing: DMatrix<f64>,
    evaluation: Evaluation,
    loss: f64,
    gradient: DMatrix<f64>,
    /// The Hessian's diagonal.
    curvatures: DMatrix<f64>,
    /// For each output, its part of the squared Newton decrement gᵀH⁻¹g, in sampling variances:
    /// under 1, further steps move it by less than another recording of the same length would.
    decrement: DVector<f64>,
    /// The share of the Newton decrement that the step to here left, and so that one more would.
    contraction: f64,
    /// The steps that led here.
    passes: usize,
}

impl Point {
    fn new<C: Cost>(cost: &C, mut unmixing: DMatrix<f64>) -> Result<Self, ReadError> {
        if C::UNIT_VARIANCE {
            normalise(&mut unmixing);
        }
        let evaluation = cost.evaluate(&unmixing)?;
        let Evaluation {
            products, slopes, ..
        } = &evaluation;
        let size = unmixing.nrows();
        let covariance = &unmixing * unmixing.transpose();
        // Rescaling a row after its step takes back the part of the gradient along itself.
        let pull = |i: usize| {
            if C::UNIT_VARIANCE {
                1.0 - products[(i, i)]
            } else {
                0.0
            }
        };
        let gradient = products.map_with_location(|i, j, product| {
            product - f64::from(i == j) + pull(i) * covariance[(i, j)]
        });
        let spread = |i, j| {
            evaluation
                .spreads
                .as_ref()
                .map_or(covariance[(j, j)], |all| all[(i, j)])
        };
        let curvatures = DMatrix::from_fn(size, size, |i, j| slopes[i] * spread(i, j) + pull(i));
        let log_determinant: f64 = unmixing
            .clone()
            .lu()
            .u()
            .diagonal()
            .iter()
            .map(|pivot| pivot.abs().ln())
            .sum();
        let loss = evaluation.cost - log_determinant;
        let mut point = Self {
            unmixing,
            evaluation,
            loss,
            gradient,
            curvatures,
            decrement: DVector::zeros(0),
            contraction: 1.0,
            passes: 0,
        };

        let gains = point.solve(&point.gradient).component_mul(&point.gradient);
        let pairs = (&gains + gains.transpose()).column_sum();
        point.decrement = pairs * (0.5 * cost.frames() as f64 / (size - 1).max(1) as f64);
        Ok(point)
    }

    /// The block Hessian's inverse, applied to `matrix`.
    fn solve(&self, matrix: &DMatrix<f64>) -> DMatrix<f64> {
        matrix.map_with_location(|i, j, value| {
            let (own, other) = (self.curvatures[(i, j)], self.curvatures[(j, i)]);
            if i == j {
                return value / (own.max(0.0) + 1.0);
            }
            let least = 0.5 * (own + other - ((own - other).powi(2) + 4.0).sqrt());
            let shift = (LEAST_CURVATURE - least).max(0.0);
            let (own, other) = (own + shift, other + shift);
            (other * value - matrix[(j, i)]) / (own * other - 1.0)
        })
    }

    /// One more Newton step, which costs no pass. Near the minimum it can only help.
    fn polished(&self) -> DMatrix<f64> {
        let mut step = self.solve(&self.gradient);
        // Along a nearly flat pair the Hessian is too uncertain to step unchecked.
        for j in 0..step.ncols() {
            for i in 0..step.nrows() {
                if self.curvatures[(i, j)] * self.curvatures[(j, i)] < 1.2 {
                    step[(i, j)] = 0.0;
                }
            }
        }
        &self.unmixing - step * &self.unmixing
    }
}

/// Scales each row to unit length, which on white data is unit variance.
pub fn normalise(unmixing: &mut DMatrix<f64>) {
    for mut row in unmixing.row_iter_mut() {
        row.normalize_mut();
    }
}

/// A descent on one cost.
pub struct Relative<'a, C> {
    pub cost: &'a C,
    /// The [`Point::decrement`] at which an output has settled.
    pub tolerance: f64,
    pub progress: &'a dyn Progress,
}

impl<C: Cost> Relative<'_, C> {
    /// Moves `solution` downhill until it settles, the cost goes stale or the iterations run out.
    /// Returns the last evaluation.
    pub fn descend(
        mut self,
        solution: &mut Solution,
        max_iterations: usize,
    ) -> Result<Evaluation, ReadError> {
        let start = Point::new(self.cost, solution.unmixing.clone())?;
        let allowed = max_iterations.saturating_sub(solution.iterations);
        let Descent {
            point,
            iterations,
            stop,
        } = lbfgs::minimise(&mut self, start, allowed)?;
        // The loss has kinks at the scale of its grid, so a descent can also end on one of those.
        let settled = |decrement: &f64| {
            decrement * point.contraction < self.tolerance || stop == Stop::Stalled
        };
        solution.settled = point.decrement.iter().map(settled).collect();
        solution.iterations += iterations;
        let finished = stop == Stop::Converged && !solution.settled.contains(&false);
        solution.unmixing = if finished {
            point.polished()
        } else {
            point.unmixing
        };
        Ok(point.evaluation)
    }
}

impl<C: Cost> Objective for Relative<'_, C> {
    type Point = Point;
    type Error = ReadError;

    fn loss(&self, point: &Point) -> f64 {
        point.loss
    }

    fn gradient(&self, point: &Point) -> DVector<f64> {
        DVector::from_column_slice(point.gradient.as_slice())
    }

    fn moved(&mut self, from: &Point, step: &DVector<f64>) -> Result<Point, ReadError> {
        self.progress
            .report("refining", (from.passes + 1) as u64, None);
        let size = from.unmixing.nrows();
        let step = DMatrix::from_column_slice(size, size, step.as_slice());
        let point = Point::new(self.cost, &from.unmixing + step * &from.unmixing)?;
        let contraction =
            (point.decrement.sum() / from.decrement.sum()).clamp(BEST_CONTRACTION, 1.0);
        Ok(Point {
            contraction,
            passes: from.passes + 1,
            ..point
        })
    }

    fn converged(&self, point: &Point) -> bool {
        point.decrement.max() * point.contraction < self.tolerance
            || self.cost.is_stale(&point.evaluation)
    }

    fn precondition(&self, point: &Point, vector: &DVector<f64>) -> Option<DVector<f64>> {
        let size = point.unmixing.nrows();
        let step = point.solve(&DMatrix::from_column_slice(size, size, vector.as_slice()));
        let shortening = (LONGEST_STEP / step.amax()).min(1.0);
        Some(DVector::from_column_slice(step.as_slice()) * shortening)
    }
}
