//! Mono audio files that `clean` writes to a folder come out as they went in: a file each.

use anyhow::{Result, bail};
use itertools::Itertools;

use super::{Files, Plan};
use crate::cli::UsageError;
use crate::cli::input::label;
use crate::formats::output::Sink;
use crate::pipeline::{Recording, Subtraction};
use crate::recording::Finding;

impl Plan {
    /// The name of each input's copy, or none if `recording` is written as one file.
    pub(super) fn names_of_each(
        &self,
        recording: &Recording,
        files: &Files,
    ) -> Result<Vec<String>> {
        if !self.is_folder() || !recording.description.audio || !self.format(recording).is_audio() {
            return Ok(Vec::new());
        }
        let parts = recording.parts().zip(files);
        let names = Vec::from_iter(parts.map(|(part, file)| self.copy_name(part, file)));
        let mut pairs = names.iter().zip(files).array_combinations();
        if let Some([(name, a), (_, b)]) = pairs.find(|[a, b]| a.0 == b.0) {
            bail!(UsageError(format!(
                "{} and {} would both write {name}. Rename one",
                label(&a.path),
                label(&b.path)
            )));
        }
        Ok(names)
    }

    /// Writes the copies that have these `names`.
    pub(super) fn stage_each(
        &self,
        subtraction: &Subtraction,
        names: &[String],
    ) -> Result<(Vec<Sink>, Vec<Finding>)> {
        let output = |(part, name): (&Recording, &String)| {
            let format = self.format(part);
            let is_converted = !part.is_in(format) || self.bits.is_some();
            let sink = self.guard.open(&self.destination, name)?;
            Ok((sink, is_converted.then_some((format, self.bits))))
        };
        let outputs = subtraction.recording.parts().zip(names).map(output);
        subtraction.write_each(outputs.collect::<Result<_>>()?)
    }
}
