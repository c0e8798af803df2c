//! The way of one case along its route, and back to the first stage that is wrong.

use warpcheck_oracle::Options;
use warpcheck_reports::Kind;

use super::context::{Context, Validation};
use super::peers::{Peers, is_excused};
use super::standard::{Output, Standard, interpret};
use super::symptom::Symptom;
use super::verdict::{Discard, Failure, Reason, Stage, Stop, Verdict};
use super::{Trial, over_budget};
use crate::error::Result;
use crate::meter::timed;
use crate::route::{Artifact, Executor, Form, Route, Step, Trail};

/// The stage at an index gave nothing to go on with. The artifact at that index is the last before it.
struct Halt(usize, Stop);

pub(super) struct Walk<'a> {
    route: &'a Route,
    standard: Standard<'a>,
    trial: &'a mut Trial,
    cx: &'a mut Context,
    /// The artifacts that have passed the validator.
    valid: Vec<usize>,
}

impl<'a> Walk<'a> {
    pub fn new(
        route: &'a Route,
        standard: Standard<'a>,
        trial: &'a mut Trial,
        cx: &'a mut Context,
    ) -> Self {
        Self { route, standard, trial, cx, valid: Vec::new() }
    }

    /// Leaves the trial's verdict as it is if every stage agrees.
    pub fn run(mut self) -> Result<()> {
        let Err(halt) = self.forward() else { return Ok(()) };
        let Halt(index, stop) = self.back(halt);
        self.trial.verdict = match stop {
            Stop::Error(error) => return Err(error),
            Stop::NoVerdict(discard) => Verdict::NoVerdict(discard),
            Stop::Failed(symptom) => {
                Verdict::Failed(Failure::new(self.narrowed(index), index, symptom))
            }
        };
        Ok(())
    }

    fn forward(&mut self) -> Result<(), Halt> {
        let (compilers, first) = (&self.route.compilers, self.route.first_of_target());
        let is_thorough = self.cx.validation == Validation::Always;
        for (index, compiler) in compilers.iter().enumerate() {
            if index == first {
                is_thorough.then(|| self.validate_before(index)).transpose()?;
                self.cx.calls += 1;
            }
            let made = self.compile(compiler, index).map_err(|stop| Halt(index, stop))?;
            self.trial.artifacts.push(made);
            if index >= first {
                self.vet(index + 1)?;
            }
        }
        let (end, has_tools) = (compilers.len(), first < compilers.len());
        if matches!(self.route.executor, Executor::Oracle) && has_tools {
            return Ok(());
        } else if is_thorough || !matches!(self.route.executor, Executor::Oracle) {
            self.validate_before(end)?;
        }
        self.cx.calls += u64::from(!has_tools);
        let needs_spirv = || Reason::Unsupported.because("an executor needs SPIR-V");
        let case = self.trial.artifacts[end].as_spirv().ok_or_else(needs_spirv);
        let executed = match (&self.route.executor, case) {
            (Executor::Oracle, _) => return self.examine(end),
            (_, Err(discard)) => Err(discard.into()),
            (Executor::Driver(driver), Ok(case)) => {
                driver.run(case, self.route, self.cx).and_then(|contents| {
                    let Some(contents) = contents else { return Ok(()) };
                    self.standard.hold(self.trial.output.insert(Output::Device(contents)), self.cx)
                })
            }
            (Executor::Test(test), Ok(case)) => {
                let mut expecting = case.clone();
                if let Standard::Reference(reference) = self.standard {
                    expecting.launch.expectations = reference.expectations();
                }
                test.ask(&expecting, self.route, self.cx)
            }
        };
        executed.map_err(|stop| match stop {
            // The validation layer objects to what the driver was given.
            Stop::Failed(Symptom::Invalid(_)) => self.against_writer(end, stop),
            stop => Halt(end, stop),
        })
    }

    fn compile(&mut self, compiler: &Step, index: usize) -> Result<Artifact, Stop> {
        let trail = Trail(&self.trial.artifacts[..=index]);
        match compiler.reads().into_iter().find(|&form| trail.latest(form).is_none()) {
            None => compiler.compile(trail, self.route, self.cx),
            Some(form) => {
                let why = format!("{} needs a .{} file", compiler.name(), form.extension());
                Err(Reason::Unsupported.because(why).into())
            }
        }
    }

    /// Checks a tool's output, the artifact at `index`, before anything else gets it.
    fn vet(&mut self, index: usize) -> Result<(), Halt> {
        let Artifact::Spirv(made) = &self.trial.artifacts[index] else { return Ok(()) };
        let given = Trail(&self.trial.artifacts[..index]).spirv();
        let is_copy = given.is_some_and(|given| given.shaders == made.shaders);
        let is_last =
            index == self.route.compilers.len() && matches!(self.route.executor, Executor::Oracle);
        // Where the output is of no interest, valid or not, a start of the validator is saved.
        match self.cx.sought.filter(|_| is_last) {
            Some(Kind::Crash | Kind::Hang) => return Ok(()),
            Some(Kind::WrongResult) if self.examine(index).is_ok() => return Ok(()),
            _ => {}
        }
        if !(is_copy && is_last) {
            self.validate(index)?;
        }
        (is_last || self.standard.is_shared_by_oracle())
            .then(|| self.examine(index))
            .transpose()?;
        Ok(())
    }

