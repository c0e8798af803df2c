//! Runs a failure again, to tell a fault from chance and a steady fault from an intermittent one.

use warpcheck_oracle::Options;
use warpcheck_process::Cancel;
use warpcheck_reports::Repeats;

use super::Suspect;
use super::pace::Wait;
use crate::case::Case;
use crate::error::{Error, Result};
use crate::judge::{Context, Failure, Validation, Verdict, interpret, judge};
use crate::reduce::{Effort, Shown};

/// What a second run shows.
pub(crate) enum Confirmed {
    /// It fails as before.
    Fails(Box<Shown>),
    /// It does not, though what was seen proves a fault. This is the first run, as far as it is known.
    Missed(Box<Shown>),
    /// What was seen may have been chance, and this other failure is what the case really shows.
    Changed(Failure),
    /// What was seen was chance, and this is the case's verdict.
    Cleared(Verdict),
}

impl Suspect {
    /// Runs it again. A hang must outlast a longer limit, so that a slow run is not taken for one, and one
    /// that never ends may meet any limit first.
    pub fn confirm(&self, effort: &Effort) -> Result<Confirmed> {
        let (route, failure) = (self.route.unhurried(), &self.failure);
        let is_chance = !failure.symptom.is_proof();
        let waits = |it: &Failure| Wait::of(&it.symptom) != Wait::Nothing;
        let is_same = |it: &Failure| is_alike(it, failure) || waits(it) && waits(failure);
        let patient = if waits(failure) { route.patient(failure.stage) } else { route.clone() };
        Ok(match Shown::observe(&patient, self.program.clone(), effort)? {
            Ok(shown) if is_chance && shown.failure.symptom.is_proof() => {
                Confirmed::Changed(shown.failure)
            }
            Ok(shown) if is_chance || is_same(&shown.failure) => {
                Confirmed::Fails(Box::new(Shown { route, ..*shown }))
            }
            Err(verdict) if is_chance => Confirmed::Cleared(verdict),
            _ => Confirmed::Missed(Box::new(self.recalled()?)),
        })
    }

    /// The run in which it failed, made again without the target. Even an interrupt lets this finish.
    pub fn recalled(&self) -> Result<Shown> {
        let options = Options::new(self.route.device()).trace(true);
        let reference =
            interpret(&self.program, &options).map_err(|it| Error::Invalid(it.detail))?;
        let case = Case { program: self.program.clone(), reference: Some(reference.clone()) };
        let mut cx = Context::for_search(Validation::OnFailure, &Cancel::never());
        let ours = self.route.head(self.route.first_of_target());
        let artifacts = judge(&ours, case, &mut cx)?.artifacts;
        Ok(Shown {
            route: self.route.unhurried(),
            artifacts,
            reference,
            failure: self.failure.clone(),
        })
    }
}

fn is_alike(one: &Failure, other: &Failure) -> bool {
    (one.kind(), one.stage) == (other.kind(), other.stage)
}

/// Runs `shown` again so many `times`, and counts them. It becomes the last run that failed.
pub(super) fn repeat(
    shown: &mut Shown,
    times: u32,
    repeats: &mut Repeats,
    effort: &Effort,
) -> Result<()> {
    for _ in 0..times {
        let seen = Shown::observe(&shown.route, shown.program().clone(), effort)?;
        repeats.runs += 1;
        if let Some(again) = seen.ok().filter(|again| is_alike(&again.failure, &shown.failure)) {
            repeats.failed += 1;
            if shown.failure.is_repeated_by(&again.failure) {
                *shown = *again;
            }
        }
    }
    Ok(())
}
