//! Compilers under test: outside commands, and functions of a library user.

use std::sync::Arc;

use warpcheck_compiler::source::Dialect;
use warpcheck_ir::spirv::{Spirv, SpirvCase};
use warpcheck_process::stack::Stack;
use warpcheck_process::{Exit, Ran};

use super::Route;
use super::artifact::{Artifact, Form, Language, Text, Trail};
use super::compiler::Compiler;
use super::identity::Identity;
use super::template::{Finished, Template, Way};
use crate::judge::crash::{self, shows_crash};
use crate::judge::{Context, Ending, Reason, Stage, Stop, Symptom};
use crate::meter::{caught, timed};

/// A compiler in this process: words in, and words or a refusal out.
pub type CompileFn = dyn Fn(&[u32]) -> Result<Vec<u32>, String> + Send + Sync;
/// The same, with text in.
pub type FrontEndFn = dyn Fn(&str) -> Result<Vec<u32>, String> + Send + Sync;

pub(super) enum Callable {
    Words(Arc<CompileFn>),
    Text(Dialect, Arc<FrontEndFn>),
}

/// A `cmd:` at some `position` in its chain.
pub(super) struct Tool {
    pub position: usize,
    pub text: String,
    pub template: Template,
    pub identity: Identity,
}

impl Compiler for Tool {
    fn stage(&self) -> Stage {
        Stage::Tool(self.position)
    }

    fn compile(&self, trail: Trail<'_>, route: &Route, cx: &mut Context) -> Result<Artifact, Stop> {
        compile(&self.template, trail, route, cx)
    }

    fn reads(&self) -> Vec<Form> {
        self.template.forms(Way::In)
    }

    fn name(&self) -> String {
        self.identity.name.clone()
    }

    fn version(&self) -> String {
        self.identity.version.clone()
    }

    fn exact(&self) -> String {
        self.text.clone()
    }

    fn template(&self) -> Option<Template> {
        Some(self.template.clone())
    }

    fn may_refuse(&self) -> bool {
        true
    }
}

fn garbage(error: impl std::fmt::Display) -> Stop {
    Symptom::Invalid(format!("the output is no module: {error}")).into()
}

/// Runs `template` once for each module.
pub(super) fn compile(
    template: &Template,
    trail: Trail<'_>,
    route: &Route,
    cx: &mut Context,
) -> Result<Artifact, Stop> {
    let forms = template.forms(Way::In);
    let given: Vec<&Artifact> = forms.iter().filter_map(|&form| trail.latest(form)).collect();
    let files: Vec<_> = given.iter().map(|it| (it.form().extension(), it.files())).collect();
    let mut outputs = Vec::new();
    for index in 0..files.iter().map(|it| it.1.len()).min().unwrap_or(0) {
        let inputs: Vec<_> = files.iter().map(|(name, all)| (*name, &all[index][..])).collect();
        let module = trail.spirv().and_then(|case| case.shaders.values().nth(index));
        let env = module.map_or("vulkan1.1", |module| module.version().vulkan_env());
        let Finished { ran, output, stack } = template.run(&inputs, env, route, cx)?;
        ended_well(&ran, stack, route)?;
        let nothing = || format!("it succeeded, but wrote no module\n{}", ran.printed);
        outputs.push(output.ok_or_else(|| Symptom::Invalid(nothing()))?);
    }
    let launch = given.last().map(|it| it.launch().clone()).unwrap_or_default();
    if let Form::Text(language) = template.writes() {
        return Ok(Artifact::Text(Text { language, sources: outputs, launch }));
    }
    let shaders = outputs.iter().map(|bytes| Spirv::from_bytes(bytes).map_err(garbage));
    let case = SpirvCase { shaders: shaders.collect::<Result<_, _>>()?, launch };
    let entry = trail.ir().and_then(|case| case.module.entry_points.first());
    if let Some(entry) = entry.filter(|_| forms.contains(&Form::Text(Language::Air))) {
        let mut sizes = case.shaders.values().filter_map(crate::reduce::workgroup_size);
        if sizes.any(|size| size != entry.workgroup_size) {
            let [x, y, z] = entry.workgroup_size;
            let why =
                format!("AIR states no workgroup size, and the tool did not choose {x},{y},{z}");
            return Err(Reason::Unsupported.because(why).into());
        }
    }
    Ok(case.into())
}

/// Tells success, a clean refusal, a crash and a hang apart.
fn ended_well(ran: &Ran, traced: Stack, route: &Route) -> Result<(), Stop> {
    let (said, limits) = (ran.printed.trim(), route.limits);
    let died =
        |ending| Symptom::Died { ending, said: said.into(), stack: crash::stack(said, traced) };
    if let Some(signal) = ran.exit.signal() {
        return Err(died(Ending::Signal(signal)).into());
    }
    Err(match ran.exit {
        Exit::Code(0) => return Ok(()),
        Exit::Code(code) if code == 101 || shows_crash(said) => died(Ending::Status(code)).into(),
        Exit::Code(_) if said.is_empty() => Reason::Refused.because(ran.exit).into(),
        Exit::Code(_) | Exit::Signal(_) => Reason::Refused.because(said).into(),
        Exit::OutOfMemory => Symptom::OutOfMemory { mebibytes: limits.memory >> 20 }.into(),
        Exit::OutOfTime => Symptom::OutOfTime.into(),
        Exit::Flooded => Symptom::Flooded { mebibytes: limits.output >> 20 }.into(),
        Exit::Cancelled => crate::Error::Interrupted.into(),
    })
}

/// It has no limit on time or memory, and a panic is a crash.
pub(super) struct Function {
    pub name: String,
    pub compile: Callable,
}

impl Compiler for Function {
    fn stage(&self) -> Stage {
        Stage::Tool(0)
    }

    fn compile(&self, trail: Trail<'_>, _: &Route, cx: &mut Context) -> Result<Artifact, Stop> {
        let given =
            trail.latest(self.reads()[0]).expect("the judge has seen the form on the trail");
        let mut case = SpirvCase { shaders: Default::default(), launch: given.launch().clone() };
        for file in given.files() {
            let call = || match &self.compile {
                Callable::Words(compile) => {
                    compile(Spirv::from_bytes(&file).map_err(|it| it.to_string())?.words())
                }
                Callable::Text(_, compile) => compile(&String::from_utf8_lossy(&file)),
            };
            let words = timed(&mut cx.cpu.target, || caught(call));
            let words = words.map_err(Symptom::Panicked)?;
            let words = words.map_err(|refusal| Reason::Refused.because(refusal))?;
            case.shaders.push(Spirv::from_words(words).map_err(garbage)?);
        }
        Ok(case.into())
    }

    fn reads(&self) -> Vec<Form> {
        match self.compile {
            Callable::Words(_) => vec![Form::Spirv],
            Callable::Text(dialect, _) => vec![Form::Text(dialect.into())],
        }
    }

    fn name(&self) -> String {
        self.name.clone()
    }

    fn version(&self) -> String {
        String::new()
    }

    fn exact(&self) -> String {
        self.name.clone()
    }

    fn may_refuse(&self) -> bool {
        true
    }
}
