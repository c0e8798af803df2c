//! Crashes are told apart by where they happen.

use std::process::Command;

use crate::common::{Folder, assert_has};
use crate::{FEW, planted_library};

const TWO: [&str; 2] = ["segfault-in-fold OpSNegate", "segfault-in-schedule OpSDiv"];
/// Programs among which each of those two shows alone.
const BOTH: &str = "--seed 2 --profile int --size 30 --invocations 64 --cases 20";

#[test]
fn silent_crashes_in_two_functions_make_two_groups_that_name_them() {
    let folder = Folder::new();
    let target = folder.driver("two", &TWO).replace("vulkan", "vulkan-compile");
    folder.run(1, &format!("fuzz --target {target} {BOTH} --no-reduce --out out"));
    assert_has(&folder.news("out"), &["faults::fold <", "faults::schedule <"]);
    let findings = folder.listed("out", "findings");
    assert_eq!((findings.len(), &folder.summary("out")["checked"]), (2, &20.into()));
    let readme = folder.text(&format!("out/{}/README.md", findings[0]["dir"].as_str().unwrap()));
    assert_has(
        &readme,
        &["#0 warpcheck_planted_driver::faults::", "signal: 11", "--seed 2", "warpcheck replay ."],
    );
}

#[test]
fn a_stripped_library_is_known_by_its_offsets() {
    let folder = Folder::new();
    let library = folder.path("libbare.so");
    assert!(
        Command::new("strip")
            .arg(planted_library())
            .arg("-o")
            .arg(&library)
            .status()
            .unwrap()
            .success()
    );
    let target = folder.driver_from(library, "bare", &TWO);
    folder.run(1, &format!("fuzz --target {target} {BOTH} --no-reduce --out out"));
    let news = folder.news("out");
    assert!(
        news.lines().count() == 2 && news.lines().all(|it| it.contains("in libbare.so+0x")),
        "{news}"
    );
}

#[test]
fn an_overflow_on_a_drivers_own_thread_names_the_recursion() {
    let folder = Folder::new();
    folder.finding(&folder.driver("deep", &["overflow OpISub"]), "out", &[]);
    assert_has(&folder.news("out"), &["stack overflow in", "faults::descend <", "faults::visit"]);
}

#[test]
fn a_tool_within_a_script_gives_its_stack_and_its_assertion_but_not_its_banner() {
    let folder = Folder::new();
    folder.write(
        "tool.c",
        r#"#include <stdio.h>
        static void lower(void) { *(volatile int *)8 = 1; }
        static void (*volatile hook)(void);
        static void schedule(void) { hook(); }
        int main(int count, char **words) {
            int which = words[1][0] % 4;
            if (which == 0) lower();
            if (which == 1) schedule();
            printf("ir.cc:%d internal compiler error: needs Vulkan 1.3\n", which);
            puts("*****\n* Please submit a bug report. *\n*****");
            fflush(stdout);
            __builtin_trap();
        }"#,
    );
    let built = Command::new("cc")
        .args(["-g", "tool.c", "-o", "tool"])
        .current_dir(folder.0.path())
        .status();
    assert!(built.unwrap().success());
    let target = folder.tool("script", "./tool $(cksum <$1) && cp $1 $2");
    folder.run(1, &format!("fuzz --target {target} {FEW} --no-reduce --out out"));
    let news = folder.news("out");
    assert_has(
        &news,
        &[
            "in lower < main",
            "in schedule < main",
            "ir.cc:2 internal",
            "ir.cc:3 internal",
            "Vulkan 1.3",
        ],
    );
    assert_eq!(news.lines().count(), 4);
    assert_has(&folder.text("out/junit.xml"), &["tool.c:2"]);
}

#[test]
fn a_driver_with_no_hardware_compiles() {
    let (folder, family) = (Folder::new(), [("RADV_FORCE_FAMILY", "navi21")]);
    folder.run_with(0, &format!("fuzz --target vulkan-compile:navi21 {FEW} --out out"), &family);
    assert_eq!(folder.summary("out")["checked"], 20);
    assert_has(
        &folder.run_with(2, "fuzz --target vulkan:navi21 --cases 1", &family),
        &["vulkan-compile"],
    );
}
