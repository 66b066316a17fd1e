//! From open recordings to a finished model.

use anyhow::{Context, Result};

use super::{Recording, load};
use crate::methods::{self, FitError, Options, Problem};
use crate::model::{Kind, Model};
use crate::preprocess::{Conditions, Highpass, screen};
use crate::recording::{Finding, Progress, Role, Signals};

/// One model for stored `recordings`, whose chosen channels are the same.
pub fn fit(
    recordings: &mut [Recording],
    options: &Options,
    max_memory: u64,
    progress: &dyn Progress,
) -> Result<Model> {
    let mut model = fit_unlabelled(recordings, options, max_memory, progress)?;
    recordings[0].label(&mut model, max_memory, progress)?;
    Ok(model)
}

/// The same without labels, for a [cleaning](super::clean), whose own study gives them.
pub fn fit_unlabelled(
    recordings: &mut [Recording],
    options: &Options,
    max_memory: u64,
    progress: &dyn Progress,
) -> Result<Model> {
    options.check()?;
    let first = &recordings[0];
    let (name, names, description) = (first.name.clone(), first.names(), first.description.clone());
    let roles = || description.channels.iter().map(|channel| channel.role);
    let signals_in_file = roles().filter(|&role| role == Role::Signal).count();
    if names.len() == 1 && signals_in_file == 1 && roles().any(|role| role == Role::OtherRate) {
        let channel = names[0].clone();
        return Err(FitError::AloneAtRate { channel }).context(name);
    }
    let picked_from = first.picked_from();
    let chosen = first.chosen.clone();
    let is_pooled = recordings.len() > 1;
    let loaded = load(recordings, max_memory, progress)?;
    let fitted = || {
        if !options.skip.is_empty() && description.sample_rate.is_none() {
            let needed_by = "skipping spans in seconds";
            return Err(FitError::NoSampleRate { needed_by });
        }
        let mut declared = loaded.declared(&options.skip);
        let valid = Some(declared.valid().frames() as usize).filter(|&frames| frames > 0);

        let valid = valid.ok_or(FitError::NothingValid)?;
        let reduction = methods::reduce(&loaded, &declared.valid(), options, max_memory)?;
        let signals = (reduction.as_ref()).map_or(&loaded as &dyn Signals, |wide| &wide.signals);
        declared.channels.truncate(signals.channels());
        let admit = |frames| methods::admit(signals.channels(), frames, options, max_memory);
        let most = loaded
            .conditions()
            .most_frames
            .filter(|_| reduction.is_none());
        admit([most.map_or(valid, |most| most.min(valid)), valid])?;
        let conditions = Conditions {
            highpass: methods::highpass(options, description.sample_rate)?,
            most_frames: most,
            ..loaded.conditions()
        };
        progress.report("screening", 0, None);
        let screened = screen(signals, declared, conditions)?;
        admit([screened.valid.frames(); 2])?;
        let problem = Problem::new(&screened, &names, progress, max_memory);
        let is_sampled = |finding: &Finding| matches!(finding, Finding::Sampled { .. });
        let obstacles = [
            (is_pooled, "several recordings are fitted together"),
            (
                loaded.findings.iter().any(is_sampled),
                "memory holds only part of it",
            ),
            (reduction.is_some(), "it has too many channels"),
        ];
        let options = options.tracking_unless(&obstacles)?;
        let mut model = methods::fit(&problem, &options, &description, reduction.as_ref())?;
        let (screening, rate) = (&screened.screening, conditions.sample_rate);
        let findings = screening.frame_findings(&names, &loaded.timeline, rate);
        model.add_findings(excuse_muting(findings, &model));
        // The room method takes its own excerpt, and tracking its stretches, from the whole recording.
        if !matches!(model.kind, Kind::Room(_) | Kind::Tracked(_)) {
            model.add_findings(screened.valid.sampling_finding(screening));
        }
        if let Kind::Tracked(tracked) = &model.kind {
            let (at, stretches) = (
                loaded.timeline.times(&tracked.moves(), rate),
                tracked.stretches.len(),
            );
            model.add_findings([Finding::Moved {
                at: at.rounded(),
                stretches,
            }]);
        }
        Ok(model)
    };
    let mut model = match fitted() {
        // An error in reading names its file already.
        Err(FitError::Read(error)) => return Err(error.into()),
        fitted => fitted.context(name)?,
    };
    model.picked_from = picked_from;
    model.describe(chosen.iter().map(|&index| &description.channels[index]));
    model.add_findings(loaded.findings);
    Ok(model)
}

/// Close microphones get muted, and the sources hold while they are.
fn excuse_muting(findings: Vec<Finding>, model: &Model) -> Vec<Finding> {
    let excused = |finding| match finding {
        Finding::Stuck { name, at } if model.kind.close_microphones().is_some() => {
            Finding::Muted { name, at }
        }
        finding => finding,
    };
    findings.into_iter().map(excused).collect()
}

/// A saved `model` as a run on `recording` sees it: with that recording's screening and findings.
pub fn rescreened(
    recording: &mut Recording,
    model: &Model,
    max_memory: u64,
    progress: &dyn Progress,
) -> Result<Model> {
    let loaded = load(std::slice::from_mut(recording), max_memory, progress)?;
    let (mut run, mut declared) = (model.rerun(), loaded.declared(&[]));
    // Too few frames show no covariance, and so no glitches.
    if !methods::is_wide(model.channels.len(), declared.valid().frames() as usize) {
        // The allocator holds on to what screening's threads used, while the cleaning needs its own.
        const SHARE: usize = 8;
        const KEPT_A_CHANNEL: usize = 32;
        let affordable = max_memory as usize / SHARE / (size_of::<f32>() * model.channels.len());
        let highpass = model.highpass.map_or(Highpass::Off, Highpass::At);
        declared = screen(
            &loaded,
            declared,
            Conditions {
                highpass,
                most_kept: Some(affordable.max(KEPT_A_CHANNEL * model.channels.len())),
                ..loaded.conditions()
            },
        )?
        .screening;
    }
    let rate = loaded.conditions().sample_rate;
    let findings = declared.frame_findings(&model.channels, &loaded.timeline, rate);
    run.add_findings(excuse_muting(findings, model));
    run.screening = Some(declared);
    run.add_findings(loaded.findings);
    Ok(run)
}
