//! Atomics whose outcome does not depend on the order of arrival.
//!
//! A contended cell only ever sees ops that commute with one another, and what they return is dropped.
//! A cell that one invocation owns takes any op, and what that returns is used.

use strum::VariantArray;
use warpcheck_ir::device::Feature;
use warpcheck_ir::{AtomicOp, Global, Memory, Order, Prim, Scalar, Scope, Semantics, Type, Value};

use super::Shape;
use super::workgroups::{barrier, can_synchronise, phase};
use crate::plan::Theme;
use crate::program::{Gen, Uniformity};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("contended-atomic", Theme::Atomic, 5, contended),
    Shape::new("owned-atomic", Theme::Atomic, 5, owned),
    Shape::new("workgroup-atomic", Theme::Atomic, 4, in_workgroup),
];

/// Sets of ops that commute.
pub(super) const COMMUTING: [&[AtomicOp]; 8] = [
    &[AtomicOp::Add, AtomicOp::Sub],
    &[AtomicOp::Xor],
    &[AtomicOp::And],
    &[AtomicOp::Or],
    &[AtomicOp::UMin],
    &[AtomicOp::UMax],
    &[AtomicOp::SMin],
    &[AtomicOp::SMax],
];

/// Contended cells for each set; with many, a minimum or an `or` still tells inputs apart.
const CELLS: u32 = 64;

fn width(g: &mut Gen<'_, '_>, wide: Feature) -> Option<Type> {
    let is_wide = g.plan.ints.contains(&Scalar::I64) && g.plan.supports(wide) && g.dice.chance(50);
    (!g.plan.config.avoids("atomic")).then_some(if is_wide { Type::I64 } else { Type::I32 })
}

/// An op that takes a `ty`.
pub(super) fn any_op(g: &mut Gen<'_, '_>, ty: Type) -> Option<AtomicOp> {
    let op = g
        .dice
        .among(&Vec::from_iter(AtomicOp::VARIANTS.iter().copied().filter(|op| op.takes(ty))))?;
    Some(signed(op, g.plan.signs_atomics))
}

/// `op`, or its twin if minima and maxima must be of one sign.
pub(super) fn signed(op: AtomicOp, is_signed: Option<bool>) -> AtomicOp {
    match (op, is_signed) {
        (AtomicOp::UMin, Some(true)) => AtomicOp::SMin,
        (AtomicOp::UMax, Some(true)) => AtomicOp::SMax,
        (AtomicOp::SMin, Some(false)) => AtomicOp::UMin,
        (AtomicOp::SMax, Some(false)) => AtomicOp::UMax,
        _ => op,
    }
}

pub(super) fn semantics(
    g: &mut Gen<'_, '_>,
    op: AtomicOp,
    scope: Scope,
    memory: Memory,
) -> Semantics {
    if g.dice.chance(60) || g.plan.config.avoids("ordered-atomics") {
        return Semantics::relaxed(scope);
    }
    let order = match op {
        AtomicOp::Load => Order::Acquire,
        AtomicOp::Store => Order::Release,
        _ => g.dice.pick([Order::AcqRel, Order::Acquire, Order::Release]),
    };
    Semantics { scope, order, memory }
}

/// One op of the set `ops` on a cell that others change too.
fn contend(
    g: &mut Gen<'_, '_>,
    (global, index): (Global, Value),
    ty: Type,
    ops: &[AtomicOp],
    scope: Scope,
) -> Option<()> {
    let (op, value) = (signed(g.dice.among(ops)?, g.plan.signs_atomics), g.operand(ty));
    let semantics = semantics(
        g,
        op,
        scope,
        if scope == Scope::Device { Memory::Buffers } else { Memory::Shared },
    );
    g.b().atomic(op, semantics, global, &[index], &[value]).map(drop)
}

fn contended(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = width(g, Feature::ShaderBufferInt64Atomics)?;
    let counters = g.named_array(
        if ty == Type::I32 { "counters" } else { "wide_counters" },
        ty,
        CELLS * COMMUTING.len() as u32,
    )?;
    let set = g.dice.below(COMMUTING.len() as u32);
    // Drivers combine the atomics of a subgroup when the address is uniform.
    let cell =
        if g.dice.chance(50) { g.uniform_word(Uniformity::Subgroup) } else { g.operand(Type::I32) };
    let cell = g.at_most(cell, (CELLS - 1).into());
    let index = g.with_bits(Prim::Add, cell, (set * CELLS).into());
    contend(g, (counters, index), ty, COMMUTING[set as usize], Scope::Device)
}

fn owned(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = width(g, Feature::ShaderBufferInt64Atomics)?;
    let cells = g.named_array(
        if ty == Type::I32 { "cells" } else { "wide_cells" },
        ty,
        g.plan.invocations(),
    )?;
    let id = g.invocation();
    for _ in 0..g.dice.within(1..=3) {
        let op = any_op(g, ty)?;
        let mut operands: Vec<Value> = (0..op.operands()).map(|_| g.operand(ty)).collect();
        if op == AtomicOp::CompareExchange {
            let (current, matching) =
                (g.b().load(cells, &[id]), g.condition(Uniformity::Divergent));
            operands[1] = g.prim(Prim::Select, &[matching, current, operands[1]]);
        }
        let scope = g.dice.pick([Scope::Device, Scope::Device, Scope::Workgroup]);
        let semantics = semantics(g, op, scope, Memory::Buffers);
        if let Some(old) = g.b().atomic(op, semantics, cells, &[id], &operands) {
            g.offer(old);
        }
    }
    Some(())
}

/// A histogram in workgroup memory: set up, updated by all, and read after a barrier.
fn in_workgroup(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = width(g, Feature::ShaderSharedInt64Atomics)?;
    can_synchronise(g)?;
    let bins = g.dice.pick([1, 4, 16]).min(g.plan.workgroup_invocations());
    let array = g.module.pool.types.array(ty, Some(bins));
    let (histogram, ops, local) =
        (g.workgroup_memory(array, false)?, g.dice.pick(COMMUTING), g.local());
    let first_few = g.with_bits(Prim::ULt, local, bins.into());
    g.when(first_few, |g| {
        let initial = g.operand(ty);
        g.b().store(histogram, &[local], initial);
    });
    barrier(g, Memory::Shared);
    for _ in 0..g.dice.within(1..=2) {
        let condition = g.condition(Uniformity::Divergent);
        g.when(condition, |g| {
            let bin = g.index(bins);
            contend(g, (histogram, bin), ty, ops, Scope::Workgroup);
        });
        phase(g, None, 1);
    }
    barrier(g, Memory::Shared);
    let bin = g.index(bins);
    let total = g.b().load(histogram, &[bin]);
    g.offer(total);
    barrier(g, Memory::Shared);
    Some(())
}
