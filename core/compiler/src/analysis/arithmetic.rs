//! The compiler's own arithmetic on one lane. It shares nothing with the oracle.
//!
//! It gives no answer where the op is undefined or poison, nor for a float result that is not exact,
//! finite and normal, since devices may then differ.

use warpcheck_ir::{Prim, Scalar};

use crate::analysis::interval::{Outcomes, Range};

/// `prim` on operands whose first has the type `from`, for a result of the type `to`.
pub(crate) fn evaluate(prim: Prim, from: Scalar, to: Scalar, args: &[u64]) -> Option<u64> {
    let bits =
        if from.is_float() { float(prim, from, to, args)? } else { integer(prim, from, to, args)? };
    Some(bits & to.mask())
}

fn integer(prim: Prim, from: Scalar, to: Scalar, args: &[u64]) -> Option<u64> {
    let [a, b, c, d] = [0, 1, 2, 3].map(|index| args.get(index).copied().unwrap_or(0));
    let [sa, sb, sc] = [a, b, c].map(|bits| i128::from(from.signed(bits)));
    let (width, mask) = (u64::from(from.bits()), from.mask());
    let all = Range::full(from).signed;
    let saturate = |value: i128| value.clamp(all.0, all.1) as u64;
    let rotate = |by: u64| if by == 0 { a } else { a << by | a >> (width - by) };
    let highest = |bits: u64| bits.checked_ilog2().map_or(u64::MAX, u64::from);
    let field = |offset: u64, count: u64| (offset + count <= width).then(|| (1u64 << count) - 1);
    if let Some(holds) = Outcomes::of(prim) {
        let outcome = Outcomes::between(Range::exactly(from, a), Range::exactly(from, b));
        return Some(outcome.has(holds).into());
    }
    Some(match prim {
        Prim::Add => a.wrapping_add(b),
        Prim::Sub => a.wrapping_sub(b),
        Prim::Mul => a.wrapping_mul(b),
        Prim::UDiv => a.checked_div(b)?,
        Prim::URem => a.checked_rem(b)?,
        Prim::SDiv => sa.checked_div(sb).filter(|&quotient| quotient <= all.1)? as u64,
        Prim::SRem | Prim::SMod if sa >= 0 && sb > 0 => a % b,
        Prim::Neg => a.wrapping_neg(),
        Prim::Abs => sa.unsigned_abs() as u64,
        Prim::Sign => sa.signum() as u64,
        Prim::Not | Prim::LNot => !a,
        Prim::UMin => a.min(b),
        Prim::UMax => a.max(b),
        Prim::SMin => sa.min(sb) as u64,
        Prim::SMax => sa.max(sb) as u64,
        Prim::And | Prim::LAnd => a & b,
        Prim::Or | Prim::LOr => a | b,
        Prim::Xor | Prim::LNe => a ^ b,
        Prim::LEq => !(a ^ b),
        Prim::Rotl => rotate(b % width),
        Prim::Rotr => rotate((width - b % width) % width),
        Prim::UAddSat => a.saturating_add(b).min(mask),
        Prim::USubSat => a.saturating_sub(b),
        Prim::SAddSat => saturate(sa + sb),
        Prim::SSubSat => saturate(sa - sb),
        Prim::UAddCarry => (b > mask - a).into(),
        Prim::USubBorrow => (a < b).into(),
        Prim::UMulHi => ((u128::from(a) * u128::from(b)) >> width) as u64,
        Prim::SMulHi => ((sa * sb) >> width) as u64,
        Prim::UClamp if b <= c => a.clamp(b, c),
        Prim::SClamp if sb <= sc => sa.clamp(sb, sc) as u64,
        Prim::Shl if b < width => a << b,
        Prim::LShr if b < width => a >> b,
        Prim::AShr if b < width => (sa >> b) as u64,
        Prim::Popcount => a.count_ones().into(),
        Prim::BitReverse => a.reverse_bits() >> (64 - width),
        Prim::FindLsb => highest(a & a.wrapping_neg()),
        Prim::FindUMsb => highest(a),
        Prim::FindSMsb => highest(sa.max(!sa) as u64),
        Prim::UBitExtract => field(b, c)? & (a >> b),
        Prim::SBitExtract => {
            let sign = field(b, c)?.div_ceil(2);
            ((field(b, c)? & (a >> b)) ^ sign).wrapping_sub(sign)
        }
        Prim::BitInsert => a & !(field(c, d)? << c) | (b & field(c, d)?) << c,
        Prim::UConvert => a,
        Prim::SConvert => sa as u64,
        Prim::UToF if a < 1 << 53 => exact(to, a as f64)?,
        Prim::SToF if sa.abs() < 1 << 53 => exact(to, sa as f64)?,
        Prim::Bitcast if to.is_int() || is_plain(to, a) => a,
        _ => return None,
    })
}

/// Whether the bits are a positive zero or a normal number, which every float mode treats alike.
fn is_plain(scalar: Scalar, bits: u64) -> bool {
    let least = match scalar {
        Scalar::F16 => half::f16::MIN_POSITIVE.to_f64(),
        Scalar::F64 => f64::MIN_POSITIVE,
        _ => f32::MIN_POSITIVE.into(),
    };
    bits == 0 || (least..f64::INFINITY).contains(&scalar.decode(bits).abs())
}

fn exact(scalar: Scalar, value: f64) -> Option<u64> {
    let bits = scalar.encode(value);
    (scalar.decode(bits) == value && is_plain(scalar, bits)).then_some(bits)
}

fn float(prim: Prim, from: Scalar, to: Scalar, args: &[u64]) -> Option<u64> {
    let operand = |index: usize| {
        let bits = args.get(index).copied().unwrap_or(0);
        is_plain(from, bits).then(|| from.decode(bits))
    };
    let (a, b) = (operand(0)?, operand(1)?);
    // Undoing a sum from both sides gives back both terms only if nothing was rounded off.
    let sum = |a: f64, b: f64| (a + b - a == b && a + b - b == a).then_some(a + b);
    let value = match prim {
        Prim::FAdd => sum(a, b)?,
        Prim::FSub => sum(a, -b)?,
        // A product of narrower floats always fits in an `f64`.
        Prim::FMul if from != Scalar::F64 => a * b,
        Prim::FNeg => -a,
        Prim::FAbs => a.abs(),
        Prim::FMin | Prim::NMin => a.min(b),
        Prim::FMax | Prim::NMax => a.max(b),
        Prim::Floor => a.floor(),
        Prim::Ceil => a.ceil(),
        Prim::Trunc => a.trunc(),
        Prim::RoundEven => a.round_ties_even(),
        Prim::FConvert => a,
        Prim::FOEq | Prim::FUEq => return Some((a == b).into()),
        Prim::FONe | Prim::FUNe => return Some((a != b).into()),
        Prim::FOLt | Prim::FULt => return Some((a < b).into()),
        Prim::FOLe | Prim::FULe => return Some((a <= b).into()),
        Prim::FOGt | Prim::FUGt => return Some((a > b).into()),
        Prim::FOGe | Prim::FUGe => return Some((a >= b).into()),
        Prim::IsNan | Prim::IsInf => return Some(0),
        Prim::FToU | Prim::FToS => {
            let (all, whole) = (Range::full(to).view(prim == Prim::FToS), a as i128);
            return (all.0..=all.1).contains(&whole).then_some(whole as u64);
        }
        Prim::Bitcast if to.is_int() => return Some(args[0]),
        _ => return None,
    };
    exact(to, value)
}
