//! What a reduction may spend, since some failures take seconds to show.
//!
//! Runs are counted, not timed, so that the result does not depend on the machine.

use crate::judge::Symptom;
use crate::route::Route;

/// The least memory limit for the steps of a reduction, which leaves room for a tool's ordinary needs.
const LEAST_MEMORY: u64 = 128 << 20;

/// What each run that fails has to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    Nothing,
    TimeLimit,
    MemoryLimit,
    /// A GPU takes seconds to give a shader up, and runs nothing else meanwhile.
    Device,
}

impl Wait {
    pub fn of(symptom: &Symptom) -> Self {
        match symptom {
            Symptom::OutOfTime | Symptom::DriverSilent | Symptom::Flooded { .. } => Self::TimeLimit,
            Symptom::OutOfMemory { .. } => Self::MemoryLimit,
            Symptom::Stalled => Self::Device,
            _ => Self::Nothing,
        }
    }

    /// How many candidates may be run on the target.
    pub fn allowance(self) -> u64 {
        match self {
            Self::Device => 10_000,
            Self::Nothing => 3000,
            Self::MemoryLimit => 400,
            Self::TimeLimit => 120,
        }
    }

    /// `route` with lower limits for those runs, if that saves time. `hurried` has a first deadline.
    pub fn quicker(self, route: &Route, hurried: &Route) -> Option<Route> {
        let (mut route, limits) = (route.clone(), route.limits);
        match self {
            Self::TimeLimit => {
                route.times.compiling = hurried.times.compiling.min(limits.time / 4);
                route.times.running = hurried.times.running.min(limits.time / 4);
            }
            Self::MemoryLimit => {
                route.limits.memory = (limits.memory / 16).max(LEAST_MEMORY).min(limits.memory);
            }
            Self::Nothing | Self::Device => return None,
        }
        Some(route)
    }
}
