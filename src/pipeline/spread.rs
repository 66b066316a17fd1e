//! How far a channel's values reach, which sets the range of an output of integers.

use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

use super::Recording;
use crate::formats::rewrite::Extremes;
use crate::formats::{Content, Format, Values};
use crate::numeric::quantile::range;
use crate::recording::{Finding, Role};

/// The most values of a channel that are kept to find its usual ones.
const MAX_KEPT: usize = 512;
/// With fewer steps over the usual values, rounding adds 0.5% of noise, which draws a warning.
const FEW_STEPS: f64 = 256.0;
/// With fewer than these it adds 8%, and the signal is no longer the one that was recorded.
const MIN_STEPS: f64 = 16.0;

/// The extremes of a channel, and some of its values at even intervals.
#[derive(Clone)]
pub struct Spread {
    extremes: Extremes,
    kept: Vec<f64>,
    interval: u64,
}

impl Default for Spread {
    fn default() -> Self {
        Self {
            extremes: [f64::INFINITY, f64::NEG_INFINITY],
            kept: Vec::new(),
            interval: 1,
        }
    }
}

impl Spread {
    /// Takes in the next `values`, which start at frame `first`.
    pub fn add(&mut self, values: &[f64], first: u64) {
        let ([low, high], ends) = (self.extremes, range(values));
        self.extremes = [low.min(ends.0), high.max(ends.1)];
        while let Some(&value) = values.get(self.next_kept(first)) {
            self.kept.push(value);
            if self.kept.len() == MAX_KEPT {
                self.kept = self.kept.iter().copied().step_by(2).collect();
                self.interval *= 2;
            }
        }
    }

    /// The next frame to keep, counted from `first`.
    fn next_kept(&self, first: u64) -> usize {
        (self.kept.len() as u64 * self.interval - first) as usize
    }

    /// The share of its range that lies between its 1st and 99th percentile, unless they agree.
    fn usual_share(mut self) -> Option<f64> {
        self.kept.retain(|value| !value.is_nan());
        self.kept.sort_by(f64::total_cmp);
        let outer = self.kept.len().div_ceil(100);
        let usual = self.kept.iter().nth_back(outer)? - self.kept[outer];
        (usual > 0.0).then(|| usual / (self.extremes[1] - self.extremes[0]))
    }
}

/// The extremes of each of `spreads`, or zeros for a channel without values.
pub fn extremes(spreads: &[Spread]) -> Vec<Extremes> {
    let or_zero = |[low, high]: Extremes| if low <= high { [low, high] } else { [0.0; 2] };
    spreads.iter().map(|all| or_zero(all.extremes)).collect()
}

/// For each channel of `recording`, its extremes if it passes through to a `format` that needs them.
pub fn passed_extremes(recording: &Recording, format: Format) -> Result<Vec<Option<Extremes>>> {
    let all = &recording.description.channels;
    let is_passed = |&channel: &usize| {
        let role = all[channel].role;
        (role == Role::Marker || role == Role::OtherRate && !recording.format.is_table())
            && recording.decoder.is_numeric(channel)
    };
    let passed = Vec::from_iter((0..all.len()).filter(is_passed));
    let is_needed = matches!(format.content, Content::Records { .. }) && format != recording.format;
    if !is_needed || passed.is_empty() || !recording.is_stored() {
        return Ok(Vec::new());
    }
    let found = Mutex::new(vec![None; all.len()]);
    recording.stream(|chunk, _, values: &mut Values| {
        // They need not share a rate, so each is read alone.
        for &channel in &passed {
            let read = recording.decoder.passed(chunk, &[channel], values);
            read.with_context(|| recording.name.clone())?;
            let (low, high) = range(values.row(0));
            if low <= high {
                let mut found = found.lock().expect("no thread panics with it");
                let [least, most] = found[channel].unwrap_or([low, high]);
                found[channel] = Some([low.min(least), high.max(most)]);
            }
        }
        Ok(())
    })?;
    Ok(found.into_inner().expect("no thread panics with it"))
}

/// Whether integers of so many `bytes` can hold both the glitches and the signal of the channels
/// with these `spreads` and `names`.
pub fn check_steps(
    spreads: Vec<Spread>,
    names: &[String],
    bytes: usize,
) -> Result<Option<Finding>> {
    let steps = |spread: Spread| Some(spread.usual_share()? * 256f64.powi(bytes as i32));
    let all = spreads.into_iter().zip(names);
    let all = all.filter_map(|(spread, name)| Some((steps(spread)?, name)));
    let Some((steps, name)) = all.min_by(|a, b| a.0.total_cmp(&b.0)) else {
        return Ok(None);
    };
    ensure!(
        steps >= MIN_STEPS,
        "{name} has glitches so large that {} bits cannot hold both them and its signal. Write \
         {}.npy or .csv",
        8 * bytes,
        if bytes < 3 { ".bdf, " } else { "" }
    );
    Ok((steps < FEW_STEPS).then(|| Finding::FewSteps {
        channel: name.clone(),
        steps: steps as u64,
    }))
}
