//! A long-lived child as its parent sees it: a stream that fails when the child dies or passes a limit.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::os::unix::net::UnixStream;
use std::process::Command;
use std::time::Duration;

use crate::cancel::Cancel;
use crate::child::Child;
use crate::exit::{Exit, Limits};
use crate::usage::{self, Watch};

/// How often the limits are looked at.
const TICK: Duration = Duration::from_millis(50);
/// How much of the end of its output is kept.
const MAX_LOG_BYTES: u64 = 4 << 20;

/// A child whose standard input is a socket to this process. Dropping it ends the child.
pub struct Resident {
    child: Child,
    socket: UnixStream,
    log: File,
    watch: Watch,
    stopped: Option<Exit>,
}

impl Resident {
    /// Starts `command`, which has `limits` until its first answer.
    pub fn spawn(mut command: Command, limits: Limits, cancel: &Cancel) -> io::Result<Self> {
        let (socket, theirs) = UnixStream::pair()?;
        socket.set_read_timeout(Some(TICK))?;
        socket.set_write_timeout(Some(TICK))?;
        let log = tempfile::tempfile()?;
        command.stdin(OwnedFd::from(theirs)).stdout(log.try_clone()?).stderr(log.try_clone()?);
        let child = Child::spawn(command)?;
        Ok(Self { child, socket, log, watch: Watch::new(limits, cancel), stopped: None })
    }

    /// The id of its process.
    pub fn id(&self) -> u32 {
        self.child.pid.as_raw_pid().cast_unsigned()
    }

    /// Its resident bytes, and all its CPU time so far.
    pub fn usage(&self) -> (u64, Duration) {
        usage::of(self.child.pid)
    }

    /// Whether it has not ended.
    pub fn is_alive(&self) -> bool {
        !self.child.has_ended()
    }

    /// Holds it to `limits` from now on, and gives the time that it took since the last call.
    pub fn allow(&mut self, limits: Limits, cancel: &Cancel) -> Duration {
        std::mem::replace(&mut self.watch, Watch::new(limits, cancel)).charged()
    }

    /// What it has printed since the last call.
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

    /// Says why the stream has failed.
    pub fn end(&mut self) -> io::Result<Exit> {
        self.stopped.map_or_else(|| Ok(self.child.reap()?.status.into()), Ok)
    }

    /// Repeats `transfer` until it makes progress or the child is given up on.
    fn watched(
        &mut self,
        mut transfer: impl FnMut(&mut UnixStream) -> io::Result<usize>,
    ) -> io::Result<usize> {
        use ErrorKind::{Interrupted, TimedOut, WouldBlock};
        while self.stopped.is_none() {
            match transfer(&mut self.socket) {
                Err(error) if matches!(error.kind(), WouldBlock | TimedOut | Interrupted) => {}
                result => return result,
            }
            let is_flooding = self.log.stream_position()? > self.watch.limits.output;
            self.stopped = self.watch.look(self.child.pid).or(is_flooding.then_some(Exit::Flooded));
        }
        Err(TimedOut.into())
    }
}

impl Read for Resident {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.watched(|socket| socket.read(bytes))
    }
}

impl Write for Resident {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.watched(|socket| socket.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
