//! Several recordings, each done on its own.

use anyhow::Result;
use clap::Args;
use rayon::prelude::*;

use super::console::Console;
use super::input::{Files, label};
use super::{Status, reader_left};
use crate::model::Model;
use crate::recording::{Progress, Silent};

/// A small file cannot keep all cores busy, so several are done at once: up to this many, which
/// together take up to this part of `--max-memory`.
const GROUP_FILES: usize = 64;
const GROUP_SHARE: u64 = 64;

#[derive(Args)]
#[command(next_help_heading = "General")]
pub struct VerdictArgs {
    /// Print the summary as JSON on standard output, one line a recording
    #[arg(long)]
    pub json: bool,

    /// Exit with status 3 if there is any warning
    #[arg(long, hide_short_help = true)]
    strict: bool,
}

impl VerdictArgs {
    /// How a run ends that has the warnings in `model`.
    pub fn status(&self, model: &Model) -> Status {
        self.status_of(!model.warnings.is_empty())
    }

    /// How a run ends that has `warned` or not.
    pub fn status_of(&self, warned: bool) -> Status {
        if self.strict && warned {
            Status::Doubtful
        } else {
            Status::Done
        }
    }
}

/// Does `work` on each recording, and has `report` tell the results in order. One that fails
/// does not stop the rest.
pub fn each<T: Send>(
    console: &Console,
    recordings: &[Files],
    max_memory: u64,
    work: impl Fn(&Files, &dyn Progress) -> Result<T> + Sync,
    report: impl Fn(&Files, T) -> Result<Status>,
) -> Result<Status> {
    if let [files] = recordings {
        return report(files, work(files, console)?);
    }
    let (mut status, mut done, mut failed) = (Status::Done, 0, 0);
    while done < recordings.len() {
        let group = next_group(&recordings[done..], max_memory / GROUP_SHARE);
        let results: Vec<Result<T>> = match group {
            [files] => vec![work(files, console)],
            _ => group.par_iter().map(|files| work(files, &Silent)).collect(),
        };
        for (files, result) in group.iter().zip(results) {
            console.turn_to(label(&files[0].path));
            status = status.max(match result.and_then(|result| report(files, result)) {
                Ok(status) => status,
                // The files are still wanted, though their summaries are not.
                Err(error) if reader_left(&error) => Status::Done,
                Err(error) => {
                    console.error(&error);
                    failed += 1;
                    Status::Failed
                }
            });
        }
        done += group.len();
        console.report("recordings", done as u64, Some(recordings.len() as u64));
    }
    if failed > 0 {
        console.error(&anyhow::anyhow!("{failed} of {done} recordings failed"));
    }
    Ok(status)
}

/// The first recording, with those after it for as long as they all fit in `bytes`.
fn next_group(recordings: &[Files], bytes: u64) -> &[Files] {
    let mut total = 0;
    let small = recordings.iter().take(GROUP_FILES).take_while(|files| {
        total += files[0].size();
        total <= bytes
    });
    &recordings[..small.count().max(1)]
}
