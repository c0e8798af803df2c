//! Variables, pointers, accesses, atomics and barriers.

use spirv::{BuiltIn, Decoration, MemoryAccess, Op, StorageClass};
use warpcheck_ir::launch::Descriptor;
use warpcheck_ir::launch::Slot;
use warpcheck_ir::{AtomicOp, Builtin, Prim, Scalar, Type};

use super::parse::Inst;
use super::sharing::is_coherent;
use super::{Decoder, Entity, Shape, Target, Value, unsupported};
use crate::code::{self, Home, IntOp, Leaf, RegionId, Source, Span};
use crate::decode::builder::Leaves;
use crate::decode::place::{Layout, Place, Usage};
use crate::decode::{Decoded, invalid};
use crate::mark::Cause;

fn builtin(number: u32) -> Decoded<Option<Builtin>> {
    Ok(Some(match BuiltIn::from_u32(number) {
        Some(BuiltIn::GlobalInvocationId) => Builtin::GlobalId,
        Some(BuiltIn::LocalInvocationId) => Builtin::LocalId,
        Some(BuiltIn::LocalInvocationIndex) => Builtin::LocalIndex,
        Some(BuiltIn::WorkgroupId) => Builtin::WorkgroupId,
        Some(BuiltIn::NumWorkgroups) => Builtin::WorkgroupCount,
        Some(BuiltIn::WorkgroupSize) => Builtin::WorkgroupSize,
        Some(BuiltIn::SubgroupSize) => Builtin::SubgroupSize,
        Some(BuiltIn::SubgroupLocalInvocationId) => Builtin::LaneId,
        Some(BuiltIn::SubgroupId) => Builtin::SubgroupId,
        Some(BuiltIn::NumSubgroups) => Builtin::SubgroupCount,
        Some(BuiltIn::SubgroupEqMask) => Builtin::LaneMaskEq,
        Some(BuiltIn::SubgroupGeMask) => Builtin::LaneMaskGe,
        Some(BuiltIn::SubgroupGtMask) => Builtin::LaneMaskGt,
        Some(BuiltIn::SubgroupLeMask) => Builtin::LaneMaskLe,
        Some(BuiltIn::SubgroupLtMask) => Builtin::LaneMaskLt,
        Some(BuiltIn::DeviceIndex) => return Ok(None),
        Some(other) => return unsupported(format!("the built-in {other:?}")),
        None => return unsupported(format!("built-in {number}")),
    }))
}

