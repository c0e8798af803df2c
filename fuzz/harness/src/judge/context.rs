//! How trials are held, and what they have cost.

use std::collections::BTreeSet;
use std::time::Duration;

use warpcheck_compiler::passes::Pass;
use warpcheck_gpu_runner::Times;
use warpcheck_oracle::Options;
use warpcheck_process::Cancel;
use warpcheck_reports::{CpuSeconds, Kind};

/// When SPIR-V that no driver gets and no tool wrote is validated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Validation {
    /// Always.
    Always,
    /// Before anybody is blamed. Starting the validator costs about as much as a quick tool.
    OnFailure,
}

/// What [`judge`](super::judge) needs besides a route and a case.
#[derive(Clone, Debug)]
pub struct Context {
    /// Where the CPU time has gone.
    pub cpu: CpuSeconds,
    /// The oracle's fuel for a case.
    pub fuel: u64,
    /// When SPIR-V is validated.
    pub validation: Validation,
    /// A case that loops for longer than its driver is known to allow gets no verdict.
    pub heeds_loop_budget: bool,
    /// Our passes that have changed a program.
    pub changed: BTreeSet<Pass>,
    pub(crate) cancel: Cancel,
    /// The oracle's run of a case keeps a trace.
    pub(crate) trace: bool,
    /// If only this kind of failure is of interest, a tool that does not show it may count as agreeing.
    pub(crate) sought: Option<Kind>,
    /// The stage at this index is taken to be at fault for its text, with no other compiler asked.
    pub(crate) presumed: Option<usize>,
    /// The case is expected to hold a GPU up.
    pub(crate) may_stall: bool,
    /// Trials that reached the target.
    pub(crate) calls: u64,
    /// The longest that a tool or driver took in the last trial.
    pub(crate) took: Times,
    /// How long shaders have held a GPU up.
    pub(crate) stalled: Duration,
}

impl Default for Context {
    fn default() -> Self {
        Self {
            cpu: CpuSeconds::default(),
            fuel: Options::DEFAULT_FUEL,
            validation: Validation::Always,
            heeds_loop_budget: false,
            changed: BTreeSet::new(),
            cancel: Cancel::default(),
            trace: false,
            sought: None,
            presumed: None,
            may_stall: false,
            calls: 0,
            took: Times::default(),
            stalled: Duration::ZERO,
        }
    }
}

impl Context {
    /// One for generated cases, which nobody chose for the length of their loops.
    pub(crate) fn for_search(validation: Validation, cancel: &Cancel) -> Self {
        Self { validation, heeds_loop_budget: true, cancel: cancel.clone(), ..Self::default() }
    }
}
