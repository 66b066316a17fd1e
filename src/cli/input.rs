//! The options that say how to read, and the recordings that a list of files makes.

use std::ffi::OsStr;
use std::fs::File;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::UsageError;
use crate::formats::system;
use crate::formats::{Decimal, Input, ReadOptions, Sample, Store};
use crate::model::Model;
use crate::pipeline::{Recording, join};
use crate::recording::Progress;

/// Below this, the program and its buffers leave no room for samples.
const MIN_MEMORY: u64 = 1 << 20;
/// The part of `--max-memory` that may hold the bytes of pipes.
const PIPE_SHARE: u64 = 4;

/// The sample types of raw audio, under ffmpeg's names.
const RAW_TYPES: [(&str, Sample); 8] = [
    ("u8", Sample::Unsigned(1)),
    ("s16le", Sample::Signed(2)),
    ("s24le", Sample::Signed(3)),
    ("s32le", Sample::Signed(4)),
    ("f32le", Sample::F32),
    ("f64le", Sample::F64),
    ("alaw", Sample::ALaw),
    ("mulaw", Sample::MuLaw),
];

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct InputArgs {
    /// Channels to use, by name, glob, number or range: Fp1,Fp2 or 'EXG*' or 2-9, or all but '!ECG'
    #[arg(long, value_name = "LIST")]
    pub channels: Option<String>,

    /// Electrode positions: a .locs, .sfp or .elc file, or BIDS electrodes.tsv
    #[arg(long, value_name = "FILE", hide_short_help = true)]
    montage: Option<PathBuf>,

    /// Sample rate, where the file has none
    #[arg(long, value_name = "HZ", value_parser = parse_rate)]
    rate: Option<f64>,

    /// Read each row of a table or array as a channel
    #[arg(long, hide_short_help = true)]
    transpose: bool,

    /// The decimal mark of a table, where its numbers leave a doubt
    #[arg(long, value_name = "MARK", hide_short_help = true, value_parser = PossibleValuesParser::new(["point", "comma"])
        .map(|mark| if mark == "comma" { Decimal::Comma } else { Decimal::Point }))]
    decimal: Option<Decimal>,

    /// Read audio that has no header, such as s16le:4
    ///
    /// TYPE is u8, s16le, s24le, s32le, f32le, f64le, alaw or mulaw.
    #[arg(long, value_name = "TYPE:CHANNELS", value_parser = parse_raw, hide_short_help = true)]
    pub raw: Option<(Sample, usize)>,

    /// Memory to keep under, such as 64M or 4G
    ///
    /// A recording that needs more is fitted on blocks spread over its whole length.
    #[arg(
        long,
        value_name = "SIZE",
        default_value = "1G",
        value_parser = parse_size,
        hide_short_help = true
    )]
    pub max_memory: u64,
}

/// How often a recording will be read.
#[derive(Clone, Copy, PartialEq)]
pub enum Passes {
    /// A pipe is passed on as it arrives.
    One,
    /// A pipe is read to its end and kept.
    Many,
}

/// A file that the user named.
pub struct Named {
    pub path: PathBuf,
    /// The content of a pipe among several inputs, which cannot wait for its turn to be opened.
    kept: Option<Arc<Store>>,
}

impl Named {
    /// Its size in bytes, or 0 if it cannot be found.
    pub fn size(&self) -> u64 {
        match &self.kept {
            Some(store) => store.length(),
            None => self.path.metadata().map_or(0, |metadata| metadata.len()),
        }
    }

    /// Its bytes, from the start.
    pub fn input(&self) -> Result<Input> {
        match &self.kept {
            Some(store) => Ok(Input::from(store.clone()).at(&self.path)),
            None => bytes(&self.path),
        }
    }

    /// The file's name without its folder.
    pub fn name(&self) -> String {
        self.spelled(self.path.file_name())
    }

    /// The file's name without its folder and extension.
    pub fn stem(&self) -> String {
        self.spelled(self.path.file_stem())
    }

    /// `part` of the path as text. Bytes that are not UTF-8 become `%E9`, so names stay distinct.
    fn spelled(&self, part: Option<&OsStr>) -> String {
        let Some(part) = part.filter(|_| !is_standard(&self.path)) else {
            return "stdin".to_owned();
        };
        let mut text = String::new();
        for chunk in part.as_encoded_bytes().utf8_chunks() {
            text += chunk.valid();
            text.extend(chunk.invalid().iter().map(|byte| format!("%{byte:02X}")));
        }
        text
    }
}

/// The files of one recording: a single one, or a mono file for each channel.
pub type Files = Vec<Named>;

impl InputArgs {
    /// The one recording that `paths` make, with `--channels` applied.
    pub fn open_one(&self, paths: &[PathBuf], progress: &dyn Progress) -> Result<Recording> {
        let [files] = &self.recordings(paths)?[..] else {
            bail!(UsageError(
                "name one recording, or a mono file for each channel".into()
            ));
        };
        self.open_files(files, Passes::Many, progress)
    }

    /// The recording that `files` make, with `--channels` applied.
    pub fn open_files(
        &self,
        files: &Files,
        passes: Passes,
        progress: &dyn Progress,
    ) -> Result<Recording> {
        super::allocator::keep_within(self.max_memory);
        if let [file] = files.as_slice() {
            return self.selected(self.open_file(file, passes)?);
        }
        let mut parts: Vec<_> = files
            .iter()
            .map(|file| self.open_file(file, passes))
            .collect::<Result<_>>()?;
        for part in &mut parts {
            part.unpack(progress)?;
        }
        let names: Vec<_> = files.iter().map(Named::stem).collect();
        self.selected(join(parts, &names, progress)?)
    }

