//! Small expressions over few operands and few ops, which is what peephole rules match.

use warpcheck_ir::{Prim, Scalar, Type, Value};

use super::Shape;
use crate::plan::Theme;
use crate::program::{Gen, related};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("constant-chain", Theme::Formula, 10, constant_chain),
    Shape::new("closed-tree", Theme::Formula, 8, closed_tree),
    Shape::new("constant-tree", Theme::Formula, 3, constant_tree),
    Shape::new("choice-tree", Theme::Formula, 3, choice_tree),
    Shape::new("resized-op", Theme::Narrow, 8, resized_op),
];

/// Ops that identities relate to one another.
const FAMILIES: &[&[Prim]] = &[
    &[Prim::Add, Prim::Sub, Prim::Neg],
    &[Prim::Add, Prim::Sub, Prim::Mul, Prim::Neg],
    &[Prim::Mul, Prim::SDiv, Prim::UDiv, Prim::Neg],
    &[Prim::Mul, Prim::UDiv, Prim::URem, Prim::Add],
    &[Prim::SDiv, Prim::SRem, Prim::SMod, Prim::Neg, Prim::Abs],
    &[Prim::And, Prim::Or, Prim::Xor, Prim::Not],
    &[Prim::Shl, Prim::LShr, Prim::AShr, Prim::And, Prim::Or],
    &[Prim::Shl, Prim::Mul, Prim::Add, Prim::And, Prim::LShr],
    &[Prim::Add, Prim::Sub, Prim::And, Prim::Or, Prim::Xor, Prim::Not, Prim::Neg],
    &[Prim::UMin, Prim::UMax, Prim::SMin, Prim::SMax, Prim::Neg, Prim::Abs],
];

/// The few ops and constants of one expression.
struct Palette {
    ty: Type,
    ops: Vec<Prim>,
    seed: u64,
}

impl Palette {
    fn draw(g: &mut Gen<'_, '_>) -> Option<Self> {
        let ty = g.int_type();
        let family = if g.dice.chance(70) {
            g.dice.among(FAMILIES)?.to_vec()
        } else {
            g.plan.int_ops.clone()
        };
        let fits = |prim: &Prim| {
            g.plan.allows(*prim)
                && prim.signature().subject().is_some_and(|(_, class)| class.admits(ty))
        };
        let mut ops: Vec<Prim> = family.into_iter().filter(fits).collect();
        g.dice.shuffle(&mut ops);
        ops.truncate(g.dice.within(1..=4) as usize);
        (!ops.is_empty()).then_some(Self { ty, ops, seed: g.int_bits(ty.component()?) })
    }

    fn constant(&self, g: &mut Gen<'_, '_>) -> Value {
        if g.dice.chance(60) {
            return g.constant(self.ty);
        }
        let bits = g.dice.pick(related(self.seed));
        g.bits(self.ty, bits)
    }

    /// A tree of up to `depth` levels. `leaves` gains the subtrees, so that they can occur twice.
    fn tree(&self, g: &mut Gen<'_, '_>, depth: u32, leaves: &mut Vec<Value>) -> Option<Value> {
        let operand = |g: &mut Gen<'_, '_>, leaves: &mut Vec<Value>| {
            let deeper =
                if depth > 1 && g.dice.chance(65) { self.tree(g, depth - 1, leaves) } else { None };
            let leaf = deeper.or_else(|| g.dice.among(leaves).filter(|_| g.dice.chance(70)));
            leaf.unwrap_or_else(|| self.constant(g))
        };
        let first = operand(g, leaves);
        let result = if g.dice.chance(12) && g.plan.allows(Prim::Select) {
            let (test, second) = (g.comparison_op(), operand(g, leaves));
            let condition = g.prim(test, &[first, second]);
            let [yes, no] = [(); 2].map(|()| {
                if g.dice.chance(60) { g.dice.pick([first, second]) } else { operand(g, leaves) }
            });
            g.prim(Prim::Select, &[condition, yes, no])
        } else {
            let prim = g.dice.among(&self.ops)?;
            g.int_op(prim, first, |g| operand(g, leaves))?
        };
        if g.dice.chance(25) {
            leaves.push(result);
        }
        Some(result)
    }

    /// Offers `value`, or what a comparison makes of it.
    fn finish(&self, g: &mut Gen<'_, '_>, mut value: Value, leaves: &[Value]) {
        if g.dice.chance(25) {
            let other = g
                .dice
                .among(leaves)
                .filter(|_| g.dice.chance(40))
                .unwrap_or_else(|| self.constant(g));
            let (test, mut args) = (g.comparison_op(), [value, other]);
            g.dice.shuffle(&mut args);
            value = g.prim(test, &args);
            if g.dice.chance(25) {
                value = g.prim(Prim::LNot, &[value]);
            }
        }
        g.offer_formula(value);
    }
}

/// The bits of a constant that the op which gave `value` took.
fn constant_operand(g: &Gen<'_, '_>, value: Value) -> Option<u64> {
    let args = &g.func()[g.func().def_inst(value)?].args;
    args.iter().find_map(|&arg| g.module.pool.splat_bits(g.func().as_const(arg)?))
}

