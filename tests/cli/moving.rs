//! Sources that move: tracking, and `--live`.

use std::io::{Read, Write};
use std::process::Stdio;

use rand::RngExt;
use serde_json::Value;

use crate::support::*;

const RATE: usize = 8000;

/// Three sources that differ in spectrum, of which the first two turn by `angle` of the frame.
fn sensors(frames: usize, angle: impl Fn(usize) -> f64) -> [Rows; 2] {
    let mut sources = coloured(&mut rng(1), &[0.9, -0.8, 0.0], frames);
    for source in &mut sources {
        let deviation = covariance(source, source).sqrt();
        source.iter_mut().for_each(|s| *s /= 20.0 * deviation);
    }
    let mut turned = sources.clone();
    for t in 0..frames {
        let ((sine, cosine), a, b) = (angle(t).sin_cos(), sources[0][t], sources[1][t]);
        (turned[0][t], turned[1][t]) = (cosine * a - sine * b, sine * a + cosine * b);
    }
    let channel = |weights: [f64; 3]| {
        let value = |t: usize| (0..3).map(|s| weights[s] * turned[s][t]).sum();
        (0..frames).map(value).collect()
    };
    let mixing = [[1.0, 0.4, 0.3], [-0.3, 1.0, 0.5], [0.4, -0.5, 1.0]];
    [mixing.map(channel).to_vec(), sources]
}

/// Two microphones and two voices of syllables, one dull and one bright. `seats` gives each one's
/// delay to the second microphone at a frame, or none in a hush.
fn talkers(seconds: usize, seats: impl Fn(usize) -> Option<[usize; 2]>) -> [Rows; 2] {
    let (mut rng, frames) = (rng(2), seconds * RATE);
    let mut voices = coloured(&mut rng, &[0.7, 0.1], frames);
    for voice in &mut voices {
        for (index, syllable) in voice.chunks_mut(RATE / 5).enumerate() {
            let level = 0.04 * rng.random::<f64>().powi(2);
            for (t, s) in syllable.iter_mut().enumerate() {
                let envelope = (std::f64::consts::PI * (5 * t) as f64 / RATE as f64).sin();
                *s *= seats(index * RATE / 5).map_or(0.0, |_| level * envelope);
            }
        }
    }
    let far = |t: usize| {
        let delays = seats(t).unwrap_or([0, 0]);
        let heard = |v: usize| voices[v][(t + 4).saturating_sub(delays[v]).min(frames - 1)];
        0.9 * (heard(0) + heard(1))
    };
    let near = (0..frames).map(|t| voices[0][t] + voices[1][t]).collect();
    let channels = with_noise(
        &mut rng,
        &vec![near, (0..frames).map(far).collect()],
        |_| 1e-4,
    );
    [channels, voices]
}

fn part(rows: &Rows, frames: std::ops::Range<usize>) -> Rows {
    rows.iter()
        .map(|row| row[frames.clone()].to_vec())
        .collect()
}

fn separate(channels: &Rows, rate: usize, options: &str) -> (Value, Rows) {
    let folder = Folder::new();
    folder.write_wav("in.wav", channels, rate as u32);
    let summary = folder.json(&format!("separate in.wav -o out.wav {options}"));
    (summary, folder.read_wav("out.wav"))
}

/// The first time in the note about moves.
fn moved_at(summary: &Value) -> f64 {
    let message = finding(summary, "tracked").unwrap()["message"]
        .as_str()
        .unwrap();
    let times = message.split("moves at ").nth(1).unwrap();
    times.split([' ', '-']).next().unwrap().parse().unwrap()
}

fn slip(t: usize) -> f64 {
    if t < 11_000 { 0.0 } else { 0.6 }
}

#[test]
fn a_sensor_that_slips_is_followed_and_the_moment_is_told() {
    let [channels, truth] = sensors(30_000, slip);
    let (summary, sources) = separate(&channels, 250, "--strict");
    assert!((moved_at(&summary) - 44.0).abs() < 1.0, "{summary}");
    assert_separated(&part(&sources, 0..10_700), &part(&truth, 0..10_700), 25.0);
    assert_separated(&sources, &truth, 15.0);
    let (summary, sources) = separate(&channels, 250, "--track off");
    assert!(finding(&summary, "tracked").is_none());
    assert!(
        si_sdr(&sources, &truth)
            .iter()
            .any(|&decibels| decibels < 13.0)
    );
}

