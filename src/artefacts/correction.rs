//! What to take off each channel: whole sources, less their offset and drift, and then a plan.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};
use rayon::prelude::*;

use super::baseline::{self, Baseline};
use super::stages::{Chain, Mixed, Remainder, Rows};
use super::{Examined, Excerpt, Paths, Plan, mean, quantile, through};
use crate::dsp::stft::Stft;
use crate::dsp::welch::welch;
use crate::entropy::average;
use crate::methods::FitError;
use crate::methods::statistics::Statistics;
use crate::model::{Change, Kind, Model};
use crate::recording::{Block, Operator, Projection, Stream};

/// Power is compared over stretches of this many seconds, in which a heartbeat is steady.
const STRETCH: f64 = 2.0;
/// A source has bursts if its mean power is this many times that of its quietest quarter.
const BURSTY: f32 = 2.5;
/// And if it has this excess kurtosis: a slow wave has quiet stretches too.
const PEAKED: f64 = 1.0;
/// Fewer stretches than this show no background.
const FEWEST_STRETCHES: usize = 4;

/// A source that is subtracted whole.
#[derive(Clone, Default)]
pub struct Whole {
    source: usize,
    offset: f64,
    drift: Option<Baseline>,
}

impl Examined<'_> {
    /// How to take all of `source` but its offset and drift, and whether it comes in bursts,
    /// which may be `under_hum`.
    pub fn whole(&self, source: usize, under_hum: bool) -> (Whole, bool) {
        let sources = if under_hum {
            self.without_hum()
        } else {
            &self.sources
        };
        let (trace, second) = (sources.row(source), self.excerpt.second);
        let drifts = self.excerpt.drifts && !baseline::is_switched(trace, second);
        let steady = drifts.then(|| Baseline::under_steady(trace, second));
        let drift = drifts.then(|| Baseline::under_bursts(second));
        let offset = drift.map_or_else(|| quantile(trace.to_vec(), 0.5), |_| 0.0);
        let levelled = match drift {
            Some(drift) => drift.subtracted_from(trace),
            None => trace.iter().map(|x| x - offset).collect(),
        };
        // The quick baseline follows a slow wave, and leaves only its edges, which look like
        // bursts.
        let wave = steady.filter(|steady| steady.spans_a_wave());
        let bursts = has_bursts(&levelled, second)
            && wave.is_none_or(|steady| has_bursts(&steady.subtracted_from(trace), second));
        let (offset, drift) = match bursts {
            true => (offset.into(), drift),
            false => (steady.map_or_else(|| mean(trace), |_| 0.0), steady),
        };
        let offset = offset * self.basis.sizes[source];
        (
            Whole {
                source,
                offset,
                drift,
            },
            bursts && super::mixes_by_matrix(&self.model.kind),
        )
    }
}

/// Whether `trace`, which rests at zero, is quiet for much of the time.
fn has_bursts(trace: &[f32], second: f64) -> bool {
    let power = |stretch: &[f32]| average(stretch, |x| x * x) as f32;
    let powers = trace
        .chunks_exact((STRETCH * second) as usize)
        .map(power)
        .collect_vec();
    powers.len() >= FEWEST_STRETCHES
        && Statistics::of(trace).kurtosis() > PEAKED
        && f64::from(BURSTY * quantile(powers.clone(), 0.25)) < mean(&powers)
}

/// What to take off each channel of a model.
#[derive(Clone)]
pub struct Correction {
    kind: Kind,
    pub wholes: Vec<Whole>,
    pub plan: Option<Plan>,
    /// The rows that come back as they were.
    pub spared: Vec<usize>,
}

impl Correction {
    /// Takes nothing yet. Fails for a model whose sources do not add up to its channels.
    pub fn new(model: &Model) -> Result<Self, FitError> {
        Paths::of(&model.kind)?;
        Ok(Self {
            kind: model.kind.clone(),
            wholes: Vec::new(),
            plan: None,
            spared: Vec::new(),
        })
    }

    /// Takes `source` just as the model gives it, as suits sound.
    pub fn take_as_it_is(&mut self, source: usize) {
        self.wholes.push(Whole {
            source,
            ..Whole::default()
        });
    }

