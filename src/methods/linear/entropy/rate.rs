//! The entropy rate of each output: the entropy of what linear prediction leaves of it.
//!
//! With eᵢ = aᵢ ∗ yᵢ the innovations and ψᵢ their score, the relative gradient is
//! E[ψᵢ(eᵢ) (aᵢ ∗ yⱼ)], and its slope E[ψᵢ′] var(aᵢ ∗ yⱼ). A filter that suppresses its own source
//! passes the others, so leaks stand out far more than they do in the samples.

use fearless_simd::dispatch;
use nalgebra::{DMatrix, DVector};

use super::densities::{Kernels, least_blurs};
use crate::dsp::filter::correlate_into;
use crate::dsp::prediction::{Autocovariance, self_products};
use crate::entropy::grid::{Grid, Histogram, Place, Shares};
use crate::entropy::parzen::Score;
use crate::entropy::spacing;
use crate::methods::linear::relative::{Cost, Evaluation};
use crate::methods::linear::white::{View, White};
use crate::numeric::cpu::{self, each};
use crate::recording::sampling::thinned;
use crate::recording::{Block, Instant, Projection, ReadError, Stored};

/// Innovations from which a grid is chosen, and a filter judged.
const SAMPLE: usize = 1024;

/// What `unmixing` makes of white `passages`.
pub fn outputs(passages: &Stored, unmixing: &DMatrix<f64>) -> Vec<Block> {
    let projection = Projection::new(unmixing);
    each(passages.blocks.len(), |index| {
        projection.of(&passages.blocks[index])
    })
}

/// The autocovariance of each row of `passages`.
pub fn autocovariances(passages: &[Block], rows: usize) -> Vec<Autocovariance> {
    let of = |row: usize| Autocovariance::of(passages.iter().map(|block| block.row(row)));
    each(rows, of)
}

/// A prediction-error filter for each output, with innovations of unit variance.
#[derive(Clone)]
pub struct Filters {
    pub taps: Vec<Vec<f64>>,
    /// For a noisy recording, the symmetric filter through which each output is correlated with
    /// the scores.
    pub instruments: Option<Vec<Vec<f64>>>,
}

/// Buffers that one thread reuses from block to block.
#[derive(Default)]
pub struct Work {
    outputs: Block,
    pulls: Block,
    instruments: Block,
    values: Vec<f32>,
    places: Vec<Place>,
}

impl Filters {
    /// For outputs without memory.
    pub fn none(size: usize) -> Self {
        Self {
            taps: vec![vec![1.0]; size],
            instruments: None,
        }
    }

    /// The best for `passages` of the outputs.
    pub fn fit(passages: &[Block], covariances: &[Autocovariance]) -> Self {
        let filter = |row: usize| {
            let taps = covariances[row].predictor();
            let entropy = |taps: &[f64]| spacing::entropy(&sample(passages, row, taps, taps.len()));
            // Prediction blurs the modes of a signal that has a few levels and little memory.
            let taps = if entropy(&taps) < entropy(&[1.0]) {
                taps
            } else {
                vec![1.0]
            };
            let share =
                covariances[row].filtered(&self_products(&taps)) / covariances[row].variance();
            taps.iter().map(|tap| tap / share.sqrt()).collect()
        };
        Self {
            taps: each(covariances.len(), filter),
            instruments: None,
        }
    }

    /// The frames at the start of a passage that have too little past to be predicted.
    pub fn lead(&self) -> usize {
        self.taps.iter().map(Vec::len).max().unwrap_or(1) - 1
    }

    /// var(aᵢ ∗ yⱼ), with yⱼ through its instrument.
    pub fn spreads(&self, covariances: &[Autocovariance]) -> DMatrix<f64> {
        let own = Vec::from_iter(self.taps.iter().map(|taps| self_products(taps)));
        DMatrix::from_fn(own.len(), own.len(), |i, j| match &self.instruments {
            None => covariances[j].filtered(&own[i]),
            Some(all) => {
                covariances[j].filtered(&self_products(&convolved(&self.taps[i], &all[j])))
            }
        })
    }

