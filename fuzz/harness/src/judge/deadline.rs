//! A short first deadline, learnt from a target's own times, so that a hang costs the search little.
//! Passing it proves nothing: only triage spends the user's whole limit.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use warpcheck_gpu_runner::Times;

use super::verdict::Verdict;
use crate::meter::lock;
use crate::route::{Executor, Route};

/// Until some case has ended, the deadline starts here and doubles whenever one passes it.
const FIRST: Duration = Duration::from_secs(1);
const LEAST: Duration = Duration::from_millis(250);
/// After so many cases in a row have passed a learnt deadline, it is too short, and each further one doubles it.
const PATIENCE: u32 = 3;
/// The deadline is a multiple of the slowest of this many runs.
const REMEMBERED: usize = 256;

/// That of one target.
#[derive(Default)]
pub(crate) struct Deadline(Mutex<History>);

#[derive(Default)]
struct History {
    recent: VecDeque<Times>,
    /// Since the last case that ended.
    missed: u32,
}

impl Deadline {
    /// `route` with the deadline as it stands.
    pub fn apply(&self, route: &Route) -> Route {
        // A user's test that runs out of time finds nothing, so there would be no second look. The user's
        // shaders say nothing of one another.
        if matches!(route.executor, Executor::Test(_)) || route.shader.is_some() {
            return route.clone();
        }
        let history = lock(&self.0);
        // A few runs say little about the slowest.
        let margin = 3 + 32 / (history.recent.len() as u32 + 1);
        let of = |phase: fn(&Times) -> Duration| {
            let learnt = history.recent.iter().map(phase).max().map(|slowest| margin * slowest);
            let stretched =
                learnt.map(|it| it.max(LEAST) * (1 << history.missed.saturating_sub(PATIENCE)));
            stretched.unwrap_or(FIRST * (1 << history.missed)).min(route.limits.time)
        };
        route.within(Times { compiling: of(|it| it.compiling), running: of(|it| it.running) })
    }

    /// Notes a trial in which the target `took` so long.
    pub fn learn(&self, verdict: &Verdict, took: Times) {
        let mut history = lock(&self.0);
        match verdict {
            Verdict::Failed(failure) if failure.symptom.is_late() => {
                history.missed = (history.missed + 1).min(20);
            }
            Verdict::Agreed(_) | Verdict::NoVerdict(_) if took != Times::default() => {
                history.recent.truncate(REMEMBERED - 1);
                history.recent.push_front(took);
                history.missed = 0;
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Deadline, Duration, LEAST, Times, Verdict};
    use crate::judge::{Failure, Stage, Symptom};
    use crate::route::{RunLimits, Target};

    #[test]
    fn a_deadline_that_case_after_case_passes_grows_and_one_hang_leaves_it() {
        let route = Target::open(&"oracle".parse().unwrap(), &RunLimits::default()).unwrap().stages;
        let (deadline, quick) = (Deadline::default(), Times::each(Duration::from_millis(1)));
        let miss = |count| {
            let late = Verdict::Failed(Failure::new(Stage::Tool(1), 1, Symptom::OutOfTime));
            deadline.learn(&Verdict::Agreed(Default::default()), quick);
            (0..count).for_each(|_| deadline.learn(&late, quick));
            deadline.apply(&route).times.compiling
        };
        assert_eq!([6, 1].map(miss), [8 * LEAST, LEAST]);
    }
}
