//! A sound that is left in two outputs, because there are more sounds than channels.
//!
//! Independent sounds differ in phase at random. One that reaches two outputs has the same or the
//! opposite phase in both, so the square of their cross-spectrum is positive wherever it is loud.

use itertools::Itertools;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::white::White;
use crate::dsp::stft::{Complex32, Stft, Workspace};
use crate::numeric::quantile::sum;
use crate::recording::sampling::passages;
use crate::recording::tiles::TILE;
use crate::recording::{Block, Finding, ReadError, Spans};

/// The stretches of sound that are compared, and that are read together.
const RUNS: usize = 128;
const RUNS_A_JOB: usize = 8;
/// The share of two outputs' power that is worth a warning, and the standard errors that make it
/// more than chance.
const HEARD: f64 = 0.04;
const SIGNIFICANT: f64 = 4.0;

/// A warning if two outputs of `unmixing` have a sound in common.
pub fn warning(white: &White, unmixing: &DMatrix<f64>) -> Result<Option<Finding>, ReadError> {
    let (view, stft) = (&white.all, Stft::new(TILE));
    let (runs, projection) = (
        passages(view.frames(), RUNS * TILE, TILE),
        view.outputs(unmixing),
    );
    let job = |first: usize| {
        let ranks = (first * TILE) as u64..((first + RUNS_A_JOB) * TILE) as u64;
        let frames = view
            .signals
            .take(&runs.select(&Spans::from_iter([ranks])))?;
        Ok(compare(&projection.of(&frames), &stft))
    };
    let firsts = (0..runs.frames() as usize / TILE)
        .into_par_iter()
        .step_by(RUNS_A_JOB);
    let jobs: Vec<_> = firsts.map(job).collect::<Result<_, ReadError>>()?;
    let is_shared = |pair: usize| {
        let total = |part: usize| jobs.iter().map(|sums| sums[pair][part]).sum::<f64>();
        let [shared, squares, all] = [0, 1, 2].map(total);
        shared > HEARD * all && shared > SIGNIFICANT * squares.sqrt()
    };
    let fitted = unmixing.nrows();
    let any = (0..fitted * (fitted - 1) / 2).any(is_shared);
    Ok(any.then_some(Finding::SharedSound { fitted }))
}

/// For each pair of `outputs`: the shared power, the squares of its parts, and all power.
fn compare(outputs: &Block, stft: &Stft) -> Vec<[f64; 3]> {
    // The lowest bins are real, and so always in phase.
    const BINS: std::ops::Range<usize> = 2..TILE / 2;
    let (count, mut work) = (outputs.channels(), Workspace::default());
    let mut sums = vec![[0.0; 3]; count * (count - 1) / 2];
    let mut terms = [0.0; BINS.end - BINS.start];
    for run in 0..outputs.frames() / TILE {
        let square = |output: &[f32]| {
            let spectrum = &stft.spectrum(output, (run * TILE) as isize, &mut work)[BINS];
            let re = spectrum.iter().map(|y| (y * y).re).collect_vec();
            let im = spectrum.iter().map(|y| (y * y).im).collect_vec();
            let power = spectrum.iter().map(Complex32::norm_sqr).collect_vec();
            (sum(&power), [re, im, power])
        };
        let squares = outputs.rows().map(square).collect_vec();
        for ([(first, a), (second, b)], sums) in squares.iter().array_combinations().zip(&mut sums)
        {
            let [a, b] = [a, b].map(|parts| parts.each_ref().map(|part| &part[..terms.len()]));
            for (bin, term) in terms.iter_mut().enumerate() {
                let cross = a[0][bin] * b[0][bin] + a[1][bin] * b[1][bin];
                *term = 2.0 * cross / (a[2][bin] + b[2][bin] + f32::MIN_POSITIVE);
            }
            let shared = sum(&terms);
            *sums = [
                sums[0] + shared,
                sums[1] + shared * shared,
                sums[2] + first + second,
            ];
        }
    }
    sums
}
