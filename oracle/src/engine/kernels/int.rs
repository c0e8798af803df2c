//! Kernels for booleans and integers of up to 32 bits.

use warpcheck_ir::Scalar;

use super::sweep::Sweep;
use crate::code::{Index, IntOp};

/// The low 32 bits of a whole number of either sign, with no conversion that saturates.
#[inline(always)]
pub(super) fn low_word(whole: f64) -> u32 {
    (whole + 6_755_399_441_055_744.0).to_bits() as u32
}

/// A quotient of 32-bit integers is exact in `f64` once it is rounded toward zero.
#[inline(always)]
fn quotient(a: impl Into<f64>, b: impl Into<f64>) -> u32 {
    low_word((a.into() / b.into()).trunc())
}

/// The index of the highest set bit, or all ones.
#[inline(always)]
fn highest(word: u32) -> u32 {
    31u32.wrapping_sub(word.leading_zeros())
}

/// The lowest `count` bits, for a count up to 32.
#[inline(always)]
fn low_bits(count: u32) -> u32 {
    if count == 0 { 0 } else { u32::MAX.wrapping_shr(count.wrapping_neg()) }
}

pub(super) fn index(rows: &mut Sweep<'_>, &Index { stride, length, .. }: &Index) {
    // Below this limit, and from a base below 2^31, the sum cannot wrap.
    let limit = length.unwrap_or(u32::MAX).min((1 << stride.leading_zeros().min(31)) >> 1);
    rows.checked(move |[base, at, ..]| {
        (base.wrapping_add(at.wrapping_mul(stride)), (at >= limit) | (base >> 31 != 0))
    });
}

