//! SPIR-V into the IR.
//!
//! Every function becomes a graph, with its merge marks if it has any. Only what a compute entry point
//! or an export reaches is read. Access chains from a variable become typed paths, and all other
//! pointers become untyped ones. An instruction that the IR has no op for is carried along as
//! [`Op::Foreign`](warpcheck_ir::Op::Foreign). No sequence of words causes a panic, and time is linear
//! in the module.

mod addresses;
mod annotations;
mod constants;
mod dots;
mod functions;
mod globals;
mod images;
mod matrices;
mod memory;
mod ops;
mod types;
mod words;

use std::collections::BTreeMap;

use rspirv::spirv::{AddressingModel, MemoryModel, Op as Spv};
use rustc_hash::FxHashMap;
use warpcheck_ir::launch::{Pipeline, Slot, SpecId};
use warpcheck_ir::spirv::Spirv;
use warpcheck_ir::{
    Attrs, Block, Builder, Const, EntityRef, FuncId, Global, Module, Value, verify,
};

use self::annotations::Annotations;
use self::constants::Specialised;
use self::functions::Function;
use self::images::Handle;
use self::memory::Place;
use self::types::TypeInfo;
use self::words::{Id, Raw};

const MAX_ID: Id = 4_194_303;

/// Why some words cannot be read.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ImportError {
    /// They are no valid SPIR-V.
    #[error("invalid SPIR-V: {0}")]
    Invalid(String),
    /// They use something that the IR cannot express.
    #[error("unsupported: {0}")]
    Unsupported(String),
    /// They pass a limit of SPIR-V or of the IR.
    #[error("over a limit: {0}")]
    OverLimit(String),
}

impl ImportError {
    /// Whether the module may be fine, and only this reader cannot take it.
    pub fn is_unsupported(&self) -> bool {
        !matches!(self, Self::Invalid(_))
    }

    fn at(mut self, raw: Raw<'_>) -> Self {
        let (Self::Invalid(text) | Self::Unsupported(text) | Self::OverLimit(text)) = &mut self;
        *text = format!("{text} ({raw})");
        self
    }
}

type Result<T = ()> = std::result::Result<T, ImportError>;

#[cold]
fn invalid<T>(problem: impl Into<String>) -> Result<T> {
    Err(ImportError::Invalid(problem.into()))
}

#[cold]
fn unsupported<T>(what: impl Into<String>) -> Result<T> {
    Err(ImportError::Unsupported(what.into()))
}

/// What the reader needs to know of the pipeline that will run the module.
///
/// A specialisation constant stays one, unless a type, a workgroup size or an initial value depends
/// on it. Then it becomes a plain constant, and the module fits only pipelines that agree on it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    specialization: BTreeMap<SpecId, u64>,
    descriptor_counts: BTreeMap<Slot, usize>,
    entry: Option<String>,
    skips_verification: bool,
}

impl Options {
    /// Reads only the pipeline's entry point, with its specialisation and its descriptor counts.
    pub fn for_pipeline(pipeline: &Pipeline) -> Self {
        Self {
            specialization: pipeline
                .specialization
                .iter()
                .map(|(&id, value)| (id, value.bits))
                .collect(),
            descriptor_counts: pipeline
                .bindings
                .iter()
                .map(|(&slot, binding)| (slot, binding.views.len()))
                .collect(),
            entry: Some(pipeline.entry.clone()),
            skips_verification: false,
        }
    }

    /// Leaves type errors in the module, for a caller that runs the verifier anyway.
    #[must_use]
    pub fn without_verification(self) -> Self {
        Self { skips_verification: true, ..self }
    }
}

/// What an id stands for. Numbers index the importer's lists.
#[derive(Clone, Copy, Default)]
enum Entity {
    #[default]
    Undefined,
    Type(u32),
    Const(Const, Id),
    Specialised(u32),
    Value(Value, Id),
    Place(u32),
    Label(u32),
    /// An image or a sampler, a pointer to one, or a pointer to a texel.
    Handle(u32),
    Function(u32),
    /// A string, or the name of an extended instruction set.
    Text(u32),
    /// A declaration that is an error only if something uses it.
    Unsupported(u32),
}

