//! How sources relate to channels and to each other, measured on their samples so that it works
//! for every kind of model.

use itertools::Itertools;
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::digest::{Plan, Row};
use crate::dsp::stft::{Complex32, Workspace};
use crate::entropy::mean_and_sigma;

/// Dependence is judged on a table of this many equally common ranges of each source.
const RANGES: usize = 8;

/// A column for each row, standardised.
fn standardised(rows: &[Row]) -> DMatrix<f64> {
    let moments: Vec<(f64, f64)> = rows
        .iter()
        .map(|row| mean_and_sigma(&row.scattered))
        .collect();
    DMatrix::from_fn(rows[0].scattered.len(), rows.len(), |frame, row| {
        let (mean, sigma) = moments[row];
        (f64::from(rows[row].scattered[frame]) - mean) / sigma.max(f64::MIN_POSITIVE)
    })
}

/// The signed standard deviation of each source (a row) in each standardised channel (a column),
/// by least squares. For a linear model that is its mixing matrix.
pub fn weights(sources: &[Row], channels: &[Row]) -> DMatrix<f64> {
    let (sources, channels) = (standardised(sources), standardised(channels));
    let transposed = sources.transpose();
    // The ridge keeps a silent source from making the system singular.
    let ridge =
        DMatrix::identity(sources.ncols(), sources.ncols()) * (1e-9 * sources.nrows() as f64);
    let gram = (&transposed * &sources + ridge).cholesky();
    gram.expect("a Gram matrix with a ridge is positive definite")
        .solve(&(transposed * channels))
}

/// The same without signs, for sources that reach the channels through filters: the root of the
/// share of each channel's power that is coherent with each source.
pub fn filtered_weights(sources: &[Row], channels: &[Row], plan: &Plan) -> DMatrix<f64> {
    let (stft, mut work) = (&plan.stft, Workspace::default());
    let mut spectra = |row: &Row| {
        let mut spectra = vec![Complex32::ZERO; row.segments.len() / stft.length() * stft.bins()];
        for (segment, spectrum) in
            (row.segments.chunks(stft.length())).zip(spectra.chunks_mut(stft.bins()))
        {
            stft.analyse_frame(segment, 0, spectrum, &mut work);
        }
        spectra
    };
    let [sources, channels] =
        [sources, channels].map(|rows| rows.iter().map(&mut spectra).collect_vec());
    let bins = stft.bins();
    DMatrix::from_fn(sources.len(), channels.len(), |source, channel| {
        let mut sums = vec![(Complex32::ZERO, f32::MIN_POSITIVE); bins];
        for (n, (y, x)) in sources[source].iter().zip(&channels[channel]).enumerate() {
            sums[n % bins].0 += x * y.conj();
            sums[n % bins].1 += y.norm_sqr();
        }
        let coherent: f32 = sums.iter().map(|(cross, own)| cross.norm_sqr() / own).sum();
        let all: f32 = channels[channel].iter().map(|x| x.norm_sqr()).sum();
        f64::from(coherent / all.max(f32::MIN_POSITIVE)).sqrt()
    })
}

/// The two sources with the most mutual information, and a coarse measure of it in nats.
pub fn most_dependent(sources: &[Row]) -> Option<([usize; 2], f64)> {
    let ranges = |row: &Row| {
        let mut sorted = row.scattered.clone();
        sorted.sort_unstable_by(f32::total_cmp);
        let edges = (1..RANGES)
            .map(|n| sorted[n * sorted.len() / RANGES])
            .collect_vec();
        let range = |x: &f32| edges.iter().filter(|&edge| edge < x).count() as u8;
        row.scattered.iter().map(range).collect_vec()
    };
    let ranges: Vec<Vec<u8>> = sources.par_iter().map(ranges).collect();
    let information = |(first, second): (usize, usize)| {
        let mut table = [[0u32; RANGES]; RANGES];
        for (&a, &b) in ranges[first].iter().zip(&ranges[second]) {
            table[usize::from(a)][usize::from(b)] += 1;
        }
        let total = ranges[first].len() as f64;
        let term = |count: u32| -f64::from(count) / total * (f64::from(count.max(1)) / total).ln();
        let margins = (0..RANGES)
            .map(|n| term(table[n].iter().sum()) + term(table.iter().map(|row| row[n]).sum()));
        let joint = table.as_flattened().iter().copied().map(term);
        ([first, second], margins.sum::<f64>() - joint.sum::<f64>())
    };
    let pairs: Vec<(usize, usize)> = (0..sources.len()).tuple_combinations().collect();
    pairs
        .into_par_iter()
        .map(information)
        .max_by(|a, b| a.1.total_cmp(&b.1))
}
