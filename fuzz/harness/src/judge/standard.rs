//! What is right for a case, and the oracle's runs by which artifacts are held to that.

use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{Check, Contents, Launch};
use warpcheck_ir::verify;
use warpcheck_oracle::{self as oracle, Execution, Mode, Options, Outcome, Poisoned, Stats};
use warpcheck_reports::Compared;

use super::context::Context;
use super::symptom::{Mismatch, Symptom};
use super::verdict::{Discard, Reason, Stop};
use crate::meter::{caught, timed};
use crate::route::Artifact;

/// What the oracle may be asked to run.
pub(crate) trait Runnable {
    fn run(&self, options: &Options) -> Result<Outcome, Discard>;
}

impl Runnable for warpcheck_ir::Case {
    fn run(&self, options: &Options) -> Result<Outcome, Discard> {
        let module = verify(&self.module).map_err(|errors| Reason::Invalid.because(errors))?;
        Ok(oracle::run_ir(module, &self.launch, options))
    }
}

impl Runnable for Artifact {
    fn run(&self, options: &Options) -> Result<Outcome, Discard> {
        match self {
            Self::Ir(case) => case.run(options),
            Self::Spirv(case) => Ok(oracle::run_spirv(case, options)),
            Self::Text(_) => Err(Reason::Unsupported.because("the oracle runs no text")),
        }
    }
}

/// The oracle's run of code that may be invalid.
pub(crate) fn interpret(code: &impl Runnable, options: &Options) -> Result<Execution, Discard> {
    let outcome = caught(|| code.run(options));
    match outcome
        .map_err(|panic| Reason::InternalError.because(format!("the oracle {panic}")))??
    {
        Outcome::Finished(execution) => Ok(execution),
        Outcome::Undefined(fault) => Err(Reason::Undefined.because(fault)),
        Outcome::Inconclusive(why) => Err(why.into()),
    }
}

impl From<oracle::Reason> for Discard {
    fn from(why: oracle::Reason) -> Self {
        match why {
            oracle::Reason::Invalid(_) => Reason::Invalid,
            oracle::Reason::Limit(_) => Reason::OverLimit,
            oracle::Reason::OutOfFuel(_) => Reason::OutOfFuel,
            oracle::Reason::Unpromised(_) => Reason::Unpromised,
            _ => Reason::Unsupported,
        }
        .because(why)
    }
}

/// The buffers that an executor left.
#[derive(Clone, Debug)]
pub(super) enum Output {
    Device(Contents),
    Oracle(Execution),
}

impl Output {
    pub fn contents(&self) -> &Contents {
        match self {
            Self::Device(contents) => contents,
            Self::Oracle(execution) => execution.contents(),
        }
    }
}

/// What outputs are held against.
#[derive(Clone, Copy)]
pub(super) enum Standard<'a> {
    /// All that the oracle's strict run of the case promises.
    Reference(&'a Execution),
    /// The case's own expectations, with the figures of its run if the oracle meets them.
    Expectations(&'a Launch, Option<&'a Stats>),
}

impl<'a> Standard<'a> {
    /// Whether the oracle can tell which stage is wrong.
    pub fn is_shared_by_oracle(self) -> bool {
        self.stats().is_some()
    }

