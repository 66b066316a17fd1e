//! `man/` and `completions/` are generated from the arguments, and committed so that installing
//! them is a copy. `ICA_UPDATE=1 cargo test manuals` writes them again.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use clap_complete::Shell;

use crate::support::Folder;

fn files(folder: &Path) -> BTreeMap<String, String> {
    let read = |entry: std::io::Result<fs::DirEntry>| {
        let entry = entry.unwrap();
        (
            entry.file_name().into_string().unwrap(),
            fs::read_to_string(entry.path()).unwrap(),
        )
    };
    fs::read_dir(folder).unwrap().map(read).collect()
}

fn assert_current(name: &str, generate: impl Fn(&Path)) {
    let committed = Path::new(env!("CARGO_MANIFEST_DIR")).join(name);
    if std::env::var_os("ICA_UPDATE").is_some() {
        fs::remove_dir_all(&committed).ok();
        fs::create_dir(&committed).unwrap();
        generate(&committed);
    }
    let fresh = tempfile::tempdir().unwrap();
    generate(fresh.path());
    assert!(
        files(&committed) == files(fresh.path()),
        "{name}/ is stale: run ICA_UPDATE=1 cargo test manuals"
    );
}

#[test]
fn the_man_pages_match_the_arguments() {
    assert_current("man", |folder| {
        clap_mangen::generate_to(ica::cli::command(), folder).unwrap()
    });
}

#[test]
fn the_completions_match_the_arguments() {
    assert_current("completions", |folder| {
        for shell in [Shell::Bash, Shell::Zsh, Shell::Fish] {
            clap_complete::generate_to(shell, &mut ica::cli::command(), "ica", folder).unwrap();
        }
    });
}

#[test]
fn every_help_has_examples_and_a_short_form_that_fits_a_screen() {
    let command = ica::cli::command();
    for name in command
        .get_subcommands()
        .map(|command| command.get_name())
        .chain([""])
    {
        let help = |flag: &str| {
            let done = Folder::new()
                .ica(&format!("{name} {flag}"))
                .env("COLUMNS", "80")
                .assert()
                .success();
            String::from_utf8(done.get_output().stdout.clone()).unwrap()
        };
        assert!(help("--help").contains("Examples:\n  "), "{name}");
        let lines = help("-h").lines().count();
        assert!(lines <= 40, "{name} -h takes {lines} lines");
    }
}
