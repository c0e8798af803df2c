//! `summary.json`: what a run did and found. Keys may be added; none is ever removed or changed.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;
use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::files::{FileError, read_json, write_json};
use crate::finding::Finding;

/// The version of the format.
pub const FORMAT: u32 = 1;

/// How often each named thing happened.
pub type Counts = BTreeMap<String, u64>;

/// Adds each count of `more` to `counts`.
pub fn add_counts(counts: &mut Counts, more: &Counts) {
    for (name, count) in more {
        let total = counts.entry(name.clone()).or_default();
        *total = total.saturating_add(*count);
    }
}

/// CPU time by activity, with that of workers and child processes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CpuSeconds {
    /// Making programs and inputs.
    pub generate: f64,
    /// Our passes and back end.
    pub compile: f64,
    /// The SPIR-V validator.
    pub validate: f64,
    /// The reference interpreter.
    pub oracle: f64,
    /// The driver or tool under test.
    pub target: f64,
    /// Everything after a failure: confirming, grouping, reducing and blaming it.
    pub reduce: f64,
}

impl CpuSeconds {
    /// All of it.
    pub fn total(&self) -> f64 {
        self.generate + self.compile + self.validate + self.oracle + self.target + self.reduce
    }
}

impl AddAssign for CpuSeconds {
    fn add_assign(&mut self, more: Self) {
        self.generate += more.generate;
        self.compile += more.compile;
        self.validate += more.validate;
        self.oracle += more.oracle;
        self.target += more.target;
        self.reduce += more.reduce;
    }
}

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
        }
    }

    /// Whether it went wrong in a way that no baseline excuses.
    pub fn is_new_failure(&self) -> bool {
        !matches!(self.status, Status::Pass | Status::Skip)
            && !matches!(self.baseline, Some(Standing::Expected | Standing::Flake))
    }
}

/// One of the equal parts of a run, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: u32,
    count: u32,
}

/// Text that names no shard.
#[derive(Clone, Debug, thiserror::Error)]
#[error("a shard is written I/N with I from 1 to N, such as 2/4, and `{0}` is not")]
pub struct ShardError(String);

impl Shard {
    /// The only part of an undivided run.
    pub const WHOLE: Self = Self { index: 1, count: 1 };

    /// Which part it is.
    pub fn index(self) -> u32 {
        self.index
    }

    /// How many parts there are.
    pub fn count(self) -> u32 {
        self.count
    }

    /// The index in the whole run of this shard's item number `position`, both counted from 0.
    pub fn item(self, position: u64) -> u64 {
        position * u64::from(self.count) + u64::from(self.index - 1)
    }

    /// Whether the item at `index` of the whole run is this shard's.
    pub fn owns(self, index: u64) -> bool {
        index % u64::from(self.count) == u64::from(self.index - 1)
    }

    /// How many of `total` items are this shard's.
    pub fn share(self, total: u64) -> u64 {
        total.saturating_sub(u64::from(self.index - 1)).div_ceil(self.count.into())
    }
}

impl Default for Shard {
    fn default() -> Self {
        Self::WHOLE
    }
}

impl FromStr for Shard {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        text.split_once('/')
            .and_then(|(index, count)| Some((index.parse().ok()?, count.parse().ok()?)))
            .filter(|&(index, count)| (1..=count).contains(&index))
            .map(|(index, count)| Self { index, count })
            .ok_or_else(|| ShardError(text.into()))
    }
}

impl TryFrom<String> for Shard {
    type Error = ShardError;

    fn try_from(text: String) -> Result<Self, ShardError> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        shard.to_string()
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// A target, with what tells it apart from others of its name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TargetInfo {
    /// As `--target` takes it.
    pub name: String,
    /// The device and driver, or the tool's version.
    pub version: String,
    /// Features and ops that it refused, which programs then did without.
    pub avoided: Vec<String>,
}

/// What the programs were made of: for each name, the number of cases.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Coverage {
    /// Cases of each generator profile.
    pub profiles: Counts,
    /// Cases that hold each op.
    pub ops_generated: Counts,
    /// Cases in which some invocation ran each op.
    pub ops_executed: Counts,
    /// Cases that hold each of the generator's shapes.
    pub shapes: Counts,
}

impl AddAssign<&Self> for Coverage {
    fn add_assign(&mut self, more: &Self) {
        add_counts(&mut self.profiles, &more.profiles);
        add_counts(&mut self.ops_generated, &more.ops_generated);
        add_counts(&mut self.ops_executed, &more.ops_executed);
        add_counts(&mut self.shapes, &more.shapes);
    }
}

