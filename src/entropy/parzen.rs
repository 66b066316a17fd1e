//! A Gaussian kernel density on a grid, its entropy, and that entropy's gradient.
//!
//! The score is the derivative of the *estimate* with respect to each sample (Pham, 2004), not an
//! estimate of −p′/p. So with the grid and bandwidth held fixed, moving y by εx changes the
//! entropy by ε E[ψ(y) x], and a line search agrees with its gradient.

use super::grid::{CELL, Grid, Place, Shares};
use crate::dsp::filter::correlate_wide as smooth;
use crate::engine::real::dot;

/// The kernel is cut off at this many bandwidths, where it has fallen to 3e-4.
const KERNEL_REACH: f64 = 4.0;
/// A narrower kernel, in cells, would show the grid: entropy would dip when a peak met a node.
const LEAST_BANDWIDTH: f64 = 1.0;
/// The in-sample bias of E[ψ′] is taken off twice: choosing the best of several noisy bandwidths
/// adds about as much again.
const SELECTION_BIAS: f64 = 2.0;

/// A smoothed histogram.
pub struct Density<'a> {
    grid: &'a Grid,
    shares: &'a Shares,
    kernel: Vec<f64>,
    /// The mass at each node, and at half a kernel of nodes beyond each end.
    masses: Vec<f64>,
    log_masses: Vec<f64>,
}

impl<'a> Density<'a> {
    /// `bandwidth` is the kernel's standard deviation in cells: see [`Shares::bandwidth`]. It is
    /// held to the width of the grid, which bounds the work whatever the data.
    pub fn new(grid: &'a Grid, shares: &'a Shares, bandwidth: f64) -> Self {
        let kernel = gaussian(bandwidth.max(LEAST_BANDWIDTH).min(grid.cells() as f64));
        let padding = vec![0.0; kernel.len() - 1];
        let masses = smooth(&[&padding[..], &shares.nodes, &padding].concat(), &kernel);
        // An empty node adds nothing to the entropy, and is given a logarithm of 0.
        let log = |&mass: &f64| {
            if mass > 0.0 {
                mass.max(f64::MIN_POSITIVE).ln()
            } else {
                0.0
            }
        };
        Self {
            grid,
            shares,
            kernel,
            log_masses: masses.iter().map(log).collect(),
            masses,
        }
    }

    /// The entropy of y in nats: that of the smoothed masses, plus the mean log width of a cell.
    pub fn entropy(&self) -> f64 {
        dot(&self.shares.nodes, self.grid.log_widths()) - dot(&self.masses, &self.log_masses)
    }

    /// Points (y, p(y)) at the nodes, leaving out the empty ends.
    pub fn curve(&self) -> Vec<(f64, f64)> {
        let masses = &self.masses[self.kernel.len() / 2..][..=self.grid.cells()];
        let held = |mass: &f64| *mass > 0.0;
        let first = masses.iter().position(held).unwrap_or(0);
        let last = masses.iter().rposition(held).unwrap_or(0);
        let (grid, widths) = (self.grid, self.grid.widths());
        let point = |node| (grid.value(node as f64), masses[node] / widths[node]);
        (first..=last).map(point).collect()
    }

    pub fn score(&self) -> Score {
        // What a sample at each node adds to the entropy, but for a constant.
        let smoothed = smooth(&self.log_masses, &self.kernel);
        let (widths, log_widths) = (self.grid.widths(), self.grid.log_widths());
        let cost = |node: usize| log_widths[node] - smoothed[node];

        let (shares, cells) = (&self.shares.nodes, self.grid.cells());
        let (mut values, mut fisher) = (vec![0.0; cells], 0.0);
        // The end cells hold whatever is beyond the grid, where moving changes nothing.
        for cell in 1..cells - 1 {
            let psi = 2.0 * (cost(cell + 1) - cost(cell)) / (widths[cell] + widths[cell + 1]);
            values[cell] = psi as f32;
            // Next to an empty node the cell is empty too.
            if shares[cell] > 0.0 && shares[cell + 1] > 0.0 {
                fisher += 0.5 * (shares[cell] + shares[cell + 1]) * psi * psi;
            }
        }
        let mut score = Score {
            mean_slope: 0.0,
            lines: Vec::new(),
            values,
            fisher,
        };
        score.mean_slope = score.mean_slope_over(self.grid, self.shares);
        score
    }

