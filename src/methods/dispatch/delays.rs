//! A quick test of whether the channels of a recording differ by delays.
//!
//! In an instantaneous mix each source is in phase, or in antiphase, in every channel. Two
//! channels then part in phase only where sources overlap, by chance, and unrelatedly from one
//! frequency to the next. A delay parts them the same way at neighbouring frequencies. So the
//! test correlates the part in quadrature between nearby bins of the same frame.
//!
//! Two sources that each have one click or edge in a frame pass for a delay by the time between
//! them. So the more a sound consists of edges, the more correlation is asked of it.

use std::ops::Range;

use crate::dsp::stft::{Complex32, Spectra, Stft};
use crate::methods::Problem;
use crate::methods::room::{MOST_CHANNELS, least_frames};
use crate::recording::{Block, ReadError, Scratch, Signals};

/// Several times the delays in a room, so that both channels of a frame hold the same sound.
const WINDOW_SECONDS: f64 = 0.128;
/// The loudest frames are tested, up to this many.
const FRAMES: usize = 20;
/// They are sought in every eighth block, but in no fewer or more blocks than this.
const BLOCKS: std::ops::RangeInclusive<usize> = 24..=160;
/// A frame under this power, 45 dB below full scale, may be only the hiss around the sound.
const FAINT: f32 = 3e-5;
/// Most of the power of speech and music is lower than this.
const HIGHEST_HERTZ: f64 = 6000.0;
/// Bins are compared this far apart, where one steady tone no longer reaches both. A delay gives
/// a correlation that goes as the cosine of gap times delay, so any one gap is blind to some.
const GAPS: [usize; 3] = [4, 6, 8];
/// The bins that are whitened together.
const BAND: usize = 32;
/// Differences between two channels that are this far below their power do not count.
const NEGLIGIBLE: f32 = 1e-4;
/// Instantaneous mixes stay under this correlation. A delay of one sample or a room gives
/// several times more.
const THRESHOLD: f32 = 0.006;
/// What is added to the threshold for a sound that is all edges. It goes as the square of their
/// share, since chance needs one from each of two sources.
const EDGE_THRESHOLD: f32 = 0.25;
/// By how many standard errors the correlation must pass the threshold: a positive one at the
/// first gap, as the short delays of most recordings give, and one of either sign at any gap.
const SHORT_CONFIDENCE: f32 = 1.5;
const ANY_CONFIDENCE: f32 = 3.5;
/// Edges are sought at about this sample rate, where they stand out from hiss.
const EDGE_HERTZ: f64 = 8000.0;
/// An edge is a step with more than this share of the power of a run of [`EDGE_RUN`] steps.
const EDGE_SHARE: f32 = 0.15;
const EDGE_RUN: usize = 64;

/// A frame of the recording, and its mean power.
struct Frame {
    block: usize,
    start: usize,
    power: f32,
}

/// Whether `problem` is audio of 2 to 8 channels that differ by delays or echoes.
///
/// Unless the sound is faint or scarce, it reads a bounded part of it, in a millisecond or two.
pub fn has_delays(problem: &Problem) -> Result<bool, ReadError> {
    let signals = problem.signals;
    let suitable = problem.audio && (2..=MOST_CHANNELS).contains(&signals.channels());
    let Some(rate) = problem.sample_rate.filter(|_| suitable) else {
        return Ok(false);
    };
    if signals.frames() < least_frames(rate) {
        return Ok(false);
    }
    let longest = (signals.frames() / signals.blocks()).min(signals.frames() / 6);
    let length = Stft::fast_length(WINDOW_SECONDS * rate).min(1 << longest.max(16).ilog2());
    let stft = Stft::new(length);
    let (spectra, edges) = analyse(signals, &loudest_frames(signals, length)?, &stft, rate)?;
    let threshold = THRESHOLD + EDGE_THRESHOLD * edges * edges;
    let bins = stft
        .bins()
        .min((HIGHEST_HERTZ / rate * length as f64) as usize);

    let power = |channel| {
        (0..spectra.frames())
            .flat_map(|frame| &spectra.spectrum(channel, frame)[..bins])
            .step_by(7)
            .map(Complex32::norm_sqr)
            .sum::<f32>()
    };
    let powers: Vec<f32> = (0..signals.channels()).map(power).collect();
    let loudest = (0..powers.len())
        .max_by(|&a, &b| powers[a].total_cmp(&powers[b]))
        .expect("there are channels");
    let mut others = (0..powers.len()).filter(|&other| other != loudest && powers[other] > 0.0);
    Ok(others.any(|other| {
        let gains = [loudest, other].map(|channel| powers[channel].sqrt().recip());
        quadrature(&spectra, [loudest, other], gains, bins) > threshold
    }))
}

/// The loudest frames of a spread of blocks, or of all if those are faint. No two overlap.
fn loudest_frames(signals: &dyn Signals, length: usize) -> Result<Vec<Frame>, ReadError> {
    let blocks = signals.blocks();
    let mut scratch = Scratch::default();
    let mut search = |sought: usize| -> Result<Vec<Frame>, ReadError> {
        let mut frames = Vec::new();
        for index in (0..sought).map(|n| (2 * n + 1) * blocks / (2 * sought)) {
            let block = signals.read(index, &mut scratch)?;
            let starts = (0..block.frames() / length).map(|frame| frame * length);
            frames.extend(starts.map(|start| Frame {
                block: index,
                start,
                power: rough_power(block, start..start + length, 61),
            }));
        }
        frames.sort_by(|a, b| b.power.total_cmp(&a.power));
        frames.truncate(FRAMES);
        frames.sort_by_key(|frame| (frame.block, frame.start));
        Ok(frames)
    };
    let spread = (blocks / 8)
        .clamp(*BLOCKS.start(), *BLOCKS.end())
        .min(blocks);
    let frames = search(spread)?;
    if spread < blocks && frames.iter().any(|frame| frame.power < FAINT) {
        return search(blocks);
    }
    Ok(frames)
}

