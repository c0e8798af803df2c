//! AIR that is written and read again keeps its results.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use warpcheck_harness::property::air::air_keeps_behaviour;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpcheck_fuzz::holds(air_keeps_behaviour(&mut Unstructured::new(bytes)));
});
