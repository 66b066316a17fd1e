//! `ica clean`: a recording without some of its sources.

mod choice;
mod convert;

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use self::choice::ChoiceArgs;
use super::Status;
use super::advice::advise;
use super::batch::{self, VerdictArgs};
use super::console::Console;
use super::fitting::FitArgs;
use super::input::{Files, InputArgs, Passes, labels, read_model_for};
use super::page::PageArgs;
use super::plan::{OutputArgs, Plan};
use super::summary::{conclude, print_json, tell_fit};

use crate::model::Model;
use crate::pipeline::rescreened;
use crate::pipeline::{Removal, clean};
use crate::recording::{Finding, Progress, Record, Severity};
use crate::report::page::Cleaning;

const EXAMPLES: &str = "\
Examples:
  ica clean rec.edf --like Fp1 -o clean.edf
  ica clean rec.edf --channels 'EEG*' --like EOG,ECG -o clean.edf
  ica clean host.wav guest.flac -o clean/
  ica clean call.wav --like 2 -o clean.wav
  ica clean talk.wav -m out/talk_model.json --remove 2 -o clean.wav
  ica clean runs/*.edf --like Fp1 -o clean/
  sensor | ica clean - --keep 1 > motor.csv";

/// Take sources out of a recording, and keep everything else
#[derive(Args)]
#[command(
    after_long_help = EXAMPLES,
    mut_arg("output", |output| output.long_help(
        "A folder, or a .wav .flac .csv .tsv .npy .edf .bdf .vhdr .set or .fif file [default: standard output]\n\n\
         A folder gets the model, and NAME_clean.EXT for the recording or for each mono audio file. \
         Several multichannel inputs need a folder."
    )),
    mut_arg("track", |track| track.hide(true)),
    mut_arg("bits", |bits| bits.help("Write audio as 16-bit or 24-bit integers, or 32-bit floats [default: the input's]")),
)]
#[command(mut_arg("dereverb", |arg| arg.hide(true)))]
pub struct Clean {
    /// A recording, a batch of them, or a mono file for each channel; `-` is standard input
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,

    /// A model from `fit` or `separate` [default: fit one]
    #[arg(short, long, value_name = "MODEL.json", conflicts_with = "FitArgs")]
    model: Option<PathBuf>,

    #[command(flatten)]
    choice: ChoiceArgs,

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

/// What was done to one recording.
struct Done {
    /// The model, with what this run gave reason to say.
    model: Model,
    removals: Vec<Removal>,
    written: Vec<String>,
}

impl Clean {
    pub fn run(&self, console: &Console) -> Result<Status> {
        self.fitting.check()?;
        if self.fitting.dereverb {
            let fault = "--dereverb changes sources, and `clean` writes channels";
            anyhow::bail!(super::UsageError(format!("{fault}. Use `ica separate`")));
        }
        let guarded: Vec<_> = self.inputs.iter().chain(&self.model).collect();
        let plan = self.output.plan_copies(&guarded, self.verdict.json)?;
        let saved = self.model.as_ref();
        let saved = saved
            .map(|path| read_model_for(path, &self.inputs))
            .transpose()?;
        let recordings = self.input.recordings(&self.inputs)?;
        plan.check_batch(&recordings)?;
        if self.choice.is_nothing() && saved.is_none() && !self.page.is_wanted() {
            return self.convert(console, &recordings, plan);
        }
        let memory = self.input.max_memory;

        let in_batch = recordings.len() > 1;
        let work = |files: &Files, progress: &dyn Progress| {
            let done = self.clean(files, &plan, saved.as_ref(), in_batch, progress);
            self.page.noting(files, done)
        };
        let status = batch::each(console, &recordings, memory, work, |files, done| {
            self.report(console, &labels(files), &done)
        })?;
        self.page.write_index(&plan.guard, console)?;
        Ok(status)
    }

    /// Cleans one recording, with the `saved` model or else one of its own.
    fn clean(
        &self,
        files: &Files,
        plan: &Plan,
        saved: Option<&Model>,
        in_batch: bool,
        progress: &dyn Progress,
    ) -> Result<Done> {
        let memory = self.input.max_memory;
        let mut opened = [self.input.open_files(files, Passes::Many, progress)?];
        plan.check_copy(&opened[0], files)?;
        let page = self
            .page
            .plan(&plan.guard, std::slice::from_ref(files), in_batch)?;
        // A channel that is not there is refused before the fit.
        if let Some(list) = &self.choice.like {
            opened[0].leads(list)?;
        }
        let mut run = match saved {
            Some(model) => {
                opened[0].match_model(model)?;
                rescreened(&mut opened[0], model, memory, progress)?
            }
            None if self.choice.among(0).automatic && opened[0].description.is_sound() => self
                .fitting
                .untracked()?
                .fit_expecting(true, &mut opened, memory, progress)?,
            None => self
                .fitting
                .untracked()?
                .fit(&mut opened, memory, progress)?,
        };
        let (recording, choice) = (&opened[0], self.choice.among(run.sources.len()));
        let mut subtracted = None;
        let (cleaned, _) = clean(recording, &run, &choice, memory, progress, |copy| {
            subtracted = page.is_some().then(|| copy.into());
            plan.write_copy(copy, files, saved.unwrap_or(&run))
        })?;

        let removed = Vec::from_iter(cleaned.removals.iter().map(|removal| removal.source));
        excuse_blends(&mut run, &removed);
        advise(&mut run, cleaned.findings);
        let page = page.zip(subtracted).map(|(page, subtracted)| {
            let cleaning = Some(Cleaning {
                removals: &cleaned.removals,
                subtracted,
            });
            page.write(&mut opened, &run, None, cleaning, memory, progress)
        });
        Ok(Done {
            written: cleaned.output.commit(page.transpose()?)?,
            removals: cleaned.removals,
            model: run,
        })
    }

    fn report(&self, console: &Console, inputs: &[String], done: &Done) -> Result<Status> {
        let Done {
            model,
            removals,
            written,
        } = done;
        if self.verdict.json {
            let more = Some(("removed", json!(removals)));
            print_json(console, inputs, model, written, more)?;
            conclude(console, model, &[]);
        } else {
            tell_fit(console, inputs, model);
            if !model.notes.iter().any(|note| note.code() == "bleed") {
                console.say(&choice::account(removals));
            }
            conclude(console, model, written);
        }
        Ok(self.verdict.status(model))
    }
}

/// Turns into notes the warnings about sources that all stay. However they are blended with one
/// another, the same is subtracted.
fn excuse_blends(model: &mut Model, removed: &[usize]) {
    let is_moot = |warning: &mut Finding| {
        let doubted = warning.doubted();
        !doubted.is_empty() && !doubted.iter().any(|source| removed.contains(source))
    };
    let moot: Vec<Finding> = model.warnings.extract_if(.., is_moot).collect();
    model.add_findings(moot.into_iter().map(|warning| {
        Finding::Recorded(Record {
            severity: Severity::Note,
            message: format!("of no effect on the cleaning: {warning}"),
            ..warning.into()
        })
    }));
}
