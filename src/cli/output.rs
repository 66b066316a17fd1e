//! What `-o` names, and the rules about files that exist.

use std::collections::HashSet;
use std::fs;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::UsageError;
use super::input::{handle, is_standard};
use crate::formats::Format;
use crate::formats::output::Sink;
use crate::formats::system::{self, Identity};

/// Where a command's data goes.
#[derive(Clone, PartialEq)]
pub enum Destination {
    Stdout,
    /// A device or a FIFO, which is written straight through.
    Device(PathBuf),
    File(PathBuf),
    Folder(PathBuf),
}

impl Destination {
    /// A name is a folder's if it is one, ends in `/`, or has no extension.
    pub fn of(path: Option<&Path>) -> Self {
        let Some(path) =
            path.filter(|path| !is_standard(path) && *path != Path::new("/dev/stdout"))
        else {
            return Self::Stdout;
        };
        let kind = fs::metadata(path).map(|metadata| metadata.file_type());
        let slash = path.as_os_str().as_encoded_bytes().ends_with(b"/");
        match kind {
            Ok(kind) if kind.is_dir() => Self::Folder(path.into()),
            Ok(kind) if !kind.is_file() || path.starts_with("/dev/fd") => Self::Device(path.into()),
            _ if slash || path.extension().is_none() => Self::Folder(path.into()),
            _ => Self::File(path.into()),
        }
    }

    /// The file that this is, or if this is a folder, the file `name` in it.
    pub fn file(&self, name: &str) -> Option<PathBuf> {
        match self {
            Self::File(path) => Some(path.clone()),
            Self::Folder(folder) => Some(folder.join(name)),
            Self::Stdout | Self::Device(_) => None,
        }
    }

    /// Refuses `--json` if the data goes to standard output too.
    pub fn check_json(&self, json: bool) -> Result<()> {
        if json && *self == Self::Stdout {
            let fault = "--json prints to standard output, where the data would go too";
            bail!(UsageError(format!("{fault}. Name an output with -o")));
        }
        Ok(())
    }

    /// Refuses to send binary data to a terminal.
    pub fn check_binary(&self) -> Result<()> {
        let terminal = match self {
            Self::Stdout => std::io::stdout().is_terminal(),
            Self::Device(path) => system::is_terminal_at(path),
            _ => false,
        };
        if terminal {
            bail!(UsageError(
                "binary data is not written to a terminal. Add -o DIR/ or -o FILE, or pipe it on"
                    .into()
            ));
        }
        Ok(())
    }
}

/// Keeps a run from replacing its inputs, or any file without `--force`.
pub struct Guard {
    force: bool,
    inputs: HashSet<Identity>,
}

impl Guard {
    pub fn new<'a>(force: bool, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        let identity = |path: &PathBuf| match is_standard(path) {
            true => system::identity(&handle(path).ok()?),
            false => system::identity_at(path),
        };
        Self {
            force,
            inputs: inputs.into_iter().filter_map(identity).collect(),
        }
    }

    pub fn is_input(&self, path: &Path) -> bool {
        system::identity_at(path).is_some_and(|own| self.inputs.contains(&own))
    }

    /// Refuses a file that may not or cannot be written. Call it before the work, too.
    pub fn check(&self, path: &Path) -> Result<()> {
        self.check_one(path)?;
        Format::siblings_of(path).try_for_each(|sibling| self.check_one(&sibling))
    }

    fn check_one(&self, path: &Path) -> Result<()> {
        let name = path.display();
        if fs::symlink_metadata(path).is_ok() {
            if self.is_input(path) {
                bail!("{name} is an input, and is never replaced. Choose another name");
            }
            if path.exists() && !path.is_file() {
                bail!("{name} exists, and is not a file. Choose another name");
            }
            if !self.force {
                bail!("{name} exists. Add --force to replace it, or choose another name");
            }
        }
        let existing = path
            .ancestors()
            .skip(1)
            .find(|folder| folder.exists())
            .unwrap_or(Path::new("."));
        if !existing.is_dir() {
            bail!(
                "cannot write {name}: {} is a file, and not a folder. Choose another name",
                existing.display()
            );
        }
        system::check_writable(existing).with_context(|| format!("cannot write {name}"))
    }

    /// A new file at `path`, and any folders that lead to it.
    pub fn create(&self, path: &Path) -> Result<Sink> {
        // The folders come first, because `new/../old.wav` leads nowhere until `new` exists.
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)
                .with_context(|| format!("cannot make the folder {}", folder.display()))?;
        }
        self.check(path)?;
        Sink::file(path, self.force)
    }

    /// Opens `destination`, or if that is a folder, the file `name` in it.
    pub fn open(&self, destination: &Destination, name: &str) -> Result<Sink> {
        let sink = match (destination.file(name), destination) {
            (Some(path), _) => return self.create(&path),
            (None, Destination::Device(path)) => Sink::device(path)?,
            (None, _) => Sink::stdout()?,
        };
        if system::identity(sink.handle()).is_some_and(|own| self.inputs.contains(&own)) {
            bail!("{} leads to an input, which is never written to", sink.name);
        }
        Ok(sink)
    }
}

/// The files of one recording's run, written but not yet named. Dropped, they leave nothing.
pub struct Outputs {
    /// The last is the one that marks the run as finished: the model, if there is one.
    pub sinks: Vec<Sink>,
    /// Files of an earlier run that these supersede.
    pub stale: Vec<PathBuf>,
    pub names: Vec<String>,
}

impl Outputs {
    pub fn new(destination: &Destination, sinks: Vec<Sink>) -> Self {
        let named = sinks.iter().filter(|_| *destination != Destination::Stdout);
        let names = named.flat_map(Sink::names).collect();
        Self {
            sinks,
            stale: Vec::new(),
            names,
        }
    }

    /// Gives the files and the report's `page` their names, and returns those.
    pub fn commit(mut self, page: Option<Sink>) -> Result<Vec<String>> {
        self.names.extend(page.iter().map(|page| page.name.clone()));
        if !self.stale.is_empty() {
            self.sinks.iter_mut().for_each(Sink::make_durable);
        }
        let last = self.sinks.pop();
        Sink::commit_all(page.into_iter().chain(self.sinks).collect())?;
        for path in self.stale {
            fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        last.map_or(Ok(()), Sink::commit)?;
        Ok(self.names)
    }
}
