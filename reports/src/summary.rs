//! `summary.json`: what a run did and found. Keys may be added; none is ever removed or changed.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::counts::{Compared, Counts, Coverage, CpuSeconds, Sample};
use crate::files::{FileError, read_json, write_json};
use crate::finding::{Change, Finding};
use crate::outcome::{Objection, Outcome};
use crate::shader::ShaderReport;
use crate::shard::Shard;
use crate::test_result::TestResult;

/// The version of the format.
pub const FORMAT: u32 = 1;

/// A target, with what tells it apart from others of its name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct TargetInfo {
    /// As `--target` takes it.
    pub name: String,
    /// The device and driver, or the tool's version.
    pub version: String,
    /// What its programs did without: what it refused, known bugs' triggers, and what the user named.
    pub avoided: Vec<String>,
    /// The others are compared with it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_baseline: bool,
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

/// A run that a report counts.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Source {
    /// Its command, targets, seed, shard and settings.
    pub run: String,
    /// How long it took, which tells it from a repetition.
    pub microseconds: u64,
}

/// What a run did and found. Its JSON also has the keys `outcome` and `headline`, which follow from
/// the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, remote = "Self")]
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
    /// All that decides a campaign's cases, by the name of its flag.
    pub settings: BTreeMap<String, String>,
    /// Unexpected passes and new skips fail the run.
    pub strict: bool,
    /// What was tested.
    pub targets: Vec<TargetInfo>,
    /// All cases: those checked and those discarded.
    pub cases: u64,
    /// Cases with a verdict, good or bad, from at least one target.
    pub checked: u64,
    /// What those verdicts rest on.
    pub compared: Compared,
    /// Failures that were seen and not yet looked into. They fail the run.
    pub suspects: u64,
    /// What speaks against the run that no other key shows, such as a missing shard.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub objections: Vec<Objection>,
    /// The runs that a report counts.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub merged_from: Vec<Source>,
    /// The cases without a verdict, by reason.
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
    /// The part of that in which a campaign probed and searched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub search_seconds: Option<f64>,
    /// It was stopped before its end.
    pub interrupted: bool,
    /// For each of our passes, the number of cases that it changed.
    pub passes: Counts,
    /// What failed, by cause.
    pub findings: Vec<Finding>,
    /// What fails on the baseline too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inherited: Vec<Finding>,
    /// What fails only on the baseline.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fixed: Vec<Finding>,
    /// The entries of the known-bugs file that concern the targets.
    pub known: Vec<KnownStatus>,
    /// The test files that were run.
    pub tests: Vec<TestResult>,
    /// The user's shaders that cases were made from, in order of name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shaders: Vec<ShaderReport>,
    /// What the programs were made of.
    pub coverage: Coverage,
    /// Progress over time, in a bounded number of samples.
    pub timeline: Vec<Sample>,
}

impl Serialize for Summary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Judged<'a> {
            outcome: Outcome,
            headline: String,
            #[serde(flatten, with = "Summary")]
            summary: &'a Summary,
        }
        Judged { outcome: self.outcome(), headline: self.headline(), summary: self }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Summary {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::deserialize(deserializer)
    }
}

impl Default for Summary {
    fn default() -> Self {
        Self::new("")
    }
}

impl Summary {
    /// The file's name.
    pub const FILE: &str = "summary.json";
    /// The command of a summary that was merged from others.
    pub const REPORT: &str = "report";

    /// A run of `command` that has done nothing yet.
    pub fn new(command: &str) -> Self {
        Self {
            format: FORMAT,
            command: command.into(),
            version: env!("CARGO_PKG_VERSION").into(),
            earlier_versions: Vec::new(),
            seed: None,
            shard: Shard::WHOLE,
            settings: BTreeMap::new(),
            strict: false,
            targets: Vec::new(),
            cases: 0,
            checked: 0,
            compared: Compared::default(),
            suspects: 0,
            objections: Vec::new(),
            merged_from: Vec::new(),
            discarded: Counts::new(),
            checked_by_target: Counts::new(),
            refusals: Counts::new(),
            instructions: 0,
            cpu_seconds: CpuSeconds::default(),
            wall_seconds: 0.0,
            search_seconds: None,
            interrupted: false,
            passes: Counts::new(),
            findings: Vec::new(),
            inherited: Vec::new(),
            fixed: Vec::new(),
            known: Vec::new(),
            tests: Vec::new(),
            shaders: Vec::new(),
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
        self.findings.iter().filter(|it| it.known.is_none() && it.change == Change::New)
    }

    /// Moves what a change did not break out of [`Summary::findings`].
    pub fn sort_by_change(&mut self) {
        self.inherited.extend(self.findings.extract_if(.., |it| it.change == Change::Inherited));
        self.fixed.extend(self.findings.extract_if(.., |it| it.change == Change::Fixed));
    }

    /// The findings, and then the inherited and the fixed ones.
    pub fn all_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().chain(&self.inherited).chain(&self.fixed)
    }

    /// The same, to be changed.
    pub fn all_findings_mut(&mut self) -> impl Iterator<Item = &mut Finding> {
        self.findings.iter_mut().chain(&mut self.inherited).chain(&mut self.fixed)
    }
}
