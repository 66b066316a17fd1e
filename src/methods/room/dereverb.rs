//! Taking the echoes off separated sources.
//!
//! An echo can be predicted from what the microphones heard earlier, and a voice cannot. So each
//! source gets the filter over past and present frames whose output is quietest while that source
//! is silent, and which passes the source itself undistorted. This is weighted prediction error
//! and a beamformer in one (Nakatani and Kinoshita, 2019). Each estimate tells the next when the
//! source is silent and where it is.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use rayon::prelude::*;

use super::excerpt::Excerpt;
use super::hermitian::{cholesky, inner, solve_adjoint, solve_lower};
use crate::dsp::stft::Stft;
use crate::engine::kernels::{lanes, load};
use crate::model::room::{Dry, Grid, Room, convolve};
use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Phasors, Reals};
use crate::recording::Block;

/// The window, and how many of it the excerpt must hold end to end.
const WINDOW_SECONDS: f64 = 0.064;
const WINDOWS: f64 = 16.0;
/// The nearest past frame that predicts echoes. The one before the present shares most of its samples.
const DELAY: usize = 2;
/// The weights on past frames, over all channels, within bounds on the frames that they span.
const WEIGHTS: usize = 80;
const TAPS: (usize, usize) = (10, 24);
/// With fewer frames for each weight, the filter would learn to cancel the voice too.
const FRAMES_A_WEIGHT: usize = 8;
/// The first rounds need only sharpen the estimate, so they use half the taps.
const ROUGH_ROUNDS: usize = 2;
const FULL_ROUNDS: usize = 2;
/// No moment counts as quieter than this share of the source's mean power.
const FLOOR: f32 = 0.1;
/// The next frame has this share in a frame's power, so that an onset does not count as silence.
const NEXT: f32 = 0.3;
/// The frames that stay in the nearest cache while a covariance is summed over them.
const RUN: usize = 64;

/// The filters that give the sources of `room`, a model of `excerpt`, without their echoes.
pub fn fit(excerpt: &Excerpt, room: &Room) -> Dry {
    let stft = Stft::new(excerpt.window(WINDOW_SECONDS, WINDOWS));
    let live = &excerpt.microphones.live;
    let rows = Vec::from_iter(live.iter().map(|&channel| excerpt.samples.row(channel)));
    let mixed = stft.analyse(&Block::from_rows(&rows));
    let wet = stft.analyse(&excerpt.separate(room));
    let (channels, sources, frames) = (mixed.channels(), wet.channels(), mixed.frames());
    let taps = (WEIGHTS / channels).clamp(TAPS.0, TAPS.1);
    let taps = taps.min(frames / (FRAMES_A_WEIGHT * channels)).max(1);
    let lags = DELAY + taps;
    let band = |index: usize| {
        let mut heard = Grid::filled(channels, lags - 1 + frames, Phasors::default());
        let mut guides = Grid::filled(sources, frames, Phasors::default());
        let mut filter = vec![Phasors::default(); lags * channels];
        let all = excerpt.samples.channels();
        let mut filters = Grid::filled(sources, lags * all, Phasors::default());
        dispatch!(cpu::level(), simd => {
            heard.gather(simd, &mixed, index, lags - 1, Phasors::store);
            guides.gather(simd, &wet, index, 0, Phasors::store);
            for source in 0..sources {
                let reference = live.iter().position(|&own| own == room.reference_of(source));
                fit_band(simd, &heard, reference.unwrap_or(0), &mut guides[source], &mut filter);
                for (index, weight) in filter.iter().enumerate() {
                    filters[source][index / channels * all + live[index % channels]] = *weight;
                }
            }
        });
        filters
    };
    Dry {
        window: stft.length(),
        filters: (0..stft.bins() / LANES).into_par_iter().map(band).collect(),
    }
}

/// Fills `filter` to give a source as channel `reference` would hear it with no echoes, from an
/// `estimate` of it in the last frames of `heard`.
#[inline(always)]
fn fit_band<S: Simd>(
    simd: S,
    heard: &Grid<Phasors>,
    reference: usize,
    estimate: &mut [Phasors],
    filter: &mut [Phasors],
) {
    // Close microphones are too alike for `f32`, so they are whitened first. The reference leads,
    // and so changes only in level.
    let mut order = Vec::from_iter(0..heard.rows());
    order.swap(0, reference);
    let factor = cholesky(simd, &covariance(simd, heard, estimate, 1), &order);
    let (mut white, mut column) = (heard.clone(), vec![Phasors::default(); order.len()]);
    for frame in 0..heard.columns() {
        for (cell, &channel) in column.iter_mut().zip(&order) {
            *cell = heard[channel][frame];
        }
        solve_lower(simd, &factor, order.len(), &mut column);
        for (row, cell) in column.iter().enumerate() {
            white[row][frame] = *cell;
        }
    }

    let lags = filter.len() / order.len();
    filter.fill(Phasors::default());
    for round in 0..ROUGH_ROUNDS + FULL_ROUNDS {
        let spared = if round < ROUGH_ROUNDS {
            (lags - DELAY) / 2
        } else {
            0
        };
        refine(
            simd,
            &white,
            estimate,
            &mut filter[..(lags - spared) * order.len()],
        );
    }

    let level = f32x16::splat(simd, 1.0) / factor[0][0].re.load(simd);
    for weights in filter.chunks_mut(order.len()) {
        for (cell, weight) in column.iter_mut().zip(&*weights) {
            cell.store(weight.load(simd).conj());
        }
        solve_adjoint(simd, &factor, &mut column);
        for (cell, &channel) in column.iter().zip(&order) {
            weights[channel].store(cell.load(simd).conj().scale(level));
        }
    }
}

