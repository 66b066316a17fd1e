//! When each frame was recorded, and what happened meanwhile.

use std::fmt;
use std::ops::Range;

use super::Spans;
use crate::wording::list;

/// Something that a file marks in time, such as an EDF annotation.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Event {
    /// In seconds after the first frame, counting any pauses.
    pub onset: f64,
    /// In seconds: zero for an instant.
    pub duration: f64,
    /// What the file calls it.
    pub text: String,
}

impl Event {
    /// Whether EEGLAB, MNE or BrainVision means it to mark a join.
    pub fn is_join(&self) -> bool {
        let text = self.text.to_lowercase();
        text.ends_with("boundary") || text.starts_with("new segment")
    }

    /// Whether it starts with `BAD`, which is MNE's mark for rejection.
    pub fn is_bad(&self) -> bool {
        // A BrainVision marker has its type before its text.
        let text = self.text.to_lowercase();
        text.trim_start_matches("comment/").starts_with("bad")
    }
}

/// A frame at which the recording goes on after a pause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Resumption {
    /// Counted from 0.
    pub frame: u64,
    /// After the first frame, counting the pause.
    pub seconds: f64,
}

/// What a file says of its own time. Where the sample rate is unknown, it is taken as 1 Hz.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Timeline {
    /// In order of their frames.
    pub resumptions: Vec<Resumption>,
    /// In any order.
    pub events: Vec<Event>,
}

impl Timeline {
    /// Each stretch without a pause, by its start.
    fn takes(&self) -> impl DoubleEndedIterator<Item = Resumption> {
        let (frame, seconds) = (0, 0.0);
        std::iter::once(Resumption { frame, seconds }).chain(self.resumptions.iter().copied())
    }

    /// The last take whose start `is_past`, and the frame that ends it.
    fn take(&self, is_past: impl Fn(&Resumption) -> bool) -> (Resumption, u64) {
        let (past, later) = (self.resumptions).split_at(self.resumptions.partition_point(is_past));
        let (frame, seconds) = (0, 0.0);
        let take = past
            .last()
            .copied()
            .unwrap_or(Resumption { frame, seconds });
        (take, later.first().map_or(u64::MAX, |next| next.frame))
    }

    /// The time of `frame`, at `rate` frames a second.
    pub fn seconds(&self, frame: u64, rate: f64) -> f64 {
        let (take, _) = self.take(|take| take.frame <= frame);
        take.seconds + (frame - take.frame) as f64 / rate
    }

    /// The frame at `seconds` with its fraction, or in a pause the first one after it.
    pub fn place(&self, seconds: f64, rate: f64) -> f64 {
        let (take, end) = self.take(|take| take.seconds <= seconds);
        (take.frame as f64 + (seconds - take.seconds) * rate).min(end as f64)
    }

    /// The frame nearest to that place.
    pub fn frame(&self, seconds: f64, rate: f64) -> u64 {
        self.place(seconds, rate).round() as u64
    }

    /// The events in order, with their times in frames, for a file that cannot pause. Each
    /// resumption becomes a `boundary`, as long as what is missing there.
    pub fn in_frames(&self, rate: f64) -> Vec<Event> {
        // A frame that went through seconds comes back whole.
        let exact = |frames: f64| (frames * 1e6).round() / 1e6;
        let events = self.events.iter().map(|event| {
            let [onset, end] =
                [0.0, event.duration].map(|after| self.place(event.onset + after, rate));
            Event {
                onset: exact(onset),
                duration: exact(end - onset),
                text: event.text.clone(),
            }
        });
        let joins = self.resumptions.iter().map(|take| {
            let step = take.seconds - self.seconds(take.frame.saturating_sub(1), rate);
            Event {
                onset: take.frame as f64,
                duration: exact(step * rate - 1.0).max(0.0),
                text: "boundary".to_owned(),
            }
        });
        let mut all = Vec::from_iter(joins.chain(events));
        all.sort_by(|a, b| a.onset.total_cmp(&b.onset));
        all
    }

    /// Adds the timeline of a `later` recording, which fills `frames` and has a rate of its own.
    pub fn append(&mut self, later: Self, later_rate: f64, frames: Range<u64>, rate: f64) {
        let (start, pace) = (self.seconds(frames.start, rate), later_rate / rate);
        let end = later.seconds(frames.end - frames.start, later_rate);
        // An event must not reach into the recordings around its own.
        let moved = |seconds: f64| start + pace * seconds.max(0.0).min(end);
        let takes = later.takes().map(|take| Resumption {
            frame: frames.start + take.frame,
            seconds: moved(take.seconds),
        });
        self.resumptions.extend(takes.filter(|take| take.frame > 0));
        self.events
            .extend(later.events.into_iter().map(|event| Event {
                onset: moved(event.onset),
                duration: moved(event.onset + event.duration) - moved(event.onset),
                ..event
            }));
    }

    /// The frames that do not follow on from the one before: after a pause, or at an event that
    /// EEGLAB, MNE or BrainVision puts on a join.
    pub fn joins(&self, rate: f64) -> impl Iterator<Item = u64> {
        let events = self.events.iter().filter(|event| event.is_join());
        let marked = events.map(move |event| self.frame(event.onset, rate));
        self.resumptions.iter().map(|take| take.frame).chain(marked)
    }

    /// When `spans` are.
    pub fn times(&self, spans: &Spans, rate: Option<f64>) -> Times {
        let time = |frame: u64| rate.map_or(frame as f64, |rate| self.seconds(frame, rate));

        let spans = spans.iter().map(|span| {
            let end =
                time(span.end - 1) + f64::from(span.end > span.start + 1) / rate.unwrap_or(1.0);
            time(span.start)..end
        });
        Times {
            spans: spans.collect(),
            in_seconds: rate.is_some(),
        }
    }

    /// The frames under [bad](Event::is_bad) events.
    pub fn rejected(&self, rate: f64) -> impl Iterator<Item = Range<u64>> {
        let bad = self.events.iter().filter(|event| event.is_bad());
        bad.map(move |event| {
            self.frame(event.onset, rate)..self.frame(event.onset + event.duration, rate)
        })
    }
}

/// Moments and spans of a recording.
#[derive(Clone, Debug, PartialEq)]
pub struct Times {
    /// A moment ends where it starts.
    pub spans: Vec<Range<f64>>,
    /// Without a sample rate, they are in samples from 0.
    pub in_seconds: bool,
}

impl Times {
    /// To a tenth of a second, for what is known no better.
    pub(crate) fn rounded(mut self) -> Self {
        for span in &mut self.spans {
            *span = (span.start * 10.0).round() / 10.0..(span.end * 10.0).round() / 10.0;
        }
        self
    }
}

impl fmt::Display for Times {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let unit = if self.in_seconds { " s" } else { "" };
        let spans = list(self.spans.iter().map(|span| {
            match [span.start, span.end].map(|time| (time * 1e3).round() / 1e3) {
                [start, end] if start == end => format!("{start}{unit}"),
                [start, end] => format!("{start}-{end}{unit}"),
            }
        }));
        write!(
            out,
            "{}{spans}",
            if self.in_seconds { "" } else { "samples " }
        )
    }
}
