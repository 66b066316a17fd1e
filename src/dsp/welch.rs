//! Power spectra by Welch's method: the mean periodogram of Hann-windowed frames.

use super::stft::{Stft, Workspace};

/// The mean power in each bin of `stft`, over frames of `signal` that start `step` apart. Zeros
/// pad any frame that passes the end. White noise has its variance in every bin.
pub fn welch(stft: &Stft, signal: &[f32], step: usize) -> Vec<f64> {
    let mut work = Workspace::default();
    let mut powers = vec![0.0; stft.bins()];
    let frames = signal.len().div_ceil(step) as f64;
    for start in (0..signal.len()).step_by(step) {
        let spectrum = stft.spectrum(signal, start as isize, &mut work);
        for (power, value) in powers.iter_mut().zip(spectrum) {
            // The square of a large or small f32 is out of its range.
            *power += (f64::from(value.re).powi(2) + f64::from(value.im).powi(2)) / frames;
        }
    }
    powers
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tone_has_its_power_at_its_frequency_at_any_scale() {
        for amplitude in [1e-25, 1.0, 1e25] {
            let tone = |n| (amplitude * (std::f64::consts::TAU * f64::from(n) / 8.0).sin()) as f32;
            let powers = welch(&Stft::new(64), &Vec::from_iter((0..640).map(tone)), 64);
            let variance = 2.0 * powers[7..=9].iter().sum::<f64>() / 64.0;
            assert!((variance / (0.5 * amplitude * amplitude) - 1.0).abs() < 1e-5);
        }
    }
}