    /// The Fisher information beyond a Gaussian's, at unit variance, that this bandwidth's score
    /// would capture in fresh samples. Regressing the true score on it takes only E[ψ′] and E[ψ²]
    /// (Hyvärinen, 2005). The bandwidth with the most gives the least variance in the unmixing.
    pub fn useful_information(&self) -> f64 {
        let (score, widths) = (self.score(), self.grid.widths());
        let reach = self.kernel.len() / 2;
        let own_mass = self.kernel[reach] / self.shares.samples as f64;
        // A Gaussian kernel's curvature at its top is 2π times its height squared.
        let curvature = std::f64::consts::TAU * self.kernel[reach].powi(2);
        let (mut y, mut bias) = (0.0, 0.0);
        let [mut mean, mut square, mut mean_score, mut product] = [0.0; 4];
        for node in 1..widths.len() - 1 {
            y += 0.5 * (widths[node - 1] + widths[node]);
            let share = self.shares.nodes[node];
            if share > 0.0 {
                let psi = 0.5 * f64::from(score.values[node - 1] + score.values[node]);
                (mean, square) = (mean + share * y, square + share * y * y);
                (mean_score, product) = (mean_score + share * psi, product + share * psi * y);
                // A sample's own kernel steepens ψ at that sample, which a fresh one would not see.
                let own = (own_mass / self.masses[node + reach]).min(1.0);
                bias += share * own * (0.35 + 0.65 * own) * curvature / widths[node].powi(2);
            }
        }
        let variance = square - mean * mean;
        let linear = product - mean * mean_score;
        let signal = variance * (score.mean_slope - SELECTION_BIAS * bias) - linear;
        let power = variance * (score.fisher - mean_score * mean_score) - linear * linear;
        if power > 0.0 {
            signal * signal.abs() / power
        } else {
            0.0
        }
    }
}

/// ψ(y) in each cell.
#[derive(Clone, Debug)]
pub struct Score {
    values: Vec<f32>,
    /// If it is [interpolated](Self::interpolate), ψ at each cell's start and its rise in a place.
    lines: Vec<[f32; 2]>,
    /// The Fisher information for location, E[ψ²].
    pub fisher: f64,
    /// E[ψ′]: how fast the estimate rises as independent noise is added.
    pub mean_slope: f64,
}

impl Score {
    /// E[ψ′] over any samples on its `grid`.
    pub fn mean_slope_over(&self, grid: &Grid, shares: &Shares) -> f64 {
        let rise = |node: usize| f64::from(self.values[node] - self.values[node - 1]);
        let slope = |node: usize| shares.nodes[node] * rise(node) / grid.widths()[node];
        (2..grid.cells() - 1).map(slope).sum()
    }

    /// Makes ψ continuous. Its steps would turn a change in the last bit of a few samples into
    /// a change in a gradient, which a long descent magnifies.
    pub fn interpolate(&mut self) {
        let values = [&[0.0], &self.values[..], &[0.0]].concat();
        let line = |[before, own, after]: &[f32; 3]| {
            [0.5 * (before + own), 0.5 * (after - before) / CELL as f32]
        };
        self.lines = values.array_windows().map(line).collect();
    }

    /// Fills `scores` with ψ at each of `places`.
    #[inline(always)]
    pub fn look_up(&self, places: &[Place], scores: &mut [f32]) {
        if let Some(mask) = self.lines.len().checked_sub(1) {
            let line = |place: Place| self.lines[(place / CELL) as usize & mask];
            let ((eights, rest), (whole, _)) =
                (scores.as_chunks_mut::<8>(), places.as_chunks::<8>());
            let along =
                |[start, rise]: [f32; 2], place: Place| start + rise * (place % CELL) as i32 as f32;
            for (score, &place) in rest.iter_mut().zip(&places[8 * eights.len()..]) {
                *score = along(line(place), place);
            }
            for (scores, places) in eights.iter_mut().zip(whole) {
                let lines = places.map(line);
                *scores = std::array::from_fn(|lane| along(lines[lane], places[lane]));
            }
            return;
        }
        let values = self.values.as_slice();
        // The mask changes no index, but spares a bounds check.
        let mask = values.len().checked_sub(1).expect("a grid has cells");
        let score = |place: Place| values[(place / CELL) as usize & mask];
        let (eights, rest) = scores.as_chunks_mut::<8>();
        let (whole, more) = places.split_at(8 * eights.len());
        for (scores, places) in eights.iter_mut().zip(whole.as_chunks::<8>().0) {
            *scores = places.map(score);
        }
        rest.iter_mut()
            .zip(more)
            .for_each(|(to, &place)| *to = score(place));
    }
}

