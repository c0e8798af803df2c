//! The ways in which a stage can fail.

use std::fmt;

use serde::{Deserialize, Serialize};
use warpcheck_ir::launch::{Position, Unmet};
use warpcheck_process::Signal;
use warpcheck_process::stack::Stack;
use warpcheck_reports::{Difference, Kind};

use super::crash::{self, Crash};
use super::signature;

/// How a process ended by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Ending {
    /// It died of this.
    Signal(Signal),
    /// It exited with this status.
    Status(i32),
}

/// Values that are not what they must be.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mismatch {
    /// The first in words.
    pub summary: String,
    /// The first few, each with the line that expects another value.
    pub first: Vec<(Option<u32>, Difference)>,
    /// How many there are.
    pub count: usize,
    /// Some are values, and not poison.
    shows_value: bool,
    #[serde(skip)]
    pub(crate) places: Vec<Position>,
    /// The first few as the oracle gave them.
    #[serde(skip)]
    pub(crate) raw: Vec<warpcheck_oracle::Difference>,
}

/// Differences that are put into words.
const LISTED: usize = 10;

impl Mismatch {
    pub(super) fn with_oracle(all: &[warpcheck_oracle::Difference]) -> Option<Self> {
        let first = all.iter().take(LISTED).map(|it| {
            let (expected, actual) = (it.show_expected(), it.show_actual());
            (None, Difference { buffer: it.name.clone(), offset: it.offset, expected, actual })
        });
        Some(Self {
            summary: all.first()?.to_string(),
            first: first.collect(),
            count: all.len(),
            raw: all.iter().take(LISTED).cloned().collect(),
            shows_value: all.iter().any(|it| it.actual.is_some()),
            places: all
                .iter()
                .map(|it| Position { buffer: it.buffer, offset: it.offset })
                .collect(),
        })
    }

    pub(super) fn with_expectations(all: Vec<Unmet>) -> Option<Self> {
        let (summary, count) = (all.first()?.to_string(), all.len());
        let places = all.iter().map(|it| it.at).collect();
        let first = all.into_iter().take(LISTED).map(|it| {
            let Unmet { line, at, buffer, expected, actual, .. } = it;
            (line.map(u32::from), Difference { buffer, offset: at.offset, expected, actual })
        });
        Some(Self {
            summary,
            first: first.collect(),
            count,
            shows_value: true,
            places,
            raw: Vec::new(),
        })
    }
}

/// What a stage did wrong. It shows as the message of a finding.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Symptom {
    /// It gave other values.
    WrongValues(Box<Mismatch>),
    /// Its output has this undefined behaviour.
    Undefined(String),
    /// Its output lacks a promise about floats, and so allows other values.
    Loosened {
        /// The decoration or execution mode.
        promise: String,
        /// The first value that it widens, in words.
        effect: String,
    },
    /// Its output does not end.
    Endless,
    /// The user's test exited with status 0, and printed this.
    Interesting(String),
    /// Its output is missing or invalid, for this reason.
    Invalid(String),
    /// The next stage refused the text that it wrote, in these words.
    Unreadable(String),
    /// It refused a tool's valid SPIR-V, or a text that another compiler takes, in these words.
    Refused(String),
    /// A tool crashed.
    Died {
        /// How.
        ending: Ending,
        /// What it printed.
        said: String,
        /// Where.
        #[serde(default)]
        stack: Stack,
    },
    /// A driver crashed.
    DriverDied {
        /// How.
        ending: Ending,
        /// Its last words.
        said: String,
        /// Where.
        #[serde(default)]
        stack: Stack,
    },
    /// A compiler in this process panicked.
    Panicked(String),
    /// A driver returned this error for a valid module.
    Rejected(String),
    /// A driver's process passed a limit other than that on time.
    DriverStopped(String),
    /// A tool passed its memory limit.
    OutOfMemory {
        /// The limit.
        mebibytes: u64,
    },
    /// A tool wrote without end.
    Flooded {
        /// The limit.
        mebibytes: u64,
    },
    /// A tool passed its time limit.
    OutOfTime,
    /// A driver passed its time limit.
    DriverSilent,
    /// A shader held the GPU up. Whether the device is then lost is a matter of chance.
    Stalled,
}

impl Symptom {
    /// The kind of finding that it makes.
    pub fn kind(&self) -> Kind {
        match self {
            Self::WrongValues(_) | Self::Undefined(_) | Self::Endless | Self::Interesting(_) => {
                Kind::WrongResult
            }
            Self::Loosened { .. } => Kind::WrongResult,
            Self::Invalid(_) | Self::Unreadable(_) => Kind::InvalidOutput,
            Self::Refused(_) | Self::Rejected(_) | Self::Panicked(_) => Kind::Crash,
            Self::Died { .. } | Self::DriverDied { .. } => Kind::Crash,
            Self::DriverStopped(_) | Self::OutOfMemory { .. } => Kind::Crash,
            Self::Flooded { .. } | Self::OutOfTime | Self::DriverSilent | Self::Stalled => {
                Kind::Hang
            }
        }
    }

    /// The values that differ.
    pub fn mismatch(&self) -> Option<&Mismatch> {
        if let Self::WrongValues(mismatch) = self { Some(mismatch) } else { None }
    }

    pub(crate) fn shows_value(&self) -> bool {
        self.mismatch().is_some_and(|mismatch| mismatch.shows_value)
    }

    /// Whether more time might have ended it well.
    pub(crate) fn is_late(&self) -> bool {
        matches!(self, Self::OutOfTime | Self::DriverSilent)
    }

