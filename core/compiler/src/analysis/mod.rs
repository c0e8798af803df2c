//! Analyses that passes share. Each takes a structured body, and is wrong only toward "unknown".

pub(crate) mod alias;
pub(crate) mod arithmetic;
pub(crate) mod counted;
pub(crate) mod effects;
pub(crate) mod interval;
pub(crate) mod ranges;
pub(crate) mod uniformity;

use rustc_hash::FxHashSet;
use warpcheck_ir::{Block, Func, Inst, Module, Op, Prim, Value};

/// A function with its module, for questions that need both.
#[derive(Clone, Copy)]
pub(crate) struct Code<'a> {
    pub module: &'a Module,
    pub func: &'a Func,
}

impl<'a> Code<'a> {
    /// The bits of a constant scalar, or of a constant vector with equal lanes.
    pub fn bits(self, value: Value) -> Option<u64> {
        self.module.pool.splat_bits(self.func.as_const(value)?)
    }

    /// The op that defines `value`, with its operands.
    pub fn def(self, value: Value) -> Option<(Op, &'a [Value])> {
        let data = &self.func[self.func.def_inst(value)?];
        Some((data.op, &data.args))
    }

    /// The two-operand op of the table that defines `value`.
    pub fn binary(self, value: Value) -> Option<(Prim, Value, Value)> {
        if let (Op::Prim(prim), &[a, b]) = self.def(value)? { Some((prim, a, b)) } else { None }
    }

    /// The terminator of a finished block, with its operands.
    pub fn end(self, block: Block) -> (Op, &'a [Value]) {
        let data = &self.func[self.func.terminator(block).expect("the block is finished")];
        (data.op, &data.args)
    }

    /// The instructions of a finished block, without its terminator.
    pub fn straight(self, block: Block) -> &'a [Inst] {
        self.func[block].insts.split_last().map_or(&[], |(_, rest)| rest)
    }

    /// The instructions in `blocks` at any depth, if there are at most `limit`.
    pub fn size_within(self, blocks: &[Block], limit: usize) -> Option<usize> {
        Some(self.func.insts_in(blocks).take(limit + 1).count()).filter(|&size| size <= limit)
    }

    /// `inst` and all that is nested in it.
    pub fn tree(self, inst: Inst) -> impl Iterator<Item = Inst> + use<'a> {
        std::iter::once(inst).chain(self.func.insts_in(&self.func[inst].blocks))
    }

    /// Every value that `block` defines, at any depth.
    pub fn defined_in(self, block: Block) -> FxHashSet<Value> {
        let func = self.func;
        let mut values: FxHashSet<Value> = func[block].params.iter().copied().collect();
        for inst in func.insts_in(&[block]) {
            values.extend(&func[inst].results);
            values.extend(func[inst].blocks.iter().flat_map(|&region| &func[region].params));
        }
        values
    }
}
