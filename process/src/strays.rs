//! Descendants that have left their process group. They are known by a variable that they inherit.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use procfs::process::Process;
use rustix::process::{Pid, Signal, WaitOptions, kill_process, waitpid};

/// Holds the scratch folder of the run that a process descends from.
pub(crate) const MARK: &str = "WARPCHECK_SCRATCH";

/// Makes this process the parent of its descendants' orphans, so that each run can end its own.
pub fn adopt_orphans() {
    // Where the kernel refuses, they last until the warden ends them.
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// Ends the adopted orphans of the run in `scratch`, and then the orphans that those leave.
pub(crate) fn end_adopted(scratch: &Path) {
    let Ok(own) = Process::myself() else { return };
    let session = |process: &Process| process.stat().ok().map(|stat| stat.session);
    let mut ended = true;
    while std::mem::take(&mut ended) {
        let adopted = own.task_main_thread().and_then(|main| main.children()).unwrap_or_default();
        for process in adopted.into_iter().flat_map(|pid| Process::new(pid.cast_signed())) {
            let Some(pid) = Pid::from_raw(process.pid) else { continue };
            if mark_of(&process).is_some_and(|mark| mark == scratch) {
                let _ = kill_process(pid, Signal::KILL);
                ended |= waitpid(Some(pid), WaitOptions::empty()).is_ok();
            } else if session(&process) != session(&own) {
                // A daemon that ended by itself has no environment left to tell it by.
                let _ = waitpid(Some(pid), WaitOptions::NOHANG);
            }
        }
    }
}

/// Kills every process whose mark `is_ours`. Says whether there was one.
pub(crate) fn kill_marked(is_ours: impl Fn(&Path) -> bool) -> bool {
    let all = procfs::process::all_processes().into_iter().flatten().flatten();
    let ours = all.filter(|process| mark_of(process).is_some_and(|mark| is_ours(&mark)));
    ours.filter_map(|it| kill_process(Pid::from_raw(it.pid)?, Signal::KILL).ok()).count() > 0
}

fn mark_of(process: &Process) -> Option<PathBuf> {
    // The environment reads as empty for a moment while a process starts another program.
    for _ in 0..20 {
        let mut environment = process.environ().ok()?;
        if !environment.is_empty() || process.exe().is_err() {
            return environment.remove(OsStr::new(MARK)).map(PathBuf::from);
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    None
}
