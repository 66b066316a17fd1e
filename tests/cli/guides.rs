//! The commands in the README and the guides, run as they are printed.

use std::fs;
use std::path::Path;

use crate::support::Folder;

/// The lines of `sh` blocks that start with `ica`, each with the lines that continue it.
fn commands(markdown: &str) -> Vec<String> {
    let blocks = markdown.split("```sh\n").skip(1);
    let scripts = blocks.map(|block| block.split("```").next().unwrap().replace("\\\n", " "));
    let lines = scripts.flat_map(|script| script.lines().map(String::from).collect::<Vec<_>>());
    lines.filter(|line| line.starts_with("ica ")).collect()
}

#[test]
fn every_command_of_the_readme_and_the_guides_runs_on_the_fixtures() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let entries = |folder: &str| {
        fs::read_dir(root.join(folder))
            .unwrap()
            .map(|entry| entry.unwrap().path())
    };
    let readme = entries(".").filter(|path| path.ends_with("README.md"));
    for page in entries("docs/guides").chain(readme) {
        let folder = Folder::new();
        fs::create_dir(folder.path("fixtures")).unwrap();
        for file in entries("fixtures").filter(|path| path.is_file()) {
            fs::copy(
                &file,
                folder.path("fixtures").join(file.file_name().unwrap()),
            )
            .unwrap();
        }
        let commands = commands(&fs::read_to_string(&page).unwrap());
        assert!(!commands.is_empty(), "{page:?} has no commands");
        for command in commands {
            let done = folder.shell(&command).output().unwrap();
            let said = String::from_utf8_lossy(&done.stderr);
            let sound = done.status.success() && !said.contains("error: ");
            assert!(sound, "{page:?}: {command}\n{said}");
        }
    }
}
