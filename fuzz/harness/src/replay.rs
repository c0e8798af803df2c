//! Runs a finding's reproducer again.

use std::path::Path;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::folder::Record;
use crate::judge::{Context, Failure, Reason, Symptom, Verdict, judge};
use crate::route::{Choice, Executor, Form, SourceWriter, Step, Target, TargetSpec};
use crate::triage::SAMPLE;

/// Judges the reproducer in `dir` on `target`, several times if it fails only now and then. A `spirv-opt`
/// with no flags takes the finding's, and the target that it was found on starts at the faulty stage.
pub fn replay_on(
    record: &Record,
    dir: &Path,
    target: &Target,
    cx: &mut Context,
) -> Result<Verdict> {
    let is_driver = matches!(target.stages.executor, Executor::Driver(_));
    let (program, lowering) = record.program(dir, is_driver)?;
    let mut route = target.route(program.form(), lowering.as_ref());
    if let Some((index, dialect)) =
        route.source().filter(|_| lowering.is_some() && !record.finding.ours)
    {
        // In a chain, `repro.EXT` may be a later stage's text.
        let path = |stem| dir.join(stem).with_extension(Form::Text(dialect.into()).extension());
        let kept = ["stage0", "repro"].into_iter().find_map(|stem| std::fs::read(path(stem)).ok());
        let writer = SourceWriter { dialect, syntax: route.lowering().syntax, kept };
        route = route.with(index, [Arc::new(writer) as Step]);
    }
    if let Ok(recorded) = record.target.parse::<TargetSpec>() {
        let faulty = record.finding.stages.iter().position(|stage| stage.faulty);
        if let Some(faulty) = faulty.filter(|_| target.info().name == record.finding.target)
            && lowering.is_none()
        {
            let is_driver = faulty == route.compilers.len();
            let before = (faulty + usize::from(!is_driver)).saturating_sub(recorded.tool_count());
            route = route.tail(before.min(route.compilers.len()));
        }
        let is_open = route.tools().any(|tool| tool.settled(Choice::Seed(0)).is_some());
        if let Some(flags) = recorded.flags().filter(|_| is_open) {
            let refusal = |flag| {
                Error::Invalid(format!("{}: `{flag}` is no pass of spirv-opt", dir.display()))
            };
            let flags = flags.map_err(refusal)?;
            route = route.settled(|_| Some(Choice::Flags(flags)));
        }
    }
    let mut verdict = judge(&route, program.clone(), cx)?.verdict;
    for _ in 1..if record.finding.intermittent { SAMPLE } else { 1 } {
        if matches!(verdict, Verdict::Agreed(_)) {
            verdict = judge(&route, program.clone(), cx)?.verdict;
        }
    }
    Ok(match verdict {
        Verdict::NoVerdict(why) if why.reason == Reason::Refused && record.is_refusal => {
            let symptom = Symptom::Refused(why.detail);
            let first = route.first_of_target();
            Verdict::Failed(Failure::new(route.stage(first), first, symptom))
        }
        other => other,
    })
}
