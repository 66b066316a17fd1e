//! The `ica` binary, used as people use it. One module a topic.
//!
//! Tests marked `#[ignore]` need the real recordings in `$ICA_DATA`; `.ci/run` turns them on.

mod batches;
mod edf;
mod entropy;
mod export;
mod inspect;
mod landscape;
mod models;
mod npy;
mod outputs;
mod streaming;
mod support;
mod tables;
mod wav;
