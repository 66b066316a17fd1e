//! The Fourier transform of a whole stretch of signal.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner};

/// A plan for each length that has been asked for, as a long one costs several transforms.
/// Each comes from a new planner: one that had made others would build on them, and round otherwise.
type Plans<T> = Mutex<BTreeMap<usize, T>>;

fn planned<T: Clone>(plans: &Plans<T>, length: usize, plan: impl FnOnce() -> T) -> T {
    let mut plans = plans.lock().expect("planning does not panic");
    plans.entry(length).or_insert_with(plan).clone()
}

/// The forward and the inverse transform of `length` complex values.
pub fn complex_plans(length: usize) -> [Arc<dyn Fft<f32>>; 2] {
    static PLANS: Plans<[Arc<dyn Fft<f32>>; 2]> = Mutex::new(BTreeMap::new());
    planned(&PLANS, length, || {
        let mut planner = FftPlanner::new();
        [
            planner.plan_fft_forward(length),
            planner.plan_fft_inverse(length),
        ]
    })
}

/// The least even length from `samples` up that transforms quickly.
pub fn fast_length(samples: usize) -> usize {
    let with_factor = |odd: usize| odd * samples.div_ceil(odd).next_power_of_two().max(2);
    let lengths = [1, 3, 5, 9, 15, 27].map(with_factor);
    lengths.into_iter().fold(usize::MAX, usize::min)
}

/// A planned transform of real signals.
#[derive(Clone)]
pub struct Transform {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
}

impl Transform {
    /// One that is no shorter than `samples`.
    pub fn at_least(samples: usize) -> Self {
        static PLANS: Plans<Transform> = Mutex::new(BTreeMap::new());
        let length = fast_length(samples);
        planned(&PLANS, length, || {
            let mut planner = RealFftPlanner::new();
            Self {
                forward: planner.plan_fft_forward(length),
                inverse: planner.plan_fft_inverse(length),
            }
        })
    }

    pub fn length(&self) -> usize {
        self.forward.len()
    }

    /// The number of frequencies, from 0 to half the sample rate.
    pub fn bins(&self) -> usize {
        self.length() / 2 + 1
    }

    /// The spectrum of `signal`, with zeros after it.
    pub fn forward(&self, mut signal: Vec<f32>) -> Vec<Complex32> {
        signal.resize(self.length(), 0.0);
        let mut spectrum = self.forward.make_output_vec();
        let done = self.forward.process(&mut signal, &mut spectrum);
        done.expect("the lengths are the plan's");
        spectrum
    }

    /// The signal that has this `spectrum`.
    pub fn inverse(&self, mut spectrum: Vec<Complex32>) -> Vec<f32> {
        (spectrum[0].im, spectrum[self.bins() - 1].im) = (0.0, 0.0);
        let mut signal = self.inverse.make_output_vec();
        let done = self.inverse.process(&mut spectrum, &mut signal);
        done.expect("the spectrum has one value a bin, and real ends");
        let scale = (self.length() as f32).recip();
        signal.iter_mut().for_each(|value| *value *= scale);
        signal
    }
}
