//! Stretches in which no source is active hold only the sensors' own noise, which the mixing does
//! not explain. A contrast that ignores scale would separate that hiss as eagerly as the signal.
//!
//! Quiet alone proves nothing: in EEG the quiet part is the signal, and the loud part an artefact.
//! A noise floor is steady, well under the rest, and white where the rest is not.

use super::moments::STRETCH;
use crate::numeric::quantile::quantile;
use crate::recording::{ReadError, Signals, Spans};

/// The power of a noise floor stays within this ratio.
const STEADY: f32 = 1.5;
/// Above this share of the mean power, the quiet stretches are just more of the same.
const LOUDEST_FLOOR: f32 = 0.7;
/// White noise has less correlation than this between neighbouring samples.
const WHITE: f32 = 0.3;
/// In sound, a floor 13 dB down is silence whatever its colour, and so is anything 25 dB down.
const FLOOR_OF_SOUND: f32 = 0.05;
const INAUDIBLE: f32 = 0.003;
/// Fewer stretches than this show no floor.
const FEWEST_STRETCHES: usize = 16;
/// Less silence than this share of the recording does no harm.
const HARMLESS: f64 = 0.08;

/// The silent frames of `signals`, whose stretches have these whitened `powers`.
pub fn find(signals: &dyn Signals, powers: &[f32], sound: bool) -> Result<Spans, ReadError> {
    if powers.len() < FEWEST_STRETCHES {
        return Ok(Spans::default());
    }
    let frames = signals.frames() as u64;
    let span = |index: usize| (index * STRETCH) as u64..frames.min(((index + 1) * STRETCH) as u64);
    let stretches = |wanted: &dyn Fn(f32) -> bool, most: usize| -> Spans {
        let found = (0..powers.len()).filter(|&index| wanted(powers[index]));
        found.take(most).map(span).collect()
    };
    let mean = (powers.iter().map(|&p| f64::from(p)).sum::<f64>() / powers.len() as f64) as f32;
    let [low, floor, high] = [0.05, 0.15, 0.3].map(|share| quantile(&mut powers.to_vec(), share));
    let is_white = |wanted: &dyn Fn(f32) -> bool| {
        let block = signals.take(&stretches(wanted, 16))?;
        let white = block
            .rows()
            .filter(|row| neighbour_correlation(row) < WHITE);
        Ok::<_, ReadError>(2 * white.count() > block.channels())
    };
    let has_floor = high < STEADY * low
        && floor < LOUDEST_FLOOR * mean
        && (sound && floor < FLOOR_OF_SOUND * mean
            || is_white(&|power| power <= high)? && !is_white(&|power| power > mean)?);
    let limit = f32::max(
        if has_floor { STEADY * floor } else { 0.0 },
        if sound { INAUDIBLE * mean } else { 0.0 },
    );
    let silent = stretches(&|power| power < limit, usize::MAX);
    let matters = silent.frames() as f64 >= HARMLESS * frames as f64;
    Ok(if matters { silent } else { Spans::default() })
}

/// The size of the correlation at lag 1, by von Neumann's ratio.
fn neighbour_correlation(row: &[f32]) -> f32 {
    let mean = row.iter().sum::<f32>() / row.len() as f32;
    let squares: f32 = row.iter().map(|x| (x - mean).powi(2)).sum();
    let steps: f32 = row.windows(2).map(|x| (x[1] - x[0]).powi(2)).sum();
    (1.0 - 0.5 * steps / squares).abs()
}
