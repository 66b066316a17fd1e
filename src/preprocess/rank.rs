//! Which directions hold signal, and which only the rounding of the file's numbers.
//!
//! An average reference or a derived lead leaves a direction of no variance, but rounding lifts
//! it far above machine epsilon. So each direction is compared with the channels' own steps.

use nalgebra::{DMatrix, DVector};

use super::ChannelState;
use super::drift::DRIFTING;
use super::moments::Moments;
use super::survey::Survey;
use crate::engine::whitening::principal_axes;
use crate::numeric::cpu::each;

/// The variance, in standardised channels, that `f32` samples and sums can resolve.
const RESOLUTION: f64 = 1e-12;
/// Room for dither and for a second rounding.
const MARGIN: f64 = 4.0;
/// A direction with this much variance is signal, however coarse the steps.
const SURELY_SIGNAL: f64 = 0.01;
/// With fewer distinct values a channel is a mixture of switched signals, and not rounded.
const FEWEST_LEVELS: usize = 12;

/// An axis this much weaker than any that the recording had has lost its source.
const COLLAPSED: f64 = 0.02;
/// A microphone adds only hiss if what is new in it is 60 dB under the loudest, or 50 dB under
/// itself. Two that are a centimetre apart differ by a hundred times more.
const FAINT: f64 = 1e-6;
const REPEATED: f64 = 1e-5;
/// The squared correlation of a channel with a rounded copy of itself.
const COPY: f64 = 1.0 - REPEATED;

/// The principal axes of the standardised channels that hold signal, strongest first.
pub struct Axes {
    /// A row an axis, giving unit variance.
    pub whitening: DMatrix<f64>,
    /// The variance of the standardised channels along each.
    pub variances: Vec<f64>,
    /// How many of them stand so far above the rounding that only a collapse could sink them.
    pub clear: usize,
    /// Each channel's standard deviation: zero if it is flat.
    pub deviations: DVector<f64>,
    /// The variance that rounding added to each channel.
    pub rounding: DVector<f64>,
}

impl Axes {
    pub fn new(moments: &Moments, survey: &Survey, rounding: &[f64]) -> Self {
        let size = rounding.len();
        let deviations = moments
            .deviations()
            .map_with_location(|c, _, deviation| if survey.is_flat(c) { 0.0 } else { deviation });
        let scales = deviations.map(|deviation| {
            if deviation > 0.0 {
                deviation.recip()
            } else {
                0.0
            }
        });
        let mut correlation = moments
            .covariance
            .map_with_location(|i, j, value| value * scales[i] * scales[j]);
        let (mut variances, mut axes) = (vec![0.0; size], vec![0.0; size * size]);
        principal_axes(
            correlation.as_mut_slice(),
            RESOLUTION,
            &mut variances,
            &mut axes,
            &mut vec![0.0; size],
        );
        let whitening = DMatrix::from_row_slice(size, size, &axes)
            .map_with_location(|_, c, weight| weight * scales[c]);

        let rounding = DVector::from_column_slice(rounding);
        let holds_signal = |axis: usize, margin: f64| {
            let share_of_rounding = || {
                whitening
                    .row(axis)
                    .map(|weight| weight * weight)
                    .tr_dot(&rounding)
            };
            variances[axis] > SURELY_SIGNAL
                || variances[axis] > RESOLUTION && margin * share_of_rounding() < 1.0
        };
        let kept: Vec<usize> = (0..size)
            .filter(|&axis| holds_signal(axis, MARGIN))
            .collect();
        Self {
            whitening: whitening.select_rows(&kept),
            variances: kept.iter().map(|&axis| variances[axis]).collect(),
            clear: (0..size)
                .filter(|&axis| holds_signal(axis, COLLAPSED.recip()))
                .count(),
            deviations,
            rounding,
        }
    }

    pub fn rank(&self) -> usize {
        self.whitening.nrows()
    }

