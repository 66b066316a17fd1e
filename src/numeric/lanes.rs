//! Many small problems at once, one to a vector lane: frames in `f64`, or frequencies in `f32`.
//!
//! Recovering sources under a non-Gaussian prior takes a small matrix inverse at every frame.
//! Written on [`Lanes`], such code reads as if for one frame and compiles to vector instructions.

mod complex;

use std::ops::{Add, AddAssign, Div, Mul, Sub, SubAssign};

pub use complex::{Complex, Phasors, Reals};

pub const LANES: usize = 16;

/// One quantity at each of [`LANES`] frames.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
pub struct Lanes(pub [f64; LANES]);

impl Lanes {
    pub const ZERO: Self = Self::splat(0.0);
    pub const ONE: Self = Self::splat(1.0);

    #[inline(always)]
    pub const fn splat(value: f64) -> Self {
        Self([value; LANES])
    }

    /// The first of `values`, padded with zeros.
    #[inline(always)]
    pub fn gather(values: impl IntoIterator<Item = f64>) -> Self {
        let mut lanes = Self::ZERO;
        for (lane, value) in lanes.0.iter_mut().zip(values) {
            *lane = value;
        }
        lanes
    }

    #[inline(always)]
    pub fn map(self, function: impl Fn(f64) -> f64) -> Self {
        self.zip(self, |value, _| function(value))
    }

    #[inline(always)]
    pub fn zip(mut self, other: Self, function: impl Fn(f64, f64) -> f64) -> Self {
        for lane in 0..LANES {
            self.0[lane] = function(self.0[lane], other.0[lane]);
        }
        self
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.zip(other, |a, b| if a > b { a } else { b })
    }

    #[inline(always)]
    pub fn sum(self) -> f64 {
        self.0.iter().sum()
    }

    /// e to the power of values that are not positive, to within 1e-12.
    #[inline(always)]
    pub fn decay(self) -> Self {
        let small = self.max(Self::splat(-100.0)) * (1.0 / 256.0);
        let mut power = Self::ONE;
        for order in (1..=7).rev() {
            power = Self::ONE + power * small * (1.0 / f64::from(order));
        }
        for _ in 0..8 {
            power = power * power;
        }
        power
    }
}

macro_rules! lane_by_lane {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.zip(other, f64::$method)
            }
        }

        impl $operator<f64> for Lanes {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(Self::splat(other))
            }
        }
    )*};
}

lane_by_lane!(Add add, Sub sub, Mul mul, Div div);

impl AddAssign for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl SubAssign for Lanes {
    #[inline(always)]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

/// The inner product of `lanes` with other lanes, or with numbers.
#[inline(always)]
pub fn dot<T: Copy>(lanes: &[Lanes], others: &[T]) -> Lanes
where
    Lanes: Mul<T, Output = Lanes>,
{
    let mut sum = Lanes::ZERO;
    for (&a, &b) in lanes.iter().zip(others) {
        sum += a * b;
    }
    sum
}

/// Inverts a positive definite matrix in place by Gauss-Jordan elimination, and returns the
/// determinant of the inverse.
#[inline(always)]
pub fn invert(matrix: &mut [Lanes], size: usize) -> Lanes {
    let mut determinant = Lanes::ONE;
    for pivot in 0..size {
        let row = pivot * size;
        let reciprocal = Lanes::ONE / matrix[row + pivot];
        determinant = determinant * reciprocal;
        matrix[row + pivot] = Lanes::ONE;
        for value in &mut matrix[row..row + size] {
            *value = *value * reciprocal;
        }
        for other in (0..size).filter(|&other| other != pivot) {
            let factor = std::mem::replace(&mut matrix[other * size + pivot], Lanes::ZERO);
            for column in 0..size {
                let change = factor * matrix[row + column];
                matrix[other * size + column] -= change;
            }
        }
    }
    determinant
}

#[cfg(test)]
mod tests {
    use nalgebra::Matrix3;

    use super::*;

    #[test]
    fn decay_is_the_exponential() {
        for tenth in 0..2000 {
            let power = -0.1 * f64::from(tenth);
            assert!((Lanes::splat(power).decay().0[0] - power.exp()).abs() < 1e-12);
        }
    }

    #[test]
    fn inverses_and_determinants_match_nalgebra() {
        let matrix = Matrix3::new(4.0, 1.0, -2.0, 1.0, 3.0, 0.5, -2.0, 0.5, 5.0);
        let mut lanes: Vec<Lanes> = matrix.iter().map(|&x| Lanes::splat(x)).collect();
        let determinant = invert(&mut lanes, 3).0[7];
        let inverse = Matrix3::from_iterator(lanes.iter().map(|lanes| lanes.0[7]));
        assert!((inverse * matrix - Matrix3::identity()).amax() < 1e-14);
        assert!((determinant * matrix.determinant() - 1.0).abs() < 1e-14);
    }
}
