//! The default on sources with memory, its own figure of merit, and honest counts.

use rand::RngExt;
use rand_distr::{Poisson, StandardNormal, StudentT};
use serde_json::{Value, json};

use crate::support::*;

/// Gaussian noise through resonators, at unit variance: only their spectra differ.
fn resonances(seed: u64, frames: usize) -> Rows {
    let ring = |(mut source, turn): (Vec<f64>, f64)| {
        for t in 2..frames {
            source[t] += 1.9 * turn.cos() * source[t - 1] - 0.9025 * source[t - 2];
        }
        let deviation = covariance(&source, &source).sqrt();
        source.iter().map(|x| x / deviation).collect()
    };
    let noise = coloured(&mut rng(seed), &[0.0; 4], frames);
    noise
        .into_iter()
        .zip([0.1, 0.3, 0.6, 1.1])
        .map(ring)
        .collect()
}

/// Fits `recorded`, and returns the summary and what the model makes of `clean`.
fn fit_and_apply(recorded: &Rows, clean: &Rows, options: &str) -> (Value, Rows) {
    let folder = Folder::new();
    folder.write_csv("recorded.csv", recorded);
    folder.write_csv("clean.csv", clean);
    let summary = folder.json(&format!("fit recorded.csv -o m.json {options}"));
    folder.run("transform -m m.json clean.csv -o out.csv");
    (summary, folder.read_sources("out.csv"))
}

fn separations(summary: &Value) -> Vec<f64> {
    let sources = summary["sources"].as_array().unwrap().iter();
    sources
        .map(|source| source["separation"].as_f64().unwrap())
        .collect()
}

#[test]
fn gaussian_sources_are_parted_by_their_spectra_at_any_length() {
    for (frames, decibels) in [(3000, 25.0), (120_000, 40.0)] {
        let sources = resonances(1, frames);
        let channels = mix(&mut rng(2), &sources, 4);
        let (summary, found) = fit_and_apply(&channels, &channels, "--strict");
        assert_eq!(summary["method"], "entropy");
        assert_separated(&found, &sources, decibels);
    }
}

#[test]
fn random_walks_are_parted_by_their_steps() {
    let mut rng = rng(3);
    let mut walk = |_| {
        let steps = (0..3000).map(|_| rng.sample(StudentT::new(4.0).unwrap()));
        Vec::from_iter(steps.scan(0.0, |sum, step: f64| {
            Some(std::mem::replace(sum, *sum + step))
        }))
    };
    let sources: Rows = (0..3).map(&mut walk).collect();
    let channels = mix(&mut rng, &sources, 3);
    assert_separated(
        &fit_and_apply(&channels, &channels, "--strict").1,
        &sources,
        20.0,
    );
}

#[test]
fn sensor_noise_does_not_pass_for_a_leak() {
    let sources = resonances(4, 10_000);
    let clean = mix(&mut rng(5), &sources, 4);
    let noisy = with_noise(&mut rng(6), &clean, |channel| 0.1 + 0.1 * channel as f64);
    assert_separated(&fit_and_apply(&noisy, &clean, "").1, &sources, 25.0);
}

#[test]
fn a_source_that_sounds_only_briefly_in_a_long_recording_is_kept_apart() {
    let mut sources = resonances(7, 400_000);
    sources[2]
        .iter_mut()
        .enumerate()
        .for_each(|(t, x)| *x *= f64::from((1000..6000).contains(&t)));
    let channels = mix(&mut rng(8), &sources, 4);
    assert_separated(&fit_and_apply(&channels, &channels, "").1, &sources, 25.0);
}

#[test]
fn the_separation_figure_is_right_on_average_with_and_without_memory() {
    for with_memory in [false, true] {
        let error = |seed: u64| {
            let sources = match with_memory {
                true => resonances(seed, 4000),
                false => easy_sources(&mut rng(seed), 4, 4000),
            };
            let channels = mix(&mut rng(seed), &sources, 4);
            let (summary, found) = fit_and_apply(&channels, &channels, "");
            mean(&separations(&summary)) - mean(&si_sdr(&found, &sources))
        };
        let error = mean(&Vec::from_iter((0..8).map(error)));
        assert!(error.abs() < 3.0, "{with_memory}: {error} dB");
    }
}

