//! Signals are matrices with a row each.

use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::*;
use crate::engine::{Approach, Nonlinearity};
use crate::numeric::cpu::levels;

type Matrix = DMatrix<f64>;

const APPROACHES: [Approach; 2] = [Approach::Symmetric, Approach::Deflation];
const NONLINEARITIES: [Nonlinearity; 3] =
    [Nonlinearity::Tanh, Nonlinearity::Exp, Nonlinearity::Cube];

/// Laplace and uniform sources in turn, and a well-conditioned matrix to mix them with.
fn problem(seed: u64, channels: usize, sources: usize, frames: usize) -> (Matrix, Matrix) {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut uniform = || rng.random_range(-1.0..1.0_f64);
    let signals = Matrix::from_fn(sources, frames, |source, _| match (source % 2, uniform()) {
        (0, u) => (1.0 - u.abs()).ln().copysign(u),
        (_, u) => 2.0 * u,
    });
    let mut svd = Matrix::from_fn(channels, sources, |_, _| uniform()).svd(true, true);
    svd.singular_values.apply(|value| *value = 2.0 + uniform());
    (svd.recompose().unwrap(), signals)
}

fn flatten(signals: &Matrix) -> Vec<f32> {
    signals.transpose().iter().map(|&x| x as f32).collect()
}

/// A model whose workspace is the least, and full of litter.
fn model(channels: usize, sources: usize) -> Ica<'static> {
    let workspace = vec![f32::NAN; Ica::workspace_len(channels, sources)];
    Ica::new(channels, sources, workspace.leak()).unwrap()
}

fn outputs(ica: &Ica, mixed: &Matrix) -> Matrix {
    let mut separated = vec![0.0; ica.sources * mixed.ncols()];
    ica.transform(&flatten(mixed), &mut separated).unwrap();
    DMatrix::from_row_slice(ica.sources, mixed.ncols(), &separated).cast()
}

fn separate(mixed: &Matrix, sources: usize, settings: &Settings) -> Result<Matrix, Error> {
    let mut ica = model(mixed.nrows(), sources);
    ica.fit(&flatten(mixed), settings)?;
    Ok(outputs(&ica, mixed))
}

fn standardised(signals: &Matrix) -> Matrix {
    let (means, variances) = (signals.column_mean(), signals.column_variance());
    signals.map_with_location(|row, _, x| (x - means[row]) / variances[row].sqrt())
}

/// The worst source's signal-to-distortion ratio in its best estimate, in dB.
fn decibels(estimates: &Matrix, sources: &Matrix) -> f64 {
    let correlations = standardised(sources) * standardised(estimates).transpose();
    let best = correlations
        .row_iter()
        .map(|row| row.amax() / sources.ncols() as f64);
    -10.0 * (1.0 - best.fold(1.0, f64::min).powi(2)).max(1e-15).log10()
}

#[track_caller]
fn assert_recovers(mixed: &Matrix, sources: &Matrix, settings: &Settings, least: f64) {
    let found = separate(mixed, sources.nrows(), settings).unwrap();
    let score = decibels(&found, sources);
    assert!(score > least, "{score:.1} dB with {settings:?}");
    let (mean, covariance) = (
        found.column_mean(),
        &found * found.transpose() / found.ncols() as f64,
    );
    assert!(mean.amax() < 2e-3, "{mean}");
    assert!(covariance.is_identity(1e-3), "{covariance}");
}

/// Symmetric FastICA as the textbooks give it, in `f64`, from the true sources to a standstill.
fn plain_fastica(sources: &Matrix, nonlinearity: Nonlinearity) -> Matrix {
    let frames = sources.ncols() as f64;
    let inverse_root = |matrix: Matrix| {
        let mut eigen = matrix.symmetric_eigen();
        eigen
            .eigenvalues
            .apply(|value| *value = value.sqrt().recip());
        eigen.recompose()
    };
    let g = |y: f64| match nonlinearity {
        Nonlinearity::Tanh => (y.tanh(), y.cosh().powi(-2)),
        Nonlinearity::Exp => (
            y * (-y * y / 2.0).exp(),
            (1.0 - y * y) * (-y * y / 2.0).exp(),
        ),
        Nonlinearity::Cube => (y * y * y, 3.0 * y * y),
    };
    let mut y = standardised(sources);
    y = inverse_root(&y * y.transpose() / frames) * y;
    for _ in 0..20 {
        let slopes = Matrix::from_diagonal(&y.map(|y| g(y).1).column_mean());
        let step = y.map(|y| g(y).0) * y.transpose() / frames - slopes;
        y = inverse_root(&step * step.transpose()) * step * y;
    }
    y
}

