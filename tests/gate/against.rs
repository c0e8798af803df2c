//! `--against`: only what a change broke fails the run.

use crate::FEW;
use crate::common::{Folder, assert_has};

const OLD_CRASH: &str = "segfault-in-fold OpSDiv";
const MISCOMPILE: &str = "swap OpSNegate OpNot";

#[test]
fn an_old_crash_passes_the_gate_and_one_more_miscompile_fails_it() {
    let folder = Folder::new();
    let (main, same) = (folder.driver("main", &[OLD_CRASH]), folder.driver("same", &[OLD_CRASH]));
    let said = folder.run(0, &format!("fuzz --target {same} --against {main} {FEW} --out same"));
    assert_has(&said, &["inherited", "faults::fold"]);
    let count = |dir, list| folder.listed(dir, list).len();
    assert_eq!(["findings", "inherited", "fixed"].map(|list| count("same", list)), [0, 1, 0]);
    assert!(!folder.text("same/junit.xml").contains("<failure"));

    let broken = folder.driver("broken", &[OLD_CRASH, MISCOMPILE]);
    folder.run(1, &format!("fuzz --target {broken} --against {main} {FEW} --out broken"));
    assert_eq!(folder.news("broken"), "llvmpipe: wrong result with OpSNegate\n");

    folder.run(0, &format!("fuzz --target {main} --against {broken} {FEW} --out mended"));
    folder.run(0, "report mended --out merged");
    assert_eq!(["findings", "inherited", "fixed"].map(|list| count("merged", list)), [0, 1, 1]);
    for file in ["merged/report.md", "merged/report.html"] {
        assert_has(
            &folder.text(file),
            &["Inherited from the baseline", "Fixed since the baseline"],
        );
    }
}

#[test]
fn a_new_bug_is_seen_in_the_cases_that_an_old_one_spoils() {
    let folder = Folder::with_faults();
    let editing = |edits: &str| format!("cmd:faults/edit-assembly~{edits}~{{in}}~{{out}}");
    let (old, new) = ("s/OpISub/OpIAdd/", "s/OpISub/OpIAdd/;s/OpSNegate/OpNot/");
    folder.run(
        1,
        &format!("fuzz --target {} --against {} {FEW} --out out", editing(new), editing(old)),
    );
    assert_eq!(folder.news("out"), "edit-assembly: wrong result with OpSNegate\n");

    let (one, other) = (
        folder.driver("one", &[OLD_CRASH]),
        folder.driver("other", &["segfault-in-schedule OpSDiv"]),
    );
    folder.run(1, &format!("fuzz --target {other} --against {one} {FEW} --no-reduce --out moved"));
}

#[test]
fn a_crash_that_comes_and_goes_on_both_sides_is_inherited() {
    let folder = Folder::new();
    let flaky = |name: &str| {
        let script = format!(
            "echo >>{name}.calls; [ $(($(wc -l <{name}.calls) % 7)) != 0 ] || kill -SEGV $$; cp $1 $2"
        );
        folder.tool(name, &script)
    };
    folder.run(
        0,
        &format!("fuzz --target {} --against {} {FEW} -j1 --out out", flaky("new"), flaky("old")),
    );
    assert!(
        folder.listed("out", "fixed").is_empty() && !folder.listed("out", "inherited").is_empty()
    );
}

#[test]
fn a_baseline_that_cannot_be_opened_excuses_nothing() {
    let folder = Folder::new();
    let target = folder.driver("new", &[OLD_CRASH]);
    let unloadable = folder.driver_from("/nowhere/lib.so".into(), "unloadable", &[]);
    let dying = folder.driver("dying", &["segfault-in-fold OpReturn"]);
    for baseline in ["vulkan:./missing.json", "cmd:missing~{in}~{out}", &unloadable, &dying] {
        folder.run(2, &format!("fuzz --target {target} --against {baseline} {FEW}"));
    }
}

#[test]
fn a_gate_through_which_no_case_passes_gives_no_verdict() {
    let folder = Folder::new();
    let [old, new] = ["old", "new"]
        .map(|name| folder.tool(name, "[ $(wc -c <$1) -lt 700 ] || kill -SEGV $$; cp $1 $2"));
    assert_has(
        &folder.run(3, &format!("fuzz --target {new} --against {old} {FEW}")),
        &["every case fails"],
    );
}
