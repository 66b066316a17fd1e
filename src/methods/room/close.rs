//! Close microphones: each has a talker of its own, and hears the others as bleed.
//!
//! The microphones are then nearly the sources already. So the fit starts from them, and takes
//! only steps that cannot exchange two outputs: there is no permutation to align.

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::excerpt::Excerpt;
use super::leakage::{self, refit};
use super::unmixer::Unmixer;
use crate::dsp::stft::Stft;
use crate::model::room::postfilter::analyse;
use crate::model::room::{Bands, Bleed, Grid, Room, Smoothing, predict};
use crate::numeric::cpu;
use crate::numeric::lanes::Reals;
use crate::numeric::quantile::quantile;
use crate::recording::sampling::thinned;

/// Bleed is mostly echoes, so the window is long, if the excerpt holds so many end to end.
const WINDOW_SECONDS: f64 = 1.024;
const WINDOWS: f64 = 24.0;
/// The post-filter's window is the one at which speech is sparsest.
const POSTFILTER_SECONDS: f64 = 0.064;

/// How the sources' variances are smoothed in each step.
const SCHEDULE: [Smoothing; 8] = {
    use Smoothing::{Four, Sixteen};
    [
        Sixteen, Sixteen, Sixteen, Sixteen, Sixteen, Four, Four, Four,
    ]
};
/// The steps of the matrices.
pub const STEPS: usize = SCHEDULE.len();
/// Multiplicative updates of the leakage, and of the post-filter's predictions.
const UPDATES: usize = 10;
const FIRST_WEIGHT: f32 = 0.001;

/// A talker may still be heard this many frames, 0.3 s, from one that they dominate.
const HANGOVER: usize = 10;
/// The frames, at most, from which each prediction is learned.
const MOST_FRAMES: usize = 1500;

/// The model in which each of the live microphones `owned` has a source. `bleeds` tells whether
/// one channel is to be taken out of another.
pub fn fit(
    excerpt: &Excerpt,
    owned: &[usize],
    bleeds: impl Fn(usize, usize) -> bool + Sync,
) -> Room {
    let live = &excerpt.microphones.live;
    let mut unmixer = Unmixer::unmixed(excerpt, excerpt.window(WINDOW_SECONDS, WINDOWS));
    let spare = live.iter().filter(|channel| !owned.contains(channel));
    let channels = Vec::from_iter(owned.iter().chain(spare).copied());
    let output = |channel: &usize| live.binary_search(channel).expect("it is live");
    unmixer.reorder(&Vec::from_iter(channels.iter().map(output)));
    let bleeds = |from: usize, to: usize| from != to && bleeds(channels[from], channels[to]);
    for smoothing in SCHEDULE {
        unmixer.cancel(smoothing, bleeds);
    }
    let mut room = leakage::of_close(unmixer, owned, UPDATES);
    room.bleed = Some(postfilter(excerpt, &room, bleeds));
    room
}

/// Learns how much bleed the matrices of `room` leave, and how much of a talker they take.
fn postfilter(
    excerpt: &Excerpt,
    room: &Room,
    bleeds: impl Fn(usize, usize) -> bool + Sync,
) -> Bleed {
    let (window, sources) = (
        excerpt.window(POSTFILTER_SECONDS, WINDOWS),
        room.gains.len(),
    );
    let scale =
        |&channel: &usize| (excerpt.gain * excerpt.microphones.levels[channel] as f32).recip();
    let scales = Vec::from_iter(room.references.iter().map(scale));
    let signals = excerpt.through(room.microphones_and_bleed(), 2 * sources, room.window);
    let [causes, powers] = analyse(&Stft::new(window), &signals, &scales);

    let all = Vec::from_iter(0..powers[0].columns());
    let silent = Vec::from_iter((0..sources).map(|source| silent_frames(&powers, source)));
    let learn = |(causes, powers): (&Grid<Reals>, &Grid<Reals>)| {
        let (mut left, mut taken) = (Vec::new(), Vec::new());
        for (source, silent) in silent.iter().enumerate() {
            let is_bleed = |cause: usize| bleeds(cause % sources, source);
            left.push(regress(&powers[source], causes, silent, is_bleed));
            taken.push(regress(&powers[sources + source], causes, &all, |_| true));
        }
        let columns = |all: Vec<Grid<Reals>>| {
            Grid::from_fn(2 * sources + 1, sources, |cause, source| {
                all[source][cause][0]
            })
        };
        (columns(left), columns(taken))
    };
    let (left, taken) = (&causes, &powers).into_par_iter().map(learn).unzip();
    Bleed {
        window,
        scales,
        left,
        taken,
    }
}

/// The frames that are well clear of any in which `source` talks: in which it is 10 dB over its
/// floor, and unmixing keeps over half of its microphone's power.
fn silent_frames(powers: &Bands<Reals>, source: usize) -> Vec<usize> {
    let (sources, frames) = (powers[0].rows() / 3, powers[0].columns());
    let total = |row: usize| {
        let frame = |frame: usize| {
            powers
                .iter()
                .flat_map(|band| band[row][frame].0)
                .skip(4)
                .sum()
        };
        Vec::<f32>::from_iter((0..frames).map(frame))
    };
    let (kept, heard) = (total(source), total(2 * sources + source));
    let floor = 10.0 * quantile(&mut kept.clone(), 0.05);
    let talks = Vec::from_iter(
        kept.iter()
            .zip(heard)
            .map(|(&kept, heard)| kept > floor.max(heard / 2.0)),
    );
    let near = |frame: usize| &talks[frame.saturating_sub(HANGOVER)..frames.min(frame + HANGOVER)];
    (0..frames)
        .filter(|&frame| !near(frame).contains(&true))
        .collect()
}

/// The weights, in one column, by which the `allowed` of `causes` and a constant best predict
/// `powers` in some `frames`, by Itakura-Saito divergence. With too few frames they are zero.
fn regress(
    powers: &[Reals],
    causes: &Grid<Reals>,
    frames: &[usize],
    allowed: impl Fn(usize) -> bool,
) -> Grid<Reals> {
    let mut all = Grid::filled(causes.rows() + 1, 1, Reals::default());
    let rows = Vec::from_iter((0..causes.rows()).filter(|&row| allowed(row)));
    if frames.len() < HANGOVER || rows.is_empty() {
        return all;
    }
    let frames = thinned(frames, MOST_FRAMES);
    let picked = Grid::from_fn(rows.len(), frames.len(), |row, n| {
        causes[rows[row]][frames[n]]
    });
    let measured = Grid::from_fn(1, frames.len(), |_, n| powers[frames[n]]);
    let mut weights = Grid::filled(rows.len() + 1, 1, Reals::splat(FIRST_WEIGHT));
    let mut precisions = Grid::default();
    dispatch!(cpu::level(), simd => for _ in 0..UPDATES {
        predict(simd, &weights, &picked, &mut precisions);
        refit(simd, &mut weights, &picked, &precisions, &measured);
    });
    for (row, weight) in rows.into_iter().chain([causes.rows()]).zip(weights.values) {
        all[row][0] = weight;
    }
    all
}
