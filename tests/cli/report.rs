//! `--report`.

mod browser;

use std::fmt::Write;

use assert_cmd::assert::OutputAssertExt;
use base64::prelude::*;
use serde_json::{Value, json};

use crate::eeg;
use crate::support::{Folder, Rows, covariance, easy_sources, fixture, mix, peak, rng};

fn page(folder: &Folder, name: &str) -> String {
    String::from_utf8(folder.read(name)).unwrap()
}

fn mixtures(channels: usize, frames: usize) -> Rows {
    let mut rng = rng(1);
    let sources = easy_sources(&mut rng, channels, frames);
    mix(&mut rng, &sources, channels)
}

fn write_named(folder: &Folder, file: &str, names: &[&str], rows: &Rows) {
    folder.write_csv(file, rows);
    let table = page(folder, file);
    folder.write(
        file,
        format!("{}\n{}", names.join(","), table.split_once('\n').unwrap().1),
    );
}

/// Each piece of `text` between `start` and the next `end`.
fn between<'a>(text: &'a str, start: &str, end: &str) -> Vec<&'a str> {
    let rests = text.split(start).skip(1);
    rests.map(|rest| rest.split_once(end).unwrap().0).collect()
}

/// What the script of the page `name` draws from.
fn data(folder: &Folder, name: &str) -> Value {
    let html = page(folder, name);
    serde_json::from_str(between(&html, "application/json\">", "</script>")[0]).unwrap()
}

/// The values that the page holds as tiles of a least value, a step and 128 counts of steps.
fn unpacked(packed: &Value) -> Vec<f64> {
    let bytes = BASE64_STANDARD.decode(packed.as_str().unwrap()).unwrap();
    let values = |tile: &[u8]| {
        let [low, step] = [0, 1].map(|at| f32::from_le_bytes(tile.as_chunks().0[at]));
        Vec::from_iter((tile[8..].iter()).map(|&steps| f64::from(low + step * f32::from(steps))))
    };
    bytes.chunks(8 + 128).flat_map(values).collect()
}

/// The times of the blinks in [`write_paused`]. That at 131 s is the largest.
const BLINKS: [f64; 12] = [
    3., 11., 18., 27., 40., 52., 115., 122., 131., 140., 151., 163.,
];

/// Writes 170 s of four electrodes at 100 Hz, which drift and blink. The rows from 60 s to 110 s
/// are missing.
fn write_paused(folder: &Folder, name: &str) {
    let mut rng = rng(3);
    let sources = easy_sources(&mut rng, 3, 12_000);
    let brain = mix(&mut rng, &sources, 4);
    let mut table = "time,Fp1,Fp2,Cz,O1\n".to_owned();
    for row in 0..12_000 {
        let time = (row + 5000 * (row / 6000)) as f64 / 100.0;
        let blink =
            |&at: &f64| (1.0 + f64::from(at == 131.0)) * (-((time - at) / 0.08).powi(2)).exp();
        let eye: f64 = BLINKS.iter().map(blink).sum();
        write!(table, "{time:.2}").unwrap();
        for (brain, weight) in brain.iter().zip([150.0, 130.0, 30.0, 5.0]) {
            let value = 5.0 * brain[row] + weight * eye - 172.0 + 30.0 * (time / 20.0).sin();
            write!(table, ",{value:.3}").unwrap();
        }
        table.push('\n');
    }
    folder.write(name, table);
}

/// The column `name` of a table.
fn channel(folder: &Folder, file: &str, name: &str) -> Vec<f64> {
    let mut columns = folder.read_csv(file).into_iter();
    columns.find(|column| column.0 == name).unwrap().1
}

/// The command of the page `name`, with the ticks that it opens with.
fn command(folder: &Folder, name: &str) -> String {
    let words = &data(folder, name)["command"];
    ["before", "choice", "after"]
        .map(|part| words[part].as_str().unwrap())
        .join(" ")
}

