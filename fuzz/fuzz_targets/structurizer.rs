//! Structurizing keeps the results of any graph.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use warpcheck_generator::{Config, Profile, generate};
use warpcheck_harness::property::graphs::structurize_keeps_behaviour;
use warpcheck_ir::device::DeviceProfile;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (mut entropy, mut config) = (Unstructured::new(bytes), Config::new(DeviceProfile::full()));
    config.profile =
        entropy.choose(&[Profile::Graph, Profile::Irreducible, Profile::MarkedGraph]).ok().copied();
    config.invocations = 64;
    warpcheck_fuzz::holds(structurize_keeps_behaviour(
        &generate(&mut entropy, &config).case,
        &config.device,
    ));
});
