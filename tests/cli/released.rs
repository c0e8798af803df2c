//! What an earlier release wrote opens whole.

use std::fs;
use std::process::Command;

use crate::common::{Folder, assert_has, corpus};

/// The settings of `campaign`, which has 40 cases.
const FUZZ: &str =
    "fuzz --target cmd:sh~tool.sh~{in}~{out} --profile int --size 20 --invocations 64 --seed 2";
const FINDINGS: [&str; 2] = ["wrong-result-ac583e", "crash-8a437c"];

fn released() -> Folder {
    let folder = Folder::new();
    let mut copy = Command::new("cp");
    assert!(
        copy.arg("-r")
            .arg(corpus("released/0.1.2/."))
            .arg(folder.0.path())
            .status()
            .unwrap()
            .success()
    );
    folder
}

#[test]
fn its_campaign_goes_on_with_its_findings() {
    let folder = released();
    let before = folder.summary("campaign");
    folder.run(2, &format!("{FUZZ} --out campaign --resume --cases 60 --avoid smod"));
    folder.run(1, &format!("{FUZZ} --out campaign --resume --cases 60"));
    let after = folder.summary("campaign");
    assert!(after["cases"] == 60 && after["earlier_versions"][0]["cases"] == 40, "{after:#}");
    for (place, id) in FINDINGS.into_iter().enumerate() {
        let (old, new) = (&before["findings"][place], &after["findings"][place]);
        assert!(new["id"] == id && new["count"].as_u64() >= old["count"].as_u64(), "{new:#}");
        for file in fs::read_dir(corpus("released/0.1.2/campaign/findings").join(id)).unwrap() {
            let file = file.unwrap();
            let name = format!("campaign/findings/{id}/{}", file.file_name().display());
            assert_eq!(folder.bytes(&name), fs::read(file.path()).unwrap(), "{name}");
        }
    }
}

#[test]
fn its_findings_replay_and_its_programs_run() {
    let folder = released();
    for id in FINDINGS {
        folder.run(1, &format!("replay campaign/findings/{id} --trust"));
        folder.run(0, &format!("replay campaign/findings/{id} --target self"));
        folder.run(0, &format!("run campaign/findings/{id}/original.wir --target self"));
    }
}

#[test]
fn its_lists_of_known_bugs_hold() {
    let folder = released();
    folder.run(1, &format!("{FUZZ} --cases 20"));
    for list in ["known.toml", "summary.json"] {
        folder.run(0, &format!("{FUZZ} --cases 20 --known campaign/{list}"));
    }
}

#[test]
fn its_baseline_holds_and_its_summaries_merge() {
    let folder = released();
    // The baseline lists this file as unsupported.
    folder.write("suite/image.amber", "#!amber\nIMAGE i FORMAT R32_UINT DIM_2D SAMPLES 4");
    folder.run(1, "conform suite");
    folder.run(0, "conform suite --baseline baseline.csv --strict");
    folder.run(1, "report campaign conformance --out merged");
    assert_has(&folder.text("merged/report.md"), &[FINDINGS[0], FINDINGS[1], "on purpose"]);
}