fn gaussian(bandwidth: f64) -> Vec<f64> {
    let reach = (KERNEL_REACH * bandwidth).ceil() as i32;
    let height = |node: i32| (-0.5 * (f64::from(node) / bandwidth).powi(2)).exp();
    let mut kernel: Vec<f64> = (-reach..=reach).map(height).collect();
    let total: f64 = kernel.iter().sum();
    kernel.iter_mut().for_each(|weight| *weight /= total);
    kernel
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;
    use rand::{RngExt, SeedableRng};
    use rand_distr::StandardNormal;

    use super::*;
    use crate::numeric::{Generator, cpu};

    fn gaussians(seed: u64, count: usize) -> Vec<f32> {
        let rng = Generator::seed_from_u64(seed);
        rng.sample_iter(StandardNormal).take(count).collect()
    }

    #[test]
    fn a_gaussian_has_its_entropy_and_information_on_either_axis() {
        let y: Vec<f32> = gaussians(1, 100_000)
            .iter()
            .map(|x| 2.0 * x + 7.0)
            .collect();
        for grid in [
            Grid::warped(&mut y.clone(), 0.0),
            Grid::even(-5.0, 19.0, 1024),
        ] {
            let shares = grid.bin(&y);
            let density = Density::new(&grid, &shares, shares.bandwidth(0.7));
            assert!((density.entropy() - 1.4189 - 2f64.ln()).abs() < 0.01);
            assert!((density.score().fisher - 0.25).abs() < 0.01);
        }
    }

    #[test]
    fn the_score_is_the_derivative_of_the_entropy() {
        let other = gaussians(2, 5000);
        let cubed: Vec<f32> = gaussians(3, 5000).iter().map(|x| x.powi(3)).collect();
        let moved = |by: f32| -> Vec<f32> {
            let pairs = cubed.iter().zip(&other);
            pairs.map(|(y, x)| y + (0.1 + by) * x).collect()
        };
        let grid = Grid::warped(&mut moved(0.0), 0.0);
        let (mut places, shares) = (vec![0; 5000], grid.bin(&moved(0.0)));
        dispatch!(cpu::level(), simd => grid.locate(simd, &moved(0.0), &mut places));
        let bandwidth = shares.bandwidth(0.7);
        let mut scores = vec![0.0; places.len()];
        let score = Density::new(&grid, &shares, bandwidth).score();
        score.look_up(&places, &mut scores);
        let gradient = scores.iter().zip(&other).map(|(a, b)| a * b).sum::<f32>() / 5000.0;

        let entropy = |by| Density::new(&grid, &grid.bin(&moved(by)), bandwidth).entropy();
        let slope = (entropy(2e-4) - entropy(-2e-4)) / 4e-4;
        assert!(
            (slope / f64::from(gradient) - 1.0).abs() < 5e-4,
            "{slope} {gradient}"
        );
    }

    #[test]
    fn no_bandwidth_makes_the_kernel_outgrow_the_grid() {
        let grid = Grid::even(-5.0, 5.0, 64);
        let shares = grid.bin(&gaussians(6, 100));
        for bandwidth in [1e9, f64::INFINITY, f64::NAN, -1.0] {
            let density = Density::new(&grid, &shares, bandwidth);
            assert!(density.kernel.len() <= 8 * 64 + 1 && density.entropy().is_finite());
        }
    }

    #[test]
    fn a_mostly_silent_or_constant_signal_has_a_finite_entropy() {
        let mut rng = Generator::seed_from_u64(4);
        let mut sparse = gaussians(5, 2000);
        sparse
            .iter_mut()
            .for_each(|y| *y *= f32::from(rng.random_bool(0.1)));
        for y in [sparse, vec![1.0; 100]] {
            let grid = Grid::warped(&mut y.clone(), 0.0);
            let shares = grid.bin(&y);
            let density = Density::new(&grid, &shares, shares.bandwidth(0.7));
            assert!(density.entropy().is_finite() && density.score().fisher.is_finite());
        }
    }
}
