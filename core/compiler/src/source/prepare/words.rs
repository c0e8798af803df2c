//! A buffer as plain words, for HLSL, whose buffers cannot have fields before an array of unknown length.

use warpcheck_ir::{Builder, Global, MatrixLayout, Op, Scalar, Type, TypeData, Types, Value};

use crate::source::{Result, lacks};

const PAIR: Type = Type::vector(Scalar::I32, 2);

pub(super) fn check(types: &Types, ty: Type) -> Result<()> {
    match [Scalar::I8, Scalar::I16, Scalar::F16].into_iter().find(|&it| types.facts(ty).holds(it)) {
        Some(scalar) => lacks(format!("{scalar} in a buffer with fields before its array")),
        None => Ok(()),
    }
}

/// The word at which `steps` into a `ty` end.
pub(super) fn index(b: &mut Builder<'_>, mut ty: Type, steps: &[Value]) -> Value {
    let (mut fixed, mut terms) = (0, Vec::new());
    let (mut layout, mut lane_stride) = (None::<MatrixLayout>, None);
    for &step in steps {
        let pool = &b.module().pool;
        let constant = b.func().const_bits(pool, step);
        let stride = match pool.types.get(ty) {
            TypeData::Struct(members) => {
                let member = members[constant.unwrap_or_default() as usize];
                (fixed, layout) = (fixed + member.offset / 4, member.matrix);
                0
            }
            TypeData::Array(array) => array.stride,
            TypeData::Matrix(matrix) => match layout.unwrap_or(matrix.natural_layout()) {
                MatrixLayout { stride, row_major: false } => stride,
                MatrixLayout { stride, row_major: true } => {
                    lane_stride = Some(stride);
                    matrix.scalar.bytes()
                }
            },
            _ => lane_stride.or(ty.component().map(Scalar::bytes)).unwrap_or_default(),
        };
        ty = pool.types.part(ty, constant).expect("the path is verified");
        terms.extend((stride > 0).then_some((step, stride / 4)));
    }
    terms.into_iter().fold(b.word(fixed), |sum, (step, stride)| {
        let step = if b.ty(step) == Type::I32 { step } else { b.sconvert(step, Type::I32) };
        let term = if stride == 1 { step } else { b.mul(step, stride) };
        b.add(sum, term)
    })
}

pub(super) fn load(
    b: &mut Builder<'_>,
    global: Global,
    whole: Type,
    steps: &[Value],
    scalar: Scalar,
) -> Value {
    let first = index(b, whole, steps);
    let mut bits = b.load(global, &[first]);
    if scalar.bits() == 64 {
        let next = b.add(first, 1);
        let high = b.load(global, &[next]);
        bits = b.construct(PAIR, &[bits, high]);
    }
    if scalar == Scalar::I32 { bits } else { b.bitcast(bits, Type::scalar(scalar)) }
}

pub(super) fn store(
    b: &mut Builder<'_>,
    global: Global,
    whole: Type,
    steps: &[Value],
    value: Value,
) {
    let first = index(b, whole, steps);
    match b.ty(value) {
        Type::I32 => b.store(global, &[first], value),
        Type::F32 => {
            let bits = b.bitcast(value, Type::I32);
            b.store(global, &[first], bits);
        }
        _ => {
            let (pair, next) = (b.bitcast(value, PAIR), b.add(first, 1));
            for (lane, index) in (0..).zip([first, next]) {
                let word = b.extract(pair, lane);
                b.store(global, &[index], word);
            }
        }
    }
}

/// The length of the array that ends a `whole`.
pub(super) fn length(b: &mut Builder<'_>, global: Global, whole: Type) -> Value {
    let types = &b.module().pool.types;
    let TypeData::Struct([.., last]) = types.get(whole) else { unreachable!("it has fields") };
    let TypeData::Array(array) = types.get(last.ty) else { unreachable!("it ends in an array") };
    let (offset, stride) = (last.offset / 4, array.stride / 4);
    let words = b.value(Op::Length(global), &[], Type::I32);
    let rest = b.sub(words, offset);
    b.udiv(rest, stride)
}
