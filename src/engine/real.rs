//! The precision of totals and of whitening: `f64` on a desktop, `f32` where that is emulated.

use core::ops::{Add, AddAssign, Div, Mul, MulAssign, Neg, Sub};

pub trait Real:
    Copy
    + Send
    + PartialOrd
    + From<f32>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + AddAssign
    + MulAssign
{
    const ZERO: Self;
    const ONE: Self;
    const EPSILON: Self;

    fn sqrt(self) -> Self;

    fn narrow(self) -> f32;

    fn abs(self) -> Self {
        if self < Self::ZERO { -self } else { self }
    }
}

impl Real for f32 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
    const EPSILON: Self = Self::EPSILON;

    fn sqrt(self) -> Self {
        libm::sqrtf(self)
    }

    fn narrow(self) -> f32 {
        self
    }
}

impl Real for f64 {
    const ZERO: Self = 0.0;
    const ONE: Self = 1.0;
    const EPSILON: Self = Self::EPSILON;

    fn sqrt(self) -> Self {
        libm::sqrt(self)
    }

    fn narrow(self) -> f32 {
        self as f32
    }
}

pub fn dot<R: Real>(a: &[R], b: &[R]) -> R {
    a.iter().zip(b).fold(R::ZERO, |sum, (&a, &b)| sum + a * b)
}

/// `to += factor · from`.
pub fn add_scaled<R: Real>(to: &mut [R], factor: R, from: &[R]) {
    to.iter_mut()
        .zip(from)
        .for_each(|(to, &from)| *to += factor * from);
}

pub fn scale<R: Real>(values: &mut [R], factor: R) {
    values.iter_mut().for_each(|value| *value *= factor);
}
