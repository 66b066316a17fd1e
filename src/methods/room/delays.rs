//! A quick test of whether the channels of a recording differ by delays.
//!
//! In an instantaneous mix each source is in phase, or in antiphase, in every channel. Two
//! channels then part in phase only where sources overlap, by chance, and unrelatedly from one
//! frequency to the next. A delay parts them the same way at neighbouring frequencies. So the
//! test correlates the part in quadrature between nearby bins of the same frame.

use crate::methods::Problem;
use crate::recording::stft::{Complex32, Spectra, Stft};
use crate::recording::{ReadError, Scratch, Signals};

use super::MOST_CHANNELS;

/// Long enough for [`GAP`] bins to span less than the inverse of the delays in a room.
const WINDOW_SECONDS: f64 = 0.128;
/// The loudest frames are tested, up to this many.
const FRAMES: usize = 20;
/// They are sought in every eighth block, but in no fewer or more blocks than this.
const BLOCKS: std::ops::RangeInclusive<usize> = 24..=160;
/// Most of the power of speech and music is lower than this.
const HIGHEST_HERTZ: f64 = 6000.0;
/// Bins are compared this far apart, where one steady tone no longer reaches both.
const GAP: usize = 4;
/// The bins that are whitened together.
const BAND: usize = 32;
/// Differences between two channels that are this far below their power do not count.
const NEGLIGIBLE: f32 = 1e-4;
/// Instantaneous mixes stay under this correlation. A delay of one sample or a room gives
/// several times more.
const THRESHOLD: f32 = 0.006;
/// By how many standard errors the correlation must pass the threshold.
const CONFIDENCE: f32 = 1.5;

/// Whether `problem` is audio of 2 to 8 channels that differ by delays or echoes.
///
/// It reads a bounded part of the recording, and takes a millisecond or two.
pub fn has_delays(problem: &Problem) -> Result<bool, ReadError> {
    let signals = problem.signals;
    let suitable = problem.audio && (2..=MOST_CHANNELS).contains(&signals.channels());
    let Some(rate) = problem.sample_rate.filter(|_| suitable) else {
        return Ok(false);
    };
    if signals.frames() < super::least_frames(rate) {
        return Ok(false);
    }
    let longest = (signals.frames() / signals.blocks()).min(signals.frames() / 6);
    let length = Stft::fast_length(WINDOW_SECONDS * rate).min(1 << longest.max(16).ilog2());
    let stft = Stft::new(length);
    let spectra = loudest_frames(signals, &stft)?;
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
        let (correlation, error) = quadrature(&spectra, [loudest, other], gains, bins);
        correlation - CONFIDENCE * error > THRESHOLD
    }))
}

/// The spectra of the loudest frames in blocks spread over the recording. No two overlap.
fn loudest_frames(signals: &dyn Signals, stft: &Stft) -> Result<Spectra, ReadError> {
    let (blocks, length) = (signals.blocks(), stft.length());
    let sought = (blocks / 8)
        .clamp(*BLOCKS.start(), *BLOCKS.end())
        .min(blocks);
    let mut scratch = Scratch::default();
    let mut frames = Vec::new();
    for index in (0..sought).map(|n| (2 * n + 1) * blocks / (2 * sought)) {
        let block = signals.read(index, &mut scratch)?;
        let energy = |start: usize| {
            let sparse = block
                .rows()
                .flat_map(|row| row[start..][..length].iter().step_by(61));
            (sparse.map(|x| x * x).sum::<f32>(), index, start)
        };
        frames.extend((0..block.frames() / length).map(|frame| energy(frame * length)));
    }
    frames.sort_by(|a, b| b.0.total_cmp(&a.0));
    frames.truncate(FRAMES);
    frames.sort_by_key(|&(_, index, start)| (index, start));

    let (mut spectra, mut work, mut frame) = (Spectra::default(), Default::default(), 0);
    spectra.reshape(signals.channels(), frames.len(), stft.bins());
    for run in frames.chunk_by(|a, b| a.1 == b.1) {
        let block = signals.read(run[0].1, &mut scratch)?;
        for &(_, _, start) in run {
            for (channel, row) in block.rows().enumerate() {
                stft.analyse_frame(
                    row,
                    start as isize,
                    spectra.spectrum_mut(channel, frame),
                    &mut work,
                );
            }
            frame += 1;
        }
    }
    Ok(spectra)
}

/// The correlation, between bins [`GAP`] apart, of the part of two channels that is in quadrature,
/// with its standard error. `gains` make the channels equally loud.
fn quadrature(spectra: &Spectra, channels: [usize; 2], gains: [f32; 2], bins: usize) -> (f32, f32) {
    let (mut sum, mut squares, mut weights) = (0.0, 0.0, f32::MIN_POSITIVE);
    for first in (GAP..bins.saturating_sub(BAND)).step_by(BAND) {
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
            let product: f32 = parts.iter().zip(&parts[GAP..]).map(|(a, b)| a * b).sum();
            sum += product;
            squares += product * product;
            weights += amplitudes.iter().sum::<f32>();
        }
    }
    (sum / weights, squares.sqrt() / weights)
}
