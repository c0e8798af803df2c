//! The script readers take or refuse any bytes.

#![no_main]

use std::path::Path;
use warpcheck_harness::property::readers::script_gives_valid_launch;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpcheck_fuzz::holds(script_gives_valid_launch(bytes, Path::new(env!("CARGO_MANIFEST_DIR"))));
});
