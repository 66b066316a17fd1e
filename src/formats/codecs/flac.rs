//! Writing FLAC (RFC 9639).

use std::io::{self, Write};
use std::sync::OnceLock;

use rayon::prelude::*;
use symphonia::core::checksum::Md5;
use symphonia::core::io::Monitor;

use super::block::{self, Shape};
use crate::formats::wav::{bare_encoder, whole_rate};
use crate::formats::{Chunk, Encoder, Input, Layout, Regroup, Sample, invalid};
use crate::recording::{Block, Finding};

/// The samples that are gathered for the threads to compress.
const BATCH_SAMPLES: usize = 1 << 17;
const MAX_CHANNELS: usize = 8;
/// The most that a block can state. Many decoders take no more.
const MAX_RATE: u32 = 655_350;
/// The most metadata that is looked through for a copy.
const MAX_KEPT_BYTES: usize = 16 << 20;

/// The comments, cue sheet and pictures of `input`, if it is FLAC, as whole metadata blocks.
pub fn kept_blocks(input: &mut Input) -> io::Result<Vec<Vec<u8>>> {
    let (mut blocks, mut at, mut last) = (Vec::new(), 4, input.peek(4)? != b"fLaC");
    while !last && let Some(&[kind, a, b, c]) = input.peek(at + 4)?.get(at..) {
        let end = at + 4 + u32::from_be_bytes([0, a, b, c]) as usize;
        last = kind >= 0x80;
        if end > MAX_KEPT_BYTES {
            break;
        }
        if let 4..=6 = kind & 0x7F {
            blocks.push([&[kind & 0x7F], &input.peek(end)?[at + 1..]].concat());
        }
        at = end;
    }
    Ok(blocks)
}

struct Flac<'a> {
    /// Makes the integers, and watches their level.
    samples: Box<dyn Encoder + 'a>,
    shape: Shape,
    blocks: Vec<Vec<u8>>,
    /// The MD5 of all samples, once they are written. Zeros stand for none.
    signature: OnceLock<[u8; 16]>,
}

/// The encoder of FLAC, which has no floats. In their place come 24 bits, or 16 in a copy of
/// audio that had no more.
pub fn encoder<'a>(layout: Layout<'a>) -> io::Result<Box<dyn Encoder + 'a>> {
    let channels = layout.names.len();
    if channels > MAX_CHANNELS {
        return Err(invalid(format!(
            "FLAC holds at most {MAX_CHANNELS} channels, and there are {channels}. Write WAV"
        )));
    }
    let copied = layout.extremes.map(|_| layout.decoder.tags());
    let copied = copied.unwrap_or_default();
    let sample = match (layout.sample, copied.bits) {
        (Sample::F32, Some(..=16)) => Sample::Signed(2),
        (Sample::F32, _) => Sample::Signed(3),
        (sample, _) => sample,
    };
    Ok(Box::new(Flac {
        shape: Shape {
            channels,
            sample_bytes: sample.bytes(),
            rate: whole_rate(&layout, MAX_RATE)?,
        },
        samples: bare_encoder(Layout { sample, ..layout })?,
        blocks: copied.flac,
        signature: OnceLock::new(),
    }))
}

impl Encoder for Flac<'_> {
    fn header(&self, frames: Option<u64>) -> io::Result<Vec<u8>> {
        // Zero stands for an unknown length, as it does for the sizes of compressed blocks.
        let frames = frames.filter(|frames| frames >> 36 == 0).unwrap_or(0);
        let (channels, bits) = (
            self.shape.channels as u64,
            8 * self.shape.sample_bytes as u64,
        );
        let shape =
            u64::from(self.shape.rate) << 44 | (channels - 1) << 41 | (bits - 1) << 36 | frames;
        let mut header = b"fLaC\0\0\0\x22".to_vec();
        header.extend((block::FRAMES as u16).to_be_bytes().repeat(2));
        header.extend([0; 6]);
        header.extend(shape.to_be_bytes());
        header.extend(self.signature.get().unwrap_or(&[0; 16]));
        let mut last = 4;
        for block in &self.blocks {
            last = header.len();
            header.extend(block);
        }
        header[last] |= 0x80;
        Ok(header)
    }

    fn encode(&self, chunk: &Chunk, sources: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.samples.encode(chunk, sources, bytes)
    }

    fn regroup(&self) -> Option<Box<dyn Regroup + '_>> {
        Some(Box::new(Compressor {
            flac: self,
            digest: Md5::default(),
            waiting: Vec::new(),
            blocks: 0,
        }))
    }

    fn findings(&self) -> Vec<Finding> {
        self.samples.findings()
    }
}

/// Cuts integers into blocks, and compresses those.
struct Compressor<'a> {
    flac: &'a Flac<'a>,
    digest: Md5,
    waiting: Vec<u8>,
    /// How many have been written.
    blocks: u64,
}

impl Compressor<'_> {
    fn block_bytes(&self) -> usize {
        block::FRAMES * self.flac.shape.channels * self.flac.shape.sample_bytes
    }

    /// Writes the first `length` waiting bytes.
    fn write(&mut self, length: usize, file: &mut dyn Write) -> io::Result<()> {
        let samples = &self.waiting[..length];
        let blocks = samples.par_chunks(self.block_bytes()).enumerate();
        let compress = |(index, samples)| {
            block::compress(self.flac.shape, self.blocks + index as u64, samples)
        };
        let ((), blocks) = rayon::join(
            || self.digest.process_buf_bytes(samples),
            || blocks.map(compress).collect::<Vec<_>>(),
        );
        for block in blocks {
            file.write_all(&block)?;
            self.blocks += 1;
        }
        self.waiting.drain(..length);
        Ok(())
    }
}

impl Regroup for Compressor<'_> {
    fn push(&mut self, bytes: &[u8], file: &mut dyn Write) -> io::Result<()> {
        self.waiting.extend(bytes);
        let length = self.waiting.len();
        if length < BATCH_SAMPLES * self.flac.shape.sample_bytes {
            return Ok(());
        }
        self.write(length - length % self.block_bytes(), file)
    }

    fn finish(&mut self, file: &mut dyn Write) -> io::Result<()> {
        self.write(self.waiting.len(), file)?;
        self.flac.signature.get_or_init(|| self.digest.md5());
        Ok(())
    }
}
