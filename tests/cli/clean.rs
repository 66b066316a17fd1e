//! What `ica clean` takes out, and what it leaves.

use std::f64::consts::TAU;

use serde_json::Value;

use crate::support::{
    Folder, Rows, correlation, covariance, easy_sources, finding, fixture, mean, mix, read_wav,
    real, rng,
};

/// The columns of a CSV file.
pub fn values(folder: &Folder, name: &str) -> Rows {
    folder
        .read_csv(name)
        .into_iter()
        .map(|(_, values)| values)
        .collect()
}

/// The columns of any recording, but for its times.
fn dump(folder: &Folder, name: &str) -> Vec<(String, Vec<f64>)> {
    folder.run(&format!(
        "clean {name} -n 2 --method fastica --remove none -fo dump.tsv"
    ));
    let text = String::from_utf8(folder.read("dump.tsv")).unwrap();
    folder.write("dump.csv", text.replace('\t', ","));
    let mut columns = folder.read_csv("dump.csv");
    columns.retain(|(name, _)| name != "time");
    columns
}

/// The eight electrodes of an EEG fixture, or of its cleaned copy.
pub fn electrodes(folder: &Folder, name: &str) -> Rows {
    dump(folder, name)
        .into_iter()
        .take(8)
        .map(|(_, values)| values)
        .collect()
}

pub fn eeg() -> Folder {
    let folder = Folder::new();
    folder.take(&fixture("eeg.edf"));
    folder.take(&fixture("eeg_truth.edf"));
    folder
}

/// The standard deviation of `a − b` over all rows.
pub fn distance(a: &[Vec<f64>], b: &[Vec<f64>]) -> f64 {
    let variance = |(a, b): (&Vec<f64>, &Vec<f64>)| {
        covariance(a, a) - 2.0 * covariance(a, b) + covariance(b, b)
    };
    a.iter().zip(b).map(variance).sum::<f64>().max(0.0).sqrt()
}

pub fn removed(summary: &Value) -> &[Value] {
    summary["removed"].as_array().unwrap()
}

#[test]
fn blinks_go_and_offsets_drift_and_brain_signal_stay() {
    let folder = eeg();
    let (before, truth) = (
        electrodes(&folder, "eeg.edf"),
        electrodes(&folder, "eeg_truth.edf"),
    );
    let error = |options: &str| {
        let summary = folder.json(&format!("clean eeg.edf {options} -fo out.edf"));
        assert_eq!(removed(&summary).len(), 1, "{options}");
        let after = electrodes(&folder, "out.edf");
        assert!(
            after
                .iter()
                .zip(&truth)
                .all(|(a, b)| (mean(a) - mean(b)).abs() < 2.0)
        );
        distance(&after, &truth) / distance(&before, &truth)
    };
    let spared = error("--like fp1");
    assert!(spared < 0.15, "{spared}");
    assert!(error("--like Fp1 --whole") > 1.3 * spared);
    // This lead is outside the fit, at half its rate.
    assert_eq!(error("--like EOG"), spared);
}

#[test]
fn a_channel_without_an_artefact_takes_nothing_out() {
    let folder = eeg();
    let summary = folder.json("clean eeg_truth.edf --like Fp1 -o out.edf");
    assert!(removed(&summary).is_empty() && finding(&summary, "no_source_follows").is_some());
    assert_eq!(folder.read("out.edf"), folder.read("eeg_truth.edf"));
    folder.fails(
        "clean eeg_truth.edf --like Fp1 -fo out.edf --strict",
        3,
        &["removed nothing"],
    );
}

#[test]
fn a_saved_model_a_pipe_and_any_thread_count_give_the_same_bytes() {
    let folder = eeg();
    let summary = folder.json("clean eeg.edf --like Fp1 -o fitted.edf");
    let number = &removed(&summary)[0]["source"];
    folder.run("separate eeg.edf -o out/");
    let command =
        format!("cat eeg.edf | ica clean - -m out/eeg_model.json --remove {number} --threads 1");
    assert_eq!(
        folder.shell(&command).output().unwrap().stdout,
        folder.read("fitted.edf")
    );
}

