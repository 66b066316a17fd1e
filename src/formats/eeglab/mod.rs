//! EEGLAB datasets: a MATLAB file (`.set`) that holds the samples, or names a file of them (`.fdt`).

mod hdf5;
mod mat;
mod rewrite;
mod value;
mod write;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use nalgebra::Vector3;

use self::mat::{Mat, Record, field};
use self::rewrite::Dataset;
use super::pcm::scaled::{self, Scaled};
use super::pcm::{Pcm, Sample};
use super::{Content, Format, Input, Opened, ReadOptions, Store, invalid};
use crate::recording::electrodes::{from_nose_first, to_metres};
use crate::recording::{Channel, ChannelType, Event, Finding, Sensor};

pub const EEGLAB: Format = Format {
    extensions: &["set"],
    content: Content::Annotated,
    recognise: Some(|input| {
        input.refuse_as_part(&["fdt"], "set")?;
        // A table on a live pipe must not wait for a whole header.
        if input.peek(6)? != b"MATLAB" {
            return Ok(false);
        }
        let header = input.peek(mat::HEADER_BYTES as usize)?;
        Ok(matches!(
            header.get(124..),
            Some([0, 1 | 2, b'I', b'M'] | [1, 0, b'M', b'I'])
        ))
    }),
    open,
    encoder: Some(write::encoder),
};

/// MATLAB reads no variable of version 5 that takes over 2 GiB. More samples go to an `.fdt`.
const MAX_EMBEDDED_BYTES: u64 = 2_000_000_000;

/// Frames, one after another.
struct Samples {
    store: Arc<Store>,
    place: Range<u64>,
    sample: Sample,
}

fn open(mut input: Input, _: &ReadOptions) -> io::Result<Opened> {
    let folder = input.folder();
    let version = input.peek(126)?.get(125).copied();
    let store = input.into_store(mat::UNPACKED_IN_MEMORY)?;
    let (store, embedded, dropped) = match version {
        Some(1) => (store, None, Vec::new()),
        Some(2) => {
            hdf5::translate(&store).map(|(store, found)| (store, found.samples, found.dropped))?
        }
        _ => {
            return Err(invalid(
                "big-endian MATLAB files are not read. Save it again in EEGLAB",
            ));
        }
    };
    let mut mat = Mat::open(store)?;
    let variables = mat.variables()?;
    // Before 2021, EEGLAB saved one struct. Now it saves each field as a variable.
    let nested = field(&variables, "EEG").map_or(Ok(None), |eeg| mat.record(eeg))?;
    let fields = nested.as_ref().unwrap_or(&variables);
    let (Some(data), Some(rate)) = (field(fields, "data"), mat.number(fields, "srate")?) else {
        return Err(invalid(
            "this MATLAB file is not one EEGLAB dataset: it lacks `data` or `srate`. Save it with \
             pop_saveset, or save the samples as a table",
        ));
    };
    let (embedded, shape) = embedded.unzip();
    let shape: Vec<u64> = shape.unwrap_or_else(|| data.shape.clone());
    let mut side = |name: &str, axis: usize| {
        let stated = mat.number(fields, name)?;
        io::Result::Ok(stated.unwrap_or(shape.get(axis).map_or(1.0, |&side| side as f64)))
    };
    let count = scaled::channel_count(side("nbchan", 0)?)?;
    let (length, epochs) = (side("pnts", 1)? as u64, (side("trials", 2)? as u64).max(1));

    let mut fdt = None;
    let samples = match (embedded, mat.numbers(data)?) {
        (Some(samples), _) => samples,
        (None, Some((sample, place))) => Samples {
            store: mat.0.store.clone(),
            place,
            sample,
        },
        (None, None) => {
            let name = mat
                .text(fields, "data")?
                .filter(|name| !name.ends_with(".dat"));
            let name = name.ok_or_else(|| {
                invalid("`data` is neither real numbers nor an .fdt file. Save it again in EEGLAB")
            })?;
            let store = fdt.insert(folder.open(&name, "fdt")?).clone();
            Samples {
                place: 0..store.length(),
                store,
                sample: Sample::F32,
            }
        }
    };
    let pcm = Pcm {
        sample: samples.sample,
        big_endian: false,
        channels: count,
        planar: false,
        audio: false,
    };
    let (frames, present) = (
        length.saturating_mul(epochs),
        samples.place.end - samples.place.start,
    );
    let needed = frames.saturating_mul(pcm.frame_bytes() as u64);
    let is_transposed = fdt.is_none() && present > 0 && shape.first() != Some(&(count as u64));
    if needed != present || is_transposed {
        return Err(invalid(format!(
            "the samples are not the {count} channels by {frames} that it states: they take \
             {present} bytes for {needed}. Copy or save the dataset again"
        )));
    }
    let located =
        (pcm.records(Some(frames))).locate(Input::from_offset(samples.store, samples.place.start));
    let channels = channels(&mut mat, fields, count)?;
    let scaled = Scaled {
        pcm,
        gains: vec![1.0; count],
        events: events(&mut mat, fields, rate)?,
        epoch: Some(length).filter(|&length| epochs > 1 && length > 0),
        start: None,
        container: Box::new(Dataset {
            store: mat.0.store,
            variables,
            nested,
            fdt,
            shape: [count as u64, length, epochs],
            version: if version == Some(2) { "7.3" } else { "5" },
        }),
    };
    let mut opened = scaled.opened(EEGLAB, channels, rate, located)?;
    (opened.findings)
        .extend((!dropped.is_empty()).then_some(Finding::DroppedValues { classes: dropped }));
    Ok(opened)
}

