//! Sparse sources behind distorting sensors, by the method of Van Vaerenbergh and Santamaría
//! (IEEE Transactions on Neural Networks 17, 2006).
//!
//! Frames with one active source lie on curves through the origin. They are clustered, a
//! perceptron for each sensor learns to straighten the clusters, and the straight lines are the
//! columns of the mixing matrix.

mod mlp;
mod spectral;

use nalgebra::{DMatrix, DVector};

use self::mlp::{Clusters, Compensation, Mlp};
use crate::methods::excerpt::ranked;
use crate::methods::sparse::noise_floor::WeightedFrames;
use crate::methods::{FitError, Options, Outcome, Problem, sparse};
use crate::model::least_l1::LeastL1;
use crate::model::sparse::Sparse;
use crate::model::{Curve, Kind};
use crate::numeric::bhhh::maximise;
use crate::recording::Finding;
use crate::recording::sampling::thinned;

/// Frames that are clustered. Bounding them bounds the cost, which is cubic.
const MOST_POINTS: usize = 1000;
/// The distance to this neighbour is a frame's local scale.
const NEIGHBOUR: usize = 12;
/// The share of the loud frames that is dropped too, so that no curves touch near the origin.
const INNER_SHARE: f64 = 0.2;
/// Fewer frames are kept than have one active source, to be surer of those that are; and fewer
/// again while stray ones still bridge the clusters.
const KEPT_SHARES: [f64; 4] = [0.9, 0.7, 0.5, 0.35];
/// The two halves of a line have headings whose cosine is below this.
const OPPOSITE: f64 = -0.95;
/// The perceptrons' many weights creep on long after the curves have settled.
const LAXITY: f64 = 40.0;
/// The count and the activities are known well enough at this many nats.
const MEASURING_TOLERANCE: f64 = 2.0;
/// Clusters that split one curve, or join two, share fewer points than this with the curves of
/// the likelihood model.
const LEAST_AGREEMENT: f64 = 0.9;

pub fn fit(problem: &Problem, options: &Options) -> Result<Outcome, FitError> {
    let excerpt = sparse::excerpt(problem, options.count(), 8 * MOST_POINTS.pow(2))?;
    let data = WeightedFrames::new(&excerpt.values);
    // The method takes the number of sources and their activity as known. Here they are measured.
    let measuring = Options {
        sources: options.sources,
        post_nonlinear: true,
        tolerance: Some(MEASURING_TOLERANCE),
        ..Options::default()
    };
    let (measured, mut findings) = sparse::identify(problem, &measuring, &data)?;
    let count = measured.model.levels.len();

    let loud = data.loud_frames();
    let attempt = |kept_share: f64| {
        let points = prune(&loud, &measured.model, kept_share);
        let scales = spectral::local_scales(&points, NEIGHBOUR);
        let (labels, lines) = pair(&points, &spectral::cluster(&points, &scales, 2 * count))?;
        let nearest = nearest_curves(&points, &measured.model).0;
        (agreement(&labels, &nearest, count) > LEAST_AGREEMENT).then_some((points, labels, lines))
    };
    let clustered = KEPT_SHARES.into_iter().find_map(attempt);
    let (points, labels, lines) = clustered.unwrap_or_else(|| {
        findings.push(Finding::NoClusters);
        let points = prune(&loud, &measured.model, KEPT_SHARES[0]);
        let (labels, lines) = nearest_curves(&points, &measured.model);
        (points, labels, lines)
    });

    let range = points.amax();
    let clusters = Clusters {
        frames: points / range,
        labels,
        tolerance: (2.0 * data.noise.mean()).max(0.01 * range) / range,
    };
    let mlps = vec![Mlp::IDENTITY; lines.nrows()];
    let mut limits = options.limits();
    limits.tolerance *= LAXITY;
    let trained = maximise(&clusters, Compensation { mlps, lines }, limits);
    let sensors = trained.model.mlps.iter().zip(clusters.frames.row_iter());
    let curves: Vec<Curve> = sensors
        .map(|(mlp, inputs)| mlp.curve(range, (inputs.min(), inputs.max())))
        .collect();

    let lines = sparse::unit_columns(trained.model.lines.clone());
    let straight = excerpt
        .values
        .map_with_location(|c, _, x| curves[c].at(x - data.centre[c]));
    let levels = sparse::levels(&lines, &straight);
    let mixing = lines * DMatrix::from_diagonal(&levels);
    let mut outcome = excerpt.outcome(&mixing, data.noise.as_slice(), |mixing, order| {
        Kind::LeastL1(LeastL1 {
            mean: excerpt.point(data.centre.as_slice()),
            curves: excerpt.curves(&curves),
            mixing,
            costs: order.iter().map(|&source| levels[source]).collect(),
        })
    });
    outcome.findings.extend(findings);
    Ok(trained.stamp(outcome))
}

