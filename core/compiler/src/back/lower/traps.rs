//! Trap and resume, from a private variable, breaks and returns. Bodies must be structured.
//!
//! A trap notes its tag and leaves the innermost loop or function. After each loop and call that a
//! trap may have left, a test passes it on. A resume point is a loop of one round that then clears
//! its tag, so trapped lanes meet the others at its merge.

use std::collections::BTreeSet;

use warpcheck_ir::{
    Block, Builder, Event, FuncId, Global, GlobalKind, Inst, Module, Op, Prim, Scalar,
    SecondaryMap, Tag, Type, Value, Values,
};

type Tags = BTreeSet<Tag>;

struct Lowering {
    /// 0, or the code of the tag that is on its way out.
    pending: Global,
    /// The tags in the order of their codes, which start at 1.
    codes: Vec<Tag>,
    /// The tags that may leave each function.
    escaping: SecondaryMap<FuncId, Tags>,
}

/// What the walk found out about an op that has regions or calls.
#[derive(Clone, Default)]
struct Outflow {
    /// Some trap reaches its end.
    reached: bool,
    /// Some trap goes on from there.
    escapes: bool,
}

pub(super) fn lower(module: &mut Module) {
    let zero = module.pool.zero(Type::I32);
    let pending = module.add_global("trap", Type::I32, GlobalKind::Private(Some(zero)));
    let tags = module.funcs.values().flat_map(|func| func.insts.values()).filter_map(|data| {
        match data.op {
            Op::Trap(tag, _) | Op::Resume(tag) => Some(tag),
            _ => None,
        }
    });
    let codes = tags.collect::<Tags>().into_iter().collect();
    let mut lowering = Lowering { pending, codes, escaping: SecondaryMap::new() };
    for func in module.call_order(module.funcs.keys()).unwrap_or_default() {
        lowering.function(module, func);
    }
}

impl Lowering {
    fn code(&self, tag: Tag) -> u32 {
        self.codes.partition_point(|&other| other <= tag) as u32
    }

    fn function(&mut self, module: &mut Module, id: FuncId) {
        let func = &module.funcs[id];
        let mut outflows = SecondaryMap::<Inst, Outflow>::new();
        // Each block, with the innermost op around it that is or becomes a loop.
        let mut blocks: Vec<(Block, Option<Inst>)> = Vec::new();
        let mut around: Vec<(Inst, Tags)> = Vec::new();
        let mut leaving = Tags::new();
        let is_loop = |inst: Inst| matches!(func[inst].op, Op::Loop | Op::For(_) | Op::Resume(_));
        for event in func.walk() {
            let (inst, mut tags) = match event {
                Event::EnterBlock(block) => {
                    blocks.push((block, around.last().map(|&(inst, _)| inst)));
                    continue;
                }
                Event::Inst(inst) if is_loop(inst) => {
                    around.push((inst, Tags::new()));
                    continue;
                }
                Event::Inst(inst) => match func[inst].op {
                    Op::Trap(tag, _) => (inst, Tags::from([tag])),
                    Op::Call(callee) => (inst, self.escaping[callee].clone()),
                    _ => continue,
                },
                Event::ExitInst(inst) if is_loop(inst) => {
                    around.pop().unwrap_or((inst, Tags::new()))
                }
                Event::ExitInst(_) | Event::ExitBlock(_) => continue,
            };
            let reached = !tags.is_empty();
            if let Op::Resume(tag) = func[inst].op {
                tags.remove(&tag);
            }
            outflows[inst] = Outflow { reached, escapes: !tags.is_empty() };
            around.last_mut().map_or(&mut leaving, |(_, outer)| outer).extend(tags);
        }
        self.escaping[id] = leaving;

        // Inner blocks come first, so each op is whole by the time that it becomes a loop.
        for &(block, around) in blocks.iter().rev() {
            let insts = std::mem::take(&mut module.funcs[id][block].insts);
            let mut b = Builder::at_end(module, id, block);
            for inst in insts {
                self.instruction(&mut b, inst, &outflows[inst], around);
            }
        }
    }

    fn instruction(
        &self,
        b: &mut Builder<'_>,
        inst: Inst,
        outflow: &Outflow,
        around: Option<Inst>,
    ) {
        let op = b.func()[inst].op;
        if !outflow.reached && !matches!(op, Op::Resume(_)) {
            return b.append(inst);
        }
        let data = b.func()[inst].clone();
        b.locate(data.attrs, data.line);
        match op {
            Op::Trap(tag, log) => {
                let number = b.word(tag.0);
                let record = b.construct(Type::vector(Scalar::I32, 2), &[number, data.args[0]]);
                b.store(log, &data.args[1..], record);
                b.store(self.pending, &[], self.code(tag));
                return leave(b, around);
            }
            Op::For(test) => for_to_loop(b, inst, test),
            Op::Resume(_) => {
                let func = b.func_mut();
                func[inst].op = Op::Loop;
                if let Some(end) =
                    func.terminator(data.blocks[0]).filter(|&end| func[end].op == Op::Yield)
                {
                    func[end].op = Op::Break;
                }
            }
            _ => {}
        }
        b.append(inst);
        if !outflow.escapes {
            if outflow.reached {
                b.store(self.pending, &[], 0);
            }
            return;
        }
        let mut pending = b.load(self.pending, &[]);
        if let Op::Resume(tag) = op {
            let caught = b.eq(pending, self.code(tag));
            pending = b.select(caught, 0, pending);
            b.store(self.pending, &[], pending);
        }
        let trapped = b.ne(pending, 0);
        b.when(trapped, |b| leave(b, around));
    }
}

/// Leaves the loop `around`, or else the function, with values that nothing will read.
fn leave(b: &mut Builder<'_>, around: Option<Inst>) {
    let func = b.func();
    let (op, types) = match around {
        Some(around) => (Op::Break, func.types(&func[around].results)),
        None => (Op::Return, func.result.into_iter().collect()),
    };
    let zeros: Values = types.into_iter().map(|ty| b.zero(ty)).collect();
    b.push(op, &zeros, &[], &[]);
}

/// Turns a `For` into a `Loop` with the same results, which a `Break` may leave.
fn for_to_loop(b: &mut Builder<'_>, inst: Inst, test: Prim) {
    let (outer, body) = (b.block(), b.func()[inst].blocks[0]);
    let bounds: Vec<Value> = b.func_mut()[inst].args.drain(1..3).collect();
    b.func_mut()[inst].op = Op::Loop;
    let code = std::mem::take(&mut b.func_mut()[body].insts);
    b.switch_to(body);
    let params = b.params();
    let goes_on = b.prim(test, &[params[0], bounds[0]]);
    let stop = |b: &mut Builder<'_>| {
        b.break_with(&params[1..]);
        Vec::new()
    };
    b.if_else(goes_on, |_| Vec::new(), stop);
    for inst in code {
        if b.func()[inst].op == Op::Yield {
            let next = b.add(params[0], bounds[1]);
            let end = &mut b.func_mut()[inst];
            end.op = Op::Continue;
            end.args.insert(0, next);
        }
        b.append(inst);
    }
    b.switch_to(outer);
}
