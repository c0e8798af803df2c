//! The one way in which passes change code: a walk that rebuilds each block.
//!
//! A pass sees each instruction with its operands already replaced, before and after its regions, and
//! appends what should stand in its place. The walk is linear and keeps its own stack.

use warpcheck_ir::{
    Block, Builder, Copier, Func, FuncId, Inst, InstData, Module, Op, SecondaryMap, Source, Value,
    Values,
};

use super::report::{Decline, Tally};
use crate::analysis::Code;
use crate::analysis::effects::{Effects, Summary};

/// What becomes of the instruction that a pass was shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edit {
    Keep,
    /// The pass has changed it in place, or has added to the code before it.
    Changed,
    /// The pass has replaced its results.
    Remove,
}

/// An edit, or why there is none.
pub(crate) type Verdict = Result<Edit, Decline>;

/// A pass, as the steps of a walk.
pub(crate) trait Rewrite {
    /// Sees every instruction, before its regions.
    fn before(&mut self, _: &mut Editor<'_>, _: Inst) -> Verdict {
        Ok(Edit::Keep)
    }

    /// Sees a structured op after its regions.
    fn after(&mut self, _: &mut Editor<'_>, _: Inst) -> Verdict {
        Ok(Edit::Keep)
    }

    /// A region of the instruction starts.
    fn enter(&mut self, _: &mut Editor<'_>, _: Inst) {}

    /// A region ends.
    fn leave(&mut self) {}
}

/// A block that is being rebuilt.
struct Frame {
    block: Block,
    /// Where its instructions start in the list of those still to be seen.
    start: usize,
    /// The op whose region it is, and which region.
    owner: Option<(Inst, usize)>,
}

/// What all runs of one pass over a module share.
pub(crate) struct Session<'s> {
    pub tally: &'s mut Tally,
    /// Instructions that the pipeline may still add.
    pub budget: &'s mut usize,
    pub effects: &'s mut Effects,
    /// This pass leaves out a check. Always false without the `planted-bugs` feature.
    pub planted: bool,
}

impl Session<'_> {
    pub fn is_planted(&self) -> bool {
        cfg!(feature = "planted-bugs") && self.planted
    }
}

/// A function that is being edited.
pub(crate) struct Editor<'e> {
    pub b: Builder<'e>,
    pub effects: &'e mut Effects,
    tally: &'e mut Tally,
    budget: &'e mut usize,
    planted: bool,
    /// What each value has become. Chains are followed.
    replaced: SecondaryMap<Value, Option<Value>>,
    /// A value was replaced after some of its uses had been seen.
    late: bool,
    frames: Vec<Frame>,
    /// What is still to be seen in all open blocks, last first.
    pending: Vec<Inst>,
}

impl<'e> Editor<'e> {
    /// `None` for a function without a structured body.
    pub fn new(module: &'e mut Module, id: FuncId, session: &'e mut Session<'_>) -> Option<Self> {
        let warpcheck_ir::Body::Structured(body) = module.funcs[id].body else { return None };
        session.effects.forget();
        Some(Self {
            b: Builder::at_end(module, id, body),
            effects: session.effects,
            tally: session.tally,
            budget: session.budget,
            planted: session.planted,
            replaced: SecondaryMap::new(),
            pending: Vec::new(),
            late: false,
            frames: Vec::new(),
        })
    }

