//! The entropy of each output under its own kernel density, and the gradient of that entropy.

use std::cell::RefCell;

use nalgebra::{DMatrix, DVector};

use crate::entropy::grid::{Grid, Shares};
use crate::entropy::parzen::{Density, Score};
use crate::methods::linear::binning::Binning;
use crate::methods::linear::relative::{Cost, Evaluation};
use crate::methods::linear::white::White;
use crate::numeric::cpu::each;
use crate::recording::ReadError;

/// Frames from which a grid's centre and scale are taken.
const GRID_FRAMES: usize = 1024;

/// The evaluations that a descent from the subset's answer usually takes.
const LAGGED: usize = 2;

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

/// A kernel density estimator for each of some signals of unit variance.
#[derive(Clone)]
pub struct Kernels {
    pub grids: Vec<Grid>,
    /// In cells.
    bandwidths: Vec<f64>,
    /// Whether a later round would see some signal more sharply.
    pub coarse: bool,
}

impl Kernels {
    /// For `frames` frames of signals that have these `samples` and least `blurs`, after `round`
    /// descents. `histograms` counts some of the frames.
    pub fn choose(
        samples: &[Vec<f32>],
        blurs: &[f64],
        frames: usize,
        round: usize,
        histograms: impl FnOnce(&[Grid]) -> Result<Vec<Shares>, ReadError>,
    ) -> Result<Self, ReadError> {
        // No signal of unit variance can pass √N, and a rare click comes close.
        let peak = (frames as f32).sqrt();
        let least_scale = LEAST_SCALES[round.min(LEAST_SCALES.len() - 1)];
        let grids = each(samples.len(), |signal| {
            let least_scale = least_scale.max(4.0 * blurs[signal] as f32);
            Grid::warped_at_least(&mut samples[signal].clone(), peak, least_scale)
        });
        let shares = histograms(&grids)?;
        // More frames bear a narrower kernel. A score is a derivative, so it narrows slowly.
        let narrowing = (shares[0].samples as f64 / frames as f64).powf(0.1);
        let choose = |signal: usize| {
            let judge = |(factor, preference): (f64, f64)| {
                let bandwidth = shares[signal].bandwidth(factor);
                let density = Density::new(&grids[signal], &shares[signal], bandwidth);
                (bandwidth, preference * density.useful_information())
            };
            let best = BANDWIDTHS
                .map(judge)
                .into_iter()
                .max_by(|a, b| a.1.total_cmp(&b.1));
            let bandwidth = best.expect("there are bandwidths").0;
            (bandwidth * narrowing).max(grids[signal].cells_in(blurs[signal]))
        };
        Ok(Self {
            bandwidths: each(grids.len(), choose),
            coarse: round + 1 < LEAST_SCALES.len()
                && grids.iter().any(|grid| grid.scale() < 1.01 * least_scale),
            grids,
        })
    }

    /// The sum of the entropies of signals with these histograms, and each one's score.
    pub fn estimate(&self, shares: &[Shares]) -> (f64, Vec<Score>) {
        let estimates = each(shares.len(), |signal| {
            let density = Density::new(
                &self.grids[signal],
                &shares[signal],
                self.bandwidths[signal],
            );
            (density.entropy(), density.score())
        });
        let (entropies, scores): (Vec<f64>, _) = estimates.into_iter().unzip();
        (entropies.iter().sum(), scores)
    }
}

/// An estimator for each of the first outputs. Holding them fixed makes the entropy a smooth
/// function of the unmixing matrix.
pub struct Densities<'a> {
    binning: &'a Binning<'a>,
    pub kernels: Kernels,
    /// Whether scores are [interpolated](Score::interpolate).
    pub smooth: bool,
    /// The evaluations that may yet use the scores of the one before, and those scores.
    lagging: RefCell<(usize, Vec<Score>)>,
}

impl<'a> Densities<'a> {
    /// Suits the outputs of `unmixing` in the view of `binning`, after `round` descents.
    pub fn new(
        white: &White,
        unmixing: &DMatrix<f64>,
        binning: &'a Binning<'a>,
        round: usize,
    ) -> Result<Self, ReadError> {
        let samples = Vec::from_iter(
            white
                .sample(unmixing, GRID_FRAMES)
                .rows()
                .map(<[f32]>::to_vec),
        );
        let blurs = least_blurs(white, unmixing);
        let kernels = Kernels::choose(&samples, &blurs, binning.view.frames(), round, |grids| {
            Binning::once(white.subset()).histograms(unmixing, grids)
        })?;
        Ok(Self {
            binning,
            kernels,
            smooth: false,
            lagging: RefCell::default(),
        })
    }

    /// Has the first evaluations take one pass and not two, by using the scores of the evaluation
    /// before, or at first of the subset. Near independent outputs, any score has the same root.
    pub fn lag(&mut self, white: &White, unmixing: &DMatrix<f64>) -> Result<(), ReadError> {
        let shares = Binning::once(white.subset()).histograms(unmixing, &self.kernels.grids)?;
        self.lagging = RefCell::new((LAGGED, self.kernels.estimate(&shares).1));
        Ok(())
    }
}

impl Cost for Densities<'_> {
    const UNIT_VARIANCE: bool = true;

    fn frames(&self) -> usize {
        self.binning.view.frames()
    }

    fn evaluate(&self, unmixing: &DMatrix<f64>) -> Result<Evaluation, ReadError> {
        let (grids, count) = (&self.kernels.grids, self.kernels.grids.len());
        let (left, used) = &mut *self.lagging.borrow_mut();
        let (shares, products) = match left {
            0 => (self.binning.histograms(unmixing, grids)?, None),
            _ => (self.binning.both(unmixing, grids, used)).map(|both| (both.0, Some(both.1)))?,
        };
        let (cost, mut scores) = self.kernels.estimate(&shares);
        (scores.iter_mut().filter(|_| self.smooth)).for_each(Score::interpolate);
        let (products, scored) = match products {
            Some(products) => (products, &*used),
            None => (self.binning.products(unmixing, grids, &scores)?, &scores),
        };
        let slopes = DVector::from_fn(count, |i, _| {
            scored[i].mean_slope_over(&grids[i], &shares[i])
        });
        (*left, *used) = (left.saturating_sub(1), scores);
        Ok(Evaluation {
            cost,
            spreads: None,
            products,
            slopes,
            variances: DVector::repeat(count, 1.0),
        })
    }
}
