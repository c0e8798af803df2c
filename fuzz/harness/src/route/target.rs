//! What a user names with `--target`, opened, and the route that a case takes through it.

use std::sync::Arc;

use warpcheck_compiler::source::Dialect;
use warpcheck_gpu_runner::environment::Variables;
use warpcheck_gpu_runner::{Times, WorkerConfig};
use warpcheck_ir::device::DeviceProfile;
use warpcheck_reports::TargetInfo;

use super::artifact::{Artifact, Form, Language};
use super::compiler::Step;
use super::driver::Driver;
use super::executor::{Executor, Test};
use super::identity::Identity;
use super::ours::{AirWriter, Import, Lowering, Recompile, Supplied};
use super::spec::{End, TargetSpec, ToolSpec};
use super::spirv_opt::SpirvOpt;
use super::tool::{Callable, CompileFn, FrontEndFn, Function, Tool};
use super::{Route, RunLimits, SourceWriter, nudge, validate};
use crate::error::{Error, Result};
use crate::judge::{Context, Verdict, judge};

/// Tools and a driver that are ready to run cases. It is cheap to clone.
#[derive(Clone)]
pub struct Target {
    /// Its own stages, without ours before them.
    pub(crate) stages: Route,
    is_self: bool,
}

/// How a target's driver is started.
#[derive(Clone, Debug, Default)]
pub struct DriverSetup {
    /// Variables besides those of this process.
    pub environment: Variables,
    /// It runs cases in this process, for a debugger. No other thread may read the environment meanwhile.
    pub in_process: bool,
}

impl Target {
    /// Starts the driver, and looks for the tools.
    pub fn open(spec: &TargetSpec, limits: &RunLimits) -> Result<Self> {
        Self::open_with(spec, limits, &DriverSetup::default())
    }

    /// The same, with another `setup` for the driver.
    pub fn open_with(spec: &TargetSpec, limits: &RunLimits, setup: &DriverSetup) -> Result<Self> {
        let executor = match &spec.end {
            End::Oracle | End::Own => Executor::Oracle,
            End::Vulkan(selector, reach) => {
                let mut config = WorkerConfig::new(selector.clone());
                (config.reach, config.in_process) = (*reach, setup.in_process);
                config.validation |= limits.validation_layer;
                config.env.extend(setup.environment.clone());
                Executor::Driver(Arc::new(Driver::start(config)?))
            }
            End::Test(template) => {
                warpcheck_process::adopt_orphans();
                Executor::Test(Arc::new(Test::open(template.clone())?))
            }
        };
        let mut tools = Vec::<Step>::new();
        for tool in &spec.tools {
            let position = tools.len();
            match tool.clone() {
                ToolSpec::Named(front_end) => tools.extend(front_end.open(position)?),
                ToolSpec::SpirvOpt(flags) => tools.push(Arc::new(SpirvOpt::open(position, flags)?)),
                ToolSpec::Command(text, template) => {
                    warpcheck_process::adopt_orphans();
                    let identity = Identity::of(&template)?;
                    tools.push(Arc::new(Tool { position, text, identity, template }));
                }
            }
        }
        let target = Self::new(spec.to_string(), tools, executor, *limits)?;
        Ok(Self { is_self: matches!(spec.end, End::Own), ..target })
    }

    /// A compiler in this process. It has no limit on time or memory; a panic is a crash.
    pub fn from_function(name: &str, compile: Arc<CompileFn>) -> Result<Self> {
        Self::in_process(name, Callable::Words(compile))
    }

    /// The same for a compiler of text in `dialect`.
    pub fn from_front_end(name: &str, dialect: Dialect, compile: Arc<FrontEndFn>) -> Result<Self> {
        Self::in_process(name, Callable::Text(dialect, compile))
    }

    fn in_process(name: &str, compile: Callable) -> Result<Self> {
        let function = Arc::new(Function { name: name.into(), compile });
        Self::new(name.into(), vec![function], Executor::Oracle, RunLimits::default())
    }

    fn new(name: String, tools: Vec<Step>, executor: Executor, limits: RunLimits) -> Result<Self> {
        let versions =
            tools.iter().map(|it| it.version()).chain(executor.identity().map(|it| it.1));
        let version = versions.reduce(|all, next| format!("{all}, then {next}"));
        if version.is_some() {
            validate::version()?;
        }
        let mut info = TargetInfo::default();
        info.name = name;
        info.version = version.unwrap_or(format!("warpcheck {}", env!("CARGO_PKG_VERSION")));
        let device = match &executor {
            Executor::Driver(driver) => driver.device.profile.clone(),
            Executor::Oracle | Executor::Test(_) => DeviceProfile::full(),
        };
        let stages = Route {
            compilers: tools,
            executor,
            limits,
            times: Times::each(limits.time),
            is_alone: false,
            is_fresh: false,
            shader: None,
            info: Arc::new(info),
            device: Arc::new(device),
            validators: Arc::default(),
            other_sides: Arc::default(),
        };
        Ok(Self { stages, is_self: false })
    }

