//! Cleaning: which sources go, and their subtraction.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::{Serialize, Serializer};

use super::bleed::Bleed;
use super::{Recording, Subtraction, beside};
use crate::artefacts::{Correction, Gatherer, Match, Reference, Traces};
use crate::formats::Values;
use crate::methods::FitError;
use crate::model::Model;
use crate::preprocess::Screening;
use crate::recording::{Block, Finding, Progress};

/// The part of the memory limit that may hold the sources while they are judged.
const TRACE_SHARE: u64 = 8;

/// Which sources to take out of a recording. Sources are indices, from 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Choice {
    /// Take out whatever is recognised as an artefact.
    pub automatic: bool,
    /// Take out these.
    pub remove: Vec<usize>,
    /// Take out those that follow these channels, such as `Fp1` or `EOG,ECG`. The channels need
    /// not be part of the fit, nor have its sample rate.
    pub like: Option<String>,
    /// Take out all but these, whole.
    pub keep: Option<Vec<usize>>,
    /// Subtract the whole of a source that comes in bursts, and not just the bursts.
    pub whole: bool,
}

/// One source that was taken out.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Removal {
    /// Its index. JSON holds its number, from 1.
    #[serde(serialize_with = "number")]
    pub source: usize,
    /// Those channels of [`Choice::like`] that it follows.
    pub follows: Vec<Followed>,
    /// Whether all of it went, and not just its bursts.
    pub whole: bool,
    #[serde(skip)]
    under_hum: bool,
}

fn number<S: Serializer>(index: &usize, serializer: S) -> Result<S::Ok, S::Error> {
    (index + 1).serialize(serializer)
}

/// A channel that a source follows.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Followed {
    /// Its name.
    pub channel: String,
    /// Its correlation with the source.
    pub correlation: f64,
}

/// What a cleaning made and did.
#[derive(Clone, Debug, PartialEq)]
pub struct Cleaned<T> {
    /// The cleaned recording.
    pub output: T,
    /// The sources that were taken out, in order.
    pub removals: Vec<Removal>,
    /// What choosing and writing gave reason to say.
    pub findings: Vec<Finding>,
}

/// Takes the chosen sources out of stored `recording`, whose channels in use are `model`'s.
/// The model carries its [screening](super::rescreened). `write` makes the output.
pub fn clean<T>(
    recording: &Recording,
    model: &Model,
    choice: &Choice,
    memory: u64,
    progress: &dyn Progress,
    write: impl FnOnce(&Subtraction) -> Result<(T, Vec<Finding>)>,
) -> Result<(Cleaned<T>, Correction)> {
    if let Some(bleed) = Bleed::of(recording, model, choice, memory, progress)? {
        return bleed.remove(recording, model, progress, write);
    }
    if choice.automatic {
        return Err(FitError::NothingToRecognise).with_context(|| recording.name.clone());
    }
    let mut correction = Correction::new(model).with_context(|| recording.name.clone())?;
    let (removals, mut findings) =
        choice.apply(recording, model, &mut correction, memory, progress)?;
    let (output, remarks) = write(&Subtraction {
        recording,
        origin: model.kind.separation().origin(),
        linear: model.linear(),
        correction: &|| {
            let correction = correction.clone();
            screening(model).bridged(recording.description.sample_rate, move || {
                correction.operator()
            })
        },
        bounded: false,
        progress,
    })?;
    findings.extend(remarks);
    if removals.is_empty() {
        findings.retain(|finding| !matches!(finding, Finding::RowsNotCleaned { .. }));
    }
    Ok((
        Cleaned {
            output,
            removals,
            findings,
        },
        correction,
    ))
}

fn screening(model: &Model) -> &Screening {
    model
        .screening
        .as_ref()
        .expect("the recording has been fitted or screened again")
}

