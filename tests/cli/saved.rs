//! A model that any release saved must open in every later one, and do what it did.
//!
//! `fixtures/models/` has one of each kind for each format version. They are never written again:
//! `ICA_UPDATE=1 cargo test saved` only adds those that are missing.

use serde_json::Value;

use crate::support::*;

/// The kind, the recording that was fitted, and the options.
const MODELS: [(&str, &str, &str); 8] = [
    ("linear", "sensors.csv", ""),
    ("room", "room.wav", "--method room"),
    ("noisy", "noisy.csv", "--method noisy"),
    ("post-nonlinear", "saturated.csv", "--post-nonlinear"),
    ("sparse", "spikes.csv", "-n 3 --post-nonlinear"),
    ("panned", "song.wav", "-n 3"),
    ("least-l1", "spikes.csv", "-n 3 --method cluster-mlp"),
    ("tracked", "sensors.csv", "--track on"),
];

#[test]
fn a_version_1_model_of_each_kind_gives_the_sources_that_it_describes() {
    for (kind, recording, options) in MODELS {
        let folder = Folder::new();
        folder.take(&fixture(recording));
        let name = format!("v1-{kind}.json");
        let saved = fixture("models").join(&name);
        if std::env::var_os("ICA_UPDATE").is_some() && !saved.exists() {
            folder
                .ica(&format!("fit {recording} {options} -o"))
                .arg(&saved)
                .assert()
                .success();
        }
        folder.take(&saved);
        let model: Value = serde_json::from_slice(&folder.read(&name)).unwrap();
        assert_eq!(
            (&model["format_version"], &model["kind"]),
            (&1.into(), &kind.into())
        );

        folder.run(&format!("transform -m {name} {recording} -o out.csv"));
        let (found, described) = (
            folder.read_sources("out.csv"),
            model["sources"].as_array().unwrap(),
        );
        assert_eq!(found.len(), described.len(), "{kind}");
        for (source, described) in found.iter().zip(described) {
            let centre = mean(source);
            let squares: Vec<f64> = source.iter().map(|y| (y - centre).powi(2)).collect();
            let kurtosis = covariance(&squares, &squares) / mean(&squares).powi(2) - 2.0;
            for (field, value) in [("peak", peak(source)), ("kurtosis", kurtosis)] {
                let then = described[field].as_f64().unwrap();
                assert!(
                    (value / then - 1.0).abs() < 0.005,
                    "{kind}: {field} {value}, not {then}"
                );
            }
        }
    }
}

/// The JSON pointer of every number in `value`, which is at `place`.
fn numbers(value: &Value, place: &str) -> Vec<String> {
    let within = |key: &dyn std::fmt::Display, value| numbers(value, &format!("{place}/{key}"));
    match value {
        Value::Number(_) => vec![place.to_owned()],
        Value::Array(items) => (items.iter().zip(0..))
            .flat_map(|(item, n)| within(&n, item))
            .collect(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, item)| within(key, item))
            .collect(),
        _ => Vec::new(),
    }
}

fn saved(kind: &str) -> Value {
    let path = fixture("models").join(format!("v1-{kind}.json"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

#[test]
fn an_absurd_number_anywhere_in_a_model_gives_an_error_or_finite_sources() {
    for (kind, recording, _) in MODELS {
        let (folder, model) = (Folder::new(), saved(kind));
        if recording.ends_with("wav") {
            let mut rows = read_wav(&fixture(recording));
            rows.iter_mut().for_each(|row| row.truncate(2000));
            folder.write_wav(
                recording,
                &rows,
                model["sample_rate"].as_f64().unwrap() as u32,
            );
        } else {
            let text = std::fs::read_to_string(fixture(recording)).unwrap();
            folder.write(
                recording,
                String::from_iter(text.split_inclusive('\n').take(60)),
            );
        }
        let command = format!("transform -m model.json {recording} -o out.csv --force --threads 1");
        folder.write("model.json", model.to_string());
        folder.run(&command);
        for place in numbers(&model, "") {
            for absurd in [1e300, -3e38, 1e-300] {
                let mut damaged = model.clone();
                *damaged.pointer_mut(&place).unwrap() = absurd.into();
                folder.write("model.json", damaged.to_string());
                let done = folder.ica(&command).output().unwrap();
                let said = String::from_utf8_lossy(&done.stderr);
                let fine = match done.status.code() {
                    Some(0) => folder
                        .read_sources("out.csv")
                        .concat()
                        .iter()
                        .all(|y| y.is_finite()),
                    Some(1) => said.contains("model") || said.contains("past the limit"),
                    _ => false,
                };
                assert!(fine, "{kind}: {place} = {absurd:e}: {said}");
            }
        }
    }
}

#[test]
fn a_number_out_of_range_is_refused_by_the_name_of_its_field() {
    for (kind, place, name) in [
        ("linear", "/sources/0/peak", "`sources`"),
        ("noisy", "/noise/1", "`noise`"),
        ("noisy", "/priors/0/1/mean", "`priors`"),
        ("post-nonlinear", "/centre/0", "`centre`"),
        ("sparse", "/sensors/0/spread", "`sensors`"),
        ("least-l1", "/curves/0/log_slopes/3", "`log_slopes`"),
    ] {
        let (folder, mut model) = (Folder::new(), saved(kind));
        *model.pointer_mut(place).unwrap() = 1e300.into();
        folder.write("model.json", model.to_string());
        folder.write("in.csv", "a,b\n1,2\n");
        folder.fails(
            "transform -m model.json in.csv -o out.csv",
            1,
            &["damaged", name],
        );
    }
}
