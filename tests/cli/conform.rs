//! `conform`: which tests it finds, and what it makes of their results.

use std::fs;
use std::path::Path;

use crate::common::{Folder, assert_has, reversing};

#[test]
fn a_baseline_tells_new_failures_from_old() {
    let folder = Folder::new();
    folder.write("suite/a.amber", reversing("3 2 1 0"));
    folder.write("suite/deep/b.amber", reversing("0"));
    folder.write("suite/c.amber", "#!amber\nIMAGE i");
    folder.run(1, "conform suite");
    folder.run(0, "conform suite --baseline base.csv --update-baseline");
    assert_has(&folder.text("base.csv"), &["\nc.amber,Skip\n", "\ndeep/b.amber,Fail\n"]);
    folder.run(0, "conform suite --baseline base.csv --strict");
    folder.run(0, "conform suite/deep --baseline base.csv");

    folder.write("suite/deep/b.amber", reversing("3"));
    assert_has(
        &folder.run(0, "conform suite --baseline base.csv"),
        &["(unexpected pass): deep/b.amber"],
    );
    folder.run(1, "conform suite --baseline base.csv --strict");
    folder.write("suite/a.amber", reversing("0"));
    assert_has(&folder.run(1, "conform suite --baseline base.csv"), &["(new failure): a.amber"]);
}

#[test]
fn a_failure_that_does_not_repeat_is_a_flake() {
    let folder = Folder::new();
    folder.write("suite/a.amber", reversing("3 2 1 0"));
    folder
        .write("once.sh", r#"[ -e "$0.ran" ] || { touch "$0.ran"; kill -SEGV $$; }; cp "$1" "$2""#);
    let target = format!("cmd:sh '{}' {{in}} {{out}}", folder.0.path().join("once.sh").display())
        .replace(' ', "~");
    assert_has(
        &folder.run(0, &format!("conform suite --target {target}")),
        &["crash (flake): a.amber"],
    );
}

#[test]
fn the_oracle_passes_public_tests() {
    let Some(suite) = std::env::var_os("WARPCHECK_CONFORMANCE_DIR") else {
        return eprintln!("WARPCHECK_CONFORMANCE_DIR is unset, so no public test is run");
    };
    let folder = Folder::new();
    std::os::unix::fs::symlink(
        Path::new(&suite).canonicalize().unwrap(),
        folder.0.path().join("suite"),
    )
    .unwrap();
    let baseline = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/baselines/oracle.csv");
    folder.write("oracle.csv", fs::read(baseline).unwrap());
    folder.run(0, "conform suite --baseline oracle.csv --shard 1/4 --out results");
    let summary = folder.summary("results");
    let tests = summary["tests"].as_array().unwrap();
    assert!(
        tests.iter().all(|test| test["status"] != "fail") && summary["checked"].as_u64() > Some(0)
    );
}
