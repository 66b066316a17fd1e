//! Entropy minimisation one source at a time, each uncorrelated with those before it.

use nalgebra::{DMatrix, DVector};

use super::densities::Densities;

use crate::entropy::spacing;
use crate::methods::linear::binning::Binning;
use crate::methods::linear::relative::{Cost, LEAST_CURVATURE};
use crate::methods::linear::white::White;
use crate::methods::linear::{Limits, Solution};
use crate::numeric::lbfgs::{self, Objective, Stop};
use crate::recording::{Progress, ReadError};

/// Refines an orthogonal `start`. The limit on iterations holds for each source.
pub fn refine(
    white: &White,
    mut start: Solution,
    limits: Limits,
    progress: &dyn Progress,
) -> Result<Solution, ReadError> {
    super::escape(white, &mut start.unmixing);
    let size = white.size();
    // A source passes its error on to all later ones, so the sharpest go first.
    let sample = white.sample(&start.unmixing, 2048);
    let entropies: Vec<f64> = sample.rows().map(spacing::entropy).collect();
    let mut order: Vec<usize> = (0..size).collect();
    order.sort_by(|&a, &b| entropies[a].total_cmp(&entropies[b]));
    let mut solution = Solution {
        unmixing: start.unmixing.select_rows(&order),
        settled: vec![true; size],
        ..start
    };

    let stages = white.stages(limits.tolerance).into_iter();
    let stages = Vec::from_iter(stages.map(|(view, least)| (Binning::new(view), least)));
    for source in 0..size - 1 {
        progress.report("extracting", source as u64, Some(size as u64));
        let mut rest = solution.unmixing.rows(source, size - source).into_owned();
        let mut used = start.iterations;
        for &(ref binning, tolerance) in &stages {
            let cost = Densities::new(white, &rest.rows(0, 1).into_owned(), binning, 1)?;
            let mut first = First { cost, tolerance };
            let point = first.at(rest)?;
            let descent = lbfgs::minimise(
                &mut first,
                point,
                limits.max_iterations.saturating_sub(used),
            )?;
            used += descent.iterations;
            solution.settled[source] = descent.stop != Stop::OutOfIterations;
            rest = descent.point.rows;
        }
        solution.iterations = solution.iterations.max(used);
        solution
            .unmixing
            .rows_mut(source, size - source)
            .copy_from(&rest);
    }
    // The last source is what the others leave.
    solution.settled[size - 1] = solution.settled.iter().all(|&settled| settled);
    Ok(solution)
}

/// The entropy of the first of some orthonormal rows, as it turns towards the others.
struct First<'a> {
    cost: Densities<'a>,
    tolerance: f64,
}

struct Point {
    rows: DMatrix<f64>,
    entropy: f64,
    gradient: DVector<f64>,
    curvature: f64,
    decrement: f64,
}

impl First<'_> {
    fn at(&self, rows: DMatrix<f64>) -> Result<Point, ReadError> {
        let evaluation = self.cost.evaluate(&rows)?;
        let mut gradient = evaluation.products.row(0).transpose();
        // The entropy's curvature at a source is σ²J − 1, with J its Fisher information.
        let curvature = (evaluation.slopes[0] - gradient[0]).max(LEAST_CURVATURE);
        gradient[0] = 0.0;
        let decrement = self.cost.frames() as f64 * gradient.norm_squared()
            / curvature
            / (rows.nrows() - 1) as f64;
        Ok(Point {
            rows,
            entropy: evaluation.cost,
            gradient,
            curvature,
            decrement,
        })
    }
}

impl Objective for First<'_> {
    type Point = Point;
    type Error = ReadError;

    fn loss(&self, point: &Point) -> f64 {
        point.entropy
    }

    fn gradient(&self, point: &Point) -> DVector<f64> {
        point.gradient.clone()
    }

    fn moved(&mut self, from: &Point, step: &DVector<f64>) -> Result<Point, ReadError> {
        // The rotation in the plane of the first axis and the step, which leaves all else be.
        let first = DVector::from_fn(step.len(), |i, _| f64::from(i == 0));
        let target = (&first + step).normalize();
        let halfway = &first + &target;
        let turned = &from.rows - &halfway * (halfway.transpose() * &from.rows) / (1.0 + target[0])
            + 2.0 * &first * (target.transpose() * &from.rows);
        self.at(turned)
    }

    fn converged(&self, point: &Point) -> bool {
        point.decrement < self.tolerance
    }

    fn precondition(&self, point: &Point, vector: &DVector<f64>) -> Option<DVector<f64>> {
        Some(vector / point.curvature)
    }
}
