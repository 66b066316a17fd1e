//! The two matrix products that all the work comes down to, written once for any vector width.
//!
//! Each keeps a block of sums in registers. The block's shape is chosen by instruction set:
//! 4 × 4 vectors fill AVX-512's or NEON's 32 registers well, and would spill from AVX2's 16.

use core::array::from_fn;

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch, f32x4};

pub use super::operands::{Affine, Part};
use super::real::Real;
use super::rows::{Rows, Tile};
use super::scalar;

/// The most lanes that any vector has.
pub const MAX_LANES: usize = 16;

#[inline(always)]
pub fn lanes<S: Simd>() -> usize {
    S::f32s::LEN
}

/// A constant in every lane. Compiled for size with no vector unit, `splat` would be a loop.
#[inline(always)]
pub fn constant<S: Simd>(simd: S, value: f32) -> S::f32s {
    S::f32s::block_splat(f32x4::from_slice(simd, &[value, value, value, value]))
}

/// Vector number `index` of `values`.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32], index: usize) -> S::f32s {
    S::f32s::from_slice(simd, &values[index * lanes::<S>()..][..lanes::<S>()])
}

/// How many vectors the registers hold.
enum Registers {
    ThirtyTwo,
    Sixteen,
    /// No vector unit.
    Scalar,
}

#[inline(always)]
fn registers<S: Simd>(simd: S) -> Registers {
    if simd.level().is_fallback() {
        Registers::Scalar
    } else if lanes::<S>() == MAX_LANES || cfg!(target_arch = "aarch64") {
        Registers::ThirtyTwo
    } else {
        Registers::Sixteen
    }
}

/// Applies `map` to every frame of `input`.
///
/// This and [`correlate`] are compiled once a level, and called a tile at a time.
#[inline(never)]
pub fn project(level: Level, map: &Affine, input: Rows, output: &mut Tile) {
    dispatch!(level, simd => match registers(simd) {
        Registers::ThirtyTwo => project_by::<_, 4>(simd, map, input, output),
        Registers::Sixteen => project_by::<_, 3>(simd, map, input, output),
        Registers::Scalar if input.frames < scalar::STRIP => project_each(map, input, output),
        Registers::Scalar => scalar::project(map, input, output),
    });
}

/// [`project`], then zeros up to a whole number of vectors. Returns that padded length.
#[inline(always)]
pub fn project_padded<S: Simd>(simd: S, map: &Affine, input: Rows, output: &mut Tile) -> usize {
    project(simd.level(), map, input, output);
    let padded = input.frames.next_multiple_of(lanes::<S>());
    if padded > input.frames {
        for row in 0..map.outputs() {
            output.row_mut(row, padded)[input.frames..].fill(0.0);
        }
    }
    padded
}

/// One value at a time, for fewer frames than fill a block.
#[inline(always)]
fn project_each(map: &Affine, input: Rows, output: &mut Tile) {
    for row in 0..map.outputs() {
        for (frame, value) in output.row_mut(row, input.frames).iter_mut().enumerate() {
            let terms = map.matrix.row(row).iter().enumerate();
            *value = terms.fold(map.offset(row), |sum, (j, weight)| {
                sum + weight * (input.row(j)[frame] - map.origin(j))
            });
        }
    }
}

#[inline(always)]
fn project_by<S: Simd, const VECTORS: usize>(
    simd: S,
    map: &Affine,
    input: Rows,
    output: &mut Tile,
) {
    let (frames, lanes) = (input.frames, lanes::<S>());
    if frames < lanes {
        return project_each(map, input, output);
    }
    let mut start = 0;
    while start < frames {
        if start + VECTORS * lanes <= frames {
            project_strip::<S, VECTORS>(simd, map, input, output, start);
            start += VECTORS * lanes;
        } else {
            // The last vector overlaps the one before, in place of a scalar remainder.
            project_strip::<S, 1>(simd, map, input, output, start.min(frames - lanes));
            start += lanes;
        }
    }
}

/// All outputs for `VECTORS` vectors of frames.
#[inline(always)]
fn project_strip<S: Simd, const VECTORS: usize>(
    simd: S,
    map: &Affine,
    input: Rows,
    output: &mut Tile,
    start: usize,
) {
    let mut row = 0;
    while row + 4 <= map.outputs() {
        project_block::<S, 4, VECTORS>(simd, map, input, output, row, start);
        row += 4;
    }
    for row in row..map.outputs() {
        project_block::<S, 1, VECTORS>(simd, map, input, output, row, start);
    }
}

