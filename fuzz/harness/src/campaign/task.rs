//! The two steps of triage that a thread takes for one suspect of a campaign.

use warpcheck_reports::{Change, Finding};

use super::ledger::group_of;
use super::search::Bench;
use super::spool::{self, Entry, Key};
use crate::error::Result;
use crate::judge::{Failure, Verdict};
use crate::reduce::{Effort, OnBetter, Shown};
use crate::triage::screen::{self, Cause, Screened};
use crate::triage::{Confirmed, Dossier, Lead};

/// What a step has found out.
pub(super) enum Learnt {
    /// It failed only by chance, and this is the case's verdict.
    Cleared(Verdict),
    /// It really fails in this other way.
    Changed(Failure),
    /// It belongs to this group.
    Duplicate(usize),
    /// It belongs to no group so far.
    Fresh(Box<Lead>),
    /// It is reduced and described.
    Followed(Box<Dossier>),
    /// Its reduction was cut short here.
    Unfinished(Box<Dossier>),
}

/// Runs a suspect again, and compares it with `causes`.
pub(super) fn screen(
    bench: &Bench,
    entry: &Entry,
    causes: &[Cause],
    effort: &Effort,
) -> Result<Learnt> {
    let (suspect, best) = spool::get(bench, entry)?;
    let effort = &suspect.pace(effort);
    let fresh = |shown, was_missed| {
        Learnt::Fresh(Box::new(Lead { suspect: suspect.clone(), shown, was_missed }))
    };
    if let Some(Confirmed::Fails(shown)) = best.map(|best| best.confirm(effort)).transpose()? {
        return Ok(fresh(*shown, false));
    }
    Ok(match suspect.confirm(effort)? {
        Confirmed::Cleared(verdict) => Learnt::Cleared(verdict),
        Confirmed::Changed(failure)
            if suspect.route.is_baseline() && failure.change == Change::Inherited =>
        {
            Learnt::Cleared(Verdict::Failed(failure))
        }
        Confirmed::Changed(failure) => Learnt::Changed(failure.without_places()),
        Confirmed::Missed(shown) => {
            let group =
                screen::by_intermittence(&suspect.route.info().name, &suspect.failure, causes);
            group.map_or_else(|| fresh(*shown, true), Learnt::Duplicate)
        }
        Confirmed::Fails(shown) if shown.failure.change != Change::New => fresh(*shown, false),
        Confirmed::Fails(shown) => match screen::screen(*shown, causes, effort)? {
            Screened::Duplicate(group) => Learnt::Duplicate(group),
            Screened::Fresh(shown) => fresh(*shown, false),
        },
    })
}

/// Reduces a `lead`, and completes it unless it then belongs to one of `groups`.
pub(super) fn follow(
    bench: &Bench,
    (key, lead): (Key, Lead),
    groups: &[Finding],
    effort: &Effort,
    on_better: &mut OnBetter<'_>,
) -> Result<Learnt> {
    let effort = &lead.suspect.pace(effort);
    let known = bench.known.explain_unreduced(&lead.shown.failure, &lead.shown.route);
    let may_reduce =
        bench.settings.reduce && known.is_none() && lead.shown.failure.change == Change::New;
    // A thread that waits for a GPU may not get to hand its best case in.
    let mut keep = |shown: &Shown, calls| {
        if let Some(case) = shown.program().as_ir().filter(|_| effort.may_stall) {
            spool::keep_best(&bench.out, key, &(case.clone(), shown.route.lowering()))?;
        }
        on_better(shown, calls)
    };
    let mut dossier = Box::new(lead.follow(may_reduce, effort, Some(&mut keep))?);
    if may_reduce && effort.cancel.is_set() && !dossier.finding.reduced {
        return Ok(Learnt::Unfinished(dossier));
    }
    dossier.finding.known = known.or_else(|| bench.known.explain(&dossier));
    if group_of(&dossier.finding, groups).is_none() {
        dossier.complete(&bench.witnesses, effort)?;
    }
    Ok(Learnt::Followed(dossier))
}

/// Reduces a suspect that screening has put into `group`, in case it hides another bug.
pub(super) fn audit(
    bench: &Bench,
    (entry, group): (&Entry, usize),
    groups: &[Finding],
    effort: &Effort,
    on_better: &mut OnBetter<'_>,
) -> Result<Learnt> {
    let (suspect, _) = spool::get(bench, entry)?;
    let Confirmed::Fails(shown) = suspect.confirm(effort)? else {
        return Ok(Learnt::Duplicate(group));
    };
    follow(
        bench,
        (entry.key, Lead { suspect, shown: *shown, was_missed: false }),
        groups,
        effort,
        on_better,
    )
}