struct Importer<'a> {
    options: &'a Options,
    bound: Id,
    module: Module,
    entities: Vec<Entity>,
    annotations: Annotations<'a>,
    capabilities: Vec<u32>,
    extensions: Vec<String>,
    has_vulkan_memory_model: bool,
    /// Workgroup memory has an explicit layout.
    has_workgroup_blocks: bool,
    texts: Vec<std::sync::Arc<str>>,
    refusals: Vec<ImportError>,
    types: Vec<TypeInfo>,
    /// The integer types that are signed, which matters only to images.
    signed_types: Vec<Id>,
    specialised: Vec<Specialised<'a>>,
    places: Vec<Place>,
    handles: Vec<Handle>,
    /// The global for each variable of an image, with that of the sampler that goes with it.
    images: FxHashMap<(Id, Option<Id>), Global>,
    /// The global through which physical pointers reach each type.
    pointees: FxHashMap<Id, Global>,
    /// The memory that all `Block`s in the workgroup class share, if there are several.
    overlay: Option<Global>,
    functions: Vec<Function<'a>>,
    /// Functions that something refers to and whose bodies are still to be read.
    wanted: Vec<u32>,
    at: Position,
}

/// Where code is being added.
struct Position {
    func: FuncId,
    block: Block,
    attrs: Attrs,
    /// Holds what must come before all other code of the function.
    prologue: Block,
    /// The values that specialised constants have in this function.
    specialised: FxHashMap<Id, Value>,
    /// The ids that this function has defined.
    locals: Vec<Id>,
}

impl Position {
    fn new(func: FuncId, block: Block) -> Self {
        Self {
            func,
            block,
            attrs: Attrs::NONE,
            prologue: block,
            specialised: FxHashMap::default(),
            locals: Vec::new(),
        }
    }
}

/// Reads a module. It is valid IR unless `options` skip verification.
pub fn import(spirv: &Spirv, options: &Options) -> std::result::Result<Module, ImportError> {
    let (instructions, bound) = (words::split(spirv)?, spirv.words()[3]);
    if bound > MAX_ID + 1 {
        return Err(ImportError::OverLimit(format!(
            "the id bound is {bound}, where {MAX_ID} is the most"
        )));
    }
    let mut importer = Importer {
        options,
        bound,
        module: Module::default(),
        entities: Vec::with_capacity(instructions.len()),
        annotations: Annotations::default(),
        capabilities: Vec::new(),
        extensions: Vec::new(),
        has_vulkan_memory_model: false,
        has_workgroup_blocks: false,
        texts: Vec::new(),
        refusals: Vec::new(),
        types: Vec::new(),
        signed_types: Vec::new(),
        specialised: Vec::new(),
        places: Vec::new(),
        handles: Vec::new(),
        images: FxHashMap::default(),
        pointees: FxHashMap::default(),
        overlay: None,
        functions: Vec::new(),
        wanted: Vec::new(),
        at: Position::new(FuncId::new(0), Block::new(0)),
    };
    let first_function = instructions.iter().position(|raw| raw.op() == Some(Spv::Function));
    let (head, code) = instructions.split_at(first_function.unwrap_or(instructions.len()));
    if !head.iter().any(|raw| raw.op() == Some(Spv::MemoryModel)) {
        return invalid("the module has no OpMemoryModel");
    }
    for &raw in head {
        importer.declaration(raw, head).map_err(|error| error.at(raw))?;
    }
    importer.find_functions(code)?;
    importer.entry_points(head)?;
    while let Some(function) = importer.wanted.pop() {
        importer.body(function)?;
    }
    let module = importer.module;
    if !options.skips_verification {
        verify(&module).map_err(|errors| ImportError::Invalid(errors.to_string()))?;
    }
    Ok(module)
}

