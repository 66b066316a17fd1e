//! Which passages of a long recording tell the most about the room.
//!
//! A passage is summed up by the channels' covariance at some frequencies. The next one chosen is
//! the one that most raises the determinants of the total so far (greedy D-optimal design). So a
//! talker who has not been heard yet comes next, however little they say.

use nalgebra::DMatrix;

use crate::dsp::stft::{Complex32, Stft, Workspace};
use crate::recording::{ReadError, Signals};

const WINDOW_SECONDS: f64 = 0.032;
/// The frequencies are spread over the strongest part of speech.
const HERTZ: std::ops::Range<f64> = 250.0..3500.0;
const MOST_FREQUENCIES: usize = 24;
/// Passages count alike down to this share of the mean power. Fainter ones are mostly noise.
const FAINT: f32 = 0.03;
/// The total before any passage, against a passage's trace of 1.
const PRIOR: f32 = 0.01;

/// The covariances of each passage, frequency by frequency, and then row by row.
pub struct Passages {
    channels: usize,
    covariances: Vec<Vec<Complex32>>,
}

impl Passages {
    /// Sums up each `length` frames of `signals`, in about `bytes`. `scales` level the channels.
    pub fn survey(
        signals: &dyn Signals,
        scales: &[f32],
        rate: f64,
        length: usize,
        bytes: usize,
    ) -> Result<Self, ReadError> {
        let (channels, count) = (signals.channels(), signals.frames().div_ceil(length));
        let (stft, square) = (
            Stft::new(Stft::fast_length(WINDOW_SECONDS * rate)),
            channels * channels,
        );
        let frequencies =
            (bytes / (count * square * size_of::<Complex32>())).clamp(1, MOST_FREQUENCIES);
        let bin = |n: usize| {
            let hertz =
                HERTZ.start * (HERTZ.end / HERTZ.start).powf((n as f64 + 0.5) / frequencies as f64);
            ((hertz / rate * stft.length() as f64) as usize).min(stft.bins() - 1 - n % 4)
        };
        let (bins, starts) = (Vec::from_iter((0..frequencies).map(bin)), signals.starts());
        let empty = vec![Complex32::ZERO; frequencies * square];
        type Run = Vec<(usize, Vec<Complex32>)>;
        let runs = signals.fold(
            16,
            Run::new,
            |run, index, block, (spectra, work): &mut (Vec<Complex32>, Workspace)| {
                spectra.resize(channels * stft.bins(), Complex32::ZERO);
                for start in (0..block.frames()).step_by(2 * stft.length()) {
                    let passage = (starts[index] as usize + start) / length;
                    if run.last().is_none_or(|last| last.0 != passage) {
                        run.push((passage, empty.clone()));
                    }
                    for (row, spectrum) in block.rows().zip(spectra.chunks_mut(stft.bins())) {
                        stft.analyse_frame(row, start as isize, spectrum, work);
                    }
                    let sums = &mut run.last_mut().expect("there is one").1;
                    for (sums, bin) in sums.chunks_mut(square).zip(&bins) {
                        let value =
                            |channel: usize| spectra[channel * stft.bins() + bin] * scales[channel];
                        for (a, sums) in sums.chunks_mut(channels).enumerate() {
                            (0..channels).for_each(|b| sums[b] += value(a) * value(b).conj());
                        }
                    }
                }
            },
        )?;
        let mut covariances = vec![Vec::new(); count];
        for (passage, mut sums) in runs.into_iter().flatten() {
            sums.iter_mut()
                .zip(&covariances[passage])
                .for_each(|(sum, more)| *sum += more);
            covariances[passage] = sums;
        }

        let trace = |matrix: &[Complex32]| {
            matrix
                .iter()
                .step_by(channels + 1)
                .map(|x| x.re)
                .sum::<f32>()
        };
        let mut floors = vec![f32::MIN_POSITIVE; frequencies];
        for passage in &covariances {
            for (floor, matrix) in floors.iter_mut().zip(passage.chunks(square)) {
                *floor += FAINT * trace(matrix) / count as f32;
            }
        }
        for passage in &mut covariances {
            passage.resize(empty.len(), Complex32::ZERO);
            for (floor, matrix) in floors.iter().zip(passage.chunks_mut(square)) {
                let total = trace(matrix) + floor;
                matrix.iter_mut().for_each(|x| *x /= total);
            }
        }
        Ok(Self {
            channels,
            covariances,
        })
    }

    /// The indices of up to `count` passages, the most telling first.
    pub fn most_telling(&self, count: usize) -> Vec<usize> {
        let (channels, square) = (self.channels, self.channels * self.channels);
        let prior = DMatrix::from_diagonal_element(channels, channels, Complex32::from(PRIOR));
        let mut totals = vec![prior; self.covariances[0].len() / square];
        let (mut rest, mut chosen) = (Vec::from_iter(0..self.covariances.len()), Vec::new());
        while chosen.len() < count && !rest.is_empty() {
            let invert = |total: &DMatrix<Complex32>| {
                total.clone().try_inverse().expect("the prior is positive")
            };
            let inverses = Vec::from_iter(totals.iter().map(invert));
            // ln det(1 + S⁻¹R), as if R had rank one.
            let gain = |&passage: &usize| -> f32 {
                let at = |(matrix, inverse): (&[Complex32], &DMatrix<Complex32>)| {
                    matrix
                        .iter()
                        .zip(inverse)
                        .map(|(r, s)| (r * s.conj()).re)
                        .sum::<f32>()
                        .ln_1p()
                };
                self.covariances[passage]
                    .chunks(square)
                    .zip(&inverses)
                    .map(at)
                    .sum()
            };
            let best = rest
                .iter()
                .map(gain)
                .enumerate()
                .max_by(|a, b| a.1.total_cmp(&b.1));
            let passage = rest.remove(best.expect("some are left").0);
            for (total, matrix) in totals
                .iter_mut()
                .zip(self.covariances[passage].chunks(square))
            {
                total.iter_mut().zip(matrix).for_each(|(sum, x)| *sum += x);
            }
            chosen.push(passage);
        }
        chosen
    }
}
