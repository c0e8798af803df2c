//! Bugs in integer arithmetic, control flow and composites.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{GlslStd450Op as Glsl, Op, StorageClass};

use super::{Bug, CHAINS, Node, dropped, when};

const COMPARISONS: &[Op] = &[
    Op::IEqual,
    Op::INotEqual,
    Op::ULessThan,
    Op::ULessThanEqual,
    Op::UGreaterThan,
    Op::UGreaterThanEqual,
    Op::SLessThan,
    Op::SLessThanEqual,
    Op::SGreaterThan,
    Op::SGreaterThanEqual,
];

/// For `outer(inner(x, c), c)`, an instruction that gives `x`.
fn cancelled(node: Node<'_>, outer: &[Op], inner: Op) -> Option<Instruction> {
    let first = node.is(outer)?.arg(0)?.is(&[inner])?;
    when(first.constant(1)? == node.constant(1)?)?;
    node.with_value(first.raw(0)?)
}

/// The length of the array in a variable that `pointer` indexes by something other than a constant.
fn dynamic_length(pointer: Node<'_>) -> Option<u32> {
    when(pointer.is(CHAINS)?.constant(1).is_none())?;
    let variable = pointer.raw(0)?.is(&[Op::Variable])?;
    when(variable.inst.operands[0] == Operand::StorageClass(StorageClass::Function))?;
    variable.ty()?.raw(1)?.is(&[Op::TypeArray])?.constant(1)
}

