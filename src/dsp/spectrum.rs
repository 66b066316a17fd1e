//! The Fourier transform of a whole stretch of signal.

use std::cell::RefCell;
use std::sync::Arc;

use num_complex::Complex32;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};
use rustfft::{Fft, FftPlanner};

thread_local! {
    // A long plan costs as much as several transforms, and a planner remembers it.
    static REAL: RefCell<RealFftPlanner<f32>> = RefCell::default();
    static COMPLEX: RefCell<FftPlanner<f32>> = RefCell::new(FftPlanner::new());
}

/// The forward and the inverse transform of `length` complex values.
pub fn complex_plans(length: usize) -> [Arc<dyn Fft<f32>>; 2] {
    COMPLEX.with_borrow_mut(|planner| {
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
pub struct Transform {
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
}

impl Transform {
    /// One that is no shorter than `samples`.
    pub fn at_least(samples: usize) -> Self {
        let length = fast_length(samples);
        REAL.with_borrow_mut(|planner| Self {
            forward: planner.plan_fft_forward(length),
            inverse: planner.plan_fft_inverse(length),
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
