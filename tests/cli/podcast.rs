//! Close microphones, separate recorders, and a loudspeaker's bleed.

use std::ops::Range;

use serde_json::{Value, json};

use crate::acoustics::{meeting, podcast, rerecorded};
use crate::support::*;

const RATE: f64 = 8000.0;

/// The microphones and voices of `people` who speak in turn for 3 s, overlapping, at a safe level.
fn talk(seed: u64, people: usize, seconds: usize) -> [Rows; 2] {
    let turn = |n: usize| (n % people, 0.5 + 2.5 * n as f64..3.5 + 2.5 * n as f64);
    let turns = Vec::from_iter((0..seconds * 2 / 5).map(turn));
    quietly(podcast(&mut rng(seed), &turns, RATE, seconds as f64))
}

fn quietly(both: [Rows; 2]) -> [Rows; 2] {
    both.map(|rows| changed(&rows, |_, x| x / 20.0))
}

fn frames(seconds: Range<f64>) -> Range<usize> {
    (seconds.start * RATE) as usize..(seconds.end * RATE) as usize
}

fn power(samples: &[f64]) -> f64 {
    samples.iter().map(|x| x * x).sum::<f64>() / samples.len() as f64
}

/// The plain signal-to-noise ratio in dB, in which level and timing count.
fn snr(track: &[f64], truth: &[f64]) -> f64 {
    assert_eq!(track.len(), truth.len());
    let error = Vec::from_iter(track.iter().zip(truth).map(|(a, b)| a - b));
    10.0 * (power(truth) / power(&error)).log10()
}

fn assert_clean(track: &[f64], truth: &[f64], decibels: f64) {
    let found = snr(track, truth);
    assert!(found > decibels, "{found:.1} dB");
}

fn message(summary: &Value, code: &str) -> String {
    let found = finding(summary, code).unwrap_or_else(|| panic!("no {code} in {summary}"));
    found["message"].to_string()
}

/// Writes floats at their own level.
fn write(folder: &Folder, name: &str, rows: &Rows, sample_rate: u32) {
    let spec = hound::WavSpec {
        channels: rows.len() as u16,
        sample_rate,
        bits_per_sample: 32,
        sample_format: hound::SampleFormat::Float,
    };
    let mut wav = hound::WavWriter::create(folder.path(name), spec).unwrap();
    for frame in 0..rows[0].len() {
        (rows.iter()).for_each(|row| wav.write_sample(row[frame] as f32).unwrap());
    }
}

/// Writes `a.wav`, `b.wav` and so on.
fn write_each(folder: &Folder, rows: &Rows) {
    for (row, name) in rows.iter().zip('a'..) {
        write(
            folder,
            &format!("{name}.wav"),
            &vec![row.clone()],
            RATE as u32,
        );
    }
}

#[test]
fn each_microphone_keeps_its_own_talker_in_its_own_file_and_sample_type() {
    let (folder, [channels, truth]) = (Folder::new(), talk(1, 3, 30));
    write_each(&folder, &channels);
    folder.run("clean a.wav --remove none --bits 24 -o host.wav");
    folder.run("clean b.wav --remove none --bits 16 -o cohost.flac");
    let summary = folder.json("clean host.wav cohost.flac c.wav -o out/ --strict");
    assert!(finding(&summary, "aligned").is_none());
    let names = [
        "c_clean.wav",
        "cohost_clean.flac",
        "host_clean.wav",
        "host_model.json",
    ];
    assert_eq!(folder.list("out"), names);
    for (before, after) in [
        ("host.wav", "out/host_clean.wav"),
        ("c.wav", "out/c_clean.wav"),
    ] {
        let [before, after] = [before, after].map(|name| folder.read(name));
        assert_eq!((before.len(), &before[..44]), (after.len(), &after[..44]));
    }
    folder.run("clean out/cohost_clean.flac --remove none -o out/cohost_clean.wav");
    for (person, name) in ["host", "cohost", "c"].iter().enumerate() {
        assert!(snr(&channels[person], &truth[person]) < 11.0);
        assert_clean(
            &folder.read_wav(&format!("out/{name}_clean.wav"))[0],
            &truth[person],
            27.0,
        );
    }
}

