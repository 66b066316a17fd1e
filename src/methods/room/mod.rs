//! Convolutive mixtures: sound that reached the microphones with delays and echoes.
//!
//! In the short-time spectrum a room mixes each frequency instantaneously, but only as far as its
//! echoes fit in the window. Long windows leave too few frames to find the sources from nothing.
//! So they are found and counted at a short window, and that estimate guides fits at longer ones,
//! of which the one whose sources overlap least is kept.

mod band;
mod close;
mod count;
mod dereverb;
mod excerpt;
mod hermitian;
mod leakage;
pub mod loudspeaker;
mod microphones;
mod novelty;
mod overlap;
mod owners;
mod permutation;
mod unmixer;
mod windows;

use super::{Count, FitError, Options, Outcome, Problem};
use crate::model::Kind;
use crate::model::room::{Room, Smoothing};
use crate::recording::Finding;
use excerpt::{Excerpt, Sound};
use microphones::Microphones;
use unmixer::Unmixer;

/// The most channels that a room model takes.
pub const MOST_CHANNELS: usize = 32;
/// The microphones of an array that are fitted, unless more sources are asked for. More have too
/// many weights for the frames of an excerpt.
const MOST_OUTPUTS: usize = 8;
/// Less than this holds too few syllables to tell sources apart.
const LEAST_SECONDS: f64 = 0.5;
/// More than this improves a fit no further.
const MOST_SECONDS: f64 = 40.0;
/// Close microphones have longer filters, and talkers who take turns.
const MOST_CLOSE_SECONDS: f64 = 120.0;

/// What a fit holds for each sample of each channel: the sample, its spectra and powers at four
/// frames a window, and two estimates of the sources.
const BYTES_A_SAMPLE: usize = 40;
/// The memory that a fit takes at most, where `--max-memory` allows it.
const MOST_BYTES: u64 = 160 << 20;

/// The window at which sources are found, and how many of it the excerpt must hold end to end.
const SHORT_SECONDS: f64 = 0.128;
const SHORT_WINDOWS: f64 = 16.0;

/// Steps under each model of the sources' powers, at the short window.
const BROADBAND_STEPS: usize = 16;
const LOCAL_STEPS: usize = 6;
const LEAKY_STEPS: usize = 2;

/// Sources that are well parted overlap by less than the first if they are two, and by the second
/// more for each further one.
const CROWDED: [f64; 2] = [0.18, 0.075];

/// Fits a room model.
pub fn fit(problem: &Problem, options: &Options) -> Result<Outcome, FitError> {
    let rate = check(problem)?;
    let (channels, least) = (problem.signals.channels(), 4 * least_frames(rate));
    problem.afford(|frames| memory(channels, least.min(frames)))?;
    let frames = |seconds: f64, bytes: u64, a_frame: usize| {
        let affordable = bytes.min(problem.max_memory / 2) as usize / a_frame;
        affordable.min((seconds * rate) as usize).max(least)
    };
    let outputs = match options.count() {
        Count::Exactly(sources) => sources.max(MOST_OUTPUTS).min(channels),
        Count::Auto => MOST_OUTPUTS.min(channels),
    };
    let usual = frames(
        MOST_SECONDS,
        MOST_BYTES,
        BYTES_A_SAMPLE * outputs + 4 * (channels - outputs),
    );
    let microphones = Microphones::find(problem)?;
    problem.progress.report("fitting", 0, Some(3));
    let sound = Sound::new(problem, rate, usual)?;
    let mut excerpt = sound.excerpt(usual, microphones.clone())?;
    problem.progress.report("fitting", 1, Some(3));
    let talking = owners::find(&excerpt, options.bleed);
    let is_silent =
        |channel: usize| problem.owned.contains(&channel) && !talking.contains(&channel);
    let is_owned = |&channel: &usize| talking.contains(&channel) || is_silent(channel);
    let owned = Vec::from_iter(microphones.live.iter().copied().filter(is_owned));
    let is_close = !talking.is_empty()
        && [Count::Auto, Count::Exactly(owned.len())].contains(&options.count());
    let (mut model, overlap, iterations) = if is_close {
        drop(excerpt);
        excerpt = sound.excerpt(
            frames(MOST_CLOSE_SECONDS, u64::MAX, bytes_a_frame(channels)),
            microphones.clone(),
        )?;
        (
            close::fit(&excerpt, &owned, |from, _| !is_silent(from)),
            0.0,
            close::STEPS,
        )
    } else {
        (excerpt.microphones).thin(outputs, &problem.screened.moments.covariance);
        let short = find_sources(&excerpt, options.count())?;
        problem.progress.report("fitting", 2, Some(3));
        let (model, overlap, refits) = windows::choose(&excerpt, short);
        let steps = BROADBAND_STEPS + LOCAL_STEPS + LEAKY_STEPS + refits * windows::STEPS;
        (model, overlap, steps)
    };
    let sources = model.gains.len();
    model.dry = options.dereverb.then(|| dereverb::fit(&excerpt, &model));

    model.mean = problem.signals.origin().to_vec();
    excerpt.unscale(&mut model);
    let mut findings = excerpt.microphones.findings;
    let (microphones, outputs) = (microphones.live.len(), excerpt.microphones.live.len());
    if is_close {
        let unowned = excerpt
            .microphones
            .live
            .iter()
            .filter(|channel| !owned.contains(channel));
        findings.push(Finding::CloseMicrophones { sources });
        findings.extend(unowned.map(|&channel| Finding::Unowned {
            name: problem.names[channel].clone(),
        }));
    } else if options.count() == Count::Auto && sources < microphones {
        findings.push(Finding::Heard {
            sources,
            microphones,
        });
    }
    // Among too many talkers, one output may have too little to itself to count.
    let is_full = sources + usize::from(options.count() == Count::Auto) >= outputs;
    if is_full && overlap > CROWDED[0] + CROWDED[1] * (sources as f64 - 2.0) {
        findings.push(Finding::Overlapping {
            microphones: outputs,
        });
    }
    let seconds = model.dry.as_ref().map_or(model.window, |dry| dry.window) as f64 / rate;
    findings.push(Finding::Latency { seconds });
    Ok(Outcome {
        loadings: leakage::loadings(&model.mixing).columns(0, sources).into(),
        kind: Kind::Room(model),
        converged: true,
        iterations,
        kurtosis: None,
        separation: None,
        highpass: None,
        findings,
    })
}

