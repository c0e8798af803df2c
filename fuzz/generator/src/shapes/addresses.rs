//! Memory behind device addresses: a record for each invocation, and lists to walk along.

use warpcheck_ir::device::Feature;
use warpcheck_ir::{
    AtomicOp, Builder, Func, Matrix, Memory, Prim, Root, Scalar, Scope, Type, Value,
};

use super::Shape;
use super::atomics::{any_op, semantics};
use crate::plan::Theme;
use crate::program::{Cell, Contents, Gen, Heap, MAX_REPEATS, Uniformity};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("addressed-record", Theme::Address, 6, record),
    Shape::new("addressed-atomic", Theme::Address, 2, atomic),
    Shape::new("linked-list", Theme::Address, 2, list),
    Shape::new("stepped-address", Theme::Address, 1, walk),
];

/// A struct that starts with an `i32`.
fn record_type(g: &mut Gen<'_, '_>) -> Type {
    let mut fields = vec![Type::I32];
    for _ in 0..g.dice.within(1..=4) {
        let lanes = if g.plan.config.avoids("vector") { 1 } else { g.dice.pick([1, 1, 2, 3, 4]) };
        let number = g
            .number_type()
            .component()
            .map(|it| Type::vector(it, lanes))
            .filter(|ty| ty.component().is_some_and(|it| g.can_store(it)))
            .unwrap_or(Type::I32);
        let (length, [columns, rows]) =
            (g.dice.within(1..=3), [(); 2].map(|()| g.dice.within(2..=4) as u8));
        let has_matrices = !g.plan.config.avoids("matrix") && !g.plan.config.avoids("f32");
        fields.push(if has_matrices && g.dice.chance(10) {
            Type::matrix(Matrix { scalar: Scalar::F32, columns, rows })
        } else if g.dice.chance(25) {
            g.module.pool.types.array(number, Some(length))
        } else {
            number
        });
    }
    g.module.pool.types.structure(&fields)
}

/// `count` times `stride`, by a shift where that can be.
fn scaled(g: &mut Gen<'_, '_>, count: Value, stride: u64) -> Value {
    match stride.is_power_of_two() && g.dice.chance(60) {
        true => g.with_bits(Prim::Shl, count, stride.ilog2().into()),
        false => g.with_bits(Prim::Mul, count, stride),
    }
}

/// The address of record `index`, counted from the start or back from the end.
fn step(g: &mut Gen<'_, '_>, heap: Heap, first: Value, index: Value) -> Value {
    let (stride, last) = (u64::from(heap.stride), g.word(heap.count - 1));
    let (count, combine) = match g.dice.below(6) {
        0 => (g.prim(Prim::Sub, &[last, index]), Prim::Sub),
        1 => (g.prim(Prim::Sub, &[index, last]), Prim::Add),
        _ => (index, Prim::Add),
    };
    let is_negative = count != index && combine == Prim::Add;
    let widen =
        if is_negative { Prim::SConvert } else { g.dice.pick([Prim::UConvert, Prim::SConvert]) };
    let distance = if g.dice.chance(40) {
        let wide = g.convert(widen, count, Type::I64);
        scaled(g, wide, stride)
    } else {
        let bytes = scaled(g, count, stride);
        g.convert(widen, bytes, Type::I64)
    };
    // Constants, which compilers move into the access, may be taken off first and added last.
    let shifts = Vec::from_iter((0..g.dice.pick([0, 0, 1, 1, 2])).map(|_| {
        g.dice.pick([4, 16, 1, stride, 4096, 0x1_0000, 8_u64.wrapping_neg(), 1 << 24, 1 << 31])
    }));
    let start = if count == index { 0 } else { stride * u64::from(heap.count - 1) };
    let start = shifts.iter().fold(start, |start, &it| start.wrapping_sub(it));
    let mut terms =
        [if start == 0 { first } else { g.with_bits(Prim::Add, first, start) }, distance];
    if combine == Prim::Add && g.dice.chance(25) {
        terms.reverse();
    }
    let address = g.prim(combine, &terms);
    let address =
        shifts.into_iter().fold(address, |address, it| g.with_bits(Prim::Add, address, it));
    if g.dice.chance(12) {
        let spare = u64::from(heap.align - 1);
        let beyond = g.with_bits(Prim::Add, address, spare);
        return g.with_bits(Prim::And, beyond, !spare);
    }
    address
}

/// Record `index` of `heap`.
fn cell(g: &mut Gen<'_, '_>, heap: Heap, index: Value) -> Option<Cell> {
    let (first, ty) = (g.address_of(heap)?, g.module.globals[heap.record].ty);
    let (root, path) = match g.dice.chance(25) {
        true => (heap.all, vec![first, index]),
        false => (heap.record, vec![step(g, heap, first, index)]),
    };
    Some(Cell { root: root.into(), path, ty, writable: heap.contents != Contents::Links })
}

fn own_cell(g: &mut Gen<'_, '_>) -> Option<Cell> {
    let (heap, id) =
        (g.heap(Contents::Records, g.plan.invocations(), record_type)?, g.invocation());
    cell(g, heap, id)
}

