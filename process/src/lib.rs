//! The one supervisor of child processes: tools, validators, assemblers and driver workers.
//!
//! A child is a command that runs to its end ([`run`]), or a [`Resident`] that answers over a socket.
//! Either has a process group of its own, and is stopped at its [`Limits`] or by its [`Cancel`]. A
//! warden process ends whatever is left if this process is killed. Only descendants are ever signalled.
//!
//! This crate serves warpcheck's other crates, and is no part of the public interface.

mod cancel;
mod child;
mod command;
mod exit;
pub mod framing;
mod resident;
pub mod role;
mod scratch;
pub mod stack;
mod strays;
mod usage;
mod warden;

pub use self::cancel::{Cancel, interrupt};
pub use self::command::{Ran, ask, run};
pub use self::exit::{Exit, Limits, Signal};
pub use self::resident::Resident;
pub use self::scratch::Scratch;
pub use self::strays::adopt_orphans;

/// Waits a moment for children that are still dying, and ends the warden. A program calls this last, so
/// that no process is left when it exits. Otherwise they go an instant later.
pub fn finish() {
    child::await_the_dying();
    warden::dismiss();
}
