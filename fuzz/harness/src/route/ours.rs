//! Our own compiler as stages: the SPIR-V reader, the passes, the back end and the AIR writer.

use std::sync::Arc;

use warpcheck_compiler::air;
use warpcheck_compiler::back::{self, Style};
use warpcheck_compiler::front::spirv::{self, ImportError};
use warpcheck_compiler::passes::{self, Pipeline};
use warpcheck_compiler::source::Syntax;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::launch::{Launch, ShaderId};
use warpcheck_ir::spirv::{Spirv, SpirvCase};
use warpcheck_ir::{Case, Module, Verified, verify};

use super::Route;
use super::artifact::{Artifact, Form, Language, Text, Trail};
use super::compiler::{Compiler, Step};
use crate::judge::{Context, Reason, Stage, Stop, Symptom};
use crate::meter::{caught, timed};

/// How our compiler turns a program into SPIR-V or text.
#[derive(Clone, Debug)]
pub struct Lowering {
    /// The passes that it goes through.
    pub passes: Pipeline,
    /// How the back end writes it.
    pub style: Style,
    /// How it is written for a tool that reads a shading language.
    pub syntax: Syntax,
}

impl Default for Lowering {
    /// No passes, and the default style.
    fn default() -> Self {
        Self::with(Pipeline::none())
    }
}

impl Lowering {
    /// `passes`, and the default style.
    pub fn with(passes: Pipeline) -> Self {
        Self { passes, style: Style::default(), syntax: Syntax::default() }
    }

    /// No passes, and a style that keeps the version of `words`.
    fn like(words: &Spirv) -> Self {
        let mut lowering = Self::default();
        lowering.style.version = words.version();
        lowering
    }

    pub(crate) fn steps(&self) -> Vec<Step> {
        let passes = (!self.passes.passes().is_empty()).then(|| Passes(self.passes.clone()));
        let passes = passes.map(|it| Arc::new(it) as Step);
        passes.into_iter().chain([Arc::new(BackEnd(self.style.clone())) as Step]).collect()
    }

    /// `case` in SPIR-V, unless a stage fails.
    pub(crate) fn emit(&self, case: &Case, device: &DeviceProfile) -> Option<SpirvCase> {
        let module = optimised(&case.module, &self.passes, &mut Context::default()).ok()?;
        Some(SpirvCase::new(emitted(&module, &self.style, device).ok()?, case.launch.clone()))
    }
}

/// The modules of `case` in the IR, each with what writes it back, and the launch for them. Sizes may
/// depend on specialisation, so a shader is read once for each way in which pipelines specialise it.
pub fn import(case: &SpirvCase) -> Result<(Vec<(Module, Lowering)>, Launch), ImportError> {
    let read = |words, options| Ok((spirv::import(words, &options)?, Lowering::like(words)));
    let mut launch = case.launch.clone();
    if launch.pipelines.is_empty() {
        let modules = case.shaders.values().map(|words| read(words, spirv::Options::default()));
        return Ok((modules.collect::<Result<_, _>>()?, launch));
    }
    let (mut modules, mut keys) = (Vec::new(), Vec::new());
    for pipeline in launch.pipelines.values_mut() {
        let key = (pipeline.shader, pipeline.entry.clone(), pipeline.specialization.clone());
        let index = keys.iter().position(|known| *known == key).unwrap_or(keys.len());
        if index == keys.len() {
            modules.push(read(&case.shaders[key.0], spirv::Options::for_pipeline(pipeline))?);
            keys.push(key);
        }
        pipeline.shader = ShaderId::from_u32(index as u32);
    }
    Ok((modules, launch))
}

