//! A sample of the channels and the sources as the fit saw them: valid frames, through its filter.

use std::ops::Range;

use crate::dsp::stft::Stft;
use crate::entropy::mean_and_sigma;
use crate::model::Model;
use crate::model::apply::each_block;
use crate::preprocess::View;
use crate::recording::sampling::stratified;
use crate::recording::{Block, ReadError, Signals};

/// Frames for densities and weights.
const SUBSAMPLE: usize = 20_000;
/// The most stretches from which the weights of a room model are found, and their length.
const SEGMENTS: usize = 64;
const SEGMENT: f64 = 4096.0;

/// What is kept of one signal.
#[derive(Default)]
pub struct Row {
    /// Frames from all over it, standardised, and their standard deviation before that.
    pub subsample: Vec<f32>,
    pub sigma: f64,
    /// Stretches of it, each less its mean, one after another. Only a room model needs them.
    pub segments: Vec<f32>,
}

pub struct Digest {
    pub channels: Vec<Row>,
    pub sources: Vec<Row>,
    /// The transform of a segment.
    pub stft: Stft,
}

impl Digest {
    /// Keeps about `bytes`.
    pub fn new(model: &Model, view: &View, bytes: usize) -> Result<Self, ReadError> {
        let (signals, separation) = (view as &dyn Signals, model.kind.separation());
        let (frames, rows) = (signals.frames(), signals.channels() + model.sources.len());
        // Least squares on the sources needs more frames than there are sources.
        let each = (bytes / (4 * rows)).max(2 * rows).min(frames);
        let step = frames.div_ceil(each.clamp(1, SUBSAMPLE)).max(1);
        let picks = stratified(0..frames as u64, step as u64);
        let picks = Vec::from_iter(picks.map(|at| at as usize..at as usize + 1));
        let stft = Stft::new(Stft::fast_length(SEGMENT.min(each as f64 / 6.0)));
        let count =
            (each / stft.length()).min(SEGMENTS) * usize::from(separation.depends_on_rate());
        let segment = |n: usize| n * frames / count..n * frames / count + stft.length();
        let segments = Vec::from_iter((0..count).map(segment));

        let gatherer = |count| Gatherer {
            filter: model.highpass.map(|cutoff| view.filter(cutoff)),
            kept: [&picks, &segments],
            rows: Vec::from_iter((0..count).map(|_| Row {
                subsample: Vec::with_capacity(picks.len()),
                ..Row::default()
            })),
            position: 0,
            block: Block::default(),
        };
        let (mut channels, mut sources) =
            (gatherer(signals.channels()), gatherer(model.sources.len()));
        let (origin, operator) = (separation.origin(), separation.operator());
        let done = rayon::join(
            || signals.in_order(|block| channels.push(block)),
            || each_block(signals, origin, operator, |block| sources.push(block)),
        );
        done.0.and(done.1)?;
        Ok(Self {
            channels: channels.finish(stft.length()),
            sources: sources.finish(stft.length()),
            stft,
        })
    }
}

struct Gatherer<'a> {
    filter: Option<crate::preprocess::Filter>,
    /// The frames of the subsample, and those of the segments.
    kept: [&'a [Range<usize>]; 2],
    rows: Vec<Row>,
    position: usize,
    block: Block,
}

impl Gatherer<'_> {
    fn push(&mut self, next: &Block) {
        self.block.clone_from(next);
        if let Some(filter) = &mut self.filter {
            filter.apply(&mut self.block);
        }
        let (start, end) = (self.position, self.position + next.frames());
        for (row, values) in self.rows.iter_mut().zip(self.block.rows()) {
            for (ranges, kept) in self
                .kept
                .iter()
                .zip([&mut row.subsample, &mut row.segments])
            {
                let first = ranges.partition_point(|range| range.end <= start);
                for range in ranges[first..].iter().take_while(|range| range.start < end) {
                    kept.extend(
                        &values[range.start.max(start) - start..range.end.min(end) - start],
                    );
                }
            }
        }
        self.position = end;
    }

    fn finish(mut self, length: usize) -> Vec<Row> {
        for row in &mut self.rows {
            for segment in row.segments.chunks_mut(length) {
                let mean = mean_and_sigma(segment).0 as f32;
                segment.iter_mut().for_each(|x| *x -= mean);
            }
            let mean;
            (mean, row.sigma) = mean_and_sigma(&row.subsample);
            for x in &mut row.subsample {
                *x = ((f64::from(*x) - mean) / row.sigma.max(f64::MIN_POSITIVE)) as f32;
            }
        }
        self.rows
    }
}
