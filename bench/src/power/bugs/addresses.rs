//! Bugs in accesses through device addresses.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, StorageClass};

use super::{Bug, CHAINS, Node, dropped, when};

fn is_physical(pointer: Node<'_>) -> Option<Node<'_>> {
    pointer.points_into(StorageClass::PhysicalStorageBuffer)
}

/// The integer from which the pointer of a load was made.
fn address(load: Node<'_>) -> Option<Node<'_>> {
    let mut pointer = is_physical(load.is(&[Op::Load])?.raw(0)?)?;
    while let Some(chain) = pointer.is(CHAINS) {
        pointer = chain.raw(0)?;
    }
    pointer.is(&[Op::ConvertUToPtr])?.arg(0)
}

fn from(load: Node<'_>, ops: &[Op]) -> Option<Instruction> {
    address(load)?.is(ops).and_then(|_| load.zeroed())
}

pub const BUGS: &[Bug] = &[
    ("an address less an offset", |n| from(n, &[Op::ISub])),
    ("an address plus a constant", |n| {
        address(n)?.is(&[Op::IAdd])?.fixed(1).and_then(|_| n.zeroed())
    }),
    ("two constant offsets", |n| {
        let sum = address(n)?.is(&[Op::IAdd])?;
        sum.fixed(1).and(sum.arg(0)?.is(&[Op::IAdd])?.fixed(1)).and_then(|_| n.zeroed())
    }),
    ("a shifted offset", |n| address(n)?.any_arg(&[Op::ShiftLeftLogical]).and_then(|_| n.zeroed())),
    ("a masked address", |n| from(n, &[Op::BitwiseAnd])),
    ("a chosen address", |n| from(n, &[Op::Select])),
    ("an address that a loop steps", |n| {
        address(n)?.is(&[Op::Phi])?.any_arg(&[Op::IAdd]).and_then(|_| n.zeroed())
    }),
    ("a step back", |n| {
        let chain = is_physical(n.is(&[Op::Load])?.raw(0)?)?.is(&[Op::PtrAccessChain])?;
        chain.arg(1)?.is(&[Op::ISub]).and_then(|_| n.zeroed())
    }),
    ("a vector that is aligned as its lanes", |n| {
        is_physical(n.is(&[Op::Load])?.raw(0)?).and(n.ty()?.is(&[Op::TypeVector]))?;
        when(n.width() == Some(32) && n.inst.operands.get(2) == Some(&Operand::LiteralBit32(4)))?;
        n.zeroed()
    }),
    ("a store of a byte", |n| {
        is_physical(n.is(&[Op::Store])?.raw(0)?)?;
        when(n.raw(1)?.width()? == 8).map(|()| dropped())
    }),
    ("a copy between two addresses", |n| {
        is_physical(n.is(&[Op::Store])?.raw(0)?)
            .and(is_physical(n.arg(1)?.is(&[Op::Load])?.raw(0)?))?;
        Some(dropped())
    }),
    ("a wide atomic at an address", |n| {
        is_physical(n.is(&[Op::AtomicIAdd, Op::AtomicUMax, Op::AtomicOr])?.raw(0)?)?;
        when(n.width()? == 64).and_then(|()| n.zeroed())
    }),
];
