//! Dropouts, dying sensors, joins and rejected spans steer no fit, spread nowhere, and are told.

use std::ops::Range;

use rand::RngExt;
use serde_json::{Value, json};

use crate::clean::{distance, eeg, electrodes, removed, values};
use crate::support::*;

/// Three easy sources, and a mixture of them on large offsets.
fn mixture(seed: u64, frames: usize) -> (Rows, Rows) {
    let sources = easy_sources(&mut rng(seed), 3, frames);
    let channels = mix(&mut rng(seed), &sources, 3);
    let offset = |channel: usize, x: f64| x + 400.0 + 30.0 * channel as f64;
    (changed(&channels, offset), sources)
}

fn part(rows: &Rows, frames: Range<usize>) -> Rows {
    rows.iter()
        .map(|row| row[frames.clone()].to_vec())
        .collect()
}

fn fill(rows: &mut [Vec<f64>], frames: Range<usize>, value: f64) {
    (rows.iter_mut()).for_each(|row| row[frames.clone()].fill(value));
}

/// Gives each run of `length` frames offsets of its own, up to `size`.
fn with_sessions(rows: &Rows, length: usize, size: f64) -> Rows {
    let (mut rows, mut rng) = (rows.clone(), rng(5));
    for session in rows.iter_mut().flat_map(|row| row.chunks_mut(length)) {
        let offset = rng.random_range(-size..size);
        session.iter_mut().for_each(|x| *x += offset);
    }
    rows
}

/// Separates `rows` at 250 Hz, and returns the sources and the model.
fn separate(rows: &Rows, options: &str) -> (Rows, Value) {
    let folder = Folder::new();
    folder.write_csv("in.csv", rows);
    folder.run(&format!("separate in.csv --rate 250 -o out/ {options}"));
    let model = serde_json::from_slice(&folder.read("out/in_model.json")).unwrap();
    (folder.read_sources("out/in_sources.csv"), model)
}

#[track_caller]
fn assert_told(summary: &Value, code: &str, phrase: &str) {
    let message = finding(summary, code).map(|finding| finding["message"].to_string());
    assert!(
        message.is_some_and(|text| text.contains(phrase)),
        "{summary}"
    );
}

/// An EDF+D of one-second records at 128 Hz, with `note` of each record after its time stamp.
fn paused_edf(
    rows: &Rows,
    onset: impl Fn(usize) -> usize,
    note: impl Fn(usize) -> String,
) -> Vec<u8> {
    let (count, records) = (rows.len(), rows[0].len() / 128);
    let each = |width: usize, signal: &str, notes: &str| {
        format!("{signal:width$}").repeat(count) + &format!("{notes:width$}")
    };
    let labels = String::from_iter((1..=count).map(|n| format!("a{n:<15}")));
    let header = [
        format!(
            "{:<8}{:160}01.01.2000.00.00{:<8}",
            0,
            "X",
            256 * (count + 2)
        ),
        format!("{:44}{records:<8}{:<8}{:<4}", "EDF+D", 1, count + 1),
        labels + "EDF Annotations " + &each(88, "", ""),
        each(8, "-3276.8", "-1") + &each(8, "3276.7", "1"),
        each(8, "-32768", "-32768") + &each(8, "32767", "32767"),
        each(80, "", "") + &each(8, "128", "32") + &each(32, "", ""),
    ];
    let mut edf = header.concat().into_bytes();
    for record in 0..records {
        let samples = rows.iter().flat_map(|row| &row[128 * record..][..128]);
        edf.extend(samples.flat_map(|x| ((10.0 * x).round() as i16).to_le_bytes()));
        let list = format!("+{}\x14\x14\0{}", onset(record), note(record));
        edf.extend(format!("{list:\0<64}").bytes());
    }
    edf
}

#[test]
fn a_dropout_of_any_length_is_no_blink_and_stays_as_it_was() {
    let folder = eeg();
    let [rows, truth] = ["eeg.edf", "eeg_truth.edf"].map(|name| {
        changed(&electrodes(&folder, name), |c, x| {
            x + 4000.0 + 90.0 * c as f64
        })
    });
    let clean = |rows: &Rows, options: &str| {
        folder.write_csv("in.csv", rows);
        let summary = folder.json(&format!(
            "clean in.csv --rate 128 --like a1 -fo out.csv {options}"
        ));
        (summary, values(&folder, "out.csv"))
    };
    let error = |found: &Rows| {
        let after = 4000..rows[0].len();
        distance(&part(found, after.clone()), &part(&truth, after))
    };
    let intact = error(&clean(&rows, "").1);
    folder.run("fit in.csv --rate 128 -o intact.json");
    for (length, options) in [(5, ""), (13, ""), (1280, ""), (1280, "-m intact.json")] {
        let (mut rows, gap) = (rows.clone(), 2560..2560 + length);
        fill(&mut rows, gap.clone(), 0.0);
        let (summary, found) = clean(&rows, options);
        assert_eq!(removed(&summary).len(), 1);
        assert_told(&summary, "dropouts", "at 20-");
        assert_eq!(part(&found, gap.clone()), part(&rows, gap));
        assert!(
            error(&found) < 1.25 * intact,
            "{length}: {} {intact}",
            error(&found)
        );
    }
}