    /// Validates the latest SPIR-V that the stage at `index` may read.
    fn validate_before(&mut self, index: usize) -> Result<(), Halt> {
        let latest = self.trial.artifacts[..=index].iter().rposition(|it| it.form() == Form::Spirv);
        latest.map_or(Ok(()), |index| self.validate(index))
    }

    fn validate(&mut self, index: usize) -> Result<(), Halt> {
        let case = self.trial.artifacts[index].as_spirv();
        if let Some(case) = case.filter(|_| !self.valid.contains(&index)) {
            self.route.validate(case, self.cx).map_err(|stop| self.against_writer(index, stop))?;
            self.valid.push(index);
        }
        Ok(())
    }

    /// Runs the artifact at `index` on the oracle, and holds the result to the standard.
    fn examine(&mut self, index: usize) -> Result<(), Halt> {
        let run = self.standard.run(&self.trial.artifacts[index], self.route.device(), self.cx);
        let held = run.and_then(|run| {
            let ends = [0, index].map(|index| &self.trial.artifacts[index]);
            let held = self.standard.hold(&run, self.cx).and_then(|()| {
                self.standard.hold_promises(ends, &run, self.route.device(), self.cx)
            });
            if index == self.route.compilers.len()
                && matches!(self.route.executor, Executor::Oracle)
            {
                self.trial.output = Some(run);
            }
            held
        });
        held.map_err(|stop| self.against_writer(index, stop))
    }

    /// Holds a fault of the artifact at `index` against the stage that wrote it. The case has none.
    fn against_writer(&self, index: usize, stop: Stop) -> Halt {
        let Some(writer) = index.checked_sub(1) else {
            let Stop::Failed(symptom) = stop else { return Halt(0, stop) };
            return Halt(0, Reason::Invalid.because(symptom).into());
        };
        match stop {
            Stop::NoVerdict(Discard { reason: Reason::Invalid, detail }) => {
                match self.route.stage(writer).is_ours() {
                    true => Halt(writer, Symptom::Invalid(detail).into()),
                    // It is valid, but the tool has changed what must be bound.
                    false => Halt(writer, Reason::Unsupported.because(detail).into()),
                }
            }
            stop => Halt(writer, stop),
        }
    }

    /// The first stage that is wrong, given that the one of `halt` seems to be.
    fn back(&mut self, Halt(index, stop): Halt) -> Halt {
        let halt = match (stop, self.route.stage(index)) {
            (Stop::NoVerdict(Discard { reason: Reason::Refused, detail }), Stage::Tool(_)) => {
                self.refusal(index, detail).unwrap_or_else(|error| Halt(index, error.into()))
            }
            // Text may branch on a value that the program only selects by.
            (Stop::Failed(Symptom::Undefined(fault)), Stage::Tool(_))
                if self.route.source().is_some() && self.stores_poison() =>
            {
                Halt(index, Reason::Unpromised.because(fault).into())
            }
            (stop, _) => Halt(index, stop),
        };
        let first = self.route.first_of_target();
        let checked = match &halt.1 {
            Stop::Failed(_) => self.check_ours(halt.0.min(first)).and_then(|()| self.retry(&halt)),
            Stop::NoVerdict(_) if halt.0 >= first => self.validate_before(first),
            Stop::NoVerdict(_) | Stop::Error(_) => Ok(()),
        };
        let halt = checked.err().unwrap_or(halt);
        match self.is_text_wrong(&halt) {
            Ok(true) => self.against_writer(halt.0, halt.1),
            Ok(false) => halt,
            Err(error) => Halt(halt.0, error.into()),
        }
    }

    /// Whose fault it is, if anybody's, that the tool at `index` refuses its input in these words.
    fn refusal(&mut self, index: usize, said: String) -> Result<Halt> {
        let (given, is_first) =
            (&self.trial.artifacts[index], index == self.route.first_of_target());
        let is_text = matches!(given.form(), Form::Text(_));
        // A tool that translates into another language may refuse what that one lacks.
        let writes = self.route.compilers[index].writes();
        let translates = is_first && ![Form::Spirv, given.form()].contains(&writes);
        let is_lacking = is_text
            && (translates || is_excused(&said, given.form()) || is_first && self.uses_lacking());
        let peers = Peers { text: given, route: self.route, author: self.author(index) };
        Ok(match (is_text, is_first) {
            _ if is_lacking => Halt(index, Reason::Refused.because(said).into()),
            (true, _) if self.cx.presumed == Some(index) || peers.accept(self.cx)? => {
                Halt(index, Symptom::Refused(said).into())
            }
            (_, true) => Halt(index, Reason::Refused.because(said).into()),
            (true, false) => self.against_writer(index, Symptom::Unreadable(said).into()),
            (false, false) => Halt(index, Symptom::Refused(said).into()),
        })
    }