#[test]
fn separate_finds_close_microphones_unasked_and_keeps_their_order_on_any_threads() {
    let (folder, [mut channels, mut truth]) = (Folder::new(), talk(2, 2, 20));
    for rows in [&mut channels, &mut truth] {
        rows[0].iter_mut().for_each(|x| *x /= 10.0);
    }
    write(&folder, "in.wav", &channels, RATE as u32);
    let summary = folder.json("separate in.wav -o out.wav --strict --threads 3");
    assert!(finding(&summary, "close_microphones").is_some());
    let sources = folder.read_wav("out.wav");
    (0..2).for_each(|person| assert_clean(&sources[person], &truth[person], 27.0));

    folder.run("fit in.wav -o model.json --threads 1");
    let mut piped = folder.ica("transform -m model.json - -o piped.wav");
    piped.write_stdin(folder.read("in.wav")).assert().success();
    assert!(folder.read_wav("piped.wav") == sources);

    let model: Value = serde_json::from_slice(&folder.read("model.json")).unwrap();
    for (field, value, phrase) in [
        ("/references", json!([0, 2]), "`references`"),
        ("/references", json!([]), "`references`"),
        ("/bleed/window", json!(64), "`bleed`"),
        ("/bleed/scales", json!([1, 0]), "`bleed`"),
    ] {
        let mut damaged = model.clone();
        *damaged.pointer_mut(field).unwrap() = value;
        folder.write("model.json", damaged.to_string());
        folder.fails(
            "transform -m model.json in.wav -o x.wav",
            1,
            &["damaged", phrase],
        );
    }
}

#[test]
fn a_guest_who_speaks_once_in_minutes_is_heard_even_when_memory_is_short() {
    let host = |n: usize| (n % 2, 4.0 * n as f64..4.0 * n as f64 + 3.8);
    let turns = Vec::from_iter(
        (0..50)
            .map(host)
            .filter(|turn| turn.1.start != 116.0)
            .chain([(2, 116.5..119.0)]),
    );
    let (folder, [channels, truth]) = (
        Folder::new(),
        quietly(podcast(&mut rng(3), &turns, RATE, 200.0)),
    );
    write(&folder, "in.wav", &channels, RATE as u32);
    folder.run("clean in.wav -o out.wav --max-memory 30M --strict");
    let (tracks, visit) = (folder.read_wav("out.wav"), frames(116.5..119.0));
    assert_clean(&tracks[2][visit.clone()], &truth[2][visit.clone()], 25.0);
    assert_clean(&tracks[2], &truth[2], 15.0);
    assert!(power(&tracks[0][visit.clone()]) < 0.03 * power(&channels[0][visit]));
}

#[test]
fn room_tone_stays_level_and_an_onset_gains_no_pre_echo() {
    let turns = [
        (0, 1.0..6.0),
        (1, 8.0..13.0),
        (0, 15.0..20.0),
        (1, 22.0..27.0),
    ];
    let (folder, [channels, _]) = (
        Folder::new(),
        quietly(podcast(&mut rng(4), &turns, RATE, 28.0)),
    );
    write(&folder, "in.wav", &channels, RATE as u32);
    folder.run("clean in.wav -o out.wav");
    let (track, tone) = (
        &folder.read_wav("out.wav")[0],
        power(&channels[0][frames(6.5..7.5)]),
    );
    for (seconds, most) in [
        (6.5..7.5, 1.0),
        (7.7..8.0, 1.0),
        (14.7..15.0, 1.0),
        (9.0..12.0, 3.0),
    ] {
        let change = 10.0 * (power(&track[frames(seconds.clone())]) / tone).log10();
        assert!(change.abs() < most, "{change:.1} dB at {seconds:?}");
    }
}