/// The loud frames in which one source is probably active alone. Those with several lie between
/// the curves, where neighbours are far apart.
fn prune(loud: &DMatrix<f64>, model: &Sparse, kept_share: f64) -> DMatrix<f64> {
    let sizes: Vec<f64> = loud.column_iter().map(|frame| frame.norm()).collect();
    let inner = ranked(
        sizes.iter().copied(),
        (sizes.len() as f64 * INNER_SHARE) as usize,
    );
    let outer: Vec<usize> = (0..sizes.len()).filter(|&f| sizes[f] >= inner).collect();
    let points = loud.select_columns(&thinned(&outer, MOST_POINTS));

    let odds = model
        .levels
        .iter()
        .map(|levels| super::search::odds(levels));
    let alone = odds.clone().sum::<f64>() / (odds.map(|odds| 1.0 + odds).product::<f64>() - 1.0);
    let mut scales = spectral::local_scales(&points, NEIGHBOUR);
    // The curves thin out too, and their far ends show the most distortion.
    for (scale, point) in scales.iter_mut().zip(points.column_iter()) {
        *scale /= point.norm();
    }
    let widest = ranked(
        scales.iter().copied(),
        ((scales.len() - 1) as f64 * alone * kept_share) as usize,
    );
    let kept: Vec<usize> = (0..scales.len()).filter(|&p| scales[p] <= widest).collect();
    points.select_columns(&kept)
}

/// The source of `model` that each point lies nearest to, and the direction of each source.
fn nearest_curves(points: &DMatrix<f64>, model: &Sparse) -> (Vec<usize>, DMatrix<f64>) {
    let lines = sparse::unit_columns(model.mixing.0.clone());
    let straight = points.map_with_location(|channel, _, x| model.sensors[channel].site(x).value);
    let along = lines.tr_mul(&straight);
    let labels = along.column_iter().map(|along| along.iamax()).collect();
    (labels, lines)
}

/// The share of the points on which two labellings agree, whatever they call their `count` groups.
fn agreement(first: &[usize], second: &[usize], count: usize) -> f64 {
    let mut table = DMatrix::<f64>::zeros(count, count);
    first
        .iter()
        .zip(second)
        .for_each(|(&a, &b)| table[(a, b)] += 1.0);
    let by_rows: f64 = table.row_iter().map(|row| row.max()).sum();
    let by_columns: f64 = table.column_iter().map(|column| column.max()).sum();
    by_rows.min(by_columns) / first.len() as f64
}

/// Joins the half-lines that leave the origin in opposite directions. Returns the line of each
/// point, and the direction of each line, unless some half has no partner.
fn pair(points: &DMatrix<f64>, halves: &[Vec<usize>]) -> Option<(Vec<usize>, DMatrix<f64>)> {
    let heading = |members: &Vec<usize>| {
        // Points count for more near the origin, where the curves are still straight.
        let mut sum = DVector::zeros(points.nrows());
        for &member in members {
            sum += points.column(member) / points.column(member).norm_squared();
        }
        sum.try_normalize(0.0)
    };
    let headings: Vec<DVector<f64>> = halves.iter().map(heading).collect::<Option<_>>()?;
    let mut pairs: Vec<(usize, usize)> = (0..halves.len())
        .flat_map(|a| (0..a).map(move |b| (a, b)))
        .collect();
    let cosine = |&(a, b): &(usize, usize)| headings[a].dot(&headings[b]);
    let (mut labels, mut lines) = (vec![0; points.ncols()], Vec::new());
    while let Some(&(a, b)) = pairs.iter().min_by(|x, y| cosine(x).total_cmp(&cosine(y))) {
        if cosine(&(a, b)) > OPPOSITE {
            return None;
        }
        for &member in halves[a].iter().chain(&halves[b]) {
            labels[member] = lines.len();
        }
        lines.push((&headings[a] - &headings[b]).normalize());
        pairs.retain(|pair| ![pair.0, pair.1].iter().any(|half| [a, b].contains(half)));
    }
    Some((labels, DMatrix::from_columns(&lines)))
}
