//! The one judgement of a run, from which its exit status and all of its reports are derived.

use serde::{Deserialize, Serialize};

use crate::summary::Summary;
use crate::test_result::{Status, TestResult};

/// How a run ended. Each is an exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Outcome {
    /// Something was checked, and every failure was expected.
    Agreed = 0,
    /// A failure is new, or has not been looked into.
    Failed = 1,
    /// An input is invalid or missing.
    Invalid = 2,
    /// Too little was checked to say.
    NoVerdict = 3,
}

/// A campaign's target must give a verdict on one case in this many.
const FEWEST_VERDICTS: u64 = 10;

/// `number` and `noun`, in the plural where it needs one.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

impl Summary {
    /// How the run ended.
    pub fn outcome(&self) -> Outcome {
        self.judge().0
    }

    /// Why it ended so, in a few words that begin in lower case. They may name a target.
    pub fn headline(&self) -> String {
        self.judge().1
    }

    /// The cases on which the target `name` gave a verdict.
    pub fn verdicts(&self, name: &str) -> u64 {
        self.checked_by_target.get(name).copied().unwrap_or(0)
    }

    fn judge(&self) -> (Outcome, String) {
        let objections = [
            (Outcome::Failed, self.failures()),
            (Outcome::Invalid, self.new_with(Status::Error, "invalid test")),
            (Outcome::NoVerdict, self.doubt()),
        ];
        let first = objections.into_iter().find_map(|(outcome, why)| Some((outcome, why?)));
        first.unwrap_or_else(|| match self.interrupted {
            true => (Outcome::Agreed, "no new failures so far".into()),
            false => (Outcome::Agreed, "no new failures".into()),
        })
    }

    fn tests_that(&self, wanted: impl Fn(&TestResult) -> bool) -> u64 {
        self.tests.iter().filter(|test| wanted(test)).count() as u64
    }

    fn new_with(&self, status: Status, noun: &str) -> Option<String> {
        let tests = self.tests_that(|test| test.is_new_failure() && test.status == status);
        (tests > 0).then(|| count(tests, noun))
    }

    fn failures(&self) -> Option<String> {
        let counts = [
            (self.new_findings().count() as u64, "new finding"),
            (self.suspects, "unexamined failure"),
            (
                self.tests_that(|it| it.is_new_failure() && it.status.blames_target()),
                "failing test",
            ),
            (self.tests_that(|it| self.strict && it.is_surprise()), "outdated baseline result"),
        ];
        let counts = counts.into_iter().filter(|&(number, _)| number > 0);
        counts.map(|(number, noun)| count(number, noun)).reduce(|all, it| format!("{all}, {it}"))
    }

    /// Why the absence of failures says too little.
    fn doubt(&self) -> Option<String> {
        let is_campaign = self.command == "fuzz";
        let dead = || {
            let name = &self
                .targets
                .iter()
                .find(|target| {
                    self.verdicts(&target.name).saturating_mul(FEWEST_VERDICTS) < self.cases
                })?
                .name;
            let cases = count(self.cases, "case");
            Some(format!("{name} gave a verdict on only {} of {cases}", self.verdicts(name)))
        };
        self.new_with(Status::Undefined, "undefined test")
            .or_else(|| (self.checked == 0).then(|| "nothing was checked".into()))
            .or_else(|| dead().filter(|_| is_campaign))
            // A campaign has no end that it must reach.
            .or_else(|| (self.interrupted && !is_campaign).then(|| "the run is incomplete".into()))
    }
}