/// A case of one SPIR-V module in the IR, and what writes it back in the same version.
pub fn import_one(case: &SpirvCase) -> Result<(Case, Lowering), crate::Error> {
    let (mut pipelines, launch) = (case.launch.pipelines.values(), case.launch.clone());
    let (Some(pipeline), 1) = (pipelines.next(), case.shaders.len()) else {
        return Err(crate::Error::Setup("only a script with one shader can become IR".into()));
    };
    let options = match pipelines.next() {
        None => spirv::Options::for_pipeline(pipeline),
        Some(_) => spirv::Options::default(),
    };
    let words = &case.shaders[pipeline.shader];
    let module = spirv::import(words, &options);
    let module = module.map_err(|error| crate::Error::Invalid(error.to_string()))?;
    Ok((Case { module, launch }, Lowering::like(words)))
}

pub(super) fn guarded<T>(work: impl FnOnce() -> T) -> Result<T, Stop> {
    caught(work).map_err(|panic| Symptom::Panicked(panic).into())
}

fn invalid(problem: impl ToString) -> Stop {
    Symptom::Invalid(problem.to_string()).into()
}

pub(super) fn verified(module: &Module) -> Result<Verified<'_>, Stop> {
    verify(module).map_err(invalid)
}

fn optimised(module: &Module, passes: &Pipeline, cx: &mut Context) -> Result<Module, Stop> {
    let mut module = module.clone();
    match timed(&mut cx.cpu.compile, || guarded(|| passes.run(&mut module)))? {
        Ok(report) => cx.changed.extend(report.changed()),
        Err(passes::Error::Broken { errors, .. }) => return Err(invalid(errors)),
        Err(error) => return Err(Reason::Unsupported.because(error).into()),
    }
    Ok(module)
}

fn emitted(module: &Module, style: &Style, device: &DeviceProfile) -> Result<Spirv, Stop> {
    let module = verified(module)?;
    guarded(|| back::emit(module, style, device))?.map_err(|error| match error.is_unsupported() {
        true => Reason::Unsupported.because(error).into(),
        false => invalid(error),
    })
}

const CHECKED: &str = "the judge has seen the form on the trail";

struct Passes(Pipeline);

impl Compiler for Passes {
    fn stage(&self) -> Stage {
        Stage::Pass(None)
    }

    fn compile(&self, trail: Trail<'_>, _: &Route, cx: &mut Context) -> Result<Artifact, Stop> {
        let Case { module, launch } = trail.ir().expect(CHECKED);
        Ok(Case { module: optimised(module, &self.0, cx)?, launch: launch.clone() }.into())
    }

    fn reads(&self) -> Vec<Form> {
        vec![Form::Ir]
    }

    fn exact(&self) -> String {
        self.parts().join(",")
    }

    fn parts(&self) -> Vec<String> {
        self.0.passes().iter().map(|pass| pass.name().into()).collect()
    }

    fn select(&self, indices: &[usize]) -> Option<Step> {
        let passes = self.0.passes();
        Some(Arc::new(Self(indices.iter().map(|&index| passes[index]).collect())))
    }

    fn stage_of(&self, part: usize) -> Stage {
        Stage::Pass(self.0.passes().get(part).copied())
    }

    fn record(&self, lowering: &mut Lowering) {
        lowering.passes = self.0.passes().into_iter().collect();
    }
}

struct BackEnd(Style);

impl Compiler for BackEnd {
    fn stage(&self) -> Stage {
        Stage::BackEnd
    }

    fn compile(&self, trail: Trail<'_>, route: &Route, cx: &mut Context) -> Result<Artifact, Stop> {
        let Case { module, launch } = trail.ir().expect(CHECKED);
        let mut style = self.0.clone();
        // The user's names stay in every form of a shader.
        style.debug |= route.shader.is_some();
        let words = timed(&mut cx.cpu.compile, || emitted(module, &style, route.device()))?;
        Ok(SpirvCase::new(words, launch.clone()).into())
    }

    fn reads(&self) -> Vec<Form> {
        vec![Form::Ir]
    }

    fn exact(&self) -> String {
        self.0.to_string()
    }

    fn simpler(&self) -> Vec<Step> {
        let plain = Some(Style::default()).filter(|plain| *plain != self.0);
        let styles = plain.into_iter().chain(self.0.simplifications());
        styles.map(|style| Arc::new(Self(style)) as Step).collect()
    }

