//! `report`: merging runs.

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Folder, assert_has, reversing};

/// Checks that all four files in `dir` say what the exit `status` says, and show each of `parts`.
#[track_caller]
pub fn assert_reports(folder: &Folder, dir: &str, status: usize, parts: &[&str]) {
    let summary = folder.summary(dir);
    assert_eq!(summary["outcome"], ["agreed", "failed", "invalid", "no-verdict"][status]);
    let [junit, markdown, page] =
        ["junit.xml", "report.md", "report.html"].map(|it| folder.text(&format!("{dir}/{it}")));
    let (failure, error) = (junit.contains("<failure"), junit.contains("<error"));
    assert!([!failure && !error, failure, error, error][status], "{junit}");
    for text in [junit, markdown, page] {
        assert_eq!(text.contains("no new failures"), status == 0, "{text}");
        assert_has(&text, parts);
    }
}

/// Writes the summary of a passing campaign, with the keys of `changes` in place of its own.
fn campaign(folder: &Folder, dir: &str, changes: Value) {
    let mut summary = json!({
        "format": 1, "command": "fuzz", "seed": 1, "cases": 100, "checked": 100,
        "targets": [{ "name": "tool", "version": "1.0" }], "checked_by_target": { "tool": 100 },
        "compared": { "values": 70, "written": 80 },
    });
    summary.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    folder.write(&format!("{dir}/summary.json"), summary.to_string());
}

fn finding(id: &str) -> Value {
    json!({ "id": id, "dir": format!("findings/{id}"), "target": "tool", "count": 1, "shape": [id] })
}

#[test]
fn a_merge_passes_only_if_every_run_does() {
    let folder = Folder::new();
    let mut known = finding("a");
    known["known"] = json!("old");
    campaign(&folder, "good", json!({ "findings": [known] }));
    folder.run(0, "report good --out alone");
    assert_reports(&folder, "alone", 0, &["compared 70 of 80 written values"]);
    let two = json!([{ "name": "tool" }, { "name": "dead", "version": "2.0" }]);
    let runs = [
        (1, "a", json!({ "findings": [finding("a")] }), "1 new finding"),
        (1, "z", json!({ "findings": [finding("a")] }), "1 new finding"),
        (1, "spooled", json!({ "suspects": 2 }), "2 unexamined failures"),
        (3, "idle", json!({ "checked": 0, "checked_by_target": {} }), "nothing was checked"),
        (3, "half", json!({ "targets": two }), "dead gave a verdict on only 0 of 100 cases"),
    ];
    for (status, dir, mut changes, reason) in runs {
        changes["seed"] = json!(2);
        campaign(&folder, dir, changes);
        folder.run(status, &format!("report good {dir} --out once --overwrite"));
        assert_reports(&folder, "once", status as usize, &[reason]);
        folder.run(status, "report once --out again --overwrite");
    }
}

#[test]
fn a_finding_shows_its_stages_and_how_often_it_fails() {
    let (folder, mut finding) = (Folder::new(), finding("a"));
    finding["intermittent"] = json!(true);
    finding["repeats"] = json!({ "failed": 2, "runs": 20 });
    finding["stages"] = json!([
        { "name": "first", "version": "v1.2", "output": "stage-1.spv" },
        { "name": "second", "version": "v3.4", "faulty": true },
    ]);
    campaign(&folder, "run", json!({ "findings": [finding] }));
    folder.run(1, "report run --out out");
    let parts = ["intermittent: failed in 2 of 20 runs", "first (v1.2)", "second (v3.4; at fault)"];
    assert_reports(&folder, "out", 1, &parts);
}

#[test]
fn every_run_is_counted_once_wherever_it_lies() {
    let folder = Folder::new();
    campaign(&folder, "all/one", json!({}));
    campaign(&folder, "all/one/a/b/c/d/e/f", json!({ "seed": 2, "suspects": 1 }));
    std::os::unix::fs::symlink(".", folder.0.path().join("all/circle")).unwrap();
    folder.run(1, "report all --out all/first");
    folder.run(1, "report all --out all/second");
    folder.run(1, "report all/one all/first --out third");
    campaign(&folder, "all/one", json!({ "wall_seconds": 9 }));
    folder.run(1, "report all --out resumed");
    for dir in ["all/first", "all/second", "third", "resumed"] {
        assert_eq!(folder.summary(dir)["cases"], 200, "{dir}");
    }
    let printed = folder.run(2, "report all/one/a all/first --out overlap");
    assert_has(&printed, &["either the report or its runs"]);
}

