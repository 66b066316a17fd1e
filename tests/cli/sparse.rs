//! More sources than channels: `--method sparse` and `--method cluster-mlp`.

use rand::RngExt;

use crate::support::*;

/// Three Laplace sources that are active for a share of the time, and a stereo mix of them.
fn spikes(seed: u64, frames: usize, activity: f64) -> (Rows, Rows) {
    let rng = &mut rng(seed);
    let dense: Rows = (0..3).flat_map(|_| easy_sources(rng, 1, frames)).collect();
    let sources = changed(&dense, |_, x| x * f64::from(rng.random_bool(activity)));
    (panned(&sources), sources)
}

/// Two channels, with the sources at even angles between them.
fn panned(sources: &Rows) -> Rows {
    let channel = |turn: f64| {
        let gain = |source: usize| (0.2 + 2.0 * source as f64 / sources.len() as f64 - turn).cos();
        let sample = |frame: usize| {
            sources
                .iter()
                .enumerate()
                .map(|(k, source)| gain(k) * source[frame])
                .sum()
        };
        (0..sources[0].len()).map(sample).collect()
    };
    vec![channel(0.0), channel(std::f64::consts::FRAC_PI_2)]
}

fn saturated_spikes() -> (Rows, Rows) {
    let (clean, sources) = spikes(2, 2500, 0.1);
    let bent = changed(&clean, |channel, x| (x + 0.2 * channel as f64).tanh());
    (with_noise(&mut rng(3), &bent, |_| 0.01), sources)
}

#[test]
fn three_sources_come_out_of_two_channels_in_any_units_beside_a_flat_one() {
    let (clean, sources) = spikes(1, 3000, 0.08);
    let noisy = with_noise(&mut rng(1), &clean, |_| 0.02);
    let mut channels = changed(&noisy, |channel, x| {
        [1e-6 * x + 0.01, 300.0 * x - 5e4][channel]
    });
    channels.insert(1, vec![7.0; 3000]);
    let (found, model) = Folder::new().round_trip(&channels, "--method sparse");
    assert_eq!(found.len(), 3);
    assert_separated(&found, &sources, 10.0);
    let noise = model["sensors"][2]["noise"].as_f64().unwrap();
    assert!((noise / 6.0 - 1.0).abs() < 0.1, "{noise}");
}

#[test]
fn rare_events_are_found_in_a_long_recording_with_a_glitch() {
    let (clean, mut sources) = spikes(4, 40_000, 0.004);
    let mut channels = with_noise(&mut rng(4), &clean, |_| 0.01);
    channels[0][0] = 1e6;
    let (mut found, model) = Folder::new().round_trip(&channels, "-n 3");
    assert_eq!(model["method"], "sparse");
    let peak = |source: &serde_json::Value| source["peak"].as_f64().unwrap();
    assert!(
        model["sources"]
            .as_array()
            .unwrap()
            .iter()
            .all(|source| peak(source) < 10.0)
    );
    for row in found.iter_mut().chain(&mut sources) {
        row.remove(0);
    }
    assert_separated(&found, &sources, 15.0);
}

#[test]
fn saturation_is_learned_and_can_be_plotted() {
    let (folder, (channels, sources)) = (Folder::new(), saturated_spikes());
    let (found, _) = folder.round_trip(&channels, "--method sparse --post-nonlinear");
    assert_eq!(found.len(), 3);
    assert_separated(&found, &sources, 8.0);
    folder.run("inspect out/in_model.json --plot curves.svg");
    let plot = String::from_utf8(folder.read("curves.svg")).unwrap();
    assert!(plot.contains("a1") && plot.contains("a2"));
    folder.fails("inspect in.csv --plot none.svg", 1, &["no curves"]);
}

#[test]
fn the_published_method_straightens_its_clusters() {
    let (channels, sources) = saturated_spikes();
    let (found, model) = Folder::new().round_trip(&channels, "--method cluster-mlp");
    assert_eq!((found.len(), &model["kind"]), (3, &"least-l1".into()));
    assert_separated(&found, &sources, 6.0);
}

