//! What one noisy, distorted reading says about the mixture behind it.
//!
//! Undoing the distortion and scaling the noise by its slope fails in saturation, where a reading
//! says "at least this much" and the slope says "anything". So the likelihood of the mixture is
//! replaced by the Gaussian that gives the same evidence, mean and variance under a broad prior,
//! as one step of expectation propagation does.

use std::f64::consts::TAU;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::model::Curve;

/// Points of the midpoint rule. They are then under a noise level apart.
const POINTS: usize = 16;
/// Standard deviations, of the noise or of the prior, past which nothing is integrated.
const REACH: f64 = 4.5;

/// A reading is `response(mixture)` plus Gaussian noise.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sensor {
    /// The standard deviation of the noise.
    pub noise: f64,
    /// The standard deviation of the broad prior: twice that of an active mixture's reading.
    pub spread: f64,
    /// None for a linear sensor.
    pub response: Option<Curve>,
}

/// The likelihood of a mixture u, as `gain` · N(u; `value`, `variance`).
#[derive(Clone, Copy)]
pub struct Site {
    pub value: f64,
    pub variance: f64,
    pub log_gain: f64,
}

impl Sensor {
    /// The same sensor, in units `scale` times smaller.
    pub fn scaled(&self, scale: f64) -> Self {
        Self {
            noise: self.noise * scale,
            spread: self.spread * scale,
            response: self.response.as_ref().map(|curve| curve.scaled(scale)),
        }
    }

    /// The least and the greatest mixture that could have given `reading`.
    fn mixtures(&self, response: &Curve, reading: f64) -> [f64; 2] {
        [-REACH, REACH].map(|noises| response.inverse(reading + noises * self.noise))
    }

    /// The knots of the response on which the site of `reading` depends.
    pub fn knots_behind(&self, reading: f64) -> Option<RangeInclusive<usize>> {
        let response = self.response.as_ref()?;
        let [low, high] = self.mixtures(response, reading);
        Some(response.shaping(low, high))
    }

    pub fn site(&self, reading: f64) -> Site {
        let Some(response) = &self.response else {
            return Site {
                value: reading,
                variance: self.noise * self.noise,
                log_gain: 0.0,
            };
        };
        // A reading that the sensor cannot reach must not send the mixture to infinity.
        let farthest = REACH * self.spread + reading.abs();
        let [low, high] = self.mixtures(response, reading);
        let (low, high) = (low.min(farthest), high.max(-farthest));
        let start = low.max(high.min(0.0) - REACH * self.spread);
        let end = high.min(low.max(0.0) + REACH * self.spread);
        let width = ((end - start) / POINTS as f64).max(1e-9 * self.noise);

        let costs: [f64; POINTS] = std::array::from_fn(|point| {
            let mixture = start + (point as f64 + 0.5) * width;
            let misfit = (reading - response.at(mixture)) / self.noise;
            0.5 * (misfit * misfit + (mixture / self.spread).powi(2))
        });
        let least = costs.into_iter().fold(f64::INFINITY, f64::min);
        let (mut mass, mut first, mut second) = (0.0, 0.0, 0.0);
        for (point, cost) in costs.into_iter().enumerate() {
            let (weight, place) = ((least - cost).exp(), point as f64 + 0.5);
            mass += weight;
            first += weight * place;
            second += weight * place * place;
        }
        let mean = start + width * first / mass;
        let scatter = width * width * (second / mass - (first / mass).powi(2)).max(1.0 / 12.0);

        // Divide the prior out again.
        let prior = self.spread * self.spread;
        let variance = (1.0 / scatter - 1.0 / prior).max(0.1 / prior).recip();
        let value = mean * (1.0 + variance / prior);
        let gain = mass * width / self.noise * ((1.0 + variance / prior) / TAU).sqrt();
        Site {
            value,
            variance,
            log_gain: gain.ln() - least + 0.5 * value * value / (prior + variance),
        }
    }
}

/// A sensor's sites at evenly spaced readings, between which they are interpolated.
pub struct Sites {
    sensor: Sensor,
    first: f64,
    nodes_a_unit: f64,
    /// The value and the variance at each. A linear sensor needs none.
    nodes: Vec<[f64; 2]>,
}

impl Sites {
    pub fn new(sensor: Sensor) -> Self {
        /// Sites change over no less than a noise level.
        const NODES_A_NOISE: f64 = 4.0;
        const MOST_NODES: f64 = 4096.0;
        let end = |side: f64| {
            let response = sensor.response.as_ref();
            response.map_or(0.0, |curve| {
                curve.at(side * sensor.spread) + side * sensor.noise
            })
        };
        let (first, last) = (end(-REACH), end(REACH));
        let count = (NODES_A_NOISE * (last - first) / sensor.noise).min(MOST_NODES);
        let nodes_a_unit = count / (last - first);
        let node = |node: usize| {
            let site = sensor.site(first + node as f64 / nodes_a_unit);
            [site.value, site.variance]
        };
        Self {
            nodes: (0..count as usize).map(node).collect(),
            sensor,
            first,
            nodes_a_unit,
        }
    }

    /// The value and the variance of the site of `reading`.
    #[inline(always)]
    pub fn at(&self, reading: f64) -> [f64; 2] {
        let place = (reading - self.first) * self.nodes_a_unit;
        match self.nodes.get(place as usize..) {
            Some([left, right, ..]) if place >= 0.0 => {
                let along = place - (place as usize) as f64;
                [0, 1].map(|part| left[part] + along * (right[part] - left[part]))
            }
            _ => {
                let site = self.sensor.site(reading);
                [site.value, site.variance]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sensor_of_constant_slope_divides_reading_and_noise_by_it() {
        let sensor = Sensor {
            noise: 0.1,
            spread: 2.0,
            response: Some(Curve::new(vec![0.0], [0.5f64.ln()])),
        };
        let site = sensor.site(0.7);
        assert!((site.value - 1.4).abs() < 1e-4);
        assert!((site.variance - 0.04).abs() < 1e-4);
        assert!((site.log_gain - 2f64.ln()).abs() < 1e-4);
    }

    #[test]
    fn interpolated_sites_are_within_a_tenth_of_their_own_uncertainty() {
        let sensor = Sensor {
            noise: 0.02,
            spread: 2.0,
            response: Some(Curve::new(vec![-3.0, 0.0, 2.0], [-5.0, 0.0, -4.0])),
        };
        let sites = Sites::new(sensor.clone());
        for reading in (-1000..1000).map(|step| f64::from(step) * 1.1e-3) {
            let (exact, [value, variance]) = (sensor.site(reading), sites.at(reading));
            let error = (value - exact.value).abs() / exact.variance.sqrt();
            assert!(error < 0.1, "{reading}");
            assert!((variance / exact.variance - 1.0).abs() < 0.1, "{reading}");
        }
    }
}
