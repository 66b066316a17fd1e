//! The linear methods, on mixtures with known sources.

use rand::RngExt;
use rand_distr::StandardNormal;
use serde_json::Value;

use crate::support::*;

/// Writes a mixture of `sources` as `mix.csv`.
fn mixture(seed: u64, sources: &Rows, channels: usize) -> Folder {
    let folder = Folder::new();
    folder.write_csv("mix.csv", &mix(&mut rng(seed), sources, channels));
    folder
}

fn separate(folder: &Folder, options: &str) -> (Value, Rows) {
    let summary = folder.json(&format!("separate mix.csv -o out.csv --force {options}"));
    (summary, folder.read_sources("out.csv"))
}

#[test]
fn the_readme_example_gives_three_playable_sources() {
    let folder = Folder::new();
    folder.take(&fixture("mix.wav"));
    let said = folder.run("separate mix.wav -o out/ --strict");
    assert!(
        said.contains("3 sources from 3 channels by entropy, converged"),
        "{said}"
    );
    let read = |n| {
        folder
            .read_wav(&format!("out/mix_source_{n}.wav"))
            .remove(0)
    };
    let sources: Rows = (1..=3).map(read).collect();
    assert_separated(&sources, &read_wav(&fixture("mix_truth.wav")), 50.0);
    assert!(
        sources
            .iter()
            .all(|source| (0.1..1.0).contains(&peak(source)))
    );
}

#[test]
fn every_method_and_variant_undoes_a_known_mixing() {
    let sources = easy_sources(&mut rng(1), 5, 8000);
    let folder = mixture(2, &sources, 5);
    for options in [
        "--method entropy",
        "--method entropy --approach deflation",
        "--method fastica",
        "--method fastica --approach deflation",
        "--method fastica --nonlinearity exp",
        "--method fastica --nonlinearity cube",
        "--method infomax",
        "--method jade",
    ] {
        let (summary, found) = separate(&folder, &format!("{options} --strict"));
        assert_eq!(summary["converged"], true, "{options}");
        assert_separated(&found, &sources, 22.0);
    }
}

#[test]
fn sobi_parts_gaussian_sources_by_their_spectra() {
    let sources = coloured(&mut rng(3), &[-0.6, 0.2, 0.9], 10_000);
    let (_, found) = separate(&mixture(4, &sources, 3), "--method sobi --strict");
    assert_separated(&found, &sources, 24.0);
}

#[test]
fn long_recordings_are_finished_on_every_sample() {
    let sources = easy_sources(&mut rng(5), 3, 400_000);
    let folder = Folder::new();
    folder.write_wav("mix.wav", &mix(&mut rng(6), &sources, 3), 8000);
    // The subset alone would give about 38 dB.
    for method in [
        "entropy",
        "entropy --approach deflation",
        "fastica",
        "infomax",
    ] {
        folder.run(&format!(
            "separate mix.wav -o out.wav --force --strict --method {method}"
        ));
        assert_separated(&folder.read_wav("out.wav"), &sources, 46.0);
    }
}

#[test]
fn every_method_gives_the_same_bytes_on_one_thread_or_three() {
    let folder = Folder::new();
    let sources = easy_sources(&mut rng(7), 13, 60_000);
    folder.write_wav("mix.wav", &mix(&mut rng(8), &sources, 13), 8000);
    for method in ["entropy", "fastica", "infomax", "jade", "sobi"] {
        let model = |threads| {
            let fit = format!("fit mix.wav -o m.json --force --max-iter 30 --method {method}");
            folder.run(&format!("{fit} --threads {threads}"));
            folder.read("m.json")
        };
        assert!(model(1) == model(3), "{method}");
    }
}

#[test]
fn every_vector_level_finds_the_same_sources() {
    let folder = mixture(9, &easy_sources(&mut rng(10), 7, 5003), 7);
    let (_, best) = separate(&folder, "--method fastica");
    for level in ["avx2", "sse4.2", "sse2"] {
        let mut command = folder.ica("separate mix.csv -o level.csv --force --method fastica");
        command.env("ICA_SIMD", level).assert().success();
        assert_separated(&folder.read_sources("level.csv"), &best, 70.0);
    }
}

#[test]
fn the_default_leaves_the_spurious_minima_of_multimodal_sources() {
    for seed in 0..30 {
        let mut rng = rng(seed);
        let mut source = |_| {
            let centres: Vec<f64> = (0..rng.random_range(2..5))
                .map(|n| f64::from(n) + rng.random_range(0.0..0.5))
                .collect();
            let mut sample = |_| {
                centres[rng.random_range(0..centres.len())]
                    + 0.07 * rng.sample::<f64, _>(StandardNormal)
            };
            (0..2000).map(&mut sample).collect()
        };
        let sources: Rows = (0..2 + seed % 3).map(&mut source).collect();
        let (_, found) = separate(&mixture(seed, &sources, sources.len()), "--strict");
        assert_separated(&found, &sources, 33.0);
    }
}

