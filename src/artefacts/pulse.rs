//! The times of the heartbeats in one trace.

use std::ops::Range;

use itertools::Itertools;

use super::{mean, quantile};
use crate::dsp::filter::smoothed;
use crate::dsp::windows::Windows;
use crate::entropy::mean_and_sigma;
use crate::recording::Block;

/// A QRS complex is what smoothing over the first of these times keeps and the second does not.
/// All times are in seconds.
const QRS: [f64; 2] = [0.014, 0.06];
/// Its energy is smoothed over this, and its shape reaches this far to each side.
const ENERGY: f64 = 0.05;
const REACH: f64 = 0.06;
/// It is over this long before and after its peak.
const BRIEF: f64 = 0.1;
/// The least and the most time from one beat to the next.
const INTERVAL: [f64; 2] = [0.3, 2.0];
/// A beat has this share of the usual one's energy.
const WEAKEST: f32 = 0.3;
/// An interval is regular if it is within this share of the one before.
const STEADY: f64 = 0.15;
/// Fewer beats than this show no pulse.
pub const FEWEST: usize = 8;
/// The energy of the beats of a pulse is this many times the mean. That of noise's peaks is 2.
const SHARP: f64 = 3.5;
/// And its regular intervals fill this share of the time. Those of noise fill a quarter.
const REGULAR: f64 = 0.6;
/// Beats are sought in stretches of this many seconds, so that their size may change.
const STRETCH: f64 = 30.0;

/// The usual beat of a trace, and how much like a heart's its beats are.
#[derive(Clone)]
pub struct Pulse {
    rate: f64,
    shape: Vec<f32>,
    /// The beats' energy, and their regularity, each against the least that a pulse has.
    pub sharpness: f64,
    pub regularity: f64,
    /// Its beats in the trace that it was found in.
    pub(super) beats: Vec<usize>,
}

impl Pulse {
    pub fn of(trace: &[f32], rate: f64) -> Option<Self> {
        let (qrs, reach) = (complexes(trace, rate), (REACH * rate) as usize);
        let (mut beats, energy) = peaks(&qrs, rate);
        beats.retain(|&beat| reach <= beat && beat + reach < qrs.len());
        if beats.len() < FEWEST {
            return None;
        }
        let by_energy = beats
            .iter()
            .sorted_by(|&&a, &&b| energy[a].total_cmp(&energy[b]));
        let usual = *by_energy.collect_vec()[beats.len() / 2];
        let intervals = beats.iter().tuple_windows().map(|(a, b)| (b - a) as f64);
        let is_regular = |&(last, next): &(f64, f64)| {
            (next - last).abs() < STEADY * next && next < INTERVAL[1] * rate
        };
        let regular: f64 = intervals
            .tuple_windows()
            .filter(is_regular)
            .map(|pair| pair.1)
            .sum();
        // Rhythms that beat against each other have regular peaks too, but broad ones.
        let apart = (BRIEF * rate) as usize;
        let beside =
            |&beat: &usize| around(&energy, beat, apart).max(around(&energy, beat + apart, 0));
        let beside = quantile(beats.iter().map(beside).collect(), 0.5);
        let mut pulse = Self {
            rate,
            shape: qrs[usual - reach..=usual + reach].to_vec(),
            sharpness: f64::from(energy[usual]) / mean(&energy).max(beside.into()) / SHARP,
            regularity: regular / qrs.len() as f64 / REGULAR,
            beats: Vec::new(),
        };
        pulse.beats = beats
            .iter()
            .map(|&beat| pulse.aligned(&qrs, beat))
            .collect();
        let summed = |lag: usize| {
            pulse
                .beats
                .iter()
                .map(|&beat| around(&qrs, beat + lag, reach))
                .sum()
        };
        pulse.shape = (0..=2 * reach).map(summed).collect();
        Some(pulse)
    }

    /// Above 1 if the beats are a heart's, by their shape and their timing.
    pub fn likeness(&self) -> f64 {
        self.sharpness.min(self.regularity)
    }

