//! Bugs in the algebra of floats.

use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::{Bug, pair, when};

pub const BUGS: &[Bug] = &[
    ("the root of a square", |n| {
        let square = n.is_glsl(Glsl::Sqrt)?.arg(2)?.is(&[Op::FMul])?;
        when(square.arg(0)? == square.arg(1)?)?;
        n.with_value(square.raw(0)?)
    }),
    ("a power from a logarithm", |n| {
        let log = n.is_glsl(Glsl::Exp2)?.arg(2)?.is(&[Op::FMul])?.arg(0)?.is_glsl(Glsl::Log2)?;
        n.with_value(log.raw(2)?)
    }),
    ("two divisions by constants", |n| {
        n.is(&[Op::FDiv])?.arg(0)?.is(&[Op::FDiv])?.fixed(1).and(n.fixed(1))?;
        Some(n.with_op(Op::FMul))
    }),
    ("a clamp whose ends cross", |n| {
        let inner = n.is_glsl(Glsl::FMax)?.arg(2)?.is_glsl(Glsl::FMin)?;
        when(inner.float(3)? < n.float(3)?)?;
        n.with_value(inner)
    }),
    ("a product of magnitudes", |n| {
        n.is(&[Op::FMul])?.arg(0)?.is_glsl(Glsl::FAbs).and(n.arg(1)?.is_glsl(Glsl::FAbs))?;
        Some(n.with_op(Op::FAdd))
    }),
    ("a negation compared with a constant", |n| {
        n.is(&[Op::FOrdLessThan])?.arg(0)?.is(&[Op::FNegate]).and(n.fixed(1))?;
        Some(n.with_op(Op::FOrdGreaterThan))
    }),
    ("a mix of constants", |n| {
        n.is_glsl(Glsl::FMix)?.fixed(2).and(n.fixed(3))?;
        Some(n.edited(|operands| operands.swap(2, 3)))
    }),
    ("a number less its truncation", |n| {
        when(n.is(&[Op::FSub])?.arg(1)?.is_glsl(Glsl::Trunc)?.arg(2)? == n.arg(0)?)?;
        n.zeroed()
    }),
    ("a fused product with a negation", |n| {
        n.is_glsl(Glsl::Fma)?.arg(2)?.is(&[Op::FNegate]).and(n.fixed(4))?;
        n.zeroed()
    }),
    ("one over a root", |n| {
        when(n.is(&[Op::FDiv])?.float(0)? == 1.0)?;
        n.with_value(n.arg(1)?.is_glsl(Glsl::Sqrt)?)
    }),
    ("a common factor", |n| {
        let factor = |at| n.arg(at)?.is(&[Op::FMul])?.arg(0);
        when(n.op() == Op::FSub && n.arg(0) != n.arg(1) && factor(0)? == factor(1)?)?;
        Some(n.with_op(Op::FAdd))
    }),
    ("a choice taken for a minimum", |n| {
        let test = n.is(&[Op::Select])?.arg(0)?.is(&[Op::FOrdLessThan])?;
        when(test.arg(0)? == n.arg(2)? && test.arg(1)? == n.arg(1)?)?;
        Some(n.edited(|operands| operands.swap(1, 2)))
    }),
    ("the logarithm of a power", |n| {
        n.is_glsl(Glsl::Log2)?.arg(2)?.is_glsl(Glsl::Pow)?;
        Some(n.with_glsl(Glsl::Log))
    }),
    ("a product of exponentials", |n| {
        n.is(&[Op::FMul])?.arg(0)?.is_glsl(Glsl::Exp2).and(n.arg(1)?.is_glsl(Glsl::Exp2))?;
        Some(n.with_op(Op::FAdd))
    }),
    ("the cosine of a negation", |n| {
        n.is_glsl(Glsl::Cos)?.arg(2)?.is(&[Op::FNegate])?;
        n.zeroed()
    }),
    ("a saturated negation", |n| {
        when(n.is_glsl(Glsl::FClamp)?.float(3)? == 0.0 && n.float(4)? == 1.0)?;
        n.arg(2)?.is(&[Op::FNegate]).and_then(|_| n.zeroed())
    }),
    ("a product with a step", |n| n.with_value(n.is(&[Op::FMul])?.arg(1)?.is_glsl(Glsl::Step)?)),
    ("a remainder of a negation", |n| pair(n, &[Op::FMod, Op::FRem], 0, &[Op::FNegate])),
    ("the length of a scaled vector", |n| {
        n.is_glsl(Glsl::Length)?.arg(2)?.is(&[Op::VectorTimesScalar]).and_then(|_| n.zeroed())
    }),
    ("a dot product of a difference with itself", |n| {
        when(n.is(&[Op::Dot])?.arg(0)? == n.arg(1)?)?;
        pair(n, &[Op::Dot], 0, &[Op::FSub])
    }),
];