impl Choice {
    /// Those of `count` sources that are chosen by index.
    fn listed(&self, count: usize) -> Result<impl Iterator<Item = usize>, FitError> {
        let mut named = self.remove.iter().chain(self.keep.iter().flatten());
        if let Some(&index) = named.find(|&&index| index >= count) {
            return Err(FitError::NoSuchSource { index, count });
        }
        let is_unkept = |source| {
            self.keep
                .as_ref()
                .is_some_and(|keep| !keep.contains(&source))
        };
        Ok((0..count).filter(move |&source| self.remove.contains(&source) || is_unkept(source)))
    }

    /// Adds the chosen sources to `correction`, and says what they are.
    fn apply(
        &self,
        recording: &Recording,
        model: &Model,
        correction: &mut Correction,
        memory: u64,
        progress: &dyn Progress,
    ) -> Result<(Vec<Removal>, Vec<Finding>)> {
        let references =
            &(self.like.as_ref()).map_or(Ok(Vec::new()), |list| recording.leads(list))?;
        let listed = self
            .listed(model.sources.len())
            .with_context(|| recording.name.clone())?;
        let mut removals = BTreeMap::from_iter(listed.map(|source| (source, Removal::default())));
        let mut findings = Vec::new();

        let audio = recording.description.is_sound();
        let mut traces = (!references.is_empty() || !audio && !removals.is_empty())
            .then(|| traces(recording, model, references, memory, progress))
            .transpose()?;
        if let Some(traces) = &mut traces {
            let mut all = matches(recording, references, traces);
            let listed = removals.keys().copied().collect_vec();
            let hidden = correction.spare_hum(&all, &listed, traces);
            if !hidden.is_empty() {
                findings.push(Finding::UnderHum { sources: hidden });
                all = matches(recording, references, traces);
            }
            for (&channel, matches) in references.iter().zip(all) {
                let name = &recording.description.channels[channel].name;
                if !matches.iter().any(|found| found.follows) {
                    findings.push(no_match(name, &matches[0]));
                }
                for found in matches.iter().filter(|found| found.follows) {
                    let removal = removals.entry(found.source).or_default();
                    removal.under_hum |= found.under_hum;
                    removal.follows.push(Followed {
                        channel: name.clone(),
                        correlation: found.correlation,
                    });
                }
            }
        }

        let whole = self.whole || self.keep.is_some();
        for (&source, removal) in &mut removals {
            (removal.source, removal.whole) = (source, true);
            match traces.as_ref().filter(|_| !audio) {
                Some(traces) => {
                    removal.whole = !correction.take(source, traces, whole, removal.under_hum);
                }
                None => correction.take_as_it_is(source),
            }
        }
        Ok((removals.into_values().collect(), findings))
    }
}

/// The sources of `recording`, beside the channels that are `references`.
fn traces(
    recording: &Recording,
    model: &Model,
    references: &[usize],
    memory: u64,
    progress: &dyn Progress,
) -> Result<Traces> {
    let (separation, description) = (model.kind.separation(), &recording.description);
    let kind = model.kind.clone();
    let mut gatherer = Gatherer::new(
        model.sources.len(),
        references.len(),
        screening(model),
        memory / TRACE_SHARE,
    );
    let mut visit = |sources: &Block, values: &mut Values| gatherer.push(sources, values.rows());
    beside(
        recording,
        separation.origin(),
        screening(model).bridged(description.sample_rate, move || {
            kind.separation().operator()
        }),
        references,
        progress,
        &mut visit,
    )?;
    let traces = gatherer.finish(model, description);
    traces.with_context(|| recording.name.clone())
}

/// How the sources follow each of the channels `references`.
fn matches(recording: &Recording, references: &[usize], traces: &Traces) -> Vec<Vec<Match>> {
    let of = |(row, channel): (usize, &usize)| {
        let fitted = recording.chosen().contains(channel);
        traces.matches(&Reference { row, fitted })
    };
    references.iter().enumerate().map(of).collect()
}

fn no_match(channel: &str, closest: &Match) -> Finding {
    Finding::NoSourceFollows {
        channel: channel.to_owned(),
        closest: closest.source,
        correlation: closest.correlation,
        kurtosis: closest.kurtosis,
    }
}
