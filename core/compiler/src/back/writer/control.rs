//! Structured bodies: the order in which blocks are written, and selections.
//!
//! Work waits on a stack of tasks, so depth costs no call stack. Code that no path reaches is left out.

use rspirv::spirv::Op as Spv;
use warpcheck_ir::{Block, EntityRef, Inst, Labels, Op, Value};

use super::Id;
use super::body::{Code, Home, Join};
use super::constants::number;
use super::loops::Loop;

const MAX_CASES: usize = 16_383;

/// What a `Yield` does.
#[derive(Clone, Copy)]
pub(super) enum Yields {
    /// Branches to this merge block.
    To(Join),
    /// Gives the results of this `If`, whose other arm has left, and goes on in the same block.
    Inline(Inst),
    /// Ends a round of the innermost loop.
    Round,
}

/// Some instructions of one block that are still to be written.
#[derive(Clone, Copy)]
pub(super) struct Stretch<'a> {
    pub(super) insts: &'a [Inst],
    pub(super) yields: Yields,
    pub(super) depth: u32,
    /// It starts the body of a loop, so a `break` in it is that loop's test.
    pub(super) heads_loop: bool,
}

pub(super) enum Task<'a> {
    Write(Stretch<'a>),
    Start(Id),
    Merge(Join, &'a [Value]),
    /// Writes the end of the innermost loop.
    Close,
}

/// What is still to be done, and the loops that are open.
#[derive(Default)]
pub(super) struct Agenda<'a> {
    pub(super) tasks: Vec<Task<'a>>,
    pub(super) loops: Vec<Loop<'a>>,
}

