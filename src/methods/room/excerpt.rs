//! The part of a recording that a room model is fitted to.
//!
//! A room does not change, and half a minute of sound shows it as well as an hour does. So a long
//! recording gives passages spread over its length. Silences are left out at any length: the fit
//! heeds quiet moments as much as loud ones, and would model their hiss.

use std::f32::consts::FRAC_PI_2;

use rand::{Rng, SeedableRng};

use super::microphones::Microphones;
use crate::dsp::stft::Stft;
use crate::dsp::welch::welch;
use crate::methods::{FitError, Problem};
use crate::model::room::{LONGEST_WINDOW, Room};
use crate::numeric::Generator;
use crate::recording::sampling::passages;
use crate::recording::{Block, Spans};

/// Passages are several times the longest window, so that few frames straddle a join.
const PASSAGE_SECONDS: f64 = 4.0;

/// Long enough to soften a cut, yet short enough that the fit still learns to bear one.
const FADE_SECONDS: f64 = 0.015;

/// Quiet this close to a sound is its echo or a pause between words. The rest is silence.
const PAUSE_SECONDS: f64 = 0.25;

/// Noise this far below each channel, less than 16-bit rounding, keeps every matrix invertible
/// at frequencies and moments where the recording holds nothing.
const DITHER: f32 = 1e-5;

/// The top of the spectrum is not modelled where it holds less than this share of the power.
const EMPTY: f64 = 1e-6;

/// Passages of a recording, joined end to end.
pub struct Excerpt {
    /// Scaled to a power near 1, which the matrices of a model must allow for.
    pub samples: Block,
    /// The factor by which the samples were scaled.
    pub gain: f32,
    pub rate: f64,
    pub microphones: Microphones,
    /// The share of the spectrum, from 0 Hz up, that holds sound.
    pub bandwidth: f64,
}

impl Excerpt {
    /// Takes about `most_frames` frames, or all that hold sound if there are no more.
    pub fn new(problem: &Problem, rate: f64, most_frames: usize) -> Result<Self, FitError> {
        let runs = choose(problem, rate, most_frames);
        let mut samples = problem.signals.take(&runs)?;
        let microphones = Microphones::find(problem)?;
        let gain = (1.0 / microphones.levels.max()) as f32;
        let mut rng = Generator::seed_from_u64(0);
        for (row, &level) in samples.rows_mut().zip(&microphones.levels) {
            runs.iter().fold(0, |start, run| {
                let end = start + (run.end - run.start) as usize;
                fade(&mut row[start..end], (FADE_SECONDS * rate) as usize);
                end
            });
            let dither = DITHER * level as f32 * gain;
            for x in row {
                *x = *x * gain + dither * (rng.random::<f32>() - 0.5);
            }
        }
        Ok(Self {
            bandwidth: bandwidth(samples.row(microphones.live[0])),
            samples,
            gain,
            rate,
            microphones,
        })
    }

    /// The window of about `seconds`, or the longest of which the excerpt holds `least` end to end.
    pub fn window(&self, seconds: f64, least: f64) -> usize {
        let samples = (seconds * self.rate).min(self.samples.frames() as f64 / least);
        Stft::fast_length(samples.clamp(64.0, LONGEST_WINDOW as f64))
    }

    /// The sources that `model` finds in the excerpt.
    pub fn separate(&self, model: &Room) -> Block {
        let (mut stream, length) = (model.sources(), self.samples.frames());
        let mut sources = Block::zeros(model.gains.len(), length);
        let (mut input, mut output) = (Block::default(), Block::default());
        let mut keep = |output: &Block| {
            for (to, from) in sources.rows_mut().zip(output.rows()) {
                to[output.start as usize..][..from.len()].copy_from_slice(from);
            }
        };
        let piece = Block::usual_frames(self.samples.channels()).max(2 * model.window);
        for start in (0..length).step_by(piece) {
            input.reshape(self.samples.channels(), piece.min(length - start));
            for (to, from) in input.rows_mut().zip(self.samples.rows()) {
                to.copy_from_slice(&from[start..][..to.len()]);
            }
            stream.push(&input, &mut output);
            keep(&output);
        }
        stream.finish(&mut output);
        keep(&output);
        sources
    }
}

/// Evenly spread passages that hold sound, with about `most_frames` frames in all.
fn choose(problem: &Problem, rate: f64, most_frames: usize) -> Spans {
    let (pause, end) = (
        (PAUSE_SECONDS * rate) as u64,
        problem.signals.frames() as u64,
    );
    let active = problem.screened.active.iter();
    let heard: Spans =
        (active.map(|s| s.start.saturating_sub(pause)..end.min(s.end + pause))).collect();
    // Where memory allows only a few seconds, they should still come from several places.
    let length = ((PASSAGE_SECONDS * rate) as usize).min(most_frames / 4);
    heard.select(&passages(heard.frames() as usize, most_frames, length))
}

/// Fades both ends. A cut is a click that reaches all microphones at once, as no source does.
fn fade(run: &mut [f32], length: usize) {
    let (length, last) = (length.min(run.len() / 4), run.len().saturating_sub(1));
    for n in 0..length {
        let gain = (FRAC_PI_2 * n as f32 / length as f32).sin().powi(2);
        run[n] *= gain;
        run[last - n] *= gain;
    }
}

/// The share of the spectrum below the point from which it is empty.
fn bandwidth(signal: &[f32]) -> f64 {
    let stft = Stft::with_hop(256, 256);
    let powers = welch(&stft, signal, stft.hop());
    let mut allowed = EMPTY * powers.iter().sum::<f64>();
    let top = powers.iter().rposition(|power| {
        allowed -= power;
        allowed < 0.0
    });
    top.map_or(1.0, |top| (top + 1) as f64 / stft.bins() as f64)
}
