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
        if cfg!(target_os = "none") {
            heron(self)
        } else {
            libm::sqrtf(self)
        }
    }

    fn narrow(self) -> f32 {
        self
    }
}

/// The square root to within a last bit, in a quarter of the flash that libm's and its table take.
#[inline(never)]
fn heron(square: f32) -> f32 {
    if square <= 0.0 {
        return if square == 0.0 { square } else { f32::NAN };
    }
    // Halving the exponent gives a start that is not under the root, from which each step falls.
    let mut root = f32::from_bits((square.to_bits() >> 1) + (127 << 22) + 1);
    loop {
        let next = 0.5 * (root + square / root);
        if next < root {
            root = next;
        } else {
            return next;
        }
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

#[cfg(all(test, feature = "cli"))]
mod tests {
    use super::heron;

    #[test]
    fn the_small_square_root_is_within_a_bit_of_the_exact_one() {
        let ends = [f32::MAX, f32::INFINITY];
        for square in (0..f32::MAX.to_bits())
            .step_by(9973)
            .map(f32::from_bits)
            .chain(ends)
        {
            assert!(
                heron(square).to_bits().abs_diff(square.sqrt().to_bits()) <= 1,
                "{square:e}"
            );
        }
        assert!(heron(-1.0).is_nan() && heron(f32::NAN).is_nan());
    }
}