pub(super) fn apply(rows: &mut Sweep<'_>, op: IntOp, from: Scalar, to: Scalar) {
    let (width, mask) = (from.bits(), to.mask() as u32);
    let spare = 32 - width;
    // Signed operands are compared, and shifted, with their sign in the top bit.
    let up = move |word: u32| word.wrapping_shl(spare) as i32;
    let down = move |word: i32| (word as u32).wrapping_shr(spare);
    match op {
        IntOp::Add => rows.total(move |a, b| a.wrapping_add(b) & mask),
        IntOp::Sub => rows.total(move |a, b| a.wrapping_sub(b) & mask),
        IntOp::Mul => rows.total(move |a, b| a.wrapping_mul(b) & mask),
        IntOp::Neg => rows.total(move |a, _| a.wrapping_neg() & mask),
        IntOp::Abs => rows.total(move |a, _| down(up(a).wrapping_abs())),
        IntOp::Sign => rows.total(move |a, _| up(a).clamp(-1, 1) as u32 & mask),
        IntOp::Not | IntOp::LNot => rows.total(move |a, _| !a & mask),
        IntOp::And | IntOp::LAnd => rows.total(|a, b| a & b),
        IntOp::Or | IntOp::LOr => rows.total(|a, b| a | b),
        IntOp::Xor | IntOp::LNe => rows.total(|a, b| a ^ b),
        IntOp::UMin => rows.total(u32::min),
        IntOp::UMax => rows.total(u32::max),
        IntOp::SMin => rows.total(move |a, b| down(up(a).min(up(b)))),
        IntOp::SMax => rows.total(move |a, b| down(up(a).max(up(b)))),
        IntOp::Shl => rows.checked(move |[a, b, ..]| (a.wrapping_shl(b) & mask, b >= width)),
        IntOp::LShr => rows.checked(move |[a, b, ..]| (a.wrapping_shr(b), b >= width)),
        IntOp::AShr => rows.checked(move |[a, b, ..]| (down(up(a).wrapping_shr(b)), b >= width)),
        IntOp::UDiv => rows.checked(|[a, b, ..]| (quotient(a, b), b == 0)),
        IntOp::URem | IntOp::SRem | IntOp::SMod => {
            let sign = if op == IntOp::URem { 0 } else { 1 << (width - 1) };
            rows.checked(move |[a, b, ..]| {
                (a.wrapping_sub(quotient(a, b).wrapping_mul(b)), (b == 0) | ((a | b) & sign != 0))
            });
        }
        IntOp::SDiv => rows.checked(move |[a, b, ..]| {
            (quotient(up(a), up(b)) & mask, (b == 0) | (up(a) == i32::MIN) & (b == mask))
        }),
        IntOp::Eq | IntOp::LEq => rows.total(|a, b| u32::from(a == b)),
        IntOp::Ne => rows.total(|a, b| u32::from(a != b)),
        IntOp::ULt | IntOp::USubBorrow => rows.total(|a, b| u32::from(a < b)),
        IntOp::ULe => rows.total(|a, b| u32::from(a <= b)),
        IntOp::UGt => rows.total(|a, b| u32::from(a > b)),
        IntOp::UGe => rows.total(|a, b| u32::from(a >= b)),
        IntOp::SLt => rows.total(move |a, b| u32::from(up(a) < up(b))),
        IntOp::SLe => rows.total(move |a, b| u32::from(up(a) <= up(b))),
        IntOp::SGt => rows.total(move |a, b| u32::from(up(a) > up(b))),
        IntOp::SGe => rows.total(move |a, b| u32::from(up(a) >= up(b))),
        IntOp::UConvert => rows.total(move |a, _| a & mask),
        IntOp::SConvert => rows.total(move |a, _| up(a).wrapping_shr(spare) as u32 & mask),
        IntOp::UAddCarry => rows.total(move |a, b| u32::from(a > !b & mask)),
        IntOp::UAddSat => rows.total(move |a, b| a.saturating_add(b).min(mask)),
        IntOp::USubSat => rows.total(u32::saturating_sub),
        IntOp::SAddSat => rows.total(move |a, b| down(up(a).saturating_add(up(b)))),
        IntOp::SSubSat => rows.total(move |a, b| down(up(a).saturating_sub(up(b)))),
        IntOp::UMulHi => {
            rows.total(move |a, b| ((u64::from(up(a) as u32) * u64::from(b)) >> 32) as u32)
        }
        IntOp::SMulHi => {
            rows.total(move |a, b| down(((i64::from(up(a)) * i64::from(up(b))) >> 32) as i32))
        }
        IntOp::Rotl | IntOp::Rotr => {
            let (flip, last) = (if op == IntOp::Rotl { 1 } else { u32::MAX }, width - 1);
            rows.total(move |a, b| {
                let left = b.wrapping_mul(flip) & last;
                (a.wrapping_shl(left) | (a >> 1).wrapping_shr(last ^ left)) & mask
            });
        }
        IntOp::UClamp => rows.checked(|[a, b, c, _]| (a.max(b).min(c), b > c)),
        IntOp::SClamp => {
            rows.checked(move |[a, b, c, _]| (down(up(a).max(up(b)).min(up(c))), up(b) > up(c)))
        }
        IntOp::Popcount => rows.total(|a, _| a.count_ones()),
        IntOp::BitReverse => rows.total(move |a, _| a.reverse_bits().wrapping_shr(spare)),
        IntOp::FindLsb => rows.total(move |a, _| highest(a & a.wrapping_neg()) & mask),
        IntOp::FindUMsb => rows.total(move |a, _| highest(a) & mask),
        IntOp::FindSMsb => rows.total(move |a, _| highest(down(up(a) ^ up(a) >> 31)) & mask),
        IntOp::UBitExtract => rows.checked(move |[a, offset, count, _]| {
            (a.wrapping_shr(offset) & low_bits(count), offset.saturating_add(count) > width)
        }),
        IntOp::SBitExtract => rows.checked(move |[a, offset, count, _]| {
            let top = a.wrapping_shl(offset.wrapping_add(count).wrapping_neg()) as i32;
            let field = if count == 0 { 0 } else { top.wrapping_shr(count.wrapping_neg()) };
            (field as u32 & mask, offset.saturating_add(count) > width)
        }),
        IntOp::BitInsert => rows.checked(move |[a, b, offset, count]| {
            let hole = low_bits(count).wrapping_shl(offset);
            (a & !hole | b.wrapping_shl(offset) & hole, offset.saturating_add(count) > width)
        }),
    }
}
