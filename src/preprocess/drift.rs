//! Electrodes drift, each in its own way, which no mixing of a few sources explains. Filtering
//! all channels alike leaves the mixing unchanged, so such a recording is fitted high-passed.

use nalgebra::DMatrix;
use realfft::RealFftPlanner;

use super::survey::Survey;
use crate::numeric::quantile::median;

/// The usual cutoff for EEG and ECG, in hertz.
const CUTOFF: f64 = 1.0;
/// The cutoff is at most this share of the sample rate, so that slow sensors keep their signal.
const HIGHEST_CUTOFF: f64 = 1.0 / 50.0;
/// The sample rate assumed where there is none.
const USUAL_RATE: f64 = 256.0;
/// The share of the variance along some axis that makes drift worth removing.
pub const DRIFTING: f64 = 0.3;
/// Fewer slow means than this show no spectrum.
const FEWEST_WINDOWS: usize = 8;

/// The cutoff to use on drift, in cycles a sample.
pub fn cutoff(sample_rate: Option<f64>) -> f64 {
    (CUTOFF / sample_rate.unwrap_or(USUAL_RATE)).min(HIGHEST_CUTOFF)
}

/// The frames in a window whose means show what lies under the cutoff.
pub fn window(sample_rate: Option<f64>) -> usize {
    (0.5 / cutoff(sample_rate)).round() as usize
}

/// Whether much of the variance along any axis of `whitening` is slower than `window` frames
/// and has no period.
pub fn is_present(survey: &Survey, window: usize, whitening: &DMatrix<f64>) -> bool {
    let group = (window / survey.window).max(1);
    let windows = survey.means.nrows() / group;
    if windows < FEWEST_WINDOWS {
        return false;
    }
    let slow = DMatrix::from_fn(windows, whitening.ncols(), |window, channel| {
        survey
            .means
            .view((window * group, channel), (group, 1))
            .mean()
    });
    let axes = slow * whitening.transpose();
    axes.column_iter().any(|axis| {
        let mean = axis.mean();
        axis.variance() > DRIFTING
            && aperiodic_variance(&axis.iter().map(|x| x - mean).collect::<Vec<_>>()) > DRIFTING
    })
}

/// The variance of a centred series, less that of its spectral peaks.
fn aperiodic_variance(series: &[f64]) -> f64 {
    // Mirroring the series gives its cosine transform, in which a trend has no jump to leak.
    let mut mirrored: Vec<f64> = series.iter().chain(series.iter().rev()).copied().collect();
    let transform = RealFftPlanner::new().plan_fft_forward(mirrored.len());
    let mut spectrum = transform.make_output_vec();
    transform
        .process(&mut mirrored, &mut spectrum)
        .expect("the lengths match the plan");
    let scale = 2.0 / (mirrored.len() as f64).powi(2);
    let powers: Vec<f64> = spectrum[1..]
        .iter()
        .map(|bin| bin.norm_sqr() * scale)
        .collect();

    // Up to a cycle and a half is a trend. Above it, the broad floor of each octave counts.
    let (trend, mut rest) = powers.split_at(3);
    let mut variance: f64 = trend.iter().sum();
    let mut width = 16;
    while rest.len() >= width {
        let (octave, higher) = rest.split_at(if rest.len() < 3 * width {
            rest.len()
        } else {
            width
        });
        // Noise passes ten times its median in three bins of a hundred.
        let ceiling = 10.0 * median(&mut octave.to_vec());
        variance += octave.iter().map(|power| power.min(ceiling)).sum::<f64>();
        (rest, width) = (higher, 2 * width);
    }
    variance
}
