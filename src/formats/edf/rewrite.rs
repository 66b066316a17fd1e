//! EDF and BDF with a correction subtracted from the stored integers.

use std::convert::identity;
use std::io;

use super::Edf;
use super::digital::{digital_range, quantise, stated_range};
use super::header::Header;
use crate::formats::rewrite::{Extremes, amount};
use crate::formats::{Chunk, Encoder};
use crate::recording::{Block, Finding};

struct Rewriter<'a> {
    input: &'a Edf,
    channels: &'a [usize],
    header: Header,
    /// The signals whose range had to grow.
    widened: Vec<usize>,
}

/// The encoder that rewrites some `channels` of an EDF or BDF file. Their ranges grow to hold any
/// `extremes` that are known.
pub fn rewriter<'a>(
    input: &'a Edf,
    channels: &'a [usize],
    extremes: Vec<Extremes>,
) -> Box<dyn Encoder + 'a> {
    let (mut header, mut widened) = (input.header.clone(), Vec::new());
    for (&channel, [low, high]) in channels.iter().zip(extremes) {
        let signal = &header.signals[channel];
        if !signal.holds([low, high]) {
            let [a, b] = signal.physical;
            let range = stated_range([low.min(a).min(b), high.max(a).max(b)]);
            header.signals[channel] = signal
                .clone()
                .with_ranges(range, digital_range(header.width));
            widened.push(channel);
        }
    }
    Box::new(Rewriter {
        input,
        channels,
        header,
        widened,
    })
}

impl Encoder for Rewriter<'_> {
    fn header(&self, frames: Option<u64>) -> io::Result<Vec<u8>> {
        self.header
            .bytes(frames.map(|frames| frames / self.input.frames as u64))
    }

    fn encode(&self, chunk: &Chunk, correction: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        let input = self.input;
        chunk.bytes.clone_into(bytes);
        let mut values = vec![0.0; input.frames];
        let records = bytes.chunks_exact_mut(self.header.record_bytes());
        for (index, record) in records.enumerate() {
            for (&channel, row) in self.channels.iter().zip(correction.rows()) {
                let row = &row[index * input.frames..][..input.frames];
                if row.iter().all(|&taken| taken == 0.0) && !self.widened.contains(&channel) {
                    continue;
                }
                let scale = input.header.signals[channel].scale();
                input.decode(record, channel, scale, &mut values, identity);
                let cleaned = values.iter().zip(row).map(|(x, &taken)| x - amount(taken));
                let signal = &self.header.signals[channel];
                let samples = &mut record[input.spans[channel].clone()];
                quantise(signal, self.header.width, cleaned, samples);
            }
        }
        Ok(())
    }

    fn findings(&self) -> Vec<Finding> {
        let label = |&channel: &usize| self.header.signals[channel].label();
        let labels: Vec<String> = self.widened.iter().map(label).collect();
        Vec::from_iter((!labels.is_empty()).then_some(Finding::WidenedRange { labels }))
    }
}