#[test]
fn a_microphone_that_nobody_owns_is_named_and_left_alone() {
    let (folder, [mut channels, truth]) = (Folder::new(), talk(5, 2, 20));
    let far = |t: usize| 0.2 * (truth[0][t.saturating_sub(50)] + truth[1][t.saturating_sub(70)]);
    let room = with_noise(
        &mut rng(5),
        &vec![(0..truth[0].len()).map(far).collect()],
        |_| 0.01,
    );
    channels.insert(0, room[0].clone());
    write_each(&folder, &channels);
    let summary = folder.json("clean a.wav b.wav c.wav -o out/");
    assert!(message(&summary, "unowned_microphone").contains("close to a,"));
    assert!(folder.read("out/a_clean.wav") == folder.read("a.wav"));
    assert_clean(&folder.read_wav("out/b_clean.wav")[0], &truth[0], 25.0);
}

#[test]
fn a_muted_microphone_stays_silent_and_spoils_no_other() {
    let (folder, [mut channels, truth]) = (Folder::new(), talk(6, 3, 30));
    // The third person is silent from 8.5 to 13 s.
    let muted = frames(9.0..12.8);
    channels[2][muted.clone()].fill(0.0);
    write(&folder, "in.wav", &channels, RATE as u32);
    folder.run("clean in.wav -o out.wav --strict");
    let tracks = folder.read_wav("out.wav");
    assert!(peak(&tracks[2][frames(9.2..12.6)]) < 1e-4);
    assert_clean(&tracks[0][muted.clone()], &truth[0][muted], 20.0);
}

#[test]
fn recorders_are_brought_to_the_first_ones_timeline() {
    let (folder, [channels, truth]) = (Folder::new(), talk(7, 3, 40));
    write_each(&folder, &vec![channels[0][frames(2.0..40.0)].to_vec()]);
    let late = rerecorded(&channels[1], 12.0 * RATE, 1.0 / (1.0 + 190e-6));
    write(&folder, "late.wav", &vec![late], 8000);
    let early = rerecorded(&channels[2], 0.0, RATE / 11_025.0 / (1.0 - 5e-6));
    write(&folder, "early.wav", &vec![early], 11_025);
    let summary = folder.json("clean a.wav late.wav early.wav -o out/ --strict");
    let notes = summary["notes"].to_string();
    for phrase in [
        "late.wav starts 10.00",
        "early.wav starts 2.00",
        "from 11025 Hz to 8000 Hz",
        "2.0 s of early.wav lie before or after",
    ] {
        assert!(notes.contains(phrase), "{phrase}: {notes}");
    }
    let drifts = notes.split("its clock runs ").skip(1);
    let drifts = Vec::from_iter(drifts.map(|rest| rest.split_once(" ppm ").unwrap()));
    for ((found, rest), (ppm, way)) in drifts.iter().zip([(190.0, "fast"), (5.0, "slow")]) {
        assert!(
            (found.parse::<f64>().unwrap() - ppm).abs() < 0.35 && rest.starts_with(way),
            "{notes}"
        );
    }
    let tracks = ["a", "late", "early"]
        .map(|name| folder.read_wav(&format!("out/{name}_clean.wav")).remove(0));
    for (track, truth) in tracks.iter().zip(&truth) {
        assert_clean(&track[frames(11.0..37.0)], &truth[frames(13.0..39.0)], 22.0);
    }
    // Before the late recorder runs, the third person still goes from the first one's track.
    assert!(peak(&tracks[1][frames(0.0..9.8)]) < 1e-4);
    assert!(power(&tracks[0][frames(4.5..5.8)]) < 0.1 * power(&channels[0][frames(6.5..7.8)]));
}

#[test]
fn a_clock_that_wanders_is_followed_through_a_long_recording() {
    let (folder, [channels, _]) = (Folder::new(), talk(8, 2, 420));
    // The second recorder takes a sample more each minute from the fourth on: 2 ppm.
    let mut other = channels[1].clone();
    for minute in [6.5, 5.5, 4.5, 3.5] {
        other.insert((60.0 * minute * RATE) as usize, 0.0);
    }
    write_each(&folder, &vec![channels[0].clone(), other]);
    folder.run("clean a.wav b.wav --remove none -o both.wav");
    let aligned = folder.read_wav("both.wav").remove(1);
    for seconds in [20.0..40.0, 120.0..140.0, 350.0..370.0] {
        assert_clean(
            &aligned[frames(seconds.clone())],
            &channels[1][frames(seconds)],
            6.0,
        );
    }
}

