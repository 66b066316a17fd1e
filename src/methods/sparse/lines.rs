//! The lines through the origin that points gather around.
//!
//! Directions are fitted by a mixture of angular Gaussians over a uniform background. That is the
//! density of one source's direction under weak Gaussian interference, and its heavy tails make
//! it robust. Components are added one at a time, each where it raises the likelihood most.

use nalgebra::{DMatrix, DVector};

use crate::methods::excerpt::ranked;
use crate::model::sparse::MOST_SOURCES;
use crate::recording::sampling::thinned;

const MOST_POINTS: usize = 2000;
/// Points tried as the direction of a new component.
const CANDIDATES: usize = 96;
/// The share of the points that a new component starts with, and its widths in radians.
const NEW_SHARE: f64 = 0.06;
const NEW_WIDTHS: [f64; 2] = [0.015, 0.08];
/// A component that gains this much, in nats a point, is no accident of a few sounds or events.
pub const CLEAR_GAIN: f64 = 0.02;

/// A wider component is part of the background.
const WIDEST_LINE: f64 = 0.25;
/// Lines closer than this, in radians after whitening, are one.
pub const LEAST_ANGLE: f64 = 0.05;
/// So are lines closer than this many times the sum of their widths.
const APART: f64 = 1.5;
/// Steps of EM after each addition.
const ROUNDS: usize = 12;

/// What was found.
pub struct Lines {
    /// A unit column a line, the surest first.
    pub directions: DMatrix<f64>,
    /// How many of them stand out as peaks. The others are only the next best guesses.
    pub peaks: usize,
}

#[derive(Clone)]
struct Component {
    axis: DVector<f64>,
    width: f64,
    share: f64,
}

impl Component {
    /// The squared distance of a direction with this cosine to the axis, in the component's metric.
    fn distance(&self, cosine: f64) -> f64 {
        1.0 - cosine * cosine * (1.0 - self.width * self.width)
    }

    /// Its share times its density, over the uniform density.
    fn density(&self, cosine: f64) -> f64 {
        self.share * self.width / self.distance(cosine).sqrt().powi(self.axis.len() as i32)
    }

    fn densities(&self, points: &DMatrix<f64>) -> DVector<f64> {
        points.tr_mul(&self.axis).map(|cosine| self.density(cosine))
    }

    /// One step of EM, given the density of the whole mixture at each point.
    fn refit(&mut self, points: &DMatrix<f64>, mixture: &DVector<f64>, least_width: f64) {
        let mut pulls = points.tr_mul(&self.axis);
        let (mut share, mut along, mut across) = (0.0, f64::MIN_POSITIVE, 0.0);
        for (cosine, total) in pulls.iter_mut().zip(mixture) {
            let membership = self.density(*cosine) / total;
            let weight = membership / self.distance(*cosine);
            share += membership;
            along += weight * *cosine * *cosine;
            across += weight * (1.0 - *cosine * *cosine).max(0.0);
            *cosine *= weight;
        }
        self.share = share / points.ncols() as f64;
        let width = (across / along / (points.nrows() - 1) as f64).sqrt();
        self.width = width.clamp(least_width, 1.0);
        self.axis = (points * pulls + &self.axis * 1e-9).normalize();
    }
}

/// A matrix that spreads the directions of `points` evenly, and its inverse (Tyler, 1987).
/// It is shrunk towards the identity, so that directions which hold only noise stay small.
pub fn whitening(points: &DMatrix<f64>) -> (DMatrix<f64>, DMatrix<f64>) {
    let size = points.nrows();
    let identity = DMatrix::identity(size, size);
    let (mut forward, mut back) = (identity.clone(), identity.clone());
    for _ in 0..3 {
        let directions = &back * unit_columns(&forward * points);
        let scatter = &directions * directions.transpose();
        let shrunk = &scatter / scatter.trace() + &identity * (0.02 / size as f64);
        if let Some(factor) = shrunk.cholesky() {
            back = factor.l();
            forward = back.transpose() * factor.inverse();
        }
    }
    (forward, back)
}

pub fn unit_columns(mut matrix: DMatrix<f64>) -> DMatrix<f64> {
    for mut column in matrix.column_iter_mut() {
        column.try_normalize_mut(0.0);
    }
    matrix
}

/// The standard deviation of the source on each of these unit `lines`, if each of `points` went
/// whole to the nearest.
pub fn levels(lines: &DMatrix<f64>, points: &DMatrix<f64>) -> DVector<f64> {
    let mut powers = DVector::from_element(lines.ncols(), 1e-12);
    for along in lines.tr_mul(points).column_iter() {
        let nearest = along.iamax();
        powers[nearest] += along[nearest].powi(2) / points.ncols() as f64;
    }
    powers.map(f64::sqrt)
}

