//! Averages of the channels around blinks and heartbeats, before and after cleaning. What is left
//! of an artefact shows there long after it has sunk under the rest of the signal.

use itertools::Itertools;
use serde::Serialize;

use super::packed::{Bytes, pack};
use super::trace::Grain;
use crate::model::{Label, Model, Provenance, Treatment};
use crate::numeric::quantile::{median, quantile};
use crate::pipeline::Recording;
use crate::recording::{Block, ChannelType};
use crate::report::text::printable;

/// A signal is reduced to cells of this many seconds, or longer where there would be too many.
const CELL: f64 = 0.1;
const MOST_CELLS: u64 = 100_000;
/// A peak is measured from the median of this many cells each way, and is the highest of so many.
const BASELINE: usize = 10;
const APART: usize = 3;
/// A peak is this many times as high as the usual cell, and this share of the high peaks.
const OVER_USUAL: f32 = 3.0;
const OF_HIGH: f32 = 0.4;
/// Fewer events make no average.
const FEWEST: usize = 3;
/// An average reaches this many seconds each way, and has at most about this many points.
const REACH: f64 = 0.5;
const POINTS: usize = 256;

/// A source of this kurtosis has peaks to average around.
const PEAKED: f64 = 2.0;

/// The signal that times some events.
#[derive(Clone, Copy)]
pub enum Clock {
    Source(usize),
    /// An index into all of the recording's channels.
    Lead(usize),
}

/// What finds the blinks and the heartbeats of `recording`. Where the sources have no labels, the
/// peaks of two that were removed stand in.
pub fn triggers(model: &Model, recording: &Recording, done: &Provenance) -> Vec<(Clock, Trigger)> {
    let (description, sources) = (&recording.description, &model.sources);
    let timed = description.sample_rate.zip(description.frames);
    let Some((rate, frames)) = timed.filter(|_| !description.is_sound()) else {
        return Vec::new();
    };
    let name = |clock: &Clock| match *clock {
        Clock::Source(source) => format!("source {}", source + 1),
        Clock::Lead(lead) => description.channels[lead].name.clone(),
    };
    // Sources are strongest first, and glances are less peaked than blinks.
    let peaked = |&source: &usize| sources[source].kurtosis > PEAKED;
    let labelled = |label| {
        sources
            .iter()
            .positions(move |source| source.label == Some(label))
    };
    let blinks = labelled(Label::Eye)
        .find(peaked)
        .or(labelled(Label::Eye).next());
    let leads = (0..description.channels.len()).map(Clock::Lead);
    let mut clocks = leads.chain((0..sources.len()).map(Clock::Source));
    let used = done
        .treatments
        .iter()
        .find_map(|treatment| match treatment {
            Treatment::Heart { timed_by, .. } => clocks.find(|clock| name(clock) == *timed_by),
            _ => None,
        });
    let lead = description
        .channels
        .iter()
        .position(|channel| channel.kind() == ChannelType::Ecg);
    let beats = used
        .or(lead.map(Clock::Lead))
        .or(labelled(Label::Heart).next().map(Clock::Source));
    let removed = done.removed.iter().map(|removal| removal.source);
    let unlabelled = removed
        .filter(|&source| sources[source].label.is_none())
        .filter(peaked);
    let known = [("blinks", blinks.map(Clock::Source)), ("heartbeats", beats)];
    let others = unlabelled
        .take(2)
        .map(|source| ("peaks", Some(Clock::Source(source))));
    let trigger = |(events, clock): (&str, Option<Clock>)| {
        let names = [events.to_owned(), printable(&name(&clock?), false)];
        Some((clock?, Trigger::new(names, rate, frames)))
    };
    known
        .into_iter()
        .chain(others)
        .filter_map(trigger)
        .collect()
}

/// The frame and the value of the least and of the greatest sample, the latter negated.
type Cell = [(u64, f32); 2];

/// Finds the peaks of a signal as it streams past.
pub struct Trigger {
    /// What the events are, and the signal that times them.
    names: [String; 2],
    rate: f64,
    length: u64,
    position: u64,
    cells: Vec<Cell>,
}

impl Trigger {
    fn new(names: [String; 2], rate: f64, frames: u64) -> Self {
        Self {
            names,
            rate,
            length: ((CELL * rate).ceil() as u64).max(frames / MOST_CELLS),
            position: 0,
            cells: Vec::new(),
        }
    }

    pub fn push(&mut self, values: impl Iterator<Item = f32>) {
        for value in values {
            if self.position.is_multiple_of(self.length) {
                self.cells.push([(self.position, f32::MAX); 2]);
            }
            let cell = self.cells.last_mut().expect("the first frame made one");
            for (least, value) in cell.iter_mut().zip([value, -value]) {
                if value < least.1 {
                    *least = (self.position, value);
                }
            }
            self.position += 1;
        }
    }

