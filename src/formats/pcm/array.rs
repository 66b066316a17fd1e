//! A recording whose samples are one binary array, with or without a header around it.

use std::io;

use super::rewrite::{Wrap, rewriter};
use super::{Pcm, Sample};
use crate::formats::records::{Located, Records};
use crate::formats::rewrite::Original;
use crate::formats::{Chunk, Decoder, Encoder, Format, Opened, Tags, Values, positional_name};
use crate::numeric::cpu;
use crate::recording::{Block, Channel, Description, Role};

struct Array {
    pcm: Pcm,
    epoch: Option<u64>,
    /// Without one, the samples cannot be written back into their file.
    wrap: Option<Wrap>,
    tags: Tags,
}

impl Pcm {
    /// Interleaved frames as records, of which the header states `count`.
    pub fn records(self, count: Option<u64>) -> Records {
        Records {
            bytes: self.frame_bytes(),
            frames: 1,
            channels: self.channels,
            count,
        }
    }

    /// The decoder of these samples, in a file that has `tags`.
    pub fn decoder(self, wrap: Option<Wrap>, tags: Tags) -> Box<dyn Decoder> {
        Box::new(Array {
            pcm: self,
            epoch: None,
            wrap,
            tags,
        })
    }

    /// The recording that these samples make. Its channels are signals, named by position.
    pub fn opened(
        self,
        format: Format,
        located: Located,
        sample_rate: Option<f64>,
        wrap: Option<Wrap>,
    ) -> Opened {
        self.opened_in_epochs(format, located, sample_rate, None, wrap)
    }

    /// The same, for samples that may be a series of epochs of one length.
    pub fn opened_in_epochs(
        self,
        format: Format,
        located: Located,
        sample_rate: Option<f64>,
        epoch: Option<u64>,
        wrap: Option<Wrap>,
    ) -> Opened {
        let channel = |index| Channel {
            name: positional_name(index),
            role: Role::Signal,
            unit: None,
            sample_rate,
            sensor: Default::default(),
        };
        Opened {
            format,
            description: Description {
                channels: (0..self.channels).map(channel).collect(),
                named: false,
                audio: self.audio,
                sample_rate,
                frames: located.frames,
            },
            findings: located.findings,
            decoder: Box::new(Array {
                pcm: self,
                epoch,
                wrap,
                tags: Tags::default(),
            }),
            body: located.body,
        }
    }
}

impl Decoder for Array {
    fn values(&self, chunk: &Chunk, channels: &[usize], values: &mut Values) -> io::Result<()> {
        self.pcm.values(chunk, channels, values);
        Ok(())
    }

    fn block(
        &self,
        chunk: &Chunk,
        channels: &[usize],
        origin: &[f64],
        block: &mut Block,
        _: &mut Values,
    ) -> io::Result<()> {
        self.pcm
            .decode(cpu::level(), &chunk.bytes, channels, origin, block);
        Ok(())
    }

    fn rewriter<'a>(&'a self, original: Original<'a>) -> Option<io::Result<Box<dyn Encoder + 'a>>> {
        Some(rewriter(self.pcm, original, self.epoch, self.wrap?))
    }

    fn epoch(&self) -> Option<u64> {
        self.epoch
    }

    fn pcm(&self) -> Option<Pcm> {
        Some(self.pcm)
    }

    fn tags(&self) -> Tags {
        self.tags.clone()
    }

    fn always_finite(&self) -> bool {
        !matches!(self.pcm.sample, Sample::F16 | Sample::F32 | Sample::F64)
    }
}