#[test]
fn a_dropout_outside_the_fitted_passages_stays_as_it_was_too() {
    let (folder, (mut rows, _)) = (Folder::new(), mixture(1, 200_000));
    fill(&mut rows, 150_000..150_020, 0.0);
    folder.write_csv("in.csv", &rows);
    let summary = folder.json("clean in.csv --remove 1 --max-memory 1M -o out.csv");
    assert!(finding(&summary, "sampled").is_some());
    assert_told(&summary, "dropouts", "samples 150000-150020");
    assert_eq!(
        peak(&part(&values(&folder, "out.csv"), 150_000..150_020).concat()),
        0.0
    );
}

#[test]
fn a_paused_recording_is_cleaned_take_by_take() {
    let folder = eeg();
    let [rows, truth] = ["eeg.edf", "eeg_truth.edf"]
        .map(|name| with_sessions(&electrodes(&folder, name), 1280, 500.0));
    let onset = |record: usize| record + 100 * (record / 10);
    folder.write("in.edf", paused_edf(&rows, onset, |_| String::new()));
    let summary = folder.json("clean in.edf --like a1 -o out.edf");
    assert_told(&summary, "segments", "at 110 s, 220 s");
    let left = distance(&electrodes(&folder, "out.edf"), &truth) / distance(&rows, &truth);
    assert!(left < 0.2, "{left}");
}

#[test]
fn joined_sessions_are_found_by_their_offsets_and_separate_as_one_would() {
    let (rows, sources) = mixture(2, 9000);
    for (size, method) in [
        (10.0, "auto"),
        (1e4, "auto"),
        (10.0, "fastica"),
        (10.0, "jade"),
    ] {
        let (found, model) = separate(
            &with_sessions(&rows, 3000, size),
            &format!("--method {method}"),
        );
        assert_eq!(model["screening"]["joins"], json!([3000, 6000]), "{size}");
        assert_told(&model, "segments", "at 12 s and 24 s");
        assert_separated(&part(&found, 3000..6000), &part(&sources, 3000..6000), 25.0);
    }
}

#[test]
fn a_source_that_steps_once_is_not_a_join() {
    let (_, mut sources) = mixture(3, 9000);
    sources[0] = (0..9000)
        .map(|t| if t < 4000 { -1.0 } else { 1.0 })
        .collect();
    let (found, model) = separate(&mix(&mut rng(3), &sources, 3), "");
    assert_eq!(model["screening"]["joins"], json!([]));
    assert_separated(&found, &sources, 25.0);
}

#[test]
fn a_jump_in_the_time_column_is_a_join() {
    let (folder, (rows, _)) = (Folder::new(), mixture(4, 4000));
    let line = |t: usize| {
        let time = t as f64 / 100.0 + if t < 1500 { 0.0 } else { 50.0 };
        format!("{time:.2},{},{},{}\n", rows[0][t], rows[1][t], rows[2][t])
    };
    folder.write(
        "in.csv",
        "time,a,b,c\n".to_owned() + &String::from_iter((0..4000).map(line)),
    );
    assert_told(&folder.json("fit in.csv -o m.json"), "segments", "at 65 s");
}

#[test]
fn padding_and_frozen_frames_steer_no_fit() {
    for offset in [0.0, 400.0] {
        let sources = easy_sources(&mut rng(5), 3, 10_000);
        let mut rows = changed(&mix(&mut rng(5), &sources, 3), |_, x| x + offset);
        fill(&mut rows, 9600..10_000, 0.0);
        (rows.iter_mut()).for_each(|row| (201..500).for_each(|t| row[t] = row[200]));
        let (found, model) = separate(&rows, "--strict");
        let dropouts = json!([{ "cause": "dropout", "spans": [[200, 500], [9600, 10_000]] }]);
        assert_eq!(model["screening"]["excluded"], dropouts);
        assert_separated(&part(&found, 500..9600), &part(&sources, 500..9600), 30.0);
    }
}

