//! Campaigns that are killed, interrupted, sharded and resumed, through the command.

use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use warpcheck_reports::Summary;

/// A tool that crashes on about half of all modules, with one of two messages.
const TOOL: &str = "cmd:sh -c 'case $(($(wc -c < $0) / 4 % 4)) in 0) echo Assertion a failed; exit 1;; \
                    1) echo Assertion b failed; exit 1;; esac; cp $0 $1' {in} {out}";

fn command(out: &Path, args: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_warpcheck"));
    command.args(["fuzz", "--size", "20", "--timeout", "5m", "--out"]).arg(out).args(args);
    command
}

fn run(out: &Path, args: &[&str]) -> Output {
    command(out, args).output().unwrap()
}

fn start(out: &Path, args: &[&str]) -> Child {
    command(out, args).stdout(Stdio::null()).spawn().unwrap()
}

/// All of a summary that does not depend on the clock.
fn essence(summary: &Summary) -> String {
    let findings =
        summary.findings.iter().map(|it| (&it.id, it.count, it.first_case, it.instructions));
    let counts = (
        summary.cases,
        summary.checked,
        summary.instructions,
        &summary.discarded,
        &summary.coverage,
    );
    format!("{counts:?} {:?}", findings.collect::<Vec<_>>())
}

fn wait_for(out: &Path, child: &mut Child, ready: impl Fn(&Summary) -> bool) {
    while !Summary::read(out).is_ok_and(|summary| ready(&summary))
        && child.try_wait().unwrap().is_none()
    {
        std::thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn killing_resuming_and_sharding_change_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let out = |name: &str| folder.path().join(name);
    let args = |more: &[&'static str]| {
        [&["--target", TOOL, "--seed", "3", "--cases", "40", "--no-reduce"], more].concat()
    };
    assert_eq!(run(&out("alone"), &args(&["--jobs", "1"])).status.code(), Some(1));
    let alone = Summary::read(&out("alone")).unwrap();
    assert_eq!((alone.cases, alone.findings.len()), (40, 2));

    for findings in 0..3 {
        let mut child = start(&out("killed"), &args(&["--jobs", "3"]));
        wait_for(&out("killed"), &mut child, |summary| summary.findings.len() >= findings);
        child.kill().unwrap();
        child.wait().unwrap();
    }
    assert_eq!(run(&out("killed"), &args(&["--resume"])).status.code(), Some(1));
    assert_eq!(essence(&Summary::read(&out("killed")).unwrap()), essence(&alone));
    assert_eq!(std::fs::read_dir(out("killed/findings")).unwrap().count(), 2);

    let shards = ["1/2", "2/2"].map(|shard| {
        run(&out(&shard[..1]), &args(&["--shard", shard]));
        Summary::read(&out(&shard[..1])).unwrap()
    });
    assert_eq!(essence(&Summary::merge(&shards)), essence(&alone));
}

#[test]
fn ctrl_c_stops_with_a_report() {
    let folder = tempfile::tempdir().unwrap();
    let mut child = start(folder.path(), &["--target", "oracle", "--jobs", "1"]);
    wait_for(folder.path(), &mut child, |summary| summary.cases > 0);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(0));
    assert!(Summary::read(folder.path()).unwrap().interrupted);
}

#[test]
fn earlier_results_go_only_when_asked() {
    let folder = tempfile::tempdir().unwrap();
    let out = folder.path();
    let status = |args: &[&str]| run(out, &[&["--target", "oracle"], args].concat()).status.code();
    let cases = || Summary::read(out).unwrap().cases;
    std::fs::write(out.join("notes.txt"), "mine").unwrap();
    assert_eq!(status(&["--cases", "2", "--seed", "1"]), Some(0));
    assert_eq!((status(&["--cases", "3", "--seed", "1"]), cases()), (Some(2), 2));
    assert_eq!((status(&["--cases", "3", "--seed", "2", "--resume"]), cases()), (Some(2), 2));
    assert_eq!((status(&["--cases", "3", "--resume"]), cases()), (Some(0), 3));
    assert_eq!((status(&["--cases", "1", "--overwrite"]), cases()), (Some(0), 1));
    assert!(out.join("notes.txt").exists());
}

