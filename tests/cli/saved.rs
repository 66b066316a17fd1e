//! A model that any release saved must open in every later one, and do what it did.
//!
//! `fixtures/models/` has one of each kind for each format version. They are never written again:
//! `ICA_UPDATE=1 cargo test saved` only adds those that are missing.

use serde_json::Value;

use crate::support::*;

/// The kind, the recording that was fitted, and the options.
const MODELS: [(&str, &str, &str); 7] = [
    ("linear", "sensors.csv", ""),
    ("room", "room.wav", "--method room"),
    ("noisy", "noisy.csv", "--method noisy"),
    ("post-nonlinear", "saturated.csv", "--post-nonlinear"),
    ("sparse", "spikes.csv", "-n 3 --post-nonlinear"),
    ("panned", "song.wav", "-n 3"),
    ("least-l1", "spikes.csv", "-n 3 --method cluster-mlp"),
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
