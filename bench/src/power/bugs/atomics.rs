//! Bugs around atomics on floats.

use rspirv::spirv::{GlslStd450Op as Glsl, Op, StorageClass};

use super::{Bug, Node, pair, when};

const ADD: &[Op] = &[Op::AtomicFAddEXT];
const EXTREMES: &[Op] = &[Op::AtomicFMinEXT, Op::AtomicFMaxEXT];

fn is_in<'m>(node: Node<'m>, ops: &[Op], class: StorageClass) -> Option<Node<'m>> {
    node.is(ops)?.raw(0)?.points_into(class).map(|_| node)
}

pub const BUGS: &[Bug] = &[
    ("a sum with a negative constant", |n| {
        when(n.is(ADD)?.float(3)? < 0.0).and_then(|()| n.zeroed())
    }),
    ("a sum with zero", |n| when(n.is(ADD)?.float(3)? == 0.0).and_then(|()| n.zeroed())),
    ("a sum with a product", |n| pair(n, ADD, 3, &[Op::FMul])),
    ("a sum with a choice", |n| pair(n, ADD, 3, &[Op::Select])),
    ("a minimum with a negation", |n| {
        n.is(&[Op::AtomicFMinEXT])?.arg(3)?.is(&[Op::FNegate])?;
        Some(n.with_op(Op::AtomicFMaxEXT))
    }),
    ("a maximum with a magnitude", |n| {
        n.is(&[Op::AtomicFMaxEXT])?.arg(3)?.is_glsl(Glsl::FAbs)?;
        Some(n.with_op(Op::AtomicFMinEXT))
    }),
    ("the new value from the old", |n| {
        when(n.is(&[Op::FAdd])?.arg(0)?.is(ADD)?.arg(3)? == n.arg(1)?)?;
        n.with_value(n.raw(0)?)
    }),
    ("an old value as the next operand", |n| {
        pair(n, ADD, 3, &[Op::AtomicFAddEXT, Op::AtomicExchange])
    }),
    ("an extreme in workgroup memory, with a constant", |n| {
        is_in(n, EXTREMES, StorageClass::Workgroup)?.fixed(3).and_then(|_| n.zeroed())
    }),
    ("a sum at an address", |n| is_in(n, ADD, StorageClass::PhysicalStorageBuffer)?.zeroed()),
    ("a sum in an image", |n| is_in(n, ADD, StorageClass::Image)?.zeroed()),
    ("a sum at a constant index", |n| {
        let place = is_in(n, ADD, StorageClass::StorageBuffer)?.raw(0)?;
        place.fixed(place.operands() - 1).and_then(|_| n.zeroed())
    }),
];
