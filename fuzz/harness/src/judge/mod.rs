//! One case on one route. Every command, probe and property gets its verdict here.
//!
//! The case goes through each stage. A tool's SPIR-V is validated and run on the oracle at once, and what
//! our own stages made only if something goes wrong later. The first stage that disagrees is blamed, and
//! only if what it was given is valid, is defined, and promises the values that it got wrong.

pub(crate) mod against;
mod context;
pub(crate) mod crash;
mod deadline;
mod peers;
pub(crate) mod signature;
mod standard;
mod symptom;
mod verdict;
mod walk;

use warpcheck_compiler::source;
use warpcheck_ir::launch::Contents;
use warpcheck_oracle::{Execution, Options};
use warpcheck_reports::Compared;

pub use self::context::{Context, Validation};
pub(crate) use self::deadline::Deadline;
pub(crate) use self::standard::interpret;
use self::standard::{Output, Standard};
pub use self::symptom::{Ending, Mismatch, Symptom};
pub(crate) use self::verdict::Stop;
pub use self::verdict::{Discard, Failure, Reason, Stage, Verdict};
use self::walk::Walk;
use crate::case::Case;
use crate::error::{Error, Result};
use crate::meter::timed;
use crate::route::{Artifact, Executor, Route};

/// A verdict, with all that was made on the way to it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trial {
    /// The verdict.
    pub verdict: Verdict,
    /// What a comparison rests on, whatever the verdict.
    pub compared: Compared,
    /// The case, and then what each compiler made, as far as they got.
    pub artifacts: Vec<Artifact>,
    /// The oracle's run of a case that has no expectations.
    pub reference: Option<Execution>,
    /// Why the oracle does not meet the case's expectations, if it does not.
    pub dissent: Option<Verdict>,
    /// The rounds that the case's loops take, if the oracle knows.
    pub loop_rounds: u64,
    output: Option<Output>,
}

impl Trial {
    /// The buffers, if the case ran to its end.
    pub fn contents(&self) -> Option<&Contents> {
        self.output.as_ref().map(Output::contents)
    }

    /// The first value that the oracle left undefined in them, in words.
    pub fn poison(&self) -> Option<String> {
        let Some(Output::Oracle(run)) = &self.output else { return None };
        run.poison().as_ref().map(standard::in_words)
    }
}

/// Sends `case` along `route`. It is held to its expectations, or to the oracle if it has none.
pub fn judge(route: &Route, case: impl Into<Case>, cx: &mut Context) -> Result<Trial> {
    if cx.cancel.is_set() {
        return Err(Error::Interrupted);
    }
    cx.took = warpcheck_gpu_runner::Times::default();
    let Case { mut program, mut reference } = case.into();
    if let (Artifact::Ir(case), Some(_)) = (&mut program, route.source())
        && case.launch.expectations.is_empty()
        && source::is_strict(&case.module)
    {
        // Text promises less of floats, so its compiler is held to less.
        source::loosen(&mut case.module);
        reference = None;
    }
    let is_bare = route.is_bare();
    let mut trial =
        match !program.launch().expectations.is_empty() || is_bare && reference.is_none() {
            true => by_expectations(route, program, cx)?,
            false => by_reference(route, Case { program, reference }, cx)?,
        };
    if route.only_compiles() && matches!(trial.verdict, Verdict::Agreed(_)) {
        (trial.verdict, trial.compared) =
            (Verdict::Agreed(Compared::default()), Compared::default());
    }
    let has_compared = match &trial.verdict {
        Verdict::Agreed(_) => true,
        Verdict::NoVerdict(why) => why.reason == Reason::NothingCompared,
        Verdict::Failed(failure) => failure.symptom.mismatch().is_some(),
    };
    if let Verdict::Failed(failure) = &mut trial.verdict {
        failure.change = against::change(route, (&trial.artifacts[0], failure), 1, cx)?;
    }
    trial.compared.values *= u64::from(has_compared);
    Ok(trial)
}

