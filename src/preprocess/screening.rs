//! What screening found, as the model keeps it.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::recording::{Block, Signals, Spans, Timeline};

/// Which channels of a recording are live, which frames are valid, and where it breaks.
///
/// Frames count from 0, and run on through pooled recordings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Screening {
    /// The length of the recording.
    pub frames: u64,
    /// The state of each channel.
    pub channels: Vec<ChannelState>,
    /// The first frame of each segment but the first, in order.
    pub joins: Vec<u64>,
    /// For each segment, how far each channel's mean is from its mean over all. Empty for one.
    pub offsets: Vec<Vec<f32>>,
    /// The frames that were left out. No frame is listed twice.
    pub excluded: Vec<Exclusion>,
}

/// Whether a channel has anything of its own to give.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChannelState {
    /// It varies, and differs from the channels before it.
    Live,
    /// It never varies.
    Flat,
    /// It is stuck for so long that the fit does without it.
    Dead,
    /// It is a multiple of an earlier channel.
    Copy,
    /// It is a combination of several earlier channels.
    Dependent,
    /// It is a microphone that adds only hiss to the ones before it.
    Faint,
}

/// Frames that were left out for one reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Exclusion {
    /// The reason.
    #[serde(flatten)]
    pub cause: Cause,
    /// The frames.
    pub spans: Spans,
}

/// Why frames steer no fit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "cause", rename_all = "lowercase")]
pub enum Cause {
    /// A channel has no value.
    Missing,
    /// Every channel is zero or frozen, as in padding or a lost link.
    Dropout,
    /// One channel is dead or at its rail.
    Stuck {
        /// Its index, from 0.
        channel: usize,
    },
    /// The frame lies far outside all others, and belongs to no source.
    Glitch,
    /// The file marks it as bad.
    Marked,
    /// The user asked to skip it.
    Skipped,
    /// One of several recorders was not running.
    Absent,
    /// Only the noise floor is heard.
    Silence,
    /// Every channel sits exactly at its resting level, as between the bursts of noiseless data.
    Rest,
}

impl Cause {
    /// Whether the frames hold nothing. They are still valid: methods that model noise use them.
    pub fn is_quiet(self) -> bool {
        matches!(self, Self::Silence | Self::Rest)
    }

    /// Whether the values are not the signals at all.
    pub fn is_fault(self) -> bool {
        !self.is_quiet() && !matches!(self, Self::Marked | Self::Skipped | Self::Absent)
    }
}

impl Screening {
    /// The `whole` recording, with each segment less its own offset.
    pub fn levelled(&self, mut whole: Block) -> Block {
        super::view::level(&mut whole, 0, &self.joins, &self.offsets);
        whole
    }

    /// What is known of `recording` without looking at it: its `missing` frames, what its
    /// `timeline` marks, and the spans in seconds to `skip`.
    pub(crate) fn declared(
        recording: &dyn Signals,
        missing: &Spans,
        timeline: &Timeline,
        skip: &[Range<f64>],
        rate: f64,
    ) -> Self {
        let mut screening = Self::of(recording);
        let frame = |seconds: f64| timeline.frame(seconds, rate);
        screening.exclude(Cause::Missing, missing.iter());
        screening.exclude(Cause::Marked, timeline.rejected(rate));
        screening.exclude(
            Cause::Skipped,
            skip.iter().map(|s| frame(s.start)..frame(s.end)),
        );
        screening.split(timeline.joins(rate));
        screening
    }

    /// One segment, with every channel live and every frame valid.
    pub(crate) fn of(recording: &dyn Signals) -> Self {
        Self {
            frames: recording.frames() as u64,
            channels: vec![ChannelState::Live; recording.channels()],
            ..Self::default()
        }
    }

    /// The frames that were left out for any of the causes that `wanted` accepts.
    pub fn spans(&self, wanted: impl Fn(Cause) -> bool) -> Spans {
        let lists = self.excluded.iter().filter(|list| wanted(list.cause));
        lists.flat_map(|list| list.spans.iter()).collect()
    }

    /// All the other frames.
    pub fn without(&self, unwanted: impl Fn(Cause) -> bool) -> Spans {
        Spans::first(self.frames).without(&self.spans(unwanted))
    }

    /// The frames that may steer a fit.
    pub fn valid(&self) -> Spans {
        self.without(|cause| !cause.is_quiet())
    }

    /// The indices of the channels in `state`.
    pub fn channels_that_are(&self, state: ChannelState) -> Vec<usize> {
        let all = 0..self.channels.len();
        all.filter(|&index| self.channels[index] == state).collect()
    }

    /// Leaves out `spans`. A frame keeps its first cause, unless a fault outranks that.
    pub(crate) fn exclude(&mut self, cause: Cause, spans: impl IntoIterator<Item = Range<u64>>) {
        let free = self.without(|old| old.is_fault() || !cause.is_fault());
        let spans: Spans = spans.into_iter().flat_map(|s| free.within(s)).collect();
        for list in &mut self.excluded {
            list.spans = list.spans.without(&spans);
        }
        match self.excluded.iter_mut().find(|list| list.cause == cause) {
            Some(list) => list.spans = list.spans.iter().chain(spans.iter()).collect(),
            None => self.excluded.push(Exclusion { cause, spans }),
        }
        self.excluded.retain(|list| !list.spans.is_empty());
    }

    /// Adds `joins`, but none that would leave a segment too few valid frames to have a mean.
    pub(super) fn split(&mut self, joins: impl IntoIterator<Item = u64>) {
        const SHORTEST_SEGMENT: u64 = 32;
        let valid = self.valid();
        let (rank, mut last) = (valid.rank(), 0);
        let latest = valid.frames().saturating_sub(SHORTEST_SEGMENT);
        self.joins.extend(joins);
        self.joins.sort_unstable();
        self.joins.retain(|&join| {
            let stands = (last + SHORTEST_SEGMENT..=latest).contains(&rank(join));
            last = if stands { rank(join) } else { last };
            stands
        });
    }
}
