//! Labels, and what `ica clean` makes of EEG with no options. The head is a sphere with known
//! sources in it.

use std::f64::consts::TAU;

use rand::RngExt;
use serde_json::{Value, json};

use crate::clean::{distance, removed, values};
use crate::support::{Folder, Rows, coloured, correlation, covariance, finding, rng};

const RATE: f64 = 200.0;
pub const FRAMES: usize = 12_000;
/// Each electrode, with its degrees from the vertex and to the right of the nose.
#[rustfmt::skip]
const ELECTRODES: [(&str, f64, f64); 19] = [
    ("Fp1", 72.0, -18.0), ("Fp2", 72.0, 18.0), ("F7", 72.0, -54.0), ("F3", 48.0, -40.0),
    ("Fz", 36.0, 0.0), ("F4", 48.0, 40.0), ("F8", 72.0, 54.0), ("T7", 72.0, -90.0),
    ("C3", 36.0, -90.0), ("Cz", 0.0, 0.0), ("C4", 36.0, 90.0), ("T8", 72.0, 90.0),
    ("P7", 72.0, -126.0), ("P3", 48.0, -140.0), ("Pz", 36.0, 180.0), ("P4", 48.0, 140.0),
    ("P8", 72.0, 126.0), ("O1", 72.0, -162.0), ("O2", 72.0, 162.0),
];

/// At each electrode, a field that falls by 1/e over `width` degrees from a place.
fn field(down: f64, round: f64, width: f64) -> Vec<f64> {
    let at = |&(_, own_down, own_round): &(&str, f64, f64)| {
        let [a, b, turn] = [down, own_down, round - own_round].map(f64::to_radians);
        let cosine = a.cos() * b.cos() + a.sin() * b.sin() * turn.cos();
        (-cosine.min(1.0).acos().to_degrees() / width).exp()
    };
    ELECTRODES.iter().map(at).collect()
}

fn add(rows: &mut Rows, field: &[f64], wave: &[f64]) {
    for (row, weight) in rows.iter_mut().zip(field) {
        row.iter_mut().zip(wave).for_each(|(x, y)| *x += weight * y);
    }
}

fn wave(frames: usize, mut at: impl FnMut(f64) -> f64) -> Vec<f64> {
    (0..frames).map(|frame| at(frame as f64 / RATE)).collect()
}

fn bump(time: f64, width: f64) -> f64 {
    (-0.5 * (time / width).powi(2)).exp()
}

/// About 10 µV of background from forty patches, and alpha at the back.
pub fn brain(frames: usize) -> Rows {
    let (mut rows, mut rng) = (vec![vec![0.0; frames]; ELECTRODES.len()], rng(1));
    for patch in coloured(&mut rng, &[0.93; 40], frames) {
        let place = field(
            rng.random_range(0.0..80.0),
            rng.random_range(0.0..360.0),
            45.0,
        );
        let size = 4.0 / covariance(&patch, &patch).sqrt();
        add(
            &mut rows,
            &Vec::from_iter(place.iter().map(|x| size * x)),
            &patch,
        );
    }
    let alpha = wave(frames, |t| {
        25.0 * (0.7 * t).sin().powi(2) * (TAU * 10.0 * t).sin()
    });
    add(&mut rows, &field(55.0, 180.0, 40.0), &alpha);
    rows
}

pub fn add_blinks(rows: &mut Rows) {
    let blinks = wave(rows[0].len(), |t| {
        500.0 * bump((t + (0.37 * t).sin()) % 4.3 - 2.0, 0.07)
    });
    for side in [-25.0, 25.0] {
        add(rows, &field(105.0, side, 28.0), &blinks);
    }
}

/// A heartbeat at about this many beats a second, and the same a little later as its field turns.
pub fn heartbeat(hertz: f64, width: f64) -> [Vec<f64>; 2] {
    let since = |t: f64| (hertz * t + 0.15 * (1.1 * t).sin()).fract() / hertz - 0.2;
    [0.0, width].map(|late| {
        wave(FRAMES, |t| {
            bump(since(t) - late, width) - 0.4 * bump(since(t) - late - 2.0 * width, width)
        })
    })
}

