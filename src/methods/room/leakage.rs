//! The last stage of a fit, in which every source leaks into every output, and the model it gives.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use itertools::Itertools;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::unmixer::Unmixer;
use crate::dsp::stft::Complex32;
use crate::model::room::{Bands, Grid, Room, Smoothing, predict};
use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Phasors, Reals};

/// The share of an output's power that is at first put down to each other source.
const FIRST_LEAK: f32 = 0.01;
/// The same for noise.
const FIRST_NOISE: f32 = 0.001;
/// Multiplicative updates never leave zero, so they stop short of it.
const LEAST_LEAK: f32 = 1e-7;

/// Outputs that were fitted to a recording leak less there than the fit believes, because some
/// of each leak is taken for the output's own source. The Wiener filter makes up for it.
const UNSEEN_LEAK: f32 = 2.5;

/// Lower frequencies reach all microphones alike, so they cannot be separated and are dropped.
const LOWEST_HERTZ: f32 = 20.0;

/// A source is given as another microphone than the first heard it, if that has this many times
/// the power of it: 16 dB, which is more than a talker beside one end of a wide array gives.
const MUCH_LOUDER: f32 = 40.0;

/// Fits the leakage of the first `sources` outputs and the matrices together.
pub fn conclude(mut unmixer: Unmixer, sources: usize, steps: usize) -> Room {
    let leakage = fit(&mut unmixer, sources, steps, steps - 1);
    unmixer.reach_spare_channels();
    let lowest = LOWEST_HERTZ / unmixer.hertz_a_bin();
    for (bin, band) in (0..).step_by(LANES).zip(&mut unmixer.bands) {
        for lane in (0..LANES).take_while(|lane| ((bin + lane) as f32) < lowest) {
            (band.mixing.values.iter_mut()).for_each(|a| a.set_lane(lane, Complex32::ZERO));
        }
    }
    let strengths = loadings(unmixer.bands.iter().map(|band| &band.mixing));
    let strengths = strengths.map(|loading| loading * loading).row_sum();
    let references = Vec::from_iter((0..sources).map(|source| reference(&unmixer, source)));
    let mut order: Vec<usize> = (0..unmixer.outputs()).collect();
    match sources == order.len() && references.iter().all_unique() {
        true => order.sort_by_key(|&source| references[source]),
        false => order[..sources].sort_by(|&a, &b| strengths[b].total_cmp(&strengths[a])),
    }
    let references = order[..sources].iter().map(|&source| references[source]);
    model(unmixer, &leakage, &order, references.collect())
}

/// The model whose matrices stay as they are, with a source for each of the microphones `owned`.
pub fn of_close(mut unmixer: Unmixer, owned: &[usize], steps: usize) -> Room {
    let leakage = fit(&mut unmixer, owned.len(), steps, 0);
    let order = Vec::from_iter(0..unmixer.outputs());
    model(unmixer, &leakage, &order, owned.to_vec())
}

/// The first live microphone, or the one that hears `output` much louder.
fn reference(unmixer: &Unmixer, output: usize) -> usize {
    let live = &unmixer.excerpt.microphones.live;
    let power = |channel: usize| -> f32 {
        let bands = unmixer.bands.iter();
        let power: f32 = bands
            .map(|band| band.mixing[output][channel].energy())
            .sum();
        power * if channel == live[0] { MUCH_LOUDER } else { 1.0 }
    };
    let loudest = live.iter().max_by(|&&a, &&b| power(a).total_cmp(&power(b)));
    *loudest.expect("there are microphones")
}

