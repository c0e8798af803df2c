//! The start and the end of a child and its process group.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Rlimit, Signal, WaitId, WaitIdOptions, WaitOptions};
use wait4::{ResUse, Wait4};

use crate::cancel::interrupt;
use crate::warden;

/// How long a killed child is waited for. One whose shader is stuck on a GPU takes seconds to die.
const GRACE: Duration = Duration::from_secs(1);

/// Killed children that are being waited for in the background.
static DYING: AtomicUsize = AtomicUsize::new(0);

/// Dropping it ends the process and its group.
pub(crate) struct Child {
    pub pid: Pid,
    unreaped: Option<std::process::Child>,
}

impl Child {
    /// Takes the command, since that holds the child's ends of its pipes.
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        warden::post()?;
        // Its own process group also keeps a terminal's Ctrl-C from looking like a crash.
        let process = command.process_group(0).spawn()?;
        let child = Self { pid: Pid::from_child(&process), unreaped: Some(process) };
        warden::guard(child.pid);
        child.restrain(Resource::Core, 0);
        Ok(child)
    }

    /// Sets a limit that the kernel keeps.
    pub fn restrain(&self, resource: Resource, most: u64) {
        // This fails only if the child has ended already, or has a lower limit.
        let limit = Rlimit { current: Some(most), maximum: Some(most) };
        let _ = rustix::process::prlimit(Some(self.pid), resource, limit);
    }

    /// It is left unreaped, so that its id cannot go to anybody else.
    pub fn has_ended(&self) -> bool {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        self.unreaped.is_none()
            || !matches!(rustix::process::waitid(WaitId::Pid(self.pid), options), Ok(None))
    }

    fn kill(&mut self) {
        if let Some(process) = &mut self.unreaped {
            let _ = rustix::process::kill_process_group(self.pid, Signal::KILL);
            let _ = process.kill();
        }
    }

    /// Kills what is left and waits for it. A process that is dying already keeps its status.
    pub fn reap(&mut self) -> io::Result<ResUse> {
        self.kill();
        let mut process = self.unreaped.take().ok_or(io::ErrorKind::NotFound)?;
        warden::release(self.pid);
        let used = process.wait4();
        while let Ok(Some(_)) = rustix::process::waitpgid(self.pid, WaitOptions::empty()) {}
        used
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill();
        wait_until(|| self.has_ended() || interrupt::requested());
        if self.has_ended() {
            let _ = self.reap();
            return;
        }
        let mut dying = Self { pid: self.pid, unreaped: self.unreaped.take() };
        DYING.fetch_add(1, Ordering::Relaxed);
        std::thread::spawn(move || {
            let _ = dying.reap();
            DYING.fetch_sub(1, Ordering::Relaxed);
        });
    }
}

pub(crate) fn await_the_dying() {
    wait_until(|| DYING.load(Ordering::Relaxed) == 0);
}

fn wait_until(is_done: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_done() && start.elapsed() < GRACE {
        std::thread::sleep(Duration::from_millis(1));
    }
}
