//! Cells along an axis, and exact counts of the samples in them.
//!
//! A pass [locates](Grid::locate) each tile of samples once, then adds the places to a
//! [`Histogram`] or looks them up in a [`Score`](super::parzen::Score).

use std::f32::consts::{FRAC_1_SQRT_2, LN_2};

use fearless_simd::prelude::*;

use crate::numeric::cpu;
use crate::numeric::quantile::{median, range};

/// Where a sample is on a grid: its cell, then [`FRACTION_BITS`] of position within the cell.
pub type Place = u32;
pub const FRACTION_BITS: u32 = 16;
/// The width of a cell, in places.
pub const CELL: u32 = 1 << FRACTION_BITS;

/// Enough for a warped axis, and few enough that many histograms share the first-level cache.
const WARPED_CELLS: usize = 512;
/// Places are computed in f32, which then still resolves a thousandth of a cell.
const MOST_CELLS: usize = 1 << 14;
/// A warped grid reaches this many times as far as the sample that it was chosen from.
const MARGIN: f32 = 3.0;
/// The least scale of a warp, as a share of the mean deviation. Mostly silent signals have no MAD.
const LEAST_SCALE: f32 = 0.02;

/// Equal cells along u, which is z or asinh z, for z = (y − centre) / scale.
#[derive(Clone, Debug)]
pub struct Grid {
    warped: bool,
    centre: f32,
    inverse_scale: f32,
    /// The u of the first node.
    start: f32,
    cells_per_unit: f32,
    /// dy/d(cell) at each node, and its logarithm.
    widths: Vec<f64>,
    log_widths: Vec<f64>,
}

impl Grid {
    /// A grid that is fine near the median of `sample` and coarse in its tails, so that one
    /// bandwidth suits both. `sample` is not empty, and is overwritten.
    ///
    /// It extends well past the sample, and to ±`peak` if the whole signal is known to go further.
    pub fn warped(sample: &mut [f32], peak: f32) -> Self {
        Self::warped_at_least(sample, peak, 0.0)
    }

    /// Like [`Self::warped`], but no finer at its centre than a warp of `least_scale`.
    pub fn warped_at_least(sample: &mut [f32], peak: f32, least_scale: f32) -> Self {
        let (low, high) = range(sample);
        let centre = median(sample);
        sample.iter_mut().for_each(|y| *y = (*y - centre).abs());
        let mean_deviation = sample.iter().sum::<f32>() / sample.len() as f32;
        let scale = (2.0 * median(sample))
            .max(LEAST_SCALE * mean_deviation)
            .max(least_scale);
        let scale = if scale.is_normal() { scale } else { 1.0 };
        let end = |reach: f32, peak: f32| (MARGIN * reach.max(scale)).max(peak) / scale;
        let below = end(centre - low, peak + centre).asinh();
        let above = end(high - centre, peak - centre).asinh();
        Self::new(true, centre, scale, [-below, above], WARPED_CELLS)
    }

    /// An even grid that resolves the kernel of [`Shares::bandwidth`], for `samples` values of
    /// unit variance between `low` and `high`.
    pub fn for_kernel(low: f64, high: f64, factor: f64, samples: usize) -> Self {
        /// Binning then widens the kernel by a fifth of a per cent.
        const CELLS_A_BANDWIDTH: f64 = 6.0;
        let bandwidth = factor * (samples as f64).powf(-0.2);
        let (low, high) = (low - 4.0 * bandwidth, high + 4.0 * bandwidth);
        let cells = (CELLS_A_BANDWIDTH * (high - low) / bandwidth) as usize;
        Self::even(
            low as f32,
            high as f32,
            cells.min(MOST_CELLS).next_power_of_two(),
        )
    }

    /// `cells` equal cells from `low` up to `high`. `cells` is a power of two, at most 2¹⁴.
    pub fn even(low: f32, high: f32, cells: usize) -> Self {
        Self::new(false, low, high - low, [0.0, 1.0], cells)
    }

    fn new(warped: bool, centre: f32, scale: f32, [start, end]: [f32; 2], cells: usize) -> Self {
        assert!(cells.is_power_of_two() && cells <= MOST_CELLS);
        let cells_per_unit = cells as f32 / (end - start);
        let step = f64::from(cells_per_unit).recip();
        let growth = step.exp();
        let exponentials =
            std::iter::successors(Some(f64::from(start).exp()), |e| Some(e * growth));
        let stretch = |e: f64| if warped { 0.5 * (e + e.recip()) } else { 1.0 };
        let widths: Vec<f64> = exponentials
            .take(cells + 1)
            .map(|e| f64::from(scale) * step * stretch(e))
            .collect();
        Self {
            warped,
            centre,
            inverse_scale: scale.recip(),
            start,
            cells_per_unit,
            log_widths: widths.iter().map(|width| width.ln()).collect(),
            widths,
        }
    }

    /// The distance from the centre at which a warped grid's cells begin to widen.
    pub fn scale(&self) -> f32 {
        self.inverse_scale.recip()
    }

