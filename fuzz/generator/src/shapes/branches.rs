//! Selections, and the ways to leave a region early.

use std::collections::BTreeSet;

use warpcheck_ir::{Block, Mode, Op, Prim, Scalar, Tag, Type, Value};

use super::Shape;
use crate::plan::Theme;
use crate::program::{Gen, Uniformity};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("if-else", Theme::Control, 6, if_else),
    Shape::new("diamond", Theme::Control, 3, diamond),
    Shape::new("multiway", Theme::Control, 4, multiway),
    Shape::new("early-exit", Theme::Control, 7, early_exit),
    Shape::new("dead-end", Theme::Control, 1, dead_end),
    Shape::new("resume-point", Theme::Unusual, 4, resume_point),
    Shape::new("trap-site", Theme::Unusual, 8, trap_site),
];

/// Ends the current region with `break`, `continue` or `return`, if one is allowed here.
pub(super) fn exit(g: &mut Gen<'_, '_>) -> Option<()> {
    let context = g.frame.context.clone();
    let exits = context.exits.filter(|exits| context.flow >= exits.together);
    match exits.filter(|_| !context.may_return || g.dice.chance(80)) {
        Some(exits) => match exits.next_round.filter(|_| g.dice.chance(50)) {
            Some(next) => {
                let carried = g.passable(&exits.carried);
                g.leave(Op::Continue, &next, &carried);
            }
            None => {
                let results = g.passable(&exits.results);
                g.leave(Op::Break, &[], &results);
            }
        },
        None => {
            context.may_return.then_some(())?;
            let result = g.passable(g.func().result.clone().as_slice());
            g.leave(Op::Return, &[], &result);
        }
    }
    Some(())
}

/// An arm with some statements that yields `results`, or at times leaves instead.
pub(super) fn filled_arm(
    g: &mut Gen<'_, '_>,
    selector: Value,
    results: &[Type],
    exit_share: u32,
) -> Block {
    g.arm(selector, |g| {
        let most = g.dice.pick([2, 0, 1, 3]);
        g.statements(most);
        if !g.dice.chance(exit_share) || exit(g).is_none() {
            let values = g.passable(results);
            g.leave(Op::Yield, &[], &values);
        }
    })
}

fn if_else(g: &mut Gen<'_, '_>) -> Option<()> {
    g.can_nest().then_some(())?;
    let (condition, results) = (g.condition(Uniformity::Divergent), g.some_types(2));
    // When both arms leave, what follows is dead; that is worth having, but only in loops and callees.
    let second_share = if g.frame.context.depth > 0 { 10 } else { 0 };
    let mut arms = [20, second_share].map(|share| filled_arm(g, condition, &results, share));
    g.dice.shuffle(&mut arms);
    g.construct(Op::If, &[condition], &results, &arms);
    Some(())
}

/// Arms with one op at most, which a compiler turns into selects.
fn diamond(g: &mut Gen<'_, '_>) -> Option<()> {
    g.can_nest().then_some(())?;
    let condition = g.condition(Uniformity::Divergent);
    let results: Vec<Type> = (0..g.dice.pick([1, 1, 2])).map(|_| g.any_type()).collect();
    let before = g.passable(&results);
    let arms = [(); 2].map(|()| {
        g.arm(condition, |g| {
            let mut values = if g.dice.chance(50) { before.clone() } else { g.passable(&results) };
            if let Some(prim) = g.dice.among(&g.plan.int_ops).filter(|_| g.dice.chance(60)) {
                values[0] =
                    g.int_op(prim, values[0], |g| g.operand(results[0])).unwrap_or(values[0]);
            }
            g.leave(Op::Yield, &values, &[]);
        })
    });
    g.construct(Op::If, &[condition], &results, &arms);
    Some(())
}

