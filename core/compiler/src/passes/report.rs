//! What a pipeline did, and why it did not do more.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::Pass;

/// Why a pass left alone something of the kind that it works on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Decline {
    /// The code does not have the form that the pass needs.
    Shape,
    /// A variable's address is taken, or an access to it is volatile.
    Escapes,
    /// An index is not a constant in range.
    DynamicIndex,
    /// Two accesses may touch the same memory.
    MemoryDependence,
    /// One part of the code uses a value of the other.
    ScalarDependence,
    /// The code synchronises, traps or is opaque.
    Ordered,
    /// It would change which lanes run a subgroup op or barrier together.
    Convergent,
    /// The code would run where it did not before, and may fault or have an effect.
    Speculation,
    /// Control may leave the code early.
    EarlyExit,
    /// A bound is not known, or changes in the loop.
    UnknownBounds,
    /// The index may wrap.
    MayWrap,
    /// The result would be undefined, or depend on the device.
    Inexact,
    /// A `keep` hint asks not to.
    Hint,
    /// The code is larger than the pass takes.
    TooLarge,
    /// The pipeline has added as much code as it may.
    OverBudget,
}

/// The work of one pass.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Tally {
    /// How many edits it made.
    pub fired: u64,
    /// How often it declined, for each reason.
    pub declined: BTreeMap<Decline, u64>,
}

/// The work of every pass that ran. It prints as a table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Report(pub(super) BTreeMap<Pass, Tally>);

impl Report {
    /// Each pass that ran, with its work over all of its runs.
    pub fn tallies(&self) -> impl Iterator<Item = (Pass, &Tally)> {
        self.0.iter().map(|(&pass, tally)| (pass, tally))
    }

    /// The passes that changed the module.
    pub fn changed(&self) -> impl Iterator<Item = Pass> {
        self.tallies().filter(|(_, tally)| tally.fired > 0).map(|(pass, _)| pass)
    }

    /// Adds the counts of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (pass, tally) in other.tallies() {
            let sum = self.0.entry(pass).or_default();
            sum.fired += tally.fired;
            for (&reason, count) in &tally.declined {
                *sum.declined.entry(reason).or_default() += count;
            }
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{:<20} {:>7}  declined", "pass", "fired")?;
        self.tallies().try_for_each(|(pass, tally)| {
            let reasons: Vec<_> =
                tally.declined.iter().map(|(why, n)| format!("{why} {n}")).collect();
            let row = format!("{:<20} {:>7}  {}", pass.name(), tally.fired, reasons.join(", "));
            writeln!(f, "{}", row.trim_end())
        })
    }
}