#[inline(always)]
fn project_block<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    map: &Affine,
    input: Rows,
    output: &mut Tile,
    first: usize,
    start: usize,
) {
    let (lanes, width) = (lanes::<S>(), VECTORS * lanes::<S>());
    let columns = if map.lower { first + ROWS } else { input.count };
    let mut weights = [&[][..]; ROWS];
    let mut sums = [[S::f32s::splat(simd, 0.0); VECTORS]; ROWS];
    for row in 0..ROWS {
        weights[row] = &map.matrix.row(first + row)[..columns];
        sums[row] = [S::f32s::splat(simd, map.offset(first + row)); VECTORS];
    }
    for column in 0..columns {
        let frames = &input.values[column * input.stride + start..][..width];
        let mut inputs = [S::f32s::splat(simd, 0.0); VECTORS];
        for (vector, input) in inputs.iter_mut().enumerate() {
            *input = load(simd, frames, vector);
        }
        if let Some(&origin) = map.origin.get(column) {
            for input in &mut inputs {
                *input -= origin;
            }
        }
        for (sums, weights) in sums.iter_mut().zip(weights) {
            for (sum, input) in sums.iter_mut().zip(inputs) {
                *sum = input.mul_add(weights[column], *sum);
            }
        }
    }
    for (row, sums) in sums.iter().enumerate() {
        let to = &mut output.values[(first + row) * output.stride + start..][..width];
        for (vector, sum) in sums.iter().enumerate() {
            sum.store_slice(&mut to[vector * lanes..][..lanes]);
        }
    }
}

/// Adds `Σ left[i][t] · right[j][t]` to `totals[i · right.count + j]`.
///
/// The rows must be a whole number of vectors long.
#[inline(never)]
pub fn correlate<R: Real>(level: Level, left: Rows, right: Rows, part: Part, totals: &mut [R]) {
    dispatch!(level, simd => match registers(simd) {
        Registers::ThirtyTwo => correlate_by::<_, R, 4, 4>(simd, left, right, part, totals),
        Registers::Sixteen => correlate_by::<_, R, 2, 4>(simd, left, right, part, totals),
        Registers::Scalar => scalar::correlate(left, right, part, totals),
    });
}

#[inline(always)]
fn correlate_by<S: Simd, R: Real, const HIGH: usize, const WIDE: usize>(
    simd: S,
    left: Rows,
    right: Rows,
    part: Part,
    totals: &mut [R],
) {
    let (lanes, vectors) = (lanes::<S>(), left.frames / lanes::<S>());
    // Blocks at the edge repeat the last row, and their surplus sums are dropped.
    let row = |rows: Rows<'_>, index: usize| index.min(rows.count - 1) * rows.stride;
    for top in (0..left.count).step_by(HIGH) {
        let lefts: [_; HIGH] = from_fn(|i| &left.values[row(left, top + i)..][..vectors * lanes]);
        let end = if part == Part::Lower {
            right.count.min(top + HIGH)
        } else {
            right.count
        };
        for first in (0..end).step_by(WIDE) {
            let rights: [_; WIDE] =
                from_fn(|j| &right.values[row(right, first + j)..][..vectors * lanes]);
            let mut sums = [[S::f32s::splat(simd, 0.0); WIDE]; HIGH];
            for vector in 0..vectors {
                for (sums, left) in sums.iter_mut().zip(lefts) {
                    for (sum, right) in sums.iter_mut().zip(rights) {
                        *sum = load(simd, left, vector).mul_add(load(simd, right, vector), *sum);
                    }
                }
            }
            let reduced = reduce_each::<S>(sums.as_flattened_mut());
            for i in 0..HIGH.min(left.count - top) {
                let to = &mut totals[(top + i) * right.count + first..];
                let from = &reduced[i * WIDE..][..WIDE];
                if first + WIDE <= right.count {
                    accumulate(&mut to[..WIDE], from);
                } else {
                    accumulate(&mut to[..right.count - first], from);
                }
            }
        }
    }
}

#[inline(always)]
fn accumulate<R: Real>(totals: &mut [R], sums: &[f32]) {
    for (total, &sum) in totals.iter_mut().zip(sums) {
        *total += sum.into();
    }
}

