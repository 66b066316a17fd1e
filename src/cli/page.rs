//! `--report`: where the page goes, and what it is made from.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use itertools::Itertools;

use super::input::{Files, labels};
use super::output::Guard;
use super::suggestion::clean_command;
use crate::artefacts::Correction;
use crate::formats::output::Sink;
use crate::model::Model;
use crate::pipeline::{Recording, load};
use crate::recording::Progress;
use crate::report::page::{Cleaning, Subject, page};
use crate::report::text::printable;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct PageArgs {
    /// Also write a page that shows each source
    ///
    /// In a batch each recording gets its own, with its name in front.
    #[arg(long, value_name = "FILE.html", value_parser = html_name)]
    report: Option<PathBuf>,
}

fn html_name(text: &str) -> Result<PathBuf, &'static str> {
    let name = text.to_ascii_lowercase();
    let html = name.ends_with(".html") || name.ends_with(".htm");
    html.then(|| text.into()).ok_or("end the name in .html")
}

/// A page that is to be written once there is a model.
pub struct Page<'a> {
    path: PathBuf,
    guard: &'a Guard,
    groups: &'a [Files],
}

impl PageArgs {
    pub fn is_wanted(&self) -> bool {
        self.report.is_some()
    }

    /// The page about the recordings of `groups`, if one was asked for and may be written.
    pub fn plan<'a>(
        &self,
        guard: &'a Guard,
        groups: &'a [Files],
        in_batch: bool,
    ) -> Result<Option<Page<'a>>> {
        let Some(mut path) = self.report.clone() else {
            return Ok(None);
        };
        if in_batch {
            let name = path.file_name().unwrap_or_default().display();
            path = path.with_file_name(format!("{}_{name}", groups[0][0].stem()));
        }
        guard.check(&path)?;
        Ok(Some(Page {
            path,
            guard,
            groups,
        }))
    }
}

impl Page<'_> {
    /// Writes the page, which is left to be committed. `saved` is the model's file, if it has one.
    pub fn write(
        self,
        recordings: &mut [Recording],
        model: &Model,
        saved: Option<&Path>,
        cleaning: Option<Cleaning>,
        max_memory: u64,
        progress: &dyn Progress,
    ) -> Result<Sink> {
        let audio = recordings[0].description.audio;
        let command = Correction::new(model).ok();
        let command = command.and_then(|_| clean_command(self.groups, &recordings[0], saved));
        let loaded = load(recordings, max_memory, progress)?;
        let signals = loaded.view(
            model
                .screening
                .as_ref()
                .expect("the recordings have been screened"),
        );
        progress.report("drawing the report", 0, None);
        let html = page(Subject {
            title: &printable(&self.groups.iter().flat_map(labels).join(", "), false),
            model,
            signals: &signals,
            filter: model.highpass.map(|cutoff| signals.filter(cutoff)),
            audio,
            command,
            cleaning,
            max_memory,
        })?;
        let sink = self.guard.create(&self.path)?;
        sink.write(html.as_bytes())?;
        Ok(sink)
    }
}