/// Writes the electrodes, and then any further `leads`.
pub fn write(folder: &Folder, name: &str, rows: &Rows, leads: &[&str]) {
    let names = ELECTRODES.iter().map(|electrode| &electrode.0).chain(leads);
    let mut text = Vec::from_iter(names.copied()).join(",");
    for frame in 0..rows[0].len() {
        let cells = Vec::from_iter(rows.iter().map(|row| format!("{:.3}", row[frame])));
        text += &format!("\n{}", cells.join(","));
    }
    folder.write(name, text);
}

/// The summary and the output of cleaning `rows`.
fn clean(folder: &Folder, rows: &Rows, leads: &[&str], options: &str) -> (Value, Rows) {
    write(folder, "in.csv", rows, leads);
    let summary = folder.json(&format!("clean in.csv --rate 200 -fo out.csv {options}"));
    (summary, values(folder, "out.csv"))
}

/// The summary of cleaning `rows`, and the share of what sets them apart from `truth` that is left.
fn left(rows: &Rows, truth: &Rows, options: &str) -> (Value, f64) {
    let (summary, found) = clean(&Folder::new(), rows, &[], options);
    (summary, distance(&found, truth) / distance(rows, truth))
}

fn labels(summary: &Value) -> Vec<&str> {
    let labels = removed(summary).iter().map(|removal| &removal["label"]);
    labels.map(|label| label.as_str().unwrap()).collect()
}

#[test]
fn clean_eeg_comes_back_as_it_was_with_no_warning() {
    let folder = Folder::new();
    let (summary, _) = clean(&folder, &brain(FRAMES), &[], "--strict");
    let sources = summary["sources"].as_array().unwrap();
    assert!(
        sources.iter().all(|source| source["label"] == "brain"),
        "{summary}"
    );
    assert_eq!(folder.read("out.csv"), folder.read("in.csv"));
    let (summary, _) = clean(&folder, &brain(FRAMES), &[], "--like Pz");
    assert!(
        finding(&summary, "no_source_follows")
            .unwrap()
            .to_string()
            .contains("looks like brain")
    );
    assert_eq!(folder.read("out.csv"), folder.read("in.csv"));
}

#[test]
fn blinks_go_from_a_recording_of_several_windows_whatever_the_threads() {
    let (folder, truth) = (Folder::new(), brain(5 * FRAMES));
    let mut rows = truth.clone();
    add_blinks(&mut rows);
    let (summary, found) = clean(&folder, &rows, &[], "");
    assert_eq!(labels(&summary), ["eye"]);
    let left = distance(&found, &truth) / distance(&rows, &truth);
    assert!(left < 0.1, "{left}");
    assert_eq!(
        clean(&folder, &rows, &[], "--like Fp1 --threads 1").1,
        found
    );
}

#[test]
fn a_held_glance_goes() {
    let (truth, mut rng) = (brain(FRAMES), rng(3));
    let (mut rows, mut gaze) = (truth.clone(), vec![0.0; FRAMES]);
    for start in (200..FRAMES - 500).step_by(950) {
        gaze[start..start + rng.random_range(200..400)].fill(if rng.random() {
            200.0
        } else {
            -150.0
        });
    }
    add(&mut rows, &field(105.0, -35.0, 28.0), &gaze);
    add(
        &mut rows,
        &Vec::from_iter(field(105.0, 35.0, 28.0).iter().map(|x| -x)),
        &gaze,
    );
    add_blinks(&mut rows);
    let (_, found) = clean(&Folder::new(), &rows, &[], "");
    let across = |rows: &Rows| Vec::from_iter(rows[2].iter().zip(&rows[6]).map(|(a, b)| a - b));
    let along = |rows: &Rows| covariance(&across(rows), &gaze) - covariance(&across(&truth), &gaze);
    let left = along(&found) / along(&rows);
    assert!(left.abs() < 0.1, "{left}");
}

