//! Recordings with delays and echoes.

use serde_json::{Value, json};

use crate::acoustics::{meeting, rerecorded};
use crate::support::*;

/// Separates `channels` with these options, and returns the summary and the sources.
fn separate(folder: &Folder, channels: &Rows, rate: u32, options: &str) -> (Value, Rows) {
    folder.write_wav("in.wav", channels, rate);
    let summary = folder.json(&format!("separate in.wav -o out.wav --force {options}"));
    (summary, folder.read_wav("out.wav"))
}

#[test]
fn voices_come_out_unasked_as_the_first_microphone_heard_them() {
    let folder = Folder::new();
    folder.take(&fixture("room.wav"));
    let summary = folder.json("separate room.wav -o out.wav --strict");
    assert_eq!(summary["method"], "room");
    assert!(
        finding(&summary, "method").unwrap()["message"]
            .to_string()
            .contains("delays")
    );

    let (sources, first) = (folder.read_wav("out.wav"), &folder.read_wav("room.wav")[0]);
    assert_separated(&sources, &read_wav(&fixture("room_truth.wav")), 10.0);
    assert_eq!(sources[0].len(), first.len());
    let rest: Vec<f64> = (0..first.len())
        .map(|t| first[t] - sources[0][t] - sources[1][t])
        .collect();
    assert!(covariance(&rest, &rest) < 0.01 * covariance(first, first));
}

#[test]
fn any_rate_and_number_of_microphones_will_do() {
    for (voices, microphones, rate, seconds) in [
        (2, 2, 96_000, 2.0),
        (3, 3, 8000, 8.0),
        (2, 8, 8000, 3.0),
        (2, 2, 44_100, 1.0),
    ] {
        let [channels, truth] = meeting(
            &mut rng(2),
            &vec![1.0; voices],
            microphones,
            rate.into(),
            seconds,
        );
        let (_, sources) = separate(&Folder::new(), &channels, rate, "");
        assert_eq!(
            sources.len(),
            voices,
            "{microphones} microphones at {rate} Hz"
        );
        assert_separated(&sources, &truth, if seconds < 2.0 { 3.0 } else { 7.0 });
    }
}

#[test]
fn a_large_array_is_separated_and_cleaned_in_every_channel() {
    let folder = Folder::new();
    let [channels, truth] = meeting(&mut rng(7), &[1.0, 1.0], 32, 8000.0, 5.0);
    let (summary, sources) = separate(&folder, &channels, 8000, "");
    assert_eq!(
        (summary["method"].as_str(), sources.len()),
        (Some("room"), 2)
    );
    assert_separated(&sources, &truth, 12.0);
    folder.run("clean in.wav --remove 1,2 -o rest.wav");
    for (rest, heard) in folder
        .read_wav("rest.wav")
        .iter()
        .zip(&folder.read_wav("in.wav"))
    {
        assert!(covariance(rest, rest) < 0.05 * covariance(heard, heard));
    }
}

#[test]
fn a_model_keeps_the_band_that_its_recording_lacked() {
    let folder = Folder::new();
    let [low, _] = meeting(&mut rng(8), &[1.0, 1.0], 2, 8000.0, 3.0);
    let channels = low.iter().map(|row| rerecorded(row, 0.0, 0.25)).collect();
    folder.write_wav("in.wav", &channels, 32_000);
    let model: Value = serde_json::from_slice(&folder.ica("fit in.wav").unwrap().stdout).unwrap();
    // Base64 of 2 × 2 complex floats for each bin.
    let bytes = model["unmixing"]["values"].as_str().unwrap().len() / 4 * 3;
    assert_eq!(
        Some((bytes / 32) as u64),
        model["window"].as_u64().map(|window| window / 2)
    );
}

#[test]
fn a_source_comes_out_as_a_microphone_that_hears_it_much_louder() {
    let folder = Folder::new();
    let [mut channels, _] = meeting(&mut rng(9), &[1.0, 1.0], 2, 8000.0, 5.0);
    channels[0].iter_mut().for_each(|x| *x /= 10.0);
    let sources = separate(&folder, &channels, 8000, "").1;
    let loud = &folder.read_wav("in.wav")[1];
    let rest = Vec::from_iter((0..loud.len()).map(|t| loud[t] - sources[0][t] - sources[1][t]));
    assert!(covariance(&rest, &rest) < 0.01 * covariance(loud, loud));
}

#[test]
fn spare_microphones_count_a_quiet_talker_unless_told_otherwise() {
    let folder = Folder::new();
    let [channels, truth] = meeting(&mut rng(3), &[1.0, 0.178], 4, 8000.0, 8.0);
    let (summary, sources) = separate(&folder, &channels, 8000, "");
    assert_eq!(sources.len(), 2);
    assert_separated(&sources, &truth, 10.0);
    assert!(finding(&summary, "source_count").is_some());
    assert_eq!(separate(&folder, &channels, 8000, "-n 3").1.len(), 3);
    folder.fails("fit in.wav --method room -n 5", 1, &["at most 4 sources"]);
}

