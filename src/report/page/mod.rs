//! The HTML report: one self-contained page from which to judge a fit and choose what to remove.
//!
//! This module measures and puts the figures in the page as JSON. The scripts in `templates/` draw.

mod change;
mod digest;
mod index;
mod locked;
mod packed;
mod passes;
mod portrait;
mod sound;
mod topography;
mod trace;
mod verdict;
mod weights;
mod windows;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufWriter, Write};

use anyhow::{Context, Result};
use askama::Template;
use itertools::{Itertools, izip};
use serde::Serialize;
use serde_json::{Value, json};

pub use index::{Entry, index};
pub use verdict::Verdict;

use super::text::printable;
use crate::formats::output::Sink;
use crate::model::{Label, Model, Provenance};
use crate::pipeline::{Recording, Subtraction, load};
use crate::preprocess::Screening;
use crate::recording::sampling::thinned;
use crate::recording::{Channel, Operator, Progress, Timeline};
use change::Changes;
use digest::Digest;
use locked::{Averager, Locked, triggers};
use passes::{Course, Passes};
use portrait::{Landscape, Portrait, Portraits};
use sound::{Hearing, LOWEST_RATE, MOST_HEARD};
use topography::Montage;
use trace::Grain;

/// The bytes that the signals may take. Base 64 adds a third, which leaves the page under 15 MB.
const BUDGET: usize = 9_600_000;
/// The part of those that is for clips and spectrograms, where there is sound.
const SOUND_SHARE: f64 = 0.7;
/// The page's signals may take this part of the memory allowed, and so may each kind of buffer.
const MEMORY_SHARE: u64 = 32;
/// The most sensor curves, and the most annotations of the file, that are shown.
const CURVES: usize = 16;
const EVENTS: usize = 5000;

/// What a page is about.
pub struct Subject<'a> {
    pub title: &'a str,
    pub model: &'a Model,
    pub command: Option<Command>,
    pub cleaning: Option<Cleaning<'a>>,
    /// Makes text fit for a page that may be passed on.
    pub safe: &'a dyn Fn(&str) -> String,
    pub max_memory: u64,
    pub progress: &'a dyn Progress,
}

/// The words of `ica clean`, quoted for a shell.
#[derive(Hash, Serialize)]
pub struct Command {
    /// Those before the choice of sources, and those after it.
    pub before: String,
    pub after: String,
    /// On the page of a cleaning, the choice that was made.
    pub choice: Option<String>,
    /// What follows `--remove LIST` in any other choice.
    pub manner: String,
    /// Where and how to run it.
    pub hint: String,
}

/// What a cleaning subtracted: the very work that wrote its file.
pub struct Subtracted {
    origin: Vec<f64>,
    correction: Operator,
}

impl From<&Subtraction<'_>> for Subtracted {
    fn from(subtraction: &Subtraction) -> Self {
        Self {
            origin: subtraction.origin.to_vec(),
            correction: (subtraction.correction)(),
        }
    }
}

/// What `clean` did.
pub struct Cleaning<'a> {
    pub done: &'a Provenance,
    /// Reasons to doubt it, besides the model's warnings.
    pub doubts: Vec<String>,
    pub subtracted: Subtracted,
}

/// All that the page's script reads.
#[derive(Serialize)]
struct Data {
    /// Under which a browser keeps the ticks.
    key: String,
    time: Value,
    frequencies: Vec<f64>,
    /// The cutoff of the filter that the fit saw the signals through.
    highpass: Option<f64>,
    hearing: Option<Hearing>,
    sources: Vec<Shown<(Portrait, Course)>>,
    channels: Vec<Shown<Course>>,
    montages: Vec<Montage>,
    landscape: Option<(Landscape, String)>,
    curves: Value,
    /// What went besides sources, each with its word in `--remove` if it has one.
    treatments: Vec<(String, Option<Label>)>,
    changes: Option<Changes>,
    locked: Vec<Locked>,
    command: Option<Command>,
}

/// A source or a channel: its names and numbers, and its figures.
#[derive(Serialize)]
struct Shown<T> {
    about: Value,
    figures: T,
}

