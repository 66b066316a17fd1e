//! The files that `separate`, `transform` and `clean` write, and the one way that all write them.

mod copies;
mod each;
mod earlier;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

pub use self::earlier::check_owner;
use super::UsageError;
use super::input::{Files, label};
use super::output::{Destination, Guard, Outputs};
use crate::formats::fif::{self, FIF};
use crate::formats::output::Sink;
use crate::formats::{Content, Format, Sample};
use crate::model::Model;
use crate::pipeline::{Recording, Sources, Style, transform};
use crate::recording::{Finding, Progress};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// A folder, or a .wav .flac .csv .tsv .npy .edf .bdf .vhdr .set or .fif file [default: standard output]
    ///
    /// A folder gets a mono file for each source of audio, or else one file with all sources, and
    /// the model. Several multichannel inputs need a folder.
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Format for a folder or standard output [default: the input's]
    #[arg(long, hide_short_help = true, value_parser = PossibleValuesParser::new(Format::writable().map(Format::extension))
        .map(|name| Format::named(&name).expect("only formats are possible")))]
    format: Option<Format>,

    /// Write audio as 16-bit or 24-bit integers [default: 32-bit floats, or 24 bits in FLAC]
    #[arg(long, hide_short_help = true, value_parser = PossibleValuesParser::new(["16", "24", "32"]).map(|bits| match &*bits {
        "16" => Sample::Signed(2),
        "24" => Sample::Signed(3),
        _ => Sample::F32,
    }))]
    bits: Option<Sample>,

    /// Replace files that exist
    #[arg(short, long)]
    force: bool,
}

/// Where and how the sources of a run's recordings are written.
pub struct Plan {
    destination: Destination,
    format: Option<Format>,
    bits: Option<Sample>,
    pub guard: Guard,
    /// Whether a folder gets a model too.
    has_model: bool,
}

impl OutputArgs {
    /// Refuses what can be refused before reading anything. `inputs` are never replaced.
    pub fn plan<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        json: bool,
    ) -> Result<Plan> {
        let plan = self.plan_any_name(inputs, json)?;
        plan.check_name()?;
        Ok(plan)
    }

    fn plan_any_name<'a>(
        &self,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        json: bool,
    ) -> Result<Plan> {
        let destination = Destination::of(self.output.as_deref());
        destination.check_json(json)?;
        let mut format = self.format;
        if let Destination::File(path) | Destination::Device(path) = &destination {
            let named = path
                .extension()
                .and_then(|extension| Format::named(extension.to_str()?));
            if named
                .zip(format)
                .is_some_and(|(named, stated)| named != stated)
            {
                bail!(UsageError(format!(
                    "--format and the name {} disagree",
                    path.display()
                )));
            }
            if named.is_some_and(|named| named.or_wav() != named) {
                bail!(UsageError(format!(
                    "{} names a format that is only read. End it in .wav or .flac",
                    path.display()
                )));
            }
            format = format.or(named);
        }
        let guard = Guard::new(self.force, inputs);
        if let Destination::File(path) = &destination {
            guard.check(path)?;
        }
        Ok(Plan {
            destination,
            format,
            bits: self.bits,
            guard,
            has_model: true,
        })
    }
}

/// The name of the model of the recording `stem` in a folder.
pub fn model_name(stem: &str) -> String {
    format!("{stem}_model.json")
}

impl Plan {
    /// Refuses a file whose format cannot be told.
    fn check_name(&self) -> Result<()> {
        if let (Destination::File(path), None) = (&self.destination, self.format) {
            let known = Vec::from_iter(Format::writable().map(Format::extension)).join(", .");
            bail!(UsageError(format!(
                "{} names no format. End it in .{known}, or in / for a folder, or add --format",
                path.display()
            )));
        }
        Ok(())
    }

    /// Refuses a batch whose outputs would get in each other's way.
    pub fn check_batch(&self, recordings: &[Files]) -> Result<()> {
        if recordings.len() > 1 && !self.is_folder() {
            bail!(UsageError(
                "several multichannel inputs are a batch, which needs a folder: -o DIR/".into()
            ));
        }
        let mut taken = HashMap::new();
        for file in recordings.iter().map(|files| &files[0]) {
            if let Some(other) = taken.insert(file.stem(), &file.path) {
                bail!(UsageError(format!(
                    "{} and {} would both write {}. Rename one, or give each its own folder",
                    label(other),
                    label(&file.path),
                    model_name(&file.stem())
                )));
            }
        }
        Ok(())
    }

