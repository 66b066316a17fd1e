//! Minimises `Σ H(yᵢ) − log |det B|`, the outputs' mutual information but for a constant.
//!
//! FastICA's fixed contrast suits no source exactly. Here each output gets its own density, which
//! makes the estimate as accurate as the data allow. From FastICA's rough answer the method
//! [escapes](escape) spurious minima, then descends with the outputs free to correlate a little,
//! as independent sources do in any finite recording.

mod deflation;
mod densities;
mod escape;

use self::densities::Densities;
use self::escape::escape;
use super::relative::{Relative, normalise};
use super::white::White;
use super::{Limits, Solution};
use crate::engine::Approach;
use crate::recording::{Progress, ReadError};

/// The default unrest, in sampling variances, at which an output has settled.
pub const TOLERANCE: f64 = 0.02;
/// Times that the densities are chosen afresh for the outputs that a descent ended with.
const MAX_ROUNDS: usize = 6;
/// A descent this short has not changed the outputs' densities.
const SHORT_DESCENT: usize = 3;

pub fn refine(
    white: &White,
    mut solution: Solution,
    approach: Approach,
    limits: Limits,
    progress: &dyn Progress,
) -> Result<Solution, ReadError> {
    escape(white, &mut solution.unmixing);
    if approach == Approach::Deflation {
        return deflation::refine(white, solution, limits, progress);
    }
    for (stage, (view, tolerance)) in white.stages(limits.tolerance).into_iter().enumerate() {
        for round in 1.. {
            let cost = Densities::new(white, &solution.unmixing, view.frames())?;
            let before = solution.iterations;
            Relative {
                cost: &cost,
                view: &view,
                tolerance,
                progress,
            }
            .descend(&mut solution, limits.max_iterations)?;
            normalise(&mut solution.unmixing);
            // The first densities were those of outputs still blurred by one another.
            let blurred = round == 1 && !white.has_more();
            let unchanged = solution.iterations - before <= SHORT_DESCENT && !blurred;
            if unchanged
                || stage > 0
                || round == MAX_ROUNDS
                || solution.iterations >= limits.max_iterations
            {
                break;
            }
            escape(white, &mut solution.unmixing);
        }
    }
    Ok(solution)
}
