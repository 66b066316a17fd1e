//! Warnings name the sources that cannot be trusted, and only those.

use serde_json::{Value, json};

use crate::support::*;

fn fit(seed: u64, sources: &Rows, channels: usize, options: &str) -> (Folder, Value) {
    let folder = Folder::new();
    folder.write_csv("mix.csv", &mix(&mut rng(seed), sources, channels));
    let summary = folder.json(&format!("fit mix.csv -o m.json {options}"));
    (folder, summary)
}

#[test]
fn two_gaussian_sources_are_named_everywhere_and_fail_strict() {
    for (seed, method) in (0..).zip(["entropy", "fastica", "infomax", "jade"]) {
        let sources = [
            easy_sources(&mut rng(seed), 2, 5000),
            coloured(&mut rng(9), &[0.0; 2], 5000),
        ]
        .concat();
        let (folder, summary) = fit(seed, &sources, 4, &format!("--method {method}"));
        let warning = finding(&summary, "gaussian").unwrap();
        let near_gaussian = |n: &usize| {
            summary["sources"][n - 1]["kurtosis"]
                .as_f64()
                .unwrap()
                .abs()
                < 0.5
        };
        assert_eq!(
            warning["sources"],
            json!((1..=4).filter(near_gaussian).collect::<Vec<_>>())
        );
        assert!(!warning["message"].as_str().unwrap().contains("sobi"));

        let model: Value = serde_json::from_slice(&folder.read("m.json")).unwrap();
        assert_eq!(model["warnings"], summary["warnings"]);
        folder.fails(
            "separate mix.csv -o out.csv --strict",
            3,
            &["doubts", "warning:", "Gaussian"],
        );
        assert_eq!(folder.read_sources("out.csv").len(), 4);
    }
}

#[test]
fn a_method_blind_to_spectra_sends_gaussian_sources_that_differ_in_them_to_sobi() {
    let sources = coloured(&mut rng(2), &[0.95, 0.3], 20_000);
    assert_eq!(fit(1, &sources, 2, "").1["warnings"], json!([]));
    let (_, summary) = fit(1, &sources, 2, "--method fastica");
    assert!(
        finding(&summary, "gaussian").unwrap()["message"]
            .as_str()
            .unwrap()
            .contains("--method sobi")
    );
}

#[test]
fn sobi_says_when_spectra_are_alike() {
    let (_, summary) = fit(3, &easy_sources(&mut rng(4), 3, 5000), 3, "--method sobi");
    assert_eq!(
        finding(&summary, "same_spectrum").unwrap()["sources"],
        json!([1, 2, 3])
    );
}

#[test]
fn outputs_that_stay_dependent_are_named() {
    let cubed = |source: Vec<f64>| source.iter().map(|x| x.powi(3)).collect();
    let crowd: Rows = coloured(&mut rng(5), &[0.0; 3], 10_000)
        .into_iter()
        .map(cubed)
        .collect();
    let angles = (0..10_000).map(|n| f64::from(n * n % 9973));
    let ring = vec![
        angles.clone().map(f64::sin).collect(),
        angles.map(f64::cos).collect(),
    ];
    for sources in [crowd, ring] {
        let (_, summary) = fit(6, &sources, 2, "");
        assert_eq!(
            finding(&summary, "dependent").unwrap()["sources"],
            json!([1, 2])
        );
    }
}

#[test]
fn a_fit_cut_short_is_never_called_converged() {
    for method in ["entropy", "fastica", "infomax", "jade"] {
        let (_, summary) = fit(
            7,
            &easy_sources(&mut rng(8), 8, 5000),
            8,
            &format!("--max-iter 1 --method {method}"),
        );
        assert_eq!(summary["converged"], false, "{method}");
        assert!(finding(&summary, "not_converged").is_some());
    }
}

#[test]
fn few_samples_draw_a_warning() {
    let (_, summary) = fit(9, &easy_sources(&mut rng(10), 8, 200), 8, "");
    assert!(finding(&summary, "too_few_samples").is_some());
}

#[test]
fn good_data_draws_no_warning_even_with_one_gaussian_source() {
    for seed in 0..20 {
        let count = 1 + seed as usize % 5;
        let sources = [
            easy_sources(&mut rng(seed), count, 3000),
            coloured(&mut rng(!seed), &[0.5], 3000),
        ]
        .concat();
        assert_eq!(
            fit(seed, &sources, count + 1, "").1["warnings"],
            json!([]),
            "seed {seed}"
        );
    }
}

#[test]
fn channels_that_were_never_mixed_get_a_note() {
    let (folder, sources) = (Folder::new(), easy_sources(&mut rng(1), 2, 5000));
    let is_noted = |rows: &Rows| {
        folder.write_csv("in.csv", rows);
        finding(&folder.json("fit in.csv -fo model.json"), "nothing_mixed").is_some()
    };
    assert!(is_noted(&sources) && !is_noted(&mix(&mut rng(2), &sources, 2)));
}

#[test]
fn more_sounds_than_channels_draw_a_warning() {
    let folder = Folder::new();
    let warns = |name: &str| {
        folder.take(&fixture(name));
        finding(
            &folder.json(&format!("fit {name} -fo model.json")),
            "more_sources",
        )
        .is_some()
    };
    assert!(warns("song.wav") && !warns("mix.wav"));
}

#[test]
#[ignore = "needs ICA_DATA"]
fn more_talkers_than_microphones_draw_a_warning() {
    let folder = Folder::new();
    let warns = |name: &str| {
        folder.take(&real(&format!("rooms/{name}")));
        finding(
            &folder.json(&format!("fit {name} -fo model.json")),
            "overlapping",
        )
        .is_some()
    };
    assert!(warns("sisec_3talkers_2mics_mix.wav") && !warns("sisec_2x2_mix.wav"));
}
