//! One file on one target: what `run` does once and `conform` many times.

use std::num::NonZeroU32;
use std::path::Path;

use warpcheck_compiler::passes::{Pipeline, Report};
use warpcheck_harness::Target;
use warpcheck_harness::conform::{Judgement, Test, Written};
use warpcheck_ir::launch::Launch;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{Case, verify};
use warpcheck_oracle::Options;
use warpcheck_reports::{CpuSeconds, Status as TestStatus};
use warpcheck_script::{ErrorKind, Script, default_launch};

use crate::commands::fuzz::options::limits;
use crate::exit::{Problem, Status};
use crate::files::{Loaded, Reader};
use crate::lower::{self, Unit};

/// The options that `run` and `conform` share.
#[derive(Debug, clap::Args)]
pub struct Settings {
    /// Where to run: oracle, self, vulkan[:INDEX|NAME|ICD.json], spirv-opt[:FLAGS] or cmd:TEMPLATE
    #[arg(long, value_name = "T", default_value = "oracle")]
    target: String,
    /// Send the code through our own compiler first: names with commas, default, random or none
    /// [default: `default` for self]
    #[arg(long, value_name = "LIST")]
    passes: Option<Pipeline>,
    /// What `random` in --passes stands for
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
    passes: Option<Pipeline>,
    options: Options,
    reader: Reader,
}

/// What came of one file.
pub struct Tested {
    pub judgement: Judgement,
    /// Its launch, if it could be read.
    pub launch: Launch,
    pub passes: Report,
    pub cpu: CpuSeconds,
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
        let device = target.profile().clone();
        let device =
            self.subgroup_size.map_or(device.clone(), |size| device.with_subgroup_size(size));
        Ok(Tester {
            passes: passes.map(|passes| passes.with_seed(self.seed)),
            options: Options::new(&device).fuel(self.fuel),
            target,
            reader: self.reader,
        })
    }
}

impl Tester {
    /// Fails only for what would stop any other file too.
    pub fn test(&self, path: &Path) -> anyhow::Result<Tested> {
        let mut tested = Tested {
            judgement: Judgement::new(TestStatus::Error, ""),
            launch: Launch::default(),
            passes: Report::default(),
            cpu: CpuSeconds::default(),
        };
        let result = self.reader.load(path).map_err(Stop::File).and_then(|loaded| match loaded {
            Loaded::Ir(case) => self.test_ir(case, &mut tested),
            Loaded::Spirv(script) => self.test_script(script, path, &mut tested),
        });
        match result {
            Ok(()) => {}
            Err(Stop::All(error)) => return Err(error),
            Err(Stop::File(problem)) => {
                let status = match problem.status {
                    Status::NoVerdict => TestStatus::Skip,
                    Status::Failed => TestStatus::Fail,
                    Status::Agreed | Status::Invalid => TestStatus::Error,
                };
                tested.judgement = Judgement::new(status, problem);
            }
        }
        Ok(tested)
    }

    fn test_ir(&self, Case { module, mut launch }: Case, tested: &mut Tested) -> Result<(), Stop> {
        let (unit, bare) =
            (Unit::new(module.clone()), launch.steps.is_empty() && launch.expectations.is_empty());
        if bare {
            launch = default_launch(&unit.emit(self.target.profile())?)?;
        }
        let wanted = self.passes.is_some() || !self.target.is_oracle();
        let compiled =
            wanted.then(|| self.compile(vec![unit], launch.clone(), tested)).transpose()?;
        let written = Written::Ir(verify(&module).map_err(Problem::invalid)?, &launch);
        tested.judgement = self.judge(written, compiled.as_ref(), tested)?;
        tested.judgement.notes.extend(bare.then(|| BARE.into()));
        tested.launch = launch;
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
        let SpirvCase { shaders, launch } = &mut script.case;
        if let (true, Some(module)) = (launch.pipelines.is_empty(), shaders.values().next()) {
            *launch = default_launch(module)?;
            notes.push(BARE.into());
        }
        let compile = |_| {
            lower::import(&script.case)
                .and_then(|(units, launch)| self.compile(units, launch, tested))
        };
        let compiled = self.passes.as_ref().map(compile).transpose()?;
        tested.judgement = self.judge(Written::Spirv(&script.case), compiled.as_ref(), tested)?;
        if tested.judgement.status == TestStatus::Undefined
            && self.target.is_oracle()
            && compiled.is_none()
        {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let again =
                self.judge(Written::Spirv(&script.with_source_lines(&name)), None, tested)?;
            if again.status == TestStatus::Undefined {
                tested.judgement = again;
            }
        }
        tested.judgement.notes.extend(notes);
        tested.launch = script.case.launch;
        Ok(())
    }

    fn compile(
        &self,
        mut units: Vec<Unit>,
        launch: Launch,
        tested: &mut Tested,
    ) -> Result<SpirvCase, Problem> {
        if let Some(passes) = &self.passes {
            for unit in &mut units {
                tested.passes.merge(&passes.run(&mut unit.module)?);
            }
        }
        lower::emit(&units, launch, self.target.profile())
    }

    fn judge(
        &self,
        written: Written<'_>,
        compiled: Option<&SpirvCase>,
        tested: &mut Tested,
    ) -> Result<Judgement, Stop> {
        let test = Test { written, compiled, options: &self.options };
        test.judge(&self.target, &mut tested.cpu).map_err(|error| Stop::All(error.into()))
    }
}

const BARE: &str = "the file has no launch, so one workgroup ran on buffers of zeros; for other inputs, \
                    write a script with `warpcheck compile FILE -o test.amber` and edit it";
