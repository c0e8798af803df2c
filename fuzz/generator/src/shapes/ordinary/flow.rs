//! Inexact floats through loops, branches, variables, calls and reductions.

use warpcheck_ir::{Combine, Func, Memory, Op, Prim, Scalar, Scan, Type, Value};

use super::formula::Formula;
use super::real::{self, ANY, Real};
use crate::plan::Theme;
use crate::program::{Domain, Frame, Gen, MAX_REPEATS, Uniformity};
use crate::shapes::loops::{enter_loop, hint};
use crate::shapes::{subgroups, workgroups};

/// The range of a term of a long sum.
const TERM: real::Range = (-4.0, 4.0);

fn scalar_type(g: &mut Gen<'_, '_>) -> Option<Type> {
    real::draw_type(g)?.component().map(Type::scalar)
}

/// Stores a short formula of `result`.
fn finish(g: &mut Gen<'_, '_>, mut formula: Formula, result: Real) -> Option<()> {
    formula.known.push(result);
    let steps = g.dice.below(4);
    let last = formula.grow(g, steps);
    real::output(g, last);
    Some(())
}

/// Ends the current region with `value`.
fn give(g: &mut Gen<'_, '_>, op: Op, value: Value) {
    g.b().push(op, &[value], &[], &[]);
}

/// A sum, an extreme or a decaying average over columns of the input.
pub(super) fn accumulation(g: &mut Gen<'_, '_>) -> Option<()> {
    let rounds = (MAX_REPEATS / g.frame.context.repeats).min(g.dice.pick([4, 3, 8, 16, 33]));
    (g.can_nest() && rounds >= 2 && g.frame.rounds < 4000).then_some(())?;
    let ty = scalar_type(g)?;
    let (formula, scalar, (low, high)) =
        (Formula::of_inputs(g, ty), ty.component()?, real::input_range(g));
    let (src, first) = g.input_columns(Domain::Real(low, high, scalar), rounds);
    let (start, mut term) = (formula.operand(g, TERM), None);
    let prim =
        g.dice.pick([Prim::FAdd, Prim::FAdd, Prim::FAdd, Prim::FSub, Prim::FMax, Prim::FMin]);
    let varies = g.dice.chance(30) && !g.plan.config.avoids("input-loop");
    let end = if varies { g.input(Domain::Between(0, rounds)) } else { g.word(rounds) };
    let body = g.region(&[Type::I32, ty], |g, params| {
        enter_loop(g, rounds, Uniformity::Divergent);
        let index = g.b().add(first, params[0]);
        let word = g.b().load(src, &[index]);
        let single = g.b().convert(Prim::Bitcast, word, Type::F32);
        let mut inner = formula.clone();
        inner
            .known
            .push(Real::new(g.b().convert(Prim::FConvert, single, ty), (low.into(), high.into())));
        let made = inner.variant(g, 3);
        let made = real::fit(g, made, TERM);
        let mut kept = params[1];
        if g.dice.chance(25) {
            let factor = real::constant(g, ty, (0.0, 1.0));
            kept = real::op(g, Prim::FMul, &[kept, factor.value]);
        }
        let mut next = real::op(g, prim, &[kept, made.value]);
        if let Some(condition) = g.dice.chance(20).then(|| inner.comparison(g)).flatten() {
            next = g.b().if_else(condition, |_| vec![next], |_| vec![params[1]])[0];
        }
        term = Some(made);
        give(g, Op::Yield, next);
    });
    let (term, args) = (term?, [g.word(0), end, g.word(1), start.value]);
    let inst = g.b().push(Op::For(Prim::ULt), &args, &[ty], &[body]);
    hint(g);
    let size = start.size() + f64::from(rounds) * term.size();
    let total = Real::new(g.func()[inst].results[0], (-size, size));
    finish(g, formula, Real { bulk: start.bulk + f64::from(rounds) * term.bulk, ..total })
}

/// Formulas in the arms of a branch on a comparison, which at times store their own results.
pub(super) fn branch(g: &mut Gen<'_, '_>) -> Option<()> {
    g.can_nest().then_some(())?;
    let ty = scalar_type(g)?;
    let mut formula = Formula::of_inputs(g, ty);
    let steps = g.dice.below(4);
    formula.grow(g, steps);
    let (condition, mut results) = (formula.comparison(g)?, Vec::new());
    let arms = [(); 2].map(|()| {
        g.arm(condition, |g| {
            let result =
                if g.dice.chance(25) { formula.operand(g, ANY) } else { formula.variant(g, 4) };
            if g.dice.chance(20) {
                real::output(g, result);
            }
            results.push(result);
            give(g, Op::Yield, result.value);
        })
    });
    let value = g.b().selection(Op::If, condition, &arms)[0];
    finish(g, formula, results[0].or(results[1], value))
}

/// An array of formulas, read and at times written where a float says.
pub(super) fn lookup(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = scalar_type(g)
        .filter(|&ty| ty != Type::scalar(Scalar::F16) && g.plan.allows(Prim::FToS))?;
    let (formula, length) = (Formula::of_inputs(g, ty), g.dice.within(2..=5));
    let mut entries: Vec<Real> = (0..length).map(|_| formula.variant(g, 1)).collect();
    let values: Vec<Value> = entries.iter().map(|entry| entry.value).collect();
    let array = g.module.pool.types.array(ty, Some(length));
    let table = g.b().construct(array, &values);
    let table = g.b().var_from(table);
    let index = |g: &mut Gen<'_, '_>| {
        let position = formula.variant(g, 3);
        let position = real::clamp(g, position, (0.0, f64::from(length) - 0.5));
        g.b().convert(Prim::FToS, position.value, Type::I32)
    };
    if g.dice.chance(40) {
        let (index, entry) = (index(g), formula.variant(g, 2));
        g.b().store(table, &[index], entry.value);
        entries.push(entry);
    }
    let index = index(g);
    let value = g.b().load(table, &[index]);
    finish(g, formula, entries.into_iter().reduce(|all, next| all.or(next, value))?)
}

