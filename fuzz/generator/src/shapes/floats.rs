//! Float code whose results are compared bit for bit, and may steer branches.

use warpcheck_ir::{Class, Flag, FloatMode, Mode, Prim, Scalar, Type, Value};

use super::Shape;
use crate::plan::Theme;
use crate::program::{Domain, Gen, Grid};

pub(super) const SHAPES: &[Shape] = &[
    Shape::new("float-arithmetic", Theme::ExactFloat, 10, arithmetic),
    Shape::new("loose-floats", Theme::ExactFloat, 8, loose),
    Shape::new("float-function", Theme::ExactFloat, 6, function),
    Shape::new("float-conversion", Theme::ExactFloat, 4, conversion),
    Shape::new("brain-float", Theme::ExactFloat, 1, brain_float),
    Shape::new("float-specials", Theme::ExactFloat, 2, specials),
];

fn float_type(g: &mut Gen<'_, '_>) -> Option<Type> {
    g.waiting(|ty| Class::Float.admits(ty))
        .or_else(|| Some(Type::vector(g.dice.among(&g.plan.floats)?, g.lanes())))
}

/// One to three sums, differences and products in a row.
fn arithmetic(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = float_type(g)?;
    let mut value = g.varying(ty);
    for _ in 0..g.dice.within(1..=3) {
        let prim = g.dice.pick([Prim::FAdd, Prim::FSub, Prim::FMul, Prim::FMul, Prim::Scale]);
        let prim = if prim == Prim::Scale && ty.lanes() == 1 { Prim::FMul } else { prim };
        g.plan.allows(prim).then_some(())?;
        let mut args = [
            value,
            g.operand(if prim == Prim::Scale { Type::scalar(g.scalar(value)) } else { ty }),
        ];
        let result_grid = |g: &Gen<'_, '_>, [a, b]: [Value; 2]| match prim {
            Prim::FAdd | Prim::FSub => g.grid(a).sum(g.grid(b)),
            _ => g.grid(a).product(g.grid(b)),
        };
        if !g.is_promised(result_grid(g, args), g.scalar(value)) {
            args = args.map(|arg| g.tamed(arg));
        }
        if prim != Prim::Scale {
            g.dice.shuffle(&mut args);
        }
        let (grid, result) = (result_grid(g, args), g.prim(prim, &args));
        value = g.on_grid(result, grid);
    }
    g.offer(value);
    Some(())
}

/// A formula that the compiler may fuse and rearrange, on numbers so small and coarse that every
/// arrangement is exact. Most float rules apply only to such code.
fn loose(g: &mut Gen<'_, '_>) -> Option<()> {
    const INPUTS: Grid = Grid { magnitude: 2, fraction: 1 };
    const LIMIT: Grid = Grid { magnitude: 8, fraction: 4 };
    g.reserve_output(Scalar::F32).then_some(())?;
    let inputs = [(); 2].map(|()| (g.float_input(Domain::OnGrid(INPUTS), Scalar::F32), INPUTS));
    for _ in 0..g.dice.within(1..=4) {
        let mut terms = inputs.to_vec();
        let (mut value, mut grid) = inputs[0];
        for _ in 0..g.dice.within(2..=4) {
            let prim = g.dice.pick([
                Prim::FAdd,
                Prim::FAdd,
                Prim::FSub,
                Prim::FSub,
                Prim::FMul,
                Prim::FMul,
                Prim::FMul,
                Prim::FNeg,
            ]);
            let number: f64 = g.dice.pick([1.0, 0.0, -1.0, 2.0, 0.5, -2.0, 3.0, -1.5]);
            let constant = (g.b().operand(number, Some(Type::F32)), INPUTS);
            let other = g.dice.among(&terms).filter(|_| g.dice.chance(45)).unwrap_or(constant);
            let mut args = vec![value, other.0];
            g.dice.shuffle(&mut args);
            let next = match prim {
                Prim::FNeg => {
                    args = vec![value];
                    grid
                }
                Prim::FMul => grid.product(other.1),
                _ => grid.sum(other.1),
            };
            if next.join(LIMIT) == LIMIT && g.plan.allows(prim) {
                (value, grid) = (g.prim(prim, &args), next);
                g.b().flag(Flag::Contract);
                terms.push((value, grid));
            }
        }
        g.output(value);
    }
    Some(())
}

