//! Preconditioned L-BFGS with backtracking, as in Picard (Ablin, Cardoso and Gramfort, 2018).
//!
//! The objective moves its own points, so the same loop serves flat parameter vectors and
//! relative updates `B ← (I + E) B` of an unmixing matrix.

use std::collections::VecDeque;

use nalgebra::DVector;

/// Steps remembered.
const MEMORY: usize = 10;
/// Halvings of a step before its direction is given up.
const HALVINGS: usize = 8;

/// A smooth function to minimise.
pub trait Objective {
    /// A place, with whatever was computed there.
    type Point;
    type Error;

    fn loss(&self, point: &Self::Point) -> f64;

    fn gradient(&self, point: &Self::Point) -> DVector<f64>;

    /// The point that `step` leads to.
    fn moved(
        &mut self,
        from: &Self::Point,
        step: &DVector<f64>,
    ) -> Result<Self::Point, Self::Error>;

    fn converged(&self, point: &Self::Point) -> bool;

    /// Multiplies `vector` by an approximate inverse Hessian. Without one, the latest step
    /// sets the scale.
    fn precondition(&self, _point: &Self::Point, _vector: &DVector<f64>) -> Option<DVector<f64>> {
        None
    }
}

/// Why the descent ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Converged,
    /// No step along the gradient lowers the loss.
    Stalled,
    OutOfIterations,
}

/// Where the descent ended.
pub struct Descent<P> {
    pub point: P,
    pub iterations: usize,
    pub stop: Stop,
}

/// One step, and the change in the gradient over it.
struct Secant {
    step: DVector<f64>,
    change: DVector<f64>,
    curvature: f64,
}

/// Descends from `point` for at most `max_iterations` steps.
pub fn minimise<O: Objective>(
    objective: &mut O,
    mut point: O::Point,
    max_iterations: usize,
) -> Result<Descent<O::Point>, O::Error> {
    let mut memory = VecDeque::with_capacity(MEMORY);
    let mut gradient = objective.gradient(&point);
    let mut iterations = 0;
    let stop = loop {
        if objective.converged(&point) {
            break Stop::Converged;
        }
        if iterations == max_iterations {
            break Stop::OutOfIterations;
        }
        let mut step = direction(objective, &point, &gradient, &memory);
        let Some(next) = backtrack(objective, &point, &mut step)? else {
            if memory.is_empty() {
                break Stop::Stalled;
            }
            memory.clear();
            continue;
        };
        let next_gradient = objective.gradient(&next);
        let change = &next_gradient - &gradient;
        let curvature = step.dot(&change);
        // A step over negative curvature would make the next direction point uphill.
        if curvature > 0.0 {
            memory.truncate(MEMORY - 1);
            memory.push_front(Secant {
                step,
                change,
                curvature,
            });
        }
        (point, gradient) = (next, next_gradient);
        iterations += 1;
    };
    Ok(Descent {
        point,
        iterations,
        stop,
    })
}

/// The two-loop recursion, over a memory that has the newest secant first.
fn direction<O: Objective>(
    objective: &O,
    point: &O::Point,
    gradient: &DVector<f64>,
    memory: &VecDeque<Secant>,
) -> DVector<f64> {
    let mut rest = -gradient;
    let mut shares = Vec::with_capacity(memory.len());
    for secant in memory {
        let share = secant.step.dot(&rest) / secant.curvature;
        rest.axpy(-share, &secant.change, 1.0);
        shares.push(share);
    }
    let mut step = objective.precondition(point, &rest).unwrap_or_else(|| {
        let scale = match memory.front() {
            Some(newest) => newest.curvature / newest.change.norm_squared(),
            None => gradient.norm().max(1.0).recip(),
        };
        rest * scale
    });
    for (secant, share) in memory.iter().zip(shares).rev() {
        let correction = share - secant.change.dot(&step) / secant.curvature;
        step.axpy(correction, &secant.step, 1.0);
    }
    step
}

/// Halves `step` until it lowers the loss.
fn backtrack<O: Objective>(
    objective: &mut O,
    point: &O::Point,
    step: &mut DVector<f64>,
) -> Result<Option<O::Point>, O::Error> {
    for _ in 0..HALVINGS {
        let next = objective.moved(point, step)?;
        if objective.loss(&next) < objective.loss(point) {
            return Ok(Some(next));
        }
        *step *= 0.5;
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use super::*;

    struct Rosenbrock;

    impl Objective for Rosenbrock {
        type Point = DVector<f64>;
        type Error = Infallible;

        fn loss(&self, p: &Self::Point) -> f64 {
            (1.0 - p[0]).powi(2) + 100.0 * (p[1] - p[0] * p[0]).powi(2)
        }

        fn gradient(&self, p: &Self::Point) -> DVector<f64> {
            let valley = 200.0 * (p[1] - p[0] * p[0]);
            DVector::from_vec(vec![2.0 * (p[0] - 1.0) - 2.0 * p[0] * valley, valley])
        }

        fn moved(
            &mut self,
            p: &Self::Point,
            step: &DVector<f64>,
        ) -> Result<Self::Point, Infallible> {
            Ok(p + step)
        }

        fn converged(&self, p: &Self::Point) -> bool {
            self.gradient(p).amax() < 1e-8
        }
    }

    #[test]
    fn finds_the_end_of_rosenbrocks_valley() {
        let start = DVector::from_vec(vec![-1.0, -1.0]);
        let Ok(descent) = minimise(&mut Rosenbrock, start, 100);
        assert_eq!(descent.stop, Stop::Converged);
        assert!(descent.point.add_scalar(-1.0).amax() < 1e-6);
    }
}
