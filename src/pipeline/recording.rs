//! An open recording, and passes over its chunks.

use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, bail};

use super::join::Part;
use super::relay::{Relay, Stage, Turn};

use crate::formats::{
    self, Body, Chunk, Decoder, Format, Indexed, Input, Opened, Pauses, ReadOptions, Reader, Spool,
    Store, Values, WAV,
};
use crate::recording::{
    Block, Description, Event, Finding, Progress, Remedy, Resumption, Timeline,
};

/// Sums of squares of larger values would overflow an `f32`.
const MAX_MAGNITUDE: f32 = 1e15;
/// An input of fewer bytes is done before another thread could start.
const MIN_PARALLEL_BYTES: u64 = 128 << 10;

/// A recording in any format, with the channels chosen from it.
pub struct Recording {
    /// What messages call it.
    pub name: String,
    pub format: Format,
    pub description: Description,
    pub decoder: Box<dyn Decoder>,
    /// The channels in use, as indices into the description's. At first they are its signals.
    pub(super) chosen: Vec<usize>,
    /// Whether the user chose them.
    pub(super) picked: bool,
    pub(super) findings: Vec<Finding>,
    /// The values of those chunks of a table that a fit has kept, to save parsing them again.
    pub(super) parsed: Vec<Option<Values>>,
    /// The timeline of joined files, which their samples no longer hold.
    pub(super) joined: Option<Timeline>,
    /// The files that were joined, one for each channel.
    pub(super) parts: Vec<Part>,
    chunks: Chunks,
    /// Its bytes, unless it is a pipe or several files.
    pub(super) store: Option<Arc<Store>>,
}

enum Chunks {
    /// The flag tells whether the reader has been used.
    Sequential(Mutex<(Box<dyn Reader>, bool)>),
    Indexed(Box<dyn Indexed>),
}

impl From<Body> for Chunks {
    fn from(body: Body) -> Self {
        match body {
            Body::Sequential(reader) => Self::Sequential(Mutex::new((reader, false))),
            Body::Indexed(body) => Self::Indexed(body),
        }
    }
}

impl Recording {
    /// Reads the header. Only a stored input can be read more than once.
    pub fn open(name: String, input: Input, options: &ReadOptions) -> Result<Self> {
        let store = input.store().cloned();
        let opened = formats::open(input, options).with_context(|| name.clone())?;
        Ok(Self {
            store,
            ..Self::new(name, opened)
        })
    }

    pub(super) fn new(name: String, opened: Opened) -> Self {
        Self {
            name,
            chosen: opened.description.fitted(),
            picked: false,
            format: opened.format,
            description: opened.description,
            decoder: opened.decoder,
            findings: opened.findings,
            parsed: Vec::new(),
            joined: None,
            parts: Vec::new(),
            chunks: opened.body.into(),
            store: None,
        }
    }

    /// The channels in use, as indices into the description's.
    pub fn chosen(&self) -> &[usize] {
        &self.chosen
    }

    /// The names of the channels in use.
    pub fn names(&self) -> Vec<String> {
        let name = |&index: &usize| self.description.channels[index].name.clone();
        self.chosen.iter().map(name).collect()
    }

    /// The files that were joined to make it, if any.
    pub fn parts(&self) -> impl Iterator<Item = &Self> {
        self.parts.iter().map(|part| &part.recording)
    }

    /// The bits of a sample, if the file holds sound as integers.
    pub(super) fn depth(&self) -> Option<u32> {
        let is_decoded = self.format != WAV;
        let bits = self.decoder.tags().bits;
        bits.filter(|&bits| self.decoder.always_finite() || is_decoded && bits <= 24)
    }

    /// Whether its bytes are already a file of `format`.
    pub fn is_in(&self, format: Format) -> bool {
        format == self.format && self.decoder.suits_its_format()
    }

    /// Whether the length in the description is certain. A pipe may end before its header says.
    pub fn is_stored(&self) -> bool {
        self.store.is_some() || self.indexed().is_some()
    }

    /// Notes and warnings from opening it and from reading it so far.
    pub fn findings(&self) -> Vec<Finding> {
        let mut findings = self.findings.clone();
        findings.extend(self.left_out());
        if let Chunks::Sequential(reader) = &self.chunks {
            findings.extend(reader.lock().expect("no pass is running").0.findings());
        }
        findings
    }

    /// Its events and pauses. A table's are the `pauses` that a pass over its values has found.
    pub(super) fn timeline(&self, pauses: Pauses) -> Result<Timeline> {
        let rate = self.description.sample_rate.unwrap_or(1.0);
        let mut timeline = match (&self.joined, self.indexed()) {
            (Some(timeline), _) => timeline.clone(),
            (_, Some(body)) => self
                .decoder
                .timeline(body)
                .with_context(|| self.name.clone())?,
            _ => Timeline {
                resumptions: pauses.resumptions(rate),
                events: Vec::new(),
            },
        };
        if let Some((length, frames)) = self.decoder.epoch().zip(self.description.frames) {
            let starts = (length..frames).step_by(length as usize);
            timeline.resumptions.extend(starts.map(|frame| Resumption {
                frame,
                seconds: frame as f64 / rate,
            }));
        }
        Ok(timeline)
    }

