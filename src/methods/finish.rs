//! From any method's outcome to a model: levels, headroom, and a description of each source.

use super::statistics::{Statistics, measure};
use super::{FitError, Outcome, Problem, Scale};
use crate::model::{FORMAT_VERSION, Kind, Model, Source};
use crate::numeric::quantile::range;
use crate::preprocess::Cause;
use crate::recording::sampling::{Selection, passages};
use crate::recording::{Description, Finding, ReadError, Signals, Spans};

/// The peak that audio is turned down to: just under what 16 bits can hold.
const CEILING: f64 = 0.999;
/// The frames on which the sources of close microphones are measured.
const CLOSE_FRAMES: usize = 1 << 20;
/// Channels listed as a source's strongest.
const STRONGEST: usize = 3;

/// Completes the model that `method` found.
pub fn finish(
    problem: &Problem,
    method: &str,
    mut outcome: Outcome,
    scale: Scale,
    description: &Description,
) -> Result<Model, FitError> {
    let count = outcome.loadings.ncols();
    let screening = &problem.screened.screening;
    let measure = |signals: &dyn Signals, spans: &Spans| match &outcome.kind {
        Kind::Tracked(tracked) => measure(signals, &tracked.over(spans), count),
        kind => measure(signals, kind.separation(), count),
    };
    // The sources of close microphones are dear to make, and peak much as those microphones do.
    let close = outcome.kind.close_microphones();
    let most = close.map_or(usize::MAX, |_| CLOSE_FRAMES);
    let measured = passages(problem.signals.frames(), most, CLOSE_FRAMES / 16);
    let valid = &problem.screened.valid.spans;
    let statistics = measure(
        &Selection::new(problem.signals, &measured),
        &valid.select(&measured),
    )?;
    // A glitch or a dropout would set the range of an EDF file, and leave the signal a step or two
    // of it. Audio has headroom for its clicks.
    let spans = screening.without(|cause| match cause {
        Cause::Glitch | Cause::Dropout => !description.audio,
        _ => cause == Cause::Missing,
    });
    let is_all_seen = screening.joins.is_empty() && spans == problem.screened.valid.spans;
    let written = Selection::new(problem.screened.recording, &spans);
    let whole = match is_all_seen || close.is_some() {
        true => statistics.clone(),
        false => measure(&written, &spans)?,
    };
    if statistics
        .iter()
        .chain(&whole)
        .any(|source| !source.deviation().is_finite() || !source.peak().is_finite())
    {
        return Err(FitError::BrokeDown {
            method: method.to_owned(),
        });
    }

    let mut peaks: Vec<f64> = whole.iter().map(Statistics::peak).collect();
    if let Some(channels) = close {
        let heard = channel_peaks(&written)?;
        (peaks.iter_mut().zip(channels))
            .for_each(|(peak, &channel)| *peak = peak.max(heard[channel]));
    }
    let peak = peaks.iter().copied().fold(0.0, f64::max);
    let gains = if scale == Scale::Unit {
        let deviations = statistics.iter().map(|source| source.deviation());
        deviations
            .map(|deviation| {
                if deviation > 0.0 {
                    deviation.recip()
                } else {
                    1.0
                }
            })
            .collect()
    } else if description.audio && peak > CEILING && within_full_scale(&channel_peaks(&written)?) {
        let decibels = 20.0 * (peak / CEILING).log10();
        outcome.findings.push(Finding::Headroom { decibels });
        vec![CEILING / peak; count]
    } else {
        vec![1.0; count]
    };
    outcome.kind.separation_mut().amplify(&gains);

    let live = outcome
        .loadings
        .row_iter()
        .filter(|channel| channel.amax() > 0.0)
        .count();
    let describe = |index: usize| {
        let loadings = outcome.loadings.column(index);
        let mut channels: Vec<usize> = (0..loadings.len())
            .filter(|&c| loadings[c] != 0.0)
            .collect();
        channels.sort_by(|&a, &b| loadings[b].abs().total_cmp(&loadings[a].abs()));
        let names = channels
            .iter()
            .take(STRONGEST)
            .map(|&c| problem.names[c].clone());
        Source {
            label: None,
            confidence: None,
            variance_share: loadings.norm_squared() / live.max(1) as f64,
            kurtosis: outcome
                .kurtosis
                .as_ref()
                .map_or(statistics[index].kurtosis(), |all| all[index]),
            separation: outcome.separation.as_ref().map(|all| all[index]),
            peak: peaks[index] * gains[index],
            strongest_channels: names.collect(),
        }
    };
    let sources = (0..count).map(describe).collect();
    let mut model = Model {
        cleaning: None,
        format_version: FORMAT_VERSION,
        channels: problem.names.to_vec(),
        named_channels: description.named,
        screening: Some(screening.clone()),
        picked_from: None,
        sensors: Vec::new(),
        sample_rate: problem.sample_rate,
        highpass: outcome.highpass,
        unit_variance: scale == Scale::Unit,
        method: method.to_owned(),
        converged: outcome.converged,
        iterations: outcome.iterations,
        sources,
        warnings: Vec::new(),
        notes: Vec::new(),
        input: None,
        outputs: Vec::new(),
        kind: outcome.kind,
    };
    model.add_findings(outcome.findings);
    Ok(model)
}

/// Whether the recording stays within ±1. Float files that do not are left at their own level.
fn within_full_scale(peaks: &[f64]) -> bool {
    peaks.iter().all(|&peak| peak <= 1.0 + 1e-6)
}

/// The largest magnitude in each channel.
fn channel_peaks(signals: &dyn Signals) -> Result<Vec<f64>, ReadError> {
    let peak = |(row, origin): (&[f32], &f64)| {
        let (low, high) = range(row);
        (f64::from(high) + origin).max(-(f64::from(low) + origin))
    };
    let blocks =
        signals.map(|block| Vec::from_iter(block.rows().zip(signals.origin()).map(peak)))?;
    let highest = |channel: usize| {
        blocks
            .iter()
            .fold(0.0, |most, peaks| peaks[channel].max(most))
    };
    Ok((0..signals.channels()).map(highest).collect())
}
