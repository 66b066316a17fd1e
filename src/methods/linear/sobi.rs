//! SOBI (Belouchrani and others, 1997): the rotation that diagonalises covariances at many lags.
//! It needs sources whose spectra differ, and is the one method that parts Gaussian ones.

use nalgebra::DMatrix;

use super::joint::Matrices;
use super::white::White;
use crate::engine::kernels::{MAX_LANES, Part, correlate};
use crate::engine::rows::Rows;
use crate::numeric::cpu;
use crate::recording::tiles::TILE;
use crate::recording::{Block, Instant, ReadError};

/// In samples: close together where spectra differ broadly, and far enough to tell tones apart.
pub const LAGS: [usize; 16] = [1, 2, 3, 4, 5, 6, 8, 11, 15, 21, 29, 41, 59, 83, 117, 165];

pub fn lagged_covariances(white: &White) -> Result<Matrices, ReadError> {
    let (view, size) = (&white.all, white.size());
    let projection = view.outputs(&DMatrix::identity(size, size));
    let zeros = || vec![0.0; LAGS.len() * size * size];
    let runs = view
        .signals
        .fold(8, zeros, |totals, _, block, z: &mut Block| {
            projection.apply(block, z);
            // Pairs that straddle two blocks are few, and are left out.
            for start in (0..z.frames()).step_by(TILE) {
                for (&lag, totals) in LAGS.iter().zip(totals.chunks_exact_mut(size * size)) {
                    let frames =
                        z.frames().saturating_sub(start + lag).min(TILE) / MAX_LANES * MAX_LANES;
                    if frames > 0 {
                        let [now, later]: [Rows; 2] =
                            [0, lag].map(|lag| z.as_rows().tile(start + lag, frames));
                        correlate(cpu::level(), now, later, Part::All, totals);
                    }
                }
            }
        })?;
    let means = view.signals.average(runs);
    let at = |lag: usize, i: usize, j: usize| means[(lag * size + i) * size + j];
    Ok(Matrices::new(size, LAGS.len(), |lag, i, j| {
        0.5 * (at(lag, i, j) + at(lag, j, i))
    }))
}
