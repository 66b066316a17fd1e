//! The delay between two signals, by generalised cross-correlation (Knapp and Carter, 1976).

use realfft::RealFftPlanner;

use super::stft::Complex32;

/// Lags are tried at this many times the rate that the highest bin needs.
const OVERSAMPLING: usize = 4;

/// The delay of b behind a, given the first bins of a weighted cross-spectrum b · conj(a), and how
/// many times the correlation's root mean square it has there. The delay, and the `most` that is
/// sought either way, are shares of the frame. Either polarity will do.
pub fn peak_delay(cross: &[Complex32], most: f64) -> (f64, f32) {
    let size = (2 * OVERSAMPLING * cross.len()).next_power_of_two();
    let inverse = RealFftPlanner::<f32>::new().plan_fft_inverse(size);
    let (mut spectrum, mut lags) = (inverse.make_input_vec(), inverse.make_output_vec());
    spectrum[1..cross.len()].copy_from_slice(&cross[1..]);
    inverse
        .process(&mut spectrum, &mut lags)
        .expect("the spectrum has real ends");
    let at = |lag: isize| lags[lag.rem_euclid(size as isize) as usize].abs();
    let reach = (most * size as f64) as isize;
    let best = (-reach..=reach)
        .max_by(|&a, &b| at(a).total_cmp(&at(b)))
        .expect("there is a lag");
    let [before, peak, after] = [-1, 0, 1].map(|step| at(best + step));
    let vertex = (after - before) / (4.0 * peak - 2.0 * (before + after)).max(f32::MIN_POSITIVE);
    let spread = (lags.iter().map(|x| x * x).sum::<f32>() / size as f32).sqrt();
    (
        (best as f64 + f64::from(vertex.clamp(-0.5, 0.5))) / size as f64,
        peak / (spread + f32::MIN_POSITIVE),
    )
}
