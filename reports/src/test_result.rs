//! What came of one test file, and how that stands to a baseline.

use serde::{Deserialize, Serialize};

use crate::counts::Compared;
use crate::finding::Repeats;

/// The result of one test file.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// Every expectation held.
    Pass,
    /// One did not.
    Fail,
    /// A named feature is missing.
    Skip,
    /// The oracle found the program undefined.
    Undefined,
    /// The target died.
    Crash,
    /// The target passed its time limit.
    Hang,
    /// The file is unreadable.
    Error,
}

impl Status {
    /// All of them, in the order in which reports list them.
    pub const ALL: [Self; 7] =
        [Self::Pass, Self::Fail, Self::Crash, Self::Hang, Self::Undefined, Self::Error, Self::Skip];

    /// Whether the target did something wrong.
    pub fn blames_target(self) -> bool {
        matches!(self, Self::Fail | Self::Crash | Self::Hang)
    }
}

/// One test file on one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TestResult {
    /// The file.
    pub path: String,
    /// What came of it.
    pub status: Status,
    /// Why, unless it passed.
    #[serde(default)]
    pub reason: String,
    /// The target that ran it.
    #[serde(default)]
    pub target: String,
    /// How it stands to the baseline, if that is worth saying.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub baseline: Option<Standing>,
    /// What the status rests on.
    #[serde(default)]
    pub compared: Compared,
    /// How often it failed, if it was run more than once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repeats: Option<Repeats>,
}

/// How a test's result stands to what a baseline expects of it.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Standing {
    /// It went wrong, and the baseline does not say so.
    #[strum(serialize = "new failure")]
    NewFailure,
    /// It passed, and the baseline says that it does not.
    #[strum(serialize = "unexpected pass")]
    UnexpectedPass,
    /// It was skipped, and the baseline does not say so.
    #[strum(serialize = "new skip")]
    NewSkip,
    /// Its result changes from run to run.
    #[strum(serialize = "flake")]
    Flake,
    /// It went wrong or was skipped as the baseline says.
    #[strum(serialize = "expected")]
    Expected,
}

impl TestResult {
    /// A result that names no target yet.
    pub fn new(path: impl Into<String>, status: Status, reason: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            status,
            reason: reason.into(),
            target: String::new(),
            baseline: None,
            compared: Compared::default(),
            repeats: None,
        }
    }

    /// Whether it went wrong in a way that no baseline excuses.
    pub fn is_new_failure(&self) -> bool {
        !matches!(self.status, Status::Pass | Status::Skip)
            && !matches!(self.baseline, Some(Standing::Expected | Standing::Flake))
    }

    /// Whether it failed in some runs and not in others.
    pub fn is_intermittent(&self) -> bool {
        self.repeats.is_some_and(|it| (1..it.runs).contains(&it.failed))
    }

    /// Its status, and in brackets what qualifies that.
    pub fn label(&self) -> String {
        let repeats = self.repeats.filter(|_| self.is_intermittent());
        let notes = [
            self.baseline.map(|standing| standing.to_string()),
            repeats.map(|repeats| format!("intermittent: {repeats}")),
        ];
        match notes.into_iter().flatten().reduce(|all, note| format!("{all}, {note}")) {
            Some(notes) => format!("{} ({notes})", self.status),
            None => self.status.to_string(),
        }
    }

    /// Whether it shows that the baseline is out of date.
    pub fn is_surprise(&self) -> bool {
        matches!(self.baseline, Some(Standing::UnexpectedPass | Standing::NewSkip))
    }
}
