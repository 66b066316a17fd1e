//! `clean --remove none`: a copy in any format, which needs no fit.

use anyhow::Result;
use serde_json::json;

use super::Clean;
use crate::cli::Status;
use crate::cli::batch;
use crate::cli::console::Console;
use crate::cli::input::{Files, Passes, labels};
use crate::cli::plan::Plan;
use crate::cli::summary::conclude_unfitted;
use crate::pipeline::copy;
use crate::recording::Progress;

impl Clean {
    /// Copies each of `recordings`.
    pub(super) fn convert(
        &self,
        console: &Console,
        recordings: &[Files],
        plan: Plan,
    ) -> Result<Status> {
        let plan = plan.without_model();
        let work = |files: &Files, progress: &dyn Progress| {
            let mut recording = self.input.open_files(files, Passes::Many, progress)?;
            plan.check_copy(&recording, files)?;
            recording.unpack(progress)?;
            let (outputs, findings) = copy(&recording, progress, |copy| {
                plan.write_conversion(copy, files)
            })?;
            let rate = recording.description.sample_rate;
            Ok((outputs.commit(None)?, findings, recording.names(), rate))
        };
        let memory = self.input.max_memory;
        batch::each(console, recordings, memory, work, |files, done| {
            let (written, findings, channels, rate) = done;
            if !self.verdict.json {
                console.say("removed nothing");
            }
            let line =
                json!({"channels": channels, "sample_rate": rate, "sources": [], "removed": []});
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
