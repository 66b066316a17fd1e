//! Following sources that move.
//!
//! A [survey](survey) of a model's outputs shows whether it holds throughout. If not, the recording
//! is [cut](change) where it changes most, and each part is fitted and questioned in turn. So what
//! is still is fitted whole, and what glides ends up in short stretches, which fade into each other.

mod change;
mod sensors;
mod survey;

use std::ops::Range;

use itertools::Itertools;

use self::change::Totals;
use self::survey::{Moment, survey, timbres};
use super::identity::Identities;
use super::window::{Fitter, Window};
use super::{Count, FitError, Method, Options, Outcome, Problem, Track};
use crate::model::Kind;
use crate::model::tracked::{Stretch, Tracked};
use crate::preprocess::{Conditions, Highpass, View};
use crate::recording::sampling::Selection;
use crate::recording::{Finding, Signals, Spans};

/// The shortest stretch of sound, and of sensors, which also need so many frames in all, and for
/// each weight of the matrix.
const LEAST_SOUND_SECONDS: f64 = 3.0;
const LEAST_SECONDS: f64 = 2.0;
const LEAST_FRAMES: usize = 1000;
const FRAMES_A_WEIGHT: usize = 30;
/// Unless asked, a recording of fewer shortest stretches than this is left whole.
const FEWEST_STRETCHES: u64 = 6;
/// A stretch that is shorter than this many shortest ones is on the move.
const SHORT: u64 = 3;
/// After a jump, the fade takes this share of the shortest stretch.
const BRIEF: u64 = 64;

/// The evidence for a cut: in a room, and among sensors at first and once they are known to move.
/// Real ECG reaches 26, and a turn by 45° gives several hundred.
const ROOM_EVIDENCE: f32 = 1.45;
const FIRST_EVIDENCE: f32 = 60.0;
const FURTHER_EVIDENCE: f32 = 4.0;
/// A leak between sensor sources that changes by less than this power may be only their noise.
const LEAST_SIZE: f32 = 0.01;

/// Where some frames stop suiting their model.
#[derive(Default)]
struct Cuts {
    /// In order.
    at: Vec<u64>,
    /// The number of sources, once a talker has been found to be two of the model's.
    sources: Option<usize>,
}

/// Frames that are not cut further, and their fit if they have had one.
struct Part {
    frames: Range<u64>,
    window: Option<Window>,
}

struct Tracker<'a> {
    problem: &'a Problem<'a>,
    /// Every valid frame, also where memory limits a fit to passages.
    signals: &'a dyn Signals,
    fitter: Fitter,
    rate: f64,
    in_room: bool,
    /// The frames of the shortest stretch.
    least: u64,
}

/// The `whole` recording's outcome by `method`, or a tracked one if the options or the recording
/// call for that.
pub fn track(
    problem: &Problem,
    options: &Options,
    method: Method,
    whole: Outcome,
) -> Result<Outcome, FitError> {
    let (screened, forced) = (problem.screened, options.track == Track::On);
    let in_room = matches!(whole.kind, Kind::Room(_));
    let is_linear = matches!(whole.kind, Kind::Linear(_));
    let obstacles = [
        (
            whole.kind.close_microphones().is_some(),
            "each has a close microphone",
        ),
        (options.post_nonlinear, "the fit is post-nonlinear"),
        (!is_linear && !in_room, "this method gives one model"),
        (is_linear && whole.loadings.ncols() < 2, "there is only one"),
    ];
    if options.tracking_unless(&obstacles)?.track == Track::Off {
        return Ok(whole);
    }
    // Sensors' noise in a silence would look like another mixing. A room's hush may hide a move.
    let valid = (screened.screening).without(|cause| !in_room || !cause.is_quiet());
    let view = View::new(screened.recording, &screened.screening, valid.clone());
    let rate = problem.sample_rate.unwrap_or(0.0);
    let weights = whole.loadings.ncols().pow(2);
    let least = match in_room {
        true => (LEAST_SOUND_SECONDS * rate) as usize,
        false => ((LEAST_SECONDS * rate) as usize).max(FRAMES_A_WEIGHT * weights),
    };
    let tracker = Tracker {
        problem,
        signals: &view,
        fitter: Fitter {
            options: Options {
                method,
                ..options.clone()
            },
            conditions: Conditions {
                highpass: whole.highpass.map_or(Highpass::Off, Highpass::At),
                ..screened.conditions
            },
            names: problem.names.to_vec(),
            owned: Vec::new(),
            max_memory: problem.max_memory,
        },
        rate,
        in_room,
        least: least.max(LEAST_FRAMES) as u64,
    };
    let all = 0..valid.frames();
    if forced && all.end < 2 * tracker.least {
        let (frames, needed) = (all.end as usize, (2 * tracker.least) as usize);
        return Err(FitError::TooShort { frames, needed });
    }
    if !forced && all.end < FEWEST_STRETCHES * tracker.least {
        return Ok(whole);
    }
    let mut cuts = tracker.cuts(&all, &whole.kind, !forced)?;
    if forced && cuts.at.is_empty() {
        cuts.at.push(all.end / 2);
    }
    if cuts.at.is_empty() {
        return Ok(whole);
    }
    let mut parts = Vec::new();
    tracker.divide(all, cuts, &mut parts)?;
    tracker.join(parts, whole, &valid)
}

