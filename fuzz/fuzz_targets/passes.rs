//! Each pass keeps a program's results.

#![no_main]

use libfuzzer_sys::arbitrary::Unstructured;
use warpcheck_compiler::passes::Pass;
use warpcheck_harness::property::passes::pass_keeps_behaviour;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut entropy = Unstructured::new(bytes);
    if let Ok(&pass) = entropy.choose(Pass::ALL) {
        warpcheck_fuzz::holds(pass_keeps_behaviour(pass, &mut entropy));
    }
});
