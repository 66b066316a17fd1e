//! A blind score of a separation, by which window lengths are compared.

use rayon::prelude::*;

use crate::dsp::stft::{Complex32, Stft, Workspace};
use crate::recording::Block;

/// Speech is sparsest at about this window. It is also far shorter than those of the fits, which
/// cannot then flatter themselves here.
const WINDOW_SECONDS: f64 = 0.064;

/// Frames that one job sums.
const FRAMES_A_JOB: usize = 32;

/// How much `sources` sound in the same cells of time and frequency: the products of their
/// magnitudes, pair by pair, over the power of their sum. Crosstalk raises it.
pub fn overlap(sources: &Block, rate: f64) -> f64 {
    let length = Stft::fast_length(WINDOW_SECONDS * rate);
    let stft = Stft::with_hop(length, length / 2);
    let frames = stft.frames(sources.frames());
    let job = |job: usize| {
        let mut work = Workspace::default();
        let (mut sums, mut magnitudes) =
            (vec![Complex32::ZERO; stft.bins()], vec![0.0; stft.bins()]);
        let (mut products, mut powers) = (magnitudes.clone(), magnitudes.clone());
        for frame in job * FRAMES_A_JOB..frames.min((job + 1) * FRAMES_A_JOB) {
            sums.fill(Complex32::ZERO);
            magnitudes.fill(0.0);
            for source in sources.rows() {
                let spectrum = stft.spectrum(source, stft.start(frame), &mut work);
                let totals = sums.iter_mut().zip(&mut magnitudes).zip(&mut products);
                for (((sum, earlier), product), value) in totals.zip(spectrum) {
                    let magnitude = value.norm_sqr().sqrt();
                    *product += *earlier * magnitude;
                    *earlier += magnitude;
                    *sum += value;
                }
            }
            for (power, sum) in powers.iter_mut().zip(&sums) {
                *power += sum.norm_sqr();
            }
        }
        [products, powers].map(|bins| f64::from(bins.iter().sum::<f32>()))
    };
    let jobs: Vec<[f64; 2]> = (0..frames.div_ceil(FRAMES_A_JOB))
        .into_par_iter()
        .map(job)
        .collect();
    let total = |part: usize| jobs.iter().map(|job| job[part]).sum::<f64>();
    total(0) / total(1).max(f64::MIN_POSITIVE)
}
