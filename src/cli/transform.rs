//! `ica transform`: a saved model applied to recordings as they stream past.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::Status;
use super::advice::advise;
use super::batch::{self, VerdictArgs};
use super::console::Console;
use super::input::{Files, InputArgs, Passes, labels, read_model_for};
use super::plan::OutputArgs;
use super::summary::{conclude, summarise};
use crate::recording::Progress;

const EXAMPLES: &str = "\
Examples:
  ica transform -m model.json take2.wav -o out/
  ica transform -m subject.json runs/*.edf -o out/ --format csv
  arecord -c 2 -f S16_LE -r 48000 | ica transform -m model.json - --bits 16 | aplay
  sensor | ica transform -m model.json - --raw s16le:4 --format csv";

/// Apply a saved model, in constant memory
#[derive(Args)]
#[command(after_long_help = EXAMPLES)]
pub struct Transform {
    /// A recording, a batch of them, or a mono file for each channel; `-` is standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// The model, from `fit` or `separate`
    #[arg(short, long, value_name = "MODEL.json")]
    model: PathBuf,

    #[command(flatten)]
    output: OutputArgs,

    #[command(flatten)]
    input: InputArgs,

    #[command(flatten)]
    verdict: VerdictArgs,
}

impl Transform {
    pub fn run(&self, console: &Console) -> Result<Status> {
        let plan = self
            .output
            .plan(self.inputs.iter().chain([&self.model]), self.verdict.json)?;
        let model = read_model_for(&self.model, &self.inputs)?;
        let recordings = self.input.recordings(&self.inputs)?;
        plan.check_batch(&recordings)?;
        let work = |files: &Files, progress: &dyn Progress| {
            let mut recording = self.input.open_files(files, Passes::One, progress)?;
            recording.match_model(&model)?;
            plan.check(&recording, files)?;
            let (outputs, mut findings) = plan.write(&recording, files, &model, progress)?;
            findings.splice(0..0, recording.findings());
            Ok((outputs.commit(None)?, findings))
        };
        batch::each(
            console,
            &recordings,
            self.input.max_memory,
            work,
            |files, (written, findings)| {
                let mut run = model.rerun();
                advise(&mut run, findings);
                if self.verdict.json {
                    summarise(console, &labels(files), &run, &written, true)?;
                } else {
                    conclude(console, &run, &written);
                }
                Ok(self.verdict.status(&run))
            },
        )
    }
}
