//! Loops that a pass may, or just may not, join, split, shorten or renumber.

use warpcheck_ir::{Builder, Func, Prim, Type, Value, Var};

use super::{LENGTH, finish, inputs, mix, ordering, scratch, shifted};
use crate::program::{Gen, MAX_REPEATS};

/// The most rounds of any loop here.
const ROUNDS: u32 = LENGTH - 2;

/// Two words to work on, if there is room for `rounds` more rounds.
fn begin(g: &mut Gen<'_, '_>, rounds: u32) -> Option<[Value; 2]> {
    let total = rounds * g.frame.context.repeats;
    (total <= 2 * MAX_REPEATS && g.frame.rounds < 4000).then_some(())?;
    let words = inputs(g)?;
    g.frame.rounds += total;
    Some(words)
}

/// A constant or a value from the input, of at most [`ROUNDS`].
fn limit(g: &mut Gen<'_, '_>, word: Value) -> Value {
    if g.dice.chance(40) {
        let count = g.dice.within(2..=ROUNDS);
        return g.word(count);
    }
    g.b().urem(word, ROUNDS + 1)
}

/// `to[i + offsets[0]] = mix(from[i + offsets[1]], word)`, or a read at a fixed index.
#[derive(Clone, Copy)]
struct Statement {
    to: Var,
    from: Var,
    offsets: [u32; 2],
    is_fixed: bool,
}

impl Statement {
    fn pair(g: &mut Gen<'_, '_>) -> ([Self; 2], [Var; 2]) {
        let arrays = [scratch(g), scratch(g)];
        let is_aligned = g.dice.chance(40);
        let statements = [0, 1].map(|_| Self {
            to: g.dice.pick(arrays),
            from: g.dice.pick(arrays),
            offsets: [0, 1].map(|_| if is_aligned { 0 } else { g.dice.below(3) }),
            is_fixed: g.dice.chance(15),
        });
        (statements, arrays)
    }

    fn build(self, b: &mut Builder<'_>, index: Value, word: Value) -> Vec<Value> {
        let source = if self.is_fixed {
            b.word(self.offsets[1])
        } else {
            shifted(b, index, self.offsets[1])
        };
        let old = b.load(self.from, &[source]);
        let (new, target) = (mix(b, old, word), shifted(b, index, self.offsets[0]));
        b.store(self.to, &[target], new);
        vec![new]
    }
}

/// Two loops with the same bounds; the second may read ahead of the first, or start from its result.
pub(super) fn neighbours(g: &mut Gen<'_, '_>) -> Option<()> {
    let [x, y] = begin(g, 2 * ROUNDS)?;
    let (count, ([one, two], arrays), chains) =
        (limit(g, x), Statement::pair(g), g.dice.chance(15));
    let mut b = g.b();
    let first = b.times(count, &[y], |b, index, carried| one.build(b, index, carried[0]))[0];
    let second = b.times(count, &[if chains { first } else { x }], |b, index, carried| {
        two.build(b, index, carried[0])
    })[0];
    finish(g, &[first, second], &arrays)
}

/// One loop with two statements, which may share an array or a value.
pub(super) fn two_parts(g: &mut Gen<'_, '_>) -> Option<()> {
    let [x, y] = begin(g, ROUNDS)?;
    let (count, ([one, two], arrays), chains) =
        (limit(g, x), Statement::pair(g), g.dice.chance(15));
    let results = g.b().times(count, &[x, y], |b, index, carried| {
        let first = one.build(b, index, carried[0])[0];
        vec![first, two.build(b, index, if chains { first } else { carried[1] })[0]]
    });
    finish(g, &results, &arrays)
}

/// A body under a test of the index, against the loop's own limit or another value. It uses the index
/// modulo a number that the index may just reach.
pub(super) fn guarded(g: &mut Gen<'_, '_>) -> Option<()> {
    let [x, y] = begin(g, ROUNDS)?;
    let count = limit(g, x);
    let bound = if g.dice.chance(25) { count } else { limit(g, y) };
    let most = g.func().const_bits(&g.module.pool, count).map_or(ROUNDS, |count| count as u32);
    let test = if g.dice.chance(45) { Prim::ULt } else { ordering(g) };
    let (modulus, factor) = (most - g.dice.below(2), g.dice.within(3..=9));
    let results = g.b().times(count, &[y], |b, index, carried| {
        let (inside, reduced) = (b.prim(test, &[index, bound]), b.urem(index, modulus));
        let multiple = b.mul(index, factor);
        let work = |b: &mut Builder<'_>| {
            let word = b.xor(reduced, multiple);
            vec![mix(b, carried[0], word)]
        };
        b.if_else(inside, work, |_| carried.to_vec()).to_vec()
    });
    finish(g, &results, &[])
}

