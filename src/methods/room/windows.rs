//! The choice of window length.
//!
//! A longer window holds more of a room's echoes, and leaves fewer frames to learn from. The best
//! depends on the room, the noise and the microphones, and can gain 5 dB on its neighbours. So the
//! usual one is fitted, and then one longer or shorter, as the first result suggests.

use super::excerpt::Excerpt;
use super::overlap::overlap;
use super::unmixer::Unmixer;
use super::{leakage, permutation};
use crate::model::room::{Room, Smoothing};
use crate::recording::Block;

/// The window that suits most rooms, and how many of it the excerpt must hold end to end.
const USUAL_SECONDS: f64 = 0.512;
const USUAL_WINDOWS: f64 = 5.5;
/// The same for rooms with long echoes.
const LONG_SECONDS: f64 = 1.024;
const LONG_WINDOWS: f64 = 8.0;

/// Where the usual window leaves less than this share of the short one's overlap, echoes are long.
const LONG_ECHOES: f64 = 0.75;
/// A short window's Wiener filter hides overlap by distorting the sources. So up to the usual
/// window, overlap is discounted by this power of the length.
const MASKING: f64 = 0.1;
/// The long window should refine the sources. If it changes more than this share of their power,
/// it has given some frequencies to the wrong one, which overlap does not show.
const MOST_CHANGE: f64 = 0.1;

/// Steps under each model of the sources' powers.
const LOCAL_STEPS: usize = 3;
const LEAKY_STEPS: usize = 10;
/// The steps of one refit.
pub const STEPS: usize = LOCAL_STEPS + LEAKY_STEPS;

/// A model of the excerpt, and how well it does there.
struct Attempt {
    model: Room,
    sources: Block,
    overlap: f64,
}

impl Attempt {
    fn new(excerpt: &Excerpt, model: Room) -> Self {
        let sources = excerpt.separate(&model);
        Self {
            overlap: overlap(&sources, excerpt.rate),
            sources,
            model,
        }
    }

    /// Fits afresh at `window`, guided by this attempt's sources.
    fn refit(&self, excerpt: &Excerpt, window: usize) -> Self {
        let (mut unmixer, sources) = (Unmixer::new(excerpt, window), self.sources.channels());
        unmixer.follow(&self.sources);
        unmixer.fit_locally(LOCAL_STEPS, Smoothing::Two, sources);
        permutation::align(&mut unmixer, 0);
        Self::new(excerpt, leakage::conclude(unmixer, sources, LEAKY_STEPS))
    }

    /// The share of the sources' power by which they differ from the nearest of `other`'s.
    fn change(&self, other: &Self) -> f64 {
        let (mut changed, mut total) = (0.0, f64::MIN_POSITIVE);
        for source in self.sources.rows() {
            let sparse = || source.iter().step_by(7).map(|&x| f64::from(x));
            let distance = |row: &[f32]| {
                sparse()
                    .zip(row.iter().step_by(7))
                    .map(|(x, &y)| (x - f64::from(y)).powi(2))
                    .sum()
            };
            changed += other.sources.rows().map(distance).fold(f64::MAX, f64::min);
            total += sparse().map(|x| x * x).sum::<f64>();
        }
        changed / total
    }
}

/// The best of the `short` model and its refits, with the overlap of its sources (zero if there
/// was no choice to make) and the number of refits.
pub fn choose(excerpt: &Excerpt, short: Room) -> (Room, f64, usize) {
    let shortest = short.window;
    let usual = excerpt.window(USUAL_SECONDS, USUAL_WINDOWS);
    // A lone source overlaps nothing, and the short window gives it with the least lag.
    if short.gains.len() == 1 || usual <= shortest {
        return (short, 0.0, 0);
    }
    let cost = |attempt: &Attempt| {
        attempt.overlap / (attempt.model.window.min(usual) as f64).powf(MASKING)
    };
    let better = |old: Attempt, new: Attempt| if cost(&new) < cost(&old) { new } else { old };

    let short = Attempt::new(excerpt, short);
    let middle = short.refit(excerpt, usual);
    let window = if middle.overlap < LONG_ECHOES * short.overlap {
        excerpt.window(LONG_SECONDS, LONG_WINDOWS).max(usual)
    } else {
        excerpt
            .window(USUAL_SECONDS / 2.0, 2.0 * USUAL_WINDOWS)
            .max(shortest)
    };
    let best = better(short, middle);
    if window == usual || window == shortest {
        return (best.model, best.overlap, 1);
    }
    let last = best.refit(excerpt, window);
    let strayed = window > usual && last.change(&best) > MOST_CHANGE;
    let best = if strayed { best } else { better(best, last) };
    (best.model, best.overlap, 2)
}
