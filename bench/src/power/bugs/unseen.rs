//! Bugs in the same areas, for which no shape was written or weighted.

use rspirv::spirv::{GlslStd450Op as Glsl, Op, StorageClass};

use super::{Bug, dropped, pair, when};

const DOTS: &[Op] = &[Op::SDot, Op::UDot, Op::SUDot];
const ADD: &[Op] = &[Op::AtomicFAddEXT];

pub const BUGS: &[Bug] = &[
    ("a constant less a product with a constant", |n| {
        n.is(&[Op::FSub])?
            .fixed(0)
            .and(n.arg(1)?.is(&[Op::FMul])?.fixed(1))
            .and_then(|_| n.zeroed())
    }),
    ("a quotient times its divisor", |n| {
        when(n.is(&[Op::FMul])?.arg(0)?.is(&[Op::FDiv])?.arg(1)? == n.arg(1)?)?;
        n.zeroed()
    }),
    ("the floor of a negation", |n| {
        n.is_glsl(Glsl::Floor)?.arg(2)?.is(&[Op::FNegate]).and_then(|_| n.zeroed())
    }),
    ("a maximum of two negations", |n| {
        n.is_glsl(Glsl::FMax)?.arg(2)?.is(&[Op::FNegate]).and(n.arg(3)?.is(&[Op::FNegate]))?;
        Some(n.with_glsl(Glsl::FMin))
    }),
    ("a power of a half", |n| {
        when(n.is_glsl(Glsl::Pow)?.float(3)? == 0.5).and_then(|()| n.zeroed())
    }),
    ("the magnitude of a difference, compared", |n| {
        n.is(&[Op::FOrdLessThan, Op::FOrdGreaterThan])?
            .arg(0)?
            .is_glsl(Glsl::FAbs)?
            .arg(2)?
            .is(&[Op::FSub])?;
        Some(n.with_op(Op::FOrdEqual))
    }),
    ("a narrowed product", |n| pair(n, &[Op::FConvert], 0, &[Op::FMul])),
    ("a cross product of a negation", |n| {
        n.is_glsl(Glsl::Cross)?
            .any_arg(&[Op::FNegate, Op::VectorTimesScalar])
            .and_then(|_| n.zeroed())
    }),
    ("a gather at a computed point", |n| {
        pair(n, &[Op::ImageGather], 1, &[Op::FAdd, Op::FSub, Op::FMul])
    }),
    ("a sample at level 2", |n| {
        when(n.is(&[Op::ImageSampleExplicitLod])?.float(3)? == 2.0).and_then(|()| n.zeroed())
    }),
    ("the last channel of a read", |n| {
        when(n.is(&[Op::CompositeExtract])?.literal(1)? == 3)?;
        pair(n, &[Op::CompositeExtract], 0, &[Op::ImageRead])
    }),
    ("an image atomic with a constant", |n| {
        n.is(&[Op::AtomicIAdd, Op::AtomicOr, Op::AtomicUMax])?
            .raw(0)?
            .is(&[Op::ImageTexelPointer])?;
        n.fixed(3).and_then(|_| n.zeroed())
    }),
    ("a dot product, shifted", |n| {
        pair(n, &[Op::ShiftRightArithmetic, Op::ShiftRightLogical], 0, DOTS)
    }),
    ("a dot product of a sum", |n| pair(n, DOTS, 1, &[Op::IAdd, Op::ISub])),
    ("a dot product that is chosen", |n| pair(n, &[Op::Select], 1, DOTS)),
    ("a vector times a transpose", |n| pair(n, &[Op::VectorTimesMatrix], 1, &[Op::Transpose])),
    ("a product of three matrices", |n| {
        pair(n, &[Op::MatrixTimesMatrix], 1, &[Op::MatrixTimesMatrix])
    }),
    ("an outer product of a vector with itself", |n| {
        when(n.is(&[Op::OuterProduct])?.arg(0)? == n.arg(1)?).and_then(|()| n.zeroed())
    }),
    ("a stored matrix at an address", |n| {
        n.is(&[Op::Store])?.raw(0)?.points_into(StorageClass::PhysicalStorageBuffer)?;
        n.raw(1)?.ty()?.is(&[Op::TypeMatrix]).map(|_| dropped())
    }),
    ("an address from a call", |n| {
        let pointer =
            n.is(&[Op::Load])?.raw(0)?.is(super::CHAINS)?.raw(0)?.is(&[Op::ConvertUToPtr])?;
        pointer.arg(0)?.is(&[Op::FunctionCall]).and_then(|_| n.zeroed())
    }),
    ("an offset that is widened with its sign", |n| {
        when(n.is(&[Op::SConvert])?.width()? == 64)?;
        n.arg(0)?.is(&[Op::IMul])?.arg(0)?.is(&[Op::ISub]).map(|_| n.with_op(Op::UConvert))
    }),
    ("a float sum with a difference", |n| pair(n, ADD, 3, &[Op::FSub])),
    ("a float sum with a converted integer", |n| {
        pair(n, ADD, 3, &[Op::ConvertUToF, Op::ConvertSToF])
    }),
    ("an old float that is scaled", |n| {
        pair(n, &[Op::FMul], 0, &[Op::AtomicFAddEXT, Op::AtomicFMaxEXT])
    }),
];
