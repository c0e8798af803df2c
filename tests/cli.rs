//! The `warpcheck` command, run as a user runs it. The tests that name `vulkan` need lavapipe.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

/// A folder in which commands run.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::Builder::new().prefix("wärp check").tempdir().unwrap())
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn bytes(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.path().join(name)).unwrap()
    }

    fn text(&self, name: &str) -> String {
        String::from_utf8(self.bytes(name)).unwrap()
    }

    fn summary(&self, dir: &str) -> Value {
        serde_json::from_slice(&self.bytes(&format!("{dir}/summary.json"))).unwrap()
    }

    /// Runs a command line, checks its exit status, and gives all that it printed.
    #[track_caller]
    fn run(&self, status: i32, line: &str) -> String {
        self.run_with(status, line, &[])
    }

    #[track_caller]
    fn run_with(&self, status: i32, line: &str, env: &[(&str, &str)]) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpcheck"));
        command.args(line.split(' ').map(|word| word.replace('~', " ")));
        let output = command.envs(env.iter().copied()).current_dir(self.0.path()).output().unwrap();
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(status), "warpcheck {line}\n{printed}");
        printed
    }
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in:\n{text}"));
}

/// Four invocations run `body`, which stands on line 8, and `dst` must then be `expected`.
fn kernel(body: &str, expected: &str) -> String {
    format!(
        "#!amber
SHADER compute s GLSL
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer B {{ uint dst[]; }};
shared uint tile[4];
void main() {{ uint i = gl_LocalInvocationIndex;
{body}
}}
END
BUFFER dst DATA_TYPE uint32 SIZE 4 FILL 0
PIPELINE compute p
  ATTACH s
  BIND BUFFER dst AS storage DESCRIPTOR_SET 0 BINDING 0
END
RUN p 1 1 1
EXPECT dst IDX 0 EQ {expected}
"
    )
}

fn reversing(expected: &str) -> String {
    kernel("tile[i] = i; barrier(); dst[i] = tile[3 - i];", expected)
}

#[test]
fn run_tells_right_from_wrong_on_every_target() {
    let folder = Folder::new();
    folder.write("right.amber", reversing("3 2 1 0"));
    folder.write("wrong.amber", reversing("3 2 7 0"));
    for target in ["oracle", "self", "vulkan:lavapipe", "spirv-opt:-O"] {
        folder.run(0, &format!("run right.amber --target {target}"));
        let printed = folder.run(1, &format!("run wrong.amber --target {target}"));
        assert_has(&printed, &["wrong.amber:17: `dst` at byte 8: expected 7, got 1"]);
    }
    let result: Value = serde_json::from_str(&folder.run(1, "run wrong.amber --json")).unwrap();
    assert_eq!(
        (&result["status"], &result["buffers"][0]["values"]),
        (&json!("fail"), &json!([3, 2, 1, 0]))
    );
}

#[test]
fn run_explains_undefined_behaviour_at_its_line() {
    let folder = Folder::new();
    folder.write("race.amber", kernel("tile[i] = i; dst[i] = tile[3 - i];", "3 2 1 0"));
    assert_has(&folder.run(3, "run race.amber"), &["data-race", "race.amber:8", "invocation"]);
    folder.run(0, "compile race.amber -o assembly.amber");
    let script = folder.text("assembly.amber");
    let stores: Vec<_> = (1..).zip(script.lines()).filter(|it| it.1.contains("OpStore")).collect();
    assert_has(
        &folder.run(3, "run assembly.amber"),
        &[&format!("(assembly.amber:{})", stores[1].0)],
    );
    folder.write("unset.amber", kernel("dst[i] = tile[i];", "0 0 0 0"));
    assert_has(&folder.run(3, "run unset.amber"), &["uninitialised"]);
    folder.write("fine.amber", reversing("3 2 1 0"));
    assert_has(&folder.run(3, "run fine.amber --fuel 1"), &["fuel"]);
}

#[test]
fn a_file_without_expectations_is_held_against_the_oracle() {
    let folder = Folder::new();
    let unchecked = |body| kernel(body, "").replace("EXPECT dst IDX 0 EQ", "");
    folder.write("a.amber", unchecked("dst[i] = i + 1;"));
    folder.write("b.amber", unchecked("dst[i] = i + 2;"));
    assert_has(&folder.run(0, "run a.amber --target vulkan:lavapipe"), &["dst = 1 2 3 4"]);
    folder.run(0, "compile a.amber --expect -o expecting.amber");
    assert_has(&folder.text("expecting.amber"), &["EXPECT dst IDX 0 EQ 1 2 3 4"]);
    folder.run(0, "compile b.amber -o b.spv");
    let miscompiler =
        format!("cmd:cp~'{}'~{{out}}", folder.0.path().join("b.spv").display()).replace(' ', "~");
    assert_has(
        &folder.run(1, &format!("run a.amber --target {miscompiler}")),
        &["expected 1, got 2"],
    );
}

