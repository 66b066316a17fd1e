//! The likelihood of a sparse model, and each frame's score.
//!
//! The parameters are, in order: the mixing matrix by columns; the log odds and log variance of
//! each level of each source; and for each sensor its mean, its log noise and its log slopes.

use std::ops::Range;

use fearless_simd::dispatch;
use nalgebra::{DMatrix, DVector, Matrix3xX, Vector3};
use rayon::prelude::*;

use super::noise_floor::WeightedFrames;
use crate::methods::excerpt::sorted;
use crate::model::sparse::{Sensor, Sparse, States};
use crate::model::{Curve, locate};
use crate::numeric::bhhh::{Assessment, Likelihood, roughness};
use crate::numeric::cpu;
use crate::numeric::lanes::{LANES, Lanes, dot};

/// The knots of a response on each side of zero, in spreads. Curves bend most near the middle.
const KNOTS: [f64; 6] = [0.22, 0.48, 0.8, 1.25, 1.9, 3.0];
/// The weight of a log slope's roughness, in nats.
const STIFFNESS: f64 = 0.5;
/// Readings at which a curved sensor's sites are worked out; the rest are interpolated.
const NODES: usize = 80;
/// The share of frames that may be glitches, which no state has to explain.
const GLITCHES: f64 = 1e-4;
/// A state this unlikely adds nothing to the scores.
const NEGLIGIBLE: f64 = 1e-7;
/// The change in a parameter that measures a derivative.
const NUDGE: f64 = 1e-6;
/// No logarithm moves further than this in one step.
const LONGEST_STEP: f64 = 3.0;

/// The straight response that a sensor of this spread starts from.
pub fn straight_response(spread: f64) -> Curve {
    Curve::straight(knots()).scaled(spread)
}

fn knots() -> Vec<f64> {
    let negative = KNOTS.iter().rev().map(|knot| -knot);
    negative.chain([0.0]).chain(KNOTS).collect()
}

/// The likelihood of sparse models for some frames.
pub struct SparseLikelihood<'a> {
    data: &'a WeightedFrames,
    /// Each sensor's noise stays above this.
    pub least_noise: DVector<f64>,
    nodes: Vec<Vec<f64>>,
    /// The log density of a glitch.
    log_floor: f64,
}

impl<'a> SparseLikelihood<'a> {
    pub fn new(data: &'a WeightedFrames) -> Self {
        let loud = data.frames.columns(0, data.loud);
        let nodes = loud
            .row_iter()
            .map(|row| nodes(sorted(row.iter().copied())));
        let log_volume = data.loudness().map(|size| (20.0 * size).ln()).sum();
        Self {
            data,
            least_noise: data.least_noise.clone(),
            nodes: nodes.collect(),
            log_floor: GLITCHES.ln() - log_volume,
        }
    }

    /// A sensor and its mean, after a step in their parameters.
    fn moved_sensor(&self, model: &Sparse, channel: usize, step: &[f64]) -> (f64, Sensor) {
        let sensor = &model.sensors[channel];
        let least = self.least_noise[channel].powi(2);
        let excess = (sensor.noise.powi(2) - least).max(0.0) * factor(step[1]);
        let bend = |curve: &Curve| curve.bent(step[2..].iter().copied());
        let moved = Sensor {
            noise: (least + excess).sqrt(),
            spread: sensor.spread,
            response: sensor.response.as_ref().map(bend),
        };
        (model.mean[channel] + step[0], moved)
    }

