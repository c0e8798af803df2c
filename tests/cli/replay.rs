//! `replay` takes a finding's limits from its file, and nothing to run.

use serde_json::Value;

use crate::common::{Folder, assert_has};

/// Reduces a failure of `target`, and gives the finding's folder.
fn finding(folder: &Folder, settings: &str) -> String {
    folder.run(1, &format!("reduce faults/doubles.wir --out out {settings}"));
    format!("out/{}", folder.summary("out")["findings"][0]["dir"].as_str().unwrap())
}

#[test]
fn what_a_finding_names_is_run_only_with_trust() {
    let folder = Folder::with_faults();
    let dir = finding(&folder, "--target cmd:sh~-c~'echo~junk~>$0'~{out}");
    let file = format!("{dir}/finding.json");
    let mut record: Value = serde_json::from_slice(&folder.bytes(&file)).unwrap();
    let mut name = |target: &str| {
        record["target"] = target.into();
        folder.write(&file, record.to_string());
    };
    let names = [
        "cmd:touch ran {out}",
        "spirv-opt => cmd:touch ran {out}",
        "test:touch ran",
        "vulkan:./their_icd.json",
        "spirv-opt:-Oconfig=theirs",
    ];
    for target in names {
        name(target);
        assert_has(&folder.run(2, &format!("replay {dir}")), &[target, "--trust"]);
    }
    assert_has(
        &folder.run(2, &format!("replay {dir} --target spirv-opt")),
        &["no pass of spirv-opt"],
    );
    name("spirv-opt:--ccp");
    folder.run(0, &format!("replay {dir}"));
    name(names[0]);
    folder.run(0, &format!("replay {dir} --target self"));
    assert!(!folder.path("ran").exists());
    folder.run(1, &format!("replay {dir} --trust"));
    assert!(folder.path("ran").exists());
}

#[test]
fn a_hang_is_replayed_under_the_limit_that_it_passed() {
    let folder = Folder::with_faults();
    let target = folder.tool("tool", "sleep 2; cp $1 $2");
    let dir = finding(&folder, &format!("--timeout 100ms --target {target}"));
    assert_has(&folder.run(1, &format!("replay {dir} --trust")), &["hang"]);
    folder.run(0, &format!("replay {dir} --trust --timeout 10m"));
}
