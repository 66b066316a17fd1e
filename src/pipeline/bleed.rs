//! Cleaning sound of its bleed: from close microphones into each other, or from a loudspeaker.

use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::{Cleaned, Recording, Subtraction};

use crate::methods::{FitError, room::loudspeaker};
use crate::model::{Choice, Kind, Model};
use crate::recording::sampling::thinned;
use crate::recording::{Beside, Block, Finding, Instant, Operator, Progress, Spans, Stream};

/// A channel is a clean feed if one source has this share of its power.
const PURE: f64 = 0.98;
/// A loudspeaker plays in the passages that have this share of its feed's mean power.
const PLAYING: f64 = 0.03;

/// Makes the stream that gives the bleed in each channel in use.
type Estimate = Arc<dyn Fn() -> Box<dyn Stream> + Send + Sync>;

/// The bleed that is to go from a recording.
pub struct Bleed {
    estimate: Estimate,
    finding: Finding,
}

impl Bleed {
    /// What `choice` asks to have taken out of `recording`, if that is bleed.
    pub fn of(
        recording: &Recording,
        model: &Model,
        choice: &Choice,
        memory: u64,
        progress: &dyn Progress,
    ) -> Result<Option<Self>> {
        let is_listed =
            !choice.remove.is_empty() || !choice.labels.is_empty() || choice.keep.is_some();
        if !recording.description.is_sound() || is_listed {
            return Ok(None);
        }
        match &choice.like {
            Some(list) => Self::of_feeds(recording, model, list, memory, progress),
            None if choice.automatic => Self::of_close(recording, model).map(Some),
            None => Ok(None),
        }
    }

    fn of_close(recording: &Recording, model: &Model) -> Result<Self> {
        let room = match &model.kind {
            Kind::Room(room) if room.bleed.is_some() => room.clone(),
            _ => return Err(FitError::NoCloseMicrophones).with_context(|| recording.name.clone()),
        };
        for finding in recording.findings() {
            let is_owned = |name: &str| {
                let part = |&source: &usize| &recording.parts[recording.chosen[source]];
                room.references
                    .iter()
                    .any(|source| part(source).recording.name == name)
            };
            if let Finding::Unrelated { name, other } = finding
                && !recording.parts.is_empty()
                && is_owned(&name)
                && is_owned(&other)
            {
                bail!(
                    "{name} shares no sound with {other}, so neither has bleed from the other. Leave one of them out"
                );
            }
        }
        let names = room
            .references
            .iter()
            .map(|&channel| model.channels[channel].clone());
        Ok(Self {
            finding: Finding::BleedRemoved {
                names: names.collect(),
            },
            estimate: Arc::new(move || {
                room.bleed_but(&[]).expect("the microphones are close ones")
            }),
        })
    }

    /// The bleed of the channels in `list` into the others. A channel that is itself a blend of
    /// instantly mixed sources is no feed: those sources are then taken out, as for any signal.
    fn of_feeds(
        recording: &Recording,
        model: &Model,
        list: &str,
        memory: u64,
        progress: &dyn Progress,
    ) -> Result<Option<Self>> {
        let row = |lead: &usize| recording.chosen.iter().position(|chosen| chosen == lead);
        let feeds: Option<Vec<usize>> = recording.leads(list)?.iter().map(row).collect();
        let is_feed = |&feed: &usize| match &model.kind {
            Kind::Linear(linear) => {
                let weights = linear.mixing.row(feed);
                weights.amax().powi(2) >= PURE * weights.norm_squared()
            }
            kind => matches!(kind, Kind::Room(_)),
        };
        let is_usable =
            |feeds: &Vec<usize>| feeds.len() < recording.chosen.len() && feeds.iter().all(is_feed);
        let Some((feeds, rate)) = feeds
            .filter(is_usable)
            .zip(recording.description.sample_rate)
        else {
            return Ok(None);
        };
        let [passage, most] = loudspeaker::lengths(recording.chosen.len(), rate, memory);
        let runs = playing(recording, &feeds, passage, most, progress)?;
        let samples = take(recording, model.kind.separation().origin(), &runs, progress)?;
        let fitted = loudspeaker::fit(samples, &runs, rate, &feeds)
            .with_context(|| recording.name.clone())?;
        let named = |&feed: &usize| {
            (
                model.channels[feed].clone(),
                fitted.lags[feed] as f64 / rate,
            )
        };
        Ok(Some(Self {
            finding: Finding::FeedRemoved {
                feeds: feeds.iter().map(named).collect(),
            },
            estimate: Arc::new(move || fitted.bleed()),
        }))
    }

