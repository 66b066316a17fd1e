//! Eye artefacts, taken out of EEG as it arrives, with no lag.
//!
//! The usual cleaning runs on the recent past, on another thread. Regression then finds the spatial
//! filters that imitate what it took. Their outputs go where they stand out from what that cleaning
//! left, so that the brain signal in them stays between blinks.

use std::collections::VecDeque;
use std::sync::Arc;

use itertools::Itertools;
use nalgebra::DMatrix;

use super::eyes::FIELDS;
use super::sieve::solved;
use super::{Examined, Excerpt, Gatherer, Plan, Scalp, Wanted, products, through};
use crate::dsp::filter::HighPass;
use crate::methods::live::{
    self, Adapting, Feed, Learner, Live, Progress, Record, Response, Schedule, Tutor,
};
use crate::methods::{self, FitError, Options, Problem, Track};
use crate::model::apply::Shift;
use crate::model::{Label, Model};
use crate::numeric::quantile::median;
use crate::preprocess::Conditions;
use crate::recording::{Block, Description, Projection, Silent, Stored};

/// A fit sees up to this many seconds, and needs the second many.
const PAST_SECONDS: [f64; 2] = [120.0, 15.0];
/// One begins this often, and takes over half way to the next, in a fade of the second length.
const PERIOD_SECONDS: [f64; 2] = [8.0, 0.5];
/// Eyes are slow, so the past is studied at between this rate and twice it.
const STUDIED_RATE: f64 = 100.0;
/// A fit holds about this many copies of the past.
const COPIES: usize = 16;
/// The regression leaves out drift, which is under this frequency.
const DRIFT_HERTZ: f64 = 0.3;
/// A field of the eyes counts if it has this share of the strongest one's power.
const LEAST_FIELD: f64 = 0.01;
/// An output rests at its median over this many seconds, of which this many values are kept.
const REST_SECONDS: f64 = 10.0;
const REST_VALUES: usize = 200;
/// This many times its background stays. A Gaussian's median deviation squared is 0.455 of that.
const MARGIN: f32 = 2.0;
const MEDIAN_SQUARE: f32 = 0.455;
/// Its power falls by 1/e in this many seconds, so that a blink's tail goes too.
const RELEASE_SECONDS: f64 = 0.15;

/// The fields of the eyes.
#[derive(Clone)]
struct Fields {
    /// A row a field, and a column a channel.
    filters: DMatrix<f64>,
    /// A column a field.
    patterns: DMatrix<f64>,
    /// The power in each filter's output that the usual cleaning left, if it has run.
    left: Vec<Option<f32>>,
}

impl Fields {
    fn none(channels: usize) -> Self {
        Self {
            filters: DMatrix::zeros(0, channels),
            patterns: DMatrix::zeros(channels, 0),
            left: Vec::new(),
        }
    }

    /// Those of the sources that `model` labels as eyes.
    fn labelled(model: &Model) -> Option<Self> {
        let (linear, sources) = (model.linear()?, model.sources.iter());
        let eyes = sources
            .positions(|source| source.label == Some(Label::Eye))
            .collect_vec();
        Some(Self {
            filters: linear.unmixing.select_rows(&eyes),
            patterns: linear.mixing.select_columns(&eyes),
            left: vec![None; eyes.len()],
        })
    }

    /// Those that give from the channels of `excerpt` most nearly what was `taken` of them.
    fn imitating(excerpt: Excerpt, mut taken: Block) -> Self {
        let (mut channels, rate) = (excerpt.channels, excerpt.second);
        let [common, own] = [1, -1]
            .map(|power| DMatrix::from_diagonal(&excerpt.units.map(|unit| unit.powi(power))));
        let frames = channels.frames();
        for block in [&mut channels, &mut taken] {
            HighPass::new(DRIFT_HERTZ / rate).apply(block, 0..frames);
        }
        let axes = (&common * products(&taken, &taken) * &common).symmetric_eigen();
        let powers = &axes.eigenvalues;
        let strong = (0..powers.len()).filter(|&axis| powers[axis] > LEAST_FIELD * powers.max());
        let strong = strong.sorted_by(|&a, &b| powers[b].total_cmp(&powers[a]));
        let patterns = axes
            .eigenvectors
            .select_columns(&strong.take(FIELDS).collect_vec());
        let waves = Projection::new(&patterns.tr_mul(&common)).of(&taken);
        // The ridge is what the rounding of `f32` sums calls for.
        let mut covariance = products(&channels, &channels);
        covariance.set_diagonal(&(covariance.diagonal() * (1.0 + 1e-4)));
        let filters = solved(covariance, &products(&channels, &waves)).transpose();
        let mut rest = Projection::new(&filters).of(&channels);
        rest.subtract(&waves);
        let left = products(&rest, &rest).diagonal() / frames as f64;
        Self {
            filters,
            patterns: own * patterns,
            left: left.iter().map(|&power| Some(power as f32)).collect(),
        }
    }
}

