//! Every sample of some recordings, in blocks that can be read in any order.
//!
//! Binary files are decoded again on every pass. Tables cost too much to parse for that, so their
//! values are kept: in memory while that lasts, and then in a temporary file.

use std::fs::File;
use std::io::Write;
use std::ops::Range;

use anyhow::{Context, Result, bail};

use super::Recording;
use super::recording::complete_frames;
use super::relay::Stage;
use crate::formats::{Chunk, Pauses, Store, Values};
use crate::numeric::quantile::median;
use crate::preprocess::{Cause, Conditions, Screening, View};
use crate::recording::sampling::thinned;
use crate::recording::{
    Block, Finding, Progress, ReadError, Remedy, Scratch, Signals, Spans, Timeline,
};

/// The share of the memory allowed that samples may take. The rest is for the program, its
/// buffers, and the subsets that methods work on.
const SAMPLE_SHARE: f64 = 0.6;
/// The frames whose median is a channel's origin.
const MEDIAN_FRAMES: usize = 127;
/// More reads than this cost as much as decoding their whole chunk.
const MOST_READS: usize = 8;

/// The chosen channels of one or more recordings, end to end. NaN marks a missing value.
pub struct Loaded<'a> {
    pub recordings: &'a [Recording],
    pieces: Vec<Piece>,
    spilt: Option<Store>,
    origin: Vec<f64>,
    /// The frames that lack a value.
    pub missing: Spans,
    /// The events and pauses, at the first recording's rate. Each later recording starts with a
    /// resumption.
    pub timeline: Timeline,
    /// The frames of which memory allows a copy.
    most_frames: usize,
    /// What reading the recordings gave reason to say.
    pub findings: Vec<Finding>,
}

/// A chunk of one recording.
struct Piece {
    recording: usize,
    index: usize,
    start: u64,
    frames: usize,
    /// Where its values are in the temporary file, if they are there.
    offset: Option<u64>,
}

/// What the first reading finds.
#[derive(Default)]
struct Reading {
    pieces: Vec<Piece>,
    frames: u64,
    missing: Vec<Range<u64>>,
    /// The values that each channel lacks.
    lacking: Vec<u64>,
    /// The bytes of values that memory may still take.
    room: u64,
    /// The temporary file, and its length.
    spilt: Option<(File, u64)>,
    /// The pauses and the kept values of the current recording.
    pauses: Pauses,
    parsed: Vec<Option<Values>>,
}

impl Reading {
    fn add(&mut self, recording: usize, index: usize, frames: usize, offset: Option<u64>) {
        self.pieces.extend((frames > 0).then_some(Piece {
            recording,
            index,
            start: self.frames,
            frames,
            offset,
        }));
        self.frames += frames as u64;
    }

    /// Keeps `values`. If that is in the temporary file, the answer is where.
    fn keep(&mut self, values: &mut Values) -> Result<Option<u64>> {
        let bytes = (8 * values.frames() * self.lacking.len()) as u64;
        if self.spilt.is_none() && bytes <= self.room {
            self.room -= bytes;
            self.parsed.push(Some(std::mem::take(values)));
            return Ok(None);
        }
        let trouble = "cannot keep a table's values. Set TMPDIR to a folder with room";
        let (file, length) = match &mut self.spilt {
            Some(spilt) => spilt,
            none => none.insert((tempfile::tempfile().context(trouble)?, 0)),
        };
        for row in values.rows() {
            file.write_all(bytemuck::cast_slice(row)).context(trouble)?;
        }
        *length += bytes;
        Ok(Some(*length - bytes))
    }

    /// Adds every chunk of `recording`, which is number `number`.
    fn read(
        &mut self,
        number: usize,
        recording: &Recording,
        progress: &dyn Progress,
    ) -> Result<()> {
        let never_missing = recording.description.audio || recording.decoder.always_finite();
        if let Some(body) = recording.indexed().filter(|_| never_missing) {
            for index in 0..body.chunks() {
                let span = body.span(index);
                self.add(number, index, (span.end - span.start) as usize, None);
            }
            return Ok(());
        }
        let (zeros, before) = (vec![0.0; self.lacking.len()], self.frames);
        let stage = Stage::new(self);
        recording.stream(|chunk, turn, (block, values): &mut (Block, Values)| {
            let gaps = recording.decode(turn.index, chunk, &zeros, block, values)?;
            turn.in_order(&stage, |reading| {
                if gaps {
                    for (count, row) in reading.lacking.iter_mut().zip(block.rows()) {
                        *count += row.iter().filter(|value| value.is_nan()).count() as u64;
                    }
                    let frames = (reading.frames..).zip(complete_frames(block));
                    let lacking = frames.filter(|frame| !frame.1).map(|(at, _)| at..at + 1);
                    reading.missing.extend(Spans::from_iter(lacking).iter());
                }
                reading.pauses.extend(&std::mem::take(&mut values.stamps));
                let offset = match recording.indexed() {
                    Some(_) => None,
                    None => reading.keep(values)?,
                };
                reading.add(number, turn.index, block.frames(), offset);
                let total = recording.description.frames;
                progress.report("reading", reading.frames - before, total);
                Ok(())
            })
        })?;
        Ok(())
    }
}

