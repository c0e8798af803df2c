//! The user's own shaders: `fuzz --from`, and the launches that are invented for them.

use std::process::Command;

use serde_json::Value;

use crate::common::{Folder, assert_has, corpus, reversing};

/// Does nothing, or leaves its buffers, unless its sizes fit them and one another.
const ROWS: &str = include_str!("../../corpus/shaders/row-sums.comp");

const BLUR: &str = include_str!("../../corpus/shaders/blur.comp");

const LINKED: &str = include_str!("../../corpus/shaders/linked.comp");

/// The barrier before line 7 is missing.
const RACY: &str = "#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer B { uint data[]; };
shared uint tile[4];
void main() {
  tile[gl_LocalInvocationIndex] = data[gl_GlobalInvocationID.x];
  data[gl_GlobalInvocationID.x] = tile[3 - gl_LocalInvocationIndex];
}
";

/// A tool that drops every store to an image, and every store that is followed by a return.
const DROPS_STORES: &str = r#"version=$(spirv-dis "$1" | sed -n 's/^; Version: //p')
spirv-dis --raw-id "$1" | sed -Ez 's/ *OpImageWrite[^\n]*\n//g; s/ *OpStore[^\n]*\n( *OpReturn\n)/\1/g' |
  spirv-as --target-env "spv$version" --preserve-numeric-ids -o "$2" -
"#;

fn shader<'a>(summary: &'a Value, name: &str) -> &'a Value {
    let mut all = summary["shaders"].as_array().unwrap().iter();
    all.find(|it| it["name"] == name).unwrap_or_else(|| panic!("no {name} in {summary}"))
}

#[test]
fn a_tool_that_drops_stores_is_caught_within_four_cases() {
    for source in [ROWS, BLUR, LINKED] {
        let folder = Folder::new();
        folder.write("mine.comp", source);
        let (fuzz, tool) =
            ("fuzz --from mine.comp --cases 4 --seed 1", folder.tool("drops", DROPS_STORES));
        folder.run(0, &format!("{fuzz} --target cmd:cp~{{in}}~{{out}} --out right"));
        let summary = folder.summary("right");
        let report = shader(&summary, "mine.comp");
        assert_eq!((&report["agreed"], &report["blocks_reached"]), (&4.into(), &report["blocks"]));
        folder.run(1, &format!("{fuzz} --target {tool} --no-reduce --out wrong"));
        assert_eq!(folder.summary("wrong")["findings"][0]["kind"], "wrong-result");
    }
}

#[test]
fn a_driver_agrees_on_shaders_with_sizes_and_images() {
    let folder = Folder::new();
    folder.write("mine/rows.comp", ROWS);
    folder.write("mine/blur.comp", BLUR);
    let printed = folder.run(0, "fuzz --from mine --target vulkan:llvmpipe --cases 8 --seed 1");
    assert_has(&printed, &["values were compared in 2 of 2 shaders", "8 checked"]);
}

#[test]
fn a_finding_is_reduced_and_keeps_the_shaders_names() {
    let folder = Folder::with_faults();
    folder.write("rows.comp", ROWS);
    let tool = "cmd:faults/edit-assembly~s/OpFMul/OpFDiv/~{in}~{out}";
    folder.run(1, &format!("fuzz --from rows.comp --target {tool} --cases 1 --seed 1 --out out"));
    let finding = &folder.summary("out")["findings"][0];
    assert_eq!((&finding["shader"], &finding["reduced"]), (&"rows.comp".into(), &true.into()));
    let dir = format!("out/{}", finding["dir"].as_str().unwrap());
    let reproducer = folder.text(&format!("{dir}/repro.spvasm"));
    assert_has(&reproducer, &["totals", "OpFMul"]);
    assert!(!reproducer.contains("OpLoopMerge"), "{reproducer}");
    folder.run(1, &format!("replay {dir} --trust"));
}

#[test]
fn a_race_in_every_launch_is_the_shaders_fault() {
    let folder = Folder::new();
    folder.write("racy.comp", RACY);
    let printed = folder.run(3, "fuzz --from racy.comp --target self --cases 4 --out out");
    assert_has(&printed, &["the shader is at fault", "data-race", "racy.comp:6", "racy.comp:7"]);
    assert_eq!(folder.summary("out")["findings"], Value::Array(Vec::new()));
    assert_has(&folder.run(3, "run racy.comp"), &["data-race", "racy.comp:7"]);
}

#[test]
fn a_fault_of_some_launches_is_a_note() {
    let folder = Folder::new();
    let divides =
        "  data[gl_GlobalInvocationID.x] = 1000u / (data[gl_GlobalInvocationID.x] & 1u);\n}";
    folder.write("divides.comp", format!("{}{divides}", RACY.split("  tile[").next().unwrap()));
    folder.run(0, "fuzz --from divides.comp --target self --cases 4 --seed 1 --out out");
    let summary = folder.summary("out");
    let report = shader(&summary, "divides.comp");
    assert_has(&report["notes"].to_string(), &["division-by-zero", "divides.comp:6"]);
    assert_eq!((&report["fault"], &report["agreed"]), (&Value::Null, &4.into()));
}

