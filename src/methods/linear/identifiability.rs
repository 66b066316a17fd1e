//! Tests of identifiability: outputs that are Gaussian, alike in spectrum or still dependent.

use std::cell::LazyCell;

use nalgebra::{DMatrix, DVector};

use super::binning::Binning;
use super::sobi::LAGS;
use super::white::{View, White};
use crate::entropy::dependence::Octiles;
use crate::entropy::grid::Grid;
use crate::numeric::quantile::product_sum;
use crate::recording::{Block, Projection, ReadError};

/// Features in Neyman's smooth test of a Gaussian shape.
const ORDERS: usize = 6;
/// The test's histogram spans this many standard deviations each way, in this many cells.
const REACH: f32 = 6.0;
const CELLS: usize = 256;
/// The lag up to which autocorrelations are summed.
const LONGEST_LAG: usize = 64;
/// A negentropy that chance does not reach, however slowly the signal varies.
const PLAINLY_NOT_GAUSSIAN: f64 = 0.1;
/// Mutual information under this, in nats, does no harm.
const HARMLESS: f64 = 0.002;
/// Lags that undo mixing, but keep the slow swells that independent voices share by chance.
const DEPENDENCE_LAGS: [usize; 4] = [23, 47, 89, 151];

/// The outputs of one solution.
pub struct Outputs<'a> {
    white: &'a White<'a>,
    unmixing: &'a DMatrix<f64>,
    /// Runs of consecutive frames.
    excerpt: Block,
    /// The sum of the squares of each output there.
    energies: Vec<f64>,
}

impl<'a> Outputs<'a> {
    pub fn new(white: &'a White<'a>, unmixing: &'a DMatrix<f64>) -> Self {
        let excerpt = Projection::new(unmixing).of(&Block::joined(&white.excerpt.blocks));
        Self {
            white,
            unmixing,
            energies: excerpt.rows().map(|y| product_sum(y, y)).collect(),
            excerpt,
        }
    }

    pub fn all(&self) -> Vec<usize> {
        (0..self.unmixing.nrows()).collect()
    }

    /// The outputs that cannot be told from Gaussian noise.
    pub fn gaussian(&self) -> Result<Vec<usize>, ReadError> {
        let found = self.gaussian_among(&self.all(), &self.white.subset())?;
        if found.len() > 1 && self.white.has_more() {
            return self.gaussian_among(&found, &self.white.all);
        }
        Ok(found)
    }

    fn gaussian_among(&self, outputs: &[usize], view: &View) -> Result<Vec<usize>, ReadError> {
        let grids = vec![Grid::even(-REACH, REACH, CELLS); outputs.len()];
        let shares =
            Binning::once(view.clone()).histograms(&self.unmixing.select_rows(outputs), &grids)?;
        let features = features(&grids[0]);
        let (frames, all) = (view.frames() as f64, self.white.all.frames() as f64);
        let mut evidence: Vec<(f64, usize)> = Vec::new();
        for (&output, shares) in outputs.iter().zip(shares) {
            let squares = (&features * DVector::from_vec(shares.nodes)).map(|mean| mean * mean);
            if 0.5 * squares.sum() < PLAINLY_NOT_GAUSSIAN + 0.5 * threshold(outputs.len()) / frames
            {
                let independent = self
                    .correlation_times(output)
                    .map(|time| frames.min(all / time));
                evidence.push((
                    squares
                        .iter()
                        .zip(independent)
                        .map(|(square, n)| square * n)
                        .sum(),
                    output,
                ));
            }
        }
        evidence.sort_by(|a, b| a.0.total_cmp(&b.0));
        let count = (1..=evidence.len())
            .rfind(|&count| evidence[count - 1].0 < threshold(count))
            .unwrap_or(0);
        Ok(evidence[..count]
            .iter()
            .map(|&(_, output)| output)
            .collect())
    }