#[test]
fn the_page_gives_the_known_weights_and_negentropies_despite_a_glitch() {
    let folder = Folder::new();
    let sources = easy_sources(&mut rng(2), 2, 20_000);
    let blend = |a: f64, b: f64| {
        sources[0]
            .iter()
            .zip(&sources[1])
            .map(|(x, y)| a * x + b * y)
            .collect()
    };
    let mut rows: Rows = vec![blend(0.96, 0.28), blend(-800.0, 600.0)];
    rows[0][5000] = 1e4;
    folder.write_csv("in.csv", &rows);
    folder.run("fit in.csv -o model.json --report page.html");
    let data = data(&folder, "page.html");
    for (source, expected) in [[0.96, -0.8, 0.072], [0.6, 0.28, 0.176]].iter().enumerate() {
        let shown = &data["sources"][source]["figures"][0];
        let figures = [
            &shown["weights"][0][1],
            &shown["weights"][1][1],
            &shown["negentropy"],
        ];
        let near =
            |(shown, expected): (&&Value, &f64)| (shown.as_f64().unwrap() - expected).abs() < 0.025;
        assert!(figures.iter().zip(expected).all(near), "{figures:?}");
    }
    assert!(page(&folder, "page.html").contains("The fit raised no doubts"));
    assert_eq!(data["montages"], json!([]));
}

#[test]
fn the_verdict_comes_first_and_says_what_went_wrong_and_what_was_skipped() {
    let (folder, mut rows) = (Folder::new(), mixtures(4, 3000));
    rows.push(vec![7.0; 3000]);
    folder.write_csv("in.csv", &rows);
    folder.run("separate in.csv -o out.csv --method fastica --max-iter 1 --report page.html");
    let html = page(&folder, "page.html");
    let verdict = between(&html, "<section", "</section>")[0];
    for phrase in ["with care", "NOT converged", "fastica", "a5", "Next:"] {
        assert!(verdict.contains(phrase), "no {phrase} in {verdict}");
    }
    // No model was saved, so the command must repeat the fit.
    assert_eq!(
        data(&folder, "page.html")["command"]["before"],
        "ica clean in.csv --method=fastica --max-iter=1"
    );
}

#[test]
fn a_pair_that_is_still_blended_is_a_doubt_in_the_verdict() {
    let folder = Folder::new();
    let sources = easy_sources(&mut rng(2), 4, 20_000);
    let blend = |sign: f64| {
        sources[1]
            .iter()
            .zip(&sources[3])
            .map(|(a, b)| a + sign * b)
            .collect()
    };
    folder.write_csv("in.csv", &vec![blend(1.0), blend(-1.0)]);
    folder.write_identity(2);
    folder.run("clean in.csv -m identity.json --remove 1 -o one.csv --report one.html");
    let html = page(&folder, "one.html");
    assert!(html.contains("with care") && html.contains("Look at sources 1 and 2"));
    // However the two are blended, nothing is subtracted.
    folder.run("clean in.csv -m identity.json --remove none -o none.csv --report none.html");
    let html = page(&folder, "none.html");
    assert!(html.contains("raised no doubts") && html.contains("it is not affected"));
}

#[test]
fn the_figures_are_those_of_the_files_and_the_blinks_are_found() {
    let folder = Folder::new();
    write_paused(&folder, "in.csv");
    folder.run("clean in.csv --like Fp1 --skip 20-25 -o out.csv --report page.html");
    let data = data(&folder, "page.html");
    for (layer, file) in ["in.csv", "out.csv"].into_iter().enumerate() {
        let (shown, written) = (
            &data["channels"][0]["figures"]["trace"]["layers"][layer],
            channel(&folder, file, "Fp1"),
        );
        assert!(
            (shown["variance"].as_f64().unwrap() / covariance(&written, &written) - 1.0).abs()
                < 1e-3
        );
    }
    assert_eq!(data["time"]["takes"][1][0], 6000);
    assert_eq!(
        data["time"]["excluded"][0],
        json!({ "cause": "skipped", "spans": [[2000, 2500]] })
    );
    let found = data["locked"][0]["events"]
        .as_array()
        .unwrap()
        .iter()
        .map(|frame| frame.as_f64().unwrap() / 100.0);
    let times = Vec::from_iter(
        found.map(|time| ((time + 50.0 * f64::from(time > 60.0)) * 10.0).round() / 10.0),
    );
    assert_eq!(times, BLINKS);
    assert!(page(&folder, "page.html").contains("120.0 s at 100 Hz, over 170.0 s"));
}

