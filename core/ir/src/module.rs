//! Modules, their globals and entry points, and the cases that run them.

use std::collections::BTreeSet;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, entity_impl};

use crate::extension::{Extension, ExtensionId, Foreign, ForeignId};
use crate::func::{Func, Value};
use crate::image::{ImageDecl, ImageUse};
use crate::launch::{Launch, Slot, SpecId};
use crate::op::{Effect, Op, Root};
use crate::pool::{Attrs, Const, Pool};
use crate::types::{Scalar, Space, Type};

/// A function of a module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FuncId(u32);
entity_impl!(FuncId, "func");

/// A buffer or variable that all functions of a module can reach.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Global(u32);
entity_impl!(Global, "global");

/// A specialisation constant of a module.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Spec(u32);
entity_impl!(Spec, "spec");

/// What a program may do with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Access {
    /// Read it, as a uniform buffer.
    Uniform,
    /// Read it.
    Read,
    /// Read and write it.
    ReadWrite,
    /// Only write it.
    Output,
}

/// A buffer that a pipeline binds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct BufferDecl {
    /// Where it is bound.
    pub slot: Slot,
    /// What may be done with it.
    pub access: Access,
    /// The length, if it is an array of buffers.
    pub count: Option<u32>,
    /// Barriers and atomics can order accesses to it between invocations.
    pub coherent: bool,
    /// It may be bound to the same memory as another aliased buffer.
    pub aliased: bool,
}

impl BufferDecl {
    /// One buffer of set 0 that invocations do not share.
    pub fn new(binding: u32, access: Access) -> Self {
        Self {
            slot: Slot { set: 0, binding },
            access,
            count: None,
            coherent: false,
            aliased: false,
        }
    }
}

/// Memory that is reached by its device address, as a `buffer_reference` block of GLSL is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DeviceDecl {
    /// A power of two. An address that it does not divide is undefined behaviour.
    pub align: u32,
    /// Barriers and atomics can order accesses to it between invocations.
    pub coherent: bool,
}

/// Where a global lives and how it starts out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum GlobalKind {
    /// A storage or uniform buffer.
    Buffer(BufferDecl),
    /// The push constants.
    Push,
    /// Workgroup memory.
    Workgroup {
        /// It starts as zeros instead of poison.
        zeroed: bool,
    },
    /// One for each invocation, starting as this constant or as poison.
    Private(Option<Const>),
    /// No object, but a type to access memory with. A path starts with an `i64` address.
    Device(DeviceDecl),
    /// An image or a texel buffer. Its type is that of a texel.
    Image(ImageDecl),
}

/// What a [`Global`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GlobalData {
    /// Its name.
    pub name: String,
    /// The type that it holds. A storage buffer's may be, or end in, a run-time array.
    pub ty: Type,
    /// Where it lives.
    pub kind: GlobalKind,
    /// Its decorations.
    pub attrs: Attrs,
}

impl GlobalData {
    /// Its address space.
    #[inline]
    pub fn space(&self) -> Space {
        match self.kind {
            GlobalKind::Buffer(BufferDecl { access: Access::Uniform, .. }) => Space::Uniform,
            GlobalKind::Buffer(_) => Space::Storage,
            GlobalKind::Push => Space::Push,
            GlobalKind::Workgroup { .. } => Space::Workgroup,
            GlobalKind::Private(_) => Space::Private,
            GlobalKind::Device(_) => Space::Device,
            GlobalKind::Image(_) => Space::Image,
        }
    }

    /// Its declaration, if it is a buffer.
    #[inline]
    pub fn buffer(&self) -> Option<BufferDecl> {
        if let GlobalKind::Buffer(buffer) = self.kind { Some(buffer) } else { None }
    }

    /// Its declaration, if it is an image.
    #[inline]
    pub fn image(&self) -> Option<ImageDecl> {
        if let GlobalKind::Image(image) = self.kind { Some(image) } else { None }
    }

    /// Whether the first step of a path picks the memory: a buffer of an array, or a device address.
    #[inline]
    pub fn is_picked(&self) -> bool {
        matches!(
            self.kind,
            GlobalKind::Buffer(BufferDecl { count: Some(_), .. }) | GlobalKind::Device(_)
        )
    }

    /// Whether its layout is one that the host sees.
    pub fn is_laid_out(&self) -> bool {
        matches!(self.kind, GlobalKind::Buffer(_) | GlobalKind::Push | GlobalKind::Device(_))
    }

    /// Whether the launch binds something to it at `slot`.
    pub fn is_bound_at(&self, slot: Slot) -> bool {
        match self.kind {
            GlobalKind::Buffer(buffer) => buffer.slot == slot,
            GlobalKind::Image(image) => {
                image.slot == slot || image.usage == ImageUse::Sampled(Some(slot))
            }
            _ => false,
        }
    }

    /// Whether a program may store to it.
    pub fn is_writable(&self) -> bool {
        match self.kind {
            GlobalKind::Buffer(buffer) => {
                matches!(buffer.access, Access::ReadWrite | Access::Output)
            }
            GlobalKind::Push => false,
            GlobalKind::Workgroup { .. } | GlobalKind::Private(_) | GlobalKind::Device(_) => true,
            GlobalKind::Image(image) => {
                matches!(image.usage, ImageUse::Storage(Access::ReadWrite | Access::Output))
            }
        }
    }
}

