//! Direction of arrival: the delays of each source's direct sound between microphones.
//!
//! Timing cannot place a bass line or a hiss that has little in common with the rest of its source.
//! Direction can, though echoes make it a weak clue in any one bin.

use std::f64::consts::TAU;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};
use num_complex::Complex64;
use rayon::prelude::*;
use realfft::RealFftPlanner;

use crate::dsp::stft::Complex32;
use crate::methods::room::MOST_CHANNELS;
use crate::methods::room::band::{Band, TINY};
use crate::methods::room::unmixer::Unmixer;
use crate::model::room::Grid;
use crate::numeric::cpu;
use crate::numeric::lanes::{Complex, LANES, Phasors, Reals};

/// The weight of direction, where a perfect match in timing counts 1.
pub const DIRECTION_WEIGHT: f32 = 0.35;
/// Delays are found to this fraction of a period of the highest frequency.
const STEPS_A_PERIOD: usize = 8;

/// For each output (a row) and pair of neighbouring microphones, the phase of its direct sound.
pub struct Directions {
    /// The channels that are microphones of their own.
    live: Vec<usize>,
    /// The phases in the lowest band.
    first: Grid<Phasors>,
    /// By how many radians they turn from one bin to the next, row by row.
    slopes: Vec<f64>,
}

impl Directions {
    /// Finds the peak of each phase-only cross-correlation (GCC-PHAT) of the mixing filters.
    pub fn find(unmixer: &Unmixer) -> Self {
        let live = unmixer.excerpt.microphones.live.clone();
        let (outputs, pairs) = (live.len(), live.len() - 1);
        let length = (STEPS_A_PERIOD * LANES * unmixer.bands.len()).next_power_of_two();
        let inverse = RealFftPlanner::<f32>::new().plan_fft_inverse(length);
        let weights = unmixer.band_weights();
        let slope = |index: usize| {
            let (mut spectrum, mut lags) = (inverse.make_input_vec(), inverse.make_output_vec());
            let bands = spectrum.chunks_mut(LANES).zip(&unmixer.bands).zip(&weights);
            dispatch!(cpu::level(), simd => for ((bins, band), &weight) in bands {
                let phase = phase(simd, &band.mixing[index / pairs], &live[index % pairs..]);
                phase.scale(f32x16::splat(simd, weight)).write(bins);
            });
            spectrum[0] = Complex32::ZERO;
            inverse
                .process(&mut spectrum, &mut lags)
                .expect("the spectrum has real ends");
            let peak = lags.iter().copied().fold(f32::MIN, f32::max);
            let lag = lags.iter().position(|&value| value == peak).unwrap_or(0);
            -TAU * lag as f64 / length as f64
        };
        let slopes: Vec<f64> = (0..outputs * pairs).into_par_iter().map(slope).collect();
        let first = |output: usize, pair: usize| {
            let mut phases = Phasors::default();
            for lane in 0..LANES {
                phases.set_lane(
                    lane,
                    Complex32::cis((slopes[output * pairs + pair] * lane as f64) as f32),
                );
            }
            phases
        };
        Self {
            first: Grid::from_fn(outputs, pairs, first),
            slopes,
            live,
        }
    }

    /// How well each output (a row) of band `index` suits the direction of each (a column).
    ///
    /// A row sums to the output's share of the bin's power, as a faint output points anywhere.
    #[inline(always)]
    pub fn scores<S: Simd>(&self, simd: S, index: usize, band: &Band) -> Grid<Reals> {
        let outputs = self.live.len();
        let mut scores = Grid::filled(outputs, outputs, Reals::splat(1e-9));
        for pair in 0..outputs - 1 {
            let mut expected = [Complex::splat(simd, 0.0); MOST_CHANNELS];
            for (source, expected) in expected[..outputs].iter_mut().enumerate() {
                let slope = self.slopes[source * (outputs - 1) + pair];
                let turn = Complex64::cis(slope * (LANES * index) as f64);
                let turn = Phasors::splat(turn.re as f32, turn.im as f32).load(simd);
                *expected = self.first[source][pair].load(simd) * turn;
            }
            for output in 0..outputs {
                let seen = phase(simd, &band.mixing[output], &self.live[pair..]);
                for (distance, &expected) in scores[output].iter_mut().zip(&expected) {
                    distance.store(distance.load(simd) + (seen - expected).power());
                }
            }
        }
        let mut total = f32x16::splat(simd, TINY);
        for output in 0..outputs {
            total += band.loudness(simd, output);
        }
        for output in 0..outputs {
            let mut closeness = f32x16::splat(simd, 0.0);
            for distance in &scores[output] {
                closeness += 1.0 / distance.load(simd);
            }
            let gain = band.loudness(simd, output) / total / closeness;
            for score in &mut scores[output] {
                score.store(gain / score.load(simd));
            }
        }
        scores
    }
}

/// The phase by which an output leads in the first of `channels` over the second.
#[inline(always)]
fn phase<S: Simd>(simd: S, mixing: &[Phasors], channels: &[usize]) -> Complex<S> {
    let cross = mixing[channels[0]].load(simd) * mixing[channels[1]].load(simd).conj();
    cross.scale(1.0 / (cross.power() + TINY).sqrt())
}