/// The page up to its data.
#[derive(Template)]
#[template(path = "page.html", whitespace = "minimize")]
struct Head<'a> {
    title: &'a str,
    extent: String,
    verdict: &'a Verdict,
}

/// The page after its data.
#[derive(Template)]
#[template(path = "scripts.html")]
struct Tail;

/// Writes the page about `recordings` to `sink`, and returns what it concludes.
pub fn page(recordings: &mut [Recording], subject: Subject, sink: &Sink) -> Result<Verdict> {
    let Subject {
        model,
        safe,
        progress,
        cleaning,
        ..
    } = subject;
    let screening = model
        .screening
        .as_ref()
        .expect("the recordings have been screened");
    let loaded = load(recordings, subject.max_memory, progress)?;
    progress.report("drawing the report", 0, None);
    let (first, memory) = (
        &loaded.recordings[0],
        (subject.max_memory / MEMORY_SHARE) as usize,
    );
    let channels = first
        .chosen()
        .iter()
        .map(|&index| &first.description.channels[index]);
    let (channels, rate) = (channels.collect_vec(), first.description.sample_rate);
    let digest = Digest::new(model, &loaded.view(screening), memory)?;
    let portraits = Portraits::new(model, &channels, digest);

    let done = cleaning.as_ref().map(|cleaning| cleaning.done);
    let verdict = Verdict::new(model, portraits.landscape.as_ref(), cleaning.as_ref(), safe);
    let (grain, hearing) = share_out(model, first, &loaded.timeline, done.is_some(), memory);
    let passes = Passes {
        recordings: loaded.recordings,
        model,
        grain: &grain,
        hearing: hearing.as_ref(),
        progress,
    };
    let strongest = portraits
        .sources
        .iter()
        .map(|source| source.weights[0].0)
        .collect_vec();
    let mut triggers = done.map_or(Vec::new(), |done| triggers(model, first, done));
    let [sources, mut courses] = passes.sources(&strongest, done.is_none(), &mut triggers)?;
    let averagers = triggers
        .into_iter()
        .filter_map(|(_, trigger)| trigger.averager(&grain, channels.len()));
    let (mut averagers, mut changes) = (averagers.collect_vec(), None);
    if let Some(Cleaning {
        subtracted, done, ..
    }) = cleaning
    {
        courses = passes.cleaned(&subtracted.origin, subtracted.correction, &mut averagers)?;
        changes = Some(match &done.change[..] {
            [] => Changes::measured(&courses, &grain, rate.unwrap_or(1.0)),
            recorded => Changes::recorded(recorded, &model.channels),
        });
    }

    let unit = |channel: &Channel| match &channel.unit {
        None if first.description.audio => "FS".to_owned(),
        unit => plain(unit.as_deref().unwrap_or_default()),
    };
    let source = |(index, portrait, course): (usize, Portrait, Course)| {
        let source = &model.sources[index];
        let reason = match done {
            Some(done) => done
                .removed
                .iter()
                .find(|removal| removal.source == index)
                .map(|removal| verdict::reason(source, removal, &done.choice)),
            None => verdict::proposal(source),
        };
        let mut about = json!(source);
        about["strongest_channels"].take();
        about["unit"] = json!(if model.unit_variance {
            "σ".to_owned()
        } else {
            unit(channels[strongest[index]])
        });
        about["doubts"] = json!(model.doubts(index + 1));
        about["reason"] = json!(reason.as_deref().map(plain));
        Shown {
            about,
            figures: (portrait, course),
        }
    };
    let channel = |(channel, figures): (&&Channel, Course)| Shown {
        about: json!({ "name": plain(&channel.name), "unit": unit(channel) }),
        figures,
    };
    let treatments = done
        .into_iter()
        .flat_map(|done| verdict::treatments(model, done));
    let mut key = DefaultHasher::new();
    (json!(model.sources).to_string(), &subject.command).hash(&mut key);
    let data = Data {
        key: format!("{:x}", key.finish()),
        time: time(screening, &loaded.timeline, rate, &grain),
        frequencies: grain.frequencies(),
        highpass: model.highpass.map(|cutoff| cutoff * rate.unwrap_or(1.0)),
        sources: izip!(0.., portraits.sources, sources).map(source).collect(),
        channels: channels.iter().zip(courses).map(channel).collect(),
        hearing,
        montages: portraits.montages,
        landscape: portraits.landscape.map(|landscape| {
            let reading = verdict::reading(&landscape, done).0;
            (landscape, reading)
        }),
        curves: json!(
            model
                .kind
                .separation()
                .curves()
                .iter()
                .take(CURVES)
                .collect_vec()
        ),
        treatments: treatments
            .map(|(text, label)| (plain(&text), label))
            .collect(),
        changes,
        locked: averagers.into_iter().map(Averager::finish).collect(),
        command: subject.command,
    };
    let head = Head {
        title: subject.title,
        extent: extent(screening.frames, &loaded.timeline, rate),
        verdict: &verdict,
    };
    sink.write(head.to_string().as_bytes())?;
    let mut script = BufWriter::with_capacity(1 << 16, InScript(sink.handle()));
    let written = serde_json::to_writer(&mut script, &data).map_err(io::Error::from);
    (written.and_then(|()| script.flush()))
        .with_context(|| format!("cannot write {}", sink.name))?;
    sink.write(Tail.to_string().as_bytes())?;
    Ok(verdict)
}

