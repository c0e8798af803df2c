//! Building control flow. A closure fills a region; what it returns is yielded or carried on, unless
//! it has ended the region itself.

use super::{Builder, Operand};
use crate::func::{Block, Value, Values};
use crate::op::{Op, Prim, Tag};
use crate::types::Type;

impl Builder<'_> {
    /// A new empty block. The builder stays where it is.
    pub fn new_block(&mut self, params: &[Type]) -> Block {
        self.func_mut().add_block(params)
    }

    /// Fills a new block, and ends it with `end` on what `fill` returns if it is still open.
    pub fn region(
        &mut self,
        params: &[Type],
        end: Op,
        fill: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Block {
        let (outer, block) = (self.block, self.new_block(params));
        self.block = block;
        let params = self.params();
        let values = fill(self, &params);
        if !self.is_terminated() {
            self.push(end, &values, &[], &[]);
        }
        self.block = outer;
        block
    }

    /// Appends an `If` or `Switch` over finished arms; its results are typed by the first yield.
    pub fn selection(&mut self, op: Op, selector: Value, arms: &[Block]) -> Values {
        let func = self.func();
        let mut ends = arms.iter().filter_map(|&arm| func.terminator(arm));
        let yielded = ends.find(|&end| func[end].op == Op::Yield);
        let types = yielded.map(|end| func.types(&func[end].args)).unwrap_or_default();
        let inst = self.push(op, &[selector], &types, arms);
        self.func()[inst].results.clone()
    }

    /// Runs `then` where `condition` holds.
    pub fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let then = |builder: &mut Self| {
            then(builder);
            Vec::new()
        };
        self.if_else(condition, then, |_| Vec::new());
    }

    /// Runs one of two arms, and gives what it yields.
    pub fn if_else(
        &mut self,
        condition: Value,
        then: impl FnOnce(&mut Self) -> Vec<Value>,
        otherwise: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Values {
        let then = self.region(&[], Op::Yield, |builder, _| then(builder));
        let otherwise = self.region(&[], Op::Yield, |builder, _| otherwise(builder));
        self.selection(Op::If, condition, &[then, otherwise])
    }

    /// Runs the arm whose labels hold `selector`. `arm` is called with the index of each list of
    /// labels, and then with their count for the default.
    pub fn switch(
        &mut self,
        selector: Value,
        labels: Vec<Vec<u64>>,
        mut arm: impl FnMut(&mut Self, usize) -> Vec<Value>,
    ) -> Values {
        let arms: Vec<Block> = (0..=labels.len())
            .map(|index| self.region(&[], Op::Yield, |builder, _| arm(builder, index)))
            .collect();
        let labels = self.pool().labels(labels);
        self.selection(Op::Switch(labels), selector, &arms)
    }

    /// Runs `body` on the carried values until it breaks with values of the types `results`.
    pub fn repeat(
        &mut self,
        initial: &[Value],
        results: &[Type],
        body: impl FnOnce(&mut Self, &[Value]) -> Vec<Value>,
    ) -> Values {
        let body = self.region(&self.func().types(initial), Op::Continue, body);
        let inst = self.push(Op::Loop, initial, results, &[body]);
        self.func()[inst].results.clone()
    }

    /// Runs `body` on the index and the carried values, from `start` by `step` while the comparison
    /// `test` of index and `limit` holds.
    pub fn count(
        &mut self,
        test: Prim,
        [start, limit, step]: [Value; 3],
        initial: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Values {
        let args: Values = [start, limit, step].iter().chain(initial).copied().collect();
        let params = self.func().types(&args[2..]);
        let body = self.region(&params, Op::Yield, |builder, all| body(builder, all[0], &all[1..]));
        let inst = self.push(Op::For(test), &args, &params[1..], &[body]);
        self.func()[inst].results.clone()
    }

    /// [`Builder::count`] from 0 up to, but not including, the unsigned `limit`.
    pub fn times(
        &mut self,
        limit: impl Into<Operand>,
        initial: &[Value],
        body: impl FnOnce(&mut Self, Value, &[Value]) -> Vec<Value>,
    ) -> Values {
        let limit = self.operand(limit, None);
        let bounds = [self.zero(self.ty(limit)), limit, self.bits(self.ty(limit), 1)];
        self.count(Prim::ULt, bounds, initial, body)
    }

    /// Runs `body`; a trap with `tag` inside it goes on after it.
    pub fn resume(&mut self, tag: Tag, body: impl FnOnce(&mut Self)) {
        let body = self.region(&[], Op::Yield, |builder, _| {
            body(builder);
            Vec::new()
        });
        self.push(Op::Resume(tag), &[], &[], &[body]);
    }

    /// Leaves the innermost loop with its results.
    pub fn break_with(&mut self, results: &[Value]) {
        self.push(Op::Break, results, &[], &[]);
    }

    /// Starts the next round of the innermost loop.
    pub fn continue_with(&mut self, carried: &[Value]) {
        self.push(Op::Continue, carried, &[], &[]);
    }

    /// Leaves the function.
    pub fn ret(&mut self, result: Option<Value>) {
        self.push(Op::Return, result.as_slice(), &[], &[]);
    }

    /// Ends a block that never runs to its end.
    pub fn unreachable(&mut self) {
        self.push(Op::Unreachable, &[], &[], &[]);
    }

    /// Goes to a block of the graph.
    pub fn jump(&mut self, target: Block, args: &[Value]) {
        self.push(Op::Jump, args, &[], &[target]);
    }

    /// Goes to one of two blocks of the graph.
    pub fn branch(&mut self, condition: Value, yes: (Block, &[Value]), no: (Block, &[Value])) {
        self.branch_on(Op::Branch, condition, &[yes, no]);
    }

    /// Goes to the target whose labels hold `selector`, or else to the last one.
    pub fn branch_table(
        &mut self,
        selector: Value,
        labels: Vec<Vec<u64>>,
        targets: &[(Block, &[Value])],
    ) {
        let labels = self.pool().labels(labels);
        self.branch_on(Op::BranchTable(labels), selector, targets);
    }

    fn branch_on(&mut self, op: Op, selector: Value, targets: &[(Block, &[Value])]) {
        let passed = targets.iter().flat_map(|(_, args)| args.iter().copied());
        let args: Values = std::iter::once(selector).chain(passed).collect();
        let blocks: Vec<Block> = targets.iter().map(|&(block, _)| block).collect();
        self.push(op, &args, &[], &blocks);
    }
}
