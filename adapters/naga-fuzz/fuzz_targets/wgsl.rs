//! naga keeps the results of any generated WGSL program.
//!
//! naga has bugs that a run meets within seconds, so a bug does not stop it. The first of each kind and message is
//! reduced, and saved in `findings`.

#![no_main]

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex};

use warpcheck::{Language, Tester};

static TESTER: LazyLock<Tester> = LazyLock::new(|| {
    // libFuzzer's hook would abort at a panic of naga, which the tester reports as a crash.
    drop(std::panic::take_hook());
    Tester::front_end(Language::Wgsl, warpcheck_naga_fuzz::compile).expect("spirv-val is on PATH")
});
static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(symptom) = TESTER.symptom(bytes).expect("the tester works") else { return };
    let mut seen = SEEN.lock().expect("nothing panics under the lock");
    if seen.insert(symptom)
        && let Err(error) = TESTER.check_bytes(bytes)
    {
        let bug = error.bug().expect("the tester works");
        let folder = format!("findings/{}-{}", std::process::id(), seen.len());
        bug.save(folder.as_ref()).expect("the folder can be written");
        eprintln!("found: {}\n  in {folder}", bug.title());
    }
});
