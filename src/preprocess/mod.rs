//! One screening of a recording, for every method and for whatever follows the fit: which
//! channels are live, which frames are valid, and where it breaks into segments.
//!
//! A clean recording costs two passes: a [survey](survey) and the [moments](moments). Whenever a
//! rule leaves something out, they are taken again without it.

mod bridge;
mod drift;
mod glitches;
mod moments;
mod notes;
mod rank;
mod screening;
mod silence;
mod steps;
mod stuck;
mod survey;
mod view;

use std::sync::Mutex;

pub use self::moments::Moments;
use self::moments::Pilot;
pub use self::rank::Axes;
pub use self::screening::{Cause, ChannelState, Exclusion, Screening};
use self::survey::Survey;
pub use self::view::{Filter, View};
use crate::recording::sampling::{Selection, passages};
use crate::recording::{Block, ReadError, Signals, Spans, Stored};

/// An outlier is this many times the 99th percentile of its kind. Blinks and speech stay under 2,
/// and a tail that falls off exponentially passes 5 once in 10¹⁰.
const OUTLIER: usize = 5;
/// What happens this often in the same way belongs to the signal, and is no accident.
const RECURRING: usize = 5;
/// Rounds of glitch removal: each can uncover smaller ones.
const GLITCH_ROUNDS: usize = 3;
/// More loud samples than this in quiet sound are the sound itself.
const MOST_GLITCHES_IN_SOUND: usize = 100;
/// A passage of this many seconds holds many windows of a spectrum, or many heartbeats.
const PASSAGE_SECONDS: f64 = 4.0;
const FEWEST_PASSAGES: usize = 32;

/// When to fit on a high-passed copy.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Highpass {
    /// Where the recording drifts.
    Auto,
    #[default]
    Off,
    /// At this cutoff, in cycles a sample.
    At(f64),
}

/// What is known of a recording besides its samples.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    pub sample_rate: Option<f64>,
    pub sound: bool,
    pub highpass: Highpass,
    /// The most frames that memory allows a fit, if it is short.
    pub most_frames: Option<usize>,
    /// The most frames to keep a copy of, where no fit will need them.
    pub most_kept: Option<usize>,
}

/// A recording that is ready to fit.
pub struct Screened<'a> {
    /// Every frame as it was read, faults included.
    pub recording: &'a dyn Signals,
    pub conditions: Conditions,
    pub screening: Screening,
    /// The valid frames, or passages of them if memory is short.
    pub valid: View<'a>,
    /// The mean of those, in the file's units.
    pub mean: Vec<f64>,
    /// The cutoff in cycles a sample, and those frames through the filter, if they drift.
    pub highpassed: Option<(f64, Stored)>,
    /// The frames of `valid` in which some source is active.
    pub active: Spans,
    /// The moments and the principal axes of [`Self::fitted`].
    pub moments: Moments,
    pub axes: Axes,
    subset: Mutex<Stored>,
}

/// Valid frames without glitches, and what two passes showed of them.
struct Look<'a> {
    screening: Screening,
    view: View<'a>,
    copy: Option<Stored>,
    survey: Survey,
    moments: Moments,
    /// The whitened power of each short stretch.
    powers: Vec<f32>,
}

/// What every look at one recording shares.
struct Screen<'a> {
    recording: &'a dyn Signals,
    conditions: Conditions,
    window: usize,
    rounding: Vec<f64>,
}

/// Screens `recording`, given what its file and its user have `declared`. Some frames must be
/// valid.
pub fn screen<'a>(
    recording: &'a dyn Signals,
    declared: Screening,
    conditions: Conditions,
) -> Result<Screened<'a>, ReadError> {
    let (mut screening, window) = (declared, drift::window(conditions.sample_rate));
    let present = screening.without(|cause| matches!(cause, Cause::Missing | Cause::Absent));
    let complete = Selection::new(recording, &present);
    let survey = Survey::new(&complete, window, conditions.most_kept)?;
    let rounding = rank::rounding(&survey);
    stuck::find(&survey, &rounding, &complete, &present, &mut screening)?;
    // Electrodes settle anew after a long gap.
    let long = screening.unbridged(conditions.sample_rate);
    screening.split(long.iter().map(|span| span.end));

    let screen = Screen {
        recording,
        conditions,
        window,
        rounding,
    };
    let unchanged = screening.valid() == present
        && screening.joins.is_empty()
        && !screening.channels.contains(&ChannelState::Dead);
    let mut look = screen.look(screening, unchanged.then_some(survey), false, None)?;
    look = screen.at_steps(look)?;
    if conditions
        .most_frames
        .is_some_and(|most| look.view.frames() > most)
    {
        look = screen.look(look.screening, None, true, None)?;
    }
    screen.conclude(look)
}

