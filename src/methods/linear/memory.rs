//! The working memory of a linear fit.

use super::{Algorithm, Options, jade};
use crate::methods::{Count, FitError, memory};

/// Refuses a fit of this `rank` that would pass the limit. Until the rank is known, it is refused
/// only if even one source would.
pub fn check(
    channels: usize,
    frames: [usize; 2],
    options: &Options,
    rank: Option<usize>,
    limit: u64,
) -> Result<(), FitError> {
    let afford = |rank: usize| {
        let sources = match options.sources {
            Some(Count::Exactly(count)) => count.min(channels),
            _ => rank,
        };
        memory::afford(
            |frames| bytes(options.algorithm, channels, sources, frames),
            frames,
            limit,
        )
    };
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
