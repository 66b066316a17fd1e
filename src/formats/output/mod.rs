//! Where bytes go: files that appear whole or not at all, and streams.

mod staged;
mod writer;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};

use anyhow::{Context, Result};
use tempfile::TempPath;

use super::{Store, system};
use crate::recording::Remedy;
use staged::Staged;
pub use writer::Writer;

/// An output that is open for writing. A file gets its name only from [`Sink::commit`].
pub struct Sink {
    /// What messages call it.
    pub name: String,
    place: Place,
    /// As it was named, unless it is a stream.
    path: Option<PathBuf>,
    /// The files that are of no use without it, and get their names just before it.
    siblings: Mutex<Vec<Sink>>,
}

enum Place {
    Staged(Staged),
    Stream(File),
}

impl Sink {
    /// A new file. `replace` lets it take an existing one's place.
    pub fn file(path: &Path, replace: bool) -> Result<Self> {
        let place = Staged::new(path, replace).map(Place::Staged);
        let sink = Self::new(path.display().to_string(), place)?;
        let path = Some(path.to_owned());
        Ok(Self { path, ..sink })
    }

    /// Its name without the extension, if a line of a header can hold that.
    pub fn stem(&self) -> Option<&str> {
        let stem = self.path.as_ref()?.file_stem()?.to_str()?;
        Some(stem)
            .filter(|stem| !stem.contains(|letter: char| letter.is_control() || letter == '\\'))
    }

    /// Opens the file `name` in its folder, to be committed or dropped with it.
    pub(super) fn beside(&self, name: &str) -> io::Result<File> {
        let (Some(path), Place::Staged(own)) = (&self.path, &self.place) else {
            return Err(io::ErrorKind::Unsupported.into());
        };
        let path = path.with_file_name(name);
        let is_there = path.symlink_metadata().is_ok();
        if Some(&path) == self.path.as_ref() || is_there && !path.is_file() {
            return Err(io::Error::other(format!(
                "it needs the name {name} for a file. Choose another name"
            )));
        }
        if is_there && !own.replace {
            return Err(Remedy::Replace.after(format!("{} exists", path.display())));
        }
        let sibling = Self::file(&path, own.replace).map_err(io::Error::other)?;
        let file = sibling.handle().try_clone();
        self.siblings().push(sibling);
        file
    }

    fn siblings(&self) -> MutexGuard<'_, Vec<Self>> {
        self.siblings
            .lock()
            .expect("nothing panics while it is held")
    }

    /// What messages call it and its siblings.
    pub fn names(&self) -> Vec<String> {
        let siblings = Vec::from_iter(self.siblings().iter().map(|own| own.name.clone()));
        [vec![self.name.clone()], siblings].concat()
    }

    /// Fails if it or a sibling would take the place of the file in `store`.
    pub fn spare(&self, store: &Store) -> Result<()> {
        let old = self.path.as_deref().and_then(system::identity_at);
        anyhow::ensure!(
            old.is_none_or(|old| Some(old) != store.identity()),
            "{} is part of an input, and is never replaced. Choose another name",
            self.name
        );
        self.siblings()
            .iter()
            .try_for_each(|sibling| sibling.spare(store))
    }

    /// A device or a FIFO.
    pub fn device(path: &Path) -> Result<Self> {
        let file = File::options().append(true).open(path);
        Self::new(path.display().to_string(), file.map(Place::Stream))
    }

    /// Standard output, without the line buffering that would cut binary data into small writes.
    pub fn stdout() -> Result<Self> {
        let handle = system::duplicate(io::stdout());
        Self::new("standard output".to_owned(), handle.map(Place::Stream))
    }

    fn new(name: String, place: io::Result<Place>) -> Result<Self> {
        let place = place.with_context(|| format!("cannot write {name}"))?;
        Ok(Self {
            name,
            place,
            path: None,
            siblings: Mutex::default(),
        })
    }

    pub fn handle(&self) -> &File {
        match &self.place {
            Place::Staged(staged) => staged.file(),
            Place::Stream(file) => file,
        }
    }

    /// The context for an error in writing.
    pub fn failure(&self) -> String {
        format!("cannot write {}", self.name)
    }

    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.handle()
            .write_all(bytes)
            .with_context(|| self.failure())
    }

    /// Has a file and its name reach the disk when it is committed, so that the files which it
    /// supersedes can then be removed.
    pub fn make_durable(&mut self) {
        if let Place::Staged(staged) = &mut self.place {
            staged.durable = true;
        }
        self.siblings().iter_mut().for_each(Self::make_durable);
    }

    /// Gives files that belong together their names. If one fails, the new ones are removed again.
    pub fn commit_all(sinks: Vec<Self>) -> Result<()> {
        let mut created = Vec::new();
        let with_siblings = |sink: Self| {
            let siblings = std::mem::take(&mut *sink.siblings());
            siblings.into_iter().chain([sink])
        };
        for sink in sinks.into_iter().flat_map(with_siblings) {
            let new = match &sink.place {
                Place::Staged(staged) => Some(staged.path.clone()).filter(|path| !path.exists()),
                Place::Stream(_) => None,
            };
            sink.commit()?;
            created.extend(new.map(TempPath::try_from_path).transpose()?);
        }
        created
            .iter_mut()
            .for_each(|path| path.disable_cleanup(true));
        Ok(())
    }

    /// Gives a file its name. A sink that is dropped instead leaves nothing behind.
    pub fn commit(self) -> Result<()> {
        if !self.siblings().is_empty() {
            return Self::commit_all(vec![self]);
        }
        let failure = self.failure();
        match self.place {
            Place::Staged(staged) => staged.commit().context(failure),
            Place::Stream(_) => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_belong_together_appear_together_or_not_at_all() {
        let folder = tempfile::tempdir().unwrap();
        let paths = ["a", "b"].map(|name| folder.path().join(name));
        let sinks = || Vec::from_iter(paths.iter().map(|path| Sink::file(path, false).unwrap()));
        std::fs::write(&paths[1], "").unwrap();
        assert!(Sink::commit_all(sinks()).is_err() && !paths[0].exists());
        std::fs::remove_file(&paths[1]).unwrap();
        Sink::commit_all(sinks()).unwrap();
        assert!(paths.iter().all(|path| path.exists()));
    }
}