    /// The cells that `distance` spans where they are finest.
    pub fn cells_in(&self, distance: f64) -> f64 {
        distance * f64::from(self.inverse_scale * self.cells_per_unit)
    }

    pub fn cells(&self) -> usize {
        self.widths.len() - 1
    }

    /// How much of y one cell spans, at each node.
    pub fn widths(&self) -> &[f64] {
        &self.widths
    }

    pub fn log_widths(&self) -> &[f64] {
        &self.log_widths
    }

    /// The y that is `position` cells from the first node.
    pub fn value(&self, position: f64) -> f64 {
        let u = f64::from(self.start) + position / f64::from(self.cells_per_unit);
        let z = if self.warped { u.sinh() } else { u };
        f64::from(self.centre) + z / f64::from(self.inverse_scale)
    }

    /// Locates and counts `values` in one go.
    pub fn bin(&self, values: &[f32]) -> Shares {
        let (mut histogram, mut places) = (Histogram::new(self), [0; 1024]);
        fearless_simd::dispatch!(cpu::level(), simd => {
            for tile in values.chunks(places.len()) {
                self.locate(simd, tile, &mut places[..tile.len()]);
                histogram.add(&places[..tile.len()]);
            }
        });
        histogram.shares()
    }

    /// The mean of `f` over binned samples.
    pub fn expect(&self, shares: &Shares, f: impl Fn(f64) -> f64) -> f64 {
        let held = shares
            .nodes
            .iter()
            .enumerate()
            .filter(|(_, share)| **share > 0.0);
        held.map(|(node, share)| share * f(self.value(node as f64)))
            .sum()
    }

    /// Fills `places`, which is as long as `values`. Values beyond the grid go to its ends.
    #[inline(always)]
    pub fn locate<S: Simd>(&self, simd: S, values: &[f32], places: &mut [Place]) {
        let (gain, offset) = (self.inverse_scale, self.centre);
        let (places_a_unit, start) = (self.cells_per_unit * CELL as f32, self.start);
        let (warped, last) = (
            self.warped,
            ((self.cells() as u32 * CELL) as f32).next_down(),
        );
        // asinh z is ln(|z| + √(z² + 1)): a long chain of dependent steps. In two loops, the
        // processor overlaps more vectors.
        let bits: &[u32] = bytemuck::cast_slice(values);
        places.copy_from_slice(bits);
        update::<S>(
            simd,
            places,
            #[inline(always)]
            |y| {
                let z = (y - offset) * gain;
                if warped {
                    (z.abs() + z.mul_add(z, 1.0).sqrt()).copysign(z)
                } else {
                    z
                }
            },
        );
        update::<S>(
            simd,
            places,
            #[inline(always)]
            |z| {
                let u = if warped {
                    log::<S>(z.abs()).copysign(z)
                } else {
                    z
                };
                let place = ((u - start) * places_a_unit).max(0.0).min(last);
                place.to_int::<S::i32s>().bitcast()
            },
        );
    }
}

/// Changes in place the floats whose bits are `values`.
#[inline(always)]
fn update<S: Simd>(simd: S, values: &mut [u32], change: impl Fn(S::f32s) -> S::f32s) {
    let mut vectors = bytemuck::cast_slice_mut(values).chunks_exact_mut(S::f32s::LEN);
    for vector in &mut vectors {
        change(S::f32s::from_slice(simd, vector)).store_slice(vector);
    }
    let rest = vectors.into_remainder();
    if !rest.is_empty() {
        let mut last = S::f32s::splat(simd, 0.0);
        last.as_mut_slice()[..rest.len()].copy_from_slice(rest);
        rest.copy_from_slice(&change(last).as_slice()[..rest.len()]);
    }
}

/// The logarithm of positive `x`, to within 1e-6.
#[inline(always)]
fn log<S: Simd>(x: S::f32s) -> S::f32s {
    /// A minimax fit of ln(1 + t) / t, the highest power first.
    const SERIES: [f32; 7] = [
        0.118_274_83,
        -0.189_019_95,
        0.206_046_77,
        -0.248_813_38,
        0.333_032_97,
        -0.500_019_67,
        1.000_003_2,
    ];
    let bits: S::i32s = x.bitcast();
    // Split off a power of two that leaves 1 + t between √½ and √2.
    let exponent = (bits - FRAC_1_SQRT_2.to_bits() as i32) >> 23;
    let t = (bits - (exponent << 23)).bitcast::<S::f32s>() - 1.0;
    let mut series = t.mul_add(SERIES[0], SERIES[1]);
    for &term in &SERIES[2..] {
        series = series.mul_add(t, term);
    }
    exponent.to_float::<S::f32s>().mul_add(LN_2, series * t)
}

/// A packed cell has its count above this many bits, and the sum of its fractions below.
const COUNT_SHIFT: u32 = 40;
/// The samples that a packed cell can hold.
const PACKED_CAPACITY: usize = (1 << (64 - COUNT_SHIFT)) - 1;