    /// Whether the case itself leaves an undefined value in a buffer.
    fn stores_poison(&self) -> bool {
        matches!(self.standard, Standard::Reference(reference) if reference.poison().is_some())
    }

    /// The tool that made the artifact at `index`.
    fn author(&self, index: usize) -> Option<String> {
        let writer = index.checked_sub(1).filter(|&it| !self.route.stage(it).is_ours())?;
        Some(self.route.identity(writer).0)
    }

    /// Whether the case has a type or an op that the target is known to lack.
    fn uses_lacking(&self) -> bool {
        let lacks = self.route.source().map(|it| self.route.lacks(it.1)).unwrap_or_default();
        let funcs =
            Trail(&self.trial.artifacts).ir().into_iter().flat_map(|it| it.module.funcs.values());
        funcs.flat_map(|func| func.all_insts().map(move |inst| (func, &func[inst]))).any(
            |(func, data)| {
                let mut scalars =
                    data.args.iter().chain(&data.results).filter_map(|&it| func.ty(it).component());
                lacks.contains(&data.op.name())
                    || scalars.any(|it| lacks.contains(&&it.to_string()[..]))
            },
        )
    }

    /// Whether a second compiler makes the same wrong result of the text that the stage of `halt` read.
    fn is_text_wrong(&mut self, Halt(index, stop): &Halt) -> Result<bool> {
        let (Stop::Failed(symptom), Some([text @ Artifact::Text(_), Artifact::Spirv(made)])) =
            (stop, self.trial.artifacts.get(*index..index + 2))
        else {
            return Ok(false);
        };
        let is_wrong =
            matches!(symptom, Symptom::WrongValues(_) | Symptom::Undefined(_) | Symptom::Endless);
        Ok(is_wrong
            && self.cx.presumed != Some(*index)
            && Peers { text, route: self.route, author: self.author(*index) }.share(
                (made, symptom),
                self.standard,
                self.cx,
            )?)
    }

    /// Checks what our stages made, up to the artifact at `last`.
    fn check_ours(&mut self, last: usize) -> Result<(), Halt> {
        let made = self.trial.artifacts.len() - 1;
        self.validate_before(made.min(self.route.first_of_target()))?;
        if self.standard.is_shared_by_oracle() {
            for index in 1..=last {
                if !matches!(self.trial.artifacts[index], Artifact::Text(_)) {
                    self.examine(index)?;
                }
            }
        }
        Ok(())
    }

    /// Judges a target's failure again, against the oracle's strict run of the very module that it got.
    fn retry(&mut self, &Halt(index, ref stop): &Halt) -> Result<(), Halt> {
        let given = self.trial.artifacts[..=index].iter().rposition(|it| it.form() == Form::Spirv);
        let (Some(given @ 1..), Standard::Reference(_), Stop::Failed(symptom), false) =
            (given, self.standard, stop, self.route.stage(index).is_ours())
        else {
            return Ok(());
        };
        let options = Options::new(self.route.device()).fuel(self.cx.fuel);
        let own =
            timed(&mut self.cx.cpu.oracle, || interpret(&self.trial.artifacts[given], &options));
        let own = own.map_err(|discard| match discard.reason {
            Reason::Undefined => {
                self.against_writer(given, Symptom::Undefined(discard.detail).into())
            }
            _ => Halt(index, discard.into()),
        })?;
        if let Some(discard) = over_budget(self.route, &own, self.cx) {
            return Err(Halt(index, discard.into()));
        } else if symptom.mismatch().is_none() {
            return Ok(());
        }
        let standard = Standard::Reference(&own);
        let held = match (&self.trial.output, self.trial.artifacts.get(index + 1)) {
            (Some(output), _) => standard.hold(output, self.cx),
            (None, Some(made)) => standard
                .run(made, self.route.device(), self.cx)
                .and_then(|output| standard.hold(&output, self.cx)),
            (None, None) => return Ok(()),
        };
        let why = "the module that the target got promises less than the program did";
        Err(Halt(index, held.err().unwrap_or_else(|| Reason::Unpromised.because(why).into())))
    }

    /// The stage at `index`, or of our passes the one after which the program is first wrong.
    fn narrowed(&mut self, index: usize) -> Stage {
        let Some(compiler) = self.route.compilers.get(index).filter(|it| it.stage().is_ours())
        else {
            return self.route.stage(index);
        };
        let parts = Vec::from_iter(0..compiler.parts().len());
        let is_right = |&last: &usize| {
            let Some(start) = compiler.select(&parts[..=last]) else { return false };
            self.compile(&start, index).is_ok_and(|made| {
                let run = self.standard.run(&made, self.route.device(), self.cx);
                run.and_then(|run| self.standard.hold(&run, self.cx)).is_ok()
            })
        };
        compiler.stage_of(parts.partition_point(is_right))
    }
}
