//! What a page keeps of each row of a recording as it streams past: the same amount for any length.

use std::ops::Range;

use crate::dsp::stft::Stft;
use crate::entropy::{golden, mean_and_sigma};
use crate::numeric::quantile::range;
use crate::preprocess::Filter;
use crate::recording::{Block, ReadError, Signals};

/// The columns of a trace of half the page: about one a pixel.
const COLUMNS: usize = 420;
/// Frames for densities and weights.
const SUBSAMPLE: usize = 20_000;
/// The most values in a clip, a subsample or the segments, over all channels.
const TOTAL: usize = 1 << 22;
/// Each of those three is kept in `f32` for channels, sources and cleaned channels. Together they
/// take this share of the memory allowed: the rest is for the samples, the program and the page.
const BYTES_A_VALUE: f64 = 36.0;
const MEMORY_SHARE: f64 = 0.15;
/// The most stretches that a spectrum averages.
const SEGMENTS: usize = 64;
/// The close-up, in seconds, or in frames where the rate is unknown or low.
const CLIP_SECONDS: f64 = 10.0;
const CLIP_FRAMES: usize = 400;
/// A longer clip is sound, and drawn it would show no waveform.
const LONGEST_CLOSE_UP: usize = 30_000;

/// Which frames are kept. Positions count the frames that a fit sees, without their gaps.
pub struct Plan {
    pub frames: usize,
    pub sample_rate: Option<f64>,
    /// The position of each block, and its frame in the recording.
    starts: Vec<(usize, u64)>,
    pub stft: Stft,
    segments: Vec<Range<usize>>,
    subsample: Vec<Range<usize>>,
    pub clip: Range<usize>,
}

impl Plan {
    pub fn new(
        signals: &dyn Signals,
        sample_rate: Option<f64>,
        max_memory: u64,
    ) -> Result<Self, ReadError> {
        let (mut starts, mut frames) = (Vec::new(), 0);
        signals.in_order(|block| {
            starts.push((frames, block.start));
            frames += block.frames();
        })?;
        let total = TOTAL.min((MEMORY_SHARE * max_memory as f64 / BYTES_A_VALUE) as usize);
        let each = (total / signals.channels()).max(CLIP_FRAMES).min(frames);

        // Four seconds resolve the rhythms of the body, and 4,096 samples the pitch of a voice.
        let length = sample_rate.map_or(1024.0, |rate| (4.0 * rate).clamp(256.0, 4096.0));
        let stft = Stft::new(Stft::fast_length(length.min(each as f64 / 6.0)));
        let count = (each / stft.length()).min(SEGMENTS);
        let segment = |n: usize| n * frames / count..n * frames / count + stft.length();

        // One frame from each stretch, at a low-discrepancy offset, so that no period aliases.
        // Least squares on the sources needs more frames than there are sources.
        let picks = each.min(SUBSAMPLE).max(2 * signals.channels()).min(frames);
        let pick = |n: usize| {
            let (from, to) = (n * frames / picks, (n + 1) * frames / picks);
            let at = from + (golden(n) * (to - from) as f64) as usize;
            at..at + 1
        };
        let clip = ((CLIP_SECONDS * sample_rate.unwrap_or(0.0)) as usize).max(CLIP_FRAMES);
        let clip = clip.min(each);
        Ok(Self {
            frames,
            sample_rate,
            starts,
            segments: (0..count).map(segment).collect(),
            subsample: (0..picks).map(pick).collect(),
            clip: (frames - clip) / 2..(frames - clip) / 2 + clip,
            stft,
        })
    }

    /// Moves the clip to have `position` as near its middle as it can.
    pub fn centre_clip(&mut self, position: usize) {
        let length = self.clip.len();
        let start = position
            .saturating_sub(length / 2)
            .min(self.frames - length);
        self.clip = start..start + length;
    }

    /// Whether a trace of the clip shows more than that of the whole.
    pub fn has_close_up(&self) -> bool {
        self.clip.len() <= LONGEST_CLOSE_UP.min(self.frames / 2)
    }

    fn frame(&self, position: usize) -> u64 {
        let block = self.starts.partition_point(|start| start.0 <= position) - 1;
        self.starts[block].1 + (position - self.starts[block].0) as u64
    }

    /// Seconds into the recording, or frames where the rate is unknown.
    pub fn time(&self, position: usize) -> f64 {
        self.frame(position) as f64 / self.sample_rate.unwrap_or(1.0)
    }
}

/// The least and greatest value in each column of a stretch.
pub struct Envelope {
    span: Range<usize>,
    columns: Vec<(f32, f32)>,
}

