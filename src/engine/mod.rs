//! FastICA without the standard library or an allocator.
//!
//! [`Ica`] works in a buffer that the caller lends it, and never copies or changes the input.
//! Signals are row-major: all samples of the first channel, then all of the second.
//!
//! ```
//! use ica::engine::{Ica, Settings};
//!
//! const FRAMES: usize = 512;
//! let square = |t: usize| if t % 32 < 16 { 1.0 } else { -1.0 };
//! let sawtooth = |t: usize| (t % 23) as f32 / 11.0 - 1.0;
//! let mut mixed = [0.0; 2 * FRAMES];
//! for t in 0..FRAMES {
//!     mixed[t] = square(t) + 0.6 * sawtooth(t);
//!     mixed[FRAMES + t] = 0.4 * square(t) - sawtooth(t);
//! }
//!
//! let mut workspace = [0.0; Ica::workspace_len(2, 2)];
//! let mut ica = Ica::new(2, 2, &mut workspace)?;
//! ica.fit(&mixed, &Settings::default())?;
//! let mut sources = [0.0; 2 * FRAMES];
//! ica.transform(&mixed, &mut sources)?;
//!
//! // One of the two sources is the square wave, at unit variance.
//! let is_square = |source: &[f32]| source.iter().all(|y| (y.abs() - 1.0).abs() < 0.1);
//! assert!(sources.chunks(FRAMES).any(is_square));
//! # Ok::<(), ica::engine::Error>(())
//! ```
//!
//! The command line runs the same iteration. What differs is only how the samples are visited:
//! here in order, there on threads.

pub(crate) mod contrast;
mod decorrelate;
pub(crate) mod eigen;
pub(crate) mod fastica;
mod ica;
mod in_order;
pub(crate) mod kernels;
mod operands;
pub(crate) mod real;
pub(crate) mod rows;
mod scalar;
pub(crate) mod sums;
pub(crate) mod whitening;

pub use contrast::Nonlinearity;
pub use fastica::{Approach, Settings};
pub use ica::{Error, Ica};