/// What a [`Spec`] is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecData {
    /// Its name.
    pub name: String,
    /// The number by which a pipeline sets it.
    pub id: SpecId,
    /// Its value otherwise, a scalar.
    pub default: Const,
}

/// A promise about floats of one width.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
)]
#[strum(serialize_all = "snake_case")]
pub enum FloatMode {
    /// `RoundingModeRTE`.
    RoundNearest,
    /// `RoundingModeRTZ`.
    RoundToZero,
    /// `SignedZeroInfNanPreserve`.
    PreserveSpecials,
    /// `DenormPreserve`.
    PreserveDenormals,
    /// `DenormFlushToZero`.
    FlushDenormals,
}

/// A promise that an entry point asks of the device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Mode {
    /// About `f16`, `f32` or `f64`.
    Float(FloatMode, Scalar),
    /// A subgroup that enters a construct together and leaves it by its merge is together again.
    SubgroupUniformControlFlow,
    /// Lanes are together wherever structured control flow lets them be.
    MaximalReconvergence,
}

/// A function that a pipeline can run. It takes and returns nothing, and no function calls it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EntryPoint {
    /// The name that pipelines use.
    pub name: String,
    /// The function.
    pub func: FuncId,
    /// Invocations in a workgroup, along each axis.
    pub workgroup_size: [u32; 3],
    /// What it asks of the device.
    pub modes: BTreeSet<Mode>,
}

/// A program.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Module {
    /// Its types, constants and attributes.
    pub pool: Pool,
    /// Its buffers and variables. Those that no entry point reaches need no binding.
    pub globals: PrimaryMap<Global, GlobalData>,
    /// Its specialisation constants.
    pub specs: PrimaryMap<Spec, SpecData>,
    /// Its functions. They do not recurse.
    pub funcs: PrimaryMap<FuncId, Func>,
    /// Its entry points.
    pub entry_points: Vec<EntryPoint>,
    /// The ops that a library user registered.
    pub extensions: PrimaryMap<ExtensionId, Arc<dyn Extension>>,
    /// The SPIR-V instructions that it carries along.
    pub foreign: PrimaryMap<ForeignId, Foreign>,
}

impl Module {
    /// Adds a global.
    pub fn add_global(&mut self, name: impl Into<String>, ty: Type, kind: GlobalKind) -> Global {
        self.globals.push(GlobalData { name: name.into(), ty, kind, attrs: Attrs::NONE })
    }

    /// Adds a storage buffer of set 0 that holds a run-time array of `element`.
    pub fn add_buffer(
        &mut self,
        name: &str,
        binding: u32,
        access: Access,
        element: Type,
    ) -> Global {
        let ty = self.pool.types.array(element, None);
        self.add_global(name, ty, GlobalKind::Buffer(BufferDecl::new(binding, access)))
    }

    /// Adds an entry point with an empty function of the same name.
    pub fn add_kernel(&mut self, name: &str, workgroup_size: [u32; 3]) -> FuncId {
        let func = self.funcs.push(Func::new(name, &[], None));
        let modes = BTreeSet::new();
        self.entry_points.push(EntryPoint { name: name.into(), func, workgroup_size, modes });
        func
    }

    /// Registers an op.
    pub fn add_extension(&mut self, extension: Arc<dyn Extension>) -> ExtensionId {
        self.extensions.push(extension)
    }

    /// The entry point with this name.
    pub fn entry_point(&self, name: &str) -> Option<&EntryPoint> {
        self.entry_points.iter().find(|entry| entry.name == name)
    }

    /// What `op` itself may do, with what extensions declare.
    #[inline]
    pub fn effect(&self, op: Op) -> Effect {
        if let Op::Extension(id) = op { self.extensions[id].effect() } else { op.effect() }
    }

    /// The type of the place that `path` reaches from a variable or global of `func`.
    pub fn place_type(&self, func: &Func, root: Root, path: &[Value]) -> Option<Type> {
        let (ty, path) = match root {
            Root::Var(var) => (func[var].ty, path),
            Root::Global(global) => {
                let data = &self.globals[global];
                (data.ty, path.get(usize::from(data.is_picked())..)?)
            }
            Root::Pointer => return None,
        };
        path.iter()
            .try_fold(ty, |ty, &step| self.pool.types.part(ty, func.const_bits(&self.pool, step)))
    }

    /// The address space of a place of `func`.
    pub fn place_space(&self, func: &Func, root: Root, path: &[Value]) -> Option<Space> {
        match root {
            Root::Var(_) => Some(Space::Function),
            Root::Global(global) => Some(self.globals[global].space()),
            Root::Pointer => func.ty(*path.first()?).as_pointer(),
        }
    }
}

/// A program with its launch: what a `.wir` file holds.
#[derive(Clone, Debug, Default)]
pub struct Case {
    /// The program.
    pub module: Module,
    /// Buffers, dispatches and expectations. Its pipelines all use the first shader.
    pub launch: Launch,
}
