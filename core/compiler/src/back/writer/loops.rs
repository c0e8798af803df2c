//! `Loop` and `For`, in each of the forms that a style can ask for.

use rspirv::spirv::Op as Spv;
use warpcheck_ir::{EntityRef, Flags, Inst, InstData, Op, Prim, Type, Value, Values};

use super::Id;
use super::body::{Code, Home, Ids, Join};
use super::control::{Agenda, Stretch, Task, Yields};
use super::shapes::LoopShape;
use crate::back::Loops;

/// A test at the very end of a `Loop` that either goes round again or leaves.
#[derive(Clone, Copy)]
struct FootTest {
    condition: Value,
    /// The loop goes on when the condition is this.
    goes_on: bool,
    again: Inst,
    leave: Inst,
    /// The body's instructions before the test.
    before: usize,
}

/// A loop that is open.
pub(super) struct Loop<'a> {
    data: &'a InstData,
    shape: LoopShape,
    /// Never [`Loops::Mixed`].
    form: Loops,
    foot: Option<FootTest>,
    header: Join,
    latch: Join,
    exit: Join,
    /// The selection around a `For` that is tested at its foot but may run no round.
    guard: Option<Join>,
    /// The control mask, until the merge instruction has been written.
    control: Option<u32>,
    /// The terminator that ends a round, if it is the only one and has been reached.
    round: Option<Inst>,
}

impl Loop<'_> {
    /// The continue block takes no values, but reads those of its one predecessor.
    fn has_one_round_end(&self) -> bool {
        self.shape.continues.len() <= 1
    }

    fn unstepped(&self, values: &[Value]) -> Values {
        let carried = values.iter().zip(&self.shape.steps);
        carried.filter(|(_, step)| step.is_none()).map(|(&value, _)| value).collect()
    }
}