#[test]
fn sources_come_sorted_and_at_the_level_and_sign_of_their_strongest_channel() {
    let [a, b]: [Vec<f64>; 2] = easy_sources(&mut rng(11), 2, 20_000).try_into().unwrap();
    let blend = |x: f64, y: f64| a.iter().zip(&b).map(|(a, b)| x * a + y * b).collect();
    let folder = Folder::new();
    folder.write_csv("mix.csv", &vec![blend(1.0, -3.0), blend(500.0, 600.0)]);
    let (summary, found) = separate(&folder, "");
    assert!((covariance(&found[0], &b) + 3.0).abs() < 0.1);
    assert!((covariance(&found[1], &a) - 500.0).abs() < 20.0);
    let first = &summary["sources"][0];
    assert_eq!(first["strongest_channels"][0], "a1");
    assert!((first["variance_share"].as_f64().unwrap() - 0.745).abs() < 0.02);
    assert!((first["kurtosis"].as_f64().unwrap() + 1.2).abs() < 0.05);

    let (_, found) = separate(&folder, "--scale unit");
    assert!(
        found
            .iter()
            .all(|source| (covariance(source, source) - 1.0).abs() < 1e-4)
    );
}

#[test]
fn a_stated_or_estimated_count_drops_the_noise() {
    let sources = easy_sources(&mut rng(12), 3, 10_000);
    let (mut channels, mut rng) = (mix(&mut rng(13), &sources, 8), rng(14));
    for (index, channel) in channels.iter_mut().enumerate() {
        let level = 0.01 * (1 + index) as f64;
        channel
            .iter_mut()
            .for_each(|x| *x += level * rng.sample::<f64, _>(StandardNormal));
    }
    let folder = Folder::new();
    folder.write_csv("mix.csv", &channels);
    for options in [
        "-n 3",
        "-n auto",
        "-n auto --method fastica",
        "-n auto --method jade",
    ] {
        let (_, found) = separate(&folder, &format!("{options} --strict"));
        assert_eq!(found.len(), 3, "{options}");
        assert_separated(&found, &sources, 18.0);
    }
    assert_eq!(separate(&folder, "-n 1").1.len(), 1);
}

#[test]
fn impossible_requests_say_what_to_do() {
    let folder = mixture(15, &easy_sources(&mut rng(16), 2, 500), 3);
    folder.fails("fit mix.csv -n 3", 1, &["mix.csv", "rank 2", "at most 2"]);
    folder.fails("fit mix.csv --channels 1", 1, &["mix.csv", "one channel"]);
    folder.fails("fit mix.csv --highpass 1", 1, &["--rate"]);
    folder.fails("fit mix.csv --highpass 60 --rate 100", 1, &["50 Hz"]);
    folder.fails(
        "fit mix.csv --method noisy --highpass 1",
        2,
        &["--highpass", "noisy"],
    );
    folder.fails("fit mix.csv -n 0", 2, &["from 1"]);
    folder.fails(
        "fit mix.csv --method jade --approach deflation",
        2,
        &["--approach", "jade"],
    );
    folder.write_csv("short.csv", &easy_sources(&mut rng(17), 3, 6));
    folder.fails("fit short.csv", 1, &["short.csv", "too few samples"]);
    folder.write_csv("wide.csv", &easy_sources(&mut rng(18), 65, 400));
    folder.fails("fit wide.csv --method jade", 1, &["at most 64"]);
}

#[test]
#[ignore = "needs ICA_DATA"]
fn three_real_voices_come_back_from_sixteen_bits() {
    let clips = [
        "arctic_aew_a0001",
        "arctic_axb_a0006",
        "libri_533-1066-0002",
    ];
    let read = |name| read_wav(&real(&format!("speech/{name}.wav")))[0][..56_000].to_vec();
    let sources = clips.map(read).to_vec();
    let folder = Folder::new();
    folder.write_wav("mix.wav", &mix(&mut rng(19), &sources, 3), 16_000);
    for (method, decibels) in [("auto", 45.0), ("fastica", 30.0)] {
        folder.run(&format!(
            "separate mix.wav -o out.wav --force --strict --method {method}"
        ));
        assert_separated(&folder.read_wav("out.wav"), &sources, decibels);
    }
}

#[test]
#[ignore = "needs ICA_DATA"]
fn the_foetal_heartbeat_is_parted_from_the_mothers() {
    let folder = Folder::new();
    folder.take(&real("ecg/foetal_ecg.dat"));
    folder.run("separate foetal_ecg.dat -o out.csv");
    let beats = |source: &Vec<f64>| {
        let threshold = 0.5 * peak(source);
        let high: Vec<usize> = (0..source.len())
            .filter(|&t| source[t].abs() > threshold)
            .collect();
        1 + high
            .windows(2)
            .filter(|pair| pair[1] - pair[0] > 40)
            .count()
    };
    let counts: Vec<usize> = folder.read_sources("out.csv").iter().map(beats).collect();
    assert!(
        counts.len() == 8 && counts.contains(&22) && counts.contains(&14),
        "{counts:?}"
    );
}

#[test]
fn sources_that_are_nearly_always_silent_are_found() {
    for (activity, frames) in [(0.05, 10_000), (0.002, 40_000)] {
        let mut rng = rng(20);
        let mut sample =
            |_| f64::from(rng.random_bool(activity)) * rng.sample::<f64, _>(StandardNormal);
        let sources: Rows = (0..3)
            .map(|_| (0..frames).map(&mut sample).collect())
            .collect();
        let folder = mixture(21, &sources, 3);
        for (method, decibels) in [("entropy", 50.0), ("fastica", 30.0)] {
            let (_, found) = separate(&folder, &format!("--strict --method {method}"));
            assert_separated(&found, &sources, decibels);
        }
    }
}
