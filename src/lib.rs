//! Blind source separation.
//!
//! The library's public part is [`engine`]: FastICA without the standard library or an
//! allocator. The `ffi` feature wraps it for C. Everything else serves the `ica` command and needs
//! the `cli` feature.

#![cfg_attr(not(any(feature = "cli", test)), no_std)]

// Under an operating system, a static library takes its panic runtime from `std`.
#[cfg(all(feature = "ffi", not(target_os = "none")))]
extern crate std;

pub mod engine;
#[cfg(any(feature = "ffi", test))]
mod ffi;

// Imports run one way, from the top of this list to the bottom and on to `engine`.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(all(feature = "cli", any(test, fuzzing)))]
#[doc(hidden)]
pub mod fuzzing;

#[cfg(feature = "cli")]
mod artefacts;
#[cfg(feature = "cli")]
mod dsp;
#[cfg(feature = "cli")]
mod entropy;
#[cfg(feature = "cli")]
mod formats;
#[cfg(feature = "cli")]
mod methods;
#[cfg(feature = "cli")]
mod model;
#[cfg(feature = "cli")]
mod numeric;
#[cfg(feature = "cli")]
mod pipeline;
#[cfg(feature = "cli")]
mod recording;
#[cfg(feature = "cli")]
mod report;
#[cfg(feature = "cli")]
mod wording;
