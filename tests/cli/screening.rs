//! Recordings that ruin a careless fit must come out right with no options, by every method.

use std::f64::consts::TAU;

use rand::RngExt;
use rand_distr::StandardNormal;
use serde_json::Value;

use crate::support::*;

const FRAMES: usize = 8000;

/// Three sources that differ in shape and in spectrum, so that every method can part them.
fn sources(seed: u64) -> Rows {
    let mut sources = easy_sources(&mut rng(seed), 3, FRAMES);
    for (source, hold) in sources.iter_mut().zip([1, 2, 5]) {
        (0..FRAMES).for_each(|t| source[t] = source[t - t % hold]);
    }
    sources
}

/// Checks that each method finds just `sources`, apart from the frames in `spoilt`.
#[track_caller]
fn all_separate(channels: &Rows, sources: &Rows, spoilt: &[usize]) -> Value {
    let folder = Folder::new();
    folder.write_csv("mix.csv", channels);
    let sound = |rows: &Rows| -> Rows {
        let frames = || (0..rows[0].len()).filter(|frame| !spoilt.contains(frame));
        rows.iter()
            .map(|row| frames().map(|frame| row[frame]).collect())
            .collect()
    };
    let summaries = ["entropy", "fastica", "infomax", "jade", "sobi"].map(|method| {
        let summary = folder.json(&format!(
            "separate mix.csv -o out.csv --force --strict --method {method}"
        ));
        let found = folder.read_sources("out.csv");
        assert_eq!(
            (found.len(), found[0].len()),
            (sources.len(), sources[0].len()),
            "{method}"
        );
        assert_separated(&sound(&found), &sound(sources), 17.0);
        summary
    });
    summaries[0].clone()
}

fn message<'a>(summary: &'a Value, code: &str) -> &'a str {
    finding(summary, code).unwrap_or_else(|| panic!("no {code} in {summary}"))["message"]
        .as_str()
        .unwrap()
}

#[test]
fn an_average_reference_has_one_source_fewer_however_it_is_rounded() {
    let sources = sources(1);
    let channels = mix(&mut rng(2), &sources, 4);
    let average: Vec<f64> = (0..FRAMES)
        .map(|t| channels.iter().map(|c| c[t]).sum::<f64>() / 4.0)
        .collect();
    let roundings: [fn(f64) -> f64; 5] = [
        |x| x,
        |x| f64::from(x as f32),
        |x| (x * 1000.0).round() / 1000.0,
        f64::round,
        |x| format!("{x:.3e}").parse().unwrap(),
    ];
    for round in roundings {
        let referenced = |channel: &Vec<f64>| {
            channel
                .iter()
                .zip(&average)
                .map(|(x, a)| round(40.0 * (x - a)))
                .collect()
        };
        let summary = all_separate(&channels.iter().map(referenced).collect(), &sources, &[]);
        assert!(message(&summary, "dependent_channels").contains("rank 3"));
    }
}

#[test]
fn flat_and_duplicated_channels_lower_the_count() {
    let sources = sources(3);
    let mut channels = mix(&mut rng(4), &sources, 3);
    channels.insert(1, vec![0.1; FRAMES]);
    channels.push(channels[0].clone());
    let summary = all_separate(&channels, &sources, &[]);
    assert!(message(&summary, "flat_channels").ends_with("a2"));
    assert!(message(&summary, "dependent_channels").contains("4 channels have rank 3"));
}

#[test]
fn units_offsets_and_faint_sources_do_not_matter() {
    let sources = sources(5);
    let mut faint = sources.clone();
    faint[1].iter_mut().for_each(|x| *x *= 1e-4);
    let mut channels = mix(&mut rng(6), &faint, 3);
    for (channel, (unit, offset)) in channels
        .iter_mut()
        .zip([(1e-6, 0.0), (1.0, 1e6), (1e6, -1e6)])
    {
        channel.iter_mut().for_each(|x| *x = (*x + offset) * unit);
    }
    all_separate(&channels, &sources, &[]);
}

