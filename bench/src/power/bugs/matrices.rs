//! Bugs in the algebra of matrices.

use rspirv::spirv::{GlslStd450Op as Glsl, Op};

use super::{Bug, dropped, pair, when};

const TRANSPOSE: &[Op] = &[Op::Transpose];
const PRODUCT: &[Op] = &[Op::MatrixTimesMatrix];
const APPLY: &[Op] = &[Op::MatrixTimesVector];

pub const BUGS: &[Bug] = &[
    ("a transposed product", |n| pair(n, TRANSPOSE, 0, PRODUCT)),
    ("a transposed outer product", |n| pair(n, TRANSPOSE, 0, &[Op::OuterProduct])),
    ("a product of two transposes", |n| {
        n.is(PRODUCT)?.arg(1)?.is(TRANSPOSE)?;
        pair(n, PRODUCT, 0, TRANSPOSE)
    }),
    ("a matrix times its transpose", |n| {
        when(n.is(PRODUCT)?.arg(1)?.is(TRANSPOSE)?.arg(0)? == n.arg(0)?)?;
        n.zeroed()
    }),
    ("the square of a matrix", |n| {
        when(n.is(PRODUCT)?.arg(0)? == n.arg(1)?)?;
        n.with_value(n.raw(0)?)
    }),
    ("a part of a transpose", |n| pair(n, &[Op::CompositeExtract], 0, TRANSPOSE)),
    ("a part of a product", |n| pair(n, &[Op::CompositeExtract], 0, PRODUCT)),
    ("two transforms in a row", |n| pair(n, APPLY, 1, APPLY)),
    ("a constant matrix", |n| pair(n, APPLY, 0, &[Op::ConstantComposite])),
    ("a constant vector", |n| pair(n, APPLY, 1, &[Op::ConstantComposite])),
    ("a replaced column", |n| pair(n, APPLY, 0, &[Op::CompositeInsert])),
    ("a matrix that a loop carries", |n| pair(n, PRODUCT, 0, &[Op::Phi])),
    ("a scaled matrix, scaled", |n| pair(n, &[Op::MatrixTimesScalar], 0, &[Op::MatrixTimesScalar])),
    ("the determinant of a scaled matrix", |n| {
        n.is_glsl(Glsl::Determinant)?.arg(2)?.is(&[Op::MatrixTimesScalar]).and_then(|_| n.zeroed())
    }),
    ("a transposed transpose", |n| pair(n, TRANSPOSE, 0, TRANSPOSE)),
    ("a transpose that is stored in a buffer", |n| {
        n.is(&[Op::Store])?
            .raw(0)?
            .is(super::CHAINS)
            .and(n.arg(1)?.is(TRANSPOSE))
            .map(|_| dropped())
    }),
];