/// Prepares stored `recordings`, which have the same channels, for passes in `memory` bytes.
pub fn load<'a>(
    recordings: &'a mut [Recording],
    memory: u64,
    progress: &dyn Progress,
) -> Result<Loaded<'a>> {
    let (name, names) = (recordings[0].name.clone(), recordings[0].names());
    let channels = names.len();
    if channels == 0 {
        bail!(Remedy::Inspect.after(format!("{name} holds no signals")));
    }
    // A table's values take 8 bytes each, and the copy that a method may make 4.
    let budget = (memory as f64 * SAMPLE_SHARE) as u64;
    let mut reading = Reading {
        lacking: vec![0; channels],
        room: budget / 3 * 2,
        ..Reading::default()
    };
    let (mut findings, pooled) = (Vec::new(), recordings.len() > 1);
    let rate = recordings[0].description.sample_rate.unwrap_or(1.0);
    let mut timeline = Timeline::default();
    // What an earlier load kept would stand in for the values that this one must read.
    (recordings.iter_mut()).for_each(|recording| recording.parsed.clear());
    for (number, recording) in recordings.iter_mut().enumerate() {
        let before = reading.frames;
        recording.unpack(progress)?;
        reading.read(number, recording, progress)?;
        recording.parsed = std::mem::take(&mut reading.parsed);
        recording.description.frames = Some(reading.frames - before);
        let own = recording.timeline(std::mem::take(&mut reading.pauses))?;
        let own_rate = recording.description.sample_rate.unwrap_or(1.0);
        timeline.append(own, own_rate, before..reading.frames, rate);
        let named = |finding: Finding| match pooled {
            true => finding.of(&recording.name),
            false => finding,
        };
        findings.extend(recording.findings().into_iter().map(named));
    }

    let (frames, missing) = (reading.frames, Spans::from_iter(reading.missing));
    if frames == 0 {
        bail!("{name} holds no samples");
    }
    let (lacks, worst) = (reading.lacking.into_iter().zip(names).max()).context("no channels")?;
    if missing.frames() == frames {
        bail!(Remedy::LeaveChannelOut.after(format!(
            "{name}: every row has a missing value. {worst} lacks {lacks} values"
        )));
    }
    if 2 * missing.frames() > frames {
        findings.push(Finding::MostlyMissing { worst, lacks });
    }
    let mut loaded = Loaded {
        recordings,
        pieces: reading.pieces,
        spilt: reading
            .spilt
            .map(|spilt| Store::whole(spilt.0))
            .transpose()?,
        origin: vec![0.0; channels],
        missing,
        timeline,
        most_frames: (budget / 3 + reading.room) as usize / (4 * channels),
        findings,
    };
    loaded.centre()?;
    Ok(loaded)
}

