//! Everything that can be checked about what C passes, before any of it is used.

use core::ffi::c_int;
use core::ptr;

use super::status::Status;
use crate::engine::{Ica, Nonlinearity, Settings};

const FASTICA: c_int = 0;

pub fn pointer<T>(pointer: *const T) -> Result<(), Status> {
    if pointer.is_null() {
        Err(Status::NullPointer)
    } else if !pointer.is_aligned() {
        Err(Status::Misaligned)
    } else {
        Ok(())
    }
}

fn count(count: c_int) -> Result<usize, Status> {
    usize::try_from(count).map_err(|_| Status::InvalidSize)
}

/// The channels and sources of a model.
pub fn shape(num_obs: c_int, num_sources: c_int) -> Result<(usize, usize), Status> {
    let (channels, sources) = (count(num_obs)?, count(num_sources)?);
    Ica::check_shape(channels, sources)?;
    Ok((channels, sources))
}

/// The array of `rows` signals that starts at `values`.
#[inline(never)]
pub fn signals(values: *const f32, rows: c_int, samples: c_int) -> Result<*mut [f32], Status> {
    pointer(values)?;
    let length = count(rows)?.saturating_mul(count(samples)?);
    if length == 0 || length > isize::MAX as usize / size_of::<f32>() {
        return Err(Status::InvalidSize);
    }
    Ok(ptr::slice_from_raw_parts_mut(values.cast_mut(), length))
}

/// Checks that two arrays share no value.
pub fn apart(a: *const [f32], b: *const [f32]) -> Result<(), Status> {
    let first = if a.addr() < b.addr() { a } else { b };
    if a.addr().abs_diff(b.addr()) / size_of::<f32>() < first.len() {
        return Err(Status::Overlap);
    }
    Ok(())
}

/// Enumerations arrive as integers, because C can pass any value for one.
pub fn settings(
    algorithm: c_int,
    nonlinearity: c_int,
    max_iter: c_int,
    tolerance: f32,
) -> Result<Settings, Status> {
    if algorithm != FASTICA || tolerance.is_nan() {
        return Err(Status::InvalidArg);
    }
    let defaults = Settings::default();
    Ok(Settings {
        nonlinearity: match nonlinearity {
            0 => Nonlinearity::Tanh,
            1 => Nonlinearity::Exp,
            2 => Nonlinearity::Cube,
            _ => return Err(Status::InvalidArg),
        },
        max_iterations: if max_iter > 0 {
            max_iter as usize
        } else {
            defaults.max_iterations
        },
        tolerance: if tolerance > 0.0 {
            tolerance
        } else {
            defaults.tolerance
        },
        ..defaults
    })
}
