//! `ica clean`: a recording without some of its sources.

mod account;
mod choice;
mod unfitted;

use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use serde_json::json;

use self::account::{Verdict, account};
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

use crate::model::{Model, Provenance};
use crate::pipeline::{clean, rescreened};
use crate::recording::{Finding, Progress, Record, Severity};
use crate::report::page::Cleaning;

const EXAMPLES: &str = "\
Examples:
  ica clean rec.edf -o clean.edf
  ica clean rec.edf --remove eye,heart,7 -o clean.edf
  ica clean board.csv --like 2 -o clean.csv
  ica clean abdomen.edf --remove heart | ica separate - -o foetal.edf
  ica clean host.wav guest.flac -o clean/
  ica clean call.wav --like 2 -o clean.wav
  ica clean talk.wav -m out/talk_model.json --remove 2 -o clean.wav
  ica clean runs/*.edf -o clean/
  sensor | ica clean - --keep 1 > motor.csv
  headset | ica clean - --live --rate 250 | viewer";

/// Take artefacts or chosen sources out of a recording, and keep everything else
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

    /// Adapt as the samples arrive, with no prior fit
    ///
    /// EEG loses its eye artefacts after 20 s of warm-up, with no lag. Close microphones lose their
    /// bleed, with at most 64 ms of lag.
    /// Source numbers are those of `separate --live`, or of the model that it starts from.
    #[arg(long, conflicts_with_all = ["PageArgs", "like"])]
    live: bool,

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
    provenance: Provenance,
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
        if self.live || self.choice.is_nothing() && saved.is_none() && !self.page.is_wanted() {
            return self.run_unfitted(console, &recordings, plan, saved.as_ref());
        }
        let memory = self.input.max_memory;

        let in_batch = recordings.len() > 1;
        let work = |files: &Files, progress: &dyn Progress| {
            let done = self.clean(files, &plan, saved.as_ref(), in_batch, progress);
            self.page.noting(files, done)
        };
        let name = |files: &Files| labels(files).join(", ");
        let verdicts = RefCell::new(Vec::from_iter(
            recordings.iter().map(name).map(Verdict::failed),
        ));
        let status = batch::each(console, &recordings, memory, work, |files, done| {
            let place = recordings
                .iter()
                .position(|other| std::ptr::eq(other, files));
            verdicts.borrow_mut()[place.expect("they are among the recordings")] =
                Verdict::of(name(files), &done.model, &done.provenance);
            self.report(console, &labels(files), &done)
        })?;
        if in_batch {
            console.say(&Verdict::table(verdicts.into_inner()));
        }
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
        if saved.is_none() {
            self.choice.among(0).check(&opened[0])?;
        }
        let mut run = match saved {
            Some(model) => {
                opened[0].match_model(model)?;
                rescreened(&mut opened[0], model, memory, progress)?
            }
            None => {
                let bleed = self.choice.among(0).automatic && opened[0].description.is_sound();
                (self.fitting).fit_to_clean(bleed, &mut opened, memory, progress)?
            }
        };
        let (recording, choice) = (&opened[0], self.choice.among(run.sources.len()));
        let (mut provenance, mut subtracted) = (Provenance::default(), None);
        let cleaned = clean(
            recording,
            &mut run,
            &choice,
            memory,
            progress,
            |copy, run, done| {
                subtracted = page.is_some().then(|| copy.into());
                provenance = done.clone();
                let model = Model {
                    cleaning: Some(done.clone()),
                    ..saved.unwrap_or(run).clone()
                };
                plan.write_copy(copy, files, &model)
            },
        )?;

        excuse_blends(&mut run, &provenance);
        advise(&mut run, cleaned.findings);
        let page = page.zip(subtracted).map(|(page, subtracted)| {
            let cleaning = Some(Cleaning {
                done: &provenance,
                // The warnings are on the page already.
                doubts: Verdict::of(String::new(), &run.rerun(), &provenance).doubts,
                subtracted,
            });
            page.write(&mut opened, &run, None, cleaning, memory, progress)
        });
        Ok(Done {
            written: cleaned.output.commit(page.transpose()?)?,
            provenance,
            model: run,
        })
    }

    fn report(&self, console: &Console, inputs: &[String], done: &Done) -> Result<Status> {
        let Done {
            model,
            provenance,
            written,
        } = done;
        if self.verdict.json {
            let more = [
                ("removed", json!(provenance.removed)),
                ("treatments", json!(provenance.treatments)),
                ("change", json!(provenance.change)),
            ];
            print_json(console, inputs, model, written, &more)?;
            conclude(console, model, &[]);
        } else {
            tell_fit(console, inputs, model);
            if !model.notes.iter().any(|note| note.code() == "bleed") {
                console.say(&account(provenance));
            }
            conclude(console, model, written);
        }
        Ok(self.verdict.status(model))
    }
}

/// Turns into notes the warnings about sources of which none was removed as the fit gave it.
/// However they are blended, much the same is subtracted: an artefact with a label is measured anew.
/// But with too few samples, the labels are in doubt too.
fn excuse_blends(model: &mut Model, done: &Provenance) {
    let (removed, is_idle) = (done.taken_as_fitted(), done.removed.is_empty());
    let is_moot = |warning: &mut Finding| {
        let doubted = warning.doubted();
        let is_short = warning.code() == "too_few_samples" && !is_idle;
        !is_short && !doubted.is_empty() && !doubted.iter().any(|source| removed.contains(source))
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
