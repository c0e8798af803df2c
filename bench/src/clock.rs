//! CPU time, of this thread and of commands.

use std::hint::black_box;
use std::io::Read;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use rustix::time::{ClockId, clock_gettime};
use wait4::Wait4;

/// The CPU milliseconds that this thread spends on `work`, and its result.
pub fn time<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let now = || {
        let now = clock_gettime(ClockId::ThreadCPUTime);
        now.tv_sec as f64 * 1e3 + now.tv_nsec as f64 / 1e6
    };
    let (start, result) = (now(), black_box(work()));
    (now() - start, result)
}

/// The least time of `repeats` calls, and the last result.
pub fn best_of<T>(repeats: u32, mut work: impl FnMut() -> T) -> (f64, T) {
    (1..repeats).fold(time(&mut work), |(best, _), _| {
        let (next, result) = time(&mut work);
        (best.min(next), result)
    })
}

/// The CPU milliseconds of a command, and its standard output if it succeeds.
pub fn run(command: &mut Command) -> Result<(f64, Option<Vec<u8>>)> {
    let started = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
    let mut child = started.with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let mut printed = Vec::new();
    child.stdout.take().context("there is no pipe")?.read_to_end(&mut printed)?;
    let used = child.wait4()?;
    let cpu = used.rusage.utime + used.rusage.stime;
    Ok((cpu.as_secs_f64() * 1e3, used.status.success().then_some(printed)))
}
