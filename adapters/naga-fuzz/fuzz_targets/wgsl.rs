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
/// Random bytes stand in for libFuzzer's, which shows what its feedback is worth.
static IS_BLIND: LazyLock<bool> = LazyLock::new(|| std::env::var_os("WARPCHECK_BLIND").is_some());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let random = IS_BLIND.then(|| Vec::from_iter((0..4096).map(|_| fastrand::u8(..))));
    let bytes = random.as_deref().unwrap_or(bytes);
    let Some(symptom) = TESTER.symptom(bytes).expect("the tester works") else { return };
    let mut seen = SEEN.lock().expect("nothing panics under the lock");
    if seen.insert(symptom)
        && let Err(error) = TESTER.check_bytes(bytes)
    {
        let bug = error.bug().expect("the tester works");
        let folder = format!("findings/{}-{}", std::process::id(), seen.len());
        bug.save(&folder).expect("the folder can be written");
        eprintln!("found: {}\n  in {folder}", bug.title());
    }
});
