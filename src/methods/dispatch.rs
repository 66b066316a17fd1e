//! From options to the method that they name, or that suits the recording.

use super::finish::finish;
use super::linear::{self, Algorithm, Highpass};
use super::sparse::{self, cluster_mlp};
use super::{Count, FitError, Method, Options, Problem, noisy, post_nonlinear, room};
use crate::model::Model;
use crate::numeric::bhhh::Limits;
use crate::recording::Finding;

/// Fits a model. `named_channels` says whether the problem's names come from the recording.
pub fn fit(
    problem: &Problem,
    options: &Options,
    named_channels: bool,
    max_memory: u64,
) -> Result<Model, FitError> {
    let (method, choice) = choose(problem, options)?;
    options.check_for(method)?;
    let &Options {
        post_nonlinear,
        seed,
        ..
    } = options;
    let sources = options.sources.unwrap_or(Count::Auto);
    let limits = Limits::new(options.max_iterations, options.tolerance);
    let linear = |algorithm| match post_nonlinear {
        true => post_nonlinear::fit(problem, &linear_options(options, algorithm)),
        false => linear::fit(problem, &linear_options(options, algorithm)),
    };
    let mut outcome = match method {
        Method::Auto | Method::Entropy => linear(Algorithm::Entropy),
        Method::Fastica => linear(Algorithm::FastIca),
        Method::Infomax => linear(Algorithm::Infomax),
        Method::Jade => linear(Algorithm::Jade),
        Method::Sobi => linear(Algorithm::Sobi),
        Method::Room => room::fit(
            problem,
            &room::Options {
                sources,
                max_memory,
            },
        ),
        Method::Noisy => noisy::fit(
            problem,
            &noisy::Options {
                sources,
                limits,
                seed,
            },
        ),
        Method::Sparse => sparse::fit(
            problem,
            &sparse::Options {
                sources,
                post_nonlinear,
                limits,
            },
        ),
        Method::ClusterMlp => cluster_mlp::fit(problem, &cluster_mlp::Options { sources, limits }),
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
    } else if !options.post_nonlinear && room::has_delays(problem)? {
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