#[test]
fn gaussian_twins_have_no_separation_and_pure_noise_has_nothing_to_separate() {
    let noise = coloured(&mut rng(9), &[0.0; 4], 5000);
    let sources = [easy_sources(&mut rng(9), 1, 5000), noise[..2].to_vec()].concat();
    let channels = mix(&mut rng(10), &sources, 3);
    let mut figures = separations(&fit_and_apply(&channels, &channels, "").0);
    figures.sort_by(f64::total_cmp);
    assert!(figures[1] <= 0.0 && figures[2] > 20.0, "{figures:?}");

    let folder = Folder::new();
    for channels in [mix(&mut rng(11), &noise, 4), noise] {
        folder.write_csv("noise.csv", &channels);
        folder.fails(
            "fit noise.csv -n auto",
            1,
            &["noise.csv", "nothing to separate"],
        );
    }
}

#[test]
fn dense_data_is_refused_by_the_sparse_method() {
    let (folder, mut rng) = (Folder::new(), rng(12));
    let mut events =
        |rate: f64| Vec::from_iter((0..10_000).map(|_| rng.sample(Poisson::new(rate).unwrap())));
    let [a, b, c, d] = [0.3, 1.0, 2.0, 0.1].map(&mut events);
    let sum =
        |x: &[f64], y: &[f64], gain: f64| x.iter().zip(y).map(|(x, y)| x + gain * y).collect();
    let counts = vec![
        sum(&a, &b, 1.0),
        sum(&b, &c, 1.0),
        sum(&c, &d, 1.0),
        sum(&a, &d, 2.0),
    ];
    let mut strays = coloured(&mut rng, &[0.0; 3], 10_000);
    for (row, weight) in strays.iter_mut().zip([6.0, -5.0, 4.0]) {
        (row.iter_mut().step_by(250)).for_each(|x| *x += weight * rng.random_range(0.8..1.2));
    }
    for channels in [counts, mix(&mut rng, &strays, 3)] {
        folder.write_csv("in.csv", &channels);
        folder.fails("fit in.csv --method sparse", 1, &["not sparse enough"]);
    }
}

#[test]
fn a_few_sources_are_found_in_more_channels_than_samples() {
    for count in [300, 5000] {
        let (folder, mut rng) = (Folder::new(), rng(13));
        let sources = easy_sources(&mut rng, 4, 600);
        let mut channel = |_| {
            let weights: [f64; 4] = std::array::from_fn(|_| rng.sample(StandardNormal));
            Vec::from_iter(
                (0..600).map(|t| 7.0 + (0..4).map(|k| weights[k] * sources[k][t]).sum::<f64>()),
            )
        };
        let channels = (0..count).map(&mut channel).collect();
        let channels = with_noise(&mut rng, &channels, |_| 0.5);
        folder.write_csv(
            "wide.csv",
            &changed(&channels, |_, x| (x * 100.0).round() / 100.0),
        );
        folder.fails("fit wide.csv", 1, &["--sources"]);
        let summary = folder.json("separate wide.csv -n 4 -o out/");
        assert_eq!(summary["warnings"], json!([]));
        let found = folder.read_sources("out/wide_sources.csv");
        assert_separated(&found, &sources, 17.0);
        // Each source has its level in the channel where it is strongest, about its mean.
        assert!(found.iter().all(|source| mean(source).abs() < 1e-3));
        let model: Value = serde_json::from_slice(&folder.read("out/wide_model.json")).unwrap();
        let name = model["sources"][0]["strongest_channels"][0]
            .as_str()
            .unwrap();
        let strongest: usize = name[1..].parse().unwrap();
        assert!((model["mixing"][strongest - 1][0].as_f64().unwrap() - 1.0).abs() < 1e-9);
    }
}

#[test]
#[ignore = "needs ICA_DATA"]
fn the_sources_of_dense_eeg_are_the_same_at_every_vector_level() {
    let folder = Folder::new();
    folder.take(&real("eeg/eegmmidb_S088R10.edf"));
    let [best, lower @ ..] = ["", "avx2", "sse2"].map(|level| {
        let mut command = folder.ica("separate eegmmidb_S088R10.edf -fo out.csv");
        command.env("ICA_SIMD", level).assert().success();
        folder.read_sources("out.csv")
    });
    for lower in lower {
        let same = best
            .iter()
            .zip(&lower)
            .filter(|(a, b)| correlation(a, b) > 0.99);
        assert!(same.count() >= 60);
    }
}

#[test]
#[ignore = "needs ICA_DATA"]
fn drifting_eeg_is_filtered_though_that_sinks_an_axis_under_the_rounding() {
    let folder = Folder::new();
    folder.take(&real("cleaning/closed_S004R02.edf"));
    let summary = folder.json("fit closed_S004R02.edf -o model.json");
    assert!(finding(&summary, "highpass").is_some(), "{summary}");
}