    /// Puts the places of the innovations of `row` of `outputs` in `work`.
    fn locate(
        &self,
        outputs: &Block,
        row: usize,
        grid: &Grid,
        work: (&mut Vec<f32>, &mut Vec<Place>),
    ) {
        let (values, places) = work;
        innovate(outputs.row(row), &self.taps[row], self.lead(), values);
        places.resize(values.len(), 0);
        dispatch!(cpu::level(), simd => grid.locate(simd, values, places));
    }

    /// Adds the innovations of `outputs` to `histograms`.
    fn count(
        &self,
        outputs: &Block,
        grids: &[Grid],
        histograms: &mut [Histogram],
        work: (&mut Vec<f32>, &mut Vec<Place>),
    ) {
        for (row, (grid, histogram)) in grids.iter().zip(histograms).enumerate() {
            self.locate(outputs, row, grid, (work.0, work.1));
            histogram.add(work.1);
        }
    }

    /// The histograms of the innovations in `passages` of the outputs.
    pub fn histograms(&self, passages: &[Block], grids: &[Grid]) -> Vec<Shares> {
        each(grids.len(), |row| {
            let (mut histogram, mut values, mut places) =
                (Histogram::new(&grids[row]), Vec::new(), Vec::new());
            for outputs in passages {
                self.locate(outputs, row, &grids[row], (&mut values, &mut places));
                histogram.add(&places);
            }
            histogram.shares()
        })
    }

    /// Adds Σ ψᵢ(eᵢ) (aᵢ ∗ yⱼ) over `outputs` to `totals`, row by row. Filtering each score
    /// backwards spares filtering every output by every filter.
    pub fn add_products(
        &self,
        outputs: &Block,
        grids: &[Grid],
        scores: &[Score],
        totals: &mut [f64],
        work: &mut Work,
    ) {
        let (size, frames, lead) = (outputs.channels(), outputs.frames(), self.lead());
        if frames <= lead {
            return;
        }
        work.pulls.reshape(size, frames);
        for (row, taps) in self.taps.iter().enumerate() {
            self.locate(
                outputs,
                row,
                &grids[row],
                (&mut work.values, &mut work.places),
            );
            work.values.clear();
            work.values.resize(frames + taps.len() - 1, 0.0);
            scores[row].look_up(&work.places, &mut work.values[lead..frames]);
            correlate_into(&work.values, &narrow(taps.iter()), work.pulls.row_mut(row));
        }
        work.pulls.zero_padding();
        work.instruments.clone_from(outputs);
        for (row, taps) in self.instruments.iter().flatten().enumerate() {
            let [first, last] =
                [0, frames - 1].map(|end| vec![outputs.row(row)[end]; taps.len() / 2]);
            let held = [&first[..], outputs.row(row), &last].concat();
            correlate_into(&held, &narrow(taps.iter()), work.instruments.row_mut(row));
        }
        work.instruments.zero_padding();
        work.pulls.add_products(&work.instruments, totals);
    }
}

fn narrow<'a>(taps: impl Iterator<Item = &'a f64>) -> Vec<f32> {
    taps.map(|&tap| tap as f32).collect()
}

fn convolved(first: &[f64], second: &[f64]) -> Vec<f64> {
    let mut sums = vec![0.0; first.len() + second.len() - 1];
    for (shift, a) in first.iter().enumerate() {
        (sums[shift..].iter_mut().zip(second)).for_each(|(sum, b)| *sum += a * b);
    }
    sums
}

/// Replaces `innovations` by those of `signal` from frame `lead` on.
fn innovate(signal: &[f32], taps: &[f64], lead: usize, innovations: &mut Vec<f32>) {
    innovations.resize(signal.len().saturating_sub(lead), 0.0);
    let signal = signal.get(lead + 1 - taps.len()..).unwrap_or_default();
    correlate_into(signal, &narrow(taps.iter().rev()), innovations);
}

