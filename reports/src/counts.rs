//! What a run counts. Each count adds up over cases and over runs.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

/// What a verdict rests on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Compared {
    /// The written values that were held against an expectation or the oracle.
    pub values: u64,
    /// The values that the programs stored.
    pub written: u64,
}

impl AddAssign for Compared {
    fn add_assign(&mut self, more: Self) {
        self.values = self.values.saturating_add(more.values);
        self.written = self.written.saturating_add(more.written);
    }
}

impl fmt::Display for Compared {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "compared {} of {} written values", self.values, self.written)
    }
}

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
