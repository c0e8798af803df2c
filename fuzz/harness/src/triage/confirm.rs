//! Runs a failure again, to tell a fault from chance and a steady fault from an intermittent one.

use warpcheck_oracle::Options;
use warpcheck_process::Cancel;
use warpcheck_reports::{Change, Repeats};

use super::Suspect;
use super::pace::Wait;
use crate::case::Case;
use crate::error::{Error, Result};
use crate::judge::{Context, Failure, Validation, Verdict, interpret, judge};
use crate::reduce::{Effort, Shown};
use crate::route::Route;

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
        // A stall has a budget and a lane of its own, though its first run may have met a deadline earlier.
        let stalls = |it: &Failure| Wait::of(&it.symptom) == Wait::Device;
        let is_other = |it: &Failure| it.symptom.is_proof() || stalls(it) && !stalls(failure);
        let mut patient = if waits(failure) { route.patient(failure.stage) } else { route.clone() };
        patient.is_alone = stalls(failure);
        Ok(match Shown::observe(&patient, self.program.clone(), effort)? {
            // Seeing a fault on the baseline once is enough, but missing it once is not.
            Ok(shown)
                if shown.failure.change != failure.change
                    && (is_chance || shown.failure.change == Change::Inherited) =>
            {
                Confirmed::Changed(shown.failure)
            }
            Ok(shown) if is_chance && is_other(&shown.failure) => Confirmed::Changed(shown.failure),
            Ok(shown) if is_chance || is_same(&shown.failure) => {
                let failure = Failure { change: failure.change, ..shown.failure };
                Confirmed::Fails(Box::new(Shown { route, failure, ..*shown }))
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

/// Another run of `shown`, on `route`, if it fails alike.
fn again(shown: &Shown, route: &Route, effort: &Effort) -> Result<Option<Box<Shown>>> {
    let seen = Shown::observe(route, shown.program().clone(), effort)?;
    Ok(seen.ok().filter(|it| is_alike(&it.failure, &shown.failure)))
}

/// Whether `shown` needs what earlier cases left in a driver's process: it fails in none of so many new ones.
pub(super) fn needs_history(shown: &Shown, tries: u32, effort: &Effort) -> Result<bool> {
    let Some(fresh) = shown.route.fresh(shown.failure.stage) else { return Ok(false) };
    for _ in 0..tries {
        if again(shown, &fresh, effort)?.is_some() {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Runs `shown` again so many `times`, and counts them. It becomes the last run that failed.
pub(super) fn repeat(
    shown: &mut Shown,
    times: u32,
    repeats: &mut Repeats,
    effort: &Effort,
) -> Result<()> {
    for _ in 0..times {
        let seen = again(shown, &shown.route, effort)?;
        repeats.runs += 1;
        if let Some(again) = seen {
            repeats.failed += 1;
            if shown.failure.is_repeated_by(&again.failure) {
                *shown = *again;
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use warpcheck_ir::text;

    use super::*;
    use crate::judge::{Stage, Stop, Symptom};
    use crate::route::{Artifact, Compiler, Form, Route, RunLimits, Target, Trail};

    /// A stage that stalls, and that only a stall may have to itself.
    struct Stalling {
        is_alone: bool,
    }

    impl Compiler for Stalling {
        fn stage(&self) -> Stage {
            Stage::Tool(0)
        }

        fn compile(&self, _: Trail<'_>, route: &Route, _: &mut Context) -> Result<Artifact, Stop> {
            assert_eq!(route.is_alone, self.is_alone);
            Err(Symptom::Stalled.into())
        }

        fn reads(&self) -> Vec<Form> {
            Vec::new()
        }

        fn exact(&self) -> String {
            "stalling".into()
        }
    }

    #[test]
    fn a_slow_compilation_that_turns_out_to_stall_is_taken_up_as_a_stall() {
        let confirm = |symptom, is_alone| {
            let target = Target::open(&"self".parse().unwrap(), &RunLimits::default()).unwrap();
            let mut route = target.route(Form::Ir, None);
            let index = route.compilers.len();
            route.compilers.push(Arc::new(Stalling { is_alone }));
            let case = text::parse(include_str!("../../../../corpus/faults/doubles.wir")).unwrap();
            let program = Artifact::from(case).without_expectations();
            let failure = Failure::new(Stage::Tool(0), index, symptom);
            Suspect { route, program, failure }.confirm(&Effort::whole(1).unwrap()).unwrap()
        };
        assert!(matches!(
            confirm(Symptom::DriverSilent, false),
            Confirmed::Changed(Failure { symptom: Symptom::Stalled, .. })
        ));
        assert!(matches!(confirm(Symptom::Stalled, true), Confirmed::Fails(_)));
    }
}
