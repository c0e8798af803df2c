//! What the README of a finding says is true.

use crate::common::{Folder, assert_has, corpus};

#[test]
fn a_report_gives_an_amber_command_only_for_a_script_that_amber_reads() {
    let folder = Folder::new();
    let readme = |dir: &str| folder.text(&format!("{dir}/README.md"));
    let plain = folder.finding(&folder.driver("sub", &["swap OpISub OpIAdd"]), "plain", &[]);
    assert_has(&readme(&plain), &["amber -d"]);
    folder.write("cube.wir", std::fs::read(corpus("ops/image/gather-cube.wir")).unwrap());
    let target = folder.driver("cube", &["segfault-in-fold OpImageGather"]);
    folder.run(1, &format!("reduce cube.wir --target {target} --out cube"));
    let cube =
        readme(&format!("cube/{}", folder.listed("cube", "findings")[0]["dir"].as_str().unwrap()));
    assert!(cube.contains("Amber has no such image") && !cube.contains("amber -d"), "{cube}");
}
