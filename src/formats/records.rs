//! The body of a file whose frames have a fixed size.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;

use super::input::Store;
use super::{Body, Chunk, Indexed, Input, Reader, invalid};
use crate::recording::{Block, Finding};

/// A pipe's channel-by-channel array is kept in memory up to this size, and then on disk.
const PLANES_IN_MEMORY: u64 = 16 << 20;

/// This many bytes after the last stated record are more than a trailer or padding.
const MAX_TRAILER_BYTES: usize = 1 << 20;

/// Records of one size, one after another. In WAV a record is a frame.
#[derive(Clone, Copy, Debug)]
pub struct Records {
    /// The size of a record: not zero, and checked against a limit.
    pub bytes: usize,
    /// The frames in a record: not zero.
    pub frames: usize,
    pub channels: usize,
    /// The number of records that the header states. `None` is "to the end".
    pub count: Option<u64>,
}

/// A body, with its length and any warning that it differs from the header's.
pub struct Located {
    pub body: Body,
    /// The frames that are there, or that a pipe's header promises.
    pub frames: Option<u64>,
    pub findings: Vec<Finding>,
}

impl Records {
    /// The body that starts where `input` stands. A file that is cut short is read as far as it
    /// goes, with a warning.
    pub fn locate(self, input: Input) -> Located {
        self.locate_past(input, |_| false)
    }

    /// The same, for a header whose count may be too low. What follows the last stated record is
    /// read too if it is too long for a trailer and `is_samples` accepts its first bytes.
    pub fn locate_past(self, input: Input, is_samples: fn(&[u8]) -> bool) -> Located {
        let Some(store) = input.store().cloned() else {
            return Located {
                frames: self
                    .count
                    .map(|count| count.saturating_mul(self.frames as u64)),
                findings: Vec::new(),
                body: Body::Sequential(Box::new(PipedRecords {
                    input,
                    records: self,
                    is_samples,
                    runs_on: false,
                    done: 0,
                    partial: Vec::new(),
                })),
            };
        };
        let bytes = store.length().saturating_sub(input.position());
        let present = bytes / self.bytes as u64;
        let mut count = self.count.map_or(present, |stated| stated.min(present));
        let (used, mut next) = (count * self.bytes as u64, [0; 16]);
        if bytes - used >= MAX_TRAILER_BYTES as u64
            && store.read_at(input.position() + used, &mut next).is_ok()
            && is_samples(&next)
        {
            count = present;
        }
        let strips = StoredRecords {
            starts: vec![(store, input.position())],
            records: self,
            count,
        };
        Located {
            frames: Some(strips.frames()),
            findings: self.mismatch(count, bytes % self.bytes as u64),
            body: Body::Indexed(Box::new(strips)),
        }
    }

    fn per_chunk(&self) -> usize {
        (Block::usual_frames(self.channels) / self.frames).max(1)
    }

    /// A warning if the data did not end where it should, but after `count` records and `spare`
    /// bytes.
    fn mismatch(&self, count: u64, spare: u64) -> Vec<Finding> {
        let frames = |records: u64| records.saturating_mul(self.frames as u64);
        let read = frames(count);
        match self.count.map(frames) {
            Some(stated) if stated > read => vec![Finding::Truncated { read, stated }],
            Some(stated) if stated < read => vec![Finding::Overlong { read, stated }],
            // One byte is the padding of a RIFF chunk.
            None if spare > 1 => vec![Finding::PartialFrame { read, spare }],
            _ => Vec::new(),
        }
    }
}

/// The body of an array that holds all `frames` of one channel, then of the next, from where
/// `input` stands. Each chunk is laid out in the same way.
pub fn planes(
    input: Input,
    channels: usize,
    frames: u64,
    sample_bytes: usize,
) -> io::Result<Located> {
    let plane = frames.saturating_mul(sample_bytes as u64);
    let (store, first) = whole(input, plane.saturating_mul(channels as u64))?;
    let start = |channel| (store.clone(), first + channel * plane);
    let starts = (0..channels as u64).map(start).collect();
    Ok(planar(starts, frames, sample_bytes))
}

/// Where the next `needed` bytes of `input` lie, for an array that is of no use without its end.
pub fn whole(input: Input, needed: u64) -> io::Result<(Arc<Store>, u64)> {
    let input = input.stored(PLANES_IN_MEMORY)?;
    let store = input.store().expect("the input has just been stored");
    let present = store.length() - input.position();
    if needed > present {
        return Err(invalid(format!(
            "the data is cut short: the header states {needed} bytes, and {present} follow it. \
             Copy or export the file again"
        )));
    }
    Ok((store.clone(), input.position()))
}

