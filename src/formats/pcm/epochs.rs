//! Arrays of epochs, each of which holds all of one channel and then all of the next.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use super::Pcm;
use crate::formats::records::{self, Located};
use crate::formats::spool::Transposer;
use crate::formats::{Body, Chunk, Indexed, Input, Regroup, Store};
use crate::recording::Block;

/// `frames` from `first` on, cut where epochs of `length` end.
fn pieces(first: u64, frames: usize, length: u64) -> impl Iterator<Item = Range<u64>> {
    let end = first + frames as u64;
    let epochs = first / length..end.div_ceil(length);
    epochs.map(move |epoch| first.max(epoch * length)..end.min((epoch + 1).saturating_mul(length)))
}

struct Epochs {
    pcm: Pcm,
    store: Arc<Store>,
    start: u64,
    length: u64,
    frames: u64,
}

impl Pcm {
    /// The body of `count` planar epochs of `length` frames, from where `input` stands.
    pub fn epochs(self, input: Input, count: u64, length: u64) -> io::Result<Located> {
        let frames = count.saturating_mul(length);
        let (store, start) =
            records::whole(input, frames.saturating_mul(self.frame_bytes() as u64))?;
        Ok(Located {
            body: Body::Indexed(Box::new(Epochs {
                pcm: self,
                store,
                start,
                length,
                frames,
            })),
            frames: Some(frames),
            findings: Vec::new(),
        })
    }
}

impl Indexed for Epochs {
    fn frames(&self) -> u64 {
        self.frames
    }

    fn chunk_frames(&self) -> usize {
        Block::usual_frames(self.pcm.channels)
    }

    fn read(&self, index: usize, chunk: &mut Chunk) -> io::Result<()> {
        let (size, channels) = (self.pcm.sample.bytes(), self.pcm.channels);
        let Range { start: first, end } = self.span(index);
        let frames = (end - first) as usize;
        chunk.position = first;
        chunk.bytes.resize(frames * self.pcm.frame_bytes(), 0);
        let mut epoch = Vec::new();
        for piece in pieces(first, frames, self.length) {
            let within = piece.start % self.length;
            let top = self.start + (piece.start - within) * self.pcm.frame_bytes() as u64;
            let offset = |channel: usize| (channel as u64 * self.length + within) * size as u64;
            let bytes = (piece.end - piece.start) as usize * size;
            // One read for a short epoch is quicker than one for each of its channels.
            let is_short = self.length <= self.chunk_frames() as u64;
            if is_short {
                epoch.resize(self.length as usize * size * channels, 0);
                self.store.read_unchecked(top, &mut epoch)?;
            }
            for (channel, row) in chunk.bytes.chunks_exact_mut(frames * size).enumerate() {
                let to = &mut row[(piece.start - first) as usize * size..][..bytes];
                match is_short {
                    true => to.copy_from_slice(&epoch[offset(channel) as usize..][..bytes]),
                    false => self.store.read_unchecked(top + offset(channel), to)?,
                }
            }
        }
        self.store.check()
    }
}

/// Lays planar chunks out as all of one channel, then all of the next, for each epoch in turn.
pub struct Planes {
    pcm: Pcm,
    length: u64,
    done: u64,
    strips: Transposer,
}

impl Planes {
    /// A continuous recording has no `epoch` length.
    pub fn new(pcm: Pcm, epoch: Option<u64>) -> Self {
        Self {
            pcm,
            length: epoch.unwrap_or(u64::MAX),
            done: 0,
            strips: Transposer::default(),
        }
    }
}

impl Regroup for Planes {
    fn push(&mut self, bytes: &[u8], file: &mut dyn Write) -> io::Result<()> {
        let (first, frames) = (self.done, bytes.len() / self.pcm.frame_bytes());
        let size = self.pcm.sample.bytes();
        for piece in pieces(first, frames, self.length).filter(|piece| !piece.is_empty()) {
            let [from, to] = [piece.start, piece.end].map(|frame| (frame - first) as usize * size);
            self.strips.start_row();
            for row in bytes.chunks_exact(frames * size) {
                self.strips.push(&row[from..to])?;
            }
            if piece.end % self.length == 0 {
                self.finish(file)?;
            }
        }
        self.done += frames as u64;
        Ok(())
    }

    fn finish(&mut self, file: &mut dyn Write) -> io::Result<()> {
        let strips = std::mem::take(&mut self.strips);
        strips.by_column(self.pcm.channels, |strip, _| file.write_all(strip))
    }
}