#[test]
fn hum_of_wandering_frequency_and_level_goes_if_it_is_asked_to() {
    let truth = brain(FRAMES);
    let mut rows = truth.clone();
    for (phase, round) in [(0.0, 70.0), (1.0, 200.0)] {
        let hum = |t: f64| {
            (60.0 + 20.0 * (0.3 * t).sin()) * (TAU * 50.0 * t + 3.0 * (0.2 * t).sin() + phase).sin()
        };
        add(&mut rows, &field(50.0, round, 90.0), &wave(FRAMES, hum));
    }
    let (summary, share) = left(&rows, &truth, "");
    assert!(share < 0.05, "{share}");
    assert_eq!(labels(&summary)[0], "line");
    assert_eq!(
        summary["treatments"],
        json!([{"treatment": "line", "hertz": [50.0]}])
    );
    assert!((left(&rows, &truth, "--remove eye,muscle").1 - 1.0).abs() < 1e-4);
    // However its source is chosen, only the hum goes, and not the brain signal in that source.
    let numbered = format!("--remove {}", removed(&summary)[0]["source"]);
    for options in [&numbered, "--like C4"] {
        assert!(
            (left(&rows, &truth, options).1 - share).abs() < 0.01,
            "{options}"
        );
    }
}

#[test]
fn a_noisy_electrode_loses_its_noise_and_no_other_changes() {
    let (truth, mut rng) = (brain(FRAMES), rng(4));
    let mut rows = truth.clone();
    rows[8]
        .iter_mut()
        .for_each(|x| *x += rng.random_range(-150.0..150.0));
    let (summary, mut found) = clean(&Folder::new(), &rows, &[], "");
    assert_eq!(labels(&summary), ["channel"]);
    let left = distance(&found, &truth) / distance(&rows, &truth);
    assert!(left < 0.1, "{left}");
    found[8].clone_from(&truth[8]);
    assert!(distance(&found, &truth) < 0.01);
}

#[test]
fn a_dead_fp1_is_repaired_and_the_blinks_still_go() {
    let (truth, mut rng) = (brain(FRAMES), rng(5));
    for hiss in [0.0, 0.3, 5.0] {
        let mut rows = truth.clone();
        add_blinks(&mut rows);
        rows[0].fill_with(|| hiss * rng.random_range(-1.0..1.0));
        let (summary, found) = clean(&Folder::new(), &rows, &[], "");
        assert_eq!(
            summary["treatments"],
            json!([{"treatment": "repair", "channel": "Fp1"}])
        );
        let likeness = [0, 1].map(|row| correlation(&found[row], &truth[row]));
        assert!(
            likeness[0] > 0.75 && likeness[1] > 0.85,
            "{hiss}: {likeness:?}"
        );
    }
}

#[test]
fn the_unit_of_each_channel_changes_neither_the_labels_nor_the_cleaning() {
    let (folder, mut rows, mut rng) = (Folder::new(), brain(FRAMES), rng(4));
    add_blinks(&mut rows);
    (rows[8].iter_mut()).for_each(|x| *x += rng.random_range(-150.0..150.0));
    rows[13].fill(0.0);
    let unit = |row: usize| [("nV", 1e3), ("mV", 1e-3), ("uV", 1.0), ("V", 1e-6)][row % 4];
    let names = ELECTRODES.iter().enumerate();
    let names = Vec::from_iter(names.map(|(row, (name, ..))| format!("{name} ({})", unit(row).0)));
    let mut text = names.join(",");
    for frame in 0..FRAMES {
        let cells = rows.iter().enumerate();
        let cells = cells.map(|(row, values)| format!("{:.6e}", values[frame] * unit(row).1));
        text += &format!("\n{}", Vec::from_iter(cells).join(","));
    }
    folder.write("mixed.csv", text);
    for options in ["", "--live"] {
        let (expected, plain) = clean(&folder, &rows, &[], options);
        let summary = folder.json(&format!("clean mixed.csv --rate 200 -fo out.csv {options}"));
        if options.is_empty() {
            assert_eq!(labels(&summary), labels(&expected));
        }
        let mut found = values(&folder, "out.csv");
        for (row, values) in found.iter_mut().enumerate() {
            values.iter_mut().for_each(|value| *value /= unit(row).1);
        }
        let share = distance(&found, &plain) / distance(&rows, &plain);
        assert!(share < 0.01, "{options}: {share}");
    }
}

