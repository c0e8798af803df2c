//! `run`, and the forms of files that all commands read.

use serde_json::{Value, json};

use crate::common::{Folder, assert_has, kernel, reversing};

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
