//! Recordings that may span several files, read and written back.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ica::fuzzing::files(bytes));
