//! Which sources `clean` takes, and the account of why.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::{Context, Result, bail};
use clap::{ArgGroup, Args};
use itertools::Itertools;
use serde::Serialize;

use crate::artefacts::{Correction, Gatherer, Match, Reference, Traces};
use crate::formats::Values;
use crate::model::Model;
use crate::pipeline::{Recording, beside};
use crate::recording::{Block, Finding, Progress, counted};
use crate::report::text::printable;

/// The part of `--max-memory` that may hold the sources while they are judged.
const TRACE_SHARE: u64 = 8;
/// More removals than this are summed up in one line.
const MOST_LISTED: usize = 8;

#[derive(Args)]
#[command(next_help_heading = "Sources")]
#[command(
    group(ArgGroup::new("choice").required(true).multiple(true).args(["remove", "like", "keep"]))
)]
pub struct ChoiceArgs {
    /// Sources to take out, numbered as `separate` does: 1,3 or 2-4, or `none`
    #[arg(long, value_name = "LIST", value_parser = numbers)]
    remove: Option<Numbers>,

    /// Take out the sources that follow these channels, such as Fp1 or EOG,ECG
    ///
    /// The channels need not be part of the fit, nor have its sample rate.
    #[arg(long, value_name = "CHANNELS")]
    like: Option<String>,

    /// Take out all sources but these
    #[arg(
        long,
        value_name = "LIST",
        value_parser = numbers,
        conflicts_with_all = ["remove", "like"]
    )]
    keep: Option<Numbers>,

    /// Subtract the whole of a source that comes in bursts, and not just the bursts
    ///
    /// By default a source such as blinks leaves its steady background, which is brain signal.
    /// Steady sources, sound, and what --keep does not keep always go whole.
    #[arg(long, hide_short_help = true)]
    whole: bool,
}

/// Source numbers, from 1.
#[derive(Clone)]
struct Numbers(Vec<RangeInclusive<usize>>);

fn numbers(text: &str) -> Result<Numbers, &'static str> {
    let range = |item: &str| {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let (first, last) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
        (1 <= first && first <= last).then_some(first..=last)
    };
    let ranges = match text {
        "" | "none" => Some(Vec::new()),
        _ => text.split(',').map(range).collect(),
    };
    ranges
        .map(Numbers)
        .ok_or("give source numbers from 1 up, such as 1,3 or 2-4")
}

impl Numbers {
    /// For each of `count` sources, whether it is listed.
    fn among(&self, count: usize) -> Result<Vec<bool>> {
        if let Some(range) = self.0.iter().find(|range| *range.end() > count) {
            let (number, count) = (range.end(), counted(count, "source"));
            bail!("there is no source {number}: the model has {count}");
        }
        let listed = |number| self.0.iter().any(|range| range.contains(&number));
        Ok((1..=count).map(listed).collect())
    }
}

/// One source that was taken out.
#[derive(Default, Serialize)]
pub struct Removal {
    /// Its number, from 1.
    pub source: usize,
    /// The `--like` channels that it follows.
    follows: Vec<Followed>,
    /// Whether all of it went, and not just its bursts.
    whole: bool,
    #[serde(skip)]
    under_hum: bool,
}

#[derive(Serialize)]
struct Followed {
    channel: String,
    correlation: f64,
}

impl ChoiceArgs {
    /// The channels that `--like` names.
    pub fn references(&self, recording: &Recording) -> Result<Vec<usize>> {
        (self.like.as_ref()).map_or(Ok(Vec::new()), |list| recording.leads(list))
    }

    /// Adds the chosen sources to `correction`, and says what they are.
    pub fn apply(
        &self,
        recording: &Recording,
        model: &Model,
        references: &[usize],
        correction: &mut Correction,
        memory: u64,
        progress: &dyn Progress,
    ) -> Result<(Vec<Removal>, Vec<Finding>)> {
        let (mut removals, mut findings) = (BTreeMap::new(), Vec::new());
        for (numbers, wanted) in [(&self.remove, true), (&self.keep, false)] {
            let Some(numbers) = numbers else { continue };
            let listed = numbers
                .among(model.sources.len())
                .with_context(|| recording.name.clone())?;
            let sources = listed.into_iter().positions(|listed| listed == wanted);
            removals.extend(sources.map(|source| (source, Removal::default())));
        }

        let audio = recording.description.audio;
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
            (removal.source, removal.whole) = (source + 1, true);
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
    let frames = recording.length(progress)?.unwrap_or(0);
    let mut gatherer = Gatherer::new(
        model.sources.len(),
        references.len(),
        frames,
        memory / TRACE_SHARE,
    );
    let mut visit = |sources: &Block, values: &mut Values| gatherer.push(sources, values.rows());
    beside(
        recording,
        separation.origin(),
        separation.operator(),
        references,
        progress,
        &mut visit,
    )?;
    let traces = gatherer.finish(model, description.sample_rate, description.audio);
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

/// A line for each of `removals`: which source, why, and how much of it.
pub fn account(removals: &[Removal]) -> String {
    let is_plain = |removal: &Removal| removal.whole && removal.follows.is_empty();
    if removals.is_empty() {
        return "removed nothing".to_owned();
    }
    if removals.len() > MOST_LISTED && removals.iter().all(is_plain) {
        let numbers = removals.iter().map(|removal| removal.source).join(", ");
        return format!("removed sources {numbers}: all of each");
    }
    let line = |removal: &Removal| {
        let followed = |followed: &Followed| {
            let channel = printable(&followed.channel, false);
            format!("{channel} (correlation {:.2})", followed.correlation)
        };
        let why = match &removal.follows[..] {
            [] => String::new(),
            follows => format!(
                ", which follows {}",
                follows.iter().map(followed).join(" and ")
            ),
        };
        let how = match removal.whole {
            true => "all of it",
            false => "its bursts, leaving its steady background (--whole takes that too)",
        };
        format!("removed source {}{why}: {how}", removal.source)
    };
    removals.iter().map(line).join("\n")
}