/// The bytes for an excerpt so short that the windows, and so the matrices, grow with it.
fn memory(channels: usize, frames: usize) -> usize {
    channels * frames * (BYTES_A_SAMPLE + 4 * channels)
}

/// What the fit of close microphones holds for each frame, with its matrices and their copies.
fn bytes_a_frame(channels: usize) -> usize {
    channels * (BYTES_A_SAMPLE + 2 * channels)
}

/// The shortest recording that this method takes.
pub fn least_frames(rate: f64) -> usize {
    ((LEAST_SECONDS * rate) as usize).max(1024)
}

/// The sample rate of a problem that this method can take.
fn check(problem: &Problem) -> Result<f64, FitError> {
    let (channels, frames) = (problem.signals.channels(), problem.signals.frames());
    match problem.sample_rate {
        _ if !(2..=MOST_CHANNELS).contains(&channels) => Err(FitError::MicrophoneCount {
            channels,
            most: MOST_CHANNELS,
        }),
        None => Err(FitError::NoSampleRate {
            needed_by: "the room method",
        }),
        Some(rate) if frames < least_frames(rate) => Err(FitError::TooShortForRoom {
            frames,
            needed: least_frames(rate),
        }),
        Some(rate) => Ok(rate),
    }
}

/// Finds the sources from nothing, at the short window.
fn find_sources(excerpt: &Excerpt, wanted: Count) -> Result<Room, FitError> {
    let outputs = excerpt.microphones.live.len();
    if let Count::Exactly(sources) = wanted
        && sources > outputs
    {
        return Err(FitError::AboveMicrophones {
            asked: sources,
            microphones: outputs,
        });
    }
    let mut unmixer = Unmixer::new(excerpt, excerpt.window(SHORT_SECONDS, SHORT_WINDOWS));
    unmixer.fit_broadband(BROADBAND_STEPS);
    permutation::align(&mut unmixer, permutation::OVERALL_ROUNDS);
    unmixer.fit_locally(LOCAL_STEPS, Smoothing::Sixteen, outputs);
    permutation::align(&mut unmixer, permutation::OVERALL_ROUNDS);

    let ranked = count::rank(&mut unmixer);
    let sources = match wanted {
        Count::Exactly(sources) => sources,
        Count::Auto => count::count(&ranked),
    };
    unmixer.reorder(&Vec::from_iter(
        ranked.iter().map(|candidate| candidate.output),
    ));
    Ok(leakage::conclude(unmixer, sources, LEAKY_STEPS))
}