impl<'a> Code<'_, 'a> {
    fn foot_test(&self, body: &[Inst]) -> Option<FootTest> {
        let &[.., test, last] = body else { return None };
        let data = &self.func[test];
        if data.op != Op::If || !data.results.is_empty() {
            return None;
        }
        let end = |arm: usize| {
            self.lone(data.blocks[arm])
                .map(|end| if end.1 == Op::Yield { (last, self.func[last].op) } else { end })
        };
        let (goes_on, again, leave) = match (end(0)?, end(1)?) {
            ((again, Op::Continue), (leave, Op::Break)) => (true, again, leave),
            ((leave, Op::Break), (again, Op::Continue)) => (false, again, leave),
            _ => return None,
        };
        Some(FootTest { condition: data.args[0], goes_on, again, leave, before: body.len() - 2 })
    }

    /// The form nearest to the style's that the loop fits, and the instructions of its body.
    fn choose_form(&self, inst: Inst, shape: &LoopShape) -> (Loops, Option<FootTest>, &'a [Inst]) {
        let (func, style) = (self.func, self.w.style);
        let (is_for, body) = (func[inst].op != Op::Loop, &func[func[inst].blocks[0]].insts[..]);
        let wanted = match style.loops {
            Loops::Mixed => style.at(
                inst.index(),
                &[Loops::Head, Loops::Head, Loops::Header, Loops::Foot, Loops::OneBlock],
            ),
            form => form,
        };
        let first_nested = |insts: &[Inst]| {
            insts.iter().map(|&inst| &func[inst]).find(|data| data.op.has_regions())
        };
        if matches!(wanted, Loops::Foot | Loops::OneBlock) {
            let foot = self.foot_test(body).filter(|_| !is_for && shape.continues.len() == 1);
            let insts = foot.map_or(body, |foot| &body[..foot.before]);
            let yields = body.last().is_some_and(|&end| func[end].op == Op::Yield);
            if foot.is_some() || yields {
                let form = if first_nested(insts).is_none() { wanted } else { Loops::Foot };
                return (form, foot, insts);
            }
        }
        let breaks = |&arm| matches!(self.lone(arm), Some((_, Op::Break)));
        let starts_with_test = first_nested(body)
            .is_some_and(|data| data.op == Op::If && data.blocks.iter().any(breaks));
        (
            if wanted == Loops::Header && (is_for || starts_with_test) {
                wanted
            } else {
                Loops::Head
            },
            None,
            body,
        )
    }

    pub(super) fn open_loop(&mut self, inst: Inst, agenda: &mut Agenda<'a>) {
        let data = &self.func[inst];
        let params = &self.func[data.blocks[0]].params;
        let shape = self.shapes.loops.remove(&inst).unwrap_or_default();
        let (form, foot, insts) = self.choose_form(inst, &shape);
        let at_head = matches!(form, Loops::Head | Loops::Header);
        let test = if let Op::For(test) = data.op { Some(test) } else { None };
        let initial: Values = match test {
            Some(_) => data.args[..1].iter().chain(&data.args[3..]).copied().collect(),
            None => data.args.clone(),
        };
        let guard = test
            .filter(|&test| !at_head && !self.surely_runs(test, data))
            .map(|test| self.guard(test, data));
        let header = self.join(params);
        let exit = self.join(if test.is_some() && at_head { &[] } else { &data.results });
        let control = Some(self.w.hint(data.flags, inst.index(), shape.is_small()));
        let mut open = Loop {
            data,
            shape,
            form,
            foot,
            header,
            latch: header,
            exit,
            guard,
            control,
            round: None,
        };
        if form != Loops::OneBlock {
            let passed =
                if open.has_one_round_end() { Values::new() } else { open.unstepped(params) };
            open.latch = self.join(&passed);
        }
        if at_head {
            self.shapes.sink(self.func, &open.shape);
        }

        let ids = self.get_all(&initial);
        self.jump(header, &ids);
        self.enter(header);
        self.bind(header, params);
        if matches!(form, Loops::Head | Loops::Foot) {
            let next = self.w.id();
            self.loop_merge(&mut open);
            self.end(Spv::Branch, &[next]);
            self.start(next);
        }
        if let Some(test) = test.filter(|_| at_head) {
            let condition = self.prim(test, &[params[0], data.args[1]], Type::BOOL, Flags::NONE).id;
            let (body, exit) = (self.w.id(), self.feed(exit, &[]));
            self.loop_merge(&mut open);
            self.end(Spv::BranchConditional, &[condition, body, exit]);
            self.start(body);
        }
        let depth = self.depth + 1 + u32::from(guard.is_some());
        let heads_loop = at_head && test.is_none();
        agenda.tasks.push(Task::Close);
        agenda.tasks.push(Task::Write(Stretch { insts, yields: Yields::Round, depth, heads_loop }));
        agenda.loops.push(open);
    }

    fn surely_runs(&self, test: Prim, data: &InstData) -> bool {
        let bits = |index: usize| self.func.const_bits(&self.w.module.pool, data.args[index]);
        let (Some(start), Some(limit)) = (bits(0), bits(1)) else { return false };
        // Below 128, every width and signedness agrees on the order.
        let is_upward = matches!(test, Prim::ULt | Prim::ULe | Prim::SLt | Prim::SLe | Prim::Ne);
        is_upward && start < limit && limit < 128
    }

    /// Opens the arm of a selection that is taken if the `For` runs at all.
    fn guard(&mut self, test: Prim, data: &InstData) -> Join {
        let condition = self.prim(test, &data.args[..2], Type::BOOL, Flags::NONE).id;
        let (merge, arm) = (self.join(&data.results), self.w.id());
        let ids = self.get_all(&data.args[3..]);
        let skip = self.feed(merge, &ids);
        self.out.put(Spv::SelectionMerge, &[skip, 0]);
        self.end(Spv::BranchConditional, &[condition, arm, skip]);
        self.start(arm);
        merge
    }

    /// Writes the merge instruction if it is still owed, which means that the header is open.
    pub(super) fn loop_merge(&mut self, open: &mut Loop<'_>) {
        if let Some(control) = open.control.take() {
            self.out.put(Spv::LoopMerge, &[self.label(open.exit), self.label(open.latch), control]);
        }
    }

    /// Prepares the edge for a terminator that ends a round, and gives its target. A loop of one
    /// block has none.
    pub(super) fn leave_round(&mut self, end: Inst, open: &mut Loop<'_>) -> Option<Id> {
        let data = &self.func[end];
        let (join, passed) = if data.op == Op::Break {
            (open.exit, data.args.clone())
        } else if open.has_one_round_end() {
            open.round = Some(end);
            (open.latch, Values::new())
        } else {
            (open.latch, open.unstepped(&data.args))
        };
        let ids = self.get_all(&passed);
        (open.form != Loops::OneBlock).then(|| self.feed(join, &ids))
    }

    pub(super) fn close_loop(&mut self, open: &Loop<'a>) {
        let params = &self.func[open.data.blocks[0]].params;
        if open.form != Loops::OneBlock {
            if self.block.is_some() {
                self.jump(open.latch, &[]);
            }
            self.enter(open.latch);
        }
        let at_head = matches!(open.form, Loops::Head | Loops::Header);
        if !self.is_reached(open.latch) {
            let undef = |&param: &Value| {
                let ty = self.w.ty(self.func.ty(param));
                self.w.undef(ty)
            };
            let ids: Ids = params.iter().map(undef).collect();
            self.jump(open.header, &ids);
        } else if at_head {
            let ids = self.next_round(open);
            self.jump(open.header, &ids);
        } else {
            self.test_at_foot(open);
        }

        if open.data.op != Op::Loop && at_head {
            self.merge(open.exit, &[]);
            for (&result, &param) in open.data.results.iter().zip(&params[1..]) {
                self.homes[result] = self.homes[param];
            }
        } else if let Some(guard) = open.guard {
            self.merge(open.exit, &[]);
            if self.block.is_some() {
                let ids = self.taken(open.exit);
                self.jump(guard, &ids);
            }
            self.merge(guard, &open.data.results);
        } else {
            self.merge(open.exit, &open.data.results);
        }
    }

    /// The values that the next round starts with.
    fn next_round(&mut self, open: &Loop<'a>) -> Ids {
        let func = self.func;
        let passed = open.round.map_or(&[][..], |end| &func[end].args);
        if open.data.op != Op::Loop {
            let index = func[open.data.blocks[0]].params[0];
            let mut ids = self.get_all(passed);
            ids.insert(0, self.step(Prim::Add, &[index, open.data.args[2]], Flags::NONE));
            return ids;
        }
        let mut taken = self.taken(open.latch).into_iter();
        let next = |(index, step): (usize, &Option<Inst>)| match step.map(|step| &func[step]) {
            Some(&InstData { op: Op::Prim(prim), ref args, flags, .. }) => {
                self.step(prim, args, flags)
            }
            _ => taken.next().unwrap_or_else(|| self.get_plain(passed[index])),
        };
        open.shape.steps.iter().enumerate().map(next).collect()
    }

    /// An induction update without casts, which would hide it from loop passes.
    fn step(&mut self, prim: Prim, args: &[Value], flags: Flags) -> Id {
        let op = if prim == Prim::Add { Spv::IAdd } else { Spv::ISub };
        let (ty, operands) = (self.w.ty(self.func.ty(args[0])), self.get_all(args));
        let id = self.op(op, ty, &operands);
        self.decorate_wrap(id, prim, flags);
        id
    }

    fn test_at_foot(&mut self, open: &Loop<'a>) {
        let func = self.func;
        let (condition, goes_on, again, results) = match (open.foot, open.data.op) {
            (Some(foot), _) => {
                let again = self.get_all(&func[foot.again].args);
                (
                    self.get_plain(foot.condition),
                    foot.goes_on,
                    again,
                    self.get_all(&func[foot.leave].args),
                )
            }
            (None, Op::For(test)) => {
                let again = self.next_round(open);
                // The index's scope ends here, so its name can stand for the next one.
                let index = func[open.data.blocks[0]].params[0];
                self.homes[index] =
                    Home::Register(super::body::Val { id: again[0], signed: self.w.signed });
                let condition =
                    self.prim(test, &[index, open.data.args[1]], Type::BOOL, Flags::NONE).id;
                let results = Ids::from_slice(&again[1..]);
                (condition, true, again, results)
            }
            (None, _) => unreachable!("only a loop with a test at its foot takes this form"),
        };
        let (header, exit) = (self.feed(open.header, &again), self.feed(open.exit, &results));
        if let Some(control) = open.control {
            self.out.put(Spv::LoopMerge, &[exit, header, control]);
        }
        let (yes, no) = if goes_on { (header, exit) } else { (exit, header) };
        self.end(Spv::BranchConditional, &[condition, yes, no]);
    }
}
