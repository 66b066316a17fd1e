//! Live separation by a matrix, which has no lag.

use std::sync::Arc;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::adapting::{Adapting, Response, Schedule};
use super::tutor::{Learner, Progress, Tutor};
use super::{Goal, Start};
use crate::methods::FitError;
use crate::methods::identity::{Identities, Timbre};
use crate::methods::window::Fitter;
use crate::model::Kind;
use crate::recording::{Block, Projection, Stored, Stream};

/// A fit sees this many seconds, and so many frames for each weight, within these limits.
const WINDOW_SECONDS: f64 = 8.0;
const FRAMES_A_WEIGHT: usize = 50;
const WINDOW_FRAMES: [usize; 2] = [1536, 1 << 15];
/// Fits begin this many times a window, but no more often than twice a second.
const FITS_A_WINDOW: usize = 12;
/// The offsets and the timbres are averaged over this many fits.
const MEMORY: f64 = 90.0;

/// The frames that a fit of `sources` sees.
pub fn window(sources: usize, rate: Option<f64>) -> usize {
    let frames = (WINDOW_SECONDS * rate.unwrap_or(0.0)) as usize;
    let frames = frames.max(FRAMES_A_WEIGHT * sources * sources);
    frames.clamp(WINDOW_FRAMES[0], WINDOW_FRAMES[1])
}

/// Fits a matrix, and keeps its outputs in their places.
struct Matrices {
    fitter: Fitter,
    outputs: usize,
    goal: Goal,
    identities: Identities,
    /// The channels' offsets, and how many fits they are the mean of.
    mean: DVector<f64>,
    fits: f64,
}

/// The rows of a linear model's unmixing, in their `places` among `outputs`.
fn placed(kind: &Kind, places: &[usize], outputs: usize) -> DMatrix<f64> {
    let Kind::Linear(linear) = kind else {
        unreachable!("the method is a linear one");
    };
    let mut weights = DMatrix::zeros(outputs, linear.mean.len());
    for (row, &place) in linear.unmixing.row_iter().zip(places) {
        weights.set_row(place, &row);
    }
    weights
}

/// A matrix that gives sources, or else what to take off the channels.
struct Lesson {
    matrix: Projection,
    takes: bool,
}

impl Lesson {
    /// That of a linear model, whose sources have these `places` among `outputs`.
    fn of(kind: &Kind, places: &[usize], outputs: usize, goal: &Goal, mean: &DVector<f64>) -> Self {
        let (matrix, takes) = match (goal, kind) {
            (Goal::Images(chosen), Kind::Linear(linear)) => {
                let taken = places
                    .iter()
                    .positions(|place| chosen.contains(place))
                    .collect_vec();
                (
                    linear.mixing.select_columns(&taken) * linear.unmixing.select_rows(&taken),
                    true,
                )
            }
            _ => (placed(kind, places, outputs), false),
        };
        let matrix = Projection::centred(&matrix, mean);
        Self { matrix, takes }
    }
}

impl Response for Lesson {
    fn respond(&mut self, frames: &Block, valid: &[bool]) -> Block {
        let mut answer = self.matrix.of(frames);
        // A cleaning leaves dropouts as they were.
        for frame in valid.iter().positions(|&valid| self.takes && !valid) {
            answer.rows_mut().for_each(|row| row[frame] = 0.0);
        }
        answer
    }
}

impl Learner for Matrices {
    type Past = Block;
    type Lesson = Lesson;

    fn learn(&mut self, past: Block) -> Result<Lesson, FitError> {
        let window = self.fitter.fit(&Stored::split(&past), None)?;
        let own = (0..window.sources()).collect_vec();
        let mut kind = window.outcome.kind;
        let mean = DVector::from_column_slice(kind.separation().origin());
        let sources = Projection::centred(&placed(&kind, &own, own.len()), &mean).of(&past);
        let timbres = Timbre::of_sensors(&sources);

        let places = self.identities.place(&kind, 0.0, &timbres);
        let fresh = timbres
            .iter()
            .map(|timbre| timbre.scaled(1.0 / FITS_A_WINDOW as f64));
        (self.identities).remember(1.0 - MEMORY.recip(), &places, &fresh.collect_vec());
        self.identities
            .level(&mut kind, &places, &window.deviations);
        self.fits = MEMORY.min(self.fits + 1.0);
        self.mean = self.mean.lerp(&mean, self.fits.recip());
        Ok(Lesson::of(
            &kind,
            &places,
            self.outputs,
            &self.goal,
            &self.mean,
        ))
    }
}

/// The stream for `outputs` sources, by the linear method of `fitter`.
pub fn stream(
    fitter: Fitter,
    outputs: usize,
    goal: Goal,
    start: Option<Start>,
    progress: Arc<Progress>,
) -> Box<dyn Stream> {
    let (channels, rate) = (fitter.names.len(), fitter.conditions.sample_rate);
    let (window, mut identities) = (window(outputs, rate), Identities::new(outputs));
    let (mean, takes) = (DVector::zeros(channels), goal != Goal::Sources);
    let first = match &start {
        Some(Start { kind, places }) => {
            identities.start(kind, 0.0, places);
            Lesson::of(kind, places, outputs, &goal, &mean)
        }
        None => Lesson {
            matrix: Projection::new(&match takes {
                true => DMatrix::zeros(channels, channels),
                false => DMatrix::identity(outputs, channels),
            }),
            takes,
        },
    };
    let half_period = (window / FITS_A_WINDOW / 2).max((rate.unwrap_or(0.0) / 4.0) as usize) as u64;
    let schedule = Schedule {
        window,
        // A model that was given is better than a fit of a few frames.
        least: if start.is_some() { window } else { window / 6 },
        half_period,
        rehearsal: 0,
        fade: half_period,
    };
    let matrices = Matrices {
        fitter,
        outputs,
        goal,
        identities,
        mean,
        fits: 0.0,
    };
    Adapting::stream(Tutor::new(matrices, progress), schedule, channels, first)
}
