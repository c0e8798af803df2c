//! Gradients match finite differences.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use warpcheck_harness::property::gradients::{gradient_matches_differences, on_oracle};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpcheck_fuzz::holds(gradient_matches_differences(&mut Unstructured::new(bytes), &on_oracle));
});
