//! `report`: merging runs.

use serde_json::json;

use crate::common::{Folder, assert_has};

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
    assert_has(&folder.text("report/junit.xml"), &[r#"tests="2" failures="2""#]);
}
