//! The reduction of one given program, from its first run to its finding.

use std::time::{Duration, Instant};

use warpcheck_process::interrupt;
use warpcheck_reports::{Compared, Summary};

use crate::campaign::{Event, Reducing};
use crate::error::{Error, Result};
use crate::folder::{self, OutDir};
use crate::judge::{Context, Reason, Verdict, judge};
use crate::reduce::{Effort, Shown};
use crate::route::{Artifact, Choice, Route, Target};
use crate::triage::Suspect;
use crate::triage::blame::Witnesses;

/// The files of the best case so far, which are kept in case the process is killed.
const BEST: [&str; 2] = ["repro.wir", "repro.amber"];
const KEEP_EVERY: Duration = Duration::from_secs(1);

/// One program to reduce.
#[derive(Clone)]
#[non_exhaustive]
pub struct Reduction {
    /// What fails on it.
    pub route: Route,
    /// The program. Its own expectations play no part; the oracle says what is right.
    pub program: Artifact,
    /// How many candidates are judged at once.
    pub jobs: usize,
    /// Asked about the finding, besides the installed drivers for a wrong result.
    pub witnesses: Vec<Target>,
}

/// What came of a [`Reduction`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Reduced {
    /// As it was written; it has a finding if the program fails.
    pub summary: Summary,
    /// The verdict on the program.
    pub verdict: Verdict,
}

impl Reduction {
    /// With one job.
    pub fn new(route: Route, program: Artifact) -> Self {
        Self { route, program: program.without_expectations(), jobs: 1, witnesses: Vec::new() }
    }

    /// Reduces the program, and writes the summary and the finding's folder to `out`.
    pub fn run(self, out: &OutDir, tell: &mut dyn FnMut(Event<'_>)) -> Result<Reduced> {
        let (start, mut summary, mut cx) =
            (Instant::now(), Summary::new("reduce"), Context::default());
        (summary.cases, summary.targets) = (1, vec![self.route.info().clone()]);
        let (route, mut verdict, rounds) = self.first_verdict(&mut cx)?;
        summary.cpu_seconds = cx.cpu;
        let best = out.folder_for("best", &BEST, |_| false);
        if let Verdict::Failed(failure) = verdict.clone() {
            let suspect = Suspect { route, program: self.program, failure };
            keep(out, &best, &suspect.recalled()?)?;
            let mut effort = suspect.pace(&Effort::whole(self.jobs)?);
            // The user chose a program that loops this long, so that may be the very point.
            let budget = suspect.route.device().limits.loop_budget;
            effort.heeds_loop_budget = budget.is_none_or(|budget| rounds <= u64::from(budget) / 2);
            let mut kept = Instant::now();
            let mut on_better = |shown: &Shown, calls| {
                tell(Event::Reducing(Reducing { instructions: shown.instructions(), calls }));
                if kept.elapsed() >= KEEP_EVERY {
                    keep(out, &best, shown)?;
                    kept = Instant::now();
                }
                Ok(())
            };
            match suspect.investigate(
                &Witnesses::new(self.witnesses),
                &effort,
                Some(&mut on_better),
            )? {
                Ok(mut dossier) => {
                    folder::write(out, &mut dossier, |_| false)?;
                    tell(Event::Found(&dossier.finding));
                    summary.instructions = dossier.finding.original_instructions;
                    summary.findings.push(dossier.finding);
                }
                Err(second) => verdict = second,
            }
            summary.cpu_seconds.reduce = effort.share.take_spent();
        }
        (summary.checked, summary.compared) = match &verdict {
            Verdict::NoVerdict(why) if why.reason == Reason::Invalid => {
                return Err(Error::Invalid(why.detail.clone()));
            }
            Verdict::NoVerdict(why) => {
                summary.discarded.insert(why.reason.to_string(), 1);
                (0, Compared::default())
            }
            Verdict::Agreed(compared) => (1, *compared),
            Verdict::Failed(_) => (1, Compared::default()),
        };
        summary.wall_seconds = start.elapsed().as_secs_f64();
        summary.interrupted = interrupt::requested();
        out.publish(&summary, None)?;
        out.remove(|name| BEST.iter().any(|file| name == format!("{best}/{file}")))?;
        Ok(Reduced { summary, verdict })
    }

    /// With the route that gives it, and the rounds of the program's loops. A `spirv-opt` with no flags is
    /// tried with `-O` and with `-Os`.
    fn first_verdict(&self, cx: &mut Context) -> Result<(Route, Verdict, u64)> {
        let with = |preset: &str| {
            let flags = [preset.into()];
            self.route.clone().settled(|_| Some(Choice::Flags(&flags)))
        };
        let (first, second) = (with("-O"), with("-Os"));
        let trial = judge(&first, self.program.clone(), cx)?;
        if matches!(trial.verdict, Verdict::Failed(_)) || first.exact_name() == second.exact_name()
        {
            return Ok((first, trial.verdict, trial.loop_rounds));
        }
        let verdict = judge(&second, self.program.clone(), cx)?.verdict;
        Ok((second, verdict, trial.loop_rounds))
    }
}

/// Writes `shown` in a form that can be reduced further.
fn keep(out: &OutDir, folder: &str, shown: &Shown) -> Result<()> {
    let [wir, amber] = BEST.map(|name| format!("{folder}/{name}"));
    if let Some(case) = shown.program().as_ir() {
        out.write(&wir, folder::as_wir(case, shown.route.device()))?;
    }
    let first = shown.artifacts.iter().find_map(Artifact::as_spirv);
    let Some(mut case) = first.cloned() else { return Ok(()) };
    case.launch.expectations = shown.reference.expectations();
    let script =
        warpcheck_script::write_amber(&case, &format!("Fails on {}", shown.route.exact_name()));
    script.map_or(Ok(()), |text| out.write(&amber, text))
}