#[test]
fn one_talker_is_one_source_at_any_number_of_microphones() {
    for (seed, microphones) in (0..).zip([2, 3, 4, 6, 8]) {
        let [channels, _] = meeting(&mut rng(seed), &[1.0], microphones, 8000.0, 3.0);
        let (_, sources) = separate(&Folder::new(), &channels, 8000, "");
        assert_eq!(sources.len(), 1, "{microphones} microphones");
    }
}

#[test]
fn a_loud_fan_is_a_source_and_diffuse_noise_is_not() {
    let [talker, _] = meeting(&mut rng(1), &[1.0], 3, 8000.0, 5.0);
    let level = covariance(&talker[0], &talker[0]).sqrt();
    let hiss = with_noise(
        &mut rng(2),
        &vec![vec![0.0; talker[0].len() + 9]; 3],
        |_| level,
    );
    for (is_diffuse, count) in [(false, 2), (true, 1)] {
        let heard = |(microphone, voice): (usize, &Vec<f64>)| {
            let noise = if is_diffuse {
                &hiss[microphone]
            } else {
                &hiss[0][4 * microphone..]
            };
            voice.iter().zip(noise).map(|(a, b)| a + 0.5 * b).collect()
        };
        let channels = talker.iter().enumerate().map(heard).collect();
        assert_eq!(separate(&Folder::new(), &channels, 8000, "").1.len(), count);
    }
}

#[test]
#[ignore = "needs ICA_DATA"]
fn one_real_talker_in_noise_is_one_source() {
    let folder = Folder::new();
    folder.take(&real("rooms/array_5ch_noisy.wav"));
    folder.run("separate array_5ch_noisy.wav -o out.wav");
    assert_eq!(folder.read_wav("out.wav").len(), 1);
}

#[test]
fn panned_voices_stay_with_the_linear_method_and_one_delay_does_not() {
    let folder = Folder::new();
    for seed in 0..4 {
        let [_, voices] = meeting(&mut rng(seed), &[1.0, 1.0], 1, 16_000.0, 1.0);
        let mut panned = mix(&mut rng(seed), &voices, 2);
        assert_eq!(
            separate(&folder, &panned, 16_000, "").0["method"],
            "entropy"
        );
        panned[1].rotate_right(1);
        assert_eq!(separate(&folder, &panned, 16_000, "").0["method"], "room");
    }
}

#[test]
fn dead_and_copied_microphones_stay_out_of_the_fit() {
    let [live, truth] = meeting(&mut rng(4), &[1.0, 1.0], 2, 8000.0, 5.0);
    let halved = live[0].iter().map(|x| x / 2.0).collect();
    let channels = vec![
        vec![0.0; live[0].len()],
        live[0].clone(),
        halved,
        live[1].clone(),
    ];
    let (summary, sources) = separate(&Folder::new(), &channels, 8000, "");
    assert_eq!(sources.len(), 2);
    assert_separated(&sources, &truth, 10.0);
    for (code, name) in [
        ("dead_microphone", "channel_1"),
        ("copied_microphone", "channel_3"),
    ] {
        assert!(
            finding(&summary, code).unwrap()["message"]
                .to_string()
                .contains(name)
        );
    }
}

#[test]
fn what_cannot_be_separated_is_refused_with_the_reason() {
    let folder = Folder::new();
    let [channels, _] = meeting(&mut rng(5), &[1.0, 1.0], 2, 8000.0, 1.0);
    let (sound, silence) = (&channels[0], &vec![0.0; 8000]);
    for (rows, reason) in [
        (vec![silence.clone(), silence.clone()], "is silent"),
        (vec![sound.clone(), silence.clone()], "channel_2 is silent"),
        (vec![sound.clone(), sound.clone()], "channel_2 only repeats"),
        (vec![sound.clone(); 33], "2 to 32 microphones"),
        (
            channels.iter().map(|row| row[..3000].to_vec()).collect(),
            "Record for longer",
        ),
    ] {
        folder.write_wav("in.wav", &rows, 8000);
        folder.fails("fit in.wav --method room", 1, &[reason]);
    }
    folder.write_csv("in.csv", &channels);
    folder.fails("fit in.csv --method room", 1, &["--rate"]);
}

#[test]
fn a_long_recording_that_is_mostly_silence_is_fitted_on_its_sound() {
    let padded = |rows: Rows| -> Rows {
        let pad = |row: Vec<f64>| [vec![0.0; 700_000], row, vec![0.0; 200_000]].concat();
        rows.into_iter().map(pad).collect()
    };
    let [channels, truth] = meeting(&mut rng(6), &[1.0, 1.0], 2, 8000.0, 10.0).map(padded);
    assert_separated(
        &separate(&Folder::new(), &channels, 8000, "").1,
        &truth,
        12.0,
    );
}