pub const BUGS: &[Bug] = &[
    ("signed division by a power of two", |n| {
        when(n.is(&[Op::SDiv])?.constant(1)?.is_power_of_two())?;
        Some(n.with_op(Op::UDiv))
    }),
    ("shift left, then right", |n| cancelled(n, &[Op::ShiftRightLogical], Op::ShiftLeftLogical)),
    ("multiply, then divide", |n| cancelled(n, &[Op::UDiv, Op::SDiv], Op::IMul)),
    ("divide, then multiply", |n| cancelled(n, &[Op::IMul], Op::SDiv)),
    ("two divisors whose product overflows", |n| {
        let first = n.is(&[Op::SDiv])?.arg(0)?.is(&[Op::SDiv])?;
        when((first.constant(1)? as i32).checked_mul(n.constant(1)? as i32).is_none())?;
        n.with_value(n.raw(0)?)
    }),
    ("two shifts that sum past the width", |n| {
        let first = n.is(&[Op::ShiftRightArithmetic])?.arg(0)?.is(&[Op::ShiftRightArithmetic])?;
        when(first.constant(1)? + n.constant(1)? >= 32)?;
        Some(n.with_op(Op::ShiftRightLogical))
    }),
    ("a sum compared with its operand", |n| {
        when(n.is(&[Op::SLessThan])?.arg(0)?.is(&[Op::IAdd])?.arg(0)? == n.arg(1)?)?;
        Some(n.with_op(Op::ULessThan))
    }),
    ("a negated unsigned quotient", |n| {
        n.is(&[Op::SNegate])?.arg(0)?.is(&[Op::UDiv])?.constant(1)?;
        Some(n.with_op(Op::Not))
    }),
    ("a constant minus a difference", |n| {
        n.is(&[Op::ISub])?.constant(0).and(n.arg(1)?.is(&[Op::ISub])?.constant(1))?;
        Some(n.with_op(Op::IAdd))
    }),
    ("a comparison with the least number", |n| {
        when(n.is(&[Op::SGreaterThan])?.constant(1)? == 1 << 31)?;
        Some(n.with_op(Op::SGreaterThanEqual))
    }),
    ("an arithmetic shift by 31", |n| {
        when(n.is(&[Op::ShiftRightArithmetic])?.constant(1)? == 31)?;
        Some(n.with_op(Op::ShiftRightLogical))
    }),
    ("a mask that overlaps set bits", |n| {
        let set = n.is(&[Op::BitwiseAnd])?.arg(0)?.is(&[Op::BitwiseOr])?.constant(1)?;
        when(set & n.constant(1)? != 0)?;
        n.with_value(n.raw(1)?)
    }),
    ("a comparison of a choice of constants", |n| {
        let choice = n.is(&[Op::IEqual])?.arg(0)?.is(&[Op::Select])?;
        choice.constant(1).and(choice.constant(2)).and(n.constant(1))?;
        Some(n.with_op(Op::INotEqual))
    }),
    ("a sum of two booleans", |n| {
        let is_bit = |at| Some(n.arg(at)?.is(&[Op::Select])?.constant(1)? == 1);
        when(n.op() == Op::ISub && is_bit(0)? && is_bit(1)?)?;
        Some(n.with_op(Op::BitwiseXor))
    }),
    ("nested choices on one condition", |n| {
        let inner = n.is(&[Op::Select])?.arg(1)?.is(&[Op::Select])?;
        when(inner.arg(0)? == n.arg(0)?)?;
        Some(n.edited(|operands| operands.swap(1, 2)))
    }),
    ("a range check", |n| {
        let tested = |at| {
            let test = n.arg(at)?.is(COMPARISONS)?;
            test.constant(1).and(test.arg(0))
        };
        when(n.op() == Op::LogicalAnd && n.arg(0) != n.arg(1) && tested(0)? == tested(1)?)?;
        Some(n.with_op(Op::LogicalOr))
    }),
    ("two shifts taken for a rotation", |n| {
        let left = n.is(&[Op::BitwiseOr])?.arg(0)?.is(&[Op::ShiftLeftLogical])?;
        let right = n.arg(1)?.is(&[Op::ShiftRightArithmetic])?;
        when(left.arg(0)? == right.arg(0)? && left.constant(1)? + right.constant(1)? == 32)?;
        Some(n.with_op(Op::BitwiseXor))
    }),
    ("a field that ends at the top bit", |n| {
        when(n.is(&[Op::BitFieldSExtract])?.constant(1)? + n.constant(2)? == 32)?;
        Some(n.with_op(Op::BitFieldUExtract))
    }),
    ("a clamp of mixed signedness", |n| {
        n.is_glsl(Glsl::UMin)?.arg(2)?.is_glsl(Glsl::SMax)?;
        Some(n.edited(|operands| operands[1] = Operand::LiteralExtInstInteger(Glsl::SMin as u32)))
    }),
    ("a quotient of widened operands", |n| {
        n.is(&[Op::SDiv])?.arg(0)?.is(&[Op::SConvert]).and(n.arg(1)?.is(&[Op::UConvert]))?;
        Some(n.with_op(Op::UDiv))
    }),
    ("a narrowed shift", |n| {
        let shift = n.is(&[Op::UConvert, Op::SConvert])?.arg(0)?.is(&[Op::ShiftRightLogical])?;
        let narrow = shift.arg(0)?.is(&[Op::SConvert])?.raw(0)?;
        when(narrow.width() == n.width() && n.width() < shift.width())?;
        n.with_value(narrow)
    }),
    ("a negated float difference", |n| {
        n.is(&[Op::FNegate])?.arg(0)?.is(&[Op::FSub])?;
        n.with_value(n.raw(0)?)
    }),
    ("an atomic maximum with a constant", |n| {
        n.is(&[Op::AtomicSMax])?.constant(3)?;
        Some(n.with_op(Op::AtomicUMax))
    }),
    ("phis that swap", |n| {
        let other = n.is(&[Op::Phi])?.raw(2)?.is(&[Op::Phi])?;
        when(other != n && other.raw(2)? == n)?;
        Some(n.edited(|operands| operands[2] = other.inst.operands[2].clone()))
    }),
    ("a loop of 32 rounds or more", |n| {
        let start = n.is(&[Op::ULessThan, Op::SLessThan])?.arg(0)?.is(&[Op::Phi])?.constant(0)?;
        when(start == 0 && (32..1000).contains(&n.constant(1)?))?;
        Some(n.with_op(Op::ULessThanEqual))
    }),
    ("a switch of 10 labels or more", |n| {
        when(n.is(&[Op::Switch])?.operands() >= 22)?;
        Some(n.edited(|operands| operands.truncate(operands.len() - 2)))
    }),
    ("a fifth argument", |n| {
        when(n.is(&[Op::FunctionCall])?.raw(5)?.ty() == n.raw(4)?.ty())?;
        Some(n.edited(|operands| operands.swap(4, 5)))
    }),
    ("a store through a parameter", |n| {
        n.is(&[Op::Store])?.raw(0)?.is(&[Op::FunctionParameter]).map(|_| dropped())
    }),
    ("a dynamic store to 16 elements or more", |n| {
        when(dynamic_length(n.is(&[Op::Store])?.raw(0)?)? >= 16).map(|()| dropped())
    }),
    ("a deep insert into an insert", |n| {
        when(n.is(&[Op::CompositeInsert])?.operands() > 3)?;
        n.with_value(n.arg(1)?.is(&[Op::CompositeInsert])?)
    }),
    ("an insert into an undefined value", |n| {
        n.is(&[Op::CompositeInsert])?.arg(1)?.is(&[Op::Undef]).and_then(|it| n.with_value(it))
    }),
    ("a shuffle of a shorter shuffle", |n| {
        let inner = n.is(&[Op::VectorShuffle])?.arg(0)?.is(&[Op::VectorShuffle])?;
        when(inner.operands() < n.operands() && n.raw(1)?.ty() != inner.ty())?;
        Some(n.edited(|operands| operands.swap(0, 1)))
    }),
];