#[test]
fn every_approach_and_nonlinearity_undoes_a_known_mixing() {
    for (seed, size) in [1, 2, 3, 4, 7, 12].into_iter().enumerate() {
        let (mixing, sources) = problem(seed as u64, size, size, 6000);
        for approach in APPROACHES {
            for nonlinearity in NONLINEARITIES {
                let settings = Settings {
                    approach,
                    nonlinearity,
                    ..Settings::default()
                };
                assert_recovers(&(&mixing * &sources), &sources, &settings, 14.0);
            }
        }
    }
}

#[test]
fn every_level_and_tile_agrees_with_plain_fastica_at_odd_lengths() {
    for (size, frames) in [(2, 512), (3, 333), (5, 1025), (8, 4099)] {
        let (mixing, sources) = problem(frames as u64, size, size, frames);
        let mixed = mixing * &sources;
        let least = Ica::workspace_len(size, size);
        for nonlinearity in NONLINEARITIES {
            let expected = plain_fastica(&sources, nonlinearity);
            for (name, level) in levels() {
                for length in [least, 3 * least, Ica::fastest_workspace_len(size, size)] {
                    let mut workspace = vec![f32::NAN; length];
                    let mut ica = Ica {
                        level,
                        ..Ica::new(size, size, &mut workspace).unwrap()
                    };
                    let settings = Settings {
                        nonlinearity,
                        ..Settings::default()
                    };
                    ica.fit(&flatten(&mixed), &settings).unwrap();
                    let score = decibels(&outputs(&ica, &mixed), &expected);
                    assert!(
                        score > 60.0,
                        "{score:.1} dB: {name}, {size} × {frames}, {nonlinearity:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn spare_channels_are_reduced_to_the_sources() {
    for (channels, count) in [(2, 1), (5, 2), (16, 3), (40, 5)] {
        let (mixing, sources) = problem(1, channels, count, 3000);
        let noise = problem(2, channels, channels, 3000).1 * 1e-3;
        let mixed = mixing * &sources;
        assert_recovers(&mixed, &sources, &Settings::default(), 20.0);
        assert_recovers(&(mixed + noise), &sources, &Settings::default(), 20.0);
    }
}

#[test]
fn an_offset_at_the_top_of_a_24_bit_converter_costs_nothing() {
    let (mixing, sources) = problem(3, 4, 4, 3000);
    let counts = (mixing * &sources * 10.0).map(f64::round);
    let settings = Settings::default();
    let expected = separate(&counts, 4, &settings).unwrap();
    let found = separate(&counts.add_scalar(16e6), 4, &settings).unwrap();
    assert!(decibels(&expected, &sources) > 20.0);
    assert!((found - expected).amax() < 1e-4);
}

#[test]
fn a_source_80_db_below_the_rest_is_found() {
    for seed in 0..12 {
        let (mut mixing, sources) = problem(seed, 3 + seed as usize % 4, 3, 4000);
        mixing.column_mut(1).scale_mut(1e-4);
        assert_recovers(&(mixing * &sources), &sources, &Settings::default(), 22.0);
    }
}

#[test]
fn the_units_of_the_channels_do_not_matter() {
    let (mixing, sources) = problem(4, 4, 3, 2000);
    let mixed = mixing * &sources + problem(5, 4, 4, 2000).1 * 0.1;
    let rescaled = mixed.map_with_location(|row, _, x| x * [1e-25, 1e30, 1.0, 1e-6][row]);
    let [expected, found] =
        [mixed, rescaled].map(|x| separate(&x, 3, &Settings::default()).unwrap());
    assert!((found - expected).amax() < 1e-3);
}

#[test]
fn a_long_recording_is_summed_without_drift() {
    let (mixing, sources) = problem(6, 2, 2, 1000);
    let mixed = (mixing * sources).add_scalar(3.0);
    let rows = flatten(&mixed);
    let repeated: Vec<f32> = rows.chunks(1000).flat_map(|row| row.repeat(2000)).collect();
    let mut ica = model(2, 2);
    ica.fit(&repeated, &Settings::default()).unwrap();
    let expected = separate(&mixed, 2, &Settings::default()).unwrap();
    assert!((outputs(&ica, &mixed) - expected).amax() < 1e-4);
}

#[test]
fn dependent_or_flat_channels_are_rank_loss_unless_fewer_sources_are_asked_for() {
    let settings = Settings::default();
    for seed in 0..6 {
        let (mixing, sources) = problem(seed, 4, 3, 2000);
        let derived = mixing * &sources;
        let (mut flat, mut copied) = (derived.clone(), derived.clone());
        flat.row_mut(seed as usize % 4).fill(0.1);
        copied.set_row(0, &derived.row(3));
        for mixed in [derived.add_scalar(1e4), derived, flat, copied] {
            assert_eq!(separate(&mixed, 4, &settings).err(), Some(Error::RankLoss));
            assert_recovers(&mixed, &sources, &settings, 19.0);
        }
    }
    assert_eq!(
        separate(&Matrix::zeros(2, 50), 1, &settings),
        Err(Error::RankLoss)
    );
}

#[test]
fn a_sample_that_is_not_finite_is_refused_and_leaves_the_earlier_fit() {
    let (mixing, sources) = problem(7, 2, 2, 601);
    let good = flatten(&(mixing * sources));
    let (mut ica, mut separated) = (model(2, 2), good.clone());
    ica.fit(&good, &Settings::default()).unwrap();
    let unmixing = ica.unmixing().unwrap().to_vec();
    for value in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        for place in [0, 600, 900, 1201] {
            let mut bad = good.clone();
            bad[place] = value;
            assert_eq!(ica.fit(&bad, &Settings::default()), Err(Error::NotFinite));
            assert_eq!(ica.unmixing(), Ok(&*unmixing));
            assert_eq!(ica.transform(&bad, &mut separated), Err(Error::NotFinite));
            assert_eq!(separated.iter().filter(|y| !y.is_finite()).count(), 2);
        }
    }
}

#[test]
fn a_start_exactly_on_a_saddle_is_left() {
    // Every pair of values appears, so the sources are exactly independent and alike.
    let level = |step: usize| step as f64 - 9.5;
    let sources = Matrix::from_fn(2, 400, |row, t| {
        level(if row == 0 { t % 20 } else { t / 20 })
    });
    let white = flatten(&standardised(&sources));
    for approach in APPROACHES {
        for nonlinearity in NONLINEARITIES {
            let mut buffer = vec![0.0; FastIca::<f32>::buffer_len(2, 2)];
            let mut means = vec![0.0; FastIca::<f32>::means_len(2)];
            let mut fit = FastIca::new(2, 2, 0, &mut buffer, &mut means);
            let half = 0.5f32.sqrt();
            fit.rotation.copy_from_slice(&[half, half, -half, half]);
            let mixed = Rows::packed(&white, 2, 400);
            let mut samples = InOrder {
                level: Level::new(),
                mixed,
                scratch: &mut [0.0; 200],
            };
            let matrix = Rows::packed(&[1.0, 0.0, 0.0, 1.0], 2, 2);
            let whitening = Whitening {
                matrix,
                origin: &[],
                mean: &[0.0; 2],
            };
            let settings = Settings {
                approach,
                nonlinearity,
                ..Settings::default()
            };
            assert_eq!(fit.run(&mut samples, whitening, &settings), Ok(true));
            assert!(
                (fit.rotation[0] * fit.rotation[1]).abs() < 1e-3,
                "{settings:?}"
            );
        }
    }
}

#[test]
fn no_seed_ends_on_a_wrong_answer() {
    for seed in 0..200 {
        let size = 2 + seed as usize % 4;
        let (mixing, sources) = problem(seed, size, size, 1500);
        let settings = Settings {
            seed,
            approach: APPROACHES[seed as usize / 100],
            ..Settings::default()
        };
        assert_recovers(&(mixing * &sources), &sources, &settings, 13.0);
    }
}

#[test]
fn easy_fits_take_few_iterations_and_swinging_ones_are_damped() {
    // With so few samples, some of the second kind swing for ever under full steps.
    for (size, frames, max_iterations) in [(4, 2000, 12), (8, 200, 200)] {
        for seed in 0..100 {
            let (mixing, sources) = problem(seed, size, size, frames);
            let settings = Settings {
                max_iterations,
                ..Settings::default()
            };
            let mut ica = model(size, size);
            assert_eq!(ica.fit(&flatten(&(mixing * sources)), &settings), Ok(()));
            assert!(ica.iterations() < max_iterations, "seed {seed}");
        }
    }
}

#[test]
fn running_out_of_iterations_is_reported_and_keeps_the_estimate() {
    let (mixing, sources) = problem(8, 6, 6, 2000);
    let (mixed, mut ica) = (mixing * sources, model(6, 6));
    for max_iterations in 0..3 {
        let settings = Settings {
            max_iterations,
            ..Settings::default()
        };
        assert_eq!(
            ica.fit(&flatten(&mixed), &settings),
            Err(Error::NotConverged)
        );
        assert_eq!(ica.iterations(), max_iterations);
        let found = outputs(&ica, &mixed);
        assert!((&found * found.transpose() / 2000.0).is_identity(1e-4));
    }
}

#[test]
fn the_matrix_and_mean_are_what_transform_applies_at_any_length() {
    let (mixing, sources) = problem(9, 5, 3, 700);
    let (mixed, mut ica) = ((mixing * sources).add_scalar(4.0), model(5, 3));
    ica.fit(&flatten(&mixed), &Settings::default()).unwrap();
    let (unmixing, mean) = (ica.unmixing().unwrap(), ica.mean().unwrap());
    let centred = mixed.map_with_location(|row, _, x| x - f64::from(mean[row]));
    let expected = DMatrix::from_row_slice(3, 5, unmixing).cast::<f64>() * centred;
    for frames in (1..70).chain([513, 700]) {
        let found = outputs(&ica, &mixed.columns(0, frames).into());
        assert!((found - expected.columns(0, frames)).amax() < 1e-4);
    }
}

#[test]
fn tiny_and_extreme_inputs_give_an_error_or_a_finite_model() {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(10);
    let values = [
        0.0,
        0.0,
        1.0,
        -1.0,
        0.3,
        1e-44,
        1e-27,
        16e6,
        1e30,
        4e37,
        f32::MIN,
    ];
    for _ in 0..3000 {
        let (channels, frames) = (rng.random_range(1..6), rng.random_range(1..12));
        let choices = &values[..rng.random_range(1..=values.len())];
        let mixed: Vec<f32> = (0..channels * frames)
            .map(|_| choices[rng.random_range(0..choices.len())])
            .collect();
        let mut ica = model(channels, rng.random_range(1..=channels));
        if let Ok(()) | Err(Error::NotConverged) = ica.fit(&mixed, &Settings::default()) {
            let mut separated = vec![0.0; ica.sources * frames];
            assert_eq!(ica.transform(&mixed, &mut separated), Ok(()), "{mixed:?}");
        }
    }
}

#[test]
fn wrong_shapes_are_refused() {
    let mut short = vec![0.0; Ica::workspace_len(2, 2) - 1];
    for (channels, sources, error) in [
        (2, 0, Error::Size),
        (usize::MAX, 1, Error::Size),
        (2, 3, Error::TooManySources),
        (2, 2, Error::ShortWorkspace),
    ] {
        assert_eq!(Ica::new(channels, sources, &mut short).err(), Some(error));
    }
    let (mut ica, mixed) = (model(2, 2), flatten(&problem(11, 2, 2, 500).1));
    assert_eq!(
        ica.transform(&mixed, &mut [0.0; 1000]),
        Err(Error::NotFitted)
    );
    for length in [0, 4, 999] {
        assert_eq!(
            ica.fit(&mixed[..length], &Settings::default()),
            Err(Error::Size)
        );
    }
    ica.fit(&mixed, &Settings::default()).unwrap();
    assert_eq!(ica.transform(&mixed, &mut [0.0; 998]), Err(Error::Size));
}

#[test]
fn the_mixing_matrix_rebuilds_the_channels_and_the_whitening_matrix_whitens_them() {
    for (channels, sources, weakest) in [
        (2, 2, 1.0),
        (8, 8, 1.0),
        (9, 3, 1.0),
        (4, 4, 1e-3),
        (5, 1, 1.0),
    ] {
        let (mut mixing, signals) = problem(3, channels, sources, 4000);
        mixing.column_mut(0).scale_mut(weakest);
        mixing.row_mut(1).scale_mut(1e6);
        let mixed = mixing * signals;
        let mut ica = model(channels, sources);
        assert_eq!(ica.mixing().or(ica.whitening()), Err(Error::NotFitted));
        ica.fit(&flatten(&mixed), &Settings::default()).unwrap();

        let (means, variances) = (mixed.column_mean(), mixed.column_variance());
        let centred = mixed.map_with_location(|row, _, x| x - means[row]);
        let found: Matrix =
            DMatrix::from_row_slice(channels, sources, ica.mixing().unwrap()).cast();
        let errors = (found * outputs(&ica, &mixed) - &centred).column_variance();
        assert!(
            errors.component_div(&variances).max() < 1e-6,
            "{channels} by {sources}: {errors}"
        );

        let whitening = DMatrix::from_row_slice(sources, channels, ica.whitening().unwrap());
        let white = whitening.cast::<f64>() * centred;
        let covariance = &white * white.transpose() / 4000.0;
        assert!(covariance.is_identity(1e-3), "{covariance}");
    }
}
