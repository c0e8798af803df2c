//! The library's functions of floats. They are as accurate as the SPIR-V instructions that they use.

use std::f64::consts::{LOG2_10, LOG10_2, PI};

use warpcheck_ir::{Builder, Class, Prim, Type, Value};

use super::super::super::error::{Error, Result};

/// The function that one op of the IR is.
fn prim_named(name: &str) -> Option<Prim> {
    Some(match name {
        "abs" => Prim::FAbs,
        "fmin" | "min" => Prim::NMin,
        "fmax" | "max" => Prim::NMax,
        "rint" => Prim::RoundEven,
        "rsqrt" => Prim::InverseSqrt,
        "mad" => Prim::Fma,
        "fmod" => Prim::FRem,
        "divide" => Prim::FDiv,
        "sign" => Prim::FSign,
        "smoothstep" => Prim::SmoothStep,
        "isnan" => Prim::IsNan,
        "isinf" => Prim::IsInf,
        "isequal" => Prim::FOEq,
        "isnotequal" => Prim::FUNe,
        "isgreater" => Prim::FOGt,
        "isgreaterequal" => Prim::FOGe,
        "isless" => Prim::FOLt,
        "islessequal" => Prim::FOLe,
        "islessgreater" => Prim::FONe,
        "fabs" | "floor" | "ceil" | "trunc" | "fract" | "sqrt" | "fma" | "mix" | "step"
        | "ldexp" => Prim::from_name(name)?,
        _ => Prim::from_name(name)
            .filter(|prim| (Prim::Exp..=Prim::Atan2).contains(prim) && *prim != Prim::Pow)?,
    })
}

/// The integer type with the bits of a float, and its sign bit.
fn bits_of(b: &mut Builder<'_>, x: Value) -> (Value, u64) {
    let (ty, sign) = match b.ty(x) {
        Type::F16 => (Type::I16, 1 << 15),
        Type::F64 => (Type::I64, 1 << 63),
        _ => (Type::I32, 1 << 31),
    };
    (b.bitcast(x, ty), sign)
}

fn sign_bit(b: &mut Builder<'_>, x: Value) -> Value {
    let (bits, sign) = bits_of(b, x);
    b.uge(bits, sign)
}

fn negate_if(b: &mut Builder<'_>, condition: Value, x: Value) -> Value {
    let negated = b.fneg(x);
    b.select(condition, negated, x)
}

/// Ties go away from zero, which SPIR-V's `Round` leaves open.
fn round(b: &mut Builder<'_>, x: Value) -> Value {
    let whole = b.trunc(x);
    let (rest, sign) = (b.fsub(x, whole), b.fsign(x));
    let (rest, away) = (b.fabs(rest), b.fadd(whole, sign));
    let goes_away = b.foge(rest, 0.5);
    b.select(goes_away, away, whole)
}

/// `|x|` to the power `y`, negated for a negative `x` if `is_odd`. SPIR-V's `Pow` is poison unless `x > 0`.
fn power(b: &mut Builder<'_>, x: Value, y: Value, is_odd: Value) -> Value {
    let (size, is_zero, is_negative) = (b.fabs(x), b.foeq(x, 0.0), b.folt(x, 0.0));
    let base = b.select(is_zero, 1.0, size);
    let (general, grows, shrinks) = (b.pow(base, y), b.folt(y, 0.0), b.fogt(y, 0.0));
    let of_zero = b.select(grows, f64::INFINITY, base);
    let of_zero = b.select(shrinks, 0.0, of_zero);
    let (size, flips) = (b.select(is_zero, of_zero, general), b.land(is_negative, is_odd));
    negate_if(b, flips, size)
}

fn is_odd(b: &mut Builder<'_>, y: Value) -> Value {
    let half = b.fmul(y, 0.5);
    let rest = b.fract(half);
    b.foeq(rest, 0.5)
}

/// The functions that are made of ops which take no `double`.
fn transcendental(b: &mut Builder<'_>, name: &str, args: &[Value]) -> Option<Value> {
    Some(match (name, args) {
        ("pow" | "powr", &[x, y]) => {
            let is_odd = is_odd(b, y);
            power(b, x, y, is_odd)
        }
        ("pown" | "rootn", &[x, n]) => {
            let n = b.s_to_f(n, b.ty(x));
            let (y, is_odd) = (if name == "pown" { n } else { b.fdiv(1.0, n) }, is_odd(b, n));
            power(b, x, y, is_odd)
        }
        ("cbrt", &[x]) => {
            let (third, is_odd) = (b.operand(1.0 / 3.0, Some(b.ty(x))), b.operand(true, None));
            power(b, x, third, is_odd)
        }
        ("exp10", &[x]) => {
            let scaled = b.fmul(x, LOG2_10);
            b.exp2(scaled)
        }
        ("log10", &[x]) => {
            let binary = b.log2(x);
            b.fmul(binary, LOG10_2)
        }
        ("expm1", &[x]) => {
            let power = b.exp(x);
            b.fsub(power, 1.0)
        }
        ("log1p", &[x]) => {
            let sum = b.fadd(x, 1.0);
            b.log(sum)
        }
        ("sinpi" | "cospi" | "tanpi", &[x]) => {
            let angle = b.fmul(x, PI);
            b.prim(prim_named(&name[..3])?, &[angle])
        }
        ("asinpi" | "acospi" | "atanpi" | "atan2pi", _) => {
            let angle = b.prim(prim_named(name.strip_suffix("pi")?)?, args);
            b.fmul(angle, 1.0 / PI)
        }
        _ => return None,
    })
}

