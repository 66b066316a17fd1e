//! Mono files, or rows in memory, as the channels of one recording.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Recording;
use crate::formats::input::Store;
use crate::formats::pcm::{Pcm, Sample};
use crate::formats::{MAX_CHANNELS, NPY, Pauses, Spool, records};
use crate::recording::{Channel, Progress};

/// A channel of `f64`.
const WIDE: Pcm = Pcm {
    sample: Sample::F64,
    big_endian: false,
    channels: 1,
    planar: true,
    audio: false,
};

/// A channel's samples, as they lie in a store from some offset on.
struct Plane {
    start: (Arc<Store>, u64),
    frames: u64,
}

/// The recording whose channels are `parts`, which have one signal each, under `names`.
pub fn join(parts: &[Recording], names: &[String], progress: &dyn Progress) -> Result<Recording> {
    ensure!(
        parts.len() <= MAX_CHANNELS,
        "a recording may have at most {MAX_CHANNELS} channels"
    );
    let mut pauses = Vec::from_iter(parts.iter().map(|_| Pauses::default()));
    let (pcm, planes) = match in_place(parts) {
        Some(found) => found,
        None => (
            WIDE,
            parts
                .iter()
                .zip(&mut pauses)
                .map(|(part, pauses)| spooled_as_f64(part, pauses, progress))
                .collect::<Result<_>>()?,
        ),
    };
    let (first, frames) = (&parts[0], planes[0].frames);
    let rate = |part: &Recording| {
        part.description
            .sample_rate
            .map_or("no stated rate".into(), |rate| format!("{rate} Hz"))
    };
    for (part, plane) in parts.iter().zip(&planes) {
        let rule = "Mono files are the channels of one recording";
        ensure!(
            rate(part) == rate(first),
            "{} has {}, and {} has {}. {rule}: resample them to one rate",
            first.name,
            rate(first),
            part.name,
            rate(part)
        );
        ensure!(
            plane.frames == frames,
            "{} has {frames} samples, and {} has {}. {rule}: trim them to one length",
            first.name,
            part.name,
            plane.frames
        );
    }

    let channel = |(part, name): (&Recording, &String)| Channel {
        name: name.clone(),
        ..part.description.channels[part.chosen[0]].clone()
    };
    let starts = planes.into_iter().map(|plane| plane.start).collect();
    let pcm = Pcm {
        channels: parts.len(),
        planar: true,
        ..pcm
    };
    let located = records::planar(starts, frames, pcm.sample.bytes());
    let mut opened = pcm.opened(first.format, located, first.description.sample_rate, None);
    opened.description.channels = parts.iter().zip(names).map(channel).collect();
    let mut tags = first.decoder.tags();
    for part in parts {
        tags.bits = (tags.bits.zip(part.decoder.tags().bits)).map(|(a, b)| a.max(b));
    }
    opened.decoder = pcm.decoder(None, tags);
    opened.description.audio = parts.iter().all(|part| part.description.audio);
    for part in parts {
        let findings = part.findings().into_iter();
        opened
            .findings
            .extend(findings.map(|finding| finding.of(&part.name)));
    }
    let files: Vec<&str> = parts.iter().map(|part| part.name.as_str()).collect();
    let mut joined = Recording::new(files.join(" + "), opened);
    joined.joined = Some(first.timeline(pauses.swap_remove(0))?);
    Ok(joined)
}

/// The recording that holds a copy of `rows`, a channel each.
pub fn from_channels(
    rows: &[impl AsRef<[f64]>],
    sample_rate: Option<f64>,
    audio: bool,
) -> Result<Recording> {
    let channels = rows.len();
    ensure!(
        (1..=MAX_CHANNELS).contains(&channels),
        "a recording has 1 to {MAX_CHANNELS} channels, not {channels}"
    );
    let frames = rows[0].as_ref().len() as u64;
    let is_even = rows.iter().all(|row| row.as_ref().len() as u64 == frames);
    ensure!(is_even, "the channels differ in length");
    let starts = rows.iter().map(|row| {
        let bytes = row.as_ref().iter().flat_map(|value| value.to_le_bytes());
        (Arc::new(Store::Memory(bytes.collect())), 0)
    });
    let located = records::planar(starts.collect(), frames, WIDE.sample.bytes());
    let mut opened = Pcm { channels, ..WIDE }.opened(NPY, located, sample_rate, None);
    opened.description.audio = audio;
    Ok(Recording::new("the recording".to_owned(), opened))
}

/// The files' own samples, if they are all of one binary type.
fn in_place(parts: &[Recording]) -> Option<(Pcm, Vec<Plane>)> {
    let shared = parts[0].decoder.pcm().filter(|pcm| pcm.channels == 1)?;
    let plane = |part: &Recording| {
        let body = part
            .indexed()
            .filter(|_| part.decoder.pcm() == Some(shared))?;
        Some(Plane {
            start: body.start()?,
            frames: body.frames(),
        })
    };
    Some((shared, parts.iter().map(plane).collect::<Option<_>>()?))
}

/// The samples of `part` as `f64`, in a temporary file.
fn spooled_as_f64(part: &Recording, pauses: &mut Pauses, progress: &dyn Progress) -> Result<Plane> {
    let (mut spool, mut frames) = (Spool::new(0), 0);
    part.read_values(&part.chosen, progress, |values| {
        frames += values.frames() as u64;
        pauses.extend(&values.stamps);
        let bytes = Vec::from_iter(values.row(0).iter().flat_map(|value| value.to_le_bytes()));
        spool.write_all(&bytes).with_context(|| part.name.clone())
    })?;
    let start = (spool.into_store().with_context(|| part.name.clone())?, 0);
    Ok(Plane { start, frames })
}