    /// Whether taking out a slow part, which left the axes `left` and these `moments`, took out
    /// sources. Something is left of a channel that drifts or steps, but a slow source takes its
    /// whole dimension with it.
    pub fn lose_sources(&self, left: &Self, moments: &Moments) -> bool {
        if self.rank() == 0 {
            return false;
        }
        let kept = &self.whitening * &moments.covariance * self.whitening.transpose();
        let kept = kept.symmetric_eigenvalues();
        let slow = kept.iter().filter(|&&share| share < 1.0 - DRIFTING).count();
        let weakest = self.variances[self.rank() - 1];
        let strongest_lost = left.variances.get(self.rank() - slow);
        slow > 0 && strongest_lost.is_none_or(|&variance| variance < COLLAPSED * weakest)
    }

    /// Marks the channels that add nothing to those before them, by Cholesky's elimination.
    pub fn judge_channels(&self, moments: &Moments, sound: bool, states: &mut [ChannelState]) {
        let mut varying = Vec::new();
        for (channel, state) in states.iter_mut().enumerate() {
            match self.deviations[channel] {
                _ if *state == ChannelState::Dead => {}
                0.0 => *state = ChannelState::Flat,
                _ => varying.push(channel),
            }
        }
        let surplus = varying.len().saturating_sub(self.rank());
        if surplus == 0 && !sound {
            return;
        }
        let (powers, mut rest) = (moments.covariance.diagonal(), moments.covariance.clone());
        let mut shares = vec![0.0; states.len()];
        for &channel in &varying {
            let new = rest[(channel, channel)];
            shares[channel] = new / powers[channel];
            if sound && (powers[channel] <= FAINT * powers.max() || shares[channel] <= REPEATED) {
                states[channel] = ChannelState::Faint;
            } else if shares[channel] > RESOLUTION.sqrt() {
                let column = rest.column(channel).into_owned();
                rest.ger(-new.recip(), &column, &column, 1.0);
            }
        }
        varying.sort_by(|&a, &b| shares[a].total_cmp(&shares[b]));
        for &channel in &varying[..surplus] {
            let repeats = |other: usize| {
                moments.covariance[(channel, other)].powi(2)
                    > COPY * powers[channel] * powers[other]
            };
            states[channel] = match (0..channel)
                .filter(|other| varying.contains(other))
                .any(repeats)
            {
                true => ChannelState::Copy,
                false => ChannelState::Dependent,
            };
        }
    }
}

/// The variance that rounding added to each channel. `raw` surveys the samples as the file held
/// them, before any centring or filtering hid their steps.
pub fn rounding(raw: &Survey) -> Vec<f64> {
    each(raw.ranges.len(), |channel| {
        rounding_variance(raw.values(channel, 2048), raw.subset.origin[channel])
    })
}

/// The variance that rounding added to `values`, or near enough zero.
fn rounding_variance(mut values: Vec<f32>, origin: f64) -> f64 {
    values.sort_unstable_by(f32::total_cmp);
    // The value at which a channel was stuck must not stand for a third of them.
    values.dedup();
    if values.len() < FEWEST_LEVELS {
        return 0.0;
    }
    let finest = least_gap(&values, FEWEST_LEVELS);

    // Floats and significant digits are coarser for larger numbers, as the largest third shows.
    let third = values.len() / 3;
    let in_file = |value: f32| f64::from(value) + origin;
    let large = if in_file(values[values.len() / 2]) > 0.0 {
        &values[values.len() - third..]
    } else {
        &values[..third]
    };
    let coarser = least_gap(large, 100);
    if coarser < 2.0 * finest || coarser == 0.0 {
        return finest * finest / 12.0;
    }
    let decade = |&value: &f32| 10f64.powf(in_file(value).abs().log10().floor());
    let from = large
        .iter()
        .map(decade)
        .fold(f64::INFINITY, f64::min)
        .max(0.1 * decade(&large[third / 2]));
    let steps = values
        .iter()
        .map(|value| (coarser * decade(value) / from).max(finest));
    steps.map(|step| step * step / 12.0).sum::<f64>() / values.len() as f64
}

/// The least gap between sorted values, or zero if fewer than `fewest` differ.
fn least_gap(values: &[f32], fewest: usize) -> f64 {
    let gaps = values
        .array_windows()
        .map(|[a, b]| f64::from(b - a))
        .filter(|&gap| gap > 0.0);
    let (count, least) = gaps.fold((1, f64::INFINITY), |(count, least), gap| {
        (count + 1, gap.min(least))
    });
    if count >= fewest { least } else { 0.0 }
}
