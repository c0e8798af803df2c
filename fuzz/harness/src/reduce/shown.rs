//! A case that has been seen to fail, and all that was seen.

use warpcheck_ir::spirv::SpirvCase;
use warpcheck_oracle::{Execution, Invocation, Mode, Options, Outcome, Trace, run_spirv};
use warpcheck_reports::Kind;

use super::Effort;
use crate::error::Result;
use crate::judge::{Failure, Trial, Verdict};
use crate::route::{Artifact, Route, Trail};

#[derive(Clone)]
pub(crate) struct Shown {
    /// With the settings of this very run.
    pub route: Route,
    /// The case, and then what each stage made, as far as they got.
    pub artifacts: Vec<Artifact>,
    /// The oracle's run of the case, with a trace.
    pub reference: Execution,
    pub failure: Failure,
}

/// A failing run, or the verdict on one that did not fail.
pub(crate) type Seen = std::result::Result<Box<Shown>, Verdict>;

impl Shown {
    /// Whether `other` fails as this does, and would do as well for a report. One that stores only values of which
    /// nothing is promised would not, since no second implementation can agree with it.
    pub fn gives_way_to(&self, other: &Self) -> bool {
        let is_void = |it: &Self| {
            let compared = it.reference.compared();
            compared.values == 0 && compared.written > 0
        };
        self.failure.is_repeated_by(&other.failure) && (is_void(self) || !is_void(other))
    }

    /// Whether it takes a run to see the failure.
    pub fn is_wrong_result(&self) -> bool {
        self.failure.kind() == warpcheck_reports::Kind::WrongResult
    }

    /// What the `trial` of a case without expectations shows.
    pub fn of(route: &Route, trial: Trial) -> Seen {
        match (trial.verdict, trial.reference) {
            (Verdict::Failed(failure), Some(reference)) => {
                let (route, artifacts) = (route.clone(), trial.artifacts);
                Ok(Box::new(Self { route, artifacts, reference, failure }))
            }
            (other, _) => Err(other),
        }
    }

    /// Runs `program` on `route`.
    pub fn observe(route: &Route, program: Artifact, effort: &Effort) -> Result<Seen> {
        Ok(Self::of(route, effort.judge(route, program, &mut effort.context())?))
    }

    pub fn program(&self) -> &Artifact {
        &self.artifacts[0]
    }

    /// All that the faulty stage could read.
    pub fn given(&self) -> Trail<'_> {
        Trail(&self.artifacts[..self.artifacts.len().min(self.failure.index + 1)])
    }

    /// What the faulty stage made.
    pub fn made(&self) -> Option<&Artifact> {
        self.artifacts.get(self.failure.index + 1)
    }

    /// The latest SPIR-V before the faulty stage, or what our own stages made if one of them is at fault.
    pub fn spirv(&self) -> Option<&SpirvCase> {
        self.given().spirv().or(Trail(&self.artifacts).spirv())
    }

    pub fn instructions(&self) -> u64 {
        self.spirv().map_or(0, crate::route::instructions)
    }

    pub fn trace(&self) -> Option<&Trace> {
        self.reference.trace()
    }

    /// An invocation that should have written a value which is wrong, or that a stage made undefined.
    pub fn culprit(&self) -> Option<Invocation> {
        let mut places = self.failure.symptom.mismatch().into_iter().flat_map(|it| &it.places);
        places.find_map(|&place| self.reference.last_writer(place)).or_else(|| {
            let is_wrong = self.failure.kind() == Kind::WrongResult;
            let compiled = Trail(&self.artifacts).spirv().filter(|_| is_wrong)?;
            let fuel = self.reference.stats().fuel.saturating_mul(4);
            let options = Options::new(self.route.device()).mode(Mode::Conforming).fuel(fuel);
            let Outcome::Undefined(fault) = run_spirv(compiled, &options) else { return None };
            fault.invocation()
        })
    }
}
