//! Which microphones have a talker of their own.
//!
//! Gains are unknown, so one difference in level says nothing. But between two close microphones
//! the difference swings widely as their talkers take turns, and in an array it hardly moves.

use itertools::Itertools;
use rayon::prelude::*;

use super::excerpt::Excerpt;
use crate::dsp::stft::{Complex32, Stft, Workspace};
use crate::numeric::quantile::{quantile, ranked};

const WINDOW_SECONDS: f64 = 0.064;
/// Levels are compared in bands of this many bins, 125 Hz, up to 4 kHz. The lowest is left out.
const BAND: usize = 8;
const BANDS: usize = 32;
/// The frames that are judged together: about a syllable.
const SYLLABLE: usize = 4;
/// A talker must dominate for so many overlapping syllables, and not just for one knock.
const SYLLABLES: usize = 5;
/// The least swing in dB between two microphones that have a talker each. It is the second where
/// they may be an array, as each end of a wide one can have a talker near it.
const SWINGS: [f32; 2] = [11.0, 16.0];
/// How many dB under a microphone's loudest sound its own talker may be.
const LOUD: f32 = 10.0;

/// The live microphones that some source dominates, in order. There are none, or at least two.
/// Unless bleed is `expected`, they are none or all.
pub fn find(excerpt: &Excerpt, expected: bool) -> Vec<usize> {
    let swing = SWINGS[usize::from(!expected)];
    let live = &excerpt.microphones.live;
    let (count, syllables) = (live.len(), syllables(excerpt));
    if syllables.len() < 2 * SYLLABLES {
        return Vec::new();
    }
    // A microphone's own talker is among the loudest things in it. In a pause, any one may lead.
    let loudest = |a: usize| {
        let clear = syllables.iter().filter(|syllable| syllable.clear[a]);
        let clear = Vec::from_iter(clear.map(|syllable| &syllable.levels));
        let mut levels = Vec::from_iter(clear.iter().map(|levels| levels[a]));
        let rank = clear.len().checked_sub(SYLLABLES);
        let least = rank.map_or(f32::MAX, |rank| ranked(&mut levels, rank) - LOUD);
        Vec::from_iter(clear.into_iter().filter(|levels| levels[a] >= least))
    };
    let loudest = Vec::from_iter((0..count).map(loudest));
    // The most that microphone `a` leads by for long enough.
    let most = |a: usize, lead: &dyn Fn(&[f32]) -> f32| {
        let mut leads = Vec::from_iter(loudest[a].iter().map(|levels| lead(levels)));
        let rank = leads.len().checked_sub(SYLLABLES);
        rank.map_or(0.0, |rank| ranked(&mut leads, rank))
    };
    let lead = |(a, b): (usize, usize)| most(a, &|levels| levels[a] - levels[b]);
    let leads = Vec::from_iter((0..count).cartesian_product(0..count).map(lead));
    let lead = |a: usize, b: usize| leads[a * count + b];

    let mut owned = Vec::from_iter((0..count).filter(|&a| !loudest[a].is_empty()));
    while owned.len() > 1 {
        // The gains that centre every pair's swing, by least squares.
        let gain = |a: usize| {
            owned.iter().map(|&b| lead(a, b) - lead(b, a)).sum::<f32>() / (2 * owned.len()) as f32
        };
        let gains = Vec::from_iter((0..count).map(gain));
        let margin = |levels: &[f32], a: usize| {
            let others = owned.iter().filter(|&&b| b != a);
            others.fold(f32::MAX, |least, &b| {
                least.min(levels[a] - gains[a] - levels[b] + gains[b])
            })
        };
        let margins = Vec::from_iter(owned.iter().map(|&a| most(a, &|levels| margin(levels, a))));
        // A microphone that is never the loudest has no talker. Nor has one of a pair that hardly swings.
        let narrowest = |a: usize| {
            let others = owned.iter().filter(|&&b| b != a);
            others.fold(f32::MAX, |least, &b| least.min(lead(a, b) + lead(b, a)))
        };
        let is_doubtful =
            |&place: &usize| margins[place] < swing / 3.0 || narrowest(owned[place]) < swing;
        let doubtful = (0..owned.len()).filter(is_doubtful);
        match doubtful.min_by(|&a, &b| margins[a].total_cmp(&margins[b])) {
            Some(place) => owned.remove(place),
            None if owned.len() < count && !expected => break,
            None => return owned.into_iter().map(|place| live[place]).collect(),
        };
    }
    Vec::new()
}

/// What each live microphone heard of one syllable.
struct Syllable {
    /// The level in dB. It is a mean over the cells that stand out from the noise in any of them,
    /// so that neither one resonance nor hiss decides it.
    levels: Vec<f32>,
    /// Whether a third of those cells stand out in this one.
    clear: Vec<bool>,
}

fn syllables(excerpt: &Excerpt) -> Vec<Syllable> {
    let length = Stft::fast_length(WINDOW_SECONDS * excerpt.rate).max(4 * BAND);
    let (stft, live) = (Stft::with_hop(length, length), &excerpt.microphones.live);
    let (frames, bands) = (
        excerpt.samples.frames() / length,
        BANDS.min(stft.bins() / BAND) - 1,
    );
    if frames < SYLLABLE {
        return Vec::new();
    }
    // The level of each cell, and whether it is 15 dB over its band's floor.
    let cells = |&channel: &usize| {
        let mut work = Workspace::default();
        let mut levels = Vec::with_capacity(frames * bands);
        for frame in 0..frames {
            let spectrum =
                stft.spectrum(excerpt.samples.row(channel), stft.start(frame), &mut work);
            let power = |bins: &[Complex32]| bins.iter().map(Complex32::norm_sqr).sum::<f32>();
            levels.extend(
                spectrum
                    .chunks(BAND)
                    .skip(1)
                    .take(bands)
                    .map(|bins| 10.0 * (power(bins) + f32::MIN_POSITIVE).log10()),
            );
        }
        let floor = |band: usize| {
            quantile(
                &mut levels[band..].iter().step_by(bands).copied().collect_vec(),
                0.05,
            )
        };
        let floors = Vec::from_iter((0..bands).map(floor));
        let loud = levels
            .iter()
            .zip(floors.iter().cycle())
            .map(|(level, floor)| *level > floor + 15.0);
        (loud.collect_vec(), levels)
    };
    let (loud, cells): (Vec<_>, Vec<_>) = live.par_iter().map(cells).unzip();
    let syllable = |first: usize| {
        let all = first * bands..(first + SYLLABLE) * bands;
        let heard = Vec::from_iter(all.filter(|&cell| loud.iter().any(|loud| loud[cell])));
        let mean = |cells: &Vec<f32>| {
            heard.iter().map(|&cell| cells[cell]).sum::<f32>() / heard.len() as f32
        };
        let is_clear =
            |loud: &Vec<bool>| 3 * heard.iter().filter(|&&cell| loud[cell]).count() >= heard.len();
        (4 * heard.len() >= SYLLABLE * bands).then(|| Syllable {
            levels: cells.iter().map(mean).collect(),
            clear: loud.iter().map(is_clear).collect(),
        })
    };
    (0..=frames - SYLLABLE).filter_map(syllable).collect()
}
