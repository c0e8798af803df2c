//! Planted bugs with narrow triggers. Each is a rewrite that a compiler might make, with a condition
//! left out, or one that goes wrong only beyond some size.

mod addresses;
mod atomics;
mod dots;
mod floats;
mod images;
pub mod integers;
mod matrices;
mod unseen;

use rspirv::dr::Instruction;
use rspirv::spirv::Op;

use super::view::Node;

/// A name, and the wrong instruction for one that triggers the bug.
pub type Bug = (&'static str, fn(Node<'_>) -> Option<Instruction>);

/// The bugs of each area.
pub const AREAS: [(&str, &[Bug]); 8] = [
    ("Integers and control flow", integers::BUGS),
    ("Ordinary floats", floats::BUGS),
    ("Images", images::BUGS),
    ("Dot products", dots::BUGS),
    ("Matrices", matrices::BUGS),
    ("Addresses", addresses::BUGS),
    ("Float atomics", atomics::BUGS),
    ("Those six areas, written after the generator", unseen::BUGS),
];

const CHAINS: &[Op] = &[Op::AccessChain, Op::InBoundsAccessChain];

fn when(condition: bool) -> Option<()> {
    condition.then_some(())
}

fn dropped() -> Instruction {
    Instruction::new(Op::Nop, None, None, Vec::new())
}

/// Zeros, for an `outer` whose operand `at` is an `inner`.
fn pair(node: Node<'_>, outer: &[Op], at: usize, inner: &[Op]) -> Option<Instruction> {
    node.is(outer)?.arg(at)?.is(inner)?;
    node.zeroed()
}
