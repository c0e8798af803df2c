//! The tracer, which is a child of the process that it watches and ends with its process group.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use nix::errno::Errno;
use nix::libc;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::Signal::SIGTRAP;
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use rustix::process::{PTracer, getpid, set_ptracer};

use super::{MARK, unwind};
use crate::exit::Signal;
use crate::role::Role;

const TRACER: Role = Role { name: "warpcheck-tracer", variable: "WARPCHECK_TRACER" };
crate::serve!(TRACER, trace);

/// It has itself watched, and then becomes the program that its arguments name.
const LAUNCHER: Role = Role { name: "warpcheck-launcher", variable: "WARPCHECK_LAUNCHER" };
crate::serve!(LAUNCHER, launch);

/// A program that handles its faults may have any number of them.
const MOST_FAULTS: u32 = 16;

/// A command that runs the program given as its arguments, and prints the stack if that or a descendant
/// meets a fault.
pub fn traced() -> Command {
    LAUNCHER.command("1")
}

/// Has the stack printed if this process, which is in `role` and has one thread so far, meets a fault.
pub fn watch_this_process(role: Role) {
    // Only kernels with Yama know this permission, and the others need none.
    let _ = set_ptracer(PTracer::ProcessID(getpid()));
    let mut command = TRACER.command(getpid().as_raw_pid().to_string());
    command.env_remove(role.variable).stdin(Stdio::null()).stdout(Stdio::piped());
    if let Some(mut ready) = command.spawn().ok().and_then(|tracer| tracer.stdout) {
        let _ = io::Read::read(&mut ready, &mut [0]);
    }
}

fn launch(_: &OsStr) {
    watch_this_process(LAUNCHER);
    let mut words = std::env::args_os().skip(1);
    if let Some(program) = words.next() {
        let _ = Command::new(program).args(words).env_remove(LAUNCHER.variable).exec();
    }
}

fn trace(pid: &OsStr) {
    let Some(pid) = pid.to_str().and_then(|pid| pid.parse().ok()) else { return };
    let follow =
        Options::PTRACE_O_TRACECLONE | Options::PTRACE_O_TRACEFORK | Options::PTRACE_O_TRACEVFORK;
    if ptrace::seize(Pid::from_raw(pid), follow).is_err() || io::stdout().write(b"\n").is_err() {
        return;
    }
    let mut faults = 0;
    while let Ok(status) = waitpid(None, Some(WaitPidFlag::__WALL)) {
        // A thread may be killed at any moment, and then needs no answer.
        let _ = match status {
            WaitStatus::Stopped(thread, signal) => {
                if Signal(signal as i32).is_fault() && faults < MOST_FAULTS {
                    faults += 1;
                    report(thread);
                }
                ptrace::cont(thread, signal)
            }
            WaitStatus::PtraceEvent(thread, signal, _) if signal != SIGTRAP => stay_stopped(thread),
            WaitStatus::PtraceEvent(thread, ..) => ptrace::cont(thread, None),
            _ => Ok(()),
        };
    }
}

/// Leaves a thread that job control has stopped as it would be without a tracer, until SIGCONT.
#[allow(unsafe_code, reason = "nix does not wrap this request")]
fn stay_stopped(thread: Pid) -> nix::Result<()> {
    let unused = std::ptr::null_mut::<libc::c_void>();
    // SAFETY: the request reads and writes no memory.
    let result = unsafe { libc::ptrace(libc::PTRACE_LISTEN, thread.as_raw(), unused, unused) };
    Errno::result(result).map(drop)
}

fn report(thread: Pid) {
    if let Some(line) = unwind::stack(thread).and_then(|stack| serde_json::to_string(&stack).ok()) {
        let _ = io::stderr().write_all(format!("{MARK}{line}\n").as_bytes());
    }
}