/// Bounds that meet, that cross, or between which the index wraps.
pub(super) fn edge_bounds(g: &mut Gen<'_, '_>) -> Option<()> {
    let [x, y] = begin(g, ROUNDS)?;
    let (signed, slack) = (g.dice.chance(50), g.dice.below(3));
    let base = if signed { 1 << 31 } else { 0u32 };
    let [below, up_to] = if signed { [Prim::SLt, Prim::SLe] } else { [Prim::ULt, Prim::ULe] };
    let forms = if g.plan.config.avoids("wrapping-index") { 4 } else { 6 };
    let (test, bounds) = match g.dice.below(forms) {
        0 | 1 => {
            let (same, one) = (g.b().and(x, 255), g.word(1));
            (g.dice.pick([below, up_to]), [same, same, one])
        }
        2 => (below, [7, 7 - slack, 1].map(|word| g.word(word))),
        3 => (
            g.dice.pick([below, up_to]),
            [base.wrapping_sub(6), base.wrapping_sub(2 + slack), 1].map(|word| g.word(word)),
        ),
        // The index passes the end of its type once, and stops after five rounds.
        _ => (
            below,
            [base + slack, base.wrapping_add(0xd000_0000), 0x6000_0000].map(|word| g.word(word)),
        ),
    };
    let results =
        g.b().count(test, bounds, &[y], |b, index, carried| vec![mix(b, carried[0], index)]);
    finish(g, &results, &[])
}

/// A `loop` that counts up to a value which its body may lower, beside two values that may swap.
pub(super) fn reassigned_bound(g: &mut Gen<'_, '_>) -> Option<()> {
    let [x, y] = begin(g, ROUNDS)?;
    let (count, lowers, swaps) = (limit(g, x), g.dice.chance(50), g.dice.chance(60));
    let zero = g.word(0);
    let results = g.b().repeat(&[zero, count, x, y, zero], &[Type::I32; 2], |b, carried| {
        let &[index, bound, one, other, sum] = carried else { return Vec::new() };
        let done = b.uge(index, if lowers { bound } else { count });
        b.when(done, |b| b.break_with(&[index, sum]));
        let (next, sum) = (b.add(index, 1), mix(b, sum, one));
        let [one, other] = if swaps { [other, one] } else { [one, other] };
        vec![next, b.sub(bound, 1), one, other, sum]
    });
    finish(g, &results, &[])
}

/// An inner loop that starts at the outer index, and gives its own the same name.
pub(super) fn nested_indices(g: &mut Gen<'_, '_>) -> Option<()> {
    (g.frame.context.depth + 1 < g.plan.depth).then_some(())?;
    let [x, y] = begin(g, 12)?;
    let mut b = g.b();
    let (count, one) = (b.and(x, 3), b.word(1));
    let results = b.times(count, &[y], |b, outer, carried| {
        b.name(outer, "i");
        let inner = b.count(Prim::ULt, [outer, count, one], carried, |b, inner, carried| {
            let word = mix(b, outer, x);
            b.name(inner, "i");
            let word = b.xor(word, inner);
            vec![mix(b, carried[0], word)]
        });
        inner.to_vec()
    });
    finish(g, &results, &[])
}

/// A function that returns from inside a loop, or else after it.
pub(super) fn search_function(g: &mut Gen<'_, '_>) -> Option<()> {
    // With no promise of reconvergence, an early return ends uniformity for the caller too.
    (!g.communicates()).then_some(())?;
    let words = begin(g, ROUNDS)?;
    let name = format!("search{}", g.module.funcs.len());
    let func = g.module.funcs.push(Func::new(name, &[Type::I32; 2], Some(Type::I32)));
    let mut b = Builder::new(&mut g.module, func);
    let (params, zero) = (b.params(), b.word(0));
    b.repeat(&[zero], &[], |b, carried| {
        let (wanted, done) = (b.and(params[0], 7), b.uge(carried[0], 4));
        b.when(done, |b| b.break_with(&[]));
        let found = b.eq(carried[0], wanted);
        b.when(found, |b| {
            let result = mix(b, params[1], carried[0]);
            b.ret(Some(result));
        });
        vec![b.add(carried[0], 1)]
    });
    let result = b.sub(params[0], params[1]);
    b.ret(Some(result));
    let result = g.b().call(func, &words)?;
    finish(g, &[result], &[])
}
