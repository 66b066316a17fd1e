//! Any recording, or its sources, as multiplexed floats with a header and markers.

use std::io;

use super::text::COMMA;
use crate::formats::floats::{Floats, microvolts};
use crate::formats::splice::{Splicer, Stem};
use crate::formats::tags::Start;
use crate::formats::{Chunk, Encoder, Layout, Regroup};
use crate::recording::{Block, Channel, ChannelType, Event, Finding};

pub fn encoder<'a>(layout: Layout<'a>) -> io::Result<Box<dyn Encoder + 'a>> {
    Ok(Box::new(Writer(Floats::new(layout)?.in_units(microvolts))))
}

struct Writer<'a>(Floats<'a>);

/// `text` as one field of one line.
fn field(text: &str) -> String {
    text.replace(',', COMMA).replace(char::is_control, " ")
}

fn file(lines: Vec<String>) -> Vec<u8> {
    (lines.join("\r\n") + "\r\n").into_bytes()
}

/// The lines that both kinds of file start with.
fn opening(title: &str, data: &str) -> Vec<String> {
    vec![
        format!("Brain Vision Data Exchange {title} Version 1.0"),
        format!("\r\n[Common Infos]\r\nCodepage=UTF-8\r\nDataFile={data}"),
    ]
}

/// The marker file of `events`, whose times are in frames.
pub fn markers(data: &str, events: &[Event], start: Option<Start>) -> Vec<u8> {
    let mut lines = opening("Marker File,", data);
    let date = start.and_then(|Start { date, second }| {
        let ([year, month, day], hour) = (date?, second / 3600);
        let (minute, second) = (second / 60 % 60, second % 60);
        Some(format!(
            ",{year:04}{month:02}{day:02}{hour:02}{minute:02}{second:02}000000"
        ))
    });
    let date = date.unwrap_or_default();
    lines.push(format!(
        "\r\n[Marker Infos]\r\nMk1=New Segment,,1,1,0{date}"
    ));
    lines.extend(events.iter().zip(2..).map(|(event, number)| {
        let (kind, description) = match event.text.split_once('/') {
            Some(both) => both,
            None if event.is_join() => ("New Segment", &*event.text),
            None if event.is_bad() => ("Bad Interval", &*event.text),
            None => ("Comment", &*event.text),
        };
        let (kind, description) = (field(kind), field(description));
        let [start, size] = [event.onset, event.duration].map(|frames| frames.round() as u64);
        format!(
            "Mk{number}={kind},{description},{},{size},0",
            start.saturating_add(1)
        )
    }));
    file(lines)
}

impl Writer<'_> {
    fn header_file(&self, data: &str, markers: &str) -> Vec<u8> {
        let channels = &self.0.channels;
        let mut lines = opening("Header File", data);
        lines.extend([
            format!("MarkerFile={markers}\r\nDataFormat=BINARY\r\nDataOrientation=MULTIPLEXED"),
            format!("NumberOfChannels={}", channels.len()),
            format!("SamplingInterval={}", 1e6 / self.0.rate),
        ]);
        lines.extend((self.0.layout.input.frames).map(|frames| format!("DataPoints={frames}")));
        lines.push("\r\n[Binary Infos]\r\nBinaryFormat=IEEE_FLOAT_32".to_owned());
        lines.push("\r\n[Channel Infos]".to_owned());
        lines.extend(channels.iter().zip(1..).map(|(channel, number)| {
            let unit = field(channel.unit.as_deref().unwrap_or("n/a"));
            format!("Ch{number}={},,1,{unit}", field(&channel.name))
        }));
        // Readers take a channel without coordinates, among others that have them, for no EEG.
        let is_placed = |own: &Channel| own.kind() != ChannelType::Eeg || own.position().is_some();
        let is_stated = |own: &Channel| own.sensor.position.is_some() && own.kind().is_electric();
        if channels.iter().any(is_stated) && channels.iter().all(is_placed) {
            lines.push("\r\n[Coordinates]".to_owned());
            lines.extend(channels.iter().zip(1..).map(|(channel, number)| {
                let at = channel.position().unwrap_or_default();
                let [theta, phi] =
                    [at.xy().norm().atan2(at.z), at.y.atan2(at.x)].map(f64::to_degrees);
                format!("Ch{number}={:.4},{theta:.4},{phi:.4}", at.norm() * 1e3)
            }));
        }
        lines.push("\r\n[Comment]".to_owned());
        file(lines)
    }
}

impl Encoder for Writer<'_> {
    fn header(&self, _: Option<u64>) -> io::Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn encode(&self, chunk: &Chunk, sources: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.0.singles(chunk, sources, bytes)
    }

    fn regroup(&self) -> Option<Box<dyn Regroup + '_>> {
        Some(Splicer::boxed(None, |stem: Stem| {
            let header = |data: &str, markers: &str| self.header_file(data, markers);
            super::parts(stem, header, |data| {
                markers(
                    data,
                    &self.0.layout.events(),
                    self.0.layout.decoder.tags().start,
                )
            })
        }))
    }

    fn findings(&self) -> Vec<Finding> {
        self.0.findings()
    }
}
