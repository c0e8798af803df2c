//! From a suspect and an effort to a finding: confirmed, reduced, blamed, and described.

pub(crate) mod blame;
mod confirm;
mod dossier;
mod kin;
mod pace;
mod respell;
pub(crate) mod screen;
pub(crate) mod shape;
mod values;

use warpcheck_process::Cancel;
use warpcheck_reports::{Change, Repeats};

use self::blame::Witnesses;
pub(crate) use self::confirm::Confirmed;
pub(crate) use self::dossier::Dossier;
use self::pace::Wait;
pub(crate) use self::values::Values;
use crate::error::{Error, Result};
use crate::judge::{Failure, Verdict, against};
use crate::reduce::{Effort, Keeper, Milestones, OnBetter, Shown, reduce};
use crate::route::{Artifact, Route};

/// The runs from which the rate of an intermittent failure is told.
pub(crate) const SAMPLE: u32 = 20;
/// How often a reduced case is run again.
const REPEATS: u32 = 4;

/// A case that has failed once.
#[derive(Clone)]
pub(crate) struct Suspect {
    /// With the deadline that it had.
    pub route: Route,
    pub program: Artifact,
    pub failure: Failure,
}

/// A suspect after its second run.
pub(crate) struct Lead {
    pub suspect: Suspect,
    pub shown: Shown,
    /// It did not fail in that run.
    pub was_missed: bool,
}

impl Suspect {
    /// `effort`, as one that is spent on this.
    pub fn pace(&self, effort: &Effort) -> Effort {
        Effort { may_stall: Wait::of(&self.failure.symptom) == Wait::Device, ..effort.clone() }
    }

    /// All of triage. The error inside is the verdict on a case that failed only by chance.
    pub fn investigate<'a>(
        mut self,
        witnesses: &Witnesses,
        effort: &'a Effort,
        on_better: Option<&'a mut OnBetter<'a>>,
    ) -> Result<Result<Dossier, Verdict>> {
        let lead = loop {
            let (shown, was_missed) = match self.confirm(effort)? {
                Confirmed::Fails(shown) => (*shown, false),
                Confirmed::Missed(shown) => (*shown, true),
                Confirmed::Cleared(verdict) => return Ok(Err(verdict)),
                Confirmed::Changed(failure) => {
                    self.failure = failure;
                    continue;
                }
            };
            break Lead { suspect: self, shown, was_missed };
        };
        let instructions = lead.shown.instructions();
        let mut dossier = lead.follow(true, effort, on_better)?;
        dossier.finding.original_instructions = instructions;
        dossier.complete(witnesses, effort)?;
        Ok(Ok(dossier))
    }
}

fn unless_stopped<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::Interrupted) => Ok(None),
        other => other.map(Some),
    }
}

impl Lead {
    /// Learns how well it repeats, and reduces it if it `may` and that can work. If the effort is cancelled,
    /// this gives the best case so far.
    pub fn follow<'a>(
        self,
        may_reduce: bool,
        effort: &'a Effort,
        on_better: Option<&'a mut OnBetter<'a>>,
    ) -> Result<Dossier> {
        let Self { suspect, mut shown, was_missed } = self;
        let mut repeats = Repeats { failed: 2 - u32::from(was_missed), runs: 2 };
        if Wait::of(&shown.failure.symptom) == Wait::Nothing {
            unless_stopped(confirm::repeat(&mut shown, 1, &mut repeats, effort))?;
            let more = if repeats.failed < repeats.runs { SAMPLE - repeats.runs } else { 0 };
            unless_stopped(confirm::repeat(&mut shown, more, &mut repeats, effort))?;
        }
        // A reducer learns nothing from runs that mostly pass by chance.
        let mut dossier = match may_reduce && 2 * repeats.failed >= repeats.runs {
            true => reduced(shown, suspect, effort, on_better)?,
            false => Dossier::unreduced(shown, suspect),
        };
        if !dossier.finding.reduced || repeats.failed < repeats.runs {
            dossier.note(repeats);
        }
        Ok(dossier)
    }
}

/// Whether `shown` fails as it did once other compilers are asked about its text. They are asked even when time
/// has run out, or a reduction that is cut short could blame a compiler for the mistake of the stage before.
fn is_blamed_rightly(shown: &Shown, effort: &Effort) -> Result<bool> {
    let effort = Effort { cancel: Cancel::default(), ..effort.clone() };
    let seen = unless_stopped(Shown::observe(&shown.route, shown.program().clone(), &effort))?;
    Ok(seen.is_some_and(|seen| seen.is_ok_and(|it| shown.failure.is_repeated_by(&it.failure))))
}

