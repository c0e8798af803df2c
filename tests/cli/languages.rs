//! Programs in shading languages: as files, and as the input of a compiler.

use crate::common::{Folder, assert_has, corpus};

const GLSLANG: &str = "glslangValidator --quiet --target-env vulkan1.1 -S comp";

/// A target that runs `script`, with the text as `$1`, and then glslang.
fn front_end(folder: &Folder, script: &str) -> String {
    folder.write("tool", format!("{script}\n{GLSLANG} \"$1\" -o \"$2\""));
    "cmd:sh~tool~{in.glsl}~{out}".into()
}

fn only_finding(folder: &Folder, out: &str) -> (serde_json::Value, String) {
    let finding = folder.summary(out)["findings"][0].clone();
    let dir = format!("{out}/{}", finding["dir"].as_str().unwrap());
    (finding, dir)
}

#[test]
fn each_language_is_written_and_what_it_lacks_is_named() {
    let folder = Folder::new();
    for extension in ["wgsl", "glsl", "comp", "hlsl", "slang"] {
        folder.run(0, &format!("gen --seed 3 -o case.{extension}"));
        assert_has(&folder.text(&format!("case.{extension}")), &[" main("]);
    }
    folder.run(0, "gen --seed 3 --profile int -o plain.comp");
    folder.run(0, "compile plain.comp -o again.wgsl");
    folder.write("wide.wir", std::fs::read(corpus("ops/i64/add.wir")).unwrap());
    assert_has(
        &folder.run(3, "compile wide.wir -o wide.wgsl"),
        &["WGSL cannot express the type i64"],
    );
    assert_has(&folder.run(3, "gen --profile address -o far.hlsl"), &["HLSL", "address"]);
    assert!(!folder.path("wide.wgsl").exists());
    folder.run(0, "run wide.wir --target glslang");
}

#[test]
fn a_missing_compiler_says_where_to_get_it() {
    let folder = Folder::new();
    for (name, home) in
        [("naga", "cargo install"), ("tint", "dawn"), ("slang", "shader-slang"), ("dxc", "DirectX")]
    {
        let printed =
            folder.run_with(2, &format!("fuzz --cases 1 --target {name}"), &[("PATH", "")]);
        assert_has(&printed, &[name, home]);
    }
}

#[test]
fn a_bug_in_the_text_comes_back_as_a_short_file_that_replays() {
    let folder = Folder::new();
    let target = front_end(&folder, "sed -i 's/ ^ / | /g' \"$1\"");
    folder.run(
        1,
        &format!("fuzz --target {target} --profile int --size 30 --cases 4 --seed 3 --out out"),
    );
    let (finding, dir) = only_finding(&folder, "out");
    assert_eq!((&finding["kind"], &finding["ours"]), (&"wrong-result".into(), &false.into()));
    let [text, readme] =
        ["repro.glsl", "README.md"].map(|name| folder.text(&format!("{dir}/{name}")));
    assert!(text.lines().count() <= 20 && text.contains(" ^ "), "{text}");
    assert!(readme.find(text.trim_end()).unwrap() < readme.find("To reproduce").unwrap());
    folder.run(1, &format!("replay {dir} --trust"));
    folder.run(0, &format!("replay {dir} --target glslang"));
    // The stored text is what is replayed.
    folder.write(&format!("{dir}/repro.glsl"), text.replace(" ^ ", "^"));
    folder.run(0, &format!("replay {dir} --trust"));
}

#[test]
fn a_refusal_is_a_finding_if_another_compiler_takes_the_text_and_nothing_is_said_to_be_lacking() {
    let folder = Folder::new();
    folder.write("xor.wir", std::fs::read(corpus("ops/i32/xor.wir")).unwrap());
    let refusing = |words| {
        front_end(&folder, &format!("if grep -q ' ^ ' \"$1\"; then echo {words}; exit 1; fi"))
    };
    folder.run(3, &format!("run xor.wir --target {}", refusing("xor is not supported")));
    let printed = folder.run(1, &format!("run xor.wir --target {}", refusing("syntax error")));
    assert_has(&printed, &["refuses valid code", "syntax error"]);
    // HLSL may lack what it was asked to write.
    let translating = refusing("syntax error").replace("{out}", "{out.hlsl}~=>~glslang:hlsl");
    folder.run(3, &format!("run xor.wir --target {translating}"));
}

