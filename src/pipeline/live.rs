//! A recording cleaned as it streams past.

use std::cell::{Cell, RefCell};

use anyhow::{Context, Result};

use super::{Recording, Subtraction};
use crate::artefacts::live::without_eyes;
use crate::methods::live::Live;
use crate::methods::{FitError, Options};
use crate::model::{Choice, Label, Model};
use crate::recording::{Description, Finding, Operator, Progress};

impl Recording {
    /// The work that gives what each channel in use must lose.
    fn live_correction(
        &self,
        options: &Options,
        model: Option<&Model>,
        choice: &Choice,
        memory: u64,
    ) -> Result<Live, FitError> {
        let mut feed = self.feed(memory);
        feed.sample_rate = feed
            .sample_rate
            .or(model.and_then(|model| model.sample_rate));
        let by_number = !choice.remove.is_empty() || choice.keep.is_some();
        let of_eyes = !choice.labels.is_empty() || choice.automatic && !feed.sound;
        if choice.labels.iter().any(|&label| label != Label::Eye) {
            return Err(FitError::NotLive("any artefact but the eyes"));
        } else if of_eyes && (by_number || choice.whole) {
            return Err(FitError::NotLive(
                "whole or numbered sources beside the eyes",
            ));
        } else if !of_eyes {
            return Live::cleaning(feed, options, model, choice);
        }
        let Some(scalp) = self.scalp_at(feed.sample_rate) else {
            choice.check_unlabelled(self)?;
            return Err(FitError::NothingToRecognise);
        };
        let chosen = self
            .chosen
            .iter()
            .map(|&index| self.description.channels[index].clone());
        let description = Description {
            channels: chosen.collect(),
            ..self.description.clone()
        };
        without_eyes(feed, description, scalp, options, model)
    }
}

/// Takes what is chosen out of `recording` with no fit beforehand, or from the start of a `model`.
/// `write` makes the output.
pub fn clean_live<T>(
    recording: &Recording,
    (options, model): (&Options, Option<&Model>),
    choice: &Choice,
    memory: u64,
    progress: &dyn Progress,
    write: impl FnOnce(&Subtraction) -> Result<(T, Vec<Finding>)>,
) -> Result<(T, Vec<Finding>)> {
    let start = || recording.live_correction(options, model, choice, memory);
    let first = start().with_context(|| recording.name.clone())?;
    let (record, unused) = (RefCell::new(first.record), Cell::new(Some(first.stream)));
    // A file whose range must be found is cleaned twice.
    let again = || {
        let live = start().expect("it has started before");
        record.replace(live.record);
        live.stream
    };
    let (output, findings) = write(&Subtraction {
        recording,
        origin: &first.origin,
        linear: None,
        correction: &|| Operator::Stream(unused.take().unwrap_or_else(again)),
        bounded: false,
        progress,
    })?;
    Ok((
        output,
        [
            recording.findings(),
            record.into_inner().findings(),
            findings,
        ]
        .concat(),
    ))
}
