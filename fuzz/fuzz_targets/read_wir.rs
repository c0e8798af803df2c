//! The `.wir` reader takes or refuses any bytes.

#![no_main]

use warpcheck_harness::property::readers::wir_reads_back;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpcheck_fuzz::holds(wir_reads_back(bytes));
});
