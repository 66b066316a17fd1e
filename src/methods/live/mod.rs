//! Separating a stream as it arrives.
//!
//! The usual methods are fitted to its last few seconds, again and again, on another thread. Each
//! fit takes over a fixed number of samples after it began, so the output depends only on the input.

mod adapting;
mod causal;
mod sensors;
mod sound;
mod tutor;

use std::sync::Arc;

pub use self::adapting::{Adapting, Response, Schedule};
pub use self::tutor::{Learner, Progress, Tutor};
use super::window::Fitter;
use super::{Count, FitError, Method, Options, Scale, Track, dispatch, room};
use crate::model::{Choice, Kind, Model};
use crate::preprocess::Conditions;
use crate::recording::{Finding, Stream};

/// What is known of a stream before its first sample.
pub struct Feed {
    pub names: Vec<String>,
    pub sample_rate: Option<f64>,
    pub sound: bool,
    pub max_memory: u64,
}

/// What a stream gives.
#[derive(Clone, PartialEq)]
enum Goal {
    Sources,
    /// What these outputs' sources add to each channel.
    Images(Vec<usize>),
    /// What each close microphone hears of the other talkers.
    Bleed,
}

/// A separation or a cleaning that is ready for its first sample.
pub struct Live {
    /// What to take off each channel before it reaches the stream.
    pub origin: Vec<f64>,
    pub outputs: usize,
    pub stream: Box<dyn Stream>,
    pub record: Record,
}

/// What a live separation has to say, once its stream has run.
pub struct Record(pub Arc<Progress>);

impl Record {
    pub fn findings(&self) -> Vec<Finding> {
        self.0.findings()
    }
}

/// A model to start from, and the output of each of its sources.
struct Start<'a> {
    kind: &'a Kind,
    places: Vec<usize>,
}

impl<'a> Start<'a> {
    fn of(model: &'a Model) -> Result<Self, FitError> {
        let (kind, places) = match &model.kind {
            Kind::Tracked(tracked) => {
                let last = tracked.stretches.last().expect("there are stretches");
                (&last.kind, last.places.clone())
            }
            kind => (kind, (0..model.sources.len()).collect()),
        };
        match kind {
            Kind::Linear(_) | Kind::Room(_) => Ok(Self { kind, places }),
            _ => Err(FitError::NotLive(
                "a model that is neither linear nor of a room",
            )),
        }
    }
}

/// Refuses the options that need a whole recording.
pub fn check(options: &Options) -> Result<(), FitError> {
    use Method::*;
    options.check()?;
    let refusals = [
        (
            matches!(options.method, Noisy | Sparse | ClusterMlp),
            "this method",
        ),
        (options.post_nonlinear, "a post-nonlinear fit"),
        (!options.skip.is_empty(), "spans to skip"),
        (options.scale == Scale::Unit, "sources of unit variance"),
        (options.track == Track::Off, "one model for all the input"),
    ];
    let refusal = refusals.into_iter().find(|(holds, _)| *holds);
    refusal.map_or(Ok(()), |(_, what)| Err(FitError::NotLive(what)))
}

impl Live {
    /// Separates `feed` as `options` say. A `model` of its channels serves until the first fit.
    pub fn new(feed: Feed, options: &Options, model: Option<&Model>) -> Result<Self, FitError> {
        Self::towards(feed, options, model, |_| Ok(Goal::Sources))
    }

    /// The same, to give what each channel must lose: the sources that a `choice` numbers, or
    /// with no choice the bleed in sound.
    pub fn cleaning(
        feed: Feed,
        options: &Options,
        model: Option<&Model>,
        choice: &Choice,
    ) -> Result<Self, FitError> {
        if !choice.automatic {
            return Self::towards(feed, options, model, |count| {
                Ok(Goal::Images(choice.numbered(count)?))
            });
        }
        if model.is_some_and(|model| model.kind.close_microphones().is_none()) {
            return Err(FitError::NoCloseMicrophones);
        }
        let options = Options {
            bleed: true,
            ..options.clone()
        };
        Self::towards(feed, &options, model, |_| Ok(Goal::Bleed))
    }

    fn towards(
        feed: Feed,
        options: &Options,
        model: Option<&Model>,
        goal: impl FnOnce(usize) -> Result<Goal, FitError>,
    ) -> Result<Self, FitError> {
        check(options)?;
        let (start, channels) = (model.map(Start::of).transpose()?, feed.names.len());
        let mut options = Options {
            track: Track::Off,
            ..options.clone()
        };
        let mut origin = vec![0.0; channels];
        if let Some(Start { kind, places }) = &start {
            options.sources = Some(Count::Exactly(places.len()));
            match kind {
                Kind::Linear(linear) => origin.clone_from(&linear.mean),
                _ => options.method = Method::Room,
            }
        }
        dispatch::admit(
            channels,
            [sensors::window(channels, None); 2],
            &options,
            feed.max_memory,
        )?;
        let outputs = match options.sources {
            Some(Count::Exactly(sources)) if sources > channels => {
                return Err(FitError::NotLive("more sources than channels"));
            }
            Some(Count::Exactly(sources)) => sources,
            _ => channels,
        };
        let goal = goal(outputs)?;
        if goal == Goal::Bleed {
            (options.method, options.sources) = (Method::Room, None);
        }
        let may_echo = feed.sound && channels <= room::MOST_CHANNELS && feed.sample_rate.is_some();
        let in_room = match options.method {
            Method::Auto => may_echo && start.is_none() && options.check_for(Method::Room).is_ok(),
            method => method == Method::Room,
        };
        if !in_room && options.method == Method::Auto {
            options.method = Method::Entropy;
        }
        let sample_rate = feed
            .sample_rate
            .or(model.and_then(|model| model.sample_rate));
        let fitter = Fitter {
            conditions: Conditions {
                most_kept: None,
                sample_rate,
                sound: feed.sound,
                highpass: dispatch::highpass(&options, sample_rate)?,
                most_frames: None,
            },
            options,
            names: feed.names,
            owned: Vec::new(),
            max_memory: feed.max_memory,
        };
        let progress = Arc::new(Progress::new(sample_rate, start.is_some()));
        let stream = match in_room {
            true => sound::stream(fitter, outputs, goal, start, progress.clone())?,
            false => sensors::stream(fitter, outputs, goal, start, progress.clone()),
        };
        Ok(Self {
            origin,
            outputs,
            stream,
            record: Record(progress),
        })
    }
}