#[test]
fn a_steady_or_slow_source_goes_whole() {
    let folder = Folder::new();
    for hertz in [0.05, 7.3, 50.0] {
        let mut sources = easy_sources(&mut rng(1), 3, 30_000);
        sources[0] = (0..30_000)
            .map(|t| 3.0 * (TAU * hertz * f64::from(t) / 250.0).sin())
            .collect();
        folder.write_csv("in.csv", &mix(&mut rng(2), &sources, 3));
        let model = folder.json("fit in.csv --rate 250 -fo model.json");
        let kurtosis = |source: &Value| source["kurtosis"].as_f64().unwrap();
        let sine = model["sources"]
            .as_array()
            .unwrap()
            .iter()
            .position(|s| kurtosis(s) < -1.4);
        let number = sine.unwrap() + 1;
        folder.run(&format!(
            "clean in.csv -m model.json --remove {number} -fo out.csv"
        ));
        sources[0].fill(0.0);
        let error = distance(&values(&folder, "out.csv"), &mix(&mut rng(2), &sources, 3));
        assert!(error < 0.03, "{hertz} Hz: {error}");
    }
}

#[test]
fn keeping_one_sound_leaves_only_that_in_every_channel() {
    let (folder, truth) = (Folder::new(), read_wav(&fixture("mix_truth.wav")));
    folder.take(&fixture("mix.wav"));
    folder.run("separate mix.wav -o sources.wav");
    let second = &folder.read_wav("sources.wav")[1];
    let sound = truth
        .iter()
        .find(|sound| correlation(sound, second).abs() > 0.99)
        .unwrap();
    folder.run("clean mix.wav --keep 2 -o kept.wav");
    for channel in folder.read_wav("kept.wav") {
        assert!(correlation(&channel, sound).abs() > 0.999);
    }
    folder.run("clean mix.wav --remove 1,3 -o removed.wav");
    assert_eq!(folder.read("removed.wav"), folder.read("kept.wav"));
}

#[test]
fn a_voice_in_a_room_goes_from_every_microphone() {
    let (folder, sounds) = (Folder::new(), read_wav(&fixture("mix_truth.wav")));
    let late =
        |sound: usize, delay: usize| [&vec![0.0; delay], &sounds[sound][..48_000 - delay]].concat();
    let images = [[late(0, 0), late(0, 9)], [late(2, 7), late(2, 0)]];
    let microphone = |m: usize| {
        images[0][m]
            .iter()
            .zip(&images[1][m])
            .map(|(a, b)| a + b)
            .collect()
    };
    folder.write_wav("room.wav", &vec![microphone(0), microphone(1)], 16_000);
    let summary = folder.json("clean room.wav -n 2 --method room --remove 1 -o out.wav");
    assert_eq!(summary["method"], "room");
    let left = folder.read_wav("out.wav");
    let is_left = |image: &[Vec<f64>; 2]| {
        left.iter()
            .zip(image)
            .all(|(a, b)| correlation(a, b) > 0.95)
    };
    assert!(images.iter().any(is_left));
}

#[test]
fn a_slow_wave_goes_and_the_drift_under_it_stays() {
    let folder = Folder::new();
    let mut sources = easy_sources(&mut rng(1), 4, 20_000);
    sources[0] = (0..20_000)
        .map(|t| 8.0 * (TAU * f64::from(t) / 500.0).sin().signum())
        .collect();
    let drifting = |sources: &Rows| {
        let mut rows = mix(&mut rng(2), sources, 4);
        for (row, slope) in rows.iter_mut().zip([4e-3, -2e-3, 0.0, 1e-3]) {
            row.iter_mut()
                .zip(0..)
                .for_each(|(x, t)| *x += slope * f64::from(t));
        }
        rows
    };
    folder.write_csv("in.csv", &drifting(&sources));
    folder.run("clean in.csv --rate 100 --highpass 1 --remove 1 -o out.csv");
    sources[0].fill(0.0);
    let error = distance(&values(&folder, "out.csv"), &drifting(&sources));
    assert!(error < 0.5, "{error}");
}

