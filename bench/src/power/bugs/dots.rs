//! Bugs around dot products of integers.

use rspirv::spirv::Op;

use super::{Bug, pair, when};

const PLAIN: &[Op] = &[Op::SDot, Op::UDot, Op::SUDot];
const SATURATING: &[Op] = &[Op::SDotAccSat, Op::UDotAccSat, Op::SUDotAccSat];

pub const BUGS: &[Bug] = &[
    ("a mixed dot product with itself", |n| {
        when(n.is(&[Op::SUDot])?.arg(0)? == n.arg(1)?)?;
        n.zeroed()
    }),
    ("a sum of bytes", |n| {
        when(n.is(&[Op::SDot])?.constant(1)? == 0x0101_0101)?;
        Some(n.with_op(Op::UDot))
    }),
    ("a mixed dot product with a constant first", |n| {
        n.is(&[Op::SUDot])?.fixed(0)?;
        Some(n.edited(|operands| operands.swap(0, 1)))
    }),
    ("masked bytes", |n| pair(n, &[Op::SDot], 0, &[Op::BitwiseAnd])),
    ("widened lanes", |n| pair(n, PLAIN, 0, &[Op::SConvert, Op::UConvert])),
    ("shuffled lanes", |n| pair(n, PLAIN, 1, &[Op::VectorShuffle])),
    ("a saturating sum from zero", |n| {
        when(n.is(&[Op::SDotAccSat])?.constant(2)? == 0)?;
        n.zeroed()
    }),
    ("a saturating sum from a plain one", |n| pair(n, SATURATING, 2, PLAIN)),
    ("a saturating sum that a loop carries", |n| pair(n, SATURATING, 2, &[Op::Phi])),
    ("a dot product that is subtracted", |n| {
        n.is(&[Op::ISub])?.arg(1)?.is(PLAIN)?;
        Some(n.with_op(Op::IAdd))
    }),
    ("a sum after saturation", |n| pair(n, &[Op::IAdd], 0, &[Op::UDotAccSat])),
    ("a dot product as a float", |n| pair(n, &[Op::ConvertSToF], 0, PLAIN)),
    ("a sum of a signed and an unsigned one", |n| {
        n.is(&[Op::IAdd])?.any_arg(&[Op::SDot]).and(n.any_arg(&[Op::UDot]))?;
        n.with_value(n.raw(0)?)
    }),
];