#[test]
fn an_electrode_with_the_wrong_gain_keeps_it_and_the_blinks_still_go() {
    for gain in [1e-3, 10.0, 1e3] {
        let mut truth = brain(FRAMES);
        truth.iter_mut().flatten().for_each(|x| *x *= 100.0);
        let mut rows = brain(FRAMES);
        add_blinks(&mut rows);
        rows.iter_mut().flatten().for_each(|x| *x *= 100.0);
        let mut faulty = rows.clone();
        faulty[9].iter_mut().for_each(|x| *x *= gain);
        let (summary, mut found) = clean(&Folder::new(), &faulty, &[], "");
        assert_eq!(labels(&summary), ["eye"], "{gain}");
        found[9].iter_mut().for_each(|x| *x /= gain);
        let left = distance(&found, &truth) / distance(&rows, &truth);
        assert!(left < 0.15, "{gain}: {left}");
    }
}

#[test]
fn rows_that_lack_a_value_lose_their_blinks_and_hum_in_the_other_channels() {
    let (folder, truth) = (Folder::new(), brain(FRAMES));
    let mut rows = truth.clone();
    add_blinks(&mut rows);
    let hum = wave(FRAMES, |t| 20.0 * (TAU * 50.0 * t + 0.4).sin());
    add(&mut rows, &field(50.0, 70.0, 90.0), &hum);
    let mut holed = rows.clone();
    (0..FRAMES)
        .step_by(31)
        .for_each(|frame| holed[18][frame] = f64::NAN);
    let (summary, found) = clean(&folder, &holed, &[], "--strict");
    assert_eq!(summary["treatments"][0]["treatment"], "line");
    assert!((found[18].iter().zip(&holed[18])).all(|(a, b)| a.is_nan() == b.is_nan()));
    let at_holes = |rows: &Rows| {
        Rows::from_iter(
            rows[..18]
                .iter()
                .map(|row| row.iter().step_by(31).copied().collect()),
        )
    };
    let left = distance(&at_holes(&found), &at_holes(&truth))
        / distance(&at_holes(&rows), &at_holes(&truth));
    assert!(left < 0.15, "{left}");
}

#[test]
fn like_an_eye_lead_takes_the_eyes_though_the_lead_has_a_source_of_its_own() {
    let truth = brain(FRAMES);
    let mut rows = truth.clone();
    add_blinks(&mut rows);
    let mut rng = rng(6);
    let lead = rows[0]
        .iter()
        .zip(&truth[0])
        .map(|(x, brain)| 2.0 * (x - brain) + rng.random_range(-9.0..9.0));
    rows.push(lead.collect());
    let (_, found) = clean(&Folder::new(), &rows, &["VEOG"], "--like VEOG");
    let left = distance(&found[..19], &truth) / distance(&rows[..19], &truth);
    assert!(left < 0.15, "{left}");
}

#[test]
fn a_clench_of_the_jaw_goes_and_the_rest_of_the_time_is_untouched() {
    let (truth, mut rng) = (brain(FRAMES), rng(6));
    let mut rows = truth.clone();
    for unit in 0..30 {
        let mut last = 0.0;
        let mut step = |_| {
            let next = rng.random_range(-60.0..60.0);
            next - std::mem::replace(&mut last, next)
        };
        let burst = wave(FRAMES, |t| {
            step(()) * f64::from(t > 10.0 && t % 10.0 < 1.5 && t < 40.0)
        });
        add(
            &mut rows,
            &field(80.0, 12.0 * f64::from(unit), 25.0),
            &burst,
        );
    }
    let (_, found) = clean(&Folder::new(), &rows, &[], "");
    let left = distance(&found, &truth) / distance(&rows, &truth);
    assert!(left < 0.25, "{left}");
    let end = |rows: &Rows| Vec::from_iter(rows.iter().map(|row| row[9000..].to_vec()));
    assert!(distance(&end(&found), &end(&truth)) < 1.0);
}

