//! `--report`.

use std::process::Command;

use assert_cmd::assert::OutputAssertExt;
use serde_json::{Value, json};

use crate::support::{Folder, Rows, easy_sources, mix, rng};

const ELECTRODES: [&str; 6] = [
    "EEG Fp1-REF",
    "Fp2.",
    "Cz",
    "T3",
    "O2",
    "<img src=x onerror=alert(1)>",
];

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
    let html = page(&folder, "page.html");
    for (start, end, expected) in [
        ("</i><span>", "<", &[0.96, -0.8, 0.6, 0.28][..]),
        ("negentropy <b>", "<", &[0.072, 0.176]),
    ] {
        let shown: Vec<f64> = between(&html, start, end)
            .iter()
            .map(|text| text.parse().unwrap())
            .collect();
        let near = |(shown, expected): (&f64, &f64)| (shown - expected).abs() < 0.025;
        assert!(
            shown.len() == expected.len() && shown.iter().zip(expected).all(near),
            "{shown:?}"
        );
    }
    assert!(html.contains("The fit raised no doubts") && !html.contains("Scalp map"));
}

#[test]
fn the_verdict_comes_first_and_says_what_went_wrong_and_what_was_skipped() {
    let (folder, mut rows) = (Folder::new(), mixtures(4, 3000));
    rows.push(vec![7.0; 3000]);
    folder.write_csv("in.csv", &rows);
    folder.run("separate in.csv -o out.csv --method fastica --max-iter 1 --report page.html");
    let html = page(&folder, "page.html");
    let verdict = between(&html, "<section", "</section>")[0];
    for phrase in ["with care", "NOT converged", "fastica", "a5"] {
        assert!(verdict.contains(phrase), "no {phrase} in {verdict}");
    }
    // No model was saved, so the command must repeat the fit.
    assert_eq!(
        between(&html, "data-before=\"", "\""),
        ["ica clean in.csv --method=fastica --max-iter=1"]
    );
}

#[test]
fn a_page_is_guarded_like_any_output_and_a_batch_gets_one_each() {
    let folder = Folder::new();
    folder.write_csv("a.csv", &mixtures(2, 1000));
    folder.write_csv("b.csv", &mixtures(3, 1000));
    folder.run("separate a.csv b.csv -o out/ --report out/page.html");
    assert!(page(&folder, "out/b_page.html").contains("ica clean b.csv -m out/b_model.json"));
    folder.fails(
        "fit a.csv -o m.json --report out/a_page.html",
        1,
        &["--force"],
    );
    assert!(!folder.path("m.json").exists());
    folder.fails("fit a.csv --report page.txt", 2, &[".html"]);
}

#[test]
fn many_sources_stay_under_five_megabytes_and_all_can_be_ticked() {
    let folder = Folder::new();
    folder.write_wav("in.wav", &mixtures(140, 4000), 8000);
    folder.run("fit in.wav -o m.json --method fastica --max-iter 1 --report page.html");
    let html = page(&folder, "page.html");
    assert!(html.len() < 5_000_000, "{} bytes", html.len());
    assert_eq!(html.matches("type=\"checkbox\"").count(), 140);
}

#[test]
fn a_report_on_200_channels_keeps_within_max_memory() {
    let folder = Folder::new();
    folder.write_wav("in.wav", &easy_sources(&mut rng(1), 200, 25_000), 1000);
    folder.run("fit in.wav -o m.json --method fastica --max-iter 1");
    // The limit counts all of each thread's stack, used or not.
    let script = "ulimit -d 65536; RAYON_NUM_THREADS=2 \
        ica clean in.wav -m m.json --remove 1 -o out.wav --max-memory 64M --report page.html";
    folder.shell(script).assert().success();
    assert_eq!(page(&folder, "page.html").matches("<h3>").count(), 204);
}

/// Opens `page.html` in Chromium, and returns the value of the JavaScript `expression` once the
/// page has loaded.
fn in_chromium(folder: &Folder, expression: &str) -> Value {
    let probe = format!(
        "<script>const all = (query) => [...document.querySelectorAll(query)];
        onload = () => {{ document.title = JSON.stringify({expression}).replaceAll('<', '\\\\u003c').replaceAll('>', '\\\\u003e') }}</script></body>"
    );
    folder.write(
        "probed.html",
        page(folder, "page.html").replace("</body>", &probe),
    );
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom \
        --disable-background-networking --disable-component-update --enable-logging=stderr";
    let done = Command::new("chromium")
        .args(flags.split_whitespace())
        // Chromium's sandbox refuses to start as root.
        .args(
            rustix::process::geteuid()
                .is_root()
                .then_some("--no-sandbox"),
        )
        .arg(format!(
            "--user-data-dir={}",
            folder.path("profile").display()
        ))
        .arg(folder.path("probed.html"))
        .output()
        .expect("chromium is on PATH");
    let log = String::from_utf8_lossy(&done.stderr);
    assert!(!log.contains(":CONSOLE"), "{log}");
    let dom = String::from_utf8(done.stdout).unwrap();
    serde_json::from_str(between(&dom, "<title>", "</title>")[0]).unwrap()
}

#[test]
#[ignore = "needs chromium"]
fn in_a_browser_ticking_builds_the_command_and_names_stay_text() {
    let (folder, file) = (Folder::new(), "it's $(x) <b>.csv");
    write_named(&folder, file, &ELECTRODES, &mixtures(6, 4000));
    folder
        .ica("fit -o m.json --rate 100 --report page.html")
        .arg(file)
        .assert()
        .success();
    let seen = in_chromium(
        &folder,
        "[all('input').filter((box) => box.value % 2 == 0).map((box) => box.click()).length,
          all('#command')[0].textContent, all('nav a').length, all('nav .ticked').length,
          all('.electrode').length, all('img').length, all('h1')[0].textContent,
          performance.getEntriesByType('resource').length]",
    );
    let command = r"ica clean it\'s' $(x) <b>.csv' --rate=100 -m m.json --remove 2,4,6 -o it\'s' $(x) <b>_clean.csv'";
    assert_eq!(seen, json!([3, command, 6, 3, 5, 0, file, 0]));
}

#[test]
#[ignore = "needs chromium"]
fn in_a_browser_the_mixture_and_each_source_can_be_played() {
    let folder = Folder::new();
    folder.write_wav("in.wav", &mixtures(2, 96_000), 48_000);
    folder.run("separate in.wav -o out/ --report page.html");
    assert_eq!(
        in_chromium(&folder, "all('audio').map((player) => player.duration)"),
        json!([2, 2, 2])
    );
}
