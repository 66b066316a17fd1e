//! The files that `separate`, `transform` and `clean` write, and the one way that all write them.

mod copies;

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::UsageError;
use super::input::{Files, label};
use super::output::{Destination, Guard};
use crate::formats::output::Sink;
use crate::formats::{self, Content, Format, Layout, Sample};
use crate::model::Model;
use crate::pipeline::{Recording, write_sources};
use crate::recording::{Finding, Progress};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    /// A folder, or a .wav .csv .tsv .npy .edf or .bdf file [default: standard output]
    ///
    /// A folder gets a mono file for each source of audio, or else one file with all sources, and
    /// the model. Several multichannel inputs need a folder.
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,

    /// Format for a folder or standard output [default: the input's]
    #[arg(long, hide_short_help = true, value_parser = PossibleValuesParser::new(Format::writable().map(Format::extension))
        .map(|name| Format::named(&name).expect("only formats are possible")))]
    format: Option<Format>,

    /// Write audio as 16-bit or 24-bit integers [default: 32-bit floats]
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
    pub fn check(&self, recording: &Recording, stem: &str) -> Result<()> {
        let format = self.format(recording);
        if !format.is_table() {
            self.destination.check_binary()?;
        }
        if self.bits.is_some() && !format.is_audio() {
            bail!(UsageError(format!(
                "--bits is for audio, and the output is {}",
                format.extension()
            )));
        }
        if let Some(path) = self.model_path(stem) {
            self.guard.check(&path)?;
        }
        Ok(())
    }

    fn format(&self, recording: &Recording) -> Format {
        self.format.unwrap_or(recording.format)
    }

    fn is_folder(&self) -> bool {
        matches!(self.destination, Destination::Folder(_))
    }

    /// Where the model goes, unless it is the very file that is being applied.
    pub fn model_path(&self, stem: &str) -> Option<PathBuf> {
        let Destination::Folder(folder) = &self.destination else {
            return None;
        };
        Some(folder.join(model_name(stem))).filter(|path| !self.guard.is_input(path))
    }

    /// Applies `model` to `recording`, whose chosen channels are the model's, and returns the
    /// paths written, with what the writing gave reason to say.
    pub fn write(
        &self,
        recording: &Recording,
        stem: &str,
        model: &Model,
        progress: &dyn Progress,
    ) -> Result<(Vec<String>, Vec<Finding>)> {
        let (format, count) = (self.format(recording), model.sources.len());
        let names: Vec<String> = (1..=count)
            .map(|number| format!("source_{number}"))
            .collect();
        let units = units(recording, model);
        let peaks: Vec<f64> = model.sources.iter().map(|source| source.peak).collect();
        let files = self.file_names(recording, stem, count);

        let mut input = recording.description.clone();
        // EDF records that divide the length need no padding.
        if matches!(format.content, Content::Records { .. }) {
            input.frames = recording.length(progress)?;
        }

        let mut outputs = Vec::with_capacity(files.len());
        let each = count / files.len();
        for (index, file) in files.iter().enumerate() {
            let sources = index * each..(index + 1) * each;
            let encoder = formats::encoder(Layout {
                format,
                own_dialect: self.format.is_none() && !self.is_folder(),
                input: &input,
                decoder: &*recording.decoder,
                names: &names[sources.clone()],
                units: &units[sources.clone()],
                peaks: &peaks[sources],
                extremes: None,
                sample_rate: recording.description.sample_rate.or(model.sample_rate),
                sample: self.bits.unwrap_or(Sample::F32),
            });
            let encoder = encoder.with_context(|| recording.name.clone())?;
            outputs.push((self.guard.open(&self.destination, file)?, encoder));
        }
        let separation = model.kind.separation();
        let incomplete = write_sources(
            recording,
            separation.origin(),
            separation.operator(),
            &outputs,
            progress,
        )?;

        let (sinks, encoders): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
        let mut stale = self.earlier_sources(stem);
        stale.retain(|name| !files.contains(name));
        let written = self.commit(sinks, files, stem, model, stale)?;
        let findings = encoders.iter().flat_map(|encoder| encoder.findings());
        let gaps = (incomplete > 0).then_some(Finding::MissingSources { rows: incomplete });
        Ok((written, findings.chain(gaps).collect()))
    }

    /// Names `sinks`, removes the `stale` files from the folder, and returns the paths written.
    /// The model lists `names`.
    /// Everything is on the disk before anything gets its name, and the model gets its last.
    fn commit(
        &self,
        mut sinks: Vec<Sink>,
        names: Vec<String>,
        stem: &str,
        model: &Model,
        stale: BTreeSet<String>,
    ) -> Result<Vec<String>> {
        if let Some(path) = self.model_path(stem) {
            let sink = self.guard.create(&path)?;
            let model = Model {
                outputs: names,
                ..model.clone()
            };
            sink.write(&model.to_json())?;
            sinks.push(sink);
        }
        let written = sinks
            .iter()
            .filter(|_| self.destination != Destination::Stdout)
            .map(|sink| sink.name.clone())
            .collect();
        let last = sinks.pop();
        Sink::commit_all(sinks)?;
        for path in stale.iter().filter_map(|name| self.destination.file(name)) {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        last.map_or(Ok(()), |sink| sink.commit())?;
        Ok(written)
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

    /// The files of sources that an earlier run's model in the folder lists. A model can come from
    /// anywhere, so only names that we could have given count.
    fn earlier_sources(&self, stem: &str) -> BTreeSet<String> {
        let file = self.model_path(stem).and_then(|path| File::open(path).ok());
        let earlier = file.and_then(|file| Model::read(file).ok());
        let ours = |name: &str| {
            let (middle, extension) = name
                .strip_prefix(stem)?
                .strip_prefix("_source")?
                .split_once('.')?;
            Format::named(extension)?;
            Some(middle == "s" || middle.strip_prefix('_')?.parse::<u32>().is_ok())
        };
        let names = earlier.into_iter().flat_map(|model| model.outputs);
        let is_there = |name: &str| {
            let path = self.destination.file(name);
            path.is_some_and(|path| path.is_file() && !self.guard.is_input(&path))
        };
        names
            .filter(|name| ours(name) == Some(true) && is_there(name))
            .collect()
    }
}

/// Each source has the unit of the channel where it is strongest, unless it was rescaled.
fn units(recording: &Recording, model: &Model) -> Vec<Option<String>> {
    let unit = |strongest: &String| {
        let place = model.channels.iter().position(|name| name == strongest)?;
        recording.description.channels[recording.chosen()[place]]
            .unit
            .clone()
    };
    model
        .sources
        .iter()
        .map(|source| unit(source.strongest_channels.first()?).filter(|_| !model.unit_variance))
        .collect()
}
