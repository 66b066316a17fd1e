//! Which outputs hold a source.
//!
//! A spare output holds noise and the echoes that no filter cancelled, often louder than a quiet
//! talker. Level alone cannot tell them apart, so timing must: echoes follow the other sources and
//! noise is steady, while a source of its own comes and goes as nothing else predicts.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::leakage::refit;
use super::unmixer::Unmixer;
use crate::model::room::{Bands, Grid, predict};
use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Reals};

/// How fast the model of an echo dies away, as the share lost in each frame.
const ECHO_DECAY: f32 = 0.4;
/// Powers this far below an output's mean count as equally silent.
const SILENCE: f32 = 0.01;
/// Updates of the weights of a prediction.
const STEPS: usize = 10;

/// An echo passes its prediction afresh in each frame, and a talker for a syllable at a time.
/// Frames this far apart hardly overlap, yet often lie in one syllable.
const LAG: usize = 2;
/// The [`Candidate::evidence`] from which an output holds a source. Over 930 random rooms it loses
/// a quarter as many talkers as it takes echoes for them, as a spare output does less harm.
const LEAST_EVIDENCE: f32 = 6e-6;
/// A steady source such as a fan has no bursts, but then even the last output has this share.
const LOUD_SHARE: f32 = 0.3;

/// An output, and the evidence that it holds a source.
pub struct Candidate {
    pub output: usize,
    /// The Itakura-Saito divergence, in nats, of its power from what likelier outputs predict.
    /// It is the root mean square over bands, as a quiet talker shows in only some.
    divergence: f32,
    /// The autocovariance, at [`LAG`], of the log of its power's excess over that prediction.
    bursts: f32,
    /// Its share of the recording's power.
    share: f32,
    /// The part of its power that follows no likelier output.
    own: f32,
}

impl Candidate {
    /// How much it is like a talker: it has bursts, and power of its own. What comes after an echo
    /// is seldom one, so the divergence of the output `before` counts too.
    fn evidence(&self, before: &Self) -> f32 {
        (self.bursts.max(0.0) * before.divergence).powf(1.5) * self.share * self.own
    }
}

/// All outputs, from the likeliest source to the least likely.
pub fn rank(unmixer: &mut Unmixer) -> Vec<Candidate> {
    unmixer.measure();
    let (envelopes, weights, outputs) = (
        unmixer.envelopes(),
        unmixer.band_weights(),
        unmixer.outputs(),
    );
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
        let divergences: Vec<Vec<[Reals; 3]>> = powers
            .par_iter()
            .map(|powers| divergences(powers, &ranked, &rest))
            .collect();
        let candidates = rest.iter().enumerate().map(|(index, &output)| {
            let weighted = |part: usize, power: i32| {
                let by_band = divergences.iter().flat_map(|bands| bands[index][part].0);
                let terms = by_band
                    .zip(&weights)
                    .map(|(x, weight)| x.powi(power) * weight);
                terms.sum::<f32>()
            };
            Candidate {
                output,
                divergence: weighted(0, 2).sqrt(),
                bursts: weighted(1, 1),
                own: weighted(2, 1),
                share: energies[output] / total,
            }
        });
        let best = candidates
            .max_by(|a, b| a.divergence.total_cmp(&b.divergence))
            .expect("outputs are left");
        rest.retain(|&output| output != best.output);
        ranked.push(best);
    }
    ranked
}

/// How many of the `ranked` outputs hold sources.
pub fn count(ranked: &[Candidate]) -> usize {
    if ranked.last().is_some_and(|last| last.share > LOUD_SHARE) {
        return ranked.len();
    }
    let is_source = |&index: &usize| ranked[index].evidence(&ranked[index - 1]) > LEAST_EVIDENCE;
    1 + (1..ranked.len()).rfind(is_source).unwrap_or(0)
}

/// For each of the outputs `rest`, what the `known` ones leave unexplained of its `powers`: the
/// divergence, the bursts and the steady part in each band.
fn divergences(powers: &Grid<Reals>, known: &[Candidate], rest: &[usize]) -> Vec<[Reals; 3]> {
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
    let of_output = |row: usize| {
        let [divergence, bursts] = departures(&measured[row], &precisions[row]);
        // The prediction has a steady term of its own, beside the first cause.
        let [first, last] = [0, causes.rows()].map(|cause| weights[cause][row].0);
        [
            divergence,
            bursts,
            Reals(std::array::from_fn(|lane| first[lane] + last[lane])),
        ]
    };
    (0..rest.len()).map(of_output).collect()
}

/// The divergence and the bursts of `powers`, whose predictions have these reciprocals.
fn departures(powers: &[Reals], precisions: &[Reals]) -> [Reals; 2] {
    let (mut divergence, mut bursts, frames) = (Reals::default(), Reals::default(), powers.len());
    let mut excesses = vec![0.0; frames];
    for lane in 0..LANES {
        for ((excess, power), precision) in excesses.iter_mut().zip(powers).zip(precisions) {
            let ratio = power.0[lane] * precision.0[lane];
            let log = ratio.ln();
            divergence.0[lane] += (ratio - log - 1.0) / frames as f32;
            *excess = log.max(0.0);
        }
        let mean = excesses.iter().sum::<f32>() / frames as f32;
        let pairs = excesses.iter().zip(excesses.iter().skip(LAG));
        bursts.0[lane] = pairs.map(|(a, b)| (a - mean) * (b - mean)).sum::<f32>() / frames as f32;
    }
    [divergence, bursts]
}
