//! What a page has of sound: spectrograms, and clips from where there is most to hear.

use std::f64::consts::PI;
use std::io::Cursor;

use serde::Serialize;

use super::packed::{Bytes, Packer, decibels};
use super::windows::Windows;
use crate::dsp::stft::Stft;
use crate::dsp::welch::welch;
use crate::numeric::quantile::range;

/// Browsers play nothing slower.
pub const LOWEST_RATE: f64 = 3_000.0;
/// The most sources, and the most channels, that get a player and spectrograms.
pub const MOST_HEARD: usize = 8;
const CLIP_SECONDS: f64 = 15.0;
/// Clips are resampled to at most this, or to the lower rate where there are many.
const RATES: [f64; 2] = [24_000.0, 16_000.0];
const FEW: usize = 4;
/// The resampling filter reaches this many output samples each way.
const REACH: usize = 12;
/// The share of the bytes that is for clips. The rest is for spectrograms.
const CLIP_SHARE: f64 = 0.7;
/// A spectrogram's bands are even in the square root of frequency, which gives speech most room.
const BANDS: usize = 80;
const HIGHEST: f64 = 12_000.0;
const FRAME_SECONDS: f64 = 0.032;
const MOST_COLUMNS: usize = 4000;

/// How the sound of a recording is kept.
#[derive(Serialize)]
pub struct Hearing {
    bands: usize,
    /// The top of the highest band, in hertz.
    highest: f64,
    /// The frames in a column of a spectrogram, and the frame at which the first one starts.
    column: usize,
    first: usize,
    #[serde(skip)]
    rate: f64,
    #[serde(skip)]
    stft: Stft,
    /// The frames in a clip, and how many of them make a sample of its file.
    #[serde(skip)]
    clip: usize,
    #[serde(skip)]
    factor: usize,
}

impl Hearing {
    /// For `players` that have two versions each, in `bytes` of the page and `memory` on the way.
    pub fn new(frames: u64, rate: f64, players: usize, bytes: usize, memory: usize) -> Self {
        let each = bytes as f64 / (2 * players) as f64;
        let factor = (rate / RATES[usize::from(players > FEW)]).ceil() as usize;
        let clip = ((CLIP_SHARE * each / 2.0) as usize * factor)
            .min((CLIP_SECONDS * rate) as usize)
            // Each version is held twice in `f32`: the best clip so far, and the next.
            .min(memory / (16 * players));
        let stft = Stft::new(Stft::fast_length(FRAME_SECONDS * rate));
        let columns = (((1.0 - CLIP_SHARE) * each) as usize / BANDS).clamp(16, MOST_COLUMNS);
        let hop = stft.length() / 2;
        Self {
            bands: BANDS,
            highest: HIGHEST.min(rate / 2.0),
            column: (frames as usize).div_ceil(columns).next_multiple_of(hop),
            first: hop / 2,
            rate,
            stft,
            clip: clip.max(2),
            factor,
        }
    }

    /// Adds the mean power in each band of `frame` to `totals`.
    fn add_bands(&self, frame: &[f32], totals: &mut [f64]) {
        let powers = welch(&self.stft, frame, frame.len());
        let top = self.highest / self.rate * frame.len() as f64;
        let edge = |band: usize| (top * (band as f64 / BANDS as f64).powi(2)).round() as usize;
        for (band, total) in totals.iter_mut().enumerate() {
            let bins = &powers[edge(band)..edge(band + 1).max(edge(band) + 1)];
            *total += bins.iter().sum::<f64>() / bins.len() as f64;
        }
    }
}

/// A signal before and after: a microphone and a source, or a channel and its cleaned copy.
#[derive(Serialize)]
pub struct Sound {
    /// The frames of the clips.
    clip: [u64; 2],
    /// WAV files.
    clips: [Bytes; 2],
    /// Decibels, column by column from the lowest band.
    spectrograms: Vec<Bytes>,
}

/// Makes a [`Sound`].
pub struct Listener<'a> {
    hearing: &'a Hearing,
    /// Whether both versions are of one channel. They then play at one gain, and the clip is where
    /// they differ most. Otherwise it is where the second is most active.
    is_channel: bool,
    clips: Windows,
    best: (f64, u64, Vec<Vec<f32>>),
    frames: Windows,
    columns: [(Packer, [f64; BANDS]); 2],
}

impl<'a> Listener<'a> {
    pub fn new(hearing: &'a Hearing, is_channel: bool) -> Self {
        let length = hearing.stft.length();
        Self {
            hearing,
            is_channel,
            clips: Windows::new(2, hearing.clip, hearing.clip.div_ceil(4)),
            best: (-1.0, 0, vec![Vec::new(); 2]),
            frames: Windows::new(2, length, length / 2),
            columns: [(); 2].map(|()| (Packer::with_capacity(0), [0.0; BANDS])),
        }
    }

