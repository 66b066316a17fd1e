//! `--report`: where the page goes, and what it is made from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

use anyhow::Result;
use clap::Args;
use itertools::Itertools;

use super::console::Console;
use super::input::{Files, Named};
use super::output::Guard;
use super::suggestion::{clean_command, folders_named};
use super::summary::tell_written;
use crate::artefacts::Correction;
use crate::formats::output::Sink;
use crate::model::Model;
use crate::pipeline::Recording;
use crate::recording::Progress;
use crate::report::page::{Cleaning, Entry, Subject, index, page};
use crate::report::text::printable;

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct PageArgs {
    /// Also write a page that shows each source
    ///
    /// In a batch each recording gets its own, with its name in front, and this page lists them.
    #[arg(long, value_name = "FILE.html", value_parser = html_name)]
    report: Option<PathBuf>,

    /// What became of each recording so far, by its name.
    #[arg(skip)]
    entries: Entries,
}

#[derive(Default)]
struct Entries(Mutex<BTreeMap<String, Entry>>);

impl Entries {
    fn lock(&self) -> std::sync::MutexGuard<'_, BTreeMap<String, Entry>> {
        self.0.lock().expect("no thread panics holding the lock")
    }

    fn add(&self, entry: Entry) {
        self.lock().insert(entry.name.clone(), entry);
    }
}

/// `text` without control characters, and without the folders of the run's files.
fn safe(text: &str) -> String {
    static FOLDERS: LazyLock<Vec<String>> = LazyLock::new(folders_named);
    let bare = FOLDERS
        .iter()
        .fold(text.to_owned(), |text, folder| text.replace(folder, ""));
    printable(&bare, false)
}

fn title(groups: &[Files]) -> String {
    safe(&groups.iter().flatten().map(Named::name).join(", "))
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
    entries: &'a Entries,
}

impl PageArgs {
    pub fn is_wanted(&self) -> bool {
        self.report.is_some()
    }

    /// The page about the recordings of `groups`, if one was asked for and may be written.
    pub fn plan<'a>(
        &'a self,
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
            entries: &self.entries,
        }))
    }

    /// Passes on the `result` of the work on `files`, and keeps a failure for the index.
    pub fn noting<T>(&self, files: &Files, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| {
            self.entries.add(Entry {
                name: title(std::slice::from_ref(files)),
                outcome: Err(safe(&format!("{error:#}"))),
            });
        })
    }

    /// After a batch, writes the page that leads to the others.
    pub fn write_index(&self, guard: &Guard, console: &Console) -> Result<()> {
        let entries = Vec::from_iter(std::mem::take(&mut *self.entries.lock()).into_values());
        let Some(path) = self.report.as_ref().filter(|_| entries.len() > 1) else {
            return Ok(());
        };
        // Batches may share a folder, and each has done its work by now.
        if let Err(refusal) = guard.check(path) {
            console.say(&printable(&format!("wrote no index: {refusal}"), false));
            return Ok(());
        }
        let sink = guard.create(path)?;
        sink.write(index(entries).as_bytes())?;
        let name = sink.name.clone();
        sink.commit()?;
        tell_written(console, &[name]);
        Ok(())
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
        let (sink, name) = (self.guard.create(&self.path)?, title(self.groups));
        let command = Correction::new(model).ok();
        let subject = Subject {
            title: &name,
            model,
            command: command.and_then(|_| clean_command(self.groups, &recordings[0], saved)),
            cleaning,
            safe: &safe,
            max_memory,
            progress,
        };
        let verdict = page(recordings, subject, &sink)?;
        let file = self
            .path
            .file_name()
            .unwrap_or_default()
            .display()
            .to_string();
        self.entries.add(Entry {
            name,
            outcome: Ok((file, verdict)),
        });
        Ok(sink)
    }
}
