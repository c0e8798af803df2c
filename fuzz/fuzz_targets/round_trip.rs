//! SPIR-V that is read and written again keeps its results.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use warpcheck_harness::property::backend::import_keeps_behaviour;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpcheck_fuzz::holds(import_keeps_behaviour(&mut Unstructured::new(bytes)));
});
