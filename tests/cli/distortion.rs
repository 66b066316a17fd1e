//! `--post-nonlinear` with as many sources as channels.

use crate::support::*;

fn mixture(seed: u64) -> (Rows, Rows) {
    let sources = easy_sources(&mut rng(seed), 2, 5000);
    let blend = |[a, b]: [f64; 2]| {
        sources[0]
            .iter()
            .zip(&sources[1])
            .map(|(x, y)| a * x + b * y)
            .collect()
    };
    (vec![blend([1.0, 0.8]), blend([-0.7, 1.1])], sources)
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
