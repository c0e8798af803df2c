//! A case in either form, with all that decides what a target gets to see of it.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use warpcheck_compiler::back::Style;
use warpcheck_compiler::front::spirv;
use warpcheck_compiler::passes::Pipeline;
use warpcheck_ir::launch::Launch;
use warpcheck_ir::spirv::SpirvCase;
use warpcheck_ir::{Case, text, verify};
use warpcheck_oracle::{Execution, Options, Outcome, run_ir, run_spirv};

use crate::meter::caught;
use crate::verdict::Discard;

/// An IR case, and how our compiler turns it into SPIR-V.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct IrProgram {
    /// The code and its launch.
    pub case: Case,
    /// The passes that it goes through.
    pub passes: Pipeline,
    /// How the back end writes it.
    pub style: Style,
}

impl IrProgram {
    /// `case` with no passes, in the default style.
    pub fn new(case: Case) -> Self {
        Self { case, passes: Pipeline::none(), style: Style::default() }
    }

    /// A case of one SPIR-V module, read by our front end and to be written in the same version.
    pub fn import(case: SpirvCase) -> Result<Self, crate::Error> {
        let mut pipelines = case.launch.pipelines.values();
        let (Some(pipeline), 1) = (pipelines.next(), case.shaders.len()) else {
            return Err(crate::Error::Setup(
                "only a script with one shader can be reduced through our compiler".into(),
            ));
        };
        let options = if pipelines.next().is_none() {
            spirv::Options::for_pipeline(pipeline)
        } else {
            spirv::Options::default()
        };
        let words = &case.shaders[pipeline.shader];
        let module = spirv::import(words, &options)
            .map_err(|error| crate::Error::Invalid(error.to_string()))?;
        let mut style = Style::default();
        style.version = words.version();
        Ok(Self { style, ..Self::new(Case { module, launch: case.launch }) })
    }
}

/// Something to check a target with.
#[derive(Clone, Debug)]
pub enum Program {
    /// It goes through our compiler first.
    Ir(Box<IrProgram>),
    /// The target gets it as it is.
    Spirv(SpirvCase),
}

impl From<IrProgram> for Program {
    fn from(program: IrProgram) -> Self {
        Self::Ir(Box::new(program))
    }
}

impl Program {
    /// Its buffers and dispatches.
    pub fn launch(&self) -> &Launch {
        match self {
            Self::Ir(program) => &program.case.launch,
            Self::Spirv(case) => &case.launch,
        }
    }

    pub(crate) fn launch_mut(&mut self) -> &mut Launch {
        match self {
            Self::Ir(program) => &mut program.case.launch,
            Self::Spirv(case) => &mut case.launch,
        }
    }

    pub(crate) fn as_ir(&self) -> Option<&IrProgram> {
        if let Self::Ir(program) = self { Some(program) } else { None }
    }

    /// The oracle's run of it, which says what is right.
    pub(crate) fn reference(&self, options: &Options) -> Result<Execution, Discard> {
        match self {
            Self::Ir(program) => reference(&program.case, options),
            Self::Spirv(case) => finished(|| run_spirv(case, options)),
        }
    }

    /// How many instructions there are of each op; nothing for SPIR-V.
    pub(crate) fn op_counts(&self) -> BTreeMap<&'static str, u32> {
        let mut counts = BTreeMap::new();
        for func in self.as_ir().iter().flat_map(|program| program.case.module.funcs.values()) {
            func.all_insts().for_each(|inst| *counts.entry(func[inst].op.name()).or_default() += 1);
        }
        counts
    }

    /// Equal for programs that no target can tell apart. The IR must be valid.
    pub(crate) fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        match self {
            Self::Ir(program) => {
                text::print_module(&program.case.module).hash(&mut hasher);
                format!("{} {}", program.passes, program.style).hash(&mut hasher);
            }
            Self::Spirv(case) => case.shaders.values().for_each(|shader| shader.hash(&mut hasher)),
        }
        let launch = self.launch();
        launch.buffers.values().for_each(|buffer| buffer.bytes.hash(&mut hasher));
        format!("{:?}", (&launch.pipelines, &launch.steps, &launch.requires)).hash(&mut hasher);
        hasher.finish()
    }
}

/// The oracle's run of an IR case that may be invalid.
pub(crate) fn reference(case: &Case, options: &Options) -> Result<Execution, Discard> {
    let module = verify(&case.module).map_err(|errors| Discard::new(Discard::INVALID, errors))?;
    finished(|| run_ir(module, &case.launch, options))
}

/// The result of a run of the oracle, if it has one.
pub(crate) fn finished(run: impl FnOnce() -> Outcome) -> Result<Execution, Discard> {
    match caught(run)
        .map_err(|panic| Discard::new(Discard::INTERNAL, format!("the oracle {panic}")))?
    {
        Outcome::Finished(execution) => Ok(execution),
        Outcome::Undefined(fault) => Err(Discard::new(Discard::UNDEFINED, fault)),
        Outcome::Inconclusive(reason) => Err(Discard::new(reason.slug(), &reason)),
    }
}

/// The instructions in all modules of `case`.
pub(crate) fn instructions(case: &SpirvCase) -> u64 {
    case.shaders.values().map(|shader| shader.instructions().count() as u64).sum()
}