#[test]
fn what_cannot_be_parted_is_refused_with_the_reason() {
    let folder = Folder::new();
    let noisy = |activity| with_noise(&mut rng(5), &spikes(5, 2500, activity).0, |_| 0.02);
    folder.write_csv("dense.csv", &noisy(1.0));
    folder.write_csv("three.csv", &noisy(0.1));
    for method in ["sparse", "cluster-mlp"] {
        let fit = |rest: &str| format!("fit --method {method} {rest}");
        folder.fails(&fit("dense.csv"), 1, &["not sparse enough"]);
        folder.fails(&fit("three.csv -n 4"), 1, &["only 3 can be identified"]);
        folder.fails(&fit("three.csv -n 13"), 1, &["at most 12 sources"]);
    }
    folder.fails(
        "fit three.csv --method sparse -n 2 --strict",
        3,
        &["seem to be 3 sources"],
    );
}

#[test]
fn a_song_is_parted_in_its_spectrum_even_if_it_is_distorted() {
    let (folder, sources) = (Folder::new(), read_wav(&fixture("mix_truth.wav")));
    folder.take(&fixture("song.wav"));
    let song = folder.read_wav("song.wav");
    folder.write_wav("hot.wav", &changed(&song, |_, x| (2.5 * x).tanh()), 16_000);
    for input in ["song.wav -n 3", "hot.wav --method sparse --post-nonlinear"] {
        folder.run(&format!("separate {input} -o parts.wav --force --strict"));
        let found = folder.read_wav("parts.wav");
        assert_eq!(found.len(), 3);
        assert_separated(&found, &sources, 12.0);
    }
}

#[test]
fn echoing_sound_with_more_sources_than_microphones_is_refused() {
    let (folder, sources) = (Folder::new(), read_wav(&fixture("mix_truth.wav")));
    let mut late = sources.clone();
    late.iter_mut()
        .zip([3, 9, 20])
        .for_each(|(source, delay)| source.rotate_right(delay));
    let channels = vec![panned(&sources).remove(0), panned(&late).remove(1)];
    folder.write_wav("room.wav", &channels, 16_000);
    folder.fails("fit room.wav -n 3", 1, &["echoes", "--method room"]);
}

#[test]
fn a_damaged_model_is_refused_by_field() {
    let (folder, (channels, _)) = (Folder::new(), spikes(6, 1500, 0.1));
    let (_, model) = folder.round_trip(&channels, "-n 3");
    for (field, value) in [
        ("/levels/0", "[]"),
        ("/levels/1/0/odds", "-1"),
        ("/sensors/0/noise", "0"),
    ] {
        let mut damaged = model.clone();
        *damaged.pointer_mut(field).unwrap() = serde_json::from_str(value).unwrap();
        folder.write("damaged.json", damaged.to_string());
        folder.fails(
            "transform -m damaged.json in.csv",
            1,
            &[field.split('/').nth(1).unwrap()],
        );
    }
}

#[test]
#[ignore = "needs ICA_DATA"]
fn four_real_voices_are_counted_and_parted_from_stereo() {
    let names = [
        "1688-142285-0001",
        "1998-15444-0002",
        "2033-164914-0000",
        "3080-5032-0002",
    ];
    let voice = |name: &&str| {
        let voice = &read_wav(&real(&format!("speech/libri_{name}.wav")))[0][..128_000];
        let level = covariance(voice, voice).sqrt();
        voice.iter().map(|x| x / level).collect()
    };
    let (folder, voices): (_, Rows) = (Folder::new(), names.iter().map(voice).collect());
    folder.write_wav("talk.wav", &panned(&voices), 16_000);
    folder.run("separate talk.wav --method sparse -o parts.wav --strict");
    assert!(mean(&si_sdr(&folder.read_wav("parts.wav"), &voices)) > 8.0);

    folder.take(&real("rooms/sisec_3talkers_2mics_mix.wav"));
    folder.fails("fit sisec_3talkers_2mics_mix.wav -n 3", 1, &["echoes"]);
}

#[test]
fn bent_lines_that_pass_for_more_sources_draw_a_warning() {
    let folder = Folder::new();
    folder.write_csv("in.csv", &saturated_spikes().0);
    let summary = folder.json("fit in.csv --method sparse -o model.json");
    assert!(finding(&summary, "distorted").is_some(), "{summary}");
}