/// The functions that are exact on a grid.
fn function(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = float_type(g)?;
    let prim = g.dice.pick([
        Prim::FNeg,
        Prim::FAbs,
        Prim::FSign,
        Prim::FMin,
        Prim::FMax,
        Prim::NMin,
        Prim::NMax,
        Prim::Floor,
        Prim::Ceil,
        Prim::Trunc,
        Prim::RoundEven,
        Prim::Fract,
        Prim::ModfFraction,
        Prim::Step,
        Prim::Ldexp,
    ]);
    g.plan.allows(prim).then_some(())?;
    let mut args = vec![g.varying(ty)];
    if matches!(prim, Prim::Fract | Prim::Ldexp) {
        args[0] = g.tamed(args[0]);
    }
    let own = g.grid(args[0]);
    let grid = match prim {
        Prim::FNeg | Prim::FAbs | Prim::ModfFraction => own,
        Prim::Fract => Grid { magnitude: 0, fraction: own.fraction.max(0) },
        Prim::FSign => Grid { magnitude: 0, fraction: 0 },
        Prim::Floor | Prim::Ceil | Prim::Trunc | Prim::RoundEven => {
            Grid { magnitude: own.magnitude.max(0), fraction: 0 }
        }
        Prim::Ldexp => {
            let exponent = g.operand(ty.with_component(Scalar::I32));
            let exponent = g.at_most(exponent, 3);
            args.push(g.with_bits(Prim::Sub, exponent, 1));
            Grid { magnitude: own.magnitude + 2, fraction: own.fraction + 1 }
        }
        _ => {
            args.push(g.operand(ty));
            let joined = own.join(g.grid(args[1]));
            if !g.is_promised(joined, g.scalar(args[0])) {
                args = args.into_iter().map(|arg| g.tamed(arg)).collect();
            }
            if prim == Prim::Step {
                Grid { magnitude: 0, fraction: 0 }
            } else {
                g.grid(args[0]).join(g.grid(args[1]))
            }
        }
    };
    let result = g.prim(prim, &args);
    g.on_grid(result, grid);
    g.offer(result);
    Some(())
}

fn conversion(g: &mut Gen<'_, '_>) -> Option<()> {
    let ty = float_type(g)?;
    let (scalar, int) = (ty.component()?, g.int_scalar());
    let prim = g.dice.pick([Prim::FConvert, Prim::FToS, Prim::FToU, Prim::SToF, Prim::UToF]);
    g.plan.allows(prim).then_some(())?;
    let result = match prim {
        Prim::FConvert => {
            let (mut value, to) = (g.varying(ty), g.dice.among(&g.plan.floats)?);
            // Old lavapipe's f64 to f16 rounds twice, and Vulkan's f64 need not beat f32 anyway.
            let rounds_once = scalar != Scalar::F64 || g.grid(value).is_exact(to);
            if !g.is_promised(g.grid(value), to) || !rounds_once {
                let tame = Grid::tame(if scalar == Scalar::F16 { scalar } else { to });
                value = g.snapped(value, tame);
            }
            let (grid, result) = (g.grid(value), g.convert(prim, value, ty.with_component(to)));
            g.on_grid(result, grid)
        }
        Prim::FToS | Prim::FToU => {
            let mut value = g.varying(ty);
            let (own, most) = (g.grid(value), int.bits() as i32 - 2);
            value = g.snapped(value, Grid { magnitude: own.magnitude.min(most), ..own });
            if prim == Prim::FToU {
                value = g.prim(Prim::FAbs, &[value]);
            }
            g.convert(prim, value, ty.with_component(int))
        }
        _ => {
            let mut value = g.varying(ty.with_component(int));
            let mut grid = Grid { magnitude: int.bits() as i32, fraction: 0 };
            if !g.is_promised(grid, scalar) {
                grid.magnitude = g.dice.pick([7, 10]);
                value = g.at_most(value, (1 << grid.magnitude) - 1);
            }
            let result = g.convert(prim, value, ty);
            g.on_grid(result, grid)
        }
    };
    g.offer(result);
    Some(())
}

/// A trip through `bf16`, and at times through a variable of it.
fn brain_float(g: &mut Gen<'_, '_>) -> Option<()> {
    (!g.plan.config.avoids("bf16")).then_some(())?;
    let (ty, grid) = (Type::vector(Scalar::F32, g.lanes()), Grid::tame(Scalar::BF16));
    let value = g.varying(ty);
    let value = g.snapped(value, grid);
    let mut brain = g.convert(Prim::FConvert, value, ty.with_component(Scalar::BF16));
    if g.dice.chance(40) {
        let var = g.b().var_from(brain);
        brain = g.b().load(var, &[]);
    }
    let back = g.convert(Prim::FConvert, brain, ty);
    g.on_grid(back, grid);
    g.offer(back);
    Some(())
}

/// Infinities and NaNs through the ops that must preserve them, seen through comparisons.
fn specials(g: &mut Gen<'_, '_>) -> Option<()> {
    g.plan.modes.contains(&Mode::Float(FloatMode::PreserveSpecials, Scalar::F32)).then_some(())?;
    let test = g.float_comparison_op()?;
    let a = g.special_input()?;
    let b = if g.dice.chance(50) { g.special_input()? } else { g.constant(Type::F32) };
    let mut args = [(); 2].map(|()| g.dice.pick([a, b]));
    args[0] = match g.dice.pick([Prim::FAdd, Prim::FSub, Prim::FMul, Prim::FNeg, Prim::Select]) {
        Prim::FNeg => g.prim(Prim::FNeg, &[a]),
        Prim::Select => a,
        prim => {
            let other = g.dice.pick([a, b, b]);
            g.prim(prim, &[a, other])
        }
    };
    let mut result = match g.dice.pick([test, test, Prim::IsNan, Prim::IsInf]) {
        prim @ (Prim::IsNan | Prim::IsInf) => g.prim(prim, &args[..1]),
        _ => g.prim(test, &args),
    };
    if g.dice.chance(30) {
        result = g.prim(Prim::LNot, &[result]);
    }
    g.offer(result);
    Some(())
}