#[test]
fn a_noisy_model_is_subtracted_and_one_with_sensor_curves_is_refused() {
    let (folder, mut sources) = (Folder::new(), easy_sources(&mut rng(1), 2, 4000));
    let mut rows = mix(&mut rng(2), &sources, 6);
    let noise = easy_sources(&mut rng(3), 6, 4000).concat();
    rows.iter_mut()
        .flatten()
        .zip(noise)
        .for_each(|(x, noise)| *x += 0.02 * noise);
    folder.write_csv("in.csv", &rows);
    folder.run("clean in.csv --method noisy -n 2 --remove 1 -o out.csv");
    let left = values(&folder, "out.csv");
    let is_left = |gone: usize| {
        let kept = std::mem::replace(&mut sources[gone], vec![0.0; 4000]);
        let error = distance(&left, &mix(&mut rng(2), &sources, 6));
        sources[gone] = kept;
        error < 0.15
    };
    assert!((0..2).any(is_left));
    folder.take(&fixture("saturated.csv"));
    let command = "clean saturated.csv --post-nonlinear --remove 1 -o bent.csv";
    folder.fails(command, 1, &["cannot be subtracted"]);
}

#[test]
fn a_glitch_or_a_gap_does_not_spread() {
    let folder = eeg();
    let mut rows = electrodes(&folder, "eeg.edf");
    let clean = |rows: &Rows| {
        folder.write_csv("in.csv", rows);
        folder.run("clean in.csv --rate 128 --like a1 -fo out.csv");
        values(&folder, "out.csv")
    };
    let expected = clean(&rows);
    (rows[0][1300], rows[3][4000]) = (90_000.0, f64::NAN);
    let mut found = clean(&rows);
    assert!(found[0][1300] > 89_000.0 && found[3][4000].is_nan());
    (found[0][1300], found[3][4000]) = (expected[0][1300], expected[3][4000]);
    assert!(distance(&found, &expected) < 1.0);
}

#[test]
fn blinks_under_mains_hum_go_as_well_as_without_it() {
    let folder = eeg();
    let hum = |rows: Rows| -> Rows {
        let wave = |c: f64, t: f64| (300.0 + 40.0 * c) * (TAU * 50.0 * t / 128.0 + 0.7 * c).sin();
        let row = |(row, c): (Vec<f64>, i32)| {
            let values = row.into_iter().zip(0..);
            values
                .map(|(x, t)| x + wave(c.into(), f64::from(t)))
                .collect()
        };
        rows.into_iter().zip(0..).map(row).collect()
    };
    let [before, truth] = ["eeg.edf", "eeg_truth.edf"].map(|name| hum(electrodes(&folder, name)));
    folder.write_csv("in.csv", &before);
    for (options, most) in [("", 0.25), ("--whole", 0.5)] {
        folder.run(&format!(
            "clean in.csv --rate 128 --like a1 -fo out.csv {options}"
        ));
        let left = distance(&values(&folder, "out.csv"), &truth) / distance(&before, &truth);
        assert!(left < most, "{options}: {left}");
    }
}

#[test]
fn a_slow_switch_is_not_taken_for_drift() {
    let (folder, mut sources) = (Folder::new(), easy_sources(&mut rng(1), 3, 30_000));
    let switches = [2100, 7300, 9000, 16_500, 21_000, 27_700];
    let level = |t: usize| {
        if switches.partition_point(|&at| at < t) % 2 == 0 {
            4.0
        } else {
            -4.0
        }
    };
    sources[0] = (0..30_000).map(level).collect();
    folder.write_csv("in.csv", &mix(&mut rng(2), &sources, 3));
    // High-passed, only its edges are left, so it comes last.
    folder.run("clean in.csv --rate 100 --highpass 1 --remove 3 -o out.csv");
    sources[0].fill(0.0);
    let error = distance(&values(&folder, "out.csv"), &mix(&mut rng(2), &sources, 3));
    assert!(error < 0.3, "{error}");
}

