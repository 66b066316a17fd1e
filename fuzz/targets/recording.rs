//! Recordings in every format, told apart by their content.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ica::fuzzing::recording(bytes));