#[test]
fn in_a_folder_what_cannot_be_run_is_named_and_the_rest_goes_on() {
    let folder = Folder::new();
    folder.write("mine/broken.comp", ROWS.replace("total += ", "total += missing + "));
    folder.write("mine/paint.frag", "#version 450\nvoid main() {}\n");
    let fuzz = "fuzz --target self --cases 2 --from";
    assert_has(
        &folder.run(3, &format!("{fuzz} mine")),
        &["broken.comp", "paint.frag", "no compute shader"],
    );
    assert_has(&folder.run(2, &format!("{fuzz} mine/broken.comp")), &["broken.comp:11", "missing"]);
    folder.write("mine/rows.comp", ROWS);
    assert_has(
        &folder.run(0, &format!("{fuzz} mine")),
        &["values were compared in 1 of 3 shaders"],
    );
}

#[test]
fn glsl_takes_defines_and_include_folders() {
    let folder = Folder::new();
    folder.write("headers/twice.glsl", "uint twice(uint x) { return 2 * x; }\n");
    folder.write(
        "a.comp",
        "#version 450\n#extension GL_GOOGLE_include_directive : require\n#include \"twice.glsl\"
        layout(binding = 0) buffer B { uint answer; };\nvoid main() { answer = twice(HALF); }\n",
    );
    assert_has(&folder.run(0, "run a.comp -DHALF=21 -I headers"), &["= 42"]);
    assert_has(&folder.run(2, "run a.comp -I headers"), &["a.comp:5", "HALF"]);
    folder.run(0, "fuzz --from a.comp -DHALF=21 -I headers --target self --cases 2");
}

#[test]
fn an_invented_launch_is_written_with_names_and_opens_again() {
    let folder = Folder::new();
    let words = [
        ["STRUCT", "float gain", "SPECIALIZE 1 AS uint32"],
        ["IMAGE", "SAMPLER", "blurred"],
        ["ADDRESS", "from", "to"],
    ];
    for (source, words) in [ROWS, BLUR, LINKED].into_iter().zip(words) {
        folder.write("a.comp", source);
        folder.run(0, "compile a.comp -o a.spv");
        folder.run(0, "compile a.spv --expect -o a.amber");
        assert_has(&folder.text("a.amber"), &words);
        folder.run(0, "run a.amber --target self");
        folder.run(1, &format!("run a.amber --target {}", folder.tool("drops", DROPS_STORES)));
    }
}

#[test]
fn a_script_keeps_its_sizes_and_gets_other_data() {
    let folder = Folder::with_faults();
    // Its own data are all zeros, which hide the planted bug.
    let script = reversing("0 0 0 0").replace("tile[i] = i;", "tile[i] = dst[i] * dst[i];");
    folder.write("a.amber", script);
    let tool = "cmd:faults/edit-assembly~s/OpIMul/OpIAdd/~{in}~{out}";
    folder.run(0, &format!("run a.amber --target {tool}"));
    folder.run(
        1,
        &format!("fuzz --from a.amber --target {tool} --cases 4 --seed 1 --no-reduce --out out"),
    );
    let dir = folder.summary("out")["findings"][0]["dir"].as_str().unwrap().to_owned();
    assert_has(&folder.text(&format!("out/{dir}/repro.amber")), &["BUFFER dst", " 1 1 1\n"]);
}

#[test]
fn invalid_code_from_glslang_is_a_finding_against_it() {
    let folder = Folder::new();
    // This glslang gives every buffer's members one offset.

    let script = format!(
        r#"#!/bin/sh
PATH=${{PATH#*:}} glslangValidator "$@" || exit
for word; do [ "$last" = -o ] && out=$word; last=$word; done
[ -z "$out" ] || {faults}/edit-assembly 's/Offset 4/Offset 0/' "$out" "$out"
"#,
        faults = corpus("faults").display()
    );
    folder.write("script", script);
    assert!(
        Command::new("install")
            .args(["-D", "script", "bin/glslangValidator"])
            .current_dir(folder.path(""))
            .status()
            .unwrap()
            .success()
    );
    let path = format!("{}:{}", folder.path("bin").display(), std::env::var("PATH").unwrap());
    let env = [("PATH", path.as_str())];
    folder.write("rows.comp", ROWS);
    assert_has(
        &folder.run_with(1, "run rows.comp", &env),
        &["glslang", "at fault, not the shader"],
    );
    folder.run_with(1, "fuzz --from rows.comp --target self --cases 1 --out out", &env);
    let finding = &folder.summary("out")["findings"][0];
    assert_eq!(
        (&finding["target"], &finding["kind"]),
        (&"glslang".into(), &"invalid-output".into())
    );
}
