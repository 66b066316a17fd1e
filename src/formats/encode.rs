//! What a format provides in order to be written.

use std::io;

use super::output::Sink;
use super::pcm::Sample;
use super::{Chunk, Decoder, Format, Values};
use crate::model::Linear;
use crate::recording::{Block, Description, Event, Finding, Timeline};

/// What an output will hold: all that an encoder is made from.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub format: Format,
    /// Whether no format was asked for, by option or by file name. A table then keeps the
    /// separator, decimal mark and line ends of its input.
    pub own_dialect: bool,
    /// The recording that the sources come from. Its channels that are not signals pass through.
    pub input: &'a Description,
    /// The decoder of the chunks that [`Encoder::encode`] will get.
    pub decoder: &'a dyn Decoder,
    /// The name of each source.
    pub names: &'a [String],
    /// The unit of each source, where it has one.
    pub units: &'a [Option<String>],
    /// The largest magnitude that each source had when it was fitted.
    pub peaks: &'a [f64],
    /// The least and greatest value of each, where these are known and need not lie around zero.
    pub extremes: Option<&'a [[f64; 2]]>,
    /// The extremes of each of the input's channels that passes through, if they were measured.
    pub passed: &'a [Option<[f64; 2]>],
    /// The input's rate, or else the model's.
    pub sample_rate: Option<f64>,
    /// How audio samples are stored.
    pub sample: Sample,
    pub carried: Carried<'a>,
}

/// What an output takes over beside the samples, if its format can hold it.
#[derive(Clone, Copy, Default)]
pub struct Carried<'a> {
    /// The input's pauses and events. Those of a pipe are not known in time.
    pub timeline: Option<&'a Timeline>,
    /// The input's channels whose words are among those events.
    pub worded: &'a [usize],
    /// In a copy, the input's channel that each source is, in order.
    pub signals: Option<&'a [usize]>,
    pub decomposition: Option<Decomposition<'a>>,
}

/// The model that a copy was cleaned with.
#[derive(Clone, Copy)]
pub struct Decomposition<'a> {
    pub linear: &'a Linear,
    /// The input's channel that each of the model's is.
    pub channels: &'a [usize],
}

impl Layout<'_> {
    /// The events to write, in order, with their times in frames.
    pub fn events(&self) -> Vec<Event> {
        let known = self.carried.timeline.zip(self.sample_rate);
        known.map_or(Vec::new(), |(timeline, rate)| timeline.in_frames(rate))
    }

    /// Whether some signal sits on an offset that would cost an `f32` over 6 of its 24 bits.
    pub fn needs_f64(&self) -> bool {
        let is_offset = |&[low, high]: &[f64; 2]| high.max(-low) > 64.0 * (high - low);
        let loses = |ends: &[f64; 2]| ends.iter().any(|&end| f64::from(end as f32) != end);
        let mut all = self.extremes.into_iter().flatten();
        all.any(|ends| is_offset(ends) && (ends[0] < ends[1] || loses(ends)))
    }
}

/// Turns sources into the bytes of a file.
pub trait Encoder: Send + Sync {
    /// What comes before the first frame. A file gets its header again at the end, with the
    /// `frames` that it turned out to have, so the length must not depend on them.
    fn header(&self, frames: Option<u64>) -> io::Result<Vec<u8>>;

    /// Replaces `bytes` with the frames of `sources`, and with what passes through from
    /// `chunk`, which holds the same frames. NaN marks a missing value.
    fn encode(&self, chunk: &Chunk, sources: &Block, bytes: &mut Vec<u8>) -> io::Result<()>;

    /// As [`Self::encode`], in all the precision that the format has. It takes the place of that
    /// where the layout [needs it](Layout::needs_f64).
    fn encode_exact(&self, chunk: &Chunk, values: &Values, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.encode(chunk, &values.to_block(), bytes)
    }

    /// What comes after the last frame.
    fn trailer(&self, _frames: u64) -> Vec<u8> {
        Vec::new()
    }

    /// The size of a frame, where that is fixed, so that disk space can be reserved.
    fn frame_bytes(&self) -> Option<usize> {
        None
    }

    /// Whether a header without the length is useless. A pipe then gets the file at the end.
    fn needs_length(&self) -> bool {
        false
    }

    /// A final, sequential step, for a file whose records do not line up with the chunks.
    fn regroup(&self) -> Option<Box<dyn Regroup + '_>> {
        None
    }

    /// Notes and warnings from encoding, such as clipped values.
    fn findings(&self) -> Vec<Finding> {
        Vec::new()
    }
}

/// Gathers encoded chunks into records.
pub trait Regroup: Send {
    /// Opens any other files that belong beside `sink`.
    fn begin(&mut self, _sink: &Sink) -> io::Result<()> {
        Ok(())
    }

    /// Takes what [`Encoder::encode`] made of the next chunk, and writes the whole records.
    fn push(&mut self, bytes: &[u8], file: &mut dyn io::Write) -> io::Result<()>;

    /// Writes what is left.
    fn finish(&mut self, file: &mut dyn io::Write) -> io::Result<()>;
}
