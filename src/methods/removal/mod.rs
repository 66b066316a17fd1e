//! Taking sources out of a recording: which ones follow a channel, and what to subtract.
//!
//! The recording is never rebuilt from the sources that stay, which would lose whatever the model
//! does not hold. Each chosen source is subtracted, less its offset and drift.

mod background;
mod baseline;
mod glitches;
mod like;
mod stages;
mod traces;

use nalgebra::{DMatrix, DVector};

pub use like::{Match, Reference};
pub use traces::{Gatherer, Traces};

use self::background::Background;
use self::baseline::Baseline;
use self::stages::{Chain, Mixed, Remainder, Rows};
use super::FitError;
use crate::model::{Kind, Model};
use crate::recording::{Operator, Projection, Stream};

/// How a model's sources reach its channels.
#[derive(Clone, Copy)]
enum Paths<'a> {
    Matrix(&'a DMatrix<f64>),
    Room(&'a crate::model::room::Room),
}

impl<'a> Paths<'a> {
    fn of(model: &'a Model) -> Result<Self, FitError> {
        if let Kind::Linear(linear) = &model.kind {
            return Ok(Self::Matrix(&linear.mixing));
        }
        if let Kind::Noisy(noisy) = &model.kind {
            return Ok(Self::Matrix(&noisy.mixing));
        }
        if let Kind::Room(room) = &model.kind {
            return Ok(Self::Room(room));
        }
        Err(FitError::Unsuitable(format!(
            "the sources of this {} model cannot be subtracted from the channels. Clean with a \
             linear, noisy or room model, or write the sources with `ica separate`",
            model.method
        )))
    }
}

/// What is subtracted of one source.
#[derive(Clone, Default)]
struct Part {
    source: usize,
    offset: f64,
    drift: Option<Baseline>,
    /// What is left in the recording, if the source comes in bursts.
    background: Option<Background>,
}

/// What to take off each channel of a model.
pub struct Correction<'a> {
    model: &'a Model,
    paths: Paths<'a>,
    parts: Vec<Part>,
    /// The jump in each source that marks a glitch, if there are any.
    glitch_limits: Option<Vec<f32>>,
}

impl<'a> Correction<'a> {
    /// Takes nothing yet. Fails for a model whose sources do not add up to its channels.
    pub fn new(model: &'a Model) -> Result<Self, FitError> {
        Ok(Self {
            model,
            paths: Paths::of(model)?,
            parts: Vec::new(),
            glitch_limits: None,
        })
    }

    /// Takes `source` just as the model gives it, as suits sound.
    pub fn take_as_it_is(&mut self, source: usize) {
        self.parts.push(Part {
            source,
            ..Part::default()
        });
    }

    /// Takes `source` less the offset and drift that it has in `traces`. Unless it is to go
    /// `whole`, a source that comes in bursts leaves its background, and the answer is true.
    /// `hum_hidden` says that its bursts were found under mains hum.
    pub fn take(&mut self, source: usize, traces: &Traces, whole: bool, hum_hidden: bool) -> bool {
        if matches!(self.paths, Paths::Room(_)) {
            self.take_as_it_is(source);
            return false;
        }
        self.glitch_limits.clone_from(&traces.glitch_limits);
        let (trace, second) = (traces.source(source), traces.second);
        let level = |drift: Option<Baseline>, middle: fn(&[f32]) -> f64| match drift {
            Some(drift) => (0.0, drift.subtracted_from(trace)),
            None => {
                let offset = middle(trace);
                (offset, trace.iter().map(|x| x - offset as f32).collect())
            }
        };
        let drift = traces.drifts.then(|| Baseline::under_bursts(second));
        let (offset, levelled) = level(drift, |trace| quantile(trace.to_vec(), 0.5).into());
        let bursts = background::has_bursts(&levelled, second)
            || hum_hidden && background::has_bursts(&traces.without_hum(&levelled), second);
        let spared = bursts && !whole;
        self.parts.push(match (bursts, traces.drifts) {
            (true, _) => Part {
                source,
                offset,
                drift,
                background: spared.then(|| Background::of(&levelled, second)),
            },
            (false, true) => Part {
                source,
                drift: Some(Baseline::under_steady(trace, second)),
                ..Part::default()
            },
            (false, false) => Part {
                source,
                offset: mean(trace),
                ..Part::default()
            },
        });
        spared
    }

    /// The work that turns channels, less the model's origin, into what each must lose.
    pub fn operator(&self) -> Operator {
        let chosen: Vec<usize> = self.parts.iter().map(|part| part.source).collect();
        let mixing = match self.paths {
            Paths::Room(room) => return room.images(&chosen),
            Paths::Matrix(mixing) => mixing,
        };
        let Operator::Instant(sources) = self.model.kind.separation().operator() else {
            unreachable!("a model with one mixing matrix needs no memory")
        };
        let needs_memory = |part: &Part| part.drift.is_some() || part.background.is_some();
        if self.glitch_limits.is_none() && !self.parts.iter().any(needs_memory) {
            let mut weights = DMatrix::zeros(mixing.nrows(), mixing.ncols());
            let mut offsets = DVector::zeros(mixing.ncols());
            for part in &self.parts {
                weights.set_column(part.source, &mixing.column(part.source));
                offsets[part.source] = part.offset;
            }
            let mixing = Projection::centred(&weights, &offsets);
            return Operator::Instant(Box::new(Mixed { sources, mixing }));
        }
        let stages = |part: &Part| {
            let drift = part.drift.map(Baseline::stream);
            let background = part.background.as_ref().map(Background::stream);
            let stages: Vec<Box<dyn Stream>> = drift.into_iter().chain(background).collect();
            (part.source, part.offset as f32, Chain::new(stages))
        };
        Operator::Stream(Box::new(Rows::new(
            sources,
            self.glitch_limits.clone().map(glitches::Bridge::new),
            self.parts.iter().map(stages).collect(),
            Projection::new(&mixing.select_columns(&chosen)),
        )))
    }

    /// The work that turns channels into cleaned channels.
    pub fn remainder(&self) -> Operator {
        Operator::Stream(Box::new(Remainder::new(self.operator())))
    }
}

/// The value that `share` of `values` are under. There must be some.
fn quantile(mut values: Vec<f32>, share: f64) -> f32 {
    let rank = (values.len() as f64 * share) as usize;
    *values.select_nth_unstable_by(rank, f32::total_cmp).1
}

fn mean(values: &[f32]) -> f64 {
    values.iter().copied().map(f64::from).sum::<f64>() / values.len() as f64
}