/// The body of channels that each lie in one piece, from their `starts` on.
pub fn planar(starts: Vec<(Arc<Store>, u64)>, frames: u64, sample_bytes: usize) -> Located {
    let records = Records {
        bytes: sample_bytes,
        frames: 1,
        channels: starts.len(),
        count: None,
    };
    let strips = StoredRecords {
        starts,
        records,
        count: frames,
    };
    Located {
        body: Body::Indexed(Box::new(strips)),
        frames: Some(frames),
        findings: Vec::new(),
    }
}

/// One run of `count` records, or one for each channel. A chunk is the same range of every run.
struct StoredRecords {
    starts: Vec<(Arc<Store>, u64)>,
    records: Records,
    count: u64,
}

impl Indexed for StoredRecords {
    fn frames(&self) -> u64 {
        self.count * self.records.frames as u64
    }

    fn chunk_frames(&self) -> usize {
        self.records.per_chunk() * self.records.frames
    }

    fn start(&self) -> Option<(Arc<Store>, u64)> {
        (self.starts.len() == 1).then(|| self.starts[0].clone())
    }

    fn read(&self, index: usize, chunk: &mut Chunk) -> io::Result<()> {
        let per_chunk = self.records.per_chunk() as u64;
        let first = index as u64 * per_chunk;
        let length = per_chunk.min(self.count - first) as usize * self.records.bytes;
        chunk.position = first * self.records.frames as u64;
        chunk.bytes.resize(length * self.starts.len(), 0);
        for (strip, (store, start)) in chunk.bytes.chunks_exact_mut(length).zip(&self.starts) {
            store.read_unchecked(start + first * self.records.bytes as u64, strip)?;
        }
        let stores = self.starts.iter().map(|(store, _)| store);
        stores
            .dedup_by(|a, b| Arc::ptr_eq(a, b))
            .try_for_each(|store| store.check())
    }

    fn read_frames(&self, frames: &[Range<u64>], chunk: &mut Chunk) -> io::Result<bool> {
        let ([(store, start)], 1) = (&self.starts[..], self.records.frames) else {
            return Ok(false);
        };
        let (size, mut filled) = (self.records.bytes as u64, 0);
        let length = |frames: &Range<u64>| ((frames.end - frames.start) * size) as usize;
        chunk.position = frames.first().map_or(0, |first| first.start);
        chunk.bytes.resize(frames.iter().map(length).sum(), 0);
        for frames in frames {
            let bytes = &mut chunk.bytes[filled..][..length(frames)];
            store.read_unchecked(start + frames.start * size, bytes)?;
            filled += bytes.len();
        }
        store.check().map(|()| true)
    }
}

/// Records as they arrive.
struct PipedRecords {
    input: Input,
    records: Records,
    is_samples: fn(&[u8]) -> bool,
    /// Whether the records have gone on past the stated count.
    runs_on: bool,
    done: u64,
    /// The start of a record whose end has yet to come.
    partial: Vec<u8>,
}

impl Reader for PipedRecords {
    fn next(&mut self, chunk: &mut Chunk) -> io::Result<bool> {
        let size = self.records.bytes;
        if self.records.count == Some(self.done) && !self.runs_on {
            let next = self.input.peek(MAX_TRAILER_BYTES)?;
            self.runs_on = next.len() == MAX_TRAILER_BYTES && (self.is_samples)(next);
            if !self.runs_on {
                // Whatever follows is read, so that the writer does not meet a closed pipe.
                io::copy(&mut self.input, &mut io::sink())?;
                return Ok(false);
            }
        }
        let stated = self.records.count.filter(|_| !self.runs_on);
        let left = stated.map_or(u64::MAX, |all| all - self.done);
        let wanted = left.min(self.records.per_chunk() as u64) as usize;
        chunk.bytes.resize(wanted * size, 0);
        let mut filled = self.partial.len();
        chunk.bytes[..filled].copy_from_slice(&self.partial);
        while filled < size {
            match self.input.read(&mut chunk.bytes[filled..])? {
                0 => break,
                count => filled += count,
            }
        }
        let whole = filled / size;
        self.partial.clear();
        self.partial.extend(&chunk.bytes[whole * size..filled]);
        chunk.bytes.truncate(whole * size);
        chunk.position = self.done * self.records.frames as u64;
        self.done += whole as u64;
        Ok(whole > 0)
    }

    fn findings(&self) -> Vec<Finding> {
        self.records.mismatch(self.done, self.partial.len() as u64)
    }
}
