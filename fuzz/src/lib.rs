//! What the cargo-fuzz targets share. The properties themselves are in `warpcheck_harness::property`.

use std::cell::RefCell;

use libfuzzer_sys::arbitrary::Unstructured;
use warpcheck_harness::property::pipeline::{Checked, Checker};
use warpcheck_harness::{RunLimits, Target};

thread_local! {
    static CHECKER: RefCell<Option<Checker>> = const { RefCell::new(None) };
}

/// Stops the fuzzer if a property does not hold.
pub fn holds<T>(outcome: Result<T, String>) {
    if let Err(problem) = outcome {
        panic!("{problem}");
    }
}

fn open(name: &str) -> Checker {
    let spec = name.parse().unwrap_or_else(|error| give_up(name, &error));
    let target =
        Target::open(&spec, &RunLimits::default()).unwrap_or_else(|error| give_up(name, &error));
    let mut checker = Checker::new(target);
    checker.back_off().unwrap_or_else(|error| give_up(name, &error));
    checker
}

fn give_up(target: &str, error: &dyn std::fmt::Display) -> ! {
    eprintln!("cannot use the target {target}: {error}");
    std::process::exit(2)
}

/// Checks the program that `bytes` stand for on the target in `WARPCHECK_TARGET`, or else on `default`.
pub fn check_on(default: &str, bytes: &[u8]) {
    let name = std::env::var("WARPCHECK_TARGET").unwrap_or_else(|_| default.to_owned());
    let checked = CHECKER.with_borrow_mut(|checker| {
        checker.get_or_insert_with(|| open(&name)).check(&mut Unstructured::new(bytes))
    });
    if let Checked::Failed(counterexample) = checked.unwrap_or_else(|error| give_up(&name, &error))
    {
        panic!(
            "{counterexample:?}\nTo reduce it: warpcheck reduce --artifact FILE --target '{name}'"
        );
    }
}
