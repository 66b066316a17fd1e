//! Blind source separation: from channels that each hear several sources, to the sources.
//!
//! ```
//! # #[cfg(feature = "std")] {
//! use ica::{Choice, Options, Recording};
//!
//! // Two sensors hear a tone and a sawtooth.
//! let hear = |tone: f64, saw: f64| -> Vec<f64> {
//!     let times = (0..4000).map(f64::from);
//!     times.map(|t| tone * (0.31 * t).sin() + saw * (0.0371 * t).fract()).collect()
//! };
//! let mut recording = Recording::from_channels(&[hear(1.0, 0.6), hear(0.5, 1.0)], None)?;
//!
//! let model = ica::fit(&mut recording, &Options::default())?;
//! let sources = model.transform(&mut recording)?;
//! assert_eq!((sources.len(), sources[0].len()), (2, 4000));
//!
//! // The channels again, without the stronger source.
//! let choice = Choice { remove: vec![0], ..Choice::default() };
//! let cleaned = model.clean(&mut recording, &choice)?.output;
//! assert!(cleaned[0].iter().all(|value| (-0.05..0.65).contains(value)));
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Open or build a [`Recording`], and [`fit`] a [`Model`] as the [`Options`] say. The model
//! transforms and cleans recordings, in memory or from file to file, and can be saved and loaded.
//! What fails is an [`Error`], and what is only worth knowing is a [`Finding`]. Nothing is printed.
//!
//! | Feature | Gives |
//! |---|---|
//! | none | [`engine`]: FastICA without the standard library or an allocator |
//! | `ffi` | The engine's functions for C |
//! | `std` | The rest of this library |
//! | `cli` (default) | The `ica` command too |

#![cfg_attr(not(any(feature = "std", test)), no_std)]
// The inner layers also hold what only the command line calls. The default build checks them.
#![cfg_attr(
    all(feature = "std", not(feature = "cli")),
    allow(dead_code, unused_imports)
)]

// Under an operating system, a static library takes its panic runtime from `std`.
#[cfg(all(feature = "ffi", not(target_os = "none")))]
extern crate std;

pub mod engine;
#[cfg(any(feature = "ffi", test))]
mod ffi;

#[cfg(feature = "std")]
pub use crate::{
    engine::{Approach, Nonlinearity},
    entropy::sample::Degenerate,
    formats::{Decimal, ReadOptions, Sample},
    library::{Error, Live, Recording, entropy, fit},
    methods::{Count, FitError, Method, OptionError, Options, Scale, Setting, Track},
    model::{
        Change, Choice, Followed, Label, Model, ModelError, Provenance, Removal, Source, Treatment,
    },
    pipeline::Cleaned,
    preprocess::{Cause, ChannelState, Exclusion, Screening},
    recording::{Finding, Record, Remedy, Severity, Spans, Times},
};

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod report;

#[cfg(all(feature = "cli", any(test, fuzzing)))]
#[doc(hidden)]
pub mod fuzzing;

#[cfg(feature = "std")]
mod artefacts;
#[cfg(feature = "std")]
mod dsp;
#[cfg(feature = "std")]
mod entropy;
#[cfg(feature = "std")]
mod formats;
#[cfg(feature = "std")]
mod library;
#[cfg(feature = "std")]
mod methods;
#[cfg(feature = "std")]
mod model;
#[cfg(feature = "std")]
mod numeric;
#[cfg(feature = "std")]
mod pipeline;
#[cfg(feature = "std")]
mod preprocess;
#[cfg(feature = "std")]
mod recording;
#[cfg(feature = "std")]
mod wording;
