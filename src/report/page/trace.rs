//! What a page keeps of a signal as it streams past, unfiltered and in a fixed number of bytes.

use std::ops::Range;

use itertools::Itertools;
use serde::Serialize;

use super::packed::{BYTES_A_VALUE, Bytes, Packer, decibels, pack};
use super::windows::Windows;
use crate::dsp::stft::Stft;
use crate::dsp::welch::welch;
use crate::numeric::quantile::{range, sum};
use crate::preprocess::Screening;
use crate::recording::{Spans, Timeline};

/// More values than this in one signal would make a zoom slow to draw.
const MOST_VALUES: usize = 400_000;
const FEWEST_COLUMNS: usize = 256;
/// Where not every sample fits, this share of the room goes to the samples of the largest moments.
const DETAIL_SHARE: f64 = 0.25;
/// The most windows that a spectrum averages.
const AVERAGED: u64 = 512;
/// A spectrum keeps this many bins as they are, and joins higher ones into bands as narrow.
const FINE_BINS: usize = 128;

/// How finely the signals of a recording are kept.
pub struct Grain {
    frames: u64,
    rate: f64,
    /// The frames in a column, of which the extremes are kept. At 1 every sample is.
    pub step: usize,
    /// Where each stretch without a pause ends. No column reaches across one.
    ends: Vec<u64>,
    /// How many windows keep every sample.
    details: usize,
    /// The transform of a window.
    pub stft: Stft,
    bands: Vec<Range<usize>>,
    valid: Spans,
    joins: Vec<u64>,
}

impl Grain {
    /// Each signal may take `bytes` in the page, and hold `longest` frames on the way there.
    pub fn new(
        screening: &Screening,
        timeline: &Timeline,
        rate: Option<f64>,
        bytes: usize,
        longest: usize,
    ) -> Self {
        let (frames, valid) = (screening.frames, screening.valid());
        let unbroken = valid.iter().map(|span| span.end - span.start).max();
        // Two seconds resolve the rhythms of the body, and 4,096 samples the pitch of a voice.
        let wanted = rate.map_or(1024.0, |rate| (2.0 * rate).clamp(256.0, 4096.0));
        let unbroken = unbroken
            .unwrap_or(0)
            .min(frames / (screening.joins.len() as u64 + 1));
        let length = wanted.min(unbroken as f64 / 3.0).min(longest as f64);
        let stft = Stft::new(Stft::fast_length(length));
        let edges = std::iter::successors(Some(1), |bin| Some(bin + (bin / FINE_BINS).max(1)));
        let bands = edges.take_while(|&bin| bin < stft.bins()).tuple_windows();
        let bands = bands.map(|(from, to)| from..to).collect_vec();

        let resumed = timeline.resumptions.iter().map(|take| take.frame);
        let ends = resumed.chain([frames]).collect_vec();
        let values = (bytes as f64 / BYTES_A_VALUE) as usize;
        let values = values.saturating_sub(bands.len()).min(MOST_VALUES) as f64;
        let columns = ((1.0 - DETAIL_SHARE) * values / 2.0) as usize;
        let columns = columns.saturating_sub(ends.len()).max(FEWEST_COLUMNS);
        let (step, details) = match (frames as usize).div_ceil(columns) {
            step if step <= 2 || frames as f64 <= values => (1, 0),
            step => (step, (DETAIL_SHARE * values) as usize / stft.length()),
        };
        Self {
            frames,
            rate: rate.unwrap_or(1.0),
            step,
            ends,
            details,
            stft,
            bands,
            valid,
            joins: screening.joins.clone(),
        }
    }

    /// The frequency of each point of a spectrum.
    pub fn frequencies(&self) -> Vec<f64> {
        let width = self.rate / self.stft.length() as f64;
        let centre = |band: &Range<usize>| 0.5 * (band.start + band.end - 1) as f64 * width;
        self.bands.iter().map(centre).collect()
    }

    /// Whether all of `frames` are valid, with no join among them.
    pub fn is_unbroken(&self, frames: Range<u64>) -> bool {
        let next = self.joins.partition_point(|&join| join <= frames.start);
        self.joins.get(next).is_none_or(|&join| join >= frames.end)
            && self.valid.within(frames.clone()).next() == Some(frames)
    }
}

/// One version of a signal, such as a channel before cleaning.
#[derive(Serialize)]
pub struct Layer {
    /// What has been taken off its values.
    origin: f64,
    /// Every sample, or the least and the greatest of each column.
    values: Bytes,
    /// The samples of each of [`Trace::details`].
    details: Vec<Bytes>,
    /// The power density at each of [`Grain::frequencies`], in decibels.
    spectrum: Bytes,
    /// The power in each of those bands.
    #[serde(skip)]
    pub powers: Vec<f64>,
    /// Over all samples that are not missing.
    pub variance: f64,
}

/// Versions of a signal that are looked at together.
#[derive(Serialize)]
pub struct Trace {
    /// The first frame of each window that keeps every sample, in order.
    details: Vec<u64>,
    pub layers: Vec<Layer>,
}

/// A layer in the making.
struct Tally {
    origin: f64,
    packer: Packer,
    column: (f32, f32),
    powers: Vec<f64>,
    /// The count, the sum and the sum of squares.
    moments: [f64; 3],
}

const EMPTY: (f32, f32) = (f32::INFINITY, f32::NEG_INFINITY);

/// The count, the sum and the sum of squares of the values that are not missing.
fn moments(values: &[f32]) -> [f64; 3] {
    let total = sum(values);
    if total.is_nan() {
        let present = values.iter().copied().filter(|value| value.is_finite());
        return moments(&present.collect_vec());
    }
    // In lanes, so that it vectorises.
    let (chunks, rest) = values.as_chunks::<8>();
    let mut squares = [0.0; 8];
    let mut add = |chunk: &[f32]| {
        (squares.iter_mut().zip(chunk)).for_each(|(square, &x)| *square += f64::from(x).powi(2));
    };
    chunks.iter().for_each(|chunk| add(chunk));
    add(rest);
    [values.len() as f64, total, squares.iter().sum()]
}