#[test]
fn a_recorder_on_the_same_clock_is_moved_and_not_resampled() {
    let (folder, [channels, _]) = (Folder::new(), talk(9, 2, 20));
    write_each(
        &folder,
        &vec![channels[0].clone(), channels[1][frames(3.0..18.0)].to_vec()],
    );
    let summary = folder.json("clean a.wav b.wav --remove none -o out/");
    assert!(message(&summary, "aligned").contains("not resampled"));
    assert!(
        folder.read_wav("out/b_clean.wav")[0][frames(3.0..18.0)] == folder.read_wav("b.wav")[0]
    );
}

#[test]
fn what_holds_no_bleed_is_refused_by_name() {
    let (folder, [ours, _], [theirs, _]) = (Folder::new(), talk(10, 2, 12), talk(11, 2, 12));
    write_each(
        &folder,
        &vec![
            ours[0].clone(),
            theirs[1][9000..].to_vec(),
            theirs[1].clone(),
        ],
    );
    for command in [
        "clean a.wav b.wav",
        "separate a.wav b.wav",
        "clean a.wav c.wav",
    ] {
        folder.fails(
            &format!("{command} -o out/"),
            1,
            &[".wav shares no sound with a.wav"],
        );
    }
    let [array, _] = meeting(&mut rng(1), &[0.05, 0.05], 2, RATE, 4.0);
    write(&folder, "array.wav", &array, 8000);
    folder.fails("clean array.wav -o out/", 1, &["a talker each", "--remove"]);
    assert!(!folder.path("out").exists());
}

#[test]
fn a_loudspeaker_goes_from_the_microphone_and_its_feed_stays() {
    let (folder, [channels, truth]) = (Folder::new(), talk(12, 2, 20));
    let echo = Vec::from_iter(
        channels[0]
            .iter()
            .zip(&truth[0])
            .map(|(heard, own)| 4.0 * (heard - own)),
    );
    for lag in [0, 4000, -2000i64] {
        let late = |t: usize| echo.get((t as i64 - lag) as usize).unwrap_or(&0.0);
        let microphone = Vec::from_iter((0..echo.len()).map(|t| truth[0][t] + late(t)));
        write(
            &folder,
            "call.wav",
            &vec![microphone.clone(), truth[1].clone()],
            8000,
        );
        folder.run("clean call.wav --like 2 -o out.wav --force");
        let cleaned = folder.read_wav("out.wav");
        assert_clean(&cleaned[0], &truth[0], snr(&microphone, &truth[0]) + 20.0);
        assert!(cleaned[1] == folder.read_wav("call.wav")[1]);
    }
}

#[test]
fn mono_inputs_give_a_file_each_under_any_selection() {
    let (folder, [channels, _]) = (
        Folder::new(),
        meeting(&mut rng(2), &[0.05, 0.05], 3, RATE, 4.0),
    );
    write_each(&folder, &channels);
    for output in ["out/", "all.wav"] {
        folder.run(&format!(
            "clean a.wav b.wav c.wav --channels 1,3 --remove 1 -o {output}"
        ));
    }
    for (row, name) in folder.read_wav("all.wav").iter().zip(["a", "b", "c"]) {
        assert_clean(
            &folder.read_wav(&format!("out/{name}_clean.wav"))[0],
            row,
            80.0,
        );
    }
    assert!(folder.read("out/b_clean.wav") == folder.read("b.wav"));
}

#[test]
fn live_microphones_lose_their_bleed_once_both_have_spoken() {
    let (folder, [microphones, voices]) = (Folder::new(), talk(1, 2, 20));
    write(&folder, "in.wav", &microphones, RATE as u32);
    let mut piped = folder.ica("clean - --live -o out.wav --strict");
    piped.write_stdin(folder.read("in.wav")).assert().success();
    let late = frames(10.0..20.0);
    for ((track, heard), voice) in folder
        .read_wav("out.wav")
        .iter()
        .zip(&microphones)
        .zip(&voices)
    {
        let voice = &voice[late.clone()];
        assert_clean(
            &track[late.clone()],
            voice,
            snr(&heard[late.clone()], voice) + 6.0,
        );
    }
}
