//! Which outputs hold a source.
//!
//! A spare output holds noise and the echoes that no filter cancelled, often louder than a quiet
//! talker. Level cannot tell them apart, but timing can: echoes follow the other sources and noise
//! is steady, while a source of its own comes and goes as nothing else predicts.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::leakage::refit;
use super::unmixer::Unmixer;
use crate::model::room::{Bands, Grid, LANES, Reals, predict};
use crate::recording::cpu;

/// How fast the model of an echo dies away, as the share lost in each frame.
const ECHO_DECAY: f32 = 0.4;
/// Powers this far below an output's mean count as equally silent.
const SILENCE: f32 = 0.01;
/// Updates of the weights of a prediction.
const STEPS: usize = 10;

/// Echoes seldom surprise by more than this, even in a recording free of noise.
const CLEAR_SURPRISE: f32 = 0.65;
/// A talker who is half buried in them surprises by less, down to this. But echoes are all alike,
/// and a talker stands out by this factor from the next output, or else from a usual echo.
const LEAST_SURPRISE: f32 = 0.35;
const STANDS_OUT: f32 = 2.1;
const USUAL_ECHO: f32 = 0.24;
/// With no microphone to spare, crosstalk makes real sources predictable. But then even the least
/// likely output is loud: its surprise times its share passes the first of these, or, for a steady
/// source such as a fan, its share alone passes the second.
const LOUD_SURPRISE: f32 = 0.035;
const LOUD_SHARE: f32 = 0.3;

/// An output, and the evidence that it holds a source.
pub struct Candidate {
    pub output: usize,
    /// The Itakura-Saito divergence, in nats, of its power from what likelier outputs predict.
    /// It is the root mean square over bands, as a quiet talker shows in only some.
    surprise: f32,
    /// Its share of the recording's power.
    share: f32,
}

/// All outputs, from the likeliest source to the least likely.
pub fn rank(unmixer: &mut Unmixer) -> Vec<Candidate> {
    unmixer.measure();
    let (envelopes, trust, outputs) = (unmixer.envelopes(), unmixer.trust(), unmixer.outputs());
    // Sixteen bands side by side are fitted as sixteen bins are elsewhere.
    let side_by_side = |bands: &[Grid<f32>]| {
        Grid::from_fn(outputs, bands[0].columns(), |output, frame| {
            Reals(std::array::from_fn(|lane| {
                bands.get(lane).map_or(0.0, |band| band[output][frame]) + SILENCE
            }))
        })
    };
    let powers: Bands<Reals> = envelopes.par_chunks(LANES).map(side_by_side).collect();
    let energy = |output: usize| {
        unmixer
            .bands
            .iter()
            .flat_map(|band| &band.mixing[output])
            .map(|a| a.energy())
            .sum()
    };
    let energies: Vec<f32> = (0..outputs).map(energy).collect();
    let total: f32 = energies.iter().sum();

    let mut ranked: Vec<Candidate> = Vec::new();
    let mut rest: Vec<usize> = (0..outputs).collect();
    while !rest.is_empty() {
        let surprises: Vec<Vec<Reals>> = powers
            .par_iter()
            .map(|powers| surprises(powers, &ranked, &rest))
            .collect();
        let candidates = rest.iter().enumerate().map(|(index, &output)| {
            let by_band = surprises.iter().flat_map(|surprises| surprises[index].0);
            let squares = by_band
                .zip(&trust)
                .map(|(surprise, trust)| surprise * surprise * trust);
            Candidate {
                output,
                surprise: squares.sum::<f32>().sqrt(),
                share: energies[output] / total,
            }
        });
        let best = candidates
            .max_by(|a, b| a.surprise.total_cmp(&b.surprise))
            .expect("outputs are left");
        rest.retain(|&output| output != best.output);
        ranked.push(best);
    }
    ranked
}

/// How many of the `ranked` outputs hold sources.
pub fn count(ranked: &[Candidate]) -> usize {
    let [.., before, last] = ranked else {
        return ranked.len();
    };
    // Where the output before is clearly separated, there is little crosstalk to allow for.
    if last.surprise * last.share > LOUD_SURPRISE * before.surprise.max(1.0)
        || last.share > LOUD_SHARE
    {
        return ranked.len();
    }
    let is_source = |&index: &usize| {
        let next = ranked
            .get(index + 1)
            .map_or(USUAL_ECHO, |next| next.surprise);
        let surprise = ranked[index].surprise;
        surprise > CLEAR_SURPRISE || surprise > LEAST_SURPRISE.max(STANDS_OUT * next)
    };
    1 + (1..ranked.len()).rfind(is_source).unwrap_or(0)
}

/// For each of the outputs `rest`, what the `known` ones leave unexplained of its `powers`.
fn surprises(powers: &Grid<Reals>, known: &[Candidate], rest: &[usize]) -> Vec<Reals> {
    let frames = powers.columns();
    // Each known source as it sounds and as it dies away, after a row for steady noise.
    let mut causes = Grid::filled(1 + 2 * known.len(), frames, Reals::splat(1.0));
    for (index, source) in known.iter().enumerate() {
        let (power, [direct, echoes]) = (
            &powers[source.output],
            causes.pair_mut(1 + 2 * index, 2 + 2 * index),
        );
        let mut echo = power[0];
        for frame in 0..frames {
            let (before, after) = (
                &power[frame.saturating_sub(1)],
                &power[(frame + 1).min(frames - 1)],
            );
            for lane in 0..LANES {
                direct[frame].0[lane] =
                    (before.0[lane] + power[frame].0[lane] + after.0[lane]) / 3.0;
                echo.0[lane] += ECHO_DECAY * (before.0[lane] - echo.0[lane]);
            }
            echoes[frame] = echo;
        }
    }

    let measured = Grid::from_fn(rest.len(), frames, |row, frame| powers[rest[row]][frame]);
    let mut weights = Grid::filled(
        causes.rows() + 1,
        rest.len(),
        Reals::splat(1.0 / causes.rows() as f32),
    );
    let mut precisions = Grid::default();
    dispatch!(cpu::level(), simd => for step in 0..=STEPS {
        predict(simd, &weights, &causes, &mut precisions);
        if step < STEPS {
            refit(simd, &mut weights, &causes, &precisions, &measured);
        }
    });
    let divergence = |row: usize| {
        Reals(std::array::from_fn(|lane| {
            let ratios = measured[row]
                .iter()
                .zip(&precisions[row])
                .map(|(power, precision)| power.0[lane] * precision.0[lane]);
            ratios.map(|ratio| ratio - ratio.ln() - 1.0).sum::<f32>() / frames as f32
        }))
    };
    (0..rest.len()).map(divergence).collect()
}
