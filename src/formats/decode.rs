//! What a format provides in order to be read.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use csv::ByteRecord;

use super::pcm::{Pcm, Sample};
use super::rewrite::Original;
use super::{Encoder, Format, Layout, Stamps, Store, Tags};
use crate::recording::{Block, Description, Finding, Role, Timeline};

/// What the user can say about an input that its bytes do not.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReadOptions {
    /// The sample rate, for a recording that states none.
    pub rate: Option<f64>,
    /// Whether each row is a channel.
    pub transpose: bool,
    /// The decimal mark of a table, where its numbers leave a doubt.
    pub decimal: Option<Decimal>,
    /// The sample type and channel count of audio without a header.
    pub raw: Option<(Sample, usize)>,
}

/// What sets off the decimals of a number in a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decimal {
    #[default]
    /// As in 1.5.
    Point,
    /// As in 1,5.
    Comma,
}

/// A recording whose header has been read.
pub struct Opened {
    /// The format that it is written back in, unless another is asked for.
    pub format: Format,
    pub description: Description,
    /// Notes and warnings about the header.
    pub findings: Vec<Finding>,
    pub decoder: Box<dyn Decoder>,
    pub body: Body,
}

impl Opened {
    /// Takes the user's `rate`, unless a header states one. A table's own is only an estimate.
    pub(super) fn assume_rate(&mut self, rate: f64) {
        match self.description.sample_rate {
            Some(stated) if stated == rate => {}
            Some(stated) if !self.format.is_table() => {
                self.findings.push(Finding::RateIgnored { stated });
            }
            _ => {
                self.description.sample_rate = Some(rate);
                for channel in &mut self.description.channels {
                    channel.sample_rate = (channel.role != Role::OtherRate).then_some(rate);
                }
            }
        }
    }
}

/// The bytes of some whole frames, rows or records.
#[derive(Clone, Debug, Default)]
pub struct Chunk {
    pub bytes: Vec<u8>,
    /// Where it starts: a frame counted from 0, or in a table a line counted from 1.
    pub position: u64,
}

/// Where the chunks come from.
pub enum Body {
    Sequential(Box<dyn Reader>),
    Indexed(Box<dyn Indexed>),
}

/// Chunks in order. From a stored input, the cuts must be the same on every reading.
pub trait Reader: Send {
    /// Replaces `chunk` with the next one, or returns false at the end. On a pipe it hands on
    /// the whole frames that have arrived, and waits only if there are none.
    fn next(&mut self, chunk: &mut Chunk) -> io::Result<bool>;

    /// Goes back to the first chunk, which only a stored input can do.
    fn rewind(&mut self) -> io::Result<()> {
        Err(io::ErrorKind::NotSeekable.into())
    }

    /// Notes and warnings from reading to the end, such as a file that is cut short.
    fn findings(&self) -> Vec<Finding> {
        Vec::new()
    }
}

/// Chunks in any order, from any thread. All but the last are equally long.
pub trait Indexed: Send + Sync {
    fn frames(&self) -> u64;

    /// The frames in each chunk but the last.
    fn chunk_frames(&self) -> usize;

    /// Replaces `chunk` with the one at `index`.
    fn read(&self, index: usize, chunk: &mut Chunk) -> io::Result<()>;

    /// Makes `chunk` of these `frames` alone, end to end, if the format can seek to a frame.
    fn read_frames(&self, _frames: &[Range<u64>], _chunk: &mut Chunk) -> io::Result<bool> {
        Ok(false)
    }

    /// Where the samples start, if they lie in one piece.
    fn start(&self) -> Option<(Arc<Store>, u64)> {
        None
    }

    fn chunks(&self) -> usize {
        self.frames().div_ceil(self.chunk_frames() as u64) as usize
    }

    /// The frames that the chunk at `index` holds.
    fn span(&self, index: usize) -> Range<u64> {
        let length = self.chunk_frames() as u64;
        let first = index as u64 * length;
        first..self.frames().min(first + length)
    }
}

/// Turns chunks into numbers. `channels` are indices into [`Description::channels`].
pub trait Decoder: Send + Sync {
    /// Reshapes `values` and fills it with numeric `channels`, exactly. NaN marks a missing value.
    fn values(&self, chunk: &Chunk, channels: &[usize], values: &mut Values) -> io::Result<()>;

    /// Reshapes `block` and fills it with `channels`, each less its `origin`. `work` is the
    /// calling thread's to reuse.
    fn block(
        &self,
        chunk: &Chunk,
        channels: &[usize],
        origin: &[f64],
        block: &mut Block,
        work: &mut Values,
    ) -> io::Result<()> {
        self.values(chunk, channels, work)?;
        work.narrow(origin, block);
        Ok(())
    }