    /// The events that its file states beside the samples.
    pub fn events(&self) -> Result<Vec<Event>> {
        Ok(self.timeline(Pauses::default())?.events)
    }

    pub(super) fn indexed(&self) -> Option<&dyn Indexed> {
        match &self.chunks {
            Chunks::Indexed(body) => Some(&**body),
            Chunks::Sequential(_) => None,
        }
    }

    /// Hands each chunk to `visit` on some thread, with a work area that the thread reuses.
    /// Returns the number of chunks.
    pub(super) fn stream<W: Default>(
        &self,
        visit: impl Fn(&Chunk, &Turn, &mut W) -> Result<()> + Sync,
    ) -> Result<usize> {
        let named = || self.name.clone();
        match &self.chunks {
            Chunks::Indexed(body) => Relay::default().run(
                body.chunks() > 1,
                |index, _| Ok(index < body.chunks()),
                |turn, (chunk, work): &mut (Chunk, W)| {
                    body.read(turn.index, chunk).with_context(named)?;
                    visit(chunk, turn, work)
                },
            ),
            Chunks::Sequential(reader) => {
                let (reader, used) = &mut *reader.lock().expect("one pass runs at a time");
                if std::mem::replace(used, true) {
                    reader.rewind().with_context(named)?;
                }
                Relay::default().run(
                    self.store
                        .as_ref()
                        .is_some_and(|store| store.length() > MIN_PARALLEL_BYTES),
                    |_, (chunk, _): &mut (Chunk, W)| reader.next(chunk).with_context(named),
                    |turn, (chunk, work)| visit(chunk, turn, work),
                )
            }
        }
    }

    /// Decodes stored compressed audio into a temporary file, which further passes then read as
    /// they would a WAV file. Any other recording stays as it is.
    pub fn unpack(&mut self, progress: &dyn Progress) -> Result<()> {
        let pcm = self
            .decoder
            .pcm()
            .filter(|pcm| !pcm.planar && self.is_stored());
        let (Some(pcm), Chunks::Sequential(reader)) = (pcm, &mut self.chunks) else {
            return Ok(());
        };
        let (reader, used) = reader.get_mut().expect("no pass is running");
        let mut unpacked = || {
            if *used {
                reader.rewind()?;
            }
            let (mut spool, mut chunk) = (Spool::default(), Chunk::default());
            spool.fill(|bytes| {
                let more = reader.next(&mut chunk)?;
                progress.report("decoding", chunk.position, None);
                std::mem::swap(bytes, &mut chunk.bytes);
                Ok(more)
            })?;
            spool.into_store()
        };
        let store = unpacked().with_context(|| self.name.clone())?;
        self.findings.extend(reader.findings());
        let located = pcm.records(None).locate(store.into());
        (self.description.frames, self.chunks) = (located.frames, located.body.into());
        Ok(())
    }

    /// The number of frames, for which a table is read through. A pipe's may be unknown.
    pub fn length(&self, progress: &dyn Progress) -> Result<Option<u64>> {
        if self.description.frames.is_some() || !self.is_stored() {
            return Ok(self.description.frames);
        }
        let mut frames = 0;
        self.read_values(&[], progress, |values| {
            frames += values.frames() as u64;
            Ok(())
        })?;
        Ok(Some(frames))
    }

    /// Shows `visit` the exact values of numeric `channels`, chunk by chunk and in order.
    pub fn read_values(
        &self,
        channels: &[usize],
        progress: &dyn Progress,
        mut visit: impl FnMut(&Values) -> Result<()> + Send,
    ) -> Result<()> {
        self.digest_values(channels, progress, |_| (), |values, ()| visit(values))
    }

    /// The same, with what `digest` has made of them on any thread.
    pub fn digest_values<T>(
        &self,
        channels: &[usize],
        progress: &dyn Progress,
        digest: impl Fn(&Values) -> T + Sync,
        visit: impl FnMut(&Values, T) -> Result<()> + Send,
    ) -> Result<()> {
        let stage = Stage::new((visit, 0));
        self.stream(|chunk, turn, values: &mut Values| {
            self.decoder
                .values(chunk, channels, values)
                .with_context(|| self.name.clone())?;
            let digested = digest(values);
            turn.in_order(&stage, |(visit, done)| {
                *done += values.frames() as u64;
                progress.report("reading", *done, self.description.frames);
                visit(values, digested)
            })
        })?;
        Ok(())
    }

