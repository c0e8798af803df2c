//! Campaigns: a search that only judges and spools, and triage beside it.
//!
//! Jobs judge cases in any order, and the ledger counts them in order of position. A failure goes to the
//! spool at once and waits in its lane. Triage has a quarter of the machine while the search runs, and all of
//! it afterwards. A run of so many cases ends with the same groups whatever the jobs and the timing, and
//! however often it was stopped.

mod conductor;
mod lanes;
mod ledger;
mod miscompiled;
mod search;
mod settings;
mod spool;
mod stalls;
mod state;
mod task;
mod tickets;

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use warpcheck_process::Cancel;
use warpcheck_reports::{Finding, Objection, Outcome, Summary, add_counts};

use self::conductor::Conductor;
use self::ledger::Ledger;
use self::search::{Bench, Subject};
pub use self::settings::Settings;
use self::stalls::Stalls;
use self::state::State;
use crate::case::{Library, Source, probe};
use crate::error::Result;
use crate::folder::{Existing, OutDir};
use crate::judge::Deadline;
use crate::known::KnownBugs;
use crate::reduce::Share;
use crate::route::Target;
use crate::triage::blame::Witnesses;

/// Probes may take this part of `--time`.
const PROBING: f64 = 0.3;

/// How far a reduction is.
#[derive(Clone, Copy, Debug)]
pub struct Reducing {
    /// The SPIR-V instructions of its best case.
    pub instructions: u64,
    /// Runs of the target so far.
    pub calls: u64,
}

