//! What comes of one case on one route.

use std::fmt;

use serde::{Deserialize, Serialize};
use warpcheck_compiler::passes::Pass;
use warpcheck_reports::{Change, Compared, Difference, Kind};

use super::symptom::Symptom;
use crate::error::Error;

/// The result of a trial.
#[derive(Clone, Debug)]
pub enum Verdict {
    /// The route gave right values, as far as these were compared.
    Agreed(Compared),
    /// Nothing can be said.
    NoVerdict(Discard),
    /// A stage is wrong.
    Failed(Failure),
}

/// Why a case has no verdict. It shows as the name by which `summary.json` counts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// The case itself has undefined behaviour.
    Undefined,
    /// The case itself is invalid.
    Invalid,
    /// The device, the oracle or our compiler lacks something.
    Unsupported,
    /// The first tool declined the case with an error status.
    Refused,
    /// The installed validator does not know something in a module.
    OldValidator,
    /// The validator crashed, or passed a limit.
    ValidatorFailed,
    /// The oracle ran out of fuel on the case.
    OutOfFuel,
    /// The case is larger than the oracle takes.
    OverLimit,
    /// What happens depends on something that devices may disagree on.
    Unpromised,
    /// Values were written, and nothing is promised of any.
    NothingCompared,
    /// Its loops take more rounds than the driver is known to allow.
    LoopBudget,
    /// It failed in a way that may be chance, such as passing a first deadline, and waits for a second look.
    Unconfirmed,
    /// It was not run, since programs of its profile keep holding the GPU up.
    StallsDevice,
    /// A driver did not compile one of the user's shaders within the time limit.
    SlowCompile,
    /// The generator or the oracle panicked.
    InternalError,
}

impl Reason {
    /// This reason, with its particulars.
    pub fn because(self, detail: impl ToString) -> Discard {
        Discard { reason: self, detail: detail.to_string() }
    }
}

/// Why a case has no verdict, in full.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Discard {
    /// What it is counted as.
    pub reason: Reason,
    /// The particulars.
    pub detail: String,
}

impl fmt::Display for Discard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.reason, self.detail)
    }
}

/// Who does a step of a route.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Stage {
    /// Our SPIR-V reader, or our whole compiler on a script.
    RoundTrip,
    /// One of our passes, or what prepares a module for them.
    Pass(Option<Pass>),
    /// Our back end.
    BackEnd,
    /// Our writer of a tool's input language.
    Writer,
    /// The compiler at this place in the target's chain, from 0.
    Tool(usize),
    /// The driver or test at the end.
    Executor,
}

impl Stage {
    /// Whether it is part of warpcheck's own compiler.
    pub fn is_ours(self) -> bool {
        !matches!(self, Self::Tool(_) | Self::Executor)
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::RoundTrip => "compiler",
            Self::Pass(Some(pass)) => pass.name(),
            Self::Pass(None) => "passes",
            Self::BackEnd => "back-end",
            Self::Writer => "writer",
            Self::Tool(position) => return write!(f, "tool {}", position + 1),
            Self::Executor => "driver",
        })
    }
}

/// The first stage that goes wrong, and how.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// Who.
    pub stage: Stage,
    /// Its index on the route, which is also that of the last artifact before it.
    pub(crate) index: usize,
    /// How.
    pub symptom: Symptom,
    /// Whether the other side of a change fails in this way too.
    #[serde(default)]
    pub change: Change,
}

impl Failure {
    pub(crate) fn new(stage: Stage, index: usize, symptom: Symptom) -> Self {
        Self { stage, index, symptom, change: Change::New }
    }

    /// The kind of finding that it makes.
    pub fn kind(&self) -> Kind {
        self.symptom.kind()
    }

    /// The first values that differ.
    pub fn differences(&self) -> Vec<Difference> {
        let first = self.symptom.mismatch().into_iter().flat_map(|mismatch| &mismatch.first);
        first.take(8).map(|(_, difference)| difference.clone()).collect()
    }

    /// The same without the place of every wrong value, which only a reduction needs.
    pub(crate) fn without_places(&self) -> Self {
        let mut failure = self.clone();
        if let Symptom::WrongValues(mismatch) = &mut failure.symptom {
            (mismatch.places, mismatch.raw) = Default::default();
        }
        failure
    }

    /// Whether `other` fails in the same way. A visibly wrong value may not turn into less than that.
    pub(crate) fn is_repeated_by(&self, other: &Self) -> bool {
        (self.kind(), self.stage, self.change) == (other.kind(), other.stage, other.change)
            && self.symptom.signature() == other.symptom.signature()
            && (other.symptom.shows_value() || !self.symptom.shows_value())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.symptom.mismatch().map(|mismatch| &mismatch.summary[..]);
        write!(
            f,
            "{} in {}: {}{}",
            self.kind(),
            self.stage,
            self.symptom,
            first.unwrap_or_default()
        )
    }
}

/// Why a stage gives nothing to go on with.
#[derive(Debug)]
pub(crate) enum Stop {
    Failed(Symptom),
    NoVerdict(Discard),
    Error(Error),
}

impl From<Symptom> for Stop {
    fn from(symptom: Symptom) -> Self {
        Self::Failed(symptom)
    }
}

impl From<Discard> for Stop {
    fn from(discard: Discard) -> Self {
        Self::NoVerdict(discard)
    }
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}
