//! The bytes of a file or a pipe.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::Spool;

use super::system;

/// Bytes that can be read at any offset, from any thread.
pub enum Store {
    /// With the length and the time of modification that it had when it was opened.
    File(File, (u64, SystemTime)),
    Memory(Vec<u8>),
}

fn version(file: &File) -> io::Result<(u64, SystemTime)> {
    let metadata = file.metadata()?;
    Ok((metadata.len(), metadata.modified()?))
}

impl Store {
    /// All of a regular file.
    pub fn whole(file: File) -> io::Result<Self> {
        version(&file).map(|version| Self::File(file, version))
    }

    pub fn length(&self) -> u64 {
        match self {
            Self::File(_, (length, _)) => *length,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    pub fn identity(&self) -> Option<system::Identity> {
        match self {
            Self::File(file, _) => system::identity(file),
            Self::Memory(_) => None,
        }
    }

    /// Fills `buffer` from `offset` on, with the bytes that were there when the file was opened.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        self.read_unchecked(offset, buffer)?;
        self.check()
    }

    /// The same, for a caller that will [check](Self::check) after several reads.
    pub(super) fn read_unchecked(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let read = match self {
            Self::File(file, _) => system::read_exact_at(file, buffer, offset),
            Self::Memory(bytes) => bytes
                .get(offset as usize..)
                .unwrap_or_default()
                .read_exact(buffer),
        };
        read.or_else(|error| self.check().and(Err(error)))
    }

    /// Fails if the file has been written to since it was opened.
    pub(super) fn check(&self) -> io::Result<()> {
        match self {
            Self::File(file, opened) if version(file)? != *opened => Err(io::Error::other(
                "it changed while it was being read. Wait until it is complete, or use a copy",
            )),
            _ => Ok(()),
        }
    }
}

enum Source {
    Stored(Arc<Store>),
    Pipe(File),
}

/// A file or a pipe, read from its start. A read from a pipe gives what has arrived; one from a
/// stored input is short only at the end.
pub struct Input {
    source: Source,
    path: Option<PathBuf>,
    position: u64,
    /// The bytes from `position` on that have been looked at.
    ahead: Vec<u8>,
}

impl Input {
    pub fn new(mut file: File) -> io::Result<Self> {
        // Standard input can be a file of which someone else has read a part.
        if system::is_stored(&file)? && file.stream_position()? == 0 {
            return Ok(Store::whole(file)?.into());
        }
        Ok(Self::at_start(Source::Pipe(file)))
    }

    fn at_start(source: Source) -> Self {
        Self {
            source,
            path: None,
            position: 0,
            ahead: Vec::new(),
        }
    }

    pub(super) fn from_offset(store: Arc<Store>, position: u64) -> Self {
        Self {
            position,
            ..store.into()
        }
    }

    /// The same input, known to come from `path`.
    pub fn at(self, path: &Path) -> Self {
        let path = Some(path.to_owned());
        Self { path, ..self }
    }

    /// Where it comes from, if that is known.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The number of bytes read so far.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// All the bytes, unless this is a pipe.
    pub fn store(&self) -> Option<&Arc<Store>> {
        match &self.source {
            Source::Stored(store) => Some(store),
            Source::Pipe(_) => None,
        }
    }

    /// Passes over the next `count` bytes, or all that are left.
    pub fn skip(&mut self, count: u64) -> io::Result<()> {
        let Some(length) = self.store().map(|store| store.length()) else {
            return io::copy(&mut self.take(count), &mut io::sink()).map(drop);
        };
        self.position = self.position.saturating_add(count).min(length);
        self.ahead.clear();
        Ok(())
    }

    /// The next `count` bytes, or all that are left, without consuming them.
    pub fn peek(&mut self, count: usize) -> io::Result<&[u8]> {
        let mut ahead = std::mem::take(&mut self.ahead);
        let (position, missing) = (self.position, count.saturating_sub(ahead.len()));
        self.position += ahead.len() as u64;
        self.take(missing as u64).read_to_end(&mut ahead)?;
        (self.position, self.ahead) = (position, ahead);
        Ok(&self.ahead[..count.min(self.ahead.len())])
    }

    /// The same input, stored so that it can be read in any order. What is left of a pipe is
    /// kept in memory up to `memory` bytes, and past that in a temporary file with no name.
    /// Bytes already read from a pipe are gone, and positions start again from 0.
    pub fn stored(self, memory: u64) -> io::Result<Self> {
        if self.store().is_some() {
            return Ok(self);
        }
        Ok(self.into_store(memory)?.into())
    }

    /// The store that it has, or that [`Self::stored`] would give it.
    pub(super) fn into_store(self, memory: u64) -> io::Result<Arc<Store>> {
        if let Some(store) = self.store() {
            return Ok(store.clone());
        }
        let mut spool = Spool::new(memory);
        io::copy(&mut BufReader::with_capacity(1 << 18, self), &mut spool)?;
        spool.into_store()
    }
}

impl From<Arc<Store>> for Input {
    fn from(store: Arc<Store>) -> Self {
        Self::at_start(Source::Stored(store))
    }
}

impl From<Store> for Input {
    fn from(store: Store) -> Self {
        Arc::new(store).into()
    }
}

impl From<Vec<u8>> for Input {
    fn from(bytes: Vec<u8>) -> Self {
        Store::Memory(bytes).into()
    }
}

impl Read for Input {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.source {
            Source::Stored(store) => {
                let left = store.length().saturating_sub(self.position);
                let count = left.min(buffer.len() as u64) as usize;
                store.read_at(self.position, &mut buffer[..count])?;
                count
            }
            Source::Pipe(pipe) if self.ahead.is_empty() => pipe.read(buffer)?,
            Source::Pipe(_) => self.ahead.as_slice().read(buffer)?,
        };
        self.ahead.drain(..count.min(self.ahead.len()));
        self.position += count as u64;
        Ok(count)
    }
}
