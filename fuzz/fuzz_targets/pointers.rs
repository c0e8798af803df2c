//! Lowering pointers keeps a program's results.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use warpcheck_harness::property::backend::pointer_lowering_keeps_behaviour;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpcheck_fuzz::holds(pointer_lowering_keeps_behaviour(&mut Unstructured::new(bytes)));
});
