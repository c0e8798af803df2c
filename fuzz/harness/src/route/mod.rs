//! The way of a case through a target: compilers, each reading what those before it wrote, and then an
//! executor. Only [`judge`](crate::judge) sends a case along it.

mod artifact;
mod compiler;
mod driver;
mod executor;
pub(crate) mod front_ends;
mod identity;
mod nudge;
mod ours;
mod spec;
mod spirv_opt;
mod target;
mod template;
mod tool;
pub(crate) mod validate;
mod writer;

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use warpcheck_compiler::source::Dialect;
use warpcheck_gpu_runner::Times;
use warpcheck_ir::device::DeviceProfile;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_process::Limits;
use warpcheck_reports::TargetInfo;

pub use self::artifact::{Artifact, Form, Language, Text};
pub(crate) use self::artifact::{Trail, instructions};
#[cfg(test)]
pub(crate) use self::compiler::Compiler;
pub(crate) use self::compiler::{Choice, Step};
pub(crate) use self::executor::Executor;
use self::front_ends::FrontEnd;
pub use self::front_ends::lacked_by_any;
pub use self::ours::{Lowering, import, import_one};
pub use self::spec::{SpecError, TargetSpec};
pub use self::spirv_opt::{PASSES as SPIRV_OPT_PASSES, PREPARATION as SPIRV_OPT_PREPARATION};
pub use self::target::{DriverSetup, Target};
pub use self::tool::{CompileFn, FrontEndFn};
pub(crate) use self::writer::SourceWriter;
use crate::error::Result;
use crate::judge::{Context, Stage, Stop};

/// What one run of a target may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RunLimits {
    /// Time by the clock, less that spent waiting for a free core.
    pub time: Duration,
    /// Resident bytes of a command and its descendants together.
    pub memory: u64,
    /// Bytes that a command may print, and the size of any file that it writes.
    pub output: u64,
    /// Drivers run under the Khronos validation layer, and a message from it fails the case.
    pub validation_layer: bool,
}

impl Default for RunLimits {
    fn default() -> Self {
        let Limits { time, memory, output } = Limits::default();
        Self { time, memory, output, validation_layer: false }
    }
}

/// Stages with all their settings. It is cheap to clone, and may be used from many threads.
#[derive(Clone)]
pub struct Route {
    pub(crate) compilers: Vec<Step>,
    pub(crate) executor: Executor,
    /// Those that the user set.
    pub(crate) limits: RunLimits,
    /// The time for each stage on this route, which may be less or more than the user's limit.
    pub(crate) times: Times,
    /// No other case may be on the GPU meanwhile.
    pub(crate) is_alone: bool,
    /// Each case gets a driver process of its own.
    is_fresh: bool,
    /// The user's shader that cases on it are made from.
    pub shader: Option<Arc<str>>,
    info: Arc<TargetInfo>,
    device: Arc<DeviceProfile>,
    validators: Arc<validate::Residents>,
    /// The baseline of a changed target, or the changed targets of a baseline.
    other_sides: Arc<[Target]>,
}

impl Route {
    /// The name and version of the target that it goes through.
    pub fn info(&self) -> &TargetInfo {
        &self.info
    }

    /// What it can run.
    pub fn device(&self) -> &DeviceProfile {
        &self.device
    }

    /// The text of `--target` for exactly its tools and driver, drawn flags included.
    pub fn exact_name(&self) -> String {
        let stages: Vec<_> =
            self.tools().map(|it| it.exact()).chain(self.executor.exact()).collect();
        if stages.is_empty() { self.info.name.clone() } else { stages.join(spec::THEN) }
    }

    /// The settings of our own compiler on it.
    pub fn lowering(&self) -> Lowering {
        let mut lowering = Lowering::default();
        self.compilers.iter().for_each(|compiler| compiler.record(&mut lowering));
        lowering
    }

