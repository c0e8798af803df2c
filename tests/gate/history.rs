//! A report holds in a new process, or says that it may not.

use crate::common::{Folder, assert_has};
use crate::{FEW, SUBTRACTS};

#[test]
fn a_reduced_case_keeps_what_it_needs_in_a_new_process() {
    let folder = Folder::new();
    let target = folder.driver("latch", &["latch OpISub OpIAdd OpIMul"]);
    let product = "  data[3] = mul(data[0], data[1])\n  data[2] =";
    let program = SUBTRACTS.replace("  data[2] =", product).replace("40, 0]", "40, 0, 0]");
    folder.write("both.wir", program);
    folder.run(1, &format!("reduce both.wir --target {target} --out out"));
    let finding = &folder.listed("out", "findings")[0];
    let dir = format!("out/{}", finding["dir"].as_str().unwrap());
    assert_has(&folder.text(&format!("{dir}/repro.spvasm")), &["OpISub", "OpIMul"]);
    assert_eq!((&finding["reduced"], &finding["intermittent"]), (&true.into(), &false.into()));
    folder.run(1, &format!("replay {dir} --target {target}"));
}

#[test]
fn a_failure_that_needs_earlier_cases_is_intermittent() {
    let folder = Folder::new();
    let target = folder.driver("later", &["later OpSDiv OpUDiv"]);
    folder.run(1, &format!("fuzz --target {target} {FEW} --stop-after 1 --out out"));
    assert_has(&folder.news("out"), &["intermittent wrong result"]);
    let dir = folder.listed("out", "findings")[0]["dir"].as_str().unwrap().to_owned();
    folder.run(1, &format!("replay out/{dir} --target {target}"));
}
