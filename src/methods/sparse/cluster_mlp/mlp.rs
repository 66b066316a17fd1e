//! One small perceptron a sensor, trained to straighten curved clusters.
//!
//! The published cost sums (dⱼ − Kⱼₖ dₖ)² over each cluster and pair of sensors, for d = g(x) and
//! the cluster's slopes K. That is least when every g is zero, and training duly shrinks them.
//! Here each residual is divided by how far noise in x moves it, which no scale of g changes; g is
//! monotone with g′(0) = 1; and a robust loss discounts frames in which two sources sound.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use crate::model::Curve;
use crate::numeric::bhhh::{Assessment, Likelihood};

const HIDDEN_UNITS: usize = 15;
/// A log output weight, a log input weight and a bias for each hidden unit.
const WEIGHTS: usize = 3 * HIDDEN_UNITS;
/// Knots of the curve that a trained perceptron is saved as.
const KNOTS: usize = 41;
/// Each unit's first input weight, and the step from one unit's first bias to the next.
const INPUT_WEIGHT: f64 = 4.0;
const BIAS_STEP: f64 = 0.9;
/// A steeper curve would only magnify a saturated sensor's noise.
const STEEPEST: f64 = 30.0;
const WEIGHT_DECAY: f64 = 1.5;
/// Inputs at which the log slope of g is held near zero, and how firmly: to about 0.1.
const NEAR_ORIGIN: [f64; 4] = [-0.24, -0.12, 0.12, 0.24];
const STRAIGHTNESS: f64 = 100.0;

/// g(x) = Σ exp(a) (tanh(exp(w) x + b) − tanh b), over its slope at 0, for x within ±1.
#[derive(Clone)]
pub struct Mlp {
    /// How far each weight has moved from a start at which g is the identity.
    moves: [f64; WEIGHTS],
}

/// g or g′ at some x, and its derivatives by the weights.
struct Output {
    value: f64,
    by_weights: [f64; WEIGHTS],
}

impl Mlp {
    pub const IDENTITY: Self = Self {
        moves: [0.0; WEIGHTS],
    };

    /// Each unit's output weight, input weight and bias. Equal units at even steps, which reach
    /// past the inputs, sum to a straight line.
    fn units(&self) -> [[f64; 3]; HIDDEN_UNITS] {
        std::array::from_fn(|unit| {
            let moves = &self.moves[3 * unit..];
            let bias = BIAS_STEP * (unit as f64 - (HIDDEN_UNITS / 2) as f64);
            [
                moves[0].exp(),
                INPUT_WEIGHT * moves[1].exp(),
                bias + moves[2],
            ]
        })
    }

    /// g and g′ as a function of x.
    fn forward(&self) -> impl Fn(f64) -> [Output; 2] + Sync {
        let units = self.units();
        let [offset, gain] = unscaled(&units, 0.0);
        let scale = gain.value.recip();
        move |x| {
            let [mut value, mut slope] = unscaled(&units, x);
            value.value -= offset.value;
            for (by_weight, at_zero) in value.by_weights.iter_mut().zip(&offset.by_weights) {
                *by_weight -= at_zero;
            }
            for output in [&mut value, &mut slope] {
                output.value *= scale;
                for (by_weight, of_gain) in output.by_weights.iter_mut().zip(&gain.by_weights) {
                    *by_weight = (*by_weight - output.value * of_gain) * scale;
                }
            }
            [value, slope]
        }
    }

    /// g as a curve, for inputs that were divided by `range`. Outside the `span` of those that it
    /// was trained on, it runs straight.
    pub fn curve(&self, range: f64, span: (f64, f64)) -> Curve {
        let knots = (0..KNOTS).map(|knot| 2.0 * knot as f64 / (KNOTS - 1) as f64 - 1.0);
        let forward = self.forward();
        let log_slopes = knots.clone().map(|x| {
            let slope = forward(x.clamp(span.0, span.1))[1].value;
            slope.clamp(STEEPEST.recip(), STEEPEST).ln()
        });
        Curve::new(knots.collect(), log_slopes).scaled(range)
    }
}

/// The sum of the units and its slope.
fn unscaled(units: &[[f64; 3]; HIDDEN_UNITS], x: f64) -> [Output; 2] {
    let [mut sum, mut slope] = [(); 2].map(|()| Output {
        value: 0.0,
        by_weights: [0.0; WEIGHTS],
    });
    for (unit, &[output, input, bias]) in units.iter().enumerate() {
        let tanh = 1.0 - 2.0 / (1.0 + (2.0 * (input * x + bias)).exp());
        let (height, rise) = (output * tanh, output * (1.0 - tanh * tanh));
        let bend = -2.0 * tanh * rise * input;
        sum.value += height;
        slope.value += rise * input;
        sum.by_weights[3 * unit..][..3].copy_from_slice(&[height, rise * input * x, rise]);
        slope.by_weights[3 * unit..][..3].copy_from_slice(&[
            rise * input,
            input * (rise + bend * x),
            bend,
        ]);
    }
    [sum, slope]
}

/// The perceptrons, and the line that each cluster should be mapped to.
#[derive(Clone)]
pub struct Compensation {
    pub mlps: Vec<Mlp>,
    /// A unit column a cluster. The slope Kⱼₖ is the ratio of rows j and k.
    pub lines: DMatrix<f64>,
}

