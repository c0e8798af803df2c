//! A target gives the oracle's values for any generated program.

use std::fmt;
use std::path::Path;

use warpcheck_process::Cancel;
use warpcheck_reports::Finding;

use crate::case::{Case, Drawn, Source, probe};
use crate::error::Result;
use crate::folder;
use crate::judge::{Context, Deadline, Discard, Trial, Validation, Verdict, judge};
use crate::known::KnownBugs;
use crate::reduce::Effort;
use crate::route::{Artifact, Route, Target};
use crate::triage::blame::Witnesses;
use crate::triage::{Dossier, Suspect};

/// Of the modules that `self` or a tool gets right, one in this many is validated all the same.
const VALIDATED: u64 = 16;

/// A target, with the programs that suit it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Checker {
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
pub struct Counterexample(Suspect);

/// A reduced counterexample. It prints as a bug report in Markdown.
pub struct Report {
    dossier: Dossier,
    text: String,
}

impl Checker {
    /// Programs of every kind for `target`.
    pub fn new(target: Target) -> Self {
        Self { source: Source::new(target), known: KnownBugs::default() }
    }

    /// Steers programs away from `known` bugs, and lets [`Checker::is_known`] tell them.
    pub fn know(&mut self, known: KnownBugs) {
        self.source.config.avoid.extend(known.avoided(&self.source.target));
        self.known.extend(known);
    }

    /// Whether a known bug explains the failure, which has to be reduced to tell.
    pub fn is_known(&self, failed: &Counterexample) -> Result<bool> {
        if self.known.is_silent_on(&self.source.target) {
            return Ok(false);
        }
        Ok(failed.reduce()?.is_ok_and(|report| self.known.explain(&report.dossier).is_some()))
    }

    /// Learns what a compiler refuses, so that programs do without it.
    pub fn back_off(&mut self) -> Result<()> {
        // One thread, since a function under test need not expect more.
        let learn = || probe::learn(&mut self.source, &Deadline::default(), &Cancel::default());
        Effort::whole(1)?.share.pool.install(learn).map(drop)
    }

    /// The program that `bytes` stand for, with its route.
    pub fn case(&self, bytes: &[u8]) -> Result<Drawn, Discard> {
        self.source.draw(None, bytes, &mut Context::default())
    }

    /// Checks that program.
    pub fn check(&self, bytes: &[u8]) -> Result<Checked> {
        let drawn =
            self.case(bytes).and_then(|it| Ok((it.reference?, it.program, it.route, it.seed)));
        let (reference, program, mut route, seed) = match drawn {
            Ok(drawn) => drawn,
            Err(discard) => return Ok(Checked::Discarded(discard)),
        };
        let validation =
            if seed.is_multiple_of(VALIDATED) { Validation::Always } else { Validation::OnFailure };
        let (case, cancel) = (Case { program, reference: Some(reference) }, Cancel::default());
        let trial =
            self.source.judge(&mut route, case, &mut Context::for_search(validation, &cancel))?;
        Ok(Checked::of(trial, route))
    }

    /// Checks a given program against the oracle.
    pub fn check_program(&self, program: Artifact) -> Result<Checked> {
        let route = self.source.target.route(program.form(), None);
        let mut cx = Context::for_search(Validation::Always, &Cancel::default());
        Ok(Checked::of(judge(&route, program.without_expectations(), &mut cx)?, route))
    }
}

impl Checked {
    fn of(mut trial: Trial, route: Route) -> Self {
        match trial.verdict {
            Verdict::Agreed(_) => Self::Agreed,
            Verdict::NoVerdict(discard) => Self::Discarded(discard),
            Verdict::Failed(failure) => {
                let program = trial.artifacts.swap_remove(0);
                Self::Failed(Box::new(Counterexample(Suspect { route, program, failure })))
            }
        }
    }
}

impl Counterexample {
    /// The route and the program as it failed.
    pub fn into_case(self) -> (Route, Artifact) {
        (self.0.route, self.0.program)
    }

    /// Its kind, and its message without what varies from case to case.
    pub fn symptom(&self) -> String {
        format!("{} {}", self.0.failure.kind(), self.0.failure.symptom.signature())
            .trim_end()
            .into()
    }

    /// Runs it again and reduces it. The error inside is the verdict on one that failed only by chance.
    pub fn reduce(&self) -> Result<Result<Report, Verdict>> {
        let effort = self.0.pace(&Effort::whole(1)?);
        let dossier = self.0.clone().investigate(&Witnesses::none(), &effort, None)?;
        Ok(dossier.map(|dossier| Report { text: folder::report(&dossier), dossier }))
    }
}

impl fmt::Debug for Counterexample {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "on {}, {}", self.0.route.exact_name(), self.0.failure)
    }
}

impl Report {
    /// Its record, as `summary.json` would hold it.
    pub fn finding(&self) -> &Finding {
        &self.dossier.finding
    }

    /// Writes its folder at `dir`, which must not exist.
    pub fn save(&self, dir: &Path) -> Result<()> {
        folder::write_new(dir, &self.dossier)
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