    #[inline]
    pub fn code(&self) -> Code<'_> {
        Code { module: self.b.module(), func: self.b.func() }
    }

    #[inline]
    pub fn func(&self) -> &Func {
        self.b.func()
    }

    pub fn body(&self) -> Block {
        self.func().top_blocks()[0]
    }

    /// A copy of what `inst` is.
    pub fn data(&self, inst: Inst) -> InstData {
        self.func()[inst].clone()
    }

    /// Whether the planted bug of this pass is switched on.
    #[inline]
    pub fn planted(&self) -> bool {
        cfg!(feature = "planted-bugs") && self.planted
    }

    pub fn summary(&mut self, inst: Inst) -> Summary {
        self.summary_of(&[inst])
    }

    pub fn summary_of(&mut self, insts: &[Inst]) -> Summary {
        self.effects.of_all(Code { module: self.b.module(), func: self.b.func() }, insts)
    }

    pub fn block_summary(&mut self, block: Block) -> Summary {
        self.effects.of_block(Code { module: self.b.module(), func: self.b.func() }, block)
    }

    /// Counts one edit, or one refusal.
    pub fn count<T>(&mut self, outcome: Result<T, Decline>) -> Option<T> {
        match outcome {
            Ok(_) => self.tally.fired += 1,
            Err(reason) => *self.tally.declined.entry(reason).or_default() += 1,
        }
        outcome.ok()
    }

    /// Takes `growth` instructions from the pipeline's budget.
    pub fn spend(&mut self, growth: usize) -> Result<(), Decline> {
        *self.budget = self.budget.checked_sub(growth).ok_or(Decline::OverBudget)?;
        Ok(())
    }

    /// How many regions lie around the current instruction.
    pub fn depth(&self) -> usize {
        self.frames.len() - 1
    }

    /// The open block at `depth`.
    pub fn block_at(&self, depth: usize) -> Block {
        self.frames[depth].block
    }

    /// What the current block holds so far.
    pub fn emitted(&self) -> &[Inst] {
        &self.func()[self.b.block()].insts
    }

    pub fn insts_mut(&mut self, block: Block) -> &mut Vec<Inst> {
        &mut self.b.func_mut()[block].insts
    }

    /// Replaces values whose uses are all still to be seen.
    pub fn forward(&mut self, old: &[Value], new: &[Value]) {
        for (&old, &new) in old.iter().zip(new) {
            self.replaced[old] = Some(self.resolve(new)).filter(|&new| new != old);
        }
    }

    /// Replaces a value, some of whose uses have been seen, by the end of the walk.
    pub fn forward_late(&mut self, old: Value, new: Value) {
        self.forward(&[old], &[new]);
        self.late = true;
    }

    pub fn resolve(&self, value: Value) -> Value {
        resolve(&self.replaced, value)
    }

    /// Replaces the results of `inst`.
    pub fn replace(&mut self, inst: Inst, values: &[Value]) -> Verdict {
        self.forward(&self.func()[inst].results.clone(), values);
        Ok(Edit::Remove)
    }

    /// Makes the code of `block` the next to be seen, in the current block. If it ends in a yield,
    /// that is dropped and gives `results`.
    pub fn splice(&mut self, block: Block, results: &[Value]) -> Verdict {
        let mut insts = std::mem::take(self.insts_mut(block));
        if let Some(end) = insts.pop_if(|end| self.b.func()[*end].op == Op::Yield) {
            self.forward(results, &self.func()[end].args.clone());
        }
        self.pending.extend(insts.into_iter().rev());
        Ok(Edit::Remove)
    }

    /// Appends a copy of a finished region to the current block, with values replaced as `map` says,
    /// and gives what it yields. If it ends in another way, so does the current block.
    pub fn paste(&mut self, region: Block, map: &[(&[Value], &[Value])]) -> Values {
        let mut copier = Copier::default();
        for (&old, &new) in map.iter().flat_map(|(old, new)| old.iter().zip(*new)) {
            copier.map(old, new);
        }
        let copy = copier.copy_region(self.b.func_mut(), Source::Same, region);
        self.adopt(copy)
    }

    /// Like [`Editor::paste`], but moves the code.
    pub fn adopt(&mut self, region: Block) -> Values {
        let mut insts = std::mem::take(self.insts_mut(region));
        let end = insts.pop_if(|end| self.b.func()[*end].op == Op::Yield);
        self.insts_mut(self.b.block()).append(&mut insts);
        end.map(|end| self.func()[end].args.clone()).unwrap_or_default()
    }

    /// Builds a region that yields what `fill` gives, unless `fill` ends it.
    pub fn region(
        &mut self,
        params: &[Value],
        fill: impl FnOnce(&mut Self, &[Value]) -> Values,
    ) -> Block {
        let (outer, types) = (self.b.block(), self.func().types(params));
        let block = self.b.new_block(&types);
        self.b.switch_to(block);
        let params = self.b.params();
        let values = fill(self, &params);
        if !self.b.is_terminated() {
            self.b.push(Op::Yield, &values, &[], &[]);
        }
        self.b.switch_to(outer);
        block
    }

    /// Appends a structured op whose results have the types of `like`, and gives them.
    pub fn structured(
        &mut self,
        op: Op,
        args: &[Value],
        like: &[Value],
        regions: &[Block],
    ) -> Values {
        let inst = self.b.push(op, args, &self.func().types(like), regions);
        self.func()[inst].results.clone()
    }

    fn open(&mut self, block: Block, owner: Option<(Inst, usize)>) {
        self.frames.push(Frame { block, start: self.pending.len(), owner });
        self.pending.extend(self.b.func_mut()[block].insts.drain(..).rev());
        self.b.switch_to(block);
    }

    /// Counts what a step of a pass has said, and says whether the instruction stays.
    fn stays(&mut self, verdict: Verdict) -> bool {
        verdict == Ok(Edit::Keep) || self.count(verdict) != Some(Edit::Remove)
    }

    /// Replaces the operands of `inst`, and gives its location to the code that is built next.
    #[inline]
    fn arrive(&mut self, inst: Inst) {
        let data = &mut self.b.func_mut()[inst];
        data.args.iter_mut().for_each(|arg| *arg = resolve(&self.replaced, *arg));
        let (attrs, line) = (data.attrs, data.line);
        self.b.locate(attrs, line);
    }

    /// Whether the function may hold an op that passes `test`. It is far quicker than a walk, since it
    /// also looks at instructions that have been removed.
    pub fn may_hold(&self, test: impl Fn(Op) -> bool) -> bool {
        self.func().insts.values().any(|data| test(data.op))
    }

    /// Walks the body. Code after a terminator is dropped unseen.
    pub fn rewrite(&mut self, pass: &mut impl Rewrite) {
        self.open(self.body(), None);
        while let Some(&Frame { start, owner, .. }) = self.frames.last() {
            let (inst, region) = if self.pending.len() > start {
                let inst = self.pending.pop().expect("it is not empty");
                self.arrive(inst);
                let verdict = pass.before(self, inst);
                if !self.stays(verdict) {
                    self.drop_unreachable(start);
                    continue;
                }
                (inst, 0)
            } else {
                self.frames.pop();
                let Some((owner, region)) = owner else { break };
                pass.leave();
                self.b.switch_to(self.block_at(self.depth()));
                (owner, region + 1)
            };
            let data = &self.func()[inst];
            if let Some(&block) = data.blocks.get(region) {
                self.open(block, Some((inst, region)));
                pass.enter(self, inst);
            } else if region == 0 {
                if data.op.is_terminator() {
                    self.pending.truncate(start);
                }
                self.b.append(inst);
            } else {
                self.arrive(inst);
                let verdict = pass.after(self, inst);
                if self.stays(verdict) {
                    self.b.append(inst);
                }
                self.drop_unreachable(self.frames[self.depth()].start);
            }
        }
        if std::mem::take(&mut self.late) {
            let (body, replaced) = (self.body(), &self.replaced);
            self.b.func_mut().edit_insts(&[body], |func, inst| {
                func[inst].args.iter_mut().for_each(|arg| *arg = resolve(replaced, *arg));
            });
        }
    }

    /// Drops the rest of the current block, which starts at `start`, if a pass has ended it.
    fn drop_unreachable(&mut self, start: usize) {
        if self.b.is_terminated() {
            self.pending.truncate(start);
        }
    }

    /// Walks the body, showing every instruction to `step` before its regions.
    pub fn each_inst(&mut self, step: impl FnMut(&mut Editor<'_>, Inst) -> Verdict) {
        struct Before<F>(F);
        impl<F: FnMut(&mut Editor<'_>, Inst) -> Verdict> Rewrite for Before<F> {
            fn before(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
                self.0(editor, inst)
            }
        }
        self.rewrite(&mut Before(step));
    }

    /// Walks the body, showing every structured op to `step` after its regions.
    pub fn each_construct(&mut self, step: impl FnMut(&mut Editor<'_>, Inst) -> Verdict) {
        struct After<F>(F);
        impl<F: FnMut(&mut Editor<'_>, Inst) -> Verdict> Rewrite for After<F> {
            fn after(&mut self, editor: &mut Editor<'_>, inst: Inst) -> Verdict {
                self.0(editor, inst)
            }
        }
        if self.may_hold(Op::has_regions) {
            self.rewrite(&mut After(step));
        }
    }
}

#[inline]
fn resolve(replaced: &SecondaryMap<Value, Option<Value>>, mut value: Value) -> Value {
    while let Some(next) = replaced[value] {
        value = next;
    }
    value
}

/// Declines for `reason` unless the condition holds.
pub(crate) fn require(condition: bool, reason: Decline) -> Result<(), Decline> {
    if condition { Ok(()) } else { Err(reason) }
}