impl<'a> Decoder<'a, '_> {
    /// The storage class of a pointer type, and the id and shape of what it points to.
    pub(super) fn pointee(&self, type_id: u32) -> Decoded<(StorageClass, u32, Shape)> {
        let Some((class, id)) = self.shape(type_id)?.pointer else {
            return invalid("a pointer is needed");
        };
        Ok((class, id, self.shape(id)?))
    }

    /// Whether memory of `class` is laid out as its decorations say.
    fn is_explicit(&self, class: StorageClass) -> bool {
        class != StorageClass::Workgroup || self.explicit_workgroup
    }

    fn target(&self, pointer: Value) -> Decoded<Target> {
        let (class, _, shape) = self.pointee(pointer.type_id)?;
        Ok(pointer.target.unwrap_or(match class {
            StorageClass::Function
            | StorageClass::Private
            | StorageClass::Input
            | StorageClass::UniformConstant => Target::Memory(shape.natural, Layout::Leaves),
            _ if self.is_explicit(class) => Target::Memory(shape.explicit, Layout::Bytes(None)),
            _ => Target::Memory(shape.natural, Layout::Bytes(None)),
        }))
    }

    pub(super) fn place(&mut self, id: u32) -> Decoded<Place> {
        let value = self.value(id)?;
        match self.target(value)? {
            Target::Memory(ty, layout) => {
                Ok(Place { pointer: self.b.first(value.typed.value), ty, layout })
            }
            Target::Descriptors(..) => unsupported("accesses to a whole array of buffers"),
        }
    }

    /// The place behind a pointer through which memory is accessed with these memory `operands`.
    pub(super) fn accessed(&mut self, id: u32, operands: &[u32]) -> Decoded<Place> {
        let (mut place, value) = (self.place(id)?, self.value(id)?);
        if self.is_physical(value.type_id) {
            let align = match *operands {
                [mask, align, ..] if mask & MemoryAccess::ALIGNED.bits() != 0 => align,
                _ => 1,
            };
            place.pointer = self.b.resolve(place.pointer, align);
        } else if value.must_be_uniform {
            self.b.emit(code::Op::OneBuffer(place.pointer.high));
        }
        Ok(place)
    }

    pub(super) fn point_at(
        &mut self,
        inst: Inst<'_>,
        region: RegionId,
        target: Option<Target>,
    ) -> Decoded<Value> {
        let pointer = self.b.pointer(region);
        let value = self.b.span(&[pointer]);
        self.declare_value(inst, value, target)
    }

    /// A variable of one invocation.
    pub(super) fn private_variable(&mut self, inst: Inst<'_>) -> Decoded {
        let ty = self.pointee(inst.word(1)?)?.2.natural;
        let cells = self.b.fresh(&self.types, ty)?;
        match inst.words.get(4).map(|&id| self.value(id)).transpose()? {
            Some(initial) if initial.typed.ty == ty => {
                self.b.assign(&[(cells, initial.typed.value)])
            }
            Some(_) => return invalid("its initialiser has another type"),
            None => self.b.uninitialised(cells),
        }
        let region = self.b.region(self.parsed.name(inst.word(2)?), Home::Leaves(cells));
        self.point_at(inst, region, None).map(drop)
    }

    pub(super) fn declare_variable(&mut self, inst: Inst<'a>) -> Decoded {
        let (class, pointee, _) = self.pointee(inst.word(1)?)?;
        if class == StorageClass::Private {
            return self.private_variable(inst);
        }
        self.ids.insert(inst.word(2)?, Entity::Variable(inst));
        if class == StorageClass::Workgroup && self.parsed.has(pointee, Decoration::Block) {
            self.explicit_workgroup = true;
            // Its zeros show through the other blocks, even if it is never used itself.
            if inst.words.len() > 4 {
                self.bind_variable(inst)?;
            }
        }
        Ok(())
    }

    /// Gives a variable outside functions its region.
    pub(super) fn bind_variable(&mut self, inst: Inst<'_>) -> Decoded<Value> {
        let ((class, pointee, shape), id) = (self.pointee(inst.word(1)?)?, inst.word(2)?);
        let region = match class {
            StorageClass::StorageBuffer | StorageClass::Uniform => return self.bind_buffers(inst),
            StorageClass::UniformConstant => return self.bind_handles(inst),
            StorageClass::PushConstant => self.b.push_constants(),
            StorageClass::Workgroup => {
                let ty = if self.explicit_workgroup { shape.explicit } else { shape.natural };
                let origin =
                    self.b.origin_of(Source::Declaration(self.b.pipeline.shader, inst.at))?;
                let origin = Some(origin).filter(|_| inst.words.len() <= 4);
                let overlaid = self.parsed.has(pointee, Decoration::Block);
                self.b.workgroup(
                    self.parsed.name(id),
                    self.types.facts(ty).size,
                    origin,
                    overlaid,
                )?
            }
            StorageClass::Input => {
                let Some(number) = self.parsed.decoration(id, Decoration::BuiltIn) else {
                    return unsupported("inputs that are not built in");
                };
                let cells = match builtin(number)? {
                    Some(builtin) => self.b.builtin(builtin),
                    None => self.b.span(&[Leaf::ZERO]),
                };
                if shape.natural != Type::vector(Scalar::I32, cells.len as u8) {
                    return unsupported(format!("`{}` at that type", self.parsed.name(id)));
                }
                self.b.region(self.parsed.name(id), Home::Leaves(cells))
            }
            other => return unsupported(format!("the storage class {other:?}")),
        };
        self.point_at(inst, region, None)
    }

    /// Where the variable `id` is bound.
    pub(super) fn slot(&self, id: u32) -> Decoded<Slot> {
        match [Decoration::DescriptorSet, Decoration::Binding]
            .map(|it| self.parsed.decoration(id, it))
        {
            [Some(set), Some(binding)] => Ok(Slot { set, binding }),
            _ => invalid(format!("`{}` has no descriptor set or no binding", self.parsed.name(id))),
        }
    }

    fn bind_buffers(&mut self, inst: Inst<'_>) -> Decoded<Value> {
        let ((class, pointee, shape), id, parsed) =
            (self.pointee(inst.word(1)?)?, inst.word(2)?, self.parsed);

        let block = shape.element.unwrap_or(pointee);
        let ty = self.shape(block)?.explicit;
        let any = |decoration| {
            parsed.has(id, decoration) || parsed.decorated(block, decoration).next().is_some()
        };
        let read_only = parsed.has(id, Decoration::NonWritable)
            || self.types.part_count(ty)
                == Some(parsed.decorated(block, Decoration::NonWritable).count() as u32);
        let is_storage =
            class == StorageClass::StorageBuffer || parsed.has(block, Decoration::BufferBlock);
        let (name, slot) = (parsed.name(id), self.slot(id)?);
        let bound = self.b.pipeline.bindings.get(&slot).map(|it| it.descriptor);
        if bound == Some(if is_storage { Descriptor::Uniform } else { Descriptor::Storage }) {
            return invalid(format!("`{name}` is not the kind of buffer that is bound at {slot}"));
        }
        let usage = Usage {
            writable: !read_only && is_storage,
            coherent: is_coherent(parsed, id) || self.shape(block)?.holds_coherent,
            aliased: any(Decoration::Aliased),
            image: false,
        };
        let count =
            if shape.element.is_some() { self.types.part_count(shape.natural) } else { Some(1) };
        let (region, count) = self.b.buffers(&name, slot, count, usage)?;
        let target = shape.element.map(|_| Target::Descriptors(count, ty));
        let pointer = self.point_at(inst, region, target)?;
        self.qualify(id, Value { coherent: Some(false), ..pointer });
        self.value(id)
    }

    /// The distance between the elements that a pointer steps over.
    pub(super) fn element_stride(&self, pointer: Value, ty: Type, layout: Layout) -> Decoded<u32> {
        let given = self.parsed.decoration(pointer.type_id, Decoration::ArrayStride);
        Ok(match given {
            _ if layout == Layout::Leaves => self.types.facts(ty).leaves,
            Some(stride) if self.is_explicit(self.pointee(pointer.type_id)?.0) => stride,
            _ => self.types.natural_stride(ty),
        })
    }

    pub(super) fn access_chain(&mut self, inst: Inst<'_>, has_element: bool) -> Decoded {
        let base = self.value(inst.word(3)?)?;
        let (mut pointer, mut target) = (self.b.first(base.typed.value), self.target(base)?);
        let mut must_be_uniform = base.must_be_uniform;
        for (at, &id) in inst.rest(4).iter().enumerate() {
            let index = self.scalar(id)?;
            match target {
                Target::Memory(ty, layout) if self.is_physical(base.type_id) => {
                    let stride = (at == 0 && has_element)
                        .then(|| self.element_stride(base, ty, layout))
                        .transpose()?;
                    let place = self.physical_step(Place { pointer, ty, layout }, index, stride)?;
                    (pointer, target) = (place.pointer, Target::Memory(place.ty, place.layout));
                }
                Target::Memory(ty, layout) if let Some(matrix) = ty.as_cooperative() => {
                    let ty = self.types.array(Type::scalar(matrix.scalar), Some(matrix.share()));
                    let index = self.b.unpromised(index, Cause::MatrixShare);
                    let place = self.b.step(&self.types, Place { pointer, ty, layout }, index)?;
                    (pointer, target) = (place.pointer, Target::Memory(place.ty, place.layout));
                }
                Target::Memory(ty, layout) if at == 0 && has_element => {
                    pointer = self.b.offset(pointer, index, self.element_stride(base, ty, layout)?);
                }
                Target::Memory(ty, layout) => {
                    let place = self.b.step(&self.types, Place { pointer, ty, layout }, index)?;
                    (pointer, target) = (place.pointer, Target::Memory(place.ty, place.layout));
                }
                Target::Descriptors(..) if at == 0 && has_element => {}
                Target::Descriptors(count, ty) => {
                    pointer.high = self.b.index(pointer.high, index, 1, Some(count));
                    target = Target::Memory(ty, Layout::Bytes(None));
                    must_be_uniform = self.b.code.constant_bits(index).is_none()
                        && !self.parsed.has(id, Decoration::NonUniform);
                }
            }
        }
        let value = self.b.span(&[pointer]);
        self.declare_value(inst, value, Some(target))?;
        let indices = inst.rest(4 + usize::from(has_element));
        let relaxed = base.relaxed
            || self.parsed.relaxed && self.chain_passes(base, indices, Self::has_relaxed_member);
        let coherent = base
            .coherent
            .map(|it| it || self.chain_passes(base, indices, Self::has_coherent_member));
        self.qualify(inst.word(2)?, Value { relaxed, coherent, must_be_uniform, ..base });
        Ok(())
    }

    pub(super) fn pointer_difference(&mut self, inst: Inst<'_>) -> Decoded {
        let (a, place) = (self.value(inst.word(3)?)?, self.place(inst.word(3)?)?);
        let args = self.operands(inst.rest(3))?;
        let bytes = self.prim(Prim::PtrDiff, self.b.rules, &args, Type::I32)?;
        let stride = self.element_stride(a, place.ty, place.layout)?.max(1);
        let operands = [self.b.first(bytes), self.b.constant(Scalar::I32, stride.into())];
        let elements = self.b.int(IntOp::SDiv, Scalar::I32, &operands);
        let result = self.b.resize(
            elements,
            self.result_type(inst)?.component().unwrap_or(Scalar::I32),
            true,
        );
        self.define_leaves(inst, &[result])
    }

    pub(super) fn array_length(&mut self, inst: Inst<'_>) -> Decoded {
        let (block, member) =
            (self.place(inst.word(3)?)?, self.b.constant(Scalar::I32, inst.word(4)?.into()));
        let array = self.b.step(&self.types, block, member)?;
        let length = self.b.length(&self.types, array)?;
        let result = self.b.resize(
            length,
            self.result_type(inst)?.component().unwrap_or(Scalar::I32),
            false,
        );
        self.define_leaves(inst, &[result])
    }

    pub(super) fn load(&mut self, pointer: u32, operands: &[u32]) -> Decoded<Span> {
        let (place, pointer) = (self.accessed(pointer, operands)?, self.value(pointer)?);
        let sharing = self.sharing(pointer, operands, MemoryAccess::MAKE_POINTER_VISIBLE)?;
        let value = self.b.load(&self.types, place, sharing)?;
        Ok(self.relax_through(pointer, value))
    }

    pub(super) fn store(&mut self, pointer: u32, value: Span, operands: &[u32]) -> Decoded {
        let (place, pointer) = (self.accessed(pointer, operands)?, self.value(pointer)?);
        let value = self.relax_through(pointer, value);
        if self.pointee(pointer.type_id)?.0 == StorageClass::Input
            || value.len != self.types.facts(place.ty).leaves
        {
            return invalid("that value cannot be stored there");
        }
        let sharing = self.sharing(pointer, operands, MemoryAccess::MAKE_POINTER_AVAILABLE)?;
        self.b.store(&self.types, place, value, sharing)
    }

    /// Decodes `inst` if it is an atomic.
    pub(super) fn atomic(&mut self, op: Op, inst: Inst<'_>) -> Option<Decoded> {
        let update = match op {
            Op::AtomicLoad => AtomicOp::Load,
            Op::AtomicStore => AtomicOp::Store,
            Op::AtomicExchange => AtomicOp::Exchange,
            Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => AtomicOp::CompareExchange,
            Op::AtomicIAdd | Op::AtomicIIncrement => AtomicOp::Add,
            Op::AtomicISub | Op::AtomicIDecrement => AtomicOp::Sub,
            Op::AtomicSMin => AtomicOp::SMin,
            Op::AtomicUMin => AtomicOp::UMin,
            Op::AtomicSMax => AtomicOp::SMax,
            Op::AtomicUMax => AtomicOp::UMax,
            Op::AtomicAnd => AtomicOp::And,
            Op::AtomicOr => AtomicOp::Or,
            Op::AtomicXor => AtomicOp::Xor,
            Op::AtomicFAddEXT => AtomicOp::FAdd,
            Op::AtomicFMinEXT => AtomicOp::FMin,
            Op::AtomicFMaxEXT => AtomicOp::FMax,
            _ => return None,
        };
        Some(self.update(op, update, inst))
    }

    fn update(&mut self, op: Op, update: AtomicOp, inst: Inst<'_>) -> Decoded {
        let first = if op == Op::AtomicStore { 1 } else { 3 };
        let (place, ordering) =
            (self.accessed(inst.word(first)?, &[])?, self.ordering(inst, first + 1)?);
        let Some(scalar) = place.ty.as_scalar().filter(|_| place.layout != Layout::Leaves) else {
            return invalid("an atomic needs a scalar in shared memory");
        };
        let (skip, count) =
            (if update == AtomicOp::CompareExchange { 4 } else { 3 }, update.operands());
        let operand = |at: usize| match op {
            Op::AtomicIIncrement | Op::AtomicIDecrement => Ok(self.b.constant(scalar, 1)),
            _ => self.scalar(inst.word(first + skip + at)?),
        };
        let operands = (0..count).map(operand).collect::<Decoded<Leaves>>()?;
        if update.is_float() && !scalar.is_float() || operands.iter().any(|it| it.scalar != scalar)
        {
            return invalid("its operands do not have the type that it takes");
        }
        let old = self.b.atomic((update, ordering), (place.pointer, scalar), &operands);
        if op == Op::AtomicStore { Ok(()) } else { self.define(inst, old) }
    }
}
