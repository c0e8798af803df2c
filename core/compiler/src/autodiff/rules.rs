//! The derivative of each op of the table. At a kink, the whole adjoint goes to one side.

use std::f64::consts::{LN_2, PI};

use warpcheck_ir::{Builder, Operand, Prim, Scalar, Value};

/// Applies an op to operands that may be further such lists: `e!(b, FMul(x, Cos(y)))`.
macro_rules! e {
    ($b:ident, $prim:ident($($head:tt $(($($nested:tt)*))?),*)) => {{
        let operands = [$(Operand::from(e!($b, $head $(($($nested)*))?))),*];
        $b.prim_on(Prim::$prim, &operands)
    }};
    ($b:ident, $leaf:expr) => {
        $leaf
    };
}

/// The scalar `factor` times a scalar or vector.
fn scaled(b: &mut Builder<'_>, value: Value, factor: Value) -> Value {
    let factor = b.splat(factor, b.ty(value).lanes());
    b.fmul(value, factor)
}

fn dot(b: &mut Builder<'_>, x: Value, y: Value) -> Value {
    if b.ty(x).lanes() > 1 { b.dot(x, y) } else { b.fmul(x, y) }
}

/// What operand `at` of `r = prim(args)` gets of the adjoint `d`, if the op has a derivative.
pub(super) fn pull_back(
    b: &mut Builder<'_>,
    prim: Prim,
    args: &[Value],
    r: Value,
    d: Value,
    at: usize,
) -> Option<Value> {
    let [x, y, z] = [0, 1, 2].map(|index| args.get(index).copied().unwrap_or(r));
    let zero = b.zero(b.ty(d));
    if [x, r].iter().any(|&value| b.ty(value).component() == Some(Scalar::BF16)) {
        return None;
    }
    Some(match (prim, at) {
        (Prim::FAdd | Prim::Fract | Prim::ModfFraction | Prim::QuantizeF16, _)
        | (Prim::FSub | Prim::FRem | Prim::FMod, 0)
        | (Prim::Fma, 2) => d,
        (Prim::FSub | Prim::FNeg, _) => e!(b, FNeg(d)),
        (Prim::FMul | Prim::Fma, _) => b.fmul(d, args[1 - at]),
        (Prim::FDiv, 0) => e!(b, FDiv(d, y)),
        (Prim::FDiv, _) => e!(b, FNeg(FDiv(FMul(d, r), y))),
        (Prim::FRem, _) => e!(b, FNeg(FMul(d, Trunc(FDiv(x, y))))),
        (Prim::FMod, _) => e!(b, FNeg(FMul(d, Floor(FDiv(x, y))))),
        (Prim::FMin | Prim::NMin, 0) => e!(b, Select(FOLe(x, y), d, zero)),
        (Prim::FMin | Prim::NMin, _) => e!(b, Select(FOLe(x, y), zero, d)),
        (Prim::FMax | Prim::NMax, 0) => e!(b, Select(FOGe(x, y), d, zero)),
        (Prim::FMax | Prim::NMax, _) => e!(b, Select(FOGe(x, y), zero, d)),
        (Prim::FClamp | Prim::NClamp, 0) => e!(b, Select(LOr(FOLt(x, y), FOGt(x, z)), zero, d)),
        (Prim::FClamp | Prim::NClamp, 1) => e!(b, Select(FOLt(x, y), d, zero)),
        (Prim::FClamp | Prim::NClamp, _) => e!(b, Select(FOGt(x, z), d, zero)),
        (Prim::Select, 1) => e!(b, Select(x, d, zero)),
        (Prim::Select, _) => e!(b, Select(x, zero, d)),
        (Prim::FAbs, _) => e!(b, FMul(d, FSign(x))),
        (Prim::Mix, 0) => e!(b, FMul(d, FSub(1.0, z))),
        (Prim::Mix, 1) => e!(b, FMul(d, z)),
        (Prim::Mix, _) => e!(b, FMul(d, FSub(y, x))),
        (Prim::SmoothStep, _) => {
            let t = e!(b, FClamp(FDiv(FSub(z, x), FSub(y, x)), 0.0, 1.0));
            let slope = e!(b, FDiv(FMul(FMul(d, 6.0), FMul(t, FSub(1.0, t))), FSub(y, x)));
            match at {
                0 => e!(b, FMul(slope, FSub(t, 1.0))),
                1 => e!(b, FNeg(FMul(slope, t))),
                _ => slope,
            }
        }
        (Prim::Sqrt, _) => e!(b, FDiv(d, FAdd(r, r))),
        (Prim::InverseSqrt, _) => e!(b, FNeg(FDiv(FMul(d, r), FAdd(x, x)))),
        (Prim::Ldexp | Prim::Scale, 0) => b.prim(prim, &[d, y]),
        (Prim::Exp, _) => e!(b, FMul(d, r)),
        (Prim::Exp2, _) => e!(b, FMul(d, FMul(r, LN_2))),
        (Prim::Log, _) => e!(b, FDiv(d, x)),
        (Prim::Log2, _) => e!(b, FDiv(d, FMul(x, LN_2))),
        (Prim::Pow, 0) => e!(b, Select(FOGt(x, 0.0), FDiv(FMul(FMul(d, y), r), x), zero)),
        (Prim::Pow, _) => e!(b, Select(FOGt(x, 0.0), FMul(FMul(d, r), Log(x)), zero)),
        (Prim::Sin, _) => e!(b, FMul(d, Cos(x))),
        (Prim::Cos, _) => e!(b, FNeg(FMul(d, Sin(x)))),
        (Prim::Tan, _) => e!(b, FMul(d, Fma(r, r, 1.0))),
        (Prim::Asin, _) => e!(b, FMul(d, InverseSqrt(FSub(1.0, FMul(x, x))))),
        (Prim::Acos, _) => e!(b, FNeg(FMul(d, InverseSqrt(FSub(1.0, FMul(x, x)))))),
        (Prim::Atan, _) => e!(b, FDiv(d, Fma(x, x, 1.0))),
        (Prim::Atan2, 0) => e!(b, FDiv(FMul(d, y), Fma(x, x, FMul(y, y)))),
        (Prim::Atan2, _) => e!(b, FNeg(FDiv(FMul(d, x), Fma(x, x, FMul(y, y))))),
        (Prim::Sinh, _) => e!(b, FMul(d, Cosh(x))),
        (Prim::Cosh, _) => e!(b, FMul(d, Sinh(x))),
        (Prim::Tanh, _) => e!(b, FMul(d, FSub(1.0, FMul(r, r)))),
        (Prim::Asinh, _) => e!(b, FMul(d, InverseSqrt(Fma(x, x, 1.0)))),
        (Prim::Acosh, _) => e!(b, FMul(d, InverseSqrt(FSub(FMul(x, x), 1.0)))),
        (Prim::Atanh, _) => e!(b, FDiv(d, FSub(1.0, FMul(x, x)))),
        (Prim::Radians, _) => b.fmul(d, PI / 180.0),
        (Prim::Degrees, _) => b.fmul(d, 180.0 / PI),
        (Prim::FConvert, _) => b.fconvert(d, b.ty(x)),
        (Prim::Dot, _) => scaled(b, args[1 - at], d),
        (Prim::Scale, _) => dot(b, d, x),
        (Prim::Cross, 0) => e!(b, Cross(y, d)),
        (Prim::Cross, _) => e!(b, Cross(d, x)),
        (Prim::Length | Prim::Distance, _) => {
            let direction = if prim == Prim::Length { x } else { b.fsub(args[at], args[1 - at]) };
            let factor = e!(b, Select(FOGt(r, 0.0), FDiv(d, r), zero));
            scaled(b, direction, factor)
        }
        (Prim::Normalize, _) => {
            let along = dot(b, d, r);
            let along = scaled(b, r, along);
            let (across, factor) = (b.fsub(d, along), e!(b, FDiv(1.0, Length(x))));
            scaled(b, across, factor)
        }
        (Prim::ExtractLane, _) => {
            let none = b.zero(b.ty(x));
            b.insert_lane(none, d, y)
        }
        (Prim::InsertLane, 0) => {
            let none = b.zero(b.ty(y));
            b.insert_lane(d, none, z)
        }
        (Prim::InsertLane, _) => b.extract_lane(d, z),
        _ => return None,
    })
}
