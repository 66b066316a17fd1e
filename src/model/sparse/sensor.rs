//! What one noisy, distorted reading says about the mixture behind it.
//!
//! Undoing the distortion and scaling the noise by its slope fails in saturation, where a reading
//! says "at least this much" and the slope says "anything". So the likelihood of the mixture is
//! replaced by the Gaussian that gives the same evidence, mean and variance under a broad prior,
//! as one step of expectation propagation does.

use std::f64::consts::TAU;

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
        let low = (response.inverse(reading - REACH * self.noise)).min(farthest);
        let high = (response.inverse(reading + REACH * self.noise)).max(-farthest);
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
}
