//! The files that `clean` writes: a copy of each recording, and in a folder its model too.

use std::ffi::OsStr;
use std::path::PathBuf;

use anyhow::Result;

use super::{Destination, Files, OutputArgs, Outputs, Plan};
use crate::cli::input::Named;
use crate::formats::output::Sink;
use crate::formats::{Format, Sample, WAV};
use crate::model::Model;
use crate::pipeline::{Recording, Subtraction};
use crate::recording::{Finding, Remedy::WriteFloats};

impl OutputArgs {
    /// As [`Self::plan`], but a file may also end as the first of `inputs` does, such as in `.txt`.
    pub fn plan_copies(&self, inputs: &[&PathBuf], json: bool) -> Result<Plan> {
        let plan = self.plan_any_name(inputs.iter().copied(), json)?;
        if !plan.ends_in(inputs[0].extension()) {
            plan.check_name()?;
        }
        Ok(plan)
    }
}

impl Plan {
    fn ends_in(&self, extension: Option<&OsStr>) -> bool {
        matches!(&self.destination, Destination::File(path) if path.extension() == extension)
    }

    /// What `recording` is converted to, unless it is written back as it is.
    fn conversion(&self, recording: &Recording, files: &Files) -> Option<(Format, Sample)> {
        let format = self.format(recording);
        let as_it_is = self.format.is_none()
            || recording.is_in(format)
            || self.ends_in(files[0].path.extension())
                && format.is_table()
                && recording.format.is_table();
        (!as_it_is || self.bits.is_some()).then_some((format, self.bits.unwrap_or(Sample::F32)))
    }

    /// The name that the copy has in a folder.
    pub(super) fn copy_name(&self, recording: &Recording, file: &Named) -> String {
        let own = file.path.extension().and_then(OsStr::to_str);
        let own =
            own.filter(|_| self.format.is_none() && self.format(recording) == recording.format);
        let extension = own.unwrap_or(self.format(recording).extension());
        format!("{}_clean.{extension}", file.stem())
    }

    /// Refuses, before the work, what would go wrong in writing a copy of `recording`.
    pub fn check_copy(&self, recording: &Recording, files: &Files) -> Result<()> {
        let mut names = self.names_of_each(recording, files)?;
        names.push(self.copy_name(recording, &files[0]));
        for path in names.iter().filter_map(|name| self.destination.file(name)) {
            self.guard.check(&path)?;
        }
        self.check(recording, files)
    }

    /// The same plan, for a run that has no model to save.
    pub fn without_model(self) -> Self {
        Self {
            has_model: false,
            ..self
        }
    }

    /// Writes the copies, and returns them with the names that they have in a folder.
    fn stage_copy(
        &self,
        subtraction: &Subtraction,
        files: &Files,
    ) -> Result<(Vec<Sink>, Vec<String>, Vec<Finding>)> {
        let names = self.names_of_each(subtraction.recording, files)?;
        if !names.is_empty() {
            let (sinks, findings) = self.stage_each(subtraction, &names)?;
            return Ok((sinks, names, findings));
        }
        let name = self.copy_name(subtraction.recording, &files[0]);
        let sink = self.guard.open(&self.destination, &name)?;
        let is_open = self.is_folder() && self.format.is_none() && self.bits.is_none();
        match subtraction.write(sink, self.conversion(subtraction.recording, files)) {
            // Cleaning can take FLAC past full scale, and a folder leaves the format to us.
            Err(error) if is_open && error.root_cause().downcast_ref() == Some(&WriteFloats) => {
                let name = format!("{}_clean.wav", files[0].stem());
                let sink = self.guard.open(&self.destination, &name)?;
                let (sink, findings) = subtraction.write(sink, Some((WAV, Sample::F32)))?;
                Ok((vec![sink], vec![name], findings))
            }
            written => written.map(|(sink, findings)| (vec![sink], vec![name], findings)),
        }
    }

    /// As [`Self::write_copy`], for a run that has no model.
    pub fn write_conversion(
        &self,
        subtraction: &Subtraction,
        files: &Files,
    ) -> Result<(Outputs, Vec<Finding>)> {
        let (sinks, _, findings) = self.stage_copy(subtraction, files)?;
        Ok((Outputs::new(&self.destination, sinks), findings))
    }

    /// Writes the cleaned recording, and returns the files, with what the writing gave
    /// reason to say.
    pub fn write_copy(
        &self,
        subtraction: &Subtraction,
        files: &Files,
        model: &Model,
    ) -> Result<(Outputs, Vec<Finding>)> {
        let (sinks, names, findings) = self.stage_copy(subtraction, files)?;
        let (outputs, _) = self.with_model(sinks, names, files, model)?;
        Ok((outputs, findings))
    }
}