    pub fn push(&mut self, versions: [&[f32]; 2]) {
        let (hearing, is_channel) = (self.hearing, self.is_channel);
        (self.clips).push(&versions, |start, clip| {
            consider(&mut self.best, is_channel, start, clip);
        });
        self.frames.push(&versions, |start, frames| {
            let hop = hearing.stft.length() / 2;
            let versions = self.columns.iter_mut().zip(frames);
            // A source's microphone has a spectrogram of its own, among the channels.
            for ((packer, totals), frame) in versions.skip(usize::from(!is_channel)) {
                hearing.add_bands(frame, totals);
                if (start as usize + hop).is_multiple_of(hearing.column) {
                    let count = (hearing.column / hop) as f64;
                    (totals.iter()).for_each(|total| packer.push(decibels(total / count)));
                    totals.fill(0.0);
                }
            }
        });
    }

    pub fn finish(mut self) -> Sound {
        if let Some((start, clip)) = self.clips.rest() {
            consider(&mut self.best, self.is_channel, start, clip);
        }
        let (_, start, clip) = self.best;
        let peaks = [0, 1]
            .map(|version| range(&clip[version]))
            .map(|(low, high)| high.max(-low));
        let file = |version: usize| {
            let peak = if self.is_channel {
                peaks[0].max(peaks[1])
            } else {
                peaks[version]
            };
            Bytes(wav(
                &clip[version],
                peak,
                self.hearing.rate,
                self.hearing.factor,
            ))
        };
        Sound {
            clip: [start, start + clip[0].len() as u64],
            clips: [0, 1].map(file),
            spectrograms: self.columns.map(|(packer, _)| packer.finish()).into(),
        }
    }
}

/// Keeps `clip` if it has more to hear than the `best`. Amplitudes are summed, and not powers, so
/// that speech beats a bang.
fn consider(best: &mut (f64, u64, Vec<Vec<f32>>), is_channel: bool, start: u64, clip: &[Vec<f32>]) {
    let heard = |(before, after): (&f32, &f32)| match is_channel {
        true => f64::from((before - after).abs()),
        false => f64::from(after.abs()),
    };
    let activity = clip[0].iter().zip(&clip[1]).map(heard).sum();
    if activity > best.0 {
        (best.0, best.1) = (activity, start);
        clip.clone_into(&mut best.2);
    }
}

/// A 16-bit WAV file of `clip` at `factor` times fewer samples, with `peak` near full scale.
fn wav(clip: &[f32], peak: f32, sample_rate: f64, factor: usize) -> Vec<u8> {
    let reach = (REACH * factor).min(clip.len());
    let tap = |n: usize| {
        let x = PI * (n as f64 - reach as f64) / factor as f64;
        let sinc = if n == reach { 1.0 } else { x.sin() / x };
        (sinc * (0.5 * x / REACH as f64).cos().powi(2) / factor as f64) as f32
    };
    let taps: Vec<f32> = (0..=2 * reach).map(tap).collect();
    let padded = [&vec![0.0; reach], clip, &vec![0.0; reach]].concat();
    let gain = 0.85 * f32::from(i16::MAX) / peak.max(f32::MIN_POSITIVE);

    let spec = hound::WavSpec {
        channels: 1,
        sample_rate: (sample_rate / factor as f64).round() as u32,
        bits_per_sample: 16,
        sample_format: hound::SampleFormat::Int,
    };
    let mut file = Cursor::new(Vec::new());
    let written = hound::WavWriter::new(&mut file, spec).and_then(|mut wav| {
        let windows = padded.windows(taps.len()).step_by(factor);
        for window in windows {
            let sample: f32 = window.iter().zip(&taps).map(|(x, tap)| x * tap).sum();
            wav.write_sample((gain * sample).round() as i16)?;
        }
        wav.finalize()
    });
    written.expect("memory takes any write");
    file.into_inner()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resampling_keeps_a_low_tone_and_drops_one_that_would_alias() {
        let level = |hertz: f32| {
            let tone: Vec<f32> = (0..4800)
                .map(|n| (std::f32::consts::TAU * hertz * n as f32 / 48e3).sin())
                .collect();
            let file = wav(&tone, 1.0, 48e3, 3);
            let wav = hound::WavReader::new(&file[..]).unwrap();
            assert_eq!((wav.spec().sample_rate, wav.len()), (16_000, 1600));
            let samples = wav.into_samples::<i16>().map(Result::unwrap);
            samples.skip(100).take(1400).max().unwrap()
        };
        assert!((27_500..28_200).contains(&level(1000.0)) && level(12_000.0) < 100);
    }
}
