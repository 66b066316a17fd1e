//! EDF and BDF with a correction subtracted from the stored integers.

use std::convert::identity;
use std::io;

use super::Edf;
use super::header::{Header, in_field};
use super::write::{digital_range, quantise};
use crate::formats::rewrite::{Extremes, Original, amount};
use crate::formats::{Chunk, Encoder};
use crate::recording::{Block, Finding};

struct Rewriter<'a> {
    input: &'a Edf,
    channels: &'a [usize],
    header: Header,
    /// The signals whose range had to grow.
    widened: Vec<usize>,
}

/// The encoder that rewrites an EDF or BDF file.
pub fn rewriter<'a>(original: Original<'a>) -> io::Result<Box<dyn Encoder + 'a>> {
    let input: &Edf = original.decoder().expect("the format is EDF");
    let (mut header, mut widened) = (input.header.clone(), Vec::new());
    for (&channel, [low, high]) in original.channels.iter().zip((original.extremes)()?) {
        let signal = &header.signals[channel];
        let (gain, offset) = signal.scale();
        let [a, b] = signal.digital.map(|digital| gain * digital + offset);
        let (bottom, top, slack) = (a.min(b), a.max(b), gain.abs() / 2.0);
        if low < bottom - slack || high > top + slack {
            let range = stated_range([low.min(bottom), high.max(top)]);
            header.signals[channel] = signal
                .clone()
                .with_ranges(range, digital_range(header.width));
            widened.push(channel);
        }
    }
    Ok(Box::new(Rewriter {
        input,
        channels: original.channels,
        header,
        widened,
    }))
}

/// A range that holds `extremes`, and that the header's fields can state exactly.
pub fn stated_range(extremes: Extremes) -> [f64; 2] {
    let outwards = |limit: f64, direction: f64| {
        let step = direction
            * (extremes[1] - extremes[0])
                .max(limit.abs() * 1e-6)
                .max(1e-20);
        // The first try is the limit itself, and each later one goes twice as far out.
        let tries = (0..64).map(|power| limit + step * 1e-6 * (2f64.powi(power) - 1.0));
        let mut stated = tries.filter_map(|number| in_field(number).parse().ok());
        let holds = |stated: &f64| (stated - limit) * direction >= 0.0;
        stated.find(holds).unwrap_or(limit)
    };
    // A flat signal needs a range all the same.
    let top = if extremes[0] < extremes[1] {
        extremes[1]
    } else {
        extremes[0] + 1.0
    };
    [outwards(extremes[0], -1.0), outwards(top, 1.0)]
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
                match self.header.width {
                    2 => quantise::<2>(signal, cleaned, samples),
                    _ => quantise::<3>(signal, cleaned, samples),
                };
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_stated_range_holds_the_extremes_and_survives_the_header(
            centre in -1e5..1e5f64, width in 0.0..1e3f64, power in -12..6i32,
        ) {
            let extremes = [centre - width, centre + width].map(|x| x * 10f64.powi(power));
            let range = stated_range(extremes);
            prop_assert!(range[0] <= extremes[0] && extremes[1] <= range[1] && range[0] < range[1]);
            prop_assert_eq!(range.map(|limit| in_field(limit).parse::<f64>().unwrap()), range);
        }
    }
}