#[test]
fn a_compiler_may_branch_on_poison_only_where_the_program_stores_some() {
    let folder = Folder::new();
    let target = front_end(
        &folder,
        "sed -i 's/^void main() {/& uint unset; if (unset == 0u) return;/' \"$1\"",
    );
    for (second, status) in [("2", 1), ("select(eq(unset, 0), 1, 2)", 3)] {
        let program = format!(
            "wir 1\nglobal x: [i32] output 0:0\nkernel main size(1, 1, 1) {{\nvar unset: i32\nx[0] = 1\nx[1] = {second}\n}}\n\
             buffer x = u32 [0, 0]\npipeline p = main {{\nstorage 0:0 = x\n}}\ndispatch p 1, 1, 1\n"
        );
        folder.write("case.wir", program);
        folder.run(status, &format!("run case.wir --target {target}"));
    }
}

#[test]
fn text_promises_no_exact_floats() {
    let folder = Folder::new();
    let program = "wir 1\nglobal x: [f32] read_write 0:0\nkernel main size(1, 1, 1) {\n\
                   x[0] = fsub(fadd(x[0], x[1]), x[1])\n}\nbuffer x = f32 [1.5, 1e9]\n\
                   pipeline p = main {\nstorage 0:0 = x\n}\ndispatch p 1, 1, 1\n";
    folder.write("sum.wir", program);
    let target = front_end(
        &folder,
        "sed -i 's/ + x_1.1. - x_1.1.//' \"$1\"; grep -q '= x_1.0.;' \"$1\" || exit 101",
    );
    folder.run(0, &format!("run sum.wir --target {target}"));
}

#[test]
fn a_wrong_result_of_a_tools_text_says_that_no_second_front_end_settles_it() {
    let folder = Folder::new();
    folder.write("spoil", "sed 's/ ^ / | /g' \"$1\" >\"$2\"");
    let chain = "cmd:sh~spoil~{in.glsl}~{out.glsl}~=>~glslang";
    folder.run(
        1,
        &format!(
            "fuzz --target {chain} --profile int --size 30 --cases 4 --seed 3 --no-reduce --out out"
        ),
    );
    let (finding, dir) = only_finding(&folder, "out");
    // Where slangc is installed, it does settle it.
    let blame = finding["blame"].as_str().unwrap();
    assert!(
        blame.contains("other front ends do not settle it") || blame.contains("stage 1"),
        "{blame}"
    );
    assert!(finding["title"].as_str().unwrap().starts_with("spoil"), "{finding:#}");
    assert!(folder.text(&format!("{dir}/stage0.glsl")).contains(" ^ "));
    assert!(!folder.text(&format!("{dir}/stage1.glsl")).contains(" ^ "));
}

#[test]
fn a_bug_that_was_found_through_another_language_is_not_stale_and_steers_nothing() {
    let folder = Folder::new();
    let script = format!(
        "case $1 in *.spv) exec cp $1 $2;; esac; sed -i 's/ ^ / | /g' $1\n{GLSLANG} $1 -o $2"
    );
    folder.write("tool", script);
    let [text, binary] =
        ["{in.glsl}", "{in}"].map(|input| format!("--target cmd:sh~tool~{input}~{{out}}"));
    let programs = "--profile int --size 30 --cases 4 --seed 3";
    folder.run(1, &format!("fuzz {text} {programs} --out first"));
    let entry =
        folder.text("first/known.toml").replace("avoid = ", "# ") + "avoid = ['bit_reverse']\n";
    folder.write("first/known.toml", entry);
    let run = |target, out| {
        folder.run(0, &format!("fuzz {target} {programs} --known first/known.toml --out {out}"))
    };
    assert_has(&run(&text, "same"), &["bit_reverse"]);
    let other = run(&binary, "other");
    assert!(!other.contains("stale") && !other.contains("bit_reverse"), "{other}");
}
