//! Maximum likelihood by L-BFGS, preconditioned by the BHHH approximation of the Hessian.
//!
//! Models with curves in them are badly conditioned, and plain L-BFGS needs hundreds of steps. The sum of each
//! frame's score times itself approximates the Hessian (Berndt, Hall, Hall and Hausman, 1974),
//! and with that as its preconditioner it needs tens.

use std::cell::OnceCell;
use std::convert::Infallible;
use std::ops::Range;

use aligned_vec::{AVec, avec};
use fearless_simd::dispatch;
use nalgebra::{Cholesky, DMatrix, DVector, Dyn};
use rayon::prelude::*;

use crate::engine::kernels::{MAX_LANES, Part, correlate};
use crate::engine::rows::Rows;
use crate::numeric::cpu;
use crate::numeric::lbfgs::{self, Objective, Stop};

/// Frames whose scores are held at once.
const RUN: usize = 256;
/// Frames are summed in this many fixed jobs, so that no sum depends on the threads.
const JOBS: usize = 8;
const LEAST_JOB: usize = 64;
/// The share by which the diagonal is raised, so that rounding leaves the Hessian positive.
const ROUNDING: f64 = 2e-6;
/// Added to the Hessian's diagonal, so that a parameter the data says nothing of stays put.
const RIDGE: f64 = 1.0;

/// A fit also ends when this many steps together gain less than the tolerance: under a robust
/// loss, the scores can promise a gain that never comes.
const TRAIL: usize = 6;

/// A negative log likelihood in nats, with its derivatives.
pub struct Assessment {
    pub loss: f64,
    pub gradient: DVector<f64>,
    pub hessian: DMatrix<f64>,
}

impl Assessment {
    /// Sums over frames of these `weights`. For each run of frames, `score` fills a column a frame
    /// with the gradient of that frame's loss, and returns the run's weighted loss.
    ///
    /// It may also change the weight that each column has in the gradient. With the slopes of
    /// residuals as columns, and the residuals as those weights, the Hessian is Gauss-Newton's.
    pub fn of_frames(
        parameters: usize,
        weights: &[f64],
        score: impl Fn(Range<usize>, &mut DMatrix<f64>, &mut [f64]) -> f64 + Sync,
    ) -> Self {
        let share = weights
            .len()
            .div_ceil(JOBS)
            .max(LEAST_JOB)
            .max(2 * parameters);
        let zeros = || Self {
            loss: 0.0,
            gradient: DVector::zeros(parameters),
            hessian: DMatrix::zeros(parameters, parameters),
        };
        let job = |(job, weights): (usize, &[f64])| {
            let (mut sum, mut rows) = (zeros(), avec![]);
            let mut scores = DMatrix::zeros(parameters, RUN.min(weights.len()));
            for (first, weights) in (job * share..).step_by(RUN).zip(weights.chunks(RUN)) {
                if weights.len() < scores.ncols() {
                    scores = DMatrix::zeros(parameters, weights.len());
                }
                scores.as_mut_slice().fill(0.0);
                let mut pulls = DVector::from_column_slice(weights);
                let terms = first..first + weights.len();
                sum.loss += score(terms, &mut scores, pulls.as_mut_slice());
                dispatch!(cpu::level(), _simd => {
                    let gradient = sum.gradient.as_mut_slice();
                    for (column, pull) in scores.as_slice().chunks_exact(parameters).zip(&pulls) {
                        (gradient.iter_mut().zip(column)).for_each(|(sum, score)| *sum += pull * score);
                    }
                    add_products(&scores, weights, &mut rows, sum.hessian.as_mut_slice());
                });
            }
            sum
        };
        let jobs: Vec<Self> = weights.par_chunks(share).enumerate().map(job).collect();
        let mut total = zeros();
        for job in jobs {
            total.loss += job.loss;
            total.gradient += job.gradient;
            total.hessian += job.hessian;
        }
        // The sums were by rows, and the matrix is by columns.
        total.hessian.fill_lower_triangle_with_upper_triangle();
        total
    }

    /// Adds ½ θᵀ `penalty` θ for the parameters θ = `values`, which start at index `first`.
    pub fn penalise(&mut self, first: usize, values: &[f64], penalty: &DMatrix<f64>) {
        let values = DVector::from_column_slice(values);
        let pull = penalty * &values;
        self.loss += 0.5 * pull.dot(&values);
        let mut gradient = self.gradient.rows_mut(first, values.len());
        gradient += pull;
        let mut hessian = self.hessian.view_mut((first, first), penalty.shape());
        hessian += penalty;
    }

    /// Adds ½ `weight` · `value`², where `value` has these `slopes` by the parameters from `first`.
    pub fn restrain(&mut self, first: usize, value: f64, slopes: &DVector<f64>, weight: f64) {
        let count = slopes.len();
        self.loss += 0.5 * weight * value * value;
        self.gradient
            .rows_mut(first, count)
            .axpy(weight * value, slopes, 1.0);
        let mut hessian = self.hessian.view_mut((first, first), (count, count));
        hessian.ger(weight, slopes, slopes, 1.0);
    }
}

/// Adds the weighted products of `scores` to the lower triangle of `totals`. A preconditioner
/// needs no more than `f32`, which `rows` holds them in.
#[inline(always)]
fn add_products(scores: &DMatrix<f64>, weights: &[f64], rows: &mut AVec<f32>, totals: &mut [f64]) {
    let parameters = scores.nrows();
    let frames = weights.len().next_multiple_of(MAX_LANES);
    // An odd number of cache lines keeps the rows out of each other's cache sets.
    let stride = frames | MAX_LANES;
    rows.clear();
    rows.resize(parameters * stride, 0.0);
    let columns = scores.as_slice().chunks_exact(parameters).zip(weights);
    for (frame, (column, weight)) in columns.enumerate() {
        let root = weight.sqrt();
        for (row, score) in rows.chunks_exact_mut(stride).zip(column) {
            // The products of negligible scores would be subnormal, which is very slow.
            let score = (score * root) as f32;
            row[frame] = if score.abs() < 1e-15 { 0.0 } else { score };
        }
    }
    let padded = Rows {
        values: rows,
        count: parameters,
        frames,
        stride,
    };
    correlate(cpu::level(), padded, padded, Part::Lower, totals);
}

