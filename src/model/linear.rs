//! Instantaneous linear mixing: sources = `unmixing · (x − mean)`.

use serde::{Deserialize, Serialize};

use super::{Matrix, Separation, check_count};
use crate::recording::{Operator, Projection};

/// The parameters of a linear model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Linear {
    pub mean: Vec<f64>,
    /// A row a source.
    pub unmixing: Matrix,
    /// A row a channel.
    pub mixing: Matrix,
}

impl Separation for Linear {
    fn origin(&self) -> &[f64] {
        &self.mean
    }

    fn operator(&self) -> Operator {
        Operator::Instant(Box::new(Projection::new(&self.unmixing)))
    }

    fn amplify(&mut self, gains: &[f64]) {
        for (source, &gain) in gains.iter().enumerate() {
            self.unmixing.row_mut(source).scale_mut(gain);
            self.mixing.column_mut(source).unscale_mut(gain);
        }
    }

    fn check(&self, channels: usize, sources: usize) -> Result<(), String> {
        check_count("mean", &self.mean, channels)?;
        self.unmixing.check("unmixing", sources, channels)?;
        self.mixing.check("mixing", channels, sources)
    }
}
