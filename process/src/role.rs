//! Children that are the running program itself. A variable turns it into one before `main`, so any
//! program that links warpcheck will do, test binaries included.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Signal, getpid, kill_process};
use rustix::time::{ClockId, clock_gettime};

/// A kind of child.
#[derive(Clone, Copy, Debug)]
pub struct Role {
    /// What `ps` shows.
    pub name: &'static str,
    /// The variable that asks for it.
    pub variable: &'static str,
}

impl Role {
    /// The command that starts the running program in this role, with `value` in its variable.
    pub fn command(self, value: impl AsRef<OsStr>) -> Command {
        // This name stays right even if the file is replaced during a long campaign.
        let mut command = Command::new("/proc/self/exe");
        command.arg0(self.name).env(self.variable, value);
        command
    }
}

/// Has a process in a [`Role`] call a function with the value of its variable, and end.
#[macro_export]
macro_rules! serve {
    ($role:expr, $serve:expr) => {
        const _: () = {
            #[allow(unsafe_code, reason = "the section holds C functions, and this is one")]
            #[used]
            #[unsafe(link_section = ".init_array")]
            static ENTRY: extern "C" fn() = {
                extern "C" fn serve_if_asked() {
                    if let Some(value) = std::env::var_os($role.variable) {
                        let serve: fn(&std::ffi::OsStr) = $serve;
                        serve(&value);
                        $crate::role::die();
                    }
                }
                serve_if_asked
            };
        };
    };
}

/// In a [`Resident`](crate::Resident), the socket to its parent. The process ends when that closes,
/// even if it hangs.
pub fn parent() -> io::Result<UnixStream> {
    std::thread::Builder::new().spawn(|| {
        let socket = io::stdin();
        while poll(&mut [PollFd::new(&socket, PollFlags::HUP)], None).is_err() {}
        die()
    })?;
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

/// The CPU time that this process has used.
pub fn cpu() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().unwrap_or_default()
}

/// Ends this process without running exit handlers, in which a driver may block.
pub fn die() -> ! {
    let _ = kill_process(getpid(), Signal::KILL);
    std::process::abort()
}
