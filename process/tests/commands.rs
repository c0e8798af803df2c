//! Commands under their limits.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use warpcheck_process::{Cancel, Exit, Limits, Ran, Scratch, Signal, adopt_orphans, run};

const PATIENT: Limits =
    Limits { time: Duration::from_secs(300), memory: 64 << 20, output: 1 << 20 };

fn shell(script: &str, limits: Limits, cancel: &Cancel) -> (Ran, PathBuf) {
    adopt_orphans();
    let scratch = Scratch::new().unwrap();
    let mut command = Command::new("sh");
    command.args(["-c", script]);
    (run(command, &scratch, limits, cancel).unwrap(), scratch.path().into())
}

fn ran(script: &str) -> Ran {
    shell(script, PATIENT, &Cancel::default()).0
}

#[test]
fn status_and_both_streams_come_back() {
    let failed = ran("echo out; echo err >&2; exit 3");
    assert_eq!((failed.exit, failed.printed.as_str()), (Exit::Code(3), "out\nerr\n"));
    assert_eq!(ran(r"printf '\033[1;31merror\033[0m:\tx\n'").printed, "error:\tx\n");
    let killed = ran("kill -SEGV $$").exit;
    assert_eq!(
        (killed, killed.to_string()),
        (Exit::Signal(Signal(11)), "killed by SIGSEGV".into())
    );
}

#[test]
fn each_limit_stops_a_command() {
    let flood = ran("yes");
    assert_eq!(flood.exit, Exit::Flooded);
    assert!(flood.printed.len() < 100 << 10);
    assert_eq!(ran("sleep 0.2; exec yes > $TMPDIR/big").exit, Exit::Flooded);
    assert_eq!(ran("head -c 500M /dev/zero | tail | sleep 300").exit, Exit::OutOfMemory);
    let brief = Limits { time: Duration::from_millis(50), ..PATIENT };
    assert_eq!(shell("sleep 300", brief, &Cancel::default()).0.exit, Exit::OutOfTime);
    let soon = Cancel::default().part(Some(Instant::now() + brief.time)).part(None);
    assert_eq!(shell("sleep 300", PATIENT, &soon).0.exit, Exit::Cancelled);
}

#[test]
fn no_process_or_file_is_left() {
    let script = "mktemp >/dev/null; sleep 300 & echo $!; setsid sleep 300 & echo $!; sleep 0.1";
    let (ran, folder) = shell(script, PATIENT, &Cancel::default());
    assert_eq!((ran.exit, ran.printed.lines().count()), (Exit::Code(0), 2));
    assert!(!folder.exists());
    for pid in ran.printed.lines() {
        assert!(!Path::new("/proc").join(pid).exists(), "process {pid} is still there");
    }
}
