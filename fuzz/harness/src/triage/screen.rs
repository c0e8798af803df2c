//! Tells in a few runs of the target whether a failure is one that has been reduced before.
//!
//! The ops that an earlier reduced case needed are replaced by the values that they had, while their
//! operands are stored where they can be seen. If the case then passes, it had that cause. If it still
//! fails, it has another, and reduction goes on from the case without the known one.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use warpcheck_reports::{Finding, Kind};

use super::shape;
use crate::error::Result;
use crate::reduce::ir;
use crate::reduce::judge::{Cost, Judge, Seen, Shown};
use crate::target::{Target, spirv_opt};
use crate::verdict::Failure;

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
    /// Reductions that ended at a trigger which was known already.
    relapses: u32,
}

/// After this many relapses, holding the trigger's ops is enough to count as the same bug.
const RELAPSES: u32 = 3;

impl Cause {
    pub fn of(finding: &Finding) -> Self {
        Self {
            target: finding.target.clone(),
            kind: finding.kind,
            ours: finding.ours,
            blame: finding.blame.clone(),
            signature: finding.signature.clone(),
            triggers: BTreeSet::from([finding.ops.clone()]),
            relapses: 0,
        }
    }

    /// Notes that another reduction ended in this group. `expected` is false if screening had missed it.
    pub fn learn(&mut self, finding: &Finding, expected: bool) {
        if !self.triggers.insert(finding.ops.clone()) && !expected {
            self.relapses = RELAPSES.min(self.relapses + 1);
        }
    }

    /// Whether the failure that makes the group's count `count` is reduced all the same, in case it
    /// hides another bug. That happens ever more rarely.
    pub fn audits(&self, count: u64) -> bool {
        let vague = self.relapses == RELAPSES
            || self.triggers.iter().flatten().all(|op| shape::is_common(op));
        self.signature.is_empty()
            && count.is_power_of_two()
            && (vague || count.ilog2().is_multiple_of(3))
    }

    fn concerns(&self, target: &Target, failure: &Failure) -> bool {
        (&self.target, self.kind, self.ours)
            == (&target.info().name, failure.kind, failure.stage.is_ours())
            && self.signature == failure.signature()
            && (!self.ours || self.blame == super::blame::of_stage(failure.stage))
    }
}

/// The first of `causes` whose message is that of this failure.
pub(crate) fn by_message(target: &Target, failure: &Failure, causes: &[Cause]) -> Option<usize> {
    causes.iter().position(|cause| !cause.signature.is_empty() && cause.concerns(target, failure))
}

/// The first of `causes` that this failure cannot be told from without reducing it.
pub(crate) fn by_kind(shown: &Shown, causes: &[Cause]) -> Option<usize> {
    causes.iter().position(|cause| cause.concerns(&shown.target, &shown.failure))
}

/// What screening made of a failure.
pub(crate) enum Screened {
    /// It has the cause at this index.
    Duplicate(usize),
    /// It has none of them, and this smaller program still fails.
    Fresh(Box<Shown>),
}

/// Compares a failure with the causes found so far.
pub(crate) fn screen(shown: Shown, causes: &[Cause], cost: &mut Cost) -> Result<Screened> {
    if let Some(index) = by_message(&shown.target, &shown.failure, causes) {
        return Ok(Screened::Duplicate(index));
    }
    let counts = shown.program.op_counts();
    let mut suspects = Vec::new();
    for (index, cause) in
        causes.iter().enumerate().filter(|(_, cause)| cause.concerns(&shown.target, &shown.failure))
    {
        let held = cause
            .triggers
            .iter()
            .filter(|ops| ops.iter().all(|op| counts.contains_key(op.as_str())));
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
    let mut judge = Judge::new(shown, 1, u64::MAX, None);
    let found = rule_out(&mut judge, &suspects, causes);
    *cost += judge.cost;
    Ok(found?.map_or_else(|| Screened::Fresh(Box::new(judge.into_best())), Screened::Duplicate))
}

/// The cause whose removal makes the judge's program pass.
fn rule_out(
    judge: &mut Judge<'_>,
    suspects: &[(usize, Option<String>)],
    causes: &[Cause],
) -> Result<Option<usize>> {
    if suspects.iter().any(|(_, op)| op.is_some()) {
        ir::pin(judge)?;
    }
    let mut untested = None;
    for (index, op) in suspects {
        if !needs_blamed_pass(judge, &causes[*index].blame)? {
            continue;
        }
        let Some(op) = op else { return Ok(Some(*index)) };
        let target = judge.best().target.clone();
        let seen =
            ir::without_op(judge, op).map(|program| judge.ask(&target, program)).transpose()?;
        match seen {
            Some(Seen::Agreed) => return Ok(Some(*index)),
            Some(Seen::Failing(shown)) if shown.failure.kind == judge.best().failure.kind => {
                judge.replace(*shown)?
            }
            _ => {}
        }
        untested = untested.or((causes[*index].relapses == RELAPSES).then_some(*index));
    }
    Ok(untested)
}

/// False if the target is `spirv-opt` and fails without the pass that `blame` ends in.
fn needs_blamed_pass(judge: &mut Judge<'_>, blame: &str) -> Result<bool> {
    let target = judge.best().target.clone();
    let Some(flags) = target.flags().filter(|_| blame.starts_with("--")) else { return Ok(true) };
    let all = spirv_opt::expand(flags);
    let rest: Vec<String> = all
        .iter()
        .filter(|flag| Some(flag.as_str()) != blame.rsplit(' ').next())
        .cloned()
        .collect();
    if rest.len() == all.len() || rest.is_empty() {
        return Ok(rest.is_empty());
    }
    let seen = judge.ask(&target.with_flags(rest), judge.best().program.clone())?;
    Ok(!matches!(seen, Seen::Failing(_)))
}