fn channels(mat: &mut Mat, fields: &Record, count: usize) -> io::Result<Vec<Channel>> {
    // These are the names that MNE gives.
    let unnamed = |index: usize| format!("EEG {index:03}");
    let channel = |name, unit: Option<String>, sensor| {
        let mut channel = scaled::channel(name, unit, sensor, ChannelType::Eeg);
        match channel.unit.as_deref() {
            Some(write::NO_UNIT) => channel.unit = None,
            None if channel.kind() != ChannelType::Stim => channel.unit = Some("µV".to_owned()),
            _ => {}
        }
        channel
    };
    let mut channels = Vec::new();
    let locations = field(fields, "chanlocs").cloned().unwrap_or_default();
    mat.each(&locations, |mat, location| {
        // Landmarks may follow the channels.
        if channels.len() < count {
            let [x, y, z] = ["X", "Y", "Z"].map(|axis| mat.number(location, axis));
            let at = x?.zip(y?).zip(z?).map(|((x, y), z)| Vector3::new(x, y, z));
            let sensor = Sensor {
                kind: mat.text(location, "type")?.and_then(|name| kind(&name)),
                position: at.filter(|at| at.norm().is_normal()).map(from_nose_first),
                bad: mat
                    .number(location, "badchan")?
                    .is_some_and(|flag| flag != 0.0),
                coil: None,
            };
            let name = mat
                .text(location, "labels")?
                .unwrap_or_else(|| unnamed(channels.len()));
            channels.push(channel(name, mat.text(location, "unit")?, sensor));
        }
        Ok(())
    })?;
    channels.extend(
        (channels.len()..count).map(|index| channel(unnamed(index), None, Sensor::default())),
    );
    to_metres(
        channels
            .iter_mut()
            .filter_map(|own| own.sensor.position.as_mut())
            .collect(),
    );
    Ok(channels)
}

fn kind(name: &str) -> Option<ChannelType> {
    match &*name.trim().to_lowercase() {
        "meg" | "mag" | "megmag" | "meggrad" => Some(ChannelType::Mag),
        "grad" | "megplanar" => Some(ChannelType::Grad),
        "ref_meg" | "refmag" | "refgrad" => Some(ChannelType::RefMeg),
        "resp" => Some(ChannelType::Resp),
        "trig" | "trigger" => Some(ChannelType::Stim),
        name => ChannelType::named_in(name),
    }
}

fn events(mat: &mut Mat, fields: &Record, rate: f64) -> io::Result<Vec<Event>> {
    let mut events = Vec::new();
    mat.each(
        &field(fields, "event").cloned().unwrap_or_default(),
        |mat, event| {
            if let Some(latency) = mat.number(event, "latency")? {
                events.push(Event {
                    onset: (latency - 1.0) / rate,
                    duration: mat.number(event, "duration")?.unwrap_or(0.0).max(0.0) / rate,
                    text: mat.text(event, "type")?.unwrap_or_default(),
                });
            }
            scaled::check_events(events.len())
        },
    )?;
    Ok(events)
}