#[test]
fn the_heartbeat_goes_from_where_it_is_and_the_ecg_lead_stays() {
    let (folder, truth, [early, late]) = (Folder::new(), brain(FRAMES), heartbeat(1.2, 0.012));
    let mut rows = truth.clone();
    let only = |row: usize, size: f64| {
        Vec::from_iter((0..19).map(|at| size * f64::from(at == row || at == row + 5)))
    };
    add(&mut rows, &only(7, 60.0), &early);
    add(&mut rows, &only(11, -50.0), &late);
    rows.push(early.iter().map(|x| 1000.0 * x).collect());
    for options in ["", "--like ECG", "--channels 1-19 --like ECG"] {
        let (summary, found) = clean(&folder, &rows, &["ECG"], options);
        assert_eq!(summary["treatments"][0]["timed_by"], "ECG");
        assert_eq!(summary["treatments"][0]["beats"], 72);
        assert_eq!(found[19], values(&folder, "in.csv")[19]);
        // What is as slow as the brain's own waves stays.
        let slopes = |rows: &Rows| {
            let slope =
                |row: &Vec<f64>| Vec::from_iter(row.windows(2).map(|pair| pair[1] - pair[0]));
            Vec::from_iter(rows[..19].iter().map(slope))
        };
        let left =
            distance(&slopes(&found), &slopes(&truth)) / distance(&slopes(&rows), &slopes(&truth));
        assert!(left < 0.45, "{options}: {left}");
        assert!(distance(&found[4..5], &truth[4..5]) < 0.5);
    }
}

#[test]
fn the_mothers_heart_goes_from_leads_with_no_names_and_the_childs_stays() {
    let (folder, mother, child) = (Folder::new(), heartbeat(1.25, 0.014), heartbeat(2.3, 0.006));
    let mut truth = coloured(&mut rng(7), &[0.5; 3], FRAMES);
    add(&mut truth, &[20.0, -15.0, 10.0], &child[0]);
    let mut rows = truth.clone();
    add(&mut rows, &[200.0, 150.0, -90.0], &mother[0]);
    add(&mut rows, &[-60.0, 110.0, 120.0], &mother[1]);
    folder.write_csv("in.csv", &rows);
    folder.run("clean in.csv --rate 200 --remove heart -o out.csv --quiet");
    let left = distance(&values(&folder, "out.csv"), &truth) / distance(&rows, &truth);
    assert!(left < 0.15, "{left}");

    folder.write_csv("noise.csv", &coloured(&mut rng(1), &[0.2, 0.5, 0.8], 4000));
    let summary = folder.json("clean noise.csv --rate 200 --remove heart -fo out.csv");
    assert!(finding(&summary, "no_heartbeat").is_some());
}

#[test]
fn the_model_records_the_cleaning_and_repeats_it_and_a_batch_puts_doubts_first() {
    let (folder, mut rows) = (Folder::new(), brain(FRAMES));
    add_blinks(&mut rows);
    write(&folder, "a.csv", &rows, &[]);
    rows[9].fill(3.0);
    write(&folder, "b.csv", &rows, &[]);
    let said = folder.run("clean a.csv b.csv --rate 200 -o out/");
    let table = Vec::from_iter(
        said.lines()
            .skip_while(|line| !line.contains("alpha taken")),
    );
    assert!(
        table[1].contains("b.csv") && table[1].contains("Cz dead") && table[2].contains("a.csv"),
        "{said}"
    );

    let model: Value = serde_json::from_slice(&folder.read("out/b_model.json")).unwrap();
    let (cleaning, source) = (&model["cleaning"], &model["sources"][0]);
    assert!(source["label"] == "eye" && source["confidence"].as_f64().unwrap() > 0.9);
    assert_eq!(
        cleaning["removed"],
        json!([{"source": 1, "label": "eye", "follows": [], "whole": false}])
    );
    let change =
        |channel: usize, band: usize| cleaning["change"][channel]["bands"][band].as_f64().unwrap();
    assert!(change(0, 0) > 0.9 && change(17, 2) < 0.05);
    folder.run("clean b.csv --rate 200 -m out/b_model.json -o again.csv");
    assert_eq!(folder.read("again.csv"), folder.read("out/b_clean.csv"));
}