#[test]
fn a_saved_model_streams_what_separate_wrote_on_any_number_of_threads() {
    let folder = Folder::new();
    folder.take(&fixture("room.wav"));
    folder.run("separate room.wav -o whole.wav --threads 1");
    folder.run("fit room.wav -o model.json --threads 3");
    let mut piped = folder.ica("transform -m model.json - -o piped.wav");
    piped
        .write_stdin(folder.read("room.wav"))
        .assert()
        .success();
    assert!(folder.read_wav("piped.wav") == folder.read_wav("whole.wav"));
}

#[test]
fn a_damaged_model_is_refused() {
    let folder = Folder::new();
    folder.take(&fixture("room.wav"));
    let model: Value = serde_json::from_slice(&folder.ica("fit room.wav").unwrap().stdout).unwrap();
    assert_eq!(model["kind"], "room");
    for (field, value, phrase) in [
        ("/window", json!(64), "`window`"),
        ("/window", json!(1u64 << 40), "`window`"),
        ("/reference", json!(2), "`reference`"),
        ("/gains", json!([1]), "`gains`"),
        ("/mixing/rows", json!(1), "`mixing`"),
        ("/unmixing/columns", json!(0), "whole matrices"),
        ("/leakage/values", json!(""), "whole matrices"),
    ] {
        let mut damaged = model.clone();
        *damaged.pointer_mut(field).unwrap() = value;
        folder.write("model.json", damaged.to_string());
        folder.fails(
            "transform -m model.json room.wav -o out.wav",
            1,
            &["damaged", phrase],
        );
    }
}

#[test]
#[ignore = "needs ICA_DATA"]
fn two_voices_recorded_in_a_real_room_are_parted() {
    let folder = Folder::new();
    folder.take(&real("rooms/sisec_2x2_mix.wav"));
    folder.run("separate sisec_2x2_mix.wav -o out.wav --strict");
    let image = |n: u8| read_wav(&real(&format!("rooms/sisec_2x2_image{n}.wav"))).swap_remove(0);
    assert_separated(&folder.read_wav("out.wav"), &vec![image(1), image(2)], 14.0);
}

#[test]
fn dereverb_takes_the_echoes_off_one_voice_or_two() {
    use rand::RngExt;
    for (pitches, microphones) in [(&[120.0][..], 2), (&[120.0, 210.0], 4)] {
        let (folder, mut rng) = (Folder::new(), rng(5));
        let speak = |pitch: &f64| crate::acoustics::voice(&mut rng, *pitch, 8000.0, 15.0);
        let dry: Rows = pitches.iter().map(speak).collect();
        let mut channels = vec![vec![0.0; dry[0].len()]; microphones];
        let mut echoes = vec![channels[0].clone(); dry.len()];
        for (microphone, channel) in channels.iter_mut().enumerate() {
            for (seat, voice) in dry.iter().enumerate() {
                let mut paths = vec![(microphone * (1 + 2 * seat), 1.0)];
                paths.extend(
                    (0..20).map(|_| (rng.random_range(600..1600), rng.random_range(-0.2..0.2))),
                );
                for (lag, gain) in paths {
                    let pairs = channel[lag..].iter_mut().zip(voice);
                    pairs.for_each(|(sum, x)| *sum += 0.03 * gain * x);
                    if microphone == 0 && lag > 0 {
                        let pairs = echoes[seat][lag..].iter_mut().zip(voice);
                        pairs.for_each(|(sum, x)| *sum += gain * x);
                    }
                }
            }
        }
        let count = format!("-n {}", dry.len());
        // For each voice, how much of the echoes at the first microphone comes with it.
        let echoes_left = |found: &Rows| -> Vec<f64> {
            let share = |y: &[f64], part: &[f64]| covariance(y, part) / covariance(part, part);
            let left = |(voice, echo): (&Vec<f64>, &Vec<f64>)| {
                let fit = |y: &&Vec<f64>| correlation(y, voice).abs();
                let own = found
                    .iter()
                    .max_by(|a, b| fit(a).total_cmp(&fit(b)))
                    .unwrap();
                (share(own, echo) / share(own, voice)).abs()
            };
            dry.iter().zip(&echoes).map(left).collect()
        };
        let wet = echoes_left(&separate(&folder, &channels, 8000, &count).1);
        assert!(wet.iter().all(|&share| share > 0.6), "{wet:?}");
        let found = separate(&folder, &channels, 8000, &format!("{count} --dereverb")).1;
        let left = echoes_left(&found);
        assert!(left.iter().all(|&share| share < 0.2), "{left:?}");

        folder.run(&format!("fit in.wav {count} --dereverb -o model.json"));
        folder.run("transform -m model.json in.wav -o again.wav --threads 1");
        assert!(folder.read("again.wav") == folder.read("out.wav"));
        for line in [
            "clean in.wav --remove 1",
            "separate in.wav --method fastica",
        ] {
            folder
                .ica(&format!("{line} --dereverb -o no.wav"))
                .assert()
                .code(2);
        }
    }
}
