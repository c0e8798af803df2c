//! Accesses to memory, atomics and barriers, under either memory model.

use rspirv::spirv::{
    self, Capability, Decoration, MemoryAccess, MemorySemantics, Op as Spv, StorageClass,
};
use warpcheck_ir::device::Feature;
use warpcheck_ir::spirv::SpirvVersion;
use warpcheck_ir::{
    AtomicOp, Flag, Flags, GlobalKind, InstData, Memory, Op, Order, Root, Scalar, Scope, Semantics,
    Space, Type, TypeData, Value,
};

use super::Id;
use super::addresses::Addressed;
use super::body::{Code, Ids, Val};
use crate::back::{Chains, forms};

/// Larger aggregates take `OpCopyLogical` wherever there is one, whatever the style says.
const MAX_LEAVES_BY_CHOICE: u32 = 256;

/// A place in memory, and the way there from a variable.
pub(super) struct Place {
    variable: Id,
    class: StorageClass,
    space: Space,
    /// Each index, with the id of the type that it leads to.
    steps: smallvec::SmallVec<[(Id, Id); 4]>,
    ty: Type,
    /// The id of its type as memory holds it.
    stored: Id,
    /// The number of the field that the last step picked.
    field: u32,
    /// Who may see it through barriers and atomics.
    shared: Option<Scope>,
    /// Lanes may differ in which buffer they pick.
    non_uniform: bool,
    /// How it lies in device memory, if it does.
    device: Option<Addressed>,
}

/// A plain load, whose place a store of its result could copy from.
#[derive(Clone, Copy)]
pub(super) struct Loaded {
    value: Value,
    pointer: Id,
    stored: Id,
    space: Space,
    variable: Id,
}

impl Loaded {
    /// Whether the places have one type and cannot overlap.
    fn can_copy_to(self, place: &Place) -> bool {
        let may_overlap =
            self.variable == place.variable || [self.space, place.space] == [Space::Storage; 2];
        self.stored == place.stored && !may_overlap
    }
}

impl Code<'_, '_> {
    fn index(&mut self, value: Value) -> Id {
        let pool = &self.w.module.pool;
        let scalar = self.func.ty(value).as_scalar().unwrap_or(Scalar::I32);
        match self.func.const_bits(pool, value) {
            // Validators refuse a negative constant even in code that never runs.
            Some(bits) if scalar.signed(bits) < 0 => {
                let (ty, id) = (self.w.ty(Type::scalar(scalar)), self.get_plain(value));
                self.op(Spv::CopyObject, ty, &[id])
            }
            _ => self.get(value).id,
        }
    }

    pub(super) fn place(&mut self, root: Root, mut path: &[Value]) -> Place {
        let module = self.w.module;
        let mut device = None;
        let (variable, class, space, ty, block, buffer) = match root {
            Root::Var(var) => (
                self.var(var),
                StorageClass::Function,
                Space::Function,
                self.func[var].ty,
                None,
                None,
            ),
            Root::Global(global) => {
                let (declared, data) = (self.w.global(global), &module.globals[global]);
                let variable = match data.kind {
                    GlobalKind::Device(decl) => {
                        device =
                            Some(Addressed::new(module, self.func, (data.ty, decl), &path[1..]));
                        let pointer = self.pointer_from(path[0], declared.id);
                        path = &path[1..];
                        pointer
                    }
                    _ => {
                        self.used.insert(declared.id);
                        declared.id
                    }
                };
                (variable, declared.class, data.space(), data.ty, declared.block, data.buffer())
            }
            Root::Pointer => unreachable!("pointers have been lowered"),
        };
        let stored = block.unwrap_or_else(|| self.w.ty(ty));
        let shared = match space {
            Space::Workgroup => Some(Scope::Workgroup),
            Space::Storage if buffer.is_some_and(|buffer| buffer.coherent) => Some(Scope::Device),
            _ => device.filter(|it| it.coherent).map(|_| Scope::Device),
        };
        let steps = smallvec::SmallVec::new();
        let mut place = Place {
            variable,
            class,
            space,
            steps,
            ty,
            stored,
            field: 0,
            shared,
            non_uniform: false,
            device,
        };
        if buffer.is_some_and(|buffer| buffer.count.is_some()) {
            let mut index = self.index(path[0]);
            if self.func.as_const(path[0]).is_none() {
                place.non_uniform = true;
                index = self.non_uniform_index(index, path[0]);
            }
            place.steps.push((index, stored));
            path = &path[1..];
        }
        if block.is_some() && !matches!(module.pool.types.get(ty), TypeData::Struct(_)) {
            place.stored = self.w.stored_ty(ty, true);
            place.steps.push((self.w.scalar(Scalar::I32, 0, self.w.signed), place.stored));
        }
        for &step in path {
            let constant = self.func.const_bits(&module.pool, step);
            let index = match (module.pool.types.get(place.ty), constant) {
                (TypeData::Struct(_), Some(field)) => {
                    place.field = field as u32;
                    self.w.scalar(Scalar::I32, field, self.w.signed)
                }
                _ => self.index(step),
            };
            place.ty =
                module.pool.types.part(place.ty, constant).expect("a verified path fits its type");
            place.stored = self.w.stored_ty(place.ty, block.is_some());
            place.steps.push((index, place.stored));
        }
        place
    }