    fn table(&self, model: &Sparse, channel: usize) -> Table<'_> {
        let parameters = sensor_parameters(model);
        let nodes = match model.sensors[channel].response {
            Some(_) => &self.nodes[channel][..],
            None => &[-1.0, 1.0],
        };
        // The nudge past the last parameter is no nudge at all.
        let nudged = |parameter: usize| {
            let mut step = vec![0.0; parameters + 1];
            step[parameter] = NUDGE;
            self.moved_sensor(model, channel, &step)
        };
        let nudged: Vec<(f64, Sensor)> = (0..=parameters).map(nudged).collect();
        let at_node = |&node: &f64| {
            let entry = |(mean, sensor): &(f64, Sensor)| {
                let site = sensor.site(node - mean);
                Vector3::new(site.value, site.variance.ln(), site.log_gain)
            };
            let (mean, sensor) = &nudged[parameters];
            let (site, mut slopes) = (entry(&nudged[parameters]), Matrix3xX::zeros(parameters));
            let knots = sensor.knots_behind(node - mean).into_iter().flatten();
            let felt = [0, 1].into_iter().chain(knots.map(|knot| 2 + knot));
            for parameter in felt.filter(|&parameter| parameter < parameters) {
                slopes.set_column(parameter, &((entry(&nudged[parameter]) - site) / NUDGE));
            }
            (site, slopes)
        };
        let (sites, slopes) = nodes.par_iter().with_min_len(8).map(at_node).unzip();
        Table {
            nodes,
            sites,
            slopes,
        }
    }

    /// Fills a column of `scores` for each of `frames`, and returns their loss.
    #[inline(always)]
    fn score(
        &self,
        model: &Sparse,
        tables: &[Table],
        mut states: States,
        frames: Range<usize>,
        scores: &mut DMatrix<f64>,
    ) -> f64 {
        let (channels, per_sensor) = (tables.len(), sensor_parameters(model));
        let mut slopes = Slopes::new(model, &states);
        let (mut values, mut variances) = (vec![Lanes::ZERO; channels], vec![Lanes::ONE; channels]);
        let mut places = vec![[(0, 0.0); LANES]; channels];
        let mut loss = 0.0;
        for first in frames.clone().step_by(LANES) {
            let count = LANES.min(frames.end - first);
            let mut log_density = Lanes::ZERO;
            for (channel, table) in tables.iter().enumerate() {
                for (lane, place) in places[channel][..count].iter_mut().enumerate() {
                    let (node, along) =
                        locate(table.nodes, self.data.frames[(channel, first + lane)]);
                    let site = table.sites[node].lerp(&table.sites[node + 1], along);
                    *place = (node, along);
                    values[channel].0[lane] = site.x;
                    variances[channel].0[lane] = site.y.exp();
                    log_density.0[lane] += site.z;
                }
            }
            log_density += states.infer(&values, &variances);
            slopes.measure(model, &states);

            for (lane, log_density) in log_density.0[..count].iter().enumerate() {
                let odds = (log_density - self.log_floor).exp();
                loss -= self.data.weights[first + lane] * (self.log_floor + odds.ln_1p());
                let inlier_weight = -odds / (1.0 + odds);
                let mut column = scores.column_mut(first - frames.start + lane);
                let (of_sources, of_sensors) =
                    column.as_mut_slice().split_at_mut(slopes.sources.len());
                for (score, slope) in of_sources.iter_mut().zip(&slopes.sources) {
                    *score = inlier_weight * slope.0[lane];
                }
                for (channel, scores) in of_sensors.chunks_mut(per_sensor).enumerate() {
                    let by_log_variance =
                        slopes.variances[channel].0[lane] * variances[channel].0[lane];
                    let by_site =
                        Vector3::new(slopes.values[channel].0[lane], by_log_variance, 1.0)
                            * inlier_weight;
                    let (node, along) = places[channel][lane];
                    for (slopes, share) in tables[channel].slopes[node..]
                        .iter()
                        .zip([1.0 - along, along])
                    {
                        for (score, slope) in scores.iter_mut().zip(slopes.column_iter()) {
                            *score += share * slope.dot(&by_site);
                        }
                    }
                }
            }
        }
        loss
    }
}

impl Likelihood for SparseLikelihood<'_> {
    type Model = Sparse;

    fn assess(&self, model: &Sparse) -> Assessment {
        let channels = model.sensors.len();
        let tables: Vec<Table> = (0..channels)
            .map(|channel| self.table(model, channel))
            .collect();
        let states = States::new(&model.mixing, &model.levels);
        let (of_sources, per_sensor) = (source_parameters(model), sensor_parameters(model));
        let parameters = of_sources + channels * per_sensor;
        let mut assessment = Assessment::of_frames(
            parameters,
            &self.data.weights,
            |frames, scores, _| dispatch!(cpu::level(), _simd => self.score(model, &tables, states.clone(), frames, scores)),
        );

        // The slope at zero is pinned to 1: any other could be undone by the mixing matrix.
        let mut penalty = roughness(&knots()) * STIFFNESS;
        penalty[(KNOTS.len(), KNOTS.len())] += 1e4;
        for (channel, sensor) in model.sensors.iter().enumerate() {
            if let Some(response) = &sensor.response {
                let first = of_sources + channel * per_sensor + 2;
                assessment.penalise(first, response.log_slopes(), &penalty);
            }
        }
        assessment
    }

    fn moved(&self, model: &Sparse, step: &[f64]) -> Sparse {
        let (of_sources, of_sensors) = step.split_at(source_parameters(model));
        let (of_mixing, of_levels) = of_sources.split_at(model.mixing.len());
        let mut moved = model.clone();
        let turns = of_mixing.chunks(model.sensors.len());
        for (mut column, turn) in moved.mixing.column_iter_mut().zip(turns) {
            let length = column.norm();
            column += DVector::from_column_slice(turn);
            column.set_magnitude(length);
        }
        for (level, step) in moved.levels.iter_mut().flatten().zip(of_levels.chunks(2)) {
            level.odds *= factor(step[0]);
            level.variance *= factor(step[1]);
        }
        for (channel, step) in of_sensors.chunks(sensor_parameters(model)).enumerate() {
            (moved.mean[channel], moved.sensors[channel]) = self.moved_sensor(model, channel, step);
        }
        moved
    }
}

fn factor(step: f64) -> f64 {
    step.clamp(-LONGEST_STEP, LONGEST_STEP).exp()
}

pub fn source_parameters(model: &Sparse) -> usize {
    model.mixing.len() + 2 * model.levels.len() * model.levels[0].len()
}

fn sensor_parameters(model: &Sparse) -> usize {
    let response = model.sensors[0].response.as_ref();
    2 + response.map_or(0, |curve| curve.knots().len())
}

