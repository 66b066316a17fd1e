//! Taking sources out of a recording: which ones follow a channel, and what to subtract.
//!
//! The recording is never rebuilt from the sources that stay, which would lose whatever the model
//! does not hold. Each chosen source is subtracted, less its offset and drift.

mod background;
mod baseline;

mod hum;
mod like;
mod smoother;
mod stages;
mod traces;

use std::collections::BTreeMap;
use std::sync::Arc;

use nalgebra::{DMatrix, DVector};

pub use like::{Match, Reference};
pub use traces::{Gatherer, Traces};

use self::background::Background;
use self::baseline::Baseline;
use self::smoother::Smoother;
use self::stages::{Chain, Mixed, Remainder, Rows};
use crate::entropy::average;
use crate::methods::FitError;
use crate::model::room::Room;
use crate::model::{Kind, Model};
use crate::recording::{Operator, Projection, Stream};

/// How a model's sources reach its channels.
#[derive(Clone, Copy)]
enum Paths<'a> {
    Matrix(&'a DMatrix<f64>),
    Room(&'a Room),
}

impl<'a> Paths<'a> {
    fn of(kind: &'a Kind) -> Result<Self, FitError> {
        let is_distorted = !kind.separation().curves().is_empty();
        match kind {
            Kind::Linear(linear) => Ok(Self::Matrix(&linear.mixing)),
            Kind::Noisy(noisy) => Ok(Self::Matrix(&noisy.mixing)),
            Kind::Sparse(sparse) if !is_distorted => Ok(Self::Matrix(&sparse.mixing)),
            Kind::Panned(panned) if !is_distorted => Ok(Self::Matrix(&panned.mixing)),
            Kind::LeastL1(least) if !is_distorted => Ok(Self::Matrix(&least.mixing)),
            Kind::Room(room) => Ok(Self::Room(room)),
            Kind::Tracked(_) => Err(FitError::TrackedModel),
            _ => Err(FitError::NotAdditive),
        }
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
#[derive(Clone)]
pub struct Correction {
    kind: Kind,
    parts: Vec<Part>,
    /// For the sources that have hum to leave behind.
    smoothers: BTreeMap<usize, Smoother>,
    /// What makes the whole correction, if that is not by sources.
    given: Option<Arc<dyn Fn() -> Operator + Send + Sync>>,
}

impl Correction {
    /// Takes nothing yet. Fails for a model whose sources do not add up to its channels.
    pub fn new(model: &Model) -> Result<Self, FitError> {
        Paths::of(&model.kind)?;
        Ok(Self {
            kind: model.kind.clone(),
            parts: Vec::new(),
            smoothers: BTreeMap::new(),
            given: None,
        })
    }

    /// Takes whatever the work of `make` gives.
    pub fn given(model: &Model, make: impl Fn() -> Operator + Send + Sync + 'static) -> Self {
        Self {
            given: Some(Arc::new(make)),
            ..Self::new(model).expect("sound is cleaned by an additive model")
        }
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
        if matches!(self.kind, Kind::Room(_)) {
            self.take_as_it_is(source);
            return false;
        }

        let (trace, second) = (traces.source(source), traces.second);
        let drifts = traces.drifts && !baseline::is_switched(trace, second);
        let steady = drifts.then(|| Baseline::under_steady(trace, second));
        let drift = drifts.then(|| Baseline::under_bursts(second));
        let offset = drift.map_or_else(|| quantile(trace.to_vec(), 0.5), |_| 0.0);
        let levelled = match drift {
            Some(drift) => drift.subtracted_from(trace),
            None => trace.iter().map(|x| x - offset).collect(),
        };
        let has_bursts = |trace: &[f32]| {
            background::has_bursts(trace, second)
                || hum_hidden && background::has_bursts(&traces.without_hum(trace), second)
        };
        // The quick baseline follows a slow wave, and leaves only its edges, which look like
        // bursts.
        let wave = steady.filter(|steady| steady.spans_a_wave());
        let bursts = has_bursts(&levelled)
            && wave.is_none_or(|steady| has_bursts(&steady.subtracted_from(trace)));
        let spared = bursts && !whole;
        self.parts.push(match bursts {
            true => Part {
                source,
                offset: offset.into(),
                drift,
                background: spared.then(|| Background::of(&levelled, second)),
            },
            false => Part {
                source,
                offset: steady.map_or_else(|| mean(trace), |_| 0.0),
                drift: steady,
                background: None,
            },
        });
        spared
    }

    /// The work that turns channels, less the model's origin, into what each must lose.
    pub fn operator(&self) -> Operator {
        if let Some(make) = &self.given {
            return make();
        }
        let chosen: Vec<usize> = self.parts.iter().map(|part| part.source).collect();
        let mixing = match Paths::of(&self.kind).expect("`new` has checked them") {
            Paths::Room(room) => return room.images(&chosen),
            Paths::Matrix(mixing) => mixing,
        };
        let needs_memory = |part: &Part| {
            part.drift.is_some()
                || part.background.is_some()
                || self.smoothers.contains_key(&part.source)
        };
        let is_plain = !self.parts.iter().any(needs_memory);
        let sources = match self.kind.separation().operator() {
            _ if chosen.is_empty() => {
                let nothing = DMatrix::zeros(mixing.nrows(), mixing.nrows());
                return Operator::Instant(Box::new(Projection::new(&nothing)));
            }
            Operator::Instant(sources) if is_plain => {
                let mut weights = DMatrix::zeros(mixing.nrows(), mixing.ncols());
                let mut offsets = DVector::zeros(mixing.ncols());
                for part in &self.parts {
                    weights.set_column(part.source, &mixing.column(part.source));
                    offsets[part.source] = part.offset;
                }
                let mixing = Projection::centred(&weights, &offsets);
                return Operator::Instant(Box::new(Mixed { sources, mixing }));
            }
            sources => sources,
        };
        let stages = |part: &Part| {
            let drift = part.drift.map(Baseline::stream);
            let background = part.background.as_ref().map(Background::stream);
            let smoother = self.smoothers.get(&part.source).cloned();
            let smoother = smoother.map(|smoother| Box::new(smoother) as Box<dyn Stream>);
            let stages = [smoother, drift, background]
                .into_iter()
                .flatten()
                .collect();
            (part.source, part.offset as f32, Chain::new(stages))
        };
        Operator::Stream(Box::new(Rows::new(
            sources,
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
    crate::numeric::quantile::quantile(&mut values, share)
}

fn mean(values: &[f32]) -> f64 {
    average(values, |value| value)
}
