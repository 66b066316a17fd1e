//! The rough offset between two recordings, from when sounds begin and end in each.
//!
//! The changes of log energy in a few bands are much the same at any microphone in a room,
//! whatever its gain, tone and sample rate.

use std::io;

use rayon::prelude::*;

use super::track::Track;
use crate::dsp::spectrum::Transform;
use crate::dsp::stft::{Complex32, Stft, Workspace};

/// Frames a second.
const RATE: f64 = 62.5;
/// Sound is averaged down to this rate or a little more. What aliases does so in both recordings.
const LOW_RATE: f64 = 8000.0;
/// The bands, which are evenly spaced in pitch.
const BANDS: usize = 12;
const HERTZ: std::ops::Range<f64> = 150.0..3600.0;
/// Changes are kept as bytes, in steps of this many nepers, and up to this many steps.
const STEP: f32 = 1.0 / 32.0;
const MOST_STEPS: f32 = 64.0;
const FRAMES_A_JOB: usize = 256;

/// How far apart the recorders may have started.
pub const MOST_SECONDS: f64 = 600.0;
/// Stretches of this length are matched: clocks part by less than a frame within one.
const STRETCH_SECONDS: f64 = 60.0;
const MOST_STRETCHES: usize = 12;

/// For each frame, how each band's log energy has changed.
pub struct Onsets(Vec<[i8; BANDS]>);

impl Onsets {
    pub fn of(track: &Track) -> io::Result<Self> {
        let stride = ((track.rate / LOW_RATE) as usize).max(1);
        let rate = track.rate / stride as f64;
        let stft = Stft::new(Stft::fast_length(2.0 * rate / RATE));
        let edge = |band: usize| {
            let hertz = HERTZ.start * (HERTZ.end / HERTZ.start).powf(band as f64 / BANDS as f64);
            ((hertz / rate * stft.length() as f64) as usize).min(stft.bins())
        };
        let edges = Vec::from_iter((0..=BANDS).map(edge));
        let start = |frame: usize| (frame as f64 * rate / RATE) as i64 - stft.length() as i64 / 2;
        let frames = (track.frames as f64 / track.rate * RATE) as usize;
        let job = |job: usize| {
            let (first, last) = (job * FRAMES_A_JOB, frames.min((job + 1) * FRAMES_A_JOB));
            let length = (start(last) - start(first)) as usize + stft.length();
            let samples = track.read(start(first) * stride as i64, length * stride)?;
            let low = Vec::from_iter(samples.chunks(stride).map(|run| run.iter().sum::<f32>()));
            let mut work = Workspace::default();
            let levels = Vec::from_iter((first..=last).map(|frame| -> [f32; BANDS] {
                let at = (start(frame) - start(first)) as isize;
                let spectrum = stft.spectrum(&low, at, &mut work);
                let bins = |band: usize| spectrum[edges[band]..edges[band + 1]].iter();
                std::array::from_fn(|band| bins(band).map(Complex32::norm_sqr).sum::<f32>().ln())
            }));
            // Digital silence gives NaN, which is cast to zero.
            let change = |pair: &[[f32; BANDS]]| {
                std::array::from_fn(|band| {
                    ((pair[1][band] - pair[0][band]) / STEP).clamp(-MOST_STEPS, MOST_STEPS) as i8
                })
            };
            Ok(Vec::from_iter(levels.windows(2).map(change)))
        };
        let jobs: io::Result<Vec<_>> = (0..frames.div_ceil(FRAMES_A_JOB))
            .into_par_iter()
            .map(job)
            .collect();
        Ok(Self(jobs?.concat()))
    }

    /// The moment, in seconds of this recording and of `other`, at which they are most alike.
    pub fn meeting(&self, other: &Self) -> [f64; 2] {
        let (reach, length) = (
            (MOST_SECONDS * RATE * 1.01) as usize,
            other.0.len().min((STRETCH_SECONDS * RATE) as usize),
        );
        let span = other.0.len().min(self.0.len() + reach) - length;
        let count = span.div_ceil(length).clamp(1, MOST_STRETCHES);
        let starts = (0..=count)
            .into_par_iter()
            .map(|index| index * span / count);
        let matches = starts.map(|start| {
            let from = start.saturating_sub(reach).min(self.0.len() - 1);
            let near = &self.0[from..self.0.len().min(start + length + reach)];
            let (score, [own, theirs]) = best_match(near, &other.0[start..start + length]);
            (
                score,
                [from + own, start + theirs].map(|frame| frame as f64 / RATE),
            )
        });
        let best = Vec::from_par_iter(matches)
            .into_iter()
            .max_by(|a, b| a.0.total_cmp(&b.0));
        best.expect("there are stretches").1
    }
}

/// The peak of the cross-correlation, against what chance gives for its overlap, and the middle of
/// that overlap in each.
fn best_match(long: &[[i8; BANDS]], short: &[[i8; BANDS]]) -> (f32, [usize; 2]) {
    let transform = Transform::at_least(long.len() + short.len());
    let mut cross = vec![Complex32::ZERO; transform.bins()];
    for band in 0..BANDS {
        let [a, b] = [long, short].map(|frames| {
            transform.forward(frames.iter().map(|frame| f32::from(frame[band])).collect())
        });
        for ((sum, a), b) in cross.iter_mut().zip(a).zip(b) {
            *sum += a * b.conj();
        }
    }
    let lags = transform.inverse(cross);
    let at = |lag: isize| {
        let (from, to) = (
            lag.max(0),
            (long.len() as isize).min(lag + short.len() as isize),
        );
        let sum = lags[lag.rem_euclid(lags.len() as isize) as usize];
        let middle = (from + to) / 2;
        (
            sum / ((to - from) as f32 + RATE as f32).sqrt(),
            [middle as usize, (middle - lag) as usize],
        )
    };
    let all = (1 - short.len() as isize..long.len() as isize).map(at);
    all.max_by(|a, b| a.0.total_cmp(&b.0))
        .expect("both have frames")
}
