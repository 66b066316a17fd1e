//! Any recording, or its sources, as a continuous dataset.

use std::io;

use nalgebra::{DMatrix, DVector, RowDVector};

use super::MAX_EMBEDDED_BYTES;
use super::value::{Value, check_size, file_header, numbers_head, padding};
use crate::formats::floats::{Floats, microvolts};
use crate::formats::splice::{Part, Piece, Splicer, Stem};
use crate::formats::{Chunk, Encoder, Layout, Regroup, Sample, Values};
use crate::model::Linear;
use crate::recording::{Block, Channel, ChannelType, Finding};

/// The `unit` of a channel that has none, where an empty one means microvolts.
pub const NO_UNIT: &str = "n/a";

/// The fields that EEGLAB expects, and that we have nothing for.
const BLANK: [&str; 7] = [
    "setname",
    "filename",
    "filepath",
    "subject",
    "group",
    "condition",
    "history",
];
const EMPTY: [&str; 13] = [
    "session",
    "times",
    "urchanlocs",
    "urevent",
    "eventdescription",
    "epoch",
    "epochdescription",
    "reject",
    "stats",
    "specdata",
    "splinefile",
    "icasplinefile",
    "etc",
];
const DECOMPOSITION: [&str; 6] = [
    "icaweights",
    "icasphere",
    "icawinv",
    "icachansind",
    "icaact",
    "specicaact",
];

pub fn encoder<'a>(layout: Layout<'a>) -> io::Result<Box<dyn Encoder + 'a>> {
    // MNE takes every value for a millionth of the SI unit.
    let floats = Floats::new(layout)?.in_units(|channel| match channel.unit.as_deref() {
        Some(unit @ ("T" | "T/m")) => Some((1e6, format!("µ{unit}"))),
        _ => microvolts(channel),
    });
    let values = layout
        .input
        .frames
        .unwrap_or(0)
        .saturating_mul(floats.channels.len() as u64);
    let fits = |sample: Sample| values <= MAX_EMBEDDED_BYTES / sample.bytes() as u64;
    Ok(Box::new(Writer {
        floats,
        sample: if layout.needs_f64() && fits(Sample::F64) {
            Sample::F64
        } else {
            Sample::F32
        },
        is_embedded: fits(Sample::F32),
    }))
}

/// The fields of a `linear` model of `channels`, whose values have been multiplied by `gains`.
pub fn decomposition_fields(
    linear: &Linear,
    channels: &[usize],
    gains: &[f64],
) -> impl Iterator<Item = (&'static str, Value)> + use<> {
    // EEGLAB sorts the indices of the channels.
    let mut order = Vec::from_iter(0..channels.len());
    order.sort_by_key(|&place| channels[place]);
    let gains = DVector::from_column_slice(gains);
    let weights = &*linear.unmixing * DMatrix::from_diagonal(&gains.map(f64::recip));
    let inverse = DMatrix::from_diagonal(&gains) * &*linear.mixing;
    let numbers = RowDVector::from_iterator(
        order.len(),
        order.iter().map(|&at| channels[at] as f64 + 1.0),
    );
    let values = [
        Value::matrix(&weights.select_columns(&order)),
        Value::matrix(&DMatrix::identity(order.len(), order.len())),
        Value::matrix(&inverse.select_rows(&order)),
        Value::matrix(&DMatrix::from_rows(&[numbers])),
        Value::empty(),
        Value::empty(),
    ];
    DECOMPOSITION.into_iter().zip(values)
}

struct Writer<'a> {
    floats: Floats<'a>,
    sample: Sample,
    is_embedded: bool,
}

const LOCATION: [&str; 13] = [
    "labels",
    "type",
    "unit",
    "badchan",
    "X",
    "Y",
    "Z",
    "theta",
    "radius",
    "sph_theta",
    "sph_phi",
    "sph_radius",
    "ref",
];

fn location(channel: &Channel) -> [Value; 13] {
    let kind = Some(channel.kind())
        .filter(|&kind| kind != ChannelType::Misc || channel.sensor.kind.is_some());
    // In millimetres, with x to the front and y to the left.
    let place = channel.position().map(|at| {
        let (x, y, z) = (at.y * 1e3, -at.x * 1e3, at.z * 1e3);
        let [azimuth, elevation] = [y.atan2(x), z.atan2(x.hypot(y))].map(f64::to_degrees);
        [
            x,
            y,
            z,
            -azimuth,
            0.5 - elevation / 180.0,
            azimuth,
            elevation,
            at.norm() * 1e3,
        ]
    });
    std::array::from_fn(|index| match index {
        0 => Value::from(&*channel.name),
        1 => kind
            .map(|kind| kind.name().to_uppercase())
            .as_deref()
            .into(),
        2 => channel.unit.as_deref().unwrap_or(NO_UNIT).into(),
        3 => f64::from(channel.sensor.bad).into(),
        _ => place.and_then(|place| place.get(index - 4).copied()).into(),
    })
}