    fn non_uniform_index(&mut self, index: Id, value: Value) -> Id {
        self.w.capability(Capability::ShaderNonUniform);
        self.w.capability(Capability::StorageBufferArrayDynamicIndexing);
        self.w.capability(Capability::StorageBufferArrayNonUniformIndexing);
        self.w.extension_before(SpirvVersion::V1_5, "SPV_EXT_descriptor_indexing");
        let ty = self.w.signed_ty(self.func.ty(value), self.sign(value).unwrap_or(self.w.signed));
        let copy = self.op(Spv::CopyObject, ty, &[index]);
        self.w.decorate(copy, Decoration::NonUniform, &[]);
        copy
    }

    pub(super) fn pointer(&mut self, place: &Place) -> Id {
        if let Some(device) = place.device {
            return self.physical_chain(place.variable, &place.steps, device);
        }
        let chains = self.w.style.chains;
        // Robust access needs a chain into a buffer to be allowed past its end.
        let in_bounds =
            chains == Chains::InBounds && !matches!(place.space, Space::Storage | Space::Uniform);
        let op = if in_bounds { Spv::InBoundsAccessChain } else { Spv::AccessChain };
        let mut pointer = place.variable;
        for steps in place.steps.chunks(if chains == Chains::Split { 1 } else { usize::MAX }) {
            let operands: Ids =
                std::iter::once(pointer).chain(steps.iter().map(|&(index, _)| index)).collect();
            let ty = self.w.pointer_ty(place.class, steps[steps.len() - 1].1);
            pointer = self.op(op, ty, &operands);
            if place.non_uniform {
                self.w.decorate(pointer, Decoration::NonUniform, &[]);
            }
        }
        pointer
    }