/// The quadratic form of ∫ (f″)², for the values of f at `places`.
pub fn roughness(places: &[f64]) -> DMatrix<f64> {
    let mut bends = DMatrix::zeros(places.len(), places.len());
    for (row, near) in places.windows(3).enumerate() {
        let (left, right) = (1.0 / (near[1] - near[0]), 1.0 / (near[2] - near[1]));
        let root_width = (0.5 * (near[2] - near[0])).sqrt();
        for (offset, weight) in [left, -left - right, right].into_iter().enumerate() {
            bends[(row, row + offset)] = weight / root_width;
        }
    }
    bends.tr_mul(&bends)
}

/// Data, and a family of models for it.
pub trait Likelihood {
    type Model;

    fn assess(&self, model: &Self::Model) -> Assessment;

    fn moved(&self, model: &Self::Model, step: &[f64]) -> Self::Model;
}

/// When a fit ends.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub max_iterations: usize,
    /// Here, the gain in nats over all frames that is not worth another step. Other algorithms
    /// say what theirs measures.
    pub tolerance: f64,
}

impl Limits {
    pub fn new(max_iterations: Option<usize>, tolerance: Option<f64>) -> Self {
        Self {
            max_iterations: max_iterations.unwrap_or(200),
            // Half a nat is what one standard error in one parameter costs.
            tolerance: tolerance.unwrap_or(0.1),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::new(None, None)
    }
}

/// The likeliest model found.
pub struct Fitted<M> {
    pub model: M,
    pub loss: f64,
    pub iterations: usize,
    pub converged: bool,
}

pub fn maximise<L: Likelihood>(
    likelihood: &L,
    start: L::Model,
    limits: Limits,
) -> Fitted<L::Model> {
    let mut search = Search {
        likelihood,
        tolerance: limits.tolerance,
    };
    let start = search.point(start);
    let Ok(descent) = lbfgs::minimise(&mut search, start, limits.max_iterations);
    Fitted {
        model: descent.point.model,
        loss: descent.point.assessment.loss,
        iterations: descent.iterations,
        converged: descent.stop != Stop::OutOfIterations,
    }
}

struct Search<'a, L> {
    likelihood: &'a L,
    tolerance: f64,
}

struct Point<M> {
    model: M,
    assessment: Assessment,
    /// The losses of the points on the way here, the latest last.
    trail: [f64; TRAIL],
    /// Worked out only where the search goes on from. None if the scores overflowed.
    factor: OnceCell<Option<Cholesky<f64, Dyn>>>,
}

impl<L: Likelihood> Search<'_, L> {
    fn point(&self, model: L::Model) -> Point<L::Model> {
        let mut assessment = self.likelihood.assess(&model);
        let diagonal = assessment.hessian.diagonal().add_scalar(RIDGE);
        assessment
            .hessian
            .set_diagonal(&(diagonal * (1.0 + ROUNDING)));
        Point {
            model,
            assessment,
            trail: [f64::INFINITY; TRAIL],

            factor: OnceCell::new(),
        }
    }
}

impl<L: Likelihood> Objective for Search<'_, L> {
    type Point = Point<L::Model>;
    type Error = Infallible;

    fn loss(&self, point: &Self::Point) -> f64 {
        point.assessment.loss
    }

    fn gradient(&self, point: &Self::Point) -> DVector<f64> {
        point.assessment.gradient.clone()
    }

    fn moved(
        &mut self,
        from: &Self::Point,
        step: &DVector<f64>,
    ) -> Result<Self::Point, Infallible> {
        let mut point = self.point(self.likelihood.moved(&from.model, step.as_slice()));
        point.trail =
            std::array::from_fn(|n| *from.trail.get(n + 1).unwrap_or(&from.assessment.loss));
        Ok(point)
    }

    fn converged(&self, point: &Self::Point) -> bool {
        let Assessment { loss, gradient, .. } = &point.assessment;
        let step = self.precondition(point, gradient);
        step.is_some_and(|step| 0.5 * step.dot(gradient) < self.tolerance)
            || point.trail[0] - loss < self.tolerance
    }

    fn precondition(&self, point: &Self::Point, vector: &DVector<f64>) -> Option<DVector<f64>> {
        let hessian = &point.assessment.hessian;
        let factor = point.factor.get_or_init(|| hessian.clone().cholesky());
        Some(factor.as_ref()?.solve(vector))
    }
}

/// Asserts that the gradient at `model` is that of the loss, to within `error` of its largest
/// entry.
#[cfg(test)]
pub fn assert_gradient<L: Likelihood>(likelihood: &L, model: &L::Model, error: f64) {
    let gradient = likelihood.assess(model).gradient;
    for (parameter, &slope) in gradient.iter().enumerate() {
        let loss = |size: f64| {
            let mut step = vec![0.0; gradient.len()];
            step[parameter] = size;
            likelihood.assess(&likelihood.moved(model, &step)).loss
        };
        let measured = (loss(1e-4) - loss(-1e-4)) / 2e-4;
        assert!(
            (measured - slope).abs() < error * gradient.amax(),
            "parameter {parameter}: {slope}, not {measured}"
        );
    }
}
