//! Keeps the best case of a reduction, and decides whether a candidate may replace it.
//!
//! It may if it is valid, is defined under the oracle, still promises a value, and fails in the same way. The
//! target is asked last, and never twice about one candidate.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use warpcheck_ir::launch::BufferId;
use warpcheck_ir::verify;
use warpcheck_reports::Kind;

use super::dear::Bar;
use super::{Effort, Seen, Shown};
use crate::error::{Error, Result};
use crate::judge::{Context, Reason, Verdict};
use crate::meter::thread_seconds;
use crate::route::{Artifact, Route};

/// Byte positions in buffers.
pub(crate) struct Places(BTreeSet<(BufferId, u32)>);

impl Places {
    /// Whether any is among these bytes.
    pub fn touch(&self, (buffer, bytes): &(BufferId, Range<u32>)) -> bool {
        self.0.range((*buffer, bytes.start)..(*buffer, bytes.end)).next().is_some()
    }
}

/// Told of each better case, and of the runs of the target so far.
pub(crate) type OnBetter<'a> = dyn FnMut(&Shown, u64) -> Result<()> + 'a;

pub(crate) struct Keeper<'j> {
    best: Shown,
    rejected: HashSet<(Vec<String>, u64)>,
    runner: Runner<'j>,
    /// How many more candidates may be run, counted as if by one job.
    allowance: u64,
    /// While there is one, candidates that gain little are not run.
    pub(super) bar: Option<Bar>,
    /// Other compilers are not asked about the text of candidates, which would cost more than the rest.
    pub presumes_blame: bool,
    /// Runs of the target.
    pub calls: u64,
    /// The thread's CPU time up to which the reducer's own work is paid for.
    paid: f64,
    on_better: Option<&'j mut OnBetter<'j>>,
}

#[derive(Clone, Copy)]
struct Runner<'j> {
    effort: &'j Effort,
    fuel: u64,
}

impl Runner<'_> {
    /// What a run shows, and whether it reached the target. One that is cut short shows nothing, so that a
    /// reduction ends with its best case in hand.
    fn run(
        self,
        route: &Route,
        program: Artifact,
        sought: Option<Kind>,
        presumed: Option<usize>,
    ) -> Result<(Seen, u64)> {
        let mut cx = Context { fuel: self.fuel, sought, presumed, ..self.effort.context() };
        let seen = match self.effort.judge(route, program, &mut cx) {
            Err(Error::Interrupted) => Err(Verdict::NoVerdict(Reason::Unconfirmed.because(""))),
            other => Shown::of(route, other?),
        };
        Ok((seen, cx.calls))
    }
}

impl<'j> Keeper<'j> {
    pub fn new(
        best: Shown,
        effort: &'j Effort,
        allowance: u64,
        on_better: Option<&'j mut OnBetter<'j>>,
    ) -> Self {
        // Enough for any candidate that ends, and little for the many that do not.
        let fuel = best.reference.stats().fuel.saturating_mul(4).saturating_add(1 << 20);
        let (runner, paid) = (Runner { effort, fuel }, thread_seconds());
        Self {
            best,
            rejected: HashSet::new(),
            runner,
            allowance,
            bar: None,
            presumes_blame: false,
            calls: 0,
            paid,
            on_better,
        }
    }

    pub fn best(&self) -> &Shown {
        &self.best
    }

    pub fn into_best(self) -> Shown {
        self.best
    }

    /// How many candidates are best judged at once.
    pub fn width(&self) -> usize {
        self.runner.effort.width()
    }

    /// Whether a run that fails costs hundreds of times as much as one that does not.
    pub fn is_dear(&self) -> bool {
        self.runner.effort.may_stall
    }

    /// Until triage is cut short.
    pub fn time_left(&self) -> Duration {
        self.runner
            .effort
            .until
            .map_or(Duration::MAX, |until| until.saturating_duration_since(Instant::now()))
    }

    /// Whether no more candidates will be run.
    pub fn is_spent(&self) -> bool {
        let has_enough = self.bar.is_some_and(|bar| bar.is_enough(self.time_left()));
        self.allowance == 0 || has_enough || self.runner.effort.cancel.is_set()
    }