    /// Writes a load, store, atomic or length.
    pub(super) fn access(&mut self, data: &InstData) -> Option<Val> {
        let (root, path) = data.place()?;
        if let (Op::Store(Root::Var(var)), [], Flags::NONE) = (data.op, path, data.flags)
            && self.initialise(var, data.args[0])
        {
            return None;
        }
        let mut place = self.place(root, path);
        if let Op::Length(_) = data.op {
            place.steps.pop();
            let (block, ty) = (self.pointer(&place), self.w.signed_ty(Type::I32, false));
            return Some(Val {
                id: self.op(Spv::ArrayLength, ty, &[block, place.field]),
                signed: false,
            });
        }
        let (pointer, plain) = (self.pointer(&place), self.w.ty(place.ty));
        let mut operands = Ids::from_slice(&[pointer]);
        let id = match data.op {
            Op::Atomic(op, _, semantics) => {
                let operands = self.get_all(&data.args[..op.operands()]);
                self.atomic(
                    (op, semantics),
                    (pointer, place.stored),
                    (place.ty, place.space),
                    &operands,
                )?
            }
            Op::Store(_) => {
                let extra =
                    self.memory_operands(data, &place, MemoryAccess::MAKE_POINTER_AVAILABLE);
                let is_source = |load: &Loaded| {
                    load.value == data.args[0] && extra.is_empty() && load.can_copy_to(&place)
                };
                if let Some(load) = self.last_load.take().filter(is_source) {
                    self.out.put(Spv::CopyMemory, &[pointer, load.pointer]);
                    return None;
                }
                let value = self.get_plain(data.args[0]);
                operands.push(self.relayout(value, place.ty, [plain, place.stored], true));
                operands.extend(extra);
                self.out.put(Spv::Store, &operands);
                return None;
            }
            _ => {
                operands.extend(self.memory_operands(
                    data,
                    &place,
                    MemoryAccess::MAKE_POINTER_VISIBLE,
                ));
                if self.w.style.copy_memory && operands.len() == 1 {
                    let Place { stored, space, variable, .. } = place;
                    self.last_load =
                        Some(Loaded { value: data.results[0], pointer, stored, space, variable });
                }
                let value = self.op(Spv::Load, place.stored, &operands);
                self.relayout(value, place.ty, [place.stored, plain], false)
            }
        };
        Some(Val { id, signed: self.w.signed })
    }

    /// Converts between the twins of `ty`, whose ids are given.
    fn relayout(&mut self, value: Id, ty: Type, [from, to]: [Id; 2], to_laid_out: bool) -> Id {
        let types = &self.w.module.pool.types;
        if from == to {
            return value;
        }
        let copies = self.w.style.copy_logical || types.facts(ty).leaves > MAX_LEAVES_BY_CHOICE;
        if copies && self.w.target.version >= SpirvVersion::V1_4 {
            return self.op(Spv::CopyLogical, to, &[value]);
        }
        let mut parts = Vec::new();
        for index in 0..self.part_count(ty) {
            let part = types.part(ty, Some(index.into())).unwrap_or(ty);
            let twins =
                [!to_laid_out, to_laid_out].map(|laid_out| self.w.stored_ty(part, laid_out));
            let taken = self.op(Spv::CompositeExtract, twins[0], &[value, index]);
            parts.push(self.relayout(taken, part, twins, to_laid_out));
        }
        self.op(Spv::CompositeConstruct, to, &parts)
    }

    /// Under the Vulkan memory model, a shared access is made available or visible as `publish` says.
    pub(super) fn memory_operands(
        &mut self,
        data: &InstData,
        place: &Place,
        publish: MemoryAccess,
    ) -> Ids {
        let volatile = if data.flags.has(Flag::Volatile) {
            MemoryAccess::VOLATILE
        } else {
            MemoryAccess::NONE
        };
        let scope =
            place.shared.filter(|_| self.w.target.vulkan_memory_model).map(|it| self.scope(it));
        let align = place.device.map(|it| it.align);
        let shared =
            scope.map_or(MemoryAccess::NONE, |_| publish | MemoryAccess::NON_PRIVATE_POINTER);
        let mask = volatile | shared | align.map_or(MemoryAccess::NONE, |_| MemoryAccess::ALIGNED);
        [(!mask.is_empty()).then(|| mask.bits()), align, scope].into_iter().flatten().collect()
    }

    pub(super) fn scope(&mut self, scope: Scope) -> Id {
        self.w.word(match scope {
            Scope::Invocation => spirv::Scope::Invocation,
            Scope::Subgroup => spirv::Scope::Subgroup,
            Scope::Workgroup => spirv::Scope::Workgroup,
            // It covers the dispatch too, and needs no further feature.
            Scope::Device if self.w.target.vulkan_memory_model => spirv::Scope::QueueFamily,
            Scope::Device => spirv::Scope::Device,
        } as u32)
    }

