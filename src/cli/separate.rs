//! `ica separate`: `fit`, then `transform`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::Status;
use super::advice::advise;
use super::batch::{self, VerdictArgs};
use super::console::Console;
use super::fitting::FitArgs;
use super::input::{Files, InputArgs, Passes, labels, read_model_for};
use super::page::PageArgs;
use super::plan::{OutputArgs, Plan};
use super::summary::{conclude_unfitted, summarise};
use crate::pipeline::Sources;
use crate::recording::Progress;

const EXAMPLES: &str = "\
Examples:
  ica separate mix.wav -o out/
  ica separate left.wav right.wav -o voices.wav
  ica separate rec.edf --channels 'EEG*' -n 20 -o sources.csv
  ica separate rec.edf -o out/ --report rec.html
  ica separate takes/*.wav -o out/
  arecord -c 4 -f S16_LE -r 16000 | ica separate - --live -n 2 --bits 16 | aplay
  ffmpeg -i x.opus -f wav - | ica separate - | sox -t wav - out.wav";

/// Fit a model, and write the sources
#[derive(Args)]
#[command(after_long_help = EXAMPLES)]
pub struct Separate {
    /// A recording, a batch of them, or a mono file for each channel; `-` is standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// Adapt as the samples arrive, with no fit beforehand and at most 64 ms of lag
    #[arg(long, conflicts_with_all = ["PageArgs", "dereverb"])]
    live: bool,

    /// A model for --live to start from
    #[arg(
        short,
        long,
        value_name = "MODEL.json",
        requires = "live",
        conflicts_with = "sources"
    )]
    model: Option<PathBuf>,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    page: PageArgs,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    fitting: FitArgs,

    #[command(flatten)]
    verdict: VerdictArgs,
}

impl Separate {
    pub fn run(&self, console: &Console) -> Result<Status> {
        self.fitting.check()?;
        let guarded = self.inputs.iter().chain(&self.model);
        let plan = self.output.plan(guarded, self.verdict.json)?;
        let recordings = self.input.recordings(&self.inputs)?;
        plan.check_batch(&recordings)?;
        if self.live {
            return self.run_live(console, &recordings, &plan.without_model());
        }
        let (memory, in_batch) = (self.input.max_memory, recordings.len() > 1);
        let work = |files: &Files, progress: &dyn Progress| {
            let stem = files[0].stem();
            let mut recording = [self.input.open_files(files, Passes::Many, progress)?];
            plan.check(&recording[0], files)?;
            let page = self
                .page
                .plan(&plan.guard, std::slice::from_ref(files), in_batch)?;
            let mut model = self.fitting.fit(&mut recording, memory, progress)?;
            let (outputs, findings) = plan.write(&recording[0], files, &model, progress)?;
            advise(&mut model, findings);
            let saved = plan.model_path(&stem);
            let page = page.map(|page| {
                page.write(
                    &mut recording,
                    &model,
                    saved.as_deref(),
                    None,
                    memory,
                    progress,
                )
            });
            Ok((model, outputs.commit(page.transpose()?)?))
        };
        let status = batch::each(
            console,
            &recordings,
            memory,
            |files, progress| self.page.noting(files, work(files, progress)),
            |files, (model, written)| {
                summarise(console, &labels(files), &model, &written, self.verdict.json)?;
                Ok(self.verdict.status(&model))
            },
        )?;
        self.page.write_index(&plan.guard, console)?;
        Ok(status)
    }

    fn run_live(&self, console: &Console, recordings: &[Files], plan: &Plan) -> Result<Status> {
        let model = self.model.as_ref();
        let model = model
            .map(|path| read_model_for(path, &self.inputs))
            .transpose()?;
        let (options, memory) = (self.fitting.options(), self.input.max_memory);
        let work = |files: &Files, progress: &dyn Progress| {
            let mut recording = self.input.open_files(files, Passes::One, progress)?;
            model
                .iter()
                .try_for_each(|model| recording.match_model(model))?;
            plan.check(&recording, files)?;
            let (sources, record) = Sources::live(&recording, &options, model.as_ref(), memory)?;
            let (outputs, findings) = plan.write_live(&recording, files, sources, progress)?;
            let findings = [recording.findings(), record.findings(), findings].concat();
            let line = json!({"channels": recording.names(), "sample_rate": recording.description.sample_rate});
            Ok((line, outputs.commit(None)?, findings))
        };
        batch::each(
            console,
            recordings,
            memory,
            work,
            |files, (line, written, findings)| {
                conclude_unfitted(
                    console,
                    &self.verdict,
                    &labels(files),
                    line,
                    &written,
                    &findings,
                )
            },
        )
    }
}