#[test]
fn rows_that_cannot_be_cleaned_or_transformed_are_counted() {
    let folder = Folder::new();
    let mut rows = mix(&mut rng(2), &easy_sources(&mut rng(1), 2, 1000), 2);
    (rows[0][10], rows[1][10], rows[1][700]) = (f64::NAN, f64::NAN, f64::NAN);
    folder.write_csv("in.csv", &rows);
    folder.write_identity(2);
    let command = "clean in.csv -m identity.json --strict -fo out.csv --remove";
    folder.fails(&format!("{command} 1"), 3, &["left as they were", "2 rows"]);
    folder.run(&format!("{command} none"));
    let summary = folder.json("transform in.csv -m identity.json -o sources.csv");
    assert!(
        finding(&summary, "missing_sources")
            .unwrap()
            .to_string()
            .contains("2 rows")
    );
}

#[test]
fn a_batch_writes_each_copy_with_its_model_and_page() {
    let folder = eeg();
    folder.write("bad.edf", "words\n");
    folder.write("second.EDF", folder.read("eeg.edf"));
    let command = "clean eeg.edf bad.edf second.EDF --like Fp1 -o out/ --report page.html";
    folder.fails(command, 1, &["1 of 3"]);
    let names = [
        "eeg_clean.edf",
        "eeg_model.json",
        "second_clean.EDF",
        "second_model.json",
    ];
    assert_eq!(folder.list("out"), names);
    assert!(String::from_utf8_lossy(&folder.read("eeg_page.html")).contains("Removed source"));
}

#[test]
fn what_cannot_be_done_is_refused_before_anything_is_written() {
    let folder = eeg();
    folder.run("fit eeg.edf -o model.json");
    for (options, status, phrase) in [
        ("--remove eyes", 2, "eye, muscle"),
        ("--remove 0", 2, "from 1 up"),
        ("--remove 1 --keep 2", 2, "cannot be used with"),
        (
            "--remove 1 -m model.json --seed 3",
            2,
            "cannot be used with",
        ),
        ("--remove 7-99", 1, "no source 99: the model has 8 sources"),
        ("--like Cz", 1, "The channels are Fp1, Fp2"),
    ] {
        folder.fails(
            &format!("clean eeg.edf {options} -o out.edf"),
            status,
            &[phrase],
        );
    }
    folder.fails("clean eeg.edf --remove 1 -fo eeg.edf", 1, &["is an input"]);
    assert!(!folder.path("out.edf").exists());
}

#[test]
#[ignore = "needs ICA_DATA"]
fn one_command_takes_the_blinks_out_of_real_recordings() {
    let folder = Folder::new();
    // The OpenBCI electrodes settle for 4 s, and its last 8 s hold jaw clenches.
    for (name, like, label, frames) in [
        ("eeglab_32ch.edf", "Fpz", "FPz", 500..usize::MAX),
        ("eegmmidb_S088R10.edf", "Fp1", "Fp1.", 500..usize::MAX),
        ("openbci_v6_blinks.txt", "2", "EXG Channel 0", 1000..20_500),
        ("muse_n170.csv", "TP9", "TP9", 500..usize::MAX),
    ] {
        folder.take(&real(&format!("eeg/{name}")));
        folder.run(&format!("clean {name} --like {like} -o clean_{name}"));
        // The largest rises and falls within an eighth of a second or so, without the hum.
        let swing = |name: &str| {
            let (_, channel) = dump(&folder, name)
                .into_iter()
                .find(|(name, _)| name == label)
                .unwrap();
            let part = &channel[frames.start..frames.end.min(channel.len())];
            let means = Vec::from_iter(part.as_chunks::<20>().0.iter().map(|cell| mean(cell)));
            let mut swings: Vec<f64> = means
                .windows(2)
                .map(|pair| (pair[1] - pair[0]).abs())
                .collect();
            swings.sort_by(|a, b| b.total_cmp(a));
            (mean(&swings[..6]), mean(&channel))
        };
        let (before, after) = (swing(name), swing(&format!("clean_{name}")));
        assert!(
            after.0 < 0.45 * before.0 && (after.1 - before.1).abs() < 15.0,
            "{name}: {before:?} {after:?}"
        );
    }
}
