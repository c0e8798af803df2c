//! Structurizing keeps the results of any graph.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use warpcheck_harness::property::graphs::{draw, structurize_keeps_behaviour};
use warpcheck_ir::device::DeviceProfile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let case = draw(&mut Unstructured::new(bytes));
    warpcheck_fuzz::holds(structurize_keeps_behaviour(&case, &DeviceProfile::full()));
});