    /// Decodes the chosen channels of `chunk`, which is number `index`, and tells whether any
    /// value is missing. Unless the format has a quicker way, the exact values stay in `work`.
    pub(super) fn decode(
        &self,
        index: usize,
        chunk: &Chunk,
        origin: &[f64],
        block: &mut Block,
        work: &mut Values,
    ) -> Result<bool> {
        match self.parsed.get(index) {
            Some(Some(values)) => values.narrow(origin, block),
            _ => self
                .decoder
                .block(chunk, &self.chosen, origin, block, work)
                .with_context(|| self.name.clone())?,
        }
        if self.decoder.always_finite() || block.peak() <= MAX_MAGNITUDE {
            return Ok(false);
        }
        for (row, &channel) in block.rows().zip(&self.chosen) {
            let refused = |value: &f32| {
                value.abs() > MAX_MAGNITUDE || self.description.audio && value.is_nan()
            };
            let Some(frame) = row.iter().position(refused) else {
                continue;
            };
            let place = chunk.position + frame as u64;
            let place = if self.format.is_table() {
                format!("on or soon after line {place}")
            } else {
                format!("at sample {}", place + 1)
            };
            let fault = match row[frame] {
                value if value.is_nan() => "is NaN".to_owned(),
                value => format!("is {value:e}, past the limit of {MAX_MAGNITUDE:e}"),
            };
            let (name, channel) = (&self.name, &self.description.channels[channel].name);
            let fault = format!("{name}: the value of {channel} {place} {fault}");
            bail!(Remedy::LeaveChannelOut.after(fault));
        }
        Ok(true)
    }
}

/// For each frame of `block`, whether it has all its values.
pub(super) fn complete_frames(block: &Block) -> Vec<bool> {
    let mut complete = vec![true; block.frames()];
    for row in block.rows() {
        for (complete, value) in complete.iter_mut().zip(row) {
            *complete &= !value.is_nan();
        }
    }
    complete
}

/// Refuses an `output` that is not finite in a frame whose input was `complete`. Only applying a
/// model shows whether its numbers, each plausible alone, overflow together.
pub(super) fn check_finite(output: &Block, complete: impl FnOnce() -> Vec<bool>) -> Result<()> {
    if output.peak().is_finite() {
        return Ok(());
    }
    let complete = complete();
    let mut values = output.rows().flat_map(|row| row.iter().zip(&complete));
    anyhow::ensure!(
        values.all(|(value, complete)| value.is_finite() || !complete),
        "the model overflows on this recording, so it is damaged or was made for one at another \
         level. Fit a new one"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pipeline::load;
    use crate::recording::Silent;

    /// The timeline of `files` when they are pooled.
    fn timeline(files: &[&[u8]]) -> Timeline {
        let open = |file: &&[u8]| {
            Recording::open("x".into(), file.to_vec().into(), &ReadOptions::default())
        };
        let mut recordings: Vec<_> = files.iter().map(|file| open(file).unwrap()).collect();
        load(&mut recordings, 1 << 30, &Silent).unwrap().timeline
    }

    fn takes(timeline: &Timeline) -> Vec<(u64, f64)> {
        let takes = timeline.resumptions.iter();
        takes
            .map(|take| (take.frame, (take.seconds * 100.0).round() / 100.0))
            .collect()
    }

    #[test]
    fn a_table_pauses_where_its_clock_jumps_and_not_at_midnight() {
        let row = |row: u32| {
            let tenths = (863_000 + row + 600 * (row / 2000)) % 864_000;
            let (hours, minutes) = (tenths / 36_000, tenths / 600 % 60);
            let seconds = f64::from(tenths % 600) / 10.0;
            format!(
                "{hours:02}:{minutes:02}:{seconds:04.1},{}\n",
                row * row % 17
            )
        };
        let table = String::from_iter((0..3000).map(row));
        assert_eq!(takes(&timeline(&[table.as_bytes()])), [(2000, 260.0)]);
    }

    #[test]
    #[ignore = "needs ICA_DATA"]
    fn the_jitter_of_real_wireless_headsets_is_no_pause() {
        let folder = std::path::PathBuf::from(std::env::var_os("ICA_DATA").unwrap());
        for name in [
            "eeg/muse_n170.csv",
            "eeg/openbci_v6_blinks.txt",
            "cleaning/muse_N170-1_4.csv",
        ] {
            let file = std::fs::read(folder.join(name)).unwrap();
            assert_eq!(timeline(&[&file]).resumptions, [], "{name}");
        }
    }

    #[test]
    fn gaps_and_annotations_of_edf_keep_their_frames_when_files_are_pooled() {
        let field = |width: usize, texts: &str| {
            String::from_iter(texts.split('|').map(|text| format!("{text:width$}")))
        };
        let mut edf = [
            field(8, "0"),
            field(80, "X|X"),
            field(8, "01.01.20|00.00.00|768"),
            field(44, "EDF+D"),
            field(8, "3|1"),
            field(4, "2"),
            field(16, "Fp1|EDF Annotations"),
            field(80, "|"),
            field(8, "||-1|-1|1|1|-9|-9|9|9"),
            field(80, "|"),
            field(8, "10|16"),
            field(32, "|"),
        ]
        .concat();
        for lists in [
            "+0.5\x14\x14",
            "+1.5\x14\x14\0+10\x159\x14BAD_move\x14",
            "+9.5\x14\x14",
        ] {
            edf += &format!("{:20}{lists:\0<32}", "");
        }
        let pooled = timeline(&[edf.as_bytes(), edf.as_bytes()]);
        assert_eq!(takes(&pooled), [(20, 9.0), (30, 10.0), (50, 19.0)]);
        assert_eq!(Vec::from_iter(pooled.rejected(10.0)), [25..30, 55..60]);
    }
}
