//! Small expressions over few operands and few ops, which is what peephole rules match.

use warpcheck_ir::{Prim, Scalar, Type, Value};

use super::Shape;
use crate::plan::Theme;
use crate::program::{Gen, related};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("constant-chain", Theme::Integer, 8, constant_chain),
    Shape::new("closed-tree", Theme::Integer, 8, closed_tree),
    Shape::new("constant-tree", Theme::Integer, 3, constant_tree),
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
        // Later ops could mask a wrong result.
        if g.dice.chance(50) {
            g.observe(value);
        }
        g.offer(value);
    }
}

/// Two or three ops in a row, each with a constant on one side.
fn constant_chain(g: &mut Gen<'_, '_>) -> Option<()> {
    let palette = Palette::draw(g)?;
    let start = g.varying(palette.ty);
    let mut value = start;
    for _ in 0..g.dice.pick([2, 2, 3]) {
        let prim = g.dice.among(&palette.ops)?;
        value = if prim.signature().params.len() > 1 && g.dice.chance(30) {
            let constant = palette.constant(g);
            g.int_op(prim, constant, |_| value)?
        } else {
            g.int_op(prim, value, |g| palette.constant(g))?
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
