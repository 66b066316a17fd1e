//! From options to the method that they name, or that suits the recording.

mod convolutive;

use self::convolutive::is_convolutive;
use super::finish::finish;
use super::linear::{self, Algorithm};
use super::reduction::{self, Reduction};
use super::sparse::{self, cluster_mlp};
use super::track::track;
use super::{
    Count, FitError, Method, Options, Outcome, Problem, memory, noisy, post_nonlinear, room,
};
use crate::engine::Approach;
use crate::model::Model;
use crate::preprocess::Highpass;
use crate::recording::{Block, Description, Finding, Signals, Spans};

/// Memory grows with the square of the channels, and time with the cube.
const MAX_CHANNELS: usize = 1024;
/// With fewer frames than this for each channel, not even the covariance can be estimated.
const FEWEST_FRAMES_A_CHANNEL: usize = 5;

/// Whether there are more channels than a fit takes as they are, or than `frames` can show.
pub fn is_wide(channels: usize, frames: usize) -> bool {
    channels > MAX_CHANNELS || frames < FEWEST_FRAMES_A_CHANNEL * channels
}

/// The strongest components of a wide `recording`, if `options` ask a linear method for few enough
/// sources that its `valid` frames can show them.
pub fn reduce(
    recording: &dyn Signals,
    valid: &Spans,
    options: &Options,
    max_memory: u64,
) -> Result<Option<Reduction>, FitError> {
    let (channels, frames) = (recording.channels(), valid.frames() as usize);
    let Some(Count::Exactly(sources)) = options.sources else {
        return Ok(None);
    };
    let size = sources.saturating_add(reduction::SPARE);
    if !is_wide(channels, frames)
        || !is_linear(options.method)
        || options.post_nonlinear
        || size >= channels
        || is_wide(size, frames)
    {
        return Ok(None);
    }
    // Each of two threads holds a block's bytes and two copies of it.
    let block = frames.min(Block::usual_frames(channels));
    let bytes = |frames: usize| channels * (40 * block + 64 * size) + 4 * size * frames;
    memory::afford(bytes, [recording.frames(); 2], max_memory)?;
    Ok(Some(Reduction::new(recording, valid, sources)?))
}

fn is_linear(method: Method) -> bool {
    use Method::*;
    !matches!(method, Room | Noisy | Sparse | ClusterMlp)
}

/// Refuses a shape that no method can fit, or that screening has not the memory for. Of
/// `all` valid frames, memory leaves `frames` to fit.
pub fn admit(
    channels: usize,
    [frames, all]: [usize; 2],
    options: &Options,
    max_memory: u64,
) -> Result<(), FitError> {
    let (needed, most) = (FEWEST_FRAMES_A_CHANNEL * channels, MAX_CHANNELS);
    match channels {
        1 => Err(FitError::OneChannel),
        _ if channels > most => Err(FitError::TooManyChannels { channels, most }),
        _ if frames < needed => Err(FitError::TooFewSamples {
            frames,
            channels,
            needed,
        }),
        _ => {
            let stated = linear_options(options, algorithm(options.method));
            linear::memory::check(channels, [frames, all], &stated, None, max_memory)
        }
    }
}

/// The filter that `options` ask of screening. Only linear mixing survives one.
pub fn highpass(options: &Options, sample_rate: Option<f64>) -> Result<Highpass, FitError> {
    match (options.highpass, sample_rate) {
        (None, _) if is_linear(options.method) && !options.is_for_room() => Ok(Highpass::Auto),
        (None | Some(0.0), _) => Ok(Highpass::Off),
        (Some(hertz), Some(rate)) if hertz < rate / 2.0 => Ok(Highpass::At(hertz / rate)),
        (_, Some(rate)) => Err(FitError::CutoffTooHigh {
            nyquist: rate / 2.0,
        }),
        (_, None) => Err(FitError::NoSampleRate {
            needed_by: "a high-pass cutoff",
        }),
    }
}