#[test]
fn a_sensor_that_dies_or_rails_is_named_with_the_time() {
    for (seed, value, end) in [(1, 0.0, 10_000), (2, 0.0, 10_000), (3, 9.0, 2500)] {
        let sources = easy_sources(&mut rng(seed), 4, 10_000);
        let mut rows = mix(&mut rng(seed), &sources, 4);
        fill(&mut rows[1..2], 2000..end, value);
        let (found, model) = separate(&rows, "");
        assert_separated(&part(&found, 0..2000), &part(&sources, 0..2000), 20.0);
        assert_eq!(model["warnings"][0]["code"], "stuck_channel");
        assert_told(
            &model,
            "stuck_channel",
            &format!("a2 is dead or at its limit at 8-{} s", end / 250),
        );
    }
}

#[test]
fn a_sensor_that_dies_at_once_is_left_out_instead_of_the_recording() {
    let sources = easy_sources(&mut rng(6), 3, 10_000);
    let mut rows = mix(&mut rng(6), &sources, 4);
    fill(&mut rows[2..3], 150..10_000, 0.0);
    let (found, model) = separate(&rows, "");
    assert_eq!(
        model["screening"]["channels"],
        json!(["live", "live", "dead", "live"])
    );
    assert_separated(&found, &sources, 30.0);
}

#[test]
fn skipped_and_bad_spans_steer_no_fit_and_are_still_transformed() {
    let (rows, sources) = mixture(7, 128 * 60);
    let (other, _) = mixture(8, 128 * 60);
    let mut spoilt = rows.clone();
    for (row, other) in spoilt.iter_mut().zip(&other) {
        (1280..3200)
            .chain(6400..7680)
            .for_each(|t| row[t] = 400.0 + 3.0 * (other[t] - mean(&other[..99])));
    }
    let folder = Folder::new();
    let note = |record| {
        if record == 0 {
            "+10\x1515\x14BAD_move\x14"
        } else {
            ""
        }
        .to_owned()
    };
    folder.write("in.edf", paused_edf(&spoilt, |record| record, note));
    let summary = folder.json("separate in.edf --skip 50- -o out.csv");
    assert_told(&summary, "marked_bad", "10-25 s");
    assert_told(&summary, "skipped_spans", "50-60 s");
    let found = folder.read_sources("out.csv");
    assert_separated(&part(&found, 3200..6400), &part(&sources, 3200..6400), 25.0);
    assert!(peak(&found[0][1280..3200]) > 3.0);

    folder.fails("fit in.edf --skip 0-", 1, &["in.edf", "nothing is left"]);
    folder.write_csv("in.csv", &rows);
    folder.fails("fit in.csv --skip 1-2", 1, &["sample rate", "--rate"]);
}

#[test]
fn every_method_notes_one_spike_and_reports_the_kurtoses_without_it() {
    let sources = easy_sources(&mut rng(9), 2, 20_000);
    let mut rows = with_noise(&mut rng(9), &mix(&mut rng(9), &sources, 6), |_| 0.05);
    (0..6).for_each(|c| rows[c][7000] += 2000.0 * (1.0 + 2.0 * c as f64).sin());
    for method in ["entropy", "fastica", "infomax", "jade", "noisy"] {
        let (_, model) = separate(&rows, &format!("-n 2 --method {method}"));
        assert_told(&model, "glitches", "sample 7000 (counting from 0), or 28 s");
        let [a, b] = [0, 1].map(|source| model["sources"][source]["kurtosis"].as_f64().unwrap());
        assert!(
            (a.max(b) - 3.0).abs() < 0.5 && (a.min(b) + 1.2).abs() < 0.1,
            "{method}: {a} {b}"
        );
    }
}

#[test]
fn eeg_is_fitted_alike_as_a_table_and_as_wav() {
    let folder = eeg();
    folder.write_wav("in.wav", &electrodes(&folder, "eeg.edf"), 128);
    folder.write_csv("in.csv", &folder.read_wav("in.wav"));
    let [wav, table] = ["in.wav", "in.csv --rate 128"].map(|input| {
        let summary = folder.json(&format!("separate {input} -fo out.csv"));
        assert_eq!(finding(&summary, "silence"), None);
        folder.read_sources("out.csv")
    });
    assert_separated(&wav, &table, 60.0);
}

#[test]
fn switches_and_counts_repeat_their_values_without_being_faults() {
    let mut rng = rng(10);
    let mut switch = |odds: f64| {
        let flips = (0..20_000).map(|_| if rng.random_bool(odds) { -1.0 } else { 1.0 });
        Vec::from_iter(flips.scan(1.0, |level, flip| {
            Some(std::mem::replace(level, *level * flip))
        }))
    };
    for odds in [[0.01, 0.02], [0.4, 0.5]] {
        let sources = odds.map(&mut switch).to_vec();
        let (found, model) = separate(&mix(&mut crate::support::rng(1), &sources, 2), "");
        assert_eq!(model["screening"]["excluded"], json!([]));
        assert_eq!(model["screening"]["joins"], json!([]));
        assert_separated(&found, &sources, 20.0);
    }
}