    /// The frame near `beat` at which `qrs` is most like the usual beat.
    fn aligned(&self, qrs: &[f32], beat: usize) -> usize {
        let reach = self.shape.len() / 2;
        let fit = |at: usize| -> f32 {
            self.shape
                .iter()
                .zip(at..)
                .map(|(weight, at)| weight * around(qrs, at, reach))
                .sum()
        };
        let near = beat.saturating_sub(reach / 2)..qrs.len().min(beat + reach / 2 + 1);
        let fits = near.map(|at| (at, fit(at)));
        fits.max_by(|a, b| a.1.total_cmp(&b.1))
            .map_or(beat, |(at, _)| at)
    }

    /// What finds its beats in a whole recording.
    pub fn timer(&self) -> Timer<'_> {
        Timer {
            pulse: self,
            windows: Windows::new(
                (STRETCH * self.rate) as usize,
                (INTERVAL[1] * self.rate) as usize,
            ),
            beats: Vec::new(),
        }
    }

    /// The positions of the beats in the `core` of a `window` of one row.
    fn within(&self, window: &Block, core: Range<usize>) -> Vec<u64> {
        let qrs = complexes(window.row(0), self.rate);
        let beats = peaks(&qrs, self.rate)
            .0
            .into_iter()
            .map(|beat| self.aligned(&qrs, beat));
        beats
            .filter(|beat| core.contains(beat))
            .map(|beat| window.start + beat as u64)
            .collect()
    }
}

/// Collects the beats of a trace as it goes by.
pub struct Timer<'a> {
    pulse: &'a Pulse,
    windows: Windows,
    beats: Vec<u64>,
}

impl Timer<'_> {
    pub fn push(&mut self, trace: &[f32]) {
        let visit = |window: &Block, core| self.beats.extend(self.pulse.within(window, core));
        self.windows.push(&Block::from_rows(&[trace]), visit);
    }

    /// The frames of all the beats, in order.
    pub fn finish(mut self) -> Vec<u64> {
        let visit = |window: &Block, core| self.beats.extend(self.pulse.within(window, core));
        self.windows.finish(visit);
        self.beats
    }
}

/// The value of `trace` that is `back` frames before `at`, or zero outside it.
fn around(trace: &[f32], at: usize, back: usize) -> f32 {
    trace.get(at.wrapping_sub(back)).copied().unwrap_or(0.0)
}

/// The part of `trace` that is as quick as a QRS complex, with unit variance.
fn complexes(trace: &[f32], rate: f64) -> Vec<f32> {
    let [quick, slow] = QRS.map(|seconds| smoothed(trace, seconds * rate));
    let qrs = quick
        .into_iter()
        .zip(slow)
        .map(|(quick, slow)| quick - slow)
        .collect_vec();
    let sigma = (mean_and_sigma(&qrs).1 as f32).max(f32::MIN_POSITIVE);
    qrs.into_iter().map(|value| value / sigma).collect()
}

/// Where the energy of `qrs` peaks as a beat's would, and that energy.
fn peaks(qrs: &[f32], rate: f64) -> (Vec<usize>, Vec<f32>) {
    let energy = smoothed(
        &qrs.iter().map(|value| value * value).collect_vec(),
        ENERGY * rate,
    );
    let [shortest, longest] = INTERVAL.map(|seconds| (seconds * rate) as usize);
    let highest = energy
        .chunks(longest)
        .map(|stretch| stretch.iter().copied().fold(0.0, f32::max));
    let least = WEAKEST * quantile(highest.collect(), 0.5);
    let mut beats: Vec<usize> = Vec::new();
    for at in (0..energy.len()).filter(|&at| energy[at] > least) {
        match beats.last_mut() {
            Some(last) if at - *last < shortest => {
                if energy[at] > energy[*last] {
                    *last = at;
                }
            }
            _ => beats.push(at),
        }
    }
    (beats, energy)
}