    /// The ids of the scope and the semantics. An invocation has nobody to order anything for.
    fn semantics(&mut self, semantics: Semantics) -> [Id; 2] {
        let order = match semantics.order {
            Order::Relaxed => MemorySemantics::empty(),
            Order::Acquire => MemorySemantics::ACQUIRE,
            Order::Release => MemorySemantics::RELEASE,
            Order::AcqRel => MemorySemantics::ACQUIRE_RELEASE,
        };
        let memory = match semantics.memory {
            Memory::None => MemorySemantics::empty(),
            Memory::Shared => MemorySemantics::WORKGROUP_MEMORY,
            Memory::Buffers => MemorySemantics::UNIFORM_MEMORY,
            Memory::All => MemorySemantics::WORKGROUP_MEMORY | MemorySemantics::UNIFORM_MEMORY,
        };
        if semantics.scope == Scope::Subgroup {
            self.w.require(Feature::SubgroupBasic);
            self.w.capability(Capability::GroupNonUniform);
        }
        let with_images =
            self.w.target.shared_images && memory.contains(MemorySemantics::UNIFORM_MEMORY);
        let memory = if with_images { memory | MemorySemantics::IMAGE_MEMORY } else { memory };
        let mask = if semantics.scope == Scope::Invocation { 0 } else { (order | memory).bits() };
        [self.scope(semantics.scope), self.w.word(mask)]
    }

    /// An atomic on a `ty` in `space`. `stored` is the id of the type that `pointer` points to.
    pub(super) fn atomic(
        &mut self,
        (op, semantics): (AtomicOp, Semantics),
        (pointer, stored): (Id, Id),
        (ty, space): (Type, Space),
        values: &[Id],
    ) -> Option<Id> {
        let scalar = ty.component().unwrap_or(Scalar::I32);
        op.feature(scalar, space).into_iter().for_each(|feature| self.w.require(feature));
        let (capability, extension) = match (op, scalar) {
            (_, Scalar::I64) => (Some(Capability::Int64Atomics), None),
            (AtomicOp::FAdd, Scalar::F16) => {
                (Some(Capability::AtomicFloat16AddEXT), Some("SPV_EXT_shader_atomic_float16_add"))
            }
            (AtomicOp::FAdd, Scalar::F32) => (Some(Capability::AtomicFloat32AddEXT), None),
            (AtomicOp::FAdd, _) => (Some(Capability::AtomicFloat64AddEXT), None),
            _ if !op.is_float() => (None, None),
            (_, Scalar::F16) => (Some(Capability::AtomicFloat16MinMaxEXT), None),
            (_, Scalar::F32) => (Some(Capability::AtomicFloat32MinMaxEXT), None),
            _ => (Some(Capability::AtomicFloat64MinMaxEXT), None),
        };
        capability.into_iter().for_each(|it| self.w.capability(it));
        let family = if op == AtomicOp::FAdd {
            "SPV_EXT_shader_atomic_float_add"
        } else {
            "SPV_EXT_shader_atomic_float_min_max"
        };
        self.w.extensions.extend(op.is_float().then_some(family).into_iter().chain(extension));
        let mut operands = Ids::from_slice(&[pointer]);
        operands.extend(self.semantics(semantics));
        if op == AtomicOp::CompareExchange {
            operands.push(self.w.word(0));
        }
        operands.extend_from_slice(values);
        if op == AtomicOp::Store {
            self.out.put(Spv::AtomicStore, &operands);
            return None;
        }
        Some(self.op(forms::atomic(op), stored, &operands))
    }

    /// A barrier that waits for `waits`, or else a fence.
    pub(super) fn barrier(&mut self, waits: Option<Scope>, mut semantics: Semantics) {
        // In the IR a barrier hands on all that was released. The Vulkan memory model needs an acquire.
        if let Some(waits) = waits.filter(|_| self.w.target.vulkan_memory_model) {
            if self.w.target.releasing_fences {
                semantics = Semantics::full(semantics.scope.max(waits), Memory::All);
            } else if semantics.order == Order::Release {
                semantics.order = Order::AcqRel;
            }
        }
        let [scope, mask] = self.semantics(semantics);
        match waits.map(|waits| self.scope(waits)) {
            Some(waits) => self.out.put(Spv::ControlBarrier, &[waits, scope, mask]),
            None if semantics.scope == Scope::Invocation => {}
            None => self.out.put(Spv::MemoryBarrier, &[scope, mask]),
        }
    }
}