    /// The index of our writer of a shading language, and that language.
    pub(crate) fn source(&self) -> Option<(usize, Dialect)> {
        self.compilers.iter().enumerate().find_map(|(index, it)| Some((index, it.dialect()?)))
    }

    /// The known compilers of `dialect` among its tools, each with its place in the chain.
    pub(crate) fn front_ends(&self, dialect: Dialect) -> Vec<(usize, &'static FrontEnd)> {
        let known = |(position, tool): (usize, &Step)| {
            Some((position, FrontEnd::run_by(&tool.name(), dialect.into())?))
        };
        self.tools().enumerate().filter_map(known).collect()
    }

    /// What those are known to lack, as names to avoid.
    pub(crate) fn lacks(&self, dialect: Dialect) -> Vec<&'static str> {
        self.front_ends(dialect)
            .into_iter()
            .flat_map(|(position, it)| it.lacks(position == 0))
            .collect()
    }

    /// What does not survive the texts that its tools hand one another, as names to avoid.
    pub(crate) fn lost_between_tools(&self) -> impl Iterator<Item = &'static str> {
        let later = self.tools().skip(1);
        let texts = later.filter_map(|tool| Some((tool.name(), tool.reads().last()?.language()?)));
        texts.flat_map(|(name, language)| {
            // HLSL's registers do not say where Vulkan binds push constants, samplers or the formats of images.
            let unbound = ["push", "image"].into_iter().filter(move |_| language == Language::Hlsl);
            let lacking =
                FrontEnd::run_by(&name, language).into_iter().flat_map(|it| it.lacks(false));
            ["dispatches"].into_iter().chain(unbound).chain(lacking)
        })
    }

    /// The same up to the stage at `index`, and then the front end that `steps` are, and the oracle.
    pub(crate) fn through(&self, index: usize, steps: &[Step]) -> Self {
        let compilers = self.compilers[..index].iter().chain(steps).cloned().collect();
        Self { compilers, executor: Executor::Oracle, ..self.unhurried() }
    }

    /// The compilers under test.
    pub(crate) fn tools(&self) -> impl Iterator<Item = &Step> {
        self.compilers.iter().filter(|compiler| !compiler.stage().is_ours())
    }

    /// The index of the first stage that is not ours. The executor's is one past the last compiler's.
    pub(crate) fn first_of_target(&self) -> usize {
        self.compilers.iter().take_while(|compiler| compiler.stage().is_ours()).count()
    }

    /// Whether nothing but warpcheck is on it.
    pub(crate) fn is_ours(&self) -> bool {
        self.tools().next().is_none() && matches!(self.executor, Executor::Oracle)
    }

    /// Whether the oracle gets a case as it is.
    pub fn is_bare(&self) -> bool {
        self.compilers.is_empty() && matches!(self.executor, Executor::Oracle)
    }

    /// Whether it ends in a driver that runs nothing.
    pub(crate) fn only_compiles(&self) -> bool {
        matches!(&self.executor, Executor::Driver(driver) if driver.only_compiles())
    }

    pub(crate) fn has_driver(&self) -> bool {
        matches!(self.executor, Executor::Driver(_))
    }

    pub(crate) fn is_baseline(&self) -> bool {
        self.info.is_baseline
    }

    /// The routes of a case in `form` on the other side of a change, with the settings of this one.
    pub(crate) fn other_sides(&self, form: Form) -> impl Iterator<Item = Self> {
        self.other_sides.iter().map(move |other| {
            let lowering = (form == Form::Ir).then(|| self.lowering());
            let flags = |position| {
                let own = self.tools().find(|tool| tool.stage() == Stage::Tool(position));
                Some(own.and_then(|tool| tool.flags()).map_or(Choice::Seed(0), Choice::Flags))
            };
            other.route(form, lowering.as_ref()).settled(flags).within(self.times)
        })
    }

    /// Whether its target has several stages.
    pub(crate) fn is_chain(&self) -> bool {
        self.tools().count() + usize::from(!matches!(self.executor, Executor::Oracle)) > 1
    }

    pub(crate) fn stage(&self, index: usize) -> Stage {
        self.compilers.get(index).map_or(Stage::Executor, |compiler| compiler.stage())
    }

    /// The name and version of the stage at `index`.
    pub(crate) fn identity(&self, index: usize) -> (String, String) {
        let compiler = self.compilers.get(index).map(|it| (it.name(), it.version()));
        let oracle = || ("oracle".into(), self.info.version.clone());
        compiler.or_else(|| self.executor.identity()).unwrap_or_else(oracle)
    }

    /// The same with `steps` in place of the compiler at `index`.
    pub(crate) fn with(&self, index: usize, steps: impl IntoIterator<Item = Step>) -> Self {
        let mut route = self.clone();
        route.compilers.splice(index..=index, steps);
        route
    }

    /// The stages from `index` on.
    pub(crate) fn tail(&self, index: usize) -> Self {
        Self { compilers: self.compilers[index..].into(), ..self.clone() }
    }

    /// The same with whatever a tool leaves open settled by the choice for its place in the chain.
    pub(crate) fn settled<'a>(mut self, choice: impl Fn(usize) -> Option<Choice<'a>>) -> Self {
        for compiler in &mut self.compilers {
            let Stage::Tool(position) = compiler.stage() else { continue };
            if let Some(settled) = choice(position).and_then(|choice| compiler.settled(choice)) {
                *compiler = settled;
            }
        }
        self
    }

    /// The same with the oracle in place of all that follows its first `count` compilers.
    pub(crate) fn head(&self, count: usize) -> Self {
        Self {
            compilers: self.compilers[..count].into(),
            executor: Executor::Oracle,
            ..self.clone()
        }
    }

    pub(crate) fn within(&self, times: Times) -> Self {
        Self { times, ..self.clone() }
    }

    /// The same with the user's time limit.
    pub(crate) fn unhurried(&self) -> Self {
        self.within(Times::each(self.limits.time))
    }

    /// The same with the time that tells a hang from a slow run. Drivers get more, since some take very long
    /// to compile a large shader.
    pub(crate) fn patient(&self, stage: Stage) -> Self {
        let Self { limits: RunLimits { time, .. }, .. } = *self;
        let compiling = time * if stage == Stage::Executor { 6 } else { 2 };
        self.within(Times { compiling, running: 2 * time })
    }

    /// The same with a new process for each case, if `stage` is a driver.
    pub(crate) fn fresh(&self, stage: Stage) -> Option<Self> {
        let is_driver = stage == Stage::Executor && matches!(self.executor, Executor::Driver(_));
        is_driver.then(|| Self { is_fresh: true, ..self.clone() })
    }

    /// The same with LLVM's optimiser off, if it ends in lavapipe.
    pub(crate) fn without_llvm_optimiser(&self) -> Result<Option<Self>> {
        let Executor::Driver(driver) = &self.executor else { return Ok(None) };
        let executor = driver.without_llvm_optimiser()?.map(|it| Executor::Driver(Arc::new(it)));
        Ok(executor.map(|executor| Self { executor, ..self.clone() }))
    }

    /// Validates `case` for the device. Our own targets do without a validator that is missing or too old.
    pub(crate) fn validate(&self, case: &SpirvCase, cx: &mut Context) -> Result<(), Stop> {
        if self.is_ours() && validate::version().is_err() {
            return Ok(());
        }
        match validate::validate(case, &self.device, &self.validators, cx) {
            Err(Stop::NoVerdict(_)) if self.is_ours() => Ok(()),
            other => other,
        }
    }

    fn process_limits(&self) -> Limits {
        Limits {
            time: self.times.compiling,
            memory: self.limits.memory,
            output: self.limits.output,
        }
    }
}