fn composed(b: &mut Builder<'_>, name: &str, args: &[Value]) -> Option<Value> {
    Some(match (name, args) {
        ("round", &[x]) => round(b, x),
        ("recip", &[x]) => b.fdiv(1.0, x),
        ("saturate", &[x]) => b.nclamp(x, 0.0, 1.0),
        ("clamp" | "fmin3" | "fmax3" | "min3" | "max3", &[x, y, z]) => {
            let inner = if name.contains("min") { b.nmin(x, y) } else { b.nmax(x, y) };
            if name.contains("max") { b.nmax(inner, z) } else { b.nmin(inner, z) }
        }
        ("median3" | "fmedian3", &[x, y, z]) => {
            let (low, high) = (b.nmin(x, y), b.nmax(x, y));
            b.nclamp(z, low, high)
        }
        ("minimum" | "maximum", &[x, y]) => {
            let extreme = if name == "minimum" { b.nmin(x, y) } else { b.nmax(x, y) };
            let unordered = composed(b, "isunordered", args)?;
            b.select(unordered, f64::NAN, extreme)
        }
        ("minmag" | "maxmag", &[x, y]) => {
            let [first, second] =
                if name == "maxmag" { [x, y] } else { [y, x] }.map(|value| b.fabs(value));
            let tie = if name == "maxmag" { b.nmax(x, y) } else { b.nmin(x, y) };
            let (takes_x, takes_y) = (b.fogt(first, second), b.fogt(second, first));
            let other = b.select(takes_y, y, tie);
            b.select(takes_x, x, other)
        }
        ("fdim", &[x, y]) => {
            let (difference, is_below) = (b.fsub(x, y), b.fole(x, y));
            b.select(is_below, 0.0, difference)
        }
        ("hypot", &[x, y]) => {
            let (first, second) = (b.fmul(x, x), b.fmul(y, y));
            let sum = b.fadd(first, second);
            b.sqrt(sum)
        }
        ("remainder", &[x, y]) => {
            let quotient = b.fdiv(x, y);
            let whole = b.round_even(quotient);
            let product = b.fmul(whole, y);
            b.fsub(x, product)
        }
        ("copysign", &[x, y]) => {
            let (size, is_negative) = (b.fabs(x), sign_bit(b, y));
            negate_if(b, is_negative, size)
        }
        ("bitselect", &[x, y, mask]) => {
            let [first, second, mask] = [x, y, mask].map(|value| bits_of(b, value).0);
            let differing = b.xor(first, second);
            let changed = b.and(differing, mask);
            let bits = b.xor(first, changed);
            b.bitcast(bits, b.ty(x))
        }
        ("ilogb", &[x]) => {
            let exponent = b.frexp_exponent(x);
            b.sub(exponent, 1)
        }
        ("signbit", &[x]) => sign_bit(b, x),
        ("isunordered" | "isordered" | "isfinite", &[x, ..]) => {
            let (first, second) =
                (b.is_nan(x), args.get(1).map(|&y| b.is_nan(y)).unwrap_or_else(|| b.is_inf(x)));
            let either = b.lor(first, second);
            if name == "isunordered" { either } else { b.lnot(either) }
        }
        ("isnormal", &[x]) => {
            let least = match b.ty(x) {
                Type::F16 => half::f16::MIN_POSITIVE.to_f64(),
                Type::F64 => f64::MIN_POSITIVE,
                _ => f32::MIN_POSITIVE.into(),
            };
            let (size, is_finite) = (b.fabs(x), composed(b, "isfinite", args)?);
            let is_large = b.foge(size, least);
            b.land(is_finite, is_large)
        }
        _ => return None,
    })
}

/// `None` if there is no such function. Tests give a `bool`.
pub(super) fn apply(b: &mut Builder<'_>, name: &str, args: &[Value]) -> Result<Option<Value>> {
    let prim = prim_named(name).filter(|prim| prim.signature().params.len() == args.len());
    let (value, is_small_only) = match prim {
        Some(prim) => {
            (Some(b.prim(prim, args)), prim.signature().subject() == Some((0, Class::SmallFloat)))
        }
        None => transcendental(b, name, args)
            .map_or_else(|| (composed(b, name, args), false), |value| (Some(value), true)),
    };
    if is_small_only && b.ty(args[0]) == Type::F64 {
        return Err(Error::unsupported("an argument of type `double`"));
    }
    Ok(value)
}
