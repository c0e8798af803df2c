//! Hands the positions of cases to the jobs of a search.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Instant;

use crate::meter::lock;

pub(super) struct Tickets {
    state: Mutex<State>,
    changed: Condvar,
    deadline: Option<Instant>,
}

struct State {
    next: u64,
    end: u64,
    /// Jobs wait at this position.
    gate: u64,
}

impl Tickets {
    /// Positions from `start` up to `end`, none of which is begun after `deadline`.
    pub fn new(start: u64, end: u64, deadline: Option<Instant>) -> Self {
        let state = State { next: start, end, gate: start };
        Self { state: state.into(), changed: Condvar::new(), deadline }
    }

    pub fn take(&self) -> Option<u64> {
        let waits = |state: &mut State| state.next >= state.gate && state.next < state.end;
        let waited = self.changed.wait_while(lock(&self.state), waits);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner);
        (!self.is_over(&state)).then(|| {
            state.next += 1;
            state.next - 1
        })
    }

    fn is_over(&self, state: &State) -> bool {
        state.next >= state.end || self.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Lets jobs go on up to `gate`, and says whether any case is still to be begun.
    pub fn admit(&self, gate: u64) -> bool {
        let mut state = lock(&self.state);
        if self.is_over(&state) {
            state.end = 0;
        }
        state.gate = gate;
        self.changed.notify_all();
        state.end > 0
    }

    /// Begins no more cases.
    pub fn close(&self) {
        lock(&self.state).end = 0;
        self.changed.notify_all();
    }
}
