//! Runs tests that people wrote, and holds their results against a baseline.
//!
//! A test with expectations is judged by them. One without is judged by the oracle, as a generated
//! program is. Either way, a target is not blamed for a program that the oracle finds undefined
//! unless the test itself says what must come out.

use warpcheck_ir::Verified;
use warpcheck_ir::launch::{Check, Contents, Launch};
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_oracle::{Execution, Mode, Options, Poisoned, run_ir, run_spirv};
use warpcheck_reports::{CpuSeconds, Difference, Status};

use crate::error::Result;
use crate::meter::timed;
use crate::program::finished;
use crate::target::{Engine, Output, Response, Target};
use crate::verdict::Discard;

/// A test's code as it was written.
#[derive(Clone, Copy)]
pub enum Written<'a> {
    /// In the IR.
    Ir(Verified<'a>, &'a Launch),
    /// In SPIR-V.
    Spirv(&'a SpirvCase),
}

impl<'a> Written<'a> {
    fn launch(self) -> &'a Launch {
        match self {
            Self::Ir(_, launch) => launch,
            Self::Spirv(case) => &case.launch,
        }
    }

    fn interpret(
        self,
        options: &Options,
        mode: Mode,
        cpu: &mut CpuSeconds,
    ) -> Result<Execution, Discard> {
        let options = options.clone().mode(mode);
        timed(&mut cpu.oracle, || {
            finished(|| match self {
                Self::Ir(module, launch) => run_ir(module, launch, &options),
                Self::Spirv(case) => run_spirv(case, &options),
            })
        })
    }
}

/// What came of one test.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judgement {
    /// Its status.
    pub status: Status,
    /// Why, unless it passed.
    pub reason: String,
    /// The first wrong values, each with the line that expects another.
    pub differences: Vec<(Option<u32>, Difference)>,
    /// What else a reader should know.
    pub notes: Vec<String>,
    /// The buffers, if it ran to its end.
    pub contents: Option<Contents>,
}

/// Differences that a judgement lists.
const LISTED: usize = 10;

impl Judgement {
    /// A judgement with nothing more to it than its reason.
    pub fn new(status: Status, reason: impl ToString) -> Self {
        Self {
            status,
            reason: reason.to_string(),
            differences: Vec::new(),
            notes: Vec::new(),
            contents: None,
        }
    }

    fn without_verdict(discard: Discard) -> Self {
        let status = match discard.label {
            Discard::UNDEFINED => Status::Undefined,
            Discard::INVALID | Discard::INTERNAL => Status::Error,
            _ => Status::Skip,
        };
        match discard.label {
            Discard::REFUSED => Self::new(status, discard),
            _ => Self::new(status, discard.detail),
        }
    }

    fn of_poison(poison: &Poisoned) -> Self {
        let Poisoned { name, at, origin, .. } = poison;
        Self::new(
            Status::Undefined,
            format!("`{name}` at byte {} holds no defined value: {origin}", at.offset),
        )
    }
}

impl Target {
    /// Whether it is the oracle alone, which takes IR as it is.
    pub fn is_oracle(&self) -> bool {
        matches!(self.engine, Engine::Oracle)
    }

    /// Whether it is our own compiler.
    pub fn is_self(&self) -> bool {
        matches!(self.engine, Engine::Own)
    }
}

/// One valid test, ready to run.
pub struct Test<'a> {
    /// Its code.
    pub written: Written<'a>,
    /// What our compiler made of that, which the target then gets instead. Only the oracle can do
    /// without it for IR.
    pub compiled: Option<&'a SpirvCase>,
    /// The oracle's settings.
    pub options: &'a Options,
}

