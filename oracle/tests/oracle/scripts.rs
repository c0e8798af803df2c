//! Scripts that bring their own expectations.

use std::path::Path;

use warpcheck_oracle::{Mode, run_spirv};

use crate::{corpus, files, options};

/// Why a script does not pass. `Err` is a wrong value, and `Ok(Some(_))` is no verdict.
fn judge(path: &Path) -> Result<Option<String>, String> {
    let script = match warpcheck_script::read(path) {
        Ok(script) => script,
        Err(error) => return Ok(Some(format!("unreadable: {error}"))),
    };
    let execution = match run_spirv(&script.case, &options(Mode::Conforming)).finished() {
        Ok(execution) => execution,
        Err(stop) => return Ok(Some(stop.to_string())),
    };
    match (script.case.launch.unmet(execution.contents()).first(), execution.poison()) {
        (None, _) => Ok(None),
        (Some(_), Some(poison)) => Ok(Some(poison.to_string())),
        (Some(unmet), None) => Err(unmet.to_string()),
    }
}

#[test]
fn the_bug_report_cases_give_their_values() {
    for path in files(&corpus("cases"), &["amber"]) {
        // Older releases of glslang compile this one to invalid SPIR-V.
        if !path.ends_with("ternary-struct-layouts.amber") {
            assert_eq!(judge(&path), Ok(None), "{}", path.display());
        }
    }
}

#[test]
#[ignore = "needs WARPCHECK_CONFORMANCE_DIR"]
fn no_conformance_test_gets_a_wrong_value() {
    let folder = std::env::var_os("WARPCHECK_CONFORMANCE_DIR").expect("a folder of public tests");
    let (mut passed, mut wrong) = (0, Vec::new());
    let paths = files(Path::new(&folder), &["amber", "shader_test"]);
    for path in &paths {
        match judge(path) {
            Ok(None) => passed += 1,
            Ok(Some(reason)) => eprintln!("{}: {reason}", path.display()),
            Err(unmet) => wrong.push(format!("{}: {unmet}", path.display())),
        }
    }
    eprintln!("{passed} of {} pass", paths.len());
    assert!(wrong.is_empty(), "{wrong:#?}");
    assert!(passed > 0);
}
