//! The one judgement of a run, from which its exit status and all of its reports are derived.
//!
//! A run agrees if nothing speaks against it. Otherwise its gravest [`Objection`] decides.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::summary::Summary;
use crate::test_result::{Status, TestResult};

/// How a run ended. Each is an exit status.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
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

/// A reason why a run does not pass.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Objection {
    /// How the run ends, unless there is a graver reason.
    pub outcome: Outcome,
    /// The reason, in a few words that begin in lower case.
    pub why: String,
    /// The one target that it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
}

impl Objection {
    /// One that is about the whole run.
    pub fn new(outcome: Outcome, why: impl ToString) -> Self {
        Self { outcome, why: why.to_string(), target: None }
    }
}

/// A campaign's target must give a verdict on one case in this many.
const FEWEST_VERDICTS: u64 = 10;

/// `number` and `noun`, in the plural where it needs one.
pub(crate) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

fn counted(outcome: Outcome, number: u64, noun: &str) -> Option<Objection> {
    (number > 0).then(|| Objection::new(outcome, count(number, noun)))
}

impl Summary {
    /// How the run ended.
    pub fn outcome(&self) -> Outcome {
        self.against().first().map_or(Outcome::Agreed, |gravest| gravest.outcome)
    }

    /// Why it ended so, in a few words that begin in lower case. They may name a target.
    pub fn headline(&self) -> String {
        const MOST: usize = 4;
        let against = self.against();
        let Some(gravest) = against.first() else {
            return format!("no new failures{}", if self.interrupted { " so far" } else { "" });
        };
        let as_grave = against.iter().take_while(|it| it.outcome == gravest.outcome);
        as_grave.take(MOST).map(|it| it.why.as_str()).collect::<Vec<_>>().join(", ")
    }

    /// The cases on which the target `name` gave a verdict.
    pub fn verdicts(&self, name: &str) -> u64 {
        self.checked_by_target.get(name).copied().unwrap_or(0)
    }

    /// All that speaks against the run, the gravest first.
    pub fn against(&self) -> Vec<Objection> {
        let new = |wanted: fn(Status) -> bool| {
            self.tests_that(|test| test.is_new_failure() && wanted(test.status))
        };
        let itemised = [
            counted(Outcome::Failed, self.new_findings().count() as u64, "new finding"),
            counted(Outcome::Failed, new(Status::blames_target), "failing test"),
            self.outdated(),
            counted(Outcome::Invalid, new(|it| it == Status::Error), "invalid test"),
            counted(Outcome::NoVerdict, new(|it| it == Status::Undefined), "undefined test"),
        ];
        let mut all: Vec<_> = itemised.into_iter().flatten().chain(self.unitemised()).collect();
        // A missing shard or a broken set-up puts every other result in doubt.
        let is_void =
            |it: &Objection| it.outcome == Outcome::Invalid && self.objections.contains(it);
        all.sort_by_cached_key(|it| (!is_void(it), it.outcome));
        all
    }

    /// What speaks against the run and is neither a finding nor a test's result.
    pub(crate) fn unitemised(&self) -> Vec<Objection> {
        let suspects = counted(Outcome::Failed, self.suspects, "unexamined failure");
        suspects.into_iter().chain(self.objections.iter().cloned()).chain(self.doubts()).collect()
    }

    /// The objection of a strict run to a baseline that is no longer true.
    pub(crate) fn outdated(&self) -> Option<Objection> {
        let surprises = self.tests_that(|it| self.strict && it.is_surprise());
        counted(Outcome::Failed, surprises, "outdated baseline result")
    }

    fn tests_that(&self, wanted: impl Fn(&TestResult) -> bool) -> u64 {
        self.tests.iter().filter(|test| wanted(test)).count() as u64
    }

    /// Why the absence of failures says too little.
    pub(crate) fn doubts(&self) -> Vec<Objection> {
        let doubt = |why: &str| Objection::new(Outcome::NoVerdict, why);
        let is_campaign = self.command == "fuzz";
        let names = BTreeSet::from_iter(self.targets.iter().map(|target| &target.name));
        let dead = names.into_iter().filter(|name| {
            is_campaign && self.verdicts(name).saturating_mul(FEWEST_VERDICTS) < self.cases
        });
        let dead = dead.map(|name| {
            let (verdicts, cases) = (self.verdicts(name), count(self.cases, "case"));
            let why = format!("{name} gave a verdict on only {verdicts} of {cases}");
            Objection { target: Some(name.clone()), ..doubt(&why) }
        });
        // A change cannot be seen to break what never worked.
        let hopeless = self.targets.iter().filter(|target| {
            let own = self.inherited.iter().filter(|it| it.target == target.name);
            let inherited = own.fold(0, |sum, it| it.count.saturating_add(sum));
            !target.is_baseline && (1..=inherited).contains(&self.verdicts(&target.name))
        });
        let hopeless = hopeless
            .map(|it| doubt(&format!("every case fails on {} and on its baseline", it.name)));
        let nothing = (self.checked == 0).then(|| doubt("nothing was checked"));
        // A campaign has no end that it must reach.
        let cut = (self.interrupted && !is_campaign).then(|| doubt("the run is incomplete"));
        nothing.into_iter().chain(dead).chain(hopeless).chain(cut).collect()
    }
}
