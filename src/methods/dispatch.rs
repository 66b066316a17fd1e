//! From options to the method that they name, or that suits the recording.

mod delays;

use self::delays::has_delays;
use super::finish::finish;
use super::linear::{self, Algorithm, Highpass};
use super::sparse::{self, cluster_mlp};
use super::{Count, FitError, Method, Options, Problem, noisy, post_nonlinear, room};
use crate::engine::Approach;
use crate::model::Model;
use crate::recording::{Block, Finding};

/// Fits a model. `named_channels` says whether the problem's names come from the recording.
pub fn fit(problem: &Problem, options: &Options, named_channels: bool) -> Result<Model, FitError> {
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
        let (sources, highpass) = (
            Some(Count::Exactly(learned.loadings.ncols())),
            Highpass::Off,
        );
        let stated = linear::Options {
            sources,
            highpass,
            ..stated
        };
        post_nonlinear::refit(problem, learned, |problem| linear::fit(problem, &stated))
    };
    let mut outcome = match method {
        Method::Auto | Method::Entropy => linear(Algorithm::Entropy),
        Method::Fastica => linear(Algorithm::FastIca),
        Method::Infomax => linear(Algorithm::Infomax),
        Method::Jade => linear(Algorithm::Jade),
        Method::Sobi => linear(Algorithm::Sobi),
        Method::Room => room::fit(problem, options),
        Method::Noisy => noisy::fit(problem, options, &unmix),
        Method::Sparse | Method::ClusterMlp if has_delays(problem)? => Err(FitError::Convolutive),
        Method::Sparse => sparse::fit(problem, options),
        Method::ClusterMlp => cluster_mlp::fit(problem, options),
    }?;
    outcome.findings.splice(0..0, choice);
    finish(
        problem,
        &method.to_string(),
        outcome,
        options.scale,
        named_channels,
    )
}

/// The method to use, and a note saying why if that was left open.
fn choose(problem: &Problem, options: &Options) -> Result<(Method, Option<Finding>), FitError> {
    let channels = problem.signals.channels();
    Ok(if options.method != Method::Auto {
        (options.method, None)
    } else if matches!(options.sources, Some(Count::Exactly(count)) if count > channels) {
        (Method::Sparse, Some(Finding::ChoseSparse))
    } else if !options.post_nonlinear && has_delays(problem)? {
        (Method::Room, Some(Finding::ChoseRoom))
    } else {
        (Method::Entropy, Some(Finding::ChoseEntropy))
    })
}

fn linear_options(options: &Options, algorithm: Algorithm) -> linear::Options {
    linear::Options {
        algorithm,
        sources: options.sources,
        highpass: match options.highpass {
            None => Highpass::Auto,
            Some(0.0) => Highpass::Off,
            Some(hertz) => Highpass::Hertz(hertz),
        },
        approach: options.approach,
        nonlinearity: options.nonlinearity,
        max_iterations: options.max_iterations,
        tolerance: options.tolerance,
        seed: options.seed,
    }
}
