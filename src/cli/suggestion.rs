//! The `ica clean` command that a report offers, quoted for a shell.

use std::ffi::OsStr;
use std::path::Path;

use clap::parser::ValueSource;
use clap::{ArgMatches, Args, Command, CommandFactory};
use shell_quote::{Bash, Sh};

use super::Cli;
use super::fitting::FitArgs;
use super::input::{Files, InputArgs, is_standard};
use crate::pipeline::Recording;

/// `ica clean` with the same source numbers, before and after its `--remove`. It reads the
/// recordings as this run did, and takes the saved model or else repeats the fit.
pub fn clean_command(
    groups: &[Files],
    first: &Recording,
    saved: Option<&Path>,
) -> Option<[String; 2]> {
    let matches = Cli::command().get_matches();
    let (_, matches) = matches.subcommand().expect("a subcommand is running");
    let inputs = groups.iter().flatten().map(|file| path_word(&file.path));
    let mut words = vec!["ica clean".to_owned()];
    words.extend(inputs.chain(given::<InputArgs>(matches)));
    match saved {
        Some(model) => words.push(format!("-m {}", path_word(model))),
        // Each of a pool would be fitted alone, with other numbers.
        None if groups.len() > 1 => return None,
        None => words.extend(given::<FitArgs>(matches)),
    }
    if matches!(matches.try_get_one("whole"), Ok(Some(true))) {
        words.push("--whole".to_owned());
    }
    let output = match groups {
        [files] => format!(
            "{}_clean.{}",
            files[0].stem(),
            first.format.or_wav().extension()
        ),
        _ => "clean/".to_owned(),
    };
    Some([
        words.join(" "),
        format!("-o {}", path_word(Path::new(&output))),
    ])
}

/// The options of `A` that are among `matches`, as words for a shell.
fn given<A: Args>(matches: &ArgMatches) -> Vec<String> {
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
    let quoted = match word.to_str() {
        Some(text) if !text.contains(char::is_control) => Sh::quote_vec(text),
        // Pasting would act on control characters, and a page cannot hold bytes that are not text.
        _ => Bash::quote_vec(word.as_encoded_bytes()),
    };
    String::from_utf8_lossy(&quoted).into_owned()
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
