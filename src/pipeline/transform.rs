//! A model's sources, written out.

use anyhow::{Context, Result};

use super::events::Outline;
use super::spread::passed_extremes;
use super::{Recording, write_sources};
use crate::formats::output::Sink;
use crate::formats::{self, Content, Format, Layout, Sample};
use crate::model::Model;
use crate::recording::{Finding, Progress};

/// How sources are written. [`Layout`] explains the fields.
#[derive(Clone, Copy)]
pub struct Style {
    pub format: Format,
    pub own_dialect: bool,
    pub sample: Sample,
}

/// Applies `model` to `recording`, whose channels in use are the model's. There are as many
/// `files` as sources, or one for all, and `open` gives each. They are left to be committed.
pub fn transform(
    recording: &Recording,
    model: &Model,
    style: Style,
    files: usize,
    open: impl Fn(usize) -> Result<Sink>,
    progress: &dyn Progress,
) -> Result<(Vec<Sink>, Vec<Finding>)> {
    let (format, count) = (style.format, model.sources.len());
    let names: Vec<String> = (1..=count)
        .map(|number| format!("source_{number}"))
        .collect();
    let units = units(recording, model);
    let peaks: Vec<f64> = model.sources.iter().map(|source| source.peak).collect();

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
            units: &units[sources.clone()],
            peaks: &peaks[sources],
            extremes: None,
            passed: &passed,
            sample_rate: recording.description.sample_rate.or(model.sample_rate),
            sample: style.sample,
            carried: outline.as_ref().map(Outline::carried).unwrap_or_default(),
        });
        let encoder = encoder.with_context(|| recording.name.clone())?;
        outputs.push((open(index)?, encoder));
    }
    let separation = model.kind.separation();
    let incomplete = write_sources(
        recording,
        separation.origin(),
        separation.operator(),
        &outputs,
        progress,
    )?;

    let (sinks, encoders): (Vec<_>, Vec<_>) = outputs.into_iter().unzip();
    let findings = encoders.iter().flat_map(|encoder| encoder.findings());
    let gaps = (incomplete > 0).then_some(Finding::MissingSources { rows: incomplete });
    Ok((sinks, findings.chain(gaps).collect()))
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
