//! What the sources are like, by their distributions and their weights on the channels.

use itertools::Itertools;
use nalgebra::DMatrix;
use rayon::prelude::*;
use serde::Serialize;

use super::digest::{Digest, Row};
use super::packed::{Bytes, pack};
use super::topography::{Montage, montages};
use super::weights;
use crate::entropy::dependence::Octiles;
use crate::entropy::landscape::{Pair, SampledPair, Smoothing};
use crate::entropy::sample::{Estimator, PAPER_BANDWIDTH, Sample};
use crate::model::{Kind, Model};
use crate::numeric::quantile::range;
use crate::recording::{Block, Channel, common_unit};

/// The channels on which a source's weights are shown.
const BARS: usize = 8;
/// A density is kept at this many points, out to this many deviations each way.
const POINTS: usize = 125;
const DEVIATIONS: f64 = 5.0;
/// The most dependent pair is sought among this many of the strongest sources.
const MOST_PAIRED: usize = 128;
const ANGLES: usize = 180;

#[derive(Serialize)]
pub struct Portrait {
    negentropy: Option<f64>,
    /// Of the standardised source.
    density: Bytes,
    /// The indices of its strongest channels, and its weights there.
    pub weights: Vec<(usize, f32)>,
}

/// The entropy of the blends of the two sources that have the most mutual information.
#[derive(Serialize)]
pub struct Landscape {
    /// Their indices.
    pub pair: [usize; 2],
    information: f64,
    /// At even angles through half a turn, in nats.
    entropy: Vec<f64>,
    /// By how much the best rotation would lower the sum of their entropies.
    pub gain: f64,
}

pub struct Portraits {
    pub sources: Vec<Portrait>,
    pub montages: Vec<Montage>,
    pub landscape: Option<Landscape>,
}

impl Portraits {
    pub fn new(model: &Model, channels: &[&Channel], digest: Digest) -> Self {
        let weights = match model.kind.separation().depends_on_rate() {
            true => weights::convolutive(&digest.sources, &digest.channels, &digest.stft),
            false => weights::instantaneous(&digest.sources, &digest.channels),
        };
        // A map is of the field itself, and not of standardised channels.
        let units = common_unit(channels.iter().copied());
        let field = |source, channel| {
            weights[(source, channel)] * digest.channels[channel].sigma * units[channel]
        };
        // A saved model remembers the positions that its fit was given.
        let remembered = model.described();
        let placed =
            channels
                .iter()
                .zip(&remembered)
                .map(|(&own, remembered)| match own.sensor.position {
                    Some(_) => own,
                    None => remembered,
                });
        let rows = digest.sources.par_iter().enumerate();
        Self {
            sources: rows
                .map(|(index, row)| portrait(index, row, &weights))
                .collect(),
            montages: montages(&placed.collect_vec(), digest.sources.len(), field),
            // No other kind of model could be bettered by a rotation of its outputs.
            landscape: matches!(model.kind, Kind::Linear(_))
                .then(|| landscape(&digest.sources))
                .flatten(),
        }
    }
}

fn portrait(index: usize, row: &Row, weights: &DMatrix<f64>) -> Portrait {
    let sample = Sample::new(row.subsample.iter().copied().map(f64::from).collect()).ok();
    let weights = weights.row(index);
    let weights = weights.iter().map(|&weight| weight as f32).enumerate();
    let weights = weights.sorted_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    Portrait {
        density: pack(
            sample
                .iter()
                .flat_map(|sample| evenly(&sample.smoothed().curve)),
        ),
        negentropy: sample.map(|sample| sample.estimate(Estimator::Auto).negentropy),
        weights: weights.take(BARS).collect(),
    }
}

/// The height of `curve` in even cells: the highest of a cell's points, so that a narrow peak
/// survives, or else that of the line through it.
fn evenly(curve: &[(f64, f64)]) -> Vec<f32> {
    let width = 2.0 * DEVIATIONS / POINTS as f64;
    let height = |cell: usize| {
        let left = cell as f64 * width - DEVIATIONS;
        let [from, to] = [left, left + width].map(|x| curve.partition_point(|point| point.0 < x));
        let highest = curve[from..to].iter().map(|point| point.1).reduce(f64::max);
        let between = || {
            let (a, b) = curve[..from].last().zip(curve.get(to))?;
            Some(a.1 + (b.1 - a.1) * (left + 0.5 * width - a.0) / (b.0 - a.0))
        };
        highest.or_else(between).unwrap_or(0.0) as f32
    };
    (0..POINTS).map(height).collect()
}

fn landscape(sources: &[Row]) -> Option<Landscape> {
    let rows = sources
        .iter()
        .take(MOST_PAIRED)
        .map(|row| &row.subsample)
        .collect_vec();
    let octiles = Octiles::new(&Block::from_rows(&rows));
    let pair = octiles.ranked_pairs().first()?.outputs;
    let smoothing = Smoothing {
        warped: true,
        factor: PAPER_BANDWIDTH,
    };
    let blends = SampledPair::new(pair.map(|source| rows[source].clone()), smoothing).ok()?;
    let entropy = blends.scan(ANGLES, None).entropy;
    let (first, second) = entropy.split_at(ANGLES / 2);
    let sums = first.iter().zip(second).map(|(a, b)| a + b).collect_vec();
    Some(Landscape {
        pair,
        information: octiles.information(pair, 0).max(0.0),
        gain: sums[0] - range(&sums).0,
        entropy,
    })
}
