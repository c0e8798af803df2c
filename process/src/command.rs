//! Runs a command to its end or to a limit, and leaves nothing of it.

use std::io::{self, PipeReader, Read};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{PidfdFlags, Resource, pidfd_open};

use crate::cancel::Cancel;
use crate::child::Child;
use crate::exit::{Exit, Limits};
use crate::scratch::Scratch;
use crate::strays;
use crate::usage::Watch;

/// How often the limits are looked at.
const TICK: Duration = Duration::from_millis(20);
/// Bytes kept from each end of what a command prints.
const KEPT: usize = 32 << 10;

/// A finished run.
#[derive(Clone, Debug)]
pub struct Ran {
    /// How it ended.
    pub exit: Exit,
    /// The start and the end of what it printed on both streams.
    pub printed: String,
    /// CPU time, with that of the descendants that it waited for.
    pub cpu: Duration,
    /// Its time as [`Limits::time`] counts it.
    pub took: Duration,
}

/// Runs `command` with `scratch` as its temporary folder. An error means that it could not be started.
pub fn run(
    mut command: Command,
    scratch: &Scratch,
    limits: Limits,
    cancel: &Cancel,
) -> io::Result<Ran> {
    let (reader, writer) = io::pipe()?;
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    command.env("TMPDIR", scratch.path()).env(strays::MARK, scratch.path());
    let mut child = Child::spawn(command)?;
    child.restrain(Resource::Fsize, limits.output);
    let mut printed = Transcript { pipe: Some(reader), kept: Vec::new(), total: 0 };
    let mut watch = Watch::new(limits, cancel);
    let stopped = wait(&child, &mut printed, &mut watch)?;
    let (took, used) = (watch.charged(), child.reap()?);
    strays::end_adopted(scratch.path());
    Ok(Ran {
        exit: stopped.unwrap_or(used.status.into()),
        printed: printed.into_text(scratch),
        cpu: used.rusage.utime + used.rusage.stime,
        took,
    })
}

/// Runs `program` with one flag, such as `--version`, under the default limits.
pub fn ask(program: &str, flag: &str) -> io::Result<Ran> {
    let mut command = Command::new(program);
    command.arg(flag);
    run(command, &Scratch::new()?, Limits::default(), &Cancel::never())
}

/// Waits until the command ends by itself (`None`) or must be stopped.
fn wait(child: &Child, printed: &mut Transcript, watch: &mut Watch) -> io::Result<Option<Exit>> {
    let handle = pidfd_open(child.pid, PidfdFlags::empty()).ok();
    let pause = if handle.is_some() { TICK } else { Duration::from_millis(1) };
    let mut looked = Instant::now();
    loop {
        let ended = child.has_ended();
        let mut waiting: Vec<PollFd<'_>> = Vec::with_capacity(2);
        waiting.extend(printed.pipe.as_ref().map(|pipe| PollFd::new(pipe, PollFlags::IN)));
        waiting.extend(handle.as_ref().map(|handle| PollFd::new(handle, PollFlags::IN)));
        let wait = if ended { Duration::ZERO } else { pause };
        match poll(&mut waiting, Timespec::try_from(wait).ok().as_ref()) {
            Err(rustix::io::Errno::INTR) => continue,
            other => other?,
        };
        if printed.pipe.is_some() && !waiting[0].revents().is_empty() {
            printed.read_some()?;
        }
        if ended {
            return Ok(None);
        } else if printed.total > watch.limits.output {
            return Ok(Some(Exit::Flooded));
        } else if looked.elapsed() >= TICK {
            looked = Instant::now();
            if let Some(exit) = watch.look(child.pid).filter(|_| !child.has_ended()) {
                return Ok(Some(exit));
            }
        }
    }
}

/// What a command printed, less the middle if it is long.
struct Transcript {
    pipe: Option<PipeReader>,
    kept: Vec<u8>,
    total: u64,
}

impl Transcript {
    /// Takes up to a pipe's capacity, so one call after the command's end leaves nothing of its own.
    fn read_some(&mut self) -> io::Result<()> {
        let mut chunk = [0; 64 << 10];
        let Some(pipe) = &mut self.pipe else { return Ok(()) };
        let length = pipe.read(&mut chunk)?;
        if length == 0 {
            self.pipe = None;
        }
        self.total += length as u64;
        self.kept.extend_from_slice(&chunk[..length]);
        if self.kept.len() > 2 * KEPT {
            self.kept.drain(KEPT..self.kept.len() - KEPT);
        }
        Ok(())
    }

    /// The text, without colours or the name of the scratch folder, which differs from run to run.
    fn into_text(mut self, scratch: &Scratch) -> String {
        if self.total > self.kept.len() as u64 {
            self.kept.splice(KEPT..KEPT, *b"\n[...]\n");
        }
        let text = anstream::adapter::strip_str(&String::from_utf8_lossy(&self.kept)).to_string();
        text.replace(&format!("{}/", scratch.path().display()), "")
    }
}
