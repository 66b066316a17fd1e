//! The `ica` binary, used as people use it. One module a topic.
//!
//! Tests marked `#[ignore]` need the real recordings in `$ICA_DATA`; `.ci/run` turns them on.

mod support;
