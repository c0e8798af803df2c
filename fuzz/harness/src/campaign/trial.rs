//! The work on one case that any job can do: generating it, checking it, and looking at a failure.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use warpcheck_compiler::passes::Pass;
use warpcheck_generator::entropy;
use warpcheck_reports::{Coverage, CpuSeconds};

use crate::check::check_generated;
use crate::error::Result;
use crate::program::{Program, instructions};
use crate::reduce::judge::Cost;
use crate::source::{Drawn, Source};
use crate::target::Target;
use crate::triage::confirm;
use crate::triage::screen::{self, Cause, Screened};
use crate::verdict::{Discard, Failure, Verdict};

/// Of the modules that `self` or a tool gets right, one in this many is validated all the same.
const VALIDATED: u64 = 64;

/// A target with the programs that it gets.
pub(super) struct Subject {
    pub target: Target,
    pub source: Source,
}

/// The causes known at some moment. Two snapshots are the same only if they are one allocation.
pub(super) type Causes = Arc<[Cause]>;

/// One case on every target.
#[derive(Default)]
pub(super) struct Trial {
    pub index: u64,
    pub cpu: CpuSeconds,
    pub coverage: Coverage,
    pub changed: BTreeSet<Pass>,
    pub instructions: u64,
    pub outcomes: Vec<Outcome>,
}

impl Trial {
    pub fn fails(&self) -> bool {
        self.outcomes.iter().any(|outcome| matches!(outcome, Outcome::Failed(_)))
    }
}

/// One case on one target.
pub(super) enum Outcome {
    Agreed,
    Discarded(Discard, Option<Program>),
    Failed(Box<Suspect>),
}

/// A failure that has not been put into a group yet.
pub(super) struct Suspect {
    /// With the flags that the case drew.
    pub target: Target,
    pub program: Program,
    pub failure: Failure,
    /// Its size in SPIR-V.
    pub instructions: u64,
    /// What a job made of it, and the causes that it knew then.
    pub examined: Option<(Causes, Option<Screened>)>,
}

impl Suspect {
    /// Confirms the failure and compares it with `causes`. `None` if it does not repeat.
    pub fn examine(
        &self,
        causes: &[Cause],
        reduce: bool,
        cpu: &mut CpuSeconds,
    ) -> Result<Option<Screened>> {
        if let Some(index) = screen::by_message(&self.target, &self.failure, causes) {
            return Ok(Some(Screened::Duplicate(index)));
        }
        let mut cost = Cost::default();
        let screened = match confirm(&self.target, &self.program, &self.failure, &mut cost)? {
            None => None,
            Some(shown) if reduce => Some(screen::screen(shown, causes, &mut cost)?),
            Some(shown) => Some(
                screen::by_kind(&shown, causes)
                    .map_or(Screened::Fresh(Box::new(shown)), Screened::Duplicate),
            ),
        };
        cpu.reduce += cost.cpu.total();
        Ok(screened)
    }
}

/// What all jobs of a campaign share.
pub(super) struct Bench {
    pub subjects: Vec<Subject>,
    pub seed: u64,
    pub reduce: bool,
    pub validate_all: bool,
    /// The least index that was discarded for each reason. Only that case needs to keep its program.
    pub first_discards: Mutex<BTreeMap<&'static str, u64>>,
}

impl Bench {
    /// Checks the case at `index`. `causes` gives those known when a failure turns up.
    pub fn trial(&self, index: u64, causes: impl Fn() -> Causes) -> Result<Trial> {
        let mut trial = Trial { index, ..Trial::default() };
        let bytes = entropy(self.seed, index);
        for Subject { target, source } in &self.subjects {
            let mut outcome = match source.draw(Some(index), &bytes, &mut trial.cpu) {
                Ok(drawn) => self.check(target, drawn, &mut trial)?,
                Err(discard) => Outcome::Discarded(discard, None),
            };
            if let Outcome::Discarded(discard, program) = &mut outcome {
                let mut firsts = self.first_discards.lock().unwrap_or_else(PoisonError::into_inner);
                let first = firsts.entry(discard.label).or_insert(index);
                *first = index.min(*first);
                program.take_if(|_| *first < index);
            }
            if let Outcome::Failed(suspect) = &mut outcome {
                let causes = causes();
                let screened = suspect.examine(&causes, self.reduce, &mut trial.cpu)?;
                suspect.examined = Some((causes, screened));
            }
            trial.outcomes.push(outcome);
        }
        Ok(trial)
    }

    fn check(&self, target: &Target, drawn: Drawn, trial: &mut Trial) -> Result<Outcome> {
        let Drawn { mut program, reference, profile, shapes, seed } = drawn;
        let once = |name: &str| (name.to_owned(), 1);
        let coverage = &mut trial.coverage;
        coverage.profiles.extend([once(profile.into())]);
        coverage.shapes.extend(shapes.into_iter().map(once));
        let ops = program.op_counts();
        coverage.ops_generated.extend(ops.keys().copied().map(once));
        let reference = match reference {
            Ok(reference) => reference,
            Err(discard) => return Ok(Outcome::Discarded(discard, Some(program))),
        };
        let executed = reference
            .stats()
            .by_op
            .iter()
            .filter(|&(op, &count)| count > 0 && ops.contains_key(op.as_str()));
        coverage.ops_executed.extend(executed.map(|(op, _)| once(op)));
        let target = target.for_case(seed);
        let validate = self.validate_all || trial.index.is_multiple_of(VALIDATED);
        let checked = check_generated(&target, &mut program, &reference, validate, &mut trial.cpu)?;
        trial.changed.extend(checked.changed);
        let instructions = checked.input.as_ref().map_or(0, instructions);
        if !matches!(checked.verdict, Verdict::Discarded(_)) {
            trial.instructions = trial.instructions.max(instructions);
        }
        Ok(match checked.verdict {
            Verdict::Agreed => Outcome::Agreed,
            Verdict::Discarded(discard) => Outcome::Discarded(discard, Some(program)),
            Verdict::Failed(failure) => Outcome::Failed(Box::new(Suspect {
                target,
                program,
                failure,
                instructions,
                examined: None,
            })),
        })
    }
}
