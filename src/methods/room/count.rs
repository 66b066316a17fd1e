//! Which outputs hold a source.
//!
//! A spare output holds noise and the echoes that no filter cancelled, often louder than a quiet
//! talker, so level cannot tell them apart. But an echo sounds only where its source has just
//! sounded, and noise is steady. A talker has cells of time and frequency to themselves, all over
//! the spectrum. So the output with the least to itself is dropped, again and again, until each
//! that is left has enough.

use std::array::from_fn;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::unmixer::Unmixer;
use crate::model::room::Grid;
use crate::numeric::lanes::{LANES, Reals};
use crate::numeric::quantile::quantile;
use crate::recording::sampling::thinned;

/// The loudest bands are searched, in cells of two frames and so many bins: a voice's harmonic.
const MOST_BANDS: usize = 32;
const BINS: usize = 4;
const CELLS: usize = LANES / BINS;
/// The share of an echo's power that is left a frame later.
const ECHO: f32 = 0.6;
/// An output has a cell to itself with this many times what noise and echoes account for.
const MARGIN: f32 = 4.0;
/// The lower quartile of steady noise is about this share of its mean, and no output's counts as
/// less than the second.
const STEADY_QUARTILE: f32 = 0.6;
const LEAST_QUARTILE: f32 = 0.005;
/// The [evidence](Candidate) from which an output holds a source: beside the others, or alone.
const LEAST_EVIDENCE: [f32; 2] = [0.07, 0.35];
/// A steady source such as a fan has no such cells. It has this share of the usual band's power.
const LOUD_SHARE: f32 = 0.1;

/// An output, and the evidence that it holds a source. That is a mean over bands of the fourth
/// root of [`Voice::excess`], so that no few bands decide.
pub struct Candidate {
    pub output: usize,
    /// The evidence that it and all likelier outputs have in the same bands. One talker, whose
    /// bands are in the wrong order, has the most in one output here and in another there.
    beside: f32,
    alone: f32,
}

/// An output in one band. Its grids have a row a cell, and a column a frame.
struct Voice {
    powers: Grid<f32>,
    /// The most that its echoes could give another output.
    echoes: Grid<f32>,
    /// The lower quartile of each row of the powers.
    floors: [f32; CELLS],
    /// Its power in all channels, and how much of that is steady.
    energy: f32,
    steady: f32,
}

impl Voice {
    /// Those of all outputs in `band`. Frames that are `cut` have nothing to themselves.
    fn all(unmixer: &Unmixer, band: usize, cut: &[usize]) -> Vec<Self> {
        let mixing = &unmixer.bands[band].mixing;
        let loudness = |output: usize| -> [f32; CELLS] {
            from_fn(|cell| {
                let lanes =
                    (mixing[output].iter()).cartesian_product(cell * BINS..(cell + 1) * BINS);
                lanes
                    .map(|(weight, lane)| weight.lane(lane).norm_sqr())
                    .sum()
            })
        };
        let all = (0..unmixer.outputs()).map(loudness).collect_vec();
        let total =
            from_fn(|cell| all.iter().map(|own| own[cell]).sum::<f32>() + f32::MIN_POSITIVE);
        let voice = |(output, &loudness): (usize, &[f32; CELLS])| {
            let mut voice = Self::new(&unmixer.powers[band][output], loudness, total);
            for (cell, &frame) in (0..CELLS).cartesian_product(cut) {
                voice.powers[cell][frame] = 0.0;
            }
            voice
        };
        all.iter().enumerate().map(voice).collect()
    }

    /// From its `powers`, which have a mean of 1, and its `loudness` in each cell. The loudness of
    /// all outputs together is `total`.
    fn new(powers: &[Reals], loudness: [f32; CELLS], total: [f32; CELLS]) -> Self {
        // Outputs are compared half way from equal levels to their own. At the first a faint echo
        // would hide a talker, and at the second a loud talker would hide a quiet one.
        let gains: [f32; CELLS] = from_fn(|cell| (loudness[cell] / total[cell]).sqrt());
        let powers = Grid::from_fn(CELLS, powers.len(), |cell, frame| {
            let sum = |frame: usize| powers[frame].0[cell * BINS..][..BINS].iter().sum::<f32>();
            gains[cell] * (sum(frame.saturating_sub(1)) + sum(frame)) / (2 * BINS) as f32
        });
        let quartiles: [f32; CELLS] =
            from_fn(|cell| quantile(&mut thinned(&powers[cell], 256), 0.25));
        let mut echoes = powers.clone();
        for (frame, cell) in (1..powers.columns()).cartesian_product(0..CELLS) {
            echoes[cell][frame] = echoes[cell][frame].max(ECHO * echoes[cell][frame - 1]);
        }
        let steady = izip!(quartiles, gains, total).map(|(low, gain, all)| low * gain * all);
        Self {
            powers,
            echoes,
            floors: from_fn(|cell| quartiles[cell] + LEAST_QUARTILE * gains[cell]),
            energy: loudness.iter().sum(),
            steady: steady.sum::<f32>() / STEADY_QUARTILE,
        }
    }

