//! The C functions, called as C would. `embedded/run` calls them through the header too.
//!
//! SAFETY, throughout: a pointer that the call may use is to an array of the stated length.

use core::ptr::{null, null_mut};

use super::*;

const FRAMES: usize = 512;
const SAMPLES: c_int = FRAMES as c_int;

fn square(t: usize) -> f32 {
    if t % 32 < 16 { 1.0 } else { -1.0 }
}

/// Two blends of a square wave and a sawtooth.
fn mixture() -> Vec<f32> {
    let blend = |(a, b): (f32, f32)| (0..FRAMES).map(move |t| a * square(t) + b * (t % 23) as f32);
    [(1.0, 0.06), (0.4, -0.1)]
        .into_iter()
        .flat_map(blend)
        .collect()
}

fn separate(
    mixed: &[f32],
    nonlinearity: c_int,
    max_iter: c_int,
    tolerance: f32,
) -> (Status, Vec<f32>) {
    let mut sources = vec![0.0; 2 * FRAMES];
    let (from, to) = (mixed.as_ptr(), sources.as_mut_ptr());
    let status = unsafe {
        tiny_ica_separate_f32(
            from,
            2,
            SAMPLES,
            2,
            to,
            0,
            nonlinearity,
            max_iter,
            tolerance,
        )
    };
    (status, sources)
}

#[test]
fn one_call_separates_with_each_nonlinearity() {
    for nonlinearity in 0..3 {
        let (status, sources) = separate(&mixture(), nonlinearity, 100, 1e-4);
        assert_eq!(status, Status::Ok);
        let is_square = |source: &[f32]| {
            (0..FRAMES).all(|t| (source[t] * source[0].signum() - square(t)).abs() < 0.1)
        };
        assert!(sources.chunks(FRAMES).any(is_square));
    }
}

#[test]
fn settings_of_zero_or_less_mean_the_defaults() {
    for (max_iter, tolerance) in [(0, 0.0), (-1, -1.0)] {
        let settings = arguments::settings(0, 0, max_iter, tolerance).unwrap();
        assert_eq!((settings.max_iterations, settings.tolerance), (100, 1e-4));
    }
}

#[test]
fn a_lent_workspace_gives_the_same_sources_and_is_not_overrun() {
    let (mixed, mut sources) = (mixture(), vec![0.0; 2 * FRAMES]);
    let size = tiny_ica_workspace_size(2, 2);
    let mut workspace = vec![7.0_f32; size / 4 + 1];
    let mut ica = Handle::EMPTY;
    unsafe {
        assert_eq!(
            tiny_ica_init_static(&mut ica, 2, 2, workspace.as_mut_ptr().cast(), size),
            Status::Ok
        );
        assert_eq!(
            tiny_ica_fit(&mut ica, mixed.as_ptr(), SAMPLES, 0, 0, 0, 0.0),
            Status::Ok
        );
        assert_eq!(
            tiny_ica_transform(&ica, mixed.as_ptr(), SAMPLES, sources.as_mut_ptr()),
            Status::Ok
        );
        assert!(ica.iterations > 0 && (*ica.mean - 0.66).abs() < 0.01);
        assert_eq!(tiny_ica_deinit(&mut ica), Status::Ok);
    }
    let expected = separate(&mixed, 0, 0, 0.0).1;
    assert!(
        sources
            .iter()
            .zip(expected)
            .all(|(a, b)| (a - b).abs() < 1e-4)
    );
    assert_eq!(workspace.last(), Some(&7.0));
    assert!(tiny_ica_workspace_size(8, 8) <= 4096);
}

#[test]
fn each_fault_in_the_data_has_its_own_code() {
    let mut mixed = mixture();
    let (status, estimate) = separate(&mixed, 0, 1, 0.0);
    assert_eq!(status, Status::NotConverged);
    assert!((estimate.iter().map(|y| y * y).sum::<f32>() / FRAMES as f32 - 2.0).abs() < 1e-3);
    mixed.copy_within(..FRAMES, FRAMES);
    assert_eq!(separate(&mixed, 0, 0, 0.0).0, Status::RankLoss);
    mixed[700] = f32::NAN;
    assert_eq!(separate(&mixed, 0, 0, 0.0).0, Status::NotFinite);
}

