//! Numerical tools that know nothing of recordings: vectors, robust statistics and optimisers.

pub mod bhhh;
pub mod cpu;
pub mod lanes;
pub mod lbfgs;
pub mod quantile;

/// The source of every random draw. A seed gives the same stream on every platform.
pub type Generator = rand_xoshiro::Xoshiro256PlusPlus;
