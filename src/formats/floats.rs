//! Frames of floats, as the formats of EEG and MEG hold signals and triggers side by side.

use std::io;

use super::pcm::scaled::RATES;
use super::pcm::{self, Sample};
use super::{Chunk, Layout, Values};
use crate::recording::{Block, Channel, ChannelType, Finding, Remedy, Role, Sensor};

/// Where a channel of the output comes from: a row of the sources, or of the markers.
#[derive(Clone, Copy)]
enum Row {
    Source(usize),
    Marker(usize),
}

/// The channels of an output.
pub struct Floats<'a> {
    pub layout: Layout<'a>,
    pub channels: Vec<Channel>,
    pub rate: f64,
    rows: Vec<Row>,
    gains: Vec<f64>,
    /// The input's channels of numeric markers.
    markers: Vec<usize>,
}

impl<'a> Floats<'a> {
    pub fn new(layout: Layout<'a>) -> io::Result<Self> {
        let rate = layout
            .sample_rate
            .filter(|rate| RATES.contains(rate))
            .ok_or_else(|| {
                let name = layout.format.extension();
                Remedy::StateRate.after(format!(
                    ".{name} needs a sample rate, and the input has none that it can hold"
                ))
            })?;
        let all = &layout.input.channels;
        let is_marker = |&at: &usize| all[at].role == Role::Marker && layout.decoder.is_numeric(at);
        let markers = Vec::from_iter((0..all.len()).filter(is_marker));
        let source = |row: usize| match layout.carried.signals {
            Some(signals) => (signals[row], all[signals[row]].clone()),
            None => {
                let channel = Channel {
                    name: layout.names[row].clone(),
                    role: Role::Signal,
                    unit: layout.units[row].clone(),
                    sample_rate: Some(rate),
                    sensor: Sensor {
                        kind: Some(ChannelType::Misc),
                        ..Sensor::default()
                    },
                };
                (0, channel)
            }
        };
        let sources = (0..layout.names.len()).map(|row| (source(row), Row::Source(row)));
        let passed = markers.iter().enumerate();
        let passed = passed.map(|(row, &at)| ((at, all[at].clone()), Row::Marker(row)));
        // A copy keeps the order of its input.
        let mut columns = Vec::from_iter(sources.chain(passed));
        columns.sort_by_key(|((place, _), _)| *place);
        let (channels, rows): (Vec<_>, _) = columns.into_iter().map(|(a, row)| (a.1, row)).unzip();
        Ok(Self {
            layout,
            rate,
            gains: vec![1.0; channels.len()],
            channels,
            rows,
            markers,
        })
    }

    /// Gives each signal the gain and the new unit that `convert` has for it, if any.
    pub fn in_units(mut self, convert: impl Fn(&Channel) -> Option<(f64, String)>) -> Self {
        for (channel, gain) in self.channels.iter_mut().zip(&mut self.gains) {
            if let Some((factor, unit)) = convert(channel).filter(|_| channel.role == Role::Signal)
            {
                (*gain, channel.unit) = (factor, Some(unit));
            }
        }
        self
    }

    /// The place and the gain that the input's signal `channel` has in a copy.
    pub fn place_of(&self, channel: usize) -> (usize, f64) {
        let before = |all: &[usize]| all.partition_point(|&other| other < channel);
        let place = before(self.layout.carried.signals.unwrap_or_default()) + before(&self.markers);
        (place, self.gains[place])
    }

    /// Shows `visit` each channel's number and its values in the frames of `sources`.
    fn each<T: Copy + Into<f64>>(
        &self,
        chunk: &Chunk,
        sources: Vec<&[T]>,
        mut visit: impl FnMut(usize, &[f64]),
    ) -> io::Result<()> {
        let (mut markers, mut values) = (Values::default(), Vec::new());
        if !self.markers.is_empty() {
            (self.layout.decoder).passed(chunk, &self.markers, &mut markers)?;
        }
        for (number, (row, gain)) in self.rows.iter().zip(&self.gains).enumerate() {
            values.clear();
            match *row {
                Row::Source(row) => {
                    values.extend(sources[row].iter().map(|&value| value.into() * gain))
                }
                // An empty marker cell only means that nothing happened.
                Row::Marker(row) => values.extend(
                    (markers.row(row).iter()).map(|&code| if code.is_nan() { 0.0 } else { code }),
                ),
            }
            visit(number, &values);
        }
        Ok(())
    }

    /// Replaces `bytes` with frames of little-endian `f32`.
    pub fn singles(&self, chunk: &Chunk, sources: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        let mut block = Block::zeros(self.rows.len(), sources.frames());
        self.each(chunk, sources.rows().collect(), |number, values| {
            let pairs = block.row_mut(number).iter_mut().zip(values);
            pairs.for_each(|(to, &from)| *to = from as f32);
        })?;
        pcm::interleave(&block, Sample::F32, bytes);
        Ok(())
    }

    /// Replaces `bytes` with frames of little-endian `f64`.
    pub fn doubles(&self, chunk: &Chunk, sources: &Values, bytes: &mut Vec<u8>) -> io::Result<()> {
        bytes.resize(8 * self.rows.len() * sources.frames(), 0);
        self.each(chunk, sources.rows().collect(), |number, values| {
            let places = bytes.as_chunks_mut().0.iter_mut().skip(number);
            let pairs = places.step_by(self.rows.len()).zip(values);
            pairs.for_each(|(to, from)| *to = from.to_le_bytes());
        })
    }

    /// A note of the input's channels that the output has no place for.
    pub fn findings(&self) -> Vec<Finding> {
        let is_lost = |(index, channel): &(usize, &Channel)| match channel.role {
            Role::OtherRate => true,
            Role::Marker | Role::Text => {
                !self.layout.carried.worded.contains(index) && !self.markers.contains(index)
            }
            _ => false,
        };
        let lost = self
            .layout
            .input
            .channels
            .iter()
            .enumerate()
            .filter(is_lost);
        let lost = Vec::from_iter(lost.map(|(_, channel)| channel.name.clone()));
        let format = self.layout.format.extension().to_owned();
        Vec::from_iter((!lost.is_empty()).then_some(Finding::NotCarried { format, lost }))
    }
}

/// The gain and the unit that put `channel` in microvolts, if it holds a voltage.
pub fn microvolts(channel: &Channel) -> Option<(f64, String)> {
    Some((channel.volts()? / 1e-6, "µV".to_owned()))
}