/// Running totals at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// Seconds since the start.
    pub seconds: f64,
    /// Cases so far.
    pub cases: u64,
    /// Groups of findings so far.
    pub findings: u64,
}

/// What became of an entry of the known-bugs file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct KnownStatus {
    /// The entry's name.
    pub name: String,
    /// Its reproducer no longer fails.
    pub stale: bool,
}

/// An earlier version of warpcheck that worked on a campaign, and whose generator made its first cases.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct EarlierVersion {
    /// The version.
    pub version: String,
    /// The cases that were done when the next version took over.
    pub cases: u64,
}

/// What a run did and found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Summary {
    /// Always [`FORMAT`].
    pub format: u32,
    /// The command that wrote it, such as `fuzz`.
    pub command: String,
    /// The version of warpcheck.
    pub version: String,
    /// The versions that began this campaign, if it was resumed after an upgrade.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub earlier_versions: Vec<EarlierVersion>,
    /// The seed of a campaign.
    pub seed: Option<u64>,
    /// The part of the run that this is.
    pub shard: Shard,
    /// What was tested.
    pub targets: Vec<TargetInfo>,
    /// All cases: those checked and those discarded.
    pub cases: u64,
    /// Cases with a verdict, good or bad, from at least one target.
    pub checked: u64,
    /// The others, by reason.
    pub discarded: Counts,
    /// For each target, the cases on which it got a verdict.
    pub checked_by_target: Counts,
    /// What tools said when they refused a case.
    pub refusals: Counts,
    /// SPIR-V instructions in all checked cases together.
    pub instructions: u64,
    /// Where the CPU time went.
    pub cpu_seconds: CpuSeconds,
    /// Time by the clock.
    pub wall_seconds: f64,
    /// It was stopped before its end.
    pub interrupted: bool,
    /// For each of our passes, the number of cases that it changed.
    pub passes: Counts,
    /// What failed, by cause.
    pub findings: Vec<Finding>,
    /// The entries of the known-bugs file that concern the targets.
    pub known: Vec<KnownStatus>,
    /// The test files that were run.
    pub tests: Vec<TestResult>,
    /// What the programs were made of.
    pub coverage: Coverage,
    /// Progress over time, in a bounded number of samples.
    pub timeline: Vec<Sample>,
}

impl Default for Summary {
    fn default() -> Self {
        Self::new("")
    }
}

impl Summary {
    /// The file's name.
    pub const FILE: &str = "summary.json";

    /// A run of `command` that has done nothing yet.
    pub fn new(command: &str) -> Self {
        Self {
            format: FORMAT,
            command: command.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            earlier_versions: Vec::new(),
            seed: None,
            shard: Shard::WHOLE,
            targets: Vec::new(),
            cases: 0,
            checked: 0,
            discarded: Counts::new(),
            checked_by_target: Counts::new(),
            refusals: Counts::new(),
            instructions: 0,
            cpu_seconds: CpuSeconds::default(),
            wall_seconds: 0.0,
            interrupted: false,
            passes: Counts::new(),
            findings: Vec::new(),
            known: Vec::new(),
            tests: Vec::new(),
            coverage: Coverage::default(),
            timeline: Vec::new(),
        }
    }

    /// Reads the summary in `dir`.
    pub fn read(dir: &Path) -> Result<Self, FileError> {
        Self::read_file(&dir.join(Self::FILE))
    }

    /// Reads a summary under any name.
    pub fn read_file(path: &Path) -> Result<Self, FileError> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }
        match read_json::<Header>(path)?.format {
            FORMAT => read_json(path),
            other => Err(FileError::invalid(
                path,
                format!("it has format {other}, and this warpcheck reads format {FORMAT}"),
            )),
        }
    }

    /// Writes the summary into `dir`, whole or not at all.
    pub fn write(&self, dir: &Path) -> Result<(), FileError> {
        write_json(&dir.join(Self::FILE), self)
    }

    /// Notes that this version of warpcheck goes on with the run.
    pub fn take_over(&mut self) {
        let version = std::mem::replace(&mut self.version, env!("CARGO_PKG_VERSION").into());
        if version != self.version {
            self.earlier_versions.push(EarlierVersion { version, cases: self.cases });
        }
    }

    /// The findings that no known bug explains.
    pub fn new_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.known.is_none())
    }
}
