//! `ica export`. `embedded/run` also compiles the headers, and runs them on an emulated Cortex-M4.

use serde_json::{Value, json};

use crate::support::{Folder, easy_sources, fixture, mix, peak, rng};

/// A folder with `in.csv`, three channels far from zero, and its model and sources.
fn fitted() -> Folder {
    let (folder, mut rng) = (Folder::new(), rng(1));
    let sources = easy_sources(&mut rng, 2, 1000);
    let mut channels = mix(&mut rng, &sources, 3);
    channels.iter_mut().flatten().for_each(|x| *x += 1e9);
    folder.write_csv("in.csv", &channels);
    folder.run("separate in.csv --method fastica -n 2 -o ./");
    folder
}

fn edit_model(folder: &Folder, field: &str, value: Value) {
    let mut model: Value = serde_json::from_slice(&folder.read("in_model.json")).unwrap();
    model[field] = value;
    folder.write("in_model.json", model.to_string());
}

fn export(folder: &Folder) -> String {
    let done = folder.ica("export -m in_model.json").assert().success();
    String::from_utf8(done.get_output().stdout.clone()).unwrap()
}

/// The lines of the initialiser of the array `name`.
fn items<'a>(header: &'a str, name: &str) -> impl Iterator<Item = &'a str> {
    let start = header.find(&format!("ica_model_{name}[")).unwrap();
    let lines = header[start..].lines().skip(1);
    lines.take_while(|&line| line != "};").map(str::trim)
}

fn numbers(line: &str) -> Vec<f64> {
    let words = line.split(['{', '}', '(', ')', ',', ' ', 'f']);
    words.filter_map(|word| word.parse().ok()).collect()
}

#[test]
fn the_numbers_in_the_header_give_the_sources_under_a_large_offset() {
    let folder = fitted();
    let header = export(&folder);
    assert!(header.contains("#define ICA_MODEL_CHANNELS 3\n#define ICA_MODEL_SOURCES 2\n"));
    let mean: Vec<f64> = items(&header, "mean").flat_map(numbers).collect();
    let unmixing: Vec<_> = items(&header, "unmixing").map(numbers).collect();
    assert_eq!(unmixing.len(), 2);

    let channels = folder.read_csv("in.csv");
    for (row, source) in unmixing.iter().zip(folder.read_sources("in_sources.csv")) {
        let limit = 1e-5 * peak(&source);
        for (t, expected) in source.iter().enumerate() {
            let found: f64 = (0..3).map(|j| row[j] * (channels[j].1[t] - mean[j])).sum();
            assert!((found - expected).abs() < limit);
        }
    }
}

#[test]
fn channel_names_cannot_leave_their_strings() {
    let folder = fitted();
    edit_model(&folder, "channels", json!(["*/ \"x\\", "a\n#b??/", "µ1"]));
    let header = export(&folder);
    assert_eq!(
        items(&header, "channel_names").collect::<Vec<_>>(),
        [
            r#""\052\057 \042x\134","#,
            r#""a\012\043b\077\077\057","#,
            r#""\302\2651","#
        ]
    );
}

#[test]
fn the_name_starts_every_identifier_and_must_be_one() {
    let folder = fitted();
    folder.run("export -m in_model.json --name left -o out/");
    let header = String::from_utf8(folder.read("out/left.h")).unwrap();
    assert!(header.contains("void left_transform(") && header.contains("#ifndef LEFT_H"));
    assert!(!header.to_lowercase().contains("ica_model"));
    for name in ["2x", "a-b", "é"] {
        folder.fails(
            &format!("export -m in_model.json --name {name}"),
            2,
            &["C name"],
        );
    }
}

#[test]
fn a_file_is_replaced_only_with_force_and_the_model_never() {
    let folder = fitted();
    folder.write("model.h", "mine");
    folder.fails("export -m in_model.json -o model.h", 1, &["--force"]);
    folder.run("export -m in_model.json -o model.h --force");
    assert_eq!(folder.read("model.h"), export(&folder).as_bytes());
    folder.fails(
        "export -m in_model.json -o in_model.json --force",
        1,
        &["is an input"],
    );
}

#[test]
fn numbers_that_a_float_cannot_hold_are_refused() {
    let folder = fitted();
    edit_model(&folder, "mean", json!([0, 1e60, 0]));
    folder.fails(
        "export -m in_model.json -o model.h",
        1,
        &["in_model.json", "range of a C float"],
    );
    assert!(!folder.path("model.h").exists());
}

#[test]
fn a_model_that_is_not_linear_is_refused() {
    let folder = Folder::new();
    folder.take(&fixture("mix.wav"));
    folder.run("fit mix.wav --method room -o room.json");
    folder.fails("export -m room.json", 1, &["room.json", "only a linear"]);
}
