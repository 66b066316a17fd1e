//! Choosing a sparse model: how many sources, how many levels each, and whether sensors distort.
//!
//! The search starts with a source too many, which guards against a missed line, and keeps only
//! what pays for its parameters under the Bayesian information criterion.

use nalgebra::DMatrix;

use super::likelihood::{SparseLikelihood, source_parameters, straight_response};
use super::lines::{self, LEAST_ANGLE, unit_columns, whitening};
use super::noise_floor::WeightedFrames;

use crate::methods::excerpt::ranked;
use crate::methods::{Count, FitError};
use crate::model::Matrix;
use crate::model::sparse::{Level, MOST_SOURCES, Sensor, Sparse};
use crate::numeric::bhhh::{Fitted, Likelihood, Limits, maximise};
use crate::recording::Progress;

/// Fewer loud frames than this do not show lines.
const LEAST_LOUD: usize = 30;
/// The first fit takes the noise as at least this share of the loudness, which widens the lines
/// so that they find their frames.
const WARM_NOISE: f64 = 0.08;
/// A response follows a true curve no closer than this share of the loudness.
const CURVE_ERROR: f64 = 0.005;
/// Its stiffness leaves a response about this many free parameters.
const CURVE_FREEDOM: usize = 5;
/// Three Gaussians make tails as heavy as any that is met.
const MOST_LEVELS: usize = 3;
/// A source whose power when active is under this many times the noise's is a part of the noise.
const LEAST_CONTRAST: f64 = 4.0;
/// Dense sources with heavy tails can pass for sparse ones in loud noise, up to this contrast.
const CLEAR_CONTRAST: f64 = 25.0;
/// A source that is active for more of the time than this is not sparse.
const MOST_ACTIVITY: f64 = 0.8;
/// The most of the channels' variance that may be noise.
const MOST_NOISE: f64 = 0.9;
/// Any two or three stray frames are near some line.
const LEAST_FRAMES: f64 = 4.0;
/// Comparing models needs their losses only to about this, in nats.
const ROUGH_TOLERANCE: f64 = 2.0;
const WARM_TOLERANCE: f64 = 10.0;
/// The least width of a cluster of directions, in radians. Narrower ones would split a bent line.
const STRAIGHT_WIDTH: f64 = 0.03;
const CURVED_WIDTH: f64 = 0.07;
/// Straight lines that share out a bent one are within this many radians of each other.
const CLOSE_ANGLE: f64 = 0.3;

pub struct Search<'a> {
    data: &'a WeightedFrames,
    likelihood: SparseLikelihood<'a>,
    limits: Limits,
    progress: &'a dyn Progress,
    iterations: usize,
}

impl<'a> Search<'a> {
    pub fn new(
        data: &'a WeightedFrames,
        limits: Limits,
        progress: &'a dyn Progress,
    ) -> Result<Self, FitError> {
        if data.loud < LEAST_LOUD || data.is_dense() {
            return Err(FitError::NotSparse);
        }
        Ok(Self {
            data,
            likelihood: SparseLikelihood::new(data),
            limits,
            progress,
            iterations: 0,
        })
    }

    /// The best model with any number of sources, starting from more than `hint`.
    pub fn identify(&mut self, hint: Count, curved: bool) -> Result<Sparse, FitError> {
        let mut expected = match hint {
            Count::Exactly(count) => count,
            Count::Auto => 1,
        };
        let mut best = loop {
            let directions = self.directions(expected, curved);
            let tried = directions.ncols();
            let first = self.warm_up(directions, curved);
            let best = self.prune(first);
            if best.model.levels.len() < tried || tried > MOST_SOURCES {
                break best;
            }
            expected = tried + 1;
        };
        while best.model.levels[0].len() < MOST_LEVELS {
            let split = self.fit(with_another_level(&best.model));
            if self.criterion(&split) >= self.criterion(&best) {
                break;
            }
            best = self.prune(split);
        }
        if curved {
            let mut straight = best.model.clone();
            straight
                .sensors
                .iter_mut()
                .for_each(|sensor| sensor.response = None);
            let straight = self.fit(straight);
            if self.criterion(&straight) < self.criterion(&best) {
                best = straight;
            }
        }
        let clear = |source: usize| {
            contrast(&best.model, source) > CLEAR_CONTRAST
                && activity(&best.model.levels[source]) < MOST_ACTIVITY
        };
        // Of dense data, a few stray frames can make a source while the noise takes all the rest.
        let noise: f64 = best
            .model
            .sensors
            .iter()
            .map(|sensor| sensor.noise.powi(2))
            .sum();
        let is_all_noise = noise > MOST_NOISE * best.model.sensors.len() as f64;
        if is_all_noise || !(0..best.model.levels.len()).any(clear) {
            return Err(FitError::NotSparse);
        }
        Ok(best.model)
    }

