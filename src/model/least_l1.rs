//! A curve for each channel, and then the sources of least L1 norm that give those channels.
//!
//! That linear programme is solved at a vertex, where no more sources are active than there are
//! channels. There are few enough vertices to try them all, with no branches.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::sparse::MOST_SOURCES;
use super::{Curve, Matrix, Separation, check_count, check_positive};
use crate::model::recovery::Recovery;
use crate::numeric::lanes::Lanes;
use crate::recording::Operator;

/// The parameters of curve(x − `mean`) = `mixing` · sources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LeastL1 {
    pub mean: Vec<f64>,
    /// What undoes each channel's distortion.
    pub curves: Vec<Curve>,
    /// A row a channel.
    pub mixing: Matrix,
    /// The weight of each source in the norm.
    pub costs: Vec<f64>,
}

impl Separation for LeastL1 {
    fn origin(&self) -> &[f64] {
        &self.mean
    }

    fn operator(&self) -> Operator {
        let (channels, mixing) = self.mixing.rows_in_use();
        // Rows of one size make the least squares of spare channels independent of their units.
        let balance = DMatrix::from_diagonal(&mixing.map(f64::abs).column_sum().map(f64::recip));
        let (balanced, sources) = (&balance * mixing, self.costs.len());
        let vertex = |set: u32| {
            let active: Vec<usize> = (0..sources).filter(|k| set >> k & 1 == 1).collect();
            let basis = balanced.select_columns(&active);
            let gram = basis.tr_mul(&basis).cholesky()?;
            Some((active, gram.solve(&basis.transpose()) * &balance))
        };
        let size = channels.len().min(sources) as u32;
        let sets = (0..1u32 << sources).filter(|set| set.count_ones() == size);
        let recovery = Vertices {
            curves: channels.iter().map(|&c| self.curves[c].clone()).collect(),
            costs: self.costs.clone(),
            vertices: sets.filter_map(vertex).collect(),
            trial: vec![Lanes::ZERO; sources],
        };
        recovery.into_operator(channels, self.mixing.ncols())
    }

    fn amplify(&mut self, gains: &[f64]) {
        for (source, &gain) in gains.iter().enumerate() {
            self.mixing.column_mut(source).unscale_mut(gain);
            self.costs[source] /= gain.abs();
        }
    }

    fn check(&self, channels: usize, sources: usize) -> Result<(), String> {
        if sources > MOST_SOURCES {
            return Err(format!("`mixing` has over {MOST_SOURCES} sources"));
        }
        check_count("mean", &self.mean, channels)?;
        check_count("curves", &self.curves, channels)?;
        check_count("costs", &self.costs, sources)?;
        check_positive("costs", self.costs.iter().copied())?;
        self.mixing.check_mixing(channels, sources)
    }

    fn curves(&self) -> Vec<(usize, Vec<(f64, f64)>)> {
        Curve::drawn(&self.curves)
    }
}

#[derive(Clone)]
struct Vertices {
    curves: Vec<Curve>,
    costs: Vec<f64>,
    /// Each set of active sources, with the matrix that gives them.
    vertices: Vec<(Vec<usize>, DMatrix<f64>)>,
    trial: Vec<Lanes>,
}

impl Recovery for Vertices {
    #[inline(always)]
    fn recover(&mut self, channels: &mut [Lanes], sources: &mut [Lanes]) {
        for (lanes, curve) in channels.iter_mut().zip(&self.curves) {
            *lanes = lanes.map(|x| curve.at(x));
        }
        let mut least = Lanes::splat(f64::INFINITY);
        for (active, unmixing) in &self.vertices {
            self.trial.fill(Lanes::ZERO);
            let mut norm = Lanes::ZERO;
            for (&source, weights) in active.iter().zip(unmixing.row_iter()) {
                for (&channel, &weight) in channels.iter().zip(&weights) {
                    self.trial[source] += channel * weight;
                }
                norm += self.trial[source].map(f64::abs) * self.costs[source];
            }
            let better = norm.zip(least, |norm, least| f64::from(norm < least));
            least = least.zip(norm, f64::min);
            for (best, &trial) in sources.iter_mut().zip(&self.trial) {
                *best += (trial - *best) * better;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recording::Block;

    #[test]
    fn a_frame_between_two_lines_is_shared_by_those_two() {
        let model = LeastL1 {
            mean: vec![0.0; 2],
            curves: vec![Curve::straight(vec![0.0]); 2],
            mixing: Matrix(DMatrix::from_row_slice(
                2,
                3,
                &[1.0, 0.6, 0.0, 0.0, 0.8, 1.0],
            )),
            costs: vec![1.0; 3],
        };
        let Operator::Instant(operator) = model.operator() else {
            panic!("recovery has no memory");
        };
        let mut output = Block::default();
        operator.apply(&Block::from_rows(&[[2.6], [0.8]]), &mut output);
        for (row, expected) in output.rows().zip([2.0, 1.0, 0.0]) {
            assert!((row[0] - expected).abs() < 1e-6);
        }
    }
}
