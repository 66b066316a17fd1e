//! The default entropy estimator: spacings, as wide as the density allows at each place.
//!
//! Wide spacings are biased where the density changes within them; narrow ones are noisy. Here the
//! sorted sample is halved again and again. Each halving corrects the estimate by the log
//! likelihood ratio of its two parts, which has zero mean where the density is flat, and the
//! corrections within a part are kept only where there is evidence that it is not.

use std::sync::LazyLock;

use super::spacing::digamma;

/// A part is halved further if the χ² of its own halving is this far above the mean for a flat density.
const UNEVEN: f64 = 1.0;
/// An excess that chance gives once in 10⁵ halvings. It marks an edge or a gap, however deep it
/// lies.
const CERTAIN: f64 = 18.0;
/// On a smooth slope each level of halving gives a quarter of the last: ¼ + ¹⁄₁₆ + … in all.
const DEEPER_SHARE: f64 = 1.0 / 3.0;
/// A part is short if it has at most this many gaps, and the sample makes this many such parts.
const MOST_GAPS: usize = 32;
const LEAST_PARTS: usize = 256;

/// The entropy in nats of two or more strictly ascending values.
pub fn entropy(sorted: &[f64]) -> f64 {
    let gaps = sorted.len() - 1;
    let whole = flat_cost(sorted);
    let short = (gaps / LEAST_PARTS).min(MOST_GAPS);
    (whole + corrections(sorted, whole, short).0) / gaps as f64 + digamma(gaps + 2)
}

/// The summed log gaps that `part` would have, on average, if the density across it were flat.
fn flat_cost(part: &[f64]) -> f64 {
    // Nearly all parts are short.
    static SHORT: LazyLock<[f64; 64]> = LazyLock::new(|| std::array::from_fn(digamma));
    let gaps = part.len() - 1;
    let expected = SHORT.get(gaps).copied().unwrap_or_else(|| digamma(gaps));
    gaps as f64 * ((part[gaps] - part[0]).ln() - expected)
}

/// What halving adds to the `cost` of `part`, and whether it met an edge. An edge would make a
/// part of up to `short` gaps uneven, so only uneven ones are searched for one.
fn corrections(part: &[f64], cost: f64, short: usize) -> (f64, bool) {
    if part.len() < 3 {
        return (0.0, false);
    }
    let middle = (part.len() - 1) / 2;
    let (left, right) = (&part[..=middle], &part[middle..]);
    let (left_cost, right_cost) = (flat_cost(left), flat_cost(right));
    let correction = left_cost + right_cost - cost;
    // Less its mean, which the digamma terms take off.
    let chi_square = -2.0 * correction;
    if chi_square > UNEVEN || part.len() - 1 > short {
        let (in_left, left_edge) = corrections(left, left_cost, short);
        let (in_right, right_edge) = corrections(right, right_cost, short);
        let edge = left_edge || right_edge || chi_square > CERTAIN;
        if edge || chi_square > UNEVEN {
            return (correction + in_left + in_right, edge);
        }
    }
    (correction * (1.0 + DEEPER_SHARE), false)
}