impl<'a> Code<'_, 'a> {
    pub(super) fn structured(&mut self, body: Block) {
        let mut agenda = Agenda::default();
        agenda.tasks.push(Task::Write(self.stretch(body, Yields::Round, 0)));
        while let Some(task) = agenda.tasks.pop() {
            match task {
                Task::Write(stretch) if self.block.is_some() => self.write(stretch, &mut agenda),
                Task::Write(_) => {}
                Task::Start(label) => self.start(label),
                Task::Merge(join, results) => self.merge(join, results),
                Task::Close => {
                    agenda.loops.pop().into_iter().for_each(|open| self.close_loop(&open))
                }
            }
        }
    }

    pub(super) fn stretch(&self, block: Block, yields: Yields, depth: u32) -> Stretch<'a> {
        Stretch { insts: &self.func[block].insts, yields, depth, heads_loop: false }
    }

    /// Writes up to the first op that has regions, and leaves the rest as tasks.
    fn write(&mut self, stretch: Stretch<'a>, agenda: &mut Agenda<'a>) {
        self.set_depth(stretch.depth);
        for (index, &inst) in stretch.insts.iter().enumerate() {
            let data = &self.func[inst];
            self.locate(data.attrs);
            if data.op.has_regions() {
                let rest =
                    Stretch { insts: &stretch.insts[index + 1..], heads_loop: false, ..stretch };
                agenda.tasks.push(Task::Write(rest));
                return match data.op {
                    Op::If if self.bare_exit(inst, stretch.heads_loop, agenda) => {}
                    Op::If | Op::Switch(_) => self.selection(inst, agenda),
                    _ => self.open_loop(inst, agenda),
                };
            }
            match (data.op, stretch.yields) {
                (Op::Yield, Yields::To(join)) => {
                    let ids = self.get_all(&data.args);
                    self.jump(join, &ids);
                }
                (Op::Yield, Yields::Inline(owner)) => {
                    for (&result, &arg) in self.func[owner].results.iter().zip(&data.args) {
                        self.homes[result] = Home::Register(self.get(arg));
                    }
                }
                (Op::Yield | Op::Break | Op::Continue, _) => {
                    let open = agenda.loops.last_mut().expect("a verified exit is in a loop");
                    if let Some(label) = self.leave_round(inst, open) {
                        self.end(Spv::Branch, &[label]);
                    }
                }
                _ => self.instruction(inst),
            }
        }
    }

    /// The terminator of `block`, if there is nothing else in it.
    pub(super) fn lone(&self, block: Block) -> Option<(Inst, Op)> {
        if let [end] = self.func[block].insts[..] { Some((end, self.func[end].op)) } else { None }
    }

    /// Writes an `If` one of whose arms only leaves the round as a branch without a merge, if the
    /// style asks for that.
    fn bare_exit(&mut self, inst: Inst, heads_loop: bool, agenda: &mut Agenda<'a>) -> bool {
        let (data, bare) = (&self.func[inst], self.w.style.bare_exits);
        let exit = [1, 0].into_iter().find_map(|arm| match self.lone(data.blocks[arm])? {
            (end, Op::Break) if bare || heads_loop => Some((arm, end)),
            (end, Op::Continue) if bare => Some((arm, end)),
            _ => None,
        });
        let (Some((arm, end)), Some(open)) = (exit, agenda.loops.last_mut()) else { return false };
        let (condition, next) = (self.get_plain(data.args[0]), self.w.id());
        let mut operands = [condition, next, next];
        operands[1 + arm] = self.leave_round(end, open).expect("only a yield stays in its block");
        self.loop_merge(open);
        self.end(Spv::BranchConditional, &operands);
        self.start(next);
        agenda.tasks.push(Task::Write(self.stretch(
            data.blocks[1 - arm],
            Yields::Inline(inst),
            self.depth,
        )));
        true
    }

    fn selection(&mut self, inst: Inst, agenda: &mut Agenda<'a>) {
        let data = &self.func[inst];
        let (selector, merge) = (self.get(data.args[0]), self.join(&data.results));
        let may_skip = self.w.style.skip_empty_arms;
        // A phi tells edges apart by the block that they leave, so only one arm can go without.
        let skipped = data.blocks.iter().enumerate().rev().find_map(|(arm, &block)| {
            match self.lone(block)? {
                (end, Op::Yield) if may_skip => Some((arm, end)),
                _ => None,
            }
        });
        let mut labels = Vec::with_capacity(data.blocks.len());
        for arm in 0..data.blocks.len() {
            labels.push(match skipped {
                Some((empty, end)) if empty == arm => {
                    let ids = self.get_all(&self.func[end].args);
                    self.feed(merge, &ids)
                }
                _ => self.w.id(),
            });
        }
        let control = self.w.hint(data.flags, inst.index(), true);
        self.out.put(Spv::SelectionMerge, &[self.label(merge), control]);
        match data.op {
            Op::Switch(lists) => self.switch(data.args[0], selector, lists, &labels),
            _ => self.end(Spv::BranchConditional, &[selector.id, labels[0], labels[1]]),
        }
        agenda.tasks.push(Task::Merge(merge, &data.results));
        for (&block, &label) in data.blocks.iter().zip(&labels).rev() {
            if label != self.label(merge) {
                agenda.tasks.push(Task::Write(self.stretch(
                    block,
                    Yields::To(merge),
                    self.depth + 1,
                )));
                agenda.tasks.push(Task::Start(label));
            }
        }
    }

    /// Ends the block with a switch on `value`. The last of `targets` is the default.
    pub(super) fn switch(
        &mut self,
        value: Value,
        selector: super::body::Val,
        lists: Labels,
        targets: &[Id],
    ) {
        let scalar = self.func.ty(value).as_scalar().expect("a verified selector is an integer");
        let lists = &self.w.module.pool[lists];
        self.w.limit(lists.iter().map(Vec::len).sum(), MAX_CASES, "cases in a switch");
        let mut operands = vec![selector.id, targets[lists.len()]];
        for (list, &target) in lists.iter().zip(targets) {
            for &label in list {
                operands.extend(number(scalar, label, selector.signed));
                operands.push(target);
            }
        }
        self.end(Spv::Switch, &operands);
    }
}
