//! What Linux says that another process is doing. Elsewhere every process looks idle and small.

use std::fs;
use std::time::Duration;

#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    pub cpu: Duration,
    pub resident_bytes: u64,
}

/// The fields of a `stat` file from the state on; the name before it may hold anything.
fn fields(stat: &str) -> Vec<&str> {
    stat.rsplit(')').next().unwrap_or_default().split_whitespace().collect()
}

pub(super) fn usage(pid: u32) -> Usage {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap_or_default();
    let fields = fields(&stat);
    let number = |index: usize| fields.get(index).and_then(|it| it.parse().ok()).unwrap_or(0u64);
    let (user, system, pages) = (number(11), number(12), number(21));
    Usage {
        cpu: Duration::from_millis(
            (user + system) * 1000 / rustix::param::clock_ticks_per_second(),
        ),
        resident_bytes: pages * rustix::param::page_size() as u64,
    }
}

/// Whether some thread is running or waiting for a core.
pub(super) fn wants_cpu(pid: u32) -> bool {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let mut stats =
        threads.filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
    stats.any(|stat| fields(&stat).first() == Some(&"R"))
}