#[test]
fn each_fault_in_an_init_has_its_own_code_and_leaves_nothing_to_free() {
    let size = tiny_ica_workspace_size(2, 2);
    let mut buffer = vec![0.0_f32; size];
    let good: *mut c_void = buffer.as_mut_ptr().cast();
    for (channels, sources, workspace, size, status) in [
        (0, 0, good, size, Status::InvalidSize),
        (2, -1, good, size, Status::InvalidSize),
        (c_int::MAX, 1, good, size, Status::InvalidSize),
        (2, 3, good, size, Status::TooManySources),
        (2, 2, null_mut(), size, Status::NullPointer),
        (2, 2, good.wrapping_byte_add(2), size, Status::Misaligned),
        (2, 2, good, size - 1, Status::ShortWorkspace),
    ] {
        let mut litter = MaybeUninit::<Handle>::uninit();
        let ica = litter.as_mut_ptr();
        unsafe {
            assert_eq!(
                tiny_ica_init_static(ica, channels, sources, workspace, size),
                status
            );
            assert_eq!(
                tiny_ica_fit(ica, good.cast(), 9, 0, 0, 0, 0.0),
                Status::NotInitialized
            );
            assert_eq!(tiny_ica_deinit(ica), Status::Ok);
        }
    }
    assert_eq!(tiny_ica_workspace_size(2, 3), 0);
}

#[test]
fn each_fault_in_a_call_has_its_own_code() {
    let (mut mixed, mut sources) = (mixture(), mixture());
    let (x, y) = (mixed.as_mut_ptr(), sources.as_mut_ptr());
    let mut handle = Handle::EMPTY;
    let ica = &raw mut handle;
    unsafe {
        assert_eq!(tiny_ica_init(ica, 2, 2), Status::Ok);
        assert_eq!(tiny_ica_transform(ica, x, SAMPLES, y), Status::NotFitted);
        let nulls = [
            tiny_ica_init(null_mut(), 2, 2),
            tiny_ica_fit(null_mut(), x, SAMPLES, 0, 0, 0, 0.0),
            tiny_ica_fit(ica, null(), SAMPLES, 0, 0, 0, 0.0),
            tiny_ica_transform(null(), x, SAMPLES, y),
            tiny_ica_transform(ica, null(), SAMPLES, y),
            tiny_ica_transform(ica, x, SAMPLES, null_mut()),
            tiny_ica_separate_f32(null(), 2, SAMPLES, 2, y, 0, 0, 0, 0.0),
            tiny_ica_separate_f32(x, 2, SAMPLES, 2, null_mut(), 0, 0, 0, 0.0),
            tiny_ica_deinit(null_mut()),
        ];
        assert_eq!(nulls, [Status::NullPointer; 9]);
        for samples in [c_int::MIN, 0, 2] {
            assert_eq!(
                tiny_ica_fit(ica, x, samples, 0, 0, 0, 0.0),
                Status::InvalidSize
            );
        }
        for (algorithm, nonlinearity, tolerance) in [(1, 0, 0.0), (0, 3, 0.0), (0, 0, f32::NAN)] {
            let status = tiny_ica_fit(ica, x, SAMPLES, algorithm, nonlinearity, 0, tolerance);
            assert_eq!(status, Status::InvalidArg);
        }

        assert_eq!(tiny_ica_fit(ica, x, SAMPLES, 0, 0, 0, 0.0), Status::Ok);
        assert_eq!(tiny_ica_transform(ica, x, 10, x.add(19)), Status::Overlap);
        assert_eq!(tiny_ica_transform(ica, x.add(19), 10, x), Status::Overlap);
        assert_eq!(tiny_ica_transform(ica, x, 10, x.add(20)), Status::Ok);
        assert_eq!(
            [tiny_ica_deinit(ica), tiny_ica_deinit(ica)],
            [Status::Ok; 2]
        );
        assert_eq!(
            tiny_ica_transform(ica, x, SAMPLES, y),
            Status::NotInitialized
        );
    }
}

#[test]
fn the_header_has_the_same_numbers() {
    let header = include_str!("../../embedded/include/tiny_ica.h");
    for (name, status) in [
        ("OK", Status::Ok),
        ("ERR_NULL_POINTER", Status::NullPointer),
        ("ERR_INVALID_SIZE", Status::InvalidSize),
        ("ERR_TOO_MANY_SOURCES", Status::TooManySources),
        ("ERR_SHORT_WORKSPACE", Status::ShortWorkspace),
        ("ERR_MISALIGNED", Status::Misaligned),
        ("ERR_NOT_FINITE", Status::NotFinite),
        ("ERR_RANK_LOSS", Status::RankLoss),
        ("ERR_NOT_FITTED", Status::NotFitted),
        ("ERR_NOT_CONVERGED", Status::NotConverged),
        ("ERR_NO_MEMORY", Status::NoMemory),
        ("ERR_INVALID_ARG", Status::InvalidArg),
        ("ERR_NOT_INITIALIZED", Status::NotInitialized),
        ("ERR_OVERLAP", Status::Overlap),
    ] {
        assert!(
            header.contains(&format!("TINY_ICA_{name} = {}", status as i32)),
            "{name}"
        );
    }
    assert!(header.contains(&format!("void *state[{PRIVATE_WORDS}];")));
    assert!(header.contains(&format!("TINY_ICA_MAX_OBS {}\n", Ica::MAX_CHANNELS)));
}