    /// The mean over cells of the nats by which it passes its noise and the echoes of `others`.
    fn excess<'a>(&self, others: impl Iterator<Item = &'a Self>) -> f32 {
        let mut echoes = Grid::filled(CELLS, self.powers.columns(), 0.0f32);
        for other in others {
            let pairs = echoes.values.iter_mut().zip(&other.echoes.values);
            pairs.for_each(|(most, &echo)| *most = if echo > *most { echo } else { *most });
        }
        let mut sum = 0.0;
        for (cell, floor) in self.floors.iter().enumerate() {
            for (&power, echo) in self.powers[cell].iter().zip(&echoes[cell]) {
                let explained = MARGIN * (floor + echo) + f32::MIN_POSITIVE;
                if power > explained {
                    sum += (power / explained).ln();
                }
            }
        }
        sum / echoes.values.len() as f32
    }
}

/// The frames that hold a cut of the excerpt. No room fades a sound so, and it passes for a source.
fn cut_frames(unmixer: &Unmixer) -> Vec<usize> {
    let (stft, cuts) = (&unmixer.stft, &unmixer.excerpt.cuts);
    let is_cut = |&frame: &usize| {
        let first = stft.start(frame) - stft.hop() as isize;
        let next = cuts.get(cuts.partition_point(|&cut| (cut as isize) < first));
        next.is_none_or(|&cut| cut as isize - first < (stft.length() + 2 * stft.hop()) as isize)
    };
    (0..unmixer.powers[0].columns()).filter(is_cut).collect()
}

/// The output that holds a loud, steady source, if any does. Diffuse noise is steady too, but it
/// does not gather in one output. The `bands` have these `weights`.
fn fan(bands: &[Vec<Voice>], weights: &[f32]) -> Option<usize> {
    let mut shares = vec![0.0; bands[0].len()];
    for (voices, weight) in bands.iter().zip(weights) {
        let total = voices.iter().map(|voice| voice.energy).sum::<f32>() + f32::MIN_POSITIVE;
        for (share, voice) in shares.iter_mut().zip(voices) {
            *share += weight * voice.steady / total;
        }
    }
    let (all, loud) = (
        shares.iter().sum::<f32>(),
        LOUD_SHARE * weights.iter().sum::<f32>(),
    );
    shares
        .iter()
        .position(|&own| own > loud && own > 2.0 * (all - own))
}

/// All outputs, from the likeliest source to the least likely.
pub fn rank(unmixer: &mut Unmixer) -> Vec<Candidate> {
    unmixer.measure();
    let (weights, outputs, cut) = (
        unmixer.band_weights(),
        unmixer.outputs(),
        cut_frames(unmixer),
    );
    let by_weight = |&a: &usize, &b: &usize| weights[a].total_cmp(&weights[b]);
    let loudest = (0..weights.len()).k_largest_by(MOST_BANDS, by_weight);
    let loudest = loudest.sorted().collect_vec();
    let bands: Vec<_> = loudest
        .par_iter()
        .map(|&band| Voice::all(unmixer, band, &cut))
        .collect();
    let sum = |output: usize, part: fn(&Voice) -> f32| -> f32 {
        bands
            .iter()
            .map(|voices| part(&voices[output]))
            .sum::<f32>()
            + f32::MIN_POSITIVE
    };
    let fan = fan(
        &bands,
        &loudest.iter().map(|&band| weights[band]).collect_vec(),
    );
    // Bands are judged in pairs, which hold a harmonic of any voice.
    let weights = loudest
        .iter()
        .step_by(2)
        .map(|&band| weights[band])
        .collect_vec();
    let evidence = |output: usize, excesses: &[f32]| {
        let roots = excesses
            .iter()
            .zip(&weights)
            .map(|(x, weight)| weight * x.sqrt().sqrt());
        // Real noise has its peaks too, so what is mostly steady needs more.
        let unsteady = 1.0 - sum(output, |voice| voice.steady) / sum(output, |voice| voice.energy);
        unsteady.max(0.05).powf(1.5) * roots.sum::<f32>() / weights.iter().sum::<f32>()
    };

    let mut rest = (0..outputs)
        .filter(|&output| Some(output) != fan)
        .collect_vec();
    let mut ranked = Vec::new();
    while !rest.is_empty() {
        let excesses = |&output: &usize| {
            let in_band = |voices: &Vec<Voice>| {
                let others = rest.iter().chain(&fan).filter(|&&other| other != output);
                voices[output].excess(others.map(|&other| &voices[other]))
            };
            let in_pair = |pair: &[Vec<Voice>]| pair.iter().map(in_band).sum::<f32>() / 2.0;
            bands.chunks(2).map(in_pair).collect_vec()
        };
        let all: Vec<_> = rest.par_iter().map(excesses).collect();
        let least = |pair: usize| all.iter().map(|own| own[pair]).fold(f32::MAX, f32::min);
        let alone = rest
            .iter()
            .zip(&all)
            .map(|(&output, own)| evidence(output, own));
        let weakest = alone.enumerate().min_by(|a, b| a.1.total_cmp(&b.1));
        let (place, alone) = weakest.expect("outputs are left");
        let output = rest.remove(place);
        ranked.push(Candidate {
            output,
            beside: evidence(output, &(0..weights.len()).map(least).collect_vec()),
            alone,
        });
    }
    ranked.extend(fan.map(|output| Candidate {
        output,
        beside: 0.0,
        alone: f32::INFINITY,
    }));
    ranked.reverse();
    ranked
}

/// How many of the `ranked` outputs hold sources.
pub fn count(ranked: &[Candidate]) -> usize {
    let [beside, alone] = LEAST_EVIDENCE;
    let is_source = |own: &Candidate| own.beside > beside || own.alone > alone;
    1 + ranked.iter().rposition(is_source).unwrap_or(0)
}
