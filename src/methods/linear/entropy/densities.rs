//! The entropy of each output under its own kernel density, and the gradient of that entropy.

use nalgebra::{DMatrix, DVector};

use crate::entropy::grid::Grid;
use crate::entropy::parzen::{Density, Score};
use crate::methods::linear::binning::Binning;
use crate::methods::linear::relative::{Cost, Evaluation};
use crate::methods::linear::white::White;
use crate::numeric::cpu::each;
use crate::recording::ReadError;

/// Frames from which a grid's centre and scale are taken.
const GRID_FRAMES: usize = 1024;

/// A source that is mostly silent has a spike for a density. A kernel narrower than what still
/// leaks in would see no slope, so the grids are refined round by round.
const LEAST_SCALES: [f32; 3] = [0.25, 0.05, 0.01];
/// Bandwidths to choose from, as multiples of the standard deviation × N^(−1/5), each with a
/// slight preference for the usual ones.
const BANDWIDTHS: [(f64, f64); 6] = [
    (0.2, 0.95),
    (0.33, 0.985),
    (0.5, 1.0),
    (0.75, 1.0),
    (1.1, 0.985),
    (1.6, 0.96),
];

/// For each output, the narrowest kernel that hides the steps to which the channels were rounded.
/// Along a channel's own axis they would look like sharp modes, and draw the output there.
pub fn least_blurs(white: &White, unmixing: &DMatrix<f64>) -> Vec<f64> {
    // A step is √12 standard deviations of rounding, and the kernel needs over half of one.
    (unmixing * &white.rounding)
        .row_iter()
        .map(|row| 2.0 * row.norm())
        .collect()
}

/// An estimator for each of the first outputs. Holding them fixed makes the entropy a smooth
/// function of the unmixing matrix.
pub struct Densities<'a> {
    binning: &'a Binning<'a>,
    grids: Vec<Grid>,
    /// In cells.
    bandwidths: Vec<f64>,
    /// Whether a later round would see some output more sharply.
    pub coarse: bool,
}

impl<'a> Densities<'a> {
    /// Suits the outputs of `unmixing` in the view of `binning`, after `round` descents.
    pub fn new(
        white: &White,
        unmixing: &DMatrix<f64>,
        binning: &'a Binning<'a>,
        round: usize,
    ) -> Result<Self, ReadError> {
        let (sample, frames) = (white.sample(unmixing, GRID_FRAMES), binning.view.frames());
        // No output of unit variance can pass √N, and a rare click comes close.
        let peak = (frames as f32).sqrt();
        let least_scale = LEAST_SCALES[round.min(LEAST_SCALES.len() - 1)];
        let blurs = least_blurs(white, unmixing);
        let grids = each(sample.channels(), |output| {
            let least_scale = least_scale.max(4.0 * blurs[output] as f32);
            Grid::warped_at_least(&mut sample.row(output).to_vec(), peak, least_scale)
        });
        let subset = white.subset();
        let shares = Binning::once(subset.clone()).histograms(unmixing, &grids)?;
        // More frames bear a narrower kernel. A score is a derivative, so it narrows slowly.
        let narrowing = (subset.frames() as f64 / frames as f64).powf(0.1);
        let choose = |output: usize| {
            let judge = |(factor, preference): (f64, f64)| {
                let bandwidth = shares[output].bandwidth(factor);
                let density = Density::new(&grids[output], &shares[output], bandwidth);
                (bandwidth, preference * density.useful_information())
            };
            let best = BANDWIDTHS
                .map(judge)
                .into_iter()
                .max_by(|a, b| a.1.total_cmp(&b.1));
            let bandwidth = best.expect("there are bandwidths").0;
            (bandwidth * narrowing).max(grids[output].cells_in(blurs[output]))
        };
        Ok(Self {
            binning,
            bandwidths: each(grids.len(), choose),
            coarse: round + 1 < LEAST_SCALES.len()
                && grids.iter().any(|grid| grid.scale() < 1.01 * least_scale),
            grids,
        })
    }
}

impl Cost for Densities<'_> {
    const UNIT_VARIANCE: bool = true;

    fn frames(&self) -> usize {
        self.binning.view.frames()
    }

    fn evaluate(&self, unmixing: &DMatrix<f64>) -> Result<Evaluation, ReadError> {
        let count = self.grids.len();
        let shares = self.binning.histograms(unmixing, &self.grids)?;
        let estimates = each(count, |output| {
            let density = Density::new(
                &self.grids[output],
                &shares[output],
                self.bandwidths[output],
            );
            (density.entropy(), density.score())
        });
        let (entropies, scores): (Vec<f64>, Vec<Score>) = estimates.into_iter().unzip();
        Ok(Evaluation {
            cost: entropies.iter().sum(),
            products: self.binning.products(unmixing, &self.grids, &scores)?,
            slopes: DVector::from_iterator(count, scores.iter().map(|score| score.mean_slope)),
            variances: DVector::repeat(count, 1.0),
        })
    }
}
