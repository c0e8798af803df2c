//! Which registers each op reads and writes.

use smallvec::{SmallVec, smallvec};

use super::{Code, Exit, Home, ImageAct, Leaf, MatrixAct, Op, Reg, Span};

type Regs = SmallVec<[Reg; 8]>;

/// What an op touches.
#[derive(Debug, Default)]
pub(crate) struct Operands {
    pub reads: Regs,
    pub writes: Regs,
    /// It may read memory that several invocations see.
    pub reads_shared: bool,
}

impl Operands {
    fn read(&mut self, leaves: &[Leaf]) {
        self.reads.extend(leaves.iter().flat_map(|leaf| leaf.regs()));
    }

    fn write(&mut self, leaves: &[Leaf]) {
        self.writes.extend(leaves.iter().flat_map(|leaf| leaf.regs()));
    }
}

impl Code {
    /// The variables in registers that `pointer` may point into.
    fn private_targets(&self, pointer: Leaf) -> impl Iterator<Item = Span> {
        let regions = match self.constant(pointer.high) {
            Some(region) => self.regions.get(region as usize..=region as usize).unwrap_or_default(),
            None => &self.regions[..],
        };
        regions.iter().filter_map(|region| match region.home {
            Home::Leaves(cells) | Home::Packed(cells, _) => Some(cells),
            Home::Null | Home::Shared(_) => None,
        })
    }

    /// The registers that `op` reads as operands, leaving out the memory that it loads from.
    pub(crate) fn direct_reads(&self, op: &Op) -> Regs {
        match op {
            Op::Load(access) => access.pointer.regs().collect(),
            Op::Store(access) => {
                let leaves = self.value(access.value).iter().chain([&access.pointer]);
                leaves.flat_map(|leaf| leaf.regs()).collect()
            }
            _ => self.operands(op).reads,
        }
    }

    /// For each register, whether an op has it as an operand or it steers a branch.
    pub(crate) fn read_registers(&self) -> Vec<bool> {
        let mut read = vec![false; self.constants.len()];
        let steering = self.blocks.iter().filter_map(|block| block.exit.steered_by());
        steering.flat_map(Leaf::regs).for_each(|reg| read[reg.index()] = true);
        for op in &self.ops {
            self.direct_reads(op).iter().for_each(|reg| read[reg.index()] = true);
        }
        read
    }

    /// Everything that `op` may touch.
    pub(crate) fn operands(&self, op: &Op) -> Operands {
        let mut found = Operands::default();
        match *op {
            Op::Move { dst, src } => (found.reads, found.writes) = (smallvec![src], smallvec![dst]),
            Op::Select { dst, condition, a, b } => {
                (found.reads, found.writes) = (smallvec![condition, a, b], smallvec![dst]);
            }
            Op::Poison { cells, .. } => found.write(self.value(cells)),
            Op::Int(super::Apply { dst, args, .. }) | Op::Float(super::Apply { dst, args, .. }) => {
                found.read(&args);
                found.write(&[dst]);
            }
            Op::Seal { dst, src }
            | Op::Relax { dst, src, .. }
            | Op::Resolve { dst, address: src, .. } => {
                found.read(&[src]);
                found.write(&[dst]);
            }
            Op::Vector { dst, args, .. }
            | Op::Group { dst, args, .. }
            | Op::Extension { dst, args, .. } => {
                found.read(self.value(args));
                found.write(self.value(dst));
            }
            Op::Image { dst, args, .. } | Op::Matrix { dst, args, .. } => {
                found.read(self.value(args));
                found.write(self.value(dst));
                found.reads_shared = true;
            }
            Op::Assume(condition) => found.reads.push(condition),
            Op::Index(index) => {
                found.read(&[Leaf::word(index.base), index.index]);
                found.writes.push(index.dst);
            }
            Op::Remaining { dst, pointer, .. } => {
                found.read(&[pointer]);
                found.writes.push(dst);
            }
            Op::Load(access) => {
                found.read(&[access.pointer]);
                self.private_targets(access.pointer)
                    .for_each(|cells| found.read(self.value(cells)));
                found.write(self.value(access.value));
                found.reads_shared = self.constant(access.pointer.high).is_none()
                    || self.private_targets(access.pointer).next().is_none();
            }
            Op::Store(access) => {
                found.read(&[access.pointer]);
                found.read(self.value(access.value));
                self.private_targets(access.pointer)
                    .for_each(|cells| found.write(self.value(cells)));
            }
            Op::Atomic(atomic) => {
                found.read(&[atomic.pointer, atomic.value, atomic.expected]);
                found.write(&[atomic.dst]);
                found.reads_shared = true;
            }
            Op::Copy(ref copy) => found.read(&[copy.to.index, copy.from.index, copy.count]),
            Op::Padding { pointer, .. } => found.read(&[pointer]),
            Op::OneBuffer(region) => found.read(&[Leaf::word(region)]),
            Op::Fence(_)
            | Op::SubgroupBarrier(_)
            | Op::Wait(_)
            | Op::Enter(_)
            | Op::Meet(_)
            | Op::Observe(_) => {}
        }
        found
    }
}

impl Exit {
    /// The value that decides where lanes go.
    pub(crate) fn steered_by(&self) -> Option<Leaf> {
        match *self {
            Self::Branch(condition) => Some(Leaf::word(condition)),
            Self::Switch { selector, .. } => Some(selector),
            Self::Jump | Self::Barrier(_) | Self::End | Self::Unreachable => None,
        }
    }
}

impl Op {
    /// Whether it may write memory that several invocations see.
    pub(crate) fn writes_shared(&self) -> bool {
        matches!(self, Self::Store(_) | Self::Atomic(_) | Self::Copy(_))
            || matches!(
                self,
                Self::Image { act: ImageAct::Write(..), .. }
                    | Self::Matrix { act: MatrixAct::Store(_), .. }
            )
    }
}