impl Tracker<'_> {
    fn select(&self, frames: &Range<u64>) -> Selection<'_> {
        Selection::new(self.signals, &Spans::from_iter([frames.clone()]))
    }

    /// The fit of `frames`, unless they hold too little to fit.
    fn fit(&self, frames: &Range<u64>, sources: Option<usize>) -> Result<Option<Window>, FitError> {
        let total = self.signals.frames() as u64;
        (self.problem.progress).report("tracking", frames.start, Some(total));
        match self.fitter.fit(&self.select(frames), sources) {
            Err(error @ (FitError::Read(_) | FitError::Memory { .. })) => Err(error),
            fitted => Ok(fitted.ok()),
        }
    }

    /// Where `frames` stop suiting `kind`. The `first` cut of all must be beyond doubt.
    fn cuts(&self, frames: &Range<u64>, kind: &Kind, first: bool) -> Result<Cuts, FitError> {
        let moments = survey(&self.select(frames), kind, self.rate)?;
        let [_, second, ..] = &moments[..] else {
            return Ok(Cuts::default());
        };
        let least = self.least.div_ceil(second.start) as usize;
        let totals = Totals::new(&moments, !self.in_room);
        let cut = totals
            .cut(0..moments.len(), least)
            .filter(|cut| match (self.in_room, first) {
                (true, _) => cut.evidence > ROOM_EVIDENCE,
                (false, true) => cut.evidence > FIRST_EVIDENCE && cut.size > LEAST_SIZE,
                (false, false) => cut.evidence > FURTHER_EVIDENCE,
            });
        let ends = |span: Range<usize>| vec![span.start, span.end];
        let in_room = |find: fn(&[Moment], usize) -> Option<Range<usize>>| {
            self.in_room.then(|| find(&moments, least))?.map(ends)
        };
        // Voices change outputs only at a cut, so a swap has the first say in where that is.
        let (cut, handover) = (cut.map(|cut| vec![cut.at]), in_room(change::handover));
        let is_counted = self.fitter.options.count() == Count::Auto;
        let sources = (handover.is_some() && is_counted).then(|| moments[0].powers.len() - 1);
        let places = in_room(change::swap)
            .or(cut)
            .or(handover)
            .into_iter()
            .flatten();
        let at = places.filter_map(|at| Some(frames.start + moments.get(at)?.start));
        Ok(Cuts {
            at: at.collect(),
            sources,
        })
    }

    /// Adds to `parts` the pieces of `frames` between `cuts`, each divided as far as it needs.
    fn divide(
        &self,
        frames: Range<u64>,
        cuts: Cuts,
        parts: &mut Vec<Part>,
    ) -> Result<(), FitError> {
        let edges = [frames.start]
            .into_iter()
            .chain(cuts.at)
            .chain([frames.end]);
        for frames in edges.tuple_windows().map(|(start, end)| start..end) {
            let is_divisible = frames.end - frames.start >= 2 * self.least;
            let window = if is_divisible {
                self.fit(&frames, cuts.sources)?
            } else {
                None
            };
            let mut inner = match &window {
                Some(window) if self.in_room || window.sources() > 1 => {
                    self.cuts(&frames, &window.outcome.kind, false)?
                }
                _ => Cuts::default(),
            };
            inner.sources = inner.sources.or(cuts.sources);
            match inner.at.is_empty() {
                true => parts.push(Part { frames, window }),
                false => self.divide(frames, inner, parts)?,
            }
        }
        Ok(())
    }

    /// One outcome for `parts` of the `valid` frames, in place of that for the `whole`.
    fn join(&self, parts: Vec<Part>, whole: Outcome, valid: &Spans) -> Result<Outcome, FitError> {
        let lengths = parts
            .iter()
            .map(|part| part.frames.end - part.frames.start)
            .collect_vec();
        let is_short = |length: u64| length < SHORT * self.least;
        let fade = |(&a, &b): (&u64, &u64)| match is_short(a) && is_short(b) {
            true => a.min(b) / 2,
            false => (self.least / BRIEF).min(a.min(b) / 2),
        };
        let fades = lengths.iter().tuple_windows().map(fade);
        let fades = [0].into_iter().chain(fades).chain([0]).collect_vec();
        // A short stretch may miss a talker, or hear one who walks as two.
        let long = parts
            .iter()
            .zip(&lengths)
            .filter(|&(_, &length)| !is_short(length));
        let counted = long
            .filter_map(|(part, _)| Some(part.window.as_ref()?.sources()))
            .max();
        let sources = counted
            .filter(|_| self.in_room)
            .unwrap_or(whole.loadings.ncols());

        let mut fitted = Vec::new();
        for (Part { frames, window }, fades) in parts.into_iter().zip(fades.windows(2)) {
            let more = |fade: u64| if fade > self.least / BRIEF { fade } else { 0 };
            let wider = frames.start - more(fades[0])..frames.end + more(fades[1]);
            let window = match window.filter(|w| w.sources() == sources && wider == frames) {
                Some(window) => Some(window),
                None => self.fit(&wider, Some(sources))?,
            };
            // The stretch before takes over frames that hold too little to fit.
            fitted.extend(window.map(|window| (frames, fades[0], window)));
        }
        let length = |frames: &Range<u64>| frames.end - frames.start;
        let Some(longest) = fitted.iter().position_max_by_key(|part| length(&part.0)) else {
            return Ok(whole);
        };

        let (mut identities, mut stretches) = (Identities::new(sources), Vec::new());
        let (mean, mut described) = (whole.kind.separation().origin().to_vec(), None);
        for (index, (frames, fade, window)) in fitted.into_iter().enumerate() {
            let mut kind = window.outcome.kind.clone();
            let timbres = timbres(&self.select(&frames), &kind, self.rate)?;
            let places = identities.place(&kind, self.rate, &timbres);
            identities.remember(1.0, &places, &timbres);
            identities.level(&mut kind, &places, &self.problem.screened.axes.deviations);
            if let Kind::Linear(linear) = &mut kind {
                linear.mean.clone_from(&mean);
            }
            let first = valid.select(&Spans::from_iter([frames])).iter().next();
            let (start, fade) = first
                .filter(|_| index > 0)
                .map_or((0, 0), |span| (span.start, fade));
            stretches.push(Stretch {
                start,
                fade,
                places,
                kind,
            });
            described = described.or((index == longest).then_some(window.outcome));
        }

        // The longest stretch describes the sources, and so gives them their order.
        let (mut outcome, order) = (
            described.expect("one is longest"),
            stretches[longest].places.clone(),
        );
        for place in stretches.iter_mut().flat_map(|stretch| &mut stretch.places) {
            *place = order
                .iter()
                .position(|own| own == place)
                .expect("every output has a source");
        }
        let is_choice = |finding: &Finding| finding.code() == "method";
        outcome
            .findings
            .splice(0..0, whole.findings.into_iter().filter(is_choice));
        outcome.kind = Kind::Tracked(Tracked {
            mean,
            frames: self.problem.screened.screening.frames,
            stretches,
        });
        Ok(outcome)
    }
}
