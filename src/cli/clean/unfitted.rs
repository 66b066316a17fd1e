//! The cleanings that need no fit beforehand: a plain copy in any format, and `--live`.

use anyhow::Result;
use serde_json::json;

use super::Clean;
use crate::cli::Status;
use crate::cli::batch;
use crate::cli::console::Console;
use crate::cli::input::{Files, Passes, labels};
use crate::cli::plan::Plan;
use crate::cli::summary::conclude_unfitted;
use crate::model::Model;
use crate::pipeline::{Subtraction, clean_live, copy};
use crate::recording::Progress;

impl Clean {
    /// Copies each of `recordings`, or cleans it live, perhaps from the start of a `model`.
    pub(super) fn run_unfitted(
        &self,
        console: &Console,
        recordings: &[Files],
        plan: Plan,
        model: Option<&Model>,
    ) -> Result<Status> {
        let (plan, memory) = (plan.without_model(), self.input.max_memory);
        let (is_copy, options) = (self.choice.is_nothing(), self.fitting.options());
        let work = |files: &Files, progress: &dyn Progress| {
            let passes = if self.live { Passes::One } else { Passes::Many };
            let mut recording = self.input.open_files(files, passes, progress)?;
            model
                .iter()
                .try_for_each(|model| recording.match_model(model))?;
            plan.check_copy(&recording, files)?;
            if recording.is_stored() {
                recording.unpack(progress)?;
            }
            let write = |copy: &Subtraction| plan.write_conversion(copy, files);
            let choice = self.choice.among(recording.chosen().len());
            let (outputs, findings) = match is_copy {
                true => copy(&recording, progress, write),
                false => clean_live(
                    &recording,
                    (&options, model),
                    &choice,
                    memory,
                    progress,
                    write,
                ),
            }?;
            let rate = recording.description.sample_rate;
            Ok((outputs.commit(None)?, findings, recording.names(), rate))
        };
        batch::each(console, recordings, memory, work, |files, done| {
            let (written, findings, channels, rate) = done;
            let mut line = json!({"channels": channels, "sample_rate": rate});
            if is_copy {
                (line["sources"], line["removed"]) = (json!([]), json!([]));
                if !self.verdict.json {
                    console.say("removed nothing");
                }
            }
            conclude_unfitted(
                console,
                &self.verdict,
                &labels(files),
                line,
                &written,
                &findings,
            )
        })
    }
}
