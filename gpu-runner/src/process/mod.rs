//! One worker process as its parent sees it: a stream that fails when the worker dies or hangs.
//!
//! A worker is charged for the CPU time that it uses and for the time that all its threads sleep,
//! never for waiting its turn at a core. So a loaded machine cannot make a worker look hung.

mod usage;

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::time::Duration;

pub(crate) use self::usage::Usage;

const TICK: Duration = Duration::from_millis(100);
/// A worker that grows past this is stopped before it takes the machine with it.
const MAX_RESIDENT_BYTES: u64 = 4 << 30;
/// How much of the end of a worker's output is kept.
const MAX_LOG_BYTES: u64 = 4 << 20;

/// Why the stream failed.
pub(crate) enum End {
    Hung,
    Died(String),
}

pub(crate) struct Process {
    child: Child,
    socket: UnixStream,
    log: File,
    /// The charge at which the worker counts as hung.
    deadline: Duration,
    asleep: Duration,
    verdict: Option<End>,
}

impl Process {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TICK))?;
        socket.set_write_timeout(Some(TICK))?;
        let log = tempfile::tempfile()?;
        // Its own process group keeps a terminal's Ctrl-C from looking like a crash.
        command.stdin(OwnedFd::from(theirs)).stdout(log.try_clone()?).stderr(log.try_clone()?);
        let child = command.process_group(0).spawn()?;
        Ok(Self {
            child,
            socket,
            log,
            deadline: Duration::ZERO,
            asleep: Duration::ZERO,
            verdict: None,
        })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn usage(&self) -> Usage {
        usage::usage(self.id())
    }

    pub fn is_alive(&mut self) -> bool {
        matches!(self.child.try_wait(), Ok(None))
    }

    /// Gives the worker until its CPU time, with its sleep from now on, reaches `deadline`.
    pub fn allow(&mut self, deadline: Duration) {
        (self.deadline, self.asleep) = (deadline, Duration::ZERO);
    }

    /// What the worker has printed since the last call.
    pub fn take_log(&mut self) -> String {
        let length = self.log.stream_position().unwrap_or(0);
        let mut bytes = vec![0; length.min(MAX_LOG_BYTES) as usize];
        if length > 0 {
            // The log only adds detail to a result, so losing it is no failure.
            let _ = self.log.read_exact_at(&mut bytes, length.saturating_sub(MAX_LOG_BYTES));
            let _ = self.log.set_len(0).and_then(|()| self.log.rewind());
        }
        String::from_utf8_lossy(&bytes).into_owned()
    }

    /// Ends the worker after the stream has failed, and says what happened to it.
    pub fn end(&mut self) -> End {
        // A process that is already dying keeps the status that it died with.
        let _ = self.child.kill();
        let status = self.child.wait();
        self.verdict.take().unwrap_or_else(|| {
            End::Died(match status.map(|status| (status.signal(), status)) {
                Ok((Some(_), status)) => {
                    format!("the driver died with {status}").replace(" (core dumped)", "")
                }
                Ok((None, status)) => format!("the driver ended the process with {status}"),
                Err(error) => error.to_string(),
            })
        })
    }

    /// Repeats `transfer` until it makes progress or the worker is given up on.
    fn watch(
        &mut self,
        mut transfer: impl FnMut(&mut UnixStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        while self.verdict.is_none() {
            match transfer(&mut self.socket) {
                Err(error)
                    if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                result => return result,
            }
            let usage = self.usage();
            if !usage::wants_cpu(self.id()) {
                self.asleep += TICK;
            }
            if usage.resident_bytes > MAX_RESIDENT_BYTES {
                let limit = MAX_RESIDENT_BYTES >> 30;
                self.verdict =
                    Some(End::Died(format!("the driver took more than {limit} GiB of memory")));
            } else if usage.cpu + self.asleep > self.deadline {
                self.verdict = Some(End::Hung);
            }
        }
        Err(ErrorKind::TimedOut.into())
    }
}

impl Read for Process {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.watch(|socket| socket.read(bytes))
    }
}

impl Write for Process {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.watch(|socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
