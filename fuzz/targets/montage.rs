//! Files of electrode positions.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ica::fuzzing::montage(bytes));
