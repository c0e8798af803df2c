//! Holds a child and its descendants to their limits on time and memory.
//!
//! Waiting for a free core is not charged, so a loaded machine cannot make a child look hung.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use procfs::process::Process;
use rustix::process::Pid;

use crate::cancel::Cancel;
use crate::exit::{Exit, Limits};

/// The account of one run or request.
pub(crate) struct Watch {
    pub limits: Limits,
    cancel: Cancel,
    start: Instant,
    starved: Duration,
    /// The nanoseconds that each thread had waited for a core at the last look.
    waits: Option<BTreeMap<i32, u64>>,
}

impl Watch {
    pub fn new(limits: Limits, cancel: &Cancel) -> Self {
        let (start, starved) = (Instant::now(), Duration::ZERO);
        Self { limits, cancel: cancel.clone(), start, starved, waits: None }
    }

    /// The time that counts. A child that starves itself, with more threads than there are cores,
    /// still reaches the limit.
    pub fn charged(&self) -> Duration {
        let elapsed = self.start.elapsed();
        elapsed.saturating_sub(self.starved).max(elapsed / 16)
    }

    /// Why the processes from `root` down must be stopped now, if they must.
    pub fn look(&mut self, root: Pid) -> Option<Exit> {
        let (mut pending, mut pages, mut waits) = (vec![root.as_raw_pid()], 0, BTreeMap::new());
        while let Some(pid) = pending.pop() {
            let Ok(process) = Process::new(pid) else { continue };
            pages += process.statm().map_or(0, |it| it.resident);
            for thread in process.tasks().into_iter().flatten().flatten() {
                pending.extend(thread.children().into_iter().flatten().map(u32::cast_signed));
                waits.extend(thread.schedstat().map(|it| (thread.tid, it.run_delay)));
            }
        }
        // What a resident waited for before this request is unknown until the first look.
        if let Some(earlier) = &self.waits {
            let since = |(id, now): (_, &u64)| now.saturating_sub(*earlier.get(id).unwrap_or(&0));
            self.starved += Duration::from_nanos(waits.iter().map(since).max().unwrap_or(0));
        }
        self.waits = Some(waits);
        if self.cancel.is_set() {
            Some(Exit::Cancelled)
        } else if pages * procfs::page_size() > self.limits.memory {
            Some(Exit::OutOfMemory)
        } else {
            (self.charged() > self.limits.time).then_some(Exit::OutOfTime)
        }
    }
}

/// The resident bytes and the CPU time of one process.
pub(crate) fn of(pid: Pid) -> (u64, Duration) {
    let stat = Process::new(pid.as_raw_pid()).and_then(|process| process.stat());
    stat.map_or((0, Duration::ZERO), |stat| {
        let millis = (stat.utime + stat.stime) * 1000 / procfs::ticks_per_second();
        (stat.rss * procfs::page_size(), Duration::from_millis(millis))
    })
}
