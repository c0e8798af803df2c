//! Tells in a few runs of the target whether a failure is one that has been reduced before.
//!
//! The ops that an earlier reduced case needed are replaced by the values that they had, while their
//! operands are stored where they can be seen. If the case then passes, it had that cause. If it still
//! fails, it has another, and reduction goes on from the case without the known one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use warpcheck_reports::{Change, Finding, Kind};

use super::shape;
use crate::case::op_counts;
use crate::error::Result;
use crate::judge::{Failure, Stage, Verdict};
use crate::reduce::{Effort, Keeper, Shown, ir};

/// What a campaign remembers of a group of findings, to recognise more of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Cause {
    target: String,
    kind: Kind,
    ours: bool,
    blame: String,
    signature: String,
    /// The ops of each reduced case that belongs to the group.
    triggers: BTreeSet<BTreeSet<String>>,
    /// Reductions that ended at a trigger which was known already; if that has no ops, those in a row.
    relapses: u32,
    /// The faulty stage; unknown for a group that an earlier release made.
    #[serde(default)]
    stage: Option<Stage>,
    #[serde(default)]
    intermittent: bool,
    #[serde(default)]
    change: Change,
    #[serde(default)]
    demand: Demand,
    /// The user's shaders whose failures were reduced to it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    shaders: BTreeSet<String>,
}

/// What it takes to join a group. A failure that joins a known one no longer fails the run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Demand {
    /// The same signature, or else the likeliest trigger.
    #[default]
    Likeness,
    /// Passing without the trigger.
    Trigger,
    /// A reduction of its own, since the trigger is no more than control flow.
    Reduction,
}

/// After this many relapses, holding the trigger's ops is enough to count as the same bug.
const RELAPSES: u32 = 3;

impl Cause {
    pub fn of(finding: &Finding, failure: &Failure) -> Self {
        let demand = match finding.known.is_some() && !failure.symptom.names_cause() {
            false => Demand::Likeness,
            true if !finding.reduced => Demand::Reduction,
            true if shape::tells(&finding.shape) || finding.blame.starts_with("--") => {
                Demand::Trigger
            }
            true => Demand::Reduction,
        };
        Self {
            demand,
            change: failure.change,
            stage: Some(failure.stage),
            intermittent: finding.intermittent,
            target: finding.target.clone(),
            kind: finding.kind,
            ours: finding.ours,
            blame: finding.blame.clone(),
            signature: finding.signature.clone(),
            triggers: BTreeSet::from([finding.ops.clone()]),
            relapses: 0,
            shaders: finding.shader.iter().cloned().collect(),
        }
    }

    /// Notes that another reduction ended in this group. `expected` is false if screening had missed it.
    pub fn learn(&mut self, finding: &Finding, expected: bool) {
        self.shaders.extend(finding.shader.clone());
        if !self.triggers.insert(finding.ops.clone()) && !expected {
            self.relapses = RELAPSES.min(self.relapses + 1);
        }
    }

    /// Notes that the reduction of a failure like its own ended in another group.
    pub fn doubt(&mut self) {
        if self.triggers.iter().any(BTreeSet::is_empty) {
            self.relapses = 0;
        }
    }

    /// Whether one pass is to blame, be it a tool's or our own.
    fn is_pass(&self) -> bool {
        self.ours || self.blame.starts_with("--")
    }

    /// Whether the failure that makes the group's count `count` is reduced all the same, in case it
    /// hides another bug. That happens ever more rarely.
    pub fn audits(&self, count: u64) -> bool {
        let vague = self.relapses == RELAPSES
            || self.demand != Demand::Likeness
            || self.triggers.iter().flatten().all(|op| shape::is_common(op));
        self.signature.is_empty()
            && self.change == Change::New
            && !self.intermittent
            && count.is_power_of_two()
            && (vague || count.ilog2().is_multiple_of(3))
    }

    /// Whether a failure on the target of this name cannot be told from it without reducing it.
    pub fn concerns(&self, target: &str, failure: &Failure) -> bool {
        (&self.target[..], self.kind, self.ours)
            == (target, failure.kind(), failure.stage.is_ours())
            && self.change == failure.change
            && self.signature == failure.symptom.signature()
            && self.stage.map_or(!self.ours || self.blame == failure.stage.to_string(), |stage| {
                stage == failure.stage
            })
    }
}

/// The first of `causes` that takes this failure unseen.
pub(crate) fn by_likeness(target: &str, failure: &Failure, causes: &[Cause]) -> Option<usize> {
    causes.iter().position(|it| it.demand == Demand::Likeness && it.concerns(target, failure))
}

/// The first of `causes` whose message is that of this failure. What a change did not break is not told apart
/// any further.
pub(crate) fn by_message(target: &str, failure: &Failure, causes: &[Cause]) -> Option<usize> {
    let is_enough = !failure.symptom.signature().is_empty() || failure.change != Change::New;
    by_likeness(target, failure, causes).filter(|_| is_enough)
}

