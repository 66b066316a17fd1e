//! Adaptive Gauss-Lobatto integration.

/// The seven-point rule on [−1, 1]: nodes and weights. Unlike Gauss's, it has nodes at the ends,
/// so it sees a kink there. They are moved just inside, to be on the right side of a jump.
const RULE: [(f64, f64); 7] = [
    (-1.0 + 1e-11, 1.0 / 21.0),
    (-0.830_223_896_278_567, 0.276_826_047_361_566),
    (-0.468_848_793_470_714, 0.431_745_381_209_863),
    (0.0, 256.0 / 525.0),
    (0.468_848_793_470_714, 0.431_745_381_209_863),
    (0.830_223_896_278_567, 0.276_826_047_361_566),
    (1.0 - 1e-11, 1.0 / 21.0),
];

/// An interval is halved until that changes its integrals by less than this. All integrands are
/// densities times pure numbers, so one absolute tolerance serves every scale.
const TOLERANCE: f64 = 1e-10;
const MOST_HALVINGS: u32 = 30;

/// The integrals of the components of `f` over the intervals between ascending `cuts`.
///
/// Cuts must fall on jumps, and be close enough that no peak hides between the nodes.
pub fn integrate<const N: usize>(cuts: &[f64], f: &dyn Fn(f64) -> [f64; N]) -> [f64; N] {
    let part = |from, to| refine(from, to, rule(from, to, f), MOST_HALVINGS, f);
    let parts = cuts.windows(2).map(|ends| part(ends[0], ends[1]));
    parts.fold([0.0; N], add)
}

pub fn add<const N: usize>(a: [f64; N], b: [f64; N]) -> [f64; N] {
    std::array::from_fn(|n| a[n] + b[n])
}

fn refine<const N: usize>(
    from: f64,
    to: f64,
    whole: [f64; N],
    halvings: u32,
    f: &dyn Fn(f64) -> [f64; N],
) -> [f64; N] {
    let middle = 0.5 * (from + to);
    let (left, right) = (rule(from, middle, f), rule(middle, to, f));
    let halves = add(left, right);
    let changed = |n: usize| (halves[n] - whole[n]).abs() > TOLERANCE * whole[n].abs().max(1.0);
    if halvings == 0 || !(0..N).any(changed) {
        return halves;
    }
    add(
        refine(from, middle, left, halvings - 1, f),
        refine(middle, to, right, halvings - 1, f),
    )
}

fn rule<const N: usize>(from: f64, to: f64, f: &dyn Fn(f64) -> [f64; N]) -> [f64; N] {
    let half = 0.5 * (to - from);
    let term =
        |&(node, weight): &(f64, f64)| f(from + half * (1.0 + node)).map(|y| y * weight * half);
    RULE.iter().map(term).fold([0.0; N], add)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_kink_and_an_infinite_slope_are_resolved() {
        let [kink, root] = super::integrate(&[0.0, 1.0], &|x| [(x - 0.3).abs(), x.sqrt()]);
        assert!((kink - 0.29).abs() < 1e-8 && (root - 2.0 / 3.0).abs() < 1e-8);
    }
}
