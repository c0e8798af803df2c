//! Any program is written in each shading language, or refused.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use warpcheck_harness::property::source::source_is_well_formed;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpcheck_fuzz::holds(source_is_well_formed(&mut Unstructured::new(bytes)));
});
