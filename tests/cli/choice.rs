//! Which recordings `auto` gives to the room method, and which part of them it fits.

use std::f64::consts::TAU;

use rand::RngExt;

use crate::support::*;

const RATE: u32 = 16_000;

fn goes_to_room(channels: &Rows, rate: u32) -> bool {
    let folder = Folder::new();
    folder.write_wav("in.wav", channels, rate);
    folder.json("fit in.wav -o model.json")["method"] == "room"
}

#[test]
fn distant_microphones_go_to_the_room_method() {
    let mut sources = easy_sources(&mut rng(0), 2, 2 * RATE as usize);
    // Each source pauses, as talkers do.
    sources[0][..RATE as usize / 2].fill(0.0);
    sources[1][3 * RATE as usize / 2..].fill(0.0);
    for delay in [64, 128, 140, 200, 260, 384] {
        let microphone = |near: usize| {
            let mut far = sources[1 - near].clone();
            far.rotate_right(delay);
            let both = sources[near].iter().zip(far);
            both.map(|(near, far)| near + 0.6 * far).collect()
        };
        let channels = vec![microphone(0), microphone(1)];
        assert!(goes_to_room(&channels, RATE), "{delay} samples");
    }
}

#[test]
fn mixed_waveforms_stay_linear() {
    for (rate, [sine, square, sawtooth]) in [
        (8000, [2.0, 3.0, 5.0]),
        (RATE, [2.0, 3.0, 5.0]),
        (44_100, [2.0, 3.0, 5.0]),
        (RATE, [5.0, 7.0, 8.0]),
        (RATE, [440.0, 311.0, 170.0]),
    ] {
        let wave = |hertz: f64, shape: fn(f64) -> f64| {
            let phases = (0..2 * rate).map(|n| (hertz * f64::from(n) / f64::from(rate)).fract());
            phases.map(shape).collect()
        };
        let sources = vec![
            wave(sine, |phase| (TAU * phase).sin()),
            wave(square, |phase| (0.5 - phase).signum()),
            wave(sawtooth, |phase| 2.0 * phase - 1.0),
        ];
        let channels = mix(&mut rng(1), &sources, 3);
        assert!(!goes_to_room(&channels, rate), "{square} Hz at {rate}");
    }
}

#[test]
fn mixed_clicks_pulses_and_noise_stay_linear() {
    for seed in 0..3 {
        let (mut rng, frames) = (rng(seed), RATE as usize);
        let mut clicks = || (0..frames).map(|_| rng.random_bool(0.002).into()).collect();
        let pulses = |period| (0..frames).map(|n| (n % period == 0).into()).collect();
        for sources in [
            vec![clicks(), clicks()],
            vec![pulses(400), pulses(333 + 200 * seed as usize)],
            easy_sources(&mut rng, 2, frames),
        ] {
            assert!(!goes_to_room(&mix(&mut rng, &sources, 2), RATE));
        }
    }
}

#[test]
fn a_quiet_lead_in_does_not_spoil_a_room() {
    let folder = Folder::new();
    let room = read_wav(&fixture("room.wav"));
    let rate = hound::WavReader::open(fixture("room.wav"))
        .unwrap()
        .spec()
        .sample_rate;
    let level = 0.005 * covariance(&room[0], &room[0]).sqrt();
    for seconds in [5, 200] {
        let lead = (seconds * rate) as usize;
        let mut channels = with_noise(&mut rng(0), &vec![vec![0.0; lead]; 2], |_| level);
        for (channel, sound) in channels.iter_mut().zip(&room) {
            channel.extend(sound);
        }
        folder.write_wav("in.wav", &channels, rate);
        folder.run("separate in.wav -o out.wav --force");
        let sources = folder.read_wav("out.wav");
        let sources = sources.iter().map(|row| row[lead..].to_vec()).collect();
        assert_separated(&sources, &read_wav(&fixture("room_truth.wav")), 10.0);
    }
}