    fn stats(self) -> Option<&'a Stats> {
        match self {
            Self::Reference(reference) => Some(reference.stats()),
            Self::Expectations(_, stats) => stats,
        }
    }

    /// Runs what a stage made of the case, as one conforming device would. It is taken not to end at
    /// 1,000 times the work of the case, or at 64 times where that is past the limit for a case.
    pub fn run(
        self,
        artifact: &Artifact,
        device: &DeviceProfile,
        cx: &mut Context,
    ) -> Result<Output, Stop> {
        let endless = |fuel: u64| {
            fuel.saturating_mul(1000).min(fuel.saturating_mul(64).max(cx.fuel)).max(1 << 24)
        };
        let fuel = self.stats().map_or(cx.fuel, |stats| endless(stats.fuel));
        let mut options = Options::new(device).mode(Mode::Conforming).fuel(fuel);
        // A compiler may move an access to where more lanes are together, as from a break to the merge.
        options.divergent_indices = self.stats().is_some_and(|stats| stats.has_uniform_index);
        let run = timed(&mut cx.cpu.oracle, || interpret(artifact, &options));
        run.map(Output::Oracle).map_err(|discard| match discard.reason {
            Reason::Undefined => Symptom::Undefined(discard.detail).into(),
            Reason::OutOfFuel if self.is_shared_by_oracle() => Symptom::Endless.into(),
            _ => discard.into(),
        })
    }

    /// Requires what a stage `made` of `case`, and which gave `output`, to promise as much of floats.
    pub fn hold_promises(
        self,
        [case, made]: [&Artifact; 2],
        output: &Output,
        device: &DeviceProfile,
        cx: &mut Context,
    ) -> Result<(), Stop> {
        let (Self::Reference(right), Artifact::Spirv(made), Output::Oracle(run)) =
            (self, made, output)
        else {
            return Ok(());
        };
        let options = Options::new(device).fuel(cx.fuel);
        let again = |options: &Options| interpret(case, options).ok();
        let found =
            timed(&mut cx.cpu.oracle, || caught(|| right.loosened(again, (made, run), &options)));
        let found =
            found.map_err(|panic| Reason::InternalError.because(format!("the oracle {panic}")))?;
        found.map_or(Ok(()), |it| {
            Err(Symptom::Loosened { promise: it.promise.to_string(), effect: it.to_string() }
                .into())
        })
    }

    pub fn hold(self, output: &Output, cx: &mut Context) -> Result<(), Stop> {
        let mismatch = timed(&mut cx.cpu.oracle, || match (self, output) {
            (Self::Reference(right), Output::Device(contents)) => {
                Ok(Mismatch::with_oracle(&right.compare(contents)))
            }
            (Self::Reference(right), Output::Oracle(run)) => {
                Ok(Mismatch::with_oracle(&right.compare_execution(run)))
            }
            (Self::Expectations(launch, _), output) => match checked_poison(launch, output) {
                Some(poison) => Err(Symptom::Undefined(in_words(&poison))),
                None => Ok(Mismatch::with_expectations(launch.unmet(output.contents()))),
            },
        })?;
        mismatch.map_or(Ok(()), |mismatch| Err(Symptom::WrongValues(Box::new(mismatch)).into()))
    }
}

pub(crate) fn in_words(Poisoned { name, at, origin, .. }: &Poisoned) -> String {
    format!("`{name}` at byte {} holds no defined value: {origin}", at.offset)
}

/// The first poison that is held against a defined value, or without expectations the first of all.
fn checked_poison(launch: &Launch, output: &Output) -> Option<Poisoned> {
    let Output::Oracle(execution) = output else { return None };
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

pub(super) fn promised(reference: &Execution) -> Compared {
    let oracle::Compared { values, written } = reference.compared();
    Compared { values, written }
}

/// The written values that the expectations of `launch` look at. Without a `run` of the oracle, just those
/// count as written.
pub(super) fn expected(launch: &Launch, run: Option<&Execution>) -> Compared {
    let whole = |buffer| (buffer, 0..launch.buffers[buffer].bytes.len());
    let ranges = launch.expectations.iter().flat_map(|expectation| match expectation.check {
        Check::Values { at, element, ref values, .. } => {
            let start = at.offset as usize;
            vec![(at.buffer, start..start + values.len() * element.size())]
        }
        Check::Same { actual, expected } | Check::Close { actual, expected, .. } => {
            vec![whole(actual), whole(expected)]
        }
    });
    let Some(run) = run else {
        let count = |(buffer, bytes): (_, std::ops::Range<usize>)| {
            bytes.len().div_ceil(launch.buffers[buffer].element.size()) as u64
        };
        let values = ranges.map(count).sum();
        return Compared { values, written: values };
    };
    Compared { values: run.written_among(ranges), written: run.compared().written }
}
