//! Memory behind device addresses: a record for each invocation, and lists to walk along.

use warpcheck_ir::{AtomicOp, Builder, Func, Matrix, Memory, Prim, Scalar, Scope, Type, Value};

use super::Shape;
use super::atomics::{any_op, semantics};
use crate::plan::Theme;
use crate::program::{Cell, Gen, Heap, MAX_REPEATS, Uniformity};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("addressed-record", Theme::Address, 6, record),
    Shape::new("addressed-atomic", Theme::Address, 2, atomic),
    Shape::new("linked-list", Theme::Address, 3, list),
];

/// A struct that starts with an `i32`.
fn record_type(g: &mut Gen<'_, '_>) -> Type {
    let mut fields = vec![Type::I32];
    for _ in 0..g.dice.below(4) {
        let number = Some(g.number_type())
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

/// The address of record `index`, counted from the start or back from the end.
fn step(g: &mut Gen<'_, '_>, heap: Heap, first: Value, index: Value) -> Value {
    let stride = u64::from(heap.stride);
    let widen = g.dice.pick([Prim::UConvert, Prim::SConvert]);
    match g.dice.below(4) {
        0 => {
            let wide = g.convert(widen, index, Type::I64);
            let bytes = g.with_bits(Prim::Mul, wide, stride);
            g.prim(Prim::Add, &[bytes, first])
        }
        1 => {
            let (end, count) =
                (g.with_bits(Prim::Add, first, stride * u64::from(heap.count)), g.word(heap.count));
            let back = g.prim(Prim::Sub, &[index, count]);
            let bytes = g.with_bits(Prim::Mul, back, stride);
            let wide = g.convert(Prim::SConvert, bytes, Type::I64);
            g.prim(Prim::Add, &[end, wide])
        }
        _ => {
            let bytes = g.with_bits(Prim::Mul, index, stride);
            let wide = g.convert(widen, bytes, Type::I64);
            g.prim(Prim::Add, &[first, wide])
        }
    }
}

/// Record `index` of `heap`.
fn cell(g: &mut Gen<'_, '_>, heap: Heap, index: Value) -> Option<Cell> {
    let (first, ty) = (g.address_of(heap)?, g.module.globals[heap.record].ty);
    let (root, path) = match g.dice.chance(35) {
        true => (heap.all, vec![first, index]),
        false => (heap.record, vec![step(g, heap, first, index)]),
    };
    Some(Cell { root: root.into(), path, ty, writable: !heap.is_linked })
}

fn own_cell(g: &mut Gen<'_, '_>) -> Option<Cell> {
    let (heap, id) = (g.heap(false, g.plan.invocations(), record_type)?, g.invocation());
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

fn atomic(g: &mut Gen<'_, '_>) -> Option<()> {
    let op = any_op(g, Type::I32)
        .filter(|&op| op != AtomicOp::Store && !g.plan.config.avoids("atomic"))?;
    let Cell { root, mut path, .. } = own_cell(g)?;
    path.push(g.word(0));
    let operands = Vec::from_iter((0..op.operands()).map(|_| g.operand(Type::I32)));
    let semantics = semantics(g, op, Scope::Device, Memory::Buffers);
    let old = g.b().atomic(op, semantics, root, &path, &operands)?;
    g.offer(old);
    Some(())
}

/// Follows the addresses that records hold: in a loop, through a call, and by one of two ways.
fn list(g: &mut Gen<'_, '_>) -> Option<()> {
    let heap = g.heap(true, 24, |g| {
        let payload = Type::vector(Scalar::I32, g.lanes());
        g.module.pool.types.structure(&[Type::I64, payload])
    })?;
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
