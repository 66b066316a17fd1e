//! Cleaning: what goes, and its subtraction.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use itertools::Itertools;

use super::bleed::Bleed;
use super::examine::screening;
use super::replay::Replay;
use super::{Recording, Subtraction};
use crate::artefacts::{Correction, Examined, Excerpt, Lead, Match, Plan, Pulse, Timing, Wanted};
use crate::methods::FitError;
use crate::model::{Change, Choice, Followed, Kind, Label, Model, Provenance, Removal, Treatment};
use crate::preprocess::Cause;
use crate::recording::{ChannelType, Finding, Operator, Progress};

/// The part of the memory limit that may hold all of a correction.
const REPLAY_SHARE: u64 = 8;

/// What a cleaning made and did.
#[derive(Clone, Debug, PartialEq)]
pub struct Cleaned<T> {
    /// The cleaned recording.
    pub output: T,
    /// The sources that were taken out, in order.
    pub removals: Vec<Removal>,
    /// What was done to the channels themselves.
    pub treatments: Vec<Treatment>,
    /// For EEG, how much each channel changed.
    pub change: Vec<Change>,
    /// What choosing and writing gave reason to say.
    pub findings: Vec<Finding>,
}

/// Takes what is chosen out of stored `recording`, whose channels in use are `model`'s.
/// The model carries its [screening](super::rescreened), and gets any labels that it lacks.
/// `write` makes the output.
pub fn clean<T>(
    recording: &Recording,
    model: &mut Model,
    choice: &Choice,
    memory: u64,
    progress: &dyn Progress,
    write: impl FnOnce(&Subtraction, &Model, &Provenance) -> Result<(T, Vec<Finding>)>,
) -> Result<Cleaned<T>> {
    if let Some(bleed) = Bleed::of(recording, model, choice, memory, progress)? {
        let provenance = Provenance {
            choice: choice.clone(),
            ..Provenance::default()
        };
        return bleed.remove(recording, model, progress, |copy| {
            write(copy, model, &provenance)
        });
    }
    let named = || recording.name.clone();
    let numbered = choice.numbered(model.sources.len()).with_context(named)?;
    let mut job = Job {
        recording,
        model,
        choice,
        progress,
        correction: Correction::new(model).with_context(named)?,
        removals: numbered
            .into_iter()
            .map(|source| (source, Removal::default()))
            .collect(),
        findings: Vec::new(),
        labels: Vec::new(),
    };
    if recording.scalp(model).is_none() {
        choice.check_unlabelled(recording).with_context(named)?;
    }
    let (mut provenance, of_eeg) = job.decide(memory - memory / REPLAY_SHARE)?;
    let (correction, mut findings, labels) = (job.correction, job.findings, job.labels);
    model.set_labels(&labels);

    let origin = model.kind.separation().origin();
    let rate = recording.description.sample_rate;
    // What a plan takes changes slowly, so it holds through a missing value. To leave that frame as
    // it was would make a spike of it.
    let fills_gaps = correction.plan.is_some() && correction.wholes.is_empty();
    let declared = |work: Operator| {
        if fills_gaps {
            work.filling_gaps()
        } else {
            work
        }
    };
    let afresh = || {
        let correction = correction.clone();
        screening(model).bridged(rate, move || correction.operator())
    };
    // A plan is costly, and writing, finding the range and measuring EEG's change each need it.
    let replay = match correction.plan {
        Some(_) => Replay::record(
            recording,
            origin,
            declared(afresh()),
            memory / REPLAY_SHARE,
            progress,
        )?,
        None => None,
    };
    if let Some(excerpt) = of_eeg {
        let whole = replay.as_ref().map(|replay| &*replay.output);
        provenance.change = correction.change(&excerpt, whole, &model.channels);
    }
    let subtraction = Subtraction {
        recording,
        origin,
        linear: model.linear(),
        correction: &|| {
            declared(
                (replay.clone()).map_or_else(afresh, |replay| Operator::Stream(Box::new(replay))),
            )
        },
        bounded: false,
        progress,
    };
    let (output, remarks) = write(&subtraction, model, &provenance)?;
    findings.extend(remarks);
    let is_idle = provenance.removed.is_empty() && provenance.treatments.is_empty();
    if is_idle || fills_gaps {
        findings.retain(|finding| !matches!(finding, Finding::RowsNotCleaned { .. }));
        let missing = screening(model).spans(|cause| cause == Cause::Missing);
        let rows = missing.frames() - missing.without(&screening(model).unbridged(rate)).frames();
        findings.extend((rows > 0 && !is_idle).then_some(Finding::RowsNotCleaned { rows }));
    }
    Ok(Cleaned {
        output,
        removals: provenance.removed,
        treatments: provenance.treatments,
        change: provenance.change,
        findings,
    })
}

