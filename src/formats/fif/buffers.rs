//! The buffers of samples in the files of a recording, as one run of frames.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::tags::{Chain, Tag, kind, sample_of, swap};
use crate::formats::pcm::Pcm;
use crate::formats::window::{Window, damaged};
use crate::formats::{Chunk, Indexed, Store, invalid};
use crate::recording::{Block, Event};

/// A recording may skip this many times the bytes of its file.
const MAX_SKIPPING: u64 = 1000;

struct Run {
    frames: Range<u64>,
    /// Where they lie. Frames that were skipped while recording read as zeros.
    place: Option<(Arc<Store>, u64)>,
    /// The skipped frames that come just before.
    after: u64,
}

pub struct Buffers {
    /// As chunks have it: little-endian.
    pub pcm: Pcm,
    /// The number that the first frame has in the measurement.
    pub first: i64,
    runs: Vec<Run>,
}

impl Buffers {
    /// Those of the first file.
    pub fn new(channels: usize, chain: &Chain, file: &mut Window) -> io::Result<Self> {
        let buffer = chain
            .tags
            .iter()
            .find(|tag| tag.is_buffer())
            .ok_or_else(super::not_raw)?;
        let sample = sample_of(buffer.content)
            .ok_or_else(|| invalid("its samples are complex or packed, which is not read. Save it with MNE as real numbers"))?;
        let is_first = |tag: &&Tag| tag.kind == kind::FIRST_SAMPLE && tag.is_among_samples();
        let first = chain.tags.iter().find(is_first).map(|tag| tag.number(file));
        let mut buffers = Self {
            pcm: Pcm {
                sample,
                big_endian: false,
                channels,
                planar: false,
                audio: false,
            },
            first: (first.transpose()?.unwrap_or(0.0) as i32).into(),
            runs: Vec::new(),
        };
        buffers.add(chain, file)?;
        Ok(buffers)
    }

    /// Appends those of the next file.
    pub fn add(&mut self, chain: &Chain, file: &mut Window) -> io::Result<()> {
        let size = self.pcm.frame_bytes() as u64;
        let (mut skipped, mut room) = (0, file.store.length().saturating_mul(MAX_SKIPPING) / size);
        for tag in chain.tags.iter().filter(|tag| tag.is_among_samples()) {
            if tag.kind == kind::DATA_SKIP {
                skipped += u64::from(tag.number(file)? as u32);
            }
            if tag.kind != kind::DATA_BUFFER {
                continue;
            }
            if sample_of(tag.content) != Some(self.pcm.sample) || u64::from(tag.size) % size != 0 {
                return Err(damaged(
                    tag.start,
                    "a buffer is not whole frames of the first one's type",
                ));
            }
            // A skip counts buffers as long as the next. One at the start only delays the recording.
            let frames = u64::from(tag.size) / size;
            let mut after = std::mem::take(&mut skipped).saturating_mul(frames);
            if self.runs.is_empty() {
                self.first = self
                    .first
                    .saturating_add_unsigned(std::mem::take(&mut after));
            }
            room = (room.checked_sub(after))
                .ok_or_else(|| damaged(tag.start, "it skips far more than it holds"))?;
            if after > 0 {
                self.push(after, None, 0);
            }
            self.push(frames, Some((file.store.clone(), tag.place().start)), after);
        }
        Ok(())
    }

    fn push(&mut self, frames: u64, place: Option<(Arc<Store>, u64)>, after: u64) {
        let frames = self.frames()..self.frames() + frames;
        self.runs.push(Run {
            frames,
            place,
            after,
        });
    }

    /// For each buffer, the frames that were skipped just before it.
    pub fn skipped(&self) -> Vec<u64> {
        let stored = self.runs.iter().filter(|run| run.place.is_some());
        stored.map(|run| run.after).collect()
    }

    /// The skipped stretches, under MNE's name for them.
    pub fn skips(&self, rate: f64) -> impl Iterator<Item = Event> {
        let skips = self.runs.iter().filter(|run| run.place.is_none());
        skips.map(move |run| Event {
            onset: run.frames.start as f64 / rate,
            duration: (run.frames.end - run.frames.start) as f64 / rate,
            text: "BAD_ACQ_SKIP".to_owned(),
        })
    }
}

impl Indexed for Buffers {
    fn frames(&self) -> u64 {
        self.runs.last().map_or(0, |run| run.frames.end)
    }

    fn chunk_frames(&self) -> usize {
        Block::usual_frames(self.pcm.channels)
    }

    fn read(&self, index: usize, chunk: &mut Chunk) -> io::Result<()> {
        let (size, Range { start: first, end }) = (self.pcm.frame_bytes(), self.span(index));
        chunk.position = first;
        chunk.bytes.resize((end - first) as usize * size, 0);
        let runs = &self.runs[self.runs.partition_point(|run| run.frames.end <= first)..];
        for run in runs.iter().take_while(|run| run.frames.start < end) {
            let (from, to) = (run.frames.start.max(first), run.frames.end.min(end));
            let bytes =
                &mut chunk.bytes[(from - first) as usize * size..(to - first) as usize * size];
            match &run.place {
                Some((store, start)) => {
                    store.read_at(start + (from - run.frames.start) * size as u64, bytes)?
                }
                None => bytes.fill(0),
            }
        }
        swap(&mut chunk.bytes, self.pcm.sample);
        Ok(())
    }
}