#[test]
fn the_beat_locked_average_is_that_of_the_files() {
    let (folder, mut rows) = (Folder::new(), eeg::brain(eeg::FRAMES));
    let [beat, _] = eeg::heartbeat(1.2, 0.012);
    (rows[7].iter_mut().zip(&beat)).for_each(|(x, beat)| *x += 60.0 * beat);
    rows.push(beat.iter().map(|x| 1000.0 * x).collect());
    eeg::write(&folder, "in.csv", &rows, &["ECG"]);
    folder.run("clean in.csv --rate 200 -o out.csv --report page.html");
    let locked = &data(&folder, "page.html")["locked"][0];
    assert_eq!(locked["names"], json!(["heartbeats", "ECG"]));
    let events: Vec<usize> = serde_json::from_value(locked["events"].clone()).unwrap();
    assert!(events.len() >= 70 && events.iter().all(|&at| beat[at] > 0.8));
    for (version, file) in ["in.csv", "out.csv"].into_iter().enumerate() {
        let (values, shown) = (
            channel(&folder, file, "T7"),
            unpacked(&locked["channels"][7][version]),
        );
        let at = |lag: usize| {
            events.iter().map(|at| values[at + lag - 100]).sum::<f64>() / events.len() as f64
        };
        let baseline = (0..25).map(at).sum::<f64>() / 25.0;
        assert!(
            (0..200).all(|lag| (at(lag) - baseline - shown[lag]).abs() < 0.3),
            "{file}"
        );
    }
}

#[test]
fn a_map_does_not_depend_on_the_unit_of_each_channel() {
    let (folder, mut rows) = (Folder::new(), eeg::brain(eeg::FRAMES));
    eeg::add_blinks(&mut rows);
    let map = |rows: &Rows, name: &str| {
        eeg::write(&folder, "in.csv", rows, &[]);
        folder.write("in.csv", page(&folder, "in.csv").replacen("O2", name, 1));
        folder.run("fit in.csv --rate 200 -fo model.json --report page.html");
        unpacked(&data(&folder, "page.html")["montages"][0]["maps"][0])
    };
    let plain = map(&rows, "O2");
    rows[18].iter_mut().for_each(|x| *x *= 1000.0);
    let differences = Vec::from_iter(map(&rows, "O2 (nV)").iter().zip(plain).map(|(a, b)| a - b));
    assert!(peak(&differences) < 0.02);
}

#[test]
fn the_command_of_a_cleaning_gives_its_file_twice_and_names_no_folder() {
    let folder = Folder::new();
    folder
        .shell("mkdir -p Smith/visit Jones")
        .assert()
        .success();
    write_paused(&folder, "Smith/visit/in.csv");
    folder.run("fit Smith/visit/in.csv -o Jones/m.json");
    for choice in [
        "--like Fp1 --skip 5-9",
        "--keep 2,3",
        "--remove 1 -m Jones/m.json",
    ] {
        folder.run(&format!(
            "clean Smith/visit/in.csv {choice} -o Jones/out.tsv -f --report page.html"
        ));
        let (html, command) = (page(&folder, "page.html"), command(&folder, "page.html"));
        assert!(!html.contains("Smith") && !html.contains("Jones"));
        assert_eq!(
            html.contains("with a copy of m.json"),
            choice.contains("-m")
        );
        let script = format!("cd Smith/visit && cp ../../Jones/m.json . && {command} && {command}");
        folder.shell(&script).assert().success();
        assert!(
            folder.read("Smith/visit/in_clean.tsv") == folder.read("Jones/out.tsv"),
            "{command}"
        );
    }
    let piped = "cat Smith/visit/in.csv | ica clean - --like Fp1 --report piped.html > piped.csv";
    folder.shell(piped).assert().success();
    assert!(page(&folder, "piped.html").contains("came through a pipe"));
    let again = format!(
        "cat Smith/visit/in.csv | {}",
        command(&folder, "piped.html")
    );
    folder.shell(&again).assert().success();
    assert!(folder.read("stdin_clean.csv") == folder.read("piped.csv"));
}

