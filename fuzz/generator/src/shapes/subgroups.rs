//! Subgroup ops, only where the entry point's modes say which lanes take part.

use strum::VariantArray;
use warpcheck_ir::device::Feature;
use warpcheck_ir::{
    Builtin, Combine, Memory, Mode, Op, Prim, Scalar, Scan, Scope, Semantics, Type, Value,
};

use super::Shape;
use crate::plan::Theme;
use crate::program::{Gen, Grid, Uniformity};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("subgroup-scan", Theme::Subgroup, 6, scan),
    Shape::new("subgroup-vote", Theme::Subgroup, 3, vote),
    Shape::new("subgroup-ballot", Theme::Subgroup, 4, ballot),
    Shape::new("subgroup-shuffle", Theme::Subgroup, 6, shuffle),
    Shape::new("subgroup-value", Theme::Subgroup, 1, launch_value),
];

/// Checks that `op` can be used here, with every lane active if `whole`.
pub(super) fn admit(g: &mut Gen<'_, '_>, op: Op, whole: bool) -> Option<()> {
    let needed = if g.plan.modes.contains(&Mode::MaximalReconvergence) {
        if whole { Uniformity::Subgroup } else { Uniformity::Divergent }
    } else if g.plan.modes.contains(&Mode::SubgroupUniformControlFlow) {
        Uniformity::Subgroup
    } else {
        Uniformity::Workgroup
    };
    let offered = op.subgroup_feature().is_some_and(|feature| g.plan.supports(feature))
        && !g.plan.config.avoids(op.name());
    (offered && g.frame.context.lanes_known && g.rely_on(needed)).then_some(())
}

fn size(g: &Gen<'_, '_>) -> u32 {
    g.plan.config.device.subgroup_size
}

fn lane(g: &mut Gen<'_, '_>) -> Value {
    let (lane, last) = (g.b().builtin(Builtin::LaneId), size(g) - 1);
    g.know(lane, |facts| facts.bounded(0..=last.into()))
}

/// `ty`, or its 32-bit kin if the device's subgroup ops do not take it.
pub(super) fn usable(g: &Gen<'_, '_>, ty: Type) -> Type {
    match ty.component() {
        _ if g.plan.supports(Feature::ShaderSubgroupExtendedTypes) => ty,
        Some(Scalar::F16) => ty.with_component(Scalar::F32),
        Some(Scalar::I8 | Scalar::I16 | Scalar::I64) => ty.with_component(Scalar::I32),
        _ => ty,
    }
}

/// An operand that is at times uniform, which drivers have shortcuts for.
fn operand(g: &mut Gen<'_, '_>, ty: Type) -> Value {
    if ty == Type::I32 && g.dice.chance(20) {
        g.uniform_word(Uniformity::Subgroup)
    } else {
        g.storable(ty)
    }
}

fn any_operand(g: &mut Gen<'_, '_>) -> Value {
    let ty = if g.dice.chance(12) && !g.plan.config.avoids("subgroup-bools") {
        Type::vector(Scalar::Bool, g.lanes())
    } else {
        g.number_type()
    };
    operand(g, usable(g, ty))
}

/// Offers `value`. It is uniform across the subgroup if `shared` and all lanes computed it together.
fn publish(g: &mut Gen<'_, '_>, value: Value, shared: bool) {
    let uniform = shared && g.rely_on(Uniformity::Subgroup);
    g.mark_uniform(value, if uniform { Uniformity::Subgroup } else { Uniformity::Divergent });
    g.offer(value);
}

fn scan(g: &mut Gen<'_, '_>) -> Option<()> {
    let cluster = (1 << g.dice.below(size(g).ilog2() + 1)) as u8;
    let mut scan =
        g.dice.pick([Scan::Reduce, Scan::Inclusive, Scan::Exclusive, Scan::Clustered(cluster)]);
    admit(g, Op::Group(Combine::Add, scan), false)?;
    let mut value = any_operand(g);
    let (ty, scalar) = (g.ty(value), g.scalar(value));
    let fitting: Vec<Combine> =
        Combine::VARIANTS.iter().copied().filter(|combine| combine.class().admits(ty)).collect();
    let combine = g.dice.among(&fitting)?;
    let is_common = matches!(combine, Combine::Add | Combine::Mul | Combine::FAdd | Combine::FMul);
    if !is_common && g.plan.config.avoids("any-scan") {
        scan = Scan::Reduce;
    }
    let mut grid = Grid::tame(scalar);
    match combine {
        // Floats may be combined in any order, so every partial result must be exact.
        Combine::FAdd => grid.magnitude += size(g).ilog2() as i32,
        Combine::FMul => value = g.prim(Prim::FSign, &[value]),
        // The identity of these is infinite.
        Combine::FMin | Combine::FMax if scan == Scan::Exclusive => scan = Scan::Inclusive,
        _ => {}
    }
    (!scalar.is_float() || grid.is_exact(scalar)).then_some(())?;
    let result = g.b().group(combine, scan, value);
    g.on_grid(result, grid);
    publish(g, result, scan == Scan::Reduce);
    Some(())
}