impl Choice {
    /// Refuses, before any fit, what cannot be chosen in `recording`.
    pub(crate) fn check(&self, recording: &Recording) -> Result<()> {
        self.leads(recording)?;
        let description = &recording.description;
        let is_bleed = self.automatic && description.is_sound();
        if !is_bleed && recording.scalp_at(description.sample_rate).is_none() {
            (self.check_unlabelled(recording)).with_context(|| recording.name.clone())?;
        }
        Ok(())
    }

    /// Refuses what needs labels, for a `recording` that has none.
    pub(super) fn check_unlabelled(&self, recording: &Recording) -> Result<(), FitError> {
        let needs_electrodes = |label: &Label| ![Label::Heart, Label::Line].contains(label);
        let needs_electrodes = self.automatic || self.labels.iter().any(needs_electrodes);
        let would_do = recording.scalp_at(Some(f64::MAX)).is_some() || !needs_electrodes;
        if self.labels.is_empty() && !self.automatic {
            Ok(())
        } else if would_do && recording.description.sample_rate.is_none() {
            let needed_by = "recognising artefacts";
            Err(FitError::NoSampleRate { needed_by })
        } else if needs_electrodes {
            Err(FitError::NothingToRecognise)
        } else {
            Ok(())
        }
    }

    fn leads(&self, recording: &Recording) -> Result<Vec<usize>> {
        (self.like.as_ref()).map_or(Ok(Vec::new()), |list| recording.leads(list))
    }
}

/// A choice on its way to a correction.
struct Job<'a> {
    recording: &'a Recording,
    model: &'a Model,
    choice: &'a Choice,
    progress: &'a dyn Progress,
    correction: Correction,
    removals: BTreeMap<usize, Removal>,
    findings: Vec<Finding>,
    /// Each source's label and its confidence, if the model had none.
    labels: Vec<(Label, f64)>,
}

