//! The reduction of one given program, from its first run to its finding.

use std::path::Path;
use std::time::{Duration, Instant};

use warpcheck_oracle::Options;
use warpcheck_reports::{FileError, Summary, render, write_atomic};

use crate::campaign::Event;
use crate::error::{Error, Result};
use crate::folder::{self, OutDir};
use crate::interrupt;
use crate::program::Program;
use crate::reduce::judge::{Cost, Seen, Shown, observe};
use crate::target::Target;
use crate::triage::blame::Witnesses;
use crate::triage::{self, confirm};
use crate::verdict::Discard;

/// Where the best case so far is kept, in case the process is killed.
const BEST: &str = "best";
const KEEP_EVERY: Duration = Duration::from_secs(1);

/// One program to reduce.
#[derive(Clone)]
#[non_exhaustive]
pub struct Reduction {
    /// What fails on it.
    pub target: Target,
    /// The program. Its own expectations play no part; the oracle says what is right.
    pub program: Program,
    /// How many candidates are judged at once.
    pub jobs: usize,
    /// Asked about a wrong result, besides the installed drivers.
    pub witnesses: Vec<Target>,
}

/// What came of a [`Reduction`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Reduced {
    /// As it was written; it has a finding unless the program does not fail.
    pub summary: Summary,
    /// Why the program has no verdict.
    pub discard: Option<Discard>,
}

impl Reduction {
    /// With one job.
    pub fn new(target: Target, program: Program) -> Self {
        Self { target, program, jobs: 1, witnesses: Vec::new() }
    }

    /// Reduces the program, and writes the summary and the finding's folder to `out`.
    pub fn run(mut self, out: &OutDir, tell: &mut dyn FnMut(Event<'_>)) -> Result<Reduced> {
        let start = Instant::now();
        self.program.launch_mut().expectations.clear();
        let mut summary = Summary::new("reduce");
        (summary.cases, summary.targets) = (1, vec![self.target.info().clone()]);
        let (mut first, mut cost, mut discard) = (Cost::default(), Cost::default(), None);
        match self.first_failure(&mut first)? {
            Seen::Agreed => summary.checked = 1,
            Seen::Nothing(why) if why.label == Discard::INVALID => {
                return Err(Error::Invalid(why.detail));
            }
            Seen::Nothing(why) => {
                summary.discarded = [(discard.insert(why).label.into(), 1)].into()
            }
            Seen::Failing(shown) => {
                (summary.checked, summary.instructions) = (1, shown.instructions());
                let best = out.path().join(BEST);
                keep(&best, &shown)?;
                let mut kept = Instant::now();
                let mut on_better = |shown: &Shown, calls| {
                    tell(Event::Reducing { instructions: shown.instructions(), calls });
                    if kept.elapsed() >= KEEP_EVERY {
                        keep(&best, shown)?;
                        kept = Instant::now();
                    }
                    Ok(())
                };
                let mut dossier = triage::reduced(
                    *shown,
                    self.program,
                    self.jobs,
                    Some(&mut on_better),
                    &mut cost,
                )?;
                dossier.finding.original_instructions = summary.instructions;
                dossier.complete(&Witnesses::new(self.witnesses), &mut cost)?;
                folder::write(&out.path().join(&dossier.finding.dir), &dossier)?;
                tell(Event::Found(&dossier.finding));
                summary.findings.push(dossier.finding);
            }
        }
        summary.cpu_seconds = first.cpu;
        summary.cpu_seconds.reduce = cost.cpu.total();
        (summary.wall_seconds, summary.interrupted) =
            (start.elapsed().as_secs_f64(), interrupt::requested());
        summary.write(out.path())?;
        render::write_all(&summary, None, out.path())?;
        out.remove_where("", |name| name == BEST)?;
        Ok(Reduced { summary, discard })
    }

    /// A confirmed failure. A `spirv-opt` with no flags is tried with `-O` and with `-Os`.
    fn first_failure(&self, cost: &mut Cost) -> Result<Seen> {
        let mut seen = Seen::Agreed;
        let presets = if self.target.draws_flags() { &["-O", "-Os"][..] } else { &[""] };
        for &preset in presets {
            let mut target = if preset.is_empty() {
                self.target.clone()
            } else {
                self.target.with_flags(vec![preset.into()])
            };
            seen = observe(&target, self.program.clone(), Options::DEFAULT_FUEL, cost)?;
            if matches!(seen, Seen::Nothing(Discard { label: Discard::LOOP_BUDGET, .. })) {
                // The user chose a program that loops this long, so that may be the very point.
                target = target.without_loop_budget();
                seen = observe(&target, self.program.clone(), Options::DEFAULT_FUEL, cost)?;
            }
            if let Seen::Failing(shown) = &seen {
                let flaky = Seen::Nothing(Discard::new("flaky", "it failed once, and not again"));
                let again = confirm(&target, &self.program, &shown.failure, cost)?;
                return Ok(again.map_or(flaky, |shown| Seen::Failing(Box::new(shown))));
            }
        }
        Ok(seen)
    }
}

/// Writes `shown` in a form that can be reduced further.
fn keep(dir: &Path, shown: &Shown) -> Result<()> {
    std::fs::create_dir_all(dir).map_err(FileError::writing(dir))?;
    if let Some(program) = shown.program.as_ir() {
        write_atomic(&dir.join("repro.wir"), folder::as_wir(program, shown.target.profile()))?;
    }
    let Some(mut case) = shown.input.clone() else { return Ok(()) };
    case.launch.expectations = shown.reference.expectations();
    let script =
        warpcheck_script::write_amber(&case, &format!("Fails on {}", shown.target.exact_name()));
    Ok(script.map_or(Ok(()), |text| write_atomic(&dir.join("repro.amber"), text))?)
}
