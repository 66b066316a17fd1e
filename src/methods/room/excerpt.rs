//! The part of a recording that a room model is fitted to.
//!
//! A room does not change, and half a minute of sound shows it as well as an hour does. So a long
//! recording gives passages spread over its length. Silences are left out at any length: the fit
//! heeds quiet moments as much as loud ones, and would model their hiss.

use std::f32::consts::FRAC_PI_2;
use std::ops::Range;

use rand::{Rng, SeedableRng};

use super::microphones::Microphones;
use crate::dsp::stft::{Complex32, Stft, Workspace};
use crate::methods::{FitError, Problem};
use crate::model::room::{LONGEST_WINDOW, Room};
use crate::numeric::Generator;
use crate::recording::{Block, ReadError, Scratch, Signals};

/// Passages are several times the longest window, so that few frames straddle a join.
const PASSAGE_SECONDS: f64 = 4.0;

/// Long enough to soften a cut, yet short enough that the fit still learns to bear one.
const FADE_SECONDS: f64 = 0.015;

/// Sound is told from silence in pieces of about a syllable.
const PIECE_SECONDS: f64 = 0.125;

/// A piece with less than this share of the power of the loud ones, 27 dB down, is quiet.
const QUIET: f32 = 2e-3;

/// Quiet this close to a sound is its echo or a pause between words. The rest is silence.
const PAUSE_SECONDS: f64 = 0.25;

/// Steady noise stays within this factor of its power in the quietest tenth of the pieces.
const STEADY: f32 = 10.0;

/// Noise this far below each channel, less than 16-bit rounding, keeps every matrix invertible
/// at frequencies and moments where the recording holds nothing.
const DITHER: f32 = 1e-5;

/// The top of the spectrum is not modelled where it holds less than this share of the power.
const EMPTY: f64 = 1e-6;

/// Some frames of one block.
#[derive(Clone)]
struct Piece {
    block: usize,
    frames: Range<usize>,
    power: f32,
}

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
        let pieces = choose_pieces(problem.signals, rate, most_frames)?;
        let (mut samples, runs) = join(problem.signals, &pieces)?;
        let microphones = Microphones::find(&samples, problem.names)?;
        let gain = (1.0 / microphones.levels.max()) as f32;
        let mut rng = Generator::seed_from_u64(0);
        for (row, &level) in samples.rows_mut().zip(&microphones.levels) {
            for run in &runs {
                fade(&mut row[run.clone()], (FADE_SECONDS * rate) as usize);
            }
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

/// The mean power of some frames of `block`, from every `step`th. An offset does not count.
pub fn rough_power(block: &Block, frames: Range<usize>, step: usize) -> f32 {
    let energy = |row: &[f32]| {
        let row = &row[frames.clone()];
        let later = row.iter().step_by(step).skip(1);
        let pairs = row.iter().step_by(step).zip(later);
        pairs.map(|(a, b)| (a - b).powi(2)).sum::<f32>()
    };
    let terms = block.channels() * frames.len().div_ceil(step);
    block.rows().map(energy).sum::<f32>() / (2 * terms.max(1)) as f32
}

/// The pieces of passages that hold sound, evenly spread, with about `most_frames` in all.
fn choose_pieces(
    signals: &dyn Signals,
    rate: f64,
    most_frames: usize,
) -> Result<Vec<Piece>, ReadError> {
    let pieces = cut(signals, ((PIECE_SECONDS * rate) as usize).max(512))?;
    let piece_frames = signals.frames().div_ceil(pieces.len());
    let pause = ((PAUSE_SECONDS * rate / piece_frames as f64).round() as usize).max(2);
    let sounding = without_silences(&pieces, pause);
    if sounding.len() * piece_frames <= most_frames + piece_frames {
        return Ok(sounding);
    }
    // Where memory allows only a few seconds, they should still come from several places.
    let passage_frames = ((PASSAGE_SECONDS * rate) as usize).min(most_frames / 4);
    let length = (passage_frames / piece_frames).max(1);
    let passages: Vec<&[Piece]> = sounding.chunks(length).collect();
    let taken = (most_frames / (length * piece_frames)).clamp(1, passages.len());
    let spread =
        (0..taken).flat_map(|index| passages[(2 * index + 1) * passages.len() / (2 * taken)]);
    Ok(spread.cloned().collect())
}

/// The whole recording in pieces of at most `length` frames.
fn cut(signals: &dyn Signals, length: usize) -> Result<Vec<Piece>, ReadError> {
    let runs = signals.fold(16, Vec::new, |pieces, index, block, (): &mut ()| {
        let count = block.frames().div_ceil(length);
        pieces.extend((0..count).map(|n| {
            let frames = n * block.frames() / count..(n + 1) * block.frames() / count;
            Piece {
                block: index,
                power: rough_power(block, frames.clone(), 17),
                frames,
            }
        }));
    })?;
    Ok(runs.concat())
}

/// The pieces that are within `pause` pieces of one that is not quiet.
fn without_silences(pieces: &[Piece], pause: usize) -> Vec<Piece> {
    let mut ranked: Vec<f32> = pieces.iter().map(|piece| piece.power).collect();
    ranked.sort_by(|a, b| b.total_cmp(a));
    let noise = STEADY * ranked[ranked.len() * 9 / 10];
    let above_noise = ranked.partition_point(|&power| power > noise);
    // Not the loudest, which may be a door slamming.
    let loud = ranked[above_noise / 4].max(QUIET * ranked[0]);
    let heard = |index: &usize| {
        let near = &pieces[index.saturating_sub(pause)..pieces.len().min(index + pause + 1)];
        !near.iter().all(|piece| piece.power < QUIET * loud)
    };
    let kept = (0..pieces.len()).filter(heard);
    kept.map(|index| pieces[index].clone()).collect()
}

/// The pieces end to end, and the runs of frames that were also consecutive in the recording.
fn join(signals: &dyn Signals, pieces: &[Piece]) -> Result<(Block, Vec<Range<usize>>), ReadError> {
    let mut scratch = Scratch::default();
    let frames = pieces.iter().map(|piece| piece.frames.len()).sum();
    let mut joined = Block::zeros(signals.channels(), frames);
    let (mut runs, mut filled, mut next) = (Vec::<Range<usize>>::new(), 0, None);
    for group in pieces.chunk_by(|a, b| a.block == b.block) {
        let block = signals.read(group[0].block, &mut scratch)?;
        for Piece { frames, .. } in group {
            let place = filled..filled + frames.len();
            for (to, from) in joined.rows_mut().zip(block.rows()) {
                to[place.clone()].copy_from_slice(&from[frames.clone()]);
            }
            filled = place.end;
            match runs.last_mut() {
                Some(run) if next == Some(block.start + frames.start as u64) => run.end = filled,
                _ => runs.push(place),
            }
            next = Some(block.start + frames.end as u64);
        }
    }
    Ok((joined, runs))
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
    let (mut spectrum, mut work) = (vec![Complex32::ZERO; stft.bins()], Workspace::default());
    let mut powers = vec![0.0; stft.bins()];
    for frame in 0..signal.len() / stft.hop() {
        stft.analyse_frame(signal, stft.start(frame), &mut spectrum, &mut work);
        for (power, value) in powers.iter_mut().zip(&spectrum) {
            *power += f64::from(value.norm_sqr());
        }
    }
    let mut allowed = EMPTY * powers.iter().sum::<f64>();
    let top = powers.iter().rposition(|power| {
        allowed -= power;
        allowed < 0.0
    });
    top.map_or(1.0, |top| (top + 1) as f64 / stft.bins() as f64)
}