/// The leakage after so many `steps`, of which the first `sweeps` improve the matrices too.
fn fit(unmixer: &mut Unmixer, sources: usize, steps: usize, sweeps: usize) -> Bands<Reals> {
    let first = |source: usize, output: usize| {
        Reals::splat(match (source < sources, output < sources) {
            (true, true) if source == output => 1.0,
            (true, true) => FIRST_LEAK,
            (false, true) => FIRST_NOISE,
            // A spare output is mostly echoes, and partly noise.
            (true, false) => 0.5 / sources as f32,
            (false, false) => 0.1,
        })
    };
    let mut leakage =
        vec![Grid::from_fn(sources + 1, unmixer.outputs(), first); unmixer.bands.len()];
    for step in 0..steps {
        unmixer.measure();
        let powers = &unmixer.powers;
        let bands = (&mut unmixer.bands, &mut leakage)
            .into_par_iter()
            .enumerate();
        bands.for_each_init(
            <[Grid<Reals>; 2]>::default,
            |[smoothed, precisions], (index, (band, leakage))| {
                dispatch!(cpu::level(), simd => {
                    Smoothing::Sixteen.apply(simd, powers, index, sources, smoothed);
                    predict(simd, leakage, smoothed, precisions);
                    refit(simd, leakage, smoothed, precisions, &powers[index]);
                    if step < sweeps {
                        band.sweep(simd, precisions, sources);
                    }
                });
            },
        );
    }
    leakage
}

/// One multiplicative update of `leakage`, which gave `precisions`, towards the `measured` powers.
#[inline(always)]
pub fn refit<S: Simd>(
    simd: S,
    leakage: &mut Grid<Reals>,
    sources: &Grid<Reals>,
    precisions: &Grid<Reals>,
    measured: &Grid<Reals>,
) {
    let count = sources.rows();
    for source in 0..=count {
        for (output, leak) in leakage[source].iter_mut().enumerate() {
            let [mut seen, mut expected] = [f32x16::splat(simd, 0.0); 2];
            let cells = precisions[output].iter().zip(&measured[output]);
            for ((precision, measured), power) in cells.zip(&sources[source.min(count - 1)]) {
                let precision = precision.load(simd);
                let weight = if source < count {
                    power.load(simd) * precision
                } else {
                    precision
                };
                seen = weight.mul_add(measured.load(simd) * precision, seen);
                expected += weight;
            }
            leak.store((leak.load(simd) * seen / expected).max(LEAST_LEAK));
        }
    }
}

/// The model of the excerpt as it was scaled, with its outputs in this `order`.
fn model(
    unmixer: Unmixer,
    leakage: &Bands<Reals>,
    order: &[usize],
    references: Vec<usize>,
) -> Room {
    let (excerpt, outputs, sources) = (unmixer.excerpt, unmixer.outputs(), references.len());
    let (window, reference) = (unmixer.stft.length(), excerpt.microphones.live[0]);
    let matrices = unmixer
        .bands
        .into_iter()
        .map(|band| (band.unmixing, band.mixing));
    let (unmixing, mixing): (Bands<Phasors>, Bands<Phasors>) = matrices.unzip();
    let sorted = |grid: &Grid<Phasors>| {
        Grid::from_fn(outputs, grid.columns(), |row, channel| {
            grid[order[row]][channel]
        })
    };
    let sorted_leakage = |grid: &Grid<Reals>| {
        Grid::from_fn(sources + 1, outputs, |source, output| {
            let row = if source < sources {
                order[source]
            } else {
                source
            };
            let crosses = source != output && source.max(output) < sources;
            let factor = if crosses { UNSEEN_LEAK } else { 1.0 };
            Reals(grid[row][order[output]].0.map(|leak| leak * factor))
        })
    };
    Room {
        dry: None,
        mean: vec![0.0; excerpt.samples.channels()],
        window,
        reference,
        references: match references.iter().all(|&channel| channel == reference) {
            true => Vec::new(),
            false => references,
        },
        bleed: None,
        gains: vec![1.0; sources],
        unmixing: unmixing.iter().map(sorted).collect(),
        mixing: mixing.iter().map(sorted).collect(),
        leakage: leakage.iter().map(sorted_leakage).collect(),
    }
}

/// The standard deviation of each output (a column) in each standardised channel (a row).
pub fn loadings<'a>(mixing: impl IntoIterator<Item = &'a Grid<Phasors>>) -> DMatrix<f64> {
    let mixing = Vec::from_iter(mixing);
    let power = |channel: usize, output: usize| {
        mixing
            .iter()
            .map(|band| f64::from(band[output][channel].energy()))
            .sum()
    };
    let mut powers = DMatrix::<f64>::from_fn(mixing[0].columns(), mixing[0].rows(), power);
    for mut channel in powers.row_iter_mut() {
        channel /= channel.sum().max(f64::MIN_POSITIVE);
    }
    powers.map(f64::sqrt)
}