/// The sum of each vector's lanes. Folding pairs of vectors together takes a third of the
/// shuffles that reducing each alone would.
#[inline(always)]
fn reduce_each<S: Simd>(vectors: &mut [S::f32s]) -> [f32; MAX_LANES] {
    let lanes = lanes::<S>();
    for round in 1..=lanes.ilog2() {
        for pair in 0..vectors.len() >> round {
            let (even, odd) = vectors[2 * pair].deinterleave(vectors[2 * pair + 1]);
            vectors[pair] = even + odd;
        }
    }
    let mut sums = [0.0; MAX_LANES];
    for index in 0..vectors.len() / lanes {
        vectors[index].store_slice(&mut sums[index * lanes..][..lanes]);
    }
    sums
}

/// `product = left · right`, for packed row-major matrices.
pub fn multiply(level: Level, left: Rows, right: Rows, product: &mut [f32]) {
    let mut product = Tile {
        values: product,
        stride: right.frames,
    };
    project(level, &Affine::new(left, &[]), right, &mut product);
}

#[cfg(all(test, feature = "cli"))]
mod tests {
    use nalgebra::DMatrix;
    use proptest::prelude::*;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::numeric::cpu::levels;

    /// This CPU's levels, and the scalar kernels, which no level of it reaches.
    fn kernels() -> impl Iterator<Item = (&'static str, Option<Level>)> {
        let levels = levels()
            .into_iter()
            .map(|(name, level)| (name, Some(level)));
        levels.chain([("scalar", None)])
    }

    fn random(seed: u64, rows: usize, columns: usize) -> (Vec<f32>, DMatrix<f64>) {
        let mut rng = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
        let values: Vec<f32> = (0..rows * columns)
            .map(|_| rng.random_range(-1.0..1.0))
            .collect();
        let matrix = DMatrix::from_row_slice(rows, columns, &values).cast();
        (values, matrix)
    }

    proptest! {
        #[test]
        fn every_level_projects_as_f64_does(
            seed: u64, outputs in 1..14usize, inputs in 1..14usize, frames in 1..150usize,
        ) {
            let (weights, matrix) = random(seed, outputs, inputs);
            let (samples, x) = random(!seed, inputs, frames);
            let bias: Vec<f32> = (0..outputs).map(|row| row as f32).collect();
            let (origin, shift) = random(seed / 2, inputs, 1);
            let x = x.map_with_location(|row, _, value| value - shift[row]);
            let expected = (matrix * x).map_with_location(|row, _, value| value + row as f64);
            let matrix = Rows::packed(&weights, outputs, inputs);
            let map = Affine { origin: &origin, ..Affine::new(matrix, &bias) };
            let input = Rows::packed(&samples, inputs, frames);
            for (name, level) in kernels() {
                let mut values = vec![f32::NAN; outputs * frames];
                let mut output = Tile { values: &mut values, stride: frames };
                match level {
                    Some(level) => project(level, &map, input, &mut output),
                    None if frames < scalar::STRIP => project_each(&map, input, &mut output),
                    None => scalar::project(&map, input, &mut output),
                }
                let found = DMatrix::from_row_slice(outputs, frames, &values).cast::<f64>();
                prop_assert!((found - &expected).norm() < 1e-4, "{name}");
            }
        }

        #[test]
        fn every_level_correlates_as_f64_does(
            seed: u64, high in 1..14usize, wide in 1..14usize, vectors in 1..9usize,
        ) {
            let frames = vectors * MAX_LANES;
            let ((left, a), (right, b)) = (random(seed, high, frames), random(!seed, wide, frames));
            let (left, right) = (Rows::packed(&left, high, frames), Rows::packed(&right, wide, frames));
            let expected = (a * b.transpose()).add_scalar(1.0);
            for (name, level) in kernels() {
                for part in [Part::All, Part::Lower] {
                    let mut totals = vec![1.0; high * wide];
                    match level {
                        Some(level) => correlate(level, left, right, part, &mut totals),
                        None => scalar::correlate(left, right, part, &mut totals),
                    }
                    let error = DMatrix::from_row_slice(high, wide, &totals) - &expected;
                    let error = if part == Part::All { error } else { error.lower_triangle() };
                    prop_assert!(error.norm() < 1e-4, "{name}");
                }
            }
        }
    }
}
