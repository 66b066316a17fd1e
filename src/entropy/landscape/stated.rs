//! The landscape of two stated densities.

use std::f64::consts::FRAC_PI_2;

use rayon::prelude::*;

use super::{Contrast, Kind, Landscape, Pair, minima, search_angles};
use crate::entropy::stated::{self, Mixture, directions};

/// Dips narrower than this grid lie on the angles of Lemma 2, which are scanned too.
const SEARCH_STEPS: usize = 360;
/// A shallower dip, in nats, may be the error of integration.
const LEAST_DEPTH: f64 = 1e-7;
/// In radians: how well a minimum is located, and how near an axis it is a source.
const TOLERANCE: f64 = 1e-6;
const ON_AXIS: f64 = 1e-4;

/// Two independent sources.
pub struct StatedPair {
    sources: [Mixture; 2],
    /// The angles of Lemma 2.
    exact: Vec<f64>,
}

impl StatedPair {
    pub fn new(sources: [Mixture; 2]) -> Result<Self, stated::Error> {
        stated::check_blend(&sources)?;
        let candidates = directions::candidates(&sources)?;
        let exact = candidates.iter().map(|w| w[0].atan2(w[1])).collect();
        Ok(Self { sources, exact })
    }
}

fn blend(sources: &[Mixture], theta: f64) -> Mixture {
    Mixture::blend(sources, &[theta.sin(), theta.cos()])
}

impl Pair for StatedPair {
    fn scan(&self, steps: usize, contrast: Option<&Contrast>) -> Landscape {
        let (even, stride) = search_angles(steps, SEARCH_STEPS);
        let exact = self.exact.iter().map(|&theta| (theta, true));
        let even = even
            .iter()
            .enumerate()
            .map(|(n, &theta)| (theta, n % stride == 0));
        let mut all: Vec<(f64, bool)> = exact.chain(even).collect();
        all.sort_by(|a, b| a.0.total_cmp(&b.0));
        all.dedup_by(|next, kept| {
            let same = next.0 - kept.0 < 1e-14;
            kept.1 |= same && next.1;
            same
        });
        let (angles, shown): (Vec<f64>, Vec<bool>) = all.into_iter().unzip();

        let sources = self.sources.each_ref().map(Mixture::centred);
        let at = |theta: f64| {
            let blend = blend(&sources, theta);
            let [lower, upper] = blend.limits();
            // Rounding must not take it past its bounds.
            [lower, blend.entropy().max(lower).min(upper), upper]
        };
        let bounds: Vec<[f64; 3]> = angles.par_iter().map(|&theta| at(theta)).collect();
        let entropies: Vec<f64> = bounds.iter().map(|bounds| bounds[1]).collect();
        let deep =
            |lowest: usize, saddle: usize| entropies[saddle] - entropies[lowest] >= LEAST_DEPTH;
        let mut minima = minima::find(&angles, &entropies, TOLERANCE, deep, |a| at(a)[1]);
        for minimum in &mut minima {
            let on_axis = |axis: &f64| minima::apart(minimum.theta, *axis) < ON_AXIS;
            if let Some(axis) = [0.0, FRAC_PI_2].into_iter().find(on_axis) {
                (minimum.theta, minimum.kind) = (axis, Kind::NonMixing);
            }
        }

        let rows: Vec<usize> = (0..angles.len()).filter(|&n| shown[n]).collect();
        let column =
            |value: &(dyn Fn(usize) -> f64 + Sync)| rows.par_iter().map(|&n| value(n)).collect();
        Landscape {
            theta: column(&|n| angles[n]),
            entropy: column(&|n| entropies[n]),
            upper: Some(column(&|n| bounds[n][2])),
            lower: Some(column(&|n| bounds[n][0])),
            contrast: contrast.map(|contrast| {
                column(&|n| {
                    let blend = blend(&sources, angles[n]);
                    contrast.entropy(blend.expect(|y| contrast.of(y)), blend.sigma())
                })
            }),
            minima,
        }
    }

    fn density(&self, theta: f64) -> Vec<(f64, f64)> {
        blend(&self.sources, theta).curve()
    }
}