/// Something that a user may want to see while a run goes on.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// The search begins, or goes on from these totals.
    Started(&'a Summary),
    /// The time for probing this target ran out while it still refused programs.
    ProbesCutShort(&'a str),
    /// How things stand.
    Progress {
        /// The totals so far.
        summary: &'a Summary,
        /// The failures that are in no group yet.
        suspects: usize,
        /// The reductions that are under way.
        reducing: &'a [Reducing],
    },
    /// The reduction of a single program has found a smaller case.
    Reducing(Reducing),
    /// A group of findings has been written.
    Found(&'a Finding),
}

/// Runs a campaign to its end, or until an [`interrupt`](crate::interrupt), and writes its results.
pub fn run(settings: &Settings, tell: &mut dyn FnMut(Event<'_>)) -> Result<Summary> {
    let (start, share) = (Instant::now(), Share::new(settings.jobs.max(1))?);
    let targets =
        settings.against.as_ref().map(|it| Target::against(&settings.targets, it)).transpose()?;
    let settings = &Settings {
        targets: targets.unwrap_or_else(|| settings.targets.clone()),
        ..settings.clone()
    };
    let existing =
        if settings.existing == Existing::Overwrite { Existing::Overwrite } else { Existing::Keep };
    let inputs = [settings.known.inputs(), settings.inputs.clone()].concat();
    let out = OutDir::open(&settings.out, existing, &inputs)?;
    let mut state = State::open(&out, settings)?;
    if let Some(shaders) = settings.from.as_ref().filter(|_| state.summary.shaders.is_empty()) {
        state.summary.shaders = shaders.reports();
        miscompiled::file(&shaders.miscompiled, &settings.known, &out, &mut state)?
            .iter()
            .for_each(|it| tell(Event::Found(it)));
    }
    let (summary, mut known) = (&mut state.summary, settings.known.clone());
    let spent =
        Duration::try_from_secs_f64(summary.search_seconds.unwrap_or_default()).unwrap_or_default();
    let left = settings.time.map(|time| time.saturating_sub(spent));
    summary.known =
        share.pool.install(|| known.drop_stale(&settings.targets, &mut summary.cpu_seconds))?;
    let subjects = subjects(settings, &known, &share, left, summary, tell)?;
    tell(Event::Started(summary));

    // However long it took to get ready, the search gets half of its time.
    let end = left.and_then(|left| Some(start.checked_add(left)?.max(Instant::now() + left / 2)));
    let bench = Bench {
        seed: summary.seed.unwrap_or_default(),
        earlier_seconds: summary.wall_seconds,
        causes: Mutex::new(state.causes[..].into()),
        witnesses: Witnesses::new([&settings.targets[..], &settings.witnesses].concat()),
        first_discards: Mutex::default(),
        cancel: Cancel::default().part(None),
        settings: settings.clone(),
        out,
        subjects,
        known,
        start,
    };
    Conductor::new(Ledger::new(Arc::new(bench), state), share, end, tell)?
        .run(threads(settings), end)
}

/// How many threads search. A GPU's workers spend much of their time waiting for it, so further threads
/// prepare the next cases meanwhile, and no worker stands idle.
fn threads(settings: &Settings) -> usize {
    let jobs = settings.jobs.max(1);
    let gpus = settings.targets.iter().filter(|target| target.limit_gpu_workers(jobs)).count();
    if gpus > 0 { 2 * jobs } else { jobs }
}

/// Each target with its programs, which do without known bugs' triggers and what it refuses.
fn subjects(
    settings: &Settings,
    known: &KnownBugs,
    share: &Share,
    time: Option<Duration>,
    summary: &mut Summary,
    tell: &mut dyn FnMut(Event<'_>),
) -> Result<Vec<Subject>> {
    let earlier = std::mem::take(&mut summary.targets);
    let each = time.map(|time| time.mul_f64(PROBING / settings.targets.len().max(1) as f64));
    let mut subjects = Vec::new();
    for (place, target) in settings.targets.iter().enumerate() {
        let (mut source, deadline) = (Source::new(target.clone()), Deadline::default());
        (source.config.profile, source.config.size) = (settings.profile, settings.size);
        if let Some(least) = settings.invocations {
            (source.config.invocations, source.config.inexact_invocations) = (least, None);
        }
        let named = settings.avoid.iter().map(ToString::to_string);
        let avoided = Vec::from_iter(BTreeSet::from_iter(known.avoided(target).chain(named)));
        source.config.avoid.extend(known.avoided(target));
        source.avoid(settings.avoid.iter().cloned());
        source.passes = settings.passes.clone().unwrap_or(source.passes);
        source.has_chosen_passes = settings.passes.is_some();
        let cancel = Cancel::default().part(each.and_then(|time| Instant::now().checked_add(time)));
        let lessons = match settings.from {
            Some(_) => probe::Lessons::default(),
            None => {
                // Probes meet the first stage alone, whose times say nothing of the others.
                let (own, is_chain) = (Deadline::default(), target.stages.is_chain());
                let deadline = if is_chain { &own } else { &deadline };
                share.pool.install(|| probe::learn(&mut source, deadline, &cancel))?
            }
        };
        if lessons.was_cut_short {
            tell(Event::ProbesCutShort(&target.info().name));
        }
        if let Some(profile) = settings.profile.filter(|&profile| !source.config.can_make(profile))
        {
            let objection = Objection::new(
                Outcome::NoVerdict,
                format!(
                    "{} takes nothing of what the profile {profile} is about",
                    target.info().name
                ),
            );
            summary
                .objections
                .extend(Some(objection).filter(|it| !summary.objections.contains(it)));
        }
        let mut info = target.info().clone();
        info.avoided = [lessons.avoided, avoided.clone()].concat();
        match earlier.get(place) {
            None => add_counts(&mut summary.refusals, &lessons.refusals),
            Some(before) => {
                let dropped = before.avoided.iter().filter(|it| !info.avoided.contains(it));
                info.avoided.extend(dropped.cloned().collect::<Vec<_>>());
            }
        }
        summary.cpu_seconds += lessons.cpu;
        summary.targets.push(info);
        let library =
            settings.from.clone().map(|it| Library::new(it, summary.seed.unwrap_or_default()));
        subjects.push(Subject {
            source,
            library,
            slow: Mutex::default(),
            avoided,
            deadline,
            stalls: Stalls::since(Instant::now()),
        });
    }
    Ok(subjects)
}
