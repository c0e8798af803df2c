//! Every child process has limits, and none outlives the command.

use std::fs;

use rustix::process::Signal;

use crate::common::{Folder, assert_has, stop, wait_until};

fn is_alive(pid: &str) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[test]
fn no_tool_outlives_a_command_that_is_interrupted_or_killed() {
    let lines = [
        "run faults/doubles.wir",
        "conform faults/doubles.wir",
        "reduce faults/doubles.wir",
        "fuzz",
    ];
    for (line, signal) in lines.iter().flat_map(|line| [(line, Signal::INT), (line, Signal::KILL)])
    {
        let folder = Folder::with_faults();
        let target = folder.tool("tool", "sleep 1000 & echo $$ $! >>pids; wait");
        let mut child = folder.start(&format!("{line} --timeout 10m --target {target}"));
        wait_until(|| fs::read(folder.path("pids")).is_ok_and(|pids| pids.ends_with(b"\n")));
        assert_ne!(stop(&mut child, signal), Some(0), "{line}");
        wait_until(|| !folder.text("pids").split_whitespace().any(is_alive));
    }
}

#[test]
fn glslang_and_the_optimiser_of_a_script_have_limits() {
    let folder = Folder::with_faults();
    assert_has(&folder.run(3, "run faults/glsl-macro.amber"), &["glslang"]);
    assert_has(&folder.run(3, "run faults/shader-optimization.amber"), &["spirv-opt"]);
}

#[test]
fn a_hang_becomes_one_reduced_finding() {
    let folder = Folder::new();
    let target =
        folder.tool("tool", "spirv-dis $1 | grep -q OpBitReverse && exec sleep 1000; cp $1 $2");
    let settings = "--profile int --size 30 --invocations 8 --seed 1 --cases 30 --timeout 600ms";
    folder.run(1, &format!("fuzz {settings} --out out --target {target}"));
    let summary = folder.summary("out");
    let [hang] = &summary["findings"].as_array().unwrap()[..] else { panic!("{summary:#}") };
    assert!(
        hang["kind"] == "hang" && hang["reduced"] == true && summary["checked"] == 30,
        "{summary:#}"
    );
    assert!(hang["instructions"].as_u64() < Some(40), "{hang:#}");
}