impl Tally {
    /// Takes in `values`, of which the first is frame `at`.
    fn push(&mut self, grain: &Grain, mut at: u64, mut values: &[f32]) {
        (self.moments.iter_mut().zip(moments(values))).for_each(|(total, more)| *total += more);
        if grain.step == 1 {
            return values.iter().for_each(|&value| self.packer.push(value));
        }
        let step = grain.step as u64;
        while !values.is_empty() {
            let take = grain.ends.partition_point(|&end| end <= at);
            let start = grain.ends[..take].last().unwrap_or(&0);
            let end = *grain.ends.get(take).unwrap_or(&u64::MAX);
            let edge = (at + step - (at - start) % step).min(end);
            let inside;
            (inside, values) = values.split_at(values.len().min((edge - at) as usize));
            let (low, high) = range(inside);
            self.column = (self.column.0.min(low), self.column.1.max(high));
            at += inside.len() as u64;
            if at == edge {
                let (low, high) = std::mem::replace(&mut self.column, EMPTY);
                self.packer.push(low);
                self.packer.push(high);
            }
        }
    }

    fn add_spectrum(&mut self, grain: &Grain, window: &[f32]) {
        let mean = (sum(window) / window.len() as f64) as f32;
        let centred = window.iter().map(|value| value - mean).collect_vec();
        let powers = welch(&grain.stft, &centred, window.len());
        for (total, band) in self.powers.iter_mut().zip(&grain.bands) {
            *total += powers[band.clone()].iter().sum::<f64>();
        }
    }

    fn finish(self, grain: &Grain, windows: usize, details: Vec<Bytes>) -> Layer {
        let density = |(power, band): (&f64, &Range<usize>)| match windows {
            0 => f32::NAN,
            _ => decibels(2.0 * power / (windows * band.len()) as f64 / grain.rate),
        };
        let [count, sum, squares] = self.moments;
        Layer {
            origin: self.origin,
            values: self.packer.finish(),
            details,
            spectrum: pack(self.powers.iter().zip(&grain.bands).map(density)),
            powers: self.powers,
            variance: (squares / count - (sum / count).powi(2)).max(0.0),
        }
    }
}

/// A window that keeps every sample.
struct Detail {
    size: f32,
    start: u64,
    layers: Vec<Bytes>,
}

/// Makes a [`Trace`]. The moments that it keeps whole are those where its last layer is largest.
pub struct Tracer<'a> {
    grain: &'a Grain,
    position: u64,
    layers: Vec<Tally>,
    windows: Windows,
    averaged: usize,
    /// The largest first.
    details: Vec<Detail>,
}

impl<'a> Tracer<'a> {
    /// For a layer from each of `origins`.
    pub fn new(grain: &'a Grain, origins: &[f64]) -> Self {
        let values = match grain.step {
            1 => grain.frames as usize,
            step => 2 * (grain.frames as usize / step + grain.ends.len()),
        };
        let tally = |&origin: &f64| Tally {
            origin,
            packer: Packer::with_capacity(values),
            column: EMPTY,
            powers: vec![0.0; grain.bands.len()],
            moments: [0.0; 3],
        };
        let length = grain.stft.length();
        Self {
            grain,
            position: 0,
            layers: origins.iter().map(tally).collect(),
            windows: Windows::new(origins.len(), length, length),
            averaged: 0,
            details: Vec::new(),
        }
    }

    pub fn push(&mut self, rows: &[&[f32]]) {
        let grain = self.grain;
        for (layer, row) in self.layers.iter_mut().zip(rows) {
            layer.push(grain, self.position, row);
        }
        self.position += rows[0].len() as u64;
        let length = grain.stft.length() as u64;
        let every = grain.valid.frames().div_ceil(length * AVERAGED).max(1);
        self.windows.push(rows, |start, window| {
            if (start / length).is_multiple_of(every) && grain.is_unbroken(start..start + length) {
                let layers = self.layers.iter_mut().zip(window);
                layers.for_each(|(layer, row)| layer.add_spectrum(grain, row));
                self.averaged += 1;
            }
            consider(&mut self.details, grain.details, start, window);
        });
    }

    pub fn finish(mut self) -> Trace {
        if let Some((start, window)) = self.windows.rest() {
            consider(&mut self.details, self.grain.details, start, window);
        }
        self.details.sort_by_key(|detail| detail.start);
        let starts = self.details.iter().map(|detail| detail.start).collect();
        let layer = |(index, tally): (usize, Tally)| {
            let own = |detail: &mut Detail| std::mem::take(&mut detail.layers[index]);
            let details = self.details.iter_mut().map(own).collect();
            tally.finish(self.grain, self.averaged, details)
        };
        Trace {
            details: starts,
            layers: self.layers.into_iter().enumerate().map(layer).collect(),
        }
    }
}

/// Keeps `window` if it is among the `most` largest so far.
fn consider(details: &mut Vec<Detail>, most: usize, start: u64, window: &[Vec<f32>]) {
    let Some((low, high)) = window.last().filter(|_| most > 0).map(|row| range(row)) else {
        return;
    };
    let size = high - low;
    let rank = details.partition_point(|detail| detail.size >= size);
    if rank < most {
        let layers = window.iter().map(|row| pack(row.iter().copied())).collect();
        details.truncate(most - 1);
        details.insert(
            rank,
            Detail {
                size,
                start,
                layers,
            },
        );
    }
}