    /// The frames of the peaks that have `reach` unbroken frames each way, on whichever side of the
    /// signal they are higher.
    fn peaks(&self, grain: &Grain, reach: u64) -> Vec<u64> {
        let (cells, count) = (&self.cells, self.cells.len());
        let around = |n: usize, reach: usize| n.saturating_sub(reach)..(n + reach + 1).min(count);
        let middle = |cell: &Cell| 0.5 * cell[0].1 - 0.5 * cell[1].1;
        let level = |n| median(&mut cells[around(n, BASELINE)].iter().map(middle).collect_vec());
        let levels = (0..count).map(level).collect_vec();
        let on_side = |side: usize| {
            let height = |n: usize| ([1.0, -1.0][side] * levels[n] - cells[n][side].1).max(0.0);
            let heights = (0..count).map(height).collect_vec();
            let is_peak = |&n: &usize| {
                let at = cells[n][side].0;
                around(n, APART).all(|other| (heights[other], n) <= (heights[n], other))
                    && at >= reach
                    && grain.is_unbroken(at - reach..at + reach + 1)
            };
            let usual = OVER_USUAL * median(&mut heights.clone());
            let peaks = (0..count)
                .filter(|&n| heights[n] > usual)
                .filter(is_peak)
                .collect_vec();
            let mut sizes = peaks.iter().map(|&n| heights[n]).collect_vec();
            let high = (!sizes.is_empty()).then(|| quantile(&mut sizes, 0.9))?;
            let peaks = peaks.into_iter().filter(|&n| heights[n] >= OF_HIGH * high);
            Some((high, peaks.map(|n| cells[n][side].0).collect_vec()))
        };
        let higher = (0..2)
            .filter_map(on_side)
            .max_by(|a, b| a.0.total_cmp(&b.0));
        higher.map_or(Vec::new(), |side| side.1)
    }

    /// What averages `channels` around the peaks, if there are enough.
    pub fn averager(self, grain: &Grain, channels: usize) -> Option<Averager> {
        let bin = ((2.0 * REACH * self.rate) as usize).div_ceil(POINTS).max(1);
        let half = ((REACH * self.rate) as usize / bin).max(8);
        let events = self.peaks(grain, (half * bin) as u64);
        (events.len() >= FEWEST).then(|| Averager {
            names: self.names,
            events,
            bin,
            sums: [(); 2].map(|()| vec![vec![0.0; 2 * half]; channels]),
            reach: (half * bin) as u64,
        })
    }
}

pub struct Averager {
    names: [String; 2],
    events: Vec<u64>,
    /// The frames in a point, and those before an event.
    bin: usize,
    reach: u64,
    sums: [Vec<Vec<f64>>; 2],
}

/// Each channel's average around some events.
#[derive(Serialize)]
pub struct Locked {
    names: [String; 2],
    events: Vec<u64>,
    bin: usize,
    reach: u64,
    /// Before and after, each less its mean over its first eighth.
    channels: Vec<[Bytes; 2]>,
}

impl Averager {
    /// Takes in the channels before and after, from frame `start` on.
    pub fn push(&mut self, start: u64, versions: [&Block; 2]) {
        let end = start + versions[0].frames() as u64;
        let first = self.events.partition_point(|&at| at + self.reach <= start);
        let origins = self.events[first..].iter().map(|at| at - self.reach);
        for origin in origins.take_while(|&origin| origin < end) {
            for (sums, block) in self.sums.iter_mut().zip(versions) {
                for (sums, row) in sums.iter_mut().zip(block.rows()) {
                    for frame in origin.max(start)..(origin + 2 * self.reach).min(end) {
                        sums[(frame - origin) as usize / self.bin] +=
                            f64::from(row[(frame - start) as usize]);
                    }
                }
            }
        }
    }

    pub fn finish(self) -> Locked {
        let count = (self.events.len() * self.bin) as f64;
        let average = |sums: &Vec<f64>| {
            let early = &sums[..sums.len() / 8];
            let baseline = early.iter().sum::<f64>() / early.len() as f64;
            pack(sums.iter().map(|sum| ((sum - baseline) / count) as f32))
        };
        let pairs = self.sums[0].iter().zip(&self.sums[1]);
        Locked {
            channels: pairs
                .map(|(before, after)| [before, after].map(average))
                .collect(),
            names: self.names,
            events: self.events,
            bin: self.bin,
            reach: self.reach,
        }
    }
}