/// The first of `causes` that comes and goes, and that this failure cannot be told from.
pub(crate) fn by_intermittence(target: &str, failure: &Failure, causes: &[Cause]) -> Option<usize> {
    let takes = |cause: &Cause| cause.intermittent && cause.demand == Demand::Likeness;
    causes.iter().position(|cause| takes(cause) && cause.concerns(target, failure))
}

/// What screening made of a failure.
pub(crate) enum Screened {
    /// It has the cause at this index.
    Duplicate(usize),
    /// It has none of them, and this smaller program still fails.
    Fresh(Box<Shown>),
}

/// Compares a failure with the causes found so far.
pub(crate) fn screen(shown: Shown, causes: &[Cause], effort: &Effort) -> Result<Screened> {
    let (target, counts) = (&shown.route.info().name, op_counts(shown.program()));
    let mut suspects = Vec::new();
    let concerned = |cause: &Cause| {
        !cause.intermittent
            && cause.demand != Demand::Reduction
            && cause.concerns(target, &shown.failure)
    };
    for (index, cause) in causes.iter().enumerate().filter(|(_, cause)| concerned(cause)) {
        let shader = shown.route.shader.as_deref();
        // Launches and variants of one shader mostly meet one bug, and audits look for others.
        if cause.demand == Demand::Likeness && shader.is_some_and(|it| cause.shaders.contains(it)) {
            return Ok(Screened::Duplicate(index));
        }
        // Without ops, nothing links a cause to another shader.
        let held = cause.triggers.iter().filter(|ops| {
            (shader.is_none() || !ops.is_empty())
                && ops.iter().all(|op| counts.contains_key(op.as_str()))
        });
        let rarest = |ops: &BTreeSet<String>| {
            ops.iter()
                .min_by_key(|op| (std::cmp::Reverse(shape::rarity(op)), counts[op.as_str()]))
                .cloned()
        };
        suspects.extend(held.map(|ops| (index, rarest(ops))));
    }
    // The most telling ops first, so that a common one does not take the credit.
    suspects.sort_by_key(|(index, op)| {
        (std::cmp::Reverse(op.as_deref().map(shape::rarity)), *index, op.clone())
    });
    suspects.dedup();
    let mut keeper = Keeper::new(shown, effort, u64::MAX, None);
    let found = rule_out(&mut keeper, &suspects, causes)?;
    Ok(found.map_or_else(|| Screened::Fresh(Box::new(keeper.into_best())), Screened::Duplicate))
}

/// The cause whose removal makes the keeper's program pass.
fn rule_out(
    keeper: &mut Keeper<'_>,
    suspects: &[(usize, Option<String>)],
    causes: &[Cause],
) -> Result<Option<usize>> {
    if suspects.iter().any(|(_, op)| op.is_some()) {
        ir::pin(keeper)?;
    }
    let mut untested = None;
    for (index, op) in suspects {
        if !needs_blamed_pass(keeper, &causes[*index].blame)? {
            continue;
        }
        let is_strict =
            causes[*index].demand != Demand::Likeness && !causes[*index].blame.starts_with("--");
        if is_strict && !shape::tells(op) {
            continue;
        }
        let Some(op) = op else {
            // With nothing to take away, only the blamed pass or a run of reductions speaks for this cause.
            if causes[*index].is_pass() || causes[*index].relapses == RELAPSES {
                return Ok(Some(*index));
            }
            continue;
        };
        let (route, failure) = (keeper.best().route.clone(), keeper.best().failure.clone());
        match ir::without_op(keeper, op).map(|program| keeper.ask(&route, program)).transpose()? {
            Some(Err(Verdict::Agreed(_))) => return Ok(Some(*index)),
            Some(Ok(shown))
                if (shown.failure.kind(), shown.failure.stage)
                    == (failure.kind(), failure.stage) =>
            {
                keeper.replace(*shown)?;
            }
            _ => {}
        }
        untested =
            untested.or((causes[*index].relapses == RELAPSES && !is_strict).then_some(*index));
    }
    Ok(untested)
}

/// False if the faulty tool has passes, and fails without the last one that `blame` names.
fn needs_blamed_pass(keeper: &mut Keeper<'_>, blame: &str) -> Result<bool> {
    let (route, index) = (keeper.best().route.clone(), keeper.best().failure.index);
    let blamed = blame.split(' ').rfind(|word| word.starts_with("--"));
    let (Some(tool), Some(blamed)) = (route.compilers.get(index), blamed) else { return Ok(true) };
    let parts = tool.parts();
    let rest = Vec::from_iter((0..parts.len()).filter(|&part| parts[part] != blamed));
    let Some(without) = tool.select(&rest) else { return Ok(true) };
    let program = keeper.best().program().clone();
    Ok(rest.len() < parts.len() && keeper.ask(&route.with(index, [without]), program)?.is_err())
}
