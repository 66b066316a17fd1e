//! Arithmetic on 16 neighbouring frequencies at once.
//!
//! Each frequency is its own small problem. With one to a lane, the small-matrix algebra is
//! vectorised as well as the sums over frames, and at long windows it costs as much.

use std::ops::{Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable};
use fearless_simd::f32x16;
use fearless_simd::prelude::*;
use num_complex::Complex32;

use super::LANES;

/// A real number for each frequency of a band, in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Reals(pub [f32; LANES]);

impl Reals {
    pub const fn splat(value: f32) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        f32x16::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: f32x16<S>) {
        value.store_array(&mut self.0);
    }
}

/// A complex number for each frequency of a band, in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct Phasors {
    pub re: Reals,
    pub im: Reals,
}

impl Phasors {
    pub fn splat(re: f32, im: f32) -> Self {
        let [re, im] = [re, im].map(Reals::splat);
        Self { re, im }
    }

    pub fn from_fn(value: impl Fn(usize) -> Complex32) -> Self {
        let mut phasors = Self::default();
        (0..LANES).for_each(|lane| phasors.set_lane(lane, value(lane)));
        phasors
    }

    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Complex32 {
        Complex32::new(self.re.0[lane], self.im.0[lane])
    }

    pub fn set_lane(&mut self, lane: usize, value: Complex32) {
        (self.re.0[lane], self.im.0[lane]) = (value.re, value.im);
    }

    /// The squared magnitudes of all lanes together.
    pub fn energy(&self) -> f32 {
        self.re.0.iter().chain(&self.im.0).map(|x| x * x).sum()
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> Complex<S> {
        Complex {
            re: self.re.load(simd),
            im: self.im.load(simd),
        }
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, value: Complex<S>) {
        self.re.store(value.re);
        self.im.store(value.im);
    }
}

/// [`Phasors`] in registers.
#[derive(Clone, Copy)]
pub struct Complex<S: Simd> {
    pub re: f32x16<S>,
    pub im: f32x16<S>,
}

impl<S: Simd> Complex<S> {
    #[inline(always)]
    pub fn splat(simd: S, re: f32) -> Self {
        Self {
            re: f32x16::splat(simd, re),
            im: f32x16::splat(simd, 0.0),
        }
    }

    /// The first bins of a spectrum.
    #[inline(always)]
    pub fn read(simd: S, bins: &[Complex32]) -> Self {
        let (low, high) = bytemuck::cast_slice(&bins[..LANES]).split_at(LANES);
        let (re, im) = f32x16::from_slice(simd, low).deinterleave(f32x16::from_slice(simd, high));
        Self { re, im }
    }

    /// Replaces the first bins of a spectrum.
    #[inline(always)]
    pub fn write(self, bins: &mut [Complex32]) {
        let (low, high) = bytemuck::cast_slice_mut(&mut bins[..LANES]).split_at_mut(LANES);
        let halves = self.re.interleave(self.im);
        halves.0.store_slice(low);
        halves.1.store_slice(high);
    }

    #[inline(always)]
    pub fn conj(self) -> Self {
        Self {
            re: self.re,
            im: -self.im,
        }
    }

    /// The squared magnitude.
    #[inline(always)]
    pub fn power(self) -> f32x16<S> {
        self.re.mul_add(self.re, self.im * self.im)
    }

    #[inline(always)]
    pub fn scale(self, factor: f32x16<S>) -> Self {
        Self {
            re: self.re * factor,
            im: self.im * factor,
        }
    }

    /// `self · factor + sum`.
    #[inline(always)]
    pub fn scale_add(self, factor: f32x16<S>, sum: Self) -> Self {
        Self {
            re: self.re.mul_add(factor, sum.re),
            im: self.im.mul_add(factor, sum.im),
        }
    }

    /// `self · factor + sum`.
    #[inline(always)]
    pub fn mul_add(self, factor: Self, sum: Self) -> Self {
        Self {
            re: self
                .re
                .mul_add(factor.re, (-self.im).mul_add(factor.im, sum.re)),
            im: self
                .re
                .mul_add(factor.im, self.im.mul_add(factor.re, sum.im)),
        }
    }
}

impl<S: Simd> Neg for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self {
            re: -self.re,
            im: -self.im,
        }
    }
}

impl<S: Simd> Sub for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self {
            re: self.re - other.re,
            im: self.im - other.im,
        }
    }
}

impl<S: Simd> Mul for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self {
            re: self.re.mul_sub(other.re, self.im * other.im),
            im: self.re.mul_add(other.im, self.im * other.re),
        }
    }
}
