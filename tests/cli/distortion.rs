//! `--post-nonlinear` with as many sources as channels.

use rand::RngExt;

use crate::support::*;

fn mixture(seed: u64) -> (Rows, Rows) {
    let sources = easy_sources(&mut rng(seed), 2, 5000);
    (blended(&sources), sources)
}

fn blended(sources: &Rows) -> Rows {
    let blend = |[a, b]: [f64; 2]| {
        sources[0]
            .iter()
            .zip(&sources[1])
            .map(|(x, y)| a * x + b * y)
            .collect()
    };
    vec![blend([1.0, 0.8]), blend([-0.7, 1.1])]
}

#[test]
fn saturating_and_expanding_sensors_are_undone() {
    let (clean, sources) = mixture(1);
    let mut bent = changed(&clean, |channel, x| {
        [1e-3 * (x + 0.3).tanh() + 5.0, x + 0.3 * x.powi(3)][channel]
    });
    bent.push(vec![1.0; 5000]);
    let folder = Folder::new();
    let (found, model) = folder.round_trip(&bent, "--post-nonlinear");
    assert_eq!(model["kind"], "post-nonlinear");
    assert_separated(&found, &sources, 20.0);

    // A reading just past saturation must not be blown up by the curve's steep end.
    folder.write("past.csv", "a1,a2,a3\n5.00101,0,1\n");
    folder.run("transform -m out/in_model.json past.csv -o past_sources.csv");
    assert!(peak(&folder.read_sources("past_sources.csv").concat()) < 3.0 * peak(&found.concat()));
}

#[test]
fn undistorted_data_gets_exactly_the_linear_result() {
    let (folder, (clean, _)) = (Folder::new(), mixture(2));
    assert!(folder.round_trip(&clean, "--post-nonlinear").0 == folder.round_trip(&clean, "").0);
}

#[test]
fn options_that_do_not_go_with_it_are_refused() {
    let folder = Folder::new();
    folder.write_csv("in.csv", &mixture(3).0);
    folder.fails(
        "fit in.csv --post-nonlinear -n 1",
        1,
        &["as many sources as channels"],
    );
    folder.fails(
        "fit in.csv --post-nonlinear --method noisy",
        2,
        &["not noisy"],
    );
}

#[test]
#[ignore = "needs ICA_DATA"]
fn real_voices_are_unharmed_if_clean_and_restored_if_saturated() {
    let voice = |name| read_wav(&real(&format!("speech/libri_{name}.wav")))[0][..128_000].to_vec();
    let (folder, voices) = (
        Folder::new(),
        vec![voice("1688-142285-0001"), voice("3080-5032-0002")],
    );
    let clean = mix(&mut rng(4), &voices, 2);
    let drive = 2.0 / peak(&clean.concat());
    for (channels, decibels) in [
        (changed(&clean, |_, x| (drive * x).tanh()), 25.0),
        (clean, 45.0),
    ] {
        folder.write_wav("in.wav", &channels, 16_000);
        folder.run("separate in.wav --post-nonlinear -o out.wav --force");
        assert_separated(&folder.read_wav("out.wav"), &voices, decibels);
    }
}

#[test]
fn the_named_method_unmixes_the_undistorted_channels() {
    // Sobi cannot part white sources, whose spectra are the same. The others can.
    let mut random = rng(4);
    let mut white = || (0..5000).map(|_| random.random_range(-1.7..1.7)).collect();
    let (folder, sources): (_, Rows) = (Folder::new(), vec![white(), white()]);
    let saturated = |sources: &Rows| {
        let mut rows = changed(&blended(sources), |_, x| (0.8 * x).tanh());
        rows.push(rows[0].clone());
        rows
    };
    let separate = |sources: &Rows, method: &str| {
        let options = format!("--post-nonlinear --method {method}");
        let (found, model) = folder.round_trip(&saturated(sources), &options);
        assert_eq!(
            (&model["kind"], &model["method"]),
            (&"post-nonlinear".into(), &method.into())
        );
        assert!(finding(&model, "flat_channels").is_none());
        found
    };
    let mut seen = Vec::new();
    for method in ["entropy", "fastica", "infomax", "jade"] {
        let found = separate(&sources, method);
        assert_separated(&found, &sources, 20.0);
        assert!(!seen.contains(&found), "{method}");
        seen.push(found);
    }
    let model = folder.json("fit in.csv -o sobi.json --post-nonlinear --method sobi");
    assert!(finding(&model, "same_spectrum").is_some());

    // Sources whose spectra differ it parts only if it sees consecutive frames.
    let wave = |shape: fn(f64) -> f64| (0..5000).map(|t| shape(f64::from(t))).collect();
    let waves = vec![
        wave(|t| 1.4 * (0.21 * t).sin()),
        wave(|t| 3.4 * ((0.0137 * t).fract() - 0.5)),
    ];
    assert_separated(&separate(&waves, "sobi"), &waves, 20.0);
}
