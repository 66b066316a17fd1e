//! Several inputs: mono files joined, recordings pooled, and batches.

use assert_cmd::assert::OutputAssertExt;

use crate::support::*;

#[test]
fn mono_files_of_any_types_are_the_channels_of_one_recording() {
    let folder = Folder::new();
    let sources = folder.write_mixture("mix.wav", 2, 20_000);
    folder.write_identity(2);
    folder.run("transform -m identity.json mix.wav -o ints/ --bits 16");
    folder.run("transform -m identity.json mix.wav -o floats/");
    for second in ["ints", "floats"] {
        let inputs = format!("ints/mix_source_1.wav {second}/mix_source_2.wav");
        folder.run(&format!(
            "transform -m identity.json {inputs} -o joined.wav --force"
        ));
        assert!(folder.read_wav("joined.wav") == folder.read_wav("mix.wav"));
        folder.run(&format!(
            "separate {inputs} -o out.wav --force --method fastica"
        ));
        assert_separated(&folder.read_wav("out.wav"), &sources, 25.0);
    }
}

#[test]
fn mono_files_of_unequal_rates_or_lengths_are_refused() {
    let folder = Folder::new();
    for (name, frames, rate) in [
        ("a.wav", 900, 8000),
        ("short.wav", 800, 8000),
        ("fast.wav", 900, 16_000),
    ] {
        folder.write_wav(name, &easy_sources(&mut rng(1), 1, frames), rate);
    }
    folder.fails(
        "separate a.wav short.wav -o out/",
        1,
        &["900 samples", "short.wav has 800"],
    );
    folder.fails(
        "separate a.wav fast.wav -o out/",
        1,
        &["8000 Hz", "fast.wav has 16000 Hz"],
    );
    folder.fails(
        "separate a.wav gone.wav -o out/",
        1,
        &["cannot read gone.wav"],
    );
}

#[test]
fn fit_pools_recordings_whatever_their_offsets() {
    let folder = Folder::new();
    let mut rng = rng(2);
    let sources = easy_sources(&mut rng, 3, 12_000);
    let rows = mix(&mut rng, &sources, 3);
    folder.write_csv("whole.csv", &rows);
    for (name, part, offset) in [("a.csv", 0..6000, 500.0), ("b.csv", 6000..12_000, -500.0)] {
        let shifted = |row: &Vec<f64>| {
            row[part.clone()]
                .iter()
                .map(|value| value + offset)
                .collect()
        };
        folder.write_csv(name, &rows.iter().map(shifted).collect());
    }
    folder.run("fit a.csv b.csv -o model.json --method fastica --strict");
    folder.run("transform -m model.json whole.csv -o out.csv");
    let estimates = folder.read_sources("out.csv");
    assert_separated(&estimates, &sources, 25.0);
    assert!(estimates.iter().all(|estimate| mean(estimate).abs() < 1e-3));
    folder.write_csv("two.csv", &rows[..2].to_vec());
    folder.fails(
        "fit a.csv two.csv -o other.json",
        1,
        &["two.csv lacks a3", "a.csv"],
    );
}

#[test]
fn a_batch_goes_on_past_a_failure_and_matches_single_runs() {
    let folder = Folder::new();
    folder.write("bad.wav", "RIFF\0\0\0\0WAVE");
    folder.write_mixture("a.wav", 2, 3000);
    folder.write_mixture("b.wav", 3, 40_000);
    let done = folder
        .ica("separate bad.wav b.wav a.wav -o out/ --json --method fastica")
        .assert()
        .code(1);
    let lines = serde_json::Deserializer::from_slice(&done.get_output().stdout)
        .into_iter::<serde_json::Value>();
    let inputs: Vec<_> = lines
        .map(|line| line.unwrap()["inputs"][0].clone())
        .collect();
    assert_eq!(inputs, ["b.wav", "a.wav"]);
    assert!(String::from_utf8_lossy(&done.get_output().stderr).contains("error: bad.wav"));
    folder.run("separate b.wav -o alone/ --method fastica");
    for name in folder.list("alone") {
        assert!(folder.read(&format!("alone/{name}")) == folder.read(&format!("out/{name}")));
    }
}

#[test]
fn a_batch_needs_a_folder_and_distinct_names() {
    let folder = Folder::new();
    folder.write_mixture("a.wav", 2, 1000);
    folder.write_mixture("b.wav", 2, 1001);
    folder.write_mixture("b.wave", 2, 1002);
    folder.fails("separate a.wav b.wav -o out.wav", 2, &["-o DIR/"]);
    folder.fails(
        "separate a.wav b.wav b.wave -o out/",
        2,
        &["b.wav and b.wave", "b_model.json"],
    );
    assert_eq!(folder.list("."), ["a.wav", "b.wav", "b.wave"]);
}

#[test]
#[ignore = "needs GNU parallel"]
fn runs_under_gnu_parallel_share_a_folder_and_can_be_retried() {
    let folder = Folder::new();
    for take in 1..=4 {
        folder.write_mixture(&format!("take{take}.wav"), 2, 2000 + take);
    }
    folder.run("separate take1.wav take2.wav take3.wav take4.wav -o batch/");
    let (first, late) = (folder.read("take1.wav"), folder.read("take4.wav"));
    std::fs::remove_file(folder.path("take1.wav")).unwrap();
    folder.write("take4.wav", "");
    let script = "parallel 'test -e out/{/.}_model.json || ica separate {} -o out/ --force --threads 1' ::: take*.wav";
    folder.shell(script).assert().code(1);
    folder.write("take4.wav", late);
    folder.write("take1.wav", first);
    folder.shell(script).assert().success();
    assert_eq!(folder.list("out"), folder.list("batch"));
    for name in folder.list("out") {
        assert!(folder.read(&format!("out/{name}")) == folder.read(&format!("batch/{name}")));
    }
}

#[test]
fn each_warning_in_a_batch_names_its_recording() {
    let folder = Folder::new();
    folder.write_mixture("long.wav", 2, 4000);
    folder.write_mixture("short.wav", 2, 100);
    let said = folder.run("separate long.wav short.wav -o out/ --quiet");
    assert!(
        said.contains("warning: short.wav: 100 samples are too few"),
        "{said}"
    );
    assert!(!said.contains("long.wav"));
}

#[test]
fn a_glitch_does_not_shift_its_recording_against_the_others_in_a_pool() {
    let (folder, sources) = (Folder::new(), easy_sources(&mut rng(1), 2, 6000));
    let mut rows = mix(&mut rng(2), &sources, 2);
    folder.write_csv("plain.csv", &rows);
    rows[1][700] = 1e6;
    folder.write_csv("spoilt.csv", &rows);
    let summary = folder.json("fit plain.csv spoilt.csv -o model.json");
    assert!(finding(&summary, "highpass").is_none());
    assert_eq!(
        finding(&summary, "glitches").unwrap()["frames"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
}