impl Job<'_> {
    /// Fills in the correction, and says what it does. For EEG, it also returns the excerpt.
    fn decide(&mut self, memory: u64) -> Result<(Provenance, Option<Excerpt>)> {
        let (recording, model, choice) = (self.recording, self.model, self.choice);
        let (is_sound, scalp) = (recording.description.is_sound(), recording.scalp(model));
        // Sound has no offset, drift or background to leave.
        let as_they_are = is_sound || matches!(model.kind, Kind::Room(_));
        let leads = choice.leads(recording)?;
        let by_label = choice.automatic || !choice.labels.is_empty() || scalp.is_some();
        let mut provenance = Provenance {
            choice: choice.clone(),
            ..Provenance::default()
        };
        let excerpt = (by_label || !leads.is_empty() || !as_they_are && !self.removals.is_empty())
            .then(|| recording.excerpt(model, &leads, memory, self.progress))
            .transpose()?;
        if let Some(excerpt) = &excerpt {
            let examined = Examined::new(model, excerpt, scalp.as_ref(), is_sound);
            let mut wanted = self.by_label(&examined, scalp.is_some());
            let mut clock = None;
            for lead in &excerpt.leads[..leads.len()] {
                clock = self.follow(&examined, lead, &mut wanted).or(clock);
            }
            let is_heart = |&source: &usize| wanted.labels.get(source) == Some(&Label::Heart);
            if choice.wants(Label::Heart) || !self.is_whole() && self.removals.keys().any(is_heart)
            {
                clock = clock.or_else(|| examined.heartbeat(&wanted.labels));
                if clock.is_none() && choice.labels.contains(&Label::Heart) {
                    self.findings.push(Finding::NoHeartbeat { channel: None });
                }
            }
            if let Some(clock) = &clock {
                let beats = recording.beats(model, clock, self.progress)?;
                provenance
                    .treatments
                    .push(self.heartbeat(clock.0, beats.len()));
                wanted.beats = Some(beats);
            }
            if !as_they_are {
                self.apportion(&examined, &mut wanted);
            }
            self.correction.plan = Plan::learn(&examined, wanted);
        }
        for (&source, removal) in &mut self.removals {
            removal.source = source;
            if as_they_are {
                self.correction.take_as_it_is(source);
                removal.whole = true;
            }
        }
        provenance.removed = self.removals.values().cloned().collect();
        let plan = self.correction.plan.iter();
        (provenance.treatments).extend(plan.flat_map(|plan| plan.treatments(&model.channels)));
        let of_eeg = excerpt.filter(|_| scalp.is_some());
        self.correction.spared = scalp.map_or(Vec::new(), |scalp| scalp.others);
        Ok((provenance, of_eeg))
    }

    fn is_whole(&self) -> bool {
        self.choice.whole || self.choice.keep.is_some()
    }

    /// Chooses the sources whose labels are asked for, which there are only `in_eeg`.
    fn by_label(&mut self, examined: &Examined, in_eeg: bool) -> Wanted {
        let saved = self
            .model
            .sources
            .iter()
            .map(|source| source.label.filter(|_| in_eeg));
        let found = || {
            self.labels = examined.labels();
            self.labels.iter().map(|&(label, _)| label).collect()
        };
        let labels: Vec<Label> = saved.collect::<Option<_>>().unwrap_or_else(found);
        for source in labels.iter().positions(|&label| self.choice.wants(label)) {
            self.removals.entry(source).or_default();
        }
        Wanted {
            labels,
            hum: self.choice.wants(Label::Line),
            muscle: self.choice.wants(Label::Muscle),
            repairs: self.choice.wants(Label::Channel),
            ..Wanted::default()
        }
    }

    /// Chooses the sources that follow `lead`. Returns its pulse, if it is the ECG of some EEG.
    fn follow(
        &mut self,
        examined: &Examined,
        lead: &Lead,
        wanted: &mut Wanted,
    ) -> Option<(Timing, Pulse)> {
        let (name, kind, labels) = (&lead.channel.name, lead.channel.kind(), &wanted.labels);
        let may_beat = !labels.is_empty() && kind != ChannelType::Eeg;
        let pulse = may_beat.then(|| examined.pulse_of(lead)).flatten();
        if may_beat && kind == ChannelType::Ecg && pulse.is_none() {
            let channel = Some(name.clone());
            self.findings.push(Finding::NoHeartbeat { channel });
            return None;
        }
        let matches = examined.matches(lead, labels);
        let counts = |found: &&Match| {
            found.follows && (pulse.is_none() || labels[found.source] == Label::Heart)
        };
        if pulse.is_none() && !matches.iter().any(|found| found.follows) {
            self.findings.push(no_match(name, &matches[0], labels));
        }
        for found in matches.iter().filter(counts) {
            wanted.under_hum |= found.under_hum;
            self.removals
                .entry(found.source)
                .or_default()
                .follows
                .push(Followed {
                    channel: name.clone(),
                    correlation: found.correlation,
                });
            // The eyes move as one, and take several sources.
            if labels.get(found.source) == Some(&Label::Eye) && !self.choice.whole {
                for source in labels.iter().positions(|&label| label == Label::Eye) {
                    self.removals.entry(source).or_default();
                }
            }
        }
        pulse.map(|pulse| (Timing::Lead(lead.index), pulse))
    }

    fn heartbeat(&self, timing: Timing, beats: usize) -> Treatment {
        let timed_by = match timing {
            Timing::Lead(index) => self.recording.description.channels[index].name.clone(),
            Timing::Source(source) => format!("source {}", source + 1),
        };
        Treatment::Heart { timed_by, beats }
    }

    /// Settles how much of each chosen source goes.
    fn apportion(&mut self, examined: &Examined, wanted: &mut Wanted) {
        let is_whole = self.is_whole();
        for (&source, removal) in &mut self.removals {
            removal.label = wanted.labels.get(source).copied();
            let is_treated = removal.label.is_some_and(|label| match label {
                Label::Line => wanted.hum || examined.hum().is_some(),
                Label::Heart => wanted.beats.is_some() || self.choice.wants(label),
                _ => label.is_artefact(),
            });
            if is_treated && !is_whole {
                wanted.hum |= removal.label == Some(Label::Line);
                wanted.labelled.push(source);
                continue;
            }
            let under_hum = wanted.under_hum && !removal.follows.is_empty();
            let (whole, has_bursts) = examined.whole(source, under_hum);
            removal.whole = is_whole || !has_bursts;
            match (removal.whole, under_hum) {
                (false, _) => wanted.bursts.push(source),
                (true, true) => wanted.all_but_hum.push(source),
                (true, false) => self.correction.wholes.push(whole),
            }
        }
    }
}

fn no_match(channel: &str, closest: &Match, labels: &[Label]) -> Finding {
    Finding::NoSourceFollows {
        channel: channel.to_owned(),
        closest: closest.source,
        correlation: closest.correlation,
        kurtosis: closest.kurtosis,
        brain: labels.get(closest.source) == Some(&Label::Brain),
    }
}
