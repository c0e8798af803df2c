//! The meaning of integer and boolean ops on exact operands, for every width.

use warpcheck_ir::Scalar;

use super::Trouble;
use crate::code::{IntOp, Rules};
use crate::mark::Cause;
use crate::outcome::FaultKind;

/// The lowest `count` bits, for a count up to 64.
fn low_bits(count: u64) -> u64 {
    if count == 0 { 0 } else { u64::MAX >> (64 - count) }
}

/// The index of the highest set bit, or all ones.
fn highest_bit(bits: u64) -> u64 {
    bits.checked_ilog2().map_or(u64::MAX, u64::from)
}

/// Applies `op` to zero-extended operands, of which the first is a `scalar`. The result is still to be
/// cut to its own width.
#[inline]
pub(crate) fn int(op: IntOp, rules: Rules, scalar: Scalar, args: [u64; 4]) -> Result<u64, Trouble> {
    let [a, b, c, d] = args;
    let (width, mask) = (u64::from(scalar.bits()), scalar.mask());
    let (sa, sb) = (scalar.signed(a), scalar.signed(b));
    let (least, most) = (scalar.signed(1 << (width - 1)), (mask >> 1) as i64);
    let wrapping = |signed: i128, unsigned: u128| {
        let wraps = rules.no_signed_wrap && !(least.into()..=most.into()).contains(&signed)
            || rules.no_unsigned_wrap && unsigned > mask.into();
        if wraps { Err(Trouble::Fault(FaultKind::Wrap)) } else { Ok(unsigned as u64) }
    };
    let divisor = || if b == 0 { Err(Trouble::Fault(FaultKind::DivisionByZero)) } else { Ok(b) };
    let signed_divisor = || match divisor()? {
        _ if sa == least && sb == -1 => Err(Trouble::Fault(FaultKind::DivisionOverflow)),
        _ => Ok(sb),
    };
    let defined = |ok: bool, cause| if ok { Ok(()) } else { Err(Trouble::Poison(cause)) };
    let remainder = || -> Result<i64, Trouble> {
        let remainder = sa % signed_divisor()?;
        defined(rules.negative_remainders || sa >= 0 && sb >= 0, Cause::NegativeRemainder)?;
        Ok(remainder)
    };
    let count = || defined(b < width, Cause::Shift).map(|()| b);
    let field = |offset: u64, count: u64| {
        defined(offset.saturating_add(count) <= width, Cause::BitField).map(|()| offset as u32)
    };
    let rotate = |left: u64| if left == 0 { a } else { a << left | a >> (width - left) };
    let (wide_a, wide_b) = (i128::from(sa), i128::from(sb));
    Ok(match op {
        IntOp::Add => wrapping(wide_a + wide_b, u128::from(a) + u128::from(b))?,
        IntOp::Sub => wrapping(wide_a - wide_b, u128::from(a).wrapping_sub(b.into()))?,
        IntOp::Mul => wrapping(wide_a * wide_b, u128::from(a) * u128::from(b))?,
        IntOp::Neg => wrapping(-wide_a, u128::from(a).wrapping_neg())?,
        IntOp::Shl => wrapping(wide_a << count()?, u128::from(a) << b)?,
        IntOp::Abs if rules.no_signed_wrap => wrapping(wide_a.abs(), sa.unsigned_abs().into())?,
        IntOp::Abs => sa.unsigned_abs(),
        IntOp::UDiv => a / divisor()?,
        IntOp::URem => a % divisor()?,
        IntOp::SDiv => (sa / signed_divisor()?) as u64,
        IntOp::SRem => remainder()? as u64,
        IntOp::SMod => match remainder()? {
            rest if rest != 0 && (rest < 0) != (sb < 0) => (rest + sb) as u64,
            rest => rest as u64,
        },
        IntOp::Sign => sa.signum() as u64,
        IntOp::Not | IntOp::LNot => !a,
        IntOp::UMin => a.min(b),
        IntOp::UMax => a.max(b),
        IntOp::SMin => sa.min(sb) as u64,
        IntOp::SMax => sa.max(sb) as u64,
        IntOp::And | IntOp::LAnd => a & b,
        IntOp::Or | IntOp::LOr => a | b,
        IntOp::Xor => a ^ b,
        IntOp::Rotl => rotate(b % width),
        IntOp::Rotr => rotate((width - b % width) % width),
        IntOp::UAddSat => a.saturating_add(b).min(mask),
        IntOp::USubSat => a.saturating_sub(b),
        IntOp::SAddSat => sa.saturating_add(sb).clamp(least, most) as u64,
        IntOp::SSubSat => sa.saturating_sub(sb).clamp(least, most) as u64,
        IntOp::UAddCarry => u64::from(u128::from(a) + u128::from(b) > mask.into()),
        IntOp::USubBorrow | IntOp::ULt => u64::from(a < b),
        IntOp::UMulHi => ((u128::from(a) * u128::from(b)) >> width) as u64,
        IntOp::SMulHi => ((wide_a * wide_b) >> width) as u64,
        IntOp::UClamp => defined(b <= c, Cause::Clamp).map(|()| a.clamp(b, c))?,
        IntOp::SClamp => {
            let high = scalar.signed(c);
            defined(sb <= high, Cause::Clamp).map(|()| sa.clamp(sb, high) as u64)?
        }
        IntOp::LShr => a >> count()?,
        IntOp::AShr => (sa >> count()?) as u64,
        IntOp::Popcount => a.count_ones().into(),
        IntOp::BitReverse => a.reverse_bits() >> (64 - width),
        IntOp::FindLsb => highest_bit(a & a.wrapping_neg()),
        IntOp::FindUMsb => highest_bit(a),
        IntOp::FindSMsb => highest_bit((sa ^ sa >> 63) as u64),
        IntOp::UBitExtract => a.wrapping_shr(field(b, c)?) & low_bits(c),
        IntOp::SBitExtract => match a.wrapping_shr(field(b, c)?) {
            _ if c == 0 => 0,
            bits => ((bits << (64 - c)) as i64 >> (64 - c)) as u64,
        },
        IntOp::BitInsert => {
            let offset = field(c, d)?;
            let hole = low_bits(d).wrapping_shl(offset);
            a & !hole | b.wrapping_shl(offset) & hole
        }
        IntOp::Eq | IntOp::LEq => u64::from(a == b),
        IntOp::Ne | IntOp::LNe => u64::from(a != b),
        IntOp::ULe => u64::from(a <= b),
        IntOp::UGt => u64::from(a > b),
        IntOp::UGe => u64::from(a >= b),
        IntOp::SLt => u64::from(sa < sb),
        IntOp::SLe => u64::from(sa <= sb),
        IntOp::SGt => u64::from(sa > sb),
        IntOp::SGe => u64::from(sa >= sb),
        IntOp::UConvert => a,
        IntOp::SConvert => sa as u64,
    })
}
