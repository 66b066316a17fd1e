//! Inference over which sources are active.
//!
//! Each source is silent, or Gaussian at one of a few levels. Given the state of every source the
//! channels are Gaussian, with covariance C = noise + Σ vₖ aₖ aₖᵀ over the active ones.

use std::f64::consts::TAU;

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::numeric::lanes::{Lanes, dot, invert};

/// States with ever more active sources are listed for as long as there are at most this many.
const MOST_STATES: usize = 300;

/// One way for a source to be active.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Level {
    /// How much likelier this is than silence.
    pub odds: f64,
    pub variance: f64,
}

/// A source that is active in some state.
#[derive(Clone, Copy)]
pub struct Active {
    pub source: usize,
    pub level: usize,
    pub variance: f64,
}

/// One combination of active sources, with its posterior at the latest frames.
#[derive(Clone)]
pub struct State {
    pub active: Vec<Active>,
    pub prior: f64,
    /// C without the noise.
    signal: Vec<f64>,
    pub posterior: Lanes,
    /// C⁻¹.
    pub precision: Vec<Lanes>,
    /// C⁻¹ x. The mean of active source k is vₖ aₖᵀ C⁻¹ x.
    pub pull: Vec<Lanes>,
    exponent: Lanes,
}

/// Every state that is considered.
#[derive(Clone)]
pub struct States(pub Vec<State>);

impl States {
    /// `mixing` has a column, and `levels` a list that is not empty, for each source.
    pub fn new(mixing: &DMatrix<f64>, levels: &[Vec<Level>]) -> Self {
        let channels = mixing.nrows();
        let state = |active: Vec<Active>| {
            let mut signal = DMatrix::zeros(channels, channels);
            for one in &active {
                let column = mixing.column(one.source);
                signal.ger(one.variance, &column, &column, 1.0);
            }
            let odds = active.iter().map(|one| levels[one.source][one.level].odds);
            State {
                prior: odds.product(),
                active,
                signal: signal.data.into(),
                posterior: Lanes::ZERO,
                precision: vec![Lanes::ZERO; channels * channels],
                pull: vec![Lanes::ZERO; channels],
                exponent: Lanes::ZERO,
            }
        };
        let mut states: Vec<State> = combinations(levels).into_iter().map(state).collect();
        let total: f64 = states.iter().map(|state| state.prior).sum();
        states.iter_mut().for_each(|state| state.prior /= total);
        Self(states)
    }

    /// Updates every state for channels at `values` with noise of `variances`, and returns the
    /// log density of those values.
    #[inline(always)]
    pub fn infer(&mut self, values: &[Lanes], variances: &[Lanes]) -> Lanes {
        let channels = values.len();
        let mut highest = Lanes::splat(f64::NEG_INFINITY);
        for state in &mut self.0 {
            for (entry, &signal) in state.precision.iter_mut().zip(&state.signal) {
                *entry = Lanes::splat(signal);
            }
            for (channel, &variance) in variances.iter().enumerate() {
                state.precision[channel * (channels + 1)] += variance;
            }
            state.posterior = invert(&mut state.precision, channels).map(f64::sqrt) * state.prior;
            for (pull, row) in state.pull.iter_mut().zip(state.precision.chunks(channels)) {
                *pull = dot(row, values);
            }
            state.exponent = dot(&state.pull, values) * -0.5;
            highest = highest.max(state.exponent);
        }
        let mut total = Lanes::ZERO;
        for state in &mut self.0 {
            state.posterior = state.posterior * (state.exponent - highest).decay();
            total += state.posterior;
        }
        let share = Lanes::ONE / total;
        for state in &mut self.0 {
            state.posterior = state.posterior * share;
        }
        total.map(f64::ln) + highest - 0.5 * channels as f64 * TAU.ln()
    }
}

/// The sets of active sources, smallest first. Where there are too many, the set of all sources
/// stands in for the larger ones.
fn combinations(levels: &[Vec<Level>]) -> Vec<Vec<Active>> {
    let ways = |source: usize| {
        let numbered = levels[source].iter().enumerate();
        numbered.map(move |(level, &Level { variance, .. })| Active {
            source,
            level,
            variance,
        })
    };
    let (mut all, mut newest) = (vec![Vec::<Active>::new()], 0);
    for _ in 0..levels.len() {
        let grown = all[newest..].iter().flat_map(|set| {
            let later = set.last().map_or(0, |last| last.source + 1)..levels.len();
            later.flat_map(ways).map(|one| [&set[..], &[one]].concat())
        });
        let larger: Vec<Vec<Active>> = grown.take(MOST_STATES).collect();
        if all.len() + larger.len() > MOST_STATES {
            all.push((0..levels.len()).flat_map(|k| ways(k).next()).collect());
            break;
        }
        newest = all.len();
        all.extend(larger);
    }
    all
}
