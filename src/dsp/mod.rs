//! Signal processing on blocks: the short-time transform, spectra and filters.

pub mod delay;
pub mod filter;
pub mod octaves;
pub mod prediction;
pub mod spectrum;
pub mod stft;
pub mod welch;
pub mod windows;