    /// Replaces `cells` with `channels` as text, frame by frame, for a table to pass through.
    fn cells(&self, chunk: &Chunk, channels: &[usize], cells: &mut ByteRecord) -> io::Result<()> {
        let mut values = Values::default();
        self.values(chunk, channels, &mut values)?;
        cells.clear();
        for frame in 0..values.frames() {
            for row in values.rows() {
                match row[frame] {
                    value if value.is_nan() => cells.push_field(b""),
                    value => cells.push_field(value.to_string().as_bytes()),
                }
            }
        }
        Ok(())
    }

    /// As [`Self::values`], for channels that pass through. A status word gives its event code.
    fn passed(&self, chunk: &Chunk, channels: &[usize], values: &mut Values) -> io::Result<()> {
        self.values(chunk, channels, values)
    }

    /// The time in seconds of each of the `frames` of `chunk`, in a recording at `rate`.
    fn times(&self, chunk: &Chunk, frames: usize, rate: f64) -> Vec<f64> {
        let time = |frame| (chunk.position + frame as u64) as f64 / rate;
        (0..frames).map(time).collect()
    }

    /// The events and pauses that the file states beside the samples of its `body`.
    fn timeline(&self, _body: &dyn Indexed) -> io::Result<Timeline> {
        Ok(Timeline::default())
    }

    /// The frames in each epoch, if the recording is a series of them: not zero.
    fn epoch(&self) -> Option<u64> {
        None
    }

    /// As [`Self::rewriter`], for an input that goes by only once, so that no range can change.
    fn passing_rewriter<'a>(&'a self, _channels: &'a [usize]) -> Option<Box<dyn Encoder + 'a>> {
        None
    }

    /// The files that it reads beside the one that was opened.
    fn siblings(&self) -> Vec<Arc<Store>> {
        Vec::new()
    }

    /// An encoder that carries over what only this format holds, if `layout` asks for its kin.
    fn encoder<'a>(&'a self, _layout: Layout<'a>) -> Option<io::Result<Box<dyn Encoder + 'a>>> {
        None
    }

    /// The encoder that writes the file back with only its samples changed, if there is one.
    fn rewriter<'a>(
        &'a self,
        _original: Original<'a>,
    ) -> Option<io::Result<Box<dyn Encoder + 'a>>> {
        None
    }

    /// How the samples are stored, if they are a plain binary array.
    fn pcm(&self) -> Option<Pcm> {
        None
    }

    /// What the file says of the recording, for outputs to carry on.
    fn tags(&self) -> Tags {
        Tags::default()
    }

    /// Whether `channel` holds numbers, and not words or dates.
    fn is_numeric(&self, _channel: usize) -> bool {
        true
    }

    /// How the file is laid out, in a few words, if there is more to say than its format.
    fn arrangement(&self) -> Option<String> {
        None
    }

    /// Whether it is laid out as the name of its format says, which a table in aligned columns
    /// is not.
    fn suits_its_format(&self) -> bool {
        true
    }

    /// Whether the samples are integers, and so need no search for missing or absurd values.
    fn always_finite(&self) -> bool {
        false
    }
}

/// Exact samples, a row a channel.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Values {
    channels: usize,
    frames: usize,
    samples: Vec<f64>,
    /// The time of each frame, if a table has a column for it.
    pub stamps: Stamps,
}

impl Values {
    /// Changes the shape, keeping the allocation. The samples are then unspecified.
    pub fn reshape(&mut self, channels: usize, frames: usize) {
        (self.channels, self.frames) = (channels, frames);
        self.samples.resize(channels * frames, 0.0);
    }

    pub fn frames(&self) -> usize {
        self.frames
    }

    pub fn row(&self, channel: usize) -> &[f64] {
        &self.samples[channel * self.frames..][..self.frames]
    }

    pub fn row_mut(&mut self, channel: usize) -> &mut [f64] {
        &mut self.samples[channel * self.frames..][..self.frames]
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[f64]> {
        (0..self.channels).map(|channel| self.row(channel))
    }

    /// These values as they are, but in `f32`.
    pub fn to_block(&self) -> Block {
        let mut block = Block::default();
        self.narrow(&vec![0.0; self.channels], &mut block);
        block
    }

    /// Reshapes `block` and fills it with these values, each row less its `origin`.
    pub fn narrow(&self, origin: &[f64], block: &mut Block) {
        block.reshape(self.channels, self.frames);
        for ((to, from), origin) in block.rows_mut().zip(self.rows()).zip(origin) {
            for (to, from) in to.iter_mut().zip(from) {
                *to = (from - origin) as f32;
            }
        }
    }
}