/// Clustered frames, as training data.
pub struct Clusters {
    /// A column a frame, within ±1.
    pub frames: DMatrix<f64>,
    /// The cluster of each frame.
    pub labels: Vec<usize>,
    /// The size of residual beyond which a frame counts for less.
    pub tolerance: f64,
}

/// The root of the weight that a residual has in least squares that follow the robust loss.
fn robustness(residual: f64) -> f64 {
    2.0 / (1.0 + residual * residual).sqrt()
}

impl Clusters {
    /// How far the `outputs` of sensors `j` and `k` are from `line`. Its derivatives, times its
    /// [`robustness`], go to the scores.
    fn residual(
        &self,
        line: &[f64],
        outputs: &[[Output; 2]],
        (j, k): (usize, usize),
        (of_weights, of_line): (&mut [f64], &mut [f64]),
    ) -> f64 {
        let cross = |part: usize| {
            (
                line[k] * outputs[j][part].value,
                line[j] * outputs[k][part].value,
            )
        };
        let (values, slopes) = (cross(0), cross(1));
        let spread = self.tolerance * ((slopes.0 * slopes.0 + slopes.1 * slopes.1).sqrt() + 1e-12);
        let residual = (values.0 - values.1) / spread;

        let by_value = robustness(residual) / spread;
        let by_slope = -by_value * residual * self.tolerance.powi(2) / spread;
        for (own, other, by_value, by_slope) in [
            (j, k, by_value, by_slope * slopes.0),
            (k, j, -by_value, by_slope * slopes.1),
        ] {
            let [value, slope] = &outputs[own];
            of_line[other] = by_value * value.value + by_slope * slope.value;
            let by_weights = value.by_weights.iter().zip(&slope.by_weights);
            for (score, (value, slope)) in of_weights[own * WEIGHTS..].iter_mut().zip(by_weights) {
                *score = line[other] * (by_value * value + by_slope * slope);
            }
        }
        residual
    }
}

impl Likelihood for Clusters {
    type Model = Compensation;

    fn assess(&self, model: &Compensation) -> Assessment {
        let sensors = model.mlps.len();
        let forward: Vec<_> = model.mlps.iter().map(Mlp::forward).collect();
        let parameters = sensors * WEIGHTS + model.lines.len();
        let pairs = Vec::from_iter((0..sensors).array_combinations().map(|[a, b]| (a, b)));
        let weights = vec![1.0; self.labels.len() * pairs.len()];
        let mut assessment = Assessment::of_frames(parameters, &weights, |terms, scores, pulls| {
            let (mut loss, mut outputs) = (0.0, Vec::with_capacity(sensors));
            for ((term, mut score), pull) in terms.zip(scores.column_iter_mut()).zip(pulls) {
                let (frame, pair) = (term / pairs.len(), term % pairs.len());
                if pair == 0 || outputs.is_empty() {
                    let inputs = self.frames.column(frame);
                    outputs.clear();
                    outputs.extend(forward.iter().zip(&inputs).map(|(g, &x)| g(x)));
                }
                let (cluster, score) = (self.labels[frame], score.as_mut_slice());
                let (of_weights, of_lines) = score.split_at_mut(sensors * WEIGHTS);
                let scores = (of_weights, &mut of_lines[cluster * sensors..]);
                let line = model.lines.column(cluster);
                let residual = self.residual(line.as_slice(), &outputs, pairs[pair], scores);
                loss += 2.0 * (residual * residual).ln_1p();
                *pull = robustness(residual) * residual;
            }
            loss
        });
        // Raising every g to one power also leaves lines straight. So g is held
        // straight near the origin, where pruning has left no frames, and its weights decay.
        let decay = DMatrix::from_diagonal(&DVector::from_element(WEIGHTS, WEIGHT_DECAY));
        for (sensor, mlp) in model.mlps.iter().enumerate() {
            assessment.penalise(sensor * WEIGHTS, &mlp.moves, &decay);
            for x in NEAR_ORIGIN {
                let [_, slope] = forward[sensor](x);
                let by_weights = DVector::from_column_slice(&slope.by_weights) / slope.value;
                assessment.restrain(
                    sensor * WEIGHTS,
                    slope.value.ln(),
                    &by_weights,
                    STRAIGHTNESS,
                );
            }
        }
        assessment
    }

    fn moved(&self, model: &Compensation, step: &[f64]) -> Compensation {
        let mut moved = model.clone();
        let weights = moved.mlps.iter_mut().flat_map(|mlp| &mut mlp.moves);
        for (parameter, step) in weights.chain(moved.lines.iter_mut()).zip(step) {
            *parameter += step;
        }
        moved
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::bhhh::assert_gradient;

    #[test]
    fn a_perceptron_starts_as_the_identity() {
        for (x, value) in Mlp::IDENTITY.curve(2.0, (-1.0, 1.0)).points() {
            assert!((value - x).abs() < 0.005);
        }
    }

    #[test]
    fn backpropagation_gives_the_gradient() {
        let clusters = Clusters {
            frames: DMatrix::from_fn(3, 20, |sensor, frame| ((sensor + 3 * frame) as f64).sin()),
            labels: (0..20).map(|frame| frame % 2).collect(),
            tolerance: 0.3,
        };
        let moves = std::array::from_fn(|weight| 0.3 * (weight as f64).cos());
        let model = Compensation {
            mlps: vec![Mlp { moves }; 3],
            lines: DMatrix::from_row_slice(3, 2, &[1.0, 0.2, -0.7, 0.3, 1.0, 0.6]),
        };
        assert_gradient(&clusters, &model, 1e-5);
    }
}