    /// The route of a property: a case has become `made`, which is then perhaps lowered, and run on the oracle.
    pub(crate) fn after(
        made: Artifact,
        lowering: Option<&Lowering>,
        device: &DeviceProfile,
    ) -> Result<Route> {
        let own =
            Self::new("self".into(), Vec::new(), Executor::Oracle, RunLimits::default())?.stages;
        let steps = [Arc::new(Supplied(made)) as Step]
            .into_iter()
            .chain(lowering.into_iter().flat_map(Lowering::steps));
        Ok(Route { compilers: steps.collect(), device: Arc::new(device.clone()), ..own })
    }

    /// The same target, for an oracle with subgroups of this size.
    #[must_use]
    pub fn with_subgroup_size(mut self, size: u32) -> Self {
        self.stages.device = Arc::new(self.profile().clone().with_subgroup_size(size));
        self
    }

    /// `targets` and then their `baseline`, each of which has its failures tried on the other side.
    pub(crate) fn against(targets: &[Self], baseline: &Self) -> Result<Vec<Self>> {
        baseline.check_usable()?;
        let facing = |target: &Self, others: &[Self], is_baseline| {
            let mut stages = Route { other_sides: others.into(), ..target.stages.clone() };
            Arc::make_mut(&mut stages.info).is_baseline = is_baseline;
            Self { stages, is_self: target.is_self }
        };
        let changed =
            targets.iter().map(|target| facing(target, std::slice::from_ref(baseline), false));
        Ok(changed.chain([facing(baseline, targets, true)]).collect())
    }

    /// A baseline that keeps dying on a single store is broken, and its crashes would excuse any other.
    fn check_usable(&self) -> Result<()> {
        let (route, mut last) = (self.route(Form::Spirv, None), None);
        let Some(case) = nudge::case(self.profile()) else { return Ok(()) };
        for _ in 0..3 {
            match judge(&route, Artifact::from(case.clone()), &mut Context::default())?.verdict {
                Verdict::Failed(failure) if failure.symptom.mismatch().is_none() => {
                    last = Some(failure)
                }
                _ => return Ok(()),
            }
        }
        let (name, how) =
            (&self.info().name, last.map(|it| it.symptom.to_string()).unwrap_or_default());
        Err(Error::Setup(format!(
            "the baseline `{name}` fails on a shader that only stores a constant: {how}"
        )))
    }

    /// Its name and version.
    pub fn info(&self) -> &TargetInfo {
        self.stages.info()
    }

    /// What it can run.
    pub fn profile(&self) -> &DeviceProfile {
        self.stages.device()
    }

    /// Whether it is the oracle alone, which takes IR as it is.
    pub fn is_oracle(&self) -> bool {
        self.stages.is_ours() && !self.is_self
    }

    /// Whether it ends in a driver that creates pipelines and runs nothing.
    pub fn only_compiles(&self) -> bool {
        self.stages.only_compiles()
    }

    /// Whether it ends in a driver.
    pub(crate) fn has_driver(&self) -> bool {
        self.stages.has_driver()
    }

    /// Whether it is our own compiler.
    pub fn is_self(&self) -> bool {
        self.is_self
    }

    /// The route for a case in `form`. With a `lowering`, even SPIR-V goes through our compiler, and
    /// even for the oracle.
    pub fn route(&self, form: Form, lowering: Option<&Lowering>) -> Route {
        let mut steps: Vec<Step> = match (form, lowering) {
            (Form::Ir, Some(lowering)) => lowering.steps(),
            (Form::Ir, None) if !self.is_oracle() => Lowering::default().steps(),
            (Form::Spirv, Some(lowering)) => vec![Arc::new(Recompile(lowering.passes.clone()))],
            _ => Vec::new(),
        };
        if let Some(language) = self.language() {
            steps.extend((form == Form::Spirv).then(|| Arc::new(Import) as Step));
            let syntax = lowering.map(|it| it.syntax.clone()).unwrap_or_default();
            steps.push(match language.dialect() {
                Some(dialect) => Arc::new(SourceWriter { dialect, syntax, kept: None }),
                None => Arc::new(AirWriter),
            });
        }
        steps.extend(self.stages.compilers.iter().cloned());
        Route { compilers: steps, ..self.stages.clone() }
    }

    /// The text that its first tool reads.
    pub fn language(&self) -> Option<Language> {
        self.stages.compilers.first()?.reads().into_iter().find_map(Form::language)
    }

    /// Whether it runs cases on a GPU.
    pub(crate) fn is_gpu(&self) -> bool {
        matches!(&self.stages.executor, Executor::Driver(driver) if driver.is_gpu())
    }

    /// If it runs cases on a GPU, keeps that to so many `workers`, and says so.
    pub(crate) fn limit_gpu_workers(&self, workers: usize) -> bool {
        let Executor::Driver(driver) = &self.stages.executor else { return false };
        driver.is_gpu() && {
            driver.limit(workers);
            true
        }
    }
}
