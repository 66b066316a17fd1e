//! Imports run one way between the layers of `src/`, and never between mixing models.

use std::fs;
use std::path::Path;

/// From the bottom up. Any other name at the crate's root is part of the library's face.
const LAYERS: &str = "engine ffi wording numeric recording dsp preprocess entropy model methods artefacts \
    formats pipeline FACE report cli fuzzing";
const MIXING_MODELS: [&str; 5] = ["linear", "noisy", "post_nonlinear", "room", "sparse"];

fn height(name: &str) -> usize {
    let find = |name| LAYERS.split_whitespace().position(|layer| layer == name);
    find(name).or(find("FACE")).unwrap()
}

/// Every path in `code` that starts with `crate` or `super`, from the root, with braces expanded.
fn paths(code: &str, module: &[String]) -> Vec<Vec<String>> {
    let code = code.replace("::", " :: ");
    let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == ':';
    let spaced = code.chars().map(|c| {
        if is_word(c) {
            c.to_string()
        } else {
            format!(" {c} ")
        }
    });
    let spaced: String = spaced.collect();
    let (mut found, mut groups) = (Vec::new(), Vec::<Vec<String>>::new());
    let (mut path, mut continues) = (None::<Vec<String>>, false);
    for token in spaced.split_whitespace() {
        match (token, &mut path) {
            ("::", _) => {}
            ("super", Some(path)) if continues => drop(path.pop()),
            ("{", Some(path)) if continues => groups.push(path.clone()),
            (name, Some(path)) if continues && name != "}" => path.push(name.to_owned()),
            _ => {
                found.extend(path.take());
                match token {
                    "crate" => path = Some(Vec::new()),
                    "super" => path = Some(module[..module.len() - 1].to_vec()),
                    "," => path = groups.last().cloned(),
                    "}" => drop(groups.pop()),
                    _ => {}
                }
            }
        }
        continues = ["::", "{", ","].contains(&token);
    }
    found
}

/// Adds to `faults` the forbidden imports in the file or folder at `place`. Unit tests are exempt.
fn check(place: &Path, module: &[String], faults: &mut Vec<String>) {
    if place.is_dir() {
        for entry in fs::read_dir(place).unwrap() {
            let child = entry.unwrap().path();
            match child.file_stem().unwrap().to_str().unwrap() {
                "tests" | "lib" | "main" => {}
                "mod" => check(&child, module, faults),
                name => check(&child, &[module, &[name.to_owned()]].concat(), faults),
            }
        }
    } else if place.extension().is_some_and(|extension| extension == "rs") {
        let text = fs::read_to_string(place).unwrap();
        let lines = text.lines().take_while(|line| *line != "mod tests {");
        let code: String = lines
            .map(|line| line.split("//").next().unwrap().to_owned() + "\n")
            .collect();
        for path in paths(&code, module) {
            if is_forbidden(module, &path) {
                faults.push(format!("{} uses {}", place.display(), path.join("::")));
            }
        }
    }
}

fn is_forbidden(from: &[String], to: &[String]) -> bool {
    let is_model = |path: &[String]| {
        path.len() > 1 && path[0] == "methods" && MIXING_MODELS.contains(&&*path[1])
    };
    let upwards = to.first().is_some_and(|to| height(to) > height(&from[0]));
    upwards || (is_model(from) && is_model(to) && from[1] != to[1])
}

#[test]
fn no_module_imports_a_higher_layer_or_another_mixing_model() {
    let mut faults = Vec::new();
    check(
        &Path::new(env!("CARGO_MANIFEST_DIR")).join("src"),
        &[],
        &mut faults,
    );
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn grouped_relative_and_inline_paths_are_all_seen() {
    let module = ["methods", "room", "band"].map(String::from);
    let code = "use crate::{dsp::stft, methods::{room::A, sparse}}; use super::super::linear::B; \
        pub(crate) fn f() { crate::cli::run(1, 2) }";
    let mut found = paths(code, &module);
    found.retain(|path| is_forbidden(&module, path));
    let found: Vec<String> = found.iter().map(|path| path.join("::")).collect();
    assert_eq!(found, ["methods::sparse", "methods::linear::B", "cli::run"]);
}