    fn record(&self, lowering: &mut Lowering) {
        lowering.style = self.0.clone();
    }
}

/// Reads every module of a SPIR-V case, runs these passes on it, and writes it again.
pub(super) struct Recompile(pub Pipeline);

impl Compiler for Recompile {
    fn stage(&self) -> Stage {
        Stage::RoundTrip
    }

    fn compile(&self, trail: Trail<'_>, route: &Route, cx: &mut Context) -> Result<Artifact, Stop> {
        let case = trail.spirv().expect(CHECKED);
        let (modules, launch) = timed(&mut cx.cpu.compile, || guarded(|| import(case)))?.map_err(
            |error| match error.is_unsupported() {
                true => Reason::Unsupported.because(error),
                false => Reason::Invalid.because(error),
            },
        )?;
        let shaders = modules.iter().map(|(module, lowering)| {
            let module = optimised(module, &self.0, cx)?;
            timed(&mut cx.cpu.compile, || emitted(&module, &lowering.style, route.device()))
        });
        Ok(SpirvCase { shaders: shaders.collect::<Result<_, _>>()?, launch }.into())
    }

    fn reads(&self) -> Vec<Form> {
        vec![Form::Spirv]
    }

    fn exact(&self) -> String {
        self.0.to_string()
    }

    fn record(&self, lowering: &mut Lowering) {
        lowering.passes = self.0.passes().into_iter().collect();
    }
}

/// Reads a SPIR-V case of one module, for a stage that needs IR.
pub(super) struct Import;

impl Compiler for Import {
    fn stage(&self) -> Stage {
        Stage::RoundTrip
    }

    fn compile(&self, trail: Trail<'_>, _: &Route, cx: &mut Context) -> Result<Artifact, Stop> {
        let case = trail.spirv().expect(CHECKED);
        let read = timed(&mut cx.cpu.compile, || guarded(|| import_one(case)))?;
        Ok(read.map_err(|error| Reason::Unsupported.because(error))?.0.into())
    }

    fn reads(&self) -> Vec<Form> {
        vec![Form::Spirv]
    }

    fn exact(&self) -> String {
        "import".into()
    }
}

pub(super) struct AirWriter;

impl Compiler for AirWriter {
    fn stage(&self) -> Stage {
        Stage::Writer
    }

    fn compile(&self, trail: Trail<'_>, _: &Route, cx: &mut Context) -> Result<Artifact, Stop> {
        let Case { module, launch } = trail.ir().expect(CHECKED);
        // The text states no size. Whether the tool chose the case's own is seen from its output.
        let mut module = module.clone();
        module.entry_points.iter_mut().for_each(|it| it.workgroup_size = air::WORKGROUP_SIZE);
        let module = verified(&module)?;
        let text = timed(&mut cx.cpu.compile, || guarded(|| air::write(module)))?;
        let sources = vec![text.map_err(|error| Reason::Unsupported.because(error))?.into()];
        Ok(Artifact::Text(Text { language: Language::Air, sources, launch: launch.clone() }))
    }

    fn reads(&self) -> Vec<Form> {
        vec![Form::Ir]
    }

    fn exact(&self) -> String {
        "air".into()
    }
}

/// What some stage of ours that is no [`Compiler`] has made of a case already.
pub(super) struct Supplied(pub Artifact);

impl Compiler for Supplied {
    fn stage(&self) -> Stage {
        Stage::RoundTrip
    }

    fn compile(&self, _: Trail<'_>, _: &Route, _: &mut Context) -> Result<Artifact, Stop> {
        self.0.as_ir().map(|case| verified(&case.module)).transpose()?;
        Ok(self.0.clone())
    }

    fn reads(&self) -> Vec<Form> {
        Vec::new()
    }

    fn exact(&self) -> String {
        format!("{:016x}", self.0.fingerprint())
    }
}
