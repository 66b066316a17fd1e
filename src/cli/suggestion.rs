//! The `ica clean` command that a report offers, quoted for a shell.
//!
//! Folders often name a patient, and a page gets passed on. So the command is for the folder that
//! holds the recording, and names none that leads there.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, CommandFactory};
use itertools::Itertools;
use shell_quote::{Bash, Sh};

use super::Cli;
use super::input::{Files, Named, is_standard};
use super::output::Destination;
use crate::pipeline::Recording;
use crate::report::page::Command;
use crate::report::text::printable;
use crate::wording::list;

/// The command that is running.
struct Run {
    name: String,
    options: Vec<Arg>,
    matches: ArgMatches,
    /// The folder of the recording.
    home: Option<PathBuf>,
    /// The files that the command needs, and that are not under `home`.
    elsewhere: Vec<String>,
}

/// `ica clean` with the same source numbers. It reads the recordings as this run did, and takes the
/// `saved` model or else repeats the fit. After `clean` it is that run again, for the same bytes.
pub fn clean_command(groups: &[Files], first: &Recording, saved: Option<&Path>) -> Option<Command> {
    let lead = &groups[0][0];
    let mut run = Run::new(lead);
    let is_clean = run.name == "clean";
    let inputs = groups
        .iter()
        .flatten()
        .map(|file| run.input(file))
        .collect_vec();
    let mut words = vec!["ica clean".to_owned()];
    words.extend(inputs.into_iter().unique());
    words.extend(run.under("Input", &[]));
    // Each of a pool would be fitted alone, with other numbers.
    let is_pool = groups.len() > 1;
    let model = match is_clean {
        true => run.value("model").map(PathBuf::from),
        false => saved
            .filter(|path| is_pool || run.near(path).is_some())
            .map(Into::into),
    };
    match model {
        Some(model) if is_pipe(&model) => {
            words.push(format!("-m {}", run.file(Path::new("MODEL.json"))))
        }
        Some(model) => words.push(format!("-m {}", run.file(&model))),
        None if is_pool => return None,
        None => words.extend(run.under("Fitting", &["dereverb"])),
    }

    let mut after = Vec::new();
    let mut extension = first.format.or_wav().extension().to_owned();
    let mut to_folder = is_pool;
    if is_clean {
        after = run.under("Output", &["output", "force", "report"]);
        let stated = match Destination::of(run.value("output").map(Path::new)) {
            Destination::File(path) => path.extension().map(OsStr::to_owned),
            other => {
                to_folder = matches!(other, Destination::Folder(_));
                run.value("format").map(OsStr::to_owned)
            }
        };
        extension = stated.map_or(extension, |stated| stated.display().to_string());
    }
    let output = match to_folder {
        true => "clean/".to_owned(),
        false => format!("{}_clean.{extension}", lead.stem()),
    };
    after.push(format!("-o {} --force", path_word(Path::new(&output))));
    let whole =
        run.value("keep").is_some() || matches!(run.matches.try_get_one("whole"), Ok(Some(true)));
    let choice = is_clean.then(|| run.under("Sources", &[]).join(" "));
    // With no choice, sound is fitted by the room method. A list of sources must ask for that.
    let is_room = first.description.is_sound()
        && ["remove", "like", "keep", "model"]
            .iter()
            .all(|id| run.value(id).is_none())
        && run.matches.value_source("method") != Some(ValueSource::CommandLine);
    let manner = [(whole, "--whole"), (is_clean && is_room, "--method=room")];
    Some(Command {
        before: words.join(" "),
        after: after.join(" "),
        choice,
        manner: manner
            .iter()
            .filter(|word| word.0)
            .map(|word| word.1)
            .join(" "),
        hint: printable(&run.hint(lead), false),
    })
}

fn is_pipe(path: &Path) -> bool {
    // These can lead to a file, but not in another shell.
    let is_descriptor = path.starts_with("/dev/fd") || path == Path::new("/dev/stdin");
    is_standard(path) || is_descriptor || path.exists() && !path.is_file()
}

/// The real folder of `path`, which need not exist yet.
fn folder_of(path: &Path) -> Option<PathBuf> {
    std::path::absolute(path)
        .ok()?
        .parent()?
        .canonicalize()
        .ok()
}

impl Run {
    fn new(lead: &Named) -> Self {
        let mut cli = Cli::command();
        let (name, matches) = cli
            .try_get_matches_from_mut(wild::args_os())
            .expect("they parsed before")
            .remove_subcommand()
            .expect("a subcommand is running");
        let command = cli.find_subcommand(&name).expect("it was just matched");
        Self {
            options: command.get_arguments().cloned().collect(),
            name,
            matches,
            home: folder_of(if is_pipe(&lead.path) {
                Path::new("-")
            } else {
                &lead.path
            }),
            elsewhere: Vec::new(),
        }
    }

