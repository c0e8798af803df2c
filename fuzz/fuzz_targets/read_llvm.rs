//! The LLVM front end takes or refuses any bytes.

#![no_main]

use warpcheck_harness::property::readers::llvm_gives_valid_ir;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpcheck_fuzz::holds(llvm_gives_valid_ir(bytes));
});