    /// The model refitted with only `count` of its sources, and to the full tolerance.
    pub fn settle(&mut self, mut model: Sparse, count: usize) -> Fitted<Sparse> {
        while model.levels.len() > count {
            model = self.fit(self.cheapest_removal(&model).0).model;
        }
        let fitted = self.fit_to(model, self.limits.tolerance);
        Fitted {
            iterations: self.iterations,
            ..fitted
        }
    }

    /// The directions of more lines than `expected`, and than there are peaks.
    fn directions(&self, expected: usize, curved: bool) -> DMatrix<f64> {
        let loud = self.data.loud_frames();
        let sizes: Vec<f64> = loud.column_iter().map(|frame| frame.norm()).collect();
        // The quietest frames point anywhere, and distortion bends the loudest.
        let percentile =
            |percent: usize| ranked(sizes.iter().copied(), (sizes.len() - 1) * percent / 100);
        let (loudest, least_width) = if curved {
            (65, CURVED_WIDTH)
        } else {
            (100, STRAIGHT_WIDTH)
        };
        let clear = percentile(15)..=percentile(loudest);
        let chosen: Vec<usize> = (0..sizes.len())
            .filter(|&f| clear.contains(&sizes[f]))
            .collect();
        let wanted = |peaks: usize| peaks.max(expected).min(MOST_SOURCES) + 1;
        let lines = lines::find(
            &loud.select_columns(&chosen),
            least_width,
            lines::CLEAR_GAIN,
            wanted,
        );
        lines.directions.columns(0, wanted(lines.peaks)).into()
    }

    fn warm_up(&mut self, directions: DMatrix<f64>, curved: bool) -> Fitted<Sparse> {
        let (data, loudness) = (self.data, self.data.loudness());
        let warm = data.noise.sup(&(&loudness * WARM_NOISE));
        let sensor = |(&noise, &loudness): (&f64, &f64)| Sensor {
            noise: 1.2 * noise,
            spread: 2.0 * loudness,
            response: curved.then(|| straight_response(2.0 * loudness)),
        };
        let level = Level {
            odds: data.loud as f64 / data.total_weight() / directions.ncols() as f64,
            variance: 1.0,
        };
        let start = Sparse {
            mean: data.centre.as_slice().to_vec(),
            levels: vec![vec![level]; directions.ncols()],
            mixing: Matrix(directions * loudness.norm()),
            sensors: warm.iter().zip(&loudness).map(sensor).collect(),
        };
        self.likelihood.least_noise = &loudness * WARM_NOISE;
        let mut model = self.fit_to(start, WARM_TOLERANCE).model;
        let error = if curved { CURVE_ERROR } else { 0.0 };
        self.likelihood.least_noise = data.least_noise.sup(&(loudness * error));
        let noise = data.noise.sup(&self.likelihood.least_noise);
        for (sensor, noise) in model.sensors.iter_mut().zip(&noise) {
            sensor.noise = 1.2 * noise;
        }
        self.fit(self.without_spurious(model))
    }

    /// Removes sources for as long as that does not worsen the criterion.
    fn prune(&mut self, mut best: Fitted<Sparse>) -> Fitted<Sparse> {
        while best.model.levels.len() > 1 {
            if self.spurious(&best.model).is_some() {
                best = self.fit(self.without_spurious(best.model));
                continue;
            }
            let (fewer, loss, frames) = self.cheapest_removal(&best.model);
            // Refitting does not win back a nat for each frame in which the source was active.
            if loss - best.loss > frames.max(100.0) {
                break;
            }
            let fewer = self.fit(fewer);
            if self.criterion(&fewer) >= self.criterion(&best) {
                break;
            }
            best = fewer;
        }
        best
    }

    fn without_spurious(&self, mut model: Sparse) -> Sparse {
        while let Some(source) = self.spurious(&model).filter(|_| model.levels.len() > 1) {
            model = without(&model, source);
        }
        model
    }

