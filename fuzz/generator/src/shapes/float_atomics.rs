//! Atomics on floats. A sum may round, so what they give goes straight to the output.

use strum::VariantArray;
use warpcheck_ir::{AtomicOp, Memory, Prim, Scalar, Scope, Space, Type, Value};

use super::Shape;
use super::atomics::semantics;
use super::workgroups::{barrier, can_synchronise};
use crate::plan::Theme;
use crate::program::{Gen, Uniformity};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("float-atomic", Theme::Atomic, 3, in_buffer),
    Shape::new("workgroup-float-atomic", Theme::Atomic, 2, in_workgroup),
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
    let op = g.dice.among(&Vec::from_iter(AtomicOp::VARIANTS.iter().copied().filter(usable)))?;
    g.reserve_output(scalar).then_some((scalar, op))
}

/// A number from the input, its negation, or a constant.
fn operand(g: &mut Gen<'_, '_>, scalar: Scalar) -> Value {
    if g.dice.chance(g.plan.constants / 2) {
        let number = g.dice.pick([1.0, -1.0, 0.5, 2.0, -2.5]);
        return g.b().operand(number, Some(Type::scalar(scalar)));
    }
    let value = g.fresh_float(scalar);
    if g.dice.chance(15) { g.prim(Prim::FNeg, &[value]) } else { value }
}

/// Any op on a cell of the invocation's own, or arithmetic on one that others do the same to.
fn in_buffer(g: &mut Gen<'_, '_>) -> Option<()> {
    let (scalar, op) = draw(g, Space::Storage, |_| true)?;
    let (ty, owned) = (Type::scalar(scalar), g.plan.invocations());
    let name = match scalar {
        Scalar::F16 => "halves",
        Scalar::F32 => "floats",
        _ => "doubles",
    };
    let cells = g.named_array(name, ty, owned + 3 * CELLS)?;
    let shared = op.is_float() && g.dice.chance(50);
    let index = if shared {
        let cell = if g.dice.chance(50) {
            g.uniform_word(Uniformity::Subgroup)
        } else {
            g.operand(Type::I32)
        };
        let cell = g.at_most(cell, (CELLS - 1).into());
        g.with_bits(Prim::Add, cell, (owned + (op as u32 - AtomicOp::FAdd as u32) * CELLS).into())
    } else {
        g.invocation()
    };
    for _ in 0..g.dice.pick([1, 1, 2]) {
        let operands = Vec::from_iter((0..op.operands()).map(|_| operand(g, scalar)));
        let semantics = semantics(g, op, Scope::Device, Memory::Buffers);
        let old = g.b().atomic(op, semantics, cells, &[index], &operands);
        old.filter(|_| !shared && g.dice.chance(75)).into_iter().for_each(|old| g.output(old));
    }
    Some(())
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
