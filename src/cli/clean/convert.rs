//! `clean --remove none`: a copy in any format, which needs no fit.

use std::io::Write;

use anyhow::Result;
use serde_json::json;

use super::Clean;
use crate::cli::Status;
use crate::cli::advice::advised;
use crate::cli::batch;
use crate::cli::console::Console;
use crate::cli::input::{Files, Passes, labels};
use crate::cli::plan::Plan;
use crate::cli::summary::tell_written;
use crate::pipeline::copy;
use crate::recording::{Finding, Progress, Record, Severity};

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
            let (notes, warnings): (Vec<Record>, Vec<Record>) = (findings.iter().map(advised))
                .partition(|record| record.severity == Severity::Note);
            for record in notes.iter().chain(&warnings) {
                console.tell(&Finding::Recorded(record.clone()));
            }
            if self.verdict.json {
                let line = json!({
                    "inputs": labels(files),
                    "channels": channels,
                    "sample_rate": rate,
                    "sources": [],
                    "removed": [],
                    "outputs": written,
                    "warnings": warnings,
                    "notes": notes,
                });
                console.clear();
                writeln!(std::io::stdout().lock(), "{line}")?;
            } else {
                console.say("removed nothing");
                tell_written(console, &written);
            }
            Ok(self.verdict.status_of(!warnings.is_empty()))
        })
    }
}