/// Looks for lines among the columns of `points`, none narrower than `least_width` radians.
/// Peaks must gain `least_gain` nats a point.
/// `wanted` says how many directions to give, for the number of peaks.
pub fn find(
    points: &DMatrix<f64>,
    least_width: f64,
    least_gain: f64,
    wanted: impl Fn(usize) -> usize,
) -> Lines {
    let all: Vec<usize> = (0..points.ncols()).collect();
    let points = points.select_columns(&thinned(&all, MOST_POINTS));
    let (forward, back) = whitening(&points);
    let points = unit_columns(forward * points);
    let count = points.ncols() as f64;
    let least_gain = (least_gain * count).max(0.5 * (points.nrows() + 1) as f64 * count.ln());

    let mut components = Vec::new();
    let mut mixture = DVector::from_element(points.ncols(), 1.0);
    let mut peaks = None;
    while components.len() < 2 * MOST_SOURCES {
        let (before, peaks_before) = (mixture.map(f64::ln).sum(), rank(&mut components));
        if peaks.is_some_and(|peaks| components.len() >= wanted(peaks)) {
            break;
        }
        components
            .iter_mut()
            .for_each(|c| c.share *= 1.0 - NEW_SHARE);
        components.push(best_addition(&points, &mixture, least_width));
        for round in 0..=ROUNDS {
            mixture.fill(background(&components));
            components
                .iter()
                .for_each(|c| mixture += c.densities(&points));
            if round < ROUNDS {
                components
                    .iter_mut()
                    .for_each(|c| c.refit(&points, &mixture, least_width));
            }
        }
        if mixture.map(f64::ln).sum() - before < least_gain {
            peaks.get_or_insert(peaks_before);
        }
    }
    let distinct = rank(&mut components);
    let axes: Vec<_> = components.iter().map(|c| &back * &c.axis).collect();
    Lines {
        directions: unit_columns(DMatrix::from_columns(&axes)),
        peaks: peaks.unwrap_or(distinct).min(distinct),
    }
}

fn background(components: &[Component]) -> f64 {
    (1.0 - components.iter().map(|c| c.share).sum::<f64>()).max(1e-6)
}

/// The new component that most raises the likelihood of a mixture with these densities.
fn best_addition(points: &DMatrix<f64>, mixture: &DVector<f64>, least_width: f64) -> Component {
    // A missing line is among the points that are explained worst.
    let poor = ranked(mixture.iter().copied(), mixture.len() / 3);
    let poorest: Vec<usize> = (0..mixture.len())
        .filter(|&point| mixture[point] <= poor)
        .collect();
    let candidates = thinned(&poorest, CANDIDATES).into_iter().flat_map(|point| {
        let cosines = points.tr_mul(&points.column(point));
        NEW_WIDTHS.map(|width| {
            let candidate = Component {
                axis: points.column(point).into(),
                width: width.max(least_width),
                share: NEW_SHARE,
            };
            let ratio = |cosine, old| 1.0 - NEW_SHARE + candidate.density(cosine) / old;
            let ratios = cosines.zip_map(mixture, ratio);
            // A logarithm of each product of eight is an eighth of the work.
            let products = ratios.as_slice().chunks(8).map(|run| run.iter().product());
            (products.map(f64::ln).sum::<f64>(), candidate)
        })
    });
    let best = candidates.max_by(|a, b| a.0.total_cmp(&b.0));
    best.expect("there are points").1
}

/// Moves the components that are peaks of their own to the front, the largest first, and counts
/// them. The others are the skirts of those peaks, or background.
fn rank(components: &mut Vec<Component>) -> usize {
    components.sort_by(|a, b| b.density(1.0).total_cmp(&a.density(1.0)));
    let floor = background(components);
    let (mut peaks, mut others) = (Vec::<Component>::new(), Vec::new());
    for component in components.drain(..) {
        let cosine = |peak: &Component| peak.axis.dot(&component.axis).abs();
        let under: f64 = peaks.iter().map(|peak| peak.density(cosine(peak))).sum();
        let apart = peaks.iter().all(|peak| {
            cosine(peak)
                < LEAST_ANGLE
                    .max(APART * (peak.width + component.width))
                    .cos()
        });
        if apart && component.width < WIDEST_LINE && component.density(1.0) > floor + under {
            peaks.push(component);
        } else {
            others.push(component);
        }
    }
    let count = peaks.len();
    let strength = |c: &Component| c.share * c.density(1.0).ln_1p();
    for mut group in [peaks, others] {
        group.sort_by(|a, b| strength(b).total_cmp(&strength(a)));
        components.extend(group);
    }
    count
}
