//! From open recordings to a finished model.

use anyhow::{Context, Result};

use super::{Recording, load, peaks};
use crate::methods::finish::cover_peaks;
use crate::methods::{self, FitError, Options, Problem};
use crate::model::Model;

use crate::recording::{Progress, Role};

/// One model for stored `recordings`, whose chosen channels are the same.
pub fn fit(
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
    let signals = load(recordings, max_memory, progress)?;
    let problem = Problem {
        signals: &signals,
        names: &names,
        sample_rate: description.sample_rate,
        audio: description.audio,
        progress,
        max_memory,
    };
    let mut model = match methods::fit(&problem, options, description.named) {
        // An error in reading names its file already.
        Err(FitError::Read(error)) => return Err(error.into()),
        fitted => fitted.context(name)?,
    };
    model.picked_from = picked_from;
    let exhaustive = signals.exhaustive;
    model.add_findings(signals.findings);
    if !exhaustive {
        cover_unseen_peaks(&mut model, recordings, progress)?;
    }
    Ok(model)
}

/// Measures the sources over all of `recordings`, so that what the fit did not see cannot clip.
fn cover_unseen_peaks(
    model: &mut Model,
    recordings: &[Recording],
    progress: &dyn Progress,
) -> Result<()> {
    let mut found: Vec<f64> = model.sources.iter().map(|source| source.peak).collect();
    let separation = model.kind.separation();
    for recording in recordings {
        peaks(
            recording,
            separation.origin(),
            separation.operator(),
            &mut found,
            progress,
        )?;
    }
    cover_peaks(model, &found, recordings[0].description.audio);
    Ok(())
}
