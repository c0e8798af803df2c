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
    assert_has(&folder.text("base.csv"), &["\nc.amber,Missing\n", "\ndeep/b.amber,Fail\n"]);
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

/// A test that needs no tool, and passes if `expected` is 3.
fn storing(expected: u32) -> String {
    format!(
        "wir 1\nglobal d: [i32] read_write 0:0\nkernel main size(1, 1, 1) {{\n d[0] = add(d[0], 2)\n}}\n\
         buffer d = u32 [1]\npipeline p = main {{\n storage 0:0 = d\n}}\ndispatch p 1, 1, 1\n\
         expect d == u32 [{expected}]\n"
    )
}

#[test]
fn nothing_that_looks_like_a_test_is_passed_over() {
    let folder = Folder::new();
    folder.write("suite/BAD.WIR", storing(0));
    folder.write("suite/BAD.AMBER", reversing("0"));
    let suite = folder.0.path().join("suite");
    rustix::fs::mkfifoat(rustix::fs::CWD, suite.join("pipe.wir"), rustix::fs::Mode::RWXU).unwrap();
    for (link, to) in [("gone.wir", "nowhere"), ("notes", "nowhere"), ("circle", ".")] {
        std::os::unix::fs::symlink(to, suite.join(link)).unwrap();
    }
    let lines =
        ["fail: BAD.WIR", "fail: BAD.AMBER", "error: pipe.wir", "error: gone.wir", "4 tests"];
    assert_has(&folder.run(1, "conform suite"), &lines);
}

#[test]
fn a_line_is_about_one_of_two_namesakes() {
    let folder = Folder::new();
    folder.write("suite/a.wir", storing(0));
    folder.write("suite/sub/a.wir", storing(0));
    folder.write("base.csv", "a.wir,Fail\n");
    for paths in ["suite", "suite/sub", "suite/sub/a.wir", "."] {
        folder.run(1, &format!("conform {paths} --baseline base.csv"));
    }
    folder.run(0, "conform suite/a.wir --baseline base.csv");
    folder.run(0, "conform suite/sub --baseline base.csv --update-baseline");
    folder.run(0, "conform suite --baseline base.csv --strict");
    folder.write("suite/sub/a.wir", storing(3));
    folder.run(0, "conform suite --baseline base.csv --update-baseline");
    assert_eq!(folder.text("base.csv"), "a.wir,Fail\n");
}