    /// Whether seeing it once proves a fault. A busy machine, a neighbour on the GPU or a signal from
    /// outside can bring the others about.
    pub(crate) fn is_proof(&self) -> bool {
        match self {
            Self::Died { ending: Ending::Signal(signal), .. }
            | Self::DriverDied { ending: Ending::Signal(signal), .. } => signal.is_fault(),
            Self::OutOfTime | Self::DriverSilent | Self::Stalled => false,
            Self::DriverStopped(_) | Self::OutOfMemory { .. } | Self::Rejected(_) => false,
            Self::Interesting(_) | Self::Refused(_) | Self::Unreadable(_) => false,
            _ => true,
        }
    }

    /// Where it crashed.
    pub fn stack(&self) -> Option<&Stack> {
        match self {
            Self::Died { stack, .. } | Self::DriverDied { stack, .. } => Some(stack),
            _ => None,
        }
    }

    /// Empty unless it is a crash.
    pub(crate) fn crash(&self) -> Crash {
        match self {
            Self::Died { ending, said, stack } | Self::DriverDied { ending, said, stack } => {
                Crash::new(said, stack, !matches!(ending, Ending::Signal(it) if it.is_accident()))
            }
            Self::Panicked(said) | Self::Rejected(said) => {
                Crash::new(said, &Stack::default(), true)
            }
            _ => Crash::default(),
        }
    }

    /// The lines that the target, the validator or the oracle had to say about this very failure.
    pub(crate) fn own_words(&self) -> Vec<&str> {
        crash::own_words(match self {
            Self::Died { said, .. } | Self::DriverDied { said, .. } => said,
            Self::Undefined(said) | Self::Invalid(said) | Self::Panicked(said) => said,
            Self::Unreadable(said) | Self::Refused(said) | Self::Interesting(said) => said,
            Self::Loosened { promise, .. } => promise,
            Self::Rejected(error) => error.split_once('\n').unwrap_or_default().1,
            _ => "",
        })
    }

    /// Whether failures with its signature can be taken for one bug, unseen.
    pub(crate) fn names_cause(&self) -> bool {
        let is_silent = self.own_words().is_empty() && self.crash().calls.is_empty();
        !is_silent && !self.signature().is_empty()
    }

    /// What tells it from others of its kind without reducing it, for people; empty if nothing does.
    pub(crate) fn gist(&self) -> String {
        let (message, crash) = (self.to_string(), self.crash().gist());
        match (self, self.kind()) {
            (Self::Refused(said) | Self::Unreadable(said), _) => signature::refusal(said),
            (Self::Loosened { promise, .. }, _) => {
                promise.split(' ').next().unwrap_or_default().into()
            }
            (_, Kind::WrongResult) => String::new(),
            (_, Kind::Hang | Kind::InvalidOutput) => signature::first_line(&message).into(),
            (Self::Died { .. } | Self::Panicked(_), _) => crash,
            (Self::DriverStopped(how), _) => format!("the driver was {how}"),
            // Each crash costs a new worker, so those that tell nothing are grouped by how they ended.
            (_, Kind::Crash) if crash.is_empty() => {
                message.lines().find(|it| it.contains(char::is_numeric)).unwrap_or(&message).into()
            }
            (_, Kind::Crash) => crash,
        }
    }

    /// The same without what varies from case to case.
    pub(crate) fn signature(&self) -> String {
        match (self, self.crash().signature()) {
            (Self::Refused(said) | Self::Unreadable(said), _) => signature::of_refusal(said),
            (Self::Invalid(_), _) => signature::of_invalid(&self.gist()),
            (_, crash) if crash.is_empty() => signature::normalise(&self.gist()),
            (_, crash) => crash,
        }
    }
}

impl fmt::Display for Symptom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::WrongValues(_) => String::new(),
            Self::Undefined(fault) => format!("the compiled program is undefined: {fault}"),
            Self::Loosened { effect, .. } => {
                format!("the compiled program promises less: {effect}")
            }
            Self::Endless => "the compiled program never ends, or runs many times as long".into(),
            Self::Interesting(said) => format!("the test finds it interesting\n{said}"),
            Self::Invalid(text) | Self::Panicked(text) => text.clone(),
            Self::Unreadable(said) => format!("the next stage refuses its output\n{said}"),
            Self::Refused(said) => {
                format!("it refuses valid code from the stage before\n{said}")
            }
            Self::Died { ending: Ending::Signal(signal), said, .. } => {
                format!("killed by {signal}\n{said}")
            }
            Self::Died { ending: Ending::Status(code), said, .. } => {
                format!("exit status {code}\n{said}")
            }
            Self::DriverDied { ending, said, .. } => {
                let how = match ending {
                    Ending::Signal(it) => format!("the driver died with signal: {} ({it})", it.0),
                    Ending::Status(it) => {
                        format!("the driver ended the process with exit status: {it}")
                    }
                };
                match said.is_empty() {
                    true => format!("the driver died without a message\n{how}"),
                    false => format!("{how}\n{said}"),
                }
            }
            Self::Rejected(error) => format!("the driver rejected a valid module\n{error}"),
            Self::DriverStopped(how) => {
                format!("the driver died without a message\nthe driver was {how}")
            }
            Self::OutOfMemory { mebibytes } => {
                format!("stopped\nit used more than {mebibytes} MiB of memory")
            }
            Self::Flooded { mebibytes } => format!("it wrote more than {mebibytes} MiB"),
            Self::OutOfTime => "it did not finish within the time limit".into(),
            Self::DriverSilent => "the driver gave no answer within the time limit".into(),
            Self::Stalled => {
                "the device was lost, or the driver gave no answer within the time limit".into()
            }
        };
        f.write_str(text.trim_end())
    }
}