fn plain(text: &str) -> String {
    printable(text, false)
}

/// Divides the page's bytes, and `memory`, among the signals.
fn share_out(
    model: &Model,
    recording: &Recording,
    timeline: &Timeline,
    is_cleaned: bool,
    memory: usize,
) -> (Grain, Option<Hearing>) {
    let screening = model
        .screening
        .as_ref()
        .expect("the recordings have been screened");
    let (sources, channels) = (model.sources.len(), model.channels.len());
    let (rate, mut bytes) = (recording.description.sample_rate, BUDGET.min(memory));
    let playable = rate.filter(|&rate| recording.description.audio && rate >= LOWEST_RATE);
    let hearing = playable.map(|rate| {
        let players = sources.min(MOST_HEARD) + usize::from(is_cleaned) * channels.min(MOST_HEARD);
        let share = (SOUND_SHARE * bytes as f64) as usize;
        bytes -= share;
        Hearing::new(screening.frames, rate, players, share, 2 * memory)
    });
    let layers = sources + channels * if is_cleaned { 3 } else { 1 };
    (
        Grain::new(
            screening,
            timeline,
            rate,
            bytes / layers,
            memory / (8 * layers),
        ),
        hearing,
    )
}

/// When each frame was recorded, and what is known of it.
fn time(screening: &Screening, timeline: &Timeline, rate: Option<f64>, grain: &Grain) -> Value {
    let resumptions = timeline
        .resumptions
        .iter()
        .map(|take| (take.frame, take.seconds));
    let events = timeline.events.iter().collect_vec();
    let events = thinned(&events, EVENTS).into_iter();
    json!({
        "frames": screening.frames,
        "rate": rate,
        "takes": std::iter::once((0, 0.0)).chain(resumptions).collect_vec(),
        "joins": screening.joins,
        "excluded": screening.excluded,
        "events": events.map(|event| (event.onset, event.duration, plain(&event.text))).collect_vec(),
        "step": grain.step,
    })
}

/// The length of a whole recording, in words.
fn extent(frames: u64, timeline: &Timeline, rate: Option<f64>) -> String {
    let Some(rate) = rate else {
        return format!("{frames} samples");
    };
    let (recorded, elapsed) = (frames as f64 / rate, timeline.seconds(frames, rate));
    let extent = format!("{recorded:.1} s at {} Hz", (100.0 * rate).round() / 100.0);
    match elapsed - recorded >= 0.05 {
        true => format!("{extent}, over {elapsed:.1} s with its pauses"),
        false => extent,
    }
}

/// Writes JSON in which no text can end the `script` element around it.
struct InScript<W>(W);

impl<W: Write> Write for InScript<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match memchr::memchr(b'<', bytes) {
            Some(0) => self.0.write_all(br"\u003c").map(|()| 1),
            next => self.0.write(&bytes[..next.unwrap_or(bytes.len())]),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
