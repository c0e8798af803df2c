//! Every command and the library give one verdict on one bug, whatever the route.

use serde_json::{Value, json};

use crate::common::{Folder, assert_has};

const XOR: &str = "wir 1
global data: [i32] read_write 0:0
kernel main size(4, 1, 1) {
  let id = global_id()[0]
  data[id] = xor(data[id], 5)
}
buffer data = u32 [1, 2, 3, 4]
pipeline main = main {
  storage 0:0 = data
}
dispatch main 1, 1, 1
";
const COPY: &str = "cmd:cp~{in}~{out}";
const XOR_TO_AND: &str = "cmd:faults/edit-assembly~s/OpBitwiseXor/OpBitwiseAnd/~{in}~{out}";
const FEW: &str = "--profile algebra --size 60 --invocations 8 --seed 1 --cases 6";

fn first_finding(folder: &Folder, out: &str) -> Value {
    folder.summary(out)["findings"][0].clone()
}

#[test]
fn each_kind_of_bug_gets_one_verdict_from_every_entry_point() {
    let folder = Folder::with_faults();
    folder.write("bare/xor.wir", XOR);
    folder.write("expecting/xor.wir", format!("{XOR}expect data == u32 [4, 7, 6, 1]\n"));
    let edit = folder.path("faults/edit-assembly");
    let wrong = format!("'{}' s/OpBitwiseXor/OpBitwiseAnd/ $1 $2", edit.display());
    let tools = [
        ("cp $1 $2", 0, "pass", None),
        ("echo no thanks; exit 1", 3, "skip", None),
        (&wrong[..], 1, "fail", Some("wrong-result")),
        ("echo junk >$2", 1, "fail", Some("invalid-output")),
        ("kill -SEGV $$", 1, "crash", Some("crash")),
        ("exec yes", 1, "hang", Some("hang")),
    ];
    for (script, exit, status, kind) in tools {
        let target = folder.tool("tool", script);
        let run = |line: &str| folder.run(exit, &format!("{line} --target {target}"));
        for suite in ["bare", "expecting"] {
            let printed = run(&format!("run {suite}/xor.wir --json"));
            let ran: Value = serde_json::from_str(printed.lines().next().unwrap()).unwrap();
            run(&format!("conform {suite} --out conform --overwrite"));
            let tested = &folder.summary("conform")["tests"][0];
            assert_eq!([&ran["status"], &tested["status"]], [status; 2], "{script}");
        }
        run(&format!("fuzz {FEW} --no-reduce --out fuzz --overwrite"));
        run("reduce expecting/xor.wir --out reduce --overwrite");
        for out in ["fuzz", "reduce"] {
            let finding = first_finding(&folder, out);
            assert_eq!(finding["kind"], json!(kind), "{out} with {script}");
            if let Some(kind) = kind {
                let dir = finding["dir"].as_str().unwrap();
                assert_has(&run(&format!("replay {out}/{dir}")), &[&format!("): {kind}")]);
            }
        }
        let absolute = format!("cmd:sh '{}' {{in}} {{out}}", folder.path("tool").display());
        let checked = warpcheck::Tester::target(&absolute).unwrap().check_text(XOR, &[]);
        let bug = checked.as_ref().err().and_then(warpcheck::Error::bug);
        assert_eq!((checked.is_ok(), bug.map(|it| it.kind())), (exit == 0, kind), "{script}");
    }
}

#[test]
fn a_tool_is_judged_at_the_subgroup_size_that_was_asked_for() {
    let line = format!("run faults/subgroup-size.wir --subgroup-size 8 --target {COPY}");
    assert_has(&Folder::with_faults().run(0, &line), &["compared 32 of 32 written values"]);
}

#[test]
fn output_that_never_ends_fails_in_every_command() {
    let folder = Folder::with_faults();
    folder.run(0, "compile faults/never-ends.wir -o never.spv");
    let target = folder.tool("tool", "cp never.spv $2");
    for command in ["run", "conform", "reduce"] {
        folder.run(1, &format!("{command} faults/doubles.wir --target {target}"));
    }
}

#[test]
fn a_tool_that_reads_air_gets_it_from_run() {
    let folder = Folder::with_faults();
    let target = format!("cmd:'{}'~compile~{{in.ll}}~-o~{{out}}", env!("CARGO_BIN_EXE_warpcheck"));
    let line = format!("run faults/doubles.wir --target {}", target.replace(' ', "~"));
    assert_has(&folder.run(3, &line), &["did not choose 2,1,1"]);
    folder.run(0, &format!("{line}~--workgroup-size~2,1,1"));
    folder.run(1, "run faults/doubles.wir --target cmd:cp~{in.ll}~{out}");
}

#[test]
fn a_slip_in_a_name_to_avoid_is_refused() {
    let printed = Folder::new().run(2, "fuzz --target oracle --cases 1 --avoid smodd");
    assert_has(&printed, &["`smodd`", "`smod`"]);
}

#[test]
fn a_chain_names_its_faulty_stage_and_keeps_what_each_wrote() {
    let folder = Folder::with_faults();
    folder.write("xor.wir", XOR);
    let recipe = "cmd:sh~-c~'spirv-opt~\"$0\"~-o~\"$1\"'~{in}~{out}";
    let chain = [recipe, XOR_TO_AND, COPY, "vulkan"].join("~=>~");
    folder.run(1, &format!("reduce xor.wir --out out --target {chain}"));
    let finding = first_finding(&folder, "out");
    let stages = finding["stages"].as_array().unwrap();
    let faulty: Vec<_> = stages.iter().map(|stage| stage["faulty"] == true).collect();
    assert_eq!(faulty, [false, true, false, false]);
    assert_eq!(
        (&stages[0]["name"], &finding["blame"]),
        (&json!("spirv-opt"), &json!("edit-assembly (stage 2)"))
    );
    assert_has(stages[0]["version"].as_str().unwrap(), &["SPIRV-Tools v"]);
    let dir = format!("out/{}", finding["dir"].as_str().unwrap());
    assert_has(&folder.text(&format!("{dir}/stage1.spvasm")), &["OpBitwiseXor"]);
    assert_has(&folder.text(&format!("{dir}/stage2.spvasm")), &["OpBitwiseAnd"]);
    folder.run(1, &format!("replay {dir} --trust"));
}

#[test]
fn a_stage_that_refuses_what_the_one_before_wrote_is_a_finding() {
    let folder = Folder::with_faults();
    let refuses = folder.tool("refuses", "echo no thanks; exit 1");
    folder.run(3, &format!("run faults/doubles.wir --target {refuses}~=>~{COPY}"));
    folder.run(1, &format!("reduce faults/doubles.wir --out valid --target {COPY}~=>~{refuses}"));
    assert_eq!(first_finding(&folder, "valid")["stages"][1]["faulty"], true);

    let chain = "cmd:cp~{in}~{out.glsl}~=>~cmd:glslangValidator~-V~-S~comp~{in.glsl}~-o~{out}";
    folder.run(1, &format!("reduce faults/doubles.wir --out text --target {chain}"));
    let finding = first_finding(&folder, "text");
    assert_eq!(
        (&finding["kind"], &finding["stages"][0]["faulty"]),
        (&json!("invalid-output"), &json!(true))
    );
}