impl Writer<'_> {
    fn shape(&self, frames: u64) -> [u64; 2] {
        [self.floats.channels.len() as u64, frames]
    }

    fn size(&self, frames: u64) -> u64 {
        frames.saturating_mul((self.floats.channels.len() * self.sample.bytes()) as u64)
    }

    /// All variables but `data`.
    fn variables(&self, frames: u64, fdt: &str) -> Vec<u8> {
        let Floats {
            channels,
            rate,
            layout,
            ..
        } = &self.floats;
        let events = self.floats.layout.events().into_iter().map(|event| {
            // EEGLAB knows a join by this one word.
            let text = if event.text.starts_with("New Segment") {
                "boundary"
            } else {
                &event.text
            };
            [
                text.into(),
                (event.onset + 1.0).into(),
                event.duration.into(),
            ]
        });
        let mut variables = vec![
            ("nbchan", Value::from(channels.len() as f64)),
            ("trials", 1.0.into()),
            ("pnts", (frames as f64).into()),
            ("srate", (*rate).into()),
            ("xmin", 0.0.into()),
            ("xmax", ((frames as f64 - 1.0) / rate).into()),
            ("ref", "common".into()),
            ("saved", "yes".into()),
            ("comments", "".into()),
            ("datfile", fdt.into()),
            (
                "chanlocs",
                Value::structs(LOCATION, channels.iter().map(location)),
            ),
            (
                "chaninfo",
                Value::structs(["nosedir"], [["+X".into()]].into_iter()),
            ),
            (
                "event",
                Value::structs(["type", "latency", "duration"], events),
            ),
        ];
        variables.extend(BLANK.map(|name| (name, "".into())));
        variables.extend(EMPTY.map(|name| (name, Value::empty())));
        match layout.carried.decomposition {
            Some(decomposition) => {
                let places = decomposition
                    .channels
                    .iter()
                    .map(|&at| self.floats.place_of(at));
                let (places, gains): (Vec<_>, Vec<_>) = places.unzip();
                variables.extend(decomposition_fields(decomposition.linear, &places, &gains));
            }
            None => variables.extend(DECOMPOSITION.map(|name| (name, Value::empty()))),
        }
        variables
            .iter()
            .flat_map(|(name, value)| value.named(name))
            .collect()
    }

    fn parts(&self, stem: Stem) -> io::Result<Vec<Part>> {
        let (fdt, frames) = (
            stem.with(".fdt")?,
            self.floats.layout.input.frames.unwrap_or(0),
        );
        let main = [
            file_header(),
            Value::from(&*fdt).named("data"),
            self.variables(frames, &fdt),
        ];
        Ok(vec![
            Part::main(main.map(Piece::Bytes).into()),
            Part::beside(fdt, vec![Piece::ALL_SAMPLES]),
        ])
    }
}

impl Encoder for Writer<'_> {
    fn header(&self, frames: Option<u64>) -> io::Result<Vec<u8>> {
        if !self.is_embedded {
            return Ok(Vec::new());
        }
        let frames = frames.unwrap_or(0);
        check_size(self.size(frames))?;
        Ok([
            file_header(),
            numbers_head(self.sample, &self.shape(frames), "data"),
        ]
        .concat())
    }

    fn encode(&self, chunk: &Chunk, sources: &Block, bytes: &mut Vec<u8>) -> io::Result<()> {
        self.floats.singles(chunk, sources, bytes)
    }

    fn encode_exact(&self, chunk: &Chunk, values: &Values, bytes: &mut Vec<u8>) -> io::Result<()> {
        match self.sample {
            Sample::F64 => self.floats.doubles(chunk, values, bytes),
            _ => self.encode(chunk, &values.to_block(), bytes),
        }
    }

    fn trailer(&self, frames: u64) -> Vec<u8> {
        match self.is_embedded {
            true => [padding(self.size(frames)), self.variables(frames, "")].concat(),
            false => Vec::new(),
        }
    }

    fn needs_length(&self) -> bool {
        true
    }

    fn regroup(&self) -> Option<Box<dyn Regroup + '_>> {
        (!self.is_embedded).then(|| Splicer::boxed(None, |stem: Stem| self.parts(stem)))
    }

    fn findings(&self) -> Vec<Finding> {
        self.floats.findings()
    }
}
