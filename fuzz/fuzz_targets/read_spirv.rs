//! The SPIR-V front end and the oracle take or refuse any bytes.

#![no_main]

use warpcheck_harness::property::readers::spirv_is_survived;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpcheck_fuzz::holds(spirv_is_survived(bytes));
});
