//! The public library, against known answers.

use std::f64::consts::LN_2;
use std::io::ErrorKind;

use ica::{
    Approach, Choice, Count, Degenerate, Error, Finding, FitError, Method, Model, ModelError,
    OptionError, Options, Recording, Setting,
};

const FRAMES: usize = 8000;

/// Uniform on [0, 1), by SplitMix64.
fn uniform(seed: u64) -> Vec<f64> {
    let draw = |n: u64| {
        let mut z = ((seed << 32) + n).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        z = (z ^ (z >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        z = (z ^ (z >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (z ^ (z >> 31)) as f64 / 2f64.powi(64)
    };
    (1..=FRAMES as u64).map(draw).collect()
}

/// A tone and uniform noise, which differ in density and in spectrum.
fn truth() -> [Vec<f64>; 2] {
    let tone = (0..FRAMES).map(|t| (0.31 * t as f64).sin());
    [tone.collect(), uniform(1).iter().map(|x| x - 0.5).collect()]
}

fn mix<const N: usize>(sources: &[Vec<f64>], weights: [f64; N]) -> Vec<f64> {
    let at = |t| {
        (0..N)
            .map(|s| weights[s] * Vec::as_slice(&sources[s])[t])
            .sum::<f64>()
    };
    (0..FRAMES).map(at).collect()
}

fn recording() -> Recording {
    let channels = [[1.0, 0.6], [0.5, 1.0]].map(|weights| mix(&truth(), weights));
    let recording = Recording::from_channels(&channels, Some(250.0)).unwrap();
    recording.with_names(&["left", "right"]).unwrap()
}

fn fitted() -> (Recording, Model) {
    let mut recording = recording();
    let model = ica::fit(&mut recording, &Options::default()).unwrap();
    (recording, model)
}

fn with(method: Method) -> Options {
    Options {
        method,
        ..Options::default()
    }
}

/// The cosine of the angle between two signals, whatever their signs.
fn likeness(a: &[f64], b: &[f64]) -> f64 {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(a, b).abs() / (dot(a, a) * dot(b, b)).sqrt()
}

fn distance(a: &[Vec<f64>], b: &[Vec<f64>]) -> f64 {
    assert_eq!((a.len(), a[0].len()), (b.len(), b[0].len()));
    let pairs = a.iter().flatten().zip(b.iter().flatten());
    pairs
        .map(|(a, b)| (a - b).abs())
        .max_by(f64::total_cmp)
        .unwrap()
}

#[test]
fn each_linear_method_recovers_the_sources() {
    use Method::*;
    for method in [Auto, Entropy, Fastica, Infomax, Jade, Sobi] {
        let mut recording = recording();
        let model = ica::fit(&mut recording, &with(method)).unwrap();
        assert_eq!(model.notes.contains(&Finding::ChoseEntropy), method == Auto);
        let found = model.transform(&mut recording).unwrap();
        for (found, truth) in found.iter().zip(truth()) {
            assert!(likeness(found, &truth) > 0.998, "{method}");
        }
    }
}

#[test]
fn the_unmixing_matrix_undoes_the_mixing() {
    let unmixing = fitted().1.unmixing().unwrap();
    // Each source has the level of the channel that hears it best, where its weight is 1.
    let inverse = [vec![1.0 / 0.7, -0.6 / 0.7], vec![-0.5 / 0.7, 1.0 / 0.7]];
    let unsigned =
        |rows: &[Vec<f64>]| Vec::from_iter(rows.iter().map(|row| vec![row[0].abs(), row[1].abs()]));
    assert!(distance(&unsigned(&unmixing), &unsigned(&inverse)) < 0.03);
}

#[test]
fn auto_finds_three_sparse_sources_in_two_channels() {
    let burst = |(gate, level): (f64, f64)| if gate < 0.05 { level - 0.5 } else { 0.0 };
    let truth = [1, 2, 3]
        .map(|seed| Vec::from_iter(uniform(seed).into_iter().zip(uniform(seed + 3)).map(burst)));
    let channels = [[1.0, 0.7, 0.1], [0.1, 0.7, 1.0]].map(|weights| mix(&truth, weights));
    let mut recording = Recording::from_channels(&channels, None).unwrap();
    let options = Options {
        sources: Some(Count::Exactly(3)),
        ..Options::default()
    };
    let model = ica::fit(&mut recording, &options).unwrap();
    assert_eq!(model.method, "sparse");
    let found = model.transform(&mut recording).unwrap();
    for truth in &truth {
        assert!(found.iter().any(|found| likeness(found, truth) > 0.9));
    }
}

#[test]
fn cleaning_leaves_what_each_channel_hears_of_the_other_source() {
    let (mut recording, model) = fitted();
    let rest = [[0.0, 0.6], [0.0, 1.0]].map(|weights| mix(&truth(), weights));
    let remove = Choice {
        remove: vec![0],
        ..Choice::default()
    };
    let keep = Choice {
        keep: Some(vec![1]),
        ..Choice::default()
    };
    for choice in [remove, keep] {
        let cleaned = model.clean(&mut recording, &choice).unwrap();
        assert_eq!(
            Vec::from_iter(cleaned.removals.iter().map(|r| r.source)),
            [0]
        );
        assert!(distance(&cleaned.output, &rest) < 0.03);
    }
    let untouched = model.clean(&mut recording, &Choice::default()).unwrap();
    assert_eq!(untouched.output, recording.samples().unwrap());
}

#[test]
fn files_hold_what_memory_does() {
    let (folder, (mut recording, model)) = (tempfile::tempdir().unwrap(), fitted());
    let choice = Choice {
        remove: vec![1],
        ..Choice::default()
    };
    let sources = model.transform(&mut recording).unwrap();
    let cleaned = model.clean(&mut recording, &choice).unwrap().output;
    for extension in ["csv", "npy", "wav", "bdf"] {
        let path = folder.path().join("out").with_extension(extension);
        let written = || Recording::open(&path).unwrap().samples().unwrap();
        model.transform_to(&mut recording, &path).unwrap();
        assert!(distance(&written(), &sources) < 1e-5, "{extension}");
        model.clean_to(&mut recording, &choice, &path).unwrap();
        assert!(distance(&written(), &cleaned) < 1e-5, "{extension}");
    }
}

#[test]
fn a_saved_model_gives_the_same_sources_and_finds_its_channels_by_name() {
    let (folder, (mut recording, model)) = (tempfile::tempdir().unwrap(), fitted());
    let path = folder.path().join("model.json");
    model.save(&path).unwrap();
    let loaded = Model::load(&path).unwrap();
    assert_eq!(loaded.notes[0].code(), "method");
    assert_eq!(loaded.to_json(), model.to_json());

    let mut channels = recording.samples().unwrap();
    channels.reverse();
    let swapped = Recording::from_channels(&channels, None).unwrap();
    let mut swapped = swapped.with_names(&["right", "left"]).unwrap();
    assert_eq!(
        loaded.transform(&mut swapped).unwrap(),
        model.transform(&mut recording).unwrap()
    );
}

#[test]
fn a_table_that_was_fitted_can_be_fitted_again_on_other_channels() {
    let (folder, (mut recording, model)) = (tempfile::tempdir().unwrap(), fitted());
    let path = folder.path().join("mix.csv");
    model
        .clean_to(&mut recording, &Choice::default(), &path)
        .unwrap();
    let mut table = Recording::open(&path).unwrap();
    for list in ["left,right", "right,left"] {
        table.select(list).unwrap();
        let model = ica::fit(&mut table, &Options::default()).unwrap();
        assert_eq!(model.sources[0].strongest_channels[0], "left");
        assert!(likeness(&model.transform(&mut table).unwrap()[0], &truth()[0]) > 0.998);
    }
}

#[test]
fn the_entropy_of_a_uniform_density_is_the_log_of_its_width() {
    let doubled = Vec::from_iter(uniform(7).iter().map(|x| 2.0 * x));
    assert!((ica::entropy(&doubled).unwrap() - LN_2).abs() < 0.02);
    let flat = ica::entropy(&[1.0; 100]);
    assert!(matches!(flat, Err(Error::Entropy(Degenerate::Constant))));
}

#[test]
fn options_are_checked() {
    let backwards = Options {
        skip: vec![0.0..1.0, 5.0..2.0],
        ..Options::default()
    };
    assert_eq!(
        backwards.check(),
        Err(OptionError::OutOfRange(Setting::Skip))
    );
    let unsuited = Options {
        approach: Approach::Deflation,
        ..with(Method::Jade)
    };
    assert!(matches!(
        ica::fit(&mut recording(), &unsuited),
        Err(Error::Options(OptionError::Unsuited(
            Setting::Deflation,
            Method::Jade
        )))
    ));
}

#[test]
fn errors_carry_their_facts_and_name_no_flag() {
    let (mut recording, mut model) = fitted();
    let three = Options {
        sources: Some(Count::Exactly(3)),
        ..with(Method::Fastica)
    };
    let third = Choice {
        remove: vec![2],
        ..Choice::default()
    };
    let mut wider = Recording::from_channels(&[1, 2, 3].map(uniform), None).unwrap();
    let errors = [
        ica::fit(&mut recording, &three).err(),
        model.clean(&mut recording, &third).err(),
        model.transform(&mut wider).err(),
        Recording::open("no such file.wav").err(),
        Recording::from_channels(&[vec![0.0; 3], vec![0.0; 4]], None).err(),
        Recording::from_audio(&truth(), f64::NAN).err(),
        {
            model.sources.pop();
            model.transform(&mut recording).err()
        },
    ]
    .map(Option::unwrap);
    assert!(
        matches!(
            errors,
            [
                Error::Fit(FitError::AboveRank { asked: 3, rank: 2 }),
                Error::Fit(FitError::NoSuchSource { index: 2, count: 2 }),
                Error::Invalid {
                    remedy: Some(ica::Remedy::SelectChannels),
                    ..
                },
                Error::Io {
                    kind: ErrorKind::NotFound,
                    ..
                },
                Error::Invalid { .. },
                Error::Invalid { .. },
                Error::Model(ModelError::Damaged(_)),
            ]
        ),
        "{errors:?}"
    );
    assert!(errors.iter().all(|error| !error.to_string().contains("--")));
}
