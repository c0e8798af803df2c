//! Floats with a known range, and the arithmetic that keeps them far from overflow in any order.

use warpcheck_ir::{Const, Flag, Prim, Scalar, Type, Value};

use crate::program::{Domain, Gen};

/// The constants that rewrite rules look for come first, and are drawn most.
const CONSTANTS: [f64; 20] = [
    0.0, 1.0, 2.0, 0.5, -1.0, 0.0, 1.0, 2.0, 0.5, -0.0, -2.0, -0.5, 0.25, 3.0, 4.0, 1.5, 0.1, -0.7,
    10.0, 0.044_715,
];

/// The least and the greatest value.
pub(super) type Range = (f64, f64);

pub(super) const ANY: Range = (f64::NEG_INFINITY, f64::INFINITY);

/// A float, a vector or a matrix, with bounds on its components before rounding.
#[derive(Clone, Copy, Debug)]
pub(super) struct Real {
    pub value: Value,
    pub low: f64,
    pub high: f64,
    /// No partial result is larger, however its formula is rearranged.
    pub bulk: f64,
}

impl Real {
    /// One whose formula cannot be taken apart.
    pub fn new(value: Value, (low, high): Range) -> Self {
        Self { value, low, high, bulk: low.abs().max(high.abs()) }
    }

