//! A known bug absorbs itself, and nothing else.

use crate::FEW;
use crate::common::{Folder, assert_has, corpus};

const LOOPS: &str = "--seed 1 --profile control --size 30 --invocations 64 --cases 16";

#[test]
fn no_shipped_entry_absorbs_a_planted_fault() {
    let folder = Folder::new();
    std::os::unix::fs::symlink(corpus("findings"), folder.path("shipped")).unwrap();
    let faults = [
        ("segfault-in-fold OpLoopMerge", LOOPS),
        ("overflow OpSDiv", FEW),
        ("swap OpULessThan OpULessThanEqual OpLoopMerge", LOOPS),
        ("swap OpSDiv OpUDiv", FEW),
    ];
    for (index, (fault, programs)) in faults.into_iter().enumerate() {
        let (target, out) = (folder.driver("planted", &[fault]), format!("out{index}"));
        folder.run(1, &format!("fuzz --target {target} {programs} --stop-after 1 --known shipped/known.toml --out {out}"));
        // What is known must be lavapipe's own bug, which fails without the fault too.
        for known in folder.listed(&out, "findings").iter().filter(|it| !it["known"].is_null()) {
            let dir = known["dir"].as_str().unwrap();
            folder.run(1, &format!("replay {out}/{dir} --bisect --target vulkan:lavapipe"));
        }
    }
    for report in ["report.md", "report.html", "junit.xml", "summary.json"] {
        assert_has(&folder.text(&format!("out0/{report}")), &["wrapping-index"]);
    }
}

#[test]
fn a_generated_entry_holds_at_another_path_and_for_its_own_stack_only() {
    let (folder, old) = (Folder::new(), "segfault-in-fold OpSDiv");
    folder.run(
        1,
        &format!("fuzz --target {} {FEW} --no-reduce --out first", folder.driver("here", &[old])),
    );
    let again =
        format!("{} --no-reduce --known first/known.toml", FEW.replace("--seed 1", "--seed 2"));
    folder.run(0, &format!("fuzz --target {} {again} --out same", folder.driver("there", &[old])));
    assert_eq!(folder.listed("same", "findings").len(), 1);
    let worse = folder.driver("worse", &[old, "segfault-in-schedule OpSNegate"]);
    folder.run(1, &format!("fuzz --target {worse} {again} --out worse"));
    assert_has(&folder.news("worse"), &["faults::schedule"]);
}

#[test]
fn how_a_driver_died_and_the_shape_of_an_unreduced_case_are_no_evidence() {
    let folder = Folder::new();
    let target = folder.driver("planted", &["segfault-in-fold OpSDiv", "swap OpSNegate OpNot"]);
    let entries = [
        "message = 'the driver died'",
        "message = 'SIGSEGV'",
        "ops = ['neg']",
        "bare = true",
        "blame = 'llvmpipe'",
    ];
    folder
        .write("vague.toml", entries.map(|it| format!("[[bug]]\nname = 'vague'\n{it}\n")).concat());
    folder
        .run(1, &format!("fuzz --target {target} {FEW} --no-reduce --known vague.toml --out out"));
    assert_eq!(folder.news("out").lines().count(), 2);
}

#[test]
fn a_new_miscompile_of_loops_does_not_hide_behind_an_old_one() {
    let folder = Folder::with_faults();
    let in_loops = |edits: &str| {
        let script = format!(
            "spirv-dis $1 | grep -q OpLoopMerge || exec cp $1 $2; faults/edit-assembly '{edits}' $1 $2"
        );
        folder.tool("tool", &script)
    };
    let old = "s/OpULessThan /OpULessThanEqual /";
    folder.run(1, &format!("fuzz --target {} {LOOPS} --out first", in_loops(old)));
    let list = folder.text("first/known.toml");
    assert!(list.contains("shape = [\"OpLoopMerge\"]") && !list.contains("\"for\""), "{list}");
    let known = format!("{LOOPS} --known first/known.toml");
    folder.run(0, &format!("fuzz --target {} {known} --out same", in_loops(old)));
    // Other programs have other loops, which count with the same op.
    let others = known.replace("--seed 1", "--seed 2");
    folder.run(0, &format!("fuzz --target {} {others} --out others", in_loops(old)));
    let worse = in_loops(&format!("{old};s/OpSLessThan /OpSLessThanEqual /"));
    folder.run(1, &format!("fuzz --target {worse} {known} --stop-after 1 --out worse"));
}
