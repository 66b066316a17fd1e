//! What some outputs leave unexplained of another: of its waveform, and then of its level.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;
use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::hermitian::{cholesky, inner, solve_adjoint, solve_lower};
use super::unmixer::Unmixer;
use crate::model::room::{Grid, convolve};
use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Phasors};
use crate::recording::sampling::thinned;

/// So many bands stand for all those under this frequency.
const BANDS: usize = 8;
const HIGHEST_HERTZ: f32 = 4000.0;
/// The weights of a prediction, within bounds on the frames that they span, and the frames that
/// each weight needs.
const WEIGHTS: usize = 24;
const TAPS: (usize, usize) = (2, 12);
const FRAMES_A_WEIGHT: usize = 8;
/// Powers this far below an output's mean count as equally silent.
const SILENCE: f32 = 0.01;
/// The frames back at which one level may explain another.
const LEVEL_LAGS: [usize; 3] = [0, 2, 5];
/// An echo departs from its prediction afresh in each frame, and a talker for a syllable at a time.
/// Frames this far apart hardly overlap, yet often lie in one syllable.
const LASTING: usize = 2;

/// Two shares of `output`, which has been measured. The first is that of its power which no filter
/// of the `known` outputs predicts. The second is that of the variance of this remainder's log
/// power which lasts, and which their levels do not explain.
pub fn unexplained(unmixer: &Unmixer, known: &[usize], output: usize) -> [f32; 2] {
    let low = (HIGHEST_HERTZ / unmixer.hertz_a_bin()) as usize / LANES;
    let bands = thinned(&Vec::from_iter(0..low.clamp(1, unmixer.bands.len())), BANDS);
    let weights = unmixer.band_weights();
    let of_band = |&band: &usize| {
        let outputs = &unmixer.bands[band].outputs;
        let causes = Grid::from_fn(known.len(), outputs.columns(), |row, frame| {
            outputs[known[row]][frame]
        });
        let rest = dispatch!(cpu::level(), simd => residual(simd, &causes, &outputs[output]));
        let lead = causes.columns() - rest.len();
        let causes = (0..known.len())
            .map(|row| powers(&causes[row][lead..]))
            .collect_vec();
        let rest = powers(&rest);
        let [lasting, variance] = level_variances(&causes, &rest);
        let power = rest.iter().sum::<f32>() / rest.len() as f32;
        [1.0, power, lasting, variance].map(|term| term * weights[band])
    };
    let terms: Vec<_> = bands.par_iter().map(of_band).collect();
    let [weight, power, lasting, variance] =
        [0, 1, 2, 3].map(|part| terms.iter().map(|terms| terms[part]).sum::<f32>());
    [power / weight, lasting / variance]
}

/// The mean power over a band's bins, frame by frame.
fn powers(cells: &[Phasors]) -> Vec<f32> {
    cells
        .iter()
        .map(|cell| cell.energy() / LANES as f32)
        .collect()
}

/// The last frames of `signal`, less their least-squares prediction from the present and past
/// frames of `causes`.
#[inline(always)]
fn residual<S: Simd>(simd: S, causes: &Grid<Phasors>, signal: &[Phasors]) -> Vec<Phasors> {
    let count = causes.rows();
    let taps = (WEIGHTS.min(signal.len() / FRAMES_A_WEIGHT) / count).clamp(TAPS.0, TAPS.1);
    let (size, signal) = (taps * count, &signal[taps - 1..]);
    let cause = |index: usize| &causes[index % count][taps - 1 - index / count..][..signal.len()];
    let (mut lower, mut filter) = (
        Grid::filled(size, size, Phasors::default()),
        vec![Phasors::default(); size],
    );
    for row in 0..size {
        filter[row].store(inner(simd, cause(row), signal));
        for (column, cell) in lower[row][..=row].iter_mut().enumerate() {
            cell.store(inner(simd, cause(row), cause(column)));
        }
    }
    let factor = cholesky(simd, &lower, &Vec::from_iter(0..size));
    solve_lower(simd, &factor, size, &mut filter);
    solve_adjoint(simd, &factor, &mut filter);
    for weight in &mut filter {
        weight.store(weight.load(simd).conj());
    }
    let mut rest = signal.to_vec();
    convolve(simd, &filter, causes, &mut rest);
    for (rest, cell) in rest.iter_mut().zip(signal) {
        rest.store(cell.load(simd) - rest.load(simd));
    }
    rest
}

/// Of the log of `powers`: the autocovariance of what regression on the log of each of `causes`
/// and of their sum leaves, and the whole variance.
fn level_variances(causes: &[Vec<f32>], powers: &[f32]) -> [f32; 2] {
    let level = |power: f32| f64::from((power + SILENCE).ln());
    let frames = powers.len();
    let column =
        |power: &dyn Fn(usize) -> f32| DVector::from_fn(frames, |frame, _| level(power(frame)));
    let lagged =
        |(cause, lag): (&Vec<f32>, usize)| column(&|frame| cause[frame.saturating_sub(lag)]);
    let together = column(&|frame| causes.iter().map(|cause| cause[frame]).sum());
    let columns = causes.iter().cartesian_product(LEVEL_LAGS).map(lagged);
    let design = DMatrix::from_columns(
        &columns
            .chain([together, DVector::repeat(frames, 1.0)])
            .collect_vec(),
    );
    let levels = column(&|frame| powers[frame]);
    // With one cause, two columns are the same.
    let normal = design.tr_mul(&design) + DMatrix::identity(design.ncols(), design.ncols()) * 1e-3;
    let weights = normal.lu().solve(&design.tr_mul(&levels));
    let rest = weights.map_or(levels.clone(), |weights| &levels - design * weights);
    let pairs = rest.iter().zip(rest.iter().skip(LASTING));
    [
        pairs.map(|(a, b)| a * b).sum::<f64>() / frames as f64,
        levels.variance(),
    ]
    .map(|x| x as f32)
}
