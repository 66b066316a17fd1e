//! A sound that is left in two outputs, because there are more sounds than channels.
//!
//! Independent sounds differ in phase at random. One that reaches two outputs has the same or the
//! opposite phase in both, so the square of their cross-spectrum is positive wherever it is loud.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::white::White;
use crate::dsp::stft::{Complex32, Stft, Workspace};
use crate::recording::tiles::TILE;
use crate::recording::{Block, Finding, Projection, ReadError};

/// The stretches of sound that are compared.
const RUNS: usize = 128;
/// The share of two outputs' power that is worth a warning, and the standard errors that make it
/// more than chance.
const HEARD: f32 = 0.04;
const SIGNIFICANT: f32 = 4.0;

/// A warning if two outputs of `unmixing` have a sound in common.
pub fn warning(white: &White, unmixing: &DMatrix<f64>) -> Result<Option<Finding>, ReadError> {
    let (outputs, stft) = (
        Projection::new(unmixing).of(&Block::joined(
            &white.all.passages(RUNS * TILE, TILE)?.blocks,
        )),
        Stft::new(TILE),
    );
    let mut spectra = vec![vec![Complex32::ZERO; stft.bins()]; outputs.channels()];
    let mut work = Workspace::default();
    // For each pair: the shared power, the squares of its parts, and all power.
    let mut sums = vec![[0.0f32; 3]; spectra.len() * (spectra.len() - 1) / 2];
    for run in 0..outputs.frames() / TILE {
        for (output, spectrum) in outputs.rows().zip(&mut spectra) {
            stft.analyse_frame(output, (run * TILE) as isize, spectrum, &mut work);
        }
        for ([first, second], sums) in spectra.iter().array_combinations().zip(&mut sums) {
            let (mut shared, mut all) = (0.0, 0.0);
            // The lowest bins are real, and so always in phase.
            for (a, b) in first.iter().zip(second).take(TILE / 2).skip(2) {
                let (cross, power) = (a * b.conj(), a.norm_sqr() + b.norm_sqr());
                shared += 2.0 * (cross * cross).re / power.max(f32::MIN_POSITIVE);
                all += power;
            }
            *sums = [sums[0] + shared, sums[1] + shared * shared, sums[2] + all];
        }
    }
    let is_shared = |&[shared, squares, all]: &[f32; 3]| {
        shared > HEARD * all && shared > SIGNIFICANT * squares.sqrt()
    };

    Ok(sums.iter().any(is_shared).then_some(Finding::SharedSound {
        fitted: spectra.len(),
    }))
}
