//! A trial of a test that somebody wrote, as the result of that test.

use warpcheck_reports::{Compared, Difference, Status};

use crate::judge::{Discard, Failure, Reason, Stage, Symptom, Trial, Verdict};
use crate::route::Route;

/// What came of one test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judgement {
    /// Its status.
    pub status: Status,
    /// Why, unless it passed.
    pub reason: String,
    /// What the status rests on.
    pub compared: Compared,
    /// The first wrong values, each with the line that expects another.
    pub differences: Vec<(Option<u32>, Difference)>,
    /// What else a reader should know.
    pub notes: Vec<String>,
}

impl Judgement {
    /// A judgement with nothing more to it than its reason.
    pub fn new(status: Status, reason: impl ToString) -> Self {
        let (reason, compared) = (reason.to_string(), Compared::default());
        Self { status, reason, compared, differences: Vec::new(), notes: Vec::new() }
    }

    /// That on a `trial` on `route`.
    pub fn of(trial: &Trial, route: &Route) -> Self {
        let mut judgement =
            Self { compared: trial.compared, ..Self::of_verdict(&trial.verdict, route) };
        let has_expectations = !trial.artifacts[0].launch().expectations.is_empty();
        if judgement.status == Status::Pass && has_expectations {
            judgement.notes.extend(trial.poison());
        }
        if !judgement.status.blames_target() || route.is_bare() {
            return judgement;
        }
        let opinion = trial.dissent.as_ref().map(|verdict| Self::of_verdict(verdict, route));
        judgement.notes.extend(match opinion.map(|it| (it.status, it.reason)) {
            None => has_expectations.then(|| "the test passes on the oracle".into()),
            Some((Status::Fail, why)) => Some(format!("it fails on the oracle too: {why}")),
            Some((Status::Undefined, why)) => {
                Some(format!("the oracle finds the test undefined: {why}"))
            }
            Some(_) => None,
        });
        let (budget, rounds) = (route.device().limits.loop_budget, trial.loop_rounds);
        judgement.notes.extend(budget.filter(|&budget| rounds > budget.into()).map(|budget| {
            format!("its loops take {rounds} rounds, and this driver leaves loops after {budget}")
        }));
        if let (Verdict::Failed(failure), None) = (&trial.verdict, &trial.dissent) {
            let (name, _) = route.identity(failure.index);
            judgement.notes.extend(match failure.stage {
                stage if stage.is_ours() => Some(format!("the fault is in warpcheck's {stage}")),
                _ if !route.is_chain() => None,
                Stage::Tool(position) => {
                    Some(format!("the fault is in stage {}, {name}", position + 1))
                }
                _ => Some(format!("the fault is in the last stage, {name}")),
            });
        }
        judgement
    }

    fn of_verdict(verdict: &Verdict, route: &Route) -> Self {
        match verdict {
            Verdict::Agreed(_) => Self::new(Status::Pass, ""),
            Verdict::NoVerdict(discard @ Discard { reason, detail }) => match reason {
                Reason::Undefined => Self::new(Status::Undefined, detail),
                Reason::Invalid | Reason::InternalError => Self::new(Status::Error, detail),
                Reason::Refused => Self::new(Status::Skip, discard),
                _ => Self::new(Status::Skip, detail),
            },
            Verdict::Failed(failure) => Self::of_failure(failure, route),
        }
    }

    fn of_failure(failure: &Failure, route: &Route) -> Self {
        use warpcheck_reports::Kind;
        let status = match failure.kind() {
            Kind::WrongResult | Kind::InvalidOutput => Status::Fail,
            Kind::Crash => Status::Crash,
            Kind::Hang => Status::Hang,
        };
        match &failure.symptom {
            Symptom::WrongValues(mismatch) => {
                Self { differences: mismatch.first.clone(), ..Self::new(status, &mismatch.summary) }
            }
            Symptom::Undefined(fault) => {
                Self::new(status, format!("compiling made a defined program undefined: {fault}"))
            }
            Symptom::Invalid(why) if failure.stage.is_ours() || route.is_ours() => {
                Self::new(status, format!("warpcheck's own compiler made invalid code: {why}"))
            }
            Symptom::Invalid(why) => {
                Self::new(status, format!("the target's output is invalid: {why}"))
            }
            other => Self::new(status, other),
        }
    }
}