#[test]
fn glitches_are_left_out_reported_and_still_transformed() {
    let sources = sources(7);
    let spoilt = [0, 2500, 7000];
    let kinds: [fn(usize, usize) -> Option<f64>; 4] = [
        |channel, glitch| Some(300.0 * ((1 + 2 * channel + 3 * glitch * channel) as f64).sin()),
        |channel, _| (channel == 1).then_some(1e5),
        |_, _| Some(-9999.0),
        |channel, glitch| (channel == glitch).then_some(1e14),
    ];
    for kind in kinds {
        let mut channels = mix(&mut rng(8), &sources, 3);
        for (index, channel) in channels.iter_mut().enumerate() {
            for (glitch, &frame) in spoilt.iter().enumerate() {
                channel[frame] = kind(index, glitch).unwrap_or(channel[frame]);
            }
        }
        let summary = all_separate(&channels, &sources, &spoilt);
        assert!(message(&summary, "glitches").contains("samples 0, 2500 and 7000"));
    }
}

#[test]
fn a_source_of_rare_clicks_is_not_taken_for_glitches() {
    for (clicks, floor) in [(12, 0.0), (12, 0.003), (12, 0.05), (2, 0.0)] {
        let (mut sources, mut rng) = (sources(9), rng(10));
        sources[0].iter_mut().for_each(|x| *x *= floor);
        (0..clicks)
            .for_each(|_| sources[0][rng.random_range(0..FRAMES)] = rng.random_range(20.0..40.0));
        let summary = all_separate(&mix(&mut rng, &sources, 3), &sources, &[]);
        assert_eq!(finding(&summary, "glitches"), None);
    }
}

#[test]
fn drifting_electrodes_are_fitted_high_passed() {
    let sources = sources(11);
    let (steady, mut rng) = (mix(&mut rng(12), &sources, 3), rng(13));
    let mut drifting = steady.clone();
    for channel in &mut drifting {
        let (mut speed, mut drift) = (0.0, 0.0);
        for x in channel {
            speed = 0.999 * speed + 1e-3 * rng.sample::<f64, _>(StandardNormal);
            drift += speed;
            *x += drift;
        }
    }
    let folder = Folder::new();
    folder.write_csv("steady.csv", &steady);
    folder.write_csv("drifting.csv", &drifting);
    let sources_with = |options: &str| {
        let summary = folder.json(&format!("fit drifting.csv -o m.json --force {options}"));
        folder.run("transform -m m.json steady.csv -o out.csv --force");
        (
            finding(&summary, "highpass").is_some(),
            folder.read_sources("out.csv"),
        )
    };
    for method in ["entropy", "fastica", "infomax", "jade", "sobi"] {
        let (filtered, found) = sources_with(&format!("--method {method}"));
        assert!(filtered);
        assert_separated(&found, &sources, 17.0);
    }
    assert!(!sources_with("--highpass 0").0);
}

#[test]
fn the_textbook_slow_waves_are_not_taken_for_drift() {
    for noise in [0.0, 0.2] {
        let waves: [fn(f64) -> f64; 3] = [
            |t| (2.0 * t).sin(),
            |t| (3.0 * t).sin().signum(),
            |t| 2.0 * t.fract() - 1.0,
        ];
        let mut rng = rng(14);
        let mut sample = |wave: fn(f64) -> f64| {
            (0..2000)
                .map(|n| wave(f64::from(n) / 250.0) + noise * rng.sample::<f64, _>(StandardNormal))
                .collect()
        };
        let sources: Rows = waves.into_iter().map(&mut sample).collect();
        let summary = all_separate(&mix(&mut rng, &sources, 3), &sources, &[]);
        assert_eq!(finding(&summary, "highpass"), None);
    }
}

#[test]
fn a_ramp_or_a_single_slow_cycle_is_still_a_source() {
    let slow: [fn(f64) -> f64; 2] = [|t| 3.0 * t, |t| (TAU * t).sin()];
    for wave in slow {
        let mut sources = sources(15);
        sources[2] = (0..FRAMES)
            .map(|n| wave(n as f64 / FRAMES as f64))
            .collect();
        all_separate(&mix(&mut rng(16), &sources, 3), &sources, &[]);
    }
}

#[test]
fn copies_of_one_signal_cannot_be_separated() {
    let folder = Folder::new();
    let signal = sources(17).remove(0);
    folder.write_csv("twins.csv", &vec![signal.clone(), signal.clone()]);
    folder.fails("fit twins.csv", 1, &["twins.csv", "copies of one signal"]);
    folder.write_csv("dead.csv", &vec![signal, vec![0.0; FRAMES]]);
    folder.fails("fit dead.csv", 1, &["only one channel varies", "a2"]);
}

fn fit_real(name: &str, options: &[&str]) -> Value {
    let done = Folder::new()
        .ica("fit -o m.json --json")
        .arg(real(name))
        .args(options)
        .assert()
        .success();
    serde_json::from_slice(&done.get_output().stdout).unwrap()
}

