//! The `ica` binary, used as people use it. One module a topic.
//!
//! Tests marked `#[ignore]` need the real recordings in `$ICA_DATA`; `.ci/run` turns them on.

#[path = "../../examples/fixtures/acoustics.rs"]
mod acoustics;
mod batches;
mod channels;
mod choice;
mod clean;
mod clean_files;
mod codecs;
mod conversions;
mod distortion;
mod edf;
mod eeg;
mod entropy;
mod export;
mod faults;
mod guides;
mod inputs;
mod inspect;
mod lab;
mod lab_real;
mod landscape;
mod linear;
mod manuals;
mod memory;
mod models;
mod moving;
mod noisy;
mod npy;
mod outputs;
mod podcast;
mod report;
mod room;
mod saved;
mod screening;
mod sparse;
mod streaming;
mod support;
mod tables;
mod trust;
mod wav;