/// Two or three ops in a row, each with a constant on one side.
fn constant_chain(g: &mut Gen<'_, '_>) -> Option<()> {
    let palette = Palette::draw(g)?;
    let start = g.varying(palette.ty);
    let mut value = start;
    for _ in 0..g.dice.pick([2, 2, 3]) {
        let prim = g.dice.among(&palette.ops)?;
        // Rules that cancel or merge two ops need their constants to match.
        let earlier = constant_operand(g, value).filter(|_| value != start && g.dice.chance(45));
        let constant = match earlier {
            Some(bits) => {
                let width = u64::from(g.scalar(value).bits());
                let near = g.dice.pick(related(bits));
                let bits = g.dice.pick([bits, near, near, width.wrapping_sub(bits)]);
                g.bits(palette.ty, bits)
            }
            None => palette.constant(g),
        };
        value = if prim.signature().params.len() > 1 && g.dice.chance(25) {
            g.int_op(prim, constant, |_| value)?
        } else {
            g.int_op(prim, value, |_| constant)?
        };
    }
    palette.finish(g, value, &[start]);
    Some(())
}

/// A tree in which one to three values recur.
fn closed_tree(g: &mut Gen<'_, '_>) -> Option<()> {
    let palette = Palette::draw(g)?;
    let mut leaves: Vec<Value> =
        (0..g.dice.pick([1, 2, 2, 3])).map(|_| g.varying(palette.ty)).collect();
    let depth = g.dice.pick([2, 2, 3]);
    let value = palette.tree(g, depth, &mut leaves)?;
    palette.finish(g, value, &leaves);
    Some(())
}

/// A tree that the compiler evaluates itself, now or when the pipeline is made.
fn constant_tree(g: &mut Gen<'_, '_>) -> Option<()> {
    let palette = Palette::draw(g)?;
    let mut leaves = Vec::new();
    if palette.ty == Type::scalar(Scalar::I32) && g.dice.chance(25) && !g.plan.config.avoids("spec")
    {
        leaves.push(g.spec_constant(Scalar::I32));
    }
    let depth = g.dice.pick([1, 1, 2]);
    let value = palette.tree(g, depth, &mut leaves)?;
    palette.finish(g, value, &leaves);
    Some(())
}

/// A choice on one of `conditions` between constants, such as 1 and 0, or between further choices.
fn choice(
    g: &mut Gen<'_, '_>,
    palette: &Palette,
    conditions: &[Value],
    depth: u32,
) -> Option<Value> {
    let arms = if g.dice.chance(40) {
        g.dice.pick([[1, 0], [1, 0], [u64::MAX, 0], [0, 1]]).map(|bits| g.bits(palette.ty, bits))
    } else {
        [(); 2].map(|()| {
            let deeper =
                (depth > 1 && g.dice.chance(35)).then(|| choice(g, palette, conditions, depth - 1));
            deeper.flatten().unwrap_or_else(|| {
                if g.dice.chance(70) { palette.constant(g) } else { g.varying(palette.ty) }
            })
        })
    };
    let condition = g.dice.among(conditions)?;
    Some(g.prim(Prim::Select, &[condition, arms[0], arms[1]]))
}

/// An op or a comparison on choices, into whose arms a compiler may push it.
fn choice_tree(g: &mut Gen<'_, '_>) -> Option<()> {
    g.plan.allows(Prim::Select).then_some(())?;
    let palette = Palette::draw(g)?;
    let conditions: Vec<Value> = (0..g.dice.pick([1, 2, 2]))
        .map(|_| g.varying(palette.ty.with_component(Scalar::Bool)))
        .collect();
    let mut value = choice(g, &palette, &conditions, 2)?;
    let other =
        if g.dice.chance(55) { choice(g, &palette, &conditions, 1)? } else { palette.constant(g) };
    if g.dice.chance(30) {
        let test = g.comparison_op();
        let result = g.prim(test, &[value, other]);
        g.offer(result);
        return Some(());
    }
    let prim = g.dice.among(&palette.ops)?;
    value = g.int_op(prim, value, |_| other)?;
    palette.finish(g, value, &[other]);
    Some(())
}

/// One or two ops at another width than their operands have, and at times back. A compiler may do
/// them at the first width.
fn resized_op(g: &mut Gen<'_, '_>) -> Option<()> {
    let palette = Palette::draw(g)?;
    let others: Vec<Scalar> =
        g.plan.ints.iter().copied().filter(|&it| Some(it) != palette.ty.component()).collect();
    let outer = palette.ty.with_component(g.dice.among(&others)?);
    let resize = |g: &mut Gen<'_, '_>, value: Value, to: Type| {
        let prim = g.dice.pick([Prim::UConvert, Prim::SConvert]);
        g.plan.allows(prim).then(|| g.convert(prim, value, to))
    };
    let [first, second] = [(); 2].map(|()| g.varying(outer));
    let mut leaves = vec![resize(g, first, palette.ty)?];
    let mut value = leaves[0];
    for step in 0..g.dice.pick([1, 1, 2]) {
        let other = if step == 0 && g.dice.chance(55) {
            resize(g, second, palette.ty)?
        } else {
            palette.constant(g)
        };
        let prim = g.dice.among(&palette.ops)?;
        leaves.push(other);
        value = g.int_op(prim, value, |_| other)?;
    }
    if g.dice.chance(65) {
        value = resize(g, value, outer)?;
        g.offer(value);
    } else {
        palette.finish(g, value, &leaves);
    }
    Some(())
}
