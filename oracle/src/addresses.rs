//! Device addresses on the oracle's device, and the arithmetic after which a number still is one.
//!
//! The high word of an address names its buffer and the low word counts bytes. The high words lie far apart,
//! so arithmetic that leaves one buffer does not land in another.

use warpcheck_ir::Scalar;
use warpcheck_ir::launch::{ADDRESS_ALIGNMENT, BufferId, Position};

use crate::code::IntOp;
use crate::mark::{Datum, Mark};

const FIRST: u32 = 0x5eed_0000;
const SPACING: u32 = 945;

pub(crate) fn address_of(at: Position) -> u64 {
    u64::from(FIRST.wrapping_add(at.buffer.as_u32().wrapping_mul(SPACING))) << 32
        | u64::from(at.offset)
}

/// The position that `address` stands for, in a buffer that need not exist.
pub(crate) fn position_of(address: u64) -> Option<Position> {
    let distance =
        ((address >> 32) as u32).checked_sub(FIRST).filter(|it| it.is_multiple_of(SPACING))?;
    Some(Position { buffer: BufferId::from_u32(distance / SPACING), offset: address as u32 })
}

/// The mark of `op` on two `scalar`s, if one is an address and the result is one again or is the same on
/// every device.
pub(crate) fn mark_of(op: IntOp, scalar: Scalar, [a, b]: [Datum; 2]) -> Option<Mark> {
    let is_address = |datum: Datum| datum.mark == Mark::ADDRESS;
    let known = |datum: Datum| is_address(datum) || datum.mark.is_exact();
    let other = if is_address(a) { b } else { a };
    if !(is_address(a) || is_address(b)) || !known(other) || scalar.bits() < 32 {
        return None;
    }
    let buffer = |datum: Datum| {
        position_of(datum.bits).filter(|_| scalar == Scalar::I64).map(|at| at.buffer)
    };
    let (both, located) = (is_address(other), buffer(if is_address(a) { a } else { b }).is_some());
    let together = both && located && buffer(a) == buffer(b);
    let below = u64::from(ADDRESS_ALIGNMENT);
    Some(match op {
        IntOp::Sub | IntOp::Eq | IntOp::Ne | IntOp::ULt | IntOp::ULe | IntOp::UGt | IntOp::UGe
            if together =>
        {
            Mark::EXACT
        }
        IntOp::Eq | IntOp::Ne if located && !both && other.bits == 0 => Mark::EXACT,
        IntOp::And if located && !both && other.bits < below => Mark::EXACT,
        IntOp::And if located && !both && !other.bits < below => Mark::ADDRESS,
        IntOp::Add | IntOp::Sub | IntOp::UAddCarry | IntOp::USubBorrow | IntOp::UConvert => {
            Mark::ADDRESS
        }
        // These take an address apart into its words, and put those together again.
        IntOp::Shl | IntOp::LShr if !both && is_address(a) && b.bits == 32 => Mark::ADDRESS,
        IntOp::Or if both && a.bits.min(b.bits) >> 32 == 0 && a.bits.max(b.bits) as u32 == 0 => {
            Mark::ADDRESS
        }
        _ => return None,
    })
}
