//! The bit tricks that compilers recognise, and near misses of them that they must not.
//!
//! Each idiom is a formula in postfix form. Its ops are at times replaced by their siblings, and its
//! constants moved by one.

use warpcheck_ir::{Prim, Scalar, Type, Value};

use self::Term::{Any, Bit, Choose, Count, Lit, Mask, Op, Rest, Test, Top, X, Y};
use super::Shape;
use crate::plan::Theme;
use crate::program::Gen;

pub(super) const SHAPES: &[Shape] = &[Shape::new("idiom", Theme::Formula, 6, idiom)];

#[derive(Clone, Copy)]
enum Term {
    X,
    Y,
    /// A number of bits `n`, from 1 to the width less one.
    Count,
    /// The width less `n`.
    Rest,
    /// The width less one.
    Top,
    /// `1 << n`.
    Bit,
    /// The lowest `n` bits.
    Mask,
    /// A constant, the same throughout the formula.
    Any,
    Lit(i64),
    Op(Prim),
    Test(Prim),
    /// A select.
    Choose,
}

const ADD: Term = Op(Prim::Add);
const SUB: Term = Op(Prim::Sub);
const MUL: Term = Op(Prim::Mul);
const NEG: Term = Op(Prim::Neg);
const DIV: Term = Op(Prim::UDiv);
const AND: Term = Op(Prim::And);
const OR: Term = Op(Prim::Or);
const XOR: Term = Op(Prim::Xor);
const NOT: Term = Op(Prim::Not);
const SHL: Term = Op(Prim::Shl);
const SHR: Term = Op(Prim::LShr);
const SAR: Term = Op(Prim::AShr);
const EQ: Term = Test(Prim::Eq);
const BELOW: Term = Test(Prim::ULt);
const LESS: Term = Test(Prim::SLt);
const ZERO: Term = Lit(0);
const ONE: Term = Lit(1);

const IDIOMS: &[&[Term]] = &[
    // Rotations, funnel shifts and byte moves.
    &[X, Count, SHL, X, Rest, SHR, OR],
    &[X, Count, SHL, Y, Rest, SHR, OR],
    &[X, Y, Top, AND, SHL, X, Y, NEG, Top, AND, SHR, OR],
    &[X, Lit(8), SHL, Lit(0xff00_ff00), AND, X, Lit(8), SHR, Lit(0x00ff_00ff), AND, OR],
    &[X, Lit(0xffff), AND, Y, Lit(16), SHL, OR],
    &[X, Lit(16), SHR, Lit(0xff), AND, Lit(8), SHL],
    // Fields and single bits.
    &[X, Count, SHL, Count, SAR],
    &[X, Count, SHR, Count, SHL],
    &[X, Rest, SHR, Mask, AND],
    &[X, Bit, Mask, OR, AND, Bit, XOR, Bit, SUB],
    &[X, ONE, Y, Top, AND, SHL, ONE, SUB, AND],
    &[X, Mask, AND, Y, Mask, NOT, AND, OR],
    &[X, X, Y, XOR, Any, AND, XOR],
    &[X, Y, Top, AND, SHR, ONE, AND, ZERO, EQ],
    &[X, Bit, AND, ZERO, EQ, Y, Y, Bit, OR, Choose],
    &[X, X, ONE, SUB, AND, ZERO, EQ],
    &[X, X, NEG, AND],
    &[Top, X, Op(Prim::FindUMsb), SUB],
    &[X, ZERO, EQ, Top, ONE, ADD, X, Op(Prim::FindLsb), Choose],
    // Signs and magnitudes.
    &[X, X, Top, SAR, ADD, X, Top, SAR, XOR],
    &[X, ZERO, LESS, X, NEG, X, Choose],
    &[X, X, NEG, Op(Prim::SMax), ZERO, LESS],
    &[X, Y, BELOW, Y, X, SUB, X, Y, SUB, Choose],
    &[Y, X, LESS, ONE, ZERO, Choose, X, Y, LESS, ONE, ZERO, Choose, SUB],
    &[X, Y, SUB, ZERO, LESS],
    &[X, NEG, Y, NEG, LESS],
    // Division and rounding.
    &[X, X, Top, SAR, Rest, SHR, ADD, Count, SAR],
    &[X, X, Y, DIV, Y, MUL, SUB],
    &[X, X, Any, Op(Prim::SDiv), Any, MUL, SUB],
    &[X, Any, Op(Prim::URem), ZERO, EQ],
    &[X, Y, ADD, ONE, SUB, Y, DIV],
    &[X, Mask, ADD, Mask, NOT, AND],
    &[X, Y, AND, X, Y, XOR, ONE, SHR, ADD],
    &[X, Y, ADD, ONE, ADD, ONE, SHR],
    // Overflow, saturation and short products.
    &[X, Y, ADD, X, BELOW, Lit(-1), X, Y, ADD, Choose],
    &[X, Y, BELOW, ZERO, X, Y, SUB, Choose],
    &[X, Y, ADD, Y, BELOW, ONE, ZERO, Choose],
    &[X, Any, ADD, X, LESS],
    &[X, Any, MUL, Any, DIV, X, EQ],
    &[X, ZERO, Op(Prim::SMax), Mask, Op(Prim::SMin)],
    &[X, Mask, Op(Prim::SMin), Mask, NOT, Op(Prim::SMax)],
    &[X, Any, SUB, Bit, BELOW],
    &[X, Lit(0xff_ffff), AND, Y, Lit(0xff_ffff), AND, MUL],
    &[X, Lit(16), SHL, Lit(16), SAR, Y, Lit(16), SHR, MUL],
    &[X, Count, SHL, X, SUB, Y, ADD],
];

