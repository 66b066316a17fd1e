//! A few huge frames are enough to take over a fit, so they are left out of it. The rare events
//! of a real source are far out too, but they repeat along one direction.

use nalgebra::DVector;

use super::moments::{FarFrame, Pilot};
use crate::recording::Stored;

/// Separate events along one direction that make a source.
const FEWEST_EVENTS: usize = 5;
/// Or the frames of one long event that do.
const FEWEST_FRAMES: usize = 50;
/// A direction with this much less variance than the channels is not otherwise in use.
const UNUSED: f64 = 3e-5;

/// Those of the `far` frames that belong to no source, in time order.
pub fn among(far: Vec<FarFrame>, pilot: &Pilot) -> Vec<FarFrame> {
    let whitened = |frame: FarFrame| (&pilot.whitening * (&frame.values - &pilot.mean), frame);
    let mut rest: Vec<(DVector<f64>, FarFrame)> = far.into_iter().map(whitened).collect();
    let mut glitches = Vec::new();
    // The largest frame left shows its direction best. There are no more sources than channels,
    // so the search need not go on through a long burst of rubbish.
    for _ in 0..2 * pilot.mean.len() + 64 {
        let largest = rest
            .iter()
            .max_by(|a, b| a.0.norm_squared().total_cmp(&b.0.norm_squared()));
        let Some((white, frame)) = largest else { break };
        let (direction, spread) = (
            white.normalize(),
            (&frame.values - &pilot.mean).component_div(&pilot.deviations()),
        );
        let unused = spread.norm_squared() < UNUSED * white.norm_squared();
        let one_channel = spread.amax().powi(2) > 0.95 * spread.norm_squared();

        let aligned = |(white, _): &mut (DVector<f64>, FarFrame)| {
            let across = (white.norm_squared() - white.dot(&direction).powi(2))
                .max(0.0)
                .sqrt();
            across < 2.0 * f64::from(pilot.radius) + 0.02 * white.norm()
        };
        let group: Vec<FarFrame> = rest
            .extract_if(.., aligned)
            .map(|(_, frame)| frame)
            .collect();
        let events = 1 + group
            .windows(2)
            .filter(|pair| pair[1].position != pair[0].position + 1)
            .count();
        // A dropout or a fill value is the same every time, with nothing else riding on it.
        let fill = group
            .windows(2)
            .all(|pair| pair[0].values == pair[1].values);
        let repeats = events >= FEWEST_EVENTS || group.len() >= FEWEST_FRAMES;
        let source = !fill && (unused || repeats && !one_channel);
        if !source {
            glitches.extend(group);
        }
    }
    glitches.extend(rest.into_iter().map(|(_, frame)| frame));
    glitches.sort_by_key(|frame| (frame.block, frame.index));
    glitches
}

/// Drops `glitches` from the signals in which they were found.
pub fn remove(signals: &mut Stored, glitches: &[FarFrame]) {
    for group in glitches.chunk_by(|a, b| a.block == b.block) {
        let block = &mut signals.blocks[group[0].block];
        let mut keep = vec![true; block.frames()];
        group.iter().for_each(|frame| keep[frame.index] = false);
        block.retain(&keep);
    }
}