#[test]
fn sources_that_turn_slowly_keep_their_outputs_and_their_signs() {
    let [channels, truth] = sensors(40_000, |t| 1.5 * t as f64 / 40_000.0);
    assert_separated(&separate(&channels, 250, "").1, &truth, 17.0);
}

#[test]
fn a_pause_or_a_change_of_level_is_no_move() {
    let [_, truth] = sensors(30_000, |_| 0.0);
    for gains in [
        [1.0, 1.0, 1.0],
        [0.0, 1.0, 1.0],
        [4.0, 1.0, 1.0],
        [0.2, 0.2, 0.2],
    ] {
        let mut sources = truth.clone();
        for (source, gain) in sources.iter_mut().zip(gains) {
            source[12_000..].iter_mut().for_each(|s| *s *= gain);
        }
        let channels = with_noise(&mut rng(4), &mix(&mut rng(3), &sources, 3), |_| 1e-4);
        let [auto, off] = ["", "--track off"].map(|options| separate(&channels, 250, options).1);
        assert!(auto == off, "{gains:?}");
    }
}

#[test]
fn a_tracked_model_gives_the_same_bytes_again_and_warns_on_another_recording() {
    let (folder, [channels, _]) = (Folder::new(), sensors(30_000, slip));
    folder.write_wav("in.wav", &channels, 250);
    folder.write_wav("other.wav", &part(&channels, 0..20_000), 250);
    folder.run("separate in.wav -o first.wav --threads 1");
    folder.run("fit in.wav -o model.json");
    let mut piped = folder.ica("transform -m model.json - -o again.wav --strict");
    piped.write_stdin(folder.read("in.wav")).assert().success();
    assert!(folder.read("first.wav") == folder.read("again.wav"));
    let other = "transform -m model.json other.wav -o other_sources.wav --strict";
    folder.fails(other, 3, &["another recording", "--track off"]);
    let clean = "clean in.wav -m model.json --remove 1 -o clean.wav";
    folder.fails(clean, 1, &["sources that move", "--track off"]);
    folder.run("clean in.wav --remove 1 -o clean.wav");
}

#[test]
fn tracking_on_request_splits_a_still_recording_or_says_why_it_cannot() {
    let (folder, [channels, truth]) = (Folder::new(), sensors(12_000, |_| 0.0));
    let (summary, sources) = separate(&channels, 250, "--track on");
    assert!(finding(&summary, "tracked").is_some());
    assert_separated(&sources, &truth, 22.0);
    folder.write_wav("short.wav", &part(&channels, 0..1500), 250);
    folder.fails("fit short.wav -o m.json --track on", 1, &["at least"]);
    folder.fails(
        "fit short.wav -o m.json --track on --method noisy",
        2,
        &["--track on"],
    );
}

#[test]
fn a_talker_who_moves_is_followed_and_one_who_stays_is_not() {
    let [channels, truth] = talkers(24, |t| Some([if t < 14 * RATE { 1 } else { 3 }, 7]));
    let (summary, sources) = separate(&channels, RATE, "");
    assert!((moved_at(&summary) - 14.0).abs() < 1.0, "{summary}");
    assert_separated(&sources, &truth, 13.0);
    let (summary, _) = separate(&talkers(24, |_| Some([1, 7]))[0], RATE, "");
    assert!(finding(&summary, "tracked").is_none(), "{summary}");
}

#[test]
fn a_talker_who_changes_seats_and_comes_back_is_one_source_among_spare_microphones() {
    let seat = |t: usize| {
        if (12 * RATE..24 * RATE).contains(&t) {
            3
        } else {
            0
        }
    };
    let [mut channels, truth] = talkers(36, |t| Some([seat(t), 7]));
    let [more, _] = talkers(36, |t| Some([8 - 2 * seat(t), 5]));
    channels.extend(with_noise(&mut rng(9), &vec![more[1].clone()], |_| 1e-4));
    let (summary, sources) = separate(&channels, RATE, "");
    assert_eq!(sources.len(), 2, "{summary}");
    assert_separated(&sources, &truth, 13.0);
}