/// Fits `filter` to give the source as the first row of `heard` holds it, and replaces the
/// `estimate` that guided it with its output.
#[inline(always)]
fn refine<S: Simd>(
    simd: S,
    heard: &Grid<Phasors>,
    estimate: &mut [Phasors],
    filter: &mut [Phasors],
) {
    let (channels, now) = (heard.rows(), heard.columns() - estimate.len());
    // Past frames come first, so that the factor's last block is of what they cannot predict.
    let used = Vec::from_iter((DELAY * channels..filter.len()).chain(0..channels));
    let lower = covariance(simd, heard, estimate, filter.len() / channels);
    let factor = cholesky(simd, &lower, &used);
    let mut column = vec![Phasors::default(); used.len()];
    for (cell, index) in column.iter_mut().zip(&used) {
        let row = &heard[index % channels][now - index / channels..];
        cell.store(inner(simd, row, estimate));
    }
    solve_lower(simd, &factor, used.len(), &mut column);
    // What is left is the source's direction, whitened.
    let first = used.len() - channels;
    column[..first].fill(Phasors::default());
    let energy = inner(simd, &column, &column).re * factor[first][first].re.load(simd);
    let gain =
        (column[first].load(simd)).scale(f32x16::splat(simd, 1.0) / (energy + f32::MIN_POSITIVE));
    solve_adjoint(simd, &factor, &mut column);
    for (cell, &index) in column.iter().zip(&used) {
        filter[index].store(cell.load(simd).conj() * gain);
    }
    convolve(simd, filter, heard, estimate);
}

/// The lower triangle of the covariance of every channel at each of `lags`, lag by lag, in which a
/// frame counts for more the quieter `source` is.
///
/// Entries whose lags differ alike sum the same products, with the weights shifted. So each product
/// is formed once for several of them.
#[inline(always)]
fn covariance<S: Simd>(
    simd: S,
    heard: &Grid<Phasors>,
    source: &[Phasors],
    lags: usize,
) -> Grid<Phasors> {
    let (channels, frames) = (heard.rows(), source.len());
    let past = heard.columns() - frames;
    let mean = inner(simd, source, source).re / frames as f32 + f32::MIN_POSITIVE.sqrt();
    let mut weights = vec![Reals::default(); frames + lags + 8];
    for (frame, weight) in weights[..frames].iter_mut().enumerate() {
        let (now, next) = (&source[frame], &source[(frame + 1).min(frames - 1)]);
        let power = now.load(simd).power() * (1.0 - NEXT) + next.load(simd).power() * NEXT;
        weight.store(mean / mean.mul_add(FLOOR, power));
    }
    // As many as the registers hold sums for.
    let shifts = if lanes::<S>() == LANES { 8 } else { 5 };
    let mut sums = Grid::filled(lags * channels, lags * channels, Phasors::default());
    for start in (0..frames).step_by(RUN) {
        for gap in 0..lags {
            for pair in 0..channels * channels {
                let (earlier, later) = (pair / channels, pair % channels);
                if gap == 0 && earlier < later {
                    continue;
                }
                let run = [
                    &heard[earlier][past + start - gap..][..RUN.min(frames - start)],
                    &heard[later][past + start..],
                ];
                for lag in (0..lags - gap).step_by(shifts) {
                    let (weights, count) = (&weights[start + lag..], shifts.min(lags - gap - lag));
                    let first = ((lag + gap) * channels + earlier) * sums.columns()
                        + lag * channels
                        + later;
                    let step = channels * (sums.columns() + 1);
                    let cells = sums.values[first..].iter_mut().step_by(step).take(count);
                    match count {
                        ..=2 => add_shifted::<S, 2>(simd, run, weights, cells),
                        3..=5 => add_shifted::<S, 5>(simd, run, weights, cells),
                        _ => add_shifted::<S, 8>(simd, run, weights, cells),
                    }
                }
            }
        }
    }
    sums
}

/// Adds to each of the first `N` `cells` the inner product of `a` and `b`, under `weights` shifted
/// by one frame more than for the cell before.
#[inline(always)]
fn add_shifted<'a, S: Simd, const N: usize>(
    simd: S,
    [a, b]: [&[Phasors]; 2],
    weights: &[Reals],
    cells: impl Iterator<Item = &'a mut Phasors>,
) {
    let mut totals = [Phasors::default(); N];
    // A band may be several of the processor's vectors, which take turns in its registers.
    for part in 0..LANES / lanes::<S>() {
        let mut sums = [[S::f32s::splat(simd, 0.0); 2]; N];
        for ((a, b), weights) in a.iter().zip(b).zip(weights.windows(N)) {
            let (a_re, a_im) = (load(simd, &a.re.0, part), load(simd, &a.im.0, part));
            let (b_re, b_im) = (load(simd, &b.re.0, part), load(simd, &b.im.0, part));
            let (re, im) = (
                a_re.mul_add(b_re, a_im * b_im),
                a_im.mul_sub(b_re, a_re * b_im),
            );
            for shift in 0..N {
                let weight = load(simd, &weights[shift].0, part);
                sums[shift] = [
                    re.mul_add(weight, sums[shift][0]),
                    im.mul_add(weight, sums[shift][1]),
                ];
            }
        }
        for (total, [re, im]) in totals.iter_mut().zip(sums) {
            re.store_slice(&mut total.re.0[part * lanes::<S>()..][..lanes::<S>()]);
            im.store_slice(&mut total.im.0[part * lanes::<S>()..][..lanes::<S>()]);
        }
    }
    for (total, cell) in totals.iter().zip(cells) {
        cell.store(
            total
                .load(simd)
                .scale_add(f32x16::splat(simd, 1.0), cell.load(simd)),
        );
    }
}
