//! Sources that are silent most of the time, recovered as their posterior mean.

mod sensor;
mod states;

use std::sync::Arc;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

pub use sensor::Sensor;
use sensor::Sites;
pub use states::{Level, States};

use super::{Matrix, Separation, check_count, check_positive};
use crate::model::recovery::Recovery;
use crate::numeric::lanes::{LANES, Lanes, dot};
use crate::recording::Operator;

/// The work for each frame grows with the cube of the channels.
pub const MOST_CHANNELS: usize = 8;
/// The most sources of a model that tries combinations of them.
pub const MOST_SOURCES: usize = 12;

/// The parameters of x − `mean` = response(`mixing` · sources) + noise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sparse {
    pub mean: Vec<f64>,
    /// A row a channel.
    pub mixing: Matrix,
    /// For each source, the ways in which it can be active.
    pub levels: Vec<Vec<Level>>,
    pub sensors: Vec<Sensor>,
}

impl Separation for Sparse {
    fn origin(&self) -> &[f64] {
        &self.mean
    }

    fn operator(&self) -> Operator {
        let (channels, mixing) = self.mixing.rows_in_use();
        let recovery = PosteriorMean {
            sensors: channels
                .iter()
                .map(|&c| Sites::new(self.sensors[c].clone()))
                .collect(),
            variances: vec![Lanes::ZERO; channels.len()],
            states: States::new(&mixing, &self.levels),
            mixing,
        };
        recovery.into_operator(channels, self.mixing.ncols())
    }

    fn amplify(&mut self, gains: &[f64]) {
        for (source, &gain) in gains.iter().enumerate() {
            self.mixing.column_mut(source).unscale_mut(gain);
            for level in &mut self.levels[source] {
                level.variance *= gain * gain;
            }
        }
    }

    fn check(&self, channels: usize, sources: usize) -> Result<(), String> {
        check_count("mean", &self.mean, channels)?;
        check_count("sensors", &self.sensors, channels)?;
        check_count("levels", &self.levels, sources)?;
        self.mixing.check_mixing(channels, sources)?;
        for levels in &self.levels {
            check_positive("levels", levels.iter().flat_map(|l| [l.odds, l.variance]))?;
        }
        let in_use = self.mixing.rows_in_use().0.into_iter();
        let sensors = in_use.map(|channel| &self.sensors[channel]);
        check_positive("sensors", sensors.flat_map(|s| [s.noise, s.spread]))
    }

    fn curves(&self) -> Vec<(usize, Vec<(f64, f64)>)> {
        let inverse = |(channel, sensor): (usize, &Sensor)| {
            let points = sensor.response.as_ref()?.points().into_iter();
            Some((channel, points.map(|(u, reading)| (reading, u)).collect()))
        };
        self.sensors
            .iter()
            .enumerate()
            .filter_map(inverse)
            .collect()
    }
}

#[derive(Clone)]
struct PosteriorMean {
    sensors: Arc<[Sites]>,
    mixing: DMatrix<f64>,
    states: States,
    variances: Vec<Lanes>,
}

impl Recovery for PosteriorMean {
    #[inline(always)]
    fn recover(&mut self, channels: &mut [Lanes], sources: &mut [Lanes]) {
        for (channel, sensor) in self.sensors.iter().enumerate() {
            for lane in 0..LANES {
                let reading = &mut channels[channel].0[lane];
                [*reading, self.variances[channel].0[lane]] = sensor.at(*reading);
            }
        }
        self.states.infer(channels, &self.variances);
        for state in &self.states.0 {
            for one in &state.active {
                let column = self.mixing.column(one.source);
                let mean = dot(&state.pull, column.as_slice()) * one.variance;
                sources[one.source] += state.posterior * mean;
            }
        }
    }
}
