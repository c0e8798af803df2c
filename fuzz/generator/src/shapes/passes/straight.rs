//! Accesses, branches and barriers that a pass may, or just may not, drop or join.

use warpcheck_ir::{Builder, GlobalKind, Memory, Prim, Scope, Semantics, Type, Value};

use super::{finish, inputs, mix, ordering, scratch, shifted};
use crate::program::Gen;
use crate::shapes::workgroups::can_synchronise;

/// Stores and loads at indices that are the same, that differ by a constant, or that only look alike.
pub(super) fn alike_indices(g: &mut Gen<'_, '_>) -> Option<()> {
    let [x, y] = inputs(g)?;
    let (array, offset, form) = (scratch(g), g.dice.below(3), g.dice.below(4));
    let mut b = g.b();
    let one = b.and(x, 3);
    let other = match form {
        0 => shifted(&mut b, one, offset),
        1 => b.and(x, 1),
        2 => b.sub(4, one),
        _ => b.and(y, 3),
    };
    let before = b.load(array, &[other]);
    b.store(array, &[one], x);
    let between = b.load(array, &[other]);
    b.store(array, &[one], y);
    b.store(array, &[other], before);
    let after = b.load(array, &[one]);
    finish(g, &[between, after], &[])
}

/// Two `if`s on the same or on nearly the same test. An arm may divide by what only its test keeps
/// from being zero, and may read what the other arm assigns.
pub(super) fn twin_branches(g: &mut Gen<'_, '_>) -> Option<()> {
    let [x, y] = inputs(g)?;
    let (other, is_same, divides) = (ordering(g), g.dice.chance(50), g.dice.chance(50));
    let is_private = g.dice.chance(40);
    let cell = if is_private {
        let (name, zero) =
            (format!("cell{}", g.module.globals.len()), g.module.pool.zero(Type::I32));
        g.module.add_global(name, Type::I32, GlobalKind::Private(Some(zero))).into()
    } else {
        warpcheck_ir::Root::Var(g.b().var(Type::I32))
    };
    let mut b = g.b();
    b.store(cell, &[], y);
    let (small, zero) = (b.and(x, 3), b.word(0));
    let test = b.ugt(small, zero);
    let twin = if is_same { test } else { b.prim(other, &[small, zero]) };
    let quotient =
        |b: &mut Builder<'_>| vec![if divides { b.udiv(y, small) } else { b.sub(y, small) }];
    let first = b.if_else(test, quotient, |_| vec![x])[0];
    let assign = |b: &mut Builder<'_>| {
        b.store(cell, &[], 5);
        vec![first]
    };
    let second = b.if_else(twin, assign, |b| vec![b.load(cell, &[])])[0];
    let last = b.load(cell, &[]);
    finish(g, &[first, second, last], &[])
}

/// Ops with constants for which a familiar rule holds only without a sign or a wrap, and a switch on
/// a constant.
pub(super) fn known_operands(g: &mut Gen<'_, '_>) -> Option<()> {
    let [x, y] = inputs(g)?;
    let (shift, near) = (g.dice.within(1..=5), g.dice.below(4));
    let (test, division) =
        (ordering(g), g.dice.pick([Prim::SDiv, Prim::SDiv, Prim::UDiv, Prim::URem]));
    let mut b = g.b();
    let [negative, power, selector] =
        [(100 + near).wrapping_neg(), 1 << shift, near].map(|word| b.word(word));
    let (folded, quotient) = (b.ashr(negative, shift), b.prim(division, &[x, power]));
    let moved = b.add(y, 0x7fff_fff0 + near);
    let below = b.prim(test, &[moved, power]);
    let chosen = b.if_else(below, |_| vec![x], |_| vec![folded])[0];
    let arms: [Value; 3] = [quotient, folded, y];
    let picked = b.switch(selector, vec![vec![0, 1], vec![5, 2]], |_, arm| vec![arms[arm]])[0];
    finish(g, &[folded, quotient, chosen, picked], &[])
}

/// Workgroup memory that is written and read twice. Every barrier is needed, but for a doubled one.
pub(super) fn reused_tile(g: &mut Gen<'_, '_>) -> Option<()> {
    can_synchronise(g)?;
    let (words, count) = (inputs::<2>(g)?, g.plan.workgroup_invocations());
    let ty = g.module.pool.types.array(Type::I32, Some(count));
    let (tile, own, doubles) = (g.workgroup_memory(ty, false)?, g.local(), g.dice.chance(70));
    let mut b = g.b();
    let wait = |b: &mut Builder<'_>| {
        b.barrier(Scope::Workgroup, Semantics::full(Scope::Workgroup, Memory::Shared))
    };
    let (opposite, mut word) = (b.sub(count - 1, own), words[0]);
    for _ in 0..2 {
        b.store(tile, &[own], word);
        wait(&mut b);
        let theirs = b.load(tile, &[opposite]);
        wait(&mut b);
        word = mix(&mut b, theirs, words[1]);
    }
    if doubles {
        wait(&mut b);
    }
    finish(g, &[word], &[])
}