/// Brings the invocation's record into scope. Another way to it may be there already.
fn record(g: &mut Gen<'_, '_>) -> Option<()> {
    let whole = own_cell(g)?;
    for _ in 0..g.dice.within(1..=3) {
        let part = g.somewhere_in(whole.clone());
        if g.dice.chance(50) {
            let value = g.operand(part.ty);
            g.store(&part, value);
        } else {
            let value = g.load(&part);
            g.offer(value);
        }
    }
    g.frame.cells.push(whole);
    Some(())
}

/// The invocation's own `i32`, `i64` or `f32` for atomics, by its `field`.
fn counter(g: &mut Gen<'_, '_>, field: usize) -> Option<(Root, Vec<Value>)> {
    let heap = g.heap(Contents::Counters, g.plan.invocations(), |g| {
        let last = if g.plan.config.avoids("f32") { Type::I32 } else { Type::F32 };
        g.module.pool.types.structure(&[Type::I32, Type::I64, last])
    })?;
    let id = g.invocation();
    let Cell { root, mut path, .. } = cell(g, heap, id)?;
    path.push(g.word(field as u32));
    Some((root, path))
}

/// An `f32` behind an address, for this invocation's atomics alone.
pub(super) fn own_float(g: &mut Gen<'_, '_>) -> Option<(Root, Vec<Value>)> {
    counter(g, 2)
}

/// Sums a field of the records that a loop steps through.
fn walk(g: &mut Gen<'_, '_>) -> Option<()> {
    (g.can_nest() && g.frame.context.repeats * 4 <= MAX_REPEATS).then_some(())?;
    let heap = linked(g)?;
    let (first, backwards, rounds) = (g.address_of(heap)?, g.dice.chance(40), g.index(5));
    let start = g.index(heap.count - 4);
    let start = if backwards { g.with_bits(Prim::Add, start, 4) } else { start };
    let (start, stride) = (step(g, heap, first, start), i64::from(heap.stride));
    let stride = g.bits(Type::I64, if backwards { -stride } else { stride } as u64);
    let (payload, zero) = (g.word(1), g.part_types(g.module.globals[heap.record].ty)[1]);
    let carried = [start, g.b().zero(zero)];
    let sum = g.b().times(rounds, &carried, |b, _, carried| {
        let value = b.load(heap.record, &[carried[0], payload]);
        vec![b.add(carried[0], stride), b.add(carried[1], value)]
    })[1];
    g.offer(sum);
    Some(())
}

fn atomic(g: &mut Gen<'_, '_>) -> Option<()> {
    let is_wide = g.plan.supports(Feature::ShaderBufferInt64Atomics) && g.dice.chance(40);
    let ty = if is_wide { Type::I64 } else { Type::I32 };
    let op =
        any_op(g, ty).filter(|&op| op != AtomicOp::Store && !g.plan.config.avoids("atomic"))?;
    let (root, path) = counter(g, usize::from(is_wide))?;
    let operands = Vec::from_iter((0..op.operands()).map(|_| g.operand(ty)));
    let semantics = semantics(g, op, Scope::Device, Memory::Buffers);
    let old = g.b().atomic(op, semantics, root, &path, &operands)?;
    g.offer(old);
    Some(())
}

fn linked(g: &mut Gen<'_, '_>) -> Option<Heap> {
    g.heap(Contents::Links, 24, |g| {
        let payload = Type::vector(Scalar::I32, g.lanes());
        g.module.pool.types.structure(&[Type::I64, payload])
    })
}

/// Follows the addresses that records hold: in a loop, through a call, and by one of two ways.
fn list(g: &mut Gen<'_, '_>) -> Option<()> {
    let heap = linked(g)?;
    let (first, start, [next, payload]) =
        (g.address_of(heap)?, g.index(heap.count), [0, 1].map(|it| g.word(it)));
    let mut at = step(g, heap, first, start);
    if g.can_nest() && g.frame.context.repeats * 4 <= MAX_REPEATS && g.dice.chance(35) {
        let rounds = g.index(5);
        at = g.b().times(rounds, &[at], |b, _, at| vec![b.load(heap.record, &[at[0], next])])[0];
    }
    if !g.plan.config.avoids("call") && g.dice.chance(25) {
        let name = format!("follow{}", g.module.funcs.len());
        let follow = g.module.funcs.push(Func::new(name, &[Type::I64], Some(Type::I64)));
        let mut b = Builder::new(&mut g.module, follow);
        let path = [b.params()[0], b.word(0)];
        let further = b.load(heap.record, &path);
        b.ret(Some(further));
        at = g.b().call(follow, &[at])?;
    }
    for _ in 0..g.dice.within(1..=3) {
        let further = g.b().load(heap.record, &[at, next]);
        let condition = g.dice.chance(40).then(|| g.condition(Uniformity::Divergent));
        at = condition.map_or(further, |it| g.prim(Prim::Select, &[it, further, at]));
        let value = g.b().load(heap.record, &[at, payload]);
        g.offer(value);
    }
    Some(())
}
