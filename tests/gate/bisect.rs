//! A finding in a maintainer's hands: its README, `replay --bisect`, and a debugger.

use std::os::unix::process::ExitStatusExt;

use crate::common::{Folder, assert_has};

const CRASH: &str = "segfault-in-fold OpISub";

#[test]
fn bisect_fails_only_for_the_recorded_failure() {
    let folder = Folder::new();
    let dir = folder.finding(&folder.driver("found", &[CRASH]), "out", &[]);
    let builds = [
        (0, folder.driver("good", &[])),
        (1, folder.driver("bad", &[CRASH])),
        (125, folder.driver("elsewhere", &["segfault-in-schedule OpISub"])),
        (125, folder.driver_from("/nowhere/lib.so".into(), "unloadable", &[])),
        (125, "vulkan:./unbuilt.json".into()),
        (125, "cmd:false~{in}~{out}".into()),
    ];
    for (status, target) in builds {
        folder.run(status, &format!("replay {dir} --bisect --target {target}"));
    }
    let in_process = folder.command(&format!("replay {dir} --trust --in-process")).output();
    assert_eq!(in_process.unwrap().status.signal(), Some(11));
    folder.run(0, &format!("replay {dir} --in-process --target vulkan:./good.json"));
}

#[test]
fn a_finding_has_its_drivers_variables_and_no_others() {
    let folder = Folder::new();
    let env =
        [("LP_NATIVE_VECTOR_WIDTH", "128"), ("INTEL_API_TOKEN", "secret"), ("PRIVATE", "secret")];
    let dir = folder.finding(&folder.driver("found", &[CRASH]), "out", &env);
    for file in ["README.md", "finding.json"].map(|name| folder.text(&format!("{dir}/{name}"))) {
        assert!(file.contains("LP_NATIVE_VECTOR_WIDTH") && !file.contains("secret"), "{file}");
    }
    assert_has(&folder.run(1, &format!("replay {dir} --trust")), &["128 bits"]);
}

#[test]
fn a_readme_shows_the_reproducer_and_its_values_in_their_own_type() {
    let folder = Folder::new();
    let dir = folder.finding(&folder.driver("found", &["swap OpISub OpIAdd"]), "out", &[]);
    let readme = folder.text(&format!("{dir}/README.md"));
    assert_has(
        &readme,
        &[folder.text(&format!("{dir}/repro.spvasm")).trim_end(), "## Its inputs", "| -"],
    );
    assert!(!readme.contains("| 42949"), "{readme}");
}

#[test]
fn a_reproducer_asks_for_the_subgroup_size_that_its_values_need() {
    let folder = Folder::with_faults();
    let tool = "cmd:faults/edit-assembly~s/GroupNonUniformIAdd/GroupNonUniformUMax/~{in}~{out}";
    folder.run(1, &format!("fuzz --target {tool} --profile subgroup --seed 1 --cases 60 --stop-after 1 --no-reduce --out out"));
    let dir = format!("out/{}", folder.listed("out", "findings")[0]["dir"].as_str().unwrap());
    assert_has(&folder.text(&format!("{dir}/repro.amber")), &["REQUIRED_SIZE 32"]);
    folder.run(0, &format!("run {dir}/repro.amber --subgroup-size 8"));
    folder.run(1, &format!("replay {dir} --trust"));
}