    fn value(&self, id: &str) -> Option<&OsStr> {
        self.matches.try_get_raw(id).ok()??.next()
    }

    /// The way to `path` from the recording's folder, if it lies under that.
    fn near(&self, path: &Path) -> Option<PathBuf> {
        let folder = folder_of(path)?;
        Some(
            folder
                .strip_prefix(self.home.as_ref()?)
                .ok()?
                .join(path.file_name()?),
        )
    }

    fn input(&mut self, file: &Named) -> String {
        match is_pipe(&file.path) {
            true => "-".to_owned(),
            false if folder_of(&file.path) == self.home => self.file(&file.path),
            false => self.copy_of(&file.path),
        }
    }

    fn file(&mut self, path: &Path) -> String {
        match self.near(path) {
            Some(near) => path_word(&near),
            None => self.copy_of(path),
        }
    }

    fn copy_of(&mut self, path: &Path) -> String {
        let name = Path::new(path.file_name().unwrap_or_default());
        self.elsewhere.push(name.display().to_string());
        path_word(name)
    }

    /// The options that were given under this `heading` of the help, but for those `left_out`.
    fn under(&mut self, heading: &str, left_out: &[&str]) -> Vec<String> {
        let (matches, mut words) = (self.matches.clone(), Vec::new());
        for option in self.options.clone() {
            let (id, name) = (
                option.get_id().as_str(),
                option.get_long().unwrap_or_default(),
            );
            if option.get_help_heading() != Some(heading)
                || left_out.contains(&id)
                || matches.value_source(id) != Some(ValueSource::CommandLine)
            {
                continue;
            }
            if !option.get_action().takes_values() {
                words.push(format!("--{name}"));
                continue;
            }
            for value in matches.get_raw(id).into_iter().flatten() {
                let word = match Path::new(value) {
                    path if path.is_file() => self.file(path),
                    _ => quoted(value),
                };
                words.push(format!("--{name}={word}"));
            }
        }
        words
    }

    fn hint(&self, lead: &Named) -> String {
        let place = match is_pipe(&lead.path) {
            true => "The recording came through a pipe. Pipe it into this command again".to_owned(),
            false => format!("Run it in the folder that holds {}", lead.name()),
        };
        match &self.elsewhere[..] {
            [] => format!("{place}."),
            files => format!(
                "{place}, with a copy of {} there.",
                list(files.iter().unique())
            ),
        }
    }
}

/// The folders that the running command names, each with its final slash, the longest first.
pub fn folders_named() -> Vec<String> {
    let words = std::env::args_os()
        .skip(1)
        .map(|word| word.display().to_string());
    let folder = |word: String| {
        let value = word.split_once('=').filter(|_| word.starts_with("--"));
        let path = value.map_or(word.as_str(), |option| option.1);
        let path = if Path::new(path).is_dir() {
            &format!("{}/", path.trim_end_matches('/'))
        } else {
            path
        };
        let folder = &path[..=path.rfind('/')?];
        (folder.len() > 1 && Path::new(folder).is_dir()).then(|| folder.to_owned())
    };
    let folders = words.filter_map(folder).unique();
    folders
        .sorted_by_key(|folder| std::cmp::Reverse(folder.len()))
        .collect()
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
    if cfg!(windows) {
        return for_windows(&word.to_string_lossy());
    }

    let quoted = match word.to_str() {
        Some(text) if !text.contains(char::is_control) => Sh::quote_vec(text),
        // Pasting would act on control characters, and a page cannot hold bytes that are not text.
        _ => Bash::quote_vec(word.as_encoded_bytes()),
    };
    String::from_utf8_lossy(&quoted).into_owned()
}

/// A word for PowerShell, which also suits `cmd` unless it has a character that either expands.
fn for_windows(word: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "_-./\\:".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        word.to_owned()
    } else if !word.contains(['$', '`', '%', '!', '"', '“', '”', '„']) && !word.ends_with('\\')
    {
        format!("\"{word}\"")
    } else {
        // PowerShell takes curly quotes for straight ones.
        let copies = |c: char| 1 + usize::from("'‘’‚‛".contains(c));
        let doubled = word.chars().flat_map(|c| std::iter::repeat_n(c, copies(c)));
        format!("'{}'", String::from_iter(doubled))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_shell_expands_nothing_in_a_name() {
        assert_eq!(for_windows(r"C:\data\a.edf"), r"C:\data\a.edf");
        assert_eq!(for_windows("a & b's.edf"), "\"a & b's.edf\"");
        assert_eq!(for_windows("$(x) it's’"), "'$(x) it''s’’'");
    }

    #[test]
    #[cfg(unix)]
    fn a_shell_reads_each_quoted_name_back() {
        use std::os::unix::ffi::OsStrExt;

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