/// Samples shared linearly between the two nodes around each. All sums are of integers, so they
/// do not depend on the order of adding and merging.
#[derive(Clone, Debug)]
pub struct Histogram {
    packed: Vec<u64>,
    packed_samples: usize,
    /// Node weights moved out of `packed` before it could overflow. Usually empty.
    spilled: Vec<u64>,
}

impl Histogram {
    pub fn new(grid: &Grid) -> Self {
        Self {
            packed: vec![0; grid.cells()],
            packed_samples: 0,
            spilled: Vec::new(),
        }
    }

    /// Counts a tile of located samples (fewer than 2²⁴).
    #[inline(always)]
    pub fn add(&mut self, places: &[Place]) {
        self.make_room(places.len());
        let cells = self.packed.as_mut_slice();
        // The mask changes no index, but spares a bounds check.
        let mask = cells.len().checked_sub(1).expect("a grid has cells");
        let mut count = |place: Place| {
            cells[(place / CELL) as usize & mask] += 1 << COUNT_SHIFT | u64::from(place % CELL);
        };
        // Neighbours in a smooth signal share a cell, and each add would wait for the last.
        let quarter = places.len() / 4;
        let [a, b, c, d] = [0, 1, 2, 3].map(|part| &places[part * quarter..][..quarter]);
        for n in 0..quarter {
            count(a[n]);
            count(b[n]);
            count(c[n]);
            count(d[n]);
        }
        places[4 * quarter..].iter().copied().for_each(count);
    }

    /// The shares of all the samples of some `parts`, which are on `grid`.
    pub fn total<'a>(grid: &Grid, parts: impl Iterator<Item = &'a Self>) -> Shares {
        let mut whole = Self::new(grid);
        parts.for_each(|part| whole.merge(part));
        whole.shares()
    }

    /// Adds the samples of another histogram on the same grid.
    pub fn merge(&mut self, other: &Self) {
        self.make_room(other.packed_samples);
        let length = self.spilled.len().max(other.spilled.len());
        self.spilled.resize(length, 0);
        for (sums, parts) in [
            (&mut self.packed, &other.packed),
            (&mut self.spilled, &other.spilled),
        ] {
            sums.iter_mut().zip(parts).for_each(|(a, b)| *a += b);
        }
    }

    fn make_room(&mut self, samples: usize) {
        if self.packed_samples + samples > PACKED_CAPACITY {
            self.spilled = self.weights();
            self.packed.fill(0);
            self.packed_samples = 0;
        }
        self.packed_samples += samples;
    }

    /// The weight at each node, where a sample weighs [`CELL`].
    fn weights(&self) -> Vec<u64> {
        let mut weights = self.spilled.clone();
        weights.resize(self.packed.len() + 1, 0);
        let mut carried = 0;
        for (weight, packed) in weights.iter_mut().zip(self.packed.iter().chain(&[0])) {
            let fractions = packed % (1 << COUNT_SHIFT);
            *weight += (packed >> COUNT_SHIFT << FRACTION_BITS) - fractions + carried;
            carried = fractions;
        }
        weights
    }

    /// The share of the samples at each node.
    pub fn shares(&self) -> Shares {
        let weights = self.weights();
        let total = weights.iter().sum::<u64>().max(1);
        let unit = (total as f64).recip();
        Shares {
            samples: total / u64::from(CELL),
            nodes: weights.iter().map(|&weight| weight as f64 * unit).collect(),
        }
    }
}

/// A finished histogram.
pub struct Shares {
    pub samples: u64,
    /// These sum to 1.
    pub nodes: Vec<f64>,
}

impl Shares {
    /// `factor` × the standard deviation along the grid × N^(−1/5), in cells.
    pub fn bandwidth(&self, factor: f64) -> f64 {
        let (mut mean, mut square) = (0.0, 0.0);
        for (node, share) in self.nodes.iter().enumerate() {
            mean += share * node as f64;
            square += share * (node * node) as f64;
        }
        factor * (square - mean * mean).max(0.0).sqrt() * (self.samples.max(1) as f64).powf(-0.2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_leads_back_to_its_value_at_every_vector_level() {
        let values: Vec<f32> = (-50..=50).map(|n| (n as f32 / 7.0).sinh() + 2.0).collect();
        let grid = Grid::warped(&mut values.clone(), 0.0);
        for (name, level) in cpu::levels() {
            let mut places = vec![0; values.len()];
            fearless_simd::dispatch!(level, simd => grid.locate(simd, &values, &mut places));
            for (&place, &value) in places.iter().zip(&values) {
                let back = grid.value(f64::from(place) / f64::from(CELL)) as f32;
                assert!((back - value).abs() < 1e-5 * (value.abs() + 20.0), "{name}");
            }
        }
    }

    #[test]
    fn merging_stays_exact_past_the_capacity_of_a_packed_cell() {
        let mut histogram = Histogram::new(&Grid::even(0.0, 1.0, 2));
        histogram.add(&[CELL + CELL / 4; 5]);
        for _ in 0..30 {
            histogram.merge(&histogram.clone());
        }
        let shares = histogram.shares();
        assert_eq!(shares.samples, 5 << 30);
        assert_eq!(shares.nodes, [0.0, 0.75, 0.25]);
    }
}
