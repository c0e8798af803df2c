//! Each pass keeps a program's results.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use warpcheck_harness::property::passes::{draw_pass, pass_keeps_behaviour};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let entropy = &mut Unstructured::new(bytes);
    warpcheck_fuzz::holds(pass_keeps_behaviour(draw_pass(entropy), entropy));
});
