//! Whether sound was mixed instantaneously or convolutively, by which explains held-out frames.
//!
//! At one frequency, an instantaneous mix gives two channels a real covariance, and a convolutive
//! one a complex covariance. Both are fitted to a frame, and tried on the next. They differ only
//! in the imaginary part q of the whitened cross-power, so to first order the complex one gains
//! q · q′ in log-likelihood. Without delays q is chance, and the gain averages zero.

use crate::dsp::stft::{Complex32, Spectra, Stft};
use crate::methods::Problem;
use crate::methods::room::{MOST_CHANNELS, least_frames};
use crate::recording::sampling::{Selection, passages, thinned};
use crate::recording::{Block, ReadError, Signals};

/// A voice holds still through two of the first, and the second spans microphones 10 m apart.
const WINDOW_SECONDS: [f64; 2] = [0.064, 0.256];
/// So many passages are read, each two of the longer window, in so many channels at most.
const PASSAGES: usize = 12;
const CHANNELS: usize = 4;
/// Most of the power of speech and music is lower than this.
const HIGHEST_HERTZ: f64 = 4000.0;
/// The bins that are whitened together.
const BAND: usize = 16;
/// Power this far below a band's does not count, as an amplitude: 40 dB between channels, and
/// 20 dB between cells.
const NEGLIGIBLE: f32 = 0.01;
/// The gain must be this many standard errors, which chance gives less than once in 10,000.
const SIGNIFICANT: f32 = 4.5;

/// Whether `problem` is audio that the room method can take, and that it explains better.
///
/// It reads six seconds of the sound at most.
pub fn is_convolutive(problem: &Problem) -> Result<bool, ReadError> {
    let (signals, active) = (problem.signals, &problem.screened.active);
    let suitable = problem.audio && (2..=MOST_CHANNELS).contains(&signals.channels());
    let is_enough = |&rate: &f64| suitable && signals.frames() >= least_frames(rate);
    let Some(rate) = problem.sample_rate.filter(is_enough) else {
        return Ok(false);
    };
    let levels = &problem.screened.axes.deviations;
    let mut channels = Vec::from_iter((0..levels.len()).filter(|&channel| levels[channel] > 0.0));
    channels.sort_by(|&a, &b| levels[b].total_cmp(&levels[a]));
    let channels = thinned(&channels, CHANNELS);

    // Aliasing is alike in all channels, and so makes no delay. Plain means can lower the rate.
    let step = ((rate / (4.0 * HIGHEST_HERTZ)) as usize).max(1);
    let rate = rate / step as f64;
    let windows = WINDOW_SECONDS.map(|seconds| Stft::fast_length(seconds * rate).max(4 * BAND));
    let length = 2 * windows[1] * step;
    let ranks = passages(active.frames() as usize, PASSAGES * length, length);
    let read: &dyn Signals = &Selection::new(signals, &active.select(&ranks));
    let samples = Block::joined(&read.map(|block| block.decimated(&channels, step))?);
    let is_better = |window: usize| {
        let spectra = analyse(&samples, window);
        let bins = spectra
            .bins()
            .min((HIGHEST_HERTZ / rate * window as f64) as usize);
        (1..channels.len()).any(|other| {
            let scales = [0, other].map(|row| levels[channels[row]].recip() as f32);
            is_gain(&held_out_gains(&spectra, other, scales, bins))
        })
    };
    // A short sound gets a shorter window, as a few pairs of frames could agree by chance.
    let long = windows[1].min(Stft::fast_length((samples.frames() / PASSAGES) as f64));
    let (by_short, by_long) = rayon::join(
        || is_better(windows[0]),
        || long > windows[0] && is_better(long),
    );
    Ok(by_short || by_long)
}

/// The spectra of an even number of frames that lie end to end.
fn analyse(samples: &Block, window: usize) -> Spectra {
    let (stft, mut spectra) = (Stft::with_hop(window, window), Spectra::default());
    let rows = Vec::from_iter(samples.rows());
    spectra.reshape(rows.len(), samples.frames() / window / 2 * 2, stft.bins());
    stft.analyse_rows(&rows, 0, &mut spectra);
    spectra
}

/// For each of the first `bins`, the mean gain of the complex covariance of the first channel and
/// the `other`, which `scales` make equally loud.
fn held_out_gains(spectra: &Spectra, other: usize, scales: [f32; 2], bins: usize) -> Vec<f32> {
    let (mut gains, frames) = (Vec::new(), spectra.frames());
    for first in (1..bins.saturating_sub(BAND)).step_by(BAND) {
        // Each cell's power in both channels, and their cross-power.
        let cells = |frame: usize| {
            let [a, b] =
                [0, other].map(|channel| &spectra.spectrum(channel, frame)[first..][..BAND]);
            a.iter().zip(b).map(move |(a, b)| {
                let (a, b): (Complex32, Complex32) = (a * scales[0], b * scales[1]);
                (a.norm_sqr(), b.norm_sqr(), a * b.conj())
            })
        };
        // Whitening by the real covariance lets near microphones count as much as distant ones.
        let (aa, bb, ab) = (0..frames)
            .flat_map(cells)
            .fold((0.0, 0.0, 0.0), |(aa, bb, ab), cell| {
                (aa + cell.0, bb + cell.1, ab + cell.2.re)
            });
        let (total, ridge) = (aa + bb + f32::MIN_POSITIVE, NEGLIGIBLE * NEGLIGIBLE);
        let (aa, bb, ab) = (aa / total + ridge, bb / total + ridge, ab / total);
        let determinant = aa * bb - ab * ab;
        let (root, floor) = (
            2.0 * determinant.sqrt(),
            2.0 * NEGLIGIBLE * determinant * total / (BAND * frames) as f32,
        );
        let quadrature = |(a, b, cross): (f32, f32, Complex32)| {
            root * cross.im / (bb * a + aa * b - 2.0 * ab * cross.re + floor + f32::MIN_POSITIVE)
        };
        let mut sums = [0.0; BAND];
        for frame in (0..frames).step_by(2) {
            for (sum, (fitted, held_out)) in sums.iter_mut().zip(cells(frame).zip(cells(frame + 1)))
            {
                *sum += quadrature(fitted) * quadrature(held_out) * 2.0 / frames as f32;
            }
        }
        gains.extend(sums);
    }
    gains
}

/// Whether the mean of `gains` is neither chance nor too small to matter.
fn is_gain(gains: &[f32]) -> bool {
    let count = gains.len() as f32;
    let mean = gains.iter().sum::<f32>() / count;
    let error = gains
        .iter()
        .map(|gain| (gain - mean).powi(2))
        .sum::<f32>()
        .sqrt()
        / count;
    mean > SIGNIFICANT * error && mean > NEGLIGIBLE / 2.0
}
