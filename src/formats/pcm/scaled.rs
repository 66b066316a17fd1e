//! Binary samples with a gain for each channel, as the formats of EEG and MEG hold them.

use std::io;
use std::sync::Arc;

use fearless_simd::dispatch;

use super::rewrite::Rewriter;
use super::{Pcm, Sample};
use crate::formats::records::Located;
use crate::formats::rewrite::Original;
use crate::formats::splice::{Part, Splicer, Stem};
use crate::formats::tags::{Start, Tags};
use crate::formats::{
    Chunk, Decoder, Decomposition, Encoder, Format, Indexed, Layout, MAX_CHANNELS, Opened, Regroup,
    Store, Values, invalid, table,
};
use crate::numeric::cpu;
use crate::recording::{
    Block, Channel, ChannelType, Description, Event, Finding, Role, Sensor, Timeline,
};

/// The most events that a recording may have.
pub const MAX_EVENTS: usize = 1 << 20;

/// The sample rates that a recording may have, in Hz.
pub const RATES: std::ops::Range<f64> = 1e-9..1e12;

/// What a copy of a recording holds.
#[derive(Clone, Copy)]
pub struct Rewritten<'a> {
    /// The input's own type, or floats.
    pub sample: Sample,
    pub frames: u64,
    pub decomposition: Option<Decomposition<'a>>,
}

/// What surrounds the samples in one format.
pub trait Container: Send + Sync {
    /// The files as they were, but for a `copy` under a new `stem`.
    fn parts(&self, copy: Rewritten, stem: Stem) -> io::Result<Vec<Part>>;

    /// The files that it was read from, beside the one that the user named.
    fn siblings(&self) -> Vec<Arc<Store>>;

    /// As [`Decoder::arrangement`].
    fn arrangement(&self) -> String;

    /// Whether it can hold `f64`.
    fn has_doubles(&self) -> bool {
        true
    }

    /// Brings samples from the byte order of chunks to that of the file.
    fn reorder(&self, _bytes: &mut [u8], _sample: Sample) {}

    /// As [`Decoder::encoder`].
    fn encoder<'a>(&'a self, _layout: Layout<'a>) -> Option<io::Result<Box<dyn Encoder + 'a>>> {
        None
    }
}

/// A recording whose values are its stored numbers times `gains`.
pub struct Scaled {
    pub pcm: Pcm,
    pub gains: Vec<f64>,
    pub events: Vec<Event>,
    pub epoch: Option<u64>,
    pub start: Option<Start>,
    pub container: Box<dyn Container>,
}

/// A stated `count` of channels, if it is within the limit.
pub fn channel_count(count: f64) -> io::Result<usize> {
    if count.fract() != 0.0 || !(1.0..=MAX_CHANNELS as f64).contains(&count) {
        return Err(invalid(format!(
            "the header states {count} channels, and a recording has 1 to {MAX_CHANNELS}"
        )));
    }
    Ok(count as usize)
}

/// Refuses a `count` of events that is past the limit.
pub fn check_events(count: usize) -> io::Result<()> {
    match count {
        ..=MAX_EVENTS => Ok(()),
        _ => Err(invalid(format!(
            "a recording may have at most {MAX_EVENTS} events"
        ))),
    }
}

/// The channel `name`. Unless `sensor` has a type, the label's holds, and failing that `usual`.
pub fn channel(name: String, unit: Option<String>, sensor: Sensor, usual: ChannelType) -> Channel {
    let is_marker = || table::may_be_marker(&name).then_some(ChannelType::Stim);
    let kind = sensor.kind.or_else(|| ChannelType::named_in(&name));
    let kind = kind.or_else(is_marker).unwrap_or(usual);
    let is_trigger = kind == ChannelType::Stim;
    Channel {
        name,
        role: if is_trigger {
            Role::Marker
        } else {
            Role::Signal
        },
        unit,
        sample_rate: None,
        sensor: Sensor {
            kind: Some(kind),
            ..sensor
        },
    }
}

impl Scaled {
    pub fn opened(
        mut self,
        format: Format,
        mut channels: Vec<Channel>,
        rate: f64,
        located: Located,
    ) -> io::Result<Opened> {
        if !RATES.contains(&rate) {
            return Err(invalid(format!(
                "the header gives a sample rate of {rate} Hz. Export the recording again"
            )));
        }
        for (channel, gain) in channels.iter_mut().zip(&self.gains) {
            channel.sample_rate = Some(rate);
            if !(*gain as f32).is_normal() {
                return Err(invalid(format!(
                    "the header gives {} a gain of {gain}. Export the recording again",
                    channel.name
                )));
            }
        }
        // Markers outlive the samples that they marked, in a file that has been cropped.
        let end = located.frames.unwrap_or(0) as f64 / rate;
        (self.events)
            .retain(|event| event.onset <= end && (event.onset + event.duration).is_finite());
        Ok(Opened {
            format,
            description: Description {
                channels,
                named: true,
                audio: false,
                sample_rate: Some(rate),
                frames: located.frames,
            },
            findings: located.findings,
            decoder: Box::new(self),
            body: located.body,
        })
    }

