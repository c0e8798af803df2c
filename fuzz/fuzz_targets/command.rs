//! An outside compiler keeps the results of any program.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpcheck_fuzz::check_on("spirv-opt:-O", bytes);
});
