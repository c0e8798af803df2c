//! One file on one target: what `run` does once and `conform` many times.

use std::num::NonZeroU32;
use std::path::Path;

use warpcheck_compiler::passes::Pipeline;
use warpcheck_harness::conform::Judgement;
use warpcheck_harness::invent::Failing;
use warpcheck_harness::{Artifact, Context, Lowering, Reason, Target, Trial, judge};
use warpcheck_ir::Case;
use warpcheck_ir::launch::Launch;
use warpcheck_ir::spirv::{Spirv, SpirvCase};
use warpcheck_oracle::Options;
use warpcheck_reports::Status as TestStatus;
use warpcheck_script::{ErrorKind, Script};

use crate::commands::fuzz::options::limits;
use crate::exit::{Problem, Status};
use crate::files::{Loaded, Reader};
use crate::lower::Unit;

/// The options that `run` and `conform` share.
#[derive(Debug, clap::Args)]
pub struct Settings {
    /// Where to run: oracle, self, vulkan[:INDEX|NAME|ICD.json], spirv-opt[:FLAGS], naga, tint,
    /// glslang, slang, dxc, cmd:TEMPLATE, or a chain such as 'A => B => vulkan'
    #[arg(long, value_name = "T", default_value = "oracle")]
    target: String,
    /// Send the code through our own compiler first: names with commas, default, random or none
    /// [default: `default` for self]
    #[arg(long, value_name = "LIST")]
    passes: Option<Pipeline>,
    /// Decides what `random` in --passes stands for, and the launch of a file that has none
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// How long one run of a driver or tool may take [default: 10s]
    #[arg(long, value_name = "TIME")]
    timeout: Option<String>,
    /// How much memory one run of a command may use [default: 2048]
    #[arg(long, value_name = "MIB")]
    memory_limit: Option<NonZeroU32>,
    /// The work after which the oracle gives up
    #[arg(long, value_name = "N", default_value_t = Options::DEFAULT_FUEL)]
    fuel: u64,
    /// The oracle's subgroup size [default: the device's, or 32]
    #[arg(long, value_name = "N", value_parser = subgroup_size)]
    subgroup_size: Option<u32>,
    #[command(flatten)]
    reader: Reader,
}

fn subgroup_size(text: &str) -> Result<u32, &'static str> {
    let size = text.parse().ok().filter(|size: &u32| size.is_power_of_two() && *size <= 128);
    size.ok_or("expected a power of two up to 128")
}

pub struct Tester {
    pub target: Target,
    lowering: Option<Lowering>,
    fuel: u64,
    seed: u64,
    reader: Reader,
}

/// What came of one file.
pub struct Tested {
    pub judgement: Judgement,
    /// Its trial, if it could be read.
    pub trial: Option<Trial>,
    /// With what that cost.
    pub context: Context,
}

impl Tested {
    pub fn launch(&self) -> Option<&Launch> {
        Some(self.trial.as_ref()?.artifacts[0].launch())
    }
}

/// Why a file has no judgement from the target.
enum Stop {
    /// Other files can still be run.
    File(Problem),
    All(anyhow::Error),
}

impl<T: Into<Problem>> From<T> for Stop {
    fn from(problem: T) -> Self {
        Self::File(problem.into())
    }
}

impl Settings {
    /// The flags that decide what a test is run as, with their values.
    pub fn deciding(&self) -> [(&'static str, String); 2] {
        let passes = self.passes.as_ref().map(|it| it.with_seed(self.seed).to_string());
        let size = self.subgroup_size.map(|it| it.to_string());
        [("--passes", passes.unwrap_or_default()), ("--subgroup-size", size.unwrap_or_default())]
    }

    pub fn open(self) -> anyhow::Result<Tester> {
        let target = Target::open(
            &self.target.parse()?,
            &limits(self.timeout.as_deref(), self.memory_limit)?,
        )?;
        let passes = self.passes.or_else(|| target.is_self().then(Pipeline::default));
        Ok(Tester {
            lowering: passes.map(|passes| Lowering::with(passes.with_seed(self.seed))),
            target: self.subgroup_size.into_iter().fold(target, Target::with_subgroup_size),
            fuel: self.fuel,
            seed: self.seed,
            reader: self.reader,
        })
    }
}

impl Tester {
    /// Fails only for what would stop any other file too.
    pub fn test(&self, path: &Path) -> anyhow::Result<Tested> {
        let judgement = Judgement::new(TestStatus::Error, "");
        let mut tested = Tested { judgement, trial: None, context: Context::default() };
        tested.context.fuel = self.fuel;
        let result = self.reader.load(path).map_err(Stop::File).and_then(|loaded| match loaded {
            Loaded::Ir(case) => self.test_ir(case, &mut tested),
            Loaded::Spirv(script) => self.test_script(script, path, &mut tested),
        });
        match result {
            Ok(()) => {}
            Err(Stop::All(error)) => return Err(error),
            Err(Stop::File(problem)) => {
                let status = match problem.status {
                    Status::NoVerdict | Status::Skip => TestStatus::Skip,
                    Status::Failed => TestStatus::Fail,
                    Status::Agreed | Status::Invalid => TestStatus::Error,
                };
                tested.judgement = Judgement::new(status, problem);
            }
        }
        Ok(tested)
    }