/// Turns one filter's output into the part of it that is the eyes'.
#[derive(Clone, Default)]
struct Gate {
    recent: VecDeque<f32>,
    rest: f32,
    floor: f32,
    power: f32,
}

impl Gate {
    /// Takes `value` among the recent ones. Its background is the power `left`, or else their spread.
    fn remember(&mut self, value: f32, left: Option<f32>) {
        if self.recent.len() == REST_VALUES {
            self.recent.pop_front();
        }
        self.recent.push_back(value);
        let mut values = Vec::from_iter(self.recent.iter().copied());
        self.rest = median(&mut values);
        values
            .iter_mut()
            .for_each(|value| *value = (*value - self.rest).powi(2));
        self.floor = MARGIN * left.unwrap_or_else(|| median(&mut values) / MEDIAN_SQUARE);
    }

    fn pass(&mut self, value: f32, decay: f32) -> f32 {
        let wave = value - self.rest;
        self.power = (wave * wave).max(decay * self.power);
        if self.power > self.floor {
            wave * (1.0 - self.floor / self.power)
        } else {
            0.0
        }
    }
}

/// What takes the eyes out, frame by frame.
struct Remover {
    filters: Projection,
    patterns: Projection,
    gates: Vec<(Gate, Option<f32>)>,
    /// The valid frames so far, and from one remembered value to the next.
    heard: usize,
    step: usize,
    decay: f32,
}

impl Remover {
    fn new(fields: &Fields, rate: f64) -> Self {
        // A projection needs an input.
        let count = fields.left.len().max(1);
        Self {
            filters: Projection::new(&fields.filters.clone().resize_vertically(count, 0.0)),
            patterns: Projection::new(&fields.patterns.clone().resize_horizontally(count, 0.0)),
            gates: fields
                .left
                .iter()
                .map(|&left| (Gate::default(), left))
                .collect(),
            heard: 0,
            step: ((REST_SECONDS * rate) as usize / REST_VALUES).max(1),
            decay: (-1.0 / (RELEASE_SECONDS * rate)).exp() as f32,
        }
    }
}

impl Response for Remover {
    fn respond(&mut self, frames: &Block, valid: &[bool]) -> Block {
        let mut waves = self.filters.of(frames);
        for (row, (gate, left)) in waves.rows_mut().zip(&mut self.gates) {
            let mut heard = self.heard;
            for (value, &valid) in row.iter_mut().zip(valid) {
                if valid && heard.is_multiple_of(self.step) {
                    gate.remember(*value, *left);
                }
                heard += usize::from(valid);
                *value = if valid {
                    gate.pass(*value, self.decay)
                } else {
                    0.0
                };
            }
        }
        self.heard += valid.iter().filter(|&&valid| valid).count();
        self.patterns.of(&waves)
    }
}

/// Cleans the past, and has filters imitate the result.
struct Teacher {
    feed: Feed,
    options: Options,
    /// That of the channels in use, at the rate at which they are studied.
    description: Description,
    scalp: Scalp,
    /// The stream's rate, and its frames in each that is studied.
    rate: f64,
    step: usize,
    /// The latest that were found. They outlast a time without blinks.
    fields: Fields,
}

