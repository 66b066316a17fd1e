//! The working memory of a linear fit.

use super::{Algorithm, Options, jade};
use crate::methods::{Count, FitError, Problem};

/// Refuses a fit of this `rank` that would pass the limit. Until the rank is known, it is refused
/// only if even one source would.
pub fn check(problem: &Problem, options: &Options, rank: Option<usize>) -> Result<(), FitError> {
    let channels = problem.signals.channels();
    let afford = |rank: usize| {
        let sources = match options.sources {
            Some(Count::Exactly(count)) => count.min(channels),
            _ => rank,
        };
        problem.afford(|frames| bytes(options.algorithm, channels, sources, frames))
    };
    // More channels than any fit takes have an error of their own.
    if channels > super::prepare::MAX_CHANNELS {
        return Ok(());
    }
    afford(rank.unwrap_or(1)).or_else(|_| afford(rank.unwrap_or(channels)))
}

fn bytes(algorithm: Algorithm, channels: usize, sources: usize, frames: usize) -> usize {
    let step = frames / (256 * channels).max(16_384);
    let subset = 4 * channels * if step < 3 { frames } else { frames / step };
    // Excerpts and tiles of each signal, then matrices and the partial totals of each run.
    let whitening = channels * (4 * (2 * frames).min(16_000) + 150 * channels);
    let solving = sources * (4 * frames.min(14_000) + 48 * sources);
    let own = match algorithm {
        Algorithm::FastIca | Algorithm::Infomax => 0,
        Algorithm::Entropy => 20_000 * sources,
        Algorithm::Sobi => 768 * sources * sources,
        Algorithm::Jade => jade::memory(sources),
    };
    subset + whitening + solving + own
}
