//! A few sources in more channels than a covariance can be estimated for.
//!
//! The strongest principal components are found by subspace iteration (Halko, Martinsson and
//! Tropp, 2011), which never forms that covariance. They are screened and fitted as a recording of
//! their own, and the model is carried back to the channels.

use nalgebra::{DMatrix, DVector};
use rand::{RngExt, SeedableRng};

use crate::model::{Kind, Matrix, Model};
use crate::numeric::Generator;
use crate::preprocess::ChannelState;
use crate::recording::sampling::Selection;
use crate::recording::{Projection, ReadError, Signals, Spans, Stored};

/// Components beyond the sources, which speed the iteration and leave room for glitches.
pub const SPARE: usize = 8;
const ROUNDS: usize = 5;

/// A recording in its strongest components.
pub struct Reduction {
    /// Every frame, with an origin of zero.
    pub signals: Stored,
    /// Each channel's mean, and its standard deviation: zero if it is flat.
    mean: DVector<f64>,
    pub deviations: DVector<f64>,
    /// From channels to components, and back.
    forward: DMatrix<f64>,
    pub back: DMatrix<f64>,
}

impl Reduction {
    /// For `sources` sources in `recording`, judged on its `valid` frames.
    pub fn new(recording: &dyn Signals, valid: &Spans, sources: usize) -> Result<Self, ReadError> {
        let valid: &dyn Signals = &Selection::new(recording, valid);
        let (channels, size) = (valid.channels(), sources + SPARE);
        let sums = valid.fold(
            2,
            || vec![0.0; 2 * channels],
            |sums, _, block, (): &mut ()| {
                for (sums, row) in sums.chunks_mut(2).zip(block.rows()) {
                    sums[0] += row.iter().map(|&x| f64::from(x)).sum::<f64>();
                    sums[1] += row.iter().map(|&x| f64::from(x).powi(2)).sum::<f64>();
                }
            },
        )?;
        let moments = DMatrix::from_vec(2, channels, valid.average(sums));
        let mean = moments.row(0).transpose();
        let deviations = DVector::from_fn(channels, |c, _| {
            (moments[(1, c)] - mean[c].powi(2)).max(0.0).sqrt()
        });
        let standardised = |weights: &DMatrix<f64>| {
            weights.map_with_location(|c, _, weight| {
                if deviations[c] > 0.0 {
                    weight / deviations[c]
                } else {
                    0.0
                }
            })
        };

        let mut rng = Generator::seed_from_u64(0);
        let mut random =
            |rows: usize| DMatrix::from_fn(rows, size, |_, _| rng.random_range(-1.0..1.0));
        let mut basis = random(channels);
        for _ in 0..ROUNDS {
            let scores = Projection::centred(&standardised(&basis).transpose(), &mean);
            let sums = valid.fold(
                2,
                || vec![0.0; size * channels],
                |sums, _, block, (): &mut ()| {
                    let (mut scores, mut block) = (scores.of(block), block.clone());
                    scores.zero_padding();
                    block.zero_padding();
                    scores.add_products(&block, sums);
                },
            )?;
            basis = standardised(&DMatrix::from_vec(channels, size, valid.average(sums)))
                .qr()
                .q();
        }
        // A fit standardises its channels. Blended, the components keep their order of strength.
        basis *= random(size).qr().q();

        let forward = standardised(&basis).transpose();
        let projection = Projection::centred(&forward, &mean);
        Ok(Self {
            signals: Stored {
                origin: vec![0.0; size],
                blocks: recording.map(|block| projection.of(block))?,
            },
            mean: mean + DVector::from_column_slice(recording.origin()),
            back: basis.map_with_location(|c, _, weight| weight * deviations[c]),
            deviations,
            forward,
        })
    }

    /// Makes a linear `model` of the components one of the channels.
    pub fn expand(&self, model: &mut Model) {
        let Kind::Linear(linear) = &mut model.kind else {
            unreachable!("only linear methods are given a reduction")
        };
        let mean = &self.mean + &self.back * DVector::from_column_slice(&linear.mean);
        linear.mean = mean.as_slice().to_vec();
        linear.unmixing = Matrix(&linear.unmixing.0 * &self.forward);
        linear.mixing = Matrix(&self.back * &linear.mixing.0);
        if let Some(screening) = &mut model.screening {
            let state = |&deviation: &f64| {
                if deviation > 0.0 {
                    ChannelState::Live
                } else {
                    ChannelState::Flat
                }
            };
            screening.channels = self.deviations.iter().map(state).collect();
            for offsets in &mut screening.offsets {
                let expanded = &self.back * DVector::from_column_slice(offsets).cast::<f64>();
                *offsets = expanded.iter().map(|&offset| offset as f32).collect();
            }
        }
    }
}
