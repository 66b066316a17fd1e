use proptest::prelude::*;

use super::Kernel::{Gaussian, Laplace, Uniform};
use super::*;

fn mixture(kernel: Kernel, modes: &[(f64, f64, f64)]) -> Mixture {
    let mode = |&(mean, weight, sigma): &_| Mode::new(mean, weight, kernel, sigma);
    Mixture::new(modes.iter().map(mode).collect()).unwrap()
}

fn any_mixture() -> impl Strategy<Value = Mixture> {
    let mode = (-3.0..3.0, 0.01..1.0, (-3.0..1.0).prop_map(f64::exp));
    let kernel = prop::sample::select(vec![Gaussian, Uniform, Laplace]);
    (kernel, prop::collection::vec(mode, 1..5)).prop_map(|(kernel, modes)| mixture(kernel, &modes))
}

/// −∫ p ln p itself, by a plain Riemann sum.
fn riemann_entropy(mixture: &Mixture) -> f64 {
    let step = 2e-3;
    let term = |n: i32| {
        let part = |mode: &Mode| mode.weight * mode.shape.density(f64::from(n) * step - mode.mean);
        let height: f64 = mixture.modes().iter().map(part).sum();
        -height * height.max(1e-300).ln() * step
    };
    (-15_000..15_000).map(term).sum()
}

#[test]
fn coincident_modes_are_one_mode() {
    let bounds = mixture(Gaussian, &[(3.0, 1.0, 1.0), (3.0, 2.0, 1.0)]).bounds();
    for value in [
        bounds.entropy,
        bounds.upper,
        bounds.lower,
        bounds.bayes_lower,
    ] {
        assert!((value - 1.418_938_533).abs() < 1e-9);
    }
}

#[test]
fn overlapping_boxes_have_the_entropy_and_bayes_error_of_their_steps() {
    let sigma = 2.0 / 12f64.sqrt();
    let bounds = mixture(Uniform, &[(0.0, 1.0, sigma), (1.0, 1.0, sigma)]).bounds();
    assert!((bounds.entropy - 1.5 * LN_2).abs() < 1e-9);
    assert!((bounds.bayes_error - 0.25).abs() < 1e-9);
}

#[test]
fn the_entropy_of_unequal_modes_is_that_of_a_riemann_sum() {
    let first = mixture(Laplace, &[(0.0, 1.0, 0.3), (1.0, 2.0, 1.5)]);
    for kernel in [Gaussian, Uniform, Laplace] {
        let second = mixture(kernel, &[(-1.0, 3.0, 0.1), (0.5, 1.0, 0.8)]);
        let blend = Mixture::blend(&[first.clone(), second], &[0.6, 0.8]);
        assert!((blend.bounds().entropy - riemann_entropy(&blend)).abs() < 1e-7);
    }
}

#[test]
fn an_offset_or_an_extreme_scale_costs_no_accuracy() {
    let at = |offset: f64, scale: f64| {
        let modes = [(offset, 1.0, scale), (offset + 2.0 * scale, 1.0, scale)];
        mixture(Gaussian, &modes).bounds().entropy - scale.ln()
    };
    for (offset, scale) in [(1e14, 1.0), (0.0, 1e-90), (0.0, 1e90)] {
        assert!((at(offset, scale) - at(0.0, 1.0)).abs() < 1e-9);
    }
}

#[test]
fn the_curvature_is_the_second_derivative_of_equation_4() {
    assert!((mixture(Laplace, &[(0.0, 1.0, 3.0)]).curvature().unwrap() - 1.0).abs() < 1e-8);
    let source = mixture(Gaussian, &[(-1.0, 1.0, 0.5), (1.0, 2.0, 0.4)]);
    let other = mixture(Uniform, &[(0.0, 1.0, source.sigma())]);
    let theta = 2e-3f64;
    let blend = Mixture::blend(&[other, source.clone()], &[theta.sin(), theta.cos()]);
    let rise = blend.bounds().entropy - source.bounds().entropy;
    assert!((2.0 * rise / theta.powi(2) / source.curvature().unwrap() - 1.0).abs() < 1e-3);
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(150))]

    #[test]
    fn both_pairs_of_bounds_hold(first in any_mixture(), second in any_mixture(), theta in 0.0..3.2f64) {
        let blend = Mixture::blend(&[first.clone(), second], &[theta.sin(), theta.cos()]);
        for b in [first.bounds(), blend.bounds()] {
            let pairs = [(b.lower, b.entropy), (b.bayes_lower, b.entropy), (b.entropy, b.bayes_upper)];
            prop_assert!(pairs.iter().all(|&(low, high)| low <= high + 1e-12), "{b:?}");
            prop_assert!(b.bayes_upper <= b.upper);
        }
    }
}
