//! Signal processing on blocks: the short-time transform, spectra and filters.

pub mod delay;
pub mod filter;
pub mod prediction;
pub mod stft;
pub mod welch;
