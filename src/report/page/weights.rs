//! The weights of sources on channels, measured on their samples so that it works for every kind
//! of model.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::digest::Row;
use crate::dsp::stft::{Complex32, Stft, Workspace};

/// The frames that are widened to `f64` at a time.
const TILE: usize = 256;

/// The signed standard deviation of each source (a row) in each standardised channel (a column),
/// by least squares. For a linear model that is its mixing matrix.
pub fn instantaneous(sources: &[Row], channels: &[Row]) -> DMatrix<f64> {
    let (count, frames) = (sources.len(), sources[0].subsample.len());
    // The ridge keeps a silent source from making the system singular.
    let mut gram = DMatrix::identity(count, count) * (1e-9 * frames as f64);
    let mut cross = DMatrix::zeros(count, channels.len());
    for start in (0..frames).step_by(TILE) {
        let [sources, channels] = [sources, channels].map(|rows| {
            let value = |t, row: usize| f64::from(rows[row].subsample[start + t]);
            DMatrix::from_fn(TILE.min(frames - start), rows.len(), value)
        });
        let transposed = sources.transpose();
        gram.gemm(1.0, &transposed, &sources, 1.0);
        cross.gemm(1.0, &transposed, &channels, 1.0);
    }
    let gram = gram.cholesky().expect("a ridge makes it positive definite");
    gram.solve_mut(&mut cross);
    cross
}

/// The same without signs, for sources that reach the channels through filters: the root of the
/// share of each channel's power that is coherent with each source.
pub fn convolutive(sources: &[Row], channels: &[Row], stft: &Stft) -> DMatrix<f64> {
    let mut work = Workspace::default();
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