fn by_reference(
    route: &Route,
    Case { program, reference }: Case,
    cx: &mut Context,
) -> Result<Trial> {
    let is_bare = route.is_bare();
    let reference = reference.map_or_else(|| strict(&program, route, cx), Ok);
    let compared = reference.as_ref().map(standard::promised).unwrap_or_default();
    let mut trial = Trial {
        verdict: Verdict::Agreed(compared),
        compared,
        artifacts: vec![program],
        loop_rounds: reference.as_ref().map_or(0, |run| run.stats().loop_rounds),
        reference: None,
        dissent: None,
        output: None,
    };
    match reference.and_then(|run| over_budget(route, &run, cx).map_or(Ok(run), Err)) {
        Err(discard) => trial.verdict = Verdict::NoVerdict(discard),
        Ok(reference) => {
            if !is_bare {
                Walk::new(route, Standard::Reference(&reference), &mut trial, cx).run()?;
            }
            trial.reference = Some(reference);
        }
    }
    if let Verdict::Agreed(compared) = trial.verdict
        && !route.only_compiles()
        && (compared.values == 0 && compared.written > 0)
        && !is_bare
        && !matches!(route.executor, Executor::Test(_))
    {
        let cause = trial.reference.iter().flat_map(Execution::causes).next();
        let cause = cause.map(|it| format!(": {it}")).unwrap_or_default();
        let why = format!("{compared}, since nothing is promised of any of them{cause}");
        trial.verdict = Verdict::NoVerdict(Reason::NothingCompared.because(why));
    }
    Ok(trial)
}

fn strict(program: &Artifact, route: &Route, cx: &mut Context) -> Result<Execution, Discard> {
    let options = Options::new(route.device()).fuel(cx.fuel).trace(cx.trace);
    timed(&mut cx.cpu.oracle, || interpret(program, &options))
}

/// The oracle runs the case first, which tells whose fault a failure is. On a bare route that is all.
fn by_expectations(route: &Route, program: Artifact, cx: &mut Context) -> Result<Trial> {
    // With no expectations, a pass says how much of the output any target could be held to.
    let promised =
        program.launch().expectations.is_empty().then(|| {
            strict(&program, route, cx).map_or(0, |reference| reference.compared().values)
        });
    let unaided = Standard::Expectations(program.launch(), None);
    let mut output = None;
    let opinion = unaided
        .run(&program, route.device(), cx)
        .and_then(|run| unaided.hold(output.insert(run), cx));
    let run = if let Some(Output::Oracle(run)) = &output { Some(run) } else { None };
    let mut compared = standard::expected(program.launch(), run);
    compared.values = promised.unwrap_or(compared.values);
    let stats = run.map(|it| it.stats().clone()).unwrap_or_default();
    let loop_rounds = stats.loop_rounds;
    let dissent = match opinion {
        Ok(()) => None,
        Err(Stop::Error(error)) => return Err(error),
        Err(Stop::NoVerdict(discard)) => Some(Verdict::NoVerdict(discard)),
        Err(Stop::Failed(Symptom::Undefined(fault))) => {
            Some(Verdict::NoVerdict(Reason::Undefined.because(fault)))
        }
        Err(Stop::Failed(symptom)) => {
            Some(Verdict::Failed(Failure::new(Stage::Executor, 0, symptom)))
        }
    };
    let verdict = Verdict::Agreed(compared);
    let mut trial = Trial {
        verdict,
        compared,
        artifacts: vec![program],
        reference: None,
        dissent,
        loop_rounds,
        output,
    };
    if route.is_bare() {
        trial.verdict = trial.dissent.take().unwrap_or(trial.verdict);
        return Ok(trial);
    }
    trial.output = None;
    let launch = trial.artifacts[0].launch().clone();
    let standard = Standard::Expectations(&launch, trial.dissent.is_none().then_some(&stats));
    Walk::new(route, standard, &mut trial, cx).run()?;
    if let (Verdict::Failed(failure), Some(Verdict::NoVerdict(why))) =
        (&trial.verdict, &trial.dissent)
        && let Symptom::Undefined(fault) = &failure.symptom
    {
        // Nobody is known to have made it so.
        let fault = if why.reason == Reason::Undefined { &why.detail } else { fault };
        trial.verdict = Verdict::NoVerdict(Reason::Undefined.because(fault));
    }
    Ok(trial)
}

/// Half the budget is allowed, since a driver also counts rounds that no lane takes.
fn over_budget(route: &Route, run: &Execution, cx: &Context) -> Option<Discard> {
    let budget = u64::from(route.device().limits.loop_budget.filter(|_| cx.heeds_loop_budget)?);
    let rounds = run.stats().loop_rounds;
    let why = || format!("its loops take {rounds} rounds, and the driver stops after {budget}");
    (rounds > budget / 2).then(|| Reason::LoopBudget.because(why()))
}