    pub fn size(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    /// `value`, which is this one or `other`.
    pub fn or(self, other: Self, value: Value) -> Self {
        let (low, high) = (self.low.min(other.low), self.high.max(other.high));
        Self { value, low, high, bulk: self.bulk.max(other.bulk) }
    }
}

/// A type to compute with, if its results can be stored.
pub(super) fn draw_type(g: &mut Gen<'_, '_>) -> Option<Type> {
    let scalar = g.dice.among(&g.plan.floats)?;
    g.reserve_output(Scalar::F32).then(|| Type::vector(scalar, g.lanes()))
}

/// Applies `prim`, which most often may be rearranged.
pub(in crate::shapes) fn op(g: &mut Gen<'_, '_>, prim: Prim, args: &[Value]) -> Value {
    let value = g.b().prim(prim, args);
    if prim.is_contractible() && g.dice.chance(g.plan.contracts) {
        g.b().flag(Flag::Contract);
    }
    value
}

pub(super) fn number(g: &mut Gen<'_, '_>, ty: Type, number: f64) -> Real {
    Real::new(g.b().operand(number, Some(ty)), (number, number))
}

pub(super) fn some_number(g: &mut Gen<'_, '_>) -> f64 {
    g.dice.pick(CONSTANTS)
}

/// A constant of any float type, whose components are few and round. A matrix is at times diagonal.
pub(in crate::shapes) fn small_constant(g: &mut Gen<'_, '_>, ty: Type) -> Value {
    fn build(g: &mut Gen<'_, '_>, ty: Type, only: Option<usize>) -> Const {
        if let Some(scalar) = ty.as_scalar() {
            let number = g.dice.pick([1.0, 0.0, 1.0, 0.0, -1.0, 2.0, 0.5, -1.5]);
            return g.module.pool.scalar(scalar, scalar.encode(number));
        }
        let is_diagonal = ty.as_matrix().is_some() && g.dice.chance(35);
        let parts = g.part_types(ty);
        let part = |(at, part)| match only.is_some_and(|it| it != at) {
            true => g.module.pool.zero(part),
            false => build(g, part, is_diagonal.then_some(at)),
        };
        let parts = parts.into_iter().enumerate().map(part).collect();
        g.module.pool.composite(ty, parts)
    }
    let constant = build(g, ty, None);
    g.b().constant(constant)
}

/// A constant in `range`.
pub(super) fn constant(g: &mut Gen<'_, '_>, ty: Type, (low, high): Range) -> Real {
    let fitting: Vec<f64> = CONSTANTS.into_iter().filter(|it| (low..=high).contains(it)).collect();
    let chosen = g.dice.among(&fitting).unwrap_or(high);
    number(g, ty, chosen)
}

/// The range of a new input.
pub(super) fn input_range(g: &mut Gen<'_, '_>) -> (f32, f32) {
    g.dice.pick([(-2.0, 2.0), (0.25, 4.0), (-1.0, 1.0), (0.0, 1.0), (-4.0, 4.0), (0.5, 2.0)])
}

/// A value of any float type from new columns of the input.
pub(super) fn input(g: &mut Gen<'_, '_>, ty: Type) -> Real {
    fn columns(g: &mut Gen<'_, '_>, ty: Type, (low, high): (f32, f32)) -> Value {
        if let Some(scalar) = ty.as_scalar() {
            return g.float_input(Domain::Real(low, high, scalar), scalar);
        }
        let parts: Vec<Value> =
            g.part_types(ty).into_iter().map(|part| columns(g, part, (low, high))).collect();
        g.b().construct(ty, &parts)
    }
    if let Some(real) =
        (ty.as_scalar().is_some() && g.dice.chance(15)).then(|| dequantised(g, ty)).flatten()
    {
        return real;
    }
    let (low, high) = input_range(g);
    Real::new(columns(g, ty, (low, high)), (low.into(), high.into()))
}

/// Four bits of an input as a small float, as weights are unpacked.
fn dequantised(g: &mut Gen<'_, '_>, ty: Type) -> Option<Real> {
    let (field, convert, range) = g.dice.pick([
        (Prim::LShr, Prim::UToF, (0.0, 15.0)),
        (Prim::AShr, Prim::SToF, (-8.0, 7.0)),
        (Prim::And, Prim::UToF, (0.0, 15.0)),
        (Prim::UBitExtract, Prim::UToF, (0.0, 15.0)),
        (Prim::SBitExtract, Prim::SToF, (-8.0, 7.0)),
    ]);
    (g.plan.allows(field) && g.plan.allows(convert)).then_some(())?;
    let (word, offset) = (g.input(Domain::Word), 4 * g.dice.below(8));
    let mut bits = match field {
        Prim::LShr | Prim::AShr => g.with_bits(field, word, 28),
        Prim::And => g.with_bits(field, word, 15),
        _ => {
            let args = [word, g.word(offset), g.word(4)];
            g.prim(field, &args)
        }
    };
    if convert == Prim::UToF && g.dice.chance(25) {
        bits = g.with_bits(Prim::Or, bits, 1 << (offset % 3));
    }
    let whole = Real::new(g.b().convert(convert, bits, ty), range);
    Some(with_number(g, Prim::FMul, whole, 0.25))
}

/// The largest operand of a sum or product.
pub(super) fn limit(g: &Gen<'_, '_>, real: Real) -> f64 {
    if g.scalar(real.value) == Scalar::F16 { 24.0 } else { 4096.0 }
}

pub(super) fn clamp(g: &mut Gen<'_, '_>, real: Real, (low, high): Range) -> Real {
    let [least, most] = [low, high].map(|end| number(g, g.ty(real.value), end).value);
    let value = match g.dice.below(3) {
        0 => op(g, Prim::FClamp, &[real.value, least, most]),
        order => {
            let mut steps = [(Prim::FMax, least), (Prim::FMin, most)];
            steps.rotate_left(order as usize - 1);
            steps.into_iter().fold(real.value, |value, (prim, end)| op(g, prim, &[value, end]))
        }
    };
    Real::new(value, (real.low.clamp(low, high), real.high.clamp(low, high)))
}

/// `real`, clamped if it is too large to compute with.
pub(super) fn modest(g: &mut Gen<'_, '_>, real: Real) -> Real {
    let most = limit(g, real) / 2.0;
    if real.bulk <= 2.0 * most { real } else { clamp(g, real, (-most, most)) }
}

/// A sum, difference, product, minimum or maximum.
pub(super) fn combine(g: &mut Gen<'_, '_>, prim: Prim, a: Real, b: Real) -> Real {
    let squares = a.value == b.value;
    let a = modest(g, a);
    let b = if squares { a } else { modest(g, b) };
    let value = op(g, prim, &[a.value, b.value]);
    let sum = |low, high| Real { value, low, high, bulk: a.bulk + b.bulk };
    match prim {
        Prim::FAdd => sum(a.low + b.low, a.high + b.high),
        Prim::FSub => sum(a.low - b.high, a.high - b.low),
        Prim::FMul => {
            let product = product(a, b, value);
            Real { low: if squares { product.low.max(0.0) } else { product.low }, ..product }
        }
        Prim::FMin | Prim::NMin => Real::new(value, (a.low.min(b.low), a.high.min(b.high))),
        _ => Real::new(value, (a.low.max(b.low), a.high.max(b.high))),
    }
}

/// `value`, which is `a` times `b`.
pub(super) fn product(a: Real, b: Real, value: Value) -> Real {
    let corners = [a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high];
    let (low, high) = (
        corners.into_iter().fold(f64::MAX, f64::min),
        corners.into_iter().fold(f64::MIN, f64::max),
    );
    Real { value, low, high, bulk: a.bulk.max(1.0) * b.bulk.max(1.0) }
}

pub(super) fn with_number(g: &mut Gen<'_, '_>, prim: Prim, real: Real, other: f64) -> Real {
    let other = number(g, g.ty(real.value), other);
    combine(g, prim, real, other)
}

pub(super) fn abs(g: &mut Gen<'_, '_>, real: Real) -> Real {
    let value = op(g, Prim::FAbs, &[real.value]);
    Real { value, low: real.low.max(-real.high).max(0.0), high: real.size(), ..real }
}

/// `real`, or something made from it, in `range`.
pub(super) fn fit(g: &mut Gen<'_, '_>, mut real: Real, (low, high): Range) -> Real {
    if low > 0.0 && real.low < low {
        let lift = [0.5, 1.0, 2.0].into_iter().find(|&lift| lift >= low).unwrap_or(low);
        let positive = match g.dice.below(3) {
            _ if real.low >= 0.0 => real,
            0 => combine(g, Prim::FMul, real, real),
            _ => abs(g, real),
        };
        let prim = g.dice.pick([Prim::FAdd, Prim::FAdd, Prim::FMax]);
        real = with_number(g, prim, positive, lift);
    }
    let is_inside = |real: Real| low <= real.low && real.high <= high;
    if !is_inside(real) && low < 0.0 && high > 0.0 && g.dice.chance(70) {
        real = modest(g, real);
        let factor = 0.9 * high.min(-low) / real.size().max(1.0);
        real = with_number(g, Prim::FMul, real, factor);
    }
    if is_inside(real) { modest(g, real) } else { clamp(g, real, (low, high)) }
}

/// Stores `real`, as `f32` if its own type cannot be stored.
pub(super) fn output(g: &mut Gen<'_, '_>, real: Real) {
    let (ty, scalar) = (g.ty(real.value), g.scalar(real.value));
    let value = match g.reserve_output(scalar) {
        true => real.value,
        false => g.b().convert(Prim::FConvert, real.value, ty.with_component(Scalar::F32)),
    };
    g.output(value);
}