    fn test_ir(&self, mut case: Case, tested: &mut Tested) -> Result<(), Stop> {
        let bare = case.launch.steps.is_empty() && case.launch.expectations.is_empty();
        if bare {
            case.launch =
                self.invent(&Unit::new(case.module.clone()).emit(self.target.profile())?)?;
        }
        self.judge(case.into(), None, tested)?;
        tested.judgement.notes.extend(bare.then(|| BARE.into()));
        Ok(())
    }

    fn test_script(
        &self,
        mut script: Script,
        path: &Path,
        tested: &mut Tested,
    ) -> Result<(), Stop> {
        let mut notes = Vec::new();
        match script.validate(self.target.profile()) {
            // The oracle is safe to run on anything, so it does without a validator.
            Err(error)
                if matches!(error.kind, ErrorKind::Tool | ErrorKind::Unsupported)
                    && self.target.is_oracle() =>
            {
                notes.push(format!("not validated: {error}"));
            }
            result => result?,
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let shader = script.case.launch.pipelines.is_empty().then_some(&*name);
        let SpirvCase { shaders, launch } = &mut script.case;
        if let (true, Some(module)) = (launch.pipelines.is_empty(), shaders.values().next()) {
            *launch = self.invent(module)?;
            notes.push(BARE.into());
        }
        self.judge(std::mem::take(&mut script.case).into(), shader, tested)?;
        let is_direct = self.target.is_oracle() && self.lowering.is_none();
        if let Some(mut trial) =
            tested.trial.take_if(|_| is_direct && tested.judgement.status == TestStatus::Undefined)
            && let Artifact::Spirv(case) = trial.artifacts.swap_remove(0)
        {
            // Compiled with debug lines, it can say where in the source that is.
            let first = tested.judgement.clone();
            drop(trial);
            script.case = case;
            self.judge(script.with_source_lines(&name).into(), shader, tested)?;
            if tested.judgement.status != TestStatus::Undefined {
                tested.judgement = first;
            }
        }
        tested.judgement.notes.extend(notes);
        Ok(())
    }

    /// A launch that compares values, or that shows a fault which every launch meets.
    fn invent(&self, module: &Spirv) -> Result<Launch, Problem> {
        let launches = crate::launch::invent(module, self.target.profile(), self.seed)?;
        let no_verdict =
            |why: String| Problem::new(Status::NoVerdict, format!("{why}\nnote: {BARE}"));
        match launches.failing().filter(|_| launches.has_output()) {
            Some(Failing::Unfit(it)) => Err(no_verdict(format!("{} {}", Failing::UNFIT, it.fault))),
            Some(Failing::Obscure(why))
                if why.reason != Reason::Invalid && !self.target.only_compiles() =>
            {
                Err(no_verdict(why.detail))
            }
            _ => Ok(launches.best()),
        }
    }

    /// `shader` is the name of a program that is no test, but a shader as it is shipped.
    fn judge(
        &self,
        program: Artifact,
        shader: Option<&str>,
        tested: &mut Tested,
    ) -> Result<(), Stop> {
        let mut route = self.target.route(program.form(), self.lowering.as_ref());
        route.shader = shader.map(Into::into);
        let trial =
            judge(&route, program, &mut tested.context).map_err(|it| Stop::All(it.into()))?;
        tested.judgement = Judgement::of(tested.trial.insert(trial), &route);
        Ok(())
    }
}

const BARE: &str = "the file has no launch, so one was invented; `warpcheck compile FILE -o test.amber` writes it for you to edit";
