//! Shapes on both sides of the conditions under which our own passes fire.
//!
//! Each is a small idiom on `i32`s with a few knobs, some settings of which make the obvious
//! transformation wrong. They are defined for every input, so they need no guards.

mod loops;
mod straight;

use warpcheck_ir::{Builder, Prim, Type, Value, Var};

use super::Shape;
use crate::plan::Theme;
use crate::program::Gen;

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("neighbouring-loops", Theme::Optimiser, 7, loops::neighbours),
    Shape::new("two-part-loop", Theme::Optimiser, 4, loops::two_parts),
    Shape::new("guarded-loop", Theme::Optimiser, 9, loops::guarded),
    Shape::new("edge-bounds", Theme::Optimiser, 4, loops::edge_bounds),
    Shape::new("reassigned-bound", Theme::Optimiser, 2, loops::reassigned_bound),
    Shape::new("nested-indices", Theme::Optimiser, 1, loops::nested_indices),
    Shape::new("search-function", Theme::Optimiser, 2, loops::search_function),
    Shape::new("alike-indices", Theme::Optimiser, 3, straight::alike_indices),
    Shape::new("twin-branches", Theme::Optimiser, 3, straight::twin_branches),
    Shape::new("known-operands", Theme::Optimiser, 3, straight::known_operands),
    Shape::new("reused-tile", Theme::Optimiser, 24, straight::reused_tile),
];

/// The elements of a scratch array. Indices stay below it with an offset of up to 2.
const LENGTH: u32 = 8;

/// `N` words to work on, unless the configuration avoids one of the ops that these shapes use.
fn inputs<const N: usize>(g: &mut Gen<'_, '_>) -> Option<[Value; N]> {
    let used = "add sub mul udiv sdiv urem and xor shl ashr eq ne ult ule ugt uge slt sle sgt sge \
                if switch loop for break continue call load store extract";
    let is_avoided = used.split_whitespace().any(|name| g.plan.config.avoids(name));
    (!is_avoided && g.can_nest()).then(|| std::array::from_fn(|_| g.varying(Type::I32)))
}

/// A variable that holds an array of different words.
fn scratch(g: &mut Gen<'_, '_>) -> Var {
    let pool = &mut g.module.pool;
    let (ty, first) = (pool.types.array(Type::I32, Some(LENGTH)), g.dice.below(100));
    let word = |at: u32| pool.splat(Type::I32, (first + 7 * at * at).into());
    let words = (0..LENGTH).map(word).collect();
    let content = pool.composite(ty, words);
    let mut b = g.b();
    let content = b.constant(content);
    b.var_from(content)
}

/// A word that changes if either operand does, or if they trade places.
fn mix(b: &mut Builder<'_>, into: Value, word: Value) -> Value {
    let scaled = b.mul(into, 31);
    b.add(scaled, word)
}

/// `value + offset`, written with no addition for 0.
fn shifted(b: &mut Builder<'_>, value: Value, offset: u32) -> Value {
    if offset == 0 { value } else { b.add(value, offset) }
}

/// Offers a word made of `results` and of every element of `arrays`.
fn finish(g: &mut Gen<'_, '_>, results: &[Value], arrays: &[Var]) -> Option<()> {
    let mut b = g.b();
    let mut words = results.to_vec();
    for &array in arrays {
        let whole = b.load(array, &[]);
        words.extend((0..LENGTH).map(|at| b.extract(whole, at)));
    }
    let word = words.into_iter().reduce(|into, word| mix(&mut b, into, word))?;
    g.offer(word);
    Some(())
}

fn ordering(g: &mut Gen<'_, '_>) -> Prim {
    g.dice.pick([Prim::ULt, Prim::ULt, Prim::ULe, Prim::ULe, Prim::UGe, Prim::UGt, Prim::SLt])
}
