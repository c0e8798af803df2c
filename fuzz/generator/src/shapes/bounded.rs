//! Float ops whose results are compared within the error that Vulkan allows them.
//!
//! Operands come straight from the input, inside the op's domain, and results go straight to the
//! output. No inexact value ever reaches a branch, an index or an integer.

use warpcheck_ir::{Class, Effect, Flag, Op, Prim, Rule, Scalar, Type, Value};

use super::Shape;
use crate::plan::Theme;
use crate::program::{Domain, Gen};
use crate::typing::Choices;

pub(super) const SHAPES: &[Shape] =
    &[Shape::new("bounded-float", Theme::BoundedFloat, 10, bounded)];

/// The values of float operand `index` for which Vulkan bounds the error of `prim`.
pub(crate) fn domain(prim: Prim, index: usize) -> (f32, f32) {
    match (prim, index) {
        (Prim::Sin | Prim::Cos, _) => (-3.125, 3.125),
        (Prim::Tan, _) => (-1.25, 1.25),
        (Prim::Asin | Prim::Acos | Prim::Atanh, _) => (-0.875, 0.875),
        (Prim::Acosh, _) => (1.125, 16.0),
        (Prim::Log | Prim::Log2 | Prim::Sqrt | Prim::InverseSqrt, _) => (0.125, 64.0),
        (Prim::Pow | Prim::Normalize, 0)
        | (Prim::FDiv | Prim::FRem | Prim::FMod | Prim::Atan2, 1) => (0.25, 4.0),
        (Prim::FClamp | Prim::NClamp, 1) | (Prim::SmoothStep, 0) => (-3.0, -0.5),
        (Prim::FClamp | Prim::NClamp, 2) | (Prim::SmoothStep, 1) => (0.5, 3.0),
        (Prim::Refract, _) | (Prim::Mix, 2) => (0.0, 1.0),
        (
            Prim::PackUnorm2x16 | Prim::PackSnorm2x16 | Prim::PackUnorm4x8 | Prim::PackSnorm4x8,
            _,
        ) => (-1.25, 1.25),
        _ => (-4.0, 4.0),
    }
}

/// Whether `prim` takes or gives floats, and is not better served by another shape.
fn is_float_op(prim: Prim) -> bool {
    let signature = prim.signature();
    let floats = |rule: &Rule| match *rule {
        Rule::Of(class) => !matches!(
            class,
            Class::Int
                | Class::Int32
                | Class::IntVector
                | Class::Bool
                | Class::BoolVector
                | Class::Number
                | Class::Basic
                | Class::Vector
                | Class::Pointer
                | Class::Any
        ),
        Rule::Exactly(ty) => ty.component().is_some_and(Scalar::is_float),
        _ => false,
    };
    prim.effect() == Effect::Pure && signature.params.iter().chain([&signature.result]).any(floats)
}

/// The ops that this shape draws from.
pub(crate) fn ops() -> impl Iterator<Item = Prim> {
    Prim::ALL.iter().copied().filter(|&prim| is_float_op(prim))
}

fn operand(g: &mut Gen<'_, '_>, prim: Prim, index: usize, ty: Type) -> Value {
    let (low, high) = domain(prim, index);
    match ty.as_scalar() {
        Some(scalar) if scalar.is_float() && g.dice.chance(g.plan.constants / 2) => {
            let steps = g.dice.below(9) as f32;
            g.b().operand(f64::from(low + (high - low) * steps / 8.0), Some(ty))
        }
        Some(scalar) if scalar.is_float() => g.float_input(Domain::Real(low, high, scalar), scalar),
        Some(_) => g.input(match prim {
            Prim::Ldexp => Domain::Between(0, 8),
            Prim::UnpackHalf2x16 => Domain::Between(0x3c00_2000, 0x3c00_7000),
            Prim::PackDouble2x32 => Domain::Between(0x3000_0000, 0x5000_0000),
            _ => Domain::Word,
        }),
        None => {
            let parts: Vec<Value> =
                g.part_types(ty).into_iter().map(|part| operand(g, prim, index, part)).collect();
            g.b().construct(ty, &parts)
        }
    }
}

fn bounded(g: &mut Gen<'_, '_>) -> Option<()> {
    let prim = g.dice.among(&g.plan.bounded_ops)?;
    let instance = (0..8).find_map(|attempt| {
        let [lanes, columns] = [(); 2].map(|()| g.dice.pick([2, 2, 3, 3, 4]));
        let choices = Choices {
            scalar: g.dice.among(&g.plan.floats).filter(|_| attempt < 5).unwrap_or(Scalar::F32),
            lanes: if attempt == 0 { g.lanes() } else { lanes },
            columns,
            other: if prim == Prim::FConvert { g.dice.among(&g.plan.floats)? } else { Scalar::I32 },
        };
        choices.apply(prim)
    })?;
    let has_matrix =
        instance.params.iter().chain([&instance.result]).any(|ty| ty.as_matrix().is_some());
    (!has_matrix || !g.plan.config.avoids("matrix")).then_some(())?;
    let scalars: Vec<Scalar> =
        instance.params.iter().chain([&instance.result]).filter_map(|ty| ty.component()).collect();
    let known = |scalar: &Scalar| scalar.feature().is_none() || g.plan.floats.contains(scalar);
    let result = instance.result.component().filter(|&result| result != Scalar::Bool)?;
    (scalars.iter().all(known) && g.reserve_output(result)).then_some(())?;
    let args: Vec<Value> = instance
        .params
        .iter()
        .enumerate()
        .map(|(index, &ty)| operand(g, prim, index, ty))
        .collect();
    let mut value = g.b().value(Op::Prim(prim), &args, instance.result);
    if g.dice.chance(25) {
        g.b().flag(Flag::Contract);
    } else if Class::Float.admits(instance.result) && g.dice.chance(25) {
        let prim = g.dice.pick([Prim::FAdd, Prim::FMul, Prim::FSub]);
        let other = operand(g, prim, 1, instance.result);
        value = g.b().prim(prim, &[value, other]);
    }
    g.output(value);
    Some(())
}
