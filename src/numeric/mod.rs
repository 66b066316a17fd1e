//! Numerical tools that know nothing of recordings: vectors, robust statistics and optimisers.

mod aligned;
pub mod cpu;
pub mod lbfgs;
pub mod quantile;

pub use aligned::Aligned;
