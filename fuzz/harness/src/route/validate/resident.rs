//! Processes that keep the validator's library loaded, since starting `spirv-val` takes three times as
//! long as validating a module.
//!
//! They only ever vouch for a module. Whatever else happens, the command decides.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use warpcheck_ir::spirv::Spirv;
use warpcheck_process::framing::{receive, send};
use warpcheck_process::role::Role;
use warpcheck_process::{Cancel, Limits, Resident};

use crate::meter::{lock, timed};

/// The value of its variable is the path of the library.
pub(super) const ROLE: Role =
    Role { name: "warpcheck-validator", variable: "WARPCHECK_VALIDATOR_LIBRARY" };
/// A larger module goes to the command, which has more time.
const MOST_WORDS: usize = 1 << 17;
const LIMITS: Limits = Limits { time: Duration::from_secs(2), memory: 1 << 30, output: 1 << 20 };

/// The library that was installed with the `spirv-val` on `PATH`.
static LIBRARY: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
    let program = which::which("spirv-val").ok()?.canonicalize().ok()?;
    let prefix = program.parent()?.parent()?;
    let places = ["lib", "lib64"].map(|lib| prefix.join(lib).join("libSPIRV-Tools-shared.so"));
    places.into_iter().find(|place| place.is_file())
});

#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    /// Those that `spirv-val` would get.
    pub flags: Vec<String>,
    pub words: Vec<u32>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Reply {
    pub is_valid: bool,
    /// Since the last reply.
    pub cpu: Duration,
}

/// Starts one, unless `library` is of another release than the command.
fn start(library: &Path) -> Option<Resident> {
    let mut resident = Resident::spawn(ROLE.command(library), LIMITS, &Cancel::default()).ok()?;
    let release: String = receive(&mut resident).ok()?;
    (super::version().ok()? == release).then_some(resident)
}

fn ask(resident: &mut Resident, request: &Request) -> io::Result<Reply> {
    resident.allow(LIMITS, &Cancel::default());
    send(resident, request)?;
    receive(resident)
}

/// As many resident validators as have been needed at once.
#[derive(Default)]
pub(crate) struct Residents {
    idle: Mutex<Vec<Resident>>,
    cannot_start: AtomicBool,
}

impl Residents {
    /// Whether `module` is sure to pass `spirv-val` with `flags`. The CPU time is added to `cpu`.
    pub(super) fn vouch_for(&self, module: &Spirv, flags: &[&str], cpu: &mut f64) -> bool {
        let reply = timed(cpu, || {
            let words = Some(module.words()).filter(|words| words.len() <= MOST_WORDS)?;
            let mut resident = self.take()?;
            let flags = flags.iter().map(|&flag| flag.into()).collect();
            let reply = ask(&mut resident, &Request { flags, words: words.into() }).ok()?;
            lock(&self.idle).push(resident);
            Some(reply)
        });
        reply.inspect(|reply| *cpu += reply.cpu.as_secs_f64()).is_some_and(|reply| reply.is_valid)
    }

    fn take(&self) -> Option<Resident> {
        let idle = lock(&self.idle).pop();
        idle.or_else(|| {
            let library =
                LIBRARY.as_ref().filter(|_| !self.cannot_start.load(Ordering::Relaxed))?;
            let started = start(library);
            self.cannot_start.store(started.is_none(), Ordering::Relaxed);
            started
        })
    }
}
