//! A blink source also carries brain signal, which is steady while the blinks come and go. A
//! gain on the source's short-time spectrum takes only what stands above that background.

use super::quantile;
use crate::dsp::stft::{Complex32, Edit, Spectra, Stft, Workspace};
use crate::entropy::average;
use crate::methods::statistics::Statistics;
use crate::recording::Stream;

/// The length of a frame, in seconds: a little more than a blink.
const FRAME: f64 = 0.75;
/// The share of the time that is taken to be free of bursts.
const QUIET: f64 = 0.25;
/// A cell is taken from this many times the background's power, which noise seldom reaches.
const MARGIN: f32 = 12.0;
/// The weights of the frames, and of the bins, around a cell.
const TAPER: [f32; 3] = [0.25, 0.5, 0.25];
/// Power is compared over stretches of this many seconds, in which a heartbeat is steady.
const STRETCH: f64 = 2.0;
/// A source has bursts if its mean power is this many times that of its quiet stretches.
const BURSTY: f32 = 2.5;
/// And if it has this excess kurtosis: a slow wave has quiet stretches too.
const PEAKED: f64 = 1.0;
/// Fewer stretches than this show no background.
const FEWEST_STRETCHES: usize = 4;
/// The most frames that the background is measured on.
const MOST_FRAMES: usize = 4096;

/// Whether `trace`, which rests at zero, is quiet for much of the time.
pub fn has_bursts(trace: &[f32], second: f64) -> bool {
    let power = |stretch: &[f32]| average(stretch, |x| x * x);
    let powers: Vec<f64> = trace
        .chunks_exact((STRETCH * second) as usize)
        .map(power)
        .collect();
    let mean = powers.iter().sum::<f64>() / powers.len() as f64;
    let shares = powers.iter().map(|power| (power / mean) as f32);
    powers.len() >= FEWEST_STRETCHES
        && Statistics::of(trace).kurtosis() > PEAKED
        && BURSTY * quantile(shares.collect(), QUIET) < 1.0
}

/// The steady spectrum of a source.
#[derive(Clone)]
pub struct Background {
    stft: Stft,
    /// The reciprocal of each bin's mean power.
    precisions: Vec<f32>,
}

impl Background {
    /// The background of a `trace` that [`has_bursts`].
    pub fn of(trace: &[f32], second: f64) -> Self {
        let stft = Stft::new(Stft::fast_length(FRAME * second));
        let mut powers = vec![Vec::new(); stft.bins()];
        let (mut spectrum, mut work) = (vec![Complex32::ZERO; stft.bins()], Workspace::default());
        let step = stft.hop().max(trace.len() / MOST_FRAMES);
        for start in (0..=trace.len() - stft.length()).step_by(step) {
            stft.analyse_frame(trace, start as isize, &mut spectrum, &mut work);
            for (powers, cell) in powers.iter_mut().zip(&spectrum) {
                powers.push(cell.norm_sqr());
            }
        }
        // The power of steady noise in a bin is exponential, so a quantile gives its mean.
        let share_of_mean = -(1.0 - QUIET).ln() as f32;
        let precision = |powers| share_of_mean / quantile(powers, QUIET).max(f32::MIN_POSITIVE);
        Self {
            precisions: powers.into_iter().map(precision).collect(),
            stft,
        }
    }

    /// The stream that gives what stands above it.
    pub fn stream(&self) -> Box<dyn Stream> {
        self.stft.clone().stream(1, 1, self.clone())
    }
}

impl Edit for Background {
    fn reach(&self) -> usize {
        TAPER.len() / 2
    }

    fn edit(&mut self, input: &Spectra, output: &mut Spectra) {
        let last = input.bins() - 1;
        let mut ratios = vec![0.0; input.bins()];
        for (frame, kept) in output.all_mut().enumerate() {
            ratios.fill(0.0);
            for (near, weight) in TAPER.iter().enumerate() {
                let cells = input.spectrum(0, frame + near).iter().zip(&self.precisions);
                for (ratio, (cell, precision)) in ratios.iter_mut().zip(cells) {
                    *ratio += weight * cell.norm_sqr() * precision;
                }
            }
            let cells = input.spectrum(0, frame + self.reach());
            for (bin, (kept, cell)) in kept.iter_mut().zip(cells).enumerate() {
                let around = [bin.saturating_sub(1), bin, last.min(bin + 1)];
                let ratio: f32 = around
                    .iter()
                    .zip(TAPER)
                    .map(|(&bin, w)| w * ratios[bin])
                    .sum();
                *kept = cell * (1.0 - (MARGIN / ratio).powi(2)).max(0.0);
            }
        }
    }
}