/// Fits a model to a recording of this `description`, or to its `reduction`.
pub fn fit(
    problem: &Problem,
    options: &Options,
    description: &Description,
    reduction: Option<&Reduction>,
) -> Result<Model, FitError> {
    let problem = &Problem {
        reduction,
        audio: problem.audio && reduction.is_none(),
        ..*problem
    };
    let (method, outcome) = solve(problem, options)?;
    let outcome = track(problem, options, method, outcome)?;
    let mut model = finish(
        problem,
        &method.to_string(),
        outcome,
        options.scale,
        description,
    )?;
    if let Some(reduction) = reduction {
        reduction.expand(&mut model);
        let (channels, frames) = (problem.names.len(), problem.signals.frames());
        model.add_findings([Finding::Wide { channels, frames }]);
    }
    Ok(model)
}

/// The outcome of the method that `options` name or that suits the recording, and that method.
pub(super) fn solve(problem: &Problem, options: &Options) -> Result<(Method, Outcome), FitError> {
    let (method, choice) = choose(problem, options)?;
    options.check_for(method)?;
    let unmix = |frames: &Block| {
        Ok(linear::unmix(frames, frames.channels(), options.seed)?
            .unmixing
            .0)
    };
    let linear = |algorithm| {
        let stated = linear_options(options, algorithm);
        if !options.post_nonlinear {
            return linear::fit(problem, &stated);
        }
        let Some(learned) = post_nonlinear::fit(problem, options, &unmix)? else {
            let mut outcome = linear::fit(problem, &stated)?;
            outcome.findings.push(Finding::Undistorted);
            return Ok(outcome);
        };
        // The curves are learned together with a matrix, by symmetric entropy minimisation.
        if algorithm == Algorithm::Entropy && options.approach == Approach::Symmetric {
            return Ok(learned);
        }
        let sources = Some(Count::Exactly(learned.loadings.ncols()));
        let stated = linear::Options { sources, ..stated };
        post_nonlinear::refit(problem, learned, |problem| linear::fit(problem, &stated))
    };
    let mut outcome = match method {
        Method::Room => room::fit(problem, options),
        Method::Noisy => noisy::fit(problem, options, &unmix),
        Method::Sparse | Method::ClusterMlp if is_convolutive(problem)? => {
            Err(FitError::Convolutive)
        }
        Method::Sparse => sparse::fit(problem, options),
        Method::ClusterMlp => cluster_mlp::fit(problem, options),
        _ => linear(algorithm(method)),
    }?;
    // The room method has its own words for microphones.
    let channels = (method != Method::Room && problem.reduction.is_none())
        .then(|| problem.screened.channel_findings(problem.names));
    outcome.findings.splice(
        0..0,
        choice.into_iter().chain(channels.into_iter().flatten()),
    );
    Ok((method, outcome))
}

/// The method to use, and a note saying why if that was left open.
fn choose(problem: &Problem, options: &Options) -> Result<(Method, Option<Finding>), FitError> {
    let channels = problem.signals.channels();
    Ok(if options.method != Method::Auto {
        (options.method, None)
    } else if options.is_for_room() {
        (Method::Room, None)
    } else if matches!(options.sources, Some(Count::Exactly(count)) if count > channels) {
        (Method::Sparse, Some(Finding::ChoseSparse))
    } else if !options.post_nonlinear && is_convolutive(problem)? {
        (Method::Room, Some(Finding::ChoseRoom))
    } else {
        (Method::Entropy, Some(Finding::ChoseEntropy))
    })
}

/// The linear method that `method` is, or starts from.
fn algorithm(method: Method) -> Algorithm {
    match method {
        Method::Fastica => Algorithm::FastIca,
        Method::Infomax => Algorithm::Infomax,
        Method::Jade => Algorithm::Jade,
        Method::Sobi => Algorithm::Sobi,
        _ => Algorithm::Entropy,
    }
}

fn linear_options(options: &Options, algorithm: Algorithm) -> linear::Options {
    linear::Options {
        algorithm,
        sources: options.sources,
        approach: options.approach,
        nonlinearity: options.nonlinearity,
        max_iterations: options.max_iterations,
        tolerance: options.tolerance,
        seed: options.seed,
        scattered: false,
    }
}
