//! The one rule for glitches. A frame is one if its Mahalanobis distance, under a covariance that
//! far frames do not sway, is over [`super::OUTLIER`] times the 99th percentile of that distance.
//! A few such frames take over a fit. The rare events of a real source are far out too, but they
//! repeat along one direction, and stay.

use nalgebra::DVector;

use super::RECURRING;
use super::moments::{FarFrame, Pilot};
use crate::recording::Spans;

/// The frames of one long event that make a source.
const FEWEST_FRAMES: usize = 50;
/// Events vouch for the largest only if they are at least this share of its size.
const COMPARABLE: f64 = 0.1;
/// Along a direction with this little of the channels' variance, two events are enough.
const UNUSED: f64 = 1e-3;
/// Standard deviations within which a channel is behaving as usual.
const ORDINARY: f64 = 5.0;

/// Those of the `far` frames that are huge and belong to no source.
pub fn among(far: Vec<FarFrame>, pilot: &Pilot) -> Spans {
    let mut rest = far;
    let mut glitches = Vec::new();
    // The largest frame left shows its direction best. There are no more sources than channels,
    // so the search need not go on through a long burst of rubbish.
    for _ in 0..2 * pilot.mean.len() + 64 {
        let largest = rest
            .iter()
            .max_by(|a, b| a.white.norm_squared().total_cmp(&b.white.norm_squared()));
        let Some(largest) = largest
            .filter(|frame| pilot.is_huge(frame))
            .map(|frame| frame.white.clone())
        else {
            break;
        };
        let direction = largest.normalize();
        let aligned = |frame: &mut FarFrame| {
            let across = &frame.white - frame.white.dot(&direction) * &direction;
            across.norm() < 2.0 * f64::from(pilot.radius) + 1e-5 * frame.white.norm()
        };
        let group: Vec<FarFrame> = rest.extract_if(.., aligned).collect();
        if !is_source(&group, &largest, pilot) {
            glitches.extend(group);
        }
    }
    glitches.append(&mut rest);
    glitches.retain(|frame| pilot.is_huge(frame));
    glitches
        .iter()
        .map(|frame| frame.position..frame.position + 1)
        .collect()
}

/// Whether frames that line up with the `largest` of them are the events of a source.
fn is_source(group: &[FarFrame], largest: &DVector<f64>, pilot: &Pilot) -> bool {
    let comparable = |frame: &&FarFrame| frame.white.norm() > COMPARABLE * largest.norm();
    let frames: Vec<&FarFrame> = group.iter().filter(comparable).collect();
    // A dropout or a fill value is the same every time, with nothing else riding on it.
    if frames.array_windows().all(|[a, b]| a.white == b.white) {
        return false;
    }
    let events = 1 + frames
        .array_windows()
        .filter(|[a, b]| b.position != a.position + 1)
        .count();
    let repeats = events >= RECURRING || frames.len() >= FEWEST_FRAMES;

    // Summed, the events stand out more clearly in each channel that they reach.
    let sum: DVector<f64> = frames
        .iter()
        .map(|frame| &frame.white * frame.white.dot(largest).signum())
        .sum();
    let white = sum / (frames.len() as f64).sqrt();
    let spread = pilot.standardised(&white);
    let usual_variance = spread.norm_squared() / white.norm_squared();
    if spread.iter().filter(|z| z.abs() > ORDINARY).count() == 1 {
        // An electrode pops on top of the signal that it shares with the others.
        repeats && usual_variance > 0.9
    } else {
        repeats || events > 1 && usual_variance < UNUSED
    }
}
