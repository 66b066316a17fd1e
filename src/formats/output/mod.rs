//! Where bytes go: files that appear whole or not at all, and streams.

mod staged;
mod writer;

use std::fs::File;
use std::io::Write;
use std::os::fd::AsFd;
use std::path::Path;

use anyhow::{Context, Result};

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

    /// Gives a file its name. A sink that is dropped instead leaves nothing behind.
    pub fn commit(self) -> Result<()> {
        let failure = self.failure();
        match self.place {
            Place::Staged(staged) => staged.commit().context(failure),
            Place::Stream(_) => Ok(()),
        }
    }
}
