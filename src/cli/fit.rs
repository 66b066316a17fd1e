//! `ica fit`: recordings to a model.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;

use super::batch::VerdictArgs;
use super::console::Console;
use super::fitting::FitArgs;
use super::input::{InputArgs, Passes, label};
use super::output::{Destination, Guard};
use super::page::PageArgs;
use super::sources::model_name;
use super::summary::summarise;
use super::{Status, UsageError};
use crate::formats::Format;
use crate::formats::pipeline::{Recording, load, peaks, pool};
use crate::methods::Problem;
use crate::methods::finish::cover_peaks;
use crate::model::Model;
use crate::recording::Progress;

const EXAMPLES: &str = "\
Examples:
  ica fit calibration.wav -o model.json
  ica fit run1.edf run2.edf run3.edf -o subject.json
  ica fit walk.csv --channels 'Acc*' -n 2 | jq .unmixing";

/// Fit a model, and write only that
#[derive(Args)]
#[command(after_long_help = EXAMPLES)]
pub struct Fit {
    /// Recordings with the same channels, or a mono file for each channel; `-` is standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Where the model goes [default: standard output]
    #[arg(short, long, value_name = "MODEL.json", help_heading = "Output")]
    output: Option<PathBuf>,

    /// Replace a file that exists
    #[arg(short, long, help_heading = "Output")]
    force: bool,

    #[command(flatten)]
    page: PageArgs,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    fitting: FitArgs,

    #[command(flatten)]
    verdict: VerdictArgs,
}

impl Fit {
    pub fn run(&self, console: &Console) -> Result<Status> {
        let destination = Destination::of(self.output.as_deref());
        destination.check_json(self.verdict.json)?;
        let guard = Guard::new(self.force, &self.inputs);
        let groups = self.input.recordings(&self.inputs)?;
        let name = model_name(&groups[0][0].stem());
        if let Some(path) = destination.file(&name) {
            if path
                .extension()
                .is_some_and(|extension| Format::named(&extension.to_string_lossy()).is_some())
            {
                bail!(UsageError(format!(
                    "a model is JSON, so {} would mislead. `ica separate` writes sources",
                    path.display()
                )));
            }
            guard.check(&path)?;
        }
        let page = self.page.plan(&guard, &groups, false)?;

        let open = |files| self.input.open_files(files, Passes::Many, console);
        let mut recordings: Vec<_> = groups.iter().map(open).collect::<Result<_>>()?;
        pool(&mut recordings)?;
        let model = fit(
            &mut recordings,
            &self.fitting,
            self.input.max_memory,
            console,
        )?;

        let sink = guard.open(&destination, &name)?;
        let mut written =
            Vec::from_iter((destination != Destination::Stdout).then(|| sink.name.clone()));
        console.clear();
        sink.write(&model.to_json())?;
        sink.commit()?;
        if let Some(page) = page {
            let (saved, memory) = (destination.file(&name), self.input.max_memory);
            written.push(page.write(
                &mut recordings,
                &model,
                saved.as_deref(),
                None,
                memory,
                console,
            )?);
        }
        let inputs: Vec<_> = self.inputs.iter().map(|path| label(path)).collect();
        summarise(console, &inputs, &model, &written, self.verdict.json)?;
        Ok(self.verdict.status(&model))
    }
}

/// One model for stored `recordings`, whose chosen channels are the same.
pub fn fit(
    recordings: &mut [Recording],
    fitting: &FitArgs,
    max_memory: u64,
    progress: &dyn Progress,
) -> Result<Model> {
    let first = &recordings[0];
    let (name, names, description) = (first.name.clone(), first.names(), first.description.clone());
    let picked_from = first.picked_from();
    let signals = load(recordings, max_memory, progress)?;
    let problem = Problem {
        signals: &signals,
        names: &names,
        sample_rate: description.sample_rate,
        audio: description.audio,
        progress,
    };
    let mut model = fitting
        .fit(problem, description.named, max_memory)
        .map_err(|error| {
            // An error in reading names its file already.
            if error.to_string().starts_with(&name) {
                error
            } else {
                error.context(name)
            }
        })?;
    model.picked_from = picked_from;
    let exhaustive = signals.exhaustive;
    model.add_findings(signals.findings);
    if !exhaustive {
        cover_unseen_peaks(&mut model, recordings, progress)?;
    }
    Ok(model)
}

/// Measures the sources over all of `recordings`, so that what the fit did not see cannot clip.
fn cover_unseen_peaks(
    model: &mut Model,
    recordings: &[Recording],
    progress: &dyn Progress,
) -> Result<()> {
    let mut found: Vec<f64> = model.sources.iter().map(|source| source.peak).collect();
    let separation = model.kind.separation();
    for recording in recordings {
        peaks(
            recording,
            separation.origin(),
            separation.operator(),
            &mut found,
            progress,
        )?;
    }
    cover_peaks(model, &found, recordings[0].description.audio);
    Ok(())
}
