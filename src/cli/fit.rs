//! `ica fit`: recordings to a model.

use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;

use super::batch::VerdictArgs;
use super::console::Console;
use super::fitting::FitArgs;
use super::input::{InputArgs, Passes, label};
use super::output::{Destination, Guard, Outputs};
use super::page::PageArgs;
use super::plan::{check_owner, model_name};
use super::summary::summarise;
use super::{Status, UsageError};
use crate::formats::Format;
use crate::pipeline::pool;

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
        self.fitting.check()?;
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
        if let Destination::Folder(folder) = &destination {
            check_owner(&folder.join(&name), &groups[0])?;
        }
        let page = self.page.plan(&guard, &groups, false)?;

        let open = |files| self.input.open_files(files, Passes::Many, console);
        let mut recordings: Vec<_> = groups.iter().map(open).collect::<Result<_>>()?;
        pool(&mut recordings)?;
        let (saved, memory) = (destination.file(&name), self.input.max_memory);
        let mut model = self.fitting.fit(&mut recordings, memory, console)?;
        model.input = matches!(destination, Destination::Folder(_)).then(|| groups[0][0].name());
        let page = page.map(|page| {
            page.write(
                &mut recordings,
                &model,
                saved.as_deref(),
                None,
                memory,
                console,
            )
        });
        let page = page.transpose()?;

        let sink = guard.open(&destination, &name)?;
        console.clear();
        sink.write(&model.to_json())?;
        let written = Outputs::new(&destination, vec![sink]).commit(page)?;
        let inputs: Vec<_> = self.inputs.iter().map(|path| label(path)).collect();
        summarise(console, &inputs, &model, &written, self.verdict.json)?;
        Ok(self.verdict.status(&model))
    }
}