impl Teacher {
    /// The valid frames of `past`, and what the usual cleaning takes of the eyes in them, if any.
    fn clean(&self, past: &Block) -> Result<Option<(Excerpt, Block)>, FitError> {
        let (signals, memory) = (Stored::split(past), self.feed.max_memory);
        let (sample_rate, all) = (
            self.description.sample_rate,
            Vec::from_iter(0..past.channels()),
        );
        let conditions = Conditions {
            sample_rate,
            highpass: methods::highpass(&self.options, sample_rate)?,
            ..Conditions::default()
        };
        let screened = methods::screen_window(&signals, conditions, &self.options, memory)?;
        let problem = Problem::new(&screened, &self.feed.names, &Silent, memory);
        let model = methods::fit(&problem, &self.options, &self.description, None)?;

        let (mut centred, screening) = (Block::default(), &screened.screening);
        Shift::new(&signals, model.kind.separation().origin()).apply(past, &mut centred);
        let mut gatherer = Gatherer::new(
            screening,
            [all.len(), 0],
            [past.frames() as u64; 2],
            sample_rate,
            memory,
        );
        gatherer.push(&screening.levelled(centred), std::iter::empty());
        let excerpt = gatherer.finish(&model, &self.description, [&[], &all])?;
        let examined = Examined::new(&model, &excerpt, Some(&self.scalp), false);
        let labels = examined
            .labels()
            .into_iter()
            .map(|(label, _)| label)
            .collect_vec();
        let wanted = Wanted {
            labelled: labels
                .iter()
                .positions(|&label| label == Label::Eye)
                .collect(),
            labels,
            ..Wanted::default()
        };
        let taken =
            Plan::learn(&examined, wanted).map(|plan| through(plan.operator(), &excerpt.channels));
        Ok(taken.map(|taken| (excerpt, taken)))
    }
}

impl Learner for Teacher {
    type Past = Block;
    type Lesson = Remover;

    fn learn(&mut self, past: Block) -> Result<Remover, FitError> {
        let past = past.decimated(&Vec::from_iter(0..past.channels()), self.step);
        if let Some((excerpt, taken)) = self.clean(&past)? {
            self.fields = Fields::imitating(excerpt, taken);
        }
        Ok(Remover::new(&self.fields, self.rate))
    }
}

/// The stream that gives what each channel of `feed` must lose to be free of the eyes. The channels
/// have this `description` and `scalp`. The eyes of a `model` serve until the first fit.
pub fn without_eyes(
    feed: Feed,
    mut description: Description,
    scalp: Scalp,
    options: &Options,
    model: Option<&Model>,
) -> Result<Live, FitError> {
    live::check(options)?;
    let (channels, needed_by) = (feed.names.len(), "recognising artefacts");
    let rate = feed
        .sample_rate
        .ok_or(FitError::NoSampleRate { needed_by })?;
    let (step, frames) = (((rate / STUDIED_RATE) as usize).max(1), |seconds: f64| {
        (seconds * rate) as usize
    });
    description.sample_rate = Some(rate / step as f64);
    let a_frame = size_of::<f32>() * channels * (3 + COPIES.div_ceil(step));
    let [most, least] = PAST_SECONDS.map(frames);
    let window = (feed.max_memory as usize / a_frame).clamp(least, most);
    let schedule = Schedule {
        window,
        // A model that was given is better than a fit of a few blinks.
        least: if model.is_some() { window / 2 } else { least },
        half_period: frames(PERIOD_SECONDS[0] / 2.0) as u64,
        rehearsal: frames(REST_SECONDS),
        fade: frames(PERIOD_SECONDS[1]) as u64,
    };
    let refusal = FitError::NotLive("a model of EEG that is not linear");
    let mut fields = model
        .map_or(Some(Fields::none(channels)), Fields::labelled)
        .ok_or(refusal)?;
    scalp
        .others
        .iter()
        .for_each(|&row| fields.patterns.fill_row(row, 0.0));
    let (first, progress) = (
        Remover::new(&fields, rate),
        Arc::new(Progress::new(Some(rate), model.is_some())),
    );
    let teacher = Teacher {
        feed,
        options: Options {
            track: Track::Off,
            ..options.clone()
        },
        description,
        scalp,
        rate,
        step,
        fields,
    };
    Ok(Live {
        origin: vec![0.0; channels],
        outputs: channels,
        stream: Adapting::stream(
            Tutor::new(teacher, progress.clone()),
            schedule,
            channels,
            first,
        ),
        record: Record(progress),
    })
}