#[test]
fn every_form_is_written_by_extension_and_read_by_content() {
    let folder = Folder::new();
    for extension in ["wir", "amber", "shader_test", "spv", "spvasm", "ll"] {
        folder.run(0, &format!("gen --seed 3 --profile int --size 20 -o case.{extension}"));
        let bytes = folder.bytes(&format!("case.{extension}"));
        folder.write("nameless", &bytes);
        folder.run(0, "compile nameless --passes default -o again.spv");
        if !matches!(extension, "spv" | "spvasm" | "ll") {
            assert_has(&folder.run(0, "run nameless --target vulkan:lavapipe"), &["expectation"]);
        }
        if extension != "spv" {
            let text = String::from_utf8(bytes)
                .unwrap()
                .trim_end()
                .replace('\n', "\r\n")
                .replace("  ", "\t");
            folder.write("saved", format!("\u{feff}{text}"));
            folder.run(0, "compile saved --passes default -o saved.spv");
            assert_eq!(folder.bytes("saved.spv"), folder.bytes("again.spv"), "{extension}");
        }
    }
    assert_has(&folder.run(2, "gen -o case.txt"), &[".wir"]);
}

#[test]
fn bad_input_names_file_line_and_cause() {
    let folder = Folder::new();
    for extension in ["wir", "amber", "spvasm", "spv"] {
        let name = format!("cut.{extension}");
        folder.run(0, &format!("gen --seed 1 --profile int --size 20 -o {name}"));
        folder.write(&name, &folder.bytes(&name)[..402]);
        let printed = folder.run(2, &format!("run {name}"));
        let after = printed.split_once(&format!("{name}:")).unwrap().1;
        assert!(extension == "spv" || after.starts_with(|c: char| c.is_ascii_digit()), "{printed}");
    }
    folder.write("draw.amber", "#!amber\nSHADER vertex v PASSTHROUGH\n");
    assert_has(&folder.run(3, "run draw.amber"), &["draw.amber:2: unsupported: vertex"]);
    folder.write(
        "large.amber",
        "#!amber\nBUFFER b DATA_TYPE uint32 SIZE 1000000 FILL 0\nEXPECT b IDX 0 EQ 0",
    );
    assert_has(&folder.run(3, "run large.amber --max-buffer-size 1"), &["limit"]);
    folder.run(0, "run large.amber");
    assert_has(&folder.run(2, "run absent.amber"), &["absent.amber"]);
}

#[test]
fn what_is_missing_comes_with_advice() {
    let folder = Folder::new();
    folder.write("a.amber", reversing("3 2 1 0"));
    let no_driver = [("VK_DRIVER_FILES", "/absent.json"), ("VK_ICD_FILENAMES", "/absent.json")];
    for line in ["devices", "run a.amber --target vulkan"] {
        assert_has(&folder.run_with(2, line, &no_driver), &["lavapipe", "--target self"]);
    }
    assert_has(&folder.run_with(2, "run a.amber", &[("PATH", "")]), &["glslang-tools"]);
    let devices: Value = serde_json::from_str(&folder.run(0, "devices --json")).unwrap();
    assert!(devices[0]["profile"]["subgroup_size"].is_u64());
    assert_has(&folder.run(0, "completions bash"), &["--update-baseline"]);
}

#[test]
fn a_baseline_tells_new_failures_from_old() {
    let folder = Folder::new();
    folder.write("suite/a.amber", reversing("3 2 1 0"));
    folder.write("suite/deep/b.amber", reversing("0"));
    folder.write("suite/c.amber", "#!amber\nIMAGE i");
    folder.run(1, "conform suite");
    folder.run(0, "conform suite --baseline base.csv --update-baseline");
    assert_has(&folder.text("base.csv"), &["\nc.amber,Skip\n", "\ndeep/b.amber,Fail\n"]);
    folder.run(0, "conform suite --baseline base.csv --strict");
    folder.run(0, "conform suite/deep --baseline base.csv");

    folder.write("suite/deep/b.amber", reversing("3"));
    assert_has(
        &folder.run(0, "conform suite --baseline base.csv"),
        &["(unexpected pass): deep/b.amber"],
    );
    folder.run(1, "conform suite --baseline base.csv --strict");
    folder.write("suite/a.amber", reversing("0"));
    assert_has(&folder.run(1, "conform suite --baseline base.csv"), &["(new failure): a.amber"]);
}

#[test]
fn a_failure_that_does_not_repeat_is_a_flake() {
    let folder = Folder::new();
    folder.write("suite/a.amber", reversing("3 2 1 0"));
    folder
        .write("once.sh", r#"[ -e "$0.ran" ] || { touch "$0.ran"; kill -SEGV $$; }; cp "$1" "$2""#);
    let target = format!("cmd:sh '{}' {{in}} {{out}}", folder.0.path().join("once.sh").display())
        .replace(' ', "~");
    assert_has(
        &folder.run(0, &format!("conform suite --target {target}")),
        &["crash (flake): a.amber"],
    );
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

#[test]
fn the_oracle_passes_public_tests() {
    let Some(suite) = std::env::var_os("WARPCHECK_CONFORMANCE_DIR") else {
        return eprintln!("WARPCHECK_CONFORMANCE_DIR is unset, so no public test is run");
    };
    let folder = Folder::new();
    std::os::unix::fs::symlink(
        Path::new(&suite).canonicalize().unwrap(),
        folder.0.path().join("suite"),
    )
    .unwrap();
    let baseline = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus/baselines/oracle.csv");
    folder.write("oracle.csv", fs::read(baseline).unwrap());
    folder.run(0, "conform suite --baseline oracle.csv --shard 1/4 --out results");
    let summary = folder.summary("results");
    let tests = summary["tests"].as_array().unwrap();
    assert!(
        tests.iter().all(|test| test["status"] != "fail") && summary["checked"].as_u64() > Some(0)
    );
}
