//! BrainVision: a header (`.vhdr`) that names a file of samples and a file of markers.

mod text;
mod write;

use std::io;
use std::sync::Arc;

use nalgebra::Vector3;

use self::text::{Text, fields};
use super::pcm::scaled::{self, Container, Rewritten, Scaled};
use super::pcm::{Pcm, Sample};
use super::splice::{Part, Piece, Stem};
use super::tags::Start;
use super::{Content, Format, Input, Opened, ReadOptions, Store, invalid, records};
use crate::recording::electrodes::HEAD_RADIUS;
use crate::recording::{Channel, ChannelType, Event, Finding, Sensor};

pub const BRAINVISION: Format = Format {
    extensions: &["vhdr"],
    content: Content::Annotated,
    recognise: Some(recognise),
    open,
    encoder: Some(write::encoder),
};

/// How the names of the samples and of the markers end.
pub const SIBLINGS: [&str; 2] = ["eeg", "vmrk"];

const SAMPLES: [(&str, Sample); 4] = [
    ("INT_16", Sample::Signed(2)),
    ("UINT_16", Sample::Unsigned(2)),
    ("INT_32", Sample::Signed(4)),
    ("IEEE_FLOAT_32", Sample::F32),
];

fn recognise(input: &mut Input) -> io::Result<bool> {
    input.refuse_as_part(&SIBLINGS, "vhdr")?;
    // A table on a live pipe must not wait for bytes that only a header needs.
    if !input.peek(8)?.windows(5).any(|word| word == b"Brain") {
        return Ok(false);
    }
    let start = String::from_utf8_lossy(input.peek(80)?).replace([' ', '\u{feff}'], "");
    let line = start.lines().next().unwrap_or_default();
    Ok(line.starts_with("BrainVision") && line.contains("HeaderFile"))
}

struct Files {
    header: Text,
    markers: Option<(Text, Arc<Store>)>,
    data: Arc<Store>,
    pcm: Pcm,
}

fn open(input: Input, _: &ReadOptions) -> io::Result<Opened> {
    let folder = input.folder();
    let header = Text::read(input)?;
    let pcm = storage(&header)?;
    let rate = 1e6 / number(&header, "SamplingInterval")?;
    let (channels, gains) = channels(&header, pcm.channels)?;
    let data = folder.open(setting(&header, "DataFile")?, "eeg")?;
    let stated = header
        .get("DataPoints")
        .and_then(|count| count.parse().ok());
    let stated = stated.filter(|&count| count > 0);
    let mut located = if pcm.planar {
        // Where each channel starts depends on the length, so a doubt about it is an error.
        let size = pcm.frame_bytes() as u64;
        if stated.is_none() && data.length() % size != 0 {
            return Err(invalid(
                "the samples are cut short: the channels differ in length. Copy them again",
            ));
        }
        let frames = stated.unwrap_or(data.length() / size);
        records::planes(
            data.clone().into(),
            pcm.channels,
            frames,
            pcm.sample.bytes(),
        )?
    } else {
        (pcm.records(stated)).locate_past(data.clone().into(), |_| true)
    };
    let mut markers = None;
    if let Some(name) = header.get("MarkerFile") {
        match folder.open(name, "vmrk") {
            Ok(store) => markers = Some((Text::read(store.clone().into())?, store)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let name = name.to_owned();
                located.findings.push(Finding::NoMarkerFile { name });
            }
            Err(error) => return Err(error),
        }
    }
    let scaled = Scaled {
        pcm,
        gains,
        events: (markers.as_ref()).map_or(Ok(Vec::new()), |(text, _)| events(text, rate))?,
        epoch: None,
        start: markers.as_ref().and_then(|(text, _)| start(text)),
        container: Box::new(Files {
            header,
            markers,
            data,
            pcm,
        }),
    };
    scaled.opened(BRAINVISION, channels, rate, located)
}