    /// The cosines of the angles between the model's lines, once whitened.
    fn cosines(&self, model: &Sparse) -> DMatrix<f64> {
        let lines = unit_columns(whitening(&self.data.loud_frames()).0 * &model.mixing.0);
        lines.tr_mul(&lines).abs()
    }

    /// Whether two lines of `model` are close enough to be parts of one curve.
    pub fn has_close_lines(&self, model: &Sparse) -> bool {
        let mut cosines = self.cosines(model);
        cosines.fill_diagonal(0.0);
        cosines.max() > CLOSE_ANGLE.cos()
    }

    /// A source that is hardly ever active, that is lost in the noise, or that only lends heavier
    /// tails to another.
    fn spurious(&self, model: &Sparse) -> Option<usize> {
        let cosines = self.cosines(model);
        let sources = 0..model.levels.len();
        sources.clone().find(|&source| {
            let commoner =
                |other: &usize| activity(&model.levels[*other]) > activity(&model.levels[source]);
            let mut others = sources.clone().filter(commoner);
            activity(&model.levels[source]) * self.data.total_weight() < LEAST_FRAMES
                || contrast(model, source) < LEAST_CONTRAST
                || others.any(|other| cosines[(source, other)] > LEAST_ANGLE.cos())
        })
    }

    /// The model without the source that it needs least, its loss before any refit, and the
    /// number of frames in which that source was active.
    fn cheapest_removal(&self, model: &Sparse) -> (Sparse, f64, f64) {
        let removal = |source: usize| {
            let fewer = without(model, source);
            let loss = self.likelihood.assess(&fewer).loss;
            (
                fewer,
                loss,
                activity(&model.levels[source]) * self.data.total_weight(),
            )
        };
        let removals = (0..model.levels.len()).map(removal);
        removals
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .expect("there are sources")
    }

    fn criterion(&self, fitted: &Fitted<Sparse>) -> f64 {
        let model = &fitted.model;
        let curves = model
            .sensors
            .iter()
            .filter(|sensor| sensor.response.is_some());
        let parameters =
            source_parameters(model) - model.levels.len() + CURVE_FREEDOM * curves.count();
        fitted.loss + 0.5 * parameters as f64 * self.data.total_weight().ln()
    }

    fn fit(&mut self, start: Sparse) -> Fitted<Sparse> {
        self.fit_to(start, ROUGH_TOLERANCE.max(self.limits.tolerance))
    }

    fn fit_to(&mut self, start: Sparse, tolerance: f64) -> Fitted<Sparse> {
        let fitted = maximise(
            &self.likelihood,
            start,
            Limits {
                tolerance,
                ..self.limits
            },
        );
        self.iterations += fitted.iterations;
        self.progress
            .report("fitting", self.iterations as u64, None);
        fitted
    }
}

/// The share of frames in which a source is active.
pub fn activity(levels: &[Level]) -> f64 {
    odds(levels) / (1.0 + odds(levels))
}

/// The odds that a source is active.
pub fn odds(levels: &[Level]) -> f64 {
    levels.iter().map(|level| level.odds).sum()
}

/// The mean power of a source while it is active, over that of the noise along its line.
fn contrast(model: &Sparse, source: usize) -> f64 {
    let levels = &model.levels[source];
    let power: f64 = levels.iter().map(|level| level.odds * level.variance).sum();
    let column = model.mixing.column(source);
    let gains = column
        .iter()
        .zip(&model.sensors)
        .map(|(weight, sensor)| (weight / sensor.noise).powi(2));
    gains.sum::<f64>() * power / odds(levels)
}

fn without(model: &Sparse, source: usize) -> Sparse {
    let mut fewer = model.clone();
    fewer.mixing = Matrix(fewer.mixing.0.remove_column(source));
    fewer.levels.remove(source);
    fewer
}

/// The model with the first level of each source split into a louder, rarer one and a softer one.
fn with_another_level(model: &Sparse) -> Sparse {
    let mut split = model.clone();
    for levels in &mut split.levels {
        let Level { odds, variance } = levels[0];
        let part = |share: f64, gain: f64| Level {
            odds: odds * share,
            variance: variance * gain,
        };
        levels.splice(..1, [part(0.4, 1.9), part(0.6, 0.4)]);
    }
    split
}
