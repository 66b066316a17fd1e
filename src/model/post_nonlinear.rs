//! A curve for each channel, and then a linear unmixing.

use serde::{Deserialize, Serialize};

use super::{Curve, Linear, Separation, check_count, check_range};
use crate::model::recovery::Recovery;
use crate::numeric::lanes::Lanes;
use crate::recording::Operator;

/// The parameters of sources = `unmixing` · (curve(x − `mean`) − `centre`).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PostNonlinear {
    #[serde(flatten)]
    pub linear: Linear,
    /// What undoes each channel's distortion.
    pub curves: Vec<Curve>,
    /// The mean of each straightened channel.
    pub centre: Vec<f64>,
}

impl Separation for PostNonlinear {
    fn origin(&self) -> &[f64] {
        &self.linear.mean
    }

    fn operator(&self) -> Operator {
        let (sources, channels) = self.linear.unmixing.shape();
        self.clone().into_operator((0..channels).collect(), sources)
    }

    fn amplify(&mut self, gains: &[f64]) {
        self.linear.amplify(gains);
    }

    fn check(&self, channels: usize, sources: usize) -> Result<(), String> {
        check_count("curves", &self.curves, channels)?;
        check_count("centre", &self.centre, channels)?;
        check_range("centre", &self.centre)?;
        self.linear.check(channels, sources)
    }

    fn curves(&self) -> Vec<(usize, Vec<(f64, f64)>)> {
        Curve::drawn(&self.curves)
    }
}

impl Recovery for PostNonlinear {
    #[inline(always)]
    fn recover(&mut self, channels: &mut [Lanes], sources: &mut [Lanes]) {
        for (channel, weights) in self.linear.unmixing.column_iter().enumerate() {
            let straight =
                channels[channel].map(|x| self.curves[channel].at(x)) - self.centre[channel];
            for (source, &weight) in sources.iter_mut().zip(&weights) {
                *source += straight * weight;
            }
        }
    }
}
