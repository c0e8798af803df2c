//! What a child may use, and how it ends.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// What a command may use, or a resident for one request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Time by the clock, less that spent waiting for a free core.
    pub time: Duration,
    /// Resident bytes of the child and its descendants together.
    pub memory: u64,
    /// Bytes that a command may print, and the size of any file that it writes.
    pub output: u64,
}

impl Default for Limits {
    fn default() -> Self {
        Self { time: Duration::from_secs(10), memory: 2 << 30, output: 64 << 20 }
    }
}

/// A signal, which shows as its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signal(pub i32);

impl Signal {
    /// Whether it comes of the process's own doing. Any other was sent to it from outside.
    pub fn is_fault(self) -> bool {
        use nix::sys::signal::Signal::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
        let faults = [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP];
        faults.into_iter().any(|fault| fault as i32 == self.0)
    }

    /// Whether it is a fault that no process brings about on purpose, as it may an abort or a trap.
    pub fn is_accident(self) -> bool {
        use nix::sys::signal::Signal::{SIGBUS, SIGFPE, SIGSEGV};
        [SIGBUS, SIGFPE, SIGSEGV].into_iter().any(|fault| fault as i32 == self.0)
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match nix::sys::signal::Signal::try_from(self.0) {
            Ok(signal) => signal.fmt(f),
            Err(_) => write!(f, "signal {}", self.0),
        }
    }
}

/// Why a child ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// It exited with this status.
    Code(i32),
    /// It died of this.
    Signal(Signal),
    /// It passed [`Limits::time`].
    OutOfTime,
    /// It passed [`Limits::memory`].
    OutOfMemory,
    /// It passed [`Limits::output`].
    Flooded,
    /// Its [`Cancel`](crate::Cancel) was set.
    Cancelled,
}

impl Exit {
    /// The signal that it died of. A shell reports that of its child as a status.
    pub fn signal(self) -> Option<Signal> {
        match self {
            Self::Signal(signal) => Some(signal),
            Self::Code(code @ 129..=159) => Some(Signal(code - 128)),
            _ => None,
        }
    }

    /// That signal, if it is a fault.
    pub fn fault(self) -> Option<Signal> {
        self.signal().filter(|signal| signal.is_fault())
    }
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        match (status.code(), status.signal().unwrap_or_default()) {
            (Some(code), _) => Self::Code(code),
            (_, signal) if signal == rustix::process::Signal::XFSZ.as_raw() => Self::Flooded,
            (_, signal) => Self::Signal(Signal(signal)),
        }
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exit status {code}"),
            Self::Signal(signal) => write!(f, "killed by {signal}"),
            Self::OutOfTime => f.write_str("stopped at the time limit"),
            Self::OutOfMemory => f.write_str("stopped at the memory limit"),
            Self::Flooded => f.write_str("stopped at the output limit"),
            Self::Cancelled => f.write_str("interrupted"),
        }
    }
}
