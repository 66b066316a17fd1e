//! A model's sources, written out.

use anyhow::{Context, Result};

use super::events::Outline;
use super::spread::passed_extremes;
use super::{Recording, write_sources};
use crate::formats::output::Sink;
use crate::formats::{self, Content, Format, Layout, Sample};
use crate::methods::Options;
use crate::methods::live::{Feed, Live, Record};
use crate::model::{Kind, Model};
use crate::recording::{Finding, Operator, Progress};

/// How sources are written. [`Layout`] explains the fields.
#[derive(Clone, Copy)]
pub struct Style {
    pub format: Format,
    pub own_dialect: bool,
    pub sample: Sample,
}

/// The work that gives sources, and what is known of them beforehand. [`Layout`] has the rest.
pub struct Sources {
    origin: Vec<f64>,
    operator: Operator,
    units: Vec<Option<String>>,
    peaks: Vec<f64>,
    sample_rate: Option<f64>,
    findings: Vec<Finding>,
}

impl Sources {
    /// Those of `model` in `recording`, whose channels in use are the model's.
    pub fn of(model: &Model, recording: &Recording) -> Self {
        let separation = model.kind.separation();
        let other = match (&model.kind, recording.description.frames) {
            (Kind::Tracked(own), Some(frames)) if frames != own.frames => Some(own.frames),
            _ => None,
        };
        Self {
            origin: separation.origin().to_vec(),
            operator: separation.operator(),
            units: units(recording, model),
            peaks: model.sources.iter().map(|source| source.peak).collect(),
            sample_rate: model.sample_rate,
            findings: Vec::from_iter(other.map(|tracked| Finding::OtherRecording { tracked })),
        }
    }

    /// Those that are found as `recording` streams past, from the start of a `model` if there is
    /// one. Their peaks are not known.
    pub fn live(
        recording: &Recording,
        options: &Options,
        model: Option<&Model>,
        max_memory: u64,
    ) -> Result<(Self, Record)> {
        let live = Live::new(recording.feed(max_memory), options, model);
        let live = live.with_context(|| recording.name.clone())?;
        let sources = Self {
            origin: live.origin,
            operator: Operator::Stream(live.stream),
            units: vec![None; live.outputs],
            peaks: vec![0.0; live.outputs],
            sample_rate: model.and_then(|model| model.sample_rate),
            findings: Vec::new(),
        };
        Ok((sources, live.record))
    }

    pub fn count(&self) -> usize {
        self.peaks.len()
    }
}

impl Recording {
    /// What a live run knows of the channels in use.
    pub(super) fn feed(&self, max_memory: u64) -> Feed {
        Feed {
            names: self.names(),
            sample_rate: self.description.sample_rate,
            sound: self.description.is_sound(),
            max_memory,
        }
    }
}

/// Writes the sources that are `made` of `recording`. There are as many `files` as sources, or one
/// for all, and `open` gives each. They are left to be committed.
pub fn transform(
    recording: &Recording,
    made: Sources,
    style: Style,
    files: usize,
    open: impl Fn(usize) -> Result<Sink>,
    progress: &dyn Progress,
) -> Result<(Vec<Sink>, Vec<Finding>)> {
    let (format, count) = (style.format, made.count());
    let names: Vec<String> = (1..=count)
        .map(|number| format!("source_{number}"))
        .collect();

    let mut input = recording.description.clone();
    let outline = recording.outline(format, progress)?;
    let frames = outline.as_ref().map(|outline| outline.frames);
    // A header that is not written again must not state what a pipe only promises.
    input.frames = frames.or(input
        .frames
        .filter(|_| format.content != Content::Annotated));
    let passed = passed_extremes(recording, format)?;

    let mut outputs = Vec::with_capacity(files);
    let each = count / files;
    for index in 0..files {
        let sources = index * each..(index + 1) * each;
        let encoder = formats::encoder(Layout {
            format,
            own_dialect: style.own_dialect,
            input: &input,
            decoder: &*recording.decoder,
            names: &names[sources.clone()],
            units: &made.units[sources.clone()],
            peaks: &made.peaks[sources],
            extremes: None,
            passed: &passed,
            sample_rate: recording.description.sample_rate.or(made.sample_rate),
            sample: style.sample,
            carried: outline.as_ref().map(Outline::carried).unwrap_or_default(),
        });
        let encoder = encoder.with_context(|| recording.name.clone())?;
        outputs.push((open(index)?, encoder));
    }
    let incomplete = write_sources(recording, &made.origin, made.operator, &outputs, progress)?;

    let (sinks, encoders): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
    let findings = encoders.iter().flat_map(|encoder| encoder.findings());
    let gaps = (incomplete > 0).then_some(Finding::MissingSources { rows: incomplete });
    Ok((sinks, findings.chain(gaps).chain(made.findings).collect()))
}

/// Each source has the unit of the channel where it is strongest, unless it was rescaled.
fn units(recording: &Recording, model: &Model) -> Vec<Option<String>> {
    let unit = |strongest: &String| {
        let place = model.channels.iter().position(|name| name == strongest)?;
        recording.description.channels[recording.chosen()[place]]
            .unit
            .clone()
    };
    model
        .sources
        .iter()
        .map(|source| unit(source.strongest_channels.first()?).filter(|_| !model.unit_variance))
        .collect()
}
