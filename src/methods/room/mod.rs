//! Convolutive mixtures: sound that reached the microphones with delays and echoes.
//!
//! In the short-time spectrum a room mixes each frequency instantaneously, but only as far as its
//! echoes fit in the window. Long windows leave too few frames to find the sources from nothing.
//! So they are found and counted at a short window, and that estimate guides fits at longer ones,
//! of which the one whose sources overlap least is kept.

mod band;
mod count;
mod excerpt;
mod leakage;
mod microphones;
mod overlap;
mod permutation;
mod unmixer;
mod windows;

use super::{Count, FitError, Options, Outcome, Problem};
use crate::model::Kind;
use crate::model::room::{Room, Smoothing};
use crate::recording::Finding;
use excerpt::Excerpt;
use unmixer::Unmixer;

/// The most channels that a room model takes.
pub const MOST_CHANNELS: usize = 8;
/// Less than this holds too few syllables to tell sources apart.
const LEAST_SECONDS: f64 = 0.5;
/// More than this improves a fit no further.
const MOST_SECONDS: f64 = 40.0;

/// What a fit holds for each sample of each channel: the sample, its spectra and powers at four
/// frames a window, and two estimates of the sources.
const BYTES_A_SAMPLE: u64 = 40;
/// The memory that a fit takes at most, where `--max-memory` allows it.
const MOST_BYTES: u64 = 160 << 20;

/// The window at which sources are found, and how many of it the excerpt must hold end to end.
const SHORT_SECONDS: f64 = 0.128;
const SHORT_WINDOWS: f64 = 16.0;

/// Steps under each model of the sources' powers, at the short window.
const BROADBAND_STEPS: usize = 16;
const LOCAL_STEPS: usize = 6;
const LEAKY_STEPS: usize = 2;

/// Sources that are well parted overlap each other one by less than this.
const CROWDED: f64 = 0.125;

/// Fits a room model.
pub fn fit(problem: &Problem, options: &Options) -> Result<Outcome, FitError> {
    let rate = check(problem)?;
    let bytes = MOST_BYTES.min(problem.max_memory / 2);
    let affordable = (bytes / BYTES_A_SAMPLE) as usize / problem.signals.channels();
    let least = 4 * least_frames(rate);
    problem.afford(|frames| memory(problem.signals.channels(), least.min(frames)))?;
    let frames = affordable.min((MOST_SECONDS * rate) as usize).max(least);
    let excerpt = Excerpt::new(problem, rate, frames)?;
    problem.progress.report("fitting", 0, Some(2));
    let short = find_sources(&excerpt, options.count())?;
    problem.progress.report("fitting", 1, Some(2));
    let (mut model, overlap, refits) = windows::choose(&excerpt, short);
    let sources = model.gains.len();

    model.mean = problem.signals.origin().to_vec();
    for (matrices, gain) in [
        (&mut model.unmixing, excerpt.gain),
        (&mut model.mixing, excerpt.gain.recip()),
    ] {
        let values = matrices
            .iter_mut()
            .flat_map(|band| bytemuck::cast_slice_mut::<_, f32>(&mut band.values));
        values.for_each(|value| *value *= gain);
    }
    let mut findings = excerpt.microphones.findings;
    let microphones = excerpt.microphones.live.len();
    if options.count() == Count::Auto && sources < microphones {
        findings.push(Finding::Heard {
            sources,
            microphones,
        });
    }
    if sources == microphones && overlap > CROWDED * (sources - 1) as f64 {
        findings.push(Finding::Overlapping { microphones });
    }
    let seconds = model.window as f64 / rate;
    findings.push(Finding::Latency { seconds });
    Ok(Outcome {
        loadings: leakage::loadings(&model.mixing).columns(0, sources).into(),
        kind: Kind::Room(model),
        converged: true,
        iterations: BROADBAND_STEPS + LOCAL_STEPS + LEAKY_STEPS + refits * windows::STEPS,
        kurtosis: None,
        separation: None,
        highpass: None,
        findings,
    })
}

/// The bytes for an excerpt so short that the windows, and so the matrices, grow with it.
fn memory(channels: usize, frames: usize) -> usize {
    channels * frames * (BYTES_A_SAMPLE as usize + 4 * channels)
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