#[test]
fn a_program_that_is_refused_for_its_style_is_shown_in_another() {
    let needs_a_sign =
        "cmd:sh -c 'spirv-dis $0 | grep -q \"OpTypeInt 32 1\" && cp $0 $1' {in} {out}";
    let folder = tempfile::tempdir().unwrap();
    assert!(
        run(folder.path(), &["--target", needs_a_sign, "--cases", "20", "--seed", "1"])
            .status
            .success()
    );
    let summary = Summary::read(folder.path()).unwrap();
    assert_eq!(
        (summary.checked, &summary.targets[0].avoided[..]),
        (20, &["style integers=signless".into()][..])
    );
}

#[test]
fn a_tool_that_resolves_specialisation_constants_is_not_blamed_for_it() {
    let folder = tempfile::tempdir().unwrap();
    let freezes = "cmd:spirv-opt --freeze-spec-const {in} -o {out}";
    let args = ["--target", freezes, "--profile", "algebra", "--cases", "40", "--seed", "1"];
    assert!(run(folder.path(), &args).status.success());
    let summary = Summary::read(folder.path()).unwrap();
    assert!(summary.checked == 40 && summary.targets[0].avoided[0].contains("it resolves"));
}

#[test]
fn a_fuzz_artifact_becomes_a_reduced_finding() {
    let folder = tempfile::tempdir().unwrap();
    for fuzz_target in ["command", "passes", "structurizer", "pointers", "round_trip"] {
        let (artifacts, out) = (folder.path().join(fuzz_target), folder.path().join("out"));
        std::fs::create_dir(&artifacts).unwrap();
        std::fs::write(artifacts.join("crash"), &warpcheck_generator::entropy(1, 1)[..150])
            .unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_warpcheck"));
        command.args([
            "reduce",
            "--overwrite",
            "--target",
            "cmd:sh -c 'echo junk >$0' {out}",
            "--artifact",
        ]);
        let output = command.arg(artifacts.join("crash")).arg("--out").arg(&out).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{output:?}");
        let finding = &Summary::read(&out).unwrap().findings[0];
        assert!(finding.instructions < 15 && finding.original_instructions > 30, "{finding:?}");
    }
}

#[test]
fn settings_come_from_a_file_and_flags_win() {
    let folder = tempfile::tempdir().unwrap();
    let (file, out) = (folder.path().join("night run.toml"), folder.path().join("out"));
    let args = ["--config", file.to_str().unwrap(), "--cases", "2"];
    std::fs::write(&file, "\u{feff}target = 'oracle' # é\r\nseed = 9\r\ncases = 50\r\ntime = '1h'")
        .unwrap();
    assert!(run(&out, &args).status.success());
    let summary = Summary::read(&out).unwrap();
    assert_eq!((summary.seed, summary.cases), (Some(9), 2));
    std::fs::write(&file, "seed = 9\ncasse = 5").unwrap();
    let refused = run(&out, &args);
    assert_eq!(refused.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("line 2"));
}

#[test]
fn a_tool_that_refuses_everything_gives_no_verdict() {
    let folder = tempfile::tempdir().unwrap();
    let output =
        run(folder.path(), &["--target", "cmd:sh -c 'echo no thanks; exit 1'", "--cases", "2"]);
    assert_eq!(output.status.code(), Some(3));
    assert!(String::from_utf8_lossy(&output.stdout).contains("no thanks"));
    assert_eq!(Summary::read(folder.path()).unwrap().discarded["refused"], 2);
}

#[test]
fn the_library_reports_a_reduced_bug() {
    let loses_a_word = |words: &[u32]| Ok::<_, String>(words[..words.len() - 1].to_vec());
    let error = warpcheck::Tester::compiler(loses_a_word).unwrap().run(0..1).unwrap_err();
    let bug = error.bug().unwrap();
    assert_eq!((bug.kind(), bug.is_ours()), ("invalid-output", false));
    assert!(bug.instructions() < 15 && bug.to_string().contains("OpEntryPoint"), "{bug}");
}