#[test]
fn shards_of_different_settings_are_refused() {
    let folder = Folder::new();
    for (shard, profile) in [(1, "int"), (2, "int"), (1, "float"), (2, "float")] {
        let changes =
            json!({ "shard": format!("{shard}/2"), "settings": { "--profile": profile } });
        campaign(&folder, &format!("runs/{profile}{shard}"), changes);
    }
    folder.run(0, "report runs --out both");
    let printed = folder.run(2, "report runs/int1 runs/float2 --out mixed");
    assert_has(&printed, &["--profile is `float` in one and `int` in another"]);

    let test = "BUFFER b DATA_TYPE uint8 DATA 1 END\nEXPECT b IDX 0 EQ 1";
    ["b", "c"].iter().for_each(|name| folder.write(&format!("suite/{name}.amber"), test));
    folder.run(0, "conform suite --shard 1/2 --out parts/1");
    folder.write("suite/a.amber", test);
    folder.run(0, "conform suite --shard 2/2 --out parts/2");
    assert_has(&folder.run(2, "report parts --out gaps"), &["the list of tests"]);
}

#[test]
fn only_what_a_report_wrote_is_replaced() {
    let folder = Folder::new();
    let there = |name: &str| folder.0.path().join(name).exists();
    campaign(&folder, "run", json!({ "findings": [finding("a"), finding("b")] }));
    ["a", "b"].iter().for_each(|id| folder.write(&format!("run/findings/{id}/README.md"), id));
    folder.write("mine/report.md", "mine");
    folder.run(2, "report run --out mine --overwrite");
    assert_eq!(folder.text("mine/report.md"), "mine");

    folder.run(1, "report run --out out");
    let mine = [
        "out/findings/a/README.md",
        "out/findings/a/notes",
        "out/findings/own/x",
        "out/known.toml",
    ];
    mine.iter().for_each(|name| folder.write(name, "mine"));
    campaign(&folder, "run", json!({ "findings": [finding("a")] }));
    folder.run(1, "report run --out out --overwrite");
    assert!(mine.iter().all(|name| folder.text(name) == "mine") && !there("out/findings/b"));
    let copy = folder.summary("out")["findings"][0]["dir"].as_str().unwrap().to_owned();
    assert_eq!(folder.text(&format!("out/{copy}/README.md")), "a");

    let before = [folder.bytes("run/summary.json"), folder.bytes("out/summary.json")];
    folder.write(
        "out/findings/own/a.amber",
        "BUFFER b DATA_TYPE uint8 DATA 1 END\nEXPECT b IDX 0 EQ 1",
    );
    for line in ["report run --out run", "report . --out run", "report run --since out --out out"] {
        assert_has(&folder.run(2, &format!("{line} --overwrite")), &["is an input"]);
    }
    assert_eq!([folder.bytes("run/summary.json"), folder.bytes("out/summary.json")], before);
    folder.run(0, "conform out/findings --out out --overwrite");
    assert!(there("out/findings/own/a.amber"));
}

#[test]
fn what_is_new_and_what_is_gone_is_listed() {
    let folder = Folder::new();
    for (dir, ids) in [("before", 0..200), ("now", 50..320)] {
        let findings: Vec<_> = ids.map(|id| finding(&format!("f{id}"))).collect();
        campaign(&folder, dir, json!({ "findings": findings }));
    }
    folder.run(1, "report now --since before --out out");
    let markdown = folder.text("out/report.md");
    let [_, new, gone, ..] = Vec::from_iter(markdown.split("\n## "))[..] else {
        panic!("{markdown}")
    };
    assert_has(new, &["New findings", "- f200: ", "report.html has 20 more"]);
    assert_has(gone, &["fixed", "- f49: "]);
    assert!(!new.contains("- f199: ") && !gone.contains("- f50: "));
}