#[test]
fn a_clip_that_loops_has_not_moved() {
    let looped = |row: &Vec<f64>| Vec::from_iter(row.iter().cycle().take(2_000_000).copied());
    let channels = read_wav(&fixture("room.wav")).iter().map(looped).collect();
    let (summary, _) = separate(&channels, 16_000, "");
    assert!(finding(&summary, "tracked").is_none(), "{summary}");
}

#[test]
fn talkers_who_swap_seats_keep_their_outputs() {
    let [channels, truth] = talkers(24, |t| match t / RATE {
        ..9 => Some([1, 7]),
        9..11 => None,
        _ => Some([7, 1]),
    });
    let [still, voices] = talkers(24, |t| (!(9..11).contains(&(t / RATE))).then_some([1, 7]));
    let unmoved = si_sdr(&separate(&still, RATE, "").1, &voices);
    let worst = unmoved.into_iter().fold(f64::MAX, f64::min);
    let (_, sources) = separate(&channels, RATE, "");
    assert_separated(&sources, &truth, (worst - 2.0).max(10.0));
}

#[test]
#[ignore = "needs ICA_DATA"]
fn real_eeg_and_ecg_keep_one_model() {
    for name in [
        "eeg/eeglab_32ch.edf",
        "eeg/muse_n170.csv",
        "ecg/cinc2013_a06.edf",
    ] {
        let folder = Folder::new();
        folder
            .ica("fit -o model.json")
            .arg(real(name))
            .assert()
            .success();
        let model: Value = serde_json::from_slice(&folder.read("model.json")).unwrap();
        assert_eq!(model["kind"], "linear", "{name}");
    }
}

#[test]
fn live_sensors_are_separated_again_after_a_slip_and_a_dropout() {
    let [mut channels, truth] = sensors(30_000, slip);
    channels
        .iter_mut()
        .for_each(|row| row[18_000..22_000].fill(0.0));
    let (summary, sources) = separate(&channels, 250, "--live --strict");
    assert!(finding(&summary, "warm_up").is_some());
    let settled = |rows: &Rows| -> Rows {
        let kept =
            |row: &Vec<f64>| [&row[3000..11_000], &row[14_000..18_000], &row[22_000..]].concat();
        rows.iter().map(kept).collect()
    };
    assert_separated(&settled(&sources), &settled(&truth), 14.0);
}

#[test]
fn live_voices_are_separated_and_no_output_depends_on_input_64_ms_later() {
    let [channels, truth] = talkers(10, |_| Some([1, 7]));
    let (_, sources) = separate(&channels, RATE, "--live -n 2");
    let late = 4 * RATE..10 * RATE;
    assert_separated(&part(&sources, late.clone()), &part(&truth, late), 12.0);
    let folder = Folder::new();
    folder.write_wav("in.wav", &channels, RATE as u32);
    let whole = folder.read("in.wav");
    folder.write("cut.wav", &whole[..whole.len() - 4 * (10 * RATE - 36_543)]);
    folder.run("separate cut.wav -o out.wav --live -n 2 --threads 1");
    let cut = folder.read_wav("out.wav");
    let before = 0..36_543 - 64 * RATE / 1000;
    assert!(part(&cut, before.clone()) == part(&sources, before));
}

#[test]
fn a_model_gives_a_live_run_its_start_and_its_order() {
    let cases = [
        (talkers(8, |_| Some([1, 7])), RATE),
        (sensors(6000, |_| 0.0), 250),
    ];
    for ([channels, _], rate) in cases {
        let folder = Folder::new();
        folder.write_wav("in.wav", &channels, rate as u32);
        folder.run("fit in.wav -o model.json");
        folder.run("transform -m model.json in.wav -o fixed.wav");
        folder.run("separate --live -m model.json in.wav -o live.wav --strict");
        let [fixed, live] = ["fixed.wav", "live.wav"].map(|name| folder.read_wav(name));
        for (fixed, live) in fixed.iter().zip(&live) {
            for frames in [0..rate, live.len() - rate..live.len()] {
                assert!(
                    correlation(&fixed[frames.clone()], &live[frames]) > 0.9,
                    "{rate}"
                );
            }
        }
    }
}

