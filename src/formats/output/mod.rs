//! Where bytes go: files that appear whole or not at all, and streams.

mod staged;
mod writer;

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::TempPath;

use staged::Staged;
pub use writer::Writer;

/// An output that is open for writing. A file gets its name only from [`Sink::commit`].
pub struct Sink {
    /// What messages call it.
    pub name: String,
    place: Place,
}

enum Place {
    Staged(Staged),
    Stream(File),
}

impl Sink {
    /// A new file. `replace` lets it take an existing one's place.
    pub fn file(path: &Path, replace: bool) -> Result<Self> {
        Self::new(
            path.display().to_string(),
            Staged::new(path, replace).map(Place::Staged),
        )
    }

    /// A device or a FIFO.
    pub fn device(path: &Path) -> Result<Self> {
        let file = File::options().append(true).open(path);
        Self::new(path.display().to_string(), file.map(Place::Stream))
    }

    /// Standard output, without the line buffering that would cut binary data into small writes.
    pub fn stdout() -> Result<Self> {
        let handle = std::io::stdout().as_fd().try_clone_to_owned();
        Self::new(
            "standard output".to_owned(),
            handle.map(|handle| Place::Stream(handle.into())),
        )
    }

    fn new(name: String, place: std::io::Result<Place>) -> Result<Self> {
        let place = place.with_context(|| format!("cannot write {name}"))?;
        Ok(Self { name, place })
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
    }

    /// Gives files that belong together their names. If one fails, the new ones are removed again.
    pub fn commit_all(sinks: Vec<Self>) -> Result<()> {
        let mut created = Vec::new();
        for sink in sinks {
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
