//! A process that outlasts this one by an instant, to end its children and remove its scratch folders.
//!
//! It is told of each child over a pipe. The pipe closes however this process ends, even by `SIGKILL`.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, Stdio};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::role::Role;
use crate::strays;

const ROLE: Role = Role { name: "warpcheck-warden", variable: "WARPCHECK_WARDEN" };
crate::serve!(ROLE, serve);

/// How the names of this process's scratch folders start.
static PREFIX: LazyLock<String> =
    LazyLock::new(|| format!("warpcheck-{:016x}-", RandomState::new().hash_one(())));

fn warden() -> MutexGuard<'static, Option<Child>> {
    static WARDEN: Mutex<Option<Child>> = Mutex::new(None);
    WARDEN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts it unless it runs, and gives the prefix of the folders that it will remove.
pub(crate) fn post() -> io::Result<&'static str> {
    let mut warden = warden();
    if warden.is_none() {
        let mut command = ROLE.command(&*PREFIX);
        // If this process is itself a tool under test, the warden is no stray of that run.
        command.env_remove(strays::MARK).stdout(Stdio::null()).stderr(Stdio::null());
        *warden = Some(command.stdin(Stdio::piped()).spawn()?);
    }
    Ok(&PREFIX)
}

pub(crate) fn guard(group: Pid) {
    tell(group.as_raw_pid());
}

pub(crate) fn release(group: Pid) {
    tell(-group.as_raw_pid());
}

fn tell(news: i32) {
    if let Some(pipe) = warden().as_mut().and_then(|warden| warden.stdin.as_mut()) {
        let _ = pipe.write_all(&news.to_le_bytes());
    }
}

pub(crate) fn dismiss() {
    // Waiting closes its pipe first.
    let _ = warden().take().map(|mut warden| warden.wait());
}

fn serve(prefix: &OsStr) {
    // Out of reach of the terminal, and of a signal to the parent's group.
    let _ = rustix::process::setsid();
    let (mut groups, mut news) = (BTreeSet::new(), [0; 4]);
    while io::stdin().read_exact(&mut news).is_ok() {
        match i32::from_le_bytes(news) {
            group @ 1.. => groups.insert(group),
            released => groups.remove(&-released),
        };
    }
    for group in groups.into_iter().filter_map(Pid::from_raw) {
        let _ = kill_process_group(group, Signal::KILL);
    }
    let is_ours = |path: &Path| {
        let name = path.file_name().unwrap_or_default();
        name.as_encoded_bytes().starts_with(prefix.as_encoded_bytes())
    };
    // A stray may fork while the list is read.
    let _ = (0..100).find(|_| !strays::kill_marked(is_ours));
    for entry in std::fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
        if is_ours(&entry.path()) {
            let _ = std::fs::remove_dir_all(entry.path());
        }
    }
}