/// Nodes for some rising readings: half spaced by value, and half by rank, because readings crowd
/// where a sensor saturates and its sites change fastest.
fn nodes(readings: Vec<f64>) -> Vec<f64> {
    let (low, high) = (readings[0] - 1e-3, readings[readings.len() - 1] + 1e-3);
    let mut nodes = vec![low];
    let mut reached = 0.0;
    for (rank, &reading) in readings.iter().enumerate() {
        let way = 0.5 * ((reading - low) / (high - low) + rank as f64 / readings.len() as f64);
        if way - reached >= 1.0 / NODES as f64 && reading > nodes[nodes.len() - 1] {
            nodes.push(reading);
            reached = way;
        }
    }
    nodes.push(high);
    nodes
}

/// One sensor's sites at some readings, as value, log variance and log gain.
struct Table<'a> {
    nodes: &'a [f64],
    sites: Vec<Vector3<f64>>,
    /// For each node, a column of derivatives for each of the sensor's parameters.
    slopes: Vec<Matrix3xX<f64>>,
}

/// Derivatives of the log density of some frames. With p = C⁻¹x, that by C is ½ (ppᵀ − C⁻¹).
struct Slopes {
    /// By the parameters of the mixing matrix and of the levels.
    sources: Vec<Lanes>,
    /// By each site's value.
    values: Vec<Lanes>,
    /// By each site's variance.
    variances: Vec<Lanes>,
    /// What `sources` owes to normalising the priors, which is the same for all frames.
    of_priors: Vec<Lanes>,
}

impl Slopes {
    fn new(model: &Sparse, states: &States) -> Self {
        let mut of_priors = vec![Lanes::ZERO; source_parameters(model)];
        for state in &states.0 {
            for one in &state.active {
                of_priors[log_odds_index(model, one.source, one.level)] -=
                    Lanes::splat(state.prior);
            }
        }
        Self {
            sources: of_priors.clone(),
            values: vec![Lanes::ZERO; model.sensors.len()],
            variances: vec![Lanes::ZERO; model.sensors.len()],
            of_priors,
        }
    }

    #[inline(always)]
    fn measure(&mut self, model: &Sparse, states: &States) {
        let channels = self.values.len();
        self.sources.copy_from_slice(&self.of_priors);
        self.values.fill(Lanes::ZERO);
        self.variances.fill(Lanes::ZERO);
        for state in &states.0 {
            if state.posterior.sum() < NEGLIGIBLE {
                continue;
            }
            for (channel, &pull) in state.pull.iter().enumerate() {
                let by_variance = pull * pull - state.precision[channel * (channels + 1)];
                self.values[channel] -= state.posterior * pull;
                self.variances[channel] += state.posterior * by_variance * 0.5;
            }
            for one in &state.active {
                let first = one.source * channels;
                let column = &model.mixing.as_slice()[first..first + channels];
                let (along, weight) = (dot(&state.pull, column), state.posterior * one.variance);
                let index = log_odds_index(model, one.source, one.level);
                self.sources[index] += state.posterior;
                for (channel, row) in state.precision.chunks(channels).enumerate() {
                    let slope = (state.pull[channel] * along - dot(row, column)) * weight;
                    self.sources[first + channel] += slope;
                    self.sources[index + 1] += slope * (0.5 * column[channel]);
                }
            }
        }
        // Columns only turn: their lengths would duplicate the variances.
        let by_columns = self.sources.chunks_mut(channels);
        for (slopes, column) in by_columns.zip(model.mixing.column_iter()) {
            let along = dot(slopes, column.as_slice()) / column.norm_squared();
            for (slope, &entry) in slopes.iter_mut().zip(&column) {
                *slope -= along * entry;
            }
        }
    }
}

fn log_odds_index(model: &Sparse, source: usize, level: usize) -> usize {
    model.mixing.len() + 2 * (source * model.levels[0].len() + level)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::model::Matrix;
    use crate::model::sparse::Level;
    use crate::numeric::Generator;
    use crate::numeric::bhhh::assert_gradient;

    #[test]
    fn the_scores_sum_to_the_gradient() {
        let mut rng = Generator::seed_from_u64(1);
        let frames = DMatrix::from_fn(2, 300, |_, frame| {
            rng.random_range(-1.0..1.0) * if frame % 2 == 0 { 1.0 } else { 0.05 }
        });
        let sensor = Sensor {
            noise: 0.1,
            spread: 1.2,
            response: Some(straight_response(1.2).bent(knots().iter().map(|u| -u.abs() / 3.0))),
        };
        let levels = [(0.1, 1.0), (0.2, 0.3)].map(|(odds, variance)| Level { odds, variance });
        let model = Sparse {
            mean: vec![0.01, -0.02],
            mixing: Matrix(DMatrix::from_row_slice(
                2,
                3,
                &[1.0, 0.2, -0.7, 0.3, 1.0, 0.6],
            )),
            levels: vec![levels.to_vec(); 3],
            sensors: vec![sensor; 2],
        };
        assert_gradient(
            &SparseLikelihood::new(&WeightedFrames::new(&frames)),
            &model,
            1e-4,
        );
    }
}
