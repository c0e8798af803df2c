//! The module's variables and entry points.

use std::collections::BTreeSet;

use rspirv::spirv::{
    BuiltIn, Decoration, ExecutionMode, ExecutionModel, FPFastMathMode, Op as Spv, StorageClass,
};
use strum::VariantArray;
use warpcheck_ir::launch::Slot;
use warpcheck_ir::{
    Access, AttrsData, BufferDecl, Builtin, EntryPoint, FloatMode, GlobalData, GlobalKind, Mode,
    Root, Scalar, Type,
};

use super::memory::{Base, Place};
use super::types::TypeInfo;
use super::words::{self, Id, Raw};
use super::{Entity, Importer, Result, invalid, unsupported};
use crate::back::forms;

impl<'a> Importer<'a> {
    /// Reads an `OpVariable` of `head`, the part before the functions.
    pub(super) fn global(&mut self, raw: Raw<'a>, head: &[Raw<'a>]) -> Result<Entity> {
        let (ty, id, initial) = (raw.word(0)?, raw.word(1)?, raw.word(3).ok());
        let (class, pointee) = self.pointee(ty)?;
        if class == StorageClass::UniformConstant {
            return self.handle_variable(id, pointee);
        }
        let (held, count) = match *self.info(pointee)? {
            TypeInfo::Descriptors { block, count } => (block, Some(count)),
            _ => (pointee, None),
        };
        let volatile = self.qualifies(id, held, Decoration::Volatile, false);
        self.has_workgroup_blocks |= class == StorageClass::Workgroup && self.is_block(held);
        let kind = match class {
            StorageClass::Uniform | StorageClass::StorageBuffer => {
                GlobalKind::Buffer(self.buffer(id, class, held, count)?)
            }
            _ if count.is_some() => return unsupported("an array of blocks that are no buffers"),
            StorageClass::PushConstant => GlobalKind::Push,
            StorageClass::Private => {
                GlobalKind::Private(initial.map(|initial| self.fixed(initial)).transpose()?)
            }
            StorageClass::Workgroup if self.is_block(held) && self.is_overlaid(head) => {
                let base = self.overlay(held, initial.is_some())?;
                return Ok(self.add_place(Place::new(base, ty, pointee, volatile)));
            }
            StorageClass::Workgroup => GlobalKind::Workgroup { zeroed: initial.is_some() },
            StorageClass::Input => {
                let number = self.annotations.literal((id, None), Decoration::BuiltIn);
                return match Builtin::VARIANTS
                    .iter()
                    .find(|&&builtin| Some(forms::builtin(builtin) as u32) == number)
                {
                    Some(&builtin) => {
                        Ok(self.add_place(Place::new(Base::Builtin(builtin), ty, pointee, false)))
                    }
                    None => unsupported(
                        number
                            .and_then(BuiltIn::from_u32)
                            .map_or("an input".into(), |name| format!("the built-in {name:?}")),
                    ),
                };
            }
            other => return unsupported(format!("a variable in the {other:?} class")),
        };
        let described = self.annotations.describe(id);
        let name = described.name.as_deref().map_or_else(|| format!("g{id}"), Into::into);
        let fields = self.field_names(held);
        let block_name = self.annotations.name((held, None)).cloned();
        let attrs = self.module.pool.attrs(AttrsData { name: block_name, fields, ..described });
        let data = GlobalData { name, ty: self.ty(held)?, kind, attrs };
        let global = self.module.globals.push(data);
        Ok(self.add_place(Place::new(Base::Root(Root::Global(global)), ty, pointee, volatile)))
    }

    /// Whether the variable has `decoration`, or else `all` (or any) fields of its block have.
    pub(super) fn qualifies(
        &self,
        variable: Id,
        block: Id,
        decoration: Decoration,
        all: bool,
    ) -> bool {
        let count = if let Ok(TypeInfo::Struct { fields, .. }) = self.info(block) {
            fields.len() as u32
        } else {
            0
        };
        let marked = (0..count)
            .filter(|&field| self.annotations.has((block, Some(field)), decoration))
            .count() as u32;
        self.annotations.has((variable, None), decoration)
            || (marked > 0 && (!all || marked == count))
    }

    /// Where the variable `id` is bound.
    pub(super) fn slot(&self, id: Id) -> Result<Slot> {
        match [Decoration::DescriptorSet, Decoration::Binding]
            .map(|it| self.annotations.literal((id, None), it))
        {
            [Some(set), Some(binding)] => Ok(Slot { set, binding }),
            _ => unsupported("a resource without a descriptor set and a binding"),
        }
    }

    /// Under the Vulkan memory model each access says whether it is shared; here all may be.
    pub(super) fn is_coherent(&self, variable: Id, block: Id) -> bool {
        self.has_vulkan_memory_model
            || [Decoration::Coherent, Decoration::Volatile]
                .iter()
                .any(|&mark| self.qualifies(variable, block, mark, false))
    }

    fn buffer(
        &self,
        id: Id,
        class: StorageClass,
        block: Id,
        count: Option<Option<u32>>,
    ) -> Result<BufferDecl> {
        let slot = self.slot(id)?;
        let count = match count
            .map(|count| count.or_else(|| Some(*self.options.descriptor_counts.get(&slot)? as u32)))
        {
            Some(None) => return unsupported("an array of buffers whose length no pipeline gives"),
            count => count.flatten(),
        };
        let access = if class == StorageClass::Uniform
            && !self.annotations.has((block, None), Decoration::BufferBlock)
        {
            Access::Uniform
        } else if self.qualifies(id, block, Decoration::NonWritable, true) {
            Access::Read
        } else if self.qualifies(id, block, Decoration::NonReadable, true) {
            Access::Output
        } else {
            Access::ReadWrite
        };
        let coherent = access != Access::Uniform && self.is_coherent(id, block);
        Ok(BufferDecl {
            slot,
            access,
            count,
            coherent,
            aliased: self.qualifies(id, block, Decoration::Aliased, false),
        })
    }

    /// Whether there are several variables in the workgroup class, where all blocks share their memory.
    fn is_overlaid(&self, head: &[Raw<'_>]) -> bool {
        let is_shared = |raw: &&Raw<'_>| {
            raw.op() == Some(Spv::Variable) && raw.word(2) == Ok(StorageClass::Workgroup as u32)
        };
        self.overlay.is_some() || head.iter().filter(is_shared).nth(1).is_some()
    }

    /// Makes the shared memory large enough for `block`.
    fn overlay(&mut self, block: Id, zeroed: bool) -> Result<Base> {
        let (ty, module) = (self.ty(block)?, &mut self.module);
        let overlay = *self.overlay.get_or_insert_with(|| {
            module.add_global("shared", Type::I32, GlobalKind::Workgroup { zeroed })
        });
        let (types, data) = (&mut module.pool.types, &mut module.globals[overlay]);
        data.ty = types.array(
            Type::I32,
            Some(types.facts(ty).size.max(types.facts(data.ty).size).div_ceil(4)),
        );
        if zeroed {
            data.kind = GlobalKind::Workgroup { zeroed };
        }
        Ok(Base::Overlay(overlay))
    }

    pub(super) fn entry_points(&mut self, head: &[Raw<'a>]) -> Result {
        let of = |ops: &'static [Spv]| {
            head.iter().copied().filter(move |raw| raw.op().is_some_and(|op| ops.contains(&op)))
        };
        let is_size = |raw: &Raw<'_>| {
            raw.from(1) == Ok(&[Decoration::BuiltIn as u32, BuiltIn::WorkgroupSize as u32])
        };
        let mut overriding = None;
        for raw in of(&[Spv::Decorate]).filter(is_size) {
            if matches!(self.entity(raw.word(0)?)?, Entity::Const(..) | Entity::Specialised(_)) {
                let (size, pool) = (self.fixed(raw.word(0)?)?, &mut self.module.pool);
                overriding = Some([0, 1, 2].map(|axis| {
                    pool.const_part(size, axis).and_then(|side| pool.bits(side)).unwrap_or(0) as u32
                }));
            }
        }
        let mut modes = rustc_hash::FxHashMap::<Id, Vec<Raw<'a>>>::default();
        for raw in of(&[Spv::ExecutionMode, Spv::ExecutionModeId]) {
            modes.entry(raw.word(0).map_err(|error| error.at(raw))?).or_default().push(raw);
        }
        for raw in of(&[Spv::EntryPoint]) {
            self.entry_point(
                raw,
                raw.word(1).ok().and_then(|id| modes.get(&id)).map_or(&[], Vec::as_slice),
                overriding,
            )
            .map_err(|error| error.at(raw))?;
        }
        match (&self.options.entry, of(&[Spv::EntryPoint]).next()) {
            _ if !self.module.entry_points.is_empty() => Ok(()),
            (Some(name), _) => invalid(format!("there is no compute entry point named `{name}`")),
            (None, Some(_)) => unsupported("shaders other than compute shaders"),
            (None, None) if self.wanted.is_empty() => {
                invalid("the module has no entry point and exports nothing")
            }
            (None, None) => Ok(()),
        }
    }

    fn entry_point(
        &mut self,
        raw: Raw<'a>,
        modes: &[Raw<'a>],
        mut size: Option<[u32; 3]>,
    ) -> Result {
        let (name, _) = raw.string(2)?;
        if raw.word(0)? != ExecutionModel::GLCompute as u32
            || self.options.entry.as_ref().is_some_and(|wanted| *wanted != name)
        {
            return Ok(());
        }
        let mut asked = BTreeSet::new();
        for raw in modes {
            let operands = raw.from(2)?;
            let operand = |index| words::word(operands, index);
            match ExecutionMode::from_u32(raw.word(1)?) {
                Some(ExecutionMode::LocalSize) => {
                    _ = size.get_or_insert([operand(0)?, operand(1)?, operand(2)?])
                }
                Some(ExecutionMode::LocalSizeId) => {
                    size.get_or_insert([
                        self.fixed_word(operand(0)?)?,
                        self.fixed_word(operand(1)?)?,
                        self.fixed_word(operand(2)?)?,
                    ]);
                }
                Some(ExecutionMode::SubgroupUniformControlFlowKHR) => {
                    _ = asked.insert(Mode::SubgroupUniformControlFlow)
                }
                Some(ExecutionMode::MaximallyReconvergesKHR) => {
                    _ = asked.insert(Mode::MaximalReconvergence)
                }
                Some(ExecutionMode::FPFastMathDefault) => {
                    let careless =
                        FPFastMathMode::NOT_NAN | FPFastMathMode::NOT_INF | FPFastMathMode::NSZ;
                    if !FPFastMathMode::from_bits_retain(self.fixed_word(operand(1)?)?)
                        .contains(careless)
                    {
                        asked.extend(
                            self.ty(operand(0)?)?
                                .as_scalar()
                                .map(|scalar| Mode::Float(FloatMode::PreserveSpecials, scalar)),
                        );
                    }
                }
                Some(other) => {
                    let Some(&mode) = FloatMode::VARIANTS
                        .iter()
                        .find(|&&mode| forms::float_mode(mode).0 == other)
                    else {
                        return unsupported(format!("the execution mode {other:?}"));
                    };
                    let bits = operand(0)?;
                    let Some(scalar) = [Scalar::F16, Scalar::F32, Scalar::F64]
                        .into_iter()
                        .find(|scalar| scalar.bits() == bits)
                    else {
                        return invalid(format!("there are no floats of {bits} bits"));
                    };
                    asked.insert(Mode::Float(mode, scalar));
                }
                None => return unsupported("an unknown execution mode"),
            }
        }
        let Some(workgroup_size) = size else {
            return invalid(format!("`{name}` has no workgroup size"));
        };
        let (func, _) = self.function(raw.word(1)?)?;
        if self.annotations.name((raw.word(1)?, None)).is_none() {
            self.module.funcs[func].name.clone_from(&name);
        }
        self.module.entry_points.push(EntryPoint { name, func, workgroup_size, modes: asked });
        Ok(())
    }
}
