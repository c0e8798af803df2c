//! A target gives the oracle's values for any generated program.

use std::fmt;
use std::path::Path;

use arbitrary::Unstructured;
use warpcheck_reports::{CpuSeconds, Finding};

use crate::backoff::back_off;
use crate::check::{check, check_generated};
use crate::error::Result;
use crate::folder;
use crate::known::KnownBugs;
use crate::program::Program;
use crate::reduce::judge::Cost;
use crate::source::Source;
use crate::target::Target;
use crate::triage::blame::Witnesses;
use crate::triage::{self, Dossier, confirm};
use crate::verdict::{Discard, Failure, Verdict};

/// A target, with the programs that suit it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Checker {
    /// What is tested.
    pub target: Target,
    /// How its programs are made.
    pub source: Source,
    known: KnownBugs,
}

/// What came of one program.
#[derive(Debug)]
pub enum Checked {
    /// The target is right.
    Agreed,
    /// Nothing can be said.
    Discarded(Discard),
    /// The target, or our compiler, is wrong.
    Failed(Box<Counterexample>),
}

/// A program on which a target fails.
pub struct Counterexample {
    target: Target,
    program: Program,
    failure: Failure,
}

/// A reduced counterexample. It prints as a bug report in Markdown.
pub struct Report {
    dossier: Dossier,
    text: String,
}

impl Checker {
    /// Programs of every kind for `target`.
    pub fn new(target: Target) -> Self {
        Self { source: Source::new(&target), target, known: KnownBugs::default() }
    }

    /// Steers programs away from `known` bugs, and lets [`Checker::is_known`] tell them.
    pub fn know(&mut self, known: KnownBugs) {
        self.source.config.avoid.extend(known.avoided(&self.target));
        self.known.extend(known);
    }

    /// Whether a known bug explains the failure, which has to be reduced to tell.
    pub fn is_known(&self, failed: &Counterexample) -> Result<bool> {
        if self.known.is_silent_on(&self.target) {
            return Ok(false);
        }
        let explained = |it: Report| self.known.explain(it.finding(), &self.target).is_some();
        Ok(failed.reduce()?.is_some_and(explained))
    }

    /// Learns what a compiler refuses, so that programs do without it.
    pub fn back_off(&mut self) -> Result<()> {
        back_off(&self.target, &mut self.source, &mut CpuSeconds::default()).map(drop)
    }

    /// Checks the program that the rest of `entropy` stands for.
    pub fn check(&self, entropy: &mut Unstructured<'_>) -> Result<Checked> {
        let mut cpu = CpuSeconds::default();
        let bytes = entropy.bytes(entropy.len()).unwrap_or_default();
        let drawn = self
            .source
            .draw(None, bytes, &mut cpu)
            .and_then(|it| Ok((it.program, it.reference?, it.seed)));
        let (mut program, reference, seed) = match drawn {
            Ok(drawn) => drawn,
            Err(discard) => return Ok(Checked::Discarded(discard)),
        };
        let target = self.target.for_case(seed);
        let checked =
            check_generated(&target, &mut program, &reference, seed.is_multiple_of(16), &mut cpu)?;
        Ok(Checked::of(checked.verdict, target, program))
    }

    /// The target, with its flags, and the program that [`Checker::check`] makes of `bytes`.
    pub fn case(&self, bytes: &[u8]) -> Option<(Target, Program)> {
        let drawn = self.source.draw(None, bytes, &mut CpuSeconds::default()).ok()?;
        Some((self.target.for_case(drawn.seed), drawn.program))
    }

    /// Checks a given program.
    pub fn check_program(&self, program: Program) -> Result<Checked> {
        let verdict = check(&self.target, &program, &mut CpuSeconds::default())?.verdict;
        Ok(Checked::of(verdict, self.target.clone(), program))
    }
}

impl Checked {
    fn of(verdict: Verdict, target: Target, program: Program) -> Self {
        match verdict {
            Verdict::Agreed => Self::Agreed,
            Verdict::Discarded(discard) => Self::Discarded(discard),
            Verdict::Failed(failure) => {
                Self::Failed(Box::new(Counterexample { target, program, failure }))
            }
        }
    }
}

impl Counterexample {
    /// How it fails.
    pub fn failure(&self) -> &Failure {
        &self.failure
    }

    /// The target, with its flags, and the program as it failed.
    pub fn into_case(self) -> (Target, Program) {
        (self.target, self.program)
    }

    /// Runs it again and reduces it. `None` if it does not fail again.
    pub fn reduce(&self) -> Result<Option<Report>> {
        let mut cost = Cost::default();
        let Some(shown) = confirm(&self.target, &self.program, &self.failure, &mut cost)? else {
            return Ok(None);
        };
        let instructions = shown.instructions();
        let mut dossier = triage::reduced(shown, self.program.clone(), 1, None, &mut cost)?;
        dossier.finding.original_instructions = instructions;
        dossier.complete(&Witnesses::none(), &mut cost)?;
        Ok(Some(Report { text: folder::report(&dossier)?, dossier }))
    }
}

impl fmt::Debug for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Failure { kind, stage, message, .. } = &self.failure;
        write!(f, "{kind} on {} in {stage:?} {message}", self.target.exact_name())?;
        let differences = self.failure.first_differences(self.program.launch());
        differences.iter().try_for_each(|it| {
            write!(
                f,
                "\n{}[byte {}]: expected {}, got {}",
                it.buffer, it.offset, it.expected, it.actual
            )
        })
    }
}

impl Report {
    /// Its record, as `summary.json` would hold it.
    pub fn finding(&self) -> &Finding {
        &self.dossier.finding
    }

    /// Writes its folder at `dir`, which must not exist.
    pub fn save(&self, dir: &Path) -> Result<()> {
        if dir.exists() {
            return Err(crate::Error::Setup(format!("{} exists already", dir.display())));
        }
        folder::write(dir, &self.dossier)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