/// Some innovations of one `row`, from all over `passages`.
fn sample(passages: &[Block], row: usize, taps: &[f64], lead: usize) -> Vec<f32> {
    let (mut all, mut some) = (Vec::new(), Vec::new());
    for block in passages {
        innovate(block.row(row), taps, lead, &mut some);
        all.extend_from_slice(&some);
    }
    thinned(&all, SAMPLE)
}

/// A filter and a density for each output. Holding them fixed makes the entropy rate a smooth
/// function of the unmixing matrix.
pub struct Innovations<'a> {
    view: View<'a>,
    pub filters: Filters,
    pub kernels: Kernels,
    pub covariances: Vec<Autocovariance>,
}

impl<'a> Innovations<'a> {
    /// Suits the outputs of `unmixing` in white `passages` after `round` descents, for passes over
    /// `view`.
    pub fn new(
        white: &White,
        passages: &Stored,
        unmixing: &DMatrix<f64>,
        view: View<'a>,
        round: usize,
    ) -> Result<Self, ReadError> {
        let outputs = outputs(passages, unmixing);
        let covariances = autocovariances(&outputs, white.size());
        let filters = Filters::fit(&outputs, &covariances);
        let samples = each(white.size(), |row| {
            sample(&outputs, row, &filters.taps[row], filters.lead())
        });
        let gain = |taps: &Vec<f64>| self_products(taps)[0].sqrt();
        let blurs = least_blurs(white, unmixing).into_iter().zip(&filters.taps);
        // The rounding passes through the filter, and may be all that is left.
        let blurs =
            Vec::from_iter(blurs.map(|(blur, taps)| (blur * gain(taps)).min(blur.max(0.5))));
        let kernels = Kernels::choose(&samples, &blurs, view.frames(), round, |grids| {
            Ok(filters.histograms(&outputs, grids))
        })?;
        Ok(Self {
            view,
            filters,
            kernels,
            covariances,
        })
    }
}

impl Cost for Innovations<'_> {
    const UNIT_VARIANCE: bool = true;

    fn frames(&self) -> usize {
        self.view.frames()
    }

    fn evaluate(&self, unmixing: &DMatrix<f64>) -> Result<Evaluation, ReadError> {
        let (signals, size, grids) = (self.view.signals, unmixing.nrows(), &self.kernels.grids);
        let (projection, runs) = (self.view.outputs(unmixing), (signals.frames() * size) >> 16);
        let empty = || Vec::from_iter(grids.iter().map(Histogram::new));
        let sets = signals.fold(runs.min(8), empty, |set, _, block, work: &mut Work| {
            projection.apply(block, &mut work.outputs);
            self.filters.count(
                &work.outputs,
                grids,
                set,
                (&mut work.values, &mut work.places),
            );
        })?;
        let shares = each(size, |row| {
            Histogram::total(&grids[row], sets.iter().map(|set| &set[row]))
        });
        let (cost, scores) = self.kernels.estimate(&shares);

        let zeros = || vec![0.0; size * size];
        let totals = signals.fold(runs.min(8), zeros, |totals, _, block, work: &mut Work| {
            let mut outputs = std::mem::take(&mut work.outputs);
            projection.apply(block, &mut outputs);
            self.filters
                .add_products(&outputs, grids, &scores, totals, work);
            work.outputs = outputs;
        })?;
        let counted = signals.frames() as f64 / shares[0].samples.max(1) as f64;
        Ok(Evaluation {
            cost,
            products: DMatrix::from_row_slice(size, size, &signals.average(totals)) * counted,
            slopes: DVector::from_iterator(size, scores.iter().map(|score| score.mean_slope)),
            variances: DVector::repeat(size, 1.0),
            spreads: Some(self.filters.spreads(&self.covariances)),
        })
    }
}
