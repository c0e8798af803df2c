//! Pointers, accesses to memory, atomics and barriers.

use rspirv::spirv::{self, Decoration, MemoryAccess, MemorySemantics, Op as Spv, StorageClass};
use strum::VariantArray;
use warpcheck_ir::{
    Access, AtomicOp, AttrsData, Builtin, Flag, Global, GlobalKind, Memory, Op, Order, Root, Scope,
    Semantics, Space, Type, TypeData, Value, Values,
};

use super::types::TypeInfo;
use super::words::{self, Id, Raw};
use super::{Entity, Importer, Result, invalid, unsupported};
use crate::back::forms;

/// Where a path starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Base {
    Root(Root),
    Builtin(Builtin),
    /// The start of workgroup memory that several blocks share.
    Overlay(Global),
}

/// A pointer that has not had to become a value.
#[derive(Clone)]
pub(super) struct Place {
    pub(super) base: Base,
    pub(super) path: Values,
    /// Its pointer type.
    pub(super) ty: Id,
    pointee: Id,
    volatile: bool,
    /// Its last step picks an element of an array.
    in_array: bool,
}

impl Place {
    pub(super) fn new(base: Base, ty: Id, pointee: Id, volatile: bool) -> Self {
        Self { base, path: Values::new(), ty, pointee, volatile, in_array: false }
    }

    fn through(self, pointer: Value) -> Self {
        Self {
            base: Base::Root(Root::Pointer),
            path: Values::from_slice(&[pointer]),
            in_array: false,
            ..self
        }
    }

    fn is_indirect(&self) -> bool {
        self.base == Base::Root(Root::Pointer)
    }
}

/// The atomic that `op` is, and its operand if that is implied.
fn atomic_op(op: Spv) -> Option<(AtomicOp, Option<u64>)> {
    match op {
        Spv::AtomicIIncrement => Some((AtomicOp::Add, Some(1))),
        Spv::AtomicIDecrement => Some((AtomicOp::Sub, Some(1))),
        _ => AtomicOp::VARIANTS
            .iter()
            .find(|&&atomic| forms::atomic(atomic) == op)
            .map(|&atomic| (atomic, None)),
    }
}

impl<'a> Importer<'a> {
    pub(super) fn add_place(&mut self, place: Place) -> Entity {
        self.places.push(place);
        Entity::Place(self.places.len() as u32 - 1)
    }

    pub(super) fn place(&mut self, id: Id) -> Result<Place> {
        if let Entity::Place(index) = self.entity(id)? {
            let place = self.places[index as usize].clone();
            let Base::Overlay(global) = place.base else { return Ok(place) };
            return Ok(place.through(self.builder().address(global, &[])));
        }
        let (ty, pointer) = (self.type_of(id)?, self.value(id)?);
        if self.pointee(ty)?.0 == StorageClass::PhysicalStorageBuffer {
            return self.device_place(ty, pointer);
        }
        Ok(Place::new(Base::Root(Root::Pointer), ty, self.pointee(ty)?.1, false).through(pointer))
    }

    /// `place` as a value.
    pub(super) fn address(&mut self, place: &Place) -> Result<Value> {
        match place.base {
            Base::Root(Root::Pointer) => Ok(place.path[0]),
            Base::Root(Root::Global(global))
                if self.module.globals[global].space() == Space::Device =>
            {
                self.device_address(global, &place.path)
            }
            Base::Root(root)
                if !matches!(self.info(place.pointee)?, TypeInfo::Descriptors { .. }) =>
            {
                Ok(self.builder().address(root, &place.path))
            }
            _ => unsupported("a pointer to a built-in or to an array of buffers as a value"),
        }
    }

