//! Where the moments of a survey stop agreeing: in their leaks, or in whose voice is where.

use std::ops::Range;

use itertools::Itertools;

use super::survey::{Leak, Moment};
use crate::methods::identity::Timbre;

/// Cuts are tried at this many places, and then beside the best of them.
const TRIALS: usize = 16;
/// Two talkers at one seat differ in power by less than this factor.
const LEVELS: f32 = 4.0;
/// In a handover, the shares of the two sources' power that come before it differ by more than
/// this, and their voices by less than this many nats a frame.
const APART: f64 = 0.7;
const UNLIKE: f64 = 2.0;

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

        // Moments dealt into two heaps by turns differ only by chance.
        let alternate = moments.clone().step_by(2).map(|at| self.over(at..at + 1));
        let heap = alternate.reduce(|heap, moment| combined(&heap, &moment, 1.0))?;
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

/// The moment at which one source stops for good and another starts in the same voice. A model
/// with outputs to spare explains a talker who has moved as two.
pub fn handover(moments: &[Moment], least: usize) -> Option<usize> {
    let (before, count) = (timbres_before(moments), moments.len());
    let mut pairs = (0..before.len()).cartesian_product(0..before.len());
    pairs.find_map(|(old, new)| {
        let share = |source: usize, at: usize| {
            let power = |moments: &[Moment]| moments.iter().map(|m| m.powers[source]).sum::<f32>();
            f64::from(power(&moments[..at]) / power(moments).max(f32::MIN_POSITIVE))
        };
        let places = least..(count + 1).saturating_sub(least);
        let (at, apart) = peak(places, |at| share(old, at) - share(new, at))?;
        let (first, second) = (before[old][at], &before[new][count] - &before[new][at]);
        let mut both = first;
        both += &second;
        let frames = first.frames * second.frames / both.frames.max(1.0);
        let unlike = (both.cost() - first.cost() - second.cost()) / frames.max(1.0);
        (apart > APART && unlike < UNLIKE).then_some(at)
    })
}
