//! WAV, raw audio and NPY with a correction subtracted, in their own sample type where it can hold
//! the result, and otherwise as floats.

use std::io;

use fearless_simd::dispatch;

use super::epochs::Planes;
use super::{Pcm, Sample};
use crate::formats::rewrite::{Extremes, Original, amount};
use crate::formats::{Chunk, Encoder, Regroup};
use crate::numeric::cpu;
use crate::recording::{Block, Finding};

pub(super) struct Rewriter<'a> {
    pub from: Pcm,
    pub to: Pcm,
    pub channels: &'a [usize],
    pub epoch: Option<u64>,
    /// The bytes before the samples, and after them.
    pub head: Vec<u8>,
    pub tail: Vec<u8>,
}

/// Gives the bytes before and after the samples of a file, as they go from one type to another.
pub type Wrap = fn(&Original, Pcm, Pcm) -> io::Result<(Vec<u8>, Vec<u8>)>;

/// The encoder that rewrites binary samples.
pub fn rewriter<'a>(
    from: Pcm,
    original: Original<'a>,
    epoch: Option<u64>,
    wrap: Wrap,
) -> io::Result<Box<dyn Encoder + 'a>> {
    let to = from.holding(original.extremes)?;
    let (head, tail) = wrap(&original, from, to)?;
    Ok(Box::new(Rewriter {
        from,
        to,
        channels: original.channels,
        epoch,
        head,
        tail,
    }))
}

impl Pcm {
    /// This layout if it can hold values with these `extremes`, and otherwise one of floats.
    pub(super) fn holding(
        self,
        extremes: impl Fn() -> io::Result<Vec<Extremes>>,
    ) -> io::Result<Self> {
        let fits = match self.sample {
            Sample::F32 | Sample::F64 => true,
            // Their steps are so coarse that rounding to them again would add audible noise.
            Sample::F16 | Sample::ALaw | Sample::MuLaw => false,
            _ => extremes()?.iter().flatten().all(|&value| self.holds(value)),
        };
        let sample = match self.sample.bytes() {
            _ if fits => self.sample,
            ..=3 => Sample::F32,
            4 if self.audio => Sample::F32,
            _ => Sample::F64,
        };
        Ok(Self { sample, ..self })
    }

    /// The number that is stored for `value`, before rounding.
    #[inline(always)]
    fn stored(self, value: f64) -> f64 {
        (value + self.silence()) / self.scale()
    }

    /// Whether an integer sample can stand for `value`.
    fn holds(self, value: f64) -> bool {
        let half = self.sample.full_scale();
        let least = if matches!(self.sample, Sample::Unsigned(_)) {
            0.0
        } else {
            -half
        };
        (least..least + 2.0 * half).contains(&self.stored(value).round_ties_even())
    }

    /// Fills `bytes` with the sample nearest to `value`.
    #[inline(always)]
    fn put(self, value: f64, bytes: &mut [u8]) {
        let word = match self.sample {
            Sample::F32 => (value as f32).to_bits().into(),
            Sample::F64 => value.to_bits(),
            Sample::Unsigned(_) => self.stored(value).round_ties_even() as u64,
            _ => self.stored(value).round_ties_even() as i64 as u64,
        };
        bytes
            .iter_mut()
            .zip(word.to_le_bytes())
            .for_each(|(to, from)| *to = from);
        if self.big_endian {
            bytes.reverse();
        }
    }

    /// Takes each row of `correction` off its own of `channels` in the samples of a chunk.
    #[inline(always)]
    fn subtract(self, correction: &Block, channels: &[usize], bytes: &mut [u8]) {
        let (size, (across, along)) = (self.sample.bytes(), self.steps(correction.frames()));
        for (row, channel) in channels.iter().enumerate() {
            for (frame, &taken) in correction.row(row).iter().enumerate() {
                if amount(taken) != 0.0 {
                    let sample = &mut bytes[(channel * across + frame * along) * size..][..size];
                    self.put(self.value(sample) - amount(taken), sample);
                }
            }
        }
    }
}

impl Encoder for Rewriter<'_> {
    fn header(&self, _: Option<u64>) -> io::Result<Vec<u8>> {
        Ok(self.head.clone())
    }

    fn encode(&self, chunk: &Chunk, correction: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        let (from, to) = (self.from, self.to);
        if from == to {
            chunk.bytes.clone_into(bytes);
        } else {
            let (old, new) = (from.sample.bytes(), to.sample.bytes());
            bytes.resize(chunk.bytes.len() / old * new, 0);
            for (sample, source) in bytes
                .chunks_exact_mut(new)
                .zip(chunk.bytes.chunks_exact(old))
            {
                to.put(from.value(source), sample);
            }
        }
        dispatch!(cpu::level(), _simd => to.specialised(
            #[inline(always)]
            |to| to.subtract(correction, self.channels, bytes),
        ));
        Ok(())
    }

    fn trailer(&self, _: u64) -> Vec<u8> {
        self.tail.clone()
    }

    fn frame_bytes(&self) -> Option<usize> {
        Some(self.to.frame_bytes())
    }

    fn regroup(&self) -> Option<Box<dyn Regroup + '_>> {
        let planes = || Box::new(Planes::new(self.to, self.epoch)) as _;
        self.to.planar.then(planes)
    }

    fn findings(&self) -> Vec<Finding> {
        let bits = 8 * self.to.sample.bytes();
        Vec::from_iter((self.from != self.to).then_some(Finding::WrittenAsFloats { bits }))
    }
}
