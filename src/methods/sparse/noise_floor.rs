//! The frames of sparse data: those at the noise floor, where all sources are silent, and the rest.

use nalgebra::{DMatrix, DVector};

use crate::methods::excerpt::{ranked, sorted};
use crate::recording::sampling::thinned;

/// More frames than these do not improve the result: recovery, not the fit, then limits it.
const MOST_LOUD: usize = 4000;
const MOST_QUIET: usize = 1000;
/// Noise below this share of a channel's scale is taken as this, for data that has none.
const LEAST_NOISE: f64 = 1e-3;
/// A floor of this share of the channels' scale, with this correlation, is no sensor noise.
const LOUD_FLOOR: f64 = 0.5;
const SHARED: f64 = 0.3;
/// A smaller share of quiet frames is about what the search for the floor starts from.
const LEAST_QUIET: f64 = 0.1;

/// Weighted frames that stand for all of some data.
pub struct WeightedFrames {
    /// A column a frame. The loud ones come first.
    pub frames: DMatrix<f64>,
    pub weights: Vec<f64>,
    pub loud: usize,
    /// The mean of the frames at the noise floor.
    pub centre: DVector<f64>,
    /// Their standard deviation in each channel.
    pub noise: DVector<f64>,
    /// The least noise that each channel can have, given its rounding.
    pub least_noise: DVector<f64>,
}

impl WeightedFrames {
    /// `values` has a column a frame, in standard units.
    pub fn new(values: &DMatrix<f64>) -> Self {
        let (channels, frames) = values.shape();
        let least_noise = DVector::from_fn(channels, |channel, _| {
            let levels = sorted(values.row(channel).iter().copied());
            let gaps = levels.array_windows().map(|[a, b]| b - a);
            let step = gaps.filter(|&gap| gap > 0.0).fold(f64::INFINITY, f64::min);
            (step / 12f64.sqrt()).max(LEAST_NOISE)
        });
        let (centre, noise) = noise_floor(values, &least_noise);
        let distances = distances(values, &centre, &noise);
        let (loud, mut quiet): (Vec<usize>, Vec<usize>) =
            (0..frames).partition(|&frame| distances[frame] > noise_radius(channels) + 0.5);

        // Thinning quiet frames in order of their distance keeps their distribution.
        quiet.sort_by(|&a, &b| distances[a].total_cmp(&distances[b]));
        let kept_loud = thinned(&loud, MOST_LOUD);
        let kept_quiet = thinned(&quiet, MOST_QUIET);
        let share =
            |kept: &[usize], all: &[usize]| kept.len().max(1) as f64 / all.len().max(1) as f64;
        let quiet_weight = share(&kept_loud, &loud) / share(&kept_quiet, &quiet);
        let mut weights = vec![1.0; kept_loud.len()];
        weights.resize(kept_loud.len() + kept_quiet.len(), quiet_weight);
        Self {
            loud: kept_loud.len(),
            frames: values.select_columns(&[kept_loud, kept_quiet].concat()),
            weights,
            centre,
            noise,
            least_noise,
        }
    }

    /// Whether the sources are dense. Then hardly a frame is quiet, or the quiet ones make up much
    /// of the signal and the channels share them, as they would not share their own noise.
    pub fn is_dense(&self) -> bool {
        let quiet = self.frames.columns_range(self.loud..);
        let quiet = quiet.map_with_location(|c, _, x| (x - self.centre[c]) / self.noise[c]);
        let mut correlations = &quiet * quiet.transpose() / quiet.ncols().max(1) as f64;
        correlations.fill_diagonal(0.0);
        // If n sources are active at once on average, about e⁻ⁿ of the frames are quiet.
        let share = 1.0 - self.loud as f64 / self.total_weight();
        share < LEAST_QUIET && -share.ln() > super::CROWDED * self.centre.len() as f64
            || self.noise.mean() > LOUD_FLOOR && correlations.amax() > SHARED
    }

    pub fn total_weight(&self) -> f64 {
        self.weights.iter().sum()
    }

    /// The loud frames, less the centre.
    pub fn loud_frames(&self) -> DMatrix<f64> {
        let loud = self.frames.columns(0, self.loud);
        loud.map_with_location(|channel, _, x| x - self.centre[channel])
    }

    /// The root mean square of each channel's loud frames, but for their largest hundredth.
    pub fn loudness(&self) -> DVector<f64> {
        let loud = self.loud_frames().abs();
        DVector::from_fn(loud.nrows(), |channel, _| {
            let row = loud.row(channel);
            let cap = ranked(row.iter().copied(), self.loud * 99 / 100);
            let loudness = row.map(|x| x.min(cap)).norm() / (self.loud as f64).sqrt();
            loudness.max(self.noise[channel])
        })
    }
}

/// The distance, in noise levels, that holds 99% of the noise.
fn noise_radius(channels: usize) -> f64 {
    (channels as f64).sqrt() + 1.6
}

fn distances(values: &DMatrix<f64>, centre: &DVector<f64>, noise: &DVector<f64>) -> Vec<f64> {
    let distance = |frame: &[f64]| {
        let terms = frame.iter().zip(centre).zip(noise);
        terms
            .map(|((x, c), s)| ((x - c) / s).powi(2))
            .sum::<f64>()
            .sqrt()
    };
    values
        .as_slice()
        .chunks(centre.len())
        .map(distance)
        .collect()
}

/// The mean and standard deviations of the noise floor, by iterative trimming: an ellipsoid around
/// the innermost frames is refitted to those inside it until it holds 99% of the noise.
fn noise_floor(values: &DMatrix<f64>, least_noise: &DVector<f64>) -> (DVector<f64>, DVector<f64>) {
    const ROUNDS: usize = 20;
    const ENOUGH_FRAMES: usize = 4096;
    let all: Vec<usize> = (0..values.ncols()).collect();
    let values = values.select_columns(&thinned(&all, ENOUGH_FRAMES));
    let (channels, frames) = values.shape();
    let radius = noise_radius(channels);
    let innermost = ranked(values.column_iter().map(|frame| frame.norm()), frames / 20);
    let mut centre = DVector::zeros(channels);
    let mut noise = least_noise.map(|least| least.max(1.001 * innermost / radius));
    for _ in 0..ROUNDS {
        let distances = distances(&values, &centre, &noise);
        let inside: Vec<usize> = (0..frames).filter(|&f| distances[f] <= radius).collect();
        let inside = values.select_columns(&inside);
        centre = inside.column_mean();
        noise = inside
            .column_variance()
            .map(|v| v.max(0.0).sqrt())
            .sup(least_noise);
    }
    (centre, noise)
}
