//! The record of one group of failures with one cause.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};
use warpcheck_process::stack::Stack;

/// How a target failed.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    /// It computed another value, or made a defined program undefined.
    #[default]
    WrongResult,
    /// It wrote something that is no valid SPIR-V.
    InvalidOutput,
    /// It died, or passed its memory limit.
    Crash,
    /// It passed its time limit, or printed without end.
    Hang,
}

/// What a change did to a failure, as a campaign with a baseline tells.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Change {
    /// Only the target shows it, or there is no baseline.
    #[default]
    New,
    /// Both show it.
    Inherited,
    /// Only the baseline shows it.
    Fixed,
}

/// One value on which a target and the oracle disagree.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Difference {
    /// The buffer's name.
    pub buffer: String,
    /// Bytes from its start.
    pub offset: u32,
    /// What the oracle allows.
    pub expected: String,
    /// What the target gave.
    pub actual: String,
}

/// How often a case failed when it was run again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repeats {
    /// Runs that failed.
    pub failed: u32,
    /// All runs.
    pub runs: u32,
}

impl fmt::Display for Repeats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "failed in {} of {} runs", self.failed, self.runs)
    }
}

/// What another target makes of a finding's case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// It gives the oracle's values.
    #[strum(serialize = "agrees with the oracle")]
    Agrees,
    /// It fails too.
    #[strum(serialize = "fails too")]
    Fails,
    /// It cannot run the case.
    #[strum(serialize = "cannot run it")]
    NoVerdict,
}

/// Another target that was asked about a finding.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Witness {
    /// Its name and version.
    pub target: String,
    /// Its answer.
    pub verdict: Verdict,
}

/// One step of the route that a finding's case took.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct StageInfo {
    /// The tool or driver.
    pub name: String,
    /// Its version.
    pub version: String,
    /// The file in the finding's folder that holds what it wrote.
    pub output: Option<String>,
    /// It is the first stage to go wrong.
    pub faulty: bool,
}

/// Failures with one cause, and the smallest case that shows it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Finding {
    /// The kind and a hash of the cause. Runs that reduce to the same cause give the same id.
    pub id: String,
    /// How the target failed.
    pub kind: Kind,
    /// The target, as `--target` takes it.
    pub target: String,
    /// The stage at fault, as narrowly as it is known.
    pub blame: String,
    /// The fault is in warpcheck's own compiler.
    pub ours: bool,
    /// How many cases failed this way.
    pub count: u64,
    /// Its folder, relative to that of the summary.
    pub dir: String,
    /// SPIR-V instructions in the whole module of the reproducer.
    pub instructions: u64,
    /// Runs of the target that reduction took.
    pub reduce_calls: u64,
    /// One line for a bug tracker.
    pub title: String,
    /// The target's or the validator's own words.
    pub message: String,
    /// The message without what varies from case to case; empty for a plain wrong value.
    pub signature: String,
    /// The line in which a crash states its cause.
    pub cause: String,
    /// Where it crashed.
    pub stack: Stack,
    /// The SPIR-V opcodes that the reduced case needs, apart from those that every case has.
    pub shape: BTreeSet<String>,
    /// The same for our IR, by the names that a known-bugs file uses.
    pub ops: BTreeSet<String>,
    /// The opcodes with which its loops count and which it needs, since it passes if they are written another way.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub counting: BTreeSet<String>,
    /// The opcodes with which it fails too, each in the place of a related one of its shape.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub kin: BTreeSet<String>,
    /// The first values that differ.
    pub differences: Vec<Difference>,
    /// The reproducer in its most readable form.
    pub program: String,
    /// The control-flow graph of the reproducer, if it has one, as pairs of block names.
    pub graph: Vec<(String, String)>,
    /// Reduction ran to its end.
    pub reduced: bool,
    /// SPIR-V instructions before reduction.
    pub original_instructions: u64,
    /// The seed of the campaign that found it.
    pub seed: Option<u64>,
    /// The index of the first case that failed this way.
    pub first_case: Option<u64>,
    /// The user's shader that this case was made from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub shader: Option<String>,
    /// The indices of the next ones.
    pub later_cases: Vec<u64>,
    /// Seconds from the start of the run to the first.
    pub found_after_seconds: f64,
    /// How reliably the reproducer fails.
    pub repeats: Repeats,
    /// The same case fails in some runs and not in others.
    pub intermittent: bool,
    /// The stages that the reproducer goes through, in order.
    pub stages: Vec<StageInfo>,
    /// What other targets make of the reproducer.
    pub witnesses: Vec<Witness>,
    /// The name of the known bug that it matches; such a finding does not fail the run.
    pub known: Option<String>,
    /// Only a new one fails the run.
    pub change: Change,
}

impl Finding {
    /// The most entries in [`Finding::later_cases`].
    pub const MOST_CASES: usize = 1000;

    /// Its shape without the ops that only lead to memory or to an image, unless it has no others.
    pub fn core(&self) -> impl Iterator<Item = &String> {
        const WAYS: [&str; 5] = [
            "OpImage",
            "OpSampledImage",
            "OpImageTexelPointer",
            "OpConvertUToPtr",
            "OpPtrAccessChain",
        ];
        let is_way = |op: &String| WAYS.contains(&op.as_str());
        let is_all = self.shape.iter().all(|op| is_way(op) || op == "OpLoopMerge");
        self.shape.iter().filter(move |op| is_all || !is_way(op))
    }

    /// Whether it needs all of these opcodes. Where they are several, it may also fail with one of them in the place
    /// of its own.
    pub fn needs<'a>(&self, opcodes: impl IntoIterator<Item = &'a String>) -> bool {
        let opcodes = Vec::from_iter(opcodes);
        let holds =
            |op: &&String| self.shape.contains(*op) || opcodes.len() > 1 && self.kin.contains(*op);
        opcodes.len() <= self.shape.len() && opcodes.iter().all(holds)
    }

    /// Whether both have one cause, as far as blame, message and shape tell.
    ///
    /// Messages decide where there are any. Wrong values have one cause if the same stage is to
    /// blame and one reduced case needs nothing that the other does not. Control flow alone says too
    /// little for that, unless a single pass is to blame.
    pub fn same_cause(&self, other: &Self) -> bool {
        let class = |it: &Self| (it.kind, it.ours, it.change);
        if class(self) != class(other) || self.target != other.target {
            return false;
        }
        if !self.signature.is_empty()
            && !other.signature.is_empty()
            && self.kind != Kind::WrongResult
        {
            return self.signature == other.signature;
        }
        let within = |small: &Self, large: &Self| {
            let is_pass = small.ours || small.blame.starts_with("--");
            let tells =
                |op: &&String| is_pass || !["OpLoopMerge", "OpFunctionCall"].contains(&op.as_str());
            let computed = small.core().filter(|op| !large.counting.contains(*op));
            small.core().any(|op| tells(&op)) && large.needs(computed)
        };
        self.blame == other.blame
            && (self.shape == other.shape || within(self, other) || within(other, self))
    }
}
