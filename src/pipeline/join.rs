//! Mono files, or rows in memory, as the channels of one recording.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::Recording;
use super::recorders::{FLOATS, Placed, Track, Tracks, place};
use crate::formats::input::Store;
use crate::formats::pcm::{Pcm, Sample};
use crate::formats::records::Located;
use crate::formats::{Body, MAX_CHANNELS, NPY, Pauses, Spool, records};
use crate::recording::{Channel, Progress, Spans};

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

/// One of the files of a joined recording.
pub(super) struct Part {
    pub recording: Recording,
    /// Its sound, at the joined recording's rate.
    pub track: Option<Arc<Track>>,
    /// Whether the channel is the file's own samples, all of them and in their own places.
    pub intact: bool,
    /// The frames of the joined recording in which its recorder was not running.
    pub absent: Spans,
}

/// The recording whose channels are `parts`, which have one signal each, under `names`. Sound is
/// brought to the timeline of the first.
pub fn join(parts: Vec<Recording>, names: &[String], progress: &dyn Progress) -> Result<Recording> {
    ensure!(
        parts.len() <= MAX_CHANNELS,
        "a recording may have at most {MAX_CHANNELS} channels"
    );
    let placed = place(&parts, progress)?.unwrap_or_default();
    let is_plain = placed.iter().all(|placed| placed.intact) && in_place(&parts).is_some();
    let (pcm, located, pauses) = match placed.is_empty() || is_plain {
        true => side_by_side(&parts, progress)?,
        false => (FLOATS, on_one_timeline(&placed), Pauses::default()),
    };
    let (first, channels) = (&parts[0], parts.len());
    let pcm = Pcm {
        channels,
        planar: true,
        ..pcm
    };
    let channel = |(part, name): (&Recording, &String)| Channel {
        name: name.clone(),
        sample_rate: first.description.sample_rate,
        ..part.description.channels[part.chosen[0]].clone()
    };
    let mut opened = pcm.opened(first.format, located, first.description.sample_rate, None);
    opened.description.channels = parts.iter().zip(names).map(channel).collect();
    let mut tags = first.decoder.tags();
    for part in &parts {
        tags.bits = (tags.bits.zip(part.decoder.tags().bits)).map(|(a, b)| a.max(b));
    }
    opened.decoder = pcm.decoder(None, tags);
    opened.description.audio = parts.iter().all(|part| part.description.audio);
    for part in &parts {
        let findings = part.findings().into_iter();
        opened
            .findings
            .extend(findings.map(|finding| finding.of(&part.name)));
    }
    let files: Vec<&str> = parts.iter().map(|part| part.name.as_str()).collect();
    let mut joined = Recording::new(files.join(" + "), opened);
    joined.joined = Some(first.timeline(pauses)?);
    let mut placed = placed.into_iter();
    for recording in parts {
        let placed = placed.next();
        joined
            .findings
            .extend(placed.iter().flat_map(|placed| placed.findings.clone()));
        joined.parts.push(Part {
            recording,
            intact: placed.as_ref().is_none_or(|placed| placed.intact),
            track: placed.as_ref().map(|placed| placed.track.clone()),
            absent: placed.map(|placed| placed.absent).unwrap_or_default(),
        });
    }
    Ok(joined)
}

fn on_one_timeline(placed: &[Placed]) -> Located {
    let tracks = placed
        .iter()
        .map(|placed| (placed.track.clone(), placed.shift));
    Located {
        body: Body::Indexed(Box::new(Tracks {
            tracks: tracks.collect(),
        })),
        frames: Some(placed[0].track.frames),
        findings: Vec::new(),
    }
}

/// The samples of `parts`, which must have one rate and length, and the pauses of the first.
fn side_by_side(parts: &[Recording], progress: &dyn Progress) -> Result<(Pcm, Located, Pauses)> {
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

    let starts = planes.into_iter().map(|plane| plane.start).collect();
    let located = records::planar(starts, frames, pcm.sample.bytes());
    Ok((pcm, located, pauses.swap_remove(0)))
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
