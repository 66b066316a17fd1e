//! The entropy of sin θ · first + cos θ · second against θ, and its minima.

mod contrast;
mod minima;
mod sampled;
mod stated;

use std::f64::consts::PI;

use serde::Serialize;

pub use contrast::Contrast;
pub use sampled::{SampledPair, Smoothing};
pub use stated::StatedPair;

/// Whether a minimum is a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    NonMixing,
    /// A spurious one, which is still a blend.
    Mixing,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::NonMixing => "non-mixing",
            Self::Mixing => "mixing",
        }
    }
}

/// A local minimum.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Minimum {
    pub theta: f64,
    pub entropy: f64,
    pub kind: Kind,
    /// How far the entropy must rise on the way to a lower minimum; for the lowest, to the top.
    pub depth: f64,
}

/// A scan. All lists but `minima` have an entry for each angle. Entropies start in nats.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Landscape {
    pub theta: Vec<f64>,
    pub entropy: Vec<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub upper: Option<Vec<f64>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lower: Option<Vec<f64>>,
    /// The entropy as FastICA's contrast approximates it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub contrast: Option<Vec<f64>>,
    pub minima: Vec<Minimum>,
}

impl Landscape {
    /// Multiplies every entropy by `factor`, to change its unit.
    pub fn rescale(&mut self, factor: f64) {
        let optional = [&mut self.upper, &mut self.lower, &mut self.contrast];
        for list in optional.into_iter().flatten().chain([&mut self.entropy]) {
            list.iter_mut().for_each(|value| *value *= factor);
        }
        for minimum in &mut self.minima {
            minimum.entropy *= factor;
            minimum.depth *= factor;
        }
    }
}

/// Two signals whose blends have entropies.
pub trait Pair {
    /// Scans `steps` even angles. Minima are sought more finely where those are few.
    fn scan(&self, steps: usize, contrast: Option<&Contrast>) -> Landscape;

    /// Points (y, p(y)) of the blend at `theta`.
    fn density(&self, theta: f64) -> Vec<(f64, f64)>;
}

/// An even number of evenly spaced angles, at least `least`, and the stride at which they give
/// just `steps`.
fn search_angles(steps: usize, least: usize) -> (Vec<f64>, usize) {
    let stride = least.div_ceil(steps).next_multiple_of(1 + steps % 2);
    let count = steps * stride;
    let angles = (0..count).map(|n| n as f64 / count as f64 * PI);
    (angles.collect(), stride)
}
