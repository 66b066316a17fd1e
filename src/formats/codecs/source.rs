//! An [`Input`], as Symphonia wants it.

use std::io::{self, Read, Seek, SeekFrom};

use symphonia::core::io::MediaSource;

use crate::formats::Input;

pub struct Source {
    pub input: Input,
    /// Whether the container needs to seek. Where it can, Symphonia estimates the length of an
    /// MP3 file from its first frames, so the others are offered as pipes.
    pub seeks: bool,
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.input.read(buffer)
    }
}

impl Seek for Source {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let store = self.input.store().ok_or(io::ErrorKind::NotSeekable)?;
        let position = match to {
            SeekFrom::Start(position) => position,
            SeekFrom::End(offset) => store.length().saturating_add_signed(offset),
            SeekFrom::Current(offset) => self.input.position().saturating_add_signed(offset),
        };
        let position = position.min(store.length());
        self.input = Input::from_offset(store.clone(), position);
        Ok(position)
    }
}

impl MediaSource for Source {
    fn is_seekable(&self) -> bool {
        self.seeks
    }

    fn byte_len(&self) -> Option<u64> {
        let store = self.input.store().filter(|_| self.seeks);
        store.map(|store| store.length())
    }
}
