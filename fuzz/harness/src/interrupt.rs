//! The request to stop that a signal handler makes, and that all long work looks at.

use std::sync::atomic::{AtomicBool, Ordering};

static REQUESTED: AtomicBool = AtomicBool::new(false);

/// Asks campaigns, reductions and outside commands to end. Says whether that was asked before.
pub fn request() -> bool {
    REQUESTED.swap(true, Ordering::Relaxed)
}

/// Whether [`request`] has been called.
pub fn requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}
