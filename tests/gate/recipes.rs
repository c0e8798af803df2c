//! The recipes of docs/gate.md, on a project whose compiler is a script.

use std::path::Path;
use std::process::Command;

use crate::FEW;
use crate::common::{Folder, assert_has};

const HISTORY: &str = r#"
git init -q . && git config user.name test && git config user.email test@example.invalid
commit() { echo "$2" >tool && git add tool && git commit -q --allow-empty -m "$1" && git tag "$1"; }
commit first 'cp $1 $2'
commit harmless 'cat $1 >$2'
commit refuses 'exit 1'
commit mended 'cp $1 $2'
commit culprit 'exec faults/edit-assembly s/OpSNegate/OpNot/ $1 $2'
commit last 'faults/edit-assembly s/OpSNegate/OpNot/ $1 $2'
"#;

#[test]
fn the_gate_stops_a_miscompile_and_bisection_finds_its_commit() {
    let folder = Folder::with_faults();
    let shell = |status: i32, script: &str| {
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(folder.0.path());
        command.env("WARPCHECK", env!("CARGO_BIN_EXE_warpcheck"));
        command.env("GATE", Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts/gate"));
        let output = command.output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "{script}\n{printed}");
        printed
    };
    shell(0, HISTORY);
    let gate = |status, base: &str| {
        let (build, target) =
            (r#"mkdir "$PREFIX" && cp tool "$PREFIX""#, r#"cmd:sh "{prefix}/tool" {in} {out}"#);
        shell(
            status,
            &format!("rm -rf warpcheck-gate; \"$GATE\" {base} '{build}' '{target}' {FEW}"),
        )
    };
    gate(2, "nowhere");
    gate(0, "culprit");
    gate(1, "first");
    let replay = r#""$WARPCHECK" replay warpcheck-gate/results/findings/wrong-result-* --bisect"#;
    let bisect = format!(
        "git bisect start last first; git bisect run {replay} --target 'cmd:sh tool {{in}} {{out}}'"
    );
    assert_has(&shell(0, &bisect), &["is the first bad commit", "    culprit"]);
}

#[test]
fn a_narrowed_cts_keeps_the_listed_tests_and_their_data() {
    let (folder, root) = (Folder::with_faults(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let listed = std::fs::read_to_string(root.join("corpus/baselines/cts-tests.txt")).unwrap();
    let tests = folder.0.path().join("cts/external/vulkancts/data/vulkan/amber");
    let files =
        [(listed.lines().next().unwrap(), true), ("a/input.txt", true), ("a/draw.amber", false)];
    for (name, _) in files {
        std::fs::create_dir_all(tests.join(name).parent().unwrap()).unwrap();
        std::fs::write(tests.join(name), "").unwrap();
    }
    let script = r#"git init -q . && git add . &&
        git -c user.name=test -c user.email=test@example.invalid commit -qm tests && "$0" ."#;
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).arg(root.join("scripts/select-cts"));
    assert!(shell.current_dir(folder.0.path().join("cts")).status().unwrap().success());
    for (name, kept) in files {
        assert_eq!(tests.join(name).exists(), kept, "{name}");
    }
}
