//! The `ica` binary, used as people use it. One module a topic.
//!
//! Tests marked `#[ignore]` need the real recordings in `$ICA_DATA`; `.ci/run` turns them on.

mod batches;
mod entropy;
mod export;
mod landscape;
mod models;
mod outputs;
mod streaming;
mod support;
mod wav;
