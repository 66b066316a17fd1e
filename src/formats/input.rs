//! The bytes of a file or a pipe.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::sync::Arc;

/// Bytes that can be read at any offset, from any thread.
pub enum Store {
    File { file: File, length: u64 },
    Memory(Vec<u8>),
}

impl Store {
    /// All of a regular file.
    pub fn whole(file: File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        Ok(Self::File { file, length })
    }

    pub fn length(&self) -> u64 {
        match self {
            Self::File { length, .. } => *length,
            Self::Memory(bytes) => bytes.len() as u64,
        }
    }

    /// Fills `buffer` from `offset` on.
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        match self {
            Self::File { file, .. } => {
                std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
            }
            Self::Memory(bytes) => {
                let mut rest = bytes.get(offset as usize..).unwrap_or_default();
                rest.read_exact(buffer)
            }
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
    position: u64,
    /// The bytes from `position` on that have been looked at.
    ahead: Vec<u8>,
}

impl Input {
    pub fn new(mut file: File) -> io::Result<Self> {
        // Standard input can be a file of which someone else has read a part.
        if file.metadata()?.is_file() && file.stream_position()? == 0 {
            return Ok(Store::whole(file)?.into());
        }
        Ok(Self::at_start(Source::Pipe(file)))
    }

    fn at_start(source: Source) -> Self {
        Self {
            source,
            position: 0,
            ahead: Vec::new(),
        }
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
    pub fn stored(mut self, memory: u64) -> io::Result<Self> {
        if self.store().is_some() {
            return Ok(self);
        }
        let mut bytes = Vec::new();
        if ((&mut self).take(memory).read_to_end(&mut bytes)? as u64) < memory {
            return Ok(Store::Memory(bytes).into());
        }
        let mut spool = || {
            let mut file = tempfile::tempfile()?;
            file.write_all(&std::mem::take(&mut bytes))?;
            let mut writer = io::BufWriter::with_capacity(1 << 18, file);
            io::copy(&mut self, &mut writer)?;
            io::Result::Ok(Store::whole(writer.into_inner()?)?.into())
        };
        spool().map_err(|error| {
            let folder = std::env::temp_dir();
            io::Error::other(format!(
                "cannot keep the stream in {}: {error}. Set TMPDIR to a folder with room",
                folder.display()
            ))
        })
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