/// Whether some source with at least this kurtosis is strongest in one of `channels`.
fn has_source(summary: &Value, channels: &[&str], kurtosis: f64) -> bool {
    summary["sources"].as_array().unwrap().iter().any(|source| {
        let strongest = source["strongest_channels"][0].as_str().unwrap();
        channels.contains(&strongest) && source["kurtosis"].as_f64().unwrap() > kurtosis
    })
}

#[test]
#[ignore = "needs ICA_DATA"]
fn real_recordings_show_their_rank_glitches_and_blinks() {
    let leads = fit_real("ecg/ptb_s0010_12lead.csv", &[]);
    assert_eq!(leads["sources"].as_array().unwrap().len(), 8);

    let emotiv = fit_real("eeg/emotiv_eye_state.csv", &[]);
    assert!(message(&emotiv, "glitches").contains("898, 10386, 11509 and 13179"));
    assert!(has_source(&emotiv, &["AF3", "F7", "AF4"], 5.0), "{emotiv}");

    let openbci = fit_real("eeg/openbci_v6_blinks.txt", &["--channels", "EXG*"]);
    assert!(message(&openbci, "highpass").contains("1 Hz"));
    assert!(
        has_source(&openbci, &["EXG Channel 0", "EXG Channel 1"], 10.0),
        "{openbci}"
    );
}

#[test]
fn a_long_quiet_lead_in_does_not_spoil_the_sound_after_it() {
    let sources = read_wav(&fixture("mix_truth.wav"));
    let sound = read_wav(&fixture("mix.wav"));
    let folder = Folder::new();
    for (lead, hiss) in [
        (150_000, 1e-4),
        (150_000, 3e-3),
        (150_000, 0.04),
        (500_000, 1e-3),
        (150_000, 0.0),
    ] {
        let noise = coloured(&mut rng(18), &[0.0; 3], lead);
        let join = |(noise, sound): (&Vec<f64>, &Vec<f64>)| {
            noise
                .iter()
                .map(|x| hiss * x)
                .chain(sound.iter().copied())
                .collect()
        };
        folder.write_wav(
            "mix.wav",
            &noise.iter().zip(&sound).map(join).collect(),
            16_000,
        );
        let summary = folder.json("separate mix.wav -o out.wav --force");
        assert_eq!(finding(&summary, "glitches"), None);
        let found: Rows = folder
            .read_wav("out.wav")
            .iter()
            .map(|row| row[lead..].to_vec())
            .collect();
        assert_separated(&found, &sources, if hiss < 0.01 { 45.0 } else { 35.0 });
    }
}

#[test]
fn coarse_steps_are_not_taken_for_modes() {
    let peaked = |source: Vec<f64>| source.iter().map(|x| x * x.abs()).collect();
    let sources: Rows = coloured(&mut rng(19), &[0.0; 2], 40_000)
        .into_iter()
        .map(peaked)
        .collect();
    let blend = |a: f64, b: f64| {
        sources[0]
            .iter()
            .zip(&sources[1])
            .map(|(x, y)| (a * x + b * y).round())
            .collect()
    };
    let folder = Folder::new();
    folder.write_csv("mix.csv", &vec![blend(1.0, 0.6), blend(-0.5, 1.0)]);
    folder.run("separate mix.csv -o out.csv");
    assert_separated(&folder.read_sources("out.csv"), &sources, 15.0);
}

#[test]
fn a_copied_channel_changes_nothing_for_the_noisy_and_sparse_methods() {
    for (name, method) in [("noisy.csv", "noisy"), ("spikes.csv", "sparse")] {
        let folder = Folder::new();
        folder.take(&fixture(name));
        let columns = folder
            .read_csv(name)
            .into_iter()
            .filter(|(name, _)| name != "time");
        let mut channels: Rows = columns.map(|(_, values)| values).collect();
        folder.write_csv("plain.csv", &channels);
        channels.insert(1, channels[0].iter().map(|x| -2.0 * x).collect());
        folder.write_csv("copied.csv", &channels);
        folder.run(&format!(
            "separate plain.csv -o plain_out.csv --method {method}"
        ));
        let summary = folder.json(&format!("separate copied.csv -o out.csv --method {method}"));
        assert!(message(&summary, "dependent_channels").ends_with("a2"));
        assert_separated(
            &folder.read_sources("out.csv"),
            &folder.read_sources("plain_out.csv"),
            40.0,
        );
    }
}
