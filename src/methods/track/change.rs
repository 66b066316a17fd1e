//! Where the moments of a survey stop agreeing: in their leaks, or in whose voice is where.

use std::ops::Range;

use itertools::Itertools;
use rand::{RngExt, SeedableRng};

use super::survey::{Leak, Moment};
use crate::methods::identity::Timbre;
use crate::numeric::Generator;

/// Cuts are tried at this many places, and then beside the best of them.
const TRIALS: usize = 16;
/// Two talkers at one seat differ in power by less than this factor.
const LEVELS: f32 = 4.0;
/// In a handover, the shares of the two sources' power that lie within it differ by more than this,
/// and their voices by less than this many nats a frame. One voice in two places differs by about
/// 2, and two voices by 3.4 or more.
const APART: f64 = 0.7;
const UNLIKE: f64 = 2.75;

/// The best place to cut some moments in two.
pub struct Cut {
    /// The index of the first moment after it.
    pub at: usize,
    /// The likelihood that the two sides gain with leaks of their own, over what chance gives.
    pub evidence: f32,
    /// The power of the largest change of a leak between sensor sources.
    pub size: f32,
}

/// Running totals of the moments' leaks.
pub struct Totals {
    all: Vec<Vec<Leak>>,
    /// Whether the leaks are real numbers, as those of a matrix are.
    real: bool,
}

fn combined(a: &[Leak], b: &[Leak], sign: f32) -> Vec<Leak> {
    let combine = |(a, b): (&Leak, &Leak)| Leak {
        gradient: a.gradient + b.gradient * sign,
        curvature: a.curvature + b.curvature * sign,
    };
    a.iter().zip(b).map(combine).collect()
}

impl Totals {
    pub fn new(moments: &[Moment], real: bool) -> Self {
        let leaks = moments.first().map_or(0, |first| first.leaks.len());
        let mut all = vec![vec![Leak::default(); leaks]];
        for moment in moments {
            all.push(combined(&all[all.len() - 1], &moment.leaks, 1.0));
        }
        Self { all, real }
    }

    fn over(&self, moments: Range<usize>) -> Vec<Leak> {
        combined(&self.all[moments.end], &self.all[moments.start], -1.0)
    }

    /// The best cut of `moments` that leaves `least` of them on each side.
    pub fn cut(&self, moments: Range<usize>, least: usize) -> Option<Cut> {
        let whole = self.over(moments.clone());
        let gain = |at: usize| contrast(&self.over(moments.start..at), &whole);
        let counted =
            |[real, imaginary, _]: [f32; 3]| real + if self.real { 0.0 } else { imaginary };
        let places = moments.start + least..(moments.end + 1).saturating_sub(least);
        let at = peak(places, |at| counted(gain(at)).into())?.0;

        // Two heaps that each get one of every two moments differ only by chance. A coin says
        // which, as taking turns would give both the same moments of a sound that repeats.
        let mut rng = Generator::seed_from_u64(0);
        let pairs = (moments.start..moments.end - 1).step_by(2);
        let dealt = pairs.map(|first| first + usize::from(rng.random::<bool>()));
        let dealt = dealt.map(|at| self.over(at..at + 1));
        let heap = dealt.reduce(|heap, moment| combined(&heap, &moment, 1.0))?;
        let mut chance = counted(contrast(&heap, &whole));
        let gains @ [_, imaginary, size] = gain(at);
        if self.real {
            // No matrix shifts a phase, so what changes in quadrature is the sources' own doing.
            chance = chance.max(imaginary).max(0.5 * whole.len() as f32);
        }
        Some(Cut {
            at,
            evidence: counted(gains) / chance.max(f32::MIN_POSITIVE),
            size,
        })
    }
}

/// What `part` and the rest of `whole` gain with leaks of their own, in phase and in quadrature,
/// and the power of the largest difference between those leaks.
fn contrast(part: &[Leak], whole: &[Leak]) -> [f32; 3] {
    let mut sums = [0.0f32; 3];
    for (part, whole) in part.iter().zip(whole) {
        let (own, rest) = (part.curvature, whole.curvature - part.curvature);
        // A source that is heard on one side only says nothing, and leaves rounding on the other.
        if own.min(rest) > 1e-3 * whole.curvature {
            let step = part.gradient / own - (whole.gradient - part.gradient) / rest;
            let weight = own * rest / whole.curvature;
            sums[0] += weight * step.re * step.re;
            sums[1] += weight * step.im * step.im;
            sums[2] = sums[2].max(step.re * step.re * weight / (weight + 100.0));
        }
    }
    sums
}

/// Where among `places` a `value` that rises and falls smoothly is greatest, and how great.
fn peak(mut places: Range<usize>, value: impl Fn(usize) -> f64) -> Option<(usize, f64)> {
    loop {
        let step = places.len().div_ceil(TRIALS).max(1);
        let tried = places.clone().step_by(step).map(|at| (at, value(at)));
        let best = tried.max_by(|a, b| a.1.total_cmp(&b.1))?;
        if step == 1 {
            return Some(best);
        }
        places = places.start.max((best.0 + 1).saturating_sub(step))..places.end.min(best.0 + step);
    }
}