    /// Reads the instruction if it is about memory, and says whether it was.
    pub(super) fn memory_instruction(&mut self, op: Spv, raw: Raw<'a>) -> Result<bool> {
        let is_volatile =
            |index| raw.word(index).is_ok_and(|mask| mask & MemoryAccess::VOLATILE.bits() != 0);
        match op {
            Spv::Variable => self.variable(raw)?,
            Spv::AccessChain
            | Spv::InBoundsAccessChain
            | Spv::PtrAccessChain
            | Spv::InBoundsPtrAccessChain => {
                let (mut place, mut steps) = (self.place(raw.word(2)?)?, raw.from(3)?);
                if matches!(op, Spv::PtrAccessChain | Spv::InBoundsPtrAccessChain) {
                    place = self.element(place, raw.word(3)?)?;
                    steps = raw.from(4)?;
                }
                steps.iter().try_for_each(|&step| self.step(&mut place, step))?;
                let place = self.add_place(Place { ty: raw.word(0)?, ..place });
                self.define_local(raw.word(1)?, place)?;
            }
            Spv::Load => {
                let place = self.place(raw.word(2)?)?;
                let value = self.load(&place, is_volatile(3))?;
                self.define_value(raw.word(1)?, raw.word(0)?, value)?;
            }
            Spv::Store => {
                let value = self.value(raw.word(1)?)?;
                self.store(raw.word(0)?, value, is_volatile(2))?;
            }
            Spv::CopyMemory => {
                let source = self.place(raw.word(1)?)?;
                let value = self.load(&source, is_volatile(2))?;
                self.store(raw.word(0)?, value, is_volatile(2))?;
            }
            Spv::ArrayLength => {
                let length = self.length(raw.word(2)?, raw.word(3)?)?;
                let ty = self.ty(raw.word(0)?)?;
                let length = self.builder().uconvert(length, ty);
                self.define_value(raw.word(1)?, raw.word(0)?, length)?;
            }
            Spv::ControlBarrier => {
                let (scope, semantics) = (self.scope(raw.word(0)?)?, self.semantics(raw.from(1)?)?);
                self.builder().barrier(scope, semantics);
            }
            Spv::MemoryBarrier => {
                let semantics = self.semantics(raw.operands())?;
                if semantics.order != Order::Relaxed {
                    self.builder().fence(semantics);
                }
            }
            _ if (Spv::AtomicLoad as u32..=Spv::AtomicXor as u32).contains(&(op as u32))
                || atomic_op(op).is_some() =>
            {
                self.atomic(op, raw)?
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn variable(&mut self, raw: Raw<'a>) -> Result {
        let (ty, id) = (raw.word(0)?, raw.word(1)?);
        let (_, pointee) = self.pointee(ty)?;
        let described =
            AttrsData { fields: self.field_names(pointee), ..self.annotations.describe(id) };
        let (held, attrs) = (self.ty(pointee)?, self.module.pool.attrs(described));
        let var = self.builder().var(held);
        self.builder().func_mut()[var].attrs = attrs;
        let place = self.add_place(Place::new(Base::Root(Root::Var(var)), ty, pointee, false));
        self.define_local(id, place)?;
        let Ok(initial) = raw.word(3) else { return Ok(()) };
        let initial = self.value(initial)?;
        self.store(id, initial, false)
    }

    /// The distance between the elements that pointers of the type `ty` step through.
    pub(super) fn pointer_stride(&self, ty: Id) -> Result<u32> {
        let (class, pointee) = self.pointee(ty)?;
        let (element, types) = (self.ty(pointee)?, &self.module.pool.types);
        let is_explicit = class != StorageClass::Workgroup || self.has_workgroup_blocks;
        if let Some(stride) =
            self.annotations.literal((ty, None), Decoration::ArrayStride).filter(|_| is_explicit)
        {
            return Ok(stride);
        }
        // The layout is the IR's own then, which follows the array's decoration if it has one.
        let arrays = self
            .module
            .globals
            .values()
            .filter(|global| Ok(Type::pointer(global.space())) == self.ty(ty));
        let mut strides = arrays.filter_map(|global| match types.get(global.ty) {
            TypeData::Array(array) if array.element == element => Some(array.stride),
            _ => None,
        });
        Ok(strides.next().unwrap_or(types.natural_stride(element)))
    }

    /// The first step of an `OpPtrAccessChain`.
    fn element(&mut self, mut place: Place, index: Id) -> Result<Place> {
        let (index, (class, _)) = (self.value(index)?, self.pointee(place.ty)?);
        let stride = self.pointer_stride(place.ty)?;
        let mut b = self.builder();
        if b.func().const_bits(&b.module().pool, index) == Some(0) {
            return Ok(place);
        }
        if let Some(last) =
            place.path.last_mut().filter(|_| place.in_array && class == StorageClass::Workgroup)
        {
            let [old, delta] = [*last, index].map(|index| b.sconvert(index, Type::I32));
            *last = b.add(old, delta);
            return Ok(place);
        }
        let pointer = self.address(&place)?;
        if class == StorageClass::PhysicalStorageBuffer {
            let moved = self.advance(pointer, index, stride);
            return self.device_place(place.ty, moved);
        }
        Ok(place.through(self.builder().offset(pointer, index, stride)))
    }

    fn step(&mut self, place: &mut Place, step: Id) -> Result {
        let (part, index, bytes) = match *self.info(place.pointee)? {
            TypeInfo::Descriptors { block, .. } => (block, self.value(step)?, 0),
            TypeInfo::Repeated { ty, element } => {
                let types = &self.module.pool.types;
                let stride = match types.get(ty) {
                    TypeData::Array(array) => array.stride,
                    _ => types.natural_stride(self.ty(element)?),
                };
                (element, self.value(step)?, stride)
            }
            TypeInfo::Struct { .. } => {
                let field = self.fixed_word(step)?;
                return self.field(place, field);
            }
            TypeInfo::Matrix(_) => return unsupported("single elements of a cooperative matrix"),
            _ => return invalid("an index steps into something that has no parts"),
        };
        place.in_array =
            !place.is_indirect() && self.ty(place.pointee).is_ok_and(Type::is_aggregate);
        place.pointee = part;
        if place.is_indirect() {
            place.path[0] = self.builder().offset(place.path[0], index, bytes);
        } else {
            place.path.push(index);
        }
        Ok(())
    }

    fn field(&mut self, place: &mut Place, field: u32) -> Result {
        let (part, number) = self.part(place.pointee, field)?;
        let TypeData::Struct(members) = self.module.pool.types.get(self.ty(place.pointee)?) else {
            return invalid("a field is taken from something that is no struct");
        };
        let member = members[number as usize];
        (place.pointee, place.in_array) = (part, false);
        if !place.is_indirect() {
            place.path.push(self.builder().word(number));
        } else if member.matrix.is_some() {
            return unsupported("a variable pointer into a matrix that has a layout of its own");
        } else if member.offset > 0 {
            place.path[0] = self.builder().offset(place.path[0], member.offset, 1);
        }
        Ok(())
    }

    fn length(&mut self, block: Id, field: u32) -> Result<Value> {
        let mut place = self.place(block)?;
        self.field(&mut place, field)?;
        let array = self.ty(place.pointee)?;
        match (place.base, self.module.pool.types.get(array)) {
            (Base::Root(Root::Global(global)), _) => Ok(self.builder().len(global, &place.path)),
            (Base::Root(Root::Pointer), TypeData::Array(array)) => {
                let mut b = self.builder();
                let bytes = b.ptr_remaining(place.path[0]);
                Ok(b.udiv(bytes, array.stride))
            }
            _ => invalid("the field is no run-time array"),
        }
    }

    /// The root of a place in memory. A buffer that is used against its decorations loses them.
    pub(super) fn root(&mut self, place: &Place, denied: &[Access]) -> Result<Root> {
        let Base::Root(root) = place.base else { return invalid("a built-in can only be loaded") };
        if let Root::Global(global) = root
            && let GlobalKind::Buffer(buffer) = &mut self.module.globals[global].kind
            && denied.contains(&buffer.access)
        {
            buffer.access = Access::ReadWrite;
        }
        Ok(root)
    }

    pub(super) fn load(&mut self, place: &Place, volatile: bool) -> Result<Value> {
        if let Base::Builtin(builtin) = place.base {
            let mut b = self.builder();
            let whole = b.builtin(builtin);
            return Ok(
                match place
                    .path
                    .first()
                    .map(|&lane| (lane, b.func().const_bits(&b.module().pool, lane)))
                {
                    None => whole,
                    Some((_, Some(lane))) if lane < builtin.ty().lanes().into() => {
                        b.extract(whole, lane as u32)
                    }
                    Some((lane, _)) => {
                        let lane = b.sconvert(lane, Type::I32);
                        b.extract_lane(whole, lane)
                    }
                },
            );
        }
        let (root, ty) = (self.root(place, &[Access::Output])?, self.ty(place.pointee)?);
        let mut b = self.builder();
        let value = b.value(Op::Load(root), &place.path, ty);
        if volatile || place.volatile {
            b.flag(Flag::Volatile);
        }
        Ok(value)
    }

    pub(super) fn store(&mut self, pointer: Id, value: Value, volatile: bool) -> Result {
        let place = self.place(pointer)?;
        let (root, ty) = (self.root(&place, &[Access::Read])?, self.ty(place.pointee)?);
        let mut b = self.builder();
        if b.ty(value) != ty {
            return invalid("the value does not have the type that the pointer points to");
        }
        b.store(root, &place.path, value);
        if volatile || place.volatile {
            b.flag(Flag::Volatile);
        }
        Ok(())
    }

    pub(super) fn scope(&mut self, id: Id) -> Result<Scope> {
        match spirv::Scope::from_u32(self.fixed_word(id)?) {
            Some(spirv::Scope::Invocation) => Ok(Scope::Invocation),
            Some(spirv::Scope::Subgroup) => Ok(Scope::Subgroup),
            Some(spirv::Scope::Workgroup) => Ok(Scope::Workgroup),
            Some(spirv::Scope::Device | spirv::Scope::QueueFamily | spirv::Scope::CrossDevice) => {
                Ok(Scope::Device)
            }
            _ => unsupported("this scope"),
        }
    }

    /// From the ids of a scope and of semantics.
    fn semantics(&mut self, operands: &[Id]) -> Result<Semantics> {
        let scope = self.scope(words::word(operands, 0)?)?;
        let mask = MemorySemantics::from_bits_retain(self.fixed_word(words::word(operands, 1)?)?);
        let both = MemorySemantics::ACQUIRE_RELEASE | MemorySemantics::SEQUENTIALLY_CONSISTENT;
        let order = match [MemorySemantics::ACQUIRE, MemorySemantics::RELEASE]
            .map(|one| mask.intersects(one | both))
        {
            [false, false] => return Ok(Semantics::relaxed(scope)),
            [true, false] => Order::Acquire,
            [false, true] => Order::Release,
            [true, true] => Order::AcqRel,
        };
        let memory = match [
            MemorySemantics::WORKGROUP_MEMORY,
            MemorySemantics::UNIFORM_MEMORY | MemorySemantics::IMAGE_MEMORY,
        ]
        .map(|one| mask.intersects(one))
        {
            [false, false] => return Ok(Semantics::relaxed(scope)),
            [true, false] => Memory::Shared,
            [false, true] => Memory::Buffers,
            [true, true] => Memory::All,
        };
        Ok(Semantics { scope, order, memory })
    }

    fn atomic(&mut self, op: Spv, raw: Raw<'a>) -> Result {
        let Some((op, implied)) = atomic_op(op) else { return unsupported("this atomic") };
        let operands = raw.from(if op == AtomicOp::Store { 0 } else { 2 })?;
        let mut semantics = self.semantics(words::from(operands, 1)?)?;
        let denied: &[Access] = match (op, semantics.order) {
            (AtomicOp::Load, Order::Release) | (AtomicOp::Store, Order::Acquire) => {
                return invalid("the order does not fit the access");
            }
            (AtomicOp::Load, _) => &[Access::Output],
            _ => &[Access::Output, Access::Read],
        };
        semantics.order = match (op, semantics.order) {
            (AtomicOp::Load, Order::AcqRel) => Order::Acquire,
            (AtomicOp::Store, Order::AcqRel) => Order::Release,
            (_, order) => order,
        };
        let (pointer, first) =
            (words::word(operands, 0)?, if op == AtomicOp::CompareExchange { 4 } else { 3 });
        let ty = self.ty(self.pointee(self.type_of(pointer)?)?.1)?;
        if !op.takes(ty) {
            return unsupported("an atomic on that type");
        }
        let mut args = Values::new();
        for index in first..first + op.operands() {
            args.push(match implied {
                Some(bits) => self.builder().bits(ty, bits),
                None => self.value(words::word(operands, index)?)?,
            });
        }
        let old = if let Entity::Handle(texel) = self.entity(pointer)? {
            self.image_atomic(texel, (op, semantics), &args)?
        } else {
            let place = self.place(pointer)?;
            let root = self.root(&place, denied)?;
            args.extend(place.path);
            let mut b = self.builder();
            let inst = b.push(
                Op::Atomic(op, root, semantics),
                &args,
                (op != AtomicOp::Store).then_some(ty).as_slice(),
                &[],
            );
            b.func()[inst].results.first().copied()
        };
        old.map_or(Ok(()), |old| self.define_value(raw.word(1)?, raw.word(0)?, old))
    }
}