fn vote(g: &mut Gen<'_, '_>) -> Option<()> {
    let prim = g.dice.pick([Prim::VoteAll, Prim::VoteAny, Prim::VoteEqual, Prim::Elect]);
    admit(g, Op::Prim(prim), false)?;
    let args = match prim {
        Prim::Elect => Vec::new(),
        Prim::VoteEqual => vec![any_operand(g)],
        _ => vec![g.condition(Uniformity::Divergent)],
    };
    let result = g.prim(prim, &args);
    publish(g, result, prim != Prim::Elect);
    Some(())
}

fn ballot(g: &mut Gen<'_, '_>) -> Option<()> {
    let prim = g.dice.pick([
        Prim::Ballot,
        Prim::BallotCount,
        Prim::BallotInclusiveCount,
        Prim::BallotExclusiveCount,
        Prim::BallotBit,
        Prim::InverseBallot,
        Prim::BallotLsb,
        Prim::BallotMsb,
    ]);
    admit(g, Op::Prim(Prim::Ballot), false)?;
    admit(g, Op::Prim(prim), false)?;
    let condition = g.condition(Uniformity::Divergent);
    let mut args = vec![g.prim(Prim::Ballot, &[condition])];
    match prim {
        Prim::BallotBit => args.push(g.index(size(g))),
        Prim::BallotLsb | Prim::BallotMsb => {
            // With no bit set, the result would be poison.
            let (bit, zero) = (g.dice.below(size(g).min(32)), g.word(0));
            let bit = g.word(1 << bit);
            let one = g.b().construct(Type::BALLOT, &[bit, zero, zero, zero]);
            args[0] = g.prim(Prim::Or, &[args[0], one]);
        }
        _ => {}
    }
    let result = if prim == Prim::Ballot { args[0] } else { g.prim(prim, &args) };
    publish(
        g,
        result,
        matches!(prim, Prim::Ballot | Prim::BallotCount | Prim::BallotLsb | Prim::BallotMsb),
    );
    Some(())
}

/// A number below `count` that is a constant, or uniform where the device allows that.
fn uniform_lane(g: &mut Gen<'_, '_>, count: u32) -> Value {
    if g.plan.supports(Feature::SubgroupBroadcastDynamicId) && g.dice.chance(30) {
        let word = g.uniform_word(Uniformity::Subgroup);
        return g.at_most(word, (count - 1).into());
    }
    g.constant_within(Type::I32, 0, (count - 1).into())
}

fn shuffle(g: &mut Gen<'_, '_>) -> Option<()> {
    let prim = g.dice.pick([
        Prim::ShuffleLane,
        Prim::ShuffleXor,
        Prim::ShuffleUp,
        Prim::ShuffleDown,
        Prim::Broadcast,
        Prim::BroadcastFirst,
        Prim::BroadcastFirst,
        Prim::QuadBroadcast,
        Prim::QuadSwapX,
        Prim::QuadSwapY,
        Prim::QuadSwapDiagonal,
    ]);
    admit(g, Op::Prim(prim), prim != Prim::BroadcastFirst)?;
    let (value, size) = (any_operand(g), size(g));
    let which = match prim {
        Prim::ShuffleLane => Some(g.index(size)),
        Prim::Broadcast => Some(uniform_lane(g, size)),
        Prim::QuadBroadcast => Some(uniform_lane(g, 4)),
        Prim::ShuffleXor | Prim::ShuffleUp | Prim::ShuffleDown => {
            Some(g.constant_within(Type::I32, 0, (size - 1).into()))
        }
        _ => None,
    };
    let mut result = g.prim(prim, &[Some(value), which].into_iter().flatten().collect::<Vec<_>>());
    if let (Prim::ShuffleUp | Prim::ShuffleDown, Some(distance)) = (prim, which) {
        // Lanes whose source lies outside the subgroup get poison, which must not be chosen.
        let lane = lane(g);
        let source =
            g.prim(if prim == Prim::ShuffleUp { Prim::Sub } else { Prim::Add }, &[lane, distance]);
        let inside = g.with_bits(Prim::ULt, source, size.into());
        result = g.prim(Prim::Select, &[inside, result, value]);
    }
    publish(g, result, matches!(prim, Prim::Broadcast | Prim::BroadcastFirst));
    Some(())
}

/// The subgroup's built-in values, and its barrier.
fn launch_value(g: &mut Gen<'_, '_>) -> Option<()> {
    let builtin = g.dice.among(&Builtin::VARIANTS[Builtin::SubgroupSize as usize..])?;
    (!g.plan.config.avoids(builtin.into())).then_some(())?;
    if g.dice.chance(15) && !g.plan.config.avoids("subgroup-barrier") {
        let semantics = Semantics::full(Scope::Subgroup, Memory::All);
        admit(g, Op::Barrier(Scope::Subgroup, semantics), true)?;
        g.b().barrier(Scope::Subgroup, semantics);
    }
    g.plan.supports(Op::Builtin(builtin).subgroup_feature()?).then_some(())?;
    let mut value = if builtin == Builtin::LaneId { lane(g) } else { g.b().builtin(builtin) };
    match builtin {
        Builtin::SubgroupSize | Builtin::SubgroupCount => {
            _ = g.mark_uniform(value, Uniformity::Workgroup)
        }
        Builtin::SubgroupId => _ = g.mark_uniform(value, Uniformity::Subgroup),
        Builtin::LaneId => {}
        _ => value = g.extract(value, 0),
    }
    g.offer(value);
    Some(())
}