/// For each source, the total of its timbres before each moment and after the last.
fn timbres_before(moments: &[Moment]) -> Vec<Vec<Timbre>> {
    let totals = |source: usize| {
        let add = |total: &mut Timbre, moment: &Moment| {
            *total += &moment.timbres[source];
            Some(*total)
        };
        let totals = moments.iter().scan(Timbre::default(), add);
        [Timbre::default()].into_iter().chain(totals).collect()
    };
    let sources = moments.first().map_or(0, |first| first.timbres.len());
    (0..sources).map(totals).collect()
}

/// The moments, at least `least` of them, in which two voices are in each other's places.
/// It takes time to change seats, so each end is put at the quietest moment within `least`.
pub fn swap(moments: &[Moment], least: usize) -> Option<Range<usize>> {
    let (before, count) = (timbres_before(moments), moments.len());
    // An output whose talker has left holds the others' echoes, and so their voices.
    let is_heard = |source: usize, span: &Range<usize>| {
        let power = |moments: &[Moment]| moments.iter().map(|m| m.powers[source]).sum::<f32>();
        let inside = power(&moments[span.clone()]);
        let outside = (power(moments) - inside) / (count - span.len()) as f32;
        (1.0 / LEVELS..LEVELS).contains(&(inside / span.len() as f32 / outside))
    };
    let best = |[first, second]: [usize; 2]| {
        let (a, b) = (&before[first], &before[second]);
        let gain = |from: usize, to: usize| {
            let parts = [a, b].map(|totals| &totals[to] - &totals[from]);
            let rests = [&a[count] - &parts[0], &b[count] - &parts[1]];
            Timbre::exchange_gain(rests.each_ref(), parts.each_ref())
        };
        let step = count.div_ceil(TRIALS).max(least);
        let ends = (least..count).step_by(step).chain([count]).collect_vec();
        let spans = ends
            .iter()
            .array_combinations()
            .filter(|&[from, to]| from + least <= *to);
        let tried = spans.map(|[&from, &to]| (gain(from, to), to));
        let (_, to) = tried.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let from = peak(least..to + 1 - least, |from| gain(from, to))?.0;
        let (to, gain) = peak(from + least..count + 1, |to| gain(from, to))?;
        let span = from..to;
        (is_heard(first, &span) && is_heard(second, &span)).then_some((gain, span))
    };
    let swaps = (0..before.len()).array_combinations().filter_map(best);
    let (gain, span) = swaps.max_by(|a, b| a.0.total_cmp(&b.0))?;
    let hush = |at: usize| {
        let half = least.div_ceil(3);
        let power = |at: usize| {
            let around = &moments[at - half..count.min(at + half)];
            around.iter().flat_map(|m| &m.powers).sum::<f32>() / around.len() as f32
        };
        let near = at.saturating_sub(least).max(least)..(count - least).min(at + least) + 1;
        near.min_by(|&a, &b| power(a).total_cmp(&power(b)))
            .unwrap_or(at)
    };
    let end = if span.end + least > count {
        count
    } else {
        hush(span.end)
    };
    Some(hush(span.start)..end).filter(|span| gain > 0.0 && span.len() >= least)
}

/// The moments in which one source is silent and another speaks in the same voice. A model with
/// outputs to spare explains a talker who has moved as two.
pub fn handover(moments: &[Moment], least: usize) -> Option<Range<usize>> {
    let (before, count) = (timbres_before(moments), moments.len());
    let shares_before = |source: usize| {
        let mut sums = vec![0.0];
        for moment in moments {
            sums.push(sums[sums.len() - 1] + f64::from(moment.powers[source]));
        }
        let total = sums[count].max(f64::MIN_POSITIVE);
        sums.into_iter().map(|sum| sum / total).collect_vec()
    };
    let shares = (0..before.len()).map(shares_before).collect_vec();
    let mut pairs = (0..before.len()).cartesian_product(0..before.len());
    pairs.find_map(|(old, new)| {
        let lead = |at: usize| shares[old][at] - shares[new][at];
        let ends = (least..(count + 1).saturating_sub(least)).chain([count]);
        let spans = ends
            .array_combinations()
            .filter(|[from, to]| from + least <= *to);
        let spans = spans.map(|[from, to]| (lead(from) - lead(to), from..to));
        let (apart, span) = spans.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let within = |source: usize| &before[source][span.end] - &before[source][span.start];
        let (first, second) = (&before[old][count] - &within(old), within(new));
        let mut both = first;
        both += &second;
        let frames = first.frames * second.frames / both.frames.max(1.0);
        let unlike = (both.cost() - first.cost() - second.cost()) / frames.max(1.0);
        (apart > APART && unlike < UNLIKE).then_some(span)
    })
}
