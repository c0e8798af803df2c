//! What the cargo-fuzz targets share. The properties themselves are in `warpcheck_harness::property`.

use std::cell::RefCell;
use std::error::Error;
use std::path::Path;

use warpcheck_harness::property::pipeline::{Checked, Checker, Counterexample};
use warpcheck_harness::{KnownBugs, RunLimits, Target};

const KNOWN: &str = "WARPCHECK_KNOWN";

thread_local! {
    static CHECKER: RefCell<Option<Checker>> = const { RefCell::new(None) };
}

/// Stops the fuzzer if a property does not hold.
pub fn holds<T>(outcome: Result<T, String>) {
    if let Err(problem) = outcome {
        panic!("{problem}");
    }
}

fn open(name: &str) -> Result<Checker, Box<dyn Error>> {
    let mut checker = Checker::new(Target::open(&name.parse()?, &RunLimits::default())?);
    if let Some(path) = std::env::var_os(KNOWN) {
        checker.know(KnownBugs::read(Path::new(&path))?);
    }
    checker.back_off()?;
    Ok(checker)
}

/// What goes wrong on the target `name`, unless that is known.
fn new_failure(name: &str, bytes: &[u8]) -> Result<Option<Box<Counterexample>>, Box<dyn Error>> {
    CHECKER.with_borrow_mut(|checker| {
        let checker = match checker {
            Some(checker) => checker,
            None => checker.insert(open(name)?),
        };
        Ok(match checker.check(bytes)? {
            Checked::Failed(failed) if !checker.is_known(&failed)? => Some(failed),
            _ => None,
        })
    })
}

/// Checks the program that `bytes` stand for on the target in `WARPCHECK_TARGET`, or else on `default`.
/// Bugs in the file that `WARPCHECK_KNOWN` names do not stop the fuzzer.
pub fn check_on(default: &str, bytes: &[u8]) {
    let name = std::env::var("WARPCHECK_TARGET").unwrap_or_else(|_| default.to_owned());
    match new_failure(&name, bytes) {
        Ok(None) => {}
        Ok(Some(failed)) => {
            let known = std::env::var(KNOWN).map(|path| format!(" --known '{path}'"));
            let flags = format!("--target '{name}'{}", known.unwrap_or_default());
            panic!("{failed:?}\nTo reduce it: warpcheck reduce --artifact FILE {flags}");
        }
        Err(error) => {
            eprintln!("cannot use the target {name}: {error}");
            std::process::exit(2)
        }
    }
}