    /// Groups `paths` into recordings: one if they are all mono, and otherwise one each.
    pub fn recordings(&self, paths: &[PathBuf]) -> Result<Vec<Files>> {
        if paths.iter().filter(|path| is_standard(path)).count() > 1 {
            bail!(UsageError(
                "standard input (`-`) can be read only once".into()
            ));
        }
        system::allow_many_files();
        let mut files = Vec::new();
        for path in paths {
            let is_pipe = is_standard(path) || path.exists() && !path.is_file() && !path.is_dir();
            files.push(if is_pipe && paths.len() > 1 {
                self.keep(path, paths.len())?
            } else {
                Named {
                    path: path.clone(),
                    kept: None,
                }
            });
        }
        if files.len() == 1 || self.all_mono(&files) {
            return Ok(vec![files]);
        }
        Ok(files.into_iter().map(|file| vec![file]).collect())
    }

    /// The file or pipe at `path`, one of `count`, kept so that it can be opened more than once.
    pub fn keep(&self, path: &Path, count: usize) -> Result<Named> {
        let memory = self.max_memory / PIPE_SHARE / count as u64;
        let input = bytes(path)?.stored(memory).with_context(|| label(path))?;
        Ok(Named {
            path: path.into(),
            kept: input.store().cloned(),
        })
    }

    /// Files that do not open have no say: their errors come later.
    fn all_mono(&self, files: &[Named]) -> bool {
        let opened = files
            .iter()
            .filter_map(|file| self.open_file(file, Passes::One).ok());
        let mut channels = opened.map(|recording| recording.chosen().len()).peekable();
        channels.peek().is_some() && channels.all(|count| count == 1)
    }

    fn open_file(&self, file: &Named, passes: Passes) -> Result<Recording> {
        let name = label(&file.path);
        let mut input = file.input()?;
        if passes == Passes::Many {
            input = input
                .stored(self.max_memory / PIPE_SHARE)
                .with_context(|| name.clone())?;
        }
        let options = ReadOptions {
            rate: self.rate,
            transpose: self.transpose,
            raw: self.raw,
            decimal: self.decimal,
        };
        Recording::open(name, input, &options)
    }

    fn selected(&self, mut recording: Recording) -> Result<Recording> {
        if let Some(path) = &self.montage {
            recording.place(path)?;
        }
        if let Some(list) = &self.channels {
            recording.select(list)?;
        }
        Ok(recording)
    }
}

/// Whether `path` stands for standard input or output.
pub fn is_standard(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call the input at `path`.
pub fn label(path: &Path) -> String {
    if is_standard(path) {
        "standard input".to_owned()
    } else {
        path.display().to_string()
    }
}

/// What messages call each of `files`.
pub fn labels(files: &Files) -> Vec<String> {
    files.iter().map(|file| label(&file.path)).collect()
}

/// The model at `path`, which is to be applied to `inputs`.
pub fn read_model_for(path: &Path, inputs: &[PathBuf]) -> Result<Model> {
    if is_standard(path) && inputs.iter().any(|path| is_standard(path)) {
        bail!(UsageError(
            "standard input cannot hold both the model and a recording".into()
        ));
    }
    Model::read(handle(path)?).with_context(|| label(path))
}

/// The file at `path`, or standard input.
pub fn handle(path: &Path) -> Result<File> {
    let file = if !is_standard(path) {
        File::open(path)
    } else if std::io::stdin().is_terminal() {
        bail!(UsageError(
            "`-` reads standard input, which is a terminal. Pipe a recording in, or name a file"
                .into()
        ));
    } else {
        system::duplicate(std::io::stdin())
    };
    if path.is_dir() {
        bail!("{} is a folder. Name the files in it", label(path));
    }
    file.with_context(|| format!("cannot read {}", label(path)))
}

fn bytes(path: &Path) -> Result<Input> {
    let input = Input::new(handle(path)?).map(|input| input.at(path));
    input.with_context(|| format!("cannot read {}", label(path)))
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let rate = text
        .parse()
        .ok()
        .filter(|rate: &f64| rate.is_normal() && *rate > 0.0);
    rate.ok_or("give a positive number of samples a second")
}

fn parse_raw(text: &str) -> Result<(Sample, usize), String> {
    let parsed = text.split_once(':').and_then(|(kind, channels)| {
        let (_, sample) = RAW_TYPES.iter().find(|(name, _)| *name == kind)?;
        Some((*sample, channels.parse().ok()?))
    });
    let types = RAW_TYPES.map(|(name, _)| name).join(", ");
    parsed.ok_or_else(|| format!("give TYPE:CHANNELS, such as s16le:4. The types are {types}"))
}

/// Bytes, or a number with K, M, G or T for a power of 1,024.
fn parse_size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_ascii_uppercase();
    let text = text.trim_end_matches('B').trim_end_matches('I');
    let (number, power) = match "KMGT".chars().position(|unit| text.ends_with(unit)) {
        Some(place) => (&text[..text.len() - 1], place as i32 + 1),
        None => (text, 0),
    };
    let bytes = number
        .trim()
        .parse()
        .map(|number: f64| (number * 1024f64.powi(power)) as u64);
    bytes
        .ok()
        .filter(|&bytes| bytes >= MIN_MEMORY)
        .ok_or("give a size of 1M or more, such as 64M or 4G")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_are_read_with_any_usual_unit() {
        for text in ["64M", "64mb", "64 MiB", "65536K", "0.0625G", "67108864"] {
            assert_eq!(parse_size(text), Ok(64 << 20));
        }
        for text in ["64", "-1G", "G", "lots", "NaN"] {
            assert!(parse_size(text).is_err());
        }
    }
}
