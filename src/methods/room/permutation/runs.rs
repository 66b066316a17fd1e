//! Block permutations: runs of bands in which two sources have changed places.
//!
//! Fricatives alternate with vowels, so envelope correlation often swaps everything above 2 or
//! 3 kHz, and no single bin gains by swapping back. The Viterbi algorithm finds the runs to exchange
//! from each band's direction of arrival and its coupling to the band below.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::directions::{DIRECTION_WEIGHT, Directions};
use crate::methods::room::unmixer::Unmixer;
use crate::model::room::{Bands, Grid};
use crate::numeric::cpu;
use crate::numeric::lanes::LANES;

/// The distance at which the coupling between two bands has fallen by a factor of e.
const COUPLING_HERTZ: f32 = 300.0;

/// The cost of exchanging the whole spectrum, so that sources keep their outputs in a tie.
const INERTIA: f32 = 0.01;

/// [`Unmixer::powers`] must hold the outputs' activity.
pub fn mend(unmixer: &mut Unmixer, directions: &Directions) {
    let decay = (-(LANES as f32) * unmixer.hertz_a_bin() / COUPLING_HERTZ).exp();
    let (mut envelopes, weights, outputs) = (
        unmixer.envelopes(),
        unmixer.band_weights(),
        unmixer.outputs(),
    );
    let mean_scores = |(index, band)| {
        let scores = dispatch!(cpu::level(), simd => directions.scores(simd, index, band));
        Grid::from_fn(outputs, outputs, |i, j| {
            scores[i][j].0.iter().sum::<f32>() / LANES as f32
        })
    };
    let mut scores: Bands<f32> = unmixer
        .bands
        .par_iter()
        .enumerate()
        .map(mean_scores)
        .collect();
    // Three outputs that have moved round in a ring take a second pass.
    for _ in 1..outputs.min(3) {
        for (i, j) in (0..outputs).flat_map(|i| (0..i).map(move |j| (i, j))) {
            let gains = scores.iter().zip(&weights).map(|(s, weight)| {
                DIRECTION_WEIGHT * (s[i][j] + s[j][i] - s[i][i] - s[j][j]) - INERTIA * weight
            });
            let chosen = best_runs(gains, &couplings(&envelopes, i, j, decay));
            for index in (0..chosen.len()).filter(|&index| chosen[index]) {
                unmixer.bands[index].swap(i, j);
                unmixer.powers[index].swap_rows(i, j);
                envelopes[index].swap_rows(i, j);
                scores[index].swap_rows(i, j);
            }
        }
    }
}

/// For each band, how well the difference between outputs `i` and `j` from there up agrees with
/// their difference below it.
fn couplings(envelopes: &Bands<f32>, i: usize, j: usize, decay: f32) -> Vec<f32> {
    let frames = envelopes[0].columns();
    let absorb = |sums: &mut [f32], envelope: &Grid<f32>| {
        for (sum, (a, b)) in sums.iter_mut().zip(envelope[i].iter().zip(&envelope[j])) {
            *sum = decay * *sum + (a - b);
        }
    };
    let (mut above, mut running) = (
        Grid::filled(envelopes.len(), frames, 0.0),
        vec![0.0; frames],
    );
    for (index, envelope) in envelopes.iter().enumerate().rev() {
        absorb(&mut running, envelope);
        above[index].copy_from_slice(&running);
    }
    running.fill(0.0);
    let coupling = |(index, envelope)| {
        let agreement: f32 = running.iter().zip(&above[index]).map(|(a, b)| a * b).sum();
        absorb(&mut running, envelope);
        agreement * decay * (1.0 - decay) / (1.0 + decay)
    };
    envelopes.iter().enumerate().map(coupling).collect()
}

/// The choice of bands with the largest sum of `gains`, less the coupling below each band whose
/// neighbour there is chosen differently.
fn best_runs(gains: impl Iterator<Item = f32>, couplings: &[f32]) -> Vec<bool> {
    let (mut kept, mut exchanged) = (0.0f32, 0.0f32);
    let mut breaks = Vec::with_capacity(couplings.len());
    for (gain, coupling) in gains.zip(couplings) {
        breaks.push([exchanged - coupling > kept, kept - coupling > exchanged]);
        (kept, exchanged) = (
            kept.max(exchanged - coupling),
            exchanged.max(kept - coupling) + gain,
        );
    }
    let mut state = exchanged > kept;
    let mut chosen = vec![false; couplings.len()];
    for (chosen, breaks) in chosen.iter_mut().zip(breaks).rev() {
        *chosen = state;
        state ^= breaks[usize::from(state)];
    }
    chosen
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn no_choice_of_bands_beats_the_best_runs(
            gains in prop::array::uniform6(-1.0..1.0f32),
            mut couplings in prop::array::uniform6(-0.5..1.0f32),
        ) {
            couplings[0] = 0.0;
            let worth = |chosen: &[bool]| {
                let gained: f32 = (0..6).filter(|&n| chosen[n]).map(|n| gains[n]).sum();
                gained - (1..6).filter(|&n| chosen[n] != chosen[n - 1]).map(|n| couplings[n]).sum::<f32>()
            };
            let best = worth(&best_runs(gains.into_iter(), &couplings));
            for bits in 0..64 {
                let chosen: Vec<bool> = (0..6).map(|n| bits >> n & 1 == 1).collect();
                prop_assert!(worth(&chosen) <= best + 1e-5);
            }
        }
    }
}
