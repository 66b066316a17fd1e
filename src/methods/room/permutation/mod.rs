//! Permutation alignment: puts the same source in the same output at every frequency.
//!
//! A source is loud at the same moments at all its frequencies, and most alike at neighbouring
//! ones (Sawada, Araki and Makino, 2011). So each output's share of its bin, frame by frame, is
//! matched with the mean over other bins. Its direction is a second clue.

mod directions;
mod runs;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use rayon::prelude::*;

use self::directions::{DIRECTION_WEIGHT, Directions};
use super::band::{Band, TINY, exchange};
use super::unmixer::{Unmixer, weighted_sum};
use crate::model::room::{Bands, Grid};
use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Reals};

/// Rounds in which the clusters of the whole spectrum settle.
pub const OVERALL_ROUNDS: usize = 3;
/// The distance at which a neighbour's weight has fallen by a factor of e.
const NEIGHBOURHOOD_HERTZ: f32 = 150.0;
/// The weight of the neighbourhood's timing. The whole spectrum's has the rest.
const NEIGHBOURHOOD_WEIGHT: f32 = 0.7;
/// In frames this far below the bin's mean power, no output has a large share.
const QUIET: f32 = 0.001;

/// Exchanges outputs within bins. Bins in no order need [`OVERALL_ROUNDS`] to match the spectrum
/// as a whole; those that are mostly in order need no such `rounds`.
pub fn align(unmixer: &mut Unmixer, rounds: usize) {
    // From here on, each output's activity stands in the place of its power.
    let bands = (&mut unmixer.bands, &mut unmixer.powers).into_par_iter();
    bands.for_each(|(band, shares)| dispatch!(cpu::level(), simd => activity(simd, band, shares)));
    for _ in 0..rounds {
        round(unmixer, 0.0, None);
    }
    round(unmixer, NEIGHBOURHOOD_WEIGHT, None);
    let directions = Directions::find(unmixer);
    runs::mend(unmixer, &directions);
    round(unmixer, NEIGHBOURHOOD_WEIGHT, Some(&directions));
}

/// Gives every bin its best order, with the weight `local` on its neighbourhood.
fn round(unmixer: &mut Unmixer, local: f32, directions: Option<&Directions>) {
    let envelopes = unmixer.envelopes();
    let overall = weighted_sum(&envelopes, &unmixer.band_weights());
    let decay = (-(LANES as f32) * unmixer.hertz_a_bin() / NEIGHBOURHOOD_HERTZ).exp();
    let mut targets = neighbourhoods(envelopes, decay);
    let bands = (&mut unmixer.bands, &mut unmixer.powers, &mut targets).into_par_iter();
    bands
        .enumerate()
        .for_each(|(index, (band, activity, target))| {
            for (near, overall) in target.values.iter_mut().zip(&overall.values) {
                *near = local * *near + (1.0 - local) * overall;
            }
            dispatch!(cpu::level(), simd => {
                let scores = match directions {
                    Some(directions) => directions.scores(simd, index, band),
                    None => Grid::filled(target.rows(), target.rows(), Reals::default()),
                };
                assign(simd, band, activity, target, scores);
            });
        });
}

/// Each output's share of the amplitude in each frame, centred and scaled to unit length.
#[inline(always)]
fn activity<S: Simd>(simd: S, band: &mut Band, shares: &mut Grid<Reals>) {
    band.measure(simd, shares);
    let (outputs, frames) = (shares.rows(), shares.columns());
    let mut totals = vec![Reals::splat(TINY); frames];
    for output in 0..outputs {
        let loudness = band.loudness(simd, output);
        for (power, total) in shares[output].iter_mut().zip(&mut totals) {
            power.store(power.load(simd) * loudness);
            total.store(loudness.mul_add(QUIET, total.load(simd) + power.load(simd)));
        }
    }
    for output in 0..outputs {
        let (mut sum, mut squares) = (f32x16::splat(simd, 0.0), f32x16::splat(simd, 0.0));
        for (share, total) in shares[output].iter_mut().zip(&totals) {
            let square = share.load(simd) / total.load(simd);
            share.store(square.sqrt());
            sum += share.load(simd);
            squares += square;
        }
        let mean = sum / frames as f32;
        let gain = 1.0 / (squares - mean * sum).max(squares * 1e-4 + TINY).sqrt();
        for share in &mut shares[output] {
            share.store((share.load(simd) - mean) * gain);
        }
    }
}

/// For each band, the mean of all envelopes with weights that fall by `decay` a band.
fn neighbourhoods(mut envelopes: Bands<f32>, decay: f32) -> Bands<f32> {
    let count = envelopes.len();
    let upwards = (1..count).map(|band| [band - 1, band]);
    for pair in upwards.chain((1..count).rev().map(|band| [band, band - 1])) {
        let [from, to] = envelopes.get_disjoint_mut(pair).expect("neighbours differ");
        for (to, from) in to.values.iter_mut().zip(&from.values) {
            *to += decay * (from - *to);
        }
    }
    envelopes
}

/// Exchanges pairs of outputs wherever that better matches `target` and the `scores` of direction.
#[inline(always)]
fn assign<S: Simd>(
    simd: S,
    band: &mut Band,
    activity: &mut Grid<Reals>,
    target: &Grid<f32>,
    mut scores: Grid<Reals>,
) {
    let outputs = activity.rows();
    for output in 0..outputs {
        for (source, score) in scores[output].iter_mut().enumerate() {
            let mut sum = score.load(simd) * DIRECTION_WEIGHT;
            for (share, &wanted) in activity[output].iter().zip(&target[source]) {
                sum += share.load(simd) * wanted;
            }
            score.store(sum);
        }
    }
    for _ in 1..outputs {
        for i in 0..outputs {
            for j in i + 1..outputs {
                let kept = scores[i][i].load(simd) + scores[j][j].load(simd);
                let better = (scores[i][j].load(simd) + scores[j][i].load(simd)).simd_gt(kept);
                if better.any_true() {
                    band.exchange(simd, i, j, better);
                    for grid in [&mut *activity, &mut scores] {
                        let [a, b] = grid.pair_mut(i, j);
                        exchange(simd, a, b, better);
                    }
                }
            }
        }
    }
}
