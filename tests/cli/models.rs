//! Saving a model, reading it back, and matching it to a recording.

use serde_json::{Value, json};

use crate::support::*;

fn mixed_table(folder: &Folder, name: &str, frames: usize) -> Rows {
    let mut rng = rng(7);
    let sources = easy_sources(&mut rng, 3, frames);
    let mut rows = mix(&mut rng, &sources, 3);
    rows[1].iter_mut().for_each(|value| *value += 1e7);
    folder.write_csv(name, &rows);
    rows
}

#[test]
fn fit_then_transform_writes_the_bytes_of_separate_on_any_threads() {
    let folder = Folder::new();
    folder.write_mixture("mix.wav", 3, 50_000);
    mixed_table(&folder, "mix.csv", 20_000);
    for (input, channels) in [
        ("mix.wav", ""),
        ("mix.wav", "--channels 3,1"),
        ("mix.csv", ""),
        ("mix.csv", "--channels a[23]"),
    ] {
        folder.run(&format!(
            "separate {input} {channels} -o a/{input} --force --threads 1"
        ));
        folder.run(&format!(
            "fit {input} {channels} -o model.json --force --threads 2"
        ));
        folder.run(&format!(
            "transform -m model.json {input} -o b/{input} --force --threads 3"
        ));
        assert!(
            folder.read(&format!("a/{input}")) == folder.read(&format!("b/{input}")),
            "{input} {channels}"
        );
    }
}

#[test]
fn the_sources_are_the_saved_unmixing_times_the_centred_channels() {
    let folder = Folder::new();
    let rows = mixed_table(&folder, "mix.csv", 2000);
    folder.run("separate mix.csv -o out/");
    let text = String::from_utf8(folder.read("out/mix_model.json")).unwrap();
    let lines = text
        .lines()
        .skip_while(|line| !line.contains("\"unmixing\""));
    assert_eq!(
        lines.take_while(|line| *line != "  ],").count(),
        1 + 3,
        "a row a line"
    );
    let model: Value = serde_json::from_str(&text).unwrap();
    for (k, source) in folder
        .read_sources("out/mix_sources.csv")
        .iter()
        .enumerate()
    {
        for (frame, value) in source.iter().enumerate() {
            let term = |c: usize| {
                model["unmixing"][k][c].as_f64().unwrap()
                    * (rows[c][frame] - model["mean"][c].as_f64().unwrap())
            };
            assert!((value - (0..3).map(term).sum::<f64>()).abs() < 1e-5);
        }
    }
}

#[test]
fn named_channels_are_matched_by_name_and_a_mismatch_is_explained() {
    let folder = Folder::new();
    let rows = mixed_table(&folder, "mix.csv", 2000);
    folder.run("separate mix.csv -o out/");
    let renamed = |name: &str, header: &str| {
        folder.write_csv(
            name,
            &vec![rows[2].clone(), rows[0].clone(), rows[1].clone()],
        );
        folder.write(
            name,
            String::from_utf8(folder.read(name))
                .unwrap()
                .replace("a1,a2,a3", header),
        );
    };
    renamed("moved.csv", "a3,a1,a2");
    renamed("other.csv", "z,a1,a2");
    folder.run("transform -m out/mix_model.json moved.csv -o 1.csv");
    folder.fails(
        "transform -m out/mix_model.json other.csv -o 2.csv",
        1,
        &["lacks a3", "z, a1 and a2", "--channels"],
    );
    folder.run("transform -m out/mix_model.json other.csv -o 2.csv --channels a1,a2,z");
    assert!(folder.read("1.csv") == folder.read("out/mix_sources.csv"));
    assert!(folder.read("2.csv") == folder.read("1.csv"));
}

#[test]
fn unnamed_channels_must_be_as_many_as_the_models() {
    let folder = Folder::new();
    folder.write_mixture("two.wav", 2, 1000);
    folder.write_mixture("three.wav", 3, 1000);
    folder.run("fit two.wav -o out/");
    folder.fails(
        "transform -m out/two_model.json three.wav -o out/",
        1,
        &["has 3 channels", "has 2"],
    );
    let model = folder.read("out/two_model.json");
    folder.run("transform -m out/two_model.json two.wav -o out/");
    assert_eq!(
        folder.read("out/two_model.json"),
        model,
        "the model is an input"
    );
}

#[test]
fn a_damaged_model_is_refused_with_its_fault() {
    let folder = Folder::new();
    folder.write_mixture("mix.wav", 2, 1000);
    folder.write_identity(2);
    let good: Value = serde_json::from_slice(&folder.read("identity.json")).unwrap();
    let faults = [
        ("format_version", json!(99), "Upgrade ica"),
        ("kind", json!("psychic"), "psychic"),
        ("mean", json!([0]), "`mean`"),
        ("unmixing", json!([[1, 0]]), "`unmixing` is 1 by 2"),
        ("mixing", json!([[1, 0], [1]]), "unequal"),
        ("sources", json!([]), "empty"),
        ("unmixing", json!([[1e300, 0], [0, 1]]), "range"),
    ];
    for (field, value, phrase) in faults {
        let mut model = good.clone();
        model[field] = value;
        folder.write("bad.json", model.to_string());
        folder.fails(
            "transform -m bad.json mix.wav -o out.wav",
            1,
            &["bad.json", phrase],
        );
    }
    folder.write("bad.json", &folder.read("identity.json")[..50]);
    folder.fails(
        "transform -m bad.json mix.wav -o out.wav",
        1,
        &["damaged", "line 1 column 50"],
    );
    folder.fails(
        "transform -m mix.wav mix.wav -o out.wav",
        1,
        &["not a model"],
    );
}
