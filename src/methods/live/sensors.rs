//! Live separation by a matrix, which has no lag.

use std::collections::VecDeque;
use std::sync::Arc;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::Start;
use super::tutor::{Learner, Progress, Tutor};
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

impl Learner for Matrices {
    type Past = Block;
    type Lesson = Projection;

    fn learn(&mut self, past: Block) -> Result<Projection, FitError> {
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
        Ok(Projection::centred(
            &placed(&kind, &places, self.outputs),
            &self.mean,
        ))
    }
}

/// The stream for `outputs` sources, by the linear method of `fitter`.
pub fn stream(
    fitter: Fitter,
    outputs: usize,
    start: Option<Start>,
    progress: Arc<Progress>,
) -> Box<dyn Stream> {
    let (channels, rate) = (fitter.names.len(), fitter.conditions.sample_rate);
    let (window, mut identities) = (window(outputs, rate), Identities::new(outputs));
    let mut weights = DMatrix::identity(outputs, channels);
    if let Some(Start { kind, places }) = &start {
        identities.start(kind, 0.0, places);
        weights = placed(kind, places, outputs);
    }
    let matrices = Matrices {
        fitter,
        outputs,
        identities,
        mean: DVector::zeros(channels),
        fits: 0.0,
    };
    Box::new(Adapting {
        tutor: Tutor::new(matrices, progress),
        past: vec![VecDeque::new(); channels],
        window,
        // A model that was given is better than a fit of a few frames.
        least: if start.is_some() { window } else { window / 6 },
        half_period: (window / FITS_A_WINDOW / 2).max((rate.unwrap_or(0.0) / 4.0) as usize) as u64,
        is_new: false,
        current: Projection::new(&weights),
        fading: None,
        taken: 0,
    })
}

/// Applies the latest matrix. A fit begins with each period and takes over half way through it.
struct Adapting {
    tutor: Tutor<Matrices>,
    /// The last `window` frames, of which a fit needs `least`.
    past: Vec<VecDeque<f32>>,
    window: usize,
    least: usize,
    half_period: u64,
    /// Whether `past` has changed since a fit began.
    is_new: bool,
    current: Projection,
    /// The matrix before it, for the half period in which it fades out.
    fading: Option<Projection>,
    taken: u64,
}

impl Adapting {
    /// Keeps the frames of `piece`, but for dropouts, in which every channel is zero or frozen.
    fn keep(&mut self, piece: &Block) {
        for frame in 0..piece.frames() {
            let values = || piece.rows().map(|row| row[frame]);
            let is_frozen = values()
                .zip(&self.past)
                .all(|(x, past)| past.back() == Some(&x));
            if is_frozen || values().all(|x| x == 0.0) || values().any(f32::is_nan) {
                continue;
            }
            self.is_new = true;
            for (past, value) in self.past.iter_mut().zip(values()) {
                past.drain(..(past.len() + 1).saturating_sub(self.window));
                past.push_back(value);
            }
        }
    }

    fn turn(&mut self) {
        self.fading = None;
        if !self.taken.is_multiple_of(2 * self.half_period) {
            let lesson = self.tutor.collect(self.taken);
            self.fading = lesson.map(|lesson| std::mem::replace(&mut self.current, lesson));
        } else if self.past[0].len() >= self.least && std::mem::take(&mut self.is_new) {
            let rows = self.past.iter_mut().map(|past| &*past.make_contiguous());
            self.tutor.begin(Block::from_rows(&rows.collect_vec()));
        }
    }
}

impl Stream for Adapting {
    fn push(&mut self, input: &Block, output: &mut Block) {
        let (mut piece, mut made, mut done) = (Block::default(), Vec::new(), 0);
        while done < input.frames() {
            let phase = self.taken % self.half_period;
            if phase == 0 {
                self.turn();
            }
            let frames = done..input
                .frames()
                .min(done + (self.half_period - phase) as usize);
            piece.gather(input, &[frames]);
            self.keep(&piece);
            let mut sources = self.current.of(&piece);
            if let Some(fading) = &self.fading {
                for (new, old) in sources.rows_mut().zip(fading.of(&piece).rows()) {
                    for ((new, old), phase) in new.iter_mut().zip(old).zip(phase..) {
                        *new = old + (*new - old) * (phase as f32 / self.half_period as f32);
                    }
                }
            }
            made.push(sources);
            (done, self.taken) = (done + piece.frames(), self.taken + piece.frames() as u64);
        }
        *output = Block::joined(&made);
    }

    fn finish(&mut self, output: &mut Block) {
        output.truncate(0);
    }
}