/// Ops that are easily taken for one another.
const SIBLINGS: &[&[Prim]] = &[
    &[Prim::LShr, Prim::AShr],
    &[Prim::Add, Prim::Sub, Prim::Or, Prim::Xor],
    &[Prim::Neg, Prim::Not],
    &[Prim::UDiv, Prim::SDiv],
    &[Prim::URem, Prim::SRem, Prim::SMod],
    &[Prim::SMin, Prim::UMin],
    &[Prim::SMax, Prim::UMax],
    &[Prim::FindUMsb, Prim::FindSMsb],
    &[Prim::Eq, Prim::Ne],
    &[Prim::ULt, Prim::SLt, Prim::ULe, Prim::SLe, Prim::UGe, Prim::SGe],
];

/// One drawing of an idiom.
struct Sketch {
    ty: Type,
    scalar: Scalar,
    count: u64,
    any: u64,
    /// In how many of 100 draws a term is changed.
    slips: u32,
    operands: [Option<Value>; 2],
    stack: Vec<Value>,
}

impl Sketch {
    fn prim(&self, g: &mut Gen<'_, '_>, prim: Prim) -> Option<Prim> {
        let family = SIBLINGS.iter().find(|family| family.contains(&prim));
        let sibling = family.filter(|_| g.dice.chance(self.slips)).and_then(|it| g.dice.among(it));
        Some(sibling.unwrap_or(prim)).filter(|&prim| g.plan.allows(prim))
    }

    fn constant(&self, g: &mut Gen<'_, '_>, bits: u64) -> Value {
        let slip = if g.dice.chance(self.slips / 2) { g.dice.pick([1, u64::MAX]) } else { 0 };
        let bits = bits.wrapping_add(slip) & self.scalar.mask();
        g.remember(bits);
        g.bits(self.ty, bits)
    }

    fn operand(&mut self, g: &mut Gen<'_, '_>, which: usize) -> Value {
        *self.operands[which].get_or_insert_with(|| {
            if which == 0 || g.dice.chance(85) { g.varying(self.ty) } else { g.constant(self.ty) }
        })
    }

    fn value(&mut self, g: &mut Gen<'_, '_>, term: Term) -> Option<Value> {
        let width = u64::from(self.scalar.bits());
        Some(match term {
            X => self.operand(g, 0),
            Y => self.operand(g, 1),
            Count => self.constant(g, self.count),
            Rest => self.constant(g, width - self.count),
            Top => self.constant(g, width - 1),
            Bit => self.constant(g, 1 << self.count),
            Mask => self.constant(g, (1 << self.count) - 1),
            Any => self.constant(g, self.any),
            Lit(number) => self.constant(g, number as u64),
            Op(prim) => {
                let (prim, last) = (self.prim(g, prim)?, self.stack.pop()?);
                let first =
                    if prim.signature().params.len() > 1 { self.stack.pop()? } else { last };
                g.int_op(prim, first, |_| last)?
            }
            Test(prim) => {
                let (prim, args) =
                    (self.prim(g, prim)?, self.stack.split_off(self.stack.len() - 2));
                g.prim(prim, &args)
            }
            Choose => {
                let args = self.stack.split_off(self.stack.len() - 3);
                self.prim(g, Prim::Select).map(|select| g.prim(select, &args))?
            }
        })
    }
}

fn idiom(g: &mut Gen<'_, '_>) -> Option<()> {
    let (terms, ty) = (g.dice.among(IDIOMS)?, g.int_type());
    let scalar = ty.component()?;
    let (width, any_count) = (scalar.bits(), g.dice.within(1..=scalar.bits() - 1));
    let mut sketch = Sketch {
        ty,
        scalar,
        count: g.dice.pick([any_count, any_count, 1, width / 4, width / 2, width - 1]).into(),
        any: g.int_bits(scalar),
        slips: g.dice.pick([0, 20, 40]),
        operands: [None; 2],
        stack: Vec::new(),
    };
    for &term in terms {
        let value = sketch.value(g, term)?;
        sketch.stack.push(value);
    }
    let result = sketch.stack.pop()?;
    g.offer_formula(result);
    Some(())
}