    /// Has `write` take it out. Faults are not bridged: a microphone that is muted, or not yet
    /// running, must not stop the cleaning of the others.
    pub fn remove<T>(
        self,
        recording: &Recording,
        model: &Model,
        progress: &dyn Progress,
        write: impl FnOnce(&Subtraction) -> Result<(T, Vec<Finding>)>,
    ) -> Result<Cleaned<T>> {
        let origin = model.kind.separation().origin();
        let limits = |(&channel, &origin): (&usize, &f64)| {
            let part = recording
                .parts
                .get(channel)
                .map_or(recording, |part| &part.recording);
            let step = 0.5f64.powi(part.depth()?.min(24) as i32 - 1);
            Some([-1.0 + step - origin, 1.0 - 2.0 * step - origin].map(|limit| limit as f32))
        };
        let limits = Limits(recording.chosen.iter().zip(origin).map(limits).collect());
        let (bounded, estimate) = (limits.0.iter().all(Option::is_some), self.estimate);
        let correction = move || {
            let beside: Box<dyn Stream> =
                Box::new(Beside::new((0..limits.0.len()).collect(), estimate()));
            Operator::Stream(beside.then(Box::new(Operator::Instant(Box::new(limits.clone())))))
        };
        let (output, mut findings) = write(&Subtraction {
            recording,
            origin,
            correction: &correction,
            linear: None,
            bounded,
            progress,
        })?;
        findings.insert(0, self.finding);
        Ok(Cleaned {
            output,
            removals: Vec::new(),
            treatments: Vec::new(),
            change: Vec::new(),
            findings,
        })
    }
}

/// The range of each channel that is stored as integers. A voice that reached full scale with its
/// bleed may pass it without, and is then clipped as its recorder would have clipped it.
#[derive(Clone)]
struct Limits(Vec<Option<[f32; 2]>>);

impl Instant for Limits {
    /// Takes the channels and then their bleed, and gives as much of that as keeps them in range.
    fn apply(&self, input: &Block, output: &mut Block) {
        output.reshape(self.0.len(), input.frames());
        for (channel, (row, limits)) in output.rows_mut().zip(&self.0).enumerate() {
            let [low, high] = limits.unwrap_or([f32::MIN, f32::MAX]);
            let pairs = input
                .row(channel)
                .iter()
                .zip(input.row(self.0.len() + channel));
            for (taken, (&heard, &bleed)) in row.iter_mut().zip(pairs) {
                *taken = bleed
                    .max((heard - high).min(0.0))
                    .min((heard - low).max(0.0));
            }
        }
    }
}

/// Up to `most` frames, in passages of `length` in which the `feeds` have sound.
fn playing(
    recording: &Recording,
    feeds: &[usize],
    length: usize,
    most: usize,
    progress: &dyn Progress,
) -> Result<Spans> {
    let (mut powers, mut frames) = (Vec::new(), 0);
    let channels = Vec::from_iter(feeds.iter().map(|&feed| recording.chosen[feed]));
    recording.read_values(&channels, progress, |values| {
        powers.resize((frames + values.frames()).div_ceil(length), 0.0);
        for row in values.rows() {
            (frames..)
                .zip(row)
                .for_each(|(frame, x)| powers[frame / length] += x * x);
        }
        frames += values.frames();
        Ok(())
    })?;
    let least = PLAYING * powers.iter().sum::<f64>() / powers.len() as f64;
    let playing = Vec::from_iter((0..powers.len()).filter(|&passage| powers[passage] >= least));
    let span =
        |passage: usize| (passage * length) as u64..frames.min((passage + 1) * length) as u64;
    Ok(thinned(&playing, most / length)
        .into_iter()
        .map(span)
        .collect())
}

/// The frames `runs` of the channels in use, less their `origin`, end to end.
fn take(
    recording: &Recording,
    origin: &[f64],
    runs: &Spans,
    progress: &dyn Progress,
) -> Result<Block> {
    let (mut pieces, mut position, mut block) = (Vec::new(), 0, Block::default());
    recording.read_values(&recording.chosen, progress, |values| {
        let kept = Vec::from_iter(runs.in_block(position, values.frames()));
        position += values.frames() as u64;
        if !kept.is_empty() {
            values.narrow(origin, &mut block);
            let mut piece = Block::default();
            piece.gather(&block, &kept);
            pieces.push(piece);
        }
        Ok(())
    })?;
    Ok(Block::joined(&pieces))
}
