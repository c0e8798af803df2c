//! Functions and calls.

use warpcheck_ir::{Func, Op, Type};

use super::Shape;
use crate::plan::Theme;
use crate::program::{Callee, Frame, Gen, MAX_REPEATS, Uniformity};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("new-function", Theme::Control, 3, new_function),
    Shape::new("repeat-call", Theme::Control, 2, repeat_call),
];

/// Generates a function for the current point, and calls it.
fn new_function(g: &mut Gen<'_, '_>) -> Option<()> {
    (g.can_nest() && !g.plan.config.avoids("call")).then_some(())?;
    let params = g.some_types(3);
    let result = match g.dice.below(6) {
        0..=2 => Some(Type::I32),
        3 | 4 => Some(g.any_type()),
        _ => None,
    };
    let name = format!("helper{}", g.module.funcs.len());
    let func = g.module.funcs.push(Func::new(name, &params, result));
    let mut frame = Frame::new(func, g.module.funcs[func].top_blocks()[0], false);
    let (inner, outer) = (&mut frame.context, &g.frame.context);
    // With no promise of reconvergence, an early return ends uniformity for the caller too.
    inner.may_return = !g.plan.has(Theme::Subgroup) && (!g.communicates() || g.dice.chance(40));
    inner.flow = if inner.may_return { Uniformity::Divergent } else { outer.flow };
    (inner.depth, inner.repeats, inner.lanes_known) =
        (outer.depth + 1, outer.repeats, outer.lanes_known);
    inner.resumes.clone_from(&outer.resumes);
    let (repeats, inlined) = (outer.repeats, g.inlined);
    let caller = std::mem::replace(&mut g.frame, frame);
    g.b().params().into_iter().for_each(|param| _ = g.offer(param));
    g.statements(5);
    let returned = g.passable(result.as_slice());
    g.leave(Op::Return, &[], &returned);
    let weight = g.func().insts.len() as u32 + g.inlined - inlined;
    let frame = std::mem::replace(&mut g.frame, caller);
    let callee = Callee { func, rounds: frame.rounds / repeats, needs: frame.needs, weight };
    g.callees.push(callee);
    call(g, callee)
}

fn repeat_call(g: &mut Gen<'_, '_>) -> Option<()> {
    let (callee, context) = (g.dice.among(&g.callees)?, &g.frame.context);
    (callee.rounds * context.repeats <= 2 * MAX_REPEATS && context.lanes_known).then_some(())?;
    call(g, callee)?;
    g.inlined += callee.weight / 2;
    Some(())
}

fn call(g: &mut Gen<'_, '_>, callee: Callee) -> Option<()> {
    g.rely_on(callee.needs).then_some(())?;
    let args = g.passable(&g.module.funcs[callee.func].params.clone());
    g.frame.rounds += callee.rounds * g.frame.context.repeats;
    if let Some(result) = g.b().call(callee.func, &args) {
        g.offer(result);
    }
    Some(())
}