/// The spectra of `frames`, and their mean [`edge_share`], in which the louder count for more.
fn analyse(
    signals: &dyn Signals,
    frames: &[Frame],
    stft: &Stft,
    rate: f64,
) -> Result<(Spectra, f32), ReadError> {
    let (mut scratch, mut spectra) = (Scratch::default(), Spectra::default());
    let mut work = Default::default();
    spectra.reshape(signals.channels(), frames.len(), stft.bins());
    let stride = ((rate / EDGE_HERTZ) as usize).max(1);
    let (mut index, mut edges, mut weights) = (0, 0.0, f32::MIN_POSITIVE);
    for run in frames.chunk_by(|a, b| a.block == b.block) {
        let block = signals.read(run[0].block, &mut scratch)?;
        for &Frame { start, .. } in run {
            for (channel, row) in block.rows().enumerate() {
                let spectrum = spectra.spectrum_mut(channel, index);
                stft.analyse_frame(row, start as isize, spectrum, &mut work);
            }
            let (share, power) = edge_share(block, start..start + stft.length(), stride);
            edges += share * power.sqrt();
            weights += power.sqrt();
            index += 1;
        }
    }
    Ok((spectra, edges / weights))
}

/// The share in edges of the power of the steps between sums of `stride` samples, and that power.
fn edge_share(block: &Block, frame: Range<usize>, stride: usize) -> (f32, f32) {
    let mut steps = vec![0.0; frame.len() / stride];
    for row in block.rows() {
        let sums = row[frame.clone()].chunks_exact(stride);
        let mut last = None;
        for (step, sum) in steps.iter_mut().zip(sums.map(|x| x.iter().sum::<f32>())) {
            *step += (sum - last.replace(sum).unwrap_or(sum)).powi(2);
        }
    }
    let (mut edges, mut all) = (0.0, f32::MIN_POSITIVE);
    for run in steps.chunks_exact(EDGE_RUN) {
        let power: f32 = run.iter().sum();
        edges += run
            .iter()
            .filter(|&&step| step > EDGE_SHARE * power)
            .sum::<f32>();
        all += power;
    }
    (edges / all, all)
}

/// The correlation between bins of the part of two channels that is in quadrature, less its
/// uncertainty, at the gap where that is largest. `gains` make the channels equally loud.
fn quadrature(spectra: &Spectra, channels: [usize; 2], gains: [f32; 2], bins: usize) -> f32 {
    let (mut totals, mut weights) = ([(0f32, 0f32); GAPS.len()], f32::MIN_POSITIVE);
    for first in (GAPS[0]..bins.saturating_sub(BAND)).step_by(BAND) {
        // Each bin's power in both channels, and their cross-power.
        let cells = |frame: usize| {
            let [a, b] = channels.map(|channel| &spectra.spectrum(channel, frame)[first..][..BAND]);
            a.iter().zip(b).map(move |(a, b)| {
                let (a, b) = (a * gains[0], b * gains[1]);
                (a.norm_sqr(), b.norm_sqr(), a * b.conj())
            })
        };
        // Whitening by the real covariance lets close microphones count as much as distant ones.
        let all = (0..spectra.frames()).flat_map(cells);
        let (aa, bb, ab) = all.fold((0.0, 0.0, 0.0), |(aa, bb, ab), cell| {
            (aa + cell.0, bb + cell.1, ab + cell.2.re)
        });
        let total = aa + bb + f32::MIN_POSITIVE;
        let (aa, bb, ab) = (aa / total + NEGLIGIBLE, bb / total + NEGLIGIBLE, ab / total);
        let root = 2.0 * (aa * bb - ab * ab).sqrt();
        for frame in 0..spectra.frames() {
            let (mut parts, mut amplitudes) = ([0.0; BAND], [0.0; BAND]);
            for ((part, amplitude), (a, b, cross)) in
                parts.iter_mut().zip(&mut amplitudes).zip(cells(frame))
            {
                *amplitude = (a + b).sqrt();
                let whitened = bb * a + aa * b - 2.0 * ab * cross.re + f32::MIN_POSITIVE;
                *part = root * cross.im / whitened * amplitude.sqrt();
            }
            for ((sum, squares), gap) in totals.iter_mut().zip(GAPS) {
                let product: f32 = parts.iter().zip(&parts[gap..]).map(|(a, b)| a * b).sum();
                *sum += product;
                *squares += product * product;
            }
            weights += amplitudes.iter().sum::<f32>();
        }
    }
    let short = totals[0].0 - SHORT_CONFIDENCE * totals[0].1.sqrt();
    let any = totals.map(|(sum, squares)| sum.abs() - ANY_CONFIDENCE * squares.sqrt());
    any.into_iter().fold(short, f32::max) / weights
}

/// The mean power of some frames of `block`, from every `step`th. An offset does not count.
fn rough_power(block: &Block, frames: Range<usize>, step: usize) -> f32 {
    let energy = |row: &[f32]| {
        let some = row[frames.clone()].iter().step_by(step);
        some.clone()
            .zip(some.skip(1))
            .map(|(a, b)| (a - b).powi(2))
            .sum::<f32>()
    };
    let terms = block.channels() * frames.len().div_ceil(step);
    block.rows().map(energy).sum::<f32>() / (2 * terms.max(1)) as f32
}
