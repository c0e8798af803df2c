//! A pass says what was compared, and a failure that was seen is never dropped.

use std::fs::{self, File};
use std::process::Stdio;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::common::{Folder, assert_has, corpus, stop, wait_until};
use crate::report::assert_reports;

const QUICK: &str = "fuzz --profile int --size 20 --invocations 8 --seed 2 --out out";

/// Vulkan promises nothing of the sine of so large a number.
const UNPROMISED: &str = "wir 1
global v: [f32] read_write 0:0
kernel main size(1, 1, 1) {
  v[0] = sin(v[0])
}
buffer v = f32 [1000000.0]
pipeline main = main {
  storage 0:0 = v
}
dispatch main 1, 1, 1
";

#[test]
fn a_pass_says_how_much_was_compared() {
    let folder = Folder::with_faults();
    let all = ["compared 2 of 2 written values"];
    for command in ["run", "conform", "reduce"] {
        assert_has(&folder.run(0, &format!("{command} faults/doubles.wir --target self")), &all);
    }
    let ran: Value = serde_json::from_str(&folder.run(0, "run faults/doubles.wir --json")).unwrap();
    assert_eq!(ran["compared"], json!({ "values": 2, "written": 2 }));
    let printed = folder.run(0, &format!("{QUICK} --cases 3 --target self"));
    let Value::Object(compared) = &folder.summary("out")["compared"] else { panic!() };
    assert!(compared["values"].as_u64() > Some(0) && compared["values"] == compared["written"]);
    assert_has(&printed, &["compared ", " written values"]);
}

#[test]
fn comparing_nothing_is_no_verdict_and_a_float_sum_is_compared() {
    let folder = Folder::with_faults();
    folder.write("sine.wir", UNPROMISED);
    let target = "--target cmd:faults/edit-assembly~s/OpFAdd/OpFSub/~{in}~{out}";
    for command in ["run", "conform", "reduce"] {
        let printed = folder.run(3, &format!("{command} sine.wir {target}"));
        assert_has(&printed, &["compared 0 of 1 written value", "no promised accuracy here, at"]);
        folder.run(1, &format!("{command} faults/float-sum.amber {target}"));
    }
}

#[test]
fn a_target_that_stops_working_or_never_does_has_no_verdict() {
    let folder = Folder::with_faults();
    let tiring = "cmd:faults/stops-working~13~calls~{in}~{out}";
    folder.run(3, &format!("{QUICK} --cases 100 --target {tiring}"));
    assert_reports(&folder, "out", 3, &["stops-working"]);
    let dead = folder.tool("dead-tool", "echo no thanks; exit 1");
    folder.run(3, &format!("{QUICK} --overwrite --cases 5 --target self --target {dead}"));
    assert_reports(&folder, "out", 3, &["dead-tool"]);
}

#[test]
fn a_crash_on_every_tenth_call_is_one_intermittent_finding() {
    let folder = Folder::with_faults();
    let target = "cmd:faults/crashes-every~10~calls~{in}~{out}";
    assert_has(
        &folder.run(1, &format!("{QUICK} --cases 40 -j1 --target {target}")),
        &["intermittent"],
    );
    let summary = folder.summary("out");
    let [finding] = &summary["findings"].as_array().unwrap()[..] else { panic!("{summary:#}") };
    assert_eq!((&finding["intermittent"], &finding["repeats"]["runs"]), (&json!(true), &json!(20)));
    folder.run(1, &format!("replay out/{} --trust", finding["dir"].as_str().unwrap()));
}

#[test]
fn a_finding_outlasts_a_reduction_that_is_interrupted_or_out_of_time() {
    let folder = Folder::new();
    // The third crash on one module comes just before its reduction. From then on it is too slow.
    let script = "spirv-dis $1 | grep -q OpBitwiseXor || exec cp $1 $2
        [ -e thrice ] && [ ! -e quick ] && touch slow && sleep 1000
        cksum <$1 >>crashes; sort crashes | uniq -c | grep -q '^ *3 ' && touch thrice
        echo assertion failed: xor; kill -ABRT $$";
    let line =
        format!("{QUICK} --cases 30 -j1 --timeout 10m --target {}", folder.tool("tool", script));
    let reduced = || {
        let summary = folder.summary("out");
        let [finding] = &summary["findings"].as_array().unwrap()[..] else { panic!("{summary:#}") };
        assert!(
            folder.path("out").join(finding["dir"].as_str().unwrap()).join("repro.amber").exists()
        );
        finding["reduced"] == true
    };
    let mut child = folder.start(&line);
    wait_until(|| {
        ["slow", "out/summary.json"].iter().all(|it| folder.path(it).exists())
            && folder.summary("out")["suspects"] != 0
    });
    assert_eq!((stop(&mut child, Signal::INT), reduced()), (Some(1), false));
    folder.run(1, &format!("{line} --reduce-time 0"));
    assert!(!reduced());
    folder.write("quick", "");
    folder.run(1, &format!("{line} --resume"));
    assert!(reduced() && fs::read_dir(folder.path("out/findings")).unwrap().count() == 1);
}