fn reduced<'a>(
    whole: Shown,
    suspect: Suspect,
    effort: &'a Effort,
    on_better: Option<&'a mut OnBetter<'a>>,
) -> Result<Dossier> {
    let wait = Wait::of(&whole.failure.symptom);
    let quicker = wait.quicker(&whole.route, &suspect.route);
    let has_lower_limits = quicker.is_some();
    let start = Shown { route: quicker.unwrap_or_else(|| whole.route.clone()), ..whole.clone() };
    let mut keeper = Keeper::new(start, effort, wait.allowance(), on_better);
    keeper.presumes_blame = blame::text_of(&whole).is_some() && wait == Wait::Nothing;
    let mut earlier = reduce(&mut keeper)?;
    if std::mem::take(&mut keeper.presumes_blame) && !is_blamed_rightly(keeper.best(), effort)? {
        keeper.replace(whole.clone())?;
        earlier = reduce(&mut keeper)?;
    }
    // Candidates share a driver process, but whoever gets the report starts a new one.
    let needs_history = |shown: &Shown| -> Result<bool> {
        Ok(wait == Wait::Nothing
            && unless_stopped(confirm::needs_history(shown, REPEATS, effort))? == Some(true))
    };
    let mut is_unsteady = needs_history(keeper.best())?;
    if is_unsteady && !needs_history(&whole)? {
        let route = whole.route.fresh(whole.failure.stage).unwrap_or_else(|| whole.route.clone());
        keeper.replace(Shown { route, ..whole.clone() })?;
        (earlier, is_unsteady) = (reduce(&mut keeper)?, false);
    }
    let (calls, mut is_finished) = (keeper.calls, !keeper.is_spent());
    let mut shown = keeper.into_best();
    // What fails under lower limits must fail under the user's.
    if has_lower_limits {
        shown.route.limits = whole.route.limits;
        shown.route = shown.route.unhurried();
        let Shown { route, failure, .. } = shown.clone();
        let small = Suspect { route, program: shown.program().clone(), failure };
        match unless_stopped(small.confirm(effort))? {
            Some(Confirmed::Fails(confirmed)) => shown = *confirmed,
            None => is_finished = false,
            Some(_) => (earlier, shown, is_finished) = (Milestones::at(&whole), whole, false),
        }
    }
    let detail = unless_stopped(blame::detail(&shown, effort))?;
    let mut dossier = Dossier::new(earlier, shown, suspect, true);
    (dossier.finding.reduced, dossier.finding.reduce_calls) = (is_finished, calls);
    dossier.finding.blame += detail.unwrap_or_default();
    if is_finished && wait == Wait::Nothing {
        let counting = respell::counting(&dossier.shown, &dossier.finding.shape, effort);
        dossier.finding.counting = unless_stopped(counting)?.unwrap_or_default();
        let kin = kin::kin(&dossier.shown, &dossier.finding, effort);
        dossier.finding.kin = unless_stopped(kin)?.unwrap_or_default();
    }
    match is_unsteady {
        true => dossier.note(Repeats { failed: 1, runs: 1 + REPEATS }),
        false => dossier.name(),
    }
    Ok(dossier)
}

impl Dossier {
    fn note(&mut self, repeats: Repeats) {
        (self.finding.repeats, self.finding.intermittent) =
            (repeats, repeats.failed < repeats.runs);
        self.name();
    }

    /// Adds what only a new group needs: how often a reduced case repeats, second opinions, and its text.
    pub fn complete(&mut self, witnesses: &Witnesses, effort: &Effort) -> Result<()> {
        let mut repeats = self.finding.repeats;
        if repeats.runs == 1 && Wait::of(&self.shown.failure.symptom) == Wait::Nothing {
            unless_stopped(confirm::repeat(
                &mut self.shown.clone(),
                REPEATS,
                &mut repeats,
                effort,
            ))?;
            self.note(repeats);
        }
        if self.finding.intermittent && self.finding.change != Change::Inherited {
            let (Shown { route, failure, .. }, mut cx) = (&self.shown, effort.context());
            let change =
                against::change(route, (self.shown.program(), failure), 4 * SAMPLE, &mut cx);
            self.finding.change = unless_stopped(change)?.unwrap_or(self.finding.change);
            self.name();
        }
        self.finding.witnesses =
            unless_stopped(blame::front_ends(&self.shown, effort))?.unwrap_or_default();
        if blame::is_unsettled(&self.shown, &self.finding.witnesses) {
            self.finding.blame += ", or the stage before: other front ends do not settle it";
            let writer = self.shown.route.identity(self.shown.failure.index.saturating_sub(1)).0;
            self.finding.title = format!("{writer} or {}", self.finding.title);
        }
        self.finding
            .witnesses
            .extend(unless_stopped(witnesses.ask(&self.shown, effort))?.into_iter().flatten());
        if self.finding.reduced {
            self.glsl =
                unless_stopped(blame::as_glsl(&self.shown, &self.earlier, effort))?.flatten();
        }
        self.describe();
        Ok(())
    }
}
