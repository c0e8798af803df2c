//! Campaigns: many cases on many jobs, with results that depend on neither the jobs nor the timing.
//!
//! Jobs check cases in any order. One thread records them in order of index, and it alone reduces and
//! groups failures. So the state after a given number of cases is always the same, and a run that is
//! resumed from its last saved state ends like one that was left alone.

mod ledger;
mod queue;
mod settings;
mod state;
mod trial;

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use warpcheck_reports::{Finding, Summary, add_counts};

use self::ledger::Ledger;
use self::queue::{Next, Queue};
pub use self::settings::Settings;
use self::state::State;
use self::trial::{Bench, Causes, Subject, Trial};
use crate::backoff::back_off;
use crate::error::{Error, Result};
use crate::folder::{Existing, OutDir};
use crate::interrupt;
use crate::meter::caught;
use crate::source::Source;

/// How often the state is saved, besides after each new finding.
const SAVE_EVERY: Duration = Duration::from_secs(2);
/// How often progress is reported.
const TICK: Duration = Duration::from_millis(100);

/// Something that a user may want to see while a run goes on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The search begins, or goes on from these totals.
    Started(&'a Summary),
    /// The totals so far.
    Progress(&'a Summary),
    /// A reduction has found a smaller case.
    Reducing {
        /// Its SPIR-V instructions.
        instructions: u64,
        /// Runs of the target so far.
        calls: u64,
    },
    /// A new group of findings has been written.
    Found(&'a Finding),
}

/// Runs a campaign to its end, or until [`interrupt::request`] is called, and writes its results.
pub fn run(settings: &Settings, tell: &mut dyn FnMut(Event<'_>)) -> Result<Summary> {
    let existing =
        if settings.existing == Existing::Overwrite { Existing::Overwrite } else { Existing::Keep };
    let out = OutDir::open(&settings.out, existing)?;
    let mut state = State::open(&out, settings)?;
    let mut known = settings.known.clone();
    let summary = &mut state.summary;
    summary.known = known.drop_stale(&settings.targets, &mut summary.cpu_seconds)?;
    let subjects = subjects(settings, &known, summary)?;
    let seed = summary.seed.unwrap_or_default();
    let bench = Bench {
        subjects,
        seed,
        reduce: settings.reduce,
        validate_all: settings.validate_all,
        first_discards: Mutex::default(),
    };
    tell(Event::Started(summary));

    let left = settings.time.map(|time| {
        time.saturating_sub(Duration::try_from_secs_f64(summary.wall_seconds).unwrap_or_default())
    });
    let deadline = left.and_then(|left| Instant::now().checked_add(left));
    let end = settings.cases.map_or(u64::MAX, |cases| settings.shard.share(cases));
    let jobs = threads(settings);
    let queue = Queue::new(summary.cases, end, jobs, deadline);
    let causes = Mutex::new(Causes::from(&state.causes[..]));
    let mut ledger = Ledger::new(settings, &out, state, known, &causes);
    ledger.save()?;
    let recorded = std::thread::scope(|scope| {
        for job in 0..jobs {
            let (queue, bench, causes) = (&queue, &bench, &causes);
            scope.spawn(move || {
                while let Some(position) = queue.take(job) {
                    let index = settings.first.wrapping_add(settings.shard.item(position));
                    let snapshot = || causes.lock().unwrap_or_else(PoisonError::into_inner).clone();
                    let broken =
                        |panic| Err(Error::Setup(format!("warpcheck {panic} (case {index})")));
                    let trial = caught(|| bench.trial(index, snapshot)).unwrap_or_else(broken);
                    let fails = trial.as_ref().map_or(true, Trial::fails);
                    queue.give(position, trial, fails);
                }
            });
        }
        let recorded = caught(|| record(&queue, &mut ledger, tell));
        queue.close();
        recorded.unwrap_or_else(|panic| Err(Error::Setup(format!("warpcheck {panic}"))))
    });
    match recorded {
        Ok(()) | Err(Error::Interrupted) => ledger.finish(interrupt::requested()),
        // The first error is the one to report; what was done before it is saved if that can be.
        Err(error) => {
            let _ = ledger.save();
            Err(error)
        }
    }
}

/// How many threads check cases. A GPU's workers spend much of their time waiting for it, so further
/// threads prepare the next cases meanwhile, and no worker stands idle.
fn threads(settings: &Settings) -> usize {
    let jobs = settings.jobs.max(1);
    let gpus = settings.targets.iter().filter(|target| target.limit_gpu_workers(jobs)).count();
    if gpus > 0 { 2 * jobs } else { jobs }
}

/// Each target with its programs, which do without known bugs' triggers and what it refuses.
fn subjects(
    settings: &Settings,
    known: &crate::KnownBugs,
    summary: &mut Summary,
) -> Result<Vec<Subject>> {
    let resumed = !std::mem::take(&mut summary.targets).is_empty();
    let mut subjects = Vec::new();
    for target in &settings.targets {
        let mut source = Source::new(target);
        (source.config.profile, source.config.size) = (settings.profile, settings.size);
        source.config.invocations = settings.invocations.unwrap_or(source.config.invocations);
        source.config.avoid.extend(settings.avoid.iter().cloned().chain(known.avoided(target)));
        source.passes = settings.passes.clone().unwrap_or(source.passes);
        let lessons = back_off(target, &mut source, &mut summary.cpu_seconds)?;
        if !resumed {
            add_counts(&mut summary.refusals, &lessons.refusals);
        }
        let mut info = target.info().clone();
        info.avoided = lessons.avoided;
        summary.targets.push(info);
        subjects.push(Subject { target: target.clone(), source });
    }
    Ok(subjects)
}

fn record(
    queue: &Queue<Result<Trial>>,
    ledger: &mut Ledger<'_>,
    tell: &mut dyn FnMut(Event<'_>),
) -> Result<()> {
    let (mut told, mut saved) = (Instant::now(), Instant::now());
    while !ledger.has_enough() {
        match queue.next(TICK) {
            Next::Ready(trial) => ledger.record(trial?, &|jobs| queue.rest(jobs), tell)?,
            Next::NotYet => {}
            Next::End => break,
        }
        if told.elapsed() >= TICK {
            told = Instant::now();
            tell(Event::Progress(ledger.progress()));
        }
        if saved.elapsed() >= SAVE_EVERY {
            ledger.save()?;
            saved = Instant::now();
        }
    }
    Ok(())
}