impl Loaded<'_> {
    /// What screening needs to know of the recordings.
    pub fn conditions(&self) -> Conditions {
        let description = &self.recordings[0].description;
        Conditions {
            sample_rate: description.sample_rate,
            sound: description.is_sound(),
            most_frames: Some(self.most_frames),
            ..Conditions::default()
        }
    }

    /// What the files say of their frames, and the spans in seconds that the user wants to `skip`.
    pub fn declared(&self, skip: &[Range<f64>]) -> Screening {
        let rate = self.conditions().sample_rate.unwrap_or(1.0);
        let mut screening = Screening::declared(self, &self.missing, &self.timeline, skip, rate);
        let mut before = 0;
        for recording in self.recordings {
            let parts = recording
                .chosen
                .iter()
                .filter_map(|&channel| recording.parts.get(channel));
            let absent = parts.flat_map(|part| part.absent.iter());
            screening.exclude(
                Cause::Absent,
                absent.map(|span| before + span.start..before + span.end),
            );
            before += recording.description.frames.unwrap_or(0);
        }
        screening
    }

    /// The valid frames by `screening`, as far as memory allows.
    pub fn view(&self, screening: &Screening) -> View<'_> {
        View::new(
            self,
            screening,
            self.conditions().affordable(&screening.valid()),
        )
    }

    /// Sets the origin to a median, which a glitch cannot drag away.
    fn centre(&mut self) -> Result<(), ReadError> {
        let present = Spans::first(self.frames() as u64).without(&self.missing);
        let middle = present.frames() / 2;
        let length = Block::usual_frames(self.origin.len()) as u64 / 4;
        let some = present.select(&Spans::from(vec![[middle, middle + length]]));
        // An offset can be too large for an f32 to resolve the signal on it. The second round
        // finds what the first one rounded away.
        for _ in 0..2 {
            let block = (self as &dyn Signals).take(&some)?;
            for (origin, row) in self.origin.iter_mut().zip(block.rows()) {
                *origin += f64::from(median(&mut thinned(row, MEDIAN_FRAMES)));
            }
        }
        Ok(())
    }

    fn decode(&self, piece: &Piece, scratch: &mut Scratch) -> Result<()> {
        let (recording, block) = (&self.recordings[piece.recording], &mut scratch.block);
        let mut values = Values::default();
        if let Some((store, offset)) = self.spilt.as_ref().zip(piece.offset) {
            values.reshape(self.origin.len(), piece.frames);
            for channel in 0..self.origin.len() {
                let row = bytemuck::cast_slice_mut(values.row_mut(channel));
                store.read_at(offset + (channel * row.len()) as u64, row)?;
            }
            values.narrow(&self.origin, block);
        } else {
            let mut chunk = Chunk {
                bytes: std::mem::take(&mut scratch.bytes),
                position: 0,
            };
            if let Some(body) = recording.indexed() {
                body.read(piece.index, &mut chunk)
                    .with_context(|| recording.name.clone())?;
            }
            recording.decode(piece.index, &chunk, &self.origin, block, &mut values)?;
            scratch.bytes = chunk.bytes;
        }
        block.start = piece.start;
        Ok(())
    }

    /// Decodes only the `kept` frames of `piece`, if its format can.
    fn decode_part(
        &self,
        piece: &Piece,
        kept: &[Range<usize>],
        scratch: &mut Scratch,
    ) -> Result<bool> {
        let recording = &self.recordings[piece.recording];
        let Some(body) = recording.indexed().filter(|_| kept.len() <= MOST_READS) else {
            return Ok(false);
        };
        let first = body.span(piece.index).start;
        let place = |kept: &Range<usize>| first + kept.start as u64..first + kept.end as u64;
        let mut chunk = Chunk {
            bytes: std::mem::take(&mut scratch.bytes),
            position: 0,
        };
        let read = body.read_frames(&Vec::from_iter(kept.iter().map(place)), &mut chunk);
        let (block, mut values) = (&mut scratch.block, Values::default());
        // A bad value is left for the whole chunk to report, which knows its place.
        let done = read.with_context(|| recording.name.clone())?
            && (recording.decode(piece.index, &chunk, &self.origin, block, &mut values)).is_ok();
        block.start = piece.start + kept.first().map_or(0, |first| first.start as u64);
        scratch.bytes = chunk.bytes;
        Ok(done)
    }
}

impl Signals for Loaded<'_> {
    fn origin(&self) -> &[f64] {
        &self.origin
    }

    fn blocks(&self) -> usize {
        self.pieces.len()
    }

    fn length(&self, index: usize) -> usize {
        self.pieces[index].frames
    }

    fn read<'a>(&'a self, index: usize, scratch: &'a mut Scratch) -> Result<&'a Block, ReadError> {
        self.decode(&self.pieces[index], scratch)
            .map_err(|error| ReadError(error.into()))?;
        Ok(&scratch.block)
    }

    fn pick(
        &self,
        index: usize,
        kept: &[Range<usize>],
        scratch: &mut Scratch,
    ) -> Result<(), ReadError> {
        let done = self.decode_part(&self.pieces[index], kept, scratch);
        match done.map_err(|error| ReadError(error.into()))? {
            true => Ok(()),
            false => scratch.pick_from_whole(self, index, kept),
        }
    }
}