fn setting<'a>(header: &'a Text, key: &str) -> io::Result<&'a str> {
    (header.get(key)).ok_or_else(|| invalid(format!("the header has no {key}. Export it again")))
}

fn number(header: &Text, key: &str) -> io::Result<f64> {
    let value = setting(header, key)?;
    (value.parse()).map_err(|_| invalid(format!("the header's {key} is `{value}`, and no number")))
}

fn storage(header: &Text) -> io::Result<Pcm> {
    // The place of the value of `key` among those that are read. The first is the default.
    let choice = |key: &str, known: &[&str]| {
        let value = header.get(key).unwrap_or(known[0]);
        let place = known.iter().position(|own| own.eq_ignore_ascii_case(value));
        place.ok_or_else(|| {
            let known = known.join(" or ");
            invalid(format!(
                "{key}={value} is not read. Export the recording with {known}"
            ))
        })
    };
    choice("DataFormat", &["BINARY"])?;
    choice("DataType", &["TIMEDOMAIN"])?;
    for key in ["DataOffset", "TrailerSize", "SegmentHeaderSize"] {
        choice(key, &["0"])?;
    }
    let sample = SAMPLES[choice("BinaryFormat", &SAMPLES.map(|pair| pair.0))?].1;
    Ok(Pcm {
        sample,
        big_endian: choice("UseBigEndianOrder", &["NO", "YES"])? == 1,
        channels: scaled::channel_count(number(header, "NumberOfChannels")?)?,
        planar: choice("DataOrientation", &["MULTIPLEXED", "VECTORIZED"])? == 1,
        audio: false,
    })
}

/// The value of `Ch1`, `Ch2` and so on in `section`.
fn by_channel<'a>(header: &'a Text, section: &'a str, count: usize) -> Vec<Option<&'a str>> {
    let mut values = vec![None; count];
    for (key, value) in header.entries(section) {
        let index = key
            .get(2..)
            .and_then(|number| number.parse::<usize>().ok()?.checked_sub(1));
        if let Some(place) = index.and_then(|index| values.get_mut(index)) {
            *place = Some(value);
        }
    }
    values
}

/// Each channel, and the value of one of its steps.
fn channels(header: &Text, count: usize) -> io::Result<(Vec<Channel>, Vec<f64>)> {
    let coordinates = by_channel(header, "Coordinates", count);
    let channel = |(index, entry): (usize, Option<&str>)| {
        let fault = |what: &str| {
            invalid(format!(
                "the header's Ch{} {what}. Export it again",
                index + 1
            ))
        };
        let [name, _, step, unit] = fields(entry.ok_or_else(|| fault("is missing"))?);
        let gain = match step.trim() {
            "" => 1.0,
            step => step
                .parse()
                .map_err(|_| fault("has a resolution that is no number"))?,
        };
        let unit = match unit.trim() {
            "" => Some("µV"),
            "n/a" => None,
            unit => Some(unit),
        };
        let sensor = Sensor {
            position: coordinates[index].and_then(position),
            ..Sensor::default()
        };
        // Among electrodes with positions, one without is not on the scalp.
        let is_on_scalp = unit.is_some_and(|unit| unit.ends_with('V'))
            && coordinates[index].is_some() == sensor.position.is_some();
        let usual = if is_on_scalp {
            ChannelType::Eeg
        } else {
            ChannelType::Misc
        };
        let name = if name.is_empty() {
            super::positional_name(index)
        } else {
            name
        };
        Ok((
            scaled::channel(name, unit.map(str::to_owned), sensor, usual),
            gain,
        ))
    };
    let entries = by_channel(header, "Channel Infos", count);
    entries.into_iter().enumerate().map(channel).collect()
}

