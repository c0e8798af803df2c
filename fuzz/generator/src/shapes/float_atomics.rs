//! Atomics on floats. A sum may round, so what they give goes straight to the output.

use strum::VariantArray;
use warpcheck_ir::{AtomicOp, Memory, Prim, Root, Scalar, Scope, Space, Type, Value};

use super::atomics::semantics;
use super::workgroups::{barrier, can_synchronise};
use super::{Shape, addresses, ordinary};
use crate::plan::Theme;
use crate::program::{Gen, Uniformity};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("float-atomic", Theme::FloatAtomic, 7, in_buffer),
    Shape::new("workgroup-float-atomic", Theme::FloatAtomic, 3, in_workgroup),
];

/// Contended cells for each op.
const CELLS: u32 = 64;

/// A float, and an op on it in `space` that passes `test`.
fn draw(
    g: &mut Gen<'_, '_>,
    space: Space,
    test: fn(AtomicOp) -> bool,
) -> Option<(Scalar, AtomicOp)> {
    let scalar = g.dice.pick([Scalar::F32, Scalar::F32, Scalar::F32, Scalar::F16, Scalar::F64]);
    let has = |feature: Option<_>| feature.is_none_or(|it| g.plan.supports(it));
    let avoided = g.plan.config.avoids("atomic") || g.plan.config.avoids(&scalar.to_string());
    let usable = |&op: &AtomicOp| {
        test(op)
            && op.takes(Type::scalar(scalar))
            && has(op.feature(scalar, space))
            && has(scalar.feature())
            && !avoided
    };
    // Real code has mostly sums.
    let ops = AtomicOp::VARIANTS.iter().copied().chain([AtomicOp::FAdd]).filter(usable);
    let op = g.dice.among(&Vec::from_iter(ops))?;
    g.reserve_output(scalar).then_some((scalar, op))
}

/// A constant, a number from the input, or a short formula.
fn operand(g: &mut Gen<'_, '_>, scalar: Scalar) -> Value {
    let ty = Type::scalar(scalar);
    if g.dice.chance(25) {
        let number = g.dice.pick([1.0, -1.0, 0.0, 0.5, 2.0, -2.5]);
        return g.b().operand(number, Some(ty));
    }
    let formula = g.dice.chance(70).then(|| ordinary::produce(g, ty)).flatten();
    formula.unwrap_or_else(|| g.fresh_float(scalar))
}

/// The cell of `op` in a buffer: the invocation's own, or one that is `shared`.
fn place(
    g: &mut Gen<'_, '_>,
    scalar: Scalar,
    op: AtomicOp,
    shared: bool,
) -> Option<(Root, Vec<Value>)> {
    if !shared && scalar == Scalar::F32 && g.plan.has(Theme::Address) {
        return addresses::own_float(g);
    }
    let name = match scalar {
        Scalar::F16 => "halves",
        Scalar::F32 => "floats",
        _ => "doubles",
    };
    let cells = g.named_array(name, Type::scalar(scalar), g.plan.invocations() + 3 * CELLS)?;
    if !shared {
        return Some((cells.into(), vec![g.invocation()]));
    }
    let first = g.plan.invocations() + (op as u32 - AtomicOp::FAdd as u32) * CELLS;
    let cell = match g.dice.below(3) {
        0 => return Some((cells.into(), vec![g.word(first)])),
        1 => g.uniform_word(Uniformity::Subgroup),
        _ => g.operand(Type::I32),
    };
    let cell = g.at_most(cell, (CELLS - 1).into());
    Some((cells.into(), vec![g.with_bits(Prim::Add, cell, first.into())]))
}

/// Any ops on a cell of the invocation's own, or arithmetic on one that others do the same to.
fn in_buffer(g: &mut Gen<'_, '_>) -> Option<()> {
    let test = if g.dice.chance(70) { AtomicOp::is_float } else { |_| true };
    let (scalar, mut op) = draw(g, Space::Storage, test)?;
    let shared = op.is_float() && g.dice.chance(35);
    let ((root, path), mut last) = (place(g, scalar, op, shared)?, None);
    for _ in 0..g.dice.within(1..=3) {
        let again = last.filter(|_| g.dice.chance(30));
        let operands =
            Vec::from_iter((0..op.operands()).map(|_| again.unwrap_or_else(|| operand(g, scalar))));
        let semantics = semantics(g, op, Scope::Device, Memory::Buffers);
        last = g.b().atomic(op, semantics, root, &path, &operands).filter(|_| !shared);
        if let Some(old) = last {
            observe(g, old, operands.first().copied());
        }
        if !shared && g.dice.chance(40) {
            op = draw(g, Space::Storage, test).filter(|it| it.0 == scalar).map_or(op, |it| it.1);
        }
    }
    Some(())
}

/// Most often stores the `old` value of a cell, or what it makes with the `operand` or with others.
fn observe(g: &mut Gen<'_, '_>, old: Value, operand: Option<Value>) {
    match (g.dice.below(6), operand) {
        (0, _) => {}
        (1, _) => ordinary::consume(g, old, (-150.0, 150.0)),
        (2 | 3, Some(operand)) => {
            let prim = g.dice.pick([Prim::FAdd, Prim::FAdd, Prim::FSub, Prim::FMin, Prim::FMax]);
            let new =
                if g.plan.allows(prim) { ordinary::op(g, prim, &[old, operand]) } else { old };
            g.output(new);
        }
        _ => g.output(old),
    }
}

fn in_workgroup(g: &mut Gen<'_, '_>) -> Option<()> {
    let (scalar, op) = draw(g, Space::Workgroup, AtomicOp::is_float)?;
    can_synchronise(g)?;
    let bins = g.dice.pick([1, 4, 16]).min(g.plan.workgroup_invocations());
    let array = g.module.pool.types.array(Type::scalar(scalar), Some(bins));
    let (totals, local) = (g.workgroup_memory(array, false)?, g.local());
    let first_few = g.with_bits(Prim::ULt, local, bins.into());
    g.when(first_few, |g| {
        let initial = g.fresh_float(scalar);
        g.b().store(totals, &[local], initial);
    });
    barrier(g, Memory::Shared);
    let (bin, value, semantics) =
        (g.index(bins), operand(g, scalar), semantics(g, op, Scope::Workgroup, Memory::Shared));
    g.b().atomic(op, semantics, totals, &[bin], &[value]);
    barrier(g, Memory::Shared);
    let total = g.b().load(totals, &[bin]);
    g.output(total);
    barrier(g, Memory::Shared);
    Some(())
}