#[test]
fn control_characters_in_names_reach_neither_the_page_nor_the_table_of_entropies() {
    let folder = Folder::new();
    write_named(
        &folder,
        "in.csv",
        &["a\x1b[2Jb", "</script>"],
        &mixtures(2, 2000),
    );
    folder.run("fit in.csv -o m.json --report page.html");
    let channels = &data(&folder, "page.html")["channels"];
    assert_eq!(
        [0, 1].map(|n| &channels[n]["about"]["name"]),
        [r"a\u{1b}[2Jb", "</script>"]
    );
    let table = folder.ica("entropy in.csv").output().unwrap().stdout;
    assert!(String::from_utf8(table).unwrap().contains(r"a\u{1b}[2Jb,"));
}

#[test]
fn a_batch_gets_a_page_each_and_an_index_with_the_doubtful_first() {
    let folder = Folder::new();
    folder.shell("mkdir Smith").assert().success();
    folder.write_csv("a.csv", &mixtures(2, 5000));
    folder.write_csv("b#1.csv", &mixtures(6, 40));
    folder.write("Smith/c.csv", "");
    folder.fails(
        "separate a.csv b#1.csv Smith/c.csv -o out/ --report out/page.html",
        1,
        &["1 of 3"],
    );
    assert!(page(&folder, "out/a_page.html").contains("ica clean a.csv -m out/a_model.json"));
    let index = page(&folder, "out/page.html");
    assert_eq!(
        between(&index, "href=\"", "\""),
        ["b%231_page.html", "a_page.html"]
    );
    assert!(
        between(&index, "<section", "</section>")[0].contains("c.csv") && !index.contains("Smith")
    );
    folder.fails(
        "fit a.csv -o m.json --report out/a_page.html",
        1,
        &["--force"],
    );
    assert!(!folder.path("m.json").exists());
    folder.fails("fit a.csv --report page.txt", 2, &[".html"]);
}

#[test]
fn an_hour_of_64_channels_stays_under_fifteen_megabytes() {
    let folder = Folder::new();
    let minute = easy_sources(&mut rng(1), 64, 6000);
    folder.write_wav(
        "in.wav",
        &minute.iter().map(|row| row.repeat(60)).collect(),
        100,
    );
    folder.write_identity(64);
    folder.run("clean in.wav -m identity.json --remove 1 -o out.wav --report page.html");
    assert!(folder.read("page.html").len() < 15_000_000);
}

#[test]
fn a_report_on_200_channels_keeps_within_max_memory() {
    let folder = Folder::new();
    folder.write_wav("in.wav", &easy_sources(&mut rng(1), 200, 25_000), 1000);
    folder.run("fit in.wav -o m.json --method fastica --max-iter 1");
    // The limit counts all of each thread's stack, used or not.
    let script = "ulimit -d 65536; RUST_BACKTRACE=0 RAYON_NUM_THREADS=2  \
        ica clean in.wav -m m.json --remove 1 -o out.wav --max-memory 64M --report page.html";
    folder.shell(script).assert().success();
    assert_eq!(
        data(&folder, "page.html")["sources"]
            .as_array()
            .unwrap()
            .len(),
        200
    );
}

#[test]
fn labels_propose_removals_and_a_cleaning_shows_its_own_band_figures() {
    let folder = Folder::new();
    folder.take(&fixture("eeg.edf"));
    folder.run("clean eeg.edf -o out/ --report clean.html");
    folder.run("fit eeg.edf -o m.json --report fit.html");
    let [cleaned, fitted] = ["clean.html", "fit.html"].map(|name| data(&folder, name));
    for data in [&cleaned, &fitted] {
        let first = &data["sources"][0]["about"];
        assert!(first["label"] == "eye" && first["reason"].as_str().unwrap().contains("blinks"));
    }
    let model: Value = serde_json::from_slice(&folder.read("out/eeg_model.json")).unwrap();
    assert_eq!(
        cleaned["changes"]["channels"][0],
        model["cleaning"]["change"][0]["bands"]
    );
    assert_eq!(cleaned["locked"][0]["names"], json!(["blinks", "source 1"]));
    folder
        .shell(&command(&folder, "clean.html"))
        .assert()
        .success();
    assert!(folder.read("clean/eeg_clean.edf") == folder.read("out/eeg_clean.edf"));
}
