//! Blind source separation.
//!
//! The library's public part is [`engine`]: FastICA without the standard library or an
//! allocator. Everything else serves the `ica` command and needs the `cli` feature.

#![cfg_attr(not(any(feature = "cli", test)), no_std)]

pub mod engine;

// Imports run one way, from the top of this list to the bottom and on to `engine`.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(feature = "cli")]
mod formats;
#[cfg(feature = "cli")]
mod methods;
#[cfg(feature = "cli")]
mod report;

#[cfg(feature = "cli")]
mod entropy;
#[cfg(feature = "cli")]
mod model;

#[cfg(feature = "cli")]
mod recording;