/// From a radius in millimetres or 1 for any head, degrees from the vertex, and from the right ear.
fn position(entry: &str) -> Option<Vector3<f64>> {
    let [radius, theta, phi] = fields(entry).map(|field| field.trim().parse::<f64>().ok());
    let radius = if radius? == 1.0 {
        HEAD_RADIUS
    } else {
        radius? / 1e3
    };
    let ((outward, z), (y, x)) = (theta?.to_radians().sin_cos(), phi?.to_radians().sin_cos());
    Some(Vector3::new(outward * x, outward * y, z) * radius).filter(|at| at.norm().is_normal())
}

/// Each marker as `Type/Description`, which is MNE's spelling.
fn events(markers: &Text, rate: f64) -> io::Result<Vec<Event>> {
    let mut events = Vec::new();
    for (index, (key, value)) in markers.entries("Marker Infos").enumerate() {
        let [kind, description, place, size] = fields(value);
        let place: f64 = place.trim().parse().map_err(|_| {
            invalid(format!(
                "the marker file's {key} has no position. Correct or remove it"
            ))
        })?;
        // The marker that opens every recording only holds its date.
        if index > 0 || kind != "New Segment" || place > 1.0 {
            events.push(Event {
                onset: (place - 1.0) / rate,
                duration: size.trim().parse::<u64>().unwrap_or(0) as f64 / rate,
                text: format!("{kind}/{description}"),
            });
        }
        scaled::check_events(events.len())?;
    }
    Ok(events)
}

/// The date of the first marker, whose digits run from the year to the microsecond.
fn start(markers: &Text) -> Option<Start> {
    let [.., digits] = fields::<6>(markers.entries("Marker Infos").next()?.1);
    let part = |at: usize| digits.get(at..at + 2);
    let [month, day, hour, minute, second] = [4, 6, 8, 10, 12].map(part);
    let text = format!(
        "{}-{}-{} {}:{}:{}",
        digits.get(..4)?,
        month?,
        day?,
        hour?,
        minute?,
        second?
    );
    super::table::start::of_text(text.as_bytes()).filter(|start| start.date.is_some())
}

fn sample_name(sample: Sample) -> &'static str {
    let pair = SAMPLES.iter().find(|pair| pair.1 == sample);
    pair.expect("samples stay as they were, or become f32").0
}

/// The files of a recording, from what makes its `header` and `markers` of the siblings' names.
fn parts(
    stem: Stem,
    header: impl Fn(&str, &str) -> Vec<u8>,
    markers: impl Fn(&str) -> Vec<u8>,
) -> io::Result<Vec<Part>> {
    let [data, marker_file] = SIBLINGS.map(|extension| stem.with(&format!(".{extension}")));
    let (data, marker_file) = (data?, marker_file?);
    Ok(vec![
        Part::main(vec![Piece::Bytes(header(&data, &marker_file))]),
        Part::beside(marker_file, vec![Piece::Bytes(markers(&data))]),
        Part::beside(data, vec![Piece::ALL_SAMPLES]),
    ])
}

impl Container for Files {
    fn parts(&self, copy: Rewritten, stem: Stem) -> io::Result<Vec<Part>> {
        let header = |data: &str, markers: &str| {
            self.header.with(&[
                ("DataFile", data),
                ("MarkerFile", markers),
                ("BinaryFormat", sample_name(copy.sample)),
                ("DataPoints", &copy.frames.to_string()),
            ])
        };
        if copy.sample != self.pcm.sample {
            // The copy must have a line in which to state its new type.
            setting(&self.header, "BinaryFormat")?;
        }
        parts(stem, header, |data| match &self.markers {
            Some((text, _)) => text.with(&[("DataFile", data)]),
            None => write::markers(data, &[], None),
        })
    }

    fn siblings(&self) -> Vec<Arc<Store>> {
        let markers = self.markers.iter().map(|(_, store)| store);
        markers.chain([&self.data]).cloned().collect()
    }

    fn arrangement(&self) -> String {
        let order = if self.pcm.planar {
            "vectorised"
        } else {
            "multiplexed"
        };
        format!("BrainVision, {order} {}", sample_name(self.pcm.sample))
    }

    fn has_doubles(&self) -> bool {
        false
    }
}