fn multiway(g: &mut Gen<'_, '_>) -> Option<()> {
    (g.can_nest() && !g.plan.config.avoids("switch")).then_some(())?;
    let ty = Type::scalar(g.int_scalar());
    let mut selector = match g.dice.below(10) {
        9 => g.constant(ty),
        8 => g.uniform_word(Uniformity::Subgroup),
        _ => g.varying(ty),
    };
    if g.func().as_const(selector).is_none() && g.dice.chance(75) {
        let high = g.dice.pick([3, 7, 4, 2]);
        selector = g.at_most(selector, high);
    }
    let (facts, scalar, mut taken) = (g.facts(selector), g.scalar(selector), BTreeSet::new());
    let mut labels = Vec::new();
    for _ in 0..g.dice.pick([2, 1, 3, 4, 0]) {
        let mut list = Vec::new();
        for _ in 0..g.dice.pick([1, 1, 1, 2, 3]) {
            let span = facts.high - facts.low;
            let near = span < 64 && g.dice.chance(90);
            let label = if near {
                facts.low + u64::from(g.dice.below(span as u32 + 1))
            } else {
                g.int_bits(scalar)
            };
            list.extend(taken.insert(label).then_some(label));
        }
        labels.extend((!list.is_empty()).then_some(list));
    }
    let results = g.some_types(2);
    // Even with maximal reconvergence, lanes with different selectors need not share an arm.
    let maximal = g.plan.modes.contains(&Mode::MaximalReconvergence)
        && facts.uniformity == Uniformity::Divergent;
    let arms: Vec<Block> = (0..=labels.len())
        .map(|index| {
            let apart = maximal && labels.get(index).is_none_or(|list| list.len() > 1);
            let was = g.frame.context.clone();
            g.frame.context.lanes_known &= !apart;
            let arm = filled_arm(g, selector, &results, if index < labels.len() { 25 } else { 0 });
            g.frame.context = was;
            arm
        })
        .collect();
    let labels = g.module.pool.labels(labels);
    g.construct(Op::Switch(labels), &[selector], &results, &arms);
    Some(())
}

/// `if condition { ..; break }`, or the same with `continue` or `return`.
fn early_exit(g: &mut Gen<'_, '_>) -> Option<()> {
    let context = &g.frame.context;
    let together = match &context.exits {
        Some(exits) if context.flow >= exits.together => exits.together,
        // A kernel that often returns at its top level runs little of its code.
        _ if context.may_return && (context.depth > 0 || g.dice.chance(15)) => {
            Uniformity::Divergent
        }
        _ => return None,
    };
    let condition = g.condition(together);
    g.when(condition, |g| {
        if g.can_nest() && g.dice.chance(40) {
            g.statements(2);
        }
        exit(g);
    });
    Some(())
}

/// `unreachable` behind a condition that no input meets.
fn dead_end(g: &mut Gen<'_, '_>) -> Option<()> {
    (!g.plan.config.avoids("unreachable")).then_some(())?;
    let value = g.existing(|g, value| {
        g.ty(value) == Type::I32 && g.facts(value).high < Scalar::I32.mask()
    })?;
    let never = g.with_bits(Prim::UGt, value, g.facts(value).high);
    g.when(never, |g| g.b().unreachable());
    Some(())
}

fn can_trap(g: &Gen<'_, '_>) -> bool {
    !g.communicates() && !g.plan.config.avoids("trap")
}

fn resume_point(g: &mut Gen<'_, '_>) -> Option<()> {
    (can_trap(g) && g.can_nest()).then_some(())?;
    let tag = Tag(g.dice.within(1..=3));
    let body = g.region(&[], |g, _| {
        g.frame.context.exits = None;
        g.frame.context.resumes.push(tag);
        g.statements(2);
        trap_site(g);
        g.statements(2);
        g.leave(Op::Yield, &[], &[]);
    });
    g.construct(Op::Resume(tag), &[], &[], &[body]);
    Some(())
}

fn trap_site(g: &mut Gen<'_, '_>) -> Option<()> {
    can_trap(g).then_some(())?;
    let caught = g.dice.among(&g.frame.context.resumes);
    let tag = caught.or_else(|| g.dice.chance(15).then_some(Tag(4)))?;
    let log = g.named_array("traps", Type::vector(Scalar::I32, 2), g.plan.invocations())?;
    let condition = g.condition(Uniformity::Divergent);
    g.when(condition, |g| {
        let (id, address) = (g.invocation(), g.varying(Type::I32));
        g.b().trap(tag, log, &[id], address);
    });
    Some(())
}
