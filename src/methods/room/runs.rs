//! Mends whole runs of bands in which two sources have changed places.
//!
//! Hiss alternates with vowels, so timing alone often swaps everything above 2 or 3 kHz. Each bin
//! of such a run agrees with its neighbours, and none gains by leaving it. But its ends break a
//! bond, and all of it points the wrong way. The Viterbi algorithm finds the best runs to exchange.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::align::DIRECTION_WEIGHT;
use super::directions::Directions;
use super::unmixer::Unmixer;
use crate::model::room::{Bands, Grid, LANES};
use crate::numeric::cpu;

/// The distance at which the bond between two bands has fallen by a factor of e.
const BOND_HERTZ: f32 = 300.0;

/// The cost of exchanging the whole spectrum, so that sources keep their outputs in a tie.
const INERTIA: f32 = 0.01;

/// [`Unmixer::powers`] must hold the outputs' activity.
pub fn mend(unmixer: &mut Unmixer, directions: &Directions) {
    let decay = (-(LANES as f32) * unmixer.hertz_a_bin() / BOND_HERTZ).exp();
    let (mut envelopes, trust, outputs) = (unmixer.envelopes(), unmixer.trust(), unmixer.outputs());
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
            let gains = scores.iter().zip(&trust).map(|(s, trust)| {
                DIRECTION_WEIGHT * (s[i][j] + s[j][i] - s[i][i] - s[j][j]) - INERTIA * trust
            });
            let chosen = best_runs(gains, &bonds(&envelopes, i, j, decay));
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
fn bonds(envelopes: &Bands<f32>, i: usize, j: usize, decay: f32) -> Vec<f32> {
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
    let bond = |(index, envelope)| {
        let agreement: f32 = running.iter().zip(&above[index]).map(|(a, b)| a * b).sum();
        absorb(&mut running, envelope);
        agreement * decay * (1.0 - decay) / (1.0 + decay)
    };
    envelopes.iter().enumerate().map(bond).collect()
}

/// The choice of bands with the largest sum of `gains`, less the bond below each band whose
/// neighbour there is chosen differently.
fn best_runs(gains: impl Iterator<Item = f32>, bonds: &[f32]) -> Vec<bool> {
    let (mut kept, mut exchanged) = (0.0f32, 0.0f32);
    let mut breaks = Vec::with_capacity(bonds.len());
    for (gain, bond) in gains.zip(bonds) {
        breaks.push([exchanged - bond > kept, kept - bond > exchanged]);
        (kept, exchanged) = (
            kept.max(exchanged - bond),
            exchanged.max(kept - bond) + gain,
        );
    }
    let mut state = exchanged > kept;
    let mut chosen = vec![false; bonds.len()];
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
            mut bonds in prop::array::uniform6(-0.5..1.0f32),
        ) {
            bonds[0] = 0.0;
            let worth = |chosen: &[bool]| {
                let gained: f32 = (0..6).filter(|&n| chosen[n]).map(|n| gains[n]).sum();
                gained - (1..6).filter(|&n| chosen[n] != chosen[n - 1]).map(|n| bonds[n]).sum::<f32>()
            };
            let best = worth(&best_runs(gains.into_iter(), &bonds));
            for bits in 0..64 {
                let chosen: Vec<bool> = (0..6).map(|n| bits >> n & 1 == 1).collect();
                prop_assert!(worth(&chosen) <= best + 1e-5);
            }
        }
    }
}
