//! Runs a finding's reproducer again.

use std::path::Path;

use warpcheck_reports::{CpuSeconds, Difference};

use crate::check::check;
use crate::error::Result;
use crate::folder::Record;
use crate::target::{Target, TargetSpec};
use crate::verdict::Verdict;

/// What a target makes of a finding.
#[derive(Debug)]
#[non_exhaustive]
pub struct Replayed {
    /// The verdict.
    pub verdict: Verdict,
    /// The first values that differ.
    pub differences: Vec<Difference>,
}

/// Checks the reproducer in `dir` on `target`. A `spirv-opt` with no flags takes the finding's.
pub fn replay_on(
    record: &Record,
    dir: &Path,
    target: &Target,
    cpu: &mut CpuSeconds,
) -> Result<Replayed> {
    let recorded = record.target.parse::<TargetSpec>().ok().and_then(|spec| spec.flags());
    let target = recorded
        .filter(|_| target.draws_flags())
        .map_or_else(|| target.clone(), |it| target.with_flags(it));
    let program = record.program(dir)?;
    let verdict = check(&target.without_loop_budget(), &program, cpu)?.verdict;
    let differences = match &verdict {
        Verdict::Failed(failure) => failure.first_differences(program.launch()),
        Verdict::Agreed | Verdict::Discarded(_) => Vec::new(),
    };
    Ok(Replayed { verdict, differences })
}