    /// The work that turns channels, less the model's origin, into what each must lose.
    pub fn operator(&self) -> Operator {
        match &self.plan {
            None => self.of_wholes(),
            Some(plan) if self.wholes.is_empty() => plan.operator(),
            Some(plan) => {
                let [first, second] = [self.of_wholes(), plan.operator()].map(Remainder::of);
                let first: Box<dyn Stream> = Box::new(first);
                Remainder::of(Operator::Stream(first.then(Box::new(second))))
            }
        }
    }

    fn of_wholes(&self) -> Operator {
        let chosen = self.wholes.iter().map(|whole| whole.source).collect_vec();
        let mut mixing = match Paths::of(&self.kind).expect("`new` has checked them") {
            Paths::Room(room) => return room.images(&chosen),
            Paths::Matrix(mixing) => mixing.clone(),
        };
        self.spared
            .iter()
            .for_each(|&row| mixing.fill_row(row, 0.0));
        let is_plain = self.wholes.iter().all(|whole| whole.drift.is_none());
        let sources = match self.kind.separation().operator() {
            _ if chosen.is_empty() => {
                let nothing = DMatrix::zeros(mixing.nrows(), mixing.nrows());
                return Operator::Instant(Box::new(Projection::new(&nothing)));
            }
            Operator::Instant(sources) if is_plain => {
                let mut weights = DMatrix::zeros(mixing.nrows(), mixing.ncols());
                let mut offsets = DVector::zeros(mixing.ncols());
                for whole in &self.wholes {
                    weights.set_column(whole.source, &mixing.column(whole.source));
                    offsets[whole.source] = whole.offset;
                }
                let mixing = Projection::centred(&weights, &offsets);
                return Operator::Instant(Box::new(Mixed { sources, mixing }));
            }
            sources => sources,
        };
        let stages = |whole: &Whole| {
            let drift = Vec::from_iter(whole.drift.map(Baseline::stream));
            (whole.source, whole.offset as f32, Chain::new(drift))
        };
        Operator::Stream(Box::new(Rows::new(
            sources,
            self.wholes.iter().map(stages).collect(),
            Projection::new(&mixing.select_columns(&chosen)),
        )))
    }

    /// What it takes of the channels of `excerpt`.
    fn of_excerpt(&self, excerpt: &Excerpt) -> Block {
        let mut own = self.clone();
        if let Some(heart) = own.plan.as_mut().and_then(|plan| plan.heart.as_mut()) {
            let rank = excerpt.kept.rank();
            let kept = heart
                .beats
                .iter()
                .filter(|&&beat| rank(beat + 1) > rank(beat));
            heart.beats = kept.map(|&beat| rank(beat)).collect();
        }
        through(own.operator(), &excerpt.channels)
    }

    /// How much it changes the channels of `excerpt`, which have these `names`. What it takes of
    /// the `whole` recording may be known.
    pub fn change(
        &self,
        excerpt: &Excerpt,
        whole: Option<&Block>,
        names: &[String],
    ) -> Vec<Change> {
        let mut taken = Block::default();
        match whole {
            Some(whole) => taken.gather(
                whole,
                &excerpt.kept.in_block(0, whole.frames()).collect_vec(),
            ),
            None => taken = self.of_excerpt(excerpt),
        }
        let stft = Stft::new(Stft::fast_length(2.0 * excerpt.second));
        let by_band = |row: &[f32]| {
            // The differences have no offset to leak, and the weights undo their tilt.
            let steps = row.iter().tuple_windows().map(|(a, b)| b - a).collect_vec();
            let mut sums = [0.0; Change::BANDS.len()];
            for (bin, power) in welch(&stft, &steps, stft.length() / 2)
                .into_iter()
                .enumerate()
            {
                let cycles = bin as f64 / stft.length() as f64;
                if let Some(band) = Change::BANDS
                    .iter()
                    .rposition(|band| band.1 <= cycles * excerpt.second)
                {
                    sums[band] += power / (std::f64::consts::PI * cycles).sin().powi(2);
                }
            }
            sums
        };
        let change = |(row, name): (usize, &String)| {
            let [had, lost] = [&excerpt.channels, &taken].map(|block| by_band(block.row(row)));
            let share = |band: usize| {
                (lost[band] / had[band].max(lost[band]).max(f64::MIN_POSITIVE)).sqrt()
            };
            Change {
                channel: name.clone(),
                bands: std::array::from_fn(|band| (1000.0 * share(band)).round() / 1000.0),
            }
        };
        names.par_iter().enumerate().map(change).collect()
    }
}