    /// Refuses, before the work, what would go wrong in writing `recording`.
    pub fn check(&self, recording: &Recording, files: &Files) -> Result<()> {
        let format = self.format(recording);
        if !format.is_table() {
            self.destination.check_binary()?;
        }
        if !format.siblings().is_empty() && self.destination.file("").is_none() {
            bail!(UsageError(format!(
                ".{} spans several files, so it cannot go to a stream. Add -o, or another --format",
                format.extension()
            )));
        }
        if format == FIF && recording.format != FIF {
            bail!(UsageError(fif::ONLY_FROM_FIF.into()));
        }
        if self.bits.is_some() && !format.is_audio() {
            bail!(UsageError(format!(
                "--bits is for audio, and the output is {}",
                format.extension()
            )));
        }
        if self.bits == Some(Sample::F32) && format.lacks_floats() {
            bail!(UsageError(
                "FLAC has 16 or 24 bits. Write WAV for floats".into()
            ));
        }
        if let Some(path) = self.model_path(&files[0].stem()) {
            self.guard.check(&path)?;
            check_owner(&path, files)?;
        }
        Ok(())
    }

    fn format(&self, recording: &Recording) -> Format {
        self.format.unwrap_or(recording.format.or_wav())
    }

    fn is_folder(&self) -> bool {
        matches!(self.destination, Destination::Folder(_))
    }

    /// Where the model goes, unless it is the very file that is being applied.
    pub fn model_path(&self, stem: &str) -> Option<PathBuf> {
        let Destination::Folder(folder) = &self.destination else {
            return None;
        };
        Some(folder.join(model_name(stem)))
            .filter(|path| self.has_model && !self.guard.is_input(path))
    }

    /// Applies `model` to `recording`, whose chosen channels are the model's, and returns the
    /// files, with what the writing gave reason to say.
    pub fn write(
        &self,
        recording: &Recording,
        files: &Files,
        model: &Model,
        progress: &dyn Progress,
    ) -> Result<(Outputs, Vec<Finding>)> {
        let sources = Sources::of(model, recording);
        let (sinks, names, mut findings) = self.stage(recording, files, sources, progress)?;
        let (outputs, removed) = self.with_model(sinks, names, files, model)?;
        findings.extend(removed);
        Ok((outputs, findings))
    }

    /// As [`Self::write`], for `sources` that are found on the way and have no model.
    pub fn write_live(
        &self,
        recording: &Recording,
        files: &Files,
        sources: Sources,
        progress: &dyn Progress,
    ) -> Result<(Outputs, Vec<Finding>)> {
        self.check_live(recording)?;
        let (sinks, _, findings) = self.stage(recording, files, sources, progress)?;
        Ok((Outputs::new(&self.destination, sinks), findings))
    }

    /// Refuses a format that must know the range of its values before the first.
    fn check_live(&self, recording: &Recording) -> Result<()> {
        let format = self.format(recording);
        if matches!(format.content, Content::Records { .. }) {
            bail!(UsageError(format!(
                "--live cannot write {}, whose header states the range of the values. Add --format csv, or name another kind of file",
                format.extension()
            )));
        }
        Ok(())
    }

    /// Writes the sources, and returns the files with the names that they have in a folder.
    fn stage(
        &self,
        recording: &Recording,
        files: &Files,
        sources: Sources,
        progress: &dyn Progress,
    ) -> Result<(Vec<Sink>, Vec<String>, Vec<Finding>)> {
        let names = self.file_names(recording, &files[0].stem(), sources.count());
        let style = Style {
            format: self.format(recording),
            own_dialect: self.format.is_none() && !self.is_folder(),
            sample: self.bits.unwrap_or(Sample::F32),
        };
        let open = |index: usize| self.guard.open(&self.destination, &names[index]);
        let (sinks, findings) = transform(recording, sources, style, names.len(), open, progress)?;
        Ok((sinks, names, findings))
    }

    /// The names that the sources have in a folder: one for all, or for audio one each.
    fn file_names(&self, recording: &Recording, stem: &str, count: usize) -> Vec<String> {
        let format = self.format(recording);
        let (extension, digits) = (format.extension(), count.to_string().len());
        if recording.description.audio && format.is_audio() && self.is_folder() {
            (1..=count)
                .map(|number| format!("{stem}_source_{number:0digits$}.{extension}"))
                .collect()
        } else {
            vec![format!("{stem}_sources.{extension}")]
        }
    }
}