impl<'a> Importer<'a> {
    fn builder(&mut self) -> Builder<'_> {
        let mut builder = Builder::at_end(&mut self.module, self.at.func, self.at.block);
        builder.locate(self.at.attrs, None);
        builder
    }

    fn entity(&self, id: Id) -> Result<Entity> {
        match self.entities.get(id as usize).copied().unwrap_or_default() {
            Entity::Undefined => invalid(format!("%{id} is not defined here")),
            Entity::Unsupported(refusal) => Err(self.refusals[refusal as usize].clone()),
            entity => Ok(entity),
        }
    }

    fn define(&mut self, id: Id, entity: Entity) -> Result {
        if id == 0 || id >= self.bound {
            return invalid(format!("%{id} is outside the id bound"));
        }
        if self.entities.len() <= id as usize {
            self.entities.resize(id as usize + 1, Entity::Undefined);
        }
        match std::mem::replace(&mut self.entities[id as usize], entity) {
            Entity::Undefined => Ok(()),
            _ => invalid(format!("%{id} is defined twice")),
        }
    }

    fn text(&self, id: Id) -> Result<std::sync::Arc<str>> {
        match self.entity(id)? {
            Entity::Text(text) => Ok(self.texts[text as usize].clone()),
            _ => invalid(format!("%{id} is no string or instruction set")),
        }
    }

    /// Reads one instruction of `head`, the part before the functions.
    fn declaration(&mut self, raw: Raw<'a>, head: &[Raw<'a>]) -> Result {
        let Some(op) = raw.op() else {
            return unsupported("an instruction of no known SPIR-V extension");
        };
        let (id, outcome) = match op {
            Spv::Capability => {
                self.capabilities.push(raw.word(0)?);
                return Ok(());
            }
            Spv::Extension => {
                self.extensions.push(raw.string(0)?.0);
                return Ok(());
            }
            Spv::MemoryModel => {
                self.has_vulkan_memory_model = raw.word(1)? == MemoryModel::Vulkan as u32;
                let is_physical = [AddressingModel::Physical32, AddressingModel::Physical64]
                    .map(|model| model as u32);
                return if is_physical.contains(&raw.word(0)?) {
                    unsupported("physical addressing")
                } else {
                    Ok(())
                };
            }
            Spv::ExtInstImport | Spv::String => {
                self.texts.push(raw.string(1)?.0.into());
                (raw.word(0)?, Ok(Entity::Text(self.texts.len() as u32 - 1)))
            }
            Spv::Name
            | Spv::MemberName
            | Spv::Decorate
            | Spv::MemberDecorate
            | Spv::GroupDecorate
            | Spv::GroupMemberDecorate => {
                return self.annotations.add(op, raw);
            }
            Spv::Variable => (raw.word(1)?, self.global(raw, head)),
            Spv::TypePointer if matches!(self.entity(raw.word(0)?), Ok(Entity::Type(_))) => {
                return self.complete_pointer(raw);
            }
            _ if op.is_type() || op == Spv::TypeForwardPointer => {
                (raw.word(0)?, self.declare_type(op, raw))
            }
            _ if op.is_constant() || op == Spv::Undef => {
                (raw.word(1)?, self.declare_constant(op, raw))
            }
            Spv::Nop
            | Spv::EntryPoint
            | Spv::ExecutionMode
            | Spv::ExecutionModeId
            | Spv::Source
            | Spv::SourceContinued
            | Spv::SourceExtension
            | Spv::ModuleProcessed
            | Spv::Line
            | Spv::NoLine
            | Spv::DecorationGroup
            | Spv::DecorateId
            | Spv::DecorateString
            | Spv::MemberDecorateString
            | Spv::ExtInst
            | Spv::ExtInstWithForwardRefsKHR => return Ok(()),
            _ => return unsupported("this instruction outside a function"),
        };
        match outcome {
            Ok(entity) => self.define(id, entity),
            Err(refusal @ ImportError::Unsupported(_)) => {
                // A refusal that comes from an operand already says where it arose.
                let is_inherited = raw
                    .operands()
                    .iter()
                    .any(|&id| self.entity(id).err().as_ref() == Some(&refusal));
                self.refusals.push(if is_inherited { refusal } else { refusal.at(raw) });
                self.define(id, Entity::Unsupported(self.refusals.len() as u32 - 1))
            }
            Err(error) => Err(error),
        }
    }
}