#[test]
fn shards_merge_to_the_result_of_one_run() {
    let folder = Folder::new();
    for (name, expected) in [("a", 1), ("b", 2), ("c", 1)] {
        folder.write(
            &format!("suite/{name}.amber"),
            format!("BUFFER b DATA_TYPE uint8 DATA 1 END\nEXPECT b IDX 0 EQ {expected}"),
        );
    }
    folder.run(1, "conform suite --out whole");
    folder.run(0, "conform suite --shard 1/2 --out parts/1");
    folder.run(1, "conform suite --shard 2/2 --out parts/2");
    folder.run(1, "report parts --out merged");
    assert_eq!(folder.summary("merged")["tests"], folder.summary("whole")["tests"]);
    assert_has(&folder.run(2, "report parts/1 --out half"), &["shard 2/2", "missing"]);
    assert_reports(&folder, "half", 2, &["shard 2/2"]);
    folder.write("copy/summary.json", folder.bytes("parts/2/summary.json"));
    assert_has(&folder.run(2, "report parts copy --out twice"), &["shard 2/2", "more than once"]);
    assert_has(&folder.run(2, "report parts --out merged"), &["--overwrite"]);

    folder.write("suite/b.amber", folder.bytes("suite/a.amber"));
    folder.run(0, "conform suite --out later");
    folder.run(0, "report later --since merged --out changes");
    assert_has(&folder.text("changes/report.md"), &["Tests that are fixed", "b.amber"]);
}

#[test]
fn markup_in_results_stays_text() {
    let (folder, markup) = (Folder::new(), "<img src=x onerror='a'>\"&]]>|\u{1b}[link](x)");
    let finding = json!({
        "id": markup, "dir": "findings/<img>", "target": markup, "blame": markup, "title": markup,
        "message": markup, "program": markup, "graph": [[markup, "b"], ["b", markup]],
        "differences": [{ "buffer": markup, "offset": 0, "expected": markup, "actual": markup }],
    });
    let summary = json!({
        "format": 1, "cases": 2, "checked": 2, "discarded": { markup: 1 }, "findings": [finding],
        "targets": [{ "name": markup, "version": markup, "avoided": [markup] }],
        "tests": [{ "path": markup, "status": "fail", "reason": markup, "target": markup }],
    });
    folder.write("run/summary.json", summary.to_string());
    folder.write("run/findings/<img>/README.md", "kept");
    folder.run(1, "report run --out report");
    assert_eq!(folder.text("report/findings/<img>/README.md"), "kept");
    for file in ["report.html", "report.md", "junit.xml"] {
        let text = folder.text(&format!("report/{file}"));
        assert!(
            text.contains("&lt;img") && !text.contains("<img") && !text.contains('\u{1b}'),
            "{text}"
        );
    }
    assert!(!folder.text("report/report.md").contains("[link]"));
    assert_has(&folder.text("report/junit.xml"), &[r#"tests="2""#, r#"failures="2""#]);
}

#[test]
fn a_night_whose_campaign_never_began_does_not_pass() {
    let folder = Folder::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let night = || {
        let mut command = Command::new(root.join("scripts/nightly"));
        command.args(["self", "1/1", "results"]).current_dir(folder.0.path());
        command.env("WARPCHECK", folder.0.path().join("warpcheck"));
        command.envs([
            ("WARPCHECK_TARGET", "self"),
            ("WARPCHECK_KNOWN", "known.toml"),
            ("WARPCHECK_CASES", "2"),
        ]);
        command.env("WARPCHECK_SEED", "1").output().unwrap().status.code()
    };
    // One test stands for the whole suite.
    folder.write("a.amber", reversing("3"));
    let shim = format!(
        "#!/bin/sh\n[ $1 = fuzz ] || set -- conform a.amber --out results/conform-self-1-of-1 --overwrite\n\
         exec '{}' \"$@\"",
        env!("CARGO_BIN_EXE_warpcheck")
    );
    // A child writes it: a file that this process has open for writing cannot be run.
    let write = r#"printf %s "$0" >warpcheck && chmod +x warpcheck"#;
    let written =
        Command::new("sh").args(["-c", write, &shim]).current_dir(folder.0.path()).status();
    assert!(written.unwrap().success());

    assert_eq!(night(), Some(2));
    folder.run(2, "report results --out first");
    assert_reports(&folder, "first", 2, &["fuzz-self-1-of-1 did not finish"]);
    folder.write("known.toml", "");
    assert_eq!(night(), Some(0));
    folder.run(0, "report results --out second");
}
