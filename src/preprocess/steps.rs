//! Joins that no file marks: sessions put end to end, each with its own offsets.
//!
//! At a join most channels change level at once, from one frame to the next, and stay there. A
//! switched source does so too, but again and again along one direction.

use nalgebra::DVector;

use super::RECURRING;
use super::survey::Survey;
use crate::numeric::quantile::median;
use crate::recording::sampling::thinned;
use crate::recording::{ReadError, Signals, Spans};

/// A step is this many times the median change of a channel's mean: about 7 standard deviations.
const SIGNIFICANT: f64 = 10.0;
/// The windows on each side over which the levels must hold: 5 s, longer than a glance is held.
const LASTING: usize = 10;
/// The frames on each side over which a step is measured.
const ABRUPT: usize = 8;
/// Steps whose directions have this cosine are parallel, but for the noise on a significant one.
const PARALLEL: f64 = 0.98;

/// The frames of `signals` at which the offsets step.
pub fn find(survey: &Survey, signals: &dyn Signals) -> Result<Vec<u64>, ReadError> {
    let (means, windows) = (&survey.means, survey.means.nrows());
    let reach = (windows / 8).min(LASTING);
    let live = (0..means.ncols()).filter(|&channel| !survey.is_flat(channel));
    let live: Vec<usize> = live.collect();
    if reach < 3 || live.is_empty() {
        return Ok(Vec::new());
    }
    // The change across a window is whole wherever in it the step falls.
    let change = |window: usize, c: usize| means[(window + 1, c)] - means[(window - 1, c)];
    let inner: Vec<usize> = (1..windows - 1).collect();
    let some = thinned(&inner, 127);
    let scale = |c: usize| {
        let mut sizes = Vec::from_iter(some.iter().map(|&window| change(window, c).abs()));
        median(&mut sizes).max(1e-9 * f64::from(survey.ranges[c].1 - survey.ranges[c].0))
    };
    let scales: Vec<f64> = live.iter().map(|&channel| scale(channel)).collect();
    let scaled = |value: &dyn Fn(usize) -> f64| {
        DVector::from_fn(live.len(), |place, _| value(live[place]) / scales[place])
    };

    let mut candidates: Vec<(usize, DVector<f64>)> = Vec::new();
    for window in inner {
        let pairs = live.iter().zip(&scales);
        let moved = pairs.filter(|&(&c, scale)| change(window, c).abs() > SIGNIFICANT * scale);
        if 2 * moved.count() < live.len() {
            continue;
        }
        let step = scaled(&|channel| change(window, channel));
        match candidates.last_mut() {
            Some(last) if last.0 + 2 < window => candidates.push((window, step)),
            Some(last) if last.1.norm() < step.norm() => *last = (window, step),
            Some(_) => {}
            None => candidates.push((window, step)),
        }
    }

    let mut joins = Vec::new();
    for (window, step) in &candidates {
        let level = |c: usize, from: usize, to: usize| {
            median(&mut Vec::from_iter((from..to).map(|w| means[(w, c)])))
        };
        let (first, end) = (
            window.saturating_sub(reach),
            windows.min(window + 1 + reach),
        );
        let lasting = scaled(&|c| level(c, window + 1, end) - level(c, first, *window));
        let mut parallel = (candidates.iter())
            .filter(|(_, other)| step.dot(other).abs() > PARALLEL * step.norm() * other.norm());
        if (lasting - step).norm() > 0.5 * step.norm() || parallel.nth(RECURRING - 1).is_some() {
            continue;
        }
        let [start, end] = [window - 1, window + 2].map(|w| (w * survey.window) as u64);
        let frames = signals.take(&Spans::from(vec![[start, end]]))?;
        // In units of the step, along its direction.
        let mut trace = vec![0.0; frames.frames()];
        for ((&channel, scale), part) in live.iter().zip(&scales).zip(step) {
            let weight = part / scale / step.norm_squared();
            let pairs = trace.iter_mut().zip(frames.row(channel));
            pairs.for_each(|(sum, &x)| *sum += weight * f64::from(x));
        }
        joins.extend(change_point(&trace).map(|frame| start + frame as u64));
    }
    Ok(joins)
}

/// Where `trace` rises by about 1, if it does so abruptly and by more than it otherwise varies.
/// The place is the least of its cumulative sum (Page, 1954).
fn change_point(trace: &[f64]) -> Option<usize> {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let third = trace.len() / 3;
    let midway = mean(&trace[..third]).midpoint(mean(&trace[trace.len() - third..]));
    let sums = trace.iter().scan(0.0, |sum, x| {
        *sum += x - midway;
        Some(*sum)
    });
    let place = 1 + sums.enumerate().min_by(|a, b| a.1.total_cmp(&b.1))?.0;
    let near = trace.get(place.checked_sub(ABRUPT)?..place + ABRUPT)?;
    let rise = mean(&near[ABRUPT..]) - mean(&near[..ABRUPT]);
    let variance = |values: &[f64]| DVector::from_column_slice(values).variance();
    // A quick movement rises as far, but not from one frame to the next.
    let mut changes = Vec::from_iter(trace.array_windows().map(|[a, b]| (b - a).abs()));
    let is_abrupt = trace[place] - trace[place - 1] > 0.8 * rise - 3.0 * median(&mut changes);
    let stands_out = variance(&trace[..place]) + variance(&trace[place..]) < 2.0;
    (rise > 0.5 && is_abrupt && stands_out).then_some(place)
}
