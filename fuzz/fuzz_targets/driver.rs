//! A Vulkan driver gives the oracle's results.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpcheck_fuzz::check_on("vulkan", bytes);
});