/// A formula in a function, which is called on the results of others and on its own.
pub(super) fn call(g: &mut Gen<'_, '_>) -> Option<()> {
    (g.can_nest() && !g.plan.config.avoids("call")).then_some(())?;
    let ty = real::draw_type(g)?;
    let mut formula = Formula::of_inputs(g, ty);
    let name = format!("helper{}", g.module.funcs.len());
    let func = g.module.funcs.push(Func::new(name, &[ty, ty], Some(ty)));
    let frame = Frame::new(func, g.module.funcs[func].top_blocks()[0], false);
    let caller = std::mem::replace(&mut g.frame, frame);
    let known = g.b().params().into_iter().map(|param| Real::new(param, TERM)).collect();
    let result = Formula { ty, known }.variant(g, 6);
    give(g, Op::Return, result.value);
    g.frame = caller;
    for _ in 0..g.dice.within(1..=3) {
        let args = [real::fit(g, formula.newest(), TERM), formula.operand(g, TERM)];
        let value = g.b().call(func, &args.map(|arg| arg.value))?;
        let growth = (args[0].bulk.max(args[1].bulk) / TERM.1).max(1.0);
        formula.known.push(Real { value, bulk: result.bulk * growth * growth, ..result });
    }
    let last = formula.newest();
    finish(g, formula, last)
}

/// At times, `prim` over some lanes by rounds of shuffles.
fn butterfly(g: &mut Gen<'_, '_>, prim: Prim, value: Value) -> Option<Value> {
    g.dice.chance(50).then_some(())?;
    subgroups::admit(g, Op::Prim(Prim::ShuffleXor), true)?;
    let rounds = g.dice.within(1..=g.plan.config.device.subgroup_size.ilog2().min(3));
    Some((0..rounds).rev().fold(value, |value, round| {
        let other = g.b().shuffle_xor(value, 1 << round);
        real::op(g, prim, &[value, other])
    }))
}

/// A sum or an extreme over a subgroup, or over a workgroup through its memory.
pub(super) fn reduction(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = scalar_type(g).map(|ty| subgroups::usable(g, ty))?;
    let (combine, prim) = g.dice.pick([
        (Combine::FAdd, Prim::FAdd),
        (Combine::FAdd, Prim::FAdd),
        (Combine::FMax, Prim::FMax),
        (Combine::FMin, Prim::FMin),
    ]);
    let (count, scan) =
        (g.plan.workgroup_invocations(), g.dice.pick([Scan::Reduce, Scan::Inclusive]));
    let scan =
        if prim != Prim::FAdd && g.plan.config.avoids("any-scan") { Scan::Reduce } else { scan };
    let in_lanes = g.plan.has(Theme::Subgroup)
        && g.dice.chance(60)
        && subgroups::admit(g, Op::Group(combine, scan), false).is_some();
    let tile = match in_lanes {
        true => None,
        false => {
            (count > 1 && g.frame.context.repeats * count.ilog2() <= MAX_REPEATS).then_some(())?;
            workgroups::can_synchronise(g)?;
            Some(workgroups::tile(g, ty, 1, false)?)
        }
    };
    let formula = Formula::of_inputs(g, ty);
    let term = formula.variant(g, 3);
    let term = real::fit(g, term, TERM);
    let value = match tile {
        None => {
            butterfly(g, prim, term.value).unwrap_or_else(|| g.b().group(combine, scan, term.value))
        }
        Some(tile) => {
            let contracts = g.dice.chance(g.plan.contracts);
            let total = workgroups::reduce(g, tile, term.value, (prim, contracts));
            workgroups::barrier(g, Memory::Shared);
            total
        }
    };
    let terms = if prim == Prim::FAdd { f64::from(count) } else { 1.0 };
    let range = (term.low.min(term.low * terms), term.high.max(term.high * terms));
    finish(g, formula, Real { bulk: term.bulk * terms, ..Real::new(value, range) })
}

/// A formula on the sum over a subgroup or on another lane's value, beside the lane's own.
pub(super) fn exchange(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = scalar_type(g)
        .filter(|_| g.plan.has(Theme::Subgroup))
        .map(|ty| subgroups::usable(g, ty))?;
    let (sums, size) = (g.dice.chance(40), g.plan.config.device.subgroup_size);
    let op = if sums { Op::Group(Combine::FAdd, Scan::Reduce) } else { Op::Prim(Prim::ShuffleXor) };
    subgroups::admit(g, op, !sums)?;
    let mut formula = Formula::of_inputs(g, ty);
    let own = formula.grow(g, 1);
    let own = real::fit(g, own, TERM);
    let (value, count) = match sums {
        true => (g.b().group(Combine::FAdd, Scan::Reduce, own.value), f64::from(size)),
        false => {
            let mask = g.dice.within(1..=size - 1);
            (g.b().shuffle_xor(own.value, mask), 1.0)
        }
    };
    formula.known.push(Real {
        value,
        low: own.low * count,
        high: own.high * count,
        bulk: own.bulk * count,
    });
    let result = formula.variant(g, 2);
    real::output(g, result);
    Some(())
}
