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
use super::binning::Binning;
use super::relative::{Relative, normalise};
use super::white::White;
use super::{Limits, Solution};
use crate::engine::Approach;
use crate::recording::{Progress, ReadError};

/// Times that the densities are chosen afresh for the outputs that a descent ended with.
const MAX_ROUNDS: usize = 3;
/// Descents after which the scan for spurious minima is repeated.
const ESCAPES: usize = 2;
/// A descent this short has not changed the outputs' densities.
const SHORT_DESCENT: usize = 3;

/// The default Newton decrement, in sampling variances, at which each of `size` outputs has settled.
///
/// Few outputs are left about a nat of likelihood to gain between them. Many must come closer, as
/// real ones then have long, flat valleys. Long recordings are already within 70 dB of their best
/// at a higher Newton decrement, and their passes cost more.
pub fn tolerance(frames: usize, size: usize) -> f64 {
    let by_size = (2.0 / (size * size) as f64).clamp(0.002, 0.03);
    (2e-7 * frames as f64).clamp(by_size, 0.5)
}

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
    let mut round = 0;
    for (stage, (view, tolerance)) in white.stages(limits.tolerance).into_iter().enumerate() {
        let binning = Binning::new(view);
        loop {
            let cost = Densities::new(white, &solution.unmixing, &binning, round)?;
            let before = solution.iterations;
            let descent = Relative {
                cost: &cost,
                tolerance,
                progress,
            };
            descent.descend(&mut solution, limits.max_iterations)?;
            normalise(&mut solution.unmixing);
            round += 1;

            let moved = solution.iterations - before > SHORT_DESCENT;
            // The first densities were those of outputs still blurred by one another.
            let blurred = cost.coarse || round == 1 && !white.has_more();
            let spent = round == MAX_ROUNDS || solution.iterations >= limits.max_iterations;
            if stage > 0 || spent || !(moved || blurred) {
                break;
            }
            if moved && round <= ESCAPES {
                escape(white, &mut solution.unmixing);
            }
        }
    }
    Ok(solution)
}
