//! Sound from separate recorders, brought to the timeline of the first.

mod clock;
mod onsets;
mod track;

use std::io;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use self::clock::{Link, Pair};
use self::onsets::{MOST_SECONDS, Onsets};
pub(super) use self::track::{FLOATS, Track, Tracks};
use super::Recording;
use crate::recording::{Finding, Progress, Spans};

/// Shorter files hold too little to be matched.
const LEAST_SECONDS: f64 = 2.0;
/// Files of one rate and length are taken to be from one recorder, unless they are further apart
/// than sound travels in a hall, or this many times more coherent with a drift.
const ONE_RECORDER: (f64, f32) = (0.05, 1.2);
/// Other files are moved unless they are within the time that sound takes to cross a table, and
/// resampled if it helps at all.
const TWO_RECORDERS: (f64, f32) = (0.004, 1.02);

/// Where one recorder's sound lies on the first one's timeline.
pub(super) struct Placed {
    /// At the first recorder's rate.
    pub track: Arc<Track>,
    /// Its sample at the start of the timeline.
    pub shift: i64,
    /// Whether the samples are the file's own, all of them and in their own places.
    pub intact: bool,
    /// The frames of the timeline in which it was not running.
    pub absent: Spans,
    pub findings: Vec<Finding>,
}

/// Places each of `parts`, which have one signal each, unless they are not sound or too brief.
pub(super) fn place(parts: &[Recording], progress: &dyn Progress) -> Result<Option<Vec<Placed>>> {
    let rate = |part: &Recording| {
        part.description
            .sample_rate
            .filter(|_| part.description.is_sound())
    };
    let Some(rates) = parts.iter().map(rate).collect::<Option<Vec<_>>>() else {
        return Ok(None);
    };
    let track = |(part, rate)| Track::of(part, rate, progress).map(Arc::new);
    let tracks: Vec<_> = parts.iter().zip(rates).map(track).collect::<Result<_>>()?;
    if tracks
        .iter()
        .any(|track| (track.frames as f64) < LEAST_SECONDS * track.rate)
    {
        return Ok(None);
    }
    let (first, mut onsets) = (&tracks[0], None);
    let mut placed = vec![Placed::as_it_is(first, None)];
    for (index, (part, track)) in parts.iter().zip(&tracks).enumerate().skip(1) {
        progress.report("aligning", index as u64, Some(parts.len() as u64));
        let (name, other) = (part.name.clone(), parts[0].name.clone());
        let named = || format!("{other} and {name}");
        let is_twin = (track.rate, track.frames) == (first.rate, first.frames);
        placed.push(match link(first, track, is_twin, &mut onsets).with_context(named)? {
            Some(link) => Placed::by(&link, [first, track], is_twin, &name, progress).with_context(named)?,
            None if is_twin => Placed::as_it_is(track, Some(Finding::Unrelated { name, other })),
            None => bail!(
                "{name} shares no sound with {other}, so the two cannot be aligned. Recorders must hear \
                 the same room, and start within {} minutes of each other",
                MOST_SECONDS / 60.0
            ),
        });
    }
    Ok(Some(placed))
}

/// How `other` runs against `first`, whose `onsets` are found at most once.
fn link(
    first: &Track,
    other: &Track,
    is_twin: bool,
    onsets: &mut Option<Onsets>,
) -> io::Result<Option<Link>> {
    let (pair, middle) = (
        Pair::new([first, other]),
        first.frames as f64 / first.rate / 2.0,
    );
    if is_twin
        && let Some(link) = pair.link([middle; 2])?
        && link.offset.abs() < ONE_RECORDER.0
    {
        return Ok(Some(link));
    }
    let onsets = match onsets {
        Some(onsets) => onsets,
        none => none.insert(Onsets::of(first)?),
    };
    pair.link(onsets.meeting(&Onsets::of(other)?))
}

impl Placed {
    fn as_it_is(track: &Arc<Track>, finding: Option<Finding>) -> Self {
        Self {
            track: track.clone(),
            shift: 0,
            intact: true,
            absent: Spans::default(),
            findings: Vec::from_iter(finding),
        }
    }

    fn by(
        link: &Link,
        [first, own]: [&Arc<Track>; 2],
        is_twin: bool,
        name: &str,
        progress: &dyn Progress,
    ) -> io::Result<Self> {
        let is_near = link.offset.abs() < ONE_RECORDER.0;
        let (apart, gain) = if is_twin && is_near {
            ONE_RECORDER
        } else {
            TWO_RECORDERS
        };
        let resampled = own.rate != first.rate || link.gain > gain;
        let offset = if resampled || link.offset.abs() > apart {
            link.offset
        } else {
            0.0
        };
        if is_twin && !resampled && offset == 0.0 {
            return Ok(Self::as_it_is(own, None));
        }
        let shift = (offset * first.rate).round() as i64;
        let (track, shift, clock) = match resampled {
            true => (
                Arc::new(own.resampled(first, &link.clock, progress)?),
                0,
                link.clock.clone(),
            ),
            false => (
                own.clone(),
                shift,
                clock::Clock::steady([0.0, shift as f64 / first.rate], 0.0),
            ),
        };
        let shared = clock.shared(first, own);
        let [from, to] =
            [shared.start, shared.end].map(|seconds| (seconds * first.rate).round() as u64);
        let kept = clock.at(shared.end) - clock.at(shared.start);
        let (name, cut) = (name.to_owned(), own.frames as f64 / own.rate - kept);
        let mut findings = vec![Finding::Aligned {
            name: name.clone(),
            start: -clock.at(0.0),
            drift: resampled.then_some(1e6 * (kept / (shared.end - shared.start) - 1.0)),
            rates: (own.rate != first.rate).then_some([own.rate, first.rate]),
        }];
        findings.extend((cut >= 0.05).then_some(Finding::OffTheTimeline { name, seconds: cut }));
        Ok(Self {
            track,
            shift,
            intact: false,
            absent: Spans::from(vec![[0, from], [to, first.frames]]),
            findings,
        })
    }
}