impl Envelope {
    fn new(span: Range<usize>, columns: usize) -> Self {
        let columns = vec![(f32::INFINITY, f32::NEG_INFINITY); span.len().min(columns)];
        Self { span, columns }
    }

    fn edge(&self, column: usize) -> usize {
        self.span.start + (column * self.span.len()).div_ceil(self.columns.len())
    }

    /// Takes in `values`, which start at `position` within the span.
    fn add(&mut self, mut position: usize, mut values: &[f32]) {
        while !values.is_empty() {
            let column = (position - self.span.start) * self.columns.len() / self.span.len();
            let inside;
            (inside, values) = values.split_at(values.len().min(self.edge(column + 1) - position));
            let ((low, high), ends) = (range(inside), &mut self.columns[column]);
            *ends = (ends.0.min(low), ends.1.max(high));
            position += inside.len();
        }
    }

    /// A line that visits both extremes of each column, the nearer one first.
    pub fn points(&self, plan: &Plan) -> Vec<(f64, f64)> {
        let (mut points, mut last) = (Vec::new(), 0.0);
        for (column, &(low, high)) in self.columns.iter().enumerate() {
            let rising = (last - low).abs() < (last - high).abs();
            let ends = if rising { [low, high] } else { [high, low] };
            points.extend(ends.map(|value| (plan.time(self.edge(column)), f64::from(value))));
            last = ends[1];
        }
        points
    }
}

/// What is kept of one signal.
pub struct Row {
    pub envelope: Envelope,
    pub clip: Vec<f32>,
    /// Frames from all over it, standardised, and their standard deviation before that.
    pub subsample: Vec<f32>,
    pub sigma: f64,
    /// The frames of the spectrum, each less its mean, one after another.
    pub segments: Vec<f32>,
}

impl Row {
    fn new(plan: &Plan) -> Self {
        let columns = COLUMNS * if plan.has_close_up() { 1 } else { 2 };
        Self {
            envelope: Envelope::new(0..plan.frames, columns),
            clip: Vec::with_capacity(plan.clip.len()),
            subsample: Vec::with_capacity(plan.subsample.len()),
            sigma: 0.0,
            segments: Vec::with_capacity(plan.segments.len() * plan.stft.length()),
        }
    }

    fn finish(&mut self, plan: &Plan) {
        for segment in self.segments.chunks_mut(plan.stft.length()) {
            let mean = mean_and_sigma(segment).0 as f32;
            segment.iter_mut().for_each(|x| *x -= mean);
        }
        let mean;
        (mean, self.sigma) = mean_and_sigma(&self.subsample);
        for x in &mut self.subsample {
            *x = ((f64::from(*x) - mean) / self.sigma.max(f64::MIN_POSITIVE)) as f32;
        }
    }

    pub fn close_up(&self, plan: &Plan) -> Envelope {
        let mut envelope = Envelope::new(plan.clip.clone(), COLUMNS);
        envelope.add(plan.clip.start, &self.clip);
        envelope
    }
}

/// The rows of the blocks that `feed` hands in order to its argument, as the fit saw them.
pub fn digest(
    mut filter: Option<Filter>,
    plan: &Plan,
    rows: usize,
    feed: impl FnOnce(&mut dyn FnMut(&Block)) -> Result<(), ReadError>,
) -> Result<Vec<Row>, ReadError> {
    let (mut rows, mut position) = (Vec::from_iter((0..rows).map(|_| Row::new(plan))), 0);
    let mut block = Block::default();
    feed(&mut |next: &Block| {
        block.clone_from(next);
        if let Some(filter) = &mut filter {
            filter.apply(&mut block);
        }
        let end = position + block.frames();
        let gather = |ranges: &[Range<usize>], values: &[f32], kept: &mut Vec<f32>| {
            let first = ranges.partition_point(|range| range.end <= position);
            for range in ranges[first..].iter().take_while(|range| range.start < end) {
                let (from, to) = (range.start.max(position), range.end.min(end));
                kept.extend(&values[from - position..to - position]);
            }
        };
        for (row, values) in rows.iter_mut().zip(block.rows()) {
            row.envelope.add(position, values);
            gather(std::slice::from_ref(&plan.clip), values, &mut row.clip);
            gather(&plan.subsample, values, &mut row.subsample);
            gather(&plan.segments, values, &mut row.segments);
        }
        position = end;
    })?;
    rows.iter_mut().for_each(|row| row.finish(plan));
    Ok(rows)
}