    /// For each order r, the integrated autocorrelation time of that feature in a Gaussian signal
    /// with this output's spectrum: 1 + 2 Σ ρʳ.
    fn correlation_times(&self, output: usize) -> [f64; ORDERS] {
        let mut quiet = 0;
        let correlations = (1..=LONGEST_LAG).map(|lag| self.autocorrelation(output, lag));
        let heard = correlations.take_while(|correlation| {
            quiet = if correlation.abs() < 0.1 {
                quiet + 1
            } else {
                0
            };
            quiet < 4
        });
        let heard: Vec<f64> = heard.collect();
        std::array::from_fn(|order| {
            1.0 + 2.0
                * heard
                    .iter()
                    .map(|r| r.powi(order as i32 + 3))
                    .sum::<f64>()
                    .max(0.0)
        })
    }

    fn autocorrelation(&self, output: usize, lag: usize) -> f64 {
        let y = self.excerpt.row(output);
        product_sum(y, y.get(lag..).unwrap_or(&[])) / self.energies[output].max(f64::MIN_POSITIVE)
    }

    /// Those of `outputs` whose spectrum cannot be told from another's among them.
    pub fn alike_in_spectrum(&self, outputs: &[usize]) -> Vec<usize> {
        let profiles: Vec<_> = outputs
            .iter()
            .map(|&output| LAGS.map(|lag| self.autocorrelation(output, lag)))
            .collect();
        let frames = self.excerpt.frames() as f64;
        let alike = |a: &[f64], b: &[f64]| {
            let (mut distance, mut memory, mut before) = (0.0, 1.0, 0);
            for ((a, b), lag) in a.iter().zip(b).zip(LAGS) {
                // Roughly Bartlett's variance of the two autocorrelations.
                let squares = a * a + b * b;
                distance += (a - b).powi(2) * frames / ((2.0 - squares).max(1e-9) * memory);
                (memory, before) = (memory + 0.5 * squares * (lag - before) as f64, lag);
            }
            distance < 2.0 * (LAGS.len() + outputs.len()) as f64
        };
        let has_twin = |&n: &usize| {
            (0..outputs.len()).any(|other| other != n && alike(&profiles[n], &profiles[other]))
        };
        (0..outputs.len())
            .filter(has_twin)
            .map(|n| outputs[n])
            .collect()
    }

    /// The outputs that depend on another at the same instant, and the most information in nats
    /// that two of them share.
    pub fn dependent(&self) -> (Vec<usize>, f64) {
        let size = self.unmixing.nrows();
        let suspects = Octiles::new(&self.white.sample(self.unmixing, 1024)).ranked_pairs();
        let octiles = LazyCell::new(|| Octiles::new(&self.excerpt));
        let (mut found, mut most) = (Vec::new(), 0.0);
        for pair in suspects.iter().take(size.max(10)) {
            let information = octiles.information(pair.outputs, 0);
            let least = HARMLESS + 5.0 * octiles.chance();
            let [i, j] = pair.outputs;
            let lagged = DEPENDENCE_LAGS
                .iter()
                .flat_map(|&lag| [([i, j], lag), ([j, i], lag)]);
            let mut lagged = lagged.map(|(outputs, lag)| octiles.information(outputs, lag));
            if information > least && lagged.all(|by_chance| information > least + 3.0 * by_chance)
            {
                found.extend(pair.outputs);
                most = information.max(most);
            }
        }
        found.sort_unstable();
        found.dedup();
        (found, most)
    }
}

/// What the smooth test's statistic can reach in the least Gaussian direction that a search finds
/// among `count` Gaussian signals.
fn threshold(count: usize) -> f64 {
    18.0 + 3.0 * count as f64
}

/// Functions of y at the nodes of `grid`, a row each, that for a Gaussian are uncorrelated with
/// 1, y, y² and one another, and have unit variance. They are Hermite's polynomials from the third
/// up, but in tanh(y/2), so that one large sample proves nothing.
fn features(grid: &Grid) -> DMatrix<f64> {
    let y = DVector::from_fn(CELLS + 1, |node, _| grid.value(node as f64));
    let roots = y.map(|y| (-0.25 * y * y).exp()).normalize();
    let powers = DMatrix::from_fn(CELLS + 1, ORDERS + 3, |node, power| {
        let base = if power < 3 {
            y[node]
        } else {
            (0.5 * y[node]).tanh()
        };
        base.powi(power as i32) * roots[node]
    });
    let basis = powers.qr().q();
    DMatrix::from_fn(ORDERS, CELLS + 1, |order, node| {
        basis[(node, order + 3)] / roots[node]
    })
}
