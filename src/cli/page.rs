//! `--report`: where the page goes, and the `ica clean` command that it offers.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::parser::ValueSource;
use clap::{Args, Command, CommandFactory};
use itertools::Itertools;

use super::Cli;
use super::fitting::FitArgs;
use super::input::{Files, InputArgs, is_standard, labels};
use super::output::Guard;
use crate::formats::pipeline::{Recording, load};
use crate::model::Model;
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
    /// Writes the page, and returns its name. `saved` is the model's file, if it has one.
    pub fn write(
        self,
        recordings: &mut [Recording],
        model: &Model,
        saved: Option<&Path>,
        cleaning: Option<Cleaning>,
        max_memory: u64,
        progress: &dyn Progress,
    ) -> Result<String> {
        let (audio, command) = (
            recordings[0].description.audio,
            self.command(&recordings[0], saved),
        );
        let signals = load(recordings, max_memory, progress)?;
        progress.report("drawing the report", 0, None);
        let html = page(Subject {
            title: &printable(&self.groups.iter().flat_map(labels).join(", "), false),
            model,
            signals: &signals,
            audio,
            command,
            cleaning,
        })?;
        let sink = self.guard.create(&self.path)?;
        sink.write(html.as_bytes())?;
        sink.commit()?;
        Ok(self.path.display().to_string())
    }

    /// `ica clean` with the same source numbers, before and after its `--remove`. It reads the
    /// recordings as this run did, and takes the saved model or else repeats the fit.
    fn command(&self, first: &Recording, saved: Option<&Path>) -> Option<[String; 2]> {
        let inputs = self
            .groups
            .iter()
            .flatten()
            .map(|file| path_word(&file.path));
        let mut words = vec!["ica clean".to_owned()];
        words.extend(inputs.chain(given::<InputArgs>()));
        match saved {
            Some(model) => words.push(format!("-m {}", path_word(model))),
            // Each of a pool would be fitted alone, with other numbers.
            None if self.groups.len() > 1 => return None,
            None => words.extend(given::<FitArgs>()),
        }
        let output = match self.groups {
            [files] => format!("{}_clean.{}", files[0].stem(), first.format.extension()),
            _ => "clean/".to_owned(),
        };
        Some([
            words.join(" "),
            format!("-o {}", path_word(Path::new(&output))),
        ])
    }
}

/// The options of `A` that this run was given, as words for a shell.
fn given<A: Args>() -> Vec<String> {
    let matches = Cli::command().get_matches();
    let (_, matches) = matches.subcommand().expect("a subcommand is running");
    let mut words = Vec::new();
    for option in A::augment_args(Command::new("")).get_arguments() {
        let (id, name) = (
            option.get_id().as_str(),
            option.get_long().unwrap_or_default(),
        );
        if matches.value_source(id) != Some(ValueSource::CommandLine) {
            continue;
        }
        if option.get_action().takes_values() {
            let values = matches.get_raw(id).into_iter().flatten();
            words.extend(values.map(|value| format!("--{name}={}", quoted(value))));
        } else {
            words.push(format!("--{name}"));
        }
    }
    words
}

/// A path as a word that neither a shell nor `ica` takes for anything else.
fn path_word(path: &Path) -> String {
    let like_an_option =
        path.as_os_str().as_encoded_bytes().starts_with(b"-") && !is_standard(path);
    quoted(
        Path::new(if like_an_option { "." } else { "" })
            .join(path)
            .as_os_str(),
    )
}

fn quoted(word: &OsStr) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_./,:+".contains(c);
    match word.to_str() {
        Some(text) if !text.is_empty() && text.chars().all(plain) => text.to_owned(),
        Some(text) if !text.contains(char::is_control) => {
            format!("'{}'", text.replace('\'', r"'\''"))
        }
        // Pasting would act on control characters, and a page cannot hold bytes that are not text.
        _ => {
            let byte = |&byte: &u8| {
                if plain(byte.into()) {
                    char::from(byte).to_string()
                } else {
                    format!("\\{byte:03o}")
                }
            };
            format!("$'{}'", word.as_encoded_bytes().iter().map(byte).join(""))
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::ffi::OsStrExt;

    use super::*;

    #[test]
    fn a_shell_reads_each_quoted_name_back() {
        let names: [&[u8]; 6] = [
            b"a.edf",
            b"it's $(echo x) `echo y` \"z\"!",
            b"two\nlines\\",
            b"\xff*",
            b"~",
            b"",
        ];
        for name in names {
            let script = format!("printf %s {}", quoted(OsStr::from_bytes(name)));
            let shell = std::process::Command::new("bash")
                .args(["-c", &script])
                .output();
            assert_eq!(shell.unwrap().stdout, name, "{script}");
        }
        assert_eq!(path_word(Path::new("-x.wav")), "./-x.wav");
    }
}