#[test]
fn where_nothing_can_be_labelled_the_error_says_what_to_give() {
    let folder = Folder::new();
    folder.write_csv("sensors.csv", &coloured(&mut rng(1), &[0.5; 4], 1000));
    write(&folder, "eeg.csv", &brain(1000), &[]);
    for (arguments, phrase) in [
        ("sensors.csv --rate 200", "--like"),
        ("sensors.csv --rate 200 --remove eye", "electrodes"),
        ("eeg.csv --remove heart", "--rate"),
        ("eeg.csv", "--rate"),
    ] {
        folder.fails(&format!("clean {arguments} -o out.csv"), 1, &[phrase]);
    }
}

/// The share of what sets `rows` apart from `truth` that `found` has left, from frame `first` on.
fn left_from(first: usize, [rows, found, truth]: [&Rows; 3]) -> f64 {
    let late = |rows: &Rows| Rows::from_iter(rows.iter().map(|row| row[first..].to_vec()));
    distance(&late(found), &late(truth)) / distance(&late(rows), &late(truth))
}

#[test]
fn live_eeg_passes_through_its_warm_up_and_then_loses_its_blinks_with_no_lag() {
    let (folder, truth) = (Folder::new(), brain(FRAMES));
    let mut rows = truth.clone();
    add_blinks(&mut rows);
    let (summary, found) = clean(&folder, &rows, &[], "--live --strict");
    let note = finding(&summary, "warm_up").unwrap()["message"].to_string();
    assert!(note.contains("20.0 s"), "{note}");
    let [input, output] =
        ["in.csv", "out.csv"].map(|name| String::from_utf8(folder.read(name)).unwrap());
    assert!(input.lines().take(4001).eq(output.lines().take(4001)));
    let left = left_from(4200, [&rows, &found, &truth]);
    assert!(left < 0.25, "{left}");

    // A pipe that ends early gives the same rows as far as it goes.
    let start = |text: &str| String::from_iter(text.split_inclusive('\n').take(7777));
    let mut piped = folder.ica("clean - --live --rate 200 --threads 1");
    piped
        .write_stdin(start(&input))
        .assert()
        .success()
        .stdout(start(&output));
}

#[test]
fn a_model_spares_live_eeg_its_warm_up_and_dropouts_stay_as_they_were() {
    let (folder, mut truth) = (Folder::new(), brain(FRAMES));
    let mut rows = truth.clone();
    add_blinks(&mut rows);
    write(&folder, "earlier.csv", &rows, &[]);
    folder.run("fit earlier.csv --rate 200 -o model.json");
    for row in rows.iter_mut().chain(&mut truth) {
        row.iter_mut().for_each(|x| *x += 300.0);
        row[2000..2400].fill(0.0);
    }
    let (summary, found) = clean(&folder, &rows, &[], "--live -m model.json");
    assert!(finding(&summary, "warm_up").is_none());
    assert!(found.iter().all(|row| row[2000..2400] == [0.0; 400]));
    let left = left_from(0, [&rows, &found, &truth]);
    assert!(left < 0.3, "{left}");
}

#[test]
fn live_cleaning_leaves_clean_eeg_alone_and_refuses_what_needs_the_whole() {
    let folder = Folder::new();
    clean(&folder, &brain(FRAMES / 2), &[], "--live --strict");
    assert_eq!(folder.read("out.csv"), folder.read("in.csv"));
    folder.fails(
        "clean in.csv --rate 200 --live --remove heart",
        1,
        &["eyes", "--live"],
    );
    folder.fails("clean in.csv --live", 1, &["--rate"]);
}