#[test]
fn a_suspect_that_was_not_looked_into_fails_the_run() {
    let folder = Folder::with_faults();
    let target = "cmd:faults/sometimes-hangs~4~{in}~{out}";
    let line = format!("{QUICK} --cases 40 --timeout 10m --reduce-time 0 --target {target}");
    assert_has(&folder.run(1, &line), &["unexamined failure"]);
    assert!(folder.summary("out")["suspects"].as_u64() > Some(0));
    assert_reports(&folder, "out", 1, &[]);
}

#[test]
fn a_failure_on_one_target_outlasts_an_interrupt_on_the_next() {
    let folder = Folder::new();
    let crashes = folder.tool("crashes", "kill -SEGV $$");
    let waits = folder
        .tool("waits", "[ -d out/suspects ] && touch waiting && sleep 1000; sleep 1; cp $1 $2");
    let mut child = folder.start(&format!("{QUICK} -j1 --target {crashes} --target {waits}"));
    wait_until(|| folder.path("waiting").exists());
    assert_eq!(stop(&mut child, Signal::INT), Some(1));
}

#[test]
fn shards_of_different_profiles_are_not_merged() {
    let folder = Folder::new();
    for (shard, profile) in [(1, "int"), (2, "memory")] {
        folder.run(0, &format!("fuzz --target oracle --cases 2 --shard {shard}/2 --profile {profile} --out in/{shard}"));
    }
    assert_has(&folder.run(2, "report in --out merged"), &["profile"]);
}

#[test]
fn a_known_bug_that_would_match_anything_is_refused() {
    let folder = Folder::new();
    for key in ["message = ''", "blame = ' '", "shape = []", "ops = []", "kind = 'crash'"] {
        folder.write("known.toml", format!("[[bug]]\nname = 'all'\n{key}\n"));
        assert_has(
            &folder.run(2, "fuzz --target oracle --cases 1 --known known.toml"),
            &["known.toml"],
        );
    }
}

#[test]
fn output_that_cannot_be_written_is_an_error() {
    let folder = Folder::with_faults();
    for line in [
        "run faults/doubles.wir --json",
        "run faults/doubles.wir",
        "conform faults/doubles.wir",
        "fuzz --target oracle --cases 1",
    ] {
        let full = File::options().write(true).open("/dev/full").unwrap();
        let status = folder.command(line).stdout(full).stderr(Stdio::null()).status().unwrap();
        assert_eq!(status.code(), Some(2), "{line}");
    }
}

#[test]
fn a_lost_non_uniform_is_a_finding_and_an_access_moved_to_the_merge_is_not() {
    let folder = Folder::with_faults();
    for name in ["lane", "round"] {
        let source = corpus(&format!("undefined/divergent-index/buffer-by-{name}.twin.amber"));
        let text = fs::read_to_string(source).unwrap().replace("round < 2", "");
        folder.write(
            &format!("{name}.amber"),
            text.replace("[round].value;", "[round].value; break;"),
        );
    }
    let dropping = "cmd:faults/edit-assembly~/OpDecorate.*NonUniform/d~{in}~{out}";
    assert_has(
        &folder.run(1, &format!("run lane.amber --target {dropping}")),
        &["divergent-index"],
    );
    folder.run(0, "run round.amber --target spirv-opt:-O");
}

#[test]
fn a_finding_shows_its_interval_and_says_if_amber_cannot_check_it() {
    let folder = Folder::with_faults();
    let target = "--target cmd:faults/edit-assembly~s/OpFMul/OpFAdd/~{in}~{out}";
    let written = |out: &str, command: &str| {
        folder.run(1, &format!("{command} --out {out} {target}"));
        let summary = folder.summary(out);
        let dir = summary["findings"][0]["dir"].as_str().unwrap();
        let [readme, script] =
            ["README.md", "repro.amber"].map(|file| folder.text(&format!("{out}/{dir}/{file}")));
        assert_has(
            summary["findings"][0]["differences"][0]["expected"].as_str().unwrap(),
            &[" to "],
        );
        [readme.contains("Amber may pass"), script.contains("# warpcheck expects:")]
    };
    let fuzz = "fuzz --profile float-ordinary --invocations 8 --seed 1 --cases 1 --no-reduce";
    assert_eq!(written("whole", fuzz), [true; 2]);
    let buffers = "buffer data = f32 [0.7]\npipeline main = main {\nstorage 0:0 = data\n}";
    let kernel = "kernel main size(1, 1, 1) {\ndata[0] = fmul(sin(data[0]), 0.3)\n}";
    let global = "global data: {f32} read_write 0:0";
    folder.write(
        "sine.wir",
        format!("wir 1\n{global}\n{kernel}\n{buffers}\ndispatch main 1, 1, 1\n"),
    );
    assert_eq!(written("small", "reduce sine.wir"), [false; 2]);
}
