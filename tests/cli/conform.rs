//! `conform`: which tests it finds, and what it makes of their results.

use std::fs;
use std::path::Path;

use crate::common::{Folder, assert_has, reversing};
use crate::report::assert_reports;

#[test]
fn a_baseline_tells_new_failures_from_old() {
    let folder = Folder::new();
    folder.write("suite/a.amber", reversing("3 2 1 0"));
    folder.write("suite/deep/b.amber", reversing("0"));
    folder.write("suite/c.amber", "#!amber\nACCELERATION_STRUCTURE a");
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
fn a_crash_that_does_not_repeat_fails_the_run_and_says_how_often() {
    let folder = Folder::new();
    folder.write("suite/a.wir", storing(3));
    let once = r#"[ -e "$0.ran" ] || { touch "$0.ran"; kill -SEGV $$; }; cp "$1" "$2""#;
    let target = folder.tool("once.sh", once);
    let printed = folder.run(1, &format!("conform suite --target {target} --out out"));
    assert_has(&printed, &["crash (intermittent: failed in 1 of 5 runs): a.wir"]);
    assert_reports(&folder, "out", 1, &["failed in 1 of 5 runs"]);
}

#[test]
fn a_run_without_a_test_has_no_verdict() {
    let folder = Folder::new();
    folder.write("suite/a.wir", storing(3));
    folder.write("empty/notes.txt", "");
    folder.write("base.csv", "# It hangs the machine.\na.wir,Skip\n");
    let before = folder.bytes("base.csv");
    folder.run(3, "conform empty");
    folder.run(3, "conform suite --shard 2/2");
    folder.run(3, "conform suite --baseline base.csv --strict --out out");
    assert_reports(&folder, "out", 3, &["nothing was checked"]);
    folder.run(3, "conform suite --baseline base.csv --update-baseline");
    assert_eq!(folder.bytes("base.csv"), before);
}

#[test]
fn the_reports_say_what_the_exit_status_says() {
    let folder = Folder::new();
    folder.write("suite/a.wir", storing(3));
    folder.write("suite/b, \"quoted\".wir", storing(0));
    folder.write("base.csv", "a.wir,Fail\n");
    folder.run(0, "conform suite/a.wir --baseline base.csv --out lenient");
    assert_reports(&folder, "lenient", 0, &[]);
    folder.run(1, "conform suite/a.wir --baseline base.csv --strict --out strict");
    assert_reports(&folder, "strict", 1, &["unexpected pass"]);
    folder.run(1, "report strict lenient --out merged");
    assert_reports(&folder, "merged", 1, &["outdated baseline"]);
    folder.run(0, "conform suite --baseline base.csv --update-baseline --strict --out updated");
    assert_reports(&folder, "updated", 0, &[]);
    folder.run(0, "conform suite --baseline base.csv --strict");
}

#[test]
fn a_broken_set_up_leaves_the_baseline_alone() {
    let folder = Folder::new();
    folder.write("suite/a.wir", storing(3));
    folder.write("suite/b.wir", storing(3));
    folder.write("suite/c.amber", reversing("0"));
    folder.write("suite/d.amber", "BUFFER b DATA_TYPE uint8 DATA 1 END\nEXPECT b IDX 0 EQ 1");
    folder.write("base.csv", "c.amber,Fail\n");
    let update = "conform suite -j1 --baseline base.csv --update-baseline";
    let stops = r#"[ -e "$0.ran" ] && exit 1; touch "$0.ran"; cp "$1" "$2""#;
    let scripts = [(3, "exit 1"), (2, "kill -SEGV $$"), (2, r#"echo junk >"$2""#), (3, stops)];
    for (status, script) in scripts {
        let target = folder.tool("tool.sh", script);
        let printed = folder.run(status, &format!("{update} --target {target}"));
        assert_has(&printed, &["the set-up is broken", "left as it was"]);
    }
    let no_tools = [("PATH", "/nonexistent")];
    assert_has(&folder.run_with(2, update, &no_tools), &["glslangValidator is not on PATH"]);
    assert_eq!(folder.text("base.csv"), "c.amber,Fail\n");
    folder.run_with(2, "conform suite --baseline base.csv --strict --out out", &no_tools);
    assert_reports(&folder, "out", 2, &["the set-up is broken"]);

    folder.write("suite/invalid.amber", "#!amber\nNONSENSE");
    folder.run(0, update);
    assert_has(&folder.text("base.csv"), &["\ninvalid.amber,Fail\n"]);
}

#[test]
fn a_test_that_was_recorded_as_missing_is_still_tried() {
    let folder = Folder::new();
    folder.write("suite/a.wir", storing(3));
    folder.write("suite/wide.wir", storing(0).replace("add(", "sub("));
    let narrow = folder.tool("narrow.sh", r#"! spirv-dis "$1" | grep -q OpISub && cp "$1" "$2""#);
    folder
        .run(0, &format!("conform suite --baseline base.csv --update-baseline --target {narrow}"));
    folder.run(0, &format!("conform suite --baseline base.csv --strict --target {narrow}"));
    assert_has(&folder.run(1, "conform suite --baseline base.csv"), &["(new failure): wide.wir"]);
    folder.write("base.csv", folder.text("base.csv").replace("Missing", "Skip"));
    folder.run(0, "conform suite --baseline base.csv --strict");
}

#[test]
#[ignore = "needs WARPCHECK_CONFORMANCE_DIR"]
fn the_oracle_passes_public_tests() {
    let suite = std::env::var_os("WARPCHECK_CONFORMANCE_DIR").expect("a folder of public tests");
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