impl<'a> Screen<'a> {
    /// Looks at the valid frames, of which there may be a `survey` already. They may be `sampled`
    /// to fit in memory, and filtered at a `cutoff`.
    fn look(
        &self,
        mut screening: Screening,
        mut survey: Option<Survey>,
        sampled: bool,
        cutoff: Option<f64>,
    ) -> Result<Look<'a>, ReadError> {
        let mut rounds = 0..GLITCH_ROUNDS;
        loop {
            let mut spans = screening.valid();
            if sampled {
                spans = self.conditions.affordable(&spans);
            } else {
                screening.offsets = view::offsets(self.recording, &screening)?;
            }
            let view = View::new(self.recording, &screening, spans);
            let copy = cutoff.map(|cutoff| view.highpassed(cutoff)).transpose()?;
            let signals = copy.as_ref().map_or(&view as &dyn Signals, |copy| copy);
            let survey = (survey.take()).map_or_else(
                || Survey::new(signals, self.window, self.conditions.most_kept),
                Ok,
            )?;
            let pilot = Pilot::new(&survey)?;
            let (mut moments, far, powers) = pilot.measure(signals)?;
            let any_huge = far.iter().any(|frame| pilot.is_huge(frame));
            let found = glitches::among(far, &pilot);
            let is_sound = self.conditions.sound && found.frames() > MOST_GLITCHES_IN_SOUND as u64;
            if found.is_empty() || is_sound || rounds.next().is_none() {
                if any_huge {
                    moments = moments.refined(signals)?;
                }
                return Ok(Look {
                    screening,
                    view,
                    copy,
                    survey,
                    moments,
                    powers,
                });
            }
            screening.exclude(Cause::Glitch, view.spans.select(&found).iter());
        }
    }

    fn axes(&self, look: &Look) -> Axes {
        Axes::new(&look.moments, &look.survey, &self.rounding)
    }

    /// Splits the recording where its offsets step, unless the steps are a source.
    fn at_steps(&self, look: Look<'a>) -> Result<Look<'a>, ReadError> {
        let steps = steps::find(&look.survey, &look.view)?;
        if steps.is_empty() {
            return Ok(look);
        }
        let mut screening = look.screening.clone();
        let steps = steps.into_iter().map(|step| step..step + 1).collect();
        screening.split(look.view.spans.select(&steps).iter().map(|span| span.start));
        let split = self.look(screening, None, false, None)?;
        let were_sources = self
            .axes(&look)
            .lose_sources(&self.axes(&split), &split.moments);
        Ok(if were_sources { look } else { split })
    }

    /// Decides on drift, silence and the channels.
    fn conclude(&self, mut look: Look<'a>) -> Result<Screened<'a>, ReadError> {
        let origin = self.recording.origin().iter();
        let mean = origin.zip(&look.moments.mean).map(|(a, b)| a + b).collect();
        let (mut axes, rate) = (self.axes(&look), self.conditions.sample_rate);
        let cutoff = match self.conditions.highpass {
            Highpass::Auto => drift::is_present(&look.survey, self.window, &axes.whitening)
                .then(|| drift::cutoff(rate)),
            Highpass::Off => None,
            Highpass::At(cutoff) => Some(cutoff),
        };
        if cutoff.is_some() {
            let filtered = self.look(look.screening.clone(), None, true, cutoff)?;
            let left = self.axes(&filtered);
            let were_sources =
                || left.rank() < axes.clear || axes.lose_sources(&left, &filtered.moments);
            if self.conditions.highpass != Highpass::Auto || !were_sources() {
                (look, axes) = (filtered, left);
            }
        }

        let signals = (look.copy.as_ref()).map_or(&look.view as &dyn Signals, |copy| copy);
        let silent = silence::find(signals, &look.powers, self.conditions.sound)?;
        let silent = look.view.spans.select(&silent);
        look.screening.exclude(Cause::Silence, silent.iter());
        let heard = look
            .view
            .spans
            .without(&look.screening.spans(Cause::is_quiet));
        let mut active = look.view.spans.ranks(&heard);
        if active.frames() < moments::STRETCH as u64 {
            active = Spans::first(signals.frames() as u64);
        } else if heard != look.view.spans {
            let signals = Selection::new(signals, &active);
            look.survey = Survey::new(&signals, self.window, self.conditions.most_kept)?;
            look.moments = look.moments.refined(&signals)?;
            axes = self.axes(&look);
        }

        axes.judge_channels(
            &look.moments,
            self.conditions.sound,
            &mut look.screening.channels,
        );
        Ok(Screened {
            recording: self.recording,
            conditions: self.conditions,
            screening: look.screening,
            valid: look.view,
            mean,
            highpassed: cutoff.zip(look.copy),
            active,
            moments: look.moments,
            axes,
            subset: Mutex::new(look.survey.subset),
        })
    }
}

impl Conditions {
    /// All of `spans`, or if memory is short, passages from all over them.
    pub fn affordable(&self, spans: &Spans) -> Spans {
        let (frames, most) = (
            spans.frames() as usize,
            self.most_frames.unwrap_or(usize::MAX),
        );
        let length = (PASSAGE_SECONDS * self.sample_rate.unwrap_or(0.0)) as usize;
        let length = length
            .max(Block::usual_frames(1))
            .min(most / FEWEST_PASSAGES);
        spans.select(&passages(frames, most, length))
    }
}

impl Screened<'_> {
    /// The frames that a linear method fits: valid, without drift, and with some source active.
    pub fn fitted(&self) -> Selection<'_> {
        let copy = self.highpassed.as_ref().map(|(_, copy)| copy as _);
        Selection::new(copy.unwrap_or(&self.valid as &dyn Signals), &self.active)
    }

    /// Frames from all over [`Self::fitted`], in memory. The survey has them ready for one call.
    pub fn subset(&self) -> Result<Stored, ReadError> {
        let subset = std::mem::take(&mut *self.subset.lock().expect("taking does not panic"));
        match subset.blocks.is_empty() {
            true => Ok(Survey::new(&self.fitted(), drift::window(None), None)?.subset),
            false => Ok(subset),
        }
    }
}