    /// Does `runs`, which pay for themselves, after paying for the work since the last.
    fn running<T>(&mut self, runs: impl FnOnce(Runner<'j>) -> T) -> T {
        self.runner.effort.pay_since(&mut self.paid);
        let result = runs(self.runner);
        self.paid = thread_seconds();
        result
    }

    /// Runs a case that is only asked about.
    pub fn ask(&mut self, route: &Route, program: Artifact) -> Result<Seen> {
        let (seen, calls) = self.running(|runner| runner.run(route, program, None, None))?;
        self.calls += calls;
        Ok(seen)
    }

    /// Makes `shown` the best, whatever its failure is.
    pub fn replace(&mut self, shown: Shown) -> Result<()> {
        self.best = shown;
        self.on_better.as_mut().map_or(Ok(()), |tell| tell(&self.best, self.calls))
    }

    /// Takes `program` if it fails in the same way.
    pub fn adopt(&mut self, program: Artifact) -> Result<bool> {
        self.adopt_on(self.best.route.clone(), program)
    }

    /// The same, on another route.
    pub fn adopt_on(&mut self, route: Route, program: Artifact) -> Result<bool> {
        Ok(self.adopt_first(vec![Some((route, program))])?.is_some())
    }

    /// Takes the first of `programs` that fails in the same way, and gives its index.
    pub fn adopt_first_program(
        &mut self,
        programs: Vec<Option<Artifact>>,
    ) -> Result<Option<usize>> {
        let route = self.best.route.clone();
        self.adopt_first(programs.into_iter().map(|it| Some((route.clone(), it?))).collect())
    }

    fn adopt_first(&mut self, candidates: Vec<Option<(Route, Artifact)>>) -> Result<Option<usize>> {
        if self.is_spent() {
            return Ok(None);
        }
        let fresh = candidates.into_iter().enumerate().filter_map(|(index, candidate)| {
            let (route, program) = candidate?;
            program.as_ir().is_none_or(|case| verify(&case.module).is_ok()).then_some(())?;
            self.bar.is_none_or(|bar| bar.admits(&route, &program, &self.best)).then_some(())?;
            let key =
                (route.compilers.iter().map(|it| it.exact()).collect(), program.fingerprint());
            (!self.rejected.contains(&key)).then_some((index, key, route, program))
        });
        let (fresh, sought) = (Vec::from_iter(fresh), Some(self.best.failure.kind()));
        let presumed = self.presumes_blame.then_some(self.best.failure.index);
        let results: Vec<_> = self.running(|runner| {
            let run = |(index, key, route, program)| {
                (index, key, runner.run(&route, program, sought, presumed))
            };
            match fresh.len() {
                0 | 1 => fresh.into_iter().map(run).collect(),
                _ => runner.effort.share.pool.install(|| fresh.into_par_iter().map(run).collect()),
            }
        });
        self.calls += results.iter().flat_map(|it| &it.2).map(|(_, calls)| calls).sum::<u64>();
        for (index, key, result) in results {
            match result? {
                _ if self.allowance == 0 => break,
                (Ok(shown), _) if self.best.gives_way_to(&shown) => {
                    self.allowance -= 1;
                    self.bar.iter_mut().for_each(|bar| bar.cuts += 1);
                    return self.replace(*shown).map(|()| Some(index));
                }
                (_, calls) => self.allowance -= u64::from(self.rejected.insert(key)).min(calls),
            }
        }
        Ok(None)
    }

    /// Whether `program` fails as the best one does. It is not adopted.
    pub fn fails_alike(&mut self, program: Artifact) -> Result<bool> {
        let seen = self.ask(&self.best.route.clone(), program)?;
        Ok(seen.is_ok_and(|shown| self.best.failure.is_repeated_by(&shown.failure)))
    }

    /// The places that the faulty stage gets wrong in `program`.
    pub fn wrong_places(&mut self, program: Artifact) -> Result<Places> {
        let seen = self.ask(&self.best.route.clone(), program)?;
        let failure =
            seen.iter().map(|it| &it.failure).find(|it| it.stage == self.best.failure.stage);
        let places =
            failure.and_then(|it| it.symptom.mismatch()).into_iter().flat_map(|it| &it.places);
        Ok(Places(places.map(|place| (place.buffer, place.offset)).collect()))
    }
}
