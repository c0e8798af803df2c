//! The request to stop, which all long work looks at.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

/// The request that a signal handler makes. It sets every [`Cancel`].
pub mod interrupt {
    use super::{AtomicBool, Ordering};

    static REQUESTED: AtomicBool = AtomicBool::new(false);

    /// Asks all work to end. Says whether that was asked before.
    pub fn request() -> bool {
        REQUESTED.swap(true, Ordering::Relaxed)
    }

    /// Whether [`request`] has been called.
    pub fn requested() -> bool {
        REQUESTED.load(Ordering::Relaxed)
    }
}

/// Says when a piece of work should stop. The default is set only by an [`interrupt`].
#[derive(Clone, Debug, Default)]
pub struct Cancel(Option<Arc<Link>>);

#[derive(Debug)]
struct Link {
    outer: Option<Cancel>,
    is_set: AtomicBool,
    deadline: Option<Instant>,
}

impl Cancel {
    /// One that not even an interrupt sets, for brief work that saves what has been found.
    pub fn never() -> Self {
        Self(Some(Arc::new(Link { outer: None, is_set: false.into(), deadline: None })))
    }

    /// One for a part of the work. It is set when this one is, at `deadline`, or by [`set`](Self::set).
    pub fn part(&self, deadline: Option<Instant>) -> Self {
        Self(Some(Arc::new(Link { outer: Some(self.clone()), is_set: false.into(), deadline })))
    }

    /// Stops this [`part`](Self::part) and the parts of it.
    pub fn set(&self) {
        self.0.iter().for_each(|link| link.is_set.store(true, Ordering::Relaxed));
    }

    /// Whether the work should stop.
    pub fn is_set(&self) -> bool {
        self.0.as_ref().map_or_else(interrupt::requested, |link| {
            link.is_set.load(Ordering::Relaxed)
                || link.deadline.is_some_and(|deadline| Instant::now() >= deadline)
                || link.outer.as_ref().is_some_and(Self::is_set)
        })
    }
}
