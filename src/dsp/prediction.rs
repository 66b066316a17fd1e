//! Linear prediction: autocovariances, and the filter that leaves only a signal's innovations.

use std::f64::consts::FRAC_PI_2;

use super::filter::correlate_wide;

/// The lags at which autocovariances are measured.
const LAGS: usize = 64;
/// The longest memory of a predictor.
pub const MOST_ORDER: usize = 32;
/// The samples over which each passage fades in and out. A cut would add a floor to its spectrum.
const FADE: usize = 64;
/// White noise this far down is assumed, as `f32` samples resolve no more.
const LOADING: f64 = 1e-9;
/// Twice the nats that a predictor must save, beyond its own description. Among hundreds of white
/// signals, none reaches it.
const EVIDENCE: f64 = 20.0;

/// The autocovariances of a signal, from lag 0 up.
#[derive(Clone)]
pub struct Autocovariance {
    lags: Vec<f64>,
    samples: f64,
}

impl Autocovariance {
    /// From `passages` of a signal whose mean is zero.
    pub fn of<'a>(passages: impl IntoIterator<Item = &'a [f32]>) -> Self {
        let (mut lags, mut samples, mut faded) = (vec![0.0; LAGS], f64::MIN_POSITIVE, Vec::new());
        let fade: [f64; FADE] =
            std::array::from_fn(|n| (FRAC_PI_2 * (n as f64 + 0.5) / FADE as f64).sin().powi(2));
        for passage in passages
            .into_iter()
            .filter(|passage| passage.len() >= 2 * FADE)
        {
            let length = passage.len();
            faded.clear();
            faded.extend(passage.iter().map(|&x| f64::from(x)));
            for (n, gain) in fade.iter().enumerate() {
                faded[n] *= gain;
                faded[length - 1 - n] *= gain;
            }
            faded.resize(length + LAGS - 1, 0.0);
            let sums = correlate_wide(&faded, &faded[..length]);
            lags.iter_mut().zip(sums).for_each(|(lag, sum)| *lag += sum);
            // The mean square of the fade is 3/8.
            samples += length as f64 - 1.25 * FADE as f64;
        }
        lags.iter_mut().for_each(|lag| *lag /= samples);
        lags[0] = (lags[0] * (1.0 + LOADING)).max(f64::MIN_POSITIVE);
        Self { lags, samples }
    }

    pub fn variance(&self) -> f64 {
        self.lags[0]
    }

    /// The variance of the signal after a filter whose [`self_products`] these are.
    pub fn filtered(&self, products: &[f64]) -> f64 {
        let terms = self.lags.iter().zip(products).map(|(a, b)| a * b);
        2.0 * terms.sum::<f64>() - self.lags[0] * products[0]
    }

    /// The prediction-error filter, 1 first, at the order with the shortest description
    /// (Levinson's recursion, and Rissanen's criterion).
    pub fn predictor(&self) -> Vec<f64> {
        let (mut taps, mut error) = (vec![1.0], self.lags[0]);
        let (mut best, mut most_saved) = (taps.clone(), EVIDENCE);
        for order in 1..=MOST_ORDER.min(self.samples as usize / 16) {
            let lags = self.lags[..=order].iter().rev();
            let reflection = -taps.iter().zip(lags).map(|(a, r)| a * r).sum::<f64>() / error;
            taps.push(0.0);
            let pairs = taps.iter().zip(taps.iter().rev());
            taps = pairs.map(|(a, b)| a + reflection * b).collect();
            error *= 1.0 - reflection * reflection;
            let saved =
                self.samples * (self.lags[0] / error).ln() - order as f64 * self.samples.ln();
            if saved > most_saved {
                (best, most_saved) = (taps.clone(), saved);
            }
        }
        best
    }
}

/// `Σ a[n] a[n + k]`, from k = 0 up.
pub fn self_products(taps: &[f64]) -> Vec<f64> {
    let at = |lag: usize| taps.iter().zip(&taps[lag..]).map(|(a, b)| a * b).sum();
    (0..taps.len()).map(at).collect()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::numeric::Generator;

    #[test]
    fn a_resonance_gives_its_own_coefficients_and_white_noise_none() {
        let mut rng = Generator::seed_from_u64(1);
        let noise = Vec::from_iter((0..20_000).map(|_| rng.random_range(-1.0f32..1.0)));
        assert_eq!(Autocovariance::of([&noise[..]]).predictor(), [1.0]);

        let mut ringing = noise;
        for t in 2..ringing.len() {
            ringing[t] += 1.6 * ringing[t - 1] - 0.8 * ringing[t - 2];
        }
        let covariance = Autocovariance::of(ringing.chunks(1000));
        let taps = covariance.predictor();
        assert_eq!(taps.len(), 3);
        assert!((taps[1] + 1.6).abs() < 0.02 && (taps[2] - 0.8).abs() < 0.02);
        assert!((3.0 * covariance.filtered(&self_products(&taps)) - 1.0).abs() < 0.03);
    }
}