impl Test<'_> {
    /// Runs it on `target`, and adds the time to `cpu`.
    pub fn judge(&self, target: &Target, cpu: &mut CpuSeconds) -> Result<Judgement> {
        let given = self.compiled.map_or(self.written, Written::Spirv);
        let launch = self.written.launch();
        let direct = self.compiled.is_none() && (target.is_oracle() || target.is_self());
        let reference = match launch.expectations.is_empty() && !direct {
            true => match self.written.interpret(self.options, Mode::Strict, cpu) {
                Ok(reference) => Some(reference),
                Err(discard) => return Ok(Judgement::without_verdict(discard)),
            },
            false => None,
        };
        let mut judgement = match self.respond(target, given, cpu)? {
            Response::Finished(output) => compare(launch, reference.as_ref(), &output),
            Response::Undefined(fault) => Judgement::new(Status::Undefined, fault),
            Response::NoVerdict(discard) => Judgement::without_verdict(discard),
            Response::Unsupported(what) => {
                Judgement::new(Status::Skip, format!("the target lacks {what}"))
            }
            Response::InvalidInput(why) if self.compiled.is_some() => Judgement::new(
                Status::Fail,
                format!("warpcheck's own compiler made invalid SPIR-V: {why}"),
            ),
            Response::InvalidInput(why) => Judgement::new(Status::Error, why),
            Response::InvalidOutput(why) => {
                Judgement::new(Status::Fail, format!("the target's output is invalid: {why}"))
            }
            Response::Crash(how) => Judgement::new(Status::Crash, how),
            Response::Hang(how) => Judgement::new(Status::Hang, how),
        };
        if !direct
            && matches!(
                judgement.status,
                Status::Fail | Status::Undefined | Status::Crash | Status::Hang
            )
        {
            self.add_second_opinion(&mut judgement, target, cpu);
        }
        Ok(judgement)
    }

    fn respond(
        &self,
        target: &Target,
        given: Written<'_>,
        cpu: &mut CpuSeconds,
    ) -> Result<Response> {
        match given {
            Written::Spirv(case) if !target.is_oracle() && !target.is_self() => {
                return target.run(case, cpu);
            }
            Written::Spirv(case) if self.compiled.is_some() => {
                if let Err(response) = target.admit(case, cpu)? {
                    return Ok(response);
                }
            }
            Written::Spirv(_) | Written::Ir(..) => {}
        }
        Ok(match given.interpret(self.options, Mode::Conforming, cpu) {
            Ok(execution) => Response::Finished(Output::Oracle(Box::new(execution))),
            Err(Discard { label: Discard::UNDEFINED, detail }) => Response::Undefined(detail),
            Err(discard) => Response::NoVerdict(discard),
        })
    }

    /// Says what the oracle makes of the test as it was written, which tells whose fault it is.
    fn add_second_opinion(&self, judgement: &mut Judgement, target: &Target, cpu: &mut CpuSeconds) {
        let run = self.written.interpret(self.options, Mode::Conforming, cpu);
        let rounds = run.as_ref().map_or(0, |execution| execution.stats().loop_rounds);
        let opinion = run.map_or_else(Judgement::without_verdict, |execution| {
            match self.written.launch() {
                // Poison in its output is then no fault: those bytes were not compared.
                launch if launch.expectations.is_empty() => Judgement::new(Status::Pass, ""),
                launch => compare(launch, None, &Output::Oracle(Box::new(execution))),
            }
        });
        match (judgement.status, opinion.status) {
            (Status::Undefined, Status::Pass | Status::Fail) => {
                judgement.status = Status::Fail;
                judgement.reason.insert_str(0, "compiling made a defined program undefined: ");
            }
            (Status::Undefined, Status::Undefined) => judgement.reason = opinion.reason,
            (_, Status::Pass) if self.written.launch().expectations.is_empty() => {}
            (_, Status::Pass) => judgement.notes.push("the test passes on the oracle".into()),
            (_, Status::Fail) => {
                judgement.notes.push(format!("it fails on the oracle too: {}", opinion.reason))
            }
            (_, Status::Undefined) => {
                judgement
                    .notes
                    .push(format!("the oracle finds the test undefined: {}", opinion.reason));
            }
            _ => {}
        }
        if let Some(budget) = target.profile().limits.loop_budget.filter(|&it| rounds > it.into()) {
            judgement.notes.push(format!(
                "its loops take {rounds} rounds, and this driver leaves loops after {budget}"
            ));
        }
    }
}

fn compare(launch: &Launch, reference: Option<&Execution>, output: &Output) -> Judgement {
    let wrong: Vec<_> = match (reference, output) {
        (Some(reference), Output::Device(contents)) => {
            oracle_differences(reference.compare(contents))
        }
        (Some(reference), Output::Oracle(execution)) => {
            oracle_differences(reference.compare_execution(execution))
        }
        (None, _) => (launch.unmet(output.contents()).into_iter().take(LISTED))
            .map(|it| {
                let (reason, line) = (it.to_string(), it.line.map(u32::from));
                (
                    reason,
                    line,
                    Difference {
                        buffer: it.buffer,
                        offset: it.at.offset,
                        expected: it.expected,
                        actual: it.actual,
                    },
                )
            })
            .collect(),
    };
    let poison = match output {
        Output::Oracle(execution) if reference.is_none() => checked_poison(launch, execution),
        _ => None,
    };
    let mut judgement = match (poison, wrong.first()) {
        (Some(poison), _) => return Judgement::of_poison(&poison),
        (None, Some((reason, ..))) => Judgement::new(Status::Fail, reason),
        (None, None) => Judgement::new(Status::Pass, ""),
    };
    judgement.differences =
        wrong.into_iter().map(|(_, line, difference)| (line, difference)).collect();
    judgement.contents = Some(output.contents().clone());
    if let (Output::Oracle(execution), None) = (output, reference) {
        judgement.notes.extend(execution.poison().map(|it| Judgement::of_poison(&it).reason));
    }
    judgement
}

fn oracle_differences(
    all: Vec<warpcheck_oracle::Difference>,
) -> Vec<(String, Option<u32>, Difference)> {
    let listed = all.iter().take(LISTED).map(|it| {
        let (expected, actual) = (it.show_expected(), it.show_actual());
        (
            it.to_string(),
            None,
            Difference { buffer: it.name.clone(), offset: it.offset, expected, actual },
        )
    });
    listed.collect()
}

/// The first poison that is held against a defined value, or without expectations the first of all.
fn checked_poison(launch: &Launch, execution: &Execution) -> Option<Poisoned> {
    if launch.expectations.is_empty() {
        return execution.poison();
    }
    launch.expectations.iter().find_map(|expectation| match expectation.check {
        Check::Values { at, element, ref values, .. } => execution
            .poison_in(at.buffer, at.offset..at.offset + (values.len() * element.size()) as u32),
        Check::Same { actual, expected } | Check::Close { actual, expected, .. } => {
            let whole =
                |buffer| execution.poison_in(buffer, 0..launch.buffers[buffer].bytes.len() as u32);
            // Where two computed buffers are compared, the test states no value for either.
            match (whole(actual), whole(expected)) {
                (Some(a), Some(b)) if a.at.offset == b.at.offset && actual != expected => None,
                (a, b) => a.or(b),
            }
        }
    })
}
