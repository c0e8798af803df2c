//! Simple things of some size. Past a threshold, a compiler changes its method: a switch becomes a
//! table, an array moves from registers to memory, and a loop is solved or unrolled only in part.

use warpcheck_ir::{Block, Op, Prim, Type, Value};

use super::Shape;
use super::loops::{enter_loop, hint, span};
use super::trips::Counter;
use crate::plan::Theme;
use crate::program::{Gen, Uniformity};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("table-switch", Theme::Control, 1, table_switch),
    Shape::new("long-loop", Theme::Control, 3, long_loop),
    Shape::new("large-array", Theme::Memory, 2, large_array),
];

/// A switch with many labels, close together, whose arms give constants that may form a series.
fn table_switch(g: &mut Gen<'_, '_>) -> Option<()> {
    (g.can_nest() && !g.plan.config.avoids("switch")).then_some(())?;
    let (ty, result) = (Type::scalar(g.int_scalar()), g.int_scalar());
    let (count, word) = (g.dice.pick([5, 6, 9, 12, 18_u64]), g.varying(ty));
    let mask = g.scalar(word).mask();
    let base = g.dice.pick([0, 0, 1, mask - 3, mask / 2 - 3]);
    let mut selector = g.at_most(word, (count + 1).next_power_of_two() - 1);
    if base != 0 {
        selector = g.with_bits(Prim::Add, selector, base);
    }
    let mut labels: Vec<Vec<u64>> = Vec::new();
    for label in (0..count).map(|offset| base.wrapping_add(offset) & mask) {
        match (g.dice.below(8), labels.last_mut()) {
            (7, _) => {}
            (6, Some(shared)) => shared.push(label),
            _ => labels.push(vec![label]),
        }
    }
    let ([first, step], irregular) =
        ([(); 2].map(|()| g.int_bits(result)), g.dice.pick([0, 10, 100]));
    let (result, other) = (Type::scalar(result), g.operand(Type::scalar(result)));
    let arms: Vec<Block> = (0..=labels.len() as u64)
        .map(|index| {
            let value = match g.dice.chance(irregular) {
                true if g.dice.chance(10) => other,
                true => g.constant(result),
                false => g.bits(result, first.wrapping_add(step.wrapping_mul(index))),
            };
            g.b().region(&[], Op::Yield, |_, _| vec![value])
        })
        .collect();
    let labels = g.module.pool.labels(labels);
    g.construct(Op::Switch(labels), &[selector], &[result], &arms);
    Some(())
}

/// Whether a loop of many rounds is affordable here.
fn has_time(g: &Gen<'_, '_>) -> bool {
    g.can_nest() && g.frame.context.repeats <= 2 && g.frame.rounds < 600
}

/// A `For` of up to `most` rounds over `carried`. `round` takes the index and the carried values, and
/// gives the next ones.
fn repeat(
    g: &mut Gen<'_, '_>,
    counter: &Counter,
    most: u32,
    carried: &[Value],
    round: impl FnOnce(&mut Gen<'_, '_>, &[Value]) -> Vec<Value>,
) -> Option<()> {
    let mut indexes = counter.indexes(most)?;
    indexes.pop();
    let ty = Type::scalar(counter.scalar);
    let bounds = [counter.start, counter.limit, counter.step].map(|bits| g.bits(ty, bits));
    let args = [&bounds[..], carried].concat();
    let body = g.region(&g.func().types(&args[2..]), |g, params| {
        enter_loop(g, indexes.len() as u32, Uniformity::Workgroup);
        g.know(params[0], |facts| {
            span(&indexes).map_or(facts, |(low, high)| facts.bounded(low..=high))
        });
        let next = round(g, params);
        g.leave(Op::Yield, &next, &[]);
    });
    g.construct(Op::For(counter.test), &args, &g.func().types(carried), &[body]);
    Some(())
}

/// Many rounds of a few recurrences, for which a compiler may find a closed form.
fn long_loop(g: &mut Gen<'_, '_>) -> Option<()> {
    (has_time(g) && !g.plan.config.avoids("for")).then_some(())?;
    let most = g.dice.pick([20, 40, 70, 120]);
    let counter = Counter::draw(g, most, true);
    let ty = Type::scalar(counter.scalar);
    let carried: Vec<Value> = (0..g.dice.pick([1, 1, 2, 3])).map(|_| g.operand(ty)).collect();
    let invariant = g.operand(ty);
    repeat(g, &counter, most, &carried, |g, params| {
        let advance = |&old: &Value| {
            let any = g.dice.among(&g.plan.int_ops).unwrap_or(Prim::Add);
            let prim =
                g.dice.pick([Prim::Add, Prim::Add, Prim::Sub, Prim::Mul, Prim::Xor, any, any]);
            let (constant, param) = (g.constant(ty), g.dice.among(params).unwrap_or(old));
            let mut other = g.dice.pick([params[0], param, constant, invariant]);
            if g.dice.chance(30) {
                let prim = g.dice.pick([Prim::Mul, any]);
                other = g.int_op(prim, params[0], |_| other).unwrap_or(other);
            }
            let new = g.int_op(prim, old, |_| other).unwrap_or(other);
            if !g.dice.chance(25) || !g.plan.allows(Prim::Select) {
                return new;
            }
            let test = g.compare(params[0]);
            g.prim(Prim::Select, &[test, new, old])
        };
        params[1..].iter().map(advance).collect()
    })?;
    hint(g);
    Some(())
}

/// A variable that holds a long array, from a constant or a loop, with accesses that may meet.
fn large_array(g: &mut Gen<'_, '_>) -> Option<()> {
    let (length, element) = (g.dice.pick([9, 16, 17, 32, 33, 65, 101]), g.int_type());
    (has_time(g) && length * u32::from(element.lanes()) <= 132).then_some(())?;
    let ty = g.module.pool.types.array(element, Some(length));
    let var = g.b().var(ty);
    if g.dice.chance(50) && !g.plan.config.avoids("for") {
        let (counter, seed) = (Counter::up_to(length), g.operand(element));
        repeat(g, &counter, length, &[seed], |g, params| {
            g.b().store(var, &params[..1], params[1]);
            let step = g.constant(element);
            vec![g.prim(Prim::Add, &[params[1], step])]
        })?;
    } else {
        let content =
            if length > 33 || g.dice.chance(30) { g.b().zero(ty) } else { g.constant(ty) };
        g.b().store(var, &[], content);
    }
    let (mut indexes, writes) = (vec![g.index(length)], g.dice.pick([0, 1, 2, 3]));
    for access in 0..writes + g.dice.within(1..=3) {
        if g.dice.chance(50) {
            let fixed = g.dice.pick([0, length - 1, length / 2]);
            indexes.push(if g.dice.chance(30) { g.word(fixed) } else { g.index(length) });
        }
        let index = g.dice.among(&indexes)?;
        if access < writes {
            let value = g.operand(element);
            g.b().store(var, &[index], value);
        } else {
            let value = g.b().load(var, &[index]);
            g.offer(value);
        }
    }
    Some(())
}