#[test]
fn a_live_pipe_answers_before_it_ends_with_the_bytes_that_a_file_gives() {
    let (folder, [channels, _]) = (Folder::new(), talkers(3, |_| Some([1, 7])));
    let frame = |t: usize| {
        channels
            .iter()
            .flat_map(move |row| (row[t] as f32).to_le_bytes())
    };
    let raw: Vec<u8> = (0..3 * RATE).flat_map(frame).collect();
    folder.write("in.raw", &raw);
    let options = "--live --raw f32le:2 --rate 8000 --method room -n 2 --format csv";
    folder.run(&format!("separate in.raw {options} -o file.csv"));
    let mut command = folder.shell(&format!("ica separate - {options}"));
    let mut child = (command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let (heard, wait) = std::sync::mpsc::channel();
    let writer = std::thread::spawn(move || {
        let (first, rest) = raw.split_at(raw.len() / 2);
        first
            .chunks(1001)
            .for_each(|piece| input.write_all(piece).unwrap());
        wait.recv().unwrap();
        input.write_all(rest).unwrap();
    });
    let mut bytes = vec![0; 4096];
    output.read_exact(&mut bytes).unwrap();
    heard.send(()).unwrap();
    output.read_to_end(&mut bytes).unwrap();
    writer.join().unwrap();
    assert!(child.wait().unwrap().success());
    assert!(bytes == folder.read("file.csv"));
}

#[test]
fn a_live_run_says_what_it_cannot_do() {
    let folder = Folder::new();
    folder.write_wav("silent.wav", &vec![vec![0.0; 3 * RATE]; 2], RATE as u32);
    folder.fails(
        "separate silent.wav --live -o out.wav --strict",
        3,
        &["no fit took over"],
    );
    folder.fails(
        "separate silent.wav --live -n 3 -o a.wav",
        1,
        &["more sources than channels"],
    );
    folder.fails("separate silent.wav --live -o a.edf", 2, &["--live", "csv"]);
    folder.fails("separate silent.wav -m model.json -o a.wav", 2, &["--live"]);
}

#[test]
fn the_library_gives_the_live_sources_that_the_command_does() {
    let (folder, [channels, _]) = (Folder::new(), sensors(3000, |_| 0.0));
    folder.write_wav("in.wav", &channels, 250);
    folder.run("separate in.wav --live -o out.wav");
    let mut live = ica::Live::new(3, 250.0, false, &ica::Options::default(), None).unwrap();
    let (channels, mut first) = (folder.read_wav("in.wav"), Vec::new());
    for start in (0..3000).step_by(30) {
        first.extend(
            live.push(&part(&channels, start..start + 30))
                .swap_remove(0),
        );
    }
    first.extend(live.finish().0.swap_remove(0));
    assert!(first == folder.read_wav("out.wav")[0]);
}

#[test]
fn a_live_cleaning_keeps_the_source_that_a_live_separation_gives_that_number() {
    let cases = [
        (talkers(8, |_| Some([1, 7])), RATE, "-n 2"),
        (sensors(6000, |_| 0.0), 250, ""),
    ];
    for ([channels, _], rate, count) in cases {
        let folder = Folder::new();
        folder.write_wav("in.wav", &channels, rate as u32);
        folder.run(&format!("separate in.wav --live {count} -o sources.wav"));
        folder.run(&format!("clean in.wav --live {count} --keep 2 -o kept.wav"));
        let late = channels[0].len() / 2..channels[0].len();
        let [sources, kept] =
            ["sources.wav", "kept.wav"].map(|name| part(&folder.read_wav(name), late.clone()));
        assert!(correlation(&sources[1], &kept[0]).abs() > 0.95, "{rate}");
    }
}
