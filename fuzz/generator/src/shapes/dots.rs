//! Dot products of integers, with the operands and the sums that quantised kernels give them.

use warpcheck_ir::{Prim, Scalar, Type, Value};

use super::{Shape, ordinary};
use crate::plan::Theme;
use crate::program::{Domain, Gen, MAX_REPEATS};

pub(super) const SHAPES: &[Shape] = &[Shape::new("integer-dot", Theme::Dot, 10, dot)];

/// Words whose bytes are all alike, or all zero but one.
const PATTERNS: [u64; 8] =
    [0x0101_0101, 0x0101_0101, 0xffff_ffff, 0x8080_8080, 0x7f7f_7f7f, 0, 0x0100, 0x8000_0000];
const MASKS: [u64; 4] = [0x0f0f_0f0f, 0x0f0f_0f0f, 0x7f7f_7f7f, 0x00ff_00ff];

fn can_use(g: &Gen<'_, '_>, scalar: Scalar) -> bool {
    scalar.feature().is_none_or(|it| g.plan.supports(it))
        && !g.plan.config.avoids(&scalar.to_string())
}

/// A dot product on packed words, or on vectors.
fn draw_op(g: &mut Gen<'_, '_>, is_packed: bool) -> Option<Prim> {
    let fits = |prim: &Prim| {
        prim.is_integer_dot()
            && prim.signature().subject().is_none() == is_packed
            && g.plan.allows(*prim)
    };
    let all = Vec::from_iter(Prim::ALL.iter().copied().filter(fits));
    g.dice.among(&all)
}

fn word(g: &mut Gen<'_, '_>) -> Value {
    match g.dice.below(8) {
        0 | 1 => {
            let bits = g.dice.pick(PATTERNS);
            g.bits(Type::I32, bits)
        }
        2 | 3 => {
            let (mut word, mask) = (g.varying(Type::I32), g.dice.pick(MASKS));
            if g.dice.chance(40) {
                word = g.with_bits(Prim::LShr, word, 4);
            }
            let prim = g.dice.pick([Prim::And, Prim::And, Prim::And, Prim::Xor, Prim::Or]);
            g.with_bits(prim, word, if prim == Prim::And { mask } else { !mask & 0xffff_ffff })
        }
        _ => g.operand(Type::I32),
    }
}

fn vector(g: &mut Gen<'_, '_>, ty: Type) -> Value {
    let (scalar, lanes) = (ty.component().unwrap_or(Scalar::I32), ty.lanes());
    match g.dice.below(8) {
        0..=2 if scalar.bits() * u32::from(lanes) == 32 => {
            let word = word(g);
            g.convert(Prim::Bitcast, word, ty)
        }
        0..=3 if scalar != Scalar::I8 && can_use(g, Scalar::I8) => {
            let (bytes, widen) = (
                vector(g, ty.with_component(Scalar::I8)),
                g.dice.pick([Prim::SConvert, Prim::UConvert]),
            );
            g.convert(widen, bytes, ty)
        }
        4 | 5 => {
            let [a, b] = [g.varying(ty), g.operand(ty)];
            let picks =
                Vec::from_iter((0..lanes).map(|_| g.dice.below(2 * u32::from(lanes)) as u8));
            g.b().shuffle(a, b, &picks)
        }
        _ => g.operand(ty),
    }
}

/// `prim` on `factors`, added to `sum` by itself or by another op.
fn accumulate(g: &mut Gen<'_, '_>, prim: Prim, factors: [Value; 2], sum: Option<Value>) -> Value {
    if prim.signature().params.len() == 3 {
        let edge = g.dice.pick([0, 0, 0x7fff_ff00, 0x8000_0100, 0xffff_ff00]);
        let sum = sum.unwrap_or_else(|| {
            if g.dice.chance(50) { g.bits(Type::I32, edge) } else { g.operand(Type::I32) }
        });
        return g.prim(prim, &[factors[0], factors[1], sum]);
    }
    let product = g.prim(prim, &factors);
    let Some(sum) = sum else { return product };
    let mut terms = [sum, product];
    g.dice.shuffle(&mut terms);
    let combine = g.dice.pick([Prim::Add, Prim::Add, Prim::Sub]);
    g.prim(combine, &terms)
}

/// A few in a row, of which later ones may share an operand with the one before and add to it.
fn dot(g: &mut Gen<'_, '_>) -> Option<()> {
    let is_packed = g.dice.chance(60) || g.plan.config.avoids("vector");
    // Real code has them on narrow lanes, whatever else it computes with.
    let narrow = g.dice.pick([Scalar::I8, Scalar::I8, Scalar::I16]);
    let scalar = if can_use(g, narrow) && g.dice.chance(50) { narrow } else { g.int_scalar() };
    let ty = Type::vector(scalar, g.dice.pick([2, 3, 4, 4]));
    let factor = |g: &mut Gen<'_, '_>| if is_packed { word(g) } else { vector(g, ty) };
    let (mut factors, mut value) = ([factor(g), factor(g)], None);
    for round in 0..g.dice.pick([1, 2, 2, 3]) {
        let prim = draw_op(g, is_packed)?;
        match g.dice.below(6) {
            0 => factors[1] = factors[0],
            1 => factors.swap(0, 1),
            _ if round > 0 => factors[g.dice.below(2) as usize] = factor(g),
            _ => {}
        }
        value = Some(accumulate(g, prim, factors, value));
    }
    let mut value = value?;
    if is_packed && g.can_nest() && g.frame.context.repeats * 4 <= MAX_REPEATS && g.dice.chance(15)
    {
        let (prim, rounds) = (draw_op(g, true)?, g.input(Domain::Between(0, 4)));
        value = g.b().times(rounds, &[value], |b, round, sum| {
            let args = [b.add(factors[0], round), factors[1], sum[0]];
            let product = b.prim(prim, &args[..prim.signature().params.len()]);
            vec![if prim.signature().params.len() == 3 { product } else { b.add(sum[0], product) }]
        })[0];
    } else if g.dice.chance(35) {
        let (prim, other) =
            (g.dice.pick([Prim::Add, Prim::Add, Prim::Sub, Prim::Mul]), g.operand(g.ty(value)));
        value = g.prim(prim, &[value, other]);
    }
    let convert = g.dice.pick([Prim::SToF, Prim::SToF, Prim::UToF]);
    if g.dice.chance(20)
        && can_use(g, Scalar::F32)
        && g.plan.allows(convert)
        && g.reserve_output(Scalar::F32)
    {
        let float = g.convert(convert, value, Type::F32);
        ordinary::consume(g, float, (-10_000.0, 10_000.0));
    }
    g.offer_formula(value);
    Some(())
}
