//! Single ops on integers and booleans.

use warpcheck_ir::{Builtin, Prim, Scalar, Type};

use super::Shape;
use crate::plan::Theme;
use crate::program::{Gen, Uniformity};
use crate::typing::Choices;

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("int-op", Theme::Integer, 10, int_op),
    Shape::new("any-op", Theme::Formula, 6, any_op),
    Shape::new("logic", Theme::Integer, 3, logic),
    Shape::new("choice", Theme::Integer, 3, choice),
    Shape::new("launch-value", Theme::Integer, 1, launch_value),
    Shape::new("resize", Theme::Narrow, 6, resize),
];

/// The ops from integers to integers, each with a bonus to its chance of being in a plan.
pub(crate) const INT_OPS: &[(Prim, u32)] = &[
    (Prim::Add, 60),
    (Prim::Sub, 50),
    (Prim::Mul, 50),
    (Prim::Neg, 25),
    (Prim::And, 40),
    (Prim::Or, 35),
    (Prim::Xor, 35),
    (Prim::Not, 20),
    (Prim::Shl, 30),
    (Prim::LShr, 30),
    (Prim::AShr, 25),
    (Prim::UDiv, 20),
    (Prim::SDiv, 20),
    (Prim::URem, 15),
    (Prim::SRem, 0),
    (Prim::SMod, 0),
    (Prim::Abs, 5),
    (Prim::Sign, 0),
    (Prim::UMin, 5),
    (Prim::UMax, 5),
    (Prim::SMin, 5),
    (Prim::SMax, 5),
    (Prim::UClamp, 0),
    (Prim::SClamp, 0),
    (Prim::Rotl, 0),
    (Prim::Rotr, 0),
    (Prim::UAddSat, 0),
    (Prim::SAddSat, 0),
    (Prim::USubSat, 0),
    (Prim::SSubSat, 0),
    (Prim::UAddCarry, 0),
    (Prim::USubBorrow, 0),
    (Prim::UMulHi, 0),
    (Prim::SMulHi, 0),
    (Prim::Popcount, 0),
    (Prim::BitReverse, 0),
    (Prim::FindLsb, 0),
    (Prim::FindUMsb, 0),
    (Prim::FindSMsb, 0),
    (Prim::UBitExtract, 0),
    (Prim::SBitExtract, 0),
    (Prim::BitInsert, 0),
];

/// Grows the program when no shape fits.
pub(crate) fn fallback(g: &mut Gen<'_, '_>) {
    if int_op(g).is_none() {
        let args = [g.varying(Type::I32), g.operand(Type::I32)];
        let sum = g.prim(Prim::Add, &args);
        g.offer(sum);
    }
}

fn int_op(g: &mut Gen<'_, '_>) -> Option<()> {
    let prim = g.dice.among(&g.plan.int_ops)?;
    single(g, prim)
}

/// One of all ops, so that the rare ones are met in few programs.
fn any_op(g: &mut Gen<'_, '_>) -> Option<()> {
    let (prim, _) = g.dice.among(INT_OPS)?;
    single(g, prim)
}

fn single(g: &mut Gen<'_, '_>, prim: Prim) -> Option<()> {
    let mut ty = g.int_type();
    if !prim.signature().subject()?.1.admits(ty) {
        ty = ty.with_component(Scalar::I32);
    }
    let result = if g.dice.chance(g.plan.constants / 3) {
        let first = g.constant(ty);
        g.int_op(prim, first, |g| g.varying(ty))?
    } else {
        let first = g.varying(ty);
        g.int_op(prim, first, |g| g.operand(ty))?
    };
    g.offer(result);
    Some(())
}

fn logic(g: &mut Gen<'_, '_>) -> Option<()> {
    let prim = g.dice.pick([
        Prim::LAnd,
        Prim::LOr,
        Prim::LNot,
        Prim::LEq,
        Prim::LNe,
        Prim::Any,
        Prim::All,
    ]);
    g.plan.allows(prim).then_some(())?;
    let lanes =
        if matches!(prim, Prim::Any | Prim::All) { g.dice.within(2..=4) as u8 } else { g.lanes() };
    let ty = Type::vector(Scalar::Bool, lanes);
    let mut args = vec![g.varying(ty)];
    if prim.signature().params.len() == 2 {
        args.push(if g.dice.chance(70) { g.varying(ty) } else { g.operand(ty) });
    }
    g.dice.shuffle(&mut args);
    let result = g.prim(prim, &args);
    g.offer(result);
    Some(())
}

fn choice(g: &mut Gen<'_, '_>) -> Option<()> {
    g.plan.allows(Prim::Select).then_some(())?;
    let ty = g.any_type();
    let by_lane = ty.lanes() > 1 && g.dice.chance(60);
    let condition = if by_lane {
        g.operand(ty.with_component(Scalar::Bool))
    } else {
        g.condition(Uniformity::Divergent)
    };
    let args = [condition, g.storable(ty), g.storable(ty)];
    let result = g.prim(Prim::Select, &args);
    g.offer(result);
    Some(())
}

/// Ids, sizes, lengths and specialisation constants.
fn launch_value(g: &mut Gen<'_, '_>) -> Option<()> {
    let value = match g.dice.below(6) {
        0 => g.parameter(),
        1 if !g.plan.config.avoids("spec") => {
            let scalar = if g.dice.chance(30) { Scalar::Bool } else { g.int_scalar() };
            let spec = g.spec_constant(scalar);
            // As `gl_WorkGroupSize` is made.
            if scalar != Scalar::Bool && g.dice.chance(40) && !g.plan.config.avoids("vector") {
                let parts = [spec, g.constant(g.ty(spec)), spec];
                g.b().construct(Type::vector(scalar, 3), &parts)
            } else {
                spec
            }
        }
        2 if !g.plan.config.avoids("len") => {
            let (src, _) = g.input_columns(crate::program::Domain::Word, 0);
            g.b().len(src, &[])
        }
        3 if !g.plan.has(Theme::Subgroup) => {
            let builtin = g.dice.pick([Builtin::LocalId, Builtin::GlobalId, Builtin::LocalIndex]);
            g.b().builtin(builtin)
        }
        _ => {
            let builtin = g.dice.pick([
                Builtin::WorkgroupId,
                Builtin::WorkgroupCount,
                Builtin::WorkgroupSize,
            ]);
            (!g.plan.config.avoids(builtin.into())).then_some(())?;
            let value = g.b().builtin(builtin);
            g.mark_uniform(value, Uniformity::Workgroup)
        }
    };
    g.offer(value);
    Some(())
}

/// One to three conversions or bitcasts in a row.
fn resize(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = g.int_type();
    let mut value = g.varying(ty);
    for _ in 0..g.dice.within(1..=3) {
        let prim = g.dice.pick([
            Prim::UConvert,
            Prim::SConvert,
            Prim::UConvert,
            Prim::SConvert,
            Prim::Bitcast,
        ]);
        let choices = Choices {
            scalar: g.scalar(value),
            lanes: g.ty(value).lanes(),
            columns: 2,
            other: g.int_scalar(),
        };
        if let Some(instance) = choices.apply(prim).filter(|_| g.plan.allows(prim)) {
            value = g.convert(prim, value, instance.result);
        }
    }
    g.offer(value);
    Some(())
}
