//! The two signals of a scan: channels of a recording, or sources of a model applied to it.

use anyhow::{Context, Result, bail};
use itertools::Itertools;

use super::Landscape;
use crate::cli::UsageError;
use crate::cli::console::Console;
use crate::cli::input::read_model_for;
use crate::entropy::landscape::{SampledPair, Smoothing};
use crate::model::apply::each_block;
use crate::pipeline::{load, rescreened};
use crate::recording::{Block, Finding, Signals};

/// The pair that `args` name, and what each is called. `sources` is the list of a model's.
pub fn pair(
    args: &Landscape,
    sources: Option<&str>,
    smoothing: Smoothing,
    console: &Console,
) -> Result<(SampledPair, [String; 2])> {
    let read = |path| read_model_for(path, &args.inputs);
    let model = args.model.as_deref().map(read).transpose()?;
    let mut recording = [args.input.open_one(&args.inputs, console)?];
    let name = recording[0].name.clone();
    let (rows, names) = if let Some(model) = &model {
        let rows = two_sources(sources, model.sources.len())?;
        recording[0].match_model(model)?;
        (rows, rows.map(|row| format!("source {}", row + 1)))
    } else {
        match <[String; 2]>::try_from(recording[0].names()) {
            Ok(names) => ([0, 1], names),
            Err(names) if names.len() < 2 => bail!(
                "a scan needs two channels, and {name} gives {}",
                names.len()
            ),
            Err(names) => bail!(UsageError(format!(
                "a scan needs two channels, and {name} gives {}. Choose with --channels, such as \
                 '{},{}'",
                names.len(),
                names[0],
                names[1]
            ))),
        }
    };

    let memory = args.input.max_memory;
    let screened = |model| rescreened(&mut recording[0], model, memory, console);
    let model = model.as_ref().map(screened).transpose()?;
    let loaded = load(&mut recording, memory, console)?;
    let screening = model.as_ref().and_then(|model| model.screening.clone());
    let screening = screening.unwrap_or_else(|| loaded.declared(&[]));
    let view = loaded.view(&screening);
    let (names_in_use, rate) = (
        loaded.recordings[0].names(),
        loaded.conditions().sample_rate,
    );
    let left_out = screening.frame_findings(&names_in_use, &loaded.timeline, rate);
    (loaded
        .findings
        .iter()
        .chain(&left_out)
        .chain(&view.sampling_finding(&screening)))
    .for_each(|finding| console.tell(finding));
    let signals: &dyn Signals = &view;
    let mut pair = rows.map(|_| Vec::with_capacity(signals.frames()));
    if model.as_ref().is_some_and(|model| model.highpass.is_some()) {
        console.tell(&Finding::note(
            "highpass",
            "the sources are high-passed, as they were for the fit",
        ));
    }
    let mut filter = model
        .as_ref()
        .and_then(|model| Some(view.filter(model.highpass?)));
    let keep = |block: &Block| {
        let mut two = Block::from_rows(&rows.map(|row| block.row(row)));
        if let Some(filter) = &mut filter {
            filter.apply(&mut two);
        }
        pair.iter_mut()
            .zip(two.rows())
            .for_each(|(signal, row)| signal.extend_from_slice(row));
    };
    match model.as_ref().map(|model| model.kind.separation()) {
        Some(model) => each_block(signals, model.origin(), model.operator(), keep)?,
        None => signals.in_order(keep)?,
    }
    let pair = SampledPair::new(pair, smoothing)
        .with_context(|| format!("cannot scan {} and {} of {name}", names[0], names[1]))?;
    Ok((pair, names))
}

/// The indices of the two sources in `list`, out of `count`.
fn two_sources(list: Option<&str>, count: usize) -> Result<[usize; 2]> {
    if count < 2 {
        bail!("a scan needs two sources, and the model has {count}");
    }
    let index = |item: &str| {
        let number: usize = item.trim().trim_start_matches("source_").parse().ok()?;
        (1..=count).contains(&number).then(|| number - 1)
    };
    let chosen = match list {
        Some(list) => list.split(',').map(index).collect_array(),
        None => (0..count).map(Some).collect_array(),
    };
    match chosen {
        Some([Some(first), Some(second)]) if first != second => Ok([first, second]),
        _ => bail!(UsageError(format!(
            "choose two of the model's {count} sources by number, such as --channels 1,2"
        ))),
    }
}