    fn rewritten<'a>(&'a self, original: Original<'a>) -> io::Result<Box<dyn Encoder + 'a>> {
        let gains = Vec::from_iter(original.channels.iter().map(|&at| self.gains[at]));
        let mut to = self.pcm.holding(|| {
            let pairs = (original.extremes)()?.into_iter().zip(&gains);
            Ok(pairs
                .map(|(ends, gain)| ends.map(|end| end / gain))
                .collect())
        })?;
        if to != self.pcm && !self.container.has_doubles() {
            to.sample = Sample::F32;
        }
        let inner = Rewriter {
            from: self.pcm,
            to,
            channels: original.channels,
            epoch: None,
            head: Vec::new(),
            tail: Vec::new(),
        };
        Ok(Box::new(Rescaled {
            inner,
            gains,
            container: &*self.container,
            copy: Rewritten {
                sample: to.sample,
                frames: original.frames,
                decomposition: original.decomposition,
            },
        }))
    }
}

impl Decoder for Scaled {
    fn values(&self, chunk: &Chunk, channels: &[usize], values: &mut Values) -> io::Result<()> {
        self.pcm.values(chunk, channels, values);
        let gains = channels.iter().map(|&at| self.gains[at]).enumerate();
        dispatch!(cpu::level(), _simd => for (row, gain) in gains.filter(|row| row.1 != 1.0) {
            (values.row_mut(row).iter_mut()).for_each(|value| *value *= gain);
        });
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
        let gains = || channels.iter().map(|&at| self.gains[at]);
        let stored = Vec::from_iter(
            origin
                .iter()
                .zip(gains())
                .map(|(origin, gain)| origin / gain),
        );
        (self.pcm).decode(cpu::level(), &chunk.bytes, channels, &stored, block);
        amplify(block, gains());
        Ok(())
    }

    fn timeline(&self, _: &dyn Indexed) -> io::Result<Timeline> {
        Ok(Timeline {
            events: self.events.clone(),
            ..Timeline::default()
        })
    }

    fn tags(&self) -> Tags {
        Tags {
            start: self.start,
            ..Tags::default()
        }
    }

    fn epoch(&self) -> Option<u64> {
        self.epoch
    }

    fn siblings(&self) -> Vec<Arc<Store>> {
        self.container.siblings()
    }

    fn encoder<'a>(&'a self, layout: Layout<'a>) -> Option<io::Result<Box<dyn Encoder + 'a>>> {
        self.container.encoder(layout)
    }

    fn rewriter<'a>(&'a self, original: Original<'a>) -> Option<io::Result<Box<dyn Encoder + 'a>>> {
        Some(self.rewritten(original))
    }

    fn arrangement(&self) -> Option<String> {
        Some(self.container.arrangement())
    }
}

fn amplify(block: &mut Block, gains: impl Iterator<Item = f64>) {
    let rows = block.rows_mut().zip(gains).filter(|(_, gain)| *gain != 1.0);
    dispatch!(cpu::level(), _simd => for (row, gain) in rows {
        row.iter_mut().for_each(|value| *value *= gain as f32);
    });
}

/// Subtracts a correction in the channels' units from the stored numbers.
struct Rescaled<'a> {
    inner: Rewriter<'a>,
    /// That of each row of the correction.
    gains: Vec<f64>,
    container: &'a dyn Container,
    copy: Rewritten<'a>,
}

impl Encoder for Rescaled<'_> {
    fn header(&self, _: Option<u64>) -> io::Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn encode(&self, chunk: &Chunk, correction: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        let mut correction = correction.clone();
        amplify(&mut correction, self.gains.iter().map(|gain| gain.recip()));
        self.inner.encode(chunk, &correction, bytes)?;
        self.container.reorder(bytes, self.inner.to.sample);
        Ok(())
    }

    fn regroup(&self) -> Option<Box<dyn Regroup + '_>> {
        let plan = |stem: Stem| (self.container).parts(self.copy, stem);
        Some(Splicer::boxed(self.inner.regroup(), plan))
    }

    fn findings(&self) -> Vec<Finding> {
        self.inner.findings()
    }
}
